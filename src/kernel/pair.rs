//! One vector against one: a fast pass in `f32`, redone in `f64` when its sums are out of range.

use super::careful;
use super::lanes::{Lanes, has_heads};
use super::real::{Real, convert};
use super::sums::{block_sums, block_sums_with_head, head_len, pair_sums, short_sums, sums};
use super::terms::{AnyTerms, Diagonals, Differences, Dot, Products, SingleSum, Squares};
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

/// Sums `terms`, and gives the sums to `finish`. If that declines them, the result is `careful`'s,
/// which must be out of line.
///
/// Each range of lengths has a function of its own, so that none pays for a longer one's set-up.
#[inline(always)]
pub fn sum_or_fall_back<L: Lanes, T: Value, S: Real, R, const N: usize>(
    lanes: L,
    (terms, a, b): (impl AnyTerms<L, N>, &[T], &[T]),
    finish: impl Fn([S; N]) -> Option<R> + Copy,
    careful: impl FnOnce(&[T], &[T]) -> R + Copy,
) -> R {
    /// The result by way of `$sums` or, if that declines the vectors, `$otherwise`.
    macro_rules! by {
        ($sums:ident($a:ident, $b:ident) $(else $otherwise:expr)?) => {{
            let sums = with_arithmetic!(lanes, T, T, |m| {
                let sums: Option<[_; N]> = $sums(m, terms, $a, $b).into();
                sums.map(convert)
            });
            match sums.map(finish) {
                Some(Some(result)) => result,
                $(None => $otherwise,)?
                _ => careful($a, $b),
            }
        }};
    }
    /// The same, out of line.
    macro_rules! outlined {
        ($sums:ident($a:ident, $b:ident) $($rest:tt)*) => {
            lanes.outline($a, $b, #[inline(always)] move |$a, $b| by!($sums($a, $b) $($rest)*))
        };
    }
    // Without lanes, a compiler vectorises a single sum better in the general loop.
    if const { L::WIDTH == 1 && N == 1 } {
        return by!(pair_sums(a, b));
    }
    let long = move |a: &[T], b: &[T]| outlined!(sums(a, b));
    if const { !L::IS_FAST || size_of::<T>() > 4 } {
        by!(short_sums(a, b) else long(a, b))
    } else if const { has_heads::<L, T>() } {
        by!(short_sums(a, b) else match head_len::<L, T, T, N>(lanes, a, b) {
            0 => outlined!(block_sums(a, b) else long(a, b)),
            _ => outlined!(block_sums_with_head(a, b) else long(a, b)),
        })
    } else {
        by!(short_sums(a, b) else outlined!(block_sums(a, b) else long(a, b)))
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
    sum_or_fall_back(lanes, (Products, a, b), checked_cosine, move |a, b| {
        careful::cosine(lanes, a, b)
    })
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
    F: AnyTerms<L, 1> + SingleSum,
{
    if const { T::IS_BYTE } {
        return sum_or_fall_back(
            lanes,
            (terms, a, b),
            |[sum]: [f32; 1]| Some(sum),
            |_, _| unreachable!(),
        );
    }
    let finish = |[sum]: [f32; 1]| sum.abs().in_safe_range().then_some(sum);
    sum_or_fall_back(lanes, (terms, a, b), finish, move |a, b| careful::sum(lanes, terms, a, b))
}

#[inline(always)]
pub fn norm<L: Lanes, T: Value>(lanes: L, a: &[T]) -> f32 {
    full_range_norm(lanes, a) as f32
}

/// The norm in a type that holds any: 0 only for a zero vector, NaN only for one not finite.
#[inline(always)]
pub fn full_range_norm<L: Lanes, T: Value>(lanes: L, a: &[T]) -> f64 {
    let finish = |[aa]: [f32; 1]| aa.in_safe_range().then(|| aa.sqrt().into());
    sum_or_fall_back(lanes, (Squares, a, a), finish, move |a, _| careful::norm(lanes, a))
}

/// [`full_range_norm`] as part of a longer kernel. Those share one copy, unless the call would show.
#[inline(always)]
pub fn shared_norm<L: Lanes, T: Value>(lanes: L, a: &[T]) -> f64 {
    if const { L::IS_FAST && matches!(T::KIND, Kind::F32) } {
        return full_range_norm(lanes, a);
    }
    lanes.outline(
        a,
        (),
        #[inline(always)]
        move |a, ()| full_range_norm(lanes, a),
    )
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
    let (norm_a, norm_b) = (shared_norm(lanes, a), shared_norm(lanes, b));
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
    careful::diagonals(terms, a, b)
}

#[inline(always)]
pub fn normalize<L: Lanes>(lanes: L, row: &mut [f32]) {
    let norm = full_range_norm(lanes, row);
    if !norm_is_safe_in_f32(norm) {
        for value in row {
            *value = careful::divided(*value, norm);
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
        return careful::divide(row, norm, out);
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
