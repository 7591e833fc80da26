//! Where a table's data starts, and what its columns are called.

use anyhow::{Result, bail, ensure};

use super::cell::{
    counts_up, in_brackets, integer, is_list, is_missing, is_number, is_year, lenient_value, whole,
};
use super::dialect::Row;
use crate::read::fields::is_label_name;
use crate::read::source::Notices;

/// Removes the titles and the header from the first rows of a table, and returns the columns'
/// names, if it has any. `stated` is from `--header` or `--no-header`.
pub fn take(
    rows: &mut Vec<Row>,
    stated: Option<bool>,
    notices: &Notices,
) -> Result<Option<Vec<String>>> {
    // Above a column of lists, `[]` is a row that lacks its vector, and no name.
    let has_lists = rows.iter().any(|row| row.cells().any(is_list));
    let is_data = |cell: &&[u8]| {
        let is_short_list = |items: &[u8]| has_lists && (items.is_empty() || is_number(items));
        is_number(cell) || is_list(cell) || in_brackets(cell).is_some_and(is_short_list)
    };
    // A row of missing values is data, and reading it is an error.
    let count = |row: &Row| match row.width() {
        width @ 2.. if row.cells().skip(1).all(is_missing) => width - 1,
        _ => row.cells().filter(is_data).count(),
    };
    let counts: Vec<_> = rows.iter().map(count).collect();
    let mut sorted: Vec<_> = counts.iter().copied().filter(|&count| count > 0).collect();
    sorted.sort_unstable();
    ensure!(!sorted.is_empty(), "the table has no rows of numbers; for plain text, pass --text");
    if stated == Some(false) {
        return Ok(None);
    }
    let usual = sorted[sorted.len() / 2];
    let first_usual = counts.iter().take_while(|&&count| count < usual).count();
    let width = rows[first_usual].width();

    // Names can be numbers now and then, as in a table of word counts.
    let is_words =
        |at: usize| counts[at] * 4 < usual && rows[at].cells().skip(1).all(|cell| !cell.is_empty());
    let text_header =
        (0..first_usual).find(|&at| is_words(at) && rows[at].width() >= width).or_else(|| {
            (0..first_usual).rfind(|&at| is_words(at) && width > 2 && rows[at].width() == width - 1)
        });
    let top =
        text_header.unwrap_or_else(|| (0..first_usual).take_while(|&at| counts[at] == 0).count());
    if let Some(title) =
        rows.drain(..top).rfind(|row| !row.is_comment() && !row.cell(0).starts_with(b"sep="))
    {
        notices.tell(format_args!(
            "the table starts below line {}, which is taken as a title",
            title.line
        ));
    }
    if text_header.is_none()
        && stated.is_none()
        && !is_numeric_header(&rows[0], &rows[1..], notices)?
    {
        return Ok(None);
    }

    take_names(rows, notices).map(Some)
}

/// Removes the header, which is the first of the rows, and returns the columns' names.
pub fn take_names(rows: &mut Vec<Row>, notices: &Notices) -> Result<Vec<String>> {
    let header = rows.remove(0);
    ensure!(!rows.is_empty(), "the table has no rows below its header");
    let mut names: Vec<_> = header
        .cells()
        .map(|name| String::from_utf8_lossy(name).trim_start_matches(['#', ' ']).to_owned())
        .collect();
    if header.cell(0) == b"#" && rows[0].width() + 1 == names.len() {
        names.remove(0); // NumPy writes the header as a comment.
    } else if rows.iter().all(|row| row.width() == names.len() + 1) {
        names.insert(0, String::new()); // R leaves out the name of the labels.
    }
    // pandas gives each level of the columns' names a row.
    let is_level = |row: &Row| {
        let numbers: Option<Vec<_>> = row.cells().skip(1).map(integer).collect();
        row.cell(0).is_empty() && numbers.is_some_and(|numbers| counts_up(&numbers))
    };
    if rows.len() > 1 && is_level(&rows[0]) && !rows[1].cell(0).is_empty() {
        notices.tell(format_args!("line {} is taken as part of the header", rows.remove(0).line));
    }
    rows.retain(|row| !is_repeat(row, &names, notices));
    ensure!(!rows.is_empty(), "the table has no rows below its header");
    Ok(names)
}

/// Whether the row is the header again, as when files were joined.
pub fn is_repeat(row: &Row, names: &[String], notices: &Notices) -> bool {
    /// Fewer numbers can equal the header's by chance.
    const MANY: usize = 5;
    let repeats = row.cells().eq(names.iter().map(String::as_bytes))
        && (names.len() >= MANY || !row.cells().all(is_number));
    if repeats {
        notices.tell(format_args!("line {} repeats the header, and is left out", row.line));
    }
    repeats
}

/// Whether a first row with numbers in it names the columns: pandas' 0, 1, 2, ..., or years,
/// wavelengths or the ids of a pivot table.
fn is_numeric_header(first: &Row, others: &[Row], notices: &Notices) -> Result<bool> {
    /// So many values are seldom in order by chance, and so many next to never.
    const SEVERAL: usize = 4;
    const MANY: usize = 7;
    let Some(second) = others.first() else { return Ok(false) };
    let line = first.line;
    // pandas calls the column of a nameless series 0.
    let is_above_lists =
        first.cells().last() == Some(b"0") && second.cells().last().is_some_and(is_list);
    let has_empty_corner = first.cell(0).is_empty() && !second.cell(0).is_empty();
    let has_name = first.cells().any(|cell| is_label_name(&String::from_utf8_lossy(cell)));
    let names = numbers(first);
    let wholes =
        first.cells().filter(|cell| is_number(cell)).map(whole).collect::<Option<Vec<_>>>();
    let counted =
        integers(first).or(wholes.filter(|_| has_empty_corner)).filter(|all| counts_up(all));
    let start = counted.map(|all| all[0]);
    if ((has_empty_corner || has_name) && start == Some(0)) || is_above_lists {
        return Ok(true);
    }

    let rises = |numbers: &[f64]| numbers.len() >= 2 && numbers.is_sorted_by(|a, b| a < b);
    let is_above_ids = !is_number(first.cell(0)) && others.iter().all(|row| is_number(row.cell(0)));
    let is_only_whole_row = names.len() >= 3
        && integers(first).is_some()
        && others.iter().all(|row| integers(row).is_none());
    let is_distinct = || {
        let mut sorted = names.clone();
        sorted.sort_by(f64::total_cmp);
        sorted.is_sorted_by(|a, b| a < b)
    };
    // A label can be empty, as that of a vocabulary's padding token is.
    let may_be_unlabelled = has_empty_corner
        && !is_number(second.cell(0))
        && names.len() + 1 == first.width()
        && !(is_distinct() && names.iter().all(|name| name.fract() == 0.0))
        && !(names.len() >= MANY && rises(&names));
    let looks_like_names = (has_empty_corner && !is_number(second.cell(0)))
        || ((has_empty_corner || (has_name && (is_above_ids || integers(first).is_some())))
            && rises(&names))
        || (start == Some(0) && is_only_whole_row);
    if looks_like_names && !may_be_unlabelled {
        notices.tell(format_args!(
            "line {line} is taken as a header; if it is data, pass --no-header"
        ));
        return Ok(true);
    }

    let is_only_rising_row = names.len() >= 3
        && rises(&names)
        && others.iter().filter(|row| rises(&numbers(row))).count() * 2 < others.len();
    let is_above_all = || {
        const LARGEST_NAME: f64 = 1e9;
        others.len() >= 2
            && names[0] < LARGEST_NAME
            && others.iter().flat_map(numbers).all(|number| number.abs() < names[0])
    };
    let is_years = |numbers: &[f64]| numbers.len() >= 2 && numbers.iter().copied().all(is_year);
    let is_numbering = start.is_some() || (names.len() >= SEVERAL && integers(first).is_some());
    if start == Some(0)
        || has_name
        || may_be_unlabelled
        || (is_years(&names) && !is_years(&numbers(second)))
        || (is_only_whole_row && (rises(&names) || (others.len() >= SEVERAL && is_distinct())))
        || (is_only_rising_row && (names.len() >= MANY || is_above_all()))
        || (is_only_rising_row && is_numbering && others.len() > SEVERAL)
    {
        bail!("the numbers of line {line} could be a header or data; pass --header or --no-header");
    }
    Ok(false)
}

fn numbers(row: &Row) -> Vec<f64> {
    row.cells().filter_map(lenient_value).collect()
}

/// The row's numbers, if all are written as integers.
fn integers(row: &Row) -> Option<Vec<i128>> {
    row.cells().filter(|cell| is_number(cell)).map(integer).collect()
}
