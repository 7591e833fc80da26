//! The sizes at which matrices change method, and into which they are cut.
//!
//! They were timed on Zen 5, whose L1 cache has 48 KB and whose L2 cache has 1 MB.

use crate::kernel::tile::{MAX_PANEL_WIDTH, STEPS, TILE_ROWS};

/// The most dimensions whose products are summed in `f32`. The bound on the error rests on this.
pub const MAX_F32_TERMS: usize = 16_384;
/// Longer rows are multiplied a segment at a time, so that a tile's rows stay in the L1 cache.
/// Up to here, the second pass over each row costs more than that gains.
pub const MAX_UNSPLIT: usize = 1536;
/// The same against few columns, where it matters more to read each row only once.
pub const MAX_NARROW_UNSPLIT: usize = 6144;
/// The words of panels that are packed at once, which stay in the L2 cache.
pub const PACKED_WORDS: usize = 192 << 10;
/// With fewer columns than this, copying each row again costs more than overflowing the L2 cache.
pub const MIN_PACKED_COLUMNS: usize = 256;
/// The most columns in a block.
pub const BLOCK_COLUMNS: usize = 2048;
/// The most rows in a block. Packing its columns costs about as much as 25 more rows.
pub const BLOCK_ROWS: usize = 344 * TILE_ROWS;
/// The fewest rows that blocks are cut down to, for more threads or for very long rows.
pub const MIN_BLOCK_ROWS: usize = 4 * TILE_ROWS;
/// Blocks are cut to fewer rows or columns than this only if a thread would have none, since each
/// packs both its sides.
pub const EFFICIENT_SIDE: usize = 192;
/// The most multiply-adds in a block: about 0.1 s on AVX2, so that cancelling is prompt.
pub const BLOCK_WORK: u64 = 1 << 32;
/// The side of a block of a symmetric matrix, which is mirrored while it is in the L2 cache.
pub const SYMMETRIC_SIDE: usize = 512;

/// With at most this many entries, a pair function for each beats any set-up.
pub const MAX_PAIRS: usize = 16;
/// So few rows of over [`MAX_F32_TERMS`] values would leave most of a panel empty, and go by pairs too.
pub const LONG_PAIRS_ROWS: usize = 8;
/// Against so few rows, a squared distance is quicker to find by pairs than by centring and packing.
pub const DISTANCE_PAIRS_ROWS: usize = 4;
/// The most rows on the short side of a strip. From there on, packing pays.
pub const STRIP_ROWS: usize = 32;
/// A strip sums across lanes for each entry, so it needs this many dimensions for each short row.
pub const STRIP_DIMS_PER_ROW: usize = 12;
/// The most values on the short side of a strip, which is copied whole.
pub const STRIP_VALUES: usize = 1 << 20;
/// The fewest rows of the long side in a block of a strip, which pay for copying the short side.
pub const STRIP_BLOCK: usize = 512;

// Segments of bytes must restart their sums where whole rows would.
const _: () = assert!(MAX_F32_TERMS.is_multiple_of(2 * STEPS));
const _: () = assert!(SYMMETRIC_SIDE.is_multiple_of(MAX_PANEL_WIDTH));
