//! `cosimd dedup`

use std::io::{BufWriter, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;

use anyhow::{Result, bail};
use clap::Args;
use cosimd::{AnyIndex, Context, Duplicate, Grouping, Pair, Search};
use foldhash::HashMap;
use serde_json::json;

use super::hits::HitWriter;
use super::scoring::Scoring;
use crate::load::{Files, Input, SecondInput};
use crate::message::{count, printable};
use crate::progress::{Bar, notice};
use crate::vectors::Vectors;
use crate::write::{Hit, Output, Page, Sink, Style};

#[derive(Args)]
#[command(mut_group("threshold", |threshold| threshold.required(true)))]
pub struct Arguments {
    /// The rows. Going through them in order, one is dropped if it matches an earlier one that is kept
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    #[command(flatten)]
    scoring: Scoring,
    /// Print the labels of the kept rows [default: each dropped row, and the row that stands for it]
    #[arg(long)]
    kept: bool,
    /// Drop only the rows that match a row of this second file; can be repeated
    #[arg(long, value_name = "FILE")]
    against: Vec<PathBuf>,
    /// Keep only the first row of each group that a chain of matches connects
    #[arg(long, conflicts_with = "against")]
    components: bool,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: Input,
    #[command(flatten)]
    second: SecondInput,
}

pub fn run(mut arguments: Arguments) -> Result<()> {
    arguments.input.matches_wordless = true;
    let Arguments { files, scoring, kept, against, components, output, input, second } = &arguments;
    let style = output.style()?;
    let sets = input.sets(files, against, second)?;
    let sink = output.open(&Files::paths(&sets))?;
    let loaded = input.load(&sets, &[], style == Style::Aligned)?;
    let (rows, originals) = (&loaded[0], &loaded[loaded.len() - 1]);
    let metric = scoring.metric(&[originals, rows])?;

    let bar = Bar::new("comparing", Some(1));
    let follow = |progress| {
        bar.follow(progress);
        ControlFlow::Continue(())
    };
    let search = |search| scoring.limit(search).metric(metric).progress(&follow);
    let duplicates = if against.is_empty() {
        let grouping = if *components { Grouping::Components } else { Grouping::Greedy };
        let index = AnyIndex::new(rows.values.rows()?, metric, Context::new())?;
        index.duplicates(search(Search::all()), grouping)?
    } else {
        let best =
            originals.values.rows()?.search_batch(rows.values.rows()?, search(Search::top(1)))?;
        let duplicate = |(row, hits): (usize, Vec<cosimd::Hit>)| {
            hits.first().map(|hit| Duplicate { row, original: hit.index, score: hit.score })
        };
        best.into_iter().enumerate().filter_map(duplicate).collect()
    };
    drop(bar);

    if *kept {
        // A list of the texts themselves is the result, and selects nothing.
        if style != Style::Json && !(input.is_text() && sets[0].are_labels_the_texts()) {
            check_labels_select(rows, &duplicates)?;
        }
        write_kept(rows, &duplicates, sink, style, output.extension().as_deref() == Some("tsv"))?;
    } else {
        let writer = HitWriter::new(sink, style, |&Pair { first, second, score }: &Pair| {
            Hit::new(rows.name(first), originals.name(second), score).between(first, second)
        });
        let mut writer = writer.with_row_numbers();
        for &Duplicate { row, original, score } in &duplicates {
            writer.push(Pair { first: row, second: original, score })?;
        }
        writer.finish()?;
    }
    let (len, dropped) = (rows.len()?, duplicates.len());
    notice(format_args!("{}: {} kept, {dropped} dropped", count(len, "row"), len - dropped));
    Ok(())
}

/// Refuses to list labels if one of them would also select a row that is dropped.
fn check_labels_select(rows: &Vectors, duplicates: &[Duplicate]) -> Result<()> {
    let Some(labels) = &rows.labels else { return Ok(()) };
    let dropped: HashMap<_, _> =
        duplicates.iter().map(|duplicate| (labels.get(duplicate.row), duplicate.row)).collect();
    for row in kept_rows(labels.len(), duplicates) {
        let label = labels.get(row);
        if let Some(other) = dropped.get(label) {
            bail!(
                "row {row} is kept and row {other} is dropped, but both have the label \"{label}\"; pass --json, which has the row numbers"
            );
        }
    }
    Ok(())
}

fn kept_rows(rows: usize, duplicates: &[Duplicate]) -> impl Iterator<Item = usize> {
    let mut dropped = duplicates.iter().map(|duplicate| duplicate.row).peekable();
    (0..rows).filter(move |row| dropped.next_if_eq(row).is_none())
}

/// Writes a label a line. Only for a spreadsheet is it quoted, so that `grep -F` can match it.
fn write_kept(
    rows: &Vectors,
    duplicates: &[Duplicate],
    mut sink: Sink,
    style: Style,
    is_tsv_file: bool,
) -> Result<()> {
    let mut kept = kept_rows(rows.len()?, duplicates);
    let mut page = Page::new(style);
    if style == Style::Json {
        kept.try_for_each(|row| page.json(&json!({ "label": rows.name(row), "row": row })))?;
    } else if style == Style::Csv || is_tsv_file {
        kept.try_for_each(|row| page.name(rows.name(row)).and_then(|()| page.end_row()))?;
    } else {
        let mut lines = BufWriter::new(&mut sink);
        kept.try_for_each(|row| writeln!(lines, "{}", printable(&rows.name(row).to_string())))?;
        lines.flush()?;
    }
    sink.finish(&page.into_bytes()?)
}
