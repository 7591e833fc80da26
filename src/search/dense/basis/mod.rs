//! The coordinates in which vectors are encoded. Any basis gives right results; one that fits the
//! rows gives tight bounds after few levels.

mod axes;
#[cfg(test)]
mod bound_tests;
mod encoder;
mod records;
mod sample;

pub use self::axes::Axes;
pub use self::encoder::{Encoder, Role};
pub use self::records::{Records, interleave};
use self::sample::Sampler;
use super::storage::RowSource;
use super::tuning::*;
use crate::kernel::codes::{LEVEL_DIMS, Order, Record, Shape};
use crate::kernel::ordered::kth_greatest;
use crate::{Context, Error};

/// Fails if the call has been cancelled.
pub type Poll<'a> = &'a (dyn Fn() -> Result<(), Error> + Sync);

/// A centre, and perhaps axes.
pub struct Basis {
    pub centre: Vec<f32>,
    pub axes: Option<Axes>,
    /// The norm of a typical row. Queries for dot products are scaled to about this.
    pub typical_norm: f32,
    /// A typical row's step, as a share of its distance from the centre.
    #[cfg_attr(not(feature = "files"), expect(dead_code, reason = "it is kept to be saved"))]
    pub relative_step: f32,
    /// For each level, the weights of a vector's squared norm and squared error in its margin.
    weights: Vec<[f32; 2]>,
}

impl Basis {
    pub fn new(
        centre: Vec<f32>,
        axes: Option<Axes>,
        typical_norm: f32,
        relative_step: f32,
    ) -> Self {
        let mut basis = Self { centre, axes, typical_norm, relative_step, weights: Vec::new() };
        let codes = basis.codes();
        let weights = (1..=codes.div_ceil(LEVEL_DIMS)).map(|levels| {
            // Any positive ratio gives a bound, and the vectors' own ratio of error to norm the best.
            let ratio = relative_step * (codes.min(levels * LEVEL_DIMS) as f32 / 12.0).sqrt();
            [ratio, 1.0 + 1.0 / ratio]
        });
        basis.weights = weights.collect();
        basis
    }

    /// A basis for the rows at `positions`. It has axes if `tries_axes` and they pay.
    pub fn fit(
        encoder: Encoder,
        (rows, positions): (&dyn RowSource, &[usize]),
        tries_axes: bool,
        context: Context,
        poll: Poll,
    ) -> Result<Self, Error> {
        let sampler = Sampler::new(encoder, rows, positions)?;
        let test = sampler.draw(if tries_axes { TEST_SAMPLE } else { STEP_SAMPLE }, context)?;
        let mut axes = None;
        if tries_axes && test.effective_dims(context)? < MOST_EFFECTIVE_DIMS {
            let sample = sampler.draw(AXES_SAMPLE, context)?;
            axes = Axes::fit([sample.rows(), test.rows()], axis_count(encoder.dim), context, poll)?;
        }
        let axes = axes.filter(|axes| axes.hold_enough_variance(encoder.dim));
        let few = test.rows().slice(0..test.rows().len().min(STEP_SAMPLE));
        let step = encoder.relative_step(axes.as_ref(), few)?;
        Ok(Self::new(sampler.mean, axes, sampler.typical_norm, step))
    }

    /// Whether it is of the same kind as `other`, and bounds the rows at `positions` nearly as tightly.
    pub fn is_as_good_as(
        &self,
        other: &Self,
        encoder: Encoder,
        (rows, positions): (&dyn RowSource, &[usize]),
    ) -> Result<bool, Error> {
        let positions = sample::spread(positions, STEP_SAMPLE);
        let margin = |basis: &Self| {
            let records = encoder.encode_rows(basis, Role::Row, rows, &positions)?;
            let early = |record: Record| record.levels[record.levels.len() / 3].margin;
            let mut margins = Vec::from_iter(records.iter().map(early));
            Ok::<_, Error>(kth_greatest(&mut margins, positions.len().div_ceil(2)))
        };
        Ok(self.axes.is_some() == other.axes.is_some()
            && margin(self)? <= BASIS_TOLERANCE * margin(other)?)
    }

    /// The codes of a vector: one for each axis, or else for each dimension.
    pub fn codes(&self) -> usize {
        let dim = self.centre.len();
        self.axes.as_ref().map_or(dim, |axes| axes.values.len() / dim)
    }

    pub fn levels(&self) -> usize {
        self.weights.len()
    }

    /// The levels that are enough for so many `queries` with `k` hits, if they are like the rows.
    pub fn levels_for(&self, queries: usize, k: usize) -> usize {
        let leading = self.axes.as_ref().map(|axes| {
            1 + (axes.shares.partition_point(|&share| share < QUERY_VARIANCE) / LEVEL_DIMS).max(1)
        });
        self.levels().min(leading.map_or(usize::MAX, |leading| query_levels(leading, queries, k)))
    }

    /// Whether it has axes, and `query` lies along them as the rows do.
    pub fn is_like_the_rows(&self, query: Record) -> bool {
        self.axes.as_ref().is_some_and(|axes| axes.is_like_the_rows(query))
    }

    /// The rows in a full cluster.
    pub fn cluster_rows(&self) -> usize {
        if self.axes.is_some() { CLUSTER_ROWS } else { chunk_rows(self.codes()) }
    }

    /// The shape of the codes of `rows` rows.
    pub fn shape(&self, rows: usize) -> Shape {
        let order = if self.axes.is_some() { Order::ByLevel } else { Order::ByBand };
        Shape::new(rows, self.codes(), order)
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let axes = self.axes.as_ref().map_or(0, |axes| size_of_val(&axes.values[..]));
        size_of::<Self>() + size_of_val(&self.centre[..]) + size_of_val(&self.weights[..]) + axes
    }
}
