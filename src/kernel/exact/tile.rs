//! Scores panels of queries against a few rows at a time.

use core::hint::black_box;
use core::ops::Range;

use super::order::{LaneRun, SPAN_STEPS, STACK_DEPTH, SumOrder};
use super::pack::{lane_lines, pack, step_len};
use super::{PANEL_QUERIES, PerQuery};
use crate::kernel::careful;
use crate::kernel::lanes::{Arithmetic, Lanes};
use crate::kernel::many::squares;
use crate::kernel::pair::cosine_from;
use crate::kernel::real::Real;
use crate::kernel::sums::is_short;
use crate::kernel::terms::{Differences, Dot, Terms};

/// The rows that are packed together. Against two vectors of queries, their sums fit the registers of
/// AVX-512, and those of half of them fit AVX2's.
const PACKED_ROWS: usize = 12;
/// No back end has more logical lanes.
const MAX_LANES: usize = 32;

type Sums<L> = [<L as Arithmetic>::Vector; 2 * PACKED_ROWS];

/// What a query and a row score.
#[derive(Clone, Copy, PartialEq)]
pub enum Score {
    Cosine,
    Dot,
    NegatedSquaredDistance,
}

/// At least one query against at least one row.
pub struct ExactJob<'a> {
    pub score: Score,
    pub queries: &'a [&'a [f32]],
    pub rows: &'a [&'a [f32]],
    /// At least [`scratch_len`] values, which start on a cache line.
    pub scratch: &'a mut [f32],
    /// For each panel, the scores of each row. Lanes without a query hold no particular value.
    pub out: &'a mut [PerQuery],
}

/// The scratch values that a job needs, in whole cache lines.
#[inline]
pub fn scratch_len(queries: usize, dim: usize) -> usize {
    let queries = queries.next_multiple_of(PANEL_QUERIES);
    queries + (queries + PANEL_QUERIES) * (dim + 2 * MAX_LANES)
}

/// Writes the scores, and returns whether none is NaN.
#[inline(always)]
pub fn exact_scores<L: Lanes>(lanes: L, job: &mut ExactJob) -> bool {
    const { assert!(step_len::<L>() <= MAX_LANES) };
    let (score, dim, count) = (job.score, job.rows[0].len(), job.rows.len());
    let runs = &SumOrder {
        dim,
        logical_lanes: step_len::<L>(),
        lane_lines: lane_lines(dim, step_len::<L>()),
        narrow_lanes: L::WIDTH.min(8),
        halved: !is_short::<L>(dim),
        in_fours: score == Score::Cosine,
    }
    .runs();
    let (lines, panel_count) = (
        lane_lines(dim, step_len::<L>()) * step_len::<L>(),
        job.queries.len().div_ceil(PANEL_QUERIES),
    );
    let (query_squares, rest) = job.scratch.as_chunks_mut().0.split_at_mut(panel_count);
    let (packed_rows, panels) = rest[..(1 + panel_count) * lines].split_at_mut(lines);
    let mut all_safe = true;
    for (panel, queries) in job.queries.chunks(PANEL_QUERIES).enumerate() {
        if score == Score::Cosine {
            all_safe &= safe_squares(lanes, queries, &mut query_squares[panel]);
        }
        pack(lanes, queries, &mut panels[panel * lines..][..lines]);
    }

    let (mut stack, mut row_squares) = ([[lanes.zero(); _]; STACK_DEPTH], [0.0; _]);
    for (rows, first) in job.rows.chunks(PACKED_ROWS).zip((0..).step_by(PACKED_ROWS)) {
        if score == Score::Cosine {
            all_safe &= safe_squares(lanes, rows, &mut row_squares);
        }
        pack(lanes, rows, packed_rows);
        let out = &mut job.out[first..];
        let tiles = Tiles { runs, panels, rows: packed_rows, row_count: rows.len(), stride: count };
        match score {
            Score::NegatedSquaredDistance => tiles.sum(lanes, Differences, &mut stack, out),
            _ => tiles.sum(lanes, Dot, &mut stack, out),
        }
        for (panel, query_squares) in query_squares.iter().enumerate() {
            let sums = &mut out[panel * count..][..rows.len()];
            match score {
                Score::Cosine => to_cosines(sums, query_squares, &row_squares),
                Score::Dot => all_safe &= keep_safe(sums.as_flattened_mut(), 1.0),
                _ => all_safe &= keep_safe(sums.as_flattened_mut(), -1.0),
            }
        }
    }
    all_safe || careful_scores(lanes, job)
}

/// Computes the scores that were left as NaN because a sum was out of the safe range, as the pair function
/// does then. Returns whether none is NaN after that.
#[inline(never)]
fn careful_scores<L: Lanes>(lanes: L, job: &mut ExactJob) -> bool {
    let mut all_finite = true;
    let panels = job.queries.chunks(PANEL_QUERIES).zip(job.out.chunks_mut(job.rows.len()));
    for (queries, scores) in panels {
        for (row, scores) in job.rows.iter().zip(scores) {
            for (query, score) in queries.iter().zip(scores).filter(|(_, score)| score.is_nan()) {
                *score = match job.score {
                    Score::Cosine => careful::cosine(lanes, query, row),
                    Score::Dot => careful::sum(lanes, Dot, query, row),
                    _ => 0.0 - careful::sum(lanes, Differences, query, row),
                };
                all_finite &= !score.is_nan();
            }
        }
    }
    all_finite
}

/// Writes the sum of the squares of each of `vectors`, as [`keep_safe`] leaves it.
#[inline(always)]
fn safe_squares<L: Lanes>(lanes: L, vectors: &[&[f32]], out: &mut PerQuery) -> bool {
    *out = [1.0; _];
    squares(lanes, vectors, out);
    keep_safe(out, 1.0)
}

/// Multiplies `sums` by `sign`, and turns those out of the safe range into NaN. Returns whether there
/// were none.
#[inline(always)]
fn keep_safe(sums: &mut [f32], sign: f32) -> bool {
    // `black_box` keeps the compiler from making masked stores of a multiplication by 1 on AVX2.
    let (sign, mut all_safe) = (black_box(sign), true);
    for sum in sums {
        let is_safe = sum.abs().in_safe_range();
        *sum *= if is_safe { sign } else { f32::NAN };
        all_safe &= is_safe;
    }
    all_safe
}

#[inline(always)]
fn to_cosines(dots: &mut [PerQuery], query_squares: &PerQuery, row_squares: &[f32]) {
    let query_squares = *query_squares;
    for (dots, &row_squares) in dots.iter_mut().zip(row_squares) {
        // `black_box` keeps the compiler from vectorising across rows, with gathers.
        for (dot, &query_squares) in black_box(dots).iter_mut().zip(&query_squares) {
            *dot = cosine_from(*dot, query_squares, row_squares);
        }
    }
}

/// All panels against the packed rows.
#[derive(Clone, Copy)]
struct Tiles<'a> {
    runs: &'a [LaneRun],
    panels: &'a [PerQuery],
    rows: &'a [PerQuery],
    row_count: usize,
    /// The distance in the output from one panel to the next.
    stride: usize,
}

impl Tiles<'_> {
    /// Writes the sums of `terms`.
    #[inline(always)]
    fn sum<L: Lanes>(
        self,
        lanes: L,
        terms: impl Terms<L, 1>,
        stack: &mut [Sums<L>; STACK_DEPTH],
        out: &mut [PerQuery],
    ) {
        let queries = self.panels.len() / self.rows.len() * PANEL_QUERIES;
        for query in (0..queries).step_by(2 * L::WIDTH) {
            if const { L::WIDTH < PANEL_QUERIES } {
                const HALF: usize = PACKED_ROWS / 2;
                for row in (0..self.row_count).step_by(HALF) {
                    self.tile::<L, 2, HALF>(lanes, terms, (query, row), stack, out);
                }
            } else if query + PANEL_QUERIES < queries {
                self.tile::<L, 2, PACKED_ROWS>(lanes, terms, (query, 0), stack, out);
            } else {
                self.tile::<L, 1, PACKED_ROWS>(lanes, terms, (query, 0), stack, out);
            }
        }
    }

    /// Sums `V` vectors of queries from `query` on against `R` rows from `row` on.
    #[inline(always)]
    fn tile<L: Lanes, const V: usize, const R: usize>(
        self,
        lanes: L,
        terms: impl Terms<L, 1>,
        (query, row): (usize, usize),
        stack: &mut [Sums<L>; STACK_DEPTH],
        out: &mut [PerQuery],
    ) {
        let (lines, row) = (self.rows.len(), row.min(PACKED_ROWS - R));
        let panel_of = |v: usize| (query + v * L::WIDTH) / PANEL_QUERIES;
        let lane_of = |v: usize| (query / L::WIDTH + v) % (PANEL_QUERIES / L::WIDTH) * L::WIDTH;
        let panels = [&self.panels[panel_of(0) * lines..], &self.panels[panel_of(V - 1) * lines..]];
        let (mut depth, mut spans) = (0, [Vec::new(), Vec::new()]);
        for run in self.runs {
            let mut sums = [lanes.zero(); 2 * PACKED_ROWS];
            let queries = panels[0][run.lines.clone()].iter().zip(&panels[1][run.lines.clone()]);
            for (queries, rows) in queries.zip(&self.rows[run.lines.clone()]) {
                let queries = [
                    lanes.load(&queries.0[lane_of(0)..]),
                    lanes.load(&queries.1[lane_of(V - 1)..]),
                ];
                for r in 0..R {
                    let row = lanes.splat(rows[row + r]);
                    for v in 0..V {
                        [sums[r * V + v]] = terms.add(lanes, queries[v], row, [sums[r * V + v]]);
                    }
                }
            }
            for _ in 0..run.additions {
                depth -= 1;
                for n in 0..R * V {
                    sums[n] = lanes.add(stack[depth][n], sums[n]);
                }
            }
            stack[depth][..R * V].copy_from_slice(&sums[..R * V]);
            if !run.ends_span {
                depth += 1;
                continue;
            }
            for v in 0..V {
                let out = &mut out[panel_of(v) * self.stride..][row..self.row_count];
                for (out, r) in out.iter_mut().zip(0..R) {
                    lanes.store(stack[0][r * V + v], &mut out[lane_of(v)..]);
                }
                if lines > SPAN_STEPS * step_len::<L>() {
                    let count = out.len().min(R);
                    add_span(&mut spans[v], lane_of(v)..lane_of(v) + L::WIDTH, &mut out[..count]);
                }
            }
        }
    }
}

/// Adds the sums of these `queries` in `out` to those of the earlier spans, in `f64`, and replaces
/// them with the result.
#[inline(never)]
fn add_span(spans: &mut Vec<PerQuery<f64>>, queries: Range<usize>, out: &mut [PerQuery]) {
    spans.resize(out.len(), [0.0; PANEL_QUERIES]);
    for (spans, out) in spans.iter_mut().zip(out) {
        for q in queries.clone() {
            spans[q] += f64::from(out[q]);
            out[q] = spans[q] as f32;
        }
    }
}
