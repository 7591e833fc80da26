//! The questions that an [`Index`] answers.

use std::ops::ControlFlow;

use super::plan::Workload;
use super::scan::DenseScan;
use super::storage::{External, RowStore, first_not_finite};
use crate::exec::runs;
use crate::search::{driver, join};
use crate::{Element, Error, Hit, Index, Pair, Rows, Search};

/// The hits of each query among `rows`, with no index to keep: what [`Index::search_batch`] would
/// return. It prepares the rows only as far as this many queries repay.
///
/// # Errors
/// If the dimensions differ, a query or row holds NaN or infinity, or the search is cancelled.
///
/// ```
/// use cosimd::{Metric, Rows, Search};
///
/// let (queries, rows) = (Rows::new(&[1.0, 0.0], 2)?, Rows::new(&[1.0, 0.0, 3.0, 4.0], 2)?);
/// assert_eq!(cosimd::search_batch(queries, rows, 1)?[0][0].index, 0);
/// assert_eq!(cosimd::search_batch(queries, rows, Search::top(1).metric(Metric::Dot))?[0][0].index, 1);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn search_batch<'s, T: Element>(
    queries: Rows,
    rows: Rows<T>,
    search: impl Into<Search<'s>>,
) -> Result<Vec<Vec<Hit>>, Error> {
    let search = search.into();
    Error::check_dimensions(queries.dim(), rows.dim())?;
    let mut index = Index::for_queries(rows, queries.len(), &search)?;
    // A search that scores every row checks them as it goes, which saves a pass over them.
    let checks_rows =
        index.codes.is_none() && !queries.is_empty() && search.k > 0 && !search.is_filtered();
    if !checks_rows {
        // Progress counts queries, so the preparation only asks whether to stop.
        let tracker = search.context.tracker(queries.len());
        index = index.encoded(search.context.progress(&|_| tracker.poll()))?;
    }
    let scan = DenseScan { checks_rows, ..index.as_scan(Some(queries)) };
    driver::batch(&scan, search).map_err(|error| match error {
        // Rows are not scanned in order, and the error should name the first row at fault.
        Error::NonFiniteRow { row } => Error::NonFiniteRow {
            row: first_not_finite(search.context.backend, rows).unwrap_or(row),
        },
        error => error,
    })
}

impl<'a, T: Element> Index<'a, T> {
    /// An index of `rows` that are not yet checked or encoded, with the codes that so many `queries` repay.
    pub(crate) fn for_queries(
        rows: Rows<'a, T>,
        queries: usize,
        search: &Search,
    ) -> Result<Self, Error> {
        let metric = search.metric.unwrap_or_default();
        search.without_per_query().check(metric)?;
        let codes = Workload::new(search, metric, rows.len(), rows.dim(), queries).best_codes();
        let store = RowStore::over(External::Borrowed(rows), None, rows.len());
        Self::over(store, metric, codes, search.context)
    }

    /// The rows nearest to `query`, best first. `search` is a number of hits, or a [`Search`].
    ///
    /// # Errors
    /// If the query has the wrong length, or holds NaN or infinity.
    ///
    /// ```
    /// use cosimd::{Hit, Index, Rows};
    ///
    /// let index = Index::new(Rows::new(&[0.0, 0.0, 3.0, 4.0], 2)?)?;
    /// let hits = index.search(&[1.0, 0.0], 10)?;
    /// assert_eq!(hits, [Hit { index: 1, score: 0.6 }, Hit { index: 0, score: 0.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn search<'s>(
        &self,
        query: &[f32],
        search: impl Into<Search<'s>>,
    ) -> Result<Vec<Hit>, Error> {
        Error::check_dimensions(query.len(), self.dim())?;
        Ok(self.search_batch(Rows::new(query, self.dim())?, search)?.remove(0))
    }

    /// The hits of each query: the same as from [`search`](Self::search), several times sooner.
    ///
    /// # Errors
    /// If the dimensions differ, a query holds NaN or infinity, or the search is cancelled.
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[1.0, 0.0, 3.0, 4.0], 2)?;
    /// let hits = cosimd::Index::new(rows)?.search_batch(rows, 1)?;
    /// assert_eq!((hits[0][0].index, hits[1][0].index), (0, 1));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn search_batch<'s>(
        &self,
        queries: Rows,
        search: impl Into<Search<'s>>,
    ) -> Result<Vec<Vec<Hit>>, Error> {
        Error::check_dimensions(queries.dim(), self.dim())?;
        driver::batch(&self.as_scan(Some(queries)), search.into())
    }

    /// [`search_batch`](Self::search_batch) into the caller's buffers.
    ///
    /// `hits` has `min(k, len())` entries for each query, and `counts` one. Query `i` fills the first
    /// `counts[i]` of its entries, and leaves the others as they were.
    ///
    /// # Errors
    /// As `search_batch`, or if a buffer has the wrong length. The buffers are then unchanged,
    /// except that a search that is cancelled, or runs out of memory, leaves the queries it finished.
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[1.0, 0.0, 3.0, 4.0], 2)?;
    /// let (mut hits, mut counts) = ([cosimd::Hit::default(); 2], [0; 2]);
    /// cosimd::Index::new(rows)?.search_batch_into(rows, 1, &mut hits, &mut counts)?;
    /// assert_eq!((hits[1].index, counts), (1, [1, 1]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn search_batch_into<'s>(
        &self,
        queries: Rows,
        search: impl Into<Search<'s>>,
        hits: &mut [Hit],
        counts: &mut [usize],
    ) -> Result<(), Error> {
        let search = search.into();
        Error::check_dimensions(queries.dim(), self.dim())?;
        let context = search.context.or_backend(self.backend);
        let workers = context.workers_for_pairs(queries.len(), self.dim());
        workers.for_each(runs(queries.len(), workers.chunk_len(queries.len())), |run| {
            let faulty = first_not_finite(context.backend, queries.slice(run.clone()));
            faulty.map_or(Ok(()), |at| Err(Error::NonFiniteQuery { query: run.start + at }))
        })?;
        driver::batch_into(&self.as_scan(Some(queries)), search, hits, counts)
    }

    /// Each row's nearest other rows, by position. A removed row has none, and a row that the
    /// filters leave out neither has nor is a neighbour.
    ///
    /// # Errors
    /// If the search is cancelled, or memory runs out.
    ///
    /// ```
    /// let index = cosimd::Index::new(cosimd::Rows::new(&[1.0, 2.0, 1.0, 2.0], 2)?)?;
    /// let neighbors = index.neighbors(1)?;
    /// assert_eq!((neighbors[0][0].index, neighbors[1][0].index), (1, 0));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn neighbors<'s>(&self, search: impl Into<Search<'s>>) -> Result<Vec<Vec<Hit>>, Error> {
        join::neighbors(&self.as_scan(None), search.into())
    }

    /// Hands `sink` each pair of rows that reaches the search's threshold, once, until it breaks.
    ///
    /// Pairs come on the calling thread, in order of their first row and then best first, and only
    /// a bounded number is held at a time. Filters apply to both rows, and a `k` limits the pairs
    /// of each first row.
    ///
    /// # Errors
    /// If the search is cancelled, or memory runs out.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use cosimd::{Index, Pair, Rows, Search};
    ///
    /// let index = Index::new(Rows::new(&[3.0, 4.0, 1.0, 0.0, 6.0, 8.0], 2)?)?;
    /// let mut duplicates = Vec::new();
    /// index.pairs(Search::all().min_score(0.99), |pair| ControlFlow::Continue(duplicates.push(pair)))?;
    /// assert_eq!(duplicates, [Pair { first: 0, second: 2, score: 1.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn pairs<'s>(
        &self,
        search: impl Into<Search<'s>>,
        sink: impl FnMut(Pair) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        join::pairs(&self.as_scan(None), search.into(), sink)
    }

    /// The index as the shared drivers see it: with `queries`, or without for a self-join.
    pub(crate) fn as_scan<'s>(&'s self, queries: Option<Rows<'s>>) -> DenseScan<'s> {
        let Self { rows, codes, metric, backend } = self;
        DenseScan {
            rows,
            codes: codes.as_ref(),
            metric: *metric,
            backend: *backend,
            queries,
            checks_rows: false,
        }
    }
}
