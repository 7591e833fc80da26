//! Sets of row positions.

mod bitmap;
mod lineage;

use std::fmt;
use std::iter::Copied;
use std::ops::{BitAnd, BitOr, RangeInclusive, Sub};
use std::slice;
use std::sync::Arc;

use self::bitmap::Bitmap;
pub(crate) use self::lineage::Lineage;
use crate::{AnyIndex, Error};

/// A set of row positions, such as one tenant's rows, that can restrict any number of searches.
///
/// It is a compressed bitmap, which clones share until one of them changes. References to sets
/// combine with `&`, `|` and `-`.
///
/// ```
/// use cosimd::{Index, RowSet, Rows, Search};
///
/// let index = Index::new(Rows::new(&[1.0, 0.0, 4.0, 3.0, 3.0, 4.0], 2)?)?;
/// let mut allowed: RowSet = [2, 0].into_iter().collect();
/// assert!(allowed.insert(1) && allowed.remove(0));
/// assert_eq!((allowed.len(), allowed.as_slice()), (2, &[1, 2][..]));
/// assert_eq!(index.search(&[1.0, 0.0], Search::top(1).within(&allowed))?[0].index, 1);
///
/// let recent = RowSet::from_iter(2..4);
/// assert!((&allowed & &recent).iter().eq([2]));
/// assert!((&allowed | &recent).iter().eq([1, 2, 3]));
/// assert!((&allowed - &recent).iter().eq([1]));
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Default)]
pub struct RowSet {
    positions: Arc<Bitmap>,
    /// That of the index that it is tied to, up to its last position.
    lineage: Option<Lineage>,
}

impl RowSet {
    /// The number of positions.
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Whether there are no positions.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Whether the set holds `position`.
    #[inline]
    pub fn contains(&self, position: usize) -> bool {
        self.positions.contains(position)
    }

    /// The positions, ascending. The first call after a change may have to list them.
    pub fn as_slice(&self) -> &[usize] {
        self.positions.as_slice()
    }

    /// The positions, ascending.
    pub fn iter(&self) -> Copied<slice::Iter<'_, usize>> {
        self.as_slice().iter().copied()
    }

    /// Adds `position`, and returns whether it is new.
    pub fn insert(&mut self, position: usize) -> bool {
        let is_new = !self.contains(position);
        if is_new {
            Arc::make_mut(&mut self.positions).toggle(position);
        }
        is_new
    }

    /// Removes `position`, and returns whether the set held it.
    pub fn remove(&mut self, position: usize) -> bool {
        let is_held = self.contains(position);
        if is_held {
            Arc::make_mut(&mut self.positions).toggle(position);
        }
        is_held
    }

    /// Keeps the positions that `keep` accepts, asking in ascending order. This removes many in one pass.
    ///
    /// ```
    /// let mut rows = cosimd::RowSet::from_iter(0..5);
    /// rows.retain(|position| position % 2 == 0);
    /// assert_eq!(rows.as_slice(), [0, 2, 4]);
    /// ```
    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        self.positions =
            Bitmap::new(self.iter().filter(|&position| keep(position)).collect()).into();
    }

    /// Declares that the positions stand for the rows that have them in `index`.
    ///
    /// Two clones of an index that both add rows give the same positions to different rows. A search
    /// refuses a tied set if its index may have other rows at the set's positions. Any other clone
    /// takes the set, however it was changed. Positions that are added to the set later are mere
    /// numbers, until it is tied again.
    ///
    /// ```
    /// use cosimd::{AnyIndex, Error, Index, RowSet, Search};
    ///
    /// let mut mine = AnyIndex::from(Index::<f32>::empty(2)?);
    /// let mut theirs = mine.clone();
    /// let mut rows = RowSet::from_iter([mine.add(&[3.0, 4.0])?]);
    /// rows.tie_to(&mine);
    /// theirs.add(&[4.0, 3.0])?;
    /// assert_eq!(rows.check(&mine), Ok(()));
    /// assert_eq!(theirs.search(&[1.0, 0.0], Search::all().within(&rows)), Err(Error::ForeignRowSet));
    /// # Ok::<(), Error>(())
    /// ```
    pub fn tie_to(&mut self, index: &AnyIndex) {
        let needed = self.positions.last().map(|last| index.lineage.below(last.saturating_add(1)));
        self.lineage = Lineage::union(&self.lineage, &needed);
    }

    /// Makes the check that a search of `index` makes. See [`tie_to`](Self::tie_to).
    ///
    /// # Errors
    /// If the set is tied, and `index` may have other rows at its positions.
    pub fn check(&self, index: &AnyIndex) -> Result<(), Error> {
        let agrees = self.lineage.as_ref().is_none_or(|own| own.agrees_with(&index.lineage));
        if agrees { Ok(()) } else { Err(Error::ForeignRowSet) }
    }

    /// Clones have the same address until one of them changes.
    pub(crate) fn address(&self) -> usize {
        Arc::as_ptr(&self.positions).addr()
    }

    pub(crate) fn range(&self, range: RangeInclusive<usize>) -> &[usize] {
        let all = self.as_slice();
        let rest = &all[all.partition_point(|position| position < range.start())..];
        &rest[..rest.partition_point(|position| position <= range.end())]
    }

    /// The result is tied to all that this set and `other` are.
    fn merge(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        let positions = self.positions.merge(&other.positions, combine).into();
        Self { positions, lineage: Lineage::union(&self.lineage, &other.lineage) }
    }
}

impl BitAnd for &RowSet {
    type Output = RowSet;

    fn bitand(self, other: Self) -> RowSet {
        let (small, large) = if self.len() <= other.len() { (self, other) } else { (other, self) };
        small.merge(large, |a, b| a & b)
    }
}

impl BitOr for &RowSet {
    type Output = RowSet;

    fn bitor(self, other: Self) -> RowSet {
        self.merge(other, |a, b| a | b)
    }
}

impl Sub for &RowSet {
    type Output = RowSet;

    fn sub(self, other: Self) -> RowSet {
        self.merge(other, |a, b| a & !b)
    }
}

impl Extend<usize> for RowSet {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, more: I) {
        match Vec::from_iter(more) {
            // A merge reads the whole set.
            few if few.len() <= 16 => {
                few.into_iter().for_each(|position| _ = self.insert(position))
            }
            many => *self = &*self | &Self::from_iter(many),
        }
    }
}

impl FromIterator<usize> for RowSet {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        Self { positions: Bitmap::new(Vec::from_iter(positions)).into(), lineage: None }
    }
}

impl<'a> IntoIterator for &'a RowSet {
    type Item = usize;
    type IntoIter = Copied<slice::Iter<'a, usize>>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

/// Sets are equal if their positions are.
impl PartialEq for RowSet {
    fn eq(&self, other: &Self) -> bool {
        self.as_slice() == other.as_slice()
    }
}

impl Eq for RowSet {}

impl fmt::Debug for RowSet {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_set().entries(self).finish()
    }
}
