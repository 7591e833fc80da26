//! A sample of an index's rows, from which a basis is fitted.

use super::Encoder;
use super::encoder::LARGEST_NORM;
use crate::kernel::ordered::kth_greatest;
use crate::search::dense::tuning::CENTRE_SAMPLE;
use crate::{Element, Error, Metric, Rows, memory};

/// Rows whose norm is more than this many times the median are left out. One of them could
/// otherwise pull the centre and the axes away from all the others.
const OUTLIER: f32 = 3.0;
/// The rows that a sample holds if it is only for a centre.
const HELD_FOR_CENTRE: usize = 16;

/// Rows as the metric sees them, less their mean.
pub struct Sample {
    pub(super) values: Vec<f32>,
    pub mean: Vec<f32>,
    /// The rows' mean squared distance from the mean.
    pub variance: f32,
    /// The median norm of the rows that are not zero.
    pub typical_norm: f32,
}

impl Sample {
    /// At most `size` of `count` rows, spread over all of them. Rows that are zero or not finite are
    /// left out, so it may be empty.
    pub fn draw<'r, T: Element>(
        encoder: Encoder,
        count: usize,
        row: &dyn Fn(usize) -> &'r [T],
        size: usize,
    ) -> Result<Self, Error> {
        Self::draw_holding(encoder, count, row, size, size)
    }

    /// A sample with a good mean, which holds only a few of its rows.
    pub fn for_centre<'r, T: Element>(
        encoder: Encoder,
        count: usize,
        row: &dyn Fn(usize) -> &'r [T],
    ) -> Result<Self, Error> {
        Self::draw_holding(encoder, count, row, CENTRE_SAMPLE, HELD_FOR_CENTRE)
    }

    fn draw_holding<'r, T: Element>(
        Encoder { dim, backend, metric, .. }: Encoder,
        count: usize,
        row: &dyn Fn(usize) -> &'r [T],
        size: usize,
        held: usize,
    ) -> Result<Self, Error> {
        let (size, is_cosine) = (size.min(count), metric == Metric::Cosine);
        // One from each of `size` equal runs, at an irregular point, in case the rows are periodic.
        let start = |run: usize| (run as u64 * count as u64 / size as u64) as usize;
        let jitter = |run: usize| (run as u32).wrapping_mul(0x9e37_79b9) as usize >> 8;
        let picked =
            (0..size).map(|run| row(start(run) + jitter(run) % (start(run + 1) - start(run))));
        let measured = picked.map(|row| (row, backend.norm(row))).filter(|&(_, norm)| norm > 0.0);
        let measured = measured.map(|(row, norm)| (row, if is_cosine { 1.0 } else { norm }));
        let mut rows = Vec::from_iter(measured.filter(|&(_, norm)| norm < LARGEST_NORM));
        let mut norms = Vec::from_iter(rows.iter().map(|&(_, norm)| norm));
        let typical_norm =
            if rows.is_empty() { 1.0 } else { kth_greatest(&mut norms, rows.len().div_ceil(2)) };
        rows.retain(|&(_, norm)| norm <= OUTLIER * typical_norm);

        let mut values = memory::with_capacity(held.min(rows.len()) * dim)?;
        let (mut mean, mut widened) = (vec![0.0; dim], vec![0.0; dim]);
        for (number, (row, _)) in rows.iter().enumerate() {
            backend.kernels().widen(row, is_cosine, &mut widened);
            mean.iter_mut().zip(&widened).for_each(|(sum, value)| *sum += value);
            if number.is_multiple_of(rows.len().div_ceil(held)) {
                values.extend_from_slice(&widened);
            }
        }
        mean.iter_mut().for_each(|sum| *sum /= rows.len().max(1) as f32);
        for row in values.chunks_exact_mut(dim) {
            row.iter_mut().zip(&mean).for_each(|(value, mean)| *value -= mean);
        }
        let variance = backend.dot(&values, &values) / (values.len() / dim).max(1) as f32;
        Ok(Self { values, mean, variance, typical_norm })
    }

    pub fn rows(&self) -> Rows<'_> {
        Rows::new(&self.values, self.mean.len()).expect("the rows are whole")
    }
}
