//! Runs queries over panels in tiles, and learns how many levels each query's tile should cover.

use super::Encoder;
use crate::backend::ScreenKernels;
use crate::kernel::codes::{Line, Panels, Record};
use crate::kernel::screen::{Screening, Survivors, TILE_QUERIES};
use crate::search::dense::tuning::{DEPTH_GAIN, TARGET_SURVIVAL};

/// The rows to screen.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub panels: Panels<'a>,
    /// For each panel, one bit for each row that counts.
    pub allowed: &'a [u16],
    /// The panels that will be screened next.
    pub next: Option<Panels<'a>>,
}

/// Sets the thresholds of a screen, and takes what survives it.
pub trait Collector {
    /// The score below which no row matters to `query`.
    fn threshold(&self, query: usize) -> f32;
    /// Takes all the survivors of `query` among the rows being screened, if there are any.
    fn collect(&mut self, query: usize, survivors: &mut [Survivors]);
}

/// The cascade for a numbered set of queries.
pub struct Cascade {
    kernels: &'static ScreenKernels,
    caution: f32,
    /// For each query, the levels that its tile should cover, or 0 before it has a threshold.
    depths: Vec<f32>,
    /// The queries of the present call, deepest first, each with its depth.
    order: Vec<(u16, u32)>,
    sums: Vec<Line>,
    survivors: Vec<Survivors>,
    /// The levels that tiles have covered, summed over all pairs of a query and a panel.
    pub levels_read: usize,
}

impl Cascade {
    pub fn new(encoder: Encoder, queries: usize) -> Self {
        Self {
            kernels: encoder.kernels,
            // A margin holds for the worst direction of the error. In a random one the error is
            // √(2 dim) times smaller, and this allows for over five times that.
            caution: (4.0 / (encoder.dim as f32).sqrt()).min(1.0),
            depths: vec![0.0; queries],
            order: Vec::new(),
            sums: Vec::new(),
            survivors: Vec::new(),
            levels_read: 0,
        }
    }

    /// Screens `target` for each of `queries`, whose codes `record` gives.
    pub fn screen<'r>(
        &mut self,
        target: Target,
        queries: &[usize],
        record: impl Fn(usize) -> Record<'r>,
        collector: &mut impl Collector,
    ) {
        let levels = target.panels.shape.levels();
        let panels = target.allowed.iter().filter(|&&rows| rows != 0).count();
        let sums = target.allowed.len() * queries.len().min(TILE_QUERIES);
        self.sums.resize(sums.max(self.sums.len()), Line::default());
        self.survivors.reserve(sums.saturating_sub(self.survivors.len()));
        self.sort_by_depth(queries, levels, &record, collector);

        for (number, group) in self.order.chunks(TILE_QUERIES).enumerate() {
            let mut records = [Record::default(); TILE_QUERIES];
            let mut thresholds = [0.0; TILE_QUERIES];
            for (at, &(_, query)) in group.iter().enumerate() {
                records[at] = record(query as usize);
                thresholds[at] = collector.threshold(query as usize);
            }
            let depth = usize::from(group[0].0);
            let is_last = (number + 1) * TILE_QUERIES >= self.order.len();
            let survived = self.kernels.screen(&mut Screening {
                queries: &records[..group.len()],
                thresholds: &thresholds,
                panels: target.panels,
                allowed: target.allowed,
                next: target.next.filter(|_| is_last),
                depth,
                caution: self.caution,
                sums: &mut self.sums,
                survivors: &mut self.survivors,
            });
            self.levels_read += depth * panels * group.len();

            for (&(own_depth, query), survived) in group.iter().zip(survived) {
                let wanted = &mut self.depths[query as usize];
                let miss = survived as f32 / panels.max(1) as f32 - TARGET_SURVIVAL;
                // Few survivors say nothing about a query that went deeper than it asked to.
                if *wanted > 0.0 && (miss > 0.0 || usize::from(own_depth) == depth) {
                    *wanted = (*wanted + DEPTH_GAIN * miss).clamp(1.0, levels as f32 + 0.9);
                }
            }
            for survivors in self.survivors.chunk_by_mut(|a, b| a.query == b.query) {
                collector.collect(group[usize::from(survivors[0].query)].1 as usize, survivors);
            }
        }
    }

    /// Orders `queries` so that those in one tile want about the same depth.
    fn sort_by_depth<'r>(
        &mut self,
        queries: &[usize],
        levels: usize,
        record: impl Fn(usize) -> Record<'r>,
        collector: &impl Collector,
    ) {
        // A counting sort, in which long rows have several depths in a bucket.
        const BUCKETS: usize = 64;
        let mut starts = [0u32; BUCKETS + 1];
        let depth_of = |wanted: f32| if wanted == 0.0 { levels } else { wanted as usize };
        let bucket_of = |wanted: f32| (levels - depth_of(wanted)) / levels.div_ceil(BUCKETS);
        for &query in queries {
            if self.depths[query] == 0.0 {
                self.depths[query] = first_depth(record(query), collector.threshold(query));
            }
            starts[bucket_of(self.depths[query]) + 1] += 1;
        }
        for bucket in 1..levels.min(BUCKETS) {
            starts[bucket] += starts[bucket - 1];
        }
        self.order.resize(queries.len(), (0, 0));
        for &query in queries {
            let (wanted, start) = (self.depths[query], &mut starts[bucket_of(self.depths[query])]);
            self.order[*start as usize] = (depth_of(wanted) as u16, query as u32);
            *start += 1;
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
    let levels = query.levels.iter().take_while(|level| level.margin.powi(2) > 0.6 * room).count();
    (levels + 1).min(query.levels.len()) as f32 + 0.5
}
