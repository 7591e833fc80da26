//! Adding, replacing and removing rows by position.

use std::ops::Range;

use super::{AnyIndex, AnyRow, AnyRows};
use crate::{Context, Error, RowSet};

impl AnyIndex<'_> {
    /// As [`Index::add`](crate::Index::add). An index with ids takes `upsert` instead. To pass a
    /// context, call [`extend_with`](Self::extend_with).
    pub fn add<'r>(&mut self, row: impl Into<AnyRow<'r>>) -> Result<usize, Error> {
        self.check_has_no_ids()?;
        self.index.add(row.into()).inspect(|added| self.lineage.advance(added + 1))
    }

    /// As [`Index::extend`](crate::Index::extend). An index with ids takes `upsert` instead.
    pub fn extend<'r>(&mut self, rows: impl Into<AnyRows<'r>>) -> Result<Range<usize>, Error> {
        self.extend_with(rows, Context::new())
    }

    /// [`extend`](Self::extend) in `context`.
    pub fn extend_with<'r>(
        &mut self,
        rows: impl Into<AnyRows<'r>>,
        context: Context,
    ) -> Result<Range<usize>, Error> {
        self.check_has_no_ids()?;
        self.index
            .extend_with(rows.into(), context)
            .inspect(|added| self.lineage.advance(added.end))
    }

    /// As [`Index::replace`](crate::Index::replace). The row keeps its id.
    pub fn replace<'r>(
        &mut self,
        position: usize,
        row: impl Into<AnyRow<'r>>,
    ) -> Result<(), Error> {
        self.replace_with(position, row, Context::new())
    }

    /// [`replace`](Self::replace) in `context`.
    pub fn replace_with<'r>(
        &mut self,
        position: usize,
        row: impl Into<AnyRow<'r>>,
        context: Context,
    ) -> Result<(), Error> {
        self.index.replace_each(&mut [Ok((position, row.into()))].into_iter(), context)
    }

    /// As [`Index::remove`](crate::Index::remove). The row's id goes with it.
    pub fn remove(&mut self, position: usize) -> Result<(), Error> {
        self.remove_with(position, Context::new())
    }

    /// [`remove`](Self::remove) in `context`.
    pub fn remove_with(&mut self, position: usize, context: Context) -> Result<(), Error> {
        self.index.remove_with(position, context)?;
        #[cfg(feature = "ids")]
        if let Some(ids) = &mut self.ids {
            ids.remove(position);
        }
        Ok(())
    }

    /// Removes all of `rows` or, on an error, none.
    ///
    /// # Errors
    /// If one of the positions has no row, the set is tied to another index, or the call is cancelled.
    ///
    /// ```
    /// let mut index = cosimd::Index::new(cosimd::Rows::new(&[1.0, 2.0, 3.0], 1)?)?.with_ids([7, 8, 9])?;
    /// index.remove_all(&index.row_set([7, 9])?, cosimd::Context::new())?;
    /// assert!(index.ids().eq(&[8.into()]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn remove_all(&mut self, rows: &RowSet, context: Context) -> Result<(), Error> {
        rows.check(self)?;
        self.atomically(rows.len(), |index| index.remove_each(rows, context))
    }

    /// Whether the next change, to that many `rows`, may have to index other rows again, which can
    /// take long. It tells an event loop or an interpreter not to make that change in place.
    ///
    /// ```
    /// let index = cosimd::AnyIndex::from(cosimd::Index::new(cosimd::Rows::new(&[1.0, 2.0], 2)?)?);
    /// assert!(!index.needs_upkeep(1));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn needs_upkeep(&self, rows: usize) -> bool {
        self.index.needs_upkeep(rows)
    }

    pub(super) fn remove_each(&mut self, rows: &RowSet, context: Context) -> Result<(), Error> {
        let tracker = context.tracker(rows.len());
        let poll = |_| tracker.poll();
        rows.iter().try_for_each(|row| {
            tracker.advance(1)?;
            self.remove_with(row, context.progress(&poll))
        })
    }

    /// Makes a `change` whole or not at all. Each of its `steps` fails as a whole, so several are
    /// made to a snapshot.
    pub(super) fn atomically(
        &mut self,
        steps: usize,
        change: impl FnOnce(&mut Self) -> Result<(), Error>,
    ) -> Result<(), Error> {
        if steps <= 1 {
            return change(self);
        }
        let mut snapshot = self.clone();
        change(&mut snapshot).map(|()| *self = snapshot)
    }

    fn check_has_no_ids(&self) -> Result<(), Error> {
        #[cfg(feature = "ids")]
        if self.has_ids() {
            return Err(Error::IdsNeeded);
        }
        Ok(())
    }
}
