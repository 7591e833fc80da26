//! What each column of a table, or each field of a record, is for.
//!
//! The readers of CSV, JSON, Parquet and Arrow describe their first rows as a [`Profile`]. The rules
//! here see nothing else. Where they leave a doubt that changes the result, reading stops, and the
//! error names the option that settles it.

mod doubts;
pub mod label;
pub mod names;
mod profile;
mod roles;

pub use doubts::{are_distinct, are_years, counts_up, is_sum, series};
pub use profile::{Column, Kind, Origin, Profile};
pub use roles::{Content, Roles};
