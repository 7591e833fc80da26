//! The dense index.
//!
//! An [`Index`] keeps its rows by position in [`storage`], and 8-bit [`codes`] of them in a
//! [`basis`]. A search makes a [`plan`], and a [`scan`] carries it out. A hit's score always has
//! the bits of the metric's pair function. Only `Index` and `storage` know the rows' element type.

mod basis;
mod change;
mod codes;
mod index;
mod neighbors;
mod plan;
mod query;
mod scan;
mod storage;
mod tuning;

pub use self::index::Index;
pub use self::query::search_batch;
#[cfg(feature = "files")]
pub(super) use self::storage::Bytes;
pub(super) use self::storage::Owner;
