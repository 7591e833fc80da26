//! One file for each subcommand that reads vectors, with its arguments.

pub mod dedup;
pub mod eval;
mod hits;
pub mod matrix;
pub mod neighbors;
pub mod pairs;
pub mod sample;
mod scoring;
pub mod search;
