//! The inverted index: for each column, the rows that use it.

use std::ops::{AddAssign, Mul, Range};

use super::Rows;
use super::rows::prefetch;
use super::vocabulary::Vocabulary;
use crate::{Error, memory};

/// The most rows that one [`Postings`] can hold. Their numbers fit in 16 bits, and a sum for each
/// fits in the second-level cache.
pub(crate) const MAX_ROWS: usize = 1 << 16;

/// The most entries that one [`Postings`] should hold, which bounds the time to build it.
pub(crate) const MAX_ENTRIES: usize = 1 << 22;

/// For up to this many queries, a pass over the rows for each is quicker than transposing the rows.
pub(crate) const FEW_QUERIES: usize = 3;

/// The transpose of some rows.
#[derive(Debug)]
pub(crate) struct Postings {
    vocabulary: Vocabulary,
    /// Where each term's list starts. An empty list after the last serves all unused columns.
    starts: Vec<u32>,
    rows: Vec<u16>,
    weights: Vec<f32>,
}

/// The rows that use one column, ascending, with their weights.
///
/// If most rows use it, the others are listed too, with weight 0. Such a list can be added to a
/// table of sums with vector instructions.
#[derive(Clone, Copy)]
pub(crate) struct List<'a> {
    pub(crate) rows: &'a [u16],
    pub(crate) weights: &'a [f32],
}

impl Postings {
    /// Transposes at most [`MAX_ROWS`] rows. `weigh(row)` turns the values of that row into weights.
    pub(crate) fn new<W: Fn(f32) -> f32>(
        rows: Rows,
        weigh: impl Fn(usize) -> W,
    ) -> Result<Self, Error> {
        assert!(rows.len() <= MAX_ROWS && u32::try_from(rows.entries()).is_ok());
        let vocabulary = Vocabulary::new(rows)?;
        let terms = vocabulary.terms(rows.columns)?;
        // A counting sort. `starts[term + 1]` is the next free entry in the term's list, and so
        // ends up as the start of the list after it.
        let mut starts: Vec<u32> = memory::zeros(vocabulary.len() + 2, 1)?;
        for &term in terms.iter() {
            starts[term as usize + 2] += 1;
        }
        let (mut padded, mut end) = (Vec::new(), 0);
        for (term, len) in starts[2..].iter_mut().enumerate() {
            if 2 * *len as usize > rows.len() {
                padded.push((term, end as usize));
                *len = rows.len() as u32;
            }
            end += *len;
            *len = end;
        }
        let mut postings = Self {
            rows: memory::zeros(end as usize, 1)?,
            weights: memory::zeros(end as usize, 1)?,
            vocabulary,
            starts,
        };
        for (row, span) in rows.spans().enumerate() {
            let weight = weigh(row);
            for (&term, &value) in terms[span.clone()].iter().zip(&rows.values[span]) {
                let entry = &mut postings.starts[term as usize + 1];
                postings.rows[*entry as usize] = row as u16;
                postings.weights[*entry as usize] = weight(value);
                *entry += 1;
            }
        }
        padded.into_iter().for_each(|(term, start)| postings.pad(term, start..start + rows.len()));
        Ok(postings)
    }

    /// Spreads a list that fills only the front of its `span` over all rows.
    fn pad(&mut self, term: usize, span: Range<usize>) {
        let len =
            std::mem::replace(&mut self.starts[term + 1], span.end as u32) as usize - span.start;
        let (rows, weights) = (&mut self.rows[span.clone()], &mut self.weights[span]);
        (0..len).rev().for_each(|entry| weights.swap(entry, rows[entry].into()));
        rows.iter_mut().zip(0..=u16::MAX).for_each(|(row, number)| *row = number);
    }

    /// The number of terms, counting the one that stands for unused columns.
    pub(crate) fn terms(&self) -> usize {
        self.vocabulary.len() + 1
    }

    #[inline]
    pub(crate) fn term(&self, column: u32) -> usize {
        self.vocabulary.term(column)
    }

    #[inline]
    pub(crate) fn list_of(&self, column: u32) -> List<'_> {
        self.list(self.term(column))
    }

    #[inline]
    pub(crate) fn list(&self, term: usize) -> List<'_> {
        let span = self.starts[term] as usize..self.starts[term + 1] as usize;
        List { rows: &self.rows[span.clone()], weights: &self.weights[span] }
    }

    pub(crate) fn memory(&self) -> usize {
        let lists = size_of_val(&*self.rows) + size_of_val(&*self.weights);
        self.vocabulary.memory() + size_of_val(&*self.starts) + lists
    }
}

impl List<'_> {
    pub(crate) fn len(self) -> usize {
        self.rows.len()
    }

    /// The part of the list whose rows lie in `rows`.
    #[inline]
    pub(crate) fn within(self, rows: Range<usize>) -> Self {
        let before = |end: usize| self.rows.partition_point(|&row| usize::from(row) < end);
        let start = if rows.start == 0 { 0 } else { before(rows.start) };
        let ends_inside = self.rows.last().is_none_or(|&last| usize::from(last) < rows.end);
        let end = if ends_inside { self.len() } else { before(rows.end) };
        Self { rows: &self.rows[start..end], weights: &self.weights[start..end] }
    }

    /// Adds `factor` times each weight to the sum of its row. The list lies within `rows`.
    #[inline]
    pub(crate) fn add_to<S>(self, sums: &mut [S], rows: Range<usize>, factor: S)
    where
        S: Copy + From<f32> + Mul<Output = S> + AddAssign,
    {
        if self.len() == rows.len() {
            (sums[rows].iter_mut().zip(self.weights))
                .for_each(|(sum, &weight)| *sum += factor * weight.into());
        } else {
            self.iter().for_each(|(row, weight)| sums[row] += factor * weight.into());
        }
    }

    /// Starts to fetch the front of the list. The hardware takes over on a long one.
    pub(crate) fn prefetch(self) {
        let front = self.len().min(64);
        prefetch(&self.rows[..front]);
        prefetch(&self.weights[..front]);
    }

    pub(crate) fn iter(self) -> impl Iterator<Item = (usize, f32)> {
        (self.rows.iter().zip(self.weights)).map(|(&row, &weight)| (usize::from(row), weight))
    }
}
