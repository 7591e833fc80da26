//! The constants that set the speed of dense search. None of them can change a result.
//!
//! Times are from an AMD Zen 5, at 384 dimensions unless stated.

use super::storage::MAX_SLOTS;
use crate::kernel::codes::PANEL_ROWS;

// Segments

/// The rows in a full segment. Its codes stay in the L2 cache while a block of queries passes, and
/// copying it, when a clone shares it, takes under a millisecond.
pub fn segment_rows(dim: usize) -> usize {
    (196_608 / dim).clamp(64, MAX_SLOTS) / PANEL_ROWS * PANEL_ROWS
}

/// Fewer rows than this are scored sooner than a query could be encoded.
pub const LEAST_ROWS_FOR_CODES: usize = 16;

// Centres and axes

/// The rows that a centre is estimated from. Its error then widens the bounds by under 1%.
pub const CENTRE_SAMPLE: usize = 128;
/// A centre is kept while its squared distance from the rows' mean is under this share of their
/// variance. Queries have to be encoded again for each different centre.
pub const CENTRE_TOLERANCE: f32 = 0.2;
/// The same for a centre that comes with axes, which gain more than a poor centre loses.
pub const AXES_CENTRE_TOLERANCE: f32 = 1.0;
/// The rows that axes are fitted to. On sentence embeddings, three times as many put 1% more of the
/// variance into the first third of the axes.
pub const AXES_SAMPLE: usize = 4096;
/// The rows on which axes are judged.
pub const AXES_TEST_SAMPLE: usize = 256;
/// Shorter rows have too few levels to skip any. Rotating longer ones would cost as much as
/// searching them for ten thousand queries.
pub const AXES_DIMS: std::ops::RangeInclusive<usize> = 96..=1536;
/// The rows for each dimension from which on axes pay: they then add 3% to the rows' bytes, and
/// rotating one query takes a quarter of its search.
pub const ROWS_PER_DIM_FOR_AXES: usize = 32;
/// Axes are fitted only if the rows' effective dimension is under this share of their dimension:
/// MiniLM's is 0.35 and GPT-2's 0.56.
pub const MOST_EFFECTIVE_DIMS: f32 = 0.5;
/// Axes are used only if their first third holds this share of the variance: MiniLM's holds 0.75
/// and GPT-2's 0.58.
pub const LEAST_LEADING_VARIANCE: f32 = 0.62;
/// Axes are fitted again when that share has fallen by this much.
pub const AXES_TOLERANCE: f32 = 0.05;
/// A search without an index encodes the rows for this many queries, and rotates them for this many
/// for each dimension.
pub const LEAST_QUERIES_FOR_CODES: usize = 24;
pub const QUERIES_PER_DIM_FOR_AXES: usize = 6;

// The cascade

/// The share of panels that should survive the tile. A level costs four times as much for a pending
/// panel as in the tile, and leaves about a quarter of them.
pub const TARGET_SURVIVAL: f32 = 0.12;
/// The levels by which a query's depth moves for each unit that it misses that target by.
pub const DEPTH_GAIN: f32 = 2.0;
/// Moving a row's codes costs as much as screening them for this many queries.
pub const GATHER_COST: usize = 16;
/// The queries that pay for packing a segment's rows into `f32` panels.
pub const LEAST_QUERIES_FOR_TILES: usize = 6;

// Thresholds and blocks

/// A batch guesses its thresholds from the rows so far when it has seen one segment in each of these
/// numbers. A later guess would gain less, and fail more often where neighbours lie together.
pub const GUESS_POINTS: [usize; 3] = [64, 20, 6];
/// The least k and the least queries for such guesses. A few queries are memory-bound, and a second
/// pass after a wrong guess would double their latency.
pub const LEAST_TO_GUESS: usize = 16;
/// The most queries in a block. Their records stay in the L2 cache beside a segment.
pub const BLOCK_QUERIES: usize = 250;
/// A scan that is expected to take more nanoseconds than this can be cancelled midway.
pub const LONG_SCAN: usize = 10_000_000;

// `neighbors`

/// The rows in a cluster, within which each row finds its first threshold.
pub const CLUSTER_ROWS: usize = 2048;
/// The greatest k for which every row's candidates are held at once, at about 100 bytes a hit.
pub const MOST_SYMMETRIC_K: usize = 128;
