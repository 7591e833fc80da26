//! Exact scores, with a higher one always better.

use bytemuck::cast_slice_mut;

use super::shortlist::Candidate;
use crate::kernel::exact::tile::{ExactJob, Score, scratch_len};
use crate::kernel::exact::{PANEL_QUERIES, PerQuery};
use crate::search::best::Best;
use crate::search::dense::storage::RowSource;
use crate::search::dense::tuning::VALUES_IN_PANELS;
use crate::{Backend, Error, Metric, memory};

#[derive(Clone, Copy)]
pub struct Scorer<'a> {
    pub rows: &'a dyn RowSource,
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

impl Scorer<'_> {
    /// The score of `query` with each row at `positions`.
    #[inline]
    pub fn score(self, query: &[f32], positions: &[usize], scores: &mut [f32]) {
        self.rows.score(self.backend, self.metric, query, positions, scores);
    }

    /// Offers the score of each candidate to `best`.
    pub fn rescore(self, query: &[f32], candidates: &[Candidate], best: &mut Best) {
        const BATCH: usize = 48;
        for candidates in candidates.chunks(BATCH) {
            let (mut positions, mut scores, count) = ([0; BATCH], [0.0; BATCH], candidates.len());
            positions.iter_mut().zip(candidates).for_each(|(place, row)| *place = row.position);
            self.score(query, &positions[..count], &mut scores[..count]);
            best.offer_all(&positions[..count], &scores);
        }
    }

    /// Scores each of `queries` with each row at `positions`, of which there is at least one, and
    /// hands `sink` a panel of queries at a time, along with `scratch` values for its own use.
    pub fn score_panels(
        self,
        queries: &[&[f32]],
        positions: &[usize],
        scratch: usize,
        sink: PanelSink,
    ) -> Result<(), Error> {
        let mut widened = Vec::new();
        let rows = &self.rows.floats(self.backend, positions, &mut widened)?[..];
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
                let is_finite = self.backend.float_kernels().exact_scores(&mut job);
                let panels = batch.chunks(PANEL_QUERIES).zip(out.chunks(rows.len()));
                for ((own, scores), first) in panels.zip((first..).step_by(PANEL_QUERIES)) {
                    sink(Panel { queries: first..first + own.len(), scores, is_finite, scratch })?;
                }
            }
            Ok(())
        })
    }
}
