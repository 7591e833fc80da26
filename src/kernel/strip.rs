//! The dot products of a few rows with many, for narrow matrices.

use super::lanes::Lanes;
use super::pair::shared_norm;
use super::tile::STEPS;
use super::value::Value;

/// Short rows in a step of [`strip`].
pub const STRIP_QUERIES: usize = 4;

/// `dots[j * n + i] = queries[i] · rows[j]` and `norms[j] = ‖rows[j]‖`, straight from the rows.
///
/// `queries` is row-major, and its `n` rows are a multiple of [`STRIP_QUERIES`]. For so few,
/// packing `rows` into panels would cost more than it saves.
///
/// `rows` must lie evenly spaced in memory, in order.
#[inline(always)]
pub fn strip<L: Lanes, T: Value>(
    lanes: L,
    queries: &[f32],
    rows: &[&[T]],
    dots: &mut [f32],
    norms: &mut [f32],
) {
    // As many sums as a tile has.
    if const { L::WIDTH * L::TILE_VECTORS >= 64 } {
        strip_in_groups::<L, T, 6>(lanes, queries, rows, dots, norms);
    } else {
        strip_in_groups::<L, T, 3>(lanes, queries, rows, dots, norms);
    }
}

#[inline(always)]
fn strip_in_groups<L: Lanes, T: Value, const GROUP: usize>(
    lanes: L,
    queries: &[f32],
    rows: &[&[T]],
    dots: &mut [f32],
    norms: &mut [f32],
) {
    let dim = rows[0].len();
    let n = queries.len() / dim;
    let bytes = size_of_val(rows[0]);
    let stride = rows.get(1).map_or(bytes, |row| row.as_ptr().addr() - rows[0].as_ptr().addr());
    // Far enough ahead to cover the wait for memory, which may be among the next call's rows.
    let distance = stride.wrapping_mul((16_384 / bytes).max(GROUP));
    // The passes over a group share the fetching of a later one. Memory serves one stream faster
    // than several, so rows with no gaps between them are fetched as one.
    let share = (L::WIDTH * size_of::<T>()).div_ceil(n / STRIP_QUERIES);
    let (apart, step) = if stride == bytes { (share, GROUP * share) } else { (stride, share) };
    for first in (0..rows.len()).step_by(GROUP) {
        let mut group = [rows[first]; GROUP];
        let count = GROUP.min(rows.len() - first);
        for r in 0..count {
            group[r] = rows[first + r];
            norms[first + r] = shared_norm(lanes, group[r]) as f32;
        }
        let next = group[0].as_ptr().cast::<u8>().wrapping_add(distance);
        let mut ahead = Ahead { next, apart, step };
        for query in (0..n).step_by(STRIP_QUERIES) {
            let tile = strip_tile(lanes, &queries[query * dim..], group, dim, &mut ahead);
            for r in 0..count {
                dots[(first + r) * n + query..][..STRIP_QUERIES].copy_from_slice(&tile[r]);
            }
        }
    }
}

/// What to prefetch: as many addresses as a group has rows, which move on together at each step.
struct Ahead {
    next: *const u8,
    apart: usize,
    step: usize,
}

#[inline(always)]
fn strip_tile<L: Lanes, T: Value, const R: usize>(
    lanes: L,
    queries: &[f32],
    rows: [&[T]; R],
    dim: usize,
    ahead: &mut Ahead,
) -> [[f32; STRIP_QUERIES]; R] {
    // In `f64`, so that the error does not grow with the length.
    let mut whole = [[0.0; STRIP_QUERIES]; R];
    let mut dots = [[0.0; STRIP_QUERIES]; R];
    let mut start = 0;
    while start < dim {
        let len = (STEPS * L::WIDTH).min(dim - start);
        let (mut left, mut right) = ([&queries[..0]; STRIP_QUERIES], rows);
        for q in 0..STRIP_QUERIES {
            left[q] = &queries[q * dim + start..][..len];
        }
        for r in 0..R {
            right[r] = &rows[r][start..][..len];
        }
        let mut sums = [[lanes.zero(); STRIP_QUERIES]; R];
        let mut at = 0;
        while at + L::WIDTH <= len {
            for r in 0..R {
                lanes.prefetch(ahead.next.wrapping_add(ahead.apart.wrapping_mul(r)));
            }
            ahead.next = ahead.next.wrapping_add(ahead.step);
            strip_step(lanes, left, right, at..at + L::WIDTH, &mut sums);
            at += L::WIDTH;
        }
        if at < len {
            strip_step(lanes, left, right, at..len, &mut sums);
        }
        for r in 0..R {
            dots[r] = lanes.totals(sums[r]);
        }
        if len == dim {
            break;
        }
        for (dot, whole) in dots.as_flattened_mut().iter_mut().zip(whole.as_flattened_mut()) {
            *whole += f64::from(*dot);
            *dot = *whole as f32;
        }
        start += len;
    }
    dots
}

#[inline(always)]
fn strip_step<L: Lanes, T: Value, const R: usize>(
    lanes: L,
    queries: [&[f32]; STRIP_QUERIES],
    rows: [&[T]; R],
    range: core::ops::Range<usize>,
    sums: &mut [[L::Vector; STRIP_QUERIES]; R],
) {
    let mut values = [lanes.zero(); R];
    for r in 0..R {
        values[r] = lanes.load_up_to(&rows[r][range.clone()]);
    }
    for q in 0..STRIP_QUERIES {
        let query = lanes.load_up_to(&queries[q][range.clone()]);
        for r in 0..R {
            sums[r][q] = lanes.mul_add(query, values[r], sums[r][q]);
        }
    }
}
