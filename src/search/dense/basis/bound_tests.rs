//! The bounds that screening rests on, checked on every pair of a query and a row.
//!
//! A search goes wrong only when a bound fails for a row near the threshold, so hits alone would
//! seldom show a fault. Each check is also run with its bound shrunk, to show that it would notice.

use std::sync::Arc;

use super::{Axes, Basis, Encoder, Records, Role, Sampler, axes, interleave};
use crate::data::{Kind, steep};
use crate::kernel::cascade::pipeline::Pipeline;
use crate::kernel::cascade::{Query, Scratch, Screening, Survivors, Target};
use crate::kernel::codes::{
    BAND_ROWS, LEVEL_DIMS, Level, Line, PANEL_ROWS, Panels, Record, SHORT_SUM_LEVELS,
};
use crate::search::dense::storage::{External, RowStore, Slots};
use crate::{Backend, Context, Metric, Rows};

const METRICS: [Metric; 3] = [Metric::Cosine, Metric::Dot, Metric::SquaredEuclidean];
/// A whole panel, part of one, and two that are all padding.
const ROWS: usize = if cfg!(emulated) { 4 } else { 21 };
/// The rows are laid out after this many others, so that they start in the second band.
const EARLIER_ROWS: usize = BAND_ROWS;
/// A whole tile, and part of one.
const QUERIES: usize = if cfg!(emulated) { 6 } else { 8 };
const DIMS: &[usize] = if cfg!(emulated) {
    &[3, 70]
} else {
    &[1, 2, 3, 4, 13, 32, 64, 100, 127, 128, 129, 344, 384, 1537, 65_536]
};
/// The dimensions that a rank-deficient sample spans.
const RANK: usize = 5;

/// Rows and queries, encoded in one basis.
struct Case<'a> {
    encoder: Encoder,
    basis: Arc<Basis>,
    rows: Records,
    queries: Records,
    /// For each row, its score with each query. Higher is better.
    scores: &'a [Vec<f32>],
    name: String,
}

/// An encoder for each back end that screens.
fn encoders(metric: Metric, dim: usize) -> Vec<Encoder> {
    let all = Vec::from_iter(Backend::available().filter_map(|b| Encoder::new(b, metric, dim)));
    assert!(!all.is_empty(), "this CPU does not screen, so there is nothing to check");
    all
}

/// The basis of `values`, with this many axes if that is possible.
fn fit(encoder: Encoder, values: &[f32], axes: Option<usize>) -> Basis {
    let (rows, context) = (Rows::new(values, encoder.dim).unwrap(), Context::from(encoder.backend));
    let store = RowStore::over(External::Borrowed(rows), None, rows.len());
    let positions = Vec::from_iter(0..rows.len());
    let sampler = Sampler::new(encoder, &store, &positions).unwrap();
    let sample = sampler.draw(rows.len(), context).unwrap();
    let axes =
        axes.and_then(|count| Axes::fit([sample.rows(); 2], count, context, &|| Ok(())).unwrap());
    let step = encoder.relative_step(axes.as_ref(), sample.rows()).unwrap();
    Basis::new(sampler.mean, axes, sampler.typical_norm, step)
}

/// `values` with zeros in the first [`RANK`] dimensions if `is_outside`, or else in all the others.
fn confined(mut values: Vec<f32>, dim: usize, is_outside: bool) -> Vec<f32> {
    let zeroed = values.iter_mut().enumerate().filter(|(at, _)| (at % dim < RANK) == is_outside);
    zeroed.for_each(|(_, value)| *value = 0.0);
    values
}

/// Bases with axes that were fitted to other rows than those to be encoded.
fn foreign_bases(encoder: Encoder) -> Vec<(&'static str, Arc<Basis>)> {
    let dim = encoder.dim;
    if !(64..=1537).contains(&dim) {
        return Vec::new();
    }
    let (count, few) =
        (if dim > 384 { 96 } else { dim }, dim.min(128) / 2 / LEVEL_DIMS * LEVEL_DIMS);
    let (whole, deficient) = (steep(2 * count, dim, 1), confined(steep(count, dim, 1), dim, false));
    let mut skewed = fit(encoder, &whole, Some(count));
    let Axes { values, distortion, .. } = skewed.axes.as_mut().unwrap();
    values[..LEVEL_DIMS * dim].iter_mut().for_each(|value| *value *= 1.1);
    *distortion = axes::distortion(Rows::new(values, dim).unwrap(), Context::new()).unwrap();
    let bases = [
        ("steep axes", fit(encoder, &whole, Some(count))),
        ("a few axes", fit(encoder, &whole, Some(few))),
        ("rank-deficient axes", fit(encoder, &deficient, Some(count))),
        ("skewed axes", skewed),
    ];
    assert!(bases.iter().all(|(_, basis)| basis.axes.is_some()), "any variance gives axes");
    bases.into_iter().map(|(name, basis)| (name, basis.into())).collect()
}

/// Every kind of rows, with a name and queries.
fn inputs(dim: usize) -> Vec<(String, Vec<f32>, Vec<f32>)> {
    let count = if dim > 2000 { 2 } else { ROWS };
    let with_queries = |name: &str, rows: Vec<f32>| {
        let queries = Kind::queries(&rows, QUERIES.min(2 * count), dim);
        (name.to_owned(), rows, queries)
    };
    let kinds = Kind::ALL.map(|kind| with_queries(&format!("{kind:?}"), kind.rows(count, dim)));
    let far = Kind::Plain.rows(count, dim).iter().map(|value| value + 1e5).collect();
    let (name, rows, queries) = with_queries("outside the span", Kind::Plain.rows(count, dim));
    let others = [
        with_queries("steep", steep(count, dim, 1)),
        with_queries("far from the origin", far),
        (name, confined(rows, dim, true), confined(queries, dim, true)),
    ];
    kinds.into_iter().chain(others).collect()
}

/// Calls `check` on every kind of rows in every kind of basis, on each back end that screens.
fn each_case(metrics: &[Metric], dims: &[usize], mut check: impl FnMut(&Case)) {
    for &dim in dims {
        let inputs = inputs(dim);
        for encoder @ Encoder { backend, metric, .. } in
            metrics.iter().flat_map(|&metric| encoders(metric, dim))
        {
            let foreign = foreign_bases(encoder);
            for (number, (kind, values, queries)) in inputs.iter().enumerate() {
                let [rows, queries] = [values, queries].map(|all| Vec::from_iter(all.chunks(dim)));
                let score = |query, row| match metric {
                    Metric::Cosine => backend.cosine(query, row),
                    Metric::Dot => backend.dot(query, row),
                    _ => -backend.squared_euclidean(query, row),
                };
                let scores = |&row| Vec::from_iter(queries.iter().map(|&query| score(query, row)));
                let scores = &Vec::from_iter(rows.iter().map(scores));

                let opposite = Vec::from_iter(rows[0].iter().map(|value| -30.0 * value));
                let mut bases = foreign.clone();
                bases.push(("its own centre", fit(encoder, values, None).into()));
                bases.push(("a far centre", fit(encoder, &opposite, None).into()));
                if dim == 100 {
                    bases.push(("its own axes", fit(encoder, values, Some(dim)).into()));
                }
                for (which, basis) in bases {
                    let name = format!("{metric} of {kind} × {dim} with {which} on {backend}");
                    // Half of the cases leave out the last level of the queries.
                    let is_cut = basis.axes.is_some() && basis.levels() > 1 && number % 2 == 1;
                    let encode = |levels, role, vectors| {
                        encoder.encode((&basis, levels), role, vectors, backend.into()).unwrap()
                    };
                    let rows = encode(basis.levels(), Role::Row, &rows);
                    let queries =
                        encode(basis.levels() - usize::from(is_cut), Role::Query, &queries);
                    check(&Case { encoder, basis, rows, queries, scores, name });
                }
            }
        }
    }
}

fn codes_of(level: &Level) -> [i32; LEVEL_DIMS] {
    bytemuck::cast::<_, [i8; LEVEL_DIMS]>(level.words).map(i32::from)
}

/// Changes the levels of a query.
type Shrink = fn(&mut [Level]);

impl Case<'_> {
    /// Runs `work` on the queries, with their levels passed through `shrink`.
    fn with_queries<R>(&self, shrink: Shrink, work: impl FnOnce(&[Record]) -> R) -> R {
        let mut levels = Vec::from_iter(self.queries.iter().map(|query| query.levels.to_vec()));
        levels.iter_mut().for_each(|levels| shrink(levels));
        let queries = self.queries.iter().zip(&levels);
        work(&Vec::from_iter(queries.map(|(query, levels)| Record { levels, ..query })))
    }

    /// How often a score exceeds the formula for its bound after some level.
    fn above_the_bound(&self, shrink: Shrink) -> usize {
        let failures = |query: Record, row: Record, score: f32| {
            let (mut dot, steps) = (0, f64::from(query.step) * f64::from(row.step));
            let offsets = f64::from(query.offset) + f64::from(row.offset);
            let holds = |(a, b): &(&Level, &Level)| {
                dot += codes_of(a).iter().zip(codes_of(b)).map(|(a, b)| a * b).sum::<i32>();
                let rest = f64::from(a.margin) * f64::from(b.margin);
                f64::from(query.scale) * (offsets + steps * f64::from(dot) + rest) >= score.into()
            };
            query.levels.len() - query.levels.iter().zip(row.levels).filter(holds).count()
        };
        self.with_queries(shrink, |queries| {
            let pairs = self.rows.iter().zip(self.scores).flat_map(|(row, scores)| {
                queries.iter().zip(scores).map(move |(&query, &score)| (query, row, score))
            });
            pairs.map(|(query, row, score)| failures(query, row, score)).sum()
        })
    }

    /// How often a kernel drops a pair, or reports too low a bound, when the threshold is exactly its
    /// score. A panel passes as a whole, so one row is allowed at a time.
    fn lost_at_the_threshold(&self, shrink: Shrink) -> usize {
        let (shape, levels) =
            (self.basis.shape(EARLIER_ROWS + self.scores.len()), self.queries.get(0).levels.len());
        let mut lines = vec![Line::ZERO; shape.lines()];
        let earlier = std::iter::repeat_n(self.rows.get(0), EARLIER_ROWS);
        interleave(&Vec::from_iter(earlier.chain(self.rows.iter())), shape, &mut lines);
        let panels = Panels { shape: shape.truncated(levels), lines: &lines };
        let (mut scratch, mut sums, mut survivors) = (Scratch::default(), Vec::new(), Vec::new());
        let mut lost = 0;
        self.with_queries(shrink, |records| {
            for (row, scores) in (EARLIER_ROWS..).zip(self.scores) {
                let mut allowed = Slots::first(0);
                allowed.set(row, true);
                let target = Target { panels, allowed: allowed.masks(), next: None };
                let query =
                    |number, depth| Query::new(number, records[number], scores[number], depth);
                let holds = |found: &Survivors, number: usize| {
                    found.rows == 1 << (row % PANEL_ROWS)
                        && found.upper[row % PANEL_ROWS] >= scores[number]
                };
                for depth in (1..=levels).rev().step_by(if levels > 16 { levels / 3 } else { 1 }) {
                    let mut job = Screening {
                        queries: &mut Vec::from_iter((0..records.len()).map(|at| query(at, depth))),
                        done: 0,
                        target,
                        wanted: allowed.panels(),
                        lower_bound_share: 1.0,
                        scratch: &mut scratch,
                        survivors: &mut survivors,
                    };
                    self.encoder.kernels.screen(&mut job);
                    let kept =
                        job.survivors.iter().filter(|found| holds(found, found.query.into()));
                    lost += records.len() - kept.count();
                }
                for number in (0..records.len()).filter(|_| self.basis.axes.is_some()) {
                    let mut pipeline =
                        Pipeline::new(query(number, 0), 1.0, &mut sums, &mut survivors);
                    pipeline.start(0, target, allowed.panels());
                    let survived = self.encoder.kernels.advance(&mut pipeline, false).is_some();
                    lost += usize::from(!survived || !holds(&pipeline.survivors[0], number));
                }
            }
        });
        lost
    }
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn no_score_exceeds_its_bound_after_any_level() {
    each_case(&METRICS, DIMS, |case| assert_eq!(case.above_the_bound(|_| ()), 0, "{}", case.name));
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn a_row_that_just_reaches_the_threshold_survives_at_every_depth() {
    each_case(&METRICS, DIMS, |case| {
        assert_eq!(case.lost_at_the_threshold(|_| ()), 0, "{}", case.name);
    });
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
#[cfg_attr(emulated, ignore = "it checks the other tests, and not a back end")]
fn shrunken_margins_are_noticed() {
    let first: Shrink = |levels| levels[0].margin *= 0.9;
    let last: Shrink = |levels| levels[levels.len() - 1].margin *= 0.5;
    for metric in METRICS {
        for (dims, shrink) in [(&[64][..], first), (&[2, 3, 33], last)] {
            let (mut above, mut lost) = (0, 0);
            each_case(&[metric], dims, |case| {
                above += case.above_the_bound(shrink);
                lost += case.lost_at_the_threshold(shrink);
            });
            assert!(above > 0 && lost > 0, "{above} and {lost} for {metric} in {dims:?}");
        }
    }
}

/// AVX2 sums each half of a word in 16 bits over a few levels, and saturates on a pair of products.
#[test]
#[cfg_attr(not(target_arch = "x86_64"), ignore = "only AVX2 has 16-bit sums")]
fn codes_keep_within_the_limits_of_sixteen_bit_sums() {
    let (mut largest_pair, mut largest_squares) = (0, 0);
    each_case(&METRICS[..2], DIMS, |case| {
        if !case.encoder.kernels.has_short_sums() {
            return;
        }
        let records = case.rows.iter().chain(case.queries.iter());
        for run in records.flat_map(|record| record.levels.chunks(SHORT_SUM_LEVELS)) {
            let (codes, mut squares) = (Vec::from_iter(run.iter().flat_map(codes_of)), [0; 2]);
            for (half, [a, b]) in codes.as_chunks().0.iter().enumerate() {
                largest_pair = largest_pair.max(a.abs() + b.abs());
                squares[half % 2] += a * a + b * b;
            }
            largest_squares = largest_squares.max(squares[0]).max(squares[1]);
        }
        assert!(largest_pair * 255 < 1 << 15 && largest_squares < 1 << 15, "{}", case.name);
    });
    assert!(largest_pair >= 127 && largest_squares > 176 * 176, "no case came near the limits");
}
