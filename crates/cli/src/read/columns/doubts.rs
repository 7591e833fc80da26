//! The reasons to doubt that a table's columns of numbers, and no others, are its dimensions.

use std::ops::Range;

use anyhow::{Result, bail};
use foldhash::HashSet;

use super::names;
use super::profile::{Column, Kind, Profile, select};
use crate::message::some_of;
use crate::read::options::Options;

/// What a message says of a column, and the test for it.
type Rule = (&'static str, fn(&Column, &Table<'_>) -> bool);

/// Why a column of numbers may not be a dimension.
const NOT_A_DIMENSION: [Rule; 7] = [
    ("looks like years", holds_years),
    ("looks like totals", holds_totals),
    ("has integers among fractions", holds_integers_among_floats),
    ("seems to number the rows or their groups", numbers_the_rows),
    ("looks like ids", holds_ids),
    ("looks like classes", holds_classes),
    ("is far larger than most", outweighs_the_rest),
];
/// In a series such as e0, e1, e2, the names alone decide.
const NOT_IN_SERIES: [Rule; 1] = [("is not named like the rest", is_outside_series)];
/// Why another column may be a dimension.
const A_DIMENSION: [Rule; 2] = [
    ("holds text, but may belong to the vectors", is_garbled_dimension),
    ("could hold labels or counts", may_count_a_word),
];

/// Two rows are too few to show a pattern.
const FEW: usize = 3;
/// So many rows do not show one by chance.
const MANY: usize = 6;

/// The columns that are about to be read as dimensions, and what holds for them together.
pub struct Table<'a> {
    profile: &'a Profile,
    dimensions: &'a [&'a Column],
    label: Option<&'a Column>,
    /// What most of their names start with, if those are a series.
    series: Option<&'a str>,
    /// Each one's largest magnitude, in descending order.
    magnitudes: Vec<f64>,
    floats: usize,
    /// Whether one could hold ids. Nobody compares vectors of one value, and x, y, z are no ids.
    may_have_ids: bool,
}

impl<'a> Table<'a> {
    pub fn new(profile: &'a Profile, dimensions: &'a [&Column], label: Option<&'a Column>) -> Self {
        let len = dimensions.len();
        let count = |test: &dyn Fn(&Column) -> bool| select(dimensions, test).len();
        let stem = dimensions[len / 2].stem();
        let series = stem.filter(|_| count(&|column| column.stem() == stem) > (len / 2).max(1));
        let mut magnitudes = Vec::from_iter(dimensions.iter().map(|column| column.magnitudes().1));
        magnitudes.sort_by(|a, b| b.total_cmp(a));
        let floats = count(&|column| column.kind == Kind::Float);
        let letters = count(&|column| column.is_called(|name| name.len() == 1));
        let may_have_ids = len >= 3 && letters < len;
        Self { profile, dimensions, label, series, magnitudes, floats, may_have_ids }
    }

    /// Stops at a column that may not belong to the vectors.
    pub fn check_dimensions(&self) -> Result<()> {
        if let [only] = self.dimensions {
            bail!(
                "of {}, only {only} has numbers; pass --text-column to compare text, or --all-columns for vectors of one value",
                some_of(&self.profile.columns)
            );
        }
        let rules: &[_] = if self.series.is_some() { &NOT_IN_SERIES } else { &NOT_A_DIMENSION };
        self.check(self.dimensions, rules, "; if all belong to the vectors, pass --all-columns")
    }

    /// Stops at one of the `others` that may belong to them.
    pub fn check_others(&self, others: &[&Column]) -> Result<()> {
        self.check(others, &A_DIMENSION, "; to keep it, make it numbers and pass --all-columns")
    }

    fn check(&self, columns: &[&Column], rules: &[Rule], otherwise: &str) -> Result<()> {
        let doubt = |&column| Some((column, rules.iter().find(|rule| rule.1(column, self))?.0));
        let doubts: Vec<(&Column, _)> = columns.iter().filter_map(doubt).collect();
        let Some((first, _)) = doubts.first() else { return Ok(()) };
        bail!(
            "{}; pass --label-column {1} or --drop-column {1}{otherwise}",
            some_of(doubts.iter().map(|(column, doubt)| format!("{column} {doubt}"))),
            self.profile.address(first)
        )
    }

    fn others(&self, column: &Column) -> impl Iterator<Item = &&Column> + Clone {
        self.dimensions.iter().filter(|other| other.at != column.at)
    }

    fn is_at_edge(&self, column: &Column) -> bool {
        [0, self.dimensions.len() - 1].iter().any(|&edge| self.dimensions[edge].at == column.at)
    }

    /// Ids can come first or follow an index, but what follows a word is more likely its count.
    fn is_first(&self, column: &Column) -> bool {
        let is_word_before = |label: &Column| label.kind == Kind::Text && label.at < column.at;
        column.at == self.dimensions[0].at && !self.label.is_some_and(is_word_before)
    }

    /// Whether the column has integers that vary, and stands where ids or classes would.
    fn could_be_ids(&self, column: &Column) -> bool {
        self.may_have_ids && self.is_at_edge(column) && column.is_whole() && column.span() > 0.0
    }
}

/// The run of columns whose values no rule looks at, or an empty range. Names such as e0, e1, e2
/// decide if they are most of the dimensions, whichever columns the `options` take away.
pub fn series(columns: &[Column], options: &Options) -> Range<usize> {
    let is_plain = |column: &Column| {
        column.is_number()
            && !column.is_called(|name| names::is_label(name) || names::is_unnamed(name))
    };
    let runs = columns.chunk_by(|a, b| is_plain(a) && is_plain(b) && a.stem() == b.stem());
    let longest = runs.max_by_key(|run| run.len()).unwrap_or_default();
    let most_taken = options.drop_column.len() + 1;
    if options.vector_column.is_none()
        && longest.len() > columns.len() - longest.len() + most_taken + 1
    {
        longest[0].at..longest[0].at + longest.len()
    } else {
        0..0
    }
}

fn is_outside_series(column: &Column, table: &Table<'_>) -> bool {
    column.stem() != table.series
}

fn holds_years(column: &Column, table: &Table<'_>) -> bool {
    let median = table.magnitudes[table.magnitudes.len() / 2];
    are_years(&column.numbers) && !(1e3..1e4).contains(&median)
}

fn holds_totals(column: &Column, table: &Table<'_>) -> bool {
    let parts = |row| table.others(column).filter_map(move |other| other.numbers.get(row).copied());
    column.is_called(names::is_total)
        && column.numbers.iter().enumerate().all(|(row, &total)| is_sum(total, parts(row)))
}

fn holds_integers_among_floats(column: &Column, table: &Table<'_>) -> bool {
    let (len, is_integer) =
        (table.dimensions.len(), column.is_number() && column.kind != Kind::Float);
    let is_only_one = table.floats + 1 == len && table.is_first(column) && column.span() > 0.0;
    let has_enough_rows = table.profile.rows >= if column.name.is_some() { FEW } else { MANY };
    // A constant at the edge can be the first class of a sorted table.
    let stands_out = has_enough_rows && (column.span() > 0.0 || table.is_at_edge(column));
    table.may_have_ids && is_integer && table.floats * 2 >= len && (is_only_one || stands_out)
}

/// Integers that never fall, or that count up and start again.
fn numbers_the_rows(column: &Column, table: &Table<'_>) -> bool {
    let ids = &column.numbers;
    if !table.could_be_ids(column) {
        return false;
    }
    if ids.len() < MANY {
        return ids.len() >= FEW && table.is_first(column) && counts_up(ids);
    }
    let is_next = |a: &f64, b: &f64| *b == a + 1.0 || (*b == ids[0] && *a > ids[0]);
    // Zeros and ones fall into either pattern by chance, as in a one-hot table.
    let is_chance = column.span() == 1.0 && table.others(column).any(|other| other.span() == 1.0);
    (ids.is_sorted() || ids.is_sorted_by(is_next)) && !is_chance
}

/// Distinct integers, most of which are larger than any other value.
fn holds_ids(column: &Column, table: &Table<'_>) -> bool {
    let ids = &column.numbers;
    let larger = ids.iter().filter(|&&id| id > table.magnitudes[1]).count();
    let are_large = ids.len() >= MANY && larger * 2 >= ids.len();
    table.could_be_ids(column) && table.is_first(column) && are_large && are_distinct(ids)
}

/// Nameless integers that vary far less than nearly all other columns.
fn holds_classes(column: &Column, table: &Table<'_>) -> bool {
    if !table.could_be_ids(column) || column.name.is_some() || table.profile.rows < MANY {
        return false;
    }
    let wider_than = |span: f64| table.others(column).filter(|other| other.span() > span).count();
    let wider = wider_than(3.0 * column.span());
    wider >= 2 && wider * 10 >= wider_than(0.0) * 9
}

/// Whether the column is so large in every row that it would make all cosines nearly 1.
fn outweighs_the_rest(column: &Column, table: &Table<'_>) -> bool {
    // Two columns can be large together, such as latitude and longitude.
    let rest = table.magnitudes[(table.magnitudes.len() / 2).min(2)];
    // In few rows, the rest may be small by chance.
    let rest = if table.profile.rows >= FEW && rest > 0.0 { rest } else { rest.max(1.0) };
    // An embedding can have a few large dimensions, but those have neither names nor whole values.
    column.magnitudes().0 >= 20.0 * rest && (column.name.is_some() || column.is_whole())
}

/// Text that is named like the dimensions, or has numbers and stands among them, or is truth values.
fn is_garbled_dimension(column: &Column, table: &Table<'_>) -> bool {
    let (first, last) = (table.dimensions[0], table.dimensions[table.dimensions.len() - 1]);
    let is_alike = match table.series {
        Some(_) => column.at > 0 && column.stem() == table.series,
        None if (first.at..last.at).contains(&column.at) => !column.numbers.is_empty(),
        None => column.numbers.len() * 2 > table.profile.rows,
    };
    column.kind == Kind::Text && is_alike && !column.is_called(names::is_label)
}

/// Whether a column called "name" or the like may be that word's column in a table of counts.
fn may_count_a_word(column: &Column, table: &Table<'_>) -> bool {
    let is_word = column.is_called(|name| names::is_label(name) && !names::is_id(name));
    let has_counts = || table.series.is_none() && table.others(column).all(|c| c.is_whole());
    is_word && column.at > 0 && column.is_whole() && has_counts()
}

pub fn counts_up(numbers: &[f64]) -> bool {
    numbers.len() >= 2 && numbers.is_sorted_by(|a, b| *b == a + 1.0)
}

pub fn are_distinct(numbers: &[f64]) -> bool {
    HashSet::from_iter(numbers.iter().map(|number| number.to_bits())).len() == numbers.len()
}

pub fn are_years(numbers: &[f64]) -> bool {
    let is_year = |number: &f64| (1800.0..=2100.0).contains(number) && number.fract() == 0.0;
    !numbers.is_empty() && numbers.iter().all(is_year)
}

/// Whether `total` is the sum of the `parts`, which may have been rounded for display.
pub fn is_sum(total: f64, parts: impl Iterator<Item = f64> + Clone) -> bool {
    (parts.clone().sum::<f64>() - total).abs() <= 1e-3 * parts.map(f64::abs).sum::<f64>()
}
