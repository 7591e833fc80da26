//! Sets of row positions.

use std::ops::RangeInclusive;
use std::sync::Arc;

/// A set of row positions, such as one tenant's rows, that can restrict any number of searches.
///
/// It is a sorted list that clones share until one of them changes. Inserting the position of a
/// newly added row appends to the list; any other change moves the positions after it.
///
/// ```
/// use cosimd::{Index, RowSet, Rows, Search};
///
/// let index = Index::new(Rows::new(&[1.0, 0.0, 4.0, 3.0, 3.0, 4.0], 2)?)?;
/// let mut allowed: RowSet = [2, 0].into_iter().collect();
/// assert!(allowed.insert(1) && allowed.remove(0));
/// assert_eq!((allowed.len(), allowed.as_slice()), (2, &[1, 2][..]));
/// assert_eq!(index.search(&[1.0, 0.0], Search::top(1).within(&allowed))?[0].index, 1);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RowSet {
    /// Ascending, each once.
    positions: Arc<Vec<usize>>,
}

impl RowSet {
    /// The number of positions.
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// Whether there are no positions.
    pub fn is_empty(&self) -> bool {
        self.positions.is_empty()
    }

    /// Whether the set holds `position`.
    pub fn contains(&self, position: usize) -> bool {
        self.positions.binary_search(&position).is_ok()
    }

    /// The positions, ascending.
    pub fn as_slice(&self) -> &[usize] {
        &self.positions
    }

    /// Adds `position`, and returns whether it is new.
    pub fn insert(&mut self, position: usize) -> bool {
        let Err(at) = self.positions.binary_search(&position) else { return false };
        Arc::make_mut(&mut self.positions).insert(at, position);
        true
    }

    /// Removes `position`, and returns whether the set held it.
    pub fn remove(&mut self, position: usize) -> bool {
        let Ok(at) = self.positions.binary_search(&position) else { return false };
        Arc::make_mut(&mut self.positions).remove(at);
        true
    }

    /// Keeps the positions that `keep` accepts, asking in ascending order. This removes many in one pass.
    ///
    /// ```
    /// let mut rows = cosimd::RowSet::from_iter(0..5);
    /// rows.retain(|position| position % 2 == 0);
    /// assert_eq!(rows.as_slice(), [0, 2, 4]);
    /// ```
    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        Arc::make_mut(&mut self.positions).retain(|&position| keep(position));
    }

    pub(crate) fn range(&self, range: RangeInclusive<usize>) -> &[usize] {
        let rest =
            &self.positions[self.positions.partition_point(|position| position < range.start())..];
        &rest[..rest.partition_point(|position| position <= range.end())]
    }
}

impl Extend<usize> for RowSet {
    fn extend<I: IntoIterator<Item = usize>>(&mut self, more: I) {
        let positions = Arc::make_mut(&mut self.positions);
        let last_old = positions.len().saturating_sub(1);
        positions.extend(more);
        if !positions[last_old..].is_sorted_by(|a, b| a < b) {
            positions.sort();
            positions.dedup();
        }
    }
}

impl FromIterator<usize> for RowSet {
    fn from_iter<I: IntoIterator<Item = usize>>(positions: I) -> Self {
        let mut set = Self::default();
        set.extend(positions);
        set
    }
}
