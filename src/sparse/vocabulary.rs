//! Small numbers for the columns in use, so that a table by column need not have `dim` entries.

use std::borrow::Cow;

use super::Rows;
use crate::{Error, memory};

/// Gives each column that some rows use a *term*: a number below `len()`, rising with the column.
#[derive(Clone, Debug)]
pub(super) enum Vocabulary {
    /// Every column below this bound is its own term.
    Direct(usize),
    /// A term is an index into the list of used columns. This serves hashed features.
    Listed {
        columns: Vec<u32>,
        /// Where the columns with each value of `column >> shift` start, and then the list's length.
        buckets: Vec<usize>,
        shift: u32,
    },
}

/// Listed columns for each bucket, on average, if they are spread evenly. More would save little
/// memory, and each doubling adds a step to every look-up.
const BUCKET: usize = 2;

/// The most columns remembered while listing them.
const RECENT: usize = 1 << 16;

impl Vocabulary {
    /// Neither form has more terms than the rows have entries.
    pub(super) fn new(rows: Rows) -> Result<Self, Error> {
        if rows.dim <= rows.entries() {
            return Ok(Self::Direct(rows.dim));
        }
        let mut columns = memory::with_capacity(rows.entries())?;
        // Remembering recent columns keeps most repeats out of the sort.
        let mut recent = vec![None; rows.entries().next_power_of_two().min(RECENT)];
        let mask = recent.len() - 1;
        let is_new = |&column: &u32| recent[column as usize & mask].replace(column) != Some(column);
        columns.extend(rows.columns.iter().copied().filter(is_new));
        columns.sort_unstable();
        columns.dedup();
        columns.shrink_to_fit();

        let largest = u64::from(columns.last().copied().unwrap_or(0));
        let width = (largest + 1).div_ceil((columns.len() / BUCKET + 1) as u64);
        let shift = width.next_power_of_two().ilog2().min(31);
        let mut buckets: Vec<usize> = memory::zeros((largest >> shift) as usize + 2, 1)?;
        for column in &columns {
            buckets[(column >> shift) as usize + 1] += 1;
        }
        for bucket in 1..buckets.len() {
            buckets[bucket] += buckets[bucket - 1];
        }
        Ok(Self::Listed { columns, buckets, shift })
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Direct(len) => *len,
            Self::Listed { columns, .. } => columns.len(),
        }
    }

    /// The term of a column below `dim`, or `len()` if it has none.
    #[inline]
    pub(super) fn term(&self, column: u32) -> usize {
        let Self::Listed { columns, buckets, shift } = self else { return column as usize };
        let bucket = (column >> shift) as usize;
        let Some(&[start, end]) = buckets.get(bucket..).and_then(<[_]>::first_chunk) else {
            return columns.len();
        };
        (columns[start..end].binary_search(&column)).map_or(columns.len(), |offset| start + offset)
    }

    /// The column of a term below `len()`.
    pub(super) fn column(&self, term: usize) -> u32 {
        match self {
            Self::Direct(_) => term as u32,
            Self::Listed { columns, .. } => columns[term],
        }
    }

    /// The [`term`](Self::term) of each column.
    pub(super) fn terms<'a>(&self, columns: &'a [u32]) -> Result<Cow<'a, [u32]>, Error> {
        if let Self::Direct(_) = self {
            return Ok(Cow::Borrowed(columns));
        }
        let terms = memory::collect(columns.iter().map(|&column| self.term(column) as u32))?;
        Ok(Cow::Owned(terms))
    }

    pub(super) fn memory(&self) -> usize {
        match self {
            Self::Direct(_) => 0,
            Self::Listed { columns, buckets, .. } => {
                size_of_val(&**columns) + size_of_val(&**buckets)
            }
        }
    }
}
