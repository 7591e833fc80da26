//! The constants that set the speed of dense search. None of them can change a result. The times
//! that a plan rests on are in [`plan`](super::plan).

use super::storage::MAX_SLOTS;
use crate::kernel::codes::BAND_ROWS;

// Chunks, clusters and segments

/// The rows in a full chunk, or in a cluster without axes: a power of two. Their codes stay in the L2
/// cache while a block of queries passes, and copying the rows takes under a millisecond.
pub fn chunk_rows(dim: usize) -> usize {
    1 << (393_216 / dim).clamp(BAND_ROWS, MAX_SLOTS).ilog2()
}

/// The rows in a cluster. Half as many give a threshold sooner, but lose more on the fixed cost of
/// each visit: a tenth for one query, and a seventh for `pairs`.
pub const CLUSTER_ROWS: usize = 1024;
const _: () = assert!(CLUSTER_ROWS <= MAX_SLOTS && CLUSTER_ROWS.is_multiple_of(BAND_ROWS));
/// The rows from which the direction of a split is found, and the rounds of two-means on them.
pub const SPLIT_SAMPLE: usize = 192;
pub const SPLIT_ROUNDS: usize = 5;

/// The tail is sealed at this many rows. Fewer are scored sooner than a query could be encoded.
pub const TAIL_ROWS: usize = 128;
/// The most rows in a segment, which limits the upkeep that one change can cause.
pub const SEGMENT_ROWS: usize = 128 * CLUSTER_ROWS;
const _: () = assert!(SEGMENT_ROWS / BAND_ROWS <= 1 << u16::BITS);
/// A merge takes in each segment that is under this many times its own size.
pub const SIZE_RATIO: usize = 4;
/// A segment is rebuilt when more than one of this many rows is deleted.
pub const DELETION_RATIO: usize = 6;
/// The rows that one task encodes. Packing the axes costs as much as rotating 30.
pub const ENCODED_ROWS: usize = 512;

// Bases

/// The rows that a centre is estimated from. Its error then widens the bounds by under 1%.
pub const CENTRE_SAMPLE: usize = 256;
/// The rows that axes are fitted to. On sentence embeddings, three times as many put 1% more of the
/// variance into the first third of the axes.
pub const AXES_SAMPLE: usize = 4096;
/// The rows on which axes are judged, and those on which steps and margins are.
pub const TEST_SAMPLE: usize = 256;
pub const STEP_SAMPLE: usize = 16;
/// Samples leave out rows of more than this many times the median norm. One of them could otherwise
/// pull the centre and the axes away from all the others.
pub const OUTLIER_NORM: f32 = 3.0;
/// A basis is kept until its margins are this many times those of a new one.
pub const BASIS_TOLERANCE: f32 = 1.15;

/// The axes for rows of `dim` values. Rotating wide rows onto all would take too long. With 512, a batch
/// on rows of 3,072 rescores twice as many.
pub fn axis_count(dim: usize) -> usize {
    dim.min(768)
}

/// The rows from which on axes are tried. With fewer, rotating the queries of a batch costs more than
/// it saves. Rows of under three levels have too few to skip any.
pub fn rows_for_axes(dim: usize, value_bytes: usize) -> usize {
    if dim < 96 { usize::MAX } else { 32 * dim.min(384) * size_of::<f32>() / value_bytes }
}

/// Axes are fitted only if the rows' effective dimension is under this share of their dimension:
/// MiniLM's is 0.35 and GPT-2's 0.56.
pub const MOST_EFFECTIVE_DIMS: f32 = 0.5;
/// Axes are used only if a third as many as there are dimensions hold this share of the variance:
/// MiniLM's hold 0.75 and GPT-2's 0.58.
pub const LEAST_LEADING_VARIANCE: f32 = 0.62;
/// All of them have to hold this share. With less, a batch spends more on rescoring than it saves.
pub const LEAST_KEPT_VARIANCE: f32 = 0.8;
/// The leading levels of a basis are those that hold this share.
pub const QUERY_VARIANCE: f32 = 0.95;

/// The levels that suit queries which are like the rows, if so many are `leading`. A few queries wait for
/// memory, so they take fewer. A batch with under 12 would rescore too many rows. With a large k, more rows
/// are near the threshold.
pub fn query_levels(leading: usize, queries: usize, k: usize) -> usize {
    leading.clamp(12.min(queries / 8), 16 + queries / 4) + k / 16
}

// Screening

/// A batch scores all rows that are shorter, since hundreds of them tie within any bound.
pub const LEAST_DIM_FOR_BATCHES: usize = 4;

/// How many of the `clusters` a query visits ahead of the others. In a small batch it would be the
/// only one to read them, so it leaves most to the common pass.
pub fn nearest_clusters(clusters: usize, queries: usize, k: usize) -> usize {
    (2 + clusters / 32 + k / 24).min(clusters / 2).min(2 + queries / 32)
}

/// A query is like the rows if its first two levels hold this many times the share of its squared
/// length that theirs do. On MiniLM, a random query has a third.
pub const LEAST_LIKENESS: f32 = 0.5;
/// The queries of a block that are tested for that, and the rows that a filter is asked about, to plan.
pub const QUERY_SAMPLE: usize = 32;
pub const FILTER_SAMPLE: usize = 256;

/// The most candidates that a query keeps for k hits. If it has more, they are rescored at once.
pub fn most_candidates(k: usize) -> usize {
    4 * k + 16 * k.min(64) + 512
}

/// The share of panels that should survive the tile, and the most by which a miss of that counts.
/// A level costs ten times as much for a pending panel as in the tile. Without axes, one level too
/// few can let every panel through, so the aim is low.
pub const SURVIVAL: (f32, f32) = (0.025, 1.0);
/// The same with axes. One near cluster should not move the depth for all the rest.
pub const SURVIVAL_IN_CLUSTERS: (f32, f32) = (0.07, 0.4);
/// The levels by which a query's depth moves for each unit that it misses the aim by.
pub const DEPTH_GAIN: f32 = 2.5;
/// A query's first depth is where its squared margin falls under this share of its threshold.
pub const FIRST_MARGIN_SHARE: f32 = 0.6;

// Scoring all rows

/// Fewer queries are scored sooner one at a time than in a panel that is mostly padding.
pub const LEAST_QUERIES_FOR_PANELS: usize = 6;
/// Longer rows would need several megabytes of panels, which a thread keeps.
pub const MOST_PANEL_DIMS: usize = 16_384;
/// The values of the queries that are packed at once, which stay in the L2 cache. A score counts as a
/// quarter of one. Each such batch packs the rows again.
pub const VALUES_IN_PANELS: usize = 96 << 10;

/// The most rows that are searched by sorting all their scores. They stay in the cache.
pub fn sorted_rows(dim: usize) -> usize {
    ((4 << 20) / dim).min(4096)
}

// Tasks

/// The most queries in a task. Their records stay in the L2 cache beside a cluster.
pub const TASK_QUERIES: usize = 500;
/// The most codes that each thread may copy or make for its own blocks.
pub const CODES_PER_THREAD: usize = 8 << 20;

// `neighbors`

/// The fewest rows among which screening each pair once is faster than searching for each row.
pub fn rows_for_symmetry(k: usize) -> usize {
    512 * k.max(32)
}

/// The rows are sorted into this many classes by their first thresholds. One class takes half as long again.
pub const THRESHOLD_CLASSES: usize = 12;
/// The greatest k for which every row's candidates are held at once, at about 100 bytes a hit.
pub const MOST_SYMMETRIC_K: usize = 128;
