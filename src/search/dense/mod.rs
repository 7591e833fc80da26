//! Exact search over dense rows.
//!
//! An [`Index`] is a list of [`segment`]s, whose [`codes`] let a [`pass`] put only a few rows on each
//! query's [`shortlist`]. A hit's score always comes from the pair kernel.

mod block;
#[cfg(test)]
mod bound_tests;
mod codes;
mod guess;
mod index;
mod pass;
mod query;
mod segment;
mod shortlist;
mod slots;

pub use self::index::Index;
