//! The cascade: finds the rows that might reach a query's threshold, reading as few levels of their
//! codes as it can.
//!
//! A register tile multiplies the first few levels of all rows with a few queries. Each pair of a
//! query and a panel that survives then gets one more level at a time, until it is ruled out.

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use super::byte_lanes::ByteLanes;
use super::codes::{LEVEL_WORDS, Line, PANEL_ROWS, Panels, Record, SHORT_SUM_LEVELS, words};

/// Queries in a tile. With two vectors of rows, its ten sums leave AVX2 registers for the operands.
pub const TILE_QUERIES: usize = 5;
/// The most panels that one call takes.
pub const MAX_PANELS: usize = 64;
const MAX_TILE_VECTORS: usize = 4;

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

/// A few queries against some panels.
pub struct Screening<'a> {
    /// At most [`TILE_QUERIES`].
    pub queries: &'a [Record<'a>],
    /// For each query, the score below which no row matters.
    pub thresholds: &'a [f32],
    pub panels: Panels<'a>,
    /// For each panel, one bit for each row that counts.
    pub allowed: &'a [u16],
    /// The panels that will be read next, to be prefetched.
    pub next: Option<Panels<'a>>,
    /// The levels that the tile covers: at least one.
    pub depth: usize,
    /// The share of a margin by which a lower bound lies under the estimate.
    pub caution: f32,
    /// Scratch space: a line for each pair of a query and a panel.
    pub sums: &'a mut [Line],
    /// Receives the result, by query and then by panel.
    pub survivors: &'a mut Vec<Survivors>,
}

/// Pairs of a query and a panel, each as `query * MAX_PANELS + panel`, ascending.
struct Pending {
    pairs: [u16; TILE_QUERIES * MAX_PANELS],
    len: usize,
}

/// A query's terms of the test after one level.
#[derive(Clone, Copy, Default)]
struct Test {
    step: f32,
    margin: f32,
    /// The threshold in the units of the codes, less the query's offset.
    adjusted_threshold: f32,
}

/// The rows' terms of the test after one level, each with a line for every panel.
#[derive(Clone, Copy)]
struct RowTerms<'a> {
    steps: &'a [Line],
    offsets: &'a [Line],
    margins: &'a [Line],
}

/// Screens the panels, and returns for each query how many of them survived the tile.
#[inline(always)]
pub fn screen<L: ByteLanes>(lanes: L, job: &mut Screening) -> [usize; TILE_QUERIES] {
    let mut tests = [Test::default(); TILE_QUERIES];
    for ((test, query), threshold) in tests.iter_mut().zip(job.queries).zip(job.thresholds) {
        *test = Test {
            step: query.step,
            margin: query.levels[job.depth - 1].margin,
            adjusted_threshold: threshold / query.scale - query.offset,
        };
    }
    let reached = match job.queries.len() {
        1 => tiles::<L, 1>(lanes, job, &tests),
        2 => tiles::<L, 2>(lanes, job, &tests),
        3 => tiles::<L, 3>(lanes, job, &tests),
        4 => tiles::<L, 4>(lanes, job, &tests),
        _ => tiles::<L, TILE_QUERIES>(lanes, job, &tests),
    };

    let mut pending = Pending { pairs: [0; _], len: 0 };
    for (query, mut panels) in reached.into_iter().enumerate() {
        while panels != 0 {
            pending.pairs[pending.len] =
                (query * MAX_PANELS) as u16 + panels.trailing_zeros() as u16;
            pending.len += 1;
            panels &= panels - 1;
        }
    }
    for level in job.depth..job.panels.shape.levels() {
        if pending.len == 0 {
            break;
        }
        for (test, query) in tests.iter_mut().zip(job.queries) {
            test.margin = query.levels[level].margin;
        }
        match job.panels.shape.width(level) {
            LEVEL_WORDS => add_level(lanes, job, &tests, level, LEVEL_WORDS, &mut pending),
            width => add_level(lanes, job, &tests, level, width, &mut pending),
        }
    }
    report(lanes, job, &tests, &pending);
    reached.map(|panels| panels.count_ones() as usize)
}

/// Vectors across a tile: one panel, or four where there are 32 registers of 16 lanes.
const fn tile_vectors<L: ByteLanes>() -> usize {
    if L::WIDTH == PANEL_ROWS { MAX_TILE_VECTORS } else { PANEL_ROWS / L::WIDTH }
}

const fn panel_vectors<L: ByteLanes>() -> usize {
    PANEL_ROWS / L::WIDTH
}

const fn tile_panels<L: ByteLanes>() -> usize {
    tile_vectors::<L>() / panel_vectors::<L>()
}

/// Runs the tile over every panel that has an allowed row, and keeps its sums. Returns for each
/// query one bit for each panel in which an allowed row survived.
#[inline(always)]
fn tiles<L: ByteLanes, const Q: usize>(
    lanes: L,
    job: &mut Screening,
    tests: &[Test; TILE_QUERIES],
) -> [u64; TILE_QUERIES] {
    let count = job.allowed.len();
    let terms = RowTerms::new(job.panels, job.depth - 1, count);
    let mut rows_reached = [[0u16; MAX_PANELS]; Q];
    let mut wanted = nonzero(job.allowed);
    while wanted != 0 {
        // The last panel is repeated if too few are left.
        let mut band = [wanted.trailing_zeros() as usize; MAX_TILE_VECTORS];
        for p in 0..tile_panels::<L>() {
            band[p] = if wanted == 0 { band[0] } else { wanted.trailing_zeros() as usize };
            wanted &= wanted.wrapping_sub(1);
        }
        let ahead = match job.next {
            Some(next) if wanted == 0 => (next, 0),
            _ => (job.panels, (wanted.trailing_zeros() as usize).min(count - 1)),
        };
        prefetch_terms(lanes, ahead, job.depth - 1);
        let dots = tile::<L, Q>(lanes, job, band, ahead);
        for p in 0..tile_panels::<L>() {
            for q in 0..Q {
                let dots = &dots[q][p * panel_vectors::<L>()..][..panel_vectors::<L>()];
                cast_slice_mut(&mut job.sums[q * count + band[p]..][..1]).copy_from_slice(dots);
                rows_reached[q][band[p] % MAX_PANELS] =
                    terms.reaching(lanes, band[p], &tests[q], dots) & job.allowed[band[p]];
            }
        }
    }
    let mut reached = [0; TILE_QUERIES];
    for q in 0..Q {
        reached[q] = nonzero(&rows_reached[q][..count.next_multiple_of(16)]);
    }
    reached
}

/// The exact dot products of the first `job.depth` levels of `Q` queries and a band of panels. The
/// same levels of the band at `ahead` are prefetched meanwhile.
#[inline(always)]
fn tile<L: ByteLanes, const Q: usize>(
    lanes: L,
    job: &Screening,
    band: [usize; MAX_TILE_VECTORS],
    (ahead, ahead_panel): (Panels, usize),
) -> [[L::Words; MAX_TILE_VECTORS]; Q] {
    let (shape, queries) = (job.panels.shape, &job.queries[..Q]);
    let zeros = [[L::Words::zeroed(); MAX_TILE_VECTORS]; Q];
    let (mut dots, mut sums) = (zeros, zeros);
    let mut level = 0;
    while level < job.depth {
        let end = if L::SHORT_SUMS { job.depth.min(level + SHORT_SUM_LEVELS) } else { job.depth };
        for q in 0..Q {
            sums[q] = [lanes.splat_word(queries[q].levels[end - 1].run_start); _];
        }
        while level < end {
            let (width, codes) = (shape.width(level), &job.panels.lines[shape.codes(level)..]);
            let mut lines = [codes; MAX_TILE_VECTORS];
            for p in 0..tile_panels::<L>() {
                lines[p] = &codes[band[p] * width..][..width];
            }
            let mut query_words = [&queries[0].levels[level].words; Q];
            for q in 1..Q {
                query_words[q] = &queries[q].levels[level].words;
            }
            let mut next = address(ahead, ahead.shape.codes(level) + ahead_panel * width);
            for k in 0..width {
                for _ in 0..tile_panels::<L>() {
                    lanes.prefetch(next);
                    next = next.wrapping_add(1);
                }
                for q in 0..Q {
                    let query = lanes.splat_word(query_words[q][k]);
                    for v in 0..tile_vectors::<L>() {
                        let line = words(&lines[v / panel_vectors::<L>()][k]);
                        let rows = lanes.load_codes(&line[v % panel_vectors::<L>() * L::WIDTH..]);
                        sums[q][v] = lanes.multiply_codes(rows, query, sums[q][v]);
                    }
                }
            }
            level += 1;
        }
        for q in 0..Q {
            for v in 0..tile_vectors::<L>() {
                dots[q][v] = lanes.add_sums(dots[q][v], sums[q][v]);
            }
        }
        if !L::SHORT_SUMS {
            break;
        }
    }
    dots
}

/// Adds `level`, which has `width` words, to the sums of the pending pairs, and drops those that no
/// longer reach their threshold.
#[inline(always)]
fn add_level<L: ByteLanes>(
    lanes: L,
    job: &mut Screening,
    tests: &[Test; TILE_QUERIES],
    level: usize,
    width: usize,
    pending: &mut Pending,
) {
    let count = job.allowed.len();
    let terms = RowTerms::new(job.panels, level, count);
    let codes = &job.panels.lines[job.panels.shape.codes(level)..][..count * width];
    let mut kept = 0;
    // The verdicts gather in a register first. Moving each pair as it is judged would make the
    // address of a store wait for a comparison, and hold up the loads of the next pair.
    for first in (0..pending.len).step_by(64) {
        let mut survived = 0u64;
        for (bit, &pair) in pending.pairs[first..pending.len.min(first + 64)].iter().enumerate() {
            let (q, panel) = (usize::from(pair) / MAX_PANELS, usize::from(pair) % MAX_PANELS);
            let (query, lines) = (&job.queries[q].levels[level], &codes[panel * width..][..width]);
            let dots: &mut [L::Words] = cast_slice_mut(&mut job.sums[q * count + panel..][..1]);
            for v in 0..panel_vectors::<L>() {
                let mut sums = lanes.splat_word(query.start);
                for k in 0..width {
                    let rows = lanes.load_codes(&words(&lines[k])[v * L::WIDTH..]);
                    sums = lanes.multiply_codes(rows, lanes.splat_word(query.words[k]), sums);
                }
                dots[v] = lanes.add_sums(dots[v], sums);
            }
            let rows = terms.reaching(lanes, panel, &tests[q], dots) & job.allowed[panel];
            survived |= u64::from(rows != 0) << bit;
        }
        while survived != 0 {
            pending.pairs[kept] = pending.pairs[first + survived.trailing_zeros() as usize];
            kept += 1;
            survived &= survived - 1;
        }
    }
    pending.len = kept;
}

/// Writes the bounds of the pairs that survived every level.
#[inline(always)]
fn report<L: ByteLanes>(
    lanes: L,
    job: &mut Screening,
    tests: &[Test; TILE_QUERIES],
    pending: &Pending,
) {
    let count = job.allowed.len();
    let terms = RowTerms::new(job.panels, job.panels.shape.levels() - 1, count);
    job.survivors.clear();
    for &pair in &pending.pairs[..pending.len] {
        let (q, panel) = (usize::from(pair) / MAX_PANELS, usize::from(pair) % MAX_PANELS);
        let (query, dots) = (&job.queries[q], cast_slice(&job.sums[q * count + panel..][..1]));
        let (mut upper, mut lower) = ([0.0; PANEL_ROWS], [0.0; PANEL_ROWS]);
        for v in 0..panel_vectors::<L>() {
            let estimate = terms.estimate(lanes, panel, v, query.step, dots[v]);
            let estimate = lanes.add(estimate, lanes.splat(query.offset));
            for (share, out) in [(1.0, &mut upper), (-job.caution, &mut lower)] {
                let margin = lanes.splat(share * tests[q].margin);
                let bound =
                    lanes.mul_add(margin, floats(lanes, &terms.margins[panel], v), estimate);
                lanes.store(lanes.mul(bound, lanes.splat(query.scale)), &mut out[v * L::WIDTH..]);
            }
        }
        let rows = terms.reaching(lanes, panel, &tests[q], dots) & job.allowed[panel];
        job.survivors.push(Survivors { query: q as u16, panel: panel as u16, rows, upper, lower });
    }
}

impl<'a> RowTerms<'a> {
    #[inline(always)]
    fn new(Panels { shape, lines }: Panels<'a>, level: usize, panels: usize) -> Self {
        Self {
            steps: &lines[shape.steps()..][..panels],
            offsets: &lines[shape.offsets()..][..panels],
            margins: &lines[shape.margins(level)..][..panels],
        }
    }

    /// offset(x) + step(q) × step(x) × dot, for vector `v` of a panel.
    #[inline(always)]
    fn estimate<L: ByteLanes>(
        self,
        lanes: L,
        panel: usize,
        v: usize,
        step: f32,
        dots: L::Words,
    ) -> L::Vector {
        let scaled = lanes.mul(lanes.to_floats(dots), floats(lanes, &self.steps[panel], v));
        lanes.mul_add(scaled, lanes.splat(step), floats(lanes, &self.offsets[panel], v))
    }

    /// One bit for each row of a panel whose upper bound reaches the query's threshold.
    #[inline(always)]
    fn reaching<L: ByteLanes>(self, lanes: L, panel: usize, test: &Test, dots: &[L::Words]) -> u16 {
        let mut reached = 0;
        for v in 0..panel_vectors::<L>() {
            let estimate = self.estimate(lanes, panel, v, test.step, dots[v]);
            let margins = floats(lanes, &self.margins[panel], v);
            let upper = lanes.mul_add(lanes.splat(test.margin), margins, estimate);
            reached |=
                lanes.at_least(upper, lanes.splat(test.adjusted_threshold)) << (v * L::WIDTH);
        }
        reached as u16
    }
}

/// Vector `v` of a line of floats.
#[inline(always)]
fn floats<L: ByteLanes>(lanes: L, line: &Line, v: usize) -> L::Vector {
    lanes.load::<f32>(cast_slice(&words(line)[v * L::WIDTH..]))
}

/// Starts to fetch the rows' terms for a band.
#[inline(always)]
fn prefetch_terms<L: ByteLanes>(lanes: L, (panels, first): (Panels, usize), level: usize) {
    for part in [panels.shape.steps(), panels.shape.offsets(), panels.shape.margins(level)] {
        for p in 0..tile_panels::<L>() {
            lanes.prefetch(address(panels, part + first + p));
        }
    }
}

/// The address of a line, which need not exist.
#[inline(always)]
fn address(panels: Panels, line: usize) -> *const Line {
    panels.lines.as_ptr().wrapping_add(line)
}

/// One bit for each of at most 64 `masks` that is not zero.
#[inline(always)]
fn nonzero(masks: &[u16]) -> u64 {
    let (chunks, rest) = masks.as_chunks::<16>();
    let mut bits = 0;
    for (number, &chunk) in chunks.iter().enumerate() {
        let zeros = bytemuck::cast::<_, wide::i16x16>(chunk).simd_eq(wide::i16x16::ZERO);
        bits |= u64::from(!zeros.to_bitmask() as u16) << (16 * number);
    }
    for (number, &mask) in rest.iter().enumerate() {
        bits |= u64::from(mask != 0) << (16 * chunks.len() + number);
    }
    bits
}
