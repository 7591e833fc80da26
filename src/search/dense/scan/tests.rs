//! That the scan takes its shortcuts, which the hits alone would never show.

use std::sync::Arc;

use super::Work;
use super::scorer::{Panel, Scorer};
use crate::data::{Kind, Random, steep};
use crate::kernel::exact::select::row_of;
use crate::kernel::exact::{PANEL_QUERIES, PerQuery};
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

/// The work of finding the best `k` for `queries` on one thread, after checking the hits.
#[track_caller]
fn work(index: &Index, queries: Rows, k: usize) -> Work {
    let (scan, mut work) = (index.as_scan(Some(queries)), Work::default());
    let search = &driver::prepare(&scan, Search::top(k)).unwrap();
    let (numbers, context) = (Vec::from_iter(0..queries.len()), search.context.single_threaded());
    let job = Job { queries: &numbers, search, context, later_only: false, poll: &|| Ok(()) };
    for (query, hits) in queries.iter().zip(scan.scan_counting(job, &mut work).unwrap()) {
        let hit = |(at, row)| (at, score(context.backend, index.metric(), query, row));
        let mut want = Vec::from_iter(index.iter().map(hit));
        want.sort_by(|a, b| b.1.partial_cmp(&a.1).unwrap());
        assert_eq!(Vec::from_iter(hits.iter().map(|hit| (hit.index, hit.score))), want[..k]);
    }
    work
}

/// The public calls would simply score so few rows.
#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn screening_finds_the_best_of_hard_rows_and_of_any_dimension() {
    let hard_dims: &[_] = if cfg!(emulated) { &[3] } else { &[1, 3, 33, 131] };
    let hard = hard_dims.iter().flat_map(|&dim| Kind::ALL.map(|kind| (kind, dim)));
    let dims = (1..=200).chain([513, 1537, 4100]).step_by(if cfg!(emulated) { 37 } else { 1 });
    let plain = dims.map(|dim| (Kind::Plain, dim));
    for ((kind, dim), metric) in hard.chain(plain).zip(METRICS.into_iter().cycle()) {
        let values = kind.rows(360, dim);
        let queries = Kind::queries(&values, 1 + dim % 7, dim);
        let [rows, queries] = [&values, &queries].map(|values| Rows::new(values, dim).unwrap());
        for backend in backends() {
            let index = Index::with_context(rows, metric, backend.into()).unwrap();
            let work = work(&index, queries, 2);
            assert!(kind != Kind::Plain || work.levels_read > 0, "{metric} × {dim} on {backend}");
        }
    }
}

fn clustered_rows(index: &Index) -> usize {
    index.windows.iter().map(|window| window.len).sum()
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn screening_rules_out_most_rows() {
    let (count, dim) = if cfg!(emulated) { (2500, 40) } else { (8000, 128) };
    let values = Kind::Plain.rows(count + 20, dim);
    let all = Rows::new(&values, dim).unwrap();
    for (backend, metric) in backends().into_iter().flat_map(|b| METRICS.map(|m| (b, m))) {
        let index = Index::with_context(all.slice(0..count), metric, backend.into()).unwrap();
        assert!(index.rotation.basis.is_none() && index.windows.is_empty(), "the rows are flat");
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
fn axes_and_clusters_each_cut_the_levels_read() {
    let (count, dim) = (20_000, 256);
    let values = steep(count + 40, dim, 1);
    let all = Rows::new(&values, dim).unwrap();
    let (rows, queries) = (all.slice(0..count), all.slice(count..all.len()));
    for (backend, metric) in backends().into_iter().flat_map(|b| METRICS.map(|m| (b, m))) {
        let clustered = Index::with_context(rows, metric, backend.into()).unwrap();
        assert!(clustered_rows(&clustered) > count * 9 / 10);
        let mut rotated = clustered.clone();
        for (number, segment) in clustered.segments.iter().enumerate() {
            let rows = segment.rows().all(&clustered.layout.external);
            let codes = clustered.layout.encode(clustered.basis_of(segment), &rows);
            rotated.set_codes(number, codes.unwrap());
        }
        let plain = Index::for_queries(rows, metric, 100, false, backend.into()).unwrap();
        assert!(rotated.windows.is_empty() && plain.rotation.basis.is_none());

        let levels = [plain, rotated, clustered].map(|index| work(&index, queries, 10).levels_read);
        let [plain, rotated, clustered] = levels;
        assert!(
            5 * rotated < 4 * plain && 5 * clustered < 4 * rotated,
            "{levels:?}: {metric} on {backend}"
        );
    }
}

#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn axes_and_windows_follow_an_index_that_grows_drifts_and_shrinks() {
    let (count, dim) = (9000, 96);
    let values = [1, 2].map(|seed| steep(count, dim, seed));
    let [old, new] = values.each_ref().map(|values| Rows::new(values, dim).unwrap());
    let mut index = Index::with_backend(old.slice(0..0), backends()[0]).unwrap();
    let assert_as_good_as_fresh = |index: &Index, rows: Rows| {
        let fresh = Index::with_backend(rows, backends()[0]).unwrap();
        let levels = [index, &fresh].map(|index| work(index, rows.slice(0..20), 10).levels_read);
        assert!(2 * levels[0] < 3 * levels[1], "{levels:?}");
        let current = index.rotation.basis.clone().expect("the rows are steep");
        assert!(Arc::ptr_eq(&index.windows[0].basis, &current));
        assert!(clustered_rows(index) >= count / 2, "{}", clustered_rows(index));
        current
    };

    old.iter().for_each(|row| assert!(index.add(row).is_ok()));
    let first = assert_as_good_as_fresh(&index, old);

    for _ in 0..2 {
        new.iter().enumerate().for_each(|(position, row)| index.replace(position, row).unwrap());
    }
    assert!(!Arc::ptr_eq(&assert_as_good_as_fresh(&index, new), &first));

    (0..count).filter(|row| row % 30 != 0).for_each(|row| index.remove(row).unwrap());
    assert!(index.windows.is_empty() && index.segments.len() <= 3, "{}", index.segments.len());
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
    let scored = [index, build(new)].map(|index| work(&index, new.slice(0..4), 5).scored);
    assert!(scored[0] <= 2 * scored[1], "{scored:?}");
}

/// Each query has just under k close rows, all in one segment, so a sample can promise far too much.
#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn a_wrong_guess_from_a_sample_is_retried() {
    let (segments, dim, k) = (17, 8, 40);
    let mut values = Random::new(3).values(segments * 1024 * dim);
    let queries = Random::new(4).values(segments * dim);
    for (rows, query) in values.chunks_mut(1024 * dim).zip(queries.chunks(dim)) {
        let close = rows[..(k - 1) * dim].iter_mut().zip(query.iter().cycle());
        close.for_each(|(value, centre)| *value = centre + *value / 100.0);
    }
    for backend in backends() {
        let index = Index::with_backend(Rows::new(&values, dim).unwrap(), backend).unwrap();
        let work = work(&index, Rows::new(&queries, dim).unwrap(), k);
        assert!((1..segments).contains(&work.retried), "{work:?} on {backend}");
    }
}

/// Every code of the first row is rounded up, so that it seems to beat the best row by far.
#[test]
#[cfg_attr(not(any(target_arch = "x86_64", target_arch = "aarch64")), ignore = "nothing screens")]
fn a_wrong_guess_from_an_estimate_is_retried() {
    let (zeros, dim) = (vec![0.0; 2000 * 256], 256);
    let row = |first, rest| [vec![first], vec![rest; dim - 1]].concat();
    for backend in backends() {
        let rows = Rows::new(&zeros, dim).unwrap();
        let mut index = Index::with_context(rows, Metric::Dot, Context::from(backend)).unwrap();
        index.replace(0, &row(127.0, 0.55)).unwrap();
        index.replace(1500, &row(0.0, 0.6)).unwrap();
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
                Scorer { backend, metric }.score_panels(&rows, &rows, 0, &mut check).unwrap();
                assert_eq!(checked, rows.len());
            }
        }
    }
}

#[test]
fn vectors_with_no_dimension_in_common_score_0_unless_one_is_not_finite() {
    let vectors: [&[f32]; 4] = [&[-1.0, 0.0], &[-0.0, -2.0], &[0.0, f32::INFINITY], &[0.0, 0.0]];
    for backend in Backend::available() {
        let mut found = Vec::new();
        let mut keep = |panel: Panel| {
            found.extend(panel.scores.iter().map(|scores| format!("{:?}", &scores[..4])));
            Ok(())
        };
        let scorer = Scorer { backend, metric: Metric::Dot };
        scorer.score_panels(&vectors, &vectors, 0, &mut keep).unwrap();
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
