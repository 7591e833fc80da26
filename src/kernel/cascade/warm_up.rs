//! A threshold from a tile's own sums, for a query that most panels survive.
//!
//! The rows are dealt into about 2k groups, and the k-th highest of the groups' best lower bounds is one
//! that k rows reach. That costs far less than reporting every panel would.

use bytemuck::{cast_slice, cast_slice_mut};

use super::bounds::QueryTerms;
use super::tile::Tile;
use super::{MAX_PANELS, Query, Target, panel_vectors};
use crate::kernel::byte_lanes::ByteLanes;
use crate::kernel::codes::{Line, PANEL_ROWS, set_bits};
use crate::kernel::ordered::kth_greatest;

/// Whether the `survivors` of a tile that covered all levels are most of the `wanted` panels.
#[inline(always)]
pub fn may_pay(query: &Query, survivors: u64, wanted: u64) -> bool {
    query.rank > 0 && 2 * survivors.count_ones() > wanted.count_ones()
}

/// Raises the threshold of `query`, which is query `q` of `tile`. Returns the panels that still survive.
#[inline(always)]
pub fn warm_up<L: ByteLanes>(
    lanes: L,
    query: &mut Query,
    (tile, q): (&Tile, usize),
    target: &Target,
    lower_bound_share: f32,
    groups: &mut Vec<Line>,
) -> u64 {
    let level = target.panels.shape.levels - 1;
    let terms @ QueryTerms { step, margin, .. } = QueryTerms::new(query, level);
    let row_terms = target.panels.terms(level);
    let dots = |panel: usize| cast_slice(&tile.sums[panel][q..][..1]);
    // The first panel tells roughly whether enough rows survive for k of them to stand out. There are
    // then more groups than k, too.
    let (panels, first) =
        (tile.survivors[q].count_ones(), tile.survivors[q].trailing_zeros() as usize);
    let rows = row_terms.of(first).reaching(lanes, terms, dots(first));
    if ((rows & target.allowed[first]).count_ones() * panels) as usize / 3 < query.rank / 2 + 3 {
        return tile.survivors[q];
    }

    groups.resize((2 * query.rank).div_ceil(PANEL_ROWS).min(MAX_PANELS), Line::ZERO);
    let groups: &mut [[f32; PANEL_ROWS]] = cast_slice_mut(groups);
    let of_first_line =
        (0..MAX_PANELS).step_by(groups.len()).fold(0u64, |all, panel| all | 1 << panel);
    for (line, out) in groups.iter_mut().enumerate() {
        for v in 0..panel_vectors::<L>() {
            let mut best = lanes.splat(f32::NEG_INFINITY);
            for panel in set_bits(tile.survivors[q] & of_first_line << line) {
                let rows = row_terms.of(panel);
                let mut lower =
                    rows.bound(lanes, v, step, -lower_bound_share * margin, dots(panel)[v]);
                if target.allowed[panel] != u16::MAX {
                    lower = mask_lanes(lanes, target.allowed[panel] >> (v * L::WIDTH), lower);
                }
                best = lanes.greater(best, lower);
            }
            lanes.store(best, &mut out[v * L::WIDTH..]);
        }
    }
    let lower = kth_greatest(groups.as_flattened_mut(), query.rank);
    query.guess_threshold((lower + query.record.offset) * query.record.scale);

    let (terms, mut survivors) = (QueryTerms::new(query, level), 0);
    for panel in set_bits(tile.survivors[q]) {
        let rows = row_terms.of(panel).reaching(lanes, terms, dots(panel));
        survivors |= u64::from(rows & target.allowed[panel] != 0) << panel;
    }
    survivors
}

/// `bounds`, with minus infinity in the lanes whose bits are not set in `rows`.
#[inline(always)]
fn mask_lanes<L: ByteLanes>(lanes: L, rows: u16, bounds: L::Vector) -> L::Vector {
    let mut values = [0.0; PANEL_ROWS];
    lanes.store(bounds, &mut values);
    for row in set_bits(!rows) {
        values[row % PANEL_ROWS] = f32::NEG_INFINITY;
    }
    lanes.load(&values)
}
