//! Ids that the caller chooses for rows.

use std::collections::HashSet;
use std::hash::{BuildHasher, RandomState};
use std::sync::LazyLock;

use imbl::OrdMap;

use super::{AnyIndex, AnyRow, AnyRows};
use crate::{Context, Element, Error, Id, Index, RowSet, Search, memory, sparse};

/// The entries that go into a map between two looks at whether the call is cancelled.
const ENTRIES_PER_CHECK: usize = 1 << 16;

/// The id of every live row. A clone shares all that it does not change.
#[derive(Clone, Default)]
pub struct Ids {
    /// By [`key`].
    positions: OrdMap<(u64, Id), usize>,
    by_position: OrdMap<usize, Id>,
}

/// The id behind a number that nearly always decides a comparison, so that no text has to be read.
fn key(id: Id) -> (u64, Id) {
    static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
    match &id {
        Id::Integer(number) => (number.cast_unsigned(), id),
        Id::Text(text) => (HASHER.hash_one(text), id),
    }
}

impl Ids {
    /// Adds the ids of `rows`, whose positions ascend. None of them is here yet.
    fn add(
        &mut self,
        rows: impl Iterator<Item = (usize, Id)>,
        context: Context,
    ) -> Result<(), Error> {
        let (tracker, mut keyed) = (context.tracker(0), Vec::new());
        let check = |done: usize| {
            if (done + 1).is_multiple_of(ENTRIES_PER_CHECK) { tracker.check() } else { Ok(()) }
        };
        for (position, id) in rows {
            check(keyed.len())?;
            memory::push(&mut keyed, (key(id.clone()), position), 1)?;
            self.by_position.insert(position, id);
        }
        // In order, the inserts stay in the cache.
        tracker.sort(&mut keyed, &|((number, _), _)| *number)?;
        for (done, (key, position)) in keyed.into_iter().enumerate() {
            check(done)?;
            if self.positions.insert(key, position).is_some() {
                return Err(Error::RepeatedId { id: self.by_position[&position].clone() });
            }
        }
        Ok(())
    }

    fn iter(&self) -> impl Iterator<Item = &Id> {
        self.by_position.values()
    }

    fn position(&self, id: Id) -> Option<usize> {
        self.positions.get(&key(id)).copied()
    }

    pub(super) fn remove(&mut self, position: usize) {
        if let Some(id) = self.by_position.remove(&position) {
            self.positions.remove(&key(id));
        }
    }

    /// Collects an id for each of `rows` rows, of the same type as the ids so far.
    fn collect(
        &self,
        ids: impl IntoIterator<Item = impl Into<Id>>,
        rows: usize,
    ) -> Result<Vec<Id>, Error> {
        let mut list: Vec<Id> = memory::with_capacity(rows)?;
        ids.into_iter().try_for_each(|id| memory::push(&mut list, id.into(), 1))?;
        if list.len() != rows {
            return Err(Error::IdCount { ids: list.len(), rows });
        }
        let first = self.iter().chain(&list).next().map(std::mem::discriminant);
        match list.iter().find(|&id| Some(std::mem::discriminant(id)) != first) {
            Some(id) => Err(Error::MixedIds { id: id.clone() }),
            None => Ok(list),
        }
    }
}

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
        let mut all = Ids::default();
        let ids = all.collect(ids, self.len())?;
        all.add(self.iter().map(|(position, _)| position).zip(ids), context)?;
        self.ids = Some(all);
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
        self.ids.iter().flat_map(Ids::iter)
    }

    /// The id of the row at `position`, such as a [`Hit`](crate::Hit)'s.
    pub fn id(&self, position: usize) -> Option<&Id> {
        self.ids.as_ref()?.by_position.get(&position)
    }

    /// The position of the row that has `id`.
    pub fn position(&self, id: impl Into<Id>) -> Option<usize> {
        self.ids.as_ref()?.position(id.into())
    }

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
        let rows = rows.into();
        let mut known = if self.is_empty() { Ids::default() } else { self.require_ids()?.clone() };
        let ids = known.collect(ids, rows.len())?;
        let (mut positions, mut replaced) = (memory::with_capacity(ids.len())?, HashSet::new());
        let (first_new, mut next) = (self.next_position(), self.next_position());
        for id in &ids {
            match known.position(id.clone()) {
                Some(position) if replaced.insert(position) => positions.push(position),
                Some(_) => return Err(Error::RepeatedId { id: id.clone() }),
                None => {
                    positions.push(next);
                    next += 1;
                }
            }
        }
        let added =
            positions.iter().copied().zip(ids).filter(|&(position, _)| position >= first_new);
        known.add(added, context)?;
        self.store(&positions, rows, context)?;
        self.ids = Some(known);
        Ok(positions)
    }

    /// Puts all of `rows` at their `positions` or, on an error, none. New positions are consecutive.
    fn store(&mut self, positions: &[usize], rows: AnyRows, context: Context) -> Result<(), Error> {
        Error::check_dimensions(self.dim(), rows.dim())?;
        let first_new = self.next_position();
        if positions.iter().all(|&position| position >= first_new) {
            return self.index.extend_with(rows, context).map(drop);
        }
        // One replacement fails as a whole. Several changes are made to a snapshot.
        let mut snapshot = (positions.len() > 1).then(|| self.index.boxed_clone());
        let index = snapshot.as_mut().unwrap_or(&mut self.index);
        let (tracker, mut start) = (context.tracker(rows.len()), 0);
        let poll = |_| tracker.poll();
        for run in positions.chunk_by(|&a, &b| a.min(b) >= first_new) {
            tracker.advance(run.len())?;
            let rows = rows.slice(start..start + run.len());
            let stored = match *run {
                [position] if position < first_new => index.replace(position, rows.row(0)),
                _ => index.extend_with(rows, context.progress(&poll)).map(drop),
            };
            stored.map_err(|error| match error {
                Error::NonFiniteRow { .. } if run.len() == 1 => Error::NonFiniteRow { row: start },
                Error::NonFiniteRow { row } => Error::NonFiniteRow { row: start + row },
                error => error,
            })?;
            start += run.len();
        }
        if let Some(snapshot) = snapshot {
            self.index = snapshot;
        }
        Ok(())
    }

    /// Removes the row that has `id`, and returns the position that it had.
    ///
    /// # Errors
    /// If there is no such row.
    pub fn remove_id(&mut self, id: impl Into<Id>) -> Result<usize, Error> {
        let position = self.find(id.into())?;
        self.remove(position).map(|()| position)
    }

    /// The rows that have these ids, for [`Search::within`].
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
        ids.into_iter().map(|id| self.find(id.into())).collect()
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

    fn require_ids(&self) -> Result<&Ids, Error> {
        self.ids.as_ref().ok_or(Error::NoIds)
    }

    fn find(&self, id: Id) -> Result<usize, Error> {
        self.require_ids()?.position(id.clone()).ok_or(Error::NoSuchId { id })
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
