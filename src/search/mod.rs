//! Exact nearest-neighbour search.
//!
//! [`dense`] and [`sparse`] each find the hits of a block of queries. All else is shared: the
//! [`options`], the selection of the [`best`] hits, the [`driver`] that cuts a batch into blocks, the
//! self-[`join`]s, and the [`merge`](mod@merge) of shards.

pub(crate) mod best;
mod dense;
pub(crate) mod driver;
mod hamming;
mod join;
pub(crate) mod merge;
mod metric;
mod once;
mod options;
mod row_set;
pub(crate) mod sparse;

pub use self::best::{Hit, Pair};
pub use self::dense::Index;
pub use self::hamming::hamming_search;
pub use self::merge::merge;
pub use self::metric::Metric;
pub use self::once::search;
pub use self::options::Search;
pub use self::row_set::RowSet;
