//! A block of a large matrix: its columns are packed into panels that stay in the cache, and its
//! rows pass over them a tile at a time. Long rows do so one segment after another.
//!
//! Rows are widened and normalised as they are copied, so the tiles see only unit vectors.
//! Bytes stay integers where the back end multiplies those faster, and are scaled afterwards.

use super::operand::Operand;
use super::packing::{Packer, Packing, even_segments, segments};
use super::tuning::{BLOCK_COLUMNS, MAX_F32_TERMS, MAX_UNSPLIT, MIN_PACKED_COLUMNS, PACKED_WORDS};
use crate::exec::runs;
use crate::kernel::tile::{MAX_PANEL_WIDTH, TILE_ROWS, TileJob};
use crate::{Backend, Element, Metric, memory};

/// How many of `columns` to pack at once, in parts of about one size.
pub fn packed_columns(columns: usize, dim: usize) -> usize {
    let fit = PACKED_WORDS / even_segments(dim, MAX_UNSPLIT, 1);
    let most = fit.clamp(MIN_PACKED_COLUMNS, BLOCK_COLUMNS).next_multiple_of(MAX_PANEL_WIDTH);
    columns.div_ceil(columns.div_ceil(most)).next_multiple_of(MAX_PANEL_WIDTH).min(columns)
}

/// `out[i][j]` = the cosine or dot product of `a[i]` and `b[j]`; if `upper`, only where `j >= i`.
///
/// Returns false if that is wrong for some rows, whose norms are not safe in `f32`. Cosines are
/// always right.
pub fn multiply<T: Element>(
    backend: Backend,
    metric: Metric,
    packing: Packing,
    [a, b]: [Operand<T>; 2],
    upper: bool,
    out: &mut [&mut [f32]],
) -> bool {
    let (dim, width) = (b.rows.dim(), backend.float_kernels().panel_width());
    let (segment_len, normalize) =
        (packing.segment_len(dim, b.rows.len()), metric == Metric::Cosine);
    let most_words = packing.words(segment_len);
    let most_columns = packed_columns(b.rows.len(), dim).next_multiple_of(width);
    let mut all_safe = true;

    memory::with_scratch((most_columns + TILE_ROWS) * most_words, |scratch| {
        let (panels, rows) = scratch.split_at_mut(most_columns * most_words);
        for columns in runs(b.rows.len(), most_columns) {
            let mut long_sums = (dim > MAX_F32_TERMS).then(|| vec![0.0; out.len() * columns.len()]);
            for segment in segments(dim, segment_len) {
                let packer = Packer { backend, packing, normalize, segment };
                let words = packer.words();
                let panels = &mut panels[..columns.len().next_multiple_of(width) * words];
                all_safe &= packer.pack_panels(&b, (columns.start, width), rows, panels);

                let rows = &mut rows[..TILE_ROWS * words];
                for (out, i) in out.chunks_mut(TILE_ROWS).zip((0usize..).step_by(TILE_ROWS)) {
                    let skipped =
                        if upper { i.saturating_sub(columns.start) / width * width } else { 0 };
                    if skipped >= columns.len() {
                        break;
                    }
                    all_safe &= packer.pack_rows(&a, i, rows);
                    packer.prefetch(&a, i + TILE_ROWS, TILE_ROWS);
                    let job = TileJob {
                        rows,
                        panels: &panels[skipped * words..],
                        first_column: columns.start + skipped,
                        accumulate: !packer.starts_sum(),
                        clamp: normalize && packer.ends_sum(dim),
                    };
                    match packing {
                        Packing::BytePairs(kernels) => kernels.tiles(&job, out),
                        _ => backend.float_kernels().tiles(&job, out),
                    }
                }
                if let Some(sums) = long_sums.as_mut().filter(|_| packer.ends_sum(dim)) {
                    for (out, sums) in out.iter_mut().zip(sums.chunks_mut(columns.len())) {
                        add_in_f64(&mut out[columns.clone()], sums, normalize);
                    }
                }
            }
        }
    });
    normalize || all_safe
}

/// Adds `entries` to `sums`, and replaces them with the sums so far.
fn add_in_f64(entries: &mut [f32], sums: &mut [f64], clamp: bool) {
    for (entry, sum) in entries.iter_mut().zip(sums) {
        *sum += f64::from(*entry);
        *entry = if clamp { sum.clamp(-1.0, 1.0) } else { *sum } as f32;
    }
}
