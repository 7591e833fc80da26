//! That the scan takes its shortcuts, which the hits alone would never show.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;

use super::ScanCounters;
use super::scorer::{Panel, Scorer};
use crate::data::{Kind, Random, steep};
use crate::kernel::exact::select::row_of;
use crate::kernel::exact::{PANEL_QUERIES, PerQuery};
use crate::search::dense::codes::Codes;
use crate::search::dense::plan::CodeKind;
use crate::search::dense::storage::{External, RowStore};
use crate::search::driver::{self, Job};
use crate::{Backend, Context, Index, Metric, Rows, Search};

const METRICS: [Metric; 3] = [Metric::Cosine, Metric::Dot, Metric::SquaredEuclidean];

/// The back ends that screen.
fn backends() -> Vec<Backend> {
    let all = Vec::from_iter(Backend::available().filter(|b| b.screen_kernels().is_some()));
    assert!(!all.is_empty(), "this CPU does not screen, so there is nothing to check");
    all
}

/// A higher score is better.
fn score(backend: Backend, metric: Metric, query: &[f32], row: &[f32]) -> f32 {
    match metric {
        Metric::Cosine => backend.cosine(query, row),
        Metric::Dot => backend.dot(query, row),
        _ => 0.0 - backend.squared_euclidean(query, row),
    }
}

/// The counts of a [`ScanCounters`].
#[derive(Debug)]
struct Counts {
    scored: usize,
    levels_read: usize,
    retried: usize,
}

/// The work of finding the best `k` for `queries` on one thread, after checking the hits.
#[track_caller]
fn work(index: &Index, queries: Rows, k: usize) -> Counts {
    let (scan, work) = (index.as_scan(Some(queries)), ScanCounters::default());
    let search = &driver::prepare(&scan, Search::top(k)).unwrap();
    let (numbers, context) = (Vec::from_iter(0..queries.len()), search.context.single_threaded());
    let job = Job { queries: &numbers, search, context, later_only: false, poll: &|| Ok(()) };
    for (query, hits) in queries.iter().zip(scan.scan_counting(job, &work).unwrap()) {
        let hit = |(at, row)| (at, score(context.backend, index.metric(), query, row));
        let mut want = Vec::from_iter(index.iter().map(hit));
        want.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
        assert_eq!(Vec::from_iter(hits.iter().map(|hit| (hit.index, hit.score))), want[..k]);
    }
    let [scored, levels_read, retried] =
        [work.scored, work.levels_read, work.retried].map(AtomicUsize::into_inner);
    Counts { scored, levels_read, retried }
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn screening_finds_the_best_of_hard_rows_and_of_any_dimension() {
    let hard_dims: &[_] = if cfg!(emulated) { &[5] } else { &[4, 5, 33, 131] };
    let hard = hard_dims.iter().flat_map(|&dim| Kind::ALL.map(|kind| (kind, dim)));
    let dims = (4..=200).chain([513, 1537, 4100]).step_by(if cfg!(emulated) { 37 } else { 1 });
    let plain = dims.map(|dim| (Kind::Plain, dim));
    for ((kind, dim), metric) in hard.chain(plain).zip(METRICS.into_iter().cycle()) {
        let values = kind.rows(if dim < 200 { 700 } else { 360 }, dim);
        let queries = Kind::queries(&values, 1 + dim % 5, dim);
        let [rows, queries] = [&values, &queries].map(|values| Rows::new(values, dim).unwrap());
        for backend in backends() {
            let index = Index::with_context(rows, metric, backend.into()).unwrap();
            let work = work(&index, queries, 2);
            assert!(kind != Kind::Plain || work.levels_read > 0, "{metric} × {dim} on {backend}");
        }
    }
}

fn codes<'a>(index: &'a Index) -> &'a Codes {
    index.codes.as_ref().expect("the back end screens")
}

fn has_axes(index: &Index) -> bool {
    codes(index).basis.as_ref().is_some_and(|basis| basis.axes.is_some())
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn screening_rules_out_most_rows() {
    let (count, dim) = if cfg!(emulated) { (2500, 40) } else { (8000, 128) };
    let values = Kind::Plain.rows(count + 20, dim);
    let all = Rows::new(&values, dim).unwrap();
    for (backend, metric) in backends().into_iter().flat_map(|b| METRICS.map(|m| (b, m))) {
        let index = Index::with_context(all.slice(0..count), metric, backend.into()).unwrap();
        assert!(!has_axes(&index), "the rows are flat");
        for queries in [1, 20] {
            let work = work(&index, all.slice(count..count + queries), 5);
            let at = format!("{work:?} for {queries} by {metric} on {backend}");
            assert!(work.levels_read > 0 && work.scored < queries * count / 40, "{at}");
            assert_eq!(work.retried, 0, "{at}");
        }
    }
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn axes_cut_the_levels_read_at_any_dimension() {
    for ((count, dim), metric) in
        [(20_000, 256), (12_300, 400), (12_300, 1100)].into_iter().zip(METRICS)
    {
        let values = steep(count + 40, dim, 1);
        let all = Rows::new(&values, dim).unwrap();
        for backend in backends() {
            let [plain, rotated] = [CodeKind::Centred, CodeKind::Rotated].map(|codes| {
                let store = RowStore::over(External::Borrowed(all.slice(0..count)), None, count);
                Index::over(store, metric, codes, backend.into())
                    .unwrap()
                    .encoded(backend.into())
                    .unwrap()
            });
            assert!(has_axes(&rotated) && !has_axes(&plain));
            for queries in [all.slice(count..count + 1), all.slice(count..all.len())] {
                let levels = [&plain, &rotated].map(|index| work(index, queries, 10).levels_read);
                assert!(3 * levels[1] < 2 * levels[0], "{levels:?}: {metric} on {backend}");
            }
        }
    }
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn the_codes_follow_an_index_that_grows_drifts_and_shrinks() {
    let (count, dim) = (9000, 96);
    let values = [1, 2].map(|seed| steep(count, dim, seed));
    let [old, new] = values.each_ref().map(|values| Rows::new(values, dim).unwrap());
    let mut index = Index::with_backend(old.slice(0..0), backends()[0]).unwrap();
    let assert_as_good_as_fresh = |index: &Index, rows: Rows| {
        let fresh = Index::with_backend(rows, backends()[0]).unwrap();
        let levels = [index, &fresh].map(|index| work(index, rows.slice(0..20), 10).levels_read);
        assert!(2 * levels[0] < 3 * levels[1], "{levels:?}");
        assert!(has_axes(index) && codes(index).segments.len() <= 4);
        assert_eq!(codes(index).bases().len(), 1);
        codes(index).basis.clone().unwrap()
    };

    old.iter().for_each(|row| assert!(index.add(row).is_ok()));
    let first = assert_as_good_as_fresh(&index, old);

    for _ in 0..2 {
        new.iter().enumerate().for_each(|(position, row)| index.replace(position, row).unwrap());
    }
    assert!(!Arc::ptr_eq(&assert_as_good_as_fresh(&index, new), &first));

    (0..count).filter(|row| row % 30 != 0).for_each(|row| index.remove(row).unwrap());
    assert!(!has_axes(&index) && codes(&index).segments.len() <= 2);
    work(&index, new.slice(0..20), 10);
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn centres_follow_rows_that_are_all_replaced() {
    let values = Kind::Drifting.rows(3 * 1200, 32);
    let rows = Rows::new(&values, 32).unwrap();
    let build = |rows| Index::with_backend(rows, backends()[0]).unwrap();
    let (mut index, new) = (build(rows.slice(0..1200)), rows.slice(1200..2400));
    new.iter().enumerate().for_each(|(position, row)| index.replace(position, row).unwrap());
    // The basis is refitted before the next change.
    index.replace(0, new.row(0)).unwrap();
    let scored = [index, build(new)]
        .map(|index| work(&index, new.slice(0..4), 5).scored - 4 * codes(&index).tail.len());
    assert!(scored[0] <= 2 * scored[1], "{scored:?}");
}

/// Every code of the first row is rounded up, so that it seems to beat the best row by far.
#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn a_wrong_guess_from_an_estimate_is_retried() {
    let (mut values, dim) = (vec![0.0; 2000 * 256], 256);
    let row = |first, rest| [vec![first], vec![rest; dim - 1]].concat();
    values[..dim].copy_from_slice(&row(127.0, 0.55));
    values[1500 * dim..][..dim].copy_from_slice(&row(0.0, 0.6));
    for backend in backends() {
        let rows = Rows::new(&values, dim).unwrap();
        let index = Index::with_context(rows, Metric::Dot, Context::from(backend)).unwrap();
        let work = work(&index, Rows::new(&row(0.0, 1.0), dim).unwrap(), 1);
        assert_eq!(work.retried, 1, "on {backend}");
    }
}

#[test]
fn a_panel_has_the_bits_of_the_pair_function() {
    // Both sides of a step, of the shortest halved vector, of a block and of a span, on any back end.
    let edges = [4, 16, 32, 120, 240, 480, 512, 720, 960, 1920, 2880, 3840, 5760, 11_520];
    let edges = edges.into_iter().filter(|&edge| !cfg!(emulated) || [16, 512].contains(&edge));
    let dims = edges.flat_map(|edge| [edge - 1, edge, edge + 1, edge + 70]).chain([1, 2, 9]);
    for (dim, kind) in dims.zip(Kind::ALL.into_iter().cycle()) {
        for kind in [Kind::Plain, kind] {
            let values = kind.rows(if dim < 100 { 19 } else { 3 }, dim);
            let rows = Vec::from_iter(values.chunks(dim));
            let store = RowStore::over(
                External::Borrowed(Rows::new(&values, dim).unwrap()),
                None,
                rows.len(),
            );
            for (backend, metric) in Backend::available().flat_map(|b| METRICS.map(|m| (b, m))) {
                let mut checked = 0;
                let mut check = |panel: Panel| {
                    for (lane, query) in rows[panel.queries].iter().enumerate() {
                        let want =
                            rows.iter().map(|row| score(backend, metric, query, row).to_bits());
                        let got = panel.scores.iter().map(|scores| scores[lane].to_bits());
                        assert!(want.eq(got), "{metric} of {kind:?} × {dim} on {backend}");
                        checked += 1;
                    }
                    Ok(())
                };
                let scorer = Scorer { rows: &store, backend, metric };
                scorer.score_panels(&rows, &Vec::from_iter(0..rows.len()), 0, &mut check).unwrap();
                assert_eq!(checked, rows.len());
            }
        }
    }
}

#[test]
fn vectors_with_no_dimension_in_common_score_0_unless_one_is_not_finite() {
    let vectors: [&[f32]; 4] = [&[-1.0, 0.0], &[-0.0, -2.0], &[0.0, f32::INFINITY], &[0.0, 0.0]];
    let values = vectors.concat();
    let store = RowStore::over(External::Borrowed(Rows::new(&values, 2).unwrap()), None, 4);
    for backend in Backend::available() {
        let mut found = Vec::new();
        let mut keep = |panel: Panel| {
            found.extend(panel.scores.iter().map(|scores| format!("{:?}", &scores[..4])));
            Ok(())
        };
        let scorer = Scorer { rows: &store, backend, metric: Metric::Dot };
        scorer.score_panels(&vectors, &[0, 1, 2, 3], 0, &mut keep).unwrap();
        let want = vectors.map(|row| format!("{:?}", vectors.map(|query| backend.dot(query, row))));
        assert_eq!((&found[..], &*want[0]), (&want[..], "[1.0, 0.0, NaN, 0.0]"), "on {backend}");
    }
}

#[test]
fn the_sorting_networks_find_the_best_rows_for_any_k() {
    let values = Random::new(5).values(150 * PANEL_QUERIES);
    // Few different scores, so that many tie, and infinities and both zeros among them.
    let rounded = |value: &f32| match (9.0 * value).round() {
        score if score.abs() > 7.0 => score * f32::INFINITY,
        score => score,
    };
    let values = Vec::from_iter(values.iter().map(rounded));
    let all: &[PerQuery] = values.as_chunks().0;
    for (count, k) in [1, 2, 13, 27, 64, 150].into_iter().flat_map(|n| (1..=n).map(move |k| (n, k)))
    {
        for backend in Backend::available().filter(|_| !cfg!(emulated) || k % 13 == 1) {
            let mut keys = vec![[0.0; PANEL_QUERIES]; 2 * k];
            backend.float_kernels().select(&all[..count], &mut keys);
            for query in 0..PANEL_QUERIES {
                let mut want = Vec::from_iter(0..count);
                want.sort_by(|&a, &b| all[b][query].partial_cmp(&all[a][query]).unwrap());
                let got = Vec::from_iter(keys[..k].iter().rev().map(|keys| row_of(keys[query])));
                assert_eq!(got, want[..k], "the best {k} of {count} on {backend}");
            }
        }
    }
}
