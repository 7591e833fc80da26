//! Runs queries over panels in tiles, and learns how many levels each query's tile should cover.

use std::cell::Cell;

use crate::backend::ScreenKernels;
use crate::kernel::cascade::pipeline::VisitSums;
use crate::kernel::cascade::{Query, Scratch, Screening, Survivors, Target};
use crate::kernel::codes::Record;
use crate::kernel::ordered::sort_by;
use crate::search::dense::basis::{Basis, Encoder};
use crate::search::dense::storage::Slots;
use crate::search::dense::tuning::*;

/// Sets the thresholds of a screen, and takes what survives it.
pub trait Collector {
    /// The score below which no row matters to `query`.
    fn threshold(&self, query: usize) -> f32;
    /// The number of the allowed rows whose lower bounds would set a threshold, or 0 if they may not.
    fn rank(&self) -> usize;
    /// Takes note that rows under `threshold` were passed over, because that many seem to reach it.
    fn guess(&mut self, query: usize, threshold: f32);
    /// Takes all the survivors of `query` among the rows being screened, if there are any.
    fn collect(&mut self, query: usize, survivors: &mut [Survivors]);
}

/// Up to half a megabyte, which a short search would take longer to allocate than to use.
#[derive(Default)]
pub struct ThreadScratch {
    tiles: Scratch,
    pub sums: Vec<VisitSums>,
    pub survivors: Vec<Survivors>,
}

/// Lends the scratch memory that this thread keeps.
pub fn with_scratch<R>(work: impl FnOnce(&mut ThreadScratch) -> R) -> R {
    thread_local!(static SCRATCH: Cell<Option<Box<ThreadScratch>>> = const { Cell::new(None) });
    let mut scratch = SCRATCH.try_with(Cell::take).ok().flatten().unwrap_or_default();
    let result = work(&mut scratch);
    // This fails only while the thread is ending.
    let _ = SCRATCH.try_with(|kept| kept.set(Some(scratch)));
    result
}

/// The share of a margin by which a lower bound lies under the estimate. A margin holds for the worst
/// direction of the error. In a random one the error is √(2 dim) times smaller, and this allows for
/// over five times that.
pub fn lower_bound_share(dim: usize) -> f32 {
    (4.0 / (dim as f32).sqrt()).min(1.0)
}

/// The cascade for a numbered set of queries.
pub struct Cascade {
    kernels: ScreenKernels,
    lower_bound_share: f32,
    survival: (f32, f32),
    /// For each query, the levels that its tile should cover, or 0 before it has a threshold.
    pub depths: Vec<f32>,
    /// The levels that tiles have covered, summed over all pairs of a query and a panel.
    pub levels_read: usize,
}

impl Cascade {
    pub fn new(encoder: Encoder, basis: &Basis, depths: Vec<f32>) -> Self {
        Self {
            kernels: encoder.kernels,
            lower_bound_share: lower_bound_share(encoder.dim),
            survival: if basis.axes.is_some() { SURVIVAL_IN_CLUSTERS } else { SURVIVAL },
            depths,
            levels_read: 0,
        }
    }

    /// Screens `target` for each of the queries with these `numbers`, whose codes `record` gives.
    pub fn screen<'r>(
        &mut self,
        target: Target,
        numbers: &[usize],
        record: impl Fn(usize) -> Record<'r>,
        collector: &mut impl Collector,
    ) {
        let levels = target.panels.shape.levels;
        for &number in numbers {
            if self.depths[number] == 0.0 {
                self.depths[number] = first_depth(record(number), collector.threshold(number));
            }
        }
        let depth_of = |number: usize| match self.depths[number] {
            0.0 => levels,
            depth => levels.min(depth as usize),
        };
        // Deepest first, so that the queries in one tile want about the same depth.
        let mut order = numbers.to_vec();
        sort_by(&mut order, &|number| (levels - depth_of(number)) as u32);
        let mut queries = Vec::from_iter(order.into_iter().map(|number| {
            let threshold = collector.threshold(number);
            let mut query = Query::new(number, record(number), threshold, depth_of(number));
            query.rank = collector.rank();
            query
        }));
        let wanted = Slots::from_masks(*target.allowed).panels();
        with_scratch(|ThreadScratch { tiles: scratch, survivors, .. }| {
            let mut job = Screening {
                queries: &mut queries,
                done: 0,
                target,
                wanted,
                lower_bound_share: self.lower_bound_share,
                scratch,
                survivors,
            };
            while job.done < numbers.len() {
                let first = job.done;
                self.kernels.screen(&mut job);
                for query in &job.queries[first..job.done] {
                    if query.guess > f32::NEG_INFINITY {
                        collector.guess(query.number, query.guess);
                    }
                }
                for survivors in job.survivors.chunk_by_mut(|a, b| a.query == b.query) {
                    collector
                        .collect(job.queries[usize::from(survivors[0].query)].number, survivors);
                }
            }
        });

        let (panels, deepest) = (wanted.count_ones() as usize, levels as f32 + 0.9);
        let share_of_one = 1.0 / panels.max(1) as f32;
        let (aim, most_miss) = self.survival;
        for query in queries {
            let depth = &mut self.depths[query.number];
            let miss = query.survivors as u32 as f32 * share_of_one - aim;
            // Few survivors say nothing about a query that went deeper than it asked to.
            let counts = (*depth > 0.0) & ((miss > 0.0) | (query.depth == query.wanted_depth));
            let moved = (*depth + DEPTH_GAIN * miss.min(most_miss)).clamp(1.0, deepest);
            *depth = std::hint::select_unpredictable(counts, moved, *depth);
            self.levels_read += query.depth * panels;
        }
    }
}

/// A first estimate of a query's depth: the first level after which an unrelated row with the same
/// margins would fall well short of the threshold. It is 0 while there is no threshold.
fn first_depth(query: Record, threshold: f32) -> f32 {
    if threshold == f32::NEG_INFINITY {
        return 0.0;
    }
    let room = threshold / query.scale - 2.0 * query.offset;
    let levels = query
        .levels
        .iter()
        .take_while(|level| level.margin.powi(2) > FIRST_MARGIN_SHARE * room)
        .count();
    (levels + 1).min(query.levels.len()) as f32 + 0.5
}
