//! The names of rows, and finding a row by its name.

use std::borrow::Cow;

use anyhow::{Result, bail};
use foldhash::HashMap;
use rayon::prelude::*;

use crate::text::fold;

/// Many short strings in one allocation.
#[derive(Default, Clone)]
pub struct Labels {
    text: String,
    ends: Vec<usize>,
}

/// The rows that have a label.
#[derive(Clone, Copy)]
pub struct Found {
    pub first_row: usize,
    pub rows: usize,
}

impl Labels {
    pub fn len(&self) -> usize {
        self.ends.len()
    }

    pub fn is_empty(&self) -> bool {
        self.ends.is_empty()
    }

    pub fn get(&self, row: usize) -> &str {
        let start = row.checked_sub(1).map_or(0, |previous| self.ends[previous]);
        &self.text[start..self.ends[row]]
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &str> + ExactSizeIterator {
        (0..self.len()).map(|row| self.get(row))
    }

    pub fn push(&mut self, label: &str) {
        self.text.push_str(label);
        self.ends.push(self.text.len());
    }

    pub fn append(&mut self, other: &Self) {
        self.ends.extend(other.ends.iter().map(|end| end + self.text.len()));
        self.text.push_str(&other.text);
    }

    pub fn truncate(&mut self, len: usize) {
        self.ends.truncate(len);
        self.text.truncate(self.ends.last().copied().unwrap_or(0));
    }

    /// Looks the words up in one pass. A word matches the labels that have the same `key`.
    pub fn find(&self, words: &[&str], key: fn(&str) -> Cow<'_, str>) -> Vec<Option<Found>> {
        let mut found: HashMap<_, _> = words.iter().map(|word| (key(word), None)).collect();
        for (row, label) in self.iter().enumerate() {
            if let Some(found) = found.get_mut(&key(label)) {
                found.get_or_insert(Found { first_row: row, rows: 0 }).rows += 1;
            }
        }
        words.iter().map(|word| found[&key(word)]).collect()
    }

    /// A few labels that are spelt almost like `word`, the closest first.
    pub fn close_spellings(&self, word: &str) -> Vec<&str> {
        const SHOWN: usize = 5;
        const LONGEST: usize = 100;
        let word = fold(word);
        let length = word.chars().count();
        // One edit turns a single letter into any other.
        let most_edits = (length / 3).clamp(1, 3).min(length.saturating_sub(1));
        let close = |row| {
            let label = fold(self.get(row));
            let worth_trying =
                length <= LONGEST && label.chars().count().abs_diff(length) <= most_edits;
            let edits = worth_trying.then(|| strsim::osa_distance(&word, &label))?;
            (edits <= most_edits).then_some((edits, row))
        };
        let mut found: Vec<_> = (0..self.len()).into_par_iter().filter_map(close).collect();
        found.sort_unstable();
        let mut labels: Vec<_> = found.into_iter().map(|(_, row)| self.get(row)).collect();
        labels.dedup();
        labels.truncate(SHOWN);
        labels
    }
}

impl<'a> FromIterator<&'a str> for Labels {
    fn from_iter<I: IntoIterator<Item = &'a str>>(items: I) -> Self {
        let mut labels = Self::default();
        items.into_iter().for_each(|label| labels.push(label));
        labels
    }
}

/// Appends the labels of a shard to those of the `rows` rows before it.
pub fn append(all: &mut Option<Labels>, rows: usize, shard: Option<Labels>) -> Result<()> {
    match (&mut *all, shard) {
        (_, shard) if rows == 0 => *all = shard,
        (Some(all), Some(shard)) => all.append(&shard),
        (None, None) => {}
        (Some(_), None) => bail!("the rows have no labels, but those of the earlier shards have"),
        (None, Some(_)) => bail!("the rows have labels, but those of the earlier shards have none"),
    }
    Ok(())
}
