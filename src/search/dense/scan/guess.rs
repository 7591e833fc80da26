//! Thresholds that run ahead of what is proven.
//!
//! The sooner a threshold is high, the less is read and scored. So a scan guesses it, and checks the
//! guess at the end: if k hits reach it, no row under it was needed. Otherwise the query is searched
//! again with a safer kind of guess.

use super::block::Block;
use crate::search::dense::tuning::{GUESS_POINTS, LEAST_TO_GUESS};
use crate::{Element, Hit};

/// What thresholds are taken from.
#[derive(Clone, Copy, PartialEq)]
pub enum Guessing {
    /// Estimates, and what the parts so far suggest about the others.
    FromSample,
    /// The k-th best estimate so far, less several times its likely error.
    FromEstimates,
    /// Exact scores alone.
    Never,
}

impl Guessing {
    pub(super) fn boldest<T: Element>(block: &Block<T>) -> Self {
        let (k, rows) = (block.job.search.k, block.job.search.most_allowed(block.index.len()));
        let pays =
            block.queries.len() >= LEAST_TO_GUESS && (LEAST_TO_GUESS..=rows / 4).contains(&k);
        // Clusters are no fair sample, and give a good threshold in their own way.
        if pays && !block.job.later_only && block.index.windows.is_empty() {
            Self::FromSample
        } else {
            Self::FromEstimates
        }
    }

    pub(super) fn safer(self) -> Self {
        if self == Self::FromSample { Self::FromEstimates } else { Self::Never }
    }

    /// If it is time to guess after `visited` of `parts`, the rank among the rows so far that a
    /// little over `k` of all rows should reach.
    pub(super) fn sample_rank(self, k: usize, visited: usize, parts: usize) -> Option<usize> {
        let is_due = visited >= 2 && GUESS_POINTS.iter().any(|share| visited == parts / share);
        (self == Self::FromSample && is_due).then(|| {
            // The hits that the sample should hold, and three standard deviations more.
            let expected = k as f64 * visited as f64 / parts as f64;
            (expected + 3.0 * expected.sqrt()) as usize + 2
        })
    }
}

/// Whether `hits` are the true best `k`, though rows under `guess` may have been passed over.
pub fn held(guess: f32, hits: &[Hit], k: usize) -> bool {
    guess == f32::NEG_INFINITY || hits.get(k - 1).is_some_and(|last| last.score >= guess)
}
