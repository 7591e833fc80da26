//! What is written once for every kind of index: cancelling, duplicates, ids and files. Also `mmr`.

mod cancelling;
#[path = "../dense/data.rs"]
#[expect(dead_code, reason = "only the dense tests use every kind of rows")]
mod data;
mod duplicates;
mod files;
mod fixtures;
mod for_queries;
mod histories;
mod ids;
mod mmr;
mod per_query;
mod sets;
