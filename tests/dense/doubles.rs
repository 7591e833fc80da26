//! Vectors of `f64`. The oracle sums integers exactly, and powers of two give them any scale.

use std::f64::consts::{FRAC_PI_2, SQRT_2};

use cosimd::{Backend, Rows};

use crate::data::Random;
use crate::machine::{backends, size};

const ERROR: f64 = 1e-14;

/// Every function of a pair.
pub fn results(backend: Backend, a: &[f64], b: &[f64]) -> [f64; 7] {
    [
        backend.cosine_f64(a, b),
        backend.cosine_distance_f64(a, b),
        backend.chord_distance_f64(a, b),
        backend.angle_f64(a, b),
        backend.dot_f64(a, b),
        backend.squared_euclidean_f64(a, b),
        backend.norm_f64(a),
    ]
}

/// Integers of 48 bits, whose products do not fit an `f64`.
pub fn integers(seed: usize, len: usize) -> Vec<f64> {
    let mut random = Random::new(seed);
    let mut half = || random.below(1 << 24) as i64;
    (0..len).map(|_| ((half() << 24 | half()) - (1 << 47)) as f64).collect()
}

/// `value` × 2^`exponent`
fn shifted(value: f64, exponent: i32) -> f64 {
    let power = |exponent: i32| f64::from_bits(((exponent + 1023) as u64) << 52);
    value * power(exponent / 3) * power(exponent / 3) * power(exponent - exponent / 3 * 2)
}

/// Checks the integers `a` × 2^`s` against the integers `b` × 2^`t`.
fn check(a: &[f64], b: &[f64], s: i32, t: i32) {
    let dot = |a: &[f64], b: &[f64]| {
        a.iter().zip(b).map(|(&a, &b)| a as i128 * b as i128).sum::<i128>() as f64
    };
    let (ab, aa, bb) = (dot(a, b), dot(a, a), dot(b, b));
    let differences = Vec::from_iter(a.iter().zip(b).map(|(a, b)| a - b));
    let (want, apart) = (ab / (aa * bb).sqrt(), shifted(dot(&differences, &differences), 2 * s));
    let [a, b] =
        [(a, s), (b, t)].map(|(row, by)| Vec::from_iter(row.iter().map(|&x| shifted(x, by))));
    for backend in backends() {
        let close = |name: &str, got: f64, want: f64, scale: f64| {
            let right = got == want || (got - want).abs() <= ERROR * scale.min(f64::MAX) + 1e-323;
            assert!(
                right,
                "{name} is {got:e}, not {want:e}: {} at 2^{s} and 2^{t} on {backend}",
                a.len()
            );
        };
        let [cosine, distance, chord, angle, dot, squared, norm] = results(backend, &a, &b);
        close("cosine", cosine, want, 1.0);
        close("distance", distance, 1.0 - want, 1.0);
        close("chord", chord * chord, 2.0 - 2.0 * want, 4.0);
        close("angle", angle.cos(), want, 2.0);
        close("dot", dot, shifted(ab, s + t), shifted((aa * bb).sqrt(), s + t));
        close("norm", norm, shifted(aa.sqrt(), s), shifted(aa.sqrt(), s));
        if s == t {
            close("squared distance", squared, apart, apart);
        }
        assert_eq!(backend.cosine_f64(&b, &a).to_bits(), cosine.to_bits());
        assert_eq!(backend.cosine_f64(&a, &a), 1.0);
    }
}

#[test]
fn every_length_matches_the_oracle() {
    let edges = size(&[240, 480, 960, 2880, 5760][..], &[480, 2880]);
    for len in (1..=size(130, 36)).chain(edges.iter().flat_map(|edge| edge - 1..=edge + 1)) {
        check(&integers(1, len), &integers(2, len), 0, 0);
    }
}

#[test]
fn every_magnitude_matches_the_oracle() {
    let (a, b) = (integers(3, 19), integers(4, 19));
    for s in (-1074..=976).step_by(size(5, 205)) {
        for t in [s, -1074, -48, 976, (-96 - s).clamp(-1074, 976)] {
            check(&a, &b, s, t);
        }
    }
    for backend in backends() {
        let max = f64::MAX;
        assert_eq!(backend.dot_f64(&[max, max, -max], &[1.0; 3]), max);
        assert_eq!(backend.dot_f64(&[1e200, 0.0, 1e-100], &[0.0, 1e200, 1e-100]), 1e-200);
        assert_eq!(backend.squared_euclidean_f64(&[max], &[-max]), f64::INFINITY);
        assert_eq!(backend.angle_f64(&[1.0, 0.0], &[1.0, 1e-200]), 1e-200);
    }
}

/// Equal terms round the same way at each addition.
#[test]
fn error_does_not_grow_with_length() {
    let len = size(3_000_000, 9000);
    check(&vec![123_456_789_012_345.0; len], &vec![98_765_432_109_877.0; len], 0, 0);
}

#[test]
fn zero_is_at_right_angles_and_nan_or_infinity_gives_nan() {
    for backend in backends() {
        for len in [0, 1, 21, 1000] {
            let (zero, plain) = (vec![0.0; len], integers(5, len));
            assert_eq!(results(backend, &zero, &plain)[..5], [0.0, 1.0, SQRT_2, FRAC_PI_2, 0.0]);
            for poison in [f64::NAN, f64::INFINITY] {
                let a = [&plain[..], &[poison]].concat();
                for b in [a.clone(), vec![0.0; len + 1], vec![1.0; len + 1]] {
                    let got =
                        [&results(backend, &a, &b)[..], &results(backend, &b, &a)[..6]].concat();
                    assert!(got.iter().all(|got| got.is_nan()), "{got:?} on {backend}");
                }
            }
        }
    }
}

#[test]
fn one_against_many_has_the_bits_of_the_pairs() {
    for &(count, dim) in &[(19, 35), (5, 3000), (150, 479), (7, 480)][..size(4, 2)] {
        let mut values = integers(6, count * dim);
        (values[0], values[dim]) = (1e300, f64::NAN);
        values[2 * dim..3 * dim].fill(0.0);
        let rows = Rows::new(&values, dim).unwrap();
        for backend in backends() {
            for query in rows.slice(0..4) {
                let mut out = vec![9.0; count];
                backend.cosines_f64_into(query, rows, &mut out).unwrap();
                for (got, row) in out.into_iter().zip(rows) {
                    let want = backend.cosine_f64(query, row);
                    let same = got.to_bits() == want.to_bits() || got.is_nan() && want.is_nan();
                    assert!(same, "{got} is not {want}: {count}×{dim} on {backend}");
                }
            }
        }
    }
}
