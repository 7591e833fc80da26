//! Columns that are about to be read as values, and look like ids, classes, years or totals.

use anyhow::{Result, bail};

use super::cell::{counts_up, integer, is_year, lenient_value, whole};
use super::columns::{Columns, Content};

/// Two rows are too few to show a pattern.
const FEW: usize = 3;
/// So many rows do not show one by chance.
const MANY: usize = 6;

/// A column's numbers in the first rows.
struct Profile {
    numbers: Vec<f64>,
    /// The same, if all are whole.
    wholes: Option<Vec<i128>>,
    /// Whether all are written without a point or an exponent.
    is_integral: bool,
    least_magnitude: f64,
    largest_magnitude: f64,
    span: f64,
}

impl Profile {
    fn new(columns: &Columns<'_>, column: usize) -> Self {
        let numbers: Vec<_> = columns.cells(column).filter_map(lenient_value).collect();
        let least =
            |of: fn(f64) -> f64| numbers.iter().copied().map(of).reduce(f64::min).unwrap_or(0.0);
        let most =
            |of: fn(f64) -> f64| numbers.iter().copied().map(of).reduce(f64::max).unwrap_or(0.0);
        Self {
            wholes: columns.rows.iter().map(|row| whole(row.cell(column))).collect(),
            is_integral: columns.cells(column).all(|cell| integer(cell).is_some()),
            least_magnitude: least(f64::abs),
            largest_magnitude: most(f64::abs),
            span: most(|number| number) - least(|number| number),
            numbers,
        }
    }
}

/// The columns of values, and what holds for them together.
struct Statistics {
    profiles: Vec<Profile>,
    rows: usize,
    has_names: bool,
    integral_columns: usize,
    /// The two largest of the columns' largest magnitudes.
    largest_magnitudes: [f64; 2],
    /// The largest magnitude apart from two columns, or from one if there are fewer than four.
    magnitude_of_most: f64,
    /// The largest magnitude in the columns that have fractions.
    largest_fraction: Option<f64>,
    thousands_columns: usize,
}

/// Stops at a column of `values` that may not belong to the vectors.
pub fn check(columns: &Columns<'_>, values: &[usize], label: Option<usize>) -> Result<()> {
    if let [only] = *values
        && columns.name(only).is_some_and(|name| name.len() > 1 && stem(name) == name)
    {
        bail!(
            "only {} has numbers; pass --text-column to compare text, or --all-columns for vectors of one value",
            columns.describe(only)
        );
    }
    let doubtful = outside_series(columns, values).unwrap_or_else(|| {
        let statistics = Statistics::new(columns, values);
        // Ids can follow an index, but what follows a word is more likely its count.
        let leads =
            label.is_none_or(|label| label > values[0] || columns.content(label) != Content::Text);
        let is_letter = |&column: &usize| columns.name(column).is_some_and(|name| name.len() == 1);
        // Nobody compares vectors of one value, and x, y, z are no ids.
        let may_have_ids = values.len() >= 3 && !values.iter().all(is_letter);
        let is_suspect = |at: usize| {
            statistics.outweighs_the_rest(at)
                || (may_have_ids && statistics.is_unlike_the_rest(at, leads))
                || (columns.name(values[at]).is_some_and(is_total_name) && statistics.is_total(at))
        };
        (0..values.len()).filter(|&at| is_suspect(at)).map(|at| values[at]).collect()
    });
    let Some(&first) = doubtful.first() else { return Ok(()) };
    bail!(
        "{} may not belong to the vectors; pass --label-column {1}, --drop-column {1} or --all-columns",
        columns.describe_all(&doubtful),
        columns.address(first)
    );
}

pub fn is_total_name(name: &str) -> bool {
    let name = name.trim().trim_end_matches(':').to_lowercase();
    ["total", "totals", "sum", "grand total", "all"].contains(&name.as_str())
}

/// Whether `total` is the sum of the `parts`, which may have been rounded for display.
pub fn is_sum(total: f64, parts: impl Iterator<Item = f64> + Clone) -> bool {
    (parts.clone().sum::<f64>() - total).abs() <= 1e-3 * parts.map(f64::abs).sum::<f64>()
}

/// A column's name without the number at its end.
pub fn stem(name: &str) -> &str {
    name.trim_end_matches(|c: char| c.is_ascii_digit() || ".,-".contains(c))
}

/// If most of the columns are a series, such as e0, e1, e2: the others.
pub fn outside_series(columns: &Columns<'_>, values: &[usize]) -> Option<Vec<usize>> {
    let names = columns.names.as_ref()?;
    let middle = stem(&names[values[values.len() / 2]]);
    let (series, others): (Vec<usize>, Vec<_>) =
        values.iter().partition(|&&column| stem(&names[column]) == middle);
    (series.len() >= 2 && series.len() > others.len()).then_some(others)
}

impl Statistics {
    fn new(columns: &Columns<'_>, values: &[usize]) -> Self {
        let profiles: Vec<_> = values.iter().map(|&column| Profile::new(columns, column)).collect();
        let mut magnitudes: Vec<_> =
            profiles.iter().map(|profile| profile.largest_magnitude).collect();
        magnitudes.sort_by(|a, b| b.total_cmp(a));
        let fractional = profiles.iter().filter(|profile| profile.wholes.is_none());
        Self {
            rows: columns.rows.len(),
            has_names: columns.names.is_some(),
            integral_columns: profiles.iter().filter(|profile| profile.is_integral).count(),
            largest_magnitudes: [magnitudes[0], magnitudes.get(1).copied().unwrap_or(0.0)],
            magnitude_of_most: magnitudes[(magnitudes.len() / 2).min(2)],
            largest_fraction: fractional.map(|profile| profile.largest_magnitude).reduce(f64::max),
            thousands_columns: magnitudes
                .iter()
                .filter(|magnitude| (1e3..1e4).contains(*magnitude))
                .count(),
            profiles,
        }
    }

    /// The largest magnitude in all other columns.
    fn largest_apart_from(&self, at: usize) -> f64 {
        self.largest_magnitudes
            [usize::from(self.profiles[at].largest_magnitude == self.largest_magnitudes[0])]
    }

    /// Whether the column is so large in every row that it would make all cosines nearly 1.
    fn outweighs_the_rest(&self, at: usize) -> bool {
        let profile = &self.profiles[at];
        let exceeds =
            |factor: f64, magnitude: f64| profile.least_magnitude >= factor * magnitude.max(1.0);
        let is_edge = at == 0 || at + 1 == self.profiles.len();
        let is_years = profile.numbers.iter().all(|&number| is_year(number))
            && !profile.numbers.is_empty()
            && self.thousands_columns * 2 <= self.profiles.len();
        // Two columns can be large together, such as latitude and longitude.
        let outweighs_most = self.rows >= FEW
            && self.largest_fraction.is_some()
            && self.magnitude_of_most > 0.0
            && profile.least_magnitude >= 20.0 * self.magnitude_of_most;
        let is_large = is_years || outweighs_most || exceeds(20.0, self.largest_apart_from(at));
        let is_whole_among_fractions = profile.wholes.is_some()
            && self.largest_fraction.is_some_and(|magnitude| exceeds(10.0, magnitude));
        // An embedding can have a few large dimensions, but those have neither names nor whole values.
        let may_be_metadata =
            self.has_names || (is_edge && profile.wholes.is_some() && profile.span > 0.0);
        self.profiles.len() >= 2 && (is_whole_among_fractions || (is_large && may_be_metadata))
    }

    /// Whether the column has integers that are in order, or that differ in kind from the others.
    /// If the first column `leads` its rows, it is the likeliest to hold ids.
    fn is_unlike_the_rest(&self, at: usize, leads: bool) -> bool {
        let (profile, rows, len) = (&self.profiles[at], self.rows, self.profiles.len());
        let Some(ids) = &profile.wholes else { return false };
        let is_edge = at == 0 || at + 1 == len;
        let leads = leads && at == 0;
        let mut distinct = ids.clone();
        distinct.sort_unstable();
        distinct.dedup();
        let is_unique = distinct.len() == rows && rows >= 2;

        let is_among_floats = profile.is_integral && self.integral_columns * 2 <= len;
        let has_enough_rows = rows >= if self.has_names { FEW } else { MANY };
        // A constant at the edge can be the first class of a sorted table.
        if is_among_floats && has_enough_rows && (distinct.len() > 1 || is_edge) {
            return true;
        }
        if !(leads || (is_edge && rows >= MANY)) {
            return false;
        }
        if !is_unique {
            return rows >= MANY && distinct.len() > 1 && self.is_repeating_index(at, ids);
        }
        let is_in_order = (counts_up(ids) && rows >= FEW) || (ids.is_sorted() && rows >= MANY);
        let is_larger = rows >= MANY && self.largest_apart_from(at) < distinct[rows / 2] as f64;
        is_in_order || (leads && (is_larger || (profile.is_integral && self.integral_columns == 1)))
    }

    /// Whether a column with repeats numbers groups, or the rows in each, or holds a few classes.
    fn is_repeating_index(&self, at: usize, ids: &[i128]) -> bool {
        const MOST_CLASSES: f64 = 20.0;
        let span = self.profiles[at].span;
        let spans = || self.profiles.iter().map(|other| other.span).filter(|&span| span > 0.0);
        let others = spans().count() - 1;
        let counts_and_restarts = (ids.windows(2))
            .all(|pair| pair[1] == pair[0] + 1 || (pair[1] == ids[0] && pair[0] > ids[0]));
        let is_grouped = ids.windows(2).all(|pair| (0..=1).contains(&(pair[1] - pair[0])));
        // A column of zeros and ones falls into either pattern by chance, as in a one-hot table.
        let is_significant = span > 1.0 || spans().filter(|&other| other > 1.0).count() == others;
        let is_narrowest = !self.has_names
            && (0..=1).contains(ids.iter().min().unwrap_or(&0))
            && span <= MOST_CLASSES
            && spans().filter(|&other| other > 3.0 * span).count() * 10 >= others * 9;
        others >= 2 && (((counts_and_restarts || is_grouped) && is_significant) || is_narrowest)
    }

    fn is_total(&self, at: usize) -> bool {
        let is_complete = self.profiles.iter().all(|profile| profile.numbers.len() == self.rows);
        let others = self.profiles[..at].iter().chain(&self.profiles[at + 1..]);
        is_complete
            && (0..self.rows).all(|row| {
                is_sum(
                    self.profiles[at].numbers[row],
                    others.clone().map(|other| other.numbers[row]),
                )
            })
    }
}
