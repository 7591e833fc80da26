//! Finds the rows that repeat others, without ever holding all similar pairs.

mod components;

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use bytemuck::cast_slice;

use self::components::RowBytes;
use super::driver::prepare;
use super::join::{Join, allowed_rows};
use super::later_hits::LaterHits;
use super::{Hit, Index, Metric, Search};
use crate::{Element, Error, Rows, memory, sparse};

/// A row that repeats another. See [`Index::duplicates`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Duplicate {
    /// The position of the row to drop.
    pub row: usize,
    /// The position of the kept row that stands for it.
    pub original: usize,
    /// The score of the two.
    pub score: f32,
}

/// How [`Index::duplicates`] decides which rows to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// Going through the rows in order, a row is dropped if an earlier kept row reaches the
    /// threshold, and the best such row stands for it.
    #[default]
    Greedy,
    /// Rows that a chain of matches connects are one group, and its first row stands for the others.
    /// The ends of a long chain may be quite unlike each other.
    Components,
}

impl<T: Element> Index<'_, T> {
    /// The rows that repeat an earlier row, in order of position. All others are to be kept.
    ///
    /// `search` is [`Search::all`] with a threshold. Rows that its filters leave out take no part.
    ///
    /// # Errors
    /// If the search has a `k` or no threshold, or is cancelled.
    ///
    /// ```
    /// use cosimd::{Duplicate, Grouping, Index, Rows, Search};
    ///
    /// let index = Index::new(Rows::new(&[3.0, 4.0, 1.0, 0.0, 6.0, 8.0], 2)?)?;
    /// let duplicates = index.duplicates(Search::all().min_score(0.99), Grouping::Greedy)?;
    /// assert_eq!(duplicates, [Duplicate { row: 2, original: 0, score: 1.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn duplicates(&self, search: Search, grouping: Grouping) -> Result<Vec<Duplicate>, Error> {
        let bytes = |row| [cast_slice(self.get(row).unwrap_or_default()), &[]];
        among_own_rows(&self.as_scan(None), &bytes, search, grouping)
    }

    /// Those of `rows` that repeat a row of the index, each with the best such row as its original.
    /// This cleans a test set of training rows, for example.
    ///
    /// # Errors
    /// As [`duplicates`](Self::duplicates) and [`search_batch`](Self::search_batch).
    ///
    /// ```
    /// use cosimd::{Duplicate, Index, Rows, Search};
    ///
    /// let (train, test) = (Rows::new(&[3.0, 4.0], 2)?, Rows::new(&[1.0, 0.0, 6.0, 8.0], 2)?);
    /// let leaked = Index::new(train)?.duplicates_in(test, Search::all().min_score(0.99))?;
    /// assert_eq!(leaked, [Duplicate { row: 1, original: 0, score: 1.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    #[doc(alias = "against")]
    pub fn duplicates_in(&self, rows: Rows, search: Search) -> Result<Vec<Duplicate>, Error> {
        best_matches(search, self.metric(), |search| self.search_batch(rows, search))
    }
}

impl sparse::Index<'_> {
    /// As [`Index::duplicates`].
    pub fn duplicates(&self, search: Search, grouping: Grouping) -> Result<Vec<Duplicate>, Error> {
        let bytes = |row| {
            let sparse::Vector { columns, values } = self.get(row).unwrap_or_default();
            [cast_slice(values), cast_slice(columns)]
        };
        among_own_rows(&self.as_scan(None), &bytes, search, grouping)
    }

    /// As [`Index::duplicates_in`].
    pub fn duplicates_in(
        &self,
        rows: sparse::Rows,
        search: Search,
    ) -> Result<Vec<Duplicate>, Error> {
        best_matches(search, self.metric(), |search| self.search_batch(rows, search))
    }
}

pub(super) fn best_matches(
    search: Search,
    metric: Metric,
    search_batch: impl FnOnce(Search) -> Result<Vec<Vec<Hit>>, Error>,
) -> Result<Vec<Duplicate>, Error> {
    check(&search, metric)?;
    let mut duplicates = Vec::new();
    for (row, hits) in search_batch(Search { k: 1, ..search })?.into_iter().enumerate() {
        hits.into_iter().try_for_each(|hit| record(&mut duplicates, row, hit))?;
    }
    Ok(duplicates)
}

fn among_own_rows(
    join: &impl Join,
    bytes: RowBytes,
    search: Search,
    grouping: Grouping,
) -> Result<Vec<Duplicate>, Error> {
    check(&search, join.info().metric)?;
    let search = prepare(join, search)?;
    let (rows, tracker) = &allowed_rows(join, &search)?;
    // The first row may match all others, and then none of them needs a search.
    let matches = LaterHits { join, search, rows, tracker, starts_small: true };
    let mut duplicates = match grouping {
        Grouping::Greedy => greedy(matches),
        Grouping::Components => components::find(matches, bytes),
    }?;
    duplicates
        .iter_mut()
        .for_each(|found| found.score = join.info().metric.negate_if_distance(found.score));
    Ok(duplicates)
}

fn check(search: &Search, metric: Metric) -> Result<(), Error> {
    let expected = "unlimited for duplicates, as in Search::all()";
    Error::check_option(search.k == usize::MAX, "k", search.k as f64, expected)?;
    if search.has_min_score || search.has_max_distance {
        Ok(())
    } else {
        Err(Error::NoThreshold { metric })
    }
}

fn record(duplicates: &mut Vec<Duplicate>, row: usize, hit: Hit) -> Result<(), Error> {
    memory::push(duplicates, Duplicate { row, original: hit.index, score: hit.score }, 1)
}

/// Searches the later rows for each row that is not yet known to be dropped.
fn greedy(matches: LaterHits) -> Result<Vec<Duplicate>, Error> {
    let rows = matches.rows;
    let mut originals = memory::filled(rows.len(), None::<Hit>)?;
    // What the other threads need to know of `originals`. If they see it late, a row is searched in vain.
    let mut dropped = memory::with_capacity(rows.len())?;
    dropped.resize_with(rows.len(), AtomicBool::default);
    let is_kept = |number: usize| !dropped[number].load(Relaxed);
    matches.stream(&is_kept, &mut |first, hits| {
        if !is_kept(first) {
            return ControlFlow::Continue(0);
        }
        let mut decided = 1;
        for Hit { index, score } in hits {
            let second = number_of(rows, index);
            if originals[second].is_none() {
                dropped[second].store(true, Relaxed);
                decided += 1;
            }
            if originals[second].is_none_or(|best| score > best.score) {
                originals[second] = Some(Hit { index: rows[first], score });
            }
        }
        ControlFlow::Continue(decided)
    })?;
    let mut duplicates = Vec::new();
    for (&row, original) in rows.iter().zip(originals) {
        original.map_or(Ok(()), |hit| record(&mut duplicates, row, hit))?;
    }
    Ok(duplicates)
}

/// Where `row` stands among `rows`, which ascend.
fn number_of(rows: &[usize], row: usize) -> usize {
    rows.partition_point(|&other| other < row)
}
