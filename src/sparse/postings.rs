//! The inverted index: for each column, the rows that use it.

use std::ops::{AddAssign, Mul, Range};

use super::Rows;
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
    /// Transposes at most [`MAX_ROWS`] rows. `weigh(row, value)` turns a value into a weight.
    pub(crate) fn new(rows: Rows, weigh: impl Fn(usize, f32) -> f32) -> Result<Self, Error> {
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
        let (mut numbers, mut weights) =
            (memory::zeros(end as usize, 1)?, memory::zeros(end as usize, 1)?);
        for (row, span) in rows.spans().enumerate() {
            for (&term, &value) in terms[span.clone()].iter().zip(&rows.values[span]) {
                let next = &mut starts[term as usize + 1];
                let entry = std::mem::replace(next, *next + 1) as usize;
                (numbers[entry], weights[entry]) = (row as u16, weigh(row, value));
            }
        }
        let mut postings = Self { vocabulary, starts, rows: numbers, weights };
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

    /// The list of each term, and then the empty one of the unused columns.
    pub(crate) fn lists(&self) -> impl ExactSizeIterator<Item = List<'_>> {
        (0..self.vocabulary.len() + 1).map(|term| self.list(term))
    }

    #[inline]
    pub(crate) fn term(&self, column: u32) -> usize {
        self.vocabulary.term(column)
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

    pub(crate) fn iter(self) -> impl Iterator<Item = (usize, f32)> {
        (self.rows.iter().zip(self.weights)).map(|(&row, &weight)| (usize::from(row), weight))
    }
}
