//! The dense index.
//!
//! An [`Index`] is a list of [`segment`]s. Each has its rows in [`storage`], and 8-bit codes for
//! [`screening`] them. A [`scan`] takes a block of queries through the segments, and a hit's score
//! always comes from the metric's pair function. `docs/architecture.md` has a diagram.

#[cfg_attr(not(feature = "files"), allow(dead_code))] // Only a save writes one.
mod cache;
mod change;
mod index;
mod neighbors;
mod query;
mod regroup;
mod scan;
mod screening;
mod segment;
mod storage;
mod tuning;
mod upkeep;

pub use self::index::Index;
pub use self::query::search_batch;
