//! A group of rows that are indexed together.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::RangeInclusive;
use std::sync::Arc;

use super::inverted::Inverted;
use crate::search::position_list::PositionList;
use crate::sparse::{Matrix, Rows, Vector};
use crate::{Error, Metric, memory};

/// Fewer rows than this are scored sooner than their lists are looked up.
const FEWEST_ROWS_FOR_LISTS: usize = 16;

/// At least one row, each in a numbered *slot*, in order of position. Once built it only loses rows.
#[derive(Clone)]
pub(super) struct Segment<'a> {
    body: Arc<Body<'a>>,
    /// A bit for each slot; empty until the first row is removed.
    removed: Arc<Vec<u64>>,
    live: Size,
}

struct Body<'a> {
    rows: Storage<'a>,
    positions: PositionList,
    metric: Metric,
    inverted: Option<Inverted>,
}

pub(super) enum Storage<'a> {
    Borrowed(Rows<'a>),
    Owned(Matrix),
}

#[derive(Clone, Copy, Default)]
pub(super) struct Size {
    pub(super) rows: usize,
    pub(super) entries: usize,
}

impl<'a> Segment<'a> {
    /// Without `lists`, every search scores every row.
    pub(super) fn new(
        positions: PositionList,
        storage: Storage<'a>,
        metric: Metric,
        lists: bool,
    ) -> Result<Self, Error> {
        let rows = storage.rows();
        let has_lists = lists && rows.len() >= FEWEST_ROWS_FOR_LISTS;
        let inverted = has_lists.then(|| Inverted::new(rows, metric)).transpose()?;
        let live = Size::of(rows);
        let body = Arc::new(Body { rows: storage, positions, metric, inverted });
        Ok(Self { body, removed: Arc::default(), live })
    }

    /// One segment of the live rows of several, which must have some.
    pub(super) fn merge(segments: &[Self]) -> Result<Self, Error> {
        let len = segments.iter().map(|segment| segment.live.rows).sum();
        let mut live = (memory::with_capacity(len)?, memory::with_capacity(len)?);
        live.extend(Self::live_rows(segments));
        let matrix = Matrix::from_vectors(live.1.into_iter(), segments[0].rows().dim)?;
        Self::new(PositionList::of(&live.0)?, Storage::Owned(matrix), segments[0].metric(), true)
    }

    /// The live rows of `segments` with their positions, ascending.
    pub(super) fn live_rows(segments: &[Self]) -> impl Iterator<Item = (usize, Vector<'_>)> {
        let first_from = |number: usize, slot: usize| {
            let segment = &segments[number];
            let slot = (slot..segment.rows().len()).find(|&slot| segment.is_live(slot))?;
            Some(Reverse((segment.position(slot), number, slot)))
        };
        // After rows are replaced, the segments' positions interleave.
        let mut heads = BinaryHeap::from_iter((0..segments.len()).filter_map(|n| first_from(n, 0)));
        std::iter::from_fn(move || {
            let Reverse((position, number, slot)) = heads.pop()?;
            heads.extend(first_from(number, slot + 1));
            Some((position, segments[number].rows().row(slot)))
        })
    }

    /// By slot, removed ones included.
    #[inline]
    pub(super) fn rows(&self) -> Rows<'_> {
        self.body.rows.rows()
    }

    #[inline]
    pub(super) fn metric(&self) -> Metric {
        self.body.metric
    }

    pub(super) fn inverted(&self) -> Option<&Inverted> {
        self.body.inverted.as_ref()
    }

    pub(super) fn live(&self) -> Size {
        self.live
    }

    #[inline]
    pub(super) fn is_live(&self, slot: usize) -> bool {
        self.removed.get(slot / 64).is_none_or(|bits| bits >> (slot % 64) & 1 == 0)
    }

    #[inline]
    pub(super) fn position(&self, slot: usize) -> usize {
        self.body.positions.get(slot)
    }

    /// From the first position to the last. After rows are replaced, the spans of segments overlap.
    pub(super) fn span(&self) -> RangeInclusive<usize> {
        self.body.positions.span()
    }

    /// The number of slots whose position is below `position`.
    pub(super) fn slots_before(&self, position: usize) -> usize {
        self.body.positions.count_below(position)
    }

    /// The slot of the live row at `position`.
    pub(super) fn find(&self, position: usize) -> Option<usize> {
        self.body.positions.find(position).filter(|&slot| self.is_live(slot))
    }

    pub(super) fn get(&self, position: usize) -> Option<Vector<'_>> {
        Some(self.rows().row(self.find(position)?))
    }

    pub(super) fn remove(&mut self, slot: usize) {
        let (slots, entries) = (self.rows().len(), self.rows().row(slot).len());
        let removed = Arc::make_mut(&mut self.removed);
        removed.resize(slots.div_ceil(64), 0);
        removed[slot / 64] |= 1 << (slot % 64);
        self.live = Size { rows: self.live.rows - 1, entries: self.live.entries - entries };
    }

    /// Whether removed rows take up a third of the segment or more.
    pub(super) fn has_many_deletions(&self) -> bool {
        3 * self.live.total() <= 2 * Size::of(self.rows()).total()
    }

    pub(super) fn memory(&self) -> usize {
        let Body { rows, positions, inverted, .. } = &*self.body;
        let rows = if let Storage::Owned(matrix) = rows { matrix.memory() } else { 0 };
        let marks = size_of_val(self.removed.as_slice()) + positions.memory();
        size_of::<Body>() + rows + marks + inverted.as_ref().map_or(0, Inverted::memory)
    }
}

impl Storage<'_> {
    pub(super) fn copy_of(rows: Rows) -> Result<Self, Error> {
        Matrix::with_values(rows, memory::copy(rows.values)?).map(Self::Owned)
    }

    #[inline]
    fn rows(&self) -> Rows<'_> {
        match self {
            Self::Borrowed(rows) => *rows,
            Self::Owned(matrix) => matrix.as_rows(),
        }
    }
}

impl Size {
    fn of(rows: Rows) -> Self {
        Self { rows: rows.len(), entries: rows.entries() }
    }

    /// In proportion to the memory taken, and to the time to index it.
    pub(super) fn total(self) -> usize {
        self.rows + self.entries
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self { rows: self.rows + other.rows, entries: self.entries + other.entries }
    }
}
