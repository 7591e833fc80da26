//! The sparse index: building it and changing it. Its queries are in [`scan`](super::scan).

use std::fmt;
use std::ops::Range;

use super::segment::{Segment, Size, Storage};
use crate::search::position_list::PositionList;
use crate::sparse::postings::{FEW_QUERIES, MAX_ENTRIES, MAX_ROWS};
use crate::sparse::{Matrix, Rows, Vector};
use crate::{Context, Error, Metric};

/// Sparse rows prepared for exact search: the hits are those of a loop over
/// [`cosine`](crate::sparse::cosine), or [`dot`](crate::sparse::dot), and a sort, bit for bit.
///
/// It behaves as the dense [`Index`](crate::Index) does. A row keeps its position for life, a removed
/// row's position is never given out again, and a clone is a snapshot that costs almost nothing.
///
/// ```
/// use cosimd::sparse::{Index, Rows, Vector};
///
/// let mut index = Index::new(Rows::new(&[0, 1, 3], &[8, 0, 8], &[1.0, 3.0, 4.0], 9)?)?;
/// let snapshot = index.clone();
/// let query = Vector::new(&[0], &[1.0])?;
/// assert_eq!(index.add(Vector::new(&[0, 5], &[4.0, 3.0])?)?, 2);
/// index.replace(0, query)?;
/// index.remove(1)?;
///
/// assert_eq!((index.len(), index.dim(), index.next_position()), (2, 9, 3));
/// assert_eq!((index.get(0), index.get(1)), (Some(query), None));
/// assert_eq!(index.search(query, 1)?[0].index, 0);
/// assert_eq!(snapshot.search(query, 1)?[0].index, 1);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone)]
pub struct Index<'a> {
    /// Oldest first, and none without a live row. Each position is live in at most one.
    pub(super) segments: Vec<Segment<'a>>,
    dim: usize,
    metric: Metric,
    next_position: usize,
}

impl Index<'static> {
    /// An index with no rows yet.
    ///
    /// # Errors
    /// If `dim` is 0.
    ///
    /// ```
    /// assert!(cosimd::sparse::Index::empty(1 << 24)?.is_empty());
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn empty(dim: usize) -> Result<Self, Error> {
        Self::new(Rows::new(&[0], &[], &[], dim)?)
    }

    /// An index of a copy of `rows`.
    ///
    /// # Errors
    /// As [`Index::new`].
    ///
    /// ```
    /// # use cosimd::sparse::{Index, Matrix};
    /// let index = Index::owned(Matrix::from_entries(1, 9, [(0, 8, 1.0)])?.as_rows())?;
    /// assert!(index.memory() > 0);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn owned(rows: Rows) -> Result<Self, Error> {
        let mut index = Self::empty(rows.dim)?;
        index.extend(rows)?;
        Ok(index)
    }

    /// An index of a copy of `rows` at `positions`, which ascend and are below `next_position`.
    pub(crate) fn from_parts(
        rows: Rows,
        positions: &[usize],
        next_position: usize,
        metric: Metric,
        context: Context,
    ) -> Result<Self, Error> {
        let segments = build(rows, metric, context, &|first, rows| {
            let positions = PositionList::of(&positions[first..][..rows.len()])?;
            Segment::new(positions, Storage::copy_of(rows)?, metric, true)
        })?;
        Ok(Self { segments, dim: rows.dim, metric, next_position })
    }
}

impl<'a> Index<'a> {
    /// An index that borrows `rows`. Row `i` has position `i`.
    ///
    /// # Errors
    /// If a row holds NaN or infinity, or memory runs out.
    pub fn new(rows: Rows<'a>) -> Result<Self, Error> {
        Self::with_context(rows, Context::new())
    }

    /// [`Index::new`], built in `context`.
    ///
    /// # Errors
    /// As [`Index::new`], or if the build is cancelled.
    ///
    /// ```
    /// # use cosimd::{Context, sparse::{Index, Rows}};
    /// let (rows, context) = (Rows::new(&[0, 1], &[8], &[1.0], 9)?, Context::new().single_threaded());
    /// let mut index = Index::with_context(rows, context)?;
    /// assert_eq!(index.extend_with(rows, context)?, 1..2);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn with_context(rows: Rows<'a>, context: Context) -> Result<Self, Error> {
        Self::with_metric(rows, Metric::Cosine, context)
    }

    /// [`Index::with_context`] for another metric. [`Metric::Dot`] serves [BM25](crate::sparse::Bm25)
    /// and learned weights such as SPLADE's.
    ///
    /// # Errors
    /// As `with_context`, or if the metric is a distance.
    ///
    /// ```
    /// # use cosimd::{Context, Hit, Metric, sparse::{Index, Rows}};
    /// let rows = Rows::new(&[0, 1, 3], &[8, 0, 8], &[1.0, 3.0, 4.0], 9)?;
    /// let index = Index::with_metric(rows, Metric::Dot, Context::new())?;
    /// assert_eq!(index.search(rows.row(0), 1)?, [Hit { index: 1, score: 4.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn with_metric(rows: Rows<'a>, metric: Metric, context: Context) -> Result<Self, Error> {
        Self::for_queries(rows, metric, usize::MAX, context)
    }

    /// An index that has lists only if this many `queries` repay them.
    pub(crate) fn for_queries(
        rows: Rows<'a>,
        metric: Metric,
        queries: usize,
        context: Context,
    ) -> Result<Self, Error> {
        let segments = build(rows, metric, context, &|first, rows| {
            Segment::new(
                PositionList::Consecutive(first..first + rows.len()),
                Storage::Borrowed(rows),
                metric,
                queries > FEW_QUERIES,
            )
        })?;
        Ok(Self { segments, dim: rows.dim, metric, next_position: rows.len() })
    }

    /// What rows are ranked by.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// The number of rows, without removed ones.
    pub fn len(&self) -> usize {
        self.segments.iter().map(|segment| segment.live().rows).sum()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.segments.is_empty()
    }

    /// The number of columns.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The position that the next row added will have. All rows lie below it.
    pub fn next_position(&self) -> usize {
        self.next_position
    }

    /// The row at `position`, if there is one.
    pub fn get(&self, position: usize) -> Option<Vector<'_>> {
        self.segments.iter().find_map(|segment| segment.get(position))
    }

    /// Each row with its position, in order of position.
    ///
    /// ```
    /// # use cosimd::sparse::{Index, Rows};
    /// let mut index = Index::new(Rows::new(&[0, 1, 2], &[0, 8], &[3.0, 4.0], 9)?)?;
    /// index.remove(0)?;
    /// assert!(index.iter().map(|(position, row)| (position, row.values()[0])).eq([(1, 4.0)]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn iter(&self) -> impl Iterator<Item = (usize, Vector<'_>)> {
        Segment::live_rows(&self.segments)
    }

    /// The bytes that the index holds, apart from borrowed rows. Clones share most of them.
    pub fn memory(&self) -> usize {
        self.segments.iter().map(Segment::memory).sum()
    }

    /// Adds a copy of `row`, and returns its position.
    ///
    /// # Errors
    /// If the row has a column out of range, or holds NaN or infinity.
    pub fn add(&mut self, row: Vector) -> Result<usize, Error> {
        let position = self.next_position;
        self.push(self.one_row_segment(position, row)?);
        self.next_position += 1;
        Ok(position)
    }

    /// Adds a copy of each of `rows`, and returns their positions.
    ///
    /// # Errors
    /// If the dimensions differ, or a row holds NaN or infinity; the error counts rows within
    /// `rows`. Then none is added.
    ///
    /// ```
    /// # use cosimd::sparse::{Index, Rows};
    /// let mut index = Index::empty(9)?;
    /// assert_eq!(index.extend(Rows::new(&[0, 1, 2], &[0, 8], &[3.0, 4.0], 9)?)?, 0..2);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn extend(&mut self, rows: Rows) -> Result<Range<usize>, Error> {
        self.extend_with(rows, Context::new())
    }

    /// [`extend`](Self::extend) in `context`.
    ///
    /// # Errors
    /// As `extend`, or if it is cancelled.
    pub fn extend_with(&mut self, rows: Rows, context: Context) -> Result<Range<usize>, Error> {
        Error::check_dimensions(self.dim, rows.dim)?;
        let (start, metric) = (self.next_position, self.metric);
        let segments = build(rows, metric, context, &|first, rows| {
            let positions = PositionList::Consecutive(start + first..start + first + rows.len());
            Segment::new(positions, Storage::copy_of(rows)?, metric, true)
        })?;
        segments.into_iter().for_each(|segment| self.push(segment));
        self.next_position += rows.len();
        Ok(start..self.next_position)
    }

    /// Gives the row at `position` a copy of `row` as its entries.
    ///
    /// # Errors
    /// If there is no such row, or the new one has a column out of range or holds NaN or infinity.
    pub fn replace(&mut self, position: usize, row: Vector) -> Result<(), Error> {
        let segment = self.one_row_segment(position, row)?;
        self.remove(position)?;
        self.push(segment);
        Ok(())
    }

    /// Removes the row at `position`. Its memory is freed along with that of its neighbours.
    ///
    /// # Errors
    /// If there is no such row.
    pub fn remove(&mut self, position: usize) -> Result<(), Error> {
        let (number, slot) = (self.segments.iter().enumerate())
            .find_map(|(number, segment)| Some((number, segment.find(position)?)))
            .ok_or(Error::NoSuchRow { row: position })?;
        let segment = &mut self.segments[number];
        segment.remove(slot);
        if segment.live().rows == 0 {
            self.segments.remove(number);
        } else if segment.has_many_deletions() {
            self.rebuild(self.mergeable(number));
        }
        Ok(())
    }

    fn one_row_segment(&self, position: usize, row: Vector) -> Result<Segment<'a>, Error> {
        row.check_dim(self.dim, Some(position))?;
        if !row.square().is_finite() {
            return Err(Error::NonFiniteRow { row: position });
        }
        let matrix = Matrix::from_vectors([row].into_iter(), self.dim)?;
        Segment::new(PositionList::of(&[position])?, Storage::Owned(matrix), self.metric, true)
    }

    fn push(&mut self, segment: Segment<'a>) {
        self.segments.push(segment);
        let mergeable = self.mergeable(self.segments.len() - 1);
        if mergeable.len() > 1 {
            self.rebuild(mergeable);
        }
    }

    /// A segment, and the neighbours that are small enough to join it. Small segments thus halve in
    /// size from one to the next: a search meets few, and a row is indexed again only a few times.
    fn mergeable(&self, number: usize) -> Range<usize> {
        let mut size = self.segments[number].live();
        let mut joins = |other: &&Segment| {
            let joined @ Size { rows, entries } = size.plus(other.live());
            let joins = other.live().total() <= 2 * size.total();
            (joins && rows <= MAX_ROWS && entries <= MAX_ENTRIES).then(|| size = joined).is_some()
        };
        let before = self.segments[..number].iter().rev().take_while(&mut joins).count();
        let after = self.segments[number + 1..].iter().take_while(&mut joins).count();
        number - before..number + 1 + after
    }

    /// Makes one segment of the live rows in `run`. This only saves time and space, so if there is
    /// no memory for it, the segments stay as they are.
    fn rebuild(&mut self, run: Range<usize>) {
        if let Ok(segment) = Segment::merge(&self.segments[run.clone()]) {
            self.segments.splice(run, [segment]);
        }
    }
}

/// Cuts `rows` into pieces, and makes a segment of each from the number of its first row.
fn build<'r, 'a>(
    rows: Rows<'r>,
    metric: Metric,
    context: Context,
    segment: &(dyn Fn(usize, Rows<'r>) -> Result<Segment<'a>, Error> + Sync),
) -> Result<Vec<Segment<'a>>, Error> {
    if metric.is_distance() {
        return Err(Error::UnsupportedMetric { metric, with: "sparse rows" });
    }
    rows.check_finite()?;
    let (workers, tracker) =
        (context.workers(rows.entries().saturating_mul(10)), context.tracker(rows.len()));
    workers.map(rows.pieces(MAX_ROWS, MAX_ENTRIES), |(first, rows)| {
        let segment = segment(first, rows)?;
        tracker.advance(rows.len())?;
        Ok(segment)
    })
}

impl fmt::Debug for Index<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Index")
            .field("metric", &self.metric)
            .field("len", &self.len())
            .field("dim", &self.dim)
            .finish_non_exhaustive()
    }
}
