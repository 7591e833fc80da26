//! Scores every allowed row, for a panel of queries at a time.

use wide::f32x16;

use super::{Stage, Visit};
use crate::kernel::codes::bits;
use crate::search::dense::scan::cost::suits_panels;
use crate::search::dense::scan::scorer::Panel;
use crate::search::dense::scan::shortlists::Shortlists;
use crate::{Element, Error};

pub struct TileStage {
    pub dim: usize,
}

impl<'a, T: Element> Stage<'a, T> for TileStage {
    fn suits(&self, visit: &Visit<T>) -> bool {
        suits_panels(visit.queries.len(), self.dim) && visit.rows >= 4
    }

    fn run(
        &mut self,
        visit: &Visit<'_, 'a, T>,
        shortlists: &mut Shortlists<'a, T>,
    ) -> Result<(), Error> {
        let (block, part, lists) = (shortlists.block, visit.part, &mut shortlists.lists);
        let row = |slot| (part.positions.get(slot), part.row(block.index, slot));
        let (positions, rows): (Vec<_>, Vec<_>) = visit.allowed.iter().map(row).unzip();
        let queries = Vec::from_iter(visit.queries.iter().map(|&query| block.queries[query]));
        block.scorer().score_panels(&queries, &rows, 0, &mut |panel: Panel| {
            let (queries, scores) = (&visit.queries[panel.queries], panel.scores);
            let is_faulty = |at: &usize| !panel.is_finite && scores[*at][0].is_nan();
            if let Some(at) = (0..scores.len()).find(is_faulty) {
                return Err(Error::NonFiniteRow { row: positions[at] });
            }
            // No score reaches NaN, so the lanes without a query offer nothing.
            let mut thresholds = [f32::NAN; _];
            for (threshold, &query) in thresholds.iter_mut().zip(queries) {
                *threshold = lists[query].threshold();
            }
            for (&position, &scores) in positions.iter().zip(scores) {
                let reaching = f32x16::from(scores).simd_ge(f32x16::from(thresholds)).to_bitmask();
                for lane in bits(reaching as u16) {
                    if position >= block.first_position(queries[lane]) {
                        let best = &mut lists[queries[lane]].best;
                        best.offer(position, scores[lane]);
                        thresholds[lane] = best.threshold();
                    }
                }
            }
            Ok(())
        })
    }

    fn worth(&self, visit: &Visit<T>) -> usize {
        visit.rows * visit.queries.len()
    }
}
