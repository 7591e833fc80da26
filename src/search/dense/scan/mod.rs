//! Takes a block of queries through an index.
//!
//! Each thread makes a [`pass`], in which one of the [`stages`] bounds the scores of a [`part`]'s
//! rows. Rows that might be hits go on each query's [`shortlist`], and the best of those are scored.
//! A [`small`] number of rows is simply scored.

mod block;
mod cost;
mod guess;
mod nearest;
mod part;
mod pass;
mod route;
mod scorer;
mod shortlist;
mod shortlists;
mod small;
mod stages;
#[cfg(test)]
mod tests;

use self::block::Block;
pub use self::cost::Workload;
pub use self::guess::{Guessing, held};
pub use self::scorer::Scorer;
pub use self::shortlist::{Candidate, Shortlist};
use self::small::FewRows;
use super::storage::MAX_SLOTS;
use super::tuning::BLOCK_QUERIES;
use super::{Index, neighbors};
use crate::each::pair_cost;
use crate::exec::Tracker;
use crate::kernel::exact::PANEL_QUERIES;
use crate::search::driver::{HitSink, Job, Scan};
use crate::search::join::Join;
use crate::search::merge::merge_parts;
use crate::{Backend, Element, Error, Hit, Metric, Rows, Search, memory};

/// An index, with queries or, for a self-join, without.
pub struct DenseScan<'a, T> {
    pub(super) index: &'a Index<'a, T>,
    pub(super) queries: Option<Rows<'a>>,
}

/// The work that a scan did, by which tests see that its shortcuts are taken.
#[derive(Clone, Copy, Debug, Default)]
pub struct Work {
    /// Calls of the pair function.
    pub scored: usize,
    /// Levels of codes that tiles covered, summed over all pairs of a query and a panel.
    pub levels_read: usize,
    /// Queries that were searched again after a wrong guess.
    pub retried: usize,
}

impl<T: Element> Scan for DenseScan<'_, T> {
    fn metric(&self) -> Metric {
        self.index.metric()
    }

    fn queries(&self) -> usize {
        self.queries.map_or(0, |queries| queries.len())
    }

    fn rows(&self) -> usize {
        self.index.len()
    }

    fn backend(&self) -> Backend {
        self.index.layout.backend
    }

    fn cost(&self, search: &Search) -> usize {
        let (index, workload) = (self.index, self.index.workload(search, PANEL_QUERIES));
        let (Workload { rows, dim, .. }, pair) = (workload, pair_cost(index.dim()));
        if small::suits(index, search, workload) {
            return workload.scoring_time() / PANEL_QUERIES + pair;
        }
        let values_per_nanosecond = match stages::encoder_for(index, search.context.backend) {
            Some(_) if index.rotation.basis.is_some() => 512,
            Some(_) => 256,
            None => 32,
        };
        let is_join = search.k == usize::MAX && workload.has_threshold;
        let scored = if is_join { 0 } else { search.k.min(rows) };
        rows.saturating_mul(dim + 32) / values_per_nanosecond + 8 * pair + scored * (100 + 2 * pair)
    }

    fn block_sizes(&self, search: &Search) -> (usize, usize) {
        if small::suits(self.index, search, self.index.workload(search, PANEL_QUERIES)) {
            return (PANEL_QUERIES, BLOCK_QUERIES);
        }
        // The records of a block stay in the L2 cache, and its shortlists within a few megabytes.
        let listed = if search.k < self.rows() { search.k } else { 0 };
        let most = if self.rows() > MAX_SLOTS { BLOCK_QUERIES } else { 40 };
        (20, most.min(524_288 / self.index.dim()).min(131_072 / listed.max(1)))
    }

    fn scan(&self, job: Job) -> Result<Vec<Vec<Hit>>, Error> {
        let Some(rows) = small::few_rows(self.index, job)? else {
            return self.scan_counting(job, &mut Work::default());
        };
        small::collect(job.queries.len(), |sink| self.scan_few(rows, job, sink))
    }

    fn scan_each(&self, job: Job, sink: HitSink) -> Result<(), Error> {
        match small::few_rows(self.index, job)? {
            Some(rows) => self.scan_few(rows, job, sink),
            None => self
                .scan_counting(job, &mut Work::default())?
                .iter_mut()
                .try_for_each(|hits| sink(hits)),
        }
    }
}

impl<T: Element> Join for DenseScan<'_, T> {
    fn positions(&self) -> impl Iterator<Item = usize> {
        self.index.positions()
    }

    fn next_position(&self) -> usize {
        self.index.next_position()
    }

    fn symmetric_neighbors(
        &self,
        rows: &[usize],
        search: &Search,
        tracker: &Tracker,
    ) -> Option<Result<Vec<Vec<Hit>>, Error>> {
        let encoder = stages::encoder_for(self.index, search.context.backend)?;
        neighbors::suits(rows.len(), search)
            .then(|| neighbors::find(self, encoder, rows, search, tracker))
    }
}

impl<T: Element> Index<'_, T> {
    fn workload(&self, search: &Search, queries: usize) -> Workload {
        Workload::new(search, self.metric(), self.len(), self.dim(), queries)
    }
}

impl<T: Element> DenseScan<'_, T> {
    fn scan_few(&self, rows: FewRows<T>, job: Job, sink: HitSink) -> Result<(), Error> {
        let scorer = Scorer { backend: job.context.backend, metric: self.metric() };
        small::search(rows, scorer, job, &self.queries_of(job, &mut Vec::new())?, sink)
    }

    /// The values of the queries of `job`. Those of a self-join are copied to `widened`.
    fn queries_of<'q>(
        &'q self,
        job: Job,
        widened: &'q mut Vec<f32>,
    ) -> Result<Vec<&'q [f32]>, Error> {
        if let Some(queries) = self.queries {
            return Ok(job.queries.iter().map(|&query| queries.row(query)).collect());
        }
        let dim = self.index.dim();
        *widened = memory::zeros(job.queries.len(), dim)?;
        for (&row, out) in job.queries.iter().zip(widened.chunks_exact_mut(dim)) {
            let row = self.index.get(row).ok_or(Error::NoSuchRow { row })?;
            job.context.backend.kernels().divide(row, 1.0, out);
        }
        Ok(widened.chunks_exact(dim).collect())
    }

    fn scan_counting(&self, job: Job, work: &mut Work) -> Result<Vec<Vec<Hit>>, Error> {
        let mut widened = Vec::new();
        let queries = self.queries_of(job, &mut widened)?;
        let block = Block::new(self.index, job, queries)?;
        if job.search.k == 0 {
            return Ok(vec![Vec::new(); job.queries.len()]);
        }
        self.scan_block(&block, Guessing::boldest(&block), work)
    }

    fn scan_block(
        &self,
        block: &Block<T>,
        guessing: Guessing,
        work: &mut Work,
    ) -> Result<Vec<Vec<Hit>>, Error> {
        let (job, mut lists, mut guesses) = (block.job, Vec::new(), Vec::new());
        for found in route::run(block, guessing, self.cost(job.search))? {
            work.scored += found.work.scored;
            work.levels_read += found.work.levels_read;
            lists.push(found.hits);
            guesses.push(found.guesses);
        }
        let mut found = merge_parts(lists, job.search.k)?;
        let was_wrong = |&query: &usize| {
            !guesses.iter().all(|guesses| held(guesses[query], &found[query], job.search.k))
        };
        let again = Vec::from_iter((0..found.len()).filter(was_wrong));
        if !again.is_empty() {
            work.retried += again.len();
            let numbers = &Vec::from_iter(again.iter().map(|&query| job.queries[query]));
            let queries = again.iter().map(|&query| block.queries[query]).collect();
            let block = Block::new(self.index, Job { queries: numbers, ..job }, queries)?;
            let redone = self.scan_block(&block, guessing.safer(), work)?;
            again.into_iter().zip(redone).for_each(|(query, hits)| found[query] = hits);
        }
        Ok(found)
    }
}
