//! One index type for every kind of row. Ids and files are written once, over it.

mod build;
mod change;
mod erased;
#[cfg(feature = "ids")]
mod ids;
mod rows;
mod unindexed;

use std::fmt;
use std::ops::ControlFlow;
use std::time::Duration;

#[cfg(feature = "files")]
pub(super) use self::build::check_positions;
use self::erased::Erased;
#[cfg(feature = "ids")]
pub use self::ids::IdSet;
pub(crate) use self::rows::match_kind;
pub use self::rows::{AnyRow, AnyRows};
use super::row_set::Lineage;
use crate::{
    Context, Duplicate, Element, Error, Grouping, Hit, Matrix, Metric, Pair, RowKind, Search,
};
use crate::{memory, sparse};

/// Roughly what it takes to find a row by its position or its id, which is mostly the wait for memory.
const NANOSECONDS_PER_LOOKUP: usize = 50;

/// A dense [`Index`](crate::Index) of any element type, or a [`sparse::Index`], optionally with ids.
///
/// It has the methods of those two, which both convert into it, and a clone is a snapshot in the
/// same way. Rows must be of the index's [`kind`](Self::kind), and queries `f32` for any dense index.
///
/// ```
/// use cosimd::{AnyIndex, Index, Rows, sparse};
///
/// let rows = Rows::new(&[0.0, 1.0, 3.0, 4.0], 2)?;
/// let matrix = sparse::Matrix::from_dense(rows)?;
/// let indexes: [AnyIndex; 2] = [Index::new(rows)?.into(), sparse::Index::new(matrix.as_rows())?.into()];
/// for mut index in indexes {
///     assert_eq!(index.neighbors(1)?[0][0].score, 0.8);
///     index.remove(0)?;
///     let (position, row) = index.iter().next().unwrap();
///     assert_eq!((position, index.search(row, 1)?[0].score), (1, 1.0));
/// }
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone)]
pub struct AnyIndex<'a> {
    kind: RowKind,
    dim: usize,
    metric: Metric,
    pub(super) index: Box<dyn Erased + 'a>,
    pub(super) lineage: Lineage,
    #[cfg(feature = "ids")]
    ids: Option<ids::IdTable>,
    #[cfg(feature = "files")]
    pub(super) metadata: std::sync::Arc<str>,
    /// The rows in a mapped file, which loading did not compare with their checksum.
    #[cfg(feature = "files")]
    pub(super) unverified: Option<super::file::Unverified>,
}

impl AnyIndex<'_> {
    /// What the rows are made of.
    pub fn kind(&self) -> RowKind {
        self.kind
    }

    /// What rows are ranked by.
    pub fn metric(&self) -> Metric {
        self.metric
    }

    /// The number of rows, without removed ones.
    pub fn len(&self) -> usize {
        self.index.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of columns.
    pub fn dim(&self) -> usize {
        self.dim
    }

    /// The position that the next row added will have. All rows lie below it.
    pub fn next_position(&self) -> usize {
        self.index.next_position()
    }

    /// The bytes that the index holds, with its ids but apart from borrowed rows.
    pub fn memory(&self) -> usize {
        #[cfg(feature = "ids")]
        if let Some(ids) = &self.ids {
            return self.index.memory() + ids.memory();
        }
        self.index.memory()
    }

    /// The row at `position`, if there is one.
    pub fn get(&self, position: usize) -> Option<AnyRow<'_>> {
        self.index.get(position)
    }

    /// Each row with its position, in order of position.
    pub fn iter(&self) -> impl Iterator<Item = (usize, AnyRow<'_>)> {
        self.index.iter()
    }

    /// A copy of the dense rows at `positions`. `T` is their own element type, or `f32`.
    ///
    /// # Errors
    /// If there is no such row, or the rows are of another kind.
    ///
    /// ```
    /// let index = cosimd::AnyIndex::from(cosimd::Index::new(cosimd::Rows::new(&[1_i8, 2, 3, 4], 2)?)?);
    /// assert_eq!(index.dense_rows::<f32>(&[1])?.as_slice(), [3.0, 4.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn dense_rows<T: Element>(&self, positions: &[usize]) -> Result<Matrix<T>, Error> {
        self.dense_rows_with(positions, Context::new())
    }

    /// [`dense_rows`](Self::dense_rows) in `context`.
    pub fn dense_rows_with<T: Element>(
        &self,
        positions: &[usize],
        context: Context,
    ) -> Result<Matrix<T>, Error> {
        let (dim, backend) = (self.dim(), context.backend);
        let mut values: Vec<T> = memory::zeros(positions.len(), dim)?;
        let nanoseconds = positions.len() * (NANOSECONDS_PER_LOOKUP + dim);
        context.for_each_chunk(&mut values, dim, nanoseconds, |first, values| {
            for (&position, out) in positions[first..].iter().zip(values.chunks_exact_mut(dim)) {
                let row = self.row(position)?;
                if RowKind::of::<T>() == RowKind::F32 {
                    match_kind!(row.kind(),
                        U => backend.kernels().widen(<&[U]>::try_from(row)?, false, bytemuck::cast_slice_mut(out)),
                        Sparse => return Err(RowKind::Sparse.is_not(RowKind::F32)),
                    );
                } else {
                    out.copy_from_slice(row.try_into()?);
                }
            }
            Ok(())
        })?;
        Matrix::new(values, dim)
    }

    /// A copy of the sparse rows at `positions`.
    ///
    /// # Errors
    /// If there is no such row, or the rows are dense.
    ///
    /// ```
    /// let matrix = cosimd::sparse::Matrix::from_entries(1, 9, [(0, 8, 1.0)])?;
    /// let index = cosimd::AnyIndex::from(cosimd::sparse::Index::new(matrix.as_rows())?);
    /// assert_eq!(index.sparse_rows(&[0])?, matrix);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn sparse_rows(&self, positions: &[usize]) -> Result<sparse::Matrix, Error> {
        self.sparse_rows_with(positions, Context::new())
    }

    /// [`sparse_rows`](Self::sparse_rows) in `context`.
    pub fn sparse_rows_with(
        &self,
        positions: &[usize],
        context: Context,
    ) -> Result<sparse::Matrix, Error> {
        let rows = positions.iter().map(|&position| self.row(position)?.try_into());
        sparse::Matrix::from_vectors(try_collect(rows, context)?.into_iter(), self.dim())
    }

    /// As [`Index::search`](crate::Index::search).
    pub fn search<'q, 's>(
        &self,
        query: impl Into<AnyRow<'q>>,
        search: impl Into<Search<'s>>,
    ) -> Result<Vec<Hit>, Error> {
        self.index.search(query.into(), self.checked(search.into())?)
    }

    /// As [`Index::search_batch`](crate::Index::search_batch).
    pub fn search_batch<'q, 's>(
        &self,
        queries: impl Into<AnyRows<'q>>,
        search: impl Into<Search<'s>>,
    ) -> Result<Vec<Vec<Hit>>, Error> {
        self.index.search_batch(queries.into(), self.checked(search.into())?)
    }

    /// As [`Index::search_batch_into`](crate::Index::search_batch_into).
    pub fn search_batch_into<'q, 's>(
        &self,
        queries: impl Into<AnyRows<'q>>,
        search: impl Into<Search<'s>>,
        hits: &mut [Hit],
        counts: &mut [usize],
    ) -> Result<(), Error> {
        self.index.search_batch_into(queries.into(), self.checked(search.into())?, hits, counts)
    }

    /// As [`Index::neighbors`](crate::Index::neighbors).
    pub fn neighbors<'s>(&self, search: impl Into<Search<'s>>) -> Result<Vec<Vec<Hit>>, Error> {
        self.index.neighbors(self.checked(search.into())?)
    }

    /// As [`Index::pairs`](crate::Index::pairs).
    pub fn pairs<'s>(
        &self,
        search: impl Into<Search<'s>>,
        mut sink: impl FnMut(Pair) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        self.index.pairs(self.checked(search.into())?, &mut sink)
    }

    /// As [`Index::duplicates`](crate::Index::duplicates).
    pub fn duplicates(&self, search: Search, grouping: Grouping) -> Result<Vec<Duplicate>, Error> {
        self.index.duplicates(self.checked(search)?, grouping)
    }

    /// As [`Index::duplicates_in`](crate::Index::duplicates_in).
    pub fn duplicates_in<'r>(
        &self,
        rows: impl Into<AnyRows<'r>>,
        search: Search,
    ) -> Result<Vec<Duplicate>, Error> {
        super::duplicates::best_matches(search, self.metric(), |search| {
            self.search_batch(rows, search)
        })
    }

    /// The order of magnitude of the time that one thread needs for that many queries. It tells an
    /// event loop or an interpreter whether a search is too long to make in place.
    ///
    /// ```
    /// let index = cosimd::AnyIndex::from(cosimd::Index::new(cosimd::Rows::new(&[1.0, 2.0], 2)?)?);
    /// assert!(index.search_time(1, 10) < std::time::Duration::from_millis(1));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn search_time<'s>(&self, queries: usize, search: impl Into<Search<'s>>) -> Duration {
        // A batch of under four queries is memory-bound.
        let nanoseconds = self.index.query_cost(search.into()).saturating_mul(queries.max(4));
        Duration::from_nanos(nanoseconds as u64)
    }

    fn row(&self, position: usize) -> Result<AnyRow<'_>, Error> {
        self.get(position).ok_or(Error::NoSuchRow { row: position })
    }

    /// `search`, unless it has a set that stands for the rows of another index.
    fn checked<'s>(&self, search: Search<'s>) -> Result<Search<'s>, Error> {
        let mut sets = search.within.into_iter().chain(search.per_query.sets());
        sets.try_for_each(|rows| rows.check(self)).map(|()| search)
    }
}

/// A `collect` that can be cancelled.
fn try_collect<T>(
    items: impl Iterator<Item = Result<T, Error>>,
    context: Context,
) -> Result<Vec<T>, Error> {
    let (mut list, tracker) = (Vec::new(), context.tracker(0));
    for item in items {
        memory::push(&mut list, item?, 1)?;
        if list.len().is_multiple_of(1 << 13) {
            tracker.check()?;
        }
    }
    Ok(list)
}

impl fmt::Debug for AnyIndex<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("AnyIndex")
            .field("kind", &self.kind())
            .field("metric", &self.metric())
            .field("len", &self.len())
            .field("dim", &self.dim())
            .finish_non_exhaustive()
    }
}
