//! The nearest neighbours of every row, with each pair screened once.
//!
//! A pair has to be screened against the lower of its two rows' thresholds. That is cheap only if
//! thresholds are high from the start, and if the rows that share a panel have similar ones. So:
//!
//! 1. Rows are put into groups of similar ones, and each finds a first threshold within its own.
//! 2. They are sorted into classes by that threshold, lowest first, and cut into clusters. Each is screened
//!    against itself and the later clusters, and a survivor becomes a candidate of both its rows.
//! 3. The candidates are scored. A row whose guess was wrong, or whose candidates the codes could not
//!    tell apart, is searched for as any query would be.

mod graph;

use self::graph::{Graph, GraphCollector, Pairing};
use super::basis::{Basis, Encoder, Records, Role, interleave};
use super::codes::{Point, cluster};
use super::scan::{Cascade, DenseScan, Scorer, Shortlists};
use super::storage::Slots;
use super::tuning::*;
use crate::exec::{Axis, Grid, Tracker, Workers, runs};
use crate::kernel::cascade::Target;
use crate::kernel::codes::{Line, Panels, Record, Shape};
use crate::kernel::ordered::{ordered, sort_by};
use crate::search::driver::{Scan, scan_all};
use crate::{Error, Hit, Search, memory};

/// Whether the method pays for this search among this many `rows`.
pub fn is_faster(rows: usize, search: &Search) -> bool {
    (1..=MOST_SYMMETRIC_K).contains(&search.k)
        && search.threshold < f32::INFINITY
        && (rows_for_symmetry(search.k)..u32::MAX as usize).contains(&rows)
}

/// The hits of each of the rows at `positions` among the others. A row may be its own hit too.
pub fn find(
    scan: &DenseScan,
    (encoder, basis): (Encoder, &Basis),
    positions: &[usize],
    search: &Search,
    tracker: &Tracker,
) -> Result<Vec<Vec<Hit>>, Error> {
    let (context, count) = (search.context.without_progress(), positions.len());
    let time = scan.cost(search).saturating_mul(count);
    let workers = context.workers(time);
    let records = workers.map(positions.chunks(ENCODED_ROWS), |positions| {
        tracker.check()?;
        encoder.encode_rows(basis, Role::Both, scan.rows, positions)
    })?;
    let (groups, lists) = (memory::zeros(count, 1)?, Shortlists::new(search, count, search.k)?);
    let graph = Graph { positions, groups, lists };
    let mut join = SelfJoin { graph, encoder, basis, records, workers, tracker };

    let order = join.screen_groups()?;
    let Graph { lists, .. } = &join.graph;
    let abandoned = (0..count).filter(|&row| lists.threshold(row) == f32::INFINITY).count();
    let mut found = memory::filled(count, None)?;
    let is_symmetric = 2 * abandoned < count;
    if is_symmetric {
        join.screen_across_groups(&order, time)?;
        let scorer = Scorer { rows: scan.rows, backend: context.backend, metric: scan.metric };
        join.finish(scorer, &mut found)?;
    }
    drop(join);

    let again = Vec::from_iter((0..count).filter(|&row| found[row].is_none()));
    let one_more = Search { k: search.k + 1, ..*search };
    let queries = Vec::from_iter(again.iter().map(|&row| positions[row]));
    let redone = scan_all(scan, &one_more, &queries, tracker, &|block| {
        tracker.advance(if is_symmetric { 0 } else { block.len() })
    })?;
    again.into_iter().zip(redone).for_each(|(row, hits)| found[row] = Some(hits));
    Ok(found.into_iter().flatten().collect())
}

struct SelfJoin<'a> {
    graph: Graph<'a>,
    encoder: Encoder,
    basis: &'a Basis,
    /// Those of `ENCODED_ROWS` rows each. Every row can serve as a query.
    records: Vec<Records>,
    workers: Workers<'a>,
    tracker: &'a Tracker<'a>,
}

/// Some rows, and their codes.
struct JoinCluster<'a> {
    rows: &'a [usize],
    shape: Shape,
    lines: Vec<Line>,
}

impl SelfJoin<'_> {
    /// Step 1. Returns the rows, group by group.
    fn screen_groups(&mut self) -> Result<Vec<usize>, Error> {
        let poll = &|| self.tracker.check();
        let mut points = Point::of_records(&self.records, self.workers)?;
        cluster(&mut points, self.encoder.backend, self.workers, poll)?;
        let order = Vec::from_iter(points.into_iter().map(|point| point.number as usize));
        for (at, &row) in order.iter().enumerate() {
            self.graph.groups[row] = (at / CLUSTER_ROWS) as u32;
        }
        self.workers.for_each(order.chunks(CLUSTER_ROWS), |rows| {
            self.screen(rows, [(&self.cluster(rows)?, Pairing::InGroup)].into_iter())
        })?;
        Ok(order)
    }

    /// Step 2, for the rows in `order`. It would take one thread about `time`.
    fn screen_across_groups(&self, order: &[usize], time: usize) -> Result<(), Error> {
        // Within a class of thresholds, rows keep their order.
        let mut places = Vec::from_iter(0..order.len());
        let threshold = |place: usize| ordered(self.graph.lists.threshold(order[place]));
        sort_by(&mut places, &|place| (threshold(place) ^ i32::MIN).cast_unsigned());
        let class_rows = order.len().div_ceil(THRESHOLD_CLASSES).next_multiple_of(CLUSTER_ROWS);
        places.chunks_mut(class_rows).for_each(<[usize]>::sort_unstable);
        let order = Vec::from_iter(places.into_iter().map(|place| order[place]));
        let clusters = self.workers.map(order.chunks(CLUSTER_ROWS), |rows| self.cluster(rows))?;

        // The last clusters go first. Their rows then have higher thresholds for the long scans.
        let (count, threads) = (clusters.len(), self.workers.count());
        let each = Axis { most: 1, ..Axis::any(count) };
        let step =
            Grid::new(2 * threads, time, each, Axis { least: 8, ..Axis::any(count) }).second.step;
        let tasks =
            (0..count).rev().flat_map(|own| runs(count - own, step).map(move |run| (own, run)));
        // Progress counts rows, in proportion to the pairs of clusters.
        let rows_done =
            |pairs: usize| (order.len() as u128 * pairs as u128 / triangle(count) as u128) as usize;
        self.workers.for_each(tasks, |(own, run)| {
            let pairing = |later| if later == 0 { Pairing::OneWay } else { Pairing::BothWays };
            let others = run.clone().map(|later| (&clusters[own + later], pairing(later)));
            self.screen(clusters[own].rows, others)?;
            let before = triangle(count - own - 1);
            self.tracker.advance(rows_done(before + run.end) - rows_done(before + run.start))
        })
    }

    /// Step 3, for all but the rows that have to be searched for again.
    fn finish(&self, scorer: Scorer, found: &mut [Option<Vec<Hit>>]) -> Result<(), Error> {
        let Graph { positions, lists, .. } = &self.graph;
        let tasks = found.chunks_mut(TASK_QUERIES / 2).zip(runs(positions.len(), TASK_QUERIES / 2));
        self.workers.for_each(tasks, |(found, rows)| {
            let mut widened = Vec::new();
            let values =
                scorer.rows.floats(scorer.backend, &positions[rows.clone()], &mut widened)?;
            for ((out, row), values) in found.iter_mut().zip(rows).zip(values) {
                *out = lists.finish(row, values, scorer)?.0;
            }
            self.tracker.check()
        })
    }

    #[inline]
    fn record(&self, row: usize) -> Record<'_> {
        self.records[row / ENCODED_ROWS].get(row % ENCODED_ROWS)
    }

    fn cluster<'c>(&self, rows: &'c [usize]) -> Result<JoinCluster<'c>, Error> {
        let shape = self.basis.shape(rows.len());
        let mut lines = memory::filled(shape.lines(), Line::ZERO)?;
        interleave(&Vec::from_iter(rows.iter().map(|&row| self.record(row))), shape, &mut lines);
        self.tracker.check().map(|()| JoinCluster { rows, shape, lines })
    }

    /// Screens the rows `queries` against each of `others`.
    fn screen<'c>(
        &self,
        queries: &[usize],
        others: impl Iterator<Item = (&'c JoinCluster<'c>, Pairing)>,
    ) -> Result<(), Error> {
        let mut cascade = Cascade::new(self.encoder, self.basis, vec![0.0; queries.len()]);
        let records = Vec::from_iter(queries.iter().map(|&row| self.record(row)));
        let (mut others, mut open) = (others.peekable(), Vec::new());
        while let Some((other, pairing)) = others.next() {
            let mut collector = GraphCollector::new(&self.graph, queries, other.rows, pairing);
            collector.open_queries(&mut open);
            let (allowed, next) = (Slots::first(other.rows.len()), others.peek());
            let next = next.map(|(next, _)| next.panels());
            let target = Target { panels: other.panels(), allowed: allowed.masks(), next };
            cascade.screen(target, &open, |query| records[query], &mut collector);
            self.tracker.check()?;
        }
        Ok(())
    }
}

impl JoinCluster<'_> {
    fn panels(&self) -> Panels<'_> {
        Panels { shape: self.shape, lines: &self.lines }
    }
}

/// The pairs of `count` things, counting each with itself.
fn triangle(count: usize) -> usize {
    count * (count + 1) / 2
}
