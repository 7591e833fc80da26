//! Exact search over sparse rows.
//!
//! An [`Index`] is a list of [`segment`]s. Each has [`inverted`] lists, from which a query builds
//! partial [`sums`] that [`prune`] all but a few rows. A hit's score always has the bits of `cosine`
//! or `dot`.

mod index;
mod inverted;
mod prune;
mod scan;
mod scope;
mod segment;
mod sums;
mod terms;

pub use index::Index;
