//! From `f64` to `f32`, keeping a row's direction at any scale.

use crate::pair::assert_lengths;

/// Rounds `row` to `f32` in `out`, and returns 1. If the row does not fit the range of `f32`, it is
/// first divided by a power of two, which is returned instead.
///
/// Either way the row keeps its direction, and so its cosines. Dot products and distances do change
/// with the scale, so check the result before you use `out` for those.
///
/// A row fits if no value overflows, and the values that underflow make up no more of its length
/// than a rounding error. NaN and infinity stay as they are.
///
/// # Panics
/// If the lengths differ.
///
/// ```
/// let mut out = [0.0; 2];
/// assert_eq!(cosimd::narrow(&[0.3, 4e30], &mut out), 1.0);
/// assert_eq!(out, [0.3, 4e30]);
///
/// assert!(cosimd::narrow(&[3e-60, 4e-60], &mut out) < 1.0);
/// assert!((cosimd::cosine(&out, &[4.0, 3.0]) - 0.96).abs() < 1e-6);
/// ```
#[track_caller]
pub fn narrow(row: &[f64], out: &mut [f32]) -> f64 {
    /// At this length, even 2⁶⁴ values that underflow are less than a rounding error.
    const SAFE_NORM: f32 = 1.0 / (1u64 << 60) as f32;

    assert_lengths(row, out);
    out.iter_mut().zip(row).for_each(|(out, &value)| *out = value as f32);
    if (SAFE_NORM..=f32::MAX).contains(&crate::norm(out)) {
        return 1.0;
    }
    let scale = needed_scale(row);
    out.iter_mut().zip(row).for_each(|(out, &value)| *out = (value / scale) as f32);
    scale
}

/// 1 if `row` fits the range of `f32`, and otherwise the power of two below its largest magnitude.
fn needed_scale(row: &[f64]) -> f64 {
    const EXPONENT: u64 = 0x7ff << 52;
    const ROUNDING: f64 = f32::EPSILON as f64 / 2.0;

    let finite = row.iter().map(|value| value.abs()).filter(|value| value.is_finite());
    let largest = finite.clone().fold(f64::MIN_POSITIVE, f64::max);
    let scale = f64::from_bits(largest.to_bits() & EXPONENT);
    let squares_below = |limit: f64| -> f64 {
        finite.clone().filter(|&value| value < limit).map(|value| (value / scale).powi(2)).sum()
    };
    let (underflowed, all) =
        (squares_below(f32::MIN_POSITIVE.into()), squares_below(f64::INFINITY));
    let fits = (largest as f32).is_finite() && underflowed <= ROUNDING * ROUNDING * all;
    if fits { 1.0 } else { scale }
}
