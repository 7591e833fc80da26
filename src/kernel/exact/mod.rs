//! The scores of many queries with many rows, with the bits of the pair functions.
//!
//! A pair function spreads one pair over the lanes. Here each lane holds one query of a panel, so the
//! [`tile`] adds with whole vectors where the pair function adds across lanes, in the same [`order`].
//! That costs little more than a plain matrix product. The best rows of all the panel's queries are then
//! [`select`]ed together, with no branch that depends on a score.

mod order;
mod pack;
pub mod select;
pub mod tile;

/// The queries whose values are interleaved, one in each lane.
pub const PANEL_QUERIES: usize = 16;

/// A value for each query of a panel.
pub type PerQuery<T = f32> = [T; PANEL_QUERIES];
