//! Bounds on scores from 8-bit codes. `docs/search-proof.md` proves them.
//!
//! A [`Basis`] gives each vector coordinates, about a centre and perhaps along principal [`Axes`].
//! An [`Encoder`] rounds those to [`Records`], and [`Codes`] interleaves the records of rows. A
//! [`Window`] keeps the codes of similar rows together. The [`Cascade`] runs queries over them.

mod axes;
mod basis;
#[cfg(test)]
mod bound_tests;
mod cascade;
mod clustering;
mod codes;
mod encoder;
mod sample;
mod window;

pub use self::axes::Axes;
pub use self::basis::Basis;
pub use self::cascade::{Cascade, Collector};
pub use self::clustering::{POINT_DIMS, Point, cluster};
pub use self::codes::Codes;
pub use self::encoder::{Encoder, Records, Role, renumbered};
pub use self::sample::Sample;
pub use self::window::{Cluster, Members, Source, WINDOW_POSITIONS, Window};
