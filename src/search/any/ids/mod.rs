//! Ids that the caller chooses for rows.

mod chunks;
mod set;
mod table;
mod upsert;

use std::borrow::Borrow;
use std::mem::discriminant;

pub use self::set::IdSet;
pub(super) use self::table::IdTable;
use super::{AnyIndex, AnyRow, NANOSECONDS_PER_LOOKUP, try_collect};
use crate::search::row_set::Lineage;
use crate::{Context, Element, Error, Id, Index, RowSet, Search, memory, sparse};

impl<'a> AnyIndex<'a> {
    /// Gives the rows `ids`, in order of position, in place of any that they had.
    ///
    /// Ids are part of a snapshot, and a clone stays instant however many there are.
    ///
    /// # Errors
    /// Unless there is one id for each row, and they differ and are of one type.
    ///
    /// ```
    /// use cosimd::{Id, Index, Rows};
    ///
    /// let mut index = Index::new(Rows::new(&[0.0, 1.0, 3.0, 4.0], 2)?)?.with_ids(["tea", "rum"])?;
    /// index.upsert(["gin", "tea"], Rows::new(&[4.0, 3.0, 1.0, 0.0], 2)?)?;
    /// index.remove_id("tea")?;
    ///
    /// assert_eq!(index.search_ids(&[1.0, 0.0], 1)?, [(Id::from("gin"), 0.8)]);
    /// assert_eq!((index.position("rum"), index.id(1)), (Some(1), Some(&"rum".into())));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn with_ids(mut self, ids: impl IntoIterator<Item = impl Into<Id>>) -> Result<Self, Error> {
        self.set_ids(ids, Context::new()).map(|()| self)
    }

    /// [`with_ids`](Self::with_ids) in place, and in `context`, which can cancel it.
    ///
    /// ```
    /// let mut index = cosimd::AnyIndex::from(cosimd::Index::new(cosimd::Rows::new(&[1.0], 1)?)?);
    /// index.set_ids(["tea"], cosimd::Context::new())?;
    /// assert_eq!(index.position("tea"), Some(0));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn set_ids(
        &mut self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
        context: Context,
    ) -> Result<(), Error> {
        let ids = collect_for_rows(ids, self.len(), context)?;
        check_types(ids.iter())?;
        let positions = Vec::from_iter(self.iter().map(|(position, _)| position));
        self.set_ids_at(&mut positions.into_iter().zip(ids), context)
    }

    /// Takes ids of one type, each with the position of its row, in order.
    pub(crate) fn set_ids_at(
        &mut self,
        ids: &mut dyn Iterator<Item = (usize, Id)>,
        context: Context,
    ) -> Result<(), Error> {
        let mut table = IdTable::default();
        table.extend(ids, context)?;
        if table.len != self.len() {
            return Err(Error::IdCount { ids: table.len, rows: self.len() });
        }
        (self.ids, self.lineage) = (Some(table), Lineage::new(self.next_position()));
        Ok(())
    }

    /// Whether the rows have ids.
    pub fn has_ids(&self) -> bool {
        self.ids.is_some()
    }

    /// The ids of all rows, in order of position. There are none if the rows have no ids.
    ///
    /// ```
    /// let index = cosimd::Index::new(cosimd::Rows::new(&[1.0, 2.0], 1)?)?.with_ids([70, 12])?;
    /// assert!(index.ids().eq(&[70.into(), 12.into()]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn ids(&self) -> impl Iterator<Item = &Id> {
        self.ids.iter().flat_map(IdTable::ids)
    }

    /// The id of the row at `position`, such as a [`Hit`](crate::Hit)'s.
    pub fn id(&self, position: usize) -> Option<&Id> {
        self.ids.as_ref()?.chunks.get(position)
    }

    /// The position of the row that has `id`.
    pub fn position(&self, id: impl Into<Id>) -> Option<usize> {
        self.ids.as_ref()?.position(&id.into())
    }

    /// The position of each of `ids`.
    ///
    /// # Errors
    /// If no row has one of them.
    ///
    /// ```
    /// let index = cosimd::Index::new(cosimd::Rows::new(&[1.0, 2.0], 1)?)?.with_ids([70, 12])?;
    /// assert_eq!(index.positions([12, 70])?, [1, 0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn positions(
        &self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
    ) -> Result<Vec<usize>, Error> {
        let ids = Vec::from_iter(ids.into_iter().map(Into::into));
        self.existing_positions(&ids, Context::new())
    }

    /// The position of each of `ids`, or `None` if no row has it. Many ids are looked up on the
    /// threads of `context`.
    ///
    /// # Errors
    /// If the rows have no ids, or ids of the other type.
    ///
    /// ```
    /// let index = cosimd::Index::new(cosimd::Rows::new(&[1.0], 1)?)?.with_ids([70])?;
    /// let ids = [70, 12].map(cosimd::Id::from);
    /// assert_eq!(index.look_up(&ids, cosimd::Context::new())?, [Some(0), None]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn look_up(
        &self,
        ids: &[impl Borrow<Id> + Sync],
        context: Context,
    ) -> Result<Vec<Option<usize>>, Error> {
        check_types(self.ids().take(1).chain(ids.iter().map(Borrow::borrow)))?;
        let mut positions = memory::filled(ids.len(), None)?;
        if !self.is_empty() {
            let (table, workers) =
                (self.require_ids()?, context.workers(ids.len() * NANOSECONDS_PER_LOOKUP));
            workers.split(&mut positions, 1, |first, positions| {
                positions
                    .iter_mut()
                    .zip(&ids[first..])
                    .for_each(|(out, id)| *out = table.position(id.borrow()));
            })?;
        }
        Ok(positions)
    }

    /// Removes the row that has `id`, and returns the position that it had.
    ///
    /// # Errors
    /// If there is no such row.
    pub fn remove_id(&mut self, id: impl Into<Id>) -> Result<usize, Error> {
        let position = self.positions([id])?[0];
        self.remove(position).map(|()| position)
    }

    /// The rows that have these ids, for [`Search::within`].
    ///
    /// The set is [tied](RowSet::tie_to) to this index, so no other gives other ids' rows for it.
    /// An [`IdSet`] can follow its ids through any change.
    ///
    /// # Errors
    /// If no row has one of them.
    ///
    /// ```
    /// use cosimd::{Index, Rows, Search};
    ///
    /// let index = Index::new(Rows::new(&[1.0, 0.0, 3.0, 4.0], 2)?)?.with_ids([10, 20])?;
    /// let hits = index.search_ids(&[1.0, 0.0], Search::top(5).within(&index.row_set([20])?))?;
    /// assert_eq!(hits, [(20.into(), 0.6)]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn row_set(&self, ids: impl IntoIterator<Item = impl Into<Id>>) -> Result<RowSet, Error> {
        let mut rows = RowSet::from_iter(self.positions(ids)?);
        rows.tie_to(self);
        Ok(rows)
    }

    /// [`search`](Self::search), with each hit as its row's id and its score.
    ///
    /// # Errors
    /// As `search`, or if the rows have no ids.
    pub fn search_ids<'q, 's>(
        &self,
        query: impl Into<AnyRow<'q>>,
        search: impl Into<Search<'s>>,
    ) -> Result<Vec<(Id, f32)>, Error> {
        let hits = self.search(query, search)?.into_iter();
        hits.map(|hit| Ok((self.id(hit.index).ok_or(Error::NoIds)?.clone(), hit.score))).collect()
    }

    fn require_ids(&self) -> Result<&IdTable, Error> {
        self.ids.as_ref().ok_or(Error::NoIds)
    }

    fn existing_positions(&self, ids: &[Id], context: Context) -> Result<Vec<usize>, Error> {
        let missing = |id: &Id| Error::NoSuchId { id: id.clone() };
        let found = self.look_up(ids, context)?.into_iter().zip(ids);
        found.map(|(position, id)| position.ok_or_else(|| missing(id))).collect()
    }
}

impl<'a, T: Element> Index<'a, T> {
    /// This index with an id for each row. See [`AnyIndex::with_ids`].
    pub fn with_ids(
        self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
    ) -> Result<AnyIndex<'a>, Error> {
        AnyIndex::from(self).with_ids(ids)
    }
}

impl<'a> sparse::Index<'a> {
    /// This index with an id for each row. See [`AnyIndex::with_ids`].
    pub fn with_ids(
        self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
    ) -> Result<AnyIndex<'a>, Error> {
        AnyIndex::from(self).with_ids(ids)
    }
}

/// Fails unless there is an id for each of `rows` rows.
fn collect_for_rows(
    ids: impl IntoIterator<Item = impl Into<Id>>,
    rows: usize,
    context: Context,
) -> Result<Vec<Id>, Error> {
    let ids = try_collect(ids.into_iter().map(|id| Ok(id.into())), context)?;
    if ids.len() == rows { Ok(ids) } else { Err(Error::IdCount { ids: ids.len(), rows }) }
}

/// Fails unless the ids are all integers, or all text.
fn check_types<'a>(mut all: impl Iterator<Item = &'a Id>) -> Result<(), Error> {
    let first = all.next().map(discriminant);
    let odd = all.find(|&id| Some(discriminant(id)) != first);
    odd.map_or(Ok(()), |id| Err(Error::MixedIds { id: id.clone() }))
}
