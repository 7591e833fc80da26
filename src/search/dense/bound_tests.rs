//! The bounds that screening rests on, checked on every pair of a query and a row.
//!
//! A search goes wrong only when a bound fails for a row near the bar, so hits alone would seldom
//! show a fault. Each check is also run with its bound shrunk, to show that it would notice.

use super::codes::{Centre, Codes, Encoder, QueryCodes};
use super::pass::TILE_ERROR;
use crate::data::Kind;
use crate::kernel::encode::{BLOCK_WORDS, Block, Summary};
use crate::kernel::screen::{
    Bounds, Line, PANEL_ROWS, Queries, SLACK, SUMMARY_LINES, Screening, Sink,
};
use crate::matrix::{self, Measure};
use crate::{Backend, Index, Rows};

const ROWS: usize = 50;
/// With tiles of five queries, this leaves one of three.
const QUERIES: usize = 18;
const DIMS: [usize; 16] =
    [1, 2, 3, 4, 13, 64, 100, 127, 128, 129, 344, 384, 700, 1537, 20_000, 65_536];

/// Rows and queries, and the back end that encodes them.
struct Case<'a> {
    backend: Backend,
    rows: Rows<'a>,
    queries: Rows<'a>,
    /// The rows that the centre is fitted to, which are not always the ones encoded.
    centre: Rows<'a>,
    name: String,
}

/// Calls `check` on every kind of rows in each of `dims`, on each back end that screens.
fn each_case(dims: &[usize], mut check: impl FnMut(&Case)) {
    for (dim, kind) in dims.iter().flat_map(|&dim| Kind::ALL.map(|kind| (dim, kind))) {
        let count = if dim > 2000 { 6 } else { ROWS };
        let rows = kind.rows(count, dim);
        let queries = Kind::queries(&rows, QUERIES.min(count), dim);
        let opposite = Vec::from_iter(rows[..dim].iter().map(|value| -value));
        let [rows, queries, opposite] =
            [&rows, &queries, &opposite].map(|values| Rows::new(values, dim).unwrap());
        for backend in screening_backends() {
            for (which, centre) in [("own", rows), ("far", opposite)] {
                let name = format!("{kind:?} × {dim} about its {which} centre on {backend}");
                check(&Case { backend, rows, queries, centre, name });
            }
        }
    }
}

fn screening_backends() -> impl Iterator<Item = Backend> {
    Backend::available().filter(|backend| backend.screen_kernels().is_some())
}

impl Case<'_> {
    fn cosine(&self, query: usize, row: usize) -> f32 {
        self.backend.cosine(self.queries.row(query), self.rows.row(row))
    }

    /// Encodes everything, and passes each query's summary through `shrink`.
    fn encoded(&self, shrink: fn(&mut Summary), work: impl FnOnce(&Codes, Queries)) {
        let Self { backend, rows, queries, centre, .. } = *self;
        let mut codes = Codes::new(Centre::fit(backend, centre.len(), |n| centre.row(n), &[]));
        let mut encoder = Encoder::new(backend, rows.dim()).unwrap();
        for (slot, row) in rows.iter().enumerate() {
            assert!(codes.write(&mut encoder, slot, row));
        }

        let padded = rows.dim().next_multiple_of(4);
        let mut units = vec![0.0; queries.len() * padded];
        for (query, unit) in queries.iter().zip(units.chunks_mut(padded)) {
            backend.kernels().widen(query, true, unit);
        }
        let mut query_codes = QueryCodes::default();
        let queries = query_codes.about(backend.screen_kernels().unwrap(), &codes.centre, &units);
        let mut summaries = queries.summaries.to_vec();
        summaries.iter_mut().for_each(shrink);
        work(&codes, Queries { summaries: &summaries, ..queries });
    }

    fn screen<'a>(&self, queries: Queries<'a>, panels: &'a [Line], sink: Sink<'a>) {
        let allowed = &[u16::MAX; ROWS.div_ceil(PANEL_ROWS)];
        let kernels = self.backend.screen_kernels().unwrap();
        kernels.screen(&mut Screening { queries, panels, allowed, sink });
    }

    /// The pairs whose cosine is not between its lower and upper bounds.
    fn outside_bounds(&self, shrink: fn(&mut Summary)) -> usize {
        let (rows, queries) = (self.rows.len(), self.queries.len());
        let mut bounds = vec![Bounds::default(); rows.div_ceil(PANEL_ROWS) * queries];
        self.encoded(shrink, |codes, all| self.screen(all, &codes.panels, Sink::All(&mut bounds)));
        let inside = |&(query, row): &(usize, usize)| {
            let Bounds { lower, upper } = bounds[row / PANEL_ROWS * queries + query];
            (lower[row % PANEL_ROWS]..=upper[row % PANEL_ROWS]).contains(&self.cosine(query, row))
        };
        let pairs = (0..queries).flat_map(|query| (0..rows).map(move |row| (query, row)));
        rows * queries - pairs.filter(inside).count()
    }

    /// The pairs that are screened out when the bar is exactly their cosine.
    ///
    /// A tile passes as a whole, so each pair has one to itself.
    fn lost_at_the_bar(&self, lead_first: bool, shrink: fn(&mut Summary)) -> usize {
        let (mut kept, mut panel) = (0, Vec::new());
        self.encoded(shrink, |codes, all| {
            for row in 0..self.rows.len() {
                let panel = codes.gather(&[row as u16; PANEL_ROWS], &mut panel);
                for query in 0..self.queries.len() {
                    let sink = Sink::Above {
                        bars: &mut [self.cosine(query, row)],
                        lead_first,
                        report: &mut |survivors| {
                            kept += usize::from(survivors.rows == u16::MAX);
                            1.0
                        },
                    };
                    self.screen(all.slice(query..query + 1), panel, sink);
                }
            }
        });
        self.rows.len() * self.queries.len() - kept
    }
}

/// Checks that `failures` finds some, on a CPU that screens at all.
#[track_caller]
fn assert_noticed(failures: impl Fn(&Case) -> usize) {
    let mut found = 0;
    each_case(&DIMS[..6], |case| found += failures(case));
    assert_eq!(found > 0, screening_backends().count() > 0);
}

fn shrink_error(summary: &mut Summary) {
    summary.error *= 0.9;
    summary.reach *= 0.9;
}

#[test]
fn every_cosine_lies_between_its_bounds() {
    each_case(&DIMS, |case| {
        assert_eq!(case.outside_bounds(|_| ()), 0, "{}", case.name);
    });
}

#[test]
fn a_row_that_just_reaches_the_bar_survives() {
    each_case(&DIMS, |case| {
        assert_eq!(case.lost_at_the_bar(false, |_| ()), 0, "{}", case.name);
        assert_eq!(case.lost_at_the_bar(true, |_| ()), 0, "lead words first, {}", case.name);
    });
}

#[test]
fn shrunken_bounds_are_noticed() {
    assert_noticed(|case| case.outside_bounds(shrink_error));
    assert_noticed(|case| case.lost_at_the_bar(false, shrink_error));
    assert_noticed(|case| case.lost_at_the_bar(false, |summary| summary.offset -= SLACK));
    assert_noticed(|case| case.lost_at_the_bar(true, |summary| summary.rest *= 0.9));
}

/// AVX2 sums each half of a word in 16 bits over a block, and saturates on a pair of products.
#[test]
fn codes_keep_within_the_limits_of_sixteen_bit_sums() {
    fn check(block: &[u32], name: &str) {
        let mut squares = [0; 2];
        for &word in block {
            let halves: [[i8; 2]; 2] = bytemuck::cast(word);
            for (sum, [a, b]) in squares.iter_mut().zip(halves.map(|half| half.map(i32::from))) {
                assert!(a.abs() + b.abs() <= 128 && a.min(b) >= -127, "{a} and {b}: {name}");
                *sum += a * a + b * b;
            }
        }
        assert!(squares.iter().all(|&sum| sum <= 181 * 181), "{squares:?}: {name}");
    }
    each_case(&DIMS, |case| {
        if case.backend.to_string() != "avx2" {
            return;
        }
        case.encoded(
            |_| (),
            |codes, Queries { words, records, .. }| {
                let blocks: &[Block] = records.as_chunks().0;
                blocks.iter().for_each(|block| check(&block[..BLOCK_WORDS], &case.name));
                let mut panel = Vec::new();
                for row in 0..case.rows.len() {
                    for lines in
                        codes.gather(&[row as u16], &mut panel)[..words].chunks(BLOCK_WORDS)
                    {
                        let signed = lines.iter().map(|line| line.0[0] ^ 0x8080_8080);
                        check(&Vec::from_iter(signed), &case.name);
                    }
                }
            },
        );
    });
}

#[test]
fn a_tile_is_within_its_error_of_cosine() {
    let mut worst = 0f32;
    for dim in [1, 3, 100, 256, 257, 1537, matrix::MAX_DIM] {
        for kind in Kind::ALL {
            let values = kind.rows(17, dim);
            let rows = Rows::new(&values, dim).unwrap();
            for backend in Backend::available() {
                let mut entries = [[0.0; 17]; 17];
                let mut tile = Vec::from_iter(entries.iter_mut().map(|row| &mut row[..]));
                matrix::multiply(backend, Measure::Cosine, &rows, &rows, false, &mut tile);
                for (a, entries) in rows.iter().zip(entries) {
                    for (b, entry) in rows.iter().zip(entries) {
                        let error = (entry - backend.cosine(a, b)).abs();
                        assert!(error < TILE_ERROR, "{error} for {kind:?} × {dim} on {backend}");
                        worst = worst.max(error);
                    }
                }
            }
        }
    }
    assert!(worst > TILE_ERROR / 32.0, "a shrunken bound would go unnoticed: {worst}");
}

#[test]
fn centres_follow_rows_that_are_all_replaced() {
    let values = Kind::Drifting.rows(3 * 1200, 64);
    let rows = Rows::new(&values, 64).unwrap();
    let (mut index, new) = (Index::new(rows.slice(0..1200)).unwrap(), rows.slice(1200..2400));
    new.iter().enumerate().for_each(|(position, row)| index.replace(position, row).unwrap());
    let widest_step = |index: &Index| {
        let panels = index.segments.iter().filter_map(|segment| segment.codes());
        let panels = panels.flat_map(|codes| codes.panels.chunks(64 / 4 + SUMMARY_LINES));
        panels.flat_map(|panel| panel[64 / 4].0).map(f32::from_bits).fold(0.0, f32::max)
    };
    assert!(widest_step(&index) <= 1.5 * widest_step(&Index::new(new).unwrap()));
}
