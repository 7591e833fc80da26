//! Vectors of `f64`: the same fast pass as for `f32`, redone on scaled values when its sums are out
//! of range. There is no wider type to turn to.

use super::lanes::Lanes;
use super::many::cosines_or;
use super::pair::{checked_cosine, cosine_from, sum_or_fall_back};
use super::real::{CompensatedSum, Real};
use super::sums::sums;
use super::terms::{Diagonals, Differences, Dot, Products};

#[inline(always)]
pub fn cosine<L: Lanes>(lanes: L, a: &[f64], b: &[f64]) -> f64 {
    sum_or_fall_back(lanes, (Products, a, b), checked_cosine, careful_cosine)
}

#[inline(always)]
pub fn cosines<L: Lanes>(lanes: L, query: &[f64], rows: &[&[f64]], out: &mut [f64]) {
    cosines_or(lanes, query, rows, out, |row, _| careful_cosine(query, row));
}

#[inline(always)]
pub fn dot<L: Lanes>(lanes: L, a: &[f64], b: &[f64]) -> f64 {
    let finish = |[sum]: [f64; 1]| sum.abs().in_safe_range().then_some(sum);
    sum_or_fall_back(lanes, (Dot, a, b), finish, careful_dot)
}

#[inline(always)]
pub fn squared_euclidean<L: Lanes>(lanes: L, a: &[f64], b: &[f64]) -> f64 {
    let finish = |[sum]: [f64; 1]| sum.in_safe_range().then_some(sum);
    sum_or_fall_back(lanes, (Differences, a, b), finish, careful_squared_euclidean)
}

/// The norm of `a`, given the fast pass's a·a.
pub fn norm_from(squares: f64, a: &[f64]) -> f64 {
    if squares.in_safe_range() { squares.sqrt() } else { careful_norm(a.iter().copied()) }
}

/// ‖â − b̂‖ and ‖â + b̂‖ for the normalised vectors, given the fast pass's a·a and b·b.
#[inline(always)]
pub fn diagonals<L: Lanes>(lanes: L, a: &[f64], b: &[f64], [aa, bb]: [f64; 2]) -> [f64; 2] {
    if aa.in_safe_range() && bb.in_safe_range() {
        let [minus, plus] =
            sums(lanes.doubles(), Diagonals(1.0 / aa.sqrt(), 1.0 / bb.sqrt()), a, b);
        if minus.in_safe_range() {
            return [minus.sqrt(), plus.sqrt()];
        }
    }
    careful_diagonals(a, b)
}

#[inline(never)]
fn careful_cosine(a: &[f64], b: &[f64]) -> f64 {
    let (a, b) = (scaled(a.iter().copied()).0, scaled(b.iter().copied()).0);
    match (squares(a.clone()), squares(b.clone())) {
        (aa, bb) if aa * bb == 0.0 => 0.0,
        (aa, bb) => cosine_from(products(a, b), aa, bb),
    }
}

#[inline(never)]
fn careful_dot(a: &[f64], b: &[f64]) -> f64 {
    let (a, b) = (a.iter().copied(), b.iter().copied());
    let ((scaled_a, exponent_a), (scaled_b, exponent_b)) = (scaled(a.clone()), scaled(b.clone()));
    // Scaling down loses the smallest products, so it is only done after an overflow.
    match (products(a, b), exponent_a + exponent_b) {
        (plain, 0..) if plain.is_finite() => plain,
        (_, exponent) => times_power_of_two(products(scaled_a, scaled_b), exponent),
    }
}

#[inline(never)]
fn careful_squared_euclidean(a: &[f64], b: &[f64]) -> f64 {
    if !a.iter().chain(b).all(|value| value.is_finite()) {
        return f64::NAN;
    }
    let (differences, exponent) = scaled(a.iter().zip(b).map(|(a, b)| a - b));
    match squares(differences) {
        sum if sum.is_finite() => times_power_of_two(sum, 2 * exponent),
        // A difference overflowed.
        _ => f64::INFINITY,
    }
}

#[inline(never)]
fn careful_diagonals(a: &[f64], b: &[f64]) -> [f64; 2] {
    let (a, b) = (scaled(a.iter().copied()).0, scaled(b.iter().copied()).0);
    let (norm_a, norm_b) = (squares(a.clone()).sqrt(), squares(b.clone()).sqrt());
    if norm_a * norm_b == 0.0 {
        return [core::f64::consts::SQRT_2; 2];
    }
    let pairs = a.zip(b);
    [-1.0, 1.0].map(|sign| careful_norm(pairs.clone().map(|(a, b)| a / norm_a + sign * b / norm_b)))
}

fn careful_norm(values: impl Values) -> f64 {
    let (values, exponent) = scaled(values);
    times_power_of_two(squares(values).sqrt(), exponent)
}

/// A vector that can be read more than once.
trait Values: Iterator<Item = f64> + Clone {}

impl<I: Iterator<Item = f64> + Clone> Values for I {}

/// `values` divided by a power of two that brings the largest near 1, and that power's exponent.
fn scaled(values: impl Values) -> (impl Values, i32) {
    let largest = values.clone().map(|value| value.abs().to_bits()).max().unwrap_or(0);
    let exponent = ((largest >> 52) as i32 - 1023).clamp(-1022, 1022);
    let factor = power_of_two(-exponent);
    (values.map(move |value| value * factor), exponent)
}

/// The dot product, or NaN if a term or the sum is not finite.
fn products(a: impl Values, b: impl Values) -> f64 {
    a.zip(b).fold(CompensatedSum::default(), |sum, (a, b)| sum.plus(a * b)).value()
}

fn squares(values: impl Values) -> f64 {
    products(values.clone(), values)
}

/// The exponent may be twice as large as that of an `f64`.
fn times_power_of_two(value: f64, exponent: i32) -> f64 {
    value * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}
