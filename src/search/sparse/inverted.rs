//! The lists of one segment, and bounds on what the longer lists can add to a score.

use crate::sparse::Rows;
use crate::sparse::postings::{List, Postings};
use crate::sparse::query::Query;
use crate::{Error, Metric, memory};

/// Lists are graded into classes by length, each four times as long as the one before.
const LENGTH_CLASSES: usize = 8;

/// The value of one unit of a stored norm.
pub(super) const NORM_STEP: f32 = 1.0 / 255.0;

/// Postings of rows scaled to a length of at most 1: each by its own length for cosines, and all by
/// that of the longest for dot products.
#[derive(Debug)]
pub(super) struct Inverted {
    postings: Postings,
    /// For dot products, the factor by which all rows were scaled.
    common_scale: Option<f64>,
    /// For each list, the largest magnitude of a weight.
    largest: Vec<f32>,
    has_negative_weights: bool,
    /// For each class and row, the norm of the row's weights in lists of that class or above,
    /// in units of [`NORM_STEP`], rounded up.
    norms: Vec<u8>,
    /// The mean number of postings in the lists of one of the rows.
    postings_per_query: usize,
}

impl Inverted {
    pub(super) fn new(rows: Rows, metric: Metric) -> Result<Self, Error> {
        let scales = rows.unit_scales()?;
        let common_scale = (metric == Metric::Dot).then(|| {
            scales.iter().copied().filter(|&scale| scale > 0.0).reduce(f64::min).unwrap_or(0.0)
        });
        let postings = Postings::new(rows, |row, value| {
            unit_weight(value, common_scale.unwrap_or(scales[row]))
        })?;

        let mut norms = memory::zeros(LENGTH_CLASSES, rows.len())?;
        let mut squares: Vec<f64> = memory::zeros(rows.len(), 1)?;
        for (number, norms) in norms.chunks_mut(rows.len()).enumerate().rev() {
            for list in postings.lists().filter(|list| length_class(list.len()) == number) {
                list.iter().for_each(|(row, weight)| squares[row] += f64::from(weight).powi(2));
            }
            for (norm, &square) in norms.iter_mut().zip(&squares) {
                // The cast saturates at 255, which stands for 1: no part of a unit row is longer.
                *norm = ((square as f32).sqrt() / NORM_STEP + 1.0) as u8;
            }
        }
        let squared_lengths: u64 = postings.lists().map(|list| (list.len() as u64).pow(2)).sum();
        let mut largest = memory::with_capacity(postings.lists().len())?;
        largest.extend(postings.lists().map(largest_magnitude));
        Ok(Self {
            postings,
            common_scale,
            largest,
            has_negative_weights: rows.find(f32::is_sign_negative).is_some(),
            norms,
            postings_per_query: (squared_lengths / rows.len() as u64) as usize,
        })
    }

    /// The factor that turns a score with `query` into a sum over the lists. It is `None` for dot
    /// products that can overflow, or that underflow can spoil, since sums then do not bound them.
    pub(super) fn score_scale(&self, query: &Query) -> Option<f64> {
        match self.common_scale.map(|rows| rows * query.unit_scale()) {
            // With a zero query, or only zero rows, every score and every sum is 0.
            None | Some(0.0) => Some(1.0),
            Some(scale) => (1e-38..1e30).contains(&scale).then_some(scale),
        }
    }

    pub(super) fn has_negative_weights(&self) -> bool {
        self.has_negative_weights
    }

    /// The list of a column, and the largest magnitude of a weight in it.
    #[inline]
    pub(super) fn list(&self, column: u32) -> (List<'_>, f32) {
        let term = self.postings.term(column);
        (self.postings.list(term), self.largest[term])
    }

    /// For each row, a bound on the norm of its weights in all lists at least `len` long.
    pub(super) fn norms(&self, len: usize) -> &[u8] {
        &self.norms[length_class(len) * self.rows()..][..self.rows()]
    }

    pub(super) fn rows(&self) -> usize {
        self.norms.len() / LENGTH_CLASSES
    }

    pub(super) fn postings_per_query(&self) -> usize {
        self.postings_per_query
    }

    pub(super) fn memory(&self) -> usize {
        self.postings.memory() + size_of_val(&*self.largest) + self.norms.len()
    }
}

fn largest_magnitude(list: List) -> f32 {
    // Magnitudes have the order of their bits, and a maximum of integers is vectorised.
    f32::from_bits(list.weights.iter().map(|weight| weight.abs().to_bits()).max().unwrap_or(0))
}

fn length_class(len: usize) -> usize {
    (len.max(1).ilog2() as usize / 2).min(LENGTH_CLASSES - 1)
}

/// A value of a vector scaled to a length of at most 1, kept so far from zero that no product of two underflows.
#[inline]
pub(super) fn unit_weight(value: f32, scale: f64) -> f32 {
    let weight = (f64::from(value) * scale) as f32;
    weight.abs().max(1e-18).copysign(weight)
}
