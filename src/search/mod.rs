//! Exact nearest-neighbour search.
//!
//! [`dense`] and [`sparse`] each find the hits of a block of queries. All else is shared: the
//! [`options`], the selection of the [`best`] hits, the [`driver`] that cuts a batch into blocks, the
//! self-[`join`]s, [`duplicates`], and the [`merge`](mod@merge) of shards. [`any`] puts both behind one
//! type, which can have ids and be saved.

pub(crate) mod any;
mod bands;
pub(crate) mod best;
mod dense;
pub(crate) mod driver;
mod duplicates;
#[cfg(feature = "files")]
mod file;
mod hamming;
mod join;
mod later_hits;
pub(crate) mod merge;
mod mmr;
mod once;
mod options;
mod per_query;
mod position_list;
mod row_set;
pub(crate) mod sparse;

#[cfg(feature = "ids")]
pub use self::any::IdSet;
pub use self::any::{AnyIndex, AnyRow, AnyRows};
pub use self::bands::CosineBands;
pub use self::best::{Hit, Pair};
pub use self::dense::{Index, search_batch};
pub use self::duplicates::{Duplicate, Grouping};
#[cfg(feature = "files")]
pub use self::file::AtomicFile;
pub use self::hamming::hamming_search;
pub use self::merge::merge;
pub use self::mmr::mmr;
pub use self::once::search;
pub use self::options::Search;
pub use self::row_set::RowSet;
use crate::Metric;
