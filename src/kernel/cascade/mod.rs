//! The cascade: finds the rows that might reach a query's threshold, reading as few levels of their
//! codes as it can.
//!
//! A register [`tile`] multiplies the first few levels of all rows with a few queries at a time. Each
//! pair of a query and a panel that survives is then [`deepen`]ed a level at a time, until its
//! [`bounds`] rule it out or its levels are used up. A single query waits for memory and not for
//! products, so it goes through a [`pipeline`] instead, which tests after every level.

mod bounds;
mod deepen;
pub mod pipeline;
mod tile;
mod warm_up;

use self::tile::{Band, Tile};
use super::byte_lanes::ByteLanes;
use super::codes::{BAND_PANELS, Line, PANEL_ROWS, Panels, Record, set_bits};

/// Queries in a tile. With two vectors of rows, its ten sums leave AVX2 registers for the operands.
const TILE_QUERIES: usize = 5;
/// The most panels that one call takes.
pub const MAX_PANELS: usize = 64;
/// The tiles that work on a band while it is in the L1 cache, and share the fetching of the next.
const TILES_AT_ONCE: usize = 4;
/// The pairs that are deepened together. Many keep the CPU busy while each waits for its own level,
/// and these still fit the L1 cache.
const DEEPENED_AT_ONCE: usize = 256;

/// The rows to screen.
#[derive(Clone, Copy)]
pub struct Target<'a> {
    pub panels: Panels<'a>,
    /// For each panel, one bit for each row that counts.
    pub allowed: &'a [u16; MAX_PANELS],
    /// The panels that will be screened next, to be prefetched.
    pub next: Option<Panels<'a>>,
}

/// One query of a screen.
#[derive(Clone, Copy, Default)]
pub struct Query<'a> {
    /// What the caller knows it by.
    pub number: usize,
    pub record: Record<'a>,
    /// The threshold in the units of the codes, less the query's offset.
    adjusted_threshold: f32,
    /// If not 0, the threshold may rise to a lower bound that this many allowed rows reach.
    pub rank: usize,
    /// Afterwards, the threshold that it rose to, if any. It is no more proven than a lower bound is.
    pub guess: f32,
    /// The levels that its tile should cover.
    pub wanted_depth: usize,
    /// Afterwards, the levels that it did cover.
    pub depth: usize,
    /// Afterwards, the panels that survived its tile.
    pub survivors: usize,
}

impl<'a> Query<'a> {
    /// A query to which no score below `threshold` matters.
    #[inline(always)]
    pub fn new(number: usize, record: Record<'a>, threshold: f32, depth: usize) -> Self {
        let adjusted_threshold = threshold / record.scale - record.offset;
        let guess = f32::NEG_INFINITY;
        Self { number, record, adjusted_threshold, guess, wanted_depth: depth, ..Self::default() }
    }

    #[inline(always)]
    fn guess_threshold(&mut self, guess: f32) {
        let adjusted_threshold = Self::new(self.number, self.record, guess, 0).adjusted_threshold;
        if adjusted_threshold > self.adjusted_threshold {
            (self.guess, self.adjusted_threshold) = (guess, adjusted_threshold);
        }
    }
}

/// The rows of one panel that might reach the threshold of one query.
#[derive(Clone, Copy)]
pub struct Survivors {
    /// Which of the call's queries.
    pub query: u16,
    pub panel: u16,
    /// One bit for each row that survived.
    pub rows: u16,
    /// At least each row's score.
    pub upper: [f32; PANEL_ROWS],
    /// Almost surely at most each row's score. Nothing proves that, so what follows from it is checked.
    pub lower: [f32; PANEL_ROWS],
}

/// Some queries against some panels.
pub struct Screening<'a, 'r> {
    /// At most 65,536, deepest first.
    pub queries: &'a mut [Query<'r>],
    /// How many of them earlier calls have screened.
    pub done: usize,
    pub target: Target<'a>,
    /// One bit for each panel that has an allowed row.
    pub wanted: u64,
    /// The share of a margin by which a lower bound lies under the estimate.
    pub lower_bound_share: f32,
    pub scratch: &'a mut Scratch,
    /// Receives the result, with each query's panels together and in order.
    pub survivors: &'a mut Vec<Survivors>,
}

/// Memory that one call leaves to the next.
#[derive(Default)]
pub struct Scratch {
    tiles: [Tile; TILES_AT_ONCE],
    pairs: deepen::Pairs,
    groups: Vec<Line>,
}

/// Screens the panels for some of the queries from `job.done` on, and moves that past them.
#[inline(always)]
pub fn screen<L: ByteLanes>(lanes: L, job: &mut Screening) {
    job.scratch.pairs.clear();
    while job.done < job.queries.len() && job.scratch.pairs.len() < DEEPENED_AT_ONCE {
        run_tiles(lanes, job);
    }
    let pairs = &mut job.scratch.pairs;
    pairs.deepen(lanes, job.queries, &job.target);
    pairs.report(lanes, job.queries, &job.target, job.lower_bound_share, job.survivors);
}

/// Runs the next few tiles over all wanted bands, and lists the pairs that survive them.
#[inline(always)]
fn run_tiles<L: ByteLanes>(lanes: L, job: &mut Screening) {
    let (Scratch { tiles, pairs, groups }, Target { panels, allowed, next }) =
        (&mut *job.scratch, job.target);
    let (done, left) = (job.done, job.queries.len() - job.done);
    let count = left.div_ceil(TILE_QUERIES).min(TILES_AT_ONCE);
    // The first tile is the one that is not full, since the deepest query is often far deeper.
    let start = |tile: usize| {
        done + (tile * TILE_QUERIES).saturating_sub(left.next_multiple_of(TILE_QUERIES) - left)
    };
    let mut depths = [0; TILES_AT_ONCE + 1];
    for tile in (0..count).rev() {
        depths[tile] = depths[tile + 1].max(job.queries[start(tile)].wanted_depth);
    }
    for (number, tile) in tiles[..count].iter_mut().enumerate() {
        let queries = &job.queries[start(number)..start(number + 1)];
        tile.pack::<L>(queries, number, &depths[..count], panels.shape);
    }
    job.done = start(count);

    let last = (next.filter(|_| job.done == job.queries.len()).unwrap_or(panels), 0);
    let mut terms = [[panels.terms(0); 2]; TILES_AT_ONCE];
    for (terms, depth) in terms.iter_mut().zip(&depths[..count]) {
        *terms = [panels.terms(depth - 1), last.0.terms(depth - 1)];
    }
    let first_of = |wanted: u64| wanted.trailing_zeros() as usize / BAND_PANELS * BAND_PANELS;
    let mut wanted = job.wanted;
    while wanted != 0 {
        let first = first_of(wanted);
        wanted &= !(((1 << BAND_PANELS) - 1) << first);
        let next = if wanted == 0 { last } else { (panels, first_of(wanted)) };
        let starts = [(panels, first), next].map(|(Panels { shape, lines }, first)| {
            lines.as_ptr().wrapping_add(shape.codes(0, first, 0))
        });
        for (tile, &[terms, last_terms]) in tiles[..count].iter_mut().zip(&terms) {
            if wanted == 0 { last_terms } else { terms }.prefetch_band(lanes, next.1);
            tile.run(lanes, &Band { panels, allowed, first, terms, starts });
        }
    }

    for (number, tile) in tiles[..count].iter().enumerate() {
        for (q, at) in (start(number)..start(number + 1)).enumerate() {
            let (query, depth, mut survivors) =
                (&mut job.queries[at], depths[number], tile.survivors[q]);
            (query.depth, query.survivors) = (depth, survivors.count_ones() as usize);
            if depth == panels.shape.levels && warm_up::may_pay(query, survivors, job.wanted) {
                survivors = warm_up::warm_up(
                    lanes,
                    query,
                    (tile, q),
                    &job.target,
                    job.lower_bound_share,
                    groups,
                );
            }
            for panel in set_bits(survivors) {
                pairs.push(at, panel, depth, tile.sums[panel][q]);
            }
        }
    }
}

/// The vectors across a panel.
const fn panel_vectors<L: ByteLanes>() -> usize {
    PANEL_ROWS / L::WIDTH
}
