//! Scores every allowed row, for one query at a time.

use super::{Stage, Visit};
use crate::batch::in_batches;
use crate::search::dense::scan::shortlists::Shortlists;
use crate::{Element, Error};

pub struct PairStage;

impl<'a, T: Element> Stage<'a, T> for PairStage {
    fn suits(&self, _: &Visit<T>) -> bool {
        true
    }

    fn run(
        &mut self,
        visit: &Visit<'_, 'a, T>,
        shortlists: &mut Shortlists<'a, T>,
    ) -> Result<(), Error> {
        let (block, part) = (shortlists.block, visit.part);
        let rows = visit
            .allowed
            .iter()
            .map(|slot| (part.positions.get(slot), part.row(block.index, slot)));
        let (checks, mut faulty) = (block.index.layout.checks_late, None);
        // A batch of rows stays in the cache while every query passes.
        in_batches::<T, 64>(rows, |positions, rows, scores| {
            for &query in visit.queries {
                let first = positions.partition_point(|&row| row < block.first_position(query));
                if shortlists.is_open(query, positions[0]) {
                    block.scorer().score(block.queries[query], &rows[first..], scores);
                    shortlists.lists[query].best.offer_all(&positions[first..], scores);
                    if checks && let Some(at) = scores.iter().position(|score| score.is_nan()) {
                        faulty = Some(positions[at]);
                    }
                    shortlists.scored += rows.len() - first;
                }
            }
        });
        faulty.map_or(Ok(()), |row| Err(Error::NonFiniteRow { row }))
    }

    fn worth(&self, visit: &Visit<T>) -> usize {
        visit.rows * visit.queries.len()
    }
}
