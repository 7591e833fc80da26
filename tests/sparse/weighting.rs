//! tf-idf, PPMI and co-occurrence counts.

use cosimd::Error;
use cosimd::sparse::{self, Counts, Matrix, Rows, TfIdf, TfIdfOptions, TfIdfParts};
use rand::RngExt;

use crate::data::*;

#[track_caller]
fn assert_rows<R: AsRef<[f64]>>(found: &Matrix, expected: &[R], tolerance: f64) {
    let rows = found.as_rows();
    assert_eq!(rows.len(), expected.len());
    for (row, expected) in rows.iter().zip(expected) {
        for (found, &expected) in to_dense(row, rows.dim()).into_iter().zip(expected.as_ref()) {
            assert_close(found, expected, tolerance);
        }
    }
}

fn oracle_tfidf(fitted: Rows, counts: Rows, options: TfIdfOptions) -> Vec<Vec<f64>> {
    let extra = f64::from(options.smooth_idf);
    let mut documents = vec![extra; fitted.dim()];
    for (column, count) in fitted.iter().flat_map(|row| row.iter()) {
        documents[column as usize] += f64::from(count != 0.0);
    }
    let weigh = |(count, &documents): (f32, &f64)| {
        let tf = if options.sublinear_tf { 1.0 + f64::from(count).ln() } else { count.into() };
        let idf = 1.0 + ((fitted.len() as f64 + extra) / documents).ln();
        if count == 0.0 || documents == 0.0 { 0.0 } else { tf * idf }
    };
    let rows = counts.iter().map(|row| {
        let row: Vec<_> =
            to_dense(row, counts.dim()).into_iter().zip(&documents).map(weigh).collect();
        let norm = row.iter().map(|x| x * x).sum::<f64>().sqrt().max(f64::MIN_POSITIVE);
        row.iter().map(|x| x / norm).collect()
    });
    rows.collect()
}

#[test]
fn tfidf_equals_scikit_learn() {
    let counts = from_dense(&[[3.0, 0.0, 1.0], [2.0, 0.0, 0.0], [4.0, 2.0, 0.0], [0.0, 1.0, 0.0]]);
    for (sublinear_tf, smooth_idf, first) in [
        (false, true, [0.88640595, 0.0, 0.46290873]),
        (true, true, [0.80132975, 0.0, 0.59822289]),
        (false, false, [0.85076893, 0.0, 0.52553994]),
    ] {
        let tfidf =
            TfIdf::fit(counts.as_rows(), TfIdfOptions { sublinear_tf, smooth_idf }).unwrap();
        assert_rows(&tfidf.transform(counts.as_rows().slice(0..1)).unwrap(), &[first], 1e-6);
    }
}

#[test]
fn tfidf_matches_the_oracle_on_other_documents() {
    let random = &mut random(6);
    let shapes = [(0, 9, 3), (5, 300, 20), (size(60, 8), 900, 500), (size(1500, 40), 60, 30)];
    for (kind, (rows, dim, longest)) in KINDS.into_iter().flat_map(|kind| shapes.map(|s| (kind, s)))
    {
        let [fitted, other] = [(); 2].map(|()| generate(random, kind, rows, dim, longest));
        let (fitted, other) = (fitted.as_rows(), other.as_rows().slice(rows / 4..rows));
        for smooth_idf in [false, true] {
            let options = TfIdfOptions { sublinear_tf: matches!(kind, Kind::Text), smooth_idf };
            let tfidf = TfIdf::fit(fitted, options).unwrap();
            let weights = tfidf.transform(other).unwrap();
            let restored = TfIdf::from_parts(&tfidf.to_parts()).unwrap();
            assert_eq!(restored.transform(other).unwrap(), weights);
            assert_rows(&weights, &oracle_tfidf(fitted, other, options), 1e-6);
        }
    }
}

#[test]
fn tfidf_counts_many_documents() {
    let len = size(300_000, 3000);
    let entries = (0..len).map(|row| (row, u32::from(row % 4 == 0), 1.0));
    let counts = Matrix::from_entries(len, 2, entries).unwrap();
    let options = TfIdfOptions { sublinear_tf: false, smooth_idf: false };
    let tfidf = TfIdf::fit(counts.as_rows(), options).unwrap();
    assert_close(tfidf.idf(0).unwrap(), 1.0 + (4.0_f64 / 3.0).ln(), 1e-6);
    assert_close(tfidf.idf(1).unwrap(), 1.0 + 4.0_f64.ln(), 1e-6);
}

#[test]
fn damaged_tfidf_parts_are_refused() {
    let counts = from_dense(&[[1.0, 2.0]]);
    let parts = TfIdf::fit(counts.as_rows(), TfIdfOptions::default()).unwrap().to_parts();
    for damaged in [
        TfIdfParts { dim: 1, ..parts.clone() },
        TfIdfParts { columns: vec![1, 0], ..parts.clone() },
        TfIdfParts { idf: vec![1.0], ..parts.clone() },
        TfIdfParts { unseen_idf: f32::NAN, ..parts },
    ] {
        assert!(TfIdf::from_parts(&damaged).is_err());
    }
}

#[test]
fn tfidf_survives_the_largest_counts() {
    let counts = from_dense(&[[f32::MAX, f32::MAX, 0.0], [0.0, 0.0, 1e-45]]);
    let tfidf = TfIdf::fit(counts.as_rows(), TfIdfOptions::default()).unwrap();
    let half = 0.5_f64.sqrt();
    assert_rows(
        &tfidf.transform(counts.as_rows()).unwrap(),
        &[[half, half, 0.0], [0.0, 0.0, 1.0]],
        1e-6,
    );
}

#[test]
fn hashed_columns_get_the_same_weights() {
    let plain = generate(&mut random(7), Kind::Text, size(20_000, 500), 500, 30);
    let scattered = hashed(plain.as_rows());
    let tfidf = |rows| TfIdf::fit(rows, TfIdfOptions::default())?.transform(rows);
    let ppmi = |rows| sparse::ppmi(rows, 0.75);
    for weigh in [&tfidf as &dyn Fn(_) -> _, &ppmi] {
        let (offsets, columns, values) = weigh(scattered.as_rows()).unwrap().into_parts();
        let expected = hashed(weigh(plain.as_rows()).unwrap().as_rows()).into_parts();
        assert!(offsets == expected.0 && columns == expected.1);
        values.into_iter().zip(expected.2).for_each(|(a, b)| assert_close(a, b.into(), 1e-6));
    }
}

#[test]
fn bad_counts_are_named_and_nothing_is_written() {
    let good = from_dense(&[[1.0, 2.0]]);
    let options = TfIdfOptions { sublinear_tf: true, smooth_idf: true };
    let tfidf = TfIdf::fit(good.as_rows(), options).unwrap();
    for (bad, error) in [
        (-1.0, Error::NegativeCount { row: 1, column: 1 }),
        (f32::INFINITY, Error::NonFiniteRow { row: 1 }),
    ] {
        let counts = from_dense(&[[1.0, 2.0], [0.0, bad]]);
        let mut weights = [7.0; 3];
        assert_eq!(tfidf.transform_into(counts.as_rows(), &mut weights).unwrap_err(), error);
        assert_eq!(weights, [7.0; 3]);
        assert_eq!(TfIdf::fit(counts.as_rows(), options).unwrap_err(), error);
        assert_eq!(sparse::ppmi(counts.as_rows(), 1.0).unwrap_err(), error);
    }
    assert!(tfidf.transform(from_dense(&[[1.0; 3]]).as_rows()).is_err());
    for alpha in [0.0, -1.0, 1.5, f64::NAN] {
        assert!(matches!(sparse::ppmi(good.as_rows(), alpha), Err(Error::InvalidOption { .. })));
    }
}

#[test]
fn ppmi_of_known_counts() {
    let counts = from_dense(&[[442.0, 8.0, 2.0], [5.0, 1683.0, 1670.0], [5.0, 3982.0, 3325.0]]);
    let weights = sparse::ppmi(counts.as_rows(), 1.0).unwrap();
    assert_rows(
        &weights,
        &[[4.58867, 0.0, 0.0], [0.0, 0.0, 0.14653], [0.0, 0.09446, 0.01737]],
        1e-5,
    );
    assert_eq!(weights.as_rows().entries(), 4);

    // The contexts' counts 16 and 81 are smoothed to 8 and 27.
    let weights = sparse::ppmi(from_dense(&[[16.0, 0.0], [0.0, 81.0]]).as_rows(), 0.75).unwrap();
    assert_rows(&weights, &[[(35.0_f64 / 8.0).log2(), 0.0], [0.0, (35.0_f64 / 27.0).log2()]], 1e-6);
}

#[test]
fn counts_at_chance_have_no_ppmi() {
    let counts = from_dense(&[[1.0, 3.0, 7.0], [0.0; 3], [3.0, 9.0, 21.0], [11.0, 33.0, 77.0]]);
    assert_eq!(sparse::ppmi(counts.as_rows(), 1.0).unwrap().as_rows().entries(), 0);
}

#[test]
fn cooccurrences_match_a_double_loop() {
    let random = &mut random(8);
    // The last has more pairs than one batch holds.
    for (window, longest) in [(0, 9), (1, 9), (3, 40), (usize::MAX, 600)] {
        let sequences: Vec<Vec<u32>> = (0..40)
            .map(|_| {
                (0..random.random_range(0..longest)).map(|_| random.random_range(0..30)).collect()
            })
            .collect();
        let mut expected = [[0.0; 31]; 31];
        for tokens in &sequences {
            for (i, j) in (0..tokens.len()).flat_map(|i| (0..tokens.len()).map(move |j| (i, j))) {
                expected[tokens[i] as usize][tokens[j] as usize] +=
                    f64::from(i != j && i.abs_diff(j) <= window);
            }
        }
        assert_rows(&sparse::cooccurrences(&sequences, 31, window).unwrap(), &expected, 0.0);
    }
    assert_eq!(
        sparse::cooccurrences([[0, 1], [1, 2]], 2, 1),
        Err(Error::TokenOutOfRange { sequence: 1, place: 1, token: 2, vocabulary: 2 })
    );
}

#[test]
fn unsorted_counts_are_refused_only_for_a_repeat_or_a_column_out_of_range() {
    // Enough rows for their marks to wrap around. The columns of a row share their low bits.
    let (rows, dim) = (70_000, 1 << 24);
    let offsets = Vec::from_iter((0..=rows).map(|row| 3 * row));
    let mut columns =
        Vec::from_iter((0..rows as u32).flat_map(|n| [n + (2 << 20), n, n + (1 << 20)]));
    let values = vec![1.0; columns.len()];
    let check = |columns: &[u32]| Counts::new(&offsets, columns, &values, dim).map(drop);
    assert_eq!(check(&columns), Ok(()));

    columns[3 * 69_000] = 1 << 24;
    let row = Some(69_000);
    assert_eq!(check(&columns), Err(Error::ColumnOutOfRange { row, column: 1 << 24, dim }));
    columns[3 * 500..][..3].copy_from_slice(&[7, 3, 7]);
    let row = Some(500);
    assert_eq!(check(&columns), Err(Error::UnsortedColumns { row, previous: 7, column: 7 }));
}

#[test]
fn a_word_that_no_fitted_row_has_counts_in_the_length_of_a_query() {
    let counts = from_dense(&[[1.0, 0.0, 0.0], [1.0, 1.0, 1.0]]);
    let (apple, query) = (counts.as_rows().slice(0..1), counts.as_rows().slice(1..2));
    let query = TfIdf::fit(apple, TfIdfOptions::default()).unwrap().transform(query).unwrap();
    let unknown = 1.0 + 2.0_f64.ln();
    let expected = (1.0 + 2.0 * unknown * unknown).sqrt().recip();
    assert_close(sparse::cosine(query.as_rows().row(0), apple.row(0)), expected, 1e-6);
}
