//! The constants that set the speed of dense search. None of them can change a result.
//!
//! Times are from an AMD Zen 5, at 384 dimensions unless stated.

use super::storage::MAX_SLOTS;
use crate::kernel::codes::BAND_ROWS;

// Segments

/// The rows in a full segment. Its codes stay in the L2 cache while a block of queries passes, and
/// copying it, when a clone shares it, takes under a millisecond.
pub fn segment_rows(dim: usize) -> usize {
    (393_216 / dim).clamp(64, MAX_SLOTS) / BAND_ROWS * BAND_ROWS
}

/// Fewer rows than this are scored sooner than a query could be encoded.
pub const LEAST_ROWS_FOR_CODES: usize = 128;
/// With fewer dimensions, so many rows tie within the bounds that a batch scores all of them sooner.
pub const LEAST_DIMS_FOR_BATCH_CODES: usize = 3;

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
pub const LEAST_QUERIES_FOR_CODES: usize = 64;
pub const QUERIES_PER_DIM_FOR_AXES: usize = 6;

// Clusters

/// The rows in a cluster. Half as many give a threshold sooner, but lose more on the fixed cost of
/// each visit: a tenth for one query, and a seventh for `pairs`.
pub const CLUSTER_ROWS: usize = 1024;
const _: () = assert!(CLUSTER_ROWS <= MAX_SLOTS && CLUSTER_ROWS.is_multiple_of(BAND_ROWS));
/// Clustering a row and moving its codes takes about this many nanoseconds.
pub const CLUSTERING_COST: usize = 300;
/// The rows from which the direction of a split is found, and the rounds of two-means on them.
pub const SPLIT_SAMPLE: usize = 192;
pub const SPLIT_ROUNDS: usize = 5;
/// The new rows that a window waits for before it is clustered again, which takes up to 30 ms.
pub const LEAST_ROWS_FOR_CLUSTERS: usize = 2 * CLUSTER_ROWS;
/// With fewer clusters than this, a query takes them in any order.
pub const LEAST_CLUSTERS_FOR_HEAD_START: usize = 4;

/// Nor does a query whose later levels have this many times the squared length of its first two.
/// For sentence embeddings that ratio is about 1, and for a random query 5 or more.
pub const MOST_TAIL_FOR_HEAD_START: f32 = 3.0;

/// How many of the `clusters` count as near to a query, and how many of those it visits on its own.
/// In a small batch it would be the only one to read them, so it leaves most to the common pass.
pub fn near_clusters(clusters: usize, queries: usize, k: usize) -> (usize, usize) {
    let near = (2 + clusters / 32 + k / 24).min(clusters / 2);
    (near, if queries == 1 { near } else { near.min(2 + queries / 32) })
}

// The cascade

/// The share of panels that should survive the tile, and the most by which a miss of that counts.
/// A level costs ten times as much for a pending panel as in the tile. Without axes, one level too
/// few can let every panel through, so the aim is low.
pub const SURVIVAL: (f32, f32) = (0.025, 1.0);
/// The same where the depth follows each cluster's closeness. One of them can be far nearer than that
/// says, and should not move the depth for the rest.
pub const SURVIVAL_IN_CLUSTERS: (f32, f32) = (0.07, 0.4);
/// The levels by which a query's depth moves for each unit that it misses the aim by.
pub const DEPTH_GAIN: f32 = 2.0;
/// A query's depth for a cluster grows by this share for each unit of closeness.
pub const DEPTH_PER_CLOSENESS: f32 = 1.5;
/// A query's first depth is where its squared margin falls under this share of its threshold.
pub const FIRST_MARGIN_SHARE: f32 = 0.6;
/// Gathering the codes of the allowed rows costs as much as screening each of them for the first
/// number of queries, and all rows of their panels for the second.
pub const GATHER_COST: (usize, usize) = (200, 8);

// Exact scores

/// Fewer queries are scored sooner one at a time than in a panel that is mostly padding.
pub const LEAST_QUERIES_FOR_TILES: usize = 6;
/// Longer rows would need several megabytes of panels, which a thread keeps.
pub const MOST_TILE_DIMS: usize = 16_384;
/// The values of the queries that are packed at once, which stay in the L2 cache. A score counts as a
/// quarter of one. Each such batch packs the rows again.
pub const VALUES_IN_PANELS: usize = 96 << 10;
/// The most rows, and the most values in them, that are searched by sorting all scores.
pub const MOST_SMALL_ROWS: usize = 4096;
pub const MOST_SMALL_VALUES: usize = 4 << 20;
/// Such a search asks after each query or panel whether it is cancelled, if its rows have this many values.
pub const POLLED_VALUES: usize = 1 << 16;

// Thresholds and blocks

/// A batch guesses its thresholds from the rows so far when it has seen one segment in each of these
/// numbers. A later guess would gain less, and fail more often where neighbours lie together.
pub const GUESS_POINTS: [usize; 3] = [64, 20, 6];
/// The least k and the least queries for such guesses. A few queries are memory-bound, and a second
/// pass after a wrong guess would double their latency.
pub const LEAST_TO_GUESS: usize = 16;
/// The most queries in a block. Their records stay in the L2 cache beside a segment.
pub const BLOCK_QUERIES: usize = 500;
/// A scan that is expected to take more nanoseconds than this can be cancelled midway.
pub const LONG_SCAN: usize = 10_000_000;

// `neighbors`

/// The rows in a group of clusters, within which each row finds its first threshold.
pub const GROUP_ROWS: usize = 4 * CLUSTER_ROWS;
/// The rows are sorted into this many classes by that threshold, and stay in clusters within each.
pub const THRESHOLD_CLASSES: usize = 12;
/// The greatest k for which every row's candidates are held at once, at about 100 bytes a hit.
pub const MOST_SYMMETRIC_K: usize = 128;
