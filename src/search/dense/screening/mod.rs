//! Bounds on scores from 8-bit codes. `docs/search-proof.md` proves them.
//!
//! A [`Basis`] gives each vector coordinates, about a centre and perhaps along principal [`Axes`].
//! An [`Encoder`] rounds those to [`Records`], and [`Codes`] interleaves the records of rows. The
//! [`Cascade`] runs queries over them.

mod axes;
mod basis;
#[cfg(test)]
mod bound_tests;
mod cascade;
mod codes;
mod encoder;
mod sample;

pub use self::axes::Axes;
pub use self::basis::Basis;
pub use self::cascade::{Cascade, Collector, Target};
pub use self::codes::Codes;
pub use self::encoder::{Encoder, Records, Role};
pub use self::sample::Sample;
