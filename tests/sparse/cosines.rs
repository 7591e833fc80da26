//! Pairs and matrices.

use cosimd::Error;
use cosimd::sparse::{self, Matrix, Vector};

use crate::data::*;

#[test]
fn pairs_match_the_oracle() {
    for kind in KINDS {
        let matrix = generate(&mut random(3), kind, 30, 90, 40);
        for (a, b) in
            matrix.as_rows().iter().flat_map(|a| matrix.as_rows().iter().map(move |b| (a, b)))
        {
            let (x, y) = (to_dense(a, 90), to_dense(b, 90));
            let cosine = sparse::cosine(a, b);
            assert_close(cosine, oracle_cosine(&x, &y), 1e-7);
            assert_close(sparse::cosine_dense(a, &y), oracle_cosine(&x, &y), 2e-6);
            assert_eq!(cosine.to_bits(), sparse::cosine(b, a).to_bits());
            assert_eq!(sparse::dot(a, b), oracle_dot(&x, &y) as f32);
            assert_eq!(sparse::dot_dense(a, &y), sparse::dot(a, b));
            assert_eq!(sparse::norm(a), oracle_dot(&x, &x).sqrt() as f32);
            assert_eq!(sparse::cosine(a, a), if sparse::norm(a) == 0.0 { 0.0 } else { 1.0 });
        }
    }
}

#[test]
fn any_scale_gives_the_same_cosine() {
    for s in [f32::from_bits(1), 1e-25, 1e-13, 1.0, 1e20, f32::MAX / 4.0] {
        let matrix = from_dense(&[[3.0 * s, 4.0 * s], [4.0 * s, 3.0 * s]]);
        let (a, b) = (matrix.as_rows().row(0), matrix.as_rows().row(1));
        assert_close(sparse::cosine(a, b), 0.96, 1e-7);
        assert_close(sparse::cosine_dense(a, b.values()), 0.96, 1e-6);
    }
}

#[test]
fn error_does_not_grow_with_length() {
    let columns: Vec<u32> = (0..size(1_000_000, 10_000)).collect();
    let (flat, wavy) = (vec![0.1; columns.len()], [0.3, 0.1].repeat(columns.len() / 2));
    let (a, b) = (Vector::new(&columns, &flat).unwrap(), Vector::new(&columns, &wavy).unwrap());
    assert_close(sparse::cosine(a, b), 0.894_427_2, 1e-7);
}

#[test]
fn a_non_finite_value_anywhere_gives_nan() {
    for bad in [f32::NAN, f32::INFINITY, f32::NEG_INFINITY] {
        let matrix = from_dense(&[[bad, 1.0], [0.0, 1.0], [0.0, 0.0], [1.0, 0.0], [3.0, 4.0]]);
        let rows = matrix.as_rows();
        assert!(sparse::norm(rows.row(0)).is_nan());
        for row in rows.iter() {
            assert!(
                sparse::cosine(rows.row(0), row).is_nan() && sparse::dot(row, rows.row(0)).is_nan()
            );
            assert!(sparse::cosine_dense(row, &[bad, 1.0]).is_nan());
            assert!(sparse::dot_dense(row, &[bad, 1.0]).is_nan());
        }
        for left in [2, 5] {
            let cosines = sparse::cosine_matrix(rows.slice(0..left), rows).unwrap();
            for (place, cosine) in cosines.as_slice().iter().enumerate() {
                assert_eq!(cosine.is_nan(), place / 5 == 0 || place % 5 == 0);
            }
        }
    }
}

#[test]
#[should_panic = "the vector has column 5, but there are only 2 columns"]
fn a_short_dense_vector_is_refused() {
    sparse::cosine_dense(Vector::new(&[5], &[1.0]).unwrap(), &[1.0, 2.0]);
}

#[test]
fn matrices_match_pairs() {
    let random = &mut random(4);
    let shapes = [(0, 3), (3, 0), (1, 50), (4, 50), (50, 1), (5, 2), size((90, 400), (9, 40))];
    let cases = KINDS.into_iter().flat_map(|kind| shapes.map(|shape| (kind, shape)));
    for (kind, (left, right)) in cases.chain([(Kind::Signed, (6, size(70_000, 70)))]) {
        let [a, b] = [left, right].map(|rows| generate(random, kind, rows, 300, 12));
        for (a, b) in [(hashed(a.as_rows()), hashed(b.as_rows())), (a, b)] {
            let (a, b) = (a.as_rows(), b.as_rows());
            let cosines = sparse::cosine_matrix(a, b).unwrap();
            assert_eq!(cosines.shape(), (left, right));
            for (place, &cosine) in cosines.as_slice().iter().enumerate() {
                let expected = sparse::cosine(a.row(place / right), b.row(place % right));
                assert_close(cosine, expected.into(), 1e-7);
            }
        }
    }
}

#[test]
fn self_similarity_is_symmetric_with_ones_on_the_diagonal() {
    for (kind, len) in KINDS.into_iter().flat_map(|kind| [(kind, 3), (kind, size(80, 8))]) {
        let matrix = generate(&mut random(5), kind, len, 2000, 300);
        let rows = matrix.as_rows();
        let cosines = sparse::cosine_matrix(rows, rows).unwrap();
        for i in 0..len {
            assert_eq!(cosines.row(i)[i], sparse::cosine(rows.row(i), rows.row(i)));
            assert!((0..len).all(|j| cosines.row(i)[j].to_bits() == cosines.row(j)[i].to_bits()));
        }
    }
}

#[test]
fn matrices_check_shapes_first() {
    let [a, b] = [2, 3].map(|dim| Matrix::from_entries(2, dim, []).unwrap());
    let result = sparse::cosine_matrix(a.as_rows(), b.as_rows());
    assert_eq!(result.unwrap_err(), Error::DimensionMismatch { left: 2, right: 3 });
    let result = sparse::cosine_matrix_into(a.as_rows(), a.as_rows(), &mut [0.0; 3]);
    assert_eq!(result, Err(Error::BufferLength { len: 3, expected: 4 }));
}

#[test]
fn nonzero_cosines_are_those_of_the_dense_matrix() {
    for kind in KINDS {
        for len in [1, 64, 1100, size(66_000, 1025)] {
            let a = generate(&mut random(5), kind, 40, 90, 12);
            let b = generate(&mut random(6), kind, len, 90, 12);
            let dense = sparse::cosine_matrix(a.as_rows(), b.as_rows()).unwrap();
            let expected = Matrix::from_dense(dense.as_rows().unwrap()).unwrap();
            let found = sparse::nonzero_cosines(a.as_rows(), b.as_rows()).unwrap();
            let ((offsets, columns, values), expected) =
                (found.into_parts(), expected.into_parts());
            assert!(offsets == expected.0 && columns == expected.1, "{len} rows");
            values.iter().zip(expected.2).for_each(|(&a, b)| assert_close(a, b.into(), 2e-7));
        }
    }
}

#[test]
fn nonzero_cosines_leave_out_sums_that_cancel_and_refuse_nan() {
    let matrix = from_dense(&[[1.0, 1.0], [1.0, -1.0], [f32::NAN, 0.0]]);
    let (all, finite) = (matrix.as_rows(), matrix.as_rows().slice(0..2));
    assert_eq!(sparse::nonzero_cosines(finite, finite), Ok(from_dense(&[[1.0, 0.0], [0.0, 1.0]])));
    assert_eq!(sparse::nonzero_cosines(finite, all), Err(Error::NonFiniteRow { row: 2 }));
    assert!(sparse::nonzero_cosines(finite, all.slice(0..0)).is_err());
}
