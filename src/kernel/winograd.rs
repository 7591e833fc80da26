//! Tiles of unit vectors by Winograd's inner product, for CPUs whose adders would otherwise idle.
//!
//! ```text
//! x₀y₀ + x₁y₁ = (x₀ + y₁)(x₁ + y₀) − x₀x₁ − y₀y₁
//! ```
//!
//! The last two terms depend on one vector each, so they are summed once, as its [`correction`].
//! With the third of every three dimensions multiplied plainly, those three cost two additions and
//! two multiply-adds. A CPU that starts all four in one cycle gains a half.

use super::lanes::Lanes;
use super::tile::{TileJob, for_each_panel, load_tile, store_tile};

/// Rows of a tile.
pub const ROWS: usize = 8;
/// Vectors across a tile, which leaves registers for three dimensions of its columns.
const VECTORS: usize = 2;
/// Sums restart after this many dimensions. They can grow to twice a plain tile's, so they restart
/// twice as often.
pub const STEPS: usize = 132;
/// Columns are fetched this many dimensions before their turn.
const AHEAD: usize = 24;

/// The columns in a panel.
#[inline(always)]
pub fn panel_width<L: Lanes>(_: L) -> usize {
    VECTORS * L::WIDTH
}

/// The words of a row or column: its values, padded with zeros to whole triples, then its
/// [`correction`], then a factor that is 0 for a zero vector and otherwise 1.
pub fn words(dim: usize) -> usize {
    dim.next_multiple_of(3) + 2
}

/// Writes the correction of each of `rows`, which have `len` words.
#[inline(always)]
pub fn correct<L: Lanes>(lanes: L, len: usize, rows: &mut [f32]) {
    for row in rows.chunks_exact_mut(len) {
        row[len - 2] = correction(lanes, &row[..len - 2]);
    }
}

/// −Σ x₀x₁, over each triple of `values`.
#[inline(always)]
fn correction<L: Lanes>(lanes: L, values: &[f32]) -> f32 {
    const FIRSTS: [[f32; 3]; 16] = [[-1.0, 0.0, 0.0]; 16];
    // Each value is multiplied by the next, and a lane keeps its position among the triples.
    let mut sums = [lanes.zero(); 3];
    let mut rest = values;
    while rest.len() > 3 * L::WIDTH {
        for n in 0..3 {
            let at = n * L::WIDTH;
            sums[n] = lanes.mul_add(lanes.load(&rest[at..]), lanes.load(&rest[at + 1..]), sums[n]);
        }
        rest = &rest[3 * L::WIDTH..];
    }
    let mut sum = lanes.zero();
    for n in 0..3 {
        let at = n * L::WIDTH;
        if at + 1 < rest.len() {
            let (these, next) = (lanes.load_up_to(&rest[at..]), lanes.load_up_to(&rest[at + 1..]));
            sums[n] = lanes.mul_add(these, next, sums[n]);
        }
        sum = lanes.mul_add(sums[n], lanes.load(&FIRSTS.as_flattened()[at..]), sum);
    }
    lanes.total(sum)
}

/// As [`tiles`](super::tile::tiles), for [`ROWS`] rows that hold no zero. Rows and columns have the
/// [`words`] of unit vectors.
#[inline(always)]
pub fn tiles<L: Lanes>(lanes: L, job: &TileJob, out: &mut [&mut [f32]]) {
    for_each_panel(
        lanes,
        job,
        (ROWS, VECTORS),
        out,
        #[inline(always)]
        |panel, column, out| match out.len() {
            ..=4 => fill_tile::<L, 4>(lanes, job, (panel, column), out),
            _ => fill_tile::<L, ROWS>(lanes, job, (panel, column), out),
        },
    );
}

#[inline(always)]
fn fill_tile<L: Lanes, const R: usize>(
    lanes: L,
    job: &TileJob,
    (panel, column): (&[f32], usize),
    out: &mut [&mut [f32]],
) {
    let (rows, len) = (job.rows, job.rows.len() / ROWS);
    let (dim, width) = (len - 2, panel_width(lanes));
    let (panel, ends) = panel.split_at(dim * width);
    let mut whole = [[lanes.zero(); VECTORS]; R];
    for (block, k) in panel.chunks(STEPS * width).zip((0..).step_by(STEPS)) {
        let sums = block_sums::<L, R>(lanes, &rows[k..], len, block);
        for r in 0..R {
            for v in 0..VECTORS {
                whole[r][v] = lanes.add(whole[r][v], sums[r][v]);
            }
        }
    }
    let mut tile = load_tile::<L, R>(lanes, job, (column, VECTORS), out);
    for r in 0..R {
        for v in 0..VECTORS {
            let ends = &ends[v * L::WIDTH..];
            let correction = lanes.add(lanes.splat(rows[r * len + dim]), lanes.load(ends));
            // Against a zero column, the row's correction cancels only to within rounding.
            let (sum, factor) = (lanes.add(whole[r][v], correction), lanes.load(&ends[width..]));
            tile[r][v] = lanes.mul_add(sum, factor, tile[r][v]);
        }
    }
    store_tile(lanes, job, tile, (column, VECTORS), out);
}

/// The uncorrected sums of `rows`, which start `len` apart, with the columns of `block`.
#[inline(always)]
fn block_sums<L: Lanes, const R: usize>(
    lanes: L,
    rows: &[f32],
    len: usize,
    block: &[f32],
) -> [[L::Vector; VECTORS]; R] {
    let width = panel_width(lanes);
    let count = block.len() / (3 * width);
    let mut triples: [&[[f32; 3]]; R] = [&[]; R];
    for r in 0..R {
        triples[r] = &rows[r * len..].as_chunks().0[..count];
    }
    let mut sums = [[lanes.zero(); VECTORS]; R];
    for (k, columns) in (0..count).zip(block.chunks_exact(3 * width)) {
        for offset in (0..3 * width).step_by(16) {
            lanes.prefetch(columns.as_ptr().wrapping_add(AHEAD * width + offset));
        }
        for r in 0..R {
            let [x0, x1, x2] = triples[r][k];
            let (x0, x1, x2) = (lanes.splat(x0), lanes.splat(x1), lanes.splat(x2));
            for v in 0..VECTORS {
                let y = &columns[v * L::WIDTH..];
                // In any other order, the compiler copies each sum from register to register.
                let left = lanes.add(x0, lanes.load(&y[width..]));
                let right = lanes.add(x1, lanes.load(y));
                let sum = lanes.mul_add(x2, lanes.load(&y[2 * width..]), sums[r][v]);
                sums[r][v] = lanes.mul_add(left, right, sum);
            }
        }
    }
    sums
}
