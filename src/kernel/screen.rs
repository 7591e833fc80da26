//! Finds the rows whose cosine with a query might reach its bar, from their 8-bit codes.

use super::byte_lanes::ByteLanes;
use super::encode::{BLOCK_WORDS, Block, Summary, lead_words, record_len};

/// Rows in a panel.
pub const PANEL_ROWS: usize = 16;
/// Covers every rounding error in a bound and in `cosine` itself: 512 units of 2⁻²⁴.
pub const SLACK: f32 = 1.0 / (1 << 15) as f32;
/// Lines at the end of a panel, for the fields of its rows' [`Summary`].
pub const SUMMARY_LINES: usize = 5;
/// A tile is two vectors of rows, which is one panel or two, by five queries. Its ten sums hide the
/// latency of the multiplies, and leave AVX2 registers for the operands.
const TILE_VECTORS: usize = 2;
const TILE_QUERIES: usize = 5;

/// One cache line: a word of codes, or a field of the summary, for each row of a panel.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub struct Line(pub [u32; PANEL_ROWS]);

/// The summary lines, in order.
enum Field {
    Step,
    Offset,
    Error,
    Reach,
    Rest,
}

/// Writes a row's codes, plus 128, and its summary into column `row` of `panel`.
#[inline(always)]
pub fn write_row(panel: &mut [Line], row: usize, record: &[u32], summary: Summary) {
    let (code_lines, summary_lines) = panel.split_at_mut(panel.len() - SUMMARY_LINES);
    let blocks: &[Block] = record.as_chunks().0;
    for (lines, block) in code_lines.chunks_mut(BLOCK_WORDS).zip(blocks) {
        for (line, word) in lines.iter_mut().zip(block) {
            line.0[row] = word ^ 0x8080_8080;
        }
    }
    let Summary { step, offset, error, reach, rest } = summary;
    for (line, field) in summary_lines.iter_mut().zip([step, offset, error, reach, rest]) {
        line.0[row] = field.to_bits();
    }
}

/// Queries, encoded about the same centre as the rows.
#[derive(Clone, Copy)]
pub struct Queries<'a> {
    /// Words of codes in each query and row.
    pub words: usize,
    /// The blocks of each query in turn.
    pub records: &'a [u32],
    /// One for each query.
    pub summaries: &'a [Summary],
}

impl Queries<'_> {
    /// A run of the queries.
    #[inline]
    pub fn slice(self, run: core::ops::Range<usize>) -> Self {
        let len = record_len(self.words);
        let records = &self.records[run.start * len..run.end * len];
        Self { records, summaries: &self.summaries[run], ..self }
    }
}

/// Bounds on the cosines of one query with the rows of one panel.
#[derive(Clone, Copy, Default)]
pub struct Bounds {
    /// At most each row's cosine.
    pub lower: [f32; PANEL_ROWS],
    /// At least each row's cosine.
    pub upper: [f32; PANEL_ROWS],
}

/// Rows of one panel that might reach the bar of one query.
pub struct Survivors {
    /// Which query.
    pub query: usize,
    /// Which panel.
    pub panel: usize,
    /// One bit for each row that survived.
    pub rows: u16,
    /// For all the panel's rows.
    pub bounds: Bounds,
}

/// One pass of some queries over some panels.
pub struct Screening<'a> {
    /// The queries.
    pub queries: Queries<'a>,
    /// The rows: for each panel, its lines of codes and then its summary lines.
    pub panels: &'a [Line],
    /// For each panel, one bit for each row that counts.
    pub allowed: &'a [u16],
    /// What is to come of it.
    pub sink: Sink<'a>,
}

/// What a screening makes of the bounds.
pub enum Sink<'a> {
    /// Keeps all, by panel and then by query: for queries that have no bar yet.
    All(&'a mut [Bounds]),
    /// Reports the allowed rows that might reach a query's bar.
    Above {
        /// For each query, the score below which no row matters. The kernel overwrites them.
        bars: &'a mut [f32],
        /// Whether to try the lead words alone first, which pays when the bars are high.
        lead_first: bool,
        /// Takes survivors, and returns their query's new bar.
        report: &'a mut dyn FnMut(&Survivors) -> f32,
    },
}

/// Bounds the cosine of each query with each row. Returns the number of pairs of a query and a
/// panel that needed more than the lead words.
#[inline(always)]
pub fn screen<L: ByteLanes>(lanes: L, job: &mut Screening) -> usize {
    let (panel_lines, count) = (job.queries.words + SUMMARY_LINES, job.queries.summaries.len());
    if let Sink::Above { bars, .. } = &mut job.sink {
        bars.iter_mut()
            .zip(job.queries.summaries)
            .for_each(|(bar, query)| *bar = floor(*bar, query));
    }
    // A band stays in the L1 cache while every query passes, and those passes share the fetching
    // of the next.
    let stride = 64usize.div_ceil(count.div_ceil(TILE_QUERIES).max(1));
    let distance = band_panels::<L>() * panel_lines.max(64);
    let panels = job.panels.chunks_exact(panel_lines).zip(job.allowed).enumerate();
    let mut wanted =
        panels.filter(|(_, (_, allowed))| **allowed != 0).map(|(number, (lines, &allowed))| {
            let (lines, rows) = lines.split_last_chunk().expect("a panel ends with its summary");
            Panel { number, allowed, lines, rows: Summaries(rows) }
        });
    let mut needed_all = 0;
    while let Some(first) = wanted.next() {
        let second = if band_panels::<L>() > 1 { wanted.next() } else { None };
        let panels = [first, second.unwrap_or(Panel { allowed: 0, ..first })];
        let ahead = first.lines.as_ptr().wrapping_add(distance).cast();
        let mut band = Band { panels, ahead, stride, next_query: 0 };
        // The tiles fetch as many lines as they read, which leaves out the summaries.
        for _ in 0..SUMMARY_LINES {
            band.prefetch(lanes, size_of::<Line>());
        }
        needed_all += tiles::<L, TILE_QUERIES>(lanes, job, &mut band);
        needed_all += match count - band.next_query {
            0 => 0,
            1 => tiles::<L, 1>(lanes, job, &mut band),
            2 => tiles::<L, 2>(lanes, job, &mut band),
            3 => tiles::<L, 3>(lanes, job, &mut band),
            _ => tiles::<L, 4>(lanes, job, &mut band),
        };
    }
    needed_all * band_panels::<L>()
}

#[derive(Clone, Copy)]
struct Panel<'a> {
    number: usize,
    allowed: u16,
    lines: &'a [Line],
    rows: Summaries<'a>,
}

/// The panels across a tile.
struct Band<'a> {
    /// Only the first [`band_panels`] count.
    panels: [Panel<'a>; TILE_VECTORS],
    /// The next address to prefetch, which moves on by `stride` bytes for each line that is read.
    ahead: *const u8,
    stride: usize,
    next_query: usize,
}

impl Band<'_> {
    #[inline(always)]
    fn prefetch<L: ByteLanes>(&mut self, lanes: L, stride: usize) {
        for _ in 0..band_panels::<L>() {
            lanes.prefetch(self.ahead);
            self.ahead = self.ahead.wrapping_add(stride);
        }
    }
}

const fn band_panels<L: ByteLanes>() -> usize {
    TILE_VECTORS * L::WIDTH / PANEL_ROWS
}

/// Which of a band's panels holds vector `v` of a tile, and from which of its rows on.
const fn place<L: ByteLanes>(v: usize) -> (usize, usize) {
    (v * L::WIDTH / PANEL_ROWS, v * L::WIDTH % PANEL_ROWS)
}

type Dots<L> = [<L as ByteLanes>::Words; TILE_VECTORS];

/// Screens a band for `Q` queries at a time, while that many are left. Returns how many of them
/// needed all the words.
#[inline(always)]
fn tiles<L: ByteLanes, const Q: usize>(lanes: L, job: &mut Screening, band: &mut Band) -> usize {
    let (count, words) = (job.queries.summaries.len(), job.queries.words);
    let (blocks, panels) = (words.div_ceil(BLOCK_WORDS), band.panels);
    let mut records: &[Block] = &job.queries.records.as_chunks().0[band.next_query * blocks..];
    let mut needed_all = 0;
    for summaries in job.queries.summaries[band.next_query..].as_chunks::<Q>().0 {
        let mut queries = [records; Q];
        for query in &mut queries {
            (*query, records) = records.split_at(blocks);
        }
        let first = band.next_query;
        band.next_query += Q;

        if let Sink::Above { bars: floors, lead_first: true, .. } = &job.sink {
            let lead = dots(lanes, queries, lead_words(words), true, band);
            if !any_reaches::<L, Q, true>(lanes, &panels, summaries, &floors[first..][..Q], &lead) {
                continue;
            }
        }
        needed_all += Q;
        let dots = dots(lanes, queries, words, false, band);
        match &mut job.sink {
            Sink::All(all) => {
                for p in 0..band_panels::<L>() {
                    let all = &mut all[panels[p].number * count + first..][..Q];
                    for q in 0..Q {
                        all[q] = bounds(lanes, panels[p].rows, &summaries[q], &dots[q][p..]);
                    }
                }
            }
            Sink::Above { bars: floors, report, .. } => {
                let floors = &mut floors[first..][..Q];
                if !any_reaches::<L, Q, false>(lanes, &panels, summaries, floors, &dots) {
                    continue;
                }
                for q in 0..Q {
                    for p in 0..band_panels::<L>() {
                        let (Panel { number, allowed, rows, .. }, dots) =
                            (panels[p], &dots[q][p..]);
                        let reached =
                            allowed & reaching(lanes, rows, &summaries[q], floors[q], dots);
                        if reached != 0 {
                            let bounds = bounds(lanes, rows, &summaries[q], dots);
                            let found = Survivors {
                                query: first + q,
                                panel: number,
                                rows: reached,
                                bounds,
                            };
                            floors[q] = floor(report(&found), &summaries[q]);
                        }
                    }
                }
            }
        }
    }
    needed_all
}

/// The exact dot products of the first `len` words of `Q` queries with those of each row.
#[inline(always)]
fn dots<L: ByteLanes, const Q: usize>(
    lanes: L,
    queries: [&[Block]; Q],
    len: usize,
    lead: bool,
    band: &mut Band,
) -> [Dots<L>; Q] {
    let zeros = [[lanes.splat_word(0); TILE_VECTORS]; Q];
    let (mut whole, mut sums) = (zeros, zeros);
    let lines = [&band.panels[0].lines[..len], &band.panels[band_panels::<L>() - 1].lines[..len]];
    for block in 0..queries[0].len().min(len.div_ceil(BLOCK_WORDS)) {
        if L::SHORT_SUMS || block == 0 {
            for q in 0..Q {
                sums[q] = [lanes.splat_word(queries[q][block][BLOCK_WORDS + usize::from(lead)]);
                    TILE_VECTORS];
            }
        }
        let lines = [&lines[0][block * BLOCK_WORDS..], &lines[1][block * BLOCK_WORDS..]];
        for k in 0..lines[0].len().min(lines[1].len()).min(BLOCK_WORDS) {
            band.prefetch(lanes, band.stride);
            for q in 0..Q {
                let query = lanes.splat_word(queries[q][block][k]);
                for v in 0..TILE_VECTORS {
                    let (panel, row) = place::<L>(v);
                    let rows = lanes.load_codes(&lines[panel][k].0[row..]);
                    sums[q][v] = lanes.multiply_codes(rows, query, sums[q][v]);
                }
            }
        }
        if L::SHORT_SUMS {
            for q in 0..Q {
                for v in 0..TILE_VECTORS {
                    whole[q][v] = lanes.add_sums(whole[q][v], sums[q][v]);
                }
            }
        }
    }
    if L::SHORT_SUMS { whole } else { sums }
}

/// Whether any row's upper bound reaches any query's bar. If `LEAD`, the dot products are of the
/// lead words only, and the rest count for the most that they could.
#[inline(always)]
fn any_reaches<L: ByteLanes, const Q: usize, const LEAD: bool>(
    lanes: L,
    panels: &[Panel; TILE_VECTORS],
    summaries: &[Summary; Q],
    floors: &[f32],
    dots: &[Dots<L>; Q],
) -> bool {
    let mut reached = 0;
    for q in 0..Q {
        let mut most = lanes.zero();
        for v in 0..TILE_VECTORS {
            let (panel, row) = place::<L>(v);
            let rows = panels[panel].rows;
            let mut high = rows.high(lanes, row, &summaries[q], dots[q][v]);
            if LEAD {
                high = lanes.mul_add(
                    lanes.splat(summaries[q].rest),
                    rows.field(lanes, Field::Rest, row),
                    high,
                );
            }
            most = if v == 0 { high } else { lanes.max(most, high) };
        }
        reached |= lanes.at_least(most, lanes.splat(floors[q]));
    }
    reached != 0
}

/// One bit for each row of a panel whose upper bound reaches the query's bar.
#[inline(always)]
fn reaching<L: ByteLanes>(
    lanes: L,
    rows: Summaries,
    query: &Summary,
    floor: f32,
    dots: &[L::Words],
) -> u16 {
    let mut reached = 0;
    for v in 0..PANEL_ROWS / L::WIDTH {
        let row = v * L::WIDTH;
        reached |= lanes.at_least(rows.high(lanes, row, query, dots[v]), lanes.splat(floor)) << row;
    }
    reached as u16
}

/// The bar, less the terms of the upper bound that depend on the query alone.
#[inline(always)]
fn floor(bar: f32, query: &Summary) -> f32 {
    bar - (query.offset + SLACK)
}

#[inline(always)]
fn bounds<L: ByteLanes>(lanes: L, rows: Summaries, query: &Summary, dots: &[L::Words]) -> Bounds {
    let (mut lower, mut upper) = ([0.0; PANEL_ROWS], [0.0; PANEL_ROWS]);
    for v in 0..PANEL_ROWS / L::WIDTH {
        let row = v * L::WIDTH;
        let estimate =
            lanes.add(rows.estimate(lanes, row, query, dots[v]), lanes.splat(query.offset));
        let error = rows.add_error(lanes, row, query, lanes.splat(SLACK));
        lanes.store(lanes.sub(estimate, error), &mut lower[row..]);
        lanes.store(lanes.add(estimate, error), &mut upper[row..]);
    }
    Bounds { lower, upper }
}

/// A panel's summary lines. Each method works on one vector of its rows, from `row` on.
#[derive(Clone, Copy)]
struct Summaries<'a>(&'a [Line; SUMMARY_LINES]);

impl Summaries<'_> {
    #[inline(always)]
    fn field<L: ByteLanes>(self, lanes: L, field: Field, row: usize) -> L::Vector {
        lanes.load::<f32>(bytemuck::cast_slice(&self.0[field as usize].0[row..]))
    }

    /// offset(x) + step(q) × step(x) × dot
    #[inline(always)]
    fn estimate<L: ByteLanes>(
        self,
        lanes: L,
        row: usize,
        query: &Summary,
        dot: L::Words,
    ) -> L::Vector {
        let scaled = lanes.mul(lanes.to_floats(dot), self.field(lanes, Field::Step, row));
        lanes.mul_add(scaled, lanes.splat(query.step), self.field(lanes, Field::Offset, row))
    }

    /// sum + reach(q) × error(x) + error(q) × reach(x)
    #[inline(always)]
    fn add_error<L: ByteLanes>(
        self,
        lanes: L,
        row: usize,
        query: &Summary,
        sum: L::Vector,
    ) -> L::Vector {
        let sum =
            lanes.mul_add(lanes.splat(query.reach), self.field(lanes, Field::Error, row), sum);
        lanes.mul_add(lanes.splat(query.error), self.field(lanes, Field::Reach, row), sum)
    }

    /// The terms of the upper bound that depend on the row.
    #[inline(always)]
    fn high<L: ByteLanes>(self, lanes: L, row: usize, query: &Summary, dot: L::Words) -> L::Vector {
        self.add_error(lanes, row, query, self.estimate(lanes, row, query, dot))
    }
}
