//! `cosimd search`

use std::path::PathBuf;
use std::slice;

use anyhow::{Result, ensure};
use clap::Args;
use cosimd::{Metric, Pair};

use super::hits::{HitWriter, Wanted};
use crate::load::{Files, Input, SecondInput};
use crate::weight::Weight;
use crate::write::{Hit, Output, Style};

#[derive(Args)]
pub struct Arguments {
    /// The rows to search
    rows: PathBuf,
    /// The rows to search for
    #[arg(required_unless_present = "query")]
    queries: Option<PathBuf>,
    /// Search for this text; implies --text, and can be repeated
    #[arg(long, value_name = "TEXT", conflicts_with = "queries", allow_hyphen_values = true)]
    query: Vec<String>,
    #[command(flatten)]
    wanted: Wanted,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    second: SecondInput,
}

pub fn run(arguments: Arguments) -> Result<()> {
    let Arguments { rows, queries, query, wanted, output, mut input, second } = arguments;
    input.text |= !query.is_empty();
    input.is_search = true;
    let style = output.style()?;
    let sets = input.sets(slice::from_ref(&rows), queries.as_slice(), &second)?;
    let sink = output.open(&Files::paths(&sets))?;
    let loaded = input.load(&sets, &query, style == Style::Aligned)?;
    let (rows, queries) = (&loaded[0], &loaded[1]);
    let writer = HitWriter::new(sink, style, |hit: &Pair| {
        Hit::new(queries.name(hit.first), rows.name(hit.second), hit.score)
    });
    let metric = wanted.scoring.metric(&[rows, queries])?;
    ensure!(
        input.weight != Some(Weight::Bm25) || metric == Metric::Dot,
        "--metric {metric} does not apply to --weight bm25, whose scores are dot products"
    );
    let sets = [rows.values.rows()?, queries.values.rows()?];
    wanted.answer(sets, metric, input.is_text(), None, writer)
}
