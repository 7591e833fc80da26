//! The nearest neighbours of every row, with each pair screened once.
//!
//! A pair has to be screened against the lower of its two rows' thresholds. That is cheap only if
//! thresholds are high from the start, and if the rows that share a panel have similar ones. So:
//!
//! 1. Rows are put into groups of similar ones, and each finds a first threshold within its own.
//! 2. They are sorted into classes by that threshold, lowest first, and cut into blocks. Each block is screened
//!    against itself and the later blocks, and a survivor becomes a candidate of both its rows.
//! 3. The candidates are scored. A row whose guess was wrong, or whose candidates the codes could not
//!    tell apart, is searched for as any query would be.

mod graph;

use std::sync::Arc;

use self::graph::{Graph, Pairing};
use super::scan::DenseScan;
use super::screening::{Basis, Cascade, Codes, Encoder, Point, Records, Role, Sample, cluster};
use super::storage::Slots;
use super::tuning::{CLUSTER_ROWS, GROUP_ROWS, MOST_SYMMETRIC_K, THRESHOLD_CLASSES};
use crate::exec::{Tracker, Workers, runs};
use crate::kernel::cascade::Target;
use crate::kernel::codes::Record;
use crate::kernel::ordered::ordered;
use crate::search::driver::Scan;
use crate::search::join::Scanner;
use crate::{Element, Error, Hit, Search, memory};

/// The rows in a block.
const BLOCK_ROWS: usize = CLUSTER_ROWS;

/// Whether the method pays for this search among this many `rows`.
pub fn suits(rows: usize, search: &Search) -> bool {
    (1..=MOST_SYMMETRIC_K).contains(&search.k)
        && search.threshold < f32::INFINITY
        && (2 * GROUP_ROWS.max(128 * search.k)..u32::MAX as usize).contains(&rows)
}

/// The hits of each of the rows at `positions` among the others. A row may be its own hit too.
pub fn find<T: Element>(
    scan: &DenseScan<T>,
    encoder: Encoder,
    positions: &[usize],
    search: &Search,
    tracker: &Tracker,
) -> Result<Vec<Vec<Hit>>, Error> {
    let (context, count) = (search.context.without_progress(), positions.len());
    let workers = context.workers(scan.cost(search).saturating_mul(count));
    let mut graph = Graph::new(scan.index, positions, search)?;
    let rows = EncodedRows::new(&graph, encoder, workers, tracker)?;

    let mut points = memory::with_capacity(count)?;
    points.extend((0..count as u32).map(|row| Point::of_record(rows.record(row), row)));
    cluster(&mut points, GROUP_ROWS, encoder.backend, workers, tracker)?;
    let order = Vec::from_iter(points.into_iter().map(|point| point.number));
    graph.set_groups(&order);
    workers.for_each(order.chunks(GROUP_ROWS), |group| {
        let blocks = Vec::from_iter(group.chunks(BLOCK_ROWS).map(|block| rows.block(block)));
        let blocks: Vec<_> = blocks.into_iter().collect::<Result<_, _>>()?;
        for (number, block) in blocks.iter().enumerate() {
            // Its own block first, and then the nearest.
            let others =
                (0..blocks.len().next_power_of_two()).filter_map(|n| blocks.get(n ^ number));
            rows.screen(&graph, block, others.map(|other| (other, Pairing::InGroup)), tracker)?;
        }
        Ok(())
    })?;

    let mut reported = 0;
    if 2 * graph.abandoned() < count {
        let order = by_threshold_class(&order, &graph);
        let blocks = workers.map(order.chunks(BLOCK_ROWS), |block| rows.block(block))?;
        // The last blocks go first. Their rows then have higher thresholds for the long scans.
        let done = |scanned: usize| {
            (count as f64 * (scanned as f64 / blocks.len() as f64).powi(2)) as usize
        };
        workers.for_each(blocks.iter().enumerate().rev(), |(number, block)| {
            let later = blocks[number + 1..].iter().map(|other| (other, Pairing::BothWays));
            rows.screen(
                &graph,
                block,
                [(block, Pairing::OneWay)].into_iter().chain(later),
                tracker,
            )?;
            tracker.advance(done(blocks.len() - number) - done(blocks.len() - number - 1))
        })?;
        reported = count;
    } else {
        graph.abandon_all();
    }
    drop(rows);

    let mut found = graph.finish(workers, tracker)?;
    let again = Vec::from_iter((0..count).filter(|&row| found[row].is_none()));
    let one_more = Search { k: search.k + 1, ..*search };
    let scanner = Scanner::new(scan, &one_more, tracker);
    let scanner = if reported == 0 { scanner.counted() } else { scanner };
    let redone = scanner.scan(&Vec::from_iter(again.iter().map(|&row| positions[row])))?;
    again.into_iter().zip(redone).for_each(|(row, hits)| found[row] = Some(hits));
    Ok(found.into_iter().flatten().collect())
}

/// The rows of `order`, in classes of rising threshold. Within a class they keep their order.
fn by_threshold_class<T: Element>(order: &[u32], graph: &Graph<T>) -> Vec<u32> {
    let mut ranks = Vec::from_iter(0..order.len() as u32);
    ranks.sort_by_cached_key(|&at| ordered(graph.threshold(order[at as usize])));
    let class_rows = order.len().div_ceil(THRESHOLD_CLASSES).next_multiple_of(BLOCK_ROWS);
    ranks.chunks_mut(class_rows).for_each(<[u32]>::sort_unstable);
    ranks.into_iter().map(|at| order[at as usize]).collect()
}

/// All rows of the graph in one basis, each able to serve as a query.
struct EncodedRows {
    encoder: Encoder,
    basis: Arc<Basis>,
    /// Those of `BLOCK_ROWS` rows each.
    records: Vec<Records>,
}

/// Some rows, and their codes.
struct Block<'a> {
    rows: &'a [u32],
    codes: Codes,
}

impl EncodedRows {
    fn new<T: Element>(
        graph: &Graph<T>,
        encoder: Encoder,
        workers: Workers,
        tracker: &Tracker,
    ) -> Result<Self, Error> {
        let sample = Sample::for_centre(encoder, graph.len(), &|row| graph.row(row))?;
        let basis = match &graph.index.rotation.basis {
            Some(basis) if basis.is_centred_on(&sample, encoder.backend) => basis.clone(),
            _ => Basis::fit(encoder, &sample, None)?.into(),
        };
        let records = workers.map(runs(graph.len(), BLOCK_ROWS), |run| {
            tracker.check()?;
            encoder.encode(&basis, Role::Both, &Vec::from_iter(run.map(|row| graph.row(row))))
        })?;
        Ok(Self { encoder, basis, records })
    }

    #[inline]
    fn record(&self, row: u32) -> Record<'_> {
        self.records[row as usize / BLOCK_ROWS].get(row as usize % BLOCK_ROWS)
    }

    fn block<'b>(&self, rows: &'b [u32]) -> Result<Block<'b>, Error> {
        let records = rows.iter().map(|&row| self.record(row));
        Ok(Block { rows, codes: Codes::new(self.basis.clone(), rows.len(), records)? })
    }

    /// Screens the rows of `block`, as queries, against each of `others`.
    fn screen<'b, T: Element>(
        &self,
        graph: &Graph<T>,
        block: &Block,
        others: impl Iterator<Item = (&'b Block<'b>, Pairing)>,
        tracker: &Tracker,
    ) -> Result<(), Error> {
        let mut cascade = Cascade::new(self.encoder, block.rows.len());
        let records = Vec::from_iter(block.rows.iter().map(|&row| self.record(row)));
        let (mut others, mut queries) = (others.peekable(), Vec::new());
        while let Some((other, pairing)) = others.next() {
            let mut collector = graph.collector(block.rows, other.rows, pairing);
            collector.open_queries(&mut queries);
            let allowed = Slots::first(other.rows.len());
            let target = Target {
                panels: other.codes.panels(),
                allowed: allowed.masks(),
                next: others.peek().map(|(next, _)| next.codes.panels()),
            };
            cascade.screen(target, &queries, |query| records[query], &[], &mut collector);
            tracker.check()?;
        }
        Ok(())
    }
}
