//! One sparse vector prepared for many exact cosines or dot products.

use super::vector::{Vector, cosine_of_sums, unit_scale};
use crate::{Error, Metric, memory};

/// Buckets for each entry of the query, so that few columns share one.
const SPREAD: usize = 64;

/// The most buckets that spreading asks for: they should stay in the second-level cache.
const MAX_SPREAD_BUCKETS: usize = 1 << 16;

/// A query whose values can be looked up by column. Merging two column lists mispredicts a branch
/// at almost every step; this takes one load for each entry of the other row.
#[derive(Default)]
pub(crate) struct Query<'a> {
    vector: Vector<'a>,
    square: f64,
    /// A power of two of buckets. A column's bucket is given by its low bits.
    buckets: Vec<Bucket>,
}

/// A column and its value. An unused bucket has value 0, and one claimed by several columns has NaN.
#[derive(Clone, Copy, Default)]
struct Bucket {
    column: u32,
    value: f32,
}

impl<'a> Query<'a> {
    /// Replaces the query by one whose columns are below `dim`, reusing the table.
    pub(crate) fn set(&mut self, vector: Vector<'a>, dim: usize) -> Result<(), Error> {
        for &column in self.vector.columns {
            *self.bucket(column) = Bucket::default();
        }
        let spread = vector.len().saturating_mul(SPREAD).min(MAX_SPREAD_BUCKETS);
        let buckets = spread.max(8 * vector.len()).min(dim).next_power_of_two();
        if self.buckets.len() < buckets {
            let more = buckets - self.buckets.len();
            memory::reserve(&mut self.buckets, more)?;
            self.buckets.resize(buckets, Bucket::default());
        }
        for (column, value) in vector.iter() {
            let bucket = self.bucket(column);
            *bucket = Bucket { column, value: if bucket.value == 0.0 { value } else { f32::NAN } };
        }
        (self.vector, self.square) = (vector, vector.square());
        Ok(())
    }

    pub(crate) fn vector(&self) -> Vector<'a> {
        self.vector
    }

    pub(crate) fn unit_scale(&self) -> f64 {
        unit_scale(self.square)
    }

    /// The same bits as [`cosine`](super::cosine), or if both vectors are finite as [`dot`](super::dot).
    /// The sums have the same order as theirs.
    #[inline(always)] // Rows are so short that a call would add a sixth to the time.
    pub(crate) fn score(&self, metric: Metric, row: Vector) -> f32 {
        let mask = self.buckets.len() - 1;
        let buckets = &self.buckets[..=mask];
        let (mut product, mut square) = (0.0, 0.0);
        for (column, value) in row.iter() {
            let (bucket, value) = (buckets[column as usize & mask], f64::from(value));
            square += value * value;
            if bucket.value.is_nan() {
                product += f64::from(self.search(column)) * value;
            } else if bucket.column == column {
                product += f64::from(bucket.value) * value;
            }
        }
        match metric {
            Metric::Cosine => cosine_of_sums(product, self.square, square),
            _ => product as f32,
        }
    }

    #[inline]
    fn search(&self, column: u32) -> f32 {
        (self.vector.columns.binary_search(&column)).map_or(0.0, |entry| self.vector.values[entry])
    }

    fn bucket(&mut self, column: u32) -> &mut Bucket {
        let mask = self.buckets.len() - 1;
        &mut self.buckets[column as usize & mask]
    }
}
