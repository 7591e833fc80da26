//! Search by Hamming distance, without an index.

use std::ops::Range;

use super::best::Best;
use super::driver::{self, Job, Scan, ScanInfo};
use super::merge::merge_parts;
use super::{Hit, Metric, Search};
use crate::backend::BitKernels;
use crate::batch::in_batches;
use crate::exec::{Axis, runs};
use crate::kernel::bits::{ROWS_PER_CALL, word};
use crate::kernel::codes::set_bits;
use crate::{Backend, Error, Rows, memory};

/// A hit's score is an `f32`, which holds every distance up to this many bytes exactly.
const MAX_BYTES: usize = (1 << f32::MANTISSA_DIGITS) / 8;
/// The bytes of the rows that a few queries pass over one after another, while they are in the cache.
const RUN_BYTES: usize = 256 << 10;
/// Rows of up to this many bytes stay in the last cache, so passing over them again costs little.
const CACHED_BYTES: usize = 16 << 20;
/// A task starts with no threshold. With this many rows for each hit, that costs it about a quarter more.
const ROWS_PER_HIT: usize = 4096;
/// The bytes of the rows that a task passes between two chances to cancel.
const BYTES_PER_POLL: usize = 4 << 20;
/// The fewest and the most queries that are cut into tasks together. The threads wait for each other after those.
const JOB_QUERIES: (usize, usize) = (1024, 16_384);
/// The bytes of the queries in a block, which stay in the L1 cache as the rows pass.
const BLOCK_BYTES: usize = 24 << 10;
/// The queries in the widest panel.
const WIDEST_PANEL: usize = 16;

/// The rows nearest to each of `queries` by [`hamming`](crate::hamming) distance, nearest first and
/// then in order of position. A hit's score is its distance.
///
/// `search` is a number of hits or a [`Search`], whose threshold is
/// [`max_distance`](Search::max_distance).
///
/// # Errors
/// If the dimensions differ or are over 2²⁴ bits, an option does not apply, memory runs out, or the
/// search is cancelled.
///
/// ```
/// use cosimd::{Hit, Rows};
///
/// let rows = Rows::new(&[0b1111, 0b0011, 0b1000], 1)?;
/// let hits = cosimd::hamming_search(Rows::new(&[0b0001], 1)?, rows, 1)?;
/// assert_eq!(hits, [[Hit { index: 1, score: 1.0 }]]);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn hamming_search<'s>(
    queries: Rows<u8>,
    rows: Rows<u8>,
    search: impl Into<Search<'s>>,
) -> Result<Vec<Vec<Hit>>, Error> {
    Error::check_dimensions(queries.dim(), rows.dim())?;
    if rows.dim() > MAX_BYTES {
        let (name, value) = ("the number of bytes in a row", rows.dim() as f64);
        return Err(Error::InvalidOption { name, value, expected: "at most 2097152" });
    }
    driver::batch(&HammingScan { queries, rows }, search.into())
}

struct HammingScan<'a> {
    queries: Rows<'a, u8>,
    rows: Rows<'a, u8>,
}

impl Scan for HammingScan<'_> {
    fn info(&self) -> ScanInfo {
        let (queries, rows) = (self.queries.len(), self.rows.len());
        ScanInfo { metric: Metric::Hamming, queries, rows, backend: Backend::active() }
    }

    fn cost(&self, search: &Search) -> usize {
        search.most_allowed(self.rows.len()).saturating_mul(16 + self.rows.dim()) / 256
    }

    fn block_sizes(&self, _: &Search) -> (usize, usize) {
        JOB_QUERIES
    }

    fn scan(&self, job: Job) -> Result<Vec<Vec<Hit>>, Error> {
        /// Roughly the nanoseconds to merge one hit.
        const MERGING: usize = 20;
        let (count, rows, k) = (job.queries.len(), self.rows.len(), job.search.k);
        if rows == 0 {
            return Ok(vec![Vec::new(); count]);
        }
        let cost = self.cost(job.search).saturating_mul(count.max(WIDEST_PANEL / 2));
        let workers = job.context.workers(cost);
        // Queries are counted in whole panels.
        let panels = Axis {
            len: count.div_ceil(WIDEST_PANEL),
            least: if rows * self.rows.dim() <= CACHED_BYTES { 2 } else { 4 },
            most: (BLOCK_BYTES / self.rows.dim()).clamp(1, 256).div_ceil(WIDEST_PANEL),
        };
        // Ranges of rows are shorter than is efficient only if a thread would otherwise have no task.
        let ranges_needed = workers.count().div_ceil(panels.len.div_ceil(panels.least));
        let least = k.saturating_mul(ROWS_PER_HIT).min(rows / ranges_needed);
        let grid = workers.grid(panels, Axis { least, ..Axis::any(rows) });
        let block_len = grid.first.step * WIDEST_PANEL;
        let found = workers.map(grid.tasks(), |(panels, rows)| {
            let rest = &job.queries[panels.start * WIDEST_PANEL..];
            self.search_range(job, &rest[..rest.len().min(block_len)], rows)
        })?;

        // For each block of queries, what each range of rows gave.
        let blocks = grid.first.pieces().len();
        let to_merge = found[blocks..].iter().flatten().map(Vec::len).sum::<usize>();
        let mut parts = vec![Vec::new(); blocks];
        found.into_iter().enumerate().for_each(|(task, found)| parts[task % blocks].push(found));
        let workers = job.context.workers(MERGING.saturating_mul(to_merge));
        let merged = workers.map(parts.into_iter(), |parts| merge_parts(parts, k))?;
        Ok(merged.into_iter().flatten().collect())
    }
}

impl HammingScan<'_> {
    /// The hits of each of `queries` in a `range` of the rows, on this thread.
    fn search_range(
        &self,
        job: Job,
        queries: &[usize],
        range: Range<usize>,
    ) -> Result<Vec<Vec<Hit>>, Error> {
        let (search, kernels) = (job.search, job.context.backend.bit_kernels());
        let queries = Vec::from_iter(queries.iter().map(|&query| self.queries.row(query)));
        // Fewer queries would leave too many lanes of a panel empty.
        let has_panels = queries.len() > kernels.panel_width() / 4 || search.within.is_some();
        let block = QueryBlock::new(kernels, &queries, has_panels)?;
        let mut best =
            Vec::from_iter(queries.iter().map(|_| Best::new(search.k, search.threshold)));
        let passes = |&position: &usize| search.filter.is_none_or(|filter| filter(position));
        for run in runs(range.len(), BYTES_PER_POLL / self.rows.dim()) {
            let run = range.start + run.start..range.start + run.end;
            if let Some(within) = search.within {
                let positions = within.range(run.start..=run.end - 1).iter().copied();
                block.offer_in_panels(self.rows, positions.filter(passes), &mut best);
            } else if has_panels {
                block.offer_in_panels(self.rows, run.filter(passes), &mut best);
            } else {
                block.offer_query_by_query(self.rows, run, passes, &mut best);
            }
            (job.poll)()?;
        }
        best.into_iter().map(Best::finish).collect()
    }
}

/// Queries, which offer rows to their `best` with the distances negated.
struct QueryBlock<'a> {
    kernels: BitKernels,
    queries: &'a [&'a [u8]],
    panels: Vec<u32>,
    /// The words in a panel.
    panel_len: usize,
}

impl<'a> QueryBlock<'a> {
    fn new(kernels: BitKernels, queries: &'a [&'a [u8]], has_panels: bool) -> Result<Self, Error> {
        let width = kernels.panel_width();
        let panel_len = width * queries[0].len().div_ceil(4);
        let count = if has_panels { queries.len().div_ceil(width) } else { 0 };
        let mut panels = memory::zeros(count, panel_len)?;
        for (panel, queries) in panels.chunks_mut(panel_len).zip(queries.chunks(width)) {
            for (number, words) in panel.chunks_mut(width).enumerate() {
                words.iter_mut().zip(queries).for_each(|(out, query)| *out = word(query, number));
            }
        }
        Ok(Self { kernels, queries, panels, panel_len })
    }

    /// Asks `passes` only about rows that are near enough.
    fn offer_query_by_query(
        &self,
        rows: Rows<u8>,
        all: Range<usize>,
        passes: impl Fn(&usize) -> bool,
        best: &mut [Best],
    ) {
        for run in runs(all.len(), RUN_BYTES.div_ceil(rows.dim())) {
            for (query, best) in self.queries.iter().zip(&mut *best) {
                let mut rest = all.start + run.start..all.start + run.end;
                while let Some((number, distance)) =
                    self.kernels.first_nearer(query, rows.slice(rest.clone()), limit(best).into())
                {
                    let position = rest.start + number;
                    if passes(&position) {
                        best.offer(position, -(distance as f32));
                    }
                    rest.start = position + 1;
                }
            }
        }
    }

    fn offer_in_panels(
        &self,
        rows: Rows<u8>,
        positions: impl Iterator<Item = usize>,
        best: &mut [Best],
    ) {
        let numbered = positions.map(|position| (position, rows.row(position)));
        in_batches::<u8, ROWS_PER_CALL>(numbered, |positions, rows, _| {
            self.offer_batch(positions, rows, best)
        });
    }

    fn offer_batch(&self, positions: &[usize], rows: &[&[u8]], best: &mut [Best]) {
        let (width, mut distances) =
            (self.kernels.panel_width(), [0; ROWS_PER_CALL * WIDEST_PANEL]);
        for (panel, best) in self.panels.chunks(self.panel_len).zip(best.chunks_mut(width)) {
            // No distance is below the limit of a lane that has no query.
            let mut limits = [0; WIDEST_PANEL];
            limits.iter_mut().zip(&*best).for_each(|(out, best)| *out = limit(best));
            for row in set_bits(self.kernels.panel_distances(panel, &limits, rows, &mut distances))
            {
                for (best, &distance) in best.iter_mut().zip(&distances[row * width..]) {
                    best.offer(positions[row], -(distance as f32));
                }
            }
        }
    }
}

/// The distance that a row must be below in order to be among the `best`.
fn limit(best: &Best) -> u32 {
    (-best.threshold()).clamp(0.0, (8 * MAX_BYTES) as f32) as u32 + 1
}
