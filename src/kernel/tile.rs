//! The dot products of many rows with many, for large matrices.

use super::lanes::{Arithmetic, I16Lanes, Lanes};

/// Rows of a tile. Six rows by two vectors fill twelve of AVX2's sixteen registers.
pub const TILE_ROWS: usize = 6;
/// Sums restart after this many terms, so that a term passes through at most `STEPS + dim / STEPS`
/// roundings, and sums of bytes' products fit an `i32`.
pub const STEPS: usize = 256;
pub const MAX_TILE_VECTORS: usize = 4;
/// Every back end's panel width divides this.
pub const MAX_PANEL_WIDTH: usize = 64;

/// The columns in a panel.
#[inline(always)]
pub fn panel_width<L: Lanes>(_: L) -> usize {
    L::TILE_VECTORS * L::WIDTH
}

/// A row of tiles: `out[i][first_column + j] = rows[i] · column j`.
pub struct TileJob<'a> {
    /// [`TILE_ROWS`] rows, one after another, of which the first `out.len()` count.
    pub rows: &'a [f32],
    /// Each holds [`panel_width`] columns, one dimension of all of them at a time. Columns past the
    /// end of `out` are padding.
    pub panels: &'a [f32],
    pub first_column: usize,
    /// Whether `out` holds the sums over earlier dimensions, which these add to.
    pub accumulate: bool,
    /// Whether to limit the results to [-1, 1].
    pub clamp: bool,
}

#[inline(always)]
pub fn tiles<L: Lanes>(lanes: L, job: &TileJob, out: &mut [&mut [f32]]) {
    tiles_of::<L, F32>(lanes, job, out);
}

/// [`tiles`] for bytes, at up to twice the rate. Each word holds the bits of two `i16`, except the
/// last of a row or column, which holds a factor for its entries.
#[inline(always)]
pub fn i16_tiles<L: I16Lanes>(lanes: L, job: &TileJob, out: &mut [&mut [f32]]) {
    tiles_of::<L, I16>(lanes, job, out);
}

/// What the 32-bit words of rows and panels hold.
pub trait Words<L: Lanes> {
    /// Whether the last is a factor.
    const SCALED: bool;

    fn mul_add(lanes: L, a: L::Vector, b: L::Vector, sum: L::Vector) -> L::Vector;
    fn to_floats(lanes: L, sum: L::Vector) -> L::Vector;
}

pub struct F32;

impl<L: Lanes> Words<L> for F32 {
    const SCALED: bool = false;

    #[inline(always)]
    fn mul_add(lanes: L, a: L::Vector, b: L::Vector, sum: L::Vector) -> L::Vector {
        lanes.mul_add(a, b, sum)
    }

    #[inline(always)]
    fn to_floats(_: L, sum: L::Vector) -> L::Vector {
        sum
    }
}

struct I16;

impl<L: I16Lanes> Words<L> for I16 {
    const SCALED: bool = true;

    #[inline(always)]
    fn mul_add(lanes: L, a: L::Vector, b: L::Vector, sum: L::Vector) -> L::Vector {
        lanes.mul_add_i16(a, b, sum)
    }

    #[inline(always)]
    fn to_floats(lanes: L, sum: L::Vector) -> L::Vector {
        lanes.i16_sums_to_floats(sum)
    }
}

#[inline(always)]
fn tiles_of<L: Lanes, W: Words<L>>(lanes: L, job: &TileJob, out: &mut [&mut [f32]]) {
    let (len, width) = (job.rows.len() / TILE_ROWS, panel_width(lanes));
    let end = job.first_column + job.panels.len() / len;
    // A store that misses the cache holds up the rest, so entries are prefetched a tile ahead.
    prefetch_entries(lanes, job.first_column, width, out);
    let columns = (job.first_column..).step_by(width);
    for (panel, column) in job.panels.chunks_exact(len * width).zip(columns) {
        if column + width < end {
            prefetch_entries(lanes, column + width, width, out);
        }
        match out.len() {
            ..=2 => fill_tile::<L, W, 2>(lanes, job, (panel, column), out),
            3..=4 => fill_tile::<L, W, 4>(lanes, job, (panel, column), out),
            _ => fill_tile::<L, W, TILE_ROWS>(lanes, job, (panel, column), out),
        }
    }
}

#[inline(always)]
fn prefetch_entries<L: Lanes>(lanes: L, column: usize, width: usize, out: &[&mut [f32]]) {
    for row in out {
        // The last entry may lie on one more line.
        for offset in (0..width + 15).step_by(16) {
            lanes.prefetch(row.as_ptr().wrapping_add(column + offset.min(width - 1)));
        }
    }
}

/// One row of a tile's sums.
pub type TileRow<L> = [<L as Arithmetic>::Vector; MAX_TILE_VECTORS];

/// Computes the first `R` rows of the tile whose panel starts at `column`.
#[inline(always)]
fn fill_tile<L: Lanes, W: Words<L>, const R: usize>(
    lanes: L,
    job: &TileJob,
    (panel, column): (&[f32], usize),
    out: &mut [&mut [f32]],
) {
    let (len, vectors) = (job.rows.len() / TILE_ROWS, L::TILE_VECTORS);
    let dim = len - usize::from(W::SCALED);
    let mut rows = [job.rows; R];
    for r in 0..R {
        rows[r] = &job.rows[r * len..][..dim];
    }
    let mut tile = load_tile(lanes, job, (column, vectors), out);
    add_products::<L, W, R>(lanes, rows, (panel, vectors), &mut tile);
    if W::SCALED {
        for r in 0..R {
            for v in 0..vectors {
                let factors = lanes.load(&panel[(dim * vectors + v) * L::WIDTH..]);
                let factors = lanes.mul(lanes.splat(job.rows[r * len + dim]), factors);
                tile[r][v] = lanes.mul(tile[r][v], factors);
            }
        }
    }
    store_tile(lanes, job, tile, (column, vectors), out);
}

/// Adds to `tile` the products of `rows` with the columns of a panel that is `vectors` wide.
#[inline(always)]
pub fn add_products<L: Lanes, W: Words<L>, const R: usize>(
    lanes: L,
    rows: [&[f32]; R],
    (panel, vectors): (&[f32], usize),
    tile: &mut [TileRow<L>; R],
) {
    let (dim, width) = (rows[0].len(), vectors * L::WIDTH);
    let mut k = 0;
    while k < dim {
        let mut sums = [[lanes.zero(); MAX_TILE_VECTORS]; R];
        let end = dim.min(k + STEPS);
        // Four steps at a time make the loop short enough for its exit to be predicted. That is not
        // worth compiling for the shortest tiles, at a matrix's edge.
        let count = if const { L::WIDTH > 1 && R > 2 } { (end - k) / 4 } else { 0 };
        let (fours, rest) = panel[k * width..end * width].split_at(count * 4 * width);
        let mut quads: [&[[f32; 4]]; R] = [&[]; R];
        for r in 0..R {
            quads[r] = &rows[r][k..].as_chunks().0[..count];
        }
        for (q, columns) in (0..count).zip(fours.chunks_exact(4 * width)) {
            for step in 0..4 {
                let columns = (&columns[step * width..], vectors);
                add_step::<L, W, R>(lanes, |r| quads[r][q][step], columns, &mut sums);
            }
        }
        for (k, columns) in (k + 4 * count..end).zip(rest.chunks_exact(width)) {
            add_step::<L, W, R>(lanes, |r| rows[r][k], (columns, vectors), &mut sums);
        }
        for r in 0..R {
            for v in 0..vectors {
                tile[r][v] = lanes.add(tile[r][v], W::to_floats(lanes, sums[r][v]));
            }
        }
        k = end;
    }
}

#[inline(always)]
fn add_step<L: Lanes, W: Words<L>, const R: usize>(
    lanes: L,
    value_of_row: impl Fn(usize) -> f32,
    (columns, vectors): (&[f32], usize),
    sums: &mut [TileRow<L>; R],
) {
    for r in 0..R {
        let value = lanes.splat(value_of_row(r));
        for v in 0..vectors {
            sums[r][v] = W::mul_add(lanes, value, lanes.load(&columns[v * L::WIDTH..]), sums[r][v]);
        }
    }
}

/// What the tile at `column` starts from: the sums so far, or zeros.
#[inline(always)]
fn load_tile<L: Lanes, const R: usize>(
    lanes: L,
    job: &TileJob,
    (column, vectors): (usize, usize),
    out: &[&mut [f32]],
) -> [TileRow<L>; R] {
    let mut tile = [[lanes.zero(); MAX_TILE_VECTORS]; R];
    if job.accumulate {
        for (sums, out) in tile.iter_mut().zip(out) {
            let (out, mut edge) = (&out[column..], None);
            let out = out.get(..vectors * L::WIDTH).unwrap_or_else(|| {
                let edge = edge.insert([0.0; MAX_PANEL_WIDTH]);
                edge[..out.len()].copy_from_slice(out);
                edge
            });
            for v in 0..vectors {
                sums[v] = lanes.load(&out[v * L::WIDTH..]);
            }
        }
    }
    tile
}

/// Writes the tile at `column`, as far as `out` goes.
#[inline(always)]
fn store_tile<L: Lanes, const R: usize>(
    lanes: L,
    job: &TileJob,
    tile: [TileRow<L>; R],
    (column, vectors): (usize, usize),
    out: &mut [&mut [f32]],
) {
    for r in 0..R {
        let Some(out) = out.get_mut(r) else { break };
        let (out, mut sums) = (&mut out[column..], tile[r]);
        for v in 0..vectors {
            sums[v] = if job.clamp { lanes.clamp(sums[v]) } else { sums[v] };
        }
        if let Some(out) = out.get_mut(..vectors * L::WIDTH) {
            store_row(lanes, &sums[..vectors], out);
        } else {
            let mut edge = [0.0; MAX_PANEL_WIDTH];
            store_row(lanes, &sums[..vectors], &mut edge);
            out.copy_from_slice(&edge[..out.len()]);
        }
    }
}

#[inline(always)]
fn store_row<L: Lanes>(lanes: L, vectors: &[L::Vector], out: &mut [f32]) {
    for v in 0..vectors.len() {
        lanes.store(vectors[v], &mut out[v * L::WIDTH..]);
    }
}

/// Does `rounds` of a tile's multiply-adds without touching memory, and returns the operations done.
#[inline(always)]
pub fn peak_burst<L: Lanes>(lanes: L, rounds: usize) -> u64 {
    use core::hint::black_box;
    let count = TILE_ROWS * L::TILE_VECTORS;
    let factor = lanes.splat(black_box(0.5));
    let mut sums = [lanes.zero(); TILE_ROWS * MAX_TILE_VECTORS];
    for n in 0..count {
        sums[n] = lanes.splat(black_box(1.0));
    }
    for _ in 0..rounds {
        for n in 0..count {
            sums[n] = lanes.mul_add(sums[n], factor, factor);
        }
    }
    for n in 0..count {
        black_box(lanes.total(sums[n]));
    }
    rounds as u64 * (2 * count * L::WIDTH) as u64
}
