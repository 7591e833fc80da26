//! A block of a large matrix: its columns are packed into panels that stay in the cache, and its
//! rows pass over them a tile at a time.
//!
//! Rows are widened and normalised as they are copied, so the tiles see only unit vectors.
//! Bytes stay integers where the back end multiplies those faster, and are scaled afterwards.

use super::Measure;
use super::form::{Form, stage};
use super::transpose::write_columns;
use crate::exec::runs;
use crate::rows::Source;
use crate::{Backend, Element, memory};

/// Beyond this, the panels would not fit a few megabytes, nor the tiles' error its bound.
pub const MAX_DIM: usize = 16_384;

/// How many of `columns` to pack at once: three quarters of a 512 KB L2 cache, but for long rows
/// enough to pay for normalising each row again.
pub fn block_columns(columns: usize, dim: usize) -> usize {
    let (fit_l2, fit_scratch) = (96 * 1024 / dim, 512 * 1024 / dim);
    let most = fit_l2.max(fit_scratch.min(512)).clamp(1, 2048).next_multiple_of(64);
    columns.div_ceil(columns.div_ceil(most)).next_multiple_of(64).min(columns)
}

/// `out[i][j]` = the measure of `a[i]` and `b[j]`; if `upper`, only where `j >= i`.
///
/// Returns false if that is wrong for some rows, whose norms are not [`ordinary`]. Cosines are
/// always right.
pub fn multiply<A: Element, B: Element>(
    backend: Backend,
    measure: Measure,
    a: &impl Source<A>,
    b: &impl Source<B>,
    upper: bool,
    out: &mut [&mut [f32]],
) -> bool {
    let form = match backend.i16_kernels() {
        Some(kernels) if A::IS_BYTE && B::IS_BYTE => Form::I16(kernels),
        _ => Form::Floats,
    };
    multiply_as(form, backend, measure, a, b, upper, out)
}

/// [`multiply`], with rows and columns in the given form.
pub fn multiply_as<A: Element, B: Element>(
    form: Form,
    backend: Backend,
    measure: Measure,
    a: &impl Source<A>,
    b: &impl Source<B>,
    upper: bool,
    out: &mut [&mut [f32]],
) -> bool {
    let (kernels, unit) = (backend.float_kernels(), measure == Measure::Cosine);
    let (dim, (height, width)) = (b.at(0).len(), form.tile(backend));
    let (len, most) = (form.places(dim), block_columns(b.count(), dim).next_multiple_of(width));
    let mut in_range = true;

    memory::with_scratch((most + height) * len, |scratch| {
        let (panels, staged) = scratch.split_at_mut(most * len);
        for columns in runs(b.count(), most) {
            let panels = &mut panels[..columns.len().next_multiple_of(width) * len];
            for j in (0..panels.len() / len).step_by(4) {
                let staged = &mut staged[..4 * len];
                in_range &= stage(backend, form, b, columns.start + j, unit, len, staged);
                prefetch(backend, b, columns.start + j + 4, 4);
                let row = |n: usize| &staged[n * len..][..len];
                write_columns(
                    [row(0), row(1), row(2), row(3)],
                    &mut panels[j / width * width * len + j % width..],
                    width,
                );
            }
            for (rows, i) in out.chunks_mut(height).zip((0usize..).step_by(height)) {
                let skipped =
                    if upper { i.saturating_sub(columns.start) / width * width } else { 0 };
                if skipped < columns.len() {
                    in_range &= stage(backend, form, a, i, unit, len, staged);
                    prefetch(backend, a, i + height, height);
                    let (panels, first) = (&panels[skipped * len..], columns.start + skipped);
                    match form {
                        Form::Floats => kernels.tiles(staged, panels, unit, first, rows),
                        Form::I16(kernels) => kernels.tiles(staged, panels, unit, first, rows),
                        Form::Threes(kernels) => kernels.tiles(staged, panels, unit, first, rows),
                    }
                }
            }
        }
    });
    unit || in_range
}

/// Starts to fetch `count` rows from `first` on, unless they are so short that the hardware will.
fn prefetch<T: Element>(backend: Backend, rows: &impl Source<T>, first: usize, count: usize) {
    let rows = (first..rows.count()).take(count).map(|row| rows.at(row));
    rows.take_while(|row| row.len() >= 64).for_each(|row| backend.kernels().prefetch(row));
}
