//! Searches by ruling most rows out with their codes.
//!
//! It has three phases, and all threads share each. The queries are encoded. Then [`task`]s screen the
//! clusters: first each query's nearest, and then all others. Last, each query's candidates are scored.
//!
//! The sooner a threshold is high, the less is read and scored. So thresholds are guessed from
//! estimates of the scores. If k hits reach the guess in the end, no row under it was needed.
//! Otherwise the query is searched again, with thresholds from exact scores alone.
//!
//! [`task`]: super::task

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, OnceLock};

use super::task::{QueryState, Task};
use super::{QueryBlock, Shortlists, exhaustive, nearest};
use crate::exec::{Axis, Grid};
use crate::kernel::codes::{Panels, Record};
use crate::kernel::exact::PANEL_QUERIES;
use crate::kernel::ordered::sort_by;
use crate::search::dense::basis::{Basis, Encoder, Records, Role};
use crate::search::dense::codes::{Centroid, Codes, Segment};
use crate::search::dense::storage::{PositionList, Slots};
use crate::search::dense::tuning::{ENCODED_ROWS, nearest_clusters};
use crate::search::driver::Job;
use crate::{Error, Hit, Search};

/// One cluster of a segment.
pub struct Cluster<'a> {
    pub panels: Panels<'a>,
    pub positions: &'a PositionList,
    /// Which of the bases its codes are in.
    pub basis: usize,
    live: &'a Slots,
    allowed: OnceLock<Box<Slots>>,
    /// The queries that visit it before the others do, ascending.
    pub first_visitors: Vec<usize>,
}

/// What the tasks of one search share.
pub struct Screen<'a> {
    pub block: QueryBlock<'a>,
    pub encoder: Encoder,
    /// The first is the index's present basis.
    pub bases: Vec<&'a Basis>,
    /// Those in the first basis come first.
    pub clusters: Vec<Cluster<'a>>,
    /// For each basis, the record of each query. They may leave out the last levels.
    pub records: Vec<Vec<Record<'a>>>,
    pub states: Vec<Mutex<QueryState>>,
    pub lists: Shortlists,
}

/// The hits of each query of `block`.
pub fn search(block: QueryBlock, codes: &Codes, encoder: Encoder) -> Result<Vec<Vec<Hit>>, Error> {
    let k = block.job.search.k;
    let rank = if k < block.job.search.most_allowed(block.scorer.rows.len()) { k } else { 0 };
    let mut found = search_once(block, codes, encoder, rank)?;
    let again = Vec::from_iter((0..found.len()).filter(|&query| found[query].is_none()));
    if !again.is_empty() {
        block.work.retried.fetch_add(again.len(), Relaxed);
        let numbers = &Vec::from_iter(again.iter().map(|&query| block.job.queries[query]));
        let queries = &Vec::from_iter(again.iter().map(|&query| block.queries[query]));
        let (job, plan) =
            (Job { queries: numbers, ..block.job }, block.plan.for_queries(again.len()));
        let redone = search_once(QueryBlock { job, queries, plan, ..block }, codes, encoder, 0)?;
        again.into_iter().zip(redone).for_each(|(query, hits)| found[query] = hits);
    }
    Ok(found.into_iter().map(|hits| hits.expect("a second search guesses nothing")).collect())
}

/// The hits of each query, unless its guess was wrong. `rank` is as in [`Shortlists`].
fn search_once(
    block: QueryBlock,
    codes: &Codes,
    encoder: Encoder,
    rank: usize,
) -> Result<Vec<Option<Vec<Hit>>>, Error> {
    let (QueryBlock { job, workers, .. }, count) = (block, block.queries.len());
    let bases = codes.bases();
    let (mut clusters, mut centroids) = (Vec::new(), Vec::new());
    for (number, basis) in bases.iter().enumerate() {
        for segment in codes.segments.iter().filter(|segment| Arc::ptr_eq(&segment.basis, basis)) {
            clusters.extend((0..segment.live.len()).map(|at| Cluster::new(segment, at, number)));
            centroids.extend(segment.members.centroids.iter().filter(|_| number == 0));
        }
    }
    // Centroids say nothing about the later rows alone, and give nothing without a k.
    if rank == 0 || job.later_only {
        centroids.clear();
    }
    let bases = Vec::from_iter(bases.into_iter().map(|basis| &**basis));
    let encoded = encode_queries(block, encoder, &bases, &centroids)?;
    let records: Vec<Vec<Record>> = (0..bases.len())
        .map(|basis| encoded.iter().flat_map(|run| run.records[basis].iter()).collect())
        .collect();
    for Cluster { panels, basis, .. } in &mut clusters {
        panels.shape = panels.shape.truncated(records[*basis][0].levels.len());
    }
    let order = assign_first_visitors(&mut clusters, &encoded);

    let states = (0..count).map(|_| Mutex::default()).collect();
    let lists = Shortlists::new(job.search, count, rank)?;
    let screen = &Screen { block, encoder, bases, clusters, records, states, lists };
    let tail = Vec::from_iter(codes.tail.iter().copied().filter(|&row| job.search.allows(row)));

    // A threshold is only a hint to other tasks, so no task waits for the first visits to end.
    let passes = block.plan.tasks(workers.count(), screen.clusters.len().max(1)).tasks();
    let passes = passes.map(|(queries, range)| Task::Pass { queries, range });
    workers.for_each(order.into_iter().map(Task::FirstVisit).chain(passes), |task| {
        (job.poll)()?;
        match task {
            Task::FirstVisit(cluster) => screen.visit_first(cluster),
            Task::Pass { queries, range } => {
                let queries = &Vec::from_iter(queries);
                if range.start == 0 {
                    exhaustive::offer_scores(block, &screen.lists, queries, &tail)?;
                    queries.iter().for_each(|&query| screen.rescore_likeliest(query));
                }
                screen.visit_rest(queries, &Vec::from_iter(range.take(screen.clusters.len())))
            }
        }
    })?;
    screen.lists.finish_all(block)
}

/// A run of queries.
struct Encoded {
    /// For each basis.
    records: Vec<Records>,
    /// For each query, its nearest clusters.
    nearest: Vec<Vec<Hit>>,
}

/// Encodes one run of queries after another, in the levels of each basis that they need.
fn encode_queries(
    block: QueryBlock,
    encoder: Encoder,
    bases: &[&Basis],
    centroids: &[Centroid],
) -> Result<Vec<Encoded>, Error> {
    let QueryBlock { job, queries, workers, plan, .. } = block;
    let nearest_count = nearest_clusters(centroids.len(), queries.len(), job.search.k);
    let levels = |basis: &Basis| match plan.workload.unlike {
        0.0 => basis.levels_for(queries.len(), job.search.k),
        _ => basis.levels(),
    };
    let axis = Axis { len: queries.len(), least: PANEL_QUERIES, most: ENCODED_ROWS };
    let runs = Grid::new(workers.count(), 0, axis, Axis::any(1)).first.pieces();
    // A single run has the threads to itself, which matters for rotating wide queries.
    let context = if runs.len() == 1 { job.context } else { job.context.single_threaded() };
    workers.at_most(runs.len()).map(runs, |run| {
        let encode = |&basis: &&Basis| {
            encoder.encode((basis, levels(basis)), Role::Query, &queries[run.clone()], context)
        };
        let records: Vec<_> = match bases.iter().map(encode).collect() {
            Err(Error::NonFiniteRow { row }) => {
                return Err(Error::NonFiniteQuery { query: job.queries[run.start + row] });
            }
            records => records?,
        };
        let nearest =
            nearest::find((bases[0], &records[0]), centroids, nearest_count, encoder.backend)?;
        Ok(Encoded { records, nearest })
    })
}

/// Gives each cluster the queries to which it is among the nearest. Returns the clusters that have any,
/// starting with those that are the very nearest of some query.
fn assign_first_visitors(clusters: &mut [Cluster], encoded: &[Encoded]) -> Vec<usize> {
    let mut is_nearest = vec![false; clusters.len()];
    for (query, nearest) in encoded.iter().flat_map(|run| &run.nearest).enumerate() {
        nearest.iter().for_each(|hit| clusters[hit.index].first_visitors.push(query));
        nearest.first().inspect(|hit| is_nearest[hit.index] = true);
    }
    let visited = (0..clusters.len()).filter(|&at| !clusters[at].first_visitors.is_empty());
    let mut order = Vec::from_iter(visited);
    sort_by(&mut order, &|cluster| u32::from(!is_nearest[cluster]));
    order
}

impl<'a> Cluster<'a> {
    fn new(segment: &'a Segment, number: usize, basis: usize) -> Self {
        Self {
            panels: segment.panels(number),
            positions: &segment.members.clusters[number],
            basis,
            live: &segment.live[number],
            allowed: OnceLock::new(),
            first_visitors: Vec::new(),
        }
    }

    /// The live rows from position `first` on that `search` allows. All callers pass the same values.
    pub fn allowed(&self, search: &Search, first: usize) -> &Slots {
        if !search.is_filtered() && first == 0 {
            return self.live;
        }
        if let Some(allowed) = self.allowed.get() {
            return allowed;
        }
        // The filter runs outside the lock, since it may itself wait for the pool.
        let allowed = self.ask_filters(search, first).into();
        self.allowed.get_or_init(|| allowed)
    }

    fn ask_filters(&self, search: &Search, first: usize) -> Slots {
        let (mut allowed, span) = (*self.live, self.positions.span());
        allowed.remove_below(self.positions.count_below(first));
        if let Some(within) = search.within {
            match within.range(span.clone()).len() {
                0 => return Slots::first(0),
                count if count - 1 == span.end() - span.start() => {}
                _ => {
                    let mut inside = Slots::first(self.positions.len());
                    inside.retain(self.positions, &|row| within.contains(row));
                    allowed.intersect(&inside);
                }
            }
        }
        if let Some(filter) = search.filter.as_deref() {
            // A removed row is not asked about, since the caller may have forgotten it.
            allowed.retain(self.positions, filter);
        }
        allowed
    }
}
