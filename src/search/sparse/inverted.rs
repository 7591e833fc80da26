//! The lists of one segment, and bounds on what the longer lists can add to a cosine.

use crate::sparse::Rows;
use crate::sparse::postings::{List, Postings};
use crate::{Error, memory};

/// Lists are graded by length into levels, each four times as long as the one before.
const LEVELS: usize = 8;

/// The value of one unit of a stored norm.
pub(super) const NORM_STEP: f32 = 1.0 / 255.0;

/// Postings of rows scaled to length 1.
#[derive(Debug)]
pub(super) struct Inverted {
    postings: Postings,
    /// For each level and row, the norm of the row's weights in lists of that level or above,
    /// in units of [`NORM_STEP`], rounded up.
    norms: Vec<u8>,
    /// The mean number of postings in the lists of one of the rows.
    postings_per_query: usize,
}

impl Inverted {
    pub(super) fn new(rows: Rows) -> Result<Self, Error> {
        let postings = Postings::new(rows, |row| {
            let scale = rows.row(row).unit_scale();
            move |value| unit_weight(value, scale)
        })?;
        let mut norms = memory::zeros(LEVELS, rows.len())?;
        let mut squares: Vec<f64> = memory::zeros(rows.len(), 1)?;
        for (number, norms) in norms.chunks_mut(rows.len()).enumerate().rev() {
            let lists = (0..postings.terms()).map(|term| postings.list(term));
            for list in lists.filter(|list| level(list.len()) == number) {
                list.iter().for_each(|(row, weight)| squares[row] += f64::from(weight).powi(2));
            }
            for (norm, &square) in norms.iter_mut().zip(&squares) {
                // The cast saturates at 255, which stands for 1: no part of a unit row is longer.
                *norm = ((square as f32).sqrt() / NORM_STEP + 1.0) as u8;
            }
        }
        let squares = (0..postings.terms()).map(|term| (postings.list(term).len() as u64).pow(2));
        let postings_per_query = (squares.sum::<u64>() / rows.len() as u64) as usize;
        Ok(Self { postings, norms, postings_per_query })
    }

    #[inline]
    pub(super) fn list(&self, column: u32) -> List<'_> {
        self.postings.list_of(column)
    }

    /// For each row, a bound on the norm of its weights in all lists at least `len` long.
    pub(super) fn norms(&self, len: usize) -> &[u8] {
        &self.norms[level(len) * self.rows()..][..self.rows()]
    }

    pub(super) fn rows(&self) -> usize {
        self.norms.len() / LEVELS
    }

    pub(super) fn postings_per_query(&self) -> usize {
        self.postings_per_query
    }

    pub(super) fn memory(&self) -> usize {
        self.postings.memory() + self.norms.len()
    }
}

fn level(len: usize) -> usize {
    (len.max(1).ilog2() as usize / 2).min(LEVELS - 1)
}

/// A value of a vector scaled to length 1, kept so far from zero that no product of two underflows.
#[inline]
pub(super) fn unit_weight(value: f32, scale: f64) -> f32 {
    let weight = (f64::from(value) * scale) as f32;
    weight.abs().max(1e-18).copysign(weight)
}
