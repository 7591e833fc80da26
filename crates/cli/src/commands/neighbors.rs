//! `cosimd neighbors`

use std::path::PathBuf;
use std::slice;

use anyhow::{Context, Result, bail, ensure};
use clap::Args;
use cosimd::{Metric, Pair};

use super::hits::{HitWriter, Wanted};
use crate::labels::{Found, Labels};
use crate::load::{Files, WordInput};
use crate::message::file_name;
use crate::progress::notice;
use crate::text;
use crate::vectors::{Name, Term};
use crate::write::{Hit, Output};

#[derive(Args)]
pub struct Arguments {
    /// The rows to search
    file: PathBuf,
    /// A label, or in a file without labels a row number. Each is a query, unless + or - joins it
    /// to the last: king - man + woman
    #[arg(required_unless_present = "row", value_name = "WORD")]
    words: Vec<String>,
    /// Take the row with this number, from 0, as a query; can be repeated
    #[arg(long, value_name = "N")]
    row: Vec<usize>,
    #[command(flatten)]
    wanted: Wanted,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: WordInput,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { file, words, row, wanted, output, input } = arguments;
    let style = output.style()?;
    let sets = [input.input.files(slice::from_ref(file))?];
    let sink = output.open(&Files::paths(&sets))?;
    let vectors = input.load(&sets[0])?;
    let rows = vectors.values.rows()?;
    let is_text = input.input.is_text();
    let lookup =
        Lookup { labels: vectors.labels.as_ref(), rows: rows.len(), ignores_case: is_text };
    let mut sums = lookup.parse(words).with_context(|| file_name(file))?;
    for &row in row {
        sums.push(vec![Term {
            row: lookup.numbered(row).with_context(|| file_name(file))?,
            sign: 1.0,
        }]);
    }

    let metric = wanted.scoring.metric(&[&vectors])?;
    ensure!(
        metric == Metric::Cosine || sums.iter().all(|terms| terms.len() == 1),
        "an analogy is a sum of unit vectors, so it needs --metric cosine"
    );

    let spell = |(at, term): (usize, &Term)| {
        let operator = if at == 0 {
            ""
        } else if term.sign > 0.0 {
            " + "
        } else {
            " - "
        };
        format!("{operator}{}", vectors.name(term.row))
    };
    let titles: Vec<String> =
        sums.iter().map(|terms| terms.iter().enumerate().map(spell).collect()).collect();
    let title = |query: usize| match sums[query][..] {
        [term] => vectors.name(term.row),
        _ => Name::Label(&titles[query]),
    };
    let writer = HitWriter::new(sink, style, |hit: &Pair| {
        Hit::new(title(hit.first), vectors.name(hit.second), hit.score)
    });
    let own_rows = Vec::from_iter(sums.iter().map(|terms| Term::rows(terms)));
    let queries = vectors.values.sums(&sums)?;
    wanted.answer([rows, queries.rows()?], metric, is_text, Some(&own_rows), writer)
}

fn sign(word: &str) -> Option<f32> {
    match word {
        "+" => Some(1.0),
        "-" | "−" => Some(-1.0),
        _ => None,
    }
}

/// The words and operators of an analogy that came as one argument. Without spaces it needs a
/// plus, or a mistyped `well-known` would pass for a difference.
fn split_analogy(text: &str) -> Vec<&str> {
    let spaced: Vec<_> = text.split_whitespace().collect();
    let is_spaced = spaced.iter().any(|word| sign(word).is_some());
    let mut parts = Vec::new();
    let mut start = 0;
    for (at, operator) in text.match_indices(['+', '-', '−']) {
        let end = at + operator.len();
        let stands_alone = text[..at].ends_with(' ') && text[end..].starts_with(' ');
        if stands_alone || (!is_spaced && text.contains('+')) {
            parts.extend([text[start..at].trim(), operator]);
            start = end;
        }
    }
    parts.push(text[start..].trim());
    if parts.contains(&"") { vec![text] } else { parts }
}

struct Lookup<'a> {
    labels: Option<&'a Labels>,
    rows: usize,
    ignores_case: bool,
}

impl Lookup<'_> {
    /// The terms of each query. Where a word is due, `+` and `-` are words.
    fn parse(&self, arguments: &[String]) -> Result<Vec<Vec<Term>>> {
        let mut words: Vec<_> = arguments.iter().map(String::as_str).collect();
        let mut found = self.find(&words);
        if words
            .iter()
            .zip(&found)
            .any(|(word, rows)| rows.is_none() && split_analogy(word).len() > 1)
        {
            let split = |(word, rows): (_, Option<_>)| {
                if rows.is_none() { split_analogy(word) } else { vec![word] }
            };
            words = words.into_iter().zip(found).flat_map(split).collect();
            found = self.find(&words);
        }

        let mut sums: Vec<Vec<Term>> = Vec::new();
        let mut words = words.into_iter().zip(found);
        while let Some((word, rows)) = words.next() {
            if let (Some(sign), Some(terms)) = (sign(word), sums.last_mut()) {
                let (word, rows) =
                    words.next().with_context(|| format!("a word should follow \"{word}\""))?;
                terms.push(Term { row: self.row(word, rows)?, sign });
            } else {
                sums.push(vec![Term { row: self.row(word, rows)?, sign: 1.0 }]);
            }
        }
        Ok(sums)
    }

    fn find(&self, words: &[&str]) -> Vec<Option<Found>> {
        let key = if self.ignores_case { text::fold } else { text::compose };
        self.labels.map_or_else(|| vec![None; words.len()], |labels| labels.find(words, key))
    }

    /// The row that a word means, given the rows that have it as their label.
    fn row(&self, word: &str, found: Option<Found>) -> Result<usize> {
        if let Some(Found { first_row, rows }) = found {
            if rows > 1 {
                notice(format_args!(
                    "{rows} rows are called \"{word}\"; using the first, row {first_row}"
                ));
            }
            return Ok(first_row);
        }
        match (word.parse::<usize>(), self.labels) {
            (Ok(row), None) => self.numbered(row),
            (Ok(row), Some(_)) => {
                bail!("there is no \"{word}\"; for the row with that number, pass --row {row}")
            }
            (Err(_), None) => bail!(
                "the rows have no labels, so \"{word}\" should be a row number; or pass --labels"
            ),
            (Err(_), Some(labels)) => match &labels.close_spellings(word)[..] {
                [] => bail!("there is no \"{word}\""),
                close => bail!("there is no \"{word}\"; close spellings: {}", close.join(", ")),
            },
        }
    }

    fn numbered(&self, row: usize) -> Result<usize> {
        ensure!(
            row < self.rows,
            "there is no row {row}: the {} rows are numbered from 0",
            self.rows
        );
        Ok(row)
    }
}
