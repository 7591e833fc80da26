//! Exact scores, with a higher one always better.

use std::cell::LazyCell;

use bytemuck::{cast_slice, cast_slice_mut};

use super::shortlist::Candidate;
use crate::batch::in_batches;
use crate::kernel::exact::tile::{ExactJob, Score, scratch_len};
use crate::kernel::exact::{PANEL_QUERIES, PerQuery};
use crate::kernel::value::Kind;
use crate::search::best::Best;
use crate::search::dense::Index;
use crate::search::dense::tuning::VALUES_IN_PANELS;
use crate::{Backend, Element, Error, Metric, memory};

#[derive(Clone, Copy)]
pub struct Scorer {
    pub backend: Backend,
    pub metric: Metric,
}

/// The scores of some rows with a panel of queries.
pub struct Panel<'a> {
    /// The numbers of its queries among those that were scored.
    pub queries: std::ops::Range<usize>,
    /// For each row.
    pub scores: &'a [PerQuery],
    /// Whether no score is NaN, as that of a vector that is not finite is.
    pub is_finite: bool,
    /// As many values as the caller asked for, which start on a cache line.
    pub scratch: &'a mut [f32],
}

/// Takes each panel of [`Scorer::score_panels`].
pub type PanelSink<'a> = &'a mut dyn FnMut(Panel) -> Result<(), Error>;

impl Scorer {
    /// The score of `query` with each of `rows`.
    #[inline]
    pub fn score<T: Element>(self, query: &[f32], rows: &[&[T]], scores: &mut [f32]) {
        let kernels = self.backend.kernels();
        match self.metric {
            Metric::Cosine => kernels.scores(query, rows, scores),
            Metric::Dot => kernels.dots(query, rows, scores),
            _ => {
                kernels.squared_distances(query, rows, scores);
                scores.iter_mut().for_each(|score| *score = self.metric.orient(*score));
            }
        }
    }

    /// Offers the score of each candidate to `best`.
    #[inline]
    pub fn rescore<T: Element>(
        self,
        index: &Index<T>,
        query: &[f32],
        candidates: &[Candidate],
        best: &mut Best,
    ) {
        let numbered = candidates.iter().map(|row| (row.position, index.live_row(row.position)));
        in_batches::<T, 48>(numbered, |positions, rows, scores| {
            self.score(query, rows, scores);
            best.offer_all(positions, scores);
        });
    }

    /// Scores each of `queries` with each of `rows`, of which there is at least one, and hands
    /// `sink` a panel of queries at a time, along with `scratch` values for its own use.
    pub fn score_panels<T: Element>(
        self,
        queries: &[&[f32]],
        rows: &[&[T]],
        scratch: usize,
        sink: PanelSink,
    ) -> Result<(), Error> {
        let dim = rows[0].len();
        let mut widened;
        let rows = if T::KIND == Kind::F32 {
            Vec::from_iter(rows.iter().map(|&row| cast_slice(row)))
        } else {
            widened = memory::zeros(rows.len(), dim)?;
            for (row, out) in rows.iter().zip(widened.chunks_exact_mut(dim)) {
                self.backend.kernels().divide(row, 1.0, out);
            }
            widened.chunks_exact(dim).collect()
        };
        self.score_float_panels(queries, &rows, scratch, sink)
    }

    fn score_float_panels(
        self,
        queries: &[&[f32]],
        rows: &[&[f32]],
        scratch: usize,
        sink: PanelSink,
    ) -> Result<(), Error> {
        let score = match self.metric {
            Metric::Cosine => Score::Cosine,
            Metric::Dot => Score::Dot,
            _ => Score::NegatedSquaredDistance,
        };
        let (dim, panels) = (rows[0].len(), queries.len().div_ceil(PANEL_QUERIES));
        let most_panels = (VALUES_IN_PANELS / PANEL_QUERIES / (dim + rows.len() / 4)).max(2);
        let at_once = panels.div_ceil(panels.div_ceil(most_panels)) * PANEL_QUERIES;
        let (scores_len, kernel_len) = (at_once * rows.len(), scratch_len(at_once, dim));
        memory::with_scratch(scores_len + kernel_len.max(scratch), |memory| {
            let (scores, scratch) = memory.split_at_mut(scores_len);
            for (batch, first) in queries.chunks(at_once).zip((0..).step_by(at_once)) {
                let out = cast_slice_mut(scores);
                let mut job = ExactJob { score, queries: batch, rows, scratch, out };
                let is_final = self.backend.float_kernels().exact_scores(&mut job);
                let panels = batch.chunks(PANEL_QUERIES).zip(out.chunks_mut(rows.len()));
                for ((own, scores), first) in panels.zip((first..).step_by(PANEL_QUERIES)) {
                    let is_finite = is_final || self.complete(own, rows, scores);
                    sink(Panel { queries: first..first + own.len(), scores, is_finite, scratch })?;
                }
            }
            Ok(())
        })
    }

    /// Computes the `scores` that a tile left as NaN, and returns whether none is NaN then.
    fn complete(self, queries: &[&[f32]], rows: &[&[f32]], scores: &mut [PerQuery]) -> bool {
        // Sparse vectors often have no dimension in common, and then their dot product is exactly 0.
        let is_zero = |value: f32| value.abs().to_bits() == 0;
        let is_finite = |vector: &[f32]| !self.backend.norm(vector).is_nan();
        let used_dims = |query: &&[f32]| {
            let used = (0..query.len()).filter(|&dim| !is_zero(query[dim]));
            (self.metric == Metric::Dot && is_finite(query)).then(|| Vec::from_iter(used))
        };
        let (used, mut all_finite) = (Vec::from_iter(queries.iter().map(used_dims)), true);
        for (row, scores) in rows.iter().zip(scores) {
            let row_is_finite = LazyCell::new(|| is_finite(row));
            let is_disjoint = |dims: &Vec<usize>| dims.iter().all(|&dim| is_zero(row[dim]));
            for ((query, used), score) in queries.iter().zip(&used).zip(scores) {
                if !score.is_nan() {
                    continue;
                }
                if used.as_ref().is_some_and(is_disjoint) && *row_is_finite {
                    *score = 0.0;
                } else {
                    self.score(query, &[row], std::slice::from_mut(score));
                    all_finite &= !score.is_nan();
                }
            }
        }
        all_finite
    }
}
