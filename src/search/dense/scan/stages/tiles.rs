//! Screens by a matrix of cosines in `f32`, whose bounds are a thousand times tighter than the codes'.

use wide::f32x16;

use super::{Stage, Visit};
use crate::kernel::cascade::Survivors;
use crate::kernel::codes::PANEL_ROWS;
use crate::matrix::{self, Measure};
use crate::search::dense::scan::shortlists::{PartCollector, Shortlists};
use crate::search::dense::screening::Collector;
use crate::search::dense::storage::Slots;
use crate::search::dense::tuning::LEAST_QUERIES_FOR_TILES;
use crate::{Element, Error, Metric, memory};

/// A matrix entry and `cosine` differ by less than this. `docs/search-proof.md` has the count.
const TILE_ERROR: f32 = 1.0 / (1 << 15) as f32;
/// A longer vector has no bounds, so that nothing overflows. The reciprocal covers what underflows.
const LARGEST_NORM: f32 = (1u64 << 48) as f32;

#[derive(Default)]
pub struct TileStage {
    cosines: Vec<f32>,
    survivors: Vec<Survivors>,
}

impl<'a, T: Element> Stage<'a, T> for TileStage {
    fn suits(&self, visit: &Visit<T>) -> bool {
        visit.queries.len() >= LEAST_QUERIES_FOR_TILES && visit.rows >= 4
    }

    fn run(
        &mut self,
        visit: &Visit<'_, 'a, T>,
        shortlists: &mut Shortlists<'a, T>,
    ) -> Result<(), Error> {
        let (block, slots) = (shortlists.block, visit.allowed.to_vec());
        let (metric, backend) = (block.index.metric(), block.job.context.backend);
        let rows =
            Vec::from_iter(slots.iter().map(|&slot| visit.part.row(block.index, slot.into())));
        let queries = Vec::from_iter(visit.queries.iter().map(|&query| block.queries[query]));
        let width = rows.len().next_multiple_of(PANEL_ROWS);
        memory::reserve_total(&mut self.cosines, queries.len() * width)?;
        self.cosines.resize(queries.len() * width, 0.0);
        let mut out: Vec<_> =
            self.cosines.chunks_exact_mut(width).map(|out| &mut out[..rows.len()]).collect();
        matrix::multiply::<f32, T>(backend, Measure::Cosine, &&queries, &&rows, false, &mut out);

        let mut norms = vec![1.0; width];
        if metric != Metric::Cosine {
            norms.iter_mut().zip(&rows).for_each(|(norm, row)| *norm = backend.norm(row));
        }
        let allowed = Slots::first(rows.len());
        let mut collector =
            PartCollector { shortlists, positions: visit.part.positions, slots: Some(&slots) };
        for (&query, cosines) in visit.queries.iter().zip(self.cosines.chunks_exact(width)) {
            let norm =
                if metric == Metric::Cosine { 1.0 } else { backend.norm(block.queries[query]) };
            let threshold = f32x16::splat(collector.threshold(query));
            self.survivors.clear();
            let panels = cosines.as_chunks().0.iter().zip(norms.as_chunks().0);
            for (panel, ((&cosines, &norms), allowed)) in (0..).zip(panels.zip(allowed.masks())) {
                let (estimate, error) = estimate(metric, cosines.into(), norm, norms.into());
                let rows = allowed & (estimate + error).simd_ge(threshold).to_bitmask() as u16;
                if rows != 0 {
                    let [upper, lower] = [estimate + error, estimate - error].map(f32x16::to_array);
                    self.survivors.push(Survivors { query: 0, panel, rows, upper, lower });
                }
            }
            collector.collect(query, &mut self.survivors);
        }
        Ok(())
    }

    fn worth(&self, visit: &Visit<T>) -> usize {
        visit.rows * visit.queries.len() / 2
    }
}

/// The scores that follow from `cosines` and the norms, and the most that they can be off by.
#[inline]
pub fn estimate(
    metric: Metric,
    cosines: f32x16,
    query_norm: f32,
    norms: f32x16,
) -> (f32x16, f32x16) {
    if metric == Metric::Cosine {
        return (cosines, f32x16::splat(TILE_ERROR));
    }
    let largest = f32x16::splat(LARGEST_NORM);
    let (q, x) = (f32x16::splat(query_norm).fast_min(largest), norms.fast_min(largest));
    let (padded_q, padded_x) = (q + 1.0 / LARGEST_NORM, x + 1.0 / LARGEST_NORM);
    let (estimate, magnitude) = match metric {
        Metric::Dot => (cosines * q * x, padded_q * padded_x),
        _ => (
            2.0 * cosines * q * x - (q * q + x * x),
            2.0 * (padded_q * padded_q + padded_x * padded_x),
        ),
    };
    let unbounded = q.fast_max(x).simd_ge(largest) & f32x16::splat(f32::INFINITY);
    (estimate, TILE_ERROR * magnitude + unbounded)
}
