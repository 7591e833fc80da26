//! Cuts a matrix into blocks, and has threads fill them.
//!
//! A block is a list of slices, one for each of its rows, so that threads can own parts of the
//! same row of the result.

use std::ops::Range;

use super::method::Method;
use super::operand::Operand;
use super::transpose::transpose;
use super::tuning::{BLOCK_ROWS, BLOCK_WORK, EFFICIENT_SIDE, MIN_BLOCK_ROWS, SYMMETRIC_SIDE};
use crate::exec::{Axis, Grid, runs};
use crate::kernel::tile::MAX_PANEL_WIDTH;
use crate::{Context, Element, Error, Metric, Rows};

type Block<'a> = Vec<&'a mut [f32]>;

/// The score of each of `a` with each of `b`.
pub fn general<T: Element>(
    context: Context,
    metric: Metric,
    a: Rows<T>,
    b: Rows<T>,
    out: &mut [f32],
) -> Result<(), Error> {
    Error::check_dimensions(a.dim(), b.dim())?;
    Error::check_buffer(out, a.len(), b.len())?;
    general_band(context, metric, a, a.len(), b, out)
}

/// The scores with `b` of `a`, which is a band of a set of so many `rows`.
pub fn general_band<T: Element>(
    context: Context,
    metric: Metric,
    a: Rows<T>,
    rows: usize,
    b: Rows<T>,
    out: &mut [f32],
) -> Result<(), Error> {
    let method = Method::choose(rows, b.len(), b.dim());
    fill_blocks(&method.for_metric(context.backend, metric, rows, b)?, context, metric, a, b, out)
}

/// The `band` of rows of the symmetric matrix of `rows`.
pub fn symmetric_band<T: Element>(
    context: Context,
    metric: Metric,
    rows: Rows<T>,
    band: Range<usize>,
    out: &mut [f32],
) -> Result<(), Error> {
    if band.len() == rows.len() {
        return symmetric(context, metric, rows, out);
    }
    // An entry and its mirror image are computed apart, so the method must treat its sides alike.
    let method = Method::Packed.for_metric(context.backend, metric, rows.len(), rows)?;
    fill_blocks(&method, context, metric, rows.slice(band), rows, out)
}

fn fill_blocks<T: Element>(
    method: &Method,
    context: Context,
    metric: Metric,
    a: Rows<T>,
    b: Rows<T>,
    out: &mut [f32],
) -> Result<(), Error> {
    if out.is_empty() {
        return Ok(());
    }
    // A column lies in memory as a row does.
    let (a, b) = if matches!(method, Method::Pairs) && b.len() == 1 { (b, a) } else { (a, b) };
    let (rows, columns, dim) = (a.len(), b.len(), a.dim());
    let (backend, tracker) = (context.backend, context.tracker(out.len()));
    let workers = context.workers(method.nanoseconds(rows, columns, dim));

    let (height, width) = block_shape(method, workers.count(), rows, columns, dim);

    let norms = [method.norm_cache(a)?, method.norm_cache(b)?];
    let (a, b) = (Operand { rows: a, norms: &norms[0] }, Operand { rows: b, norms: &norms[1] });
    let bands = runs(rows, height).zip(out.chunks_mut(height * columns));
    let blocks = bands.flat_map(|(i, band)| {
        let mut rest: Block = band.chunks_exact_mut(columns).collect();
        runs(columns, width).map(move |j| (i.clone(), cut(&mut rest, j.len()), j))
    });
    workers.for_each(blocks, |(i, mut block, j)| {
        let entries = i.len() * j.len();
        method.fill(backend, metric, [a.slice(i), b.slice(j)], false, &mut block);
        tracker.advance(entries)
    })
}

/// The rows and columns of a block, in whole tiles.
fn block_shape(
    method: &Method,
    threads: usize,
    rows: usize,
    columns: usize,
    dim: usize,
) -> (usize, usize) {
    let most_columns = method.block_columns(columns, dim);
    let most_rows = entries_in_time(dim).div_ceil(most_columns).min(BLOCK_ROWS);
    let axis = |len: usize, other_len: usize, most: usize, unit: usize| {
        let pieces_needed = threads.div_ceil((other_len / EFFICIENT_SIDE).max(1));
        let least = EFFICIENT_SIDE.min(len / pieces_needed) / unit;
        Axis { len: len.div_ceil(unit), least, most: most.div_ceil(unit) }
    };
    let panel = if matches!(method, Method::Pairs) { 1 } else { MAX_PANEL_WIDTH };
    let grid = Grid::new(
        threads,
        method.nanoseconds(rows, columns, dim),
        axis(columns, rows, most_columns, panel),
        axis(rows, columns, most_rows, MIN_BLOCK_ROWS),
    );
    (grid.second.step * MIN_BLOCK_ROWS, grid.first.step * panel)
}

/// Fills the blocks on and above the diagonal, and mirrors each while it is in the cache.
pub fn symmetric<T: Element>(
    context: Context,
    metric: Metric,
    rows: Rows<T>,
    out: &mut [f32],
) -> Result<(), Error> {
    let (n, dim) = (rows.len(), rows.dim());
    Error::check_buffer(out, n, n)?;
    let (backend, tracker) = (context.backend, context.tracker(out.len()));
    let method = Method::choose_symmetric(n, dim).for_metric(backend, metric, n, rows)?;
    if n == 0 {
        return Ok(());
    }
    let workers = context.workers(method.nanoseconds(n, n / 2, dim));
    let side = symmetric_side(&method, workers.count(), n, dim);
    let rows = Operand { rows, norms: &method.norm_cache(rows)? };

    // In this order, each band of rows gives up its blocks from left to right.
    let mut rest: Block = out.chunks_exact_mut(n).collect();
    let upper =
        runs(n, side).flat_map(|i| runs(n, side).skip(i.start / side).map(move |j| (i.clone(), j)));
    let blocks = upper.map(move |(i, j)| {
        let block = cut(&mut rest[i.clone()], j.len());
        let mirror = (i != j).then(|| cut(&mut rest[j.clone()], i.len()));
        (rows.slice(i), rows.slice(j), block, mirror)
    });
    workers.for_each(blocks, |(a, b, mut block, mirror)| {
        let entries = a.rows.len() * b.rows.len() * if mirror.is_some() { 2 } else { 1 };
        method.fill(backend, metric, [a, b], mirror.is_none(), &mut block);
        match mirror {
            Some(mut mirror) => transpose(&block, 0, &mut mirror),
            None => mirror_in_place(metric, &mut block),
        }
        tracker.advance(entries)
    })
}

/// The side of a block of a symmetric matrix of `n` rows, in whole tiles.
fn symmetric_side(method: &Method, threads: usize, n: usize, dim: usize) -> usize {
    // Only half of the blocks are tasks.
    let entries = if threads > 1 { n * n / 2 } else { n * n };
    let tasks =
        Grid::new(threads, method.nanoseconds(n, n / 2, dim), Axis::any(entries), Axis::any(1));
    let side = tasks.first.step.min(entries_in_time(dim)).isqrt();
    side.clamp(1, SYMMETRIC_SIDE).next_multiple_of(MAX_PANEL_WIDTH)
}

/// Copies a square block's upper triangle to its lower, and makes the diagonal exact.
fn mirror_in_place(metric: Metric, block: &mut [&mut [f32]]) {
    for band in runs(block.len(), 8) {
        let (above, rest) = block.split_at_mut(band.start);
        let rows = &mut rest[..band.len()];
        transpose(above, band.start, rows);
        for (i, column) in band.clone().enumerate() {
            for j in 0..i {
                rows[i][band.start + j] = rows[j][column];
            }
            make_exact(metric, &mut rows[i][column]);
        }
    }
}

/// Makes a row's cosine with itself exactly 1, unless it is 0 or NaN.
pub fn make_exact(metric: Metric, diagonal: &mut f32) {
    if metric == Metric::Cosine && *diagonal > 0.5 {
        *diagonal = 1.0;
    }
}

/// The most entries in a block of rows of `dim` values.
fn entries_in_time(dim: usize) -> usize {
    usize::try_from(BLOCK_WORK / dim as u64).unwrap_or(usize::MAX)
}

/// Takes the first `width` entries off each row.
fn cut<'a>(rest: &mut [&'a mut [f32]], width: usize) -> Block<'a> {
    rest.iter_mut().map(|row| row.split_off_mut(..width).expect("blocks tile the matrix")).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const THREADS: [usize; 5] = [1, 2, 16, 64, 192];

    #[test]
    fn blocks_shrink_until_every_thread_has_some() {
        // The rows and columns of a matrix, then those of its blocks for `THREADS`.
        let table = [
            ((8192, 8192), [(2064, 512), (2064, 512), (2064, 512), (1032, 256), (360, 256)]),
            ((100_000, 256), [(2064, 256), (2016, 256), (1584, 256), (408, 256), (216, 256)]),
            ((300, 300), [(312, 320), (168, 192), (24, 64), (24, 64), (24, 64)]),
            ((8, 100_000), [(24, 512), (24, 512), (24, 512), (24, 448), (24, 192)]),
        ];
        for ((rows, columns), want) in table {
            let method = Method::choose(rows, columns, 384);
            let got = THREADS.map(|threads| block_shape(&method, threads, rows, columns, 384));
            assert_eq!(got, want, "{rows} × {columns}");
        }
        let sides = THREADS.map(|threads| symmetric_side(&Method::Packed, threads, 8192, 384));
        assert_eq!(sides, [512, 512, 512, 384, 256]);
    }
}
