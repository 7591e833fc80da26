//! The choice between screening rows by their codes and scoring them all. It affects only speed.
//!
//! Times are in nanoseconds on one thread. They were fitted on an AMD Zen 5, to 10 to 4,000 rows of 16 to
//! 1,000 dimensions with 1 to 200 queries, and for the cost of a hit also to 100,000 sentence embeddings.

use crate::each::pair_cost;
use crate::kernel::exact::PANEL_QUERIES;
use crate::search::dense::tuning::*;
use crate::{Metric, Search};

/// A search for a block of queries, as far as its cost goes.
#[derive(Clone, Copy)]
pub struct Workload {
    /// The most rows that the search allows.
    pub rows: usize,
    pub dim: usize,
    pub queries: usize,
    k: usize,
    /// Whether a row could fail to reach the threshold. What that leaves is usually little.
    pub has_threshold: bool,
}

impl Workload {
    pub fn new(search: &Search, metric: Metric, rows: usize, dim: usize, queries: usize) -> Self {
        let least_score = if metric == Metric::Cosine { -1.0 } else { f32::NEG_INFINITY };
        let (rows, has_threshold) = (search.most_allowed(rows), search.threshold > least_score);
        Self { rows, dim, queries, k: search.k, has_threshold }
    }

    /// The most rows that are searched by sorting all their scores.
    pub fn most_small_rows(self) -> usize {
        MOST_SMALL_ROWS.min(MOST_SMALL_VALUES / self.dim)
    }

    /// Whether there are no more rows than that.
    pub fn is_small(self) -> bool {
        self.rows <= self.most_small_rows()
    }

    /// Whether it is small, and its rows are scored sooner than they are screened and, unless they
    /// `have_codes`, encoded.
    pub fn is_best_scored(self, have_codes: bool) -> bool {
        let encoding = if have_codes { 0 } else { 4 * pair_cost(self.dim) };
        self.is_small() && self.scoring_time() < self.screening_time() + self.rows * encoding
    }

    /// The time to score all rows of a small search, and to select the best.
    pub fn scoring_time(self) -> usize {
        let Self { rows, dim, queries, k, .. } = self;
        let (rounds, read) = (k.clamp(1, rows.max(1)).ilog2() as usize, pair_cost(dim) / 2);
        if suits_panels(queries, dim) {
            rows * (read
                + queries.div_ceil(PANEL_QUERIES) * (panel_cost(dim) + rounds * rounds / 2))
        } else {
            rows * (2 + queries * (read + rounds / 2))
        }
    }

    /// The time of a small search by codes.
    fn screening_time(self) -> usize {
        let Self { rows, dim, queries, k, has_threshold } = self;
        let hits = if has_threshold { 1 } else { k.min(rows) };
        let each = 300 + dim / 2 + hits * (50 + pair_cost(dim)) * (1024 + rows) / 2048;
        1000 + queries * each + queries.max(4) * rows * (dim + 32) / 512
    }

    /// Whether the hits may be few enough to screen for. One that is found by screening costs far more
    /// than a row that is simply scored, the more so if its row has left the cache.
    pub fn has_few_hits(self) -> bool {
        let (Self { rows, dim, queries, .. }, pair) = (self, pair_cost(self.dim));
        let few = if self.is_small() {
            rows / 4
        } else if suits_panels(queries, dim) {
            rows / PANEL_QUERIES * panel_cost(dim) / (110 + 4 * pair)
        } else {
            rows.saturating_mul(pair) / (200 + 6 * pair)
        };
        self.k < few || self.has_threshold
    }
}

/// Whether so many `queries` are scored sooner in panels than one at a time.
pub fn suits_panels(queries: usize, dim: usize) -> bool {
    queries >= LEAST_QUERIES_FOR_TILES && dim <= MOST_TILE_DIMS
}

/// The time in which a tile scores one row with a panel of queries.
pub fn panel_cost(dim: usize) -> usize {
    6 + dim / 7
}
