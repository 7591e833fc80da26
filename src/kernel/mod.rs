//! The inner loops, each written once over the traits in [`lanes`].
//!
//! Everything here is safe code that needs no `std`. Generic functions and their closures are
//! `#[inline(always)]`: they get their instruction set from the entry point that they are inlined
//! into, and a copy left out of line would still be right but ten times slower.

// Loops over a few registers index several arrays by one constant-bounded counter.
#![allow(clippy::needless_range_loop)]
// Only x86 uses every kernel.
#![cfg_attr(not(backend_x86), allow(dead_code))]

pub mod byte_lanes;
pub mod doubles;
pub mod encode;
pub mod lanes;
pub mod pair;
pub mod screen;
pub mod strip;
mod sums;
pub mod tile;
pub mod value;
pub mod winograd;
