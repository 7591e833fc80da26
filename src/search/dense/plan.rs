//! Chooses how a search runs. A plan is a pure function of the workload, and affects only speed.
//!
//! Times are in nanoseconds on one thread. They were fitted on an AMD Zen 5, to 10 to 4,000 rows of 16 to
//! 1,000 dimensions with 1 to 200 queries, and for the cost of a hit also to 100,000 sentence embeddings.

use super::tuning::*;
use crate::each::pair_cost;
use crate::exec::{Axis, Grid};
use crate::kernel::codes::PANEL_ROWS;
use crate::kernel::exact::PANEL_QUERIES;
use crate::{Metric, Search};

/// A search for a block of queries, as far as its cost goes.
#[derive(Clone, Copy, Debug)]
pub struct Workload {
    /// The live rows that a scan has to look at, and roughly how many of them the filters allow.
    pub rows: usize,
    pub allowed: usize,
    pub dim: usize,
    pub queries: usize,
    /// The most hits that a query is expected to have.
    pub hits: usize,
    pub codes: CodeKind,
    /// The share of the rows' variance that their codes leave out.
    pub lost_variance: f32,
    /// The share of the queries that are unlike the rows, and so do not lie along their axes.
    pub unlike: f32,
}

/// What the rows have for screening.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum CodeKind {
    None,
    Centred,
    Rotated,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Method {
    /// Score every allowed row.
    ScoreAll,
    /// Score only the rows that their codes cannot rule out.
    Screen,
    /// The same, after copying the codes of the allowed rows together.
    GatherAndScreen,
    /// The same, after making codes of all dimensions for the allowed rows.
    EncodeAndScreen,
}

#[derive(Clone, Copy, Debug)]
pub struct Plan {
    pub method: Method,
    pub nanoseconds: usize,
    pub workload: Workload,
}

impl Plan {
    pub fn new(workload: Workload) -> Self {
        let mut plan = (Method::ScoreAll, workload.scoring_time());
        let has_ties = workload.dim < LEAST_DIM_FOR_BATCHES && workload.queries >= PANEL_QUERIES;
        if workload.codes != CodeKind::None && !has_ties {
            let Workload { rows, allowed, dim, .. } = workload;
            let gathered = Workload { rows: allowed, ..workload };
            let encoded = Workload { codes: CodeKind::Centred, lost_variance: 0.0, ..gathered };
            let preparing = |each: usize| allowed as f64 * each as f64 + rows as f64;
            let [gathering, encoding] =
                [copying_time(workload.code_count()), encoding_time(dim, None)].map(preparing);
            for other in [
                (Method::Screen, workload.screening_time()),
                (Method::GatherAndScreen, gathering + gathered.screening_time()),
                (Method::EncodeAndScreen, encoding + encoded.screening_time()),
            ] {
                plan = if other.1 < plan.1 { other } else { plan };
            }
        }
        Self { method: plan.0, nanoseconds: plan.1 as usize, workload }
    }

    /// The same method, for fewer `queries`.
    pub fn for_queries(self, queries: usize) -> Self {
        let nanoseconds = self.nanoseconds / self.workload.queries * queries;
        Self { nanoseconds, workload: Workload { queries, ..self.workload }, ..self }
    }

    /// Blocks of queries by ranges of the `parts` that the method goes through: rows or clusters.
    pub fn tasks(&self, threads: usize, parts: usize) -> Grid {
        let Workload { queries, dim, .. } = self.workload;
        let most = TASK_QUERIES.min(524_288 / dim).max(PANEL_QUERIES);
        let least_parts = if self.method == Method::ScoreAll { chunk_rows(dim) / 4 } else { 1 };
        let queries = Axis { len: queries, least: most, most };
        Grid::new(
            threads,
            self.nanoseconds,
            queries,
            Axis { least: least_parts, ..Axis::any(parts) },
        )
    }

    /// The fewest queries that make an efficient block for one thread, and the most that a block
    /// should have. Their shortlists then stay within a few megabytes.
    pub fn block_sizes(&self, may_gather: bool) -> (usize, usize) {
        let Workload { allowed, hits, dim, .. } = self.workload;
        let most = (131_072 / hits.max(1)).clamp(2 * PANEL_QUERIES, 2 * TASK_QUERIES);
        let makes_codes = may_gather || self.method == Method::EncodeAndScreen;
        if allowed <= sorted_rows(dim) {
            (2 * PANEL_QUERIES, most)
        } else if makes_codes && allowed.saturating_mul(dim) > CODES_PER_THREAD {
            // All threads share each block, so that they do not make codes of their own.
            (usize::MAX, most)
        } else {
            (most / 2, most)
        }
    }
}

impl Workload {
    /// The workload of `search` on `rows` rows without codes, if its filters allow all that they can.
    pub fn new(search: &Search, metric: Metric, rows: usize, dim: usize, queries: usize) -> Self {
        let least_score = if metric == Metric::Cosine { -1.0 } else { f32::NEG_INFINITY };
        let allowed = search.most_allowed(rows);
        // What a threshold leaves is usually little. If not, the scan backs off to scoring.
        let hits = if search.threshold > least_score { 1 } else { search.k.min(allowed) };
        let codes = CodeKind::None;
        Self { rows, allowed, dim, queries, hits, codes, lost_variance: 0.0, unlike: 0.0 }
    }

    /// The codes that it is quickest to make, if they serve just this one search.
    pub fn best_codes(self) -> CodeKind {
        let time = |codes: CodeKind| {
            let axes = (codes == CodeKind::Rotated).then(|| axis_count(self.dim));
            // Fitting axes takes about as long as rotating a few samples.
            let rows = self.rows + axes.map_or(0, |_| 3 * AXES_SAMPLE);
            let encoding = if codes == CodeKind::None { 0 } else { encoding_time(self.dim, axes) };
            Plan::new(Self { codes, ..self })
                .nanoseconds
                .saturating_add(rows.saturating_mul(encoding))
        };
        let kinds = [CodeKind::None, CodeKind::Centred, CodeKind::Rotated];
        kinds.into_iter().min_by_key(|&codes| time(codes)).expect("there are three")
    }

    /// The codes of a row.
    fn code_count(self) -> usize {
        if self.codes == CodeKind::Rotated { axis_count(self.dim) } else { self.dim }
    }

    /// The time to score all allowed rows, and to select the best.
    fn scoring_time(self) -> f64 {
        let Self { rows, allowed, dim, queries, hits, .. } = self;
        let (pair, rounds) = (pair_cost(dim) as f64, f64::from(hits.max(1).ilog2()));
        let from_memory = if rows > sorted_rows(dim) { pair } else { 0.0 };
        let scores = if panels_are_faster(queries, dim) {
            let each = panel_time(dim) as f64 + rounds * rounds / 2.0;
            pair / 2.0 + queries.div_ceil(PANEL_QUERIES) as f64 * each
        } else {
            2.0 + queries as f64 * (pair + rounds) / 2.0
        };
        let packing = if panels_are_faster(queries, dim) { 50 + dim / 4 } else { 0 };
        allowed as f64 * (from_memory + scores) + queries as f64 * packing as f64
    }

    fn screening_time(self) -> f64 {
        let Self { rows, allowed, dim, queries, hits, codes, lost_variance, unlike } = self;
        // Codes rule out no row for a query that lies in the dimensions which they leave out.
        if self.code_count() < dim && unlike > 0.5 {
            return f64::INFINITY;
        }
        // Axes halve the levels that are read, and each query has to be rotated.
        let (read, rotation) = match codes {
            CodeKind::Rotated => (self.code_count() / 2, self.code_count() * dim / 64),
            _ => (dim, 0),
        };
        let screened = rows.min(allowed.saturating_mul(PANEL_ROWS)) as f64;
        let scan = screened * (read + 32) as f64 / 512.0 + rotation as f64;
        // A hit takes more candidates among many rows, and those have left the cache.
        let hit = (50 + pair_cost(dim)) as f64 * ((1024.0 + allowed as f64) / 2048.0).min(3.0);
        // Every row that the lost variance could lift to the threshold is rescored.
        let each =
            (300 + dim / 2) as f64 + hits as f64 * hit * f64::from(1.0 + 80.0 * lost_variance);
        let filtering = if allowed < rows { rows as f64 } else { 0.0 };
        // Under four queries wait for memory.
        1000.0 + filtering + queries as f64 * each + queries.max(4) as f64 * scan
    }
}

/// Whether so many `queries` are scored sooner in panels than one at a time.
pub fn panels_are_faster(queries: usize, dim: usize) -> bool {
    queries >= LEAST_QUERIES_FOR_PANELS && dim <= MOST_PANEL_DIMS
}

/// How many of a cluster's `rows` one of so many `queries` may have to rescore before scoring them
/// all would have been quicker.
pub fn most_rescored(rows: usize, queries: usize, dim: usize) -> usize {
    if panels_are_faster(queries, dim) {
        rows * panel_time(dim) / PANEL_QUERIES / (20 + pair_cost(dim))
    } else {
        rows / 2
    }
}

/// The time in which a tile scores one row with a panel of queries.
fn panel_time(dim: usize) -> usize {
    6 + dim / 7
}

/// The time to encode a row, along this many `axes` if there are any.
pub fn encoding_time(dim: usize, axes: Option<usize>) -> usize {
    6 * pair_cost(dim) + axes.map_or(0, |axes| axes * dim / 64 + copying_time(axes))
}

/// The time to move a row of so many `codes` to a new cluster.
pub fn copying_time(codes: usize) -> usize {
    100 + codes / 2
}

#[cfg(test)]
mod tests {
    use super::CodeKind::{Centred, Rotated};
    use super::Method::*;
    use super::*;

    fn workload(rows: usize, allowed: usize, queries: usize, hits: usize) -> Workload {
        let all = Workload::new(&Search::top(hits), Metric::Cosine, rows, 384, queries);
        Workload { allowed, codes: Rotated, ..all }
    }

    #[test]
    fn the_method_follows_the_workload() {
        let small =
            |queries, hits| Workload { codes: Centred, ..workload(1000, 1000, queries, hits) };
        let wide = |queries, hits| Workload {
            dim: 3072,
            lost_variance: 0.1,
            ..workload(40_000, 40_000, queries, hits)
        };
        for (workload, method) in [
            (workload(100_000, 100_000, 1, 10), Screen),
            (workload(100_000, 100_000, 1000, 100), Screen),
            (workload(100_000, 100_000, 1, 100_000), ScoreAll),
            (workload(100_000, 100_000, 1000, 10_000), ScoreAll),
            (workload(100_000, 10_000, 1, 10), Screen),
            (workload(100_000, 10_000, 1000, 10), GatherAndScreen),
            (workload(100_000, 500, 1, 10), ScoreAll),
            (workload(100_000, 100, 1000, 10), ScoreAll),
            (Workload { codes: CodeKind::None, ..workload(100_000, 100_000, 1, 10) }, ScoreAll),
            (wide(1, 100), Screen),
            (wide(1000, 10), Screen),
            (wide(1000, 100), EncodeAndScreen),
            (Workload { unlike: 1.0, ..wide(1000, 10) }, EncodeAndScreen),
            (Workload { unlike: 1.0, ..wide(1, 10) }, ScoreAll),
            (Workload { dim: 2, ..small(200, 1) }, ScoreAll),
            (small(1, 10), Screen),
            (small(200, 1), Screen),
            (small(200, 100), ScoreAll),
        ] {
            assert_eq!(Plan::new(workload).method, method, "{workload:?}");
        }
    }

    #[test]
    fn one_search_makes_the_codes_that_its_queries_repay() {
        for (queries, codes) in [(10, CodeKind::None), (1000, Centred), (50_000, Rotated)] {
            assert_eq!(workload(100_000, 100_000, queries, 10).best_codes(), codes, "{queries}");
        }
    }

    #[test]
    fn every_thread_has_tasks() {
        // Blocks of queries and ranges of clusters, on 1, 2, 16, 64 and 192 threads.
        for (queries, want) in [
            (1, [(1, 1), (1, 8), (1, 49), (1, 98), (1, 98)]),
            (1000, [(2, 1), (2, 4), (2, 25), (2, 98), (2, 98)]),
        ] {
            let plan = Plan::new(workload(100_000, 100_000, queries, 10));
            let got = [1, 2, 16, 64, 192].map(|threads| {
                let Grid { first, second } = plan.tasks(threads, 98);
                (first.pieces().len(), second.pieces().len())
            });
            assert_eq!(got, want, "{queries} queries");
        }
    }
}
