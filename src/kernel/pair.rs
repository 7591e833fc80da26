//! One vector against one: a fast pass in `f32`, redone in `f64` when its sums are out of range.

use super::doubles::Doubles;
use super::lanes::Lanes;
use super::real::{Real, convert};
use super::sums::{block_sums, pair_sums, short_sums, sums};
use super::terms::{AnyTerms, Diagonals, Differences, Dot, Products, Squares, Terms};
use super::value::{Kind, Value};

/// Evaluates `$sums` with `$m` as the arithmetic for elements of types `$A` and `$B`: integers for
/// two bytes, `f64` for `f64`, and otherwise `f32`.
macro_rules! with_arithmetic {
    ($lanes:ident, $A:ty, $B:ty, |$m:ident| $sums:expr) => {
        if const { <$A>::IS_BYTE && <$B>::IS_BYTE } {
            let $m = $lanes.integers();
            $sums
        } else if const { matches!(<$A>::KIND, Kind::F64) } {
            let $m = $lanes.doubles();
            $sums
        } else {
            let $m = $lanes;
            $sums
        }
    };
}
pub(super) use with_arithmetic;

/// Sums `terms`, and gives the sums to `finish`. If that declines them, the result is `careful`'s.
///
/// Each range of lengths has a function of its own, so that none pays for a longer one's set-up.
#[inline(always)]
pub fn attempt<L: Lanes, T: Value, S: Real, R, const N: usize>(
    lanes: L,
    (terms, a, b): (impl AnyTerms<L, N>, &[T], &[T]),
    finish: impl Fn([S; N]) -> Option<R> + Copy,
    careful: impl FnOnce(&[T], &[T]) -> R + Copy,
) -> R {
    /// The result by way of `$sums` or, if that declines the length, `$longer`.
    macro_rules! by {
        ($sums:ident($a:ident, $b:ident) $(else $longer:expr)?) => {{
            let sums = with_arithmetic!(lanes, T, T, |m| {
                let sums: Option<[_; N]> = $sums(m, terms, $a, $b).into();
                sums.map(convert)
            });
            match sums.map(finish) {
                Some(Some(result)) => result,
                $(None => lanes.outline($a, $b, #[inline(always)] move |$a, $b| $longer),)?
                _ => lanes.outline($a, $b, careful),
            }
        }};
    }
    if const { L::WIDTH == 1 } {
        by!(pair_sums(a, b))
    } else if const { L::IS_FAST && size_of::<T>() <= 4 } {
        by!(short_sums(a, b) else by!(block_sums(a, b) else by!(sums(a, b))))
    } else {
        by!(short_sums(a, b) else by!(sums(a, b)))
    }
}

/// The cosine from a·b, a·a and b·b, if the last two are in the safe range.
#[inline(always)]
pub fn cosine_from<S: Real>(ab: S, aa: S, bb: S) -> S {
    // One square root, because sqrt(s * s) is exactly s. Adding 0 turns -0, which depends on how
    // the lanes were padded, into 0.
    ((ab + S::ZERO) / (aa * bb).sqrt()).clamp_to_unit()
}

/// [`cosine_from`], with the check.
#[inline(always)]
pub fn checked_cosine<S: Real>([ab, aa, bb]: [S; 3]) -> Option<S> {
    (aa.in_safe_range() & bb.in_safe_range()).then(|| cosine_from(ab, aa, bb))
}

#[inline(always)]
pub fn cosine<L: Lanes, T: Value>(lanes: L, a: &[T], b: &[T]) -> f32 {
    attempt(
        lanes,
        (Products, a, b),
        checked_cosine,
        #[inline(always)]
        |a, b| careful_cosine(a, b),
    )
}

#[inline(always)]
pub fn careful_cosine<A: Value, B: Value>(a: &[A], b: &[B]) -> f32 {
    // The exact sums of bytes are out of range only for a zero vector.
    if const { A::IS_BYTE && B::IS_BYTE } {
        return 0.0;
    }
    match (largest(a), largest(b)) {
        (a, b) if !a.is_finite() || !b.is_finite() => f32::NAN,
        (0.0, _) | (_, 0.0) => 0.0,
        _ => {
            let [ab, aa, bb] = sums(Doubles, Products, a, b);
            (ab / (aa * bb).sqrt()) as f32
        }
    }
}

/// Starts to fetch `row`. The hardware takes over on a long one.
#[inline(always)]
pub fn prefetch<L: Lanes, T>(lanes: L, row: &[T]) {
    for offset in (0..size_of_val(row).min(4096)).step_by(64) {
        lanes.prefetch(row.as_ptr().wrapping_byte_add(offset));
    }
}

#[inline(always)]
pub fn dot<L: Lanes, T: Value>(lanes: L, a: &[T], b: &[T]) -> f32 {
    single_sum(lanes, Dot, a, b)
}

#[inline(always)]
pub fn squared_euclidean<L: Lanes, T: Value>(lanes: L, a: &[T], b: &[T]) -> f32 {
    single_sum(lanes, Differences, a, b)
}

#[inline(always)]
fn single_sum<L: Lanes, T: Value, F>(lanes: L, terms: F, a: &[T], b: &[T]) -> f32
where
    F: AnyTerms<L, 1> + Terms<Doubles, 1>,
{
    if const { T::IS_BYTE } {
        return attempt(lanes, (terms, a, b), |[sum]: [f32; 1]| Some(sum), |_, _| unreachable!());
    }
    let finish = |[sum]: [f32; 1]| sum.abs().in_safe_range().then_some(sum);
    attempt(
        lanes,
        (terms, a, b),
        finish,
        #[inline(always)]
        move |a, b| careful_sum(terms, a, b),
    )
}

#[inline(always)]
pub fn careful_sum<A: Value, B: Value>(terms: impl Terms<Doubles, 1>, a: &[A], b: &[B]) -> f32 {
    // A sum in `f64` is infinite only if an input is.
    let [sum] = sums(Doubles, terms, a, b);
    if sum.is_finite() { sum as f32 } else { f32::NAN }
}

#[inline(always)]
pub fn norm<L: Lanes, T: Value>(lanes: L, a: &[T]) -> f32 {
    full_range_norm(lanes, a) as f32
}

/// The norm in a type that holds any: 0 only for a zero vector, NaN only for one not finite.
#[inline(always)]
pub fn full_range_norm<L: Lanes, T: Value>(lanes: L, a: &[T]) -> f64 {
    let finish = |[aa]: [f32; 1]| aa.in_safe_range().then(|| aa.sqrt().into());
    attempt(
        lanes,
        (Squares, a, a),
        finish,
        #[inline(always)]
        |a, _| careful_norm(a),
    )
}

#[inline(always)]
fn careful_norm<T: Value>(a: &[T]) -> f64 {
    if const { T::IS_BYTE } {
        return 0.0;
    }
    match largest(a) {
        0.0 => 0.0,
        ..f32::INFINITY => sums(Doubles, Squares, a, a)[0].sqrt(),
        _ => f64::NAN,
    }
}

/// Whether rows of this norm can be multiplied in `f32` as they are.
#[inline(always)]
pub fn norm_is_safe_in_f32(norm: f64) -> bool {
    norm == 0.0 || ((norm * norm) as f32).in_safe_range()
}

/// ‖â − b̂‖² and ‖â + b̂‖² for the normalised vectors, from which small angles and nearly straight
/// ones follow without cancellation.
#[inline(always)]
pub fn diagonals<L: Lanes, T: Value>(lanes: L, a: &[T], b: &[T]) -> [f64; 2] {
    let (norm_a, norm_b) = (full_range_norm(lanes, a), full_range_norm(lanes, b));
    if norm_a * norm_b == 0.0 {
        return [2.0; 2];
    }
    let terms = Diagonals(1.0 / norm_a, 1.0 / norm_b);
    if norm_is_safe_in_f32(norm_a) && norm_is_safe_in_f32(norm_b) {
        let [minus, plus] = sums(lanes, terms, a, b);
        if minus.in_safe_range() {
            return [minus.into(), plus.into()];
        }
    }
    careful_diagonals(terms, a, b)
}

/// Too rare to compile for each instruction set.
#[inline(never)]
fn careful_diagonals<T: Value>(terms: Diagonals, a: &[T], b: &[T]) -> [f64; 2] {
    sums(Doubles, terms, a, b)
}

#[inline(always)]
pub fn normalize<L: Lanes>(lanes: L, row: &mut [f32]) {
    let norm = full_range_norm(lanes, row);
    if !norm_is_safe_in_f32(norm) {
        for value in row {
            *value = carefully_divided(*value, norm);
        }
    } else if norm != 0.0 {
        let scale = 1.0 / norm as f32;
        for value in row {
            *value *= scale;
        }
    }
}

/// Writes `row` as `f32`, divided by `norm` unless that is 0.
#[inline(always)]
pub fn divide<L: Lanes, T: Value>(lanes: L, row: &[T], norm: f64, out: &mut [f32]) {
    let out = &mut out[..row.len()];
    if !norm_is_safe_in_f32(norm) {
        return careful_divide(row, norm, out);
    }
    let scale = if norm == 0.0 { 1.0 } else { 1.0 / norm as f32 };
    if row.len() < L::WIDTH {
        for (out, value) in out.iter_mut().zip(row).take(L::WIDTH) {
            *out = value.widen() * scale;
        }
    } else {
        let scale = lanes.splat(scale);
        for (out, values) in out.chunks_exact_mut(L::WIDTH).zip(row.chunks_exact(L::WIDTH)) {
            lanes.store(lanes.mul(lanes.load(values), scale), out);
        }
        // The last vector overlaps the one before it.
        let last = row.len() - L::WIDTH;
        lanes.store(lanes.mul(lanes.load(&row[last..]), scale), &mut out[last..]);
    }
}

/// Too rare to compile for each instruction set.
#[inline(never)]
fn careful_divide<T: Value>(row: &[T], norm: f64, out: &mut [f32]) {
    out.iter_mut().zip(row).for_each(|(out, &value)| *out = carefully_divided(value, norm));
}

#[inline(always)]
fn carefully_divided(value: impl Value, norm: f64) -> f32 {
    (value.to_f64() * (1.0 / norm)) as f32
}

/// The largest magnitude, or NaN if there is one. Magnitudes are in the order of their bits.
#[inline(always)]
fn largest<T: Value>(values: &[T]) -> f32 {
    let mut most = 0;
    for value in values {
        most = value.widen().abs().to_bits().max(most);
    }
    f32::from_bits(most)
}
