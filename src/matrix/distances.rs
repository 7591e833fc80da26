//! A block of squared distances, from the tiles' dot products: ‖a − b‖² = a·a + b·b − 2 a·b.
//!
//! That cancels for rows that are close to each other and far from the origin. So a centre is first
//! subtracted from all rows, and the entries that still cancel are redone by the pair function.

use bytemuck::cast_slice;

use super::operand::Operand;
use super::packed;
use super::packing::Packing;
use crate::kernel::real::Real;
use crate::kernel::value::Kind;
use crate::{Backend, Element, Error, Metric, Rows, memory};

/// A distance is kept if it is at least this share of a·a + b·b. Its error is at most 2.3 × 10⁻⁵ of
/// that sum, and so under 10⁻³ of itself.
const LEAST_SHARE: f32 = 1.0 / 32.0;

/// A finite point amid `rows`, of which there is at least one.
///
/// Each coordinate is a median of medians of nine rows. Unlike a mean, that is not moved by an
/// outlier, and keeps small integers, and so their distances, exact.
pub fn centre<T: Element>(backend: Backend, rows: Rows<T>) -> Result<Vec<f32>, Error> {
    let mut sample = memory::zeros(9, rows.dim())?;
    for (n, out) in sample.chunks_exact_mut(rows.dim()).enumerate() {
        let row = (n as u128 * rows.len() as u128 / 9) as usize;
        backend.kernels().divide(rows.row(row), 1.0, out);
    }
    keep_medians(&mut sample);
    keep_medians(&mut sample);
    Ok(sample)
}

/// Replaces three rows by one, with the median of each column, or 0 if that is not finite.
fn keep_medians(rows: &mut Vec<f32>) {
    let len = rows.len() / 3;
    let (first, rest) = rows.split_at_mut(len);
    for ((a, &b), &c) in first.iter_mut().zip(&rest[..len]).zip(&rest[len..]) {
        let median = a.min(b).max(a.max(b).min(c));
        *a = if median.is_finite() { median } else { 0.0 };
    }
    rows.truncate(len);
}

/// `out[i][j]` = the squared distance of `a[i]` and `b[j]`; if `upper`, only where `j >= i`.
pub fn fill<T: Element>(
    backend: Backend,
    centre: &[f32],
    [a, b]: [Operand<T>; 2],
    upper: bool,
    out: &mut [&mut [f32]],
) {
    let [squares_a, squares_b] = [a, b].map(|side| squares_from(backend, centre, side.rows));
    packed::multiply(backend, Metric::Dot, Packing::Centred(centre), [a, b], upper, out);
    for (i, (out, aa)) in out.iter_mut().zip(squares_a).enumerate() {
        let first = if upper { i } else { 0 };
        if !to_distances(&mut out[first..], aa, &squares_b[first..]) {
            let entries = out.iter_mut().zip(b.rows).skip(first);
            for (entry, column) in entries.filter(|(entry, _)| entry.is_nan()) {
                *entry = backend.squared_euclidean(a.rows.row(i), column);
            }
        }
    }
}

/// Turns a row's dot products into distances, or into NaN where those might be inaccurate. Returns
/// whether all are accurate.
fn to_distances(entries: &mut [f32], aa: f32, squares_b: &[f32]) -> bool {
    let mut all_accurate = true;
    for (entry, bb) in entries.iter_mut().zip(squares_b) {
        let (squares, distance) = (aa + bb, aa + bb - 2.0 * *entry);
        let is_accurate = squares.in_safe_range() & (distance >= LEAST_SHARE * squares);
        *entry = if is_accurate { distance } else { f32::NAN };
        all_accurate &= is_accurate;
    }
    all_accurate
}

/// The squared distance of each of `rows` from `centre`.
fn squares_from<T: Element>(backend: Backend, centre: &[f32], rows: Rows<T>) -> Vec<f32> {
    if T::KIND == Kind::F32 {
        return rows.iter().map(|row| backend.squared_euclidean(cast_slice(row), centre)).collect();
    }
    let mut widened = vec![0.0; rows.dim()];
    let square = |row| {
        backend.kernels().divide(row, 1.0, &mut widened);
        backend.squared_euclidean(&widened, centre)
    };
    rows.iter().map(square).collect()
}
