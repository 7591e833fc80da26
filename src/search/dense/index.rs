//! The dense index: making one, and reading its rows. [`change`](super::change) and
//! [`query`](super::query) have its other methods.

use std::fmt;

use super::basis::Encoder;
use super::codes::Codes;
use super::plan::CodeKind;
use super::storage::{Bytes, External, Owner, RowSource, RowStore, first_not_finite};
use super::tuning::{TAIL_ROWS, rows_for_axes};
use crate::{Backend, Context, Element, Error, Metric, Rows};

/// Rows prepared for exact search: the hits are those of a loop over [`cosine`](crate::cosine), or
/// another [`Metric`]'s pair function, and a sort, bit for bit.
///
/// The index adds at most a little over a byte for each value, and has nothing to tune. A row keeps its
/// position for life, and a removed row's position is never given out again.
///
/// A clone is a snapshot that costs almost nothing: the two share their memory, and a change to
/// either copies only the rows around it, at most 1,024, and the list of such chunks.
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
    pub(super) rows: RowStore<'a, T>,
    /// None if the back end does not multiply bytes, or the rows are too long for codes.
    pub(super) codes: Option<Codes>,
    pub(super) metric: Metric,
    pub(super) backend: Backend,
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
        let owner = Owner::of(values);
        let rows = RowStore::over(External::Owned { owner, dim }, None, count);
        Self::over(rows, metric, CodeKind::Rotated, context)?.encoded(context)
    }

    /// The index whose rows `owner` holds, at these ascending `positions`, all below
    /// `next_position`. If it can use the `cache` that a saved index had, it reads none of the rows.
    #[cfg_attr(not(feature = "files"), expect(unused_variables))]
    pub(crate) fn from_parts(
        owner: Owner<T>,
        dim: usize,
        positions: &[usize],
        next_position: usize,
        metric: Metric,
        cache: Option<(&str, Bytes)>,
        context: Context,
    ) -> Result<Self, Error> {
        let count = Rows::new(owner.values(), dim)?.len();
        if count != positions.len() {
            return Err(Error::RowCountMismatch { left: count, right: positions.len() });
        }
        let external = External::Owned { owner, dim };
        let rows = RowStore::over(external, Some(positions), next_position);
        let index = Self::over(rows, metric, CodeKind::Rotated, context)?;
        #[cfg(feature = "files")]
        if let (Some(codes), Some((tag, bytes))) = (&index.codes, cache)
            && let codes @ Some(_) = codes.with_cache(tag, &bytes, &index.rows)
        {
            return Ok(Self { codes, ..index });
        }
        index.encoded(context)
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
        let rows = RowStore::over(External::Borrowed(rows), None, rows.len());
        Self::over(rows, metric, CodeKind::Rotated, context)?.encoded(context)
    }

    /// An index of `rows` that are not yet checked or encoded. It may get codes up to the kind `most`.
    pub(super) fn over(
        rows: RowStore<'a, T>,
        metric: Metric,
        most: CodeKind,
        context: Context,
    ) -> Result<Self, Error> {
        if metric == Metric::Hamming {
            return Err(Error::UnsupportedMetric { metric, with: "an index" });
        }
        let (backend, dim) = (context.backend, rows.dim());
        let codes = Encoder::new(backend, metric, dim).and_then(|encoder| match most {
            CodeKind::None => None,
            CodeKind::Centred => Some(Codes::new(encoder, usize::MAX)),
            CodeKind::Rotated => Some(Codes::new(encoder, rows_for_axes(dim, size_of::<T>()))),
        });
        Ok(Self { rows, codes, metric, backend })
    }

    /// Checks and encodes the rows of a new index.
    pub(crate) fn encoded(mut self, context: Context) -> Result<Self, Error> {
        let tracker = context.tracker(self.len());
        if let Some(codes) = &mut self.codes {
            codes.reserve(self.rows.len())?;
            codes.append(self.rows.positions()?.into_iter());
        }
        if self.codes.is_some() && self.len() >= TAIL_ROWS {
            self.maintain(context, &|encoded| tracker.advance(encoded.len()))?;
            return Ok(self);
        }
        let (rows, workers) =
            (self.rows.external(), context.workers_for_pairs(self.len(), self.dim()));
        workers.for_each(crate::exec::runs(rows.len(), workers.chunk_len(rows.len())), |run| {
            match first_not_finite(self.backend, rows.slice(run.clone())) {
                Some(row) => Err(Error::NonFiniteRow { row: run.start + row }),
                None => tracker.advance(run.len()),
            }
        })?;
        Ok(self)
    }

    /// The number of rows, without removed ones.
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of values in a row.
    pub fn dim(&self) -> usize {
        self.rows.dim()
    }

    /// What rows are ranked by.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// The position that the next row added will have. All rows lie below it.
    pub fn next_position(&self) -> usize {
        self.rows.next_position()
    }

    /// The row at `position`, if there is one.
    pub fn get(&self, position: usize) -> Option<&[T]> {
        self.rows.get(position)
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
        self.rows.iter()
    }

    /// The bytes that the index keeps on the heap. That leaves out rows that it borrows, and a file
    /// that it maps. Clones share most of them.
    pub fn memory(&self) -> usize {
        self.rows.memory() + self.codes.as_ref().map_or(0, Codes::memory)
    }

    /// A tag and the pieces of some bytes, which save encoding the rows again when they are loaded.
    #[cfg(feature = "files")]
    pub(crate) fn cache(&self) -> Option<(String, Vec<std::borrow::Cow<'_, [u8]>>)> {
        self.codes.as_ref()?.cache()
    }
}

impl<T: Element> fmt::Debug for Index<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Index")
            .field("len", &self.len())
            .field("dim", &self.dim())
            .field("metric", &self.metric())
            .finish_non_exhaustive()
    }
}
