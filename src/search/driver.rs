//! Batches, over anything that can search for a block of queries.
//!
//! Below this module a higher score is always better: a [`Scan`] of a distance sees a negated
//! threshold and returns negated distances, which are turned back here.

use super::per_query::PerQueryScan;
use super::{Hit, Metric, Search};
use crate::exec::{Axis, Tracker, Workers, runs};
use crate::{Backend, Context, Error, memory};

/// A block should take no longer than this many nanoseconds, so that cancelling is prompt.
const BLOCK_TIME: usize = 200_000_000;

/// What a [`Scan`] searches.
#[derive(Clone, Copy)]
pub struct ScanInfo {
    pub metric: Metric,
    /// The number of queries, or 0 in a self-join.
    pub queries: usize,
    /// The number of live rows.
    pub rows: usize,
    /// Where to run, unless the search says otherwise.
    pub backend: Backend,
}

/// Numbered queries, and the rows to search for them.
pub trait Scan: Sync {
    fn info(&self) -> ScanInfo;
    /// Roughly the nanoseconds that one query of a block takes.
    fn cost(&self, search: &Search) -> usize;
    /// The fewest queries for which a thread should have a block to itself, and the most in a block.
    fn block_sizes(&self, search: &Search) -> (usize, usize);
    /// The hits of each of the job's queries. An error names the first query at fault.
    fn scan(&self, job: Job) -> Result<Vec<Vec<Hit>>, Error>;
    /// The same, for a caller that has its own place for the hits.
    fn scan_each(&self, job: Job, sink: HitSink) -> Result<(), Error> {
        self.scan(job)?.iter_mut().try_for_each(|hits| sink(hits))
    }
}

/// Takes the hits of one query after another.
pub type HitSink<'a> = &'a mut dyn FnMut(&mut [Hit]) -> Result<(), Error>;

/// Takes the hits of a block of queries, and may change them.
type BlockSink<'a> = &'a (dyn Fn(&mut [Vec<Hit>]) -> Result<(), Error> + Sync);

/// A block of queries, and what to find for them.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    /// Ascending, and at least one.
    pub queries: &'a [usize],
    pub search: &'a Search<'a>,
    /// It has no callback, and is single-threaded if other blocks keep the pool busy.
    pub context: Context<'a>,
    /// Whether only the rows at positions after the query's number count.
    pub later_only: bool,
    /// Fails if the search has been cancelled. A long scan asks now and then.
    pub poll: &'a (dyn Fn() -> Result<(), Error> + Sync),
}

/// The hits of each query.
pub fn batch(scan: &impl Scan, search: Search) -> Result<Vec<Vec<Hit>>, Error> {
    let (scan, search) = &PerQueryScan::new(scan, search)?;
    let search = &prepare(scan, *search)?;
    let queries = memory::collect(0..scan.info().queries)?;
    let tracker = &search.context.tracker(queries.len());
    scan_all(scan, search, &queries, tracker, &|block| {
        block.iter_mut().for_each(|hits| negate_distances(scan.info().metric, hits));
        tracker.advance(block.len())
    })
}

/// The hits of each of `queries`, which ascend. `finish` gets those of each block, on its thread.
pub(super) fn scan_all(
    scan: &dyn Scan,
    search: &Search,
    queries: &[usize],
    tracker: &Tracker,
    finish: BlockSink,
) -> Result<Vec<Vec<Hit>>, Error> {
    let mut all = memory::filled(queries.len(), Vec::new())?;
    let plan = BatchPlan::new(scan, search, queries.len());
    let blocks = queries.chunks(plan.block).zip(all.chunks_mut(plan.block));
    plan.workers.for_each(blocks, |(queries, out)| {
        out.swap_with_slice(&mut plan.with_job(queries, tracker, |job| scan.scan(job))?);
        finish(out)
    })?;
    Ok(all)
}

/// [`batch`] into flat buffers, with room for `min(k, rows)` hits for each query.
pub fn batch_into(
    scan: &impl Scan,
    search: Search,
    mut hits: &mut [Hit],
    counts: &mut [usize],
) -> Result<(), Error> {
    let (scan, search) = &PerQueryScan::new(scan, search)?;
    let (search, total) = (&prepare(scan, *search)?, scan.info().queries);
    let width = search.k.min(scan.info().rows);
    Error::check_buffer(hits, total, width)?;
    Error::check_buffer(counts, total, 1)?;
    let (plan, tracker) = (BatchPlan::new(scan, search, total), search.context.tracker(total));
    let blocks = runs(total, plan.block).zip(counts.chunks_mut(plan.block));
    let blocks = blocks.map(|(queries, counts)| {
        let out = hits.split_off_mut(..counts.len() * width).expect("the length was checked");
        (queries, out, counts)
    });
    plan.workers.for_each(blocks, |(queries, out, counts)| {
        let mut query = 0;
        plan.with_job(&Vec::from_iter(queries), &tracker, |job| {
            scan.scan_each(job, &mut |hits| {
                negate_distances(scan.info().metric, hits);
                out[query * width..][..hits.len()].copy_from_slice(hits);
                (counts[query], query) = (hits.len(), query + 1);
                Ok(())
            })
        })?;
        tracker.advance(counts.len())
    })
}

/// Roughly the nanoseconds that one query of a batch takes.
pub fn query_cost(scan: &impl Scan, search: Search) -> usize {
    scan.cost(&search.context(search.context.or_backend(scan.info().backend)))
}

/// Checks the options against the scan's metric, and chooses the back end.
pub fn prepare<'s>(scan: &impl Scan, search: Search<'s>) -> Result<Search<'s>, Error> {
    search.check(scan.info().metric)?;
    Ok(search.context(search.context.or_backend(scan.info().backend)))
}

/// Turns a scan's scores into those that the caller sees.
pub(super) fn negate_distances(metric: Metric, hits: &mut [Hit]) {
    if metric.is_distance() {
        hits.iter_mut().for_each(|hit| hit.score = metric.negate_if_distance(hit.score));
    }
}

/// How a number of queries is cut into blocks and shared between threads.
pub(super) struct BatchPlan<'a> {
    search: &'a Search<'a>,
    /// The queries in a block.
    pub block: usize,
    pub workers: Workers<'a>,
}

impl<'a> BatchPlan<'a> {
    pub fn new(scan: &dyn Scan, search: &'a Search<'a>, queries: usize) -> Self {
        if queries <= 1 {
            return Self { search, block: 1, workers: search.context.workers(0) };
        }
        let cost = scan.cost(search).max(1);
        let workers = search.context.workers(cost.saturating_mul(queries));
        let (least, most) = scan.block_sizes(search);
        let most = most.min(BLOCK_TIME / cost).max(least.min(most));
        // With too few for every thread to have its own, the threads share the rows of each block.
        let is_shared = workers.count() == 1 || queries / workers.count() < least;
        // All threads get the same number of blocks, and several only if those are not tiny.
        let share = queries / workers.count();
        let own = least.max(share / (share / most.div_ceil(4)).max(1));
        let axis = Axis { len: queries, least: if is_shared { most } else { own }, most };
        let block = workers.grid(axis, Axis::any(1)).first.step;
        Self { search, block, workers: if is_shared { workers.at_most(1) } else { workers } }
    }

    fn with_job<R>(&self, queries: &[usize], tracker: &Tracker, work: impl FnOnce(Job) -> R) -> R {
        let (search, context) = (self.search, self.search.context.without_progress());
        let context = if self.workers.count() > 1 { context.single_threaded() } else { context };
        work(Job { queries, search, context, later_only: false, poll: &|| tracker.check() })
    }
}
