//! The queries of a sparse index. Batches, self-joins and progress are those of dense search.

use std::ops::ControlFlow;

use super::Index;
use super::prune::{self, Scratch};
use super::scope::Scope;
use crate::search::best::Best;
use crate::search::driver::{self, Job, Scan, ScanInfo};
use crate::search::join::{self, Join};
use crate::search::merge::merge_parts;
use crate::sparse::{Rows, Vector};
use crate::{Backend, Error, Hit, Pair, Search};

impl Index<'_> {
    /// The rows most similar to `query`: best first, and equal scores in order of position.
    /// Rows that share no column with the query score 0, and rank like any other.
    ///
    /// # Errors
    /// If the query has a column out of range, or holds NaN or infinity.
    ///
    /// ```
    /// use cosimd::sparse::{Index, Rows, Vector};
    /// use cosimd::{Hit, Search};
    ///
    /// let index = Index::new(Rows::new(&[0, 1, 3], &[8, 0, 8], &[1.0, 3.0, 4.0], 9)?)?;
    /// let query = Vector::new(&[0], &[1.0])?;
    /// let hits = index.search(query, 2)?;
    /// assert_eq!(hits, [Hit { index: 1, score: 0.6 }, Hit { index: 0, score: 0.0 }]);
    /// assert_eq!(index.search(query, Search::all().min_score(0.5))?, hits[..1]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn search<'s>(
        &self,
        query: Vector,
        search: impl Into<Search<'s>>,
    ) -> Result<Vec<Hit>, Error> {
        query.check_dim(self.dim(), None)?;
        let Vector { columns, values } = query;
        let queries = Rows { offsets: &[0, query.len()], columns, values, dim: self.dim() };
        Ok(self.search_batch(queries, search)?.swap_remove(0))
    }

    /// [`search`](Self::search) for each query.
    ///
    /// # Errors
    /// If the dimensions differ, a query holds NaN or infinity, or the search is cancelled.
    ///
    /// ```
    /// # use cosimd::sparse::{Index, Rows};
    /// let rows = Rows::new(&[0, 1, 3], &[8, 0, 8], &[1.0, 3.0, 4.0], 9)?;
    /// let hits = Index::new(rows)?.search_batch(rows, 1)?;
    /// assert_eq!((hits[0][0].index, hits[1][0].index), (0, 1));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn search_batch<'s>(
        &self,
        queries: Rows,
        search: impl Into<Search<'s>>,
    ) -> Result<Vec<Vec<Hit>>, Error> {
        driver::batch(&self.with_queries(queries)?, search.into())
    }

    /// [`search_batch`](Self::search_batch) into flat buffers. `hits` has room for `min(k, len())`
    /// hits for each query, and `counts` says how many of them were filled.
    ///
    /// # Errors
    /// As [`search_batch`](Self::search_batch), or if a buffer has the wrong length.
    ///
    /// ```
    /// # use cosimd::sparse::{Index, Rows};
    /// let rows = Rows::new(&[0, 1, 3], &[8, 0, 8], &[1.0, 3.0, 4.0], 9)?;
    /// let (mut hits, mut counts) = ([cosimd::Hit::default(); 2], [0; 2]);
    /// Index::new(rows)?.search_batch_into(rows, 1, &mut hits, &mut counts)?;
    /// assert_eq!((hits.map(|hit| hit.index), counts), ([0, 1], [1, 1]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn search_batch_into<'s>(
        &self,
        queries: Rows,
        search: impl Into<Search<'s>>,
        hits: &mut [Hit],
        counts: &mut [usize],
    ) -> Result<(), Error> {
        driver::batch_into(&self.with_queries(queries)?, search.into(), hits, counts)
    }

    /// For each position, the best other rows. Removed and filtered rows have no hits.
    ///
    /// # Errors
    /// If the search is cancelled, or memory runs out.
    ///
    /// ```
    /// # use cosimd::sparse::{Index, Rows};
    /// let index = Index::new(Rows::new(&[0, 1, 2], &[8, 8], &[1.0, 1.0], 9)?)?;
    /// let neighbors = index.neighbors(1)?;
    /// assert_eq!((neighbors[0][0].index, neighbors[1][0].index), (1, 0));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn neighbors<'s>(&self, search: impl Into<Search<'s>>) -> Result<Vec<Vec<Hit>>, Error> {
        join::neighbors(&self.as_scan(None), search.into())
    }

    /// Hands `sink` each pair of rows that the search accepts, once, until it breaks. Pairs come on
    /// the calling thread, in order of `first` and then best first; a `k` limits those of each `first`.
    ///
    /// # Errors
    /// If the search is cancelled, or memory runs out.
    ///
    /// ```
    /// use std::ops::ControlFlow;
    /// use cosimd::sparse::{Index, Rows};
    /// use cosimd::{Pair, Search};
    ///
    /// let index = Index::new(Rows::new(&[0, 1, 2, 3], &[8, 0, 8], &[1.0, 1.0, 2.0], 9)?)?;
    /// let mut pairs = Vec::new();
    /// index.pairs(Search::all().min_score(0.8), |pair| {
    ///     pairs.push(pair);
    ///     ControlFlow::Continue(())
    /// })?;
    /// assert_eq!(pairs, [Pair { first: 0, second: 2, score: 1.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn pairs<'s>(
        &self,
        search: impl Into<Search<'s>>,
        sink: impl FnMut(Pair) -> ControlFlow<()>,
    ) -> Result<(), Error> {
        join::pairs(&self.as_scan(None), search.into(), sink)
    }

    pub(crate) fn as_scan<'s>(&'s self, queries: Option<Rows<'s>>) -> impl Join + 's {
        Queries { index: self, given: queries }
    }

    fn with_queries<'s>(&'s self, queries: Rows<'s>) -> Result<impl Scan + 's, Error> {
        Error::check_dimensions(queries.dim, self.dim())?;
        match queries.non_finite_row() {
            Some(query) => Err(Error::NonFiniteQuery { query }),
            None => Ok(self.as_scan(Some(queries))),
        }
    }
}

/// An index with queries: the given ones, or else its own rows.
struct Queries<'a> {
    index: &'a Index<'a>,
    given: Option<Rows<'a>>,
}

impl Queries<'_> {
    fn get(&self, query: usize) -> Vector<'_> {
        match self.given {
            Some(queries) => queries.row(query),
            None => self.index.get(query).expect("a self-join asks only about live rows"),
        }
    }
}

impl Join for Queries<'_> {
    fn positions(&self) -> impl Iterator<Item = usize> {
        self.index.iter().map(|(position, _)| position)
    }

    fn next_position(&self) -> usize {
        self.index.next_position()
    }
}

impl Scan for Queries<'_> {
    fn info(&self) -> ScanInfo {
        let (queries, rows) = (self.given.map_or(0, Rows::len), self.index.len());
        ScanInfo { metric: self.index.metric(), queries, rows, backend: Backend::active() }
    }

    fn cost(&self, search: &Search) -> usize {
        let costs = self.index.segments.iter().map(|segment| {
            let rows = segment.rows();
            let queries = self.given.unwrap_or(rows);
            let lookups = 30 * queries.entries() / queries.len().max(1);
            let walk =
                segment.inverted().map_or(rows.entries(), |lists| lists.postings_per_query());
            let hits = if search.threshold > 0.0 { 0 } else { search.k.min(rows.len()) };
            300 + lookups + walk / 2 + 50 * hits
        });
        costs.sum()
    }

    fn block_sizes(&self, _: &Search) -> (usize, usize) {
        (1, 256)
    }

    fn scan(&self, job: Job) -> Result<Vec<Vec<Hit>>, Error> {
        let Job { queries, search, context, later_only, .. } = job;
        let segments = &self.index.segments;
        let cost = self.cost(search).saturating_mul(queries.len());
        let vectors = Vec::from_iter(queries.iter().map(|&query| self.get(query)));
        let new_best = |_| Best::new(search.k, search.threshold);
        // A segment's lists stay in the cache for the whole block of queries.
        let workers = context.workers(cost).at_most(segments.len());
        let states = workers.fold(
            segments.iter(),
            || Ok((Scratch::default(), Vec::from_iter(queries.iter().map(new_best)))),
            |(scratch, bests), segment| {
                let scope = Scope::new(segment, search, queries.len());
                (queries.iter().zip(&vectors).zip(bests)).try_for_each(
                    |((&query, &vector), best)| {
                        let from = if later_only { segment.slots_before(query + 1) } else { 0 };
                        prune::search(vector, &scope, from, best, scratch)
                    },
                )
            },
        )?;
        let finish = |(_, bests): (_, Vec<Best>)| bests.into_iter().map(Best::finish).collect();
        merge_parts(workers.map(states.into_iter(), finish)?, search.k)
    }
}
