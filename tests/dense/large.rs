//! Indexes with enough steep rows to get principal axes and clusters.

use std::ops::ControlFlow::{Break, Continue};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use cosimd::{Backend, Context, Error, Index, Rows, Search};

use crate::data::{Kind, steep};
use crate::joins::check_one_row_in;
use crate::machine::widest_backends;
use crate::oracle::{METRICS, Sample, assert_hits, oriented, ranking_by};
use crate::search::{Options, check};

fn each_index(rows: Rows, mut work: impl FnMut(Index, Backend)) {
    for (backend, metric) in widest_backends().flat_map(|b| METRICS.map(|metric| (b, metric))) {
        work(Index::with_context(rows, metric, backend.into()).unwrap(), backend);
    }
}

/// Checks the best 10 for one query and for all, among all rows and among some.
fn check_best(index: &Index, backend: Backend, queries: Rows) {
    let (metric, top) = (index.metric(), Options::top(10));
    let rank = |query| ranking_by(metric, backend, query, index.iter());
    let rankings = Vec::from_iter(queries.iter().map(rank));
    for options in [top, Options { within: Some(3), filter: Some(2), ..top }] {
        for queries in [queries.slice(0..1), queries] {
            let search = |search: Search| index.search_batch(queries, search).unwrap();
            let found = options.run_by(metric, index.next_position(), search);
            for (hits, ranking) in found.iter().zip(&rankings) {
                let at = (metric, backend, options);
                assert_hits(&oriented(metric, hits), &options.select(ranking), &at);
            }
        }
    }
}

#[test]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn every_option_and_batch_size() {
    let values = steep(6000, 100, 1);
    let queries = Kind::queries(&values, 100, 100);
    let [rows, queries] = [&values, &queries].map(|values| Rows::new(values, 100).unwrap());
    each_index(rows, |index, backend| check(&index, backend, rows, queries, "steep"));
}

/// A large k takes a single query to the last level, which here is not whole.
#[test]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn single_queries_that_reach_a_short_last_level() {
    for dim in [97, 120] {
        let values = steep(9000, dim, 1);
        let rows = Rows::new(&values, dim).unwrap();
        each_index(rows, |index, backend| {
            for query in rows.iter().step_by(450) {
                let want = ranking_by(index.metric(), backend, query, index.iter());
                let found = oriented(index.metric(), &index.search(query, 100).unwrap());
                assert_hits(&found, &want[..100], &(dim, backend));
            }
        });
    }
}

/// The axes leave out enough for a large batch with a large k to make codes of its own.
#[test]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn wide_rows_that_have_only_their_leading_axes() {
    let (count, dim) = (12_400, 1100);
    let mut values = steep(count, dim, 1);
    let noise = Kind::Plain.rows(count, dim);
    values.iter_mut().zip(noise).for_each(|(value, noise)| *value += 0.06 * noise);
    let (rows, backend) = (Rows::new(&values, dim).unwrap(), Backend::active());
    let mut index = Index::new(rows).unwrap();
    (0..count).step_by(1000).for_each(|row| index.remove(row).unwrap());
    for (queries, k) in [(1, 10), (20, 10), (400, 60)] {
        let found = index.search_batch(rows.slice(0..queries), k).unwrap();
        for (query, hits) in rows.iter().zip(found).step_by(19) {
            let want = ranking_by(index.metric(), backend, query, index.iter());
            assert_hits(&hits, &want[..k], &(queries, k));
        }
    }
    check_best(&index, backend, Rows::new(&Kind::Plain.rows(16, dim), dim).unwrap());
}

#[test]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn hard_rows_among_steep_ones() {
    let (mut values, dim) = (steep(6000, 96, 1), 96);
    let hard = Vec::from_iter(Kind::ALL.iter().flat_map(|kind| kind.rows(12, dim)));
    for (row, hard) in values.chunks_mut(35 * dim).zip(hard.chunks(dim)) {
        row[..dim].copy_from_slice(hard);
    }
    let queries = [Kind::queries(&values, 9, dim), Kind::Scaled.rows(20, dim)].concat();
    let [rows, queries] = [&values, &queries].map(|values| Rows::new(values, dim).unwrap());
    each_index(rows, |index, backend| {
        check_best(&index, backend, queries);
        check_best(&index, backend, Rows::new(&Kind::FullRange.rows(7, dim), dim).unwrap());
    });
}

#[test]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn rows_in_more_than_one_full_segment() {
    let (count, dim) = (140_000, 96);
    let values = steep(count, dim, 1);
    let rows = Rows::new(&values, dim).unwrap();
    let (backend, queries) = (Backend::active(), rows.slice(69_994..70_006));
    let mut index = Index::new(rows).unwrap();
    check_best(&index, backend, queries);

    // Both segments are thinned out, and merged.
    let is_kept = |row: usize| row.is_multiple_of(if row < 64_000 { 16 } else { 2 });
    (0..count).filter(|&row| !is_kept(row)).for_each(|row| index.remove(row).unwrap());
    index.extend(rows.slice(63_000..66_000)).unwrap();
    index.replace(65_536, rows.row(65_535)).unwrap();
    check_best(&index, backend, queries);
    let options = [Options::top(3), Options { min_score: 0.85, ..Options::ALL }];
    check_one_row_in(202, &index, backend, &options, "merged segments");
    #[cfg(feature = "files")]
    check_saved(index, queries);
}

/// With 16,384 allowed rows or more, `neighbors` screens each pair once.
#[test]
#[cfg_attr(emulated, ignore = "it needs many rows")]
fn joins_of_steep_rows() {
    let values = steep(16_800, 96, 1);
    let rows = Rows::new(&values, 96).unwrap();
    each_index(rows, |mut index, backend| {
        (0..16_800).step_by(50).for_each(|row| index.remove(row).unwrap());
        let min_score = ranking_by(index.metric(), backend, rows.row(1), index.iter())[9].score;
        let options = [
            Options::top(1),
            Options { min_score, ..Options::top(15) },
            Options { within: Some(3), min_score, ..Options::ALL },
        ];
        check_one_row_in(71, &index, backend, &options, "steep");
    });
}

#[test]
#[cfg_attr(emulated, ignore = "it needs many rows")]
fn joins_of_rows_that_codes_cannot_tell_apart() {
    let (count, dim) = (16_400, 12);
    let plain = Kind::Plain.rows(count, dim);
    let mixed = |kind: Kind| [&plain[1000 * dim..], &kind.rows(1000, dim)].concat();
    for (name, values) in [
        ("identical", plain[..dim].repeat(count)),
        ("four copies", plain[..count / 4 * dim].repeat(4)),
        ("some duplicates", mixed(Kind::Duplicates)),
        ("some scaled", mixed(Kind::Scaled)),
    ] {
        for (metric, backend) in METRICS.into_iter().zip(widest_backends().cycle()) {
            let rows = Rows::new(&values, dim).unwrap();
            let index = Index::with_context(rows, metric, backend.into()).unwrap();
            check_one_row_in(97, &index, backend, &[Options::top(2)], name);
        }
    }
}

/// Checks that `index` gives the same hits after loading, and after changes to both.
#[cfg(feature = "files")]
fn check_saved(mut index: Index, queries: Rows) {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("index");
    index.save(&path).unwrap();
    let mut loaded = cosimd::AnyIndex::load(&path).unwrap();
    let search = Search::top(10).backend(Backend::active());
    assert_eq!(loaded.search_batch(queries, search), index.search_batch(queries, search));

    let positions = Vec::from_iter(index.iter().map(|(position, _)| position));
    for (&position, query) in positions.iter().step_by(101).zip((0..queries.len()).cycle()) {
        let row = queries.row(query);
        assert_eq!(loaded.replace(position, row), index.replace(position, row));
        assert_eq!(loaded.remove(position + 2), index.remove(position + 2));
        assert_eq!(loaded.add(row), index.add(row));
    }
    assert_eq!(loaded.search_batch(queries, search), index.search_batch(queries, search));
    check_best(&index, Backend::active(), queries);
}

#[test]
#[cfg(feature = "files")]
fn saving_and_loading_keep_the_hits() {
    let values = steep(6500, 100, 1);
    let rows = Rows::new(&values, 100).unwrap();
    for metric in METRICS {
        let mut index = Index::with_context(rows, metric, Context::new()).unwrap();
        (0..6500).step_by(9).for_each(|row| index.remove(row).unwrap());
        check_saved(index, rows.slice(0..20));
    }
}

#[test]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn a_change_that_fails_or_is_cancelled_changes_nothing() {
    let values = [steep(5000, 96, 1), steep(5000, 96, 2), vec![f32::NAN; 96]].concat();
    let all = Rows::new(&values, 96).unwrap();
    let mut index = Index::new(all.slice(0..5000)).unwrap();
    let assert_unchanged = |index: &Index| {
        assert!(
            index.iter().eq(all.iter().enumerate().take(5000)) && index.next_position() == 5000
        );
        check_best(index, Backend::active(), all.slice(4999..5001));
    };
    assert_eq!(index.extend(all.slice(5000..10_001)), Err(Error::NonFiniteRow { row: 5000 }));
    assert_eq!(index.replace(7, all.row(10_000)), Err(Error::NonFiniteRow { row: 7 }));
    for allowed in 0.. {
        assert_unchanged(&index);
        let calls = AtomicUsize::new(0);
        let report =
            |_| if calls.fetch_add(1, Relaxed) < allowed { Continue(()) } else { Break(()) };
        match index.extend_with(all.slice(5000..10_000), Context::new().progress(&report)) {
            Ok(added) => return assert!(allowed > 0 && added == (5000..10_000)),
            Err(error) => assert_eq!(error, Error::Cancelled),
        }
    }
}

/// The more queries there are, the more is prepared: nothing, then codes, then axes.
#[test]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn batches_without_an_index() {
    let values = steep(5600, 96, 1);
    let all = Rows::new(&values, 96).unwrap();
    let rows = all.slice(600..all.len());
    for metric in METRICS {
        let rank = |query| ranking_by(metric, Backend::active(), query, rows.iter().enumerate());
        let rankings = Vec::from_iter(all.iter().take(600).step_by(7).map(rank));
        let (top, min_score) = (Options::top(10), rankings[0][20].score);
        for options in [top, Options { min_score, filter: Some(2), within: Some(2), ..top }] {
            for count in [1, 5, 30, 600] {
                let search =
                    |search: Search| cosimd::search_batch(all.slice(0..count), rows, search);
                let found = options.run_by(metric, rows.len(), search).unwrap();
                assert_eq!(found.len(), count);
                for (hits, ranking) in found.iter().step_by(7).zip(&rankings) {
                    let at = (metric, count, options);
                    assert_hits(&oriented(metric, hits), &options.select(ranking), &at);
                }
            }
        }
    }
}

#[test]
#[cfg_attr(emulated, ignore = "axes need many rows")]
fn memory_at_384_dimensions() {
    fn check_bytes<T: Sample>(values: &[f32]) {
        let bytes = T::all_like(values);
        let index = Index::owned(Rows::new(&bytes, 384).unwrap()).unwrap();
        let share = index.memory() as f64 / bytes.len() as f64;
        assert!(share <= 2.2, "an index of bytes takes {share} times their size");
    }
    for values in [Kind::Plain.rows(13_000, 384), steep(13_000, 384, 1), steep(50_000, 384, 1)] {
        let index = Index::new(Rows::new(&values, 384).unwrap());
        let share = index.unwrap().memory() as f64 / size_of_val(&values[..]) as f64;
        assert!(share <= 0.33, "an index adds {share} of the rows' size");
        check_bytes::<i8>(&values);
        check_bytes::<u8>(&values);
    }
}
