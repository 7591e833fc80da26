//! Storing rows under their ids.

use super::chunks::CHUNK_LEN;
use super::{IdTable, collect_for_rows, try_collect};
use crate::{AnyIndex, AnyRows, Context, Error, Id, RowSet, memory};

impl AnyIndex<'_> {
    /// Stores a copy of each of `rows` under its id, and returns their positions. A row whose id is
    /// known replaces the old one at its position; the others are added.
    ///
    /// An index without ids gets them by this call if it is empty.
    ///
    /// # Errors
    /// As [`with_ids`](Self::with_ids) and [`extend`](Self::extend), or if the index has rows without
    /// ids. Then nothing is changed.
    pub fn upsert<'r>(
        &mut self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
        rows: impl Into<AnyRows<'r>>,
    ) -> Result<Vec<usize>, Error> {
        self.upsert_with(ids, rows, Context::new())
    }

    /// [`upsert`](Self::upsert) in `context`.
    pub fn upsert_with<'r>(
        &mut self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
        rows: impl Into<AnyRows<'r>>,
        context: Context,
    ) -> Result<Vec<usize>, Error> {
        self.upsert_and_remove(ids, rows, None::<Id>, context)
    }

    /// [`upsert_with`](Self::upsert_with), and in the same change removes the rows of `removed`,
    /// apart from those that it stores. So one call replaces all chunks of a document.
    ///
    /// # Errors
    /// As `upsert`, or if no row has one of `removed`. Then nothing is changed.
    ///
    /// ```
    /// use cosimd::{Context, Index, Rows};
    ///
    /// let mut index = Index::new(Rows::new(&[1.0, 2.0], 1)?)?.with_ids(["tea/0", "tea/1"])?;
    /// let chunks = Rows::new(&[3.0], 1)?;
    /// index.upsert_and_remove(["tea/0"], chunks, ["tea/0", "tea/1"], Context::new())?;
    /// assert!(index.ids().eq(&["tea/0".into()]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn upsert_and_remove<'r>(
        &mut self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
        rows: impl Into<AnyRows<'r>>,
        removed: impl IntoIterator<Item = impl Into<Id>>,
        context: Context,
    ) -> Result<Vec<usize>, Error> {
        let rows = rows.into();
        let ids = collect_for_rows(ids, rows.len(), context)?;
        let removed = try_collect(removed.into_iter().map(|id| Ok(id.into())), context)?;
        self.edit(&ids, rows, &removed, context)
    }

    fn edit(
        &mut self,
        ids: &[Id],
        rows: AnyRows,
        removed: &[Id],
        context: Context,
    ) -> Result<Vec<usize>, Error> {
        // Progress counts the rows that are stored, so all else only asks whether to stop.
        let tracker = context.tracker(0);
        let poll = |_| tracker.poll();
        let polling = context.progress(&poll);
        let known = self.look_up(ids, polling)?;
        let replaced = RowSet::from_iter(known.iter().flatten().copied());
        let removed = &RowSet::from_iter(self.existing_positions(removed, polling)?) - &replaced;

        let (first_new, mut positions) = (self.next_position(), memory::with_capacity(ids.len())?);
        let mut new_positions = first_new..;
        positions.extend(known.iter().filter_map(|known| known.or_else(|| new_positions.next())));
        let added = new_positions.start - first_new;
        // Many new ids go into the table of a snapshot, which finds any repeats among them. A few go
        // in last, which cannot fail once they have been compared.
        let are_many = added >= CHUNK_LEN;
        if replaced.len() + added < ids.len() || (added > 1 && !are_many) {
            IdTable::default().extend(&mut ids.iter().cloned().enumerate(), polling)?;
        }
        let new = positions.iter().zip(ids).filter(|&(&position, _)| position >= first_new);
        let mut new = new.map(|(&position, id)| (position, id.clone()));
        let stores = (replaced.len() + added.min(1)).max(1);
        self.atomically(usize::from(are_many) + removed.len() + stores, |index| {
            if are_many {
                index.ids.get_or_insert_default().extend(&mut new, polling)?;
            }
            index.remove_each(&removed, polling)?;
            index.store(&positions, rows, context)?;
            index.ids.get_or_insert_default().extend(&mut new, polling)
        })?;
        self.lineage.advance(self.next_position());
        Ok(positions)
    }

    /// Puts each of `rows` at its position. New positions are consecutive.
    fn store(&mut self, positions: &[usize], rows: AnyRows, context: Context) -> Result<(), Error> {
        Error::check_dimensions(self.dim(), rows.dim())?;
        let first_new = self.next_position();
        if positions.iter().all(|&position| position >= first_new) {
            return self.index.extend_with(rows, context).map(drop);
        }
        let tracker = context.tracker(rows.len());
        let poll = |_| tracker.poll();
        let (context, mut start, mut known) = (context.progress(&poll), 0, Vec::new());
        for run in positions.chunk_by(|&a, &b| a.min(b) >= first_new) {
            if run[0] < first_new {
                memory::push(&mut known, (run[0], start), 1)?;
            } else {
                let added = self.index.extend_with(rows.slice(start..start + run.len()), context);
                added.map_err(|error| renumbered(error, |row| start + row))?;
                tracker.advance(run.len())?;
            }
            start += run.len();
        }
        tracker.sort(&mut known, &|&(position, _)| position as u64)?;
        let mut replacements = known
            .iter()
            .map(|&(position, row)| tracker.advance(1).map(|()| (position, rows.row(row))));
        let row_at = |position| known[known.partition_point(|&(at, _)| at < position)].1;
        self.index
            .replace_each(&mut replacements, context)
            .map_err(|error| renumbered(error, row_at))
    }
}

/// Makes an error name its row by the `number` that the caller knows it by.
fn renumbered(error: Error, number: impl Fn(usize) -> usize) -> Error {
    match error {
        Error::NonFiniteRow { row } => Error::NonFiniteRow { row: number(row) },
        error => error,
    }
}
