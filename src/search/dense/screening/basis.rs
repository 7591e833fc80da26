//! The coordinates in which vectors are encoded.

use super::{Axes, Encoder, Sample};
use crate::kernel::codes::{LEVEL_DIMS, Order, Shape};
use crate::search::dense::tuning::{AXES_CENTRE_TOLERANCE, CENTRE_TOLERANCE};
use crate::{Backend, Error};

/// A centre, and perhaps axes. Any basis gives right results; one that fits the rows gives tight
/// bounds after few levels.
pub struct Basis {
    pub centre: Vec<f32>,
    pub axes: Option<Axes>,
    /// The norm of a typical row. Queries for dot products are scaled to about this.
    pub typical_norm: f32,
    /// A typical row's step, as a share of its distance from the centre.
    pub relative_step: f32,
    /// For each level, the weights of a vector's squared norm and squared error in its margin.
    pub(super) weights: Vec<[f32; 2]>,
}

impl Basis {
    pub fn new(
        centre: Vec<f32>,
        axes: Option<Axes>,
        typical_norm: f32,
        relative_step: f32,
    ) -> Self {
        let dim = centre.len();
        let weights = (1..=dim.div_ceil(LEVEL_DIMS)).map(|levels| {
            // Any positive ratio gives a bound, and the vectors' own ratio of error to norm the best.
            let ratio = relative_step * (dim.min(levels * LEVEL_DIMS) as f32 / 12.0).sqrt();
            [ratio, 1.0 + 1.0 / ratio]
        });
        Self { centre, axes, typical_norm, relative_step, weights: weights.collect() }
    }

    /// The basis about the mean of `sample`.
    pub fn fit(encoder: Encoder, sample: &Sample, axes: Option<Axes>) -> Result<Self, Error> {
        let rows = &sample.values[..sample.values.len().min(16 * encoder.dim)];
        let step = encoder.relative_step(axes.as_ref(), rows)?;
        Ok(Self::new(sample.mean.clone(), axes, sample.typical_norm, step))
    }

    /// Whether the centre is nearly as good for the rows of `sample` as their own mean.
    pub fn is_centred_on(&self, sample: &Sample, backend: Backend) -> bool {
        let share = if self.axes.is_some() { AXES_CENTRE_TOLERANCE } else { CENTRE_TOLERANCE };
        let tolerance = share * sample.variance + 1e-6 * sample.typical_norm.powi(2);
        backend.squared_euclidean(&self.centre, &sample.mean) <= tolerance
    }

    /// The shape of the codes of `rows` rows.
    pub fn shape(&self, rows: usize) -> Shape {
        let order = if self.axes.is_some() { Order::ByLevel } else { Order::ByBand };
        Shape::new(rows, self.centre.len(), order)
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let axes = self.axes.as_ref().map_or(0, |axes| size_of_val(&axes.values[..]));
        size_of::<Self>() + size_of_val(&self.centre[..]) + size_of_val(&self.weights[..]) + axes
    }
}
