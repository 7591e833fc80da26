//! Pruned search against a loop over `cosine` or `dot`, bit for bit.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicUsize, Ordering};

use cosimd::sparse::{Index, Matrix, Rows, Vector};
use cosimd::{Error, Hit, Metric, Pair, Progress, RowSet, Search};
use rand::RngExt;

use crate::data::*;

fn check(rows: Rows, queries: Rows, case: &str) {
    for metric in METRICS {
        check_by(metric, rows, queries, &format!("{case}, {metric}"));
    }
}

/// Checks every kind of search, with thresholds that some row meets exactly.
fn check_by(metric: Metric, rows: Rows, queries: Rows, case: &str) {
    let index = index_by(metric, rows);
    let sets = [3, 200].map(|step| (1..rows.len() + 9).step_by(step).collect::<RowSet>());
    let middle = RowSet::from_iter(rows.len() / 3..rows.len() / 2);
    let batch = index.search_batch(queries, 10).unwrap();
    for (query, in_batch) in queries.iter().zip(&batch) {
        let all = ranking(metric, query, rows.iter().enumerate());
        let run = |search: Search| index.search(query, search).unwrap();
        assert_same(in_batch, all.iter().take(10), case);
        for k in [0, 1, 3, 100, rows.len() - 1, usize::MAX] {
            assert_same(&run(k.into()), all.iter().take(k), case);
        }
        let scores = [0, 1, 5, 40, rows.len() - 1].map(|rank| all[rank.min(rows.len() - 1)].score);
        for score in scores.into_iter().chain([0.0, 1e-30, 0.8, 1.0, 2.0]) {
            let reached = all.iter().take_while(|hit| hit.score >= score);
            assert_same(&run(Search::all().min_score(score)), reached.clone(), case);
            assert_same(&run(Search::top(4).min_score(score)), reached.take(4), case);
        }
        for set in sets.iter().chain([&middle]) {
            let allowed = all.iter().filter(|hit| set.contains(hit.index)).take(5);
            assert_same(&run(Search::top(5).within(set)), allowed.clone(), case);
            let both = all.iter().filter(|hit| set.contains(hit.index) && hit.index % 2 == 0);
            let even = Search::top(5).within(set).filter(|row| row % 2 == 0);
            assert_same(&run(even), both.take(5), case);
            assert_same(&run(Search::top(5).filter(|row| set.contains(row))), allowed, case);
        }
    }
}

#[test]
fn search_equals_a_loop_over_the_pair_function() {
    let random = &mut random(9);
    let shapes = [
        (1, 1, 1),
        (15, 9, 4),
        (16, 9, 4),
        (size(700, 70), 5, 9),
        (size(3000, 300), 4000, 12),
        (size(200, 20), 9000, 600),
    ];
    for (kind, (len, dim, longest)) in KINDS.into_iter().flat_map(|kind| shapes.map(|s| (kind, s)))
    {
        let (rows, case) = (generate(random, kind, len, dim, longest), format!("{kind:?} {len}"));
        check(rows.as_rows(), rows.as_rows().slice(0..len.min(6)), &case);
        for other in [kind, Kind::Text] {
            check(rows.as_rows(), generate(random, other, 3, dim, longest).as_rows(), &case);
        }
    }
}

#[test]
fn search_spans_segments() {
    for kind in [Kind::Text, Kind::Ternary] {
        let rows = generate(&mut random(10), kind, size(70_000, 700), 20_000, 10);
        let queries = size(65_534..65_538, 0..4);
        check(rows.as_rows(), rows.as_rows().slice(queries), "two segments");
    }
}

/// Copies of a query end its search early, but a multiple of it that comes sooner scores 1 too.
#[test]
fn search_among_many_copies_keeps_the_order_of_ties() {
    let (random, mut entries) = (&mut random(20), Vec::new());
    let originals = generate(random, Kind::Text, 3, 40, 12);
    for row in 0..size(3000, 400) {
        let original = originals.as_rows().row(random.random_range(0..3));
        let scale = [1.0, 1.0, 3.0, 0.7][random.random_range(0..4)];
        entries.extend(original.iter().map(|(column, value)| (row, column, value * scale)));
        entries.extend(random.random_bool(0.3).then_some((row, 40, 1e-4)));
    }
    let rows = Matrix::from_entries(size(3000, 400), 41, entries).unwrap();
    check(rows.as_rows(), rows.as_rows().slice(100..110), "copies");
}

/// Every row has a strong common part, which is skipped, and so many rows stay candidates.
#[test]
fn search_is_exact_when_skipping_leaves_many_candidates() {
    let random = &mut random(19);
    let mut entries = Vec::new();
    for row in 0..4000 {
        entries.extend((0..6).map(|column| (row, column, random.random_range(-0.3..0.3))));
        entries.push((row, 6 + row as u32 % 3, 1.0));
    }
    let rows = Matrix::from_entries(4000, 9, entries).unwrap();
    check(rows.as_rows(), rows.as_rows().slice(0..size(12, 1)), "many candidates");
}

/// Products that round to 0 or to infinity tie, however much the partial sums differ.
#[test]
fn dot_products_at_the_ends_of_the_range_keep_the_order_of_ties() {
    let plain = generate(&mut random(21), Kind::Text, size(600, 100), 60, 8);
    for exponent in [-24, -22, -20, -17, -16, -15, 17, 18, 19, 20] {
        let entries = plain.as_rows().iter().enumerate().flat_map(|(row, vector)| {
            vector.iter().map(move |(column, value)| (row, column, value * 10_f32.powi(exponent)))
        });
        let rows = Matrix::from_entries(plain.as_rows().len(), 60, entries).unwrap();
        check_by(Metric::Dot, rows.as_rows(), rows.as_rows().slice(0..4), &format!("1e{exponent}"));
    }
}

#[test]
fn a_skipped_column_can_pull_the_leader_down() {
    let mut dense = vec![[0.0, 1.0, 0.0]; 8000];
    (dense[0], dense[1]) = ([0.8, -0.6, 0.0], [0.7, 0.0, 0.7]);
    let rows = from_dense(&dense);
    let query = Vector::new(&[0, 1], &[0.95, 0.3]).unwrap();
    let hits = Index::new(rows.as_rows()).unwrap().search(query, Search::top(1).min_score(0.5));
    assert_eq!(hits.unwrap()[0].index, 1);
}

#[test]
#[cfg_attr(target_pointer_width = "32", ignore = "it needs 2³² columns")]
fn hashed_columns_are_searched_in_little_memory() {
    let plain = generate(&mut random(11), Kind::Text, 3000, 50_000, 12);
    let distinct = Matrix::from_entries(3000, 3000, (0..3000).map(|i| (i, i as u32, 1.0))).unwrap();
    // Columns that agree in their low bits, and in their high bits.
    let clashing = (0..3000).flat_map(|i| (0..4).map(move |j| (i, (i as u32 % 37 * j) << 20, 1.0)));
    let clashing =
        Matrix::from_entries(3000, usize::MAX, clashing.chain([(0, u32::MAX, 1.0)])).unwrap();
    for matrix in [hashed(plain.as_rows()), hashed(distinct.as_rows()), clashing, plain] {
        let rows = matrix.as_rows();
        check(rows, rows.slice(0..size(8, 1)), "hashed");
        assert!(Index::owned(rows).unwrap().memory() <= 3 * 8 * (rows.len() + rows.entries()));
    }
}

#[test]
fn rows_that_share_nothing_rank_between_positive_and_negative() {
    let mut dense = [[0.0, 0.0, 1.0]; 40];
    (dense[0], dense[1], dense[2], dense[30]) =
        ([-1.0, 0.0, 0.0], [0.0; 3], [1.0, -1.0, 0.0], [1.0, 0.0, 0.0]);
    let rows = from_dense(&dense);
    let index = Index::new(rows.as_rows()).unwrap();
    let found = |query| index.search(query, 40).unwrap().into_iter().map(|hit| hit.index);
    let query = Vector::new(&[0, 1], &[1.0, 1.0]).unwrap();
    assert!(found(query).eq([30].into_iter().chain(1..30).chain(31..40).chain([0])));
    assert!(found(Vector::default()).eq(0..40));
}

#[test]
fn self_joins_equal_a_double_loop() {
    for (kind, metric) in KINDS.into_iter().flat_map(|kind| METRICS.map(|metric| (kind, metric))) {
        let matrix = generate(&mut random(12), kind, size(300, 40), 200, 8);
        let rows = matrix.as_rows();
        let index = index_by(metric, rows);
        let rankings: Vec<_> =
            rows.iter().map(|row| ranking(metric, row, rows.iter().enumerate())).collect();
        for (row, hits) in index.neighbors(4).unwrap().iter().enumerate() {
            assert_same(
                hits,
                rankings[row].iter().filter(|hit| hit.index != row).take(4),
                "neighbors",
            );
        }
        for (k, score) in [(usize::MAX, 0.8), (usize::MAX, 0.0), (2, -1.0)] {
            let mut found = vec![Vec::new(); rows.len()];
            let sink = |Pair { first, second, score }| {
                found[first].push(Hit { index: second, score });
                ControlFlow::Continue(())
            };
            index.pairs(Search::top(k).min_score(score), sink).unwrap();
            for (row, hits) in found.iter().enumerate() {
                let later =
                    rankings[row].iter().filter(|hit| hit.index > row && hit.score >= score);
                assert_same(hits, later.take(k), "pairs");
            }
        }
    }
}

#[test]
fn threads_and_flat_buffers_change_nothing() {
    let matrix = generate(&mut random(13), Kind::Text, size(70_000, 5000), 3000, 8);
    let index = Index::new(matrix.as_rows()).unwrap();
    for (len, k) in [(1, 5000), (size(300, 30), 3)] {
        let queries = matrix.as_rows().slice(0..len);
        let expected = index.search_batch(queries, Search::top(k).single_threaded()).unwrap();
        let (mut hits, mut counts) = (vec![Hit::default(); len * k], vec![0; len]);
        index.search_batch_into(queries, k, &mut hits, &mut counts).unwrap();
        assert_same(&hits, expected.iter().flatten(), "flat");
        assert_eq!(counts, vec![k; len]);
    }
}

#[test]
fn progress_is_reported_and_can_cancel() {
    let matrix = generate(&mut random(14), Kind::Text, 2000, 500, 8);
    let index = Index::new(matrix.as_rows()).unwrap();
    let done = AtomicUsize::new(0);
    let note = |progress: Progress| {
        done.store(progress.done, Ordering::Relaxed);
        ControlFlow::Continue(())
    };
    index.neighbors(Search::top(1).progress(&note)).unwrap();
    assert_eq!(done.into_inner(), 2000);
    let cancel = Search::top(1).progress(&|_| ControlFlow::Break(()));
    assert_eq!(index.search_batch(matrix.as_rows(), cancel), Err(Error::Cancelled));
}

#[test]
fn a_filter_may_search_or_panic() {
    let matrix = generate(&mut random(15), Kind::Text, 200, 50, 8);
    let rows = matrix.as_rows();
    let (index, query) = (Index::new(rows).unwrap(), Vector::new(&[0, 9], &[1.0, 2.0]).unwrap());
    let search = |filter: &(dyn Fn(usize) -> bool + Sync)| {
        index.search(query, Search::top(5).filter(filter))
    };
    if cfg!(panic = "unwind") {
        assert!(std::panic::catch_unwind(|| search(&|_| panic!("in the filter"))).is_err());
    }
    let hits = search(&|row| index.search(rows.row(row), 1).is_ok()).unwrap();
    assert_same(&hits, &ranking(Metric::Cosine, query, rows.iter().enumerate())[..5], "nested");
}

#[test]
fn bad_input_is_named() {
    let (good, bad) = (from_dense(&[[1.0, 2.0]]), from_dense(&[[1.0, 0.0], [0.0, f32::NAN]]));
    assert_eq!(Index::new(bad.as_rows()).unwrap_err(), Error::NonFiniteRow { row: 1 });
    let metric = Metric::SquaredEuclidean;
    assert_eq!(
        Index::with_metric(good.as_rows(), metric, cosimd::Context::new()).unwrap_err(),
        Error::UnsupportedMetric { metric, with: "sparse rows" }
    );
    for index in [Index::new(good.as_rows()).unwrap(), Index::empty(2).unwrap()] {
        assert_eq!(index.search_batch(bad.as_rows(), 1), Err(Error::NonFiniteQuery { query: 1 }));
        assert_eq!(
            index.search(Vector::new(&[2], &[1.0]).unwrap(), 1),
            Err(Error::ColumnOutOfRange { row: None, column: 2, dim: 2 })
        );
        assert!(index.search_batch(from_dense(&[[1.0; 3]]).as_rows(), 1).is_err());
        assert_eq!(index.search_batch(good.as_rows().slice(0..0), 1), Ok(vec![]));
        assert_eq!(index.search(good.as_rows().row(0), 9).unwrap().len(), index.len());
    }
}

#[test]
fn a_search_without_an_index_gives_the_hits_of_one_with() {
    for (kind, metric) in KINDS.into_iter().flat_map(|kind| METRICS.map(|metric| (kind, metric))) {
        let matrix = generate(&mut random(9), kind, 300, 90, 12);
        let (rows, index) = (matrix.as_rows(), index_by(metric, matrix.as_rows()));
        for queries in [0, 1, 3, 4].map(|len| rows.slice(0..len)) {
            let search = Search::top(7).metric(metric).filter(|row| row % 3 > 0);
            let found = cosimd::AnyRows::from(rows).search_batch(queries, search);
            assert_eq!(found, index.search_batch(queries, search));
        }
    }
}
