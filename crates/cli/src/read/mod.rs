//! The readers. Each error names the file, and the line or row.

mod array;
mod batch;
mod columnar;
mod corpus;
mod dataset;
mod fields;
mod foreign;
mod format;
mod fvecs;
mod json;
mod judgements;
mod lines;
mod number;
mod options;
mod shards;
mod source;
mod table;
mod word2vec_binary;
mod words;

#[cfg(test)]
mod fuzz;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;

pub use corpus::{Corpus, Vocabulary};
pub use dataset::Dataset;
pub use fields::Chosen;
pub use format::Format;
pub use judgements::{Judgements, Rating, Section};
pub use options::{Options, SecondOptions};
pub use shards::{Wanted, shards};

use crate::labels::Labels;
use source::Source;

/// Reads one label a line, for `rows` rows.
pub fn labels(path: &Path, rows: usize, encoding: Option<&'static Encoding>) -> Result<Labels> {
    let mut labels = Labels::default();
    // Blank lines at the end count only as far as there are rows for them.
    let (mut lines, mut filled) = (0, 0);
    let mut read = |source: Source| {
        for block in lines::blocks(source.decode(encoding)?) {
            for (number, line) in block?.lines() {
                let label =
                    lines::text(line.trim_ascii_end()).with_context(|| format!("line {number}"))?;
                lines += 1;
                if lines <= rows {
                    labels.push(label);
                }
                if !label.is_empty() {
                    filled = lines;
                }
            }
        }
        anyhow::Ok(())
    };
    for shard in shards(path, Wanted::Lines)? {
        Source::open(&shard).and_then(&mut read).with_context(|| name(&shard))?;
    }
    ensure!(
        (filled..=lines).contains(&rows),
        "{}: there are {filled} labels for {rows} rows",
        name(path)
    );
    Ok(labels)
}

/// What messages call a file.
pub fn name(path: &Path) -> String {
    if path == Path::new("-") { "standard input".into() } else { path.display().to_string() }
}

/// A number and its noun, for a message.
pub fn count(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// The first few items, for a message.
pub fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 8;
    let mut items = items.into_iter();
    let shown: Vec<_> = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect();
    match items.count() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}

/// The start of a cell or a word, in quotes, for a message.
fn quoted(bytes: &[u8]) -> String {
    const SHOWN: usize = 40;
    let more = if bytes.len() > SHOWN { "…" } else { "" };
    format!("\"{}{more}\"", String::from_utf8_lossy(&bytes[..bytes.len().min(SHOWN)]))
}
