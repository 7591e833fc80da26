//! Screens by the cascade over 8-bit codes.

use super::{Stage, Visit};
use crate::each::pair_cost;
use crate::kernel::cascade::Target;
use crate::kernel::codes::{BAND_ROWS, PANEL_ROWS};
use crate::kernel::exact::PANEL_QUERIES;
use crate::search::dense::Index;
use crate::search::dense::scan::cost::{panel_cost, suits_panels};
use crate::search::dense::scan::shortlists::{PartCollector, Shortlists};
use crate::search::dense::screening::{Basis, Cascade, Codes, Encoder, Records, Role};
use crate::search::dense::storage::Slots;
use crate::search::dense::tuning::{GATHER_COST, LEAST_DIMS_FOR_BATCH_CODES};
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

/// A block's queries in the index's basis with axes. They take so long to make that all threads share them.
pub struct Rotated<'a> {
    pub basis: &'a Basis,
    pub records: Records,
}

pub struct CodeStage<'a> {
    encoder: Encoder,
    /// For bases without axes and with them, which need different depths.
    cascades: [Cascade; 2],
    rotated: Option<&'a Rotated<'a>>,
    /// The block's queries in the latest other bases.
    records: Vec<(&'a Basis, Records)>,
}

impl<'a> CodeStage<'a> {
    pub fn new(encoder: Encoder, queries: usize, rotated: Option<&'a Rotated<'a>>) -> Self {
        let cascades = [(); 2].map(|()| Cascade::new(encoder, queries));
        Self { encoder, cascades, rotated, records: Vec::new() }
    }
}

impl<'a, T: Element> Stage<'a, T> for CodeStage<'a> {
    fn suits(&self, visit: &Visit<T>) -> bool {
        // The codes of a whole panel cost as much as scoring three of its rows.
        visit.part.codes.is_some()
            && (self.encoder.dim >= LEAST_DIMS_FOR_BATCH_CODES
                || visit.queries.len() < PANEL_QUERIES)
            && visit.rows * visit.queries.len().min(8) >= 3 * visit.allowed.panels()
    }

    fn run(
        &mut self,
        visit: &Visit<'_, 'a, T>,
        shortlists: &mut Shortlists<'a, T>,
    ) -> Result<(), Error> {
        let codes = visit.part.codes.expect("the stage suits only parts with codes");
        let is_own = |basis: &Basis| std::ptr::eq(basis, &*codes.basis);
        let records = if let Some(rotated) = self.rotated.filter(|rotated| is_own(rotated.basis)) {
            &rotated.records
        } else if let Some(at) = self.records.iter().position(|(basis, _)| is_own(basis)) {
            &self.records[at].1
        } else {
            let records =
                self.encoder.encode(&codes.basis, Role::Query, &shortlists.block.queries)?;
            self.records.truncate(BASES_KEPT - 1);
            self.records.insert(0, (&codes.basis, records));
            &self.records[0].1
        };

        let (rows, count) = (visit.rows, visit.queries.len());
        let slots = visit.allowed.panels() * PANEL_ROWS;
        let cost = GATHER_COST.0 * rows + GATHER_COST.1 * slots;
        let gathered = if (slots - rows).saturating_sub(BAND_ROWS) * count > cost {
            Some((codes.gather(&visit.allowed)?, Slots::first(rows), visit.allowed.to_vec()))
        } else {
            None
        };
        let (panels, allowed, slots) = match &gathered {
            Some((codes, allowed, slots)) => (codes.panels(), allowed, Some(&slots[..])),
            None => (codes.panels(), &visit.allowed, None),
        };
        let next = visit.next.and_then(|next| next.codes).map(Codes::panels);
        self.cascades[usize::from(codes.basis.axes.is_some())].screen(
            Target { panels, allowed: allowed.masks(), next },
            visit.queries,
            |query| records.get(query),
            visit.closeness,
            &mut PartCollector { shortlists, positions: visit.part.positions, slots },
        );
        Ok(())
    }

    fn worth(&self, visit: &Visit<T>) -> usize {
        let (queries, dim) = (visit.queries.len(), self.encoder.dim);
        if !suits_panels(queries, dim) {
            return visit.rows * queries / 2;
        }
        // A candidate costs its place on a shortlist, and a pair function on a row from anywhere.
        visit.rows * queries.div_ceil(PANEL_QUERIES) * panel_cost(dim) / (20 + pair_cost(dim))
    }

    fn restart(&mut self) {
        self.cascades.iter_mut().for_each(Cascade::restart);
    }

    fn levels_read(&self) -> usize {
        self.cascades.iter().map(|cascade| cascade.levels_read).sum()
    }
}
