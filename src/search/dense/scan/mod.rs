//! Takes a block of queries through an index, as its [`Plan`] says: by scoring all rows
//! ([`exhaustive`]), or by ruling most out with their codes first ([`screen`]).

mod cascade;
mod exhaustive;
mod nearest;
mod scorer;
mod screen;
mod shortlist;
mod shortlists;
mod task;
#[cfg(test)]
mod tests;

use std::sync::atomic::AtomicUsize;

pub use self::cascade::{Cascade, Collector};
pub use self::scorer::Scorer;
pub use self::shortlist::Candidate;
pub use self::shortlists::Shortlists;
use super::basis::{Axes, Basis, Encoder, Role};
use super::codes::Codes;
use super::neighbors;
use super::plan::{CodeKind, Method, Plan, Workload};
use super::storage::{MAX_SLOTS, RowSource};
use super::tuning::{FILTER_SAMPLE, QUERY_SAMPLE, SEGMENT_ROWS, TASK_QUERIES};
use crate::exec::{Tracker, Workers};
use crate::kernel::codes::LEVEL_DIMS;
use crate::search::driver::{HitSink, Job, Scan, ScanInfo};
use crate::search::join::Join;
use crate::{Backend, Error, Hit, Metric, Rows, Search, memory};

/// An index, with queries or, for a self-join, without.
#[derive(Clone, Copy)]
pub struct DenseScan<'a> {
    pub(super) rows: &'a dyn RowSource,
    pub(super) codes: Option<&'a Codes>,
    pub(super) metric: Metric,
    pub(super) backend: Backend,
    pub(super) queries: Option<Rows<'a>>,
    /// Whether the rows may not be finite. They then have no codes, and scoring them checks them.
    pub(super) checks_rows: bool,
}

/// The queries of a job, and what all its tasks share.
#[derive(Clone, Copy)]
struct QueryBlock<'a> {
    job: Job<'a>,
    /// The values of each of the job's queries.
    queries: &'a [&'a [f32]],
    scorer: Scorer<'a>,
    checks_rows: bool,
    plan: Plan,
    workers: Workers<'a>,
    work: &'a ScanCounters,
}

/// The work that a scan did, by which tests see that its shortcuts are taken.
#[derive(Debug, Default)]
struct ScanCounters {
    /// Pairs of a query and a row that were scored after screening, or in its place.
    scored: AtomicUsize,
    /// Levels of codes that were read, summed over all pairs of a query and a panel.
    levels_read: AtomicUsize,
    /// Queries that were searched again after a wrong guess.
    retried: AtomicUsize,
}

impl Scan for DenseScan<'_> {
    fn info(&self) -> ScanInfo {
        let queries = self.queries.map_or(0, |queries| queries.len());
        ScanInfo { metric: self.metric, queries, rows: self.rows.len(), backend: self.backend }
    }

    fn cost(&self, search: &Search) -> usize {
        let queries = self.typical_block();
        (Plan::new(self.workload(search, queries)).nanoseconds / queries).max(50)
    }

    fn block_sizes(&self, search: &Search) -> (usize, usize) {
        Plan::new(self.workload(search, self.typical_block())).block_sizes(search.is_filtered())
    }

    fn scan(&self, job: Job) -> Result<Vec<Vec<Hit>>, Error> {
        self.scan_counting(job, &ScanCounters::default())
    }

    fn scan_each(&self, job: Job, sink: HitSink) -> Result<(), Error> {
        self.run(job, &ScanCounters::default(), &mut |hits| sink(hits))
    }
}

impl Join for DenseScan<'_> {
    fn positions(&self) -> impl Iterator<Item = usize> {
        (0..self.rows.chunks()).flat_map(|chunk| {
            let mut positions = Vec::new();
            self.rows.append_positions(chunk, &mut positions);
            positions
        })
    }

    fn next_position(&self) -> usize {
        self.rows.next_position()
    }

    fn symmetric_neighbors(
        &self,
        rows: &[usize],
        search: &Search,
        tracker: &Tracker,
    ) -> Option<Result<Vec<Vec<Hit>>, Error>> {
        let (codes, encoder) = self.codes_for(search.context.backend)?;
        let basis = codes.basis.as_deref().filter(|_| neighbors::is_faster(rows.len(), search))?;
        Some(neighbors::find(self, (encoder, basis), rows, search, tracker))
    }
}

/// Takes the hits of one query after another. It may keep a list, or leave it to be used again.
type ListSink<'a> = &'a mut dyn FnMut(&mut Vec<Hit>) -> Result<(), Error>;

impl<'a> DenseScan<'a> {
    /// The codes and the encoder with which `backend` can screen. Kernels with 16-bit sums would
    /// overflow on codes that were made for 32.
    fn codes_for(&self, backend: Backend) -> Option<(&'a Codes, Encoder)> {
        let codes = self.codes.filter(|codes| !codes.segments.is_empty())?;
        let encoder = Encoder::new(backend, self.metric, self.rows.dim())?;
        let fits = encoder.kernels.has_short_sums() == codes.encoder.kernels.has_short_sums();
        fits.then_some((codes, encoder))
    }

    fn typical_block(&self) -> usize {
        self.queries.map_or(TASK_QUERIES, |queries| queries.len().clamp(1, TASK_QUERIES))
    }

    /// The workload of so many `queries`, if a `filter` allows every row.
    fn workload(&self, search: &Search, queries: usize) -> Workload {
        let workload =
            Workload::new(search, self.metric, self.rows.len(), self.rows.dim(), queries);
        let basis = self.codes_for(search.context.backend).and_then(|(all, _)| all.basis.as_ref());
        let (codes, mixed_rows) = match basis {
            None => (CodeKind::None, 0),
            Some(basis) if basis.axes.is_none() => (CodeKind::Centred, 0),
            Some(_) => (CodeKind::Rotated, SEGMENT_ROWS),
        };
        // Clusters that lie wholly outside a set are skipped. With axes, each spans its segment.
        let rows = match search.within.map(|within| within.range(0..=usize::MAX)) {
            Some([first, .., last]) => {
                self.rows.len().min((last - first).saturating_add(1 + mixed_rows))
            }
            _ => self.rows.len(),
        };
        let axes = basis.and_then(|basis| basis.axes.as_ref());
        let lost_variance = axes.map_or(0.0, Axes::lost_variance);
        Workload { rows, codes, lost_variance, ..workload }
    }

    /// The plan for `job`, from samples of its queries and of the rows that its filter allows.
    fn plan(&self, job: Job, queries: &[&[f32]]) -> Plan {
        let mut workload = self.workload(job.search, job.queries.len());
        if let (Some(_), Some(codes)) = (job.search.filter, self.codes)
            && workload.codes != CodeKind::None
        {
            let (asked, allowed) =
                codes.sample(FILTER_SAMPLE).fold((0usize, 0), |(asked, allowed), row| {
                    (asked + 1, allowed + usize::from(job.search.allows(row)))
                });
            workload.allowed =
                workload.allowed.min((allowed + 1) * self.rows.len().div_ceil(asked + 1));
            workload.hits = workload.hits.min(workload.allowed);
        }
        Plan::new(Workload { unlike: self.unlike_share(job, queries).unwrap_or(0.0), ..workload })
    }

    /// The share of a sample of `queries` that is unlike the rows, unless that would change nothing.
    fn unlike_share(&self, job: Job, queries: &[&[f32]]) -> Option<f32> {
        let (codes, encoder) = self.codes_for(job.context.backend)?;
        let leaves_out_dims = |basis: &&Basis| {
            basis.levels_for(queries.len(), job.search.k) * LEVEL_DIMS < encoder.dim
        };
        let basis = codes.basis.as_deref().filter(leaves_out_dims)?;
        let step = queries.len().div_ceil(QUERY_SAMPLE);
        let sample = Vec::from_iter(queries.iter().copied().step_by(step));
        // A query that is not finite is reported by the search itself.
        let records =
            encoder.encode((basis, 2), Role::Query, &sample, encoder.backend.into()).ok()?;
        let unlike = records.iter().filter(|&query| !basis.is_like_the_rows(query)).count();
        Some(unlike as f32 / sample.len() as f32)
    }

    fn scan_counting(&self, job: Job, work: &ScanCounters) -> Result<Vec<Vec<Hit>>, Error> {
        let mut found = memory::with_capacity(job.queries.len())?;
        self.run(job, work, &mut |hits| {
            found.push(std::mem::take(hits));
            Ok(())
        })?;
        Ok(found)
    }

    fn run(&self, job: Job, work: &ScanCounters, sink: ListSink) -> Result<(), Error> {
        let (backend, mut widened) = (job.context.backend, Vec::new());
        let queries = &match self.queries {
            Some(queries) => job.queries.iter().map(|&query| queries.row(query)).collect(),
            None => self.rows.floats(backend, job.queries, &mut widened)?,
        };
        let (plan, scorer) =
            (self.plan(job, queries), Scorer { rows: self.rows, backend, metric: self.metric });
        let workers = job.context.workers(plan.nanoseconds);
        let block =
            QueryBlock { job, queries, scorer, checks_rows: self.checks_rows, plan, workers, work };

        let mut found = match (plan.method, self.codes_for(backend)) {
            (Method::Screen, Some((codes, encoder))) => screen::search(block, codes, encoder)?,
            (Method::GatherAndScreen | Method::EncodeAndScreen, Some((codes, encoder))) => {
                let (poll, mut codes) = (|_: &[usize]| (job.poll)(), codes.clone());
                if plan.method == Method::EncodeAndScreen {
                    codes.leave_out_axes(self.rows, job.context)?;
                }
                let codes = codes.gather(&block.allowed_rows()?, self.rows, job.context, &poll)?;
                let search = &Search { filter: None, within: None, ..*job.search };
                screen::search(QueryBlock { job: Job { search, ..job }, ..block }, &codes, encoder)?
            }
            _ => return exhaustive::search(block, &block.allowed_rows()?, sink),
        };
        found.iter_mut().try_for_each(sink)
    }
}

impl QueryBlock<'_> {
    /// The lowest position that counts for `query`.
    #[inline]
    fn first_position(&self, query: usize) -> usize {
        if self.job.later_only { self.job.queries[query] + 1 } else { 0 }
    }

    /// The positions of the live rows that count for some query, ascending.
    fn allowed_rows(&self) -> Result<Vec<usize>, Error> {
        let (Self { job: Job { search, poll, .. }, scorer: Scorer { rows, .. }, .. }, first) =
            (*self, self.first_position(0));
        if !search.is_filtered() && first == 0 {
            return rows.positions();
        }
        let (mut allowed, mut answers) = (Vec::new(), [true; MAX_SLOTS]);
        let mut keep = |candidates: &[usize]| {
            let candidates = &candidates[candidates.partition_point(|&row| row < first)..];
            search.filter.inspect(|filter| filter.map(candidates, &mut answers));
            memory::reserve(&mut allowed, candidates.len())?;
            allowed
                .extend(candidates.iter().zip(&answers).filter(|pair| *pair.1).map(|pair| pair.0));
            poll()
        };
        let mut live = Vec::with_capacity(MAX_SLOTS);
        if let Some(within) = search.within.filter(|within| within.len() < rows.len()) {
            for run in within.as_slice().chunks(MAX_SLOTS) {
                live.clear();
                live.extend(run.iter().copied().filter(|&row| rows.contains(row)));
                keep(&live)?;
            }
        } else {
            for chunk in 0..rows.chunks() {
                live.clear();
                rows.append_positions(chunk, &mut live);
                search.within.inspect(|within| live.retain(|&row| within.contains(row)));
                keep(&live)?;
            }
        }
        Ok(allowed)
    }

    /// Fails if a query is not finite.
    fn check_queries(&self) -> Result<(), Error> {
        let faulty = self.queries.iter().position(|query| self.scorer.backend.norm(query).is_nan());
        faulty.map_or(Ok(()), |at| Err(Error::NonFiniteQuery { query: self.job.queries[at] }))
    }
}
