//! The dense index: making one, and reading its rows. [`change`](super::change) and
//! [`query`](super::query) have its other methods.

use std::fmt;
use std::sync::Arc;

use super::screening::{Basis, Window};
use super::segment::{Layout, Segment};
use super::storage::{External, Numbers, Owner, StoredRows};
use super::upkeep::Rotation;
use crate::{Backend, Context, Element, Error, Metric, Rows};

/// Rows prepared for exact search: the hits are those of a loop over [`cosine`](crate::cosine), or
/// another [`Metric`]'s pair function, and a sort, bit for bit.
///
/// The index adds a little over a byte for each value, and has nothing to tune. A row keeps its
/// position for life, and a removed row's position is never given out again.
///
/// A clone is a snapshot that costs almost nothing: the two share their memory, and a change to
/// either copies only the rows around it, at most 1,024, and the list of such segments.
///
/// ```
/// use cosimd::{Index, Rows};
///
/// let mut index = Index::new(Rows::new(&[0.0, 1.0, 3.0, 4.0], 2)?)?;
/// let snapshot = index.clone();
/// assert_eq!(index.add(&[4.0, 3.0])?, 2);
/// index.replace(0, &[5.0, 0.0])?;
/// index.remove(1)?;
///
/// assert_eq!((index.len(), index.dim(), index.next_position()), (2, 2, 3));
/// assert_eq!((index.get(0), index.get(1)), (Some(&[5.0, 0.0][..]), None));
/// assert_eq!(index.search(&[1.0, 0.0], 1)?[0].index, 0);
/// assert_eq!(snapshot.search(&[1.0, 0.0], 1)?[0].index, 1);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone)]
pub struct Index<'a, T = f32> {
    pub(super) layout: Layout<'a, T>,
    /// In order of position, and none without a live row.
    pub(super) segments: Arc<Vec<Segment<T>>>,
    /// In order of position, and none without a live row.
    pub(super) windows: Arc<Vec<Arc<Window>>>,
    pub(super) rotation: Rotation,
    pub(super) len: usize,
    pub(super) next_position: usize,
}

impl<T: Element> Index<'static, T> {
    /// An index with no rows yet.
    ///
    /// # Errors
    /// If `dim` is 0.
    pub fn empty(dim: usize) -> Result<Self, Error> {
        Self::new(Rows::new(&[], dim)?)
    }

    /// An index of a copy of `rows`.
    ///
    /// # Errors
    /// As [`Index::new`].
    ///
    /// ```
    /// let index = cosimd::Index::owned(cosimd::Rows::new(&vec![3.0, 4.0], 2)?)?;
    /// std::thread::spawn(move || assert!(!index.is_empty())).join().unwrap();
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn owned(rows: Rows<T>) -> Result<Self, Error> {
        let mut index = Self::empty(rows.dim())?;
        index.extend(rows)?;
        Ok(index)
    }

    /// An index that takes over `values`, such as a `Vec`, an `Arc<[T]>` or a memory map, and uses
    /// them as rows of `dim` values without a copy. They must be the same whenever they are asked for.
    ///
    /// # Errors
    /// As [`Rows::new`] and [`Index::with_context`].
    ///
    /// ```
    /// use cosimd::{Context, Index, Metric};
    ///
    /// let index = Index::from_owner(vec![3.0, 4.0, 1.0, 0.0], 2, Metric::Dot, Context::new())?;
    /// assert_eq!(index.search(&[2.0, 0.0], 1)?[0].score, 6.0);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn from_owner(
        values: impl AsRef<[T]> + Send + Sync + 'static,
        dim: usize,
        metric: Metric,
        context: Context,
    ) -> Result<Self, Error> {
        let count = Rows::new(values.as_ref(), dim)?.len();
        let external = External::Owned { owner: Owner::new(Arc::new(values)), dim };
        Self::over(external, metric, context)?.with_external_rows(count, &|row| row, context)
    }

    /// The index whose rows are in `values`, at these ascending `positions`, all below
    /// `next_position`. If it can use the `cache` that a saved index had, it reads none of the rows.
    #[expect(clippy::type_complexity)]
    pub(crate) fn from_parts(
        values: Arc<dyn AsRef<[T]> + Send + Sync>,
        dim: usize,
        positions: &[usize],
        next_position: usize,
        metric: Metric,
        cache: Option<(&str, Arc<dyn AsRef<[u8]> + Send + Sync>)>,
        context: Context,
    ) -> Result<Self, Error> {
        let (owner, len) = (Owner::new(values), positions.len());
        let count = Rows::new(owner.values(), dim)?.len();
        if count != len {
            return Err(Error::RowCountMismatch { left: count, right: len });
        }
        let index = Self::over(External::Owned { owner, dim }, metric, context)?;
        let cached =
            cache.and_then(|(tag, bytes)| index.with_cache(tag, &Owner::new(bytes), positions));
        let index = match cached {
            Some(index) => index,
            None => index.with_external_rows(len, &|row| positions[row], context)?,
        };
        Ok(Self { next_position, ..index })
    }
}

impl<'a, T: Element> Index<'a, T> {
    /// An index that borrows `rows`, and never copies them. Row `i` has position `i`.
    ///
    /// # Errors
    /// If a row holds NaN or infinity, or memory runs out.
    pub fn new(rows: Rows<'a, T>) -> Result<Self, Error> {
        Self::with_backend(rows, Backend::active())
    }

    /// [`Index::new`] on `backend`, which later changes and searches use too.
    ///
    /// # Errors
    /// As [`Index::new`].
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[3.0, 4.0], 2)?;
    /// let index = cosimd::Index::with_backend(rows, cosimd::Backend::active().single_threaded())?;
    /// assert!(index.memory() > 0);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn with_backend(rows: Rows<'a, T>, backend: Backend) -> Result<Self, Error> {
        Self::with_context(rows, Metric::Cosine, backend.into())
    }

    /// [`Index::new`] for `metric`, built in `context`. Later changes and searches use its back end.
    ///
    /// # Errors
    /// As [`Index::new`], or if the metric is [`Metric::Hamming`], or the build is cancelled.
    ///
    /// ```
    /// use cosimd::{Context, Hit, Index, Metric, Rows};
    ///
    /// let rows = Rows::new(&[10u8, 10, 3, 4], 2)?;
    /// let index = Index::with_context(rows, Metric::SquaredEuclidean, Context::new())?;
    /// assert_eq!(index.metric(), Metric::SquaredEuclidean);
    /// assert_eq!(index.search(&[0.0, 0.0], 1)?, [Hit { index: 1, score: 25.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn with_context(
        rows: Rows<'a, T>,
        metric: Metric,
        context: Context,
    ) -> Result<Self, Error> {
        Self::for_queries(rows, metric, usize::MAX, false, context)
    }

    /// An index that prepares only as much as this many `queries` can repay. `reads_all` says whether
    /// their search leaves no row out.
    pub(super) fn for_queries(
        rows: Rows<'a, T>,
        metric: Metric,
        queries: usize,
        reads_all: bool,
        context: Context,
    ) -> Result<Self, Error> {
        let mut index = Self::over(External::Borrowed(rows), metric, context)?;
        index.layout.queries = queries;
        index.layout.checks_late = reads_all && index.layout.encoder().is_none();
        index.with_external_rows(rows.len(), &|row| row, context)
    }

    /// An empty index that can refer to `external` rows.
    fn over(external: External<'a, T>, metric: Metric, context: Context) -> Result<Self, Error> {
        if metric == Metric::Hamming {
            return Err(Error::UnsupportedMetric { metric, with: "an index" });
        }
        let layout = Layout {
            external,
            backend: context.backend,
            metric,
            queries: usize::MAX,
            checks_late: false,
        };
        let (segments, windows, rotation) = Default::default();
        Ok(Self { layout, segments, windows, rotation, len: 0, next_position: 0 })
    }

    /// Fills an empty index with its `count` external rows, each at its `position`.
    fn with_external_rows(
        mut self,
        count: usize,
        position: &(dyn Fn(usize) -> usize + Sync),
        context: Context,
    ) -> Result<Self, Error> {
        let (row, tracker) = (|row| self.layout.external.row(row), context.tracker(count));
        let rotation = self.rotation_after(count, count, &row, context, &tracker)?;
        let store = |rows: std::ops::Range<usize>| {
            Ok(StoredRows::external(Numbers::from_iter(rows.clone().map(position)), rows))
        };
        let segments = self.build(&rotation, 0..count, &row, &store, context, &tracker)?;
        (self.segments, self.rotation) = (segments.into(), rotation);
        (self.len, self.next_position) = (count, count);
        self.regroup(0..usize::MAX, context, &tracker)?;
        Ok(self)
    }

    /// The number of rows, without removed ones.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of values in a row.
    pub fn dim(&self) -> usize {
        self.layout.dim()
    }

    /// What rows are ranked by.
    pub fn metric(&self) -> Metric {
        self.layout.metric
    }

    /// The position that the next row added will have. All rows lie below it.
    pub fn next_position(&self) -> usize {
        self.next_position
    }

    /// The row at `position`, if there is one.
    pub fn get(&self, position: usize) -> Option<&[T]> {
        let (number, slot) = self.find(position).ok()?;
        Some(self.row(number, slot))
    }

    /// Each row with its position, in order of position.
    ///
    /// ```
    /// let mut index = cosimd::Index::new(cosimd::Rows::new(&[3.0, 4.0, 1.0, 0.0], 2)?)?;
    /// index.remove(0)?;
    /// assert_eq!(Vec::from_iter(index.iter()), [(1, &[1.0, 0.0][..])]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[T])> {
        self.segments.iter().flat_map(move |segment| {
            let (rows, external) = (segment.rows(), &self.layout.external);
            segment
                .live
                .iter()
                .map(move |slot| (rows.positions.get(slot), rows.row(external, slot)))
        })
    }

    /// The positions of the rows, ascending.
    pub(super) fn positions(&self) -> impl Iterator<Item = usize> {
        self.segments
            .iter()
            .flat_map(|segment| segment.live.iter().map(|slot| segment.rows().positions.get(slot)))
    }

    /// The bytes that the index holds, apart from rows that it has not copied and a file that it
    /// maps. Clones share most of them.
    pub fn memory(&self) -> usize {
        let segments: usize = self.segments.iter().map(Segment::memory).sum();
        let windows: usize = self.windows.iter().map(|window| window.memory()).sum();
        segments + windows + self.bases().iter().map(|basis| basis.memory()).sum::<usize>()
    }

    /// Each basis that the index uses, once, in order of address.
    pub(super) fn bases(&self) -> Vec<&Arc<Basis>> {
        let of_segments = self.segments.iter().filter_map(Segment::basis);
        let of_windows = self.windows.iter().map(|window| &window.basis);
        let mut bases = Vec::from_iter(of_segments.chain(of_windows).chain(&self.rotation.basis));
        bases.sort_unstable_by_key(|basis| Arc::as_ptr(basis));
        bases.dedup_by_key(|basis| Arc::as_ptr(basis));
        bases
    }

    /// The row in a `slot` of segment `number`.
    #[inline]
    pub(super) fn row(&self, number: usize, slot: usize) -> &[T] {
        self.segments[number].rows().row(&self.layout.external, slot)
    }

    /// The row at `position`, which is known to be there.
    #[inline]
    pub(super) fn live_row(&self, position: usize) -> &[T] {
        let rows = self.segments[self.segment_from(position)].rows();
        rows.row(&self.layout.external, rows.positions.count_below(position))
    }

    /// The segment and slot of a row.
    #[inline]
    pub(super) fn find(&self, position: usize) -> Result<(usize, usize), Error> {
        let number = self.segment_from(position);
        let slot = self.segments.get(number).and_then(|segment| segment.find(position));
        Ok((number, slot.ok_or(Error::NoSuchRow { row: position })?))
    }

    /// The first segment that does not end before `position`.
    #[inline]
    pub(super) fn segment_from(&self, position: usize) -> usize {
        // Until rows are removed, every segment but the last is as full as the first.
        let guess = self.segments.first().map_or(0, |first| position / first.rows().len());
        if self.segments.get(guess).is_some_and(|segment| segment.rows().span().contains(&position))
        {
            return guess;
        }
        self.segments.partition_point(|segment| *segment.rows().span().end() < position)
    }
}

impl<T: Element> fmt::Debug for Index<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Index")
            .field("len", &self.len)
            .field("dim", &self.dim())
            .field("metric", &self.metric())
            .finish_non_exhaustive()
    }
}
