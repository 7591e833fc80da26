//! A set of ids, which finds their rows in any index.

use std::fmt;

use super::{IdTable, try_collect};
use crate::search::row_set::Lineage;
use crate::{AnyIndex, Context, Error, Id, RowSet};

/// The ids that have no row are kept at made-up positions from this one on, which no index reaches.
const UNPLACED: usize = isize::MAX as usize;
/// If more ids than this have moved, the set is built again, which can be cancelled.
const MOST_MOVES: usize = 1024;

/// A set of ids, such as one tenant's, that gives the [`RowSet`] of their rows in any index.
///
/// It remembers where it found the rows. In the same index, or in an edited clone of it, it looks only
/// at the rows that were added since and at those of its ids that had no row. In any other, it looks
/// up all of its ids.
///
/// ```
/// use cosimd::{IdSet, Index, Rows, Search};
///
/// let mut index = Index::new(Rows::new(&[1.0, 0.0, 3.0, 4.0], 2)?)?.with_ids(["tea", "rum"])?;
/// let mut spirits = IdSet::from_iter(["rum", "gin"]);
/// assert_eq!(spirits.rows(&index)?.as_slice(), [1]);
///
/// index.upsert(["gin"], Rows::new(&[4.0, 3.0], 2)?)?;
/// assert!(spirits.remove("rum") && spirits.insert("port") && spirits.contains("gin"));
/// let hits = index.search_ids(&[1.0, 0.0], Search::top(5).within(&spirits.rows(&index)?))?;
/// assert_eq!((hits, spirits.len()), (vec![("gin".into(), 0.8)], 2));
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct IdSet {
    members: IdTable,
    /// The positions of the members, below [`UNPLACED`].
    rows: RowSet,
    /// The lineages of the positions and of the removals of the index in which they were found.
    seen: Option<(Lineage, Lineage)>,
}

impl IdSet {
    /// The number of ids, with or without a row.
    pub fn len(&self) -> usize {
        self.members.len
    }

    /// Whether there are no ids.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the set holds `id`.
    pub fn contains(&self, id: impl Into<Id>) -> bool {
        self.members.position(&id.into()).is_some()
    }

    /// The ids, in the order of the rows that were last found for them, and then those without one.
    pub fn iter(&self) -> impl Iterator<Item = &Id> {
        self.members.ids()
    }

    /// Adds `id`, and returns whether it is new.
    pub fn insert(&mut self, id: impl Into<Id>) -> bool {
        let id = id.into();
        let is_new = !self.contains(&id);
        if is_new {
            self.place(id, None);
        }
        is_new
    }

    /// Removes `id`, and returns whether the set held it.
    pub fn remove(&mut self, id: impl Into<Id>) -> bool {
        self.members.position(&id.into()).map(|position| self.remove_at(position)).is_some()
    }

    /// The rows of `index` that have these ids, for [`Search::within`](crate::Search::within).
    /// The result may also hold the positions of rows that have been removed.
    ///
    /// # Errors
    /// If the rows have no ids, or ids of the other type.
    pub fn rows(&mut self, index: &AnyIndex) -> Result<RowSet, Error> {
        self.rows_with(index, Context::new())
    }

    /// [`rows`](Self::rows) in `context`.
    pub fn rows_with(&mut self, index: &AnyIndex, context: Context) -> Result<RowSet, Error> {
        if index.is_empty() {
            return Ok(RowSet::default());
        }
        let (table, tracker) = (index.require_ids()?, context.tracker(0));
        let poll = |_| tracker.poll();
        let context = context.progress(&poll);
        // An index that has not made all the same removals can have rows that the set never saw.
        let seen = self
            .seen
            .as_ref()
            .filter(|(_, removals)| removals.common_end(&table.removals) == removals.end);
        let common_end = seen.map_or(0, |(positions, _)| positions.common_end(&index.lineage));
        let is_close = common_end > 0 && index.next_position() - common_end <= self.len();
        if !(is_close && self.update(index, common_end, context)?) {
            *self = self.found_in(index, context)?;
        }
        self.seen = Some((index.lineage.clone(), table.removals.clone()));
        let mut rows = self.rows.clone();
        rows.tie_to(index);
        Ok(rows)
    }

    /// Corrects the positions for an `index` that agrees with them below `common_end`. If more than
    /// a few are wrong, this changes nothing and returns false.
    fn update(
        &mut self,
        index: &AnyIndex,
        common_end: usize,
        context: Context,
    ) -> Result<bool, Error> {
        // An id that was removed and stored again has a new row.
        let added = index.require_ids()?.chunks.iter_from(common_end);
        let added = added.map(|(_, id)| Ok((self.members.position(id), id)));
        let stored_again = try_collect(added, context)?.into_iter();
        let stored_again =
            stored_again.filter_map(|(old, id)| Some((old.filter(|&old| old < common_end)?, id)));
        let later = self.members.chunks.iter_from(common_end).map(|(old, id)| (*old, id));
        let (old, ids): (Vec<_>, Vec<_>) = later.chain(stored_again).unzip();

        let changes = old.into_iter().zip(index.look_up(&ids, context)?).zip(ids);
        let moves = changes.filter(|&((old, new), _)| new.map_or(old < UNPLACED, |new| new != old));
        let moves = Vec::from_iter(moves.take(MOST_MOVES + 1).map(|(ends, id)| (ends, id.clone())));
        if moves.len() > MOST_MOVES {
            return Ok(false);
        }
        moves.iter().for_each(|&((old, _), _)| self.remove_at(old));
        moves.into_iter().for_each(|((_, new), id)| self.place(id, new));
        Ok(true)
    }

    /// This set, with every id looked up in `index`.
    fn found_in(&self, index: &AnyIndex, context: Context) -> Result<Self, Error> {
        let ids = Vec::from_iter(self.iter());
        let positions = index.look_up(&ids, context)?;
        let rows = RowSet::from_iter(positions.iter().flatten().copied());
        let found = rows.iter().filter_map(|position| Some((position, index.id(position)?)));
        let missing = ids.into_iter().zip(positions).filter(|(_, position)| position.is_none());
        let all = found.chain((UNPLACED..).zip(missing.map(|(id, _)| id)));
        let mut members = IdTable::default();
        members.extend(&mut all.map(|(position, id)| (position, id.clone())), context)?;
        Ok(Self { members, rows, seen: None })
    }

    fn place(&mut self, id: Id, position: Option<usize>) {
        let unplaced = self.members.chunks.last_position().map_or(0, |last| last + 1).max(UNPLACED);
        self.members.insert(vec![(position.unwrap_or(unplaced), id)]).expect("it is not a member");
        if let Some(position) = position {
            self.rows.insert(position);
        }
    }

    fn remove_at(&mut self, position: usize) {
        self.members.remove(position);
        self.rows.remove(position);
    }
}

impl<T: Into<Id>> Extend<T> for IdSet {
    fn extend<I: IntoIterator<Item = T>>(&mut self, ids: I) {
        ids.into_iter().for_each(|id| _ = self.insert(id));
    }
}

impl<T: Into<Id>> FromIterator<T> for IdSet {
    fn from_iter<I: IntoIterator<Item = T>>(ids: I) -> Self {
        let mut set = Self::default();
        set.extend(ids);
        set
    }
}

impl fmt::Debug for IdSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
