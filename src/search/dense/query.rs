//! The questions that an [`Index`] answers.

use std::ops::ControlFlow;

use super::block::Block;
use super::guess::{self, Guess};
use super::pass::Pass;
use crate::each::pair_cost;
use crate::exec::runs;
use crate::search::driver::{self, Job, Scan};
use crate::search::join::{self, Join};
use crate::search::merge::merge_parts;
use crate::{Backend, Element, Error, Metric, Rows, memory};
use crate::{Hit, Index, Pair, Search};

/// A scan expected to take more nanoseconds than this can be cancelled midway.
const LONG_SCAN: usize = 10_000_000;

impl<T: Element> Index<'_, T> {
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
        driver::batch(&Dense { index: self, queries: Some(queries) }, search.into())
    }

    /// [`search_batch`](Self::search_batch) into the caller's buffers.
    ///
    /// `hits` has `min(k, len())` places for each query, and `counts` one. Query `i` fills the first
    /// `counts[i]` of its places, and leaves the others as they were.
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
        let mut norms = memory::zeros(queries.len(), 1)?;
        search
            .context
            .or_backend(self.layout.backend)
            .without_progress()
            .norms_into(queries, &mut norms)?;
        if let Some(query) = norms.iter().position(|norm| norm.is_nan()) {
            return Err(Error::NonFiniteQuery { query });
        }
        driver::batch_into(&Dense { index: self, queries: Some(queries) }, search, hits, counts)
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
        join::neighbors(&Dense { index: self, queries: None }, search.into())
    }

    /// Hands `sink` each pair of rows that reaches the search's `min_score`, once, until it breaks.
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
        join::pairs(&Dense { index: self, queries: None }, search.into(), sink)
    }

    pub(crate) fn as_scan<'s>(&'s self, queries: Option<Rows<'s>>) -> impl Join + 's {
        Dense { index: self, queries }
    }

    /// The segments that can hold a hit of `job`.
    fn segments_for(&self, job: Job) -> Vec<usize> {
        let start = if job.later_only { job.queries[0] + 1 } else { 0 };
        let Some(within) = job.search.within else {
            return (self.segment_from(start)..self.segments.len()).collect();
        };
        let (mut numbers, mut start) = (Vec::new(), start);
        while let Some(&position) = within.range(start..=usize::MAX).first()
            && let number = self.segment_from(position)
            && let Some(segment) = self.segments.get(number)
        {
            numbers.push(number);
            start = segment.span().end() + 1;
        }
        numbers
    }
}

/// An index, with queries or, for a self-join, without.
struct Dense<'a, T> {
    index: &'a Index<'a, T>,
    queries: Option<Rows<'a>>,
}

impl<T: Element> Join for Dense<'_, T> {
    fn positions(&self) -> impl Iterator<Item = usize> {
        self.index.iter().map(|(position, _)| position)
    }

    fn next_position(&self) -> usize {
        self.index.next_position()
    }
}

impl<T: Element> Scan for Dense<'_, T> {
    fn metric(&self) -> Metric {
        self.index.metric()
    }

    fn queries(&self) -> usize {
        self.queries.map_or(self.index.next_position(), |queries| queries.len())
    }

    fn rows(&self) -> usize {
        self.index.len()
    }

    fn backend(&self) -> Backend {
        self.index.layout.backend
    }

    fn cost(&self, search: &Search) -> usize {
        let (dim, pair) = (self.index.dim(), pair_cost(self.index.dim()));
        let rows = search.most_allowed(self.rows());
        let has_codes = self.index.screen_kernels(search.context.backend).is_some();
        let scored =
            if search.k == usize::MAX && search.threshold > -1.0 { 0 } else { search.k.min(rows) };
        rows * (dim + 32) / if has_codes { 128 } else { 16 } + 8 * pair + scored * (100 + 2 * pair)
    }

    fn block_sizes(&self, search: &Search) -> (usize, usize) {
        // The codes of a block stay in the L2 cache, and its shortlists within a few megabytes.
        let listed = if search.k < self.rows() { search.k } else { 0 };
        (
            20,
            (524_288 / self.index.dim())
                .min(131_072 / listed.max(1))
                .min(if self.index.segments.len() > 2 { 250 } else { 40 }),
        )
    }

    fn scan(&self, job: Job) -> Result<Vec<Vec<Hit>>, Error> {
        let Some(queries) = self.queries else { return self.scan_own_rows(job) };
        self.scan_block(job, job.queries.iter().map(|&query| queries.row(query)).collect(), true)
    }
}

impl<T: Element> Dense<'_, T> {
    fn scan_own_rows(&self, job: Job) -> Result<Vec<Vec<Hit>>, Error> {
        let rows: Vec<_> = job.queries.iter().map(|&position| self.index.get(position)).collect();
        let live: Vec<_> = job
            .queries
            .iter()
            .zip(&rows)
            .filter_map(|(&position, row)| row.and(Some(position)))
            .collect();
        let mut widened = memory::zeros(live.len(), self.index.dim())?;
        for (row, out) in rows.iter().flatten().zip(widened.chunks_exact_mut(self.index.dim())) {
            job.context.backend.kernels().widen(row, false, out);
        }
        let queries = widened.chunks_exact(self.index.dim()).collect();
        let mut found =
            self.scan_block(Job { queries: &live, ..job }, queries, !job.later_only)?.into_iter();
        Ok(rows.iter().map(|row| row.and_then(|_| found.next()).unwrap_or_default()).collect())
    }

    fn scan_block(
        &self,
        job: Job,
        queries: Vec<&[f32]>,
        may_guess: bool,
    ) -> Result<Vec<Vec<Hit>>, Error> {
        let (index, count) = (self.index, queries.len());
        let block = Block::new(index, job, queries)?;
        if count == 0 || job.search.k == 0 {
            return Ok(vec![Vec::new(); count]);
        }

        let segments = index.segments_for(job);
        // Few queries wait for memory, which takes as long as four queries' arithmetic.
        let cost = self.cost(job.search).saturating_mul(count.max(4));
        let workers = job.context.workers(cost).at_most(segments.len());
        let run = (segments.len() / (32 * workers.count())).max(1);

        let rows = job.search.most_allowed(index.len());
        let guess = Guess::new(count, job.search.k, rows, &segments).filter(|_| may_guess);
        let (order, sample) =
            guess.as_ref().map_or((&segments, 0), |guess| (&guess.order, guess.sample));

        let start = || Ok(Pass::new(&block, guess.as_ref().map(|guess| guess.rank)));
        let visit = |pass: &mut Pass<T>, run: std::ops::Range<usize>| {
            for place in run {
                if place >= sample {
                    pass.end_sample();
                }
                pass.visit(order[place]);
            }
            if cost > LONG_SCAN { (job.poll)() } else { Ok(()) }
        };
        let parts = workers.fold(runs(order.len(), run), start, visit, Pass::finish)?;
        let (parts, guessed): (Vec<_>, Vec<_>) = parts.into_iter().unzip();
        let mut found = merge_parts(parts, job.search.k)?;

        let mut again = Vec::new();
        for (query, hits) in found.iter_mut().enumerate() {
            if block.zero[query] {
                *hits = block.hits_of_zero(query, &segments)?;
            } else if !guessed.iter().all(|bars| guess::held(bars[query], hits, job.search.k)) {
                again.push(query);
            }
        }
        if !again.is_empty() {
            let numbers = &Vec::from_iter(again.iter().map(|&query| job.queries[query]));
            let queries = again.iter().map(|&query| block.queries[query]).collect();
            let redone = self.scan_block(Job { queries: numbers, ..job }, queries, false)?;
            again.into_iter().zip(redone).for_each(|(query, hits)| found[query] = hits);
        }
        Ok(found)
    }
}
