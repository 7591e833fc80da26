//! What is written once for every kind of index: duplicates, ids and files. Also `mmr`.

mod duplicates;
mod files;
mod fixtures;
mod ids;
mod mmr;
