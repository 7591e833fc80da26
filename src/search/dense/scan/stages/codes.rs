//! Screens by the cascade over 8-bit codes.

use super::{Stage, Visit};
use crate::kernel::codes::{Line, PANEL_ROWS};
use crate::search::dense::Index;
use crate::search::dense::scan::shortlists::{SegmentCollector, Shortlists};
use crate::search::dense::screening::{Basis, Cascade, Codes, Encoder, Records, Role, Target};
use crate::search::dense::segment::Segment;
use crate::search::dense::storage::Slots;
use crate::search::dense::tuning::{GATHER_COST, LEAST_QUERIES_FOR_TILES};
use crate::{Backend, Element, Error};

/// The bases for which a block's records are kept.
const BASES_KEPT: usize = 8;

/// The encoder with which `backend` can screen `index`. Kernels with 16-bit sums would overflow on
/// codes that were made for 32.
pub fn encoder_for<T: Element>(index: &Index<T>, backend: Backend) -> Option<Encoder> {
    let maker = index.layout.encoder()?;
    let encoder = Encoder::new(backend, maker.metric, maker.dim)?;
    (encoder.kernels.has_short_sums() == maker.kernels.has_short_sums()).then_some(encoder)
}

pub struct CodeStage<'a> {
    encoder: Encoder,
    /// For bases without axes and with them, which need different depths.
    cascades: [Cascade; 2],
    /// The block's queries in the latest bases.
    records: Vec<(&'a Basis, Records)>,
    gathered: Vec<Line>,
}

impl<'a> CodeStage<'a> {
    pub fn new(encoder: Encoder, queries: usize) -> Self {
        let cascades = [(); 2].map(|()| Cascade::new(encoder, queries));
        Self { encoder, cascades, records: Vec::new(), gathered: Vec::new() }
    }

    /// Where in `self.records` the records of `queries` in `basis` are, once they have been made.
    fn encode(&mut self, basis: &'a Basis, queries: &[&[f32]]) -> Result<usize, Error> {
        if let Some(at) = self.records.iter().position(|(known, _)| std::ptr::eq(*known, basis)) {
            return Ok(at);
        }
        if self.records.len() == BASES_KEPT {
            // Records along axes cost the most to make again.
            let cheapest = self.records.iter().position(|(known, _)| known.axes.is_none());
            self.records.remove(cheapest.unwrap_or(0));
        }
        self.records.push((basis, self.encoder.encode(basis, Role::Query, queries)?));
        Ok(self.records.len() - 1)
    }
}

impl<'a, T: Element> Stage<'a, T> for CodeStage<'a> {
    fn suits(&self, visit: &Visit<T>) -> bool {
        // Codes are read for every slot, at a sixth of the cost of scoring a row.
        visit.segment.codes().is_some()
            && visit.rows * visit.queries.len().min(8) * 6 >= visit.segment.rows().len()
    }

    fn run(
        &mut self,
        visit: &Visit<'_, 'a, T>,
        shortlists: &mut Shortlists<'a, T>,
    ) -> Result<(), Error> {
        let codes = visit.segment.codes().expect("the stage suits only segments with codes");
        let at = self.encode(&codes.basis, &shortlists.block.queries)?;
        let (slots, rows, count) = (visit.segment.rows().len(), visit.rows, visit.queries.len());
        let is_sparse = (slots - rows) * count > GATHER_COST * rows + PANEL_ROWS * count;
        let gathered = is_sparse.then(|| visit.allowed.to_vec());
        let (panels, allowed, columns) = match &gathered {
            Some(slots) => (codes.gather(slots, &mut self.gathered)?, Slots::first(rows), rows),
            None => (codes.panels(), visit.allowed, slots),
        };
        let next = visit.next.and_then(Segment::codes).map(Codes::panels);
        self.cascades[usize::from(codes.basis.axes.is_some())].screen(
            Target { panels, allowed: allowed.masks(columns), next },
            visit.queries,
            |query| self.records[at].1.get(query),
            &mut SegmentCollector { shortlists, segment: visit.number, slots: gathered.as_deref() },
        );
        Ok(())
    }

    fn worth(&self, visit: &Visit<T>) -> usize {
        // Half the pairs, or a quarter if there are enough queries for tiles to be the next stage.
        let queries = visit.queries.len();
        visit.rows * queries / if queries < LEAST_QUERIES_FOR_TILES { 2 } else { 4 }
    }

    fn levels_read(&self) -> usize {
        self.cascades.iter().map(|cascade| cascade.levels_read).sum()
    }
}
