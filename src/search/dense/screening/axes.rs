//! Principal axes: an orthonormal basis whose first vectors hold most of the rows' variance.
//!
//! Search is exact with any axes, because their distance from orthonormal is measured and widens the
//! bounds. So two rounds of subspace iteration are enough, and no eigen-solver is needed.

use super::Sample;
use crate::exec::runs;
use crate::kernel::codes::LEVEL_DIMS;
use crate::{Backend, Context, Error, Rows, memory};

const UNIT_ROUNDOFF: f32 = f32::EPSILON / 2.0;
/// Added to the diagonal of the squared covariance, whose trace is 1. The axes then stay
/// independent though the sample does not span every dimension.
const SHIFT: f32 = 1e-5;
/// Axes that are further than this from orthonormal are not used.
const MOST_DISTORTION: f32 = 0.01;

pub struct Axes {
    /// One axis after another.
    pub values: Vec<f32>,
    /// Rotating two vectors changes their dot product by at most this share of their norms' product.
    pub distortion: f32,
}

impl Axes {
    /// The axes of `sample`, unless they came out too far from orthonormal. `poll` can cancel.
    pub fn fit(
        sample: &Sample,
        context: Context,
        poll: &dyn Fn() -> Result<(), Error>,
    ) -> Result<Option<Self>, Error> {
        let (rows, dim) = (sample.rows(), sample.mean.len());
        let square_of = |rows: Rows| {
            let mut square = context.dot_matrix(rows, rows)?.into_vec();
            let trace: f32 = square.iter().step_by(dim + 1).sum();
            square.iter_mut().for_each(|value| *value /= trace);
            poll().map(|()| square)
        };
        let covariance = square_of(Rows::new(&transposed(rows)?, rows.len())?)?;
        let mut squared = square_of(Rows::new(&covariance, dim)?)?;
        squared.iter_mut().step_by(dim + 1).for_each(|value| *value += SHIFT);

        let mut values = memory::copy(&squared)?;
        orthonormalise(&mut values, dim, context)?;
        poll()?;
        values =
            context.dot_matrix(Rows::new(&values, dim)?, Rows::new(&squared, dim)?)?.into_vec();
        // The second time removes what rounding left the first time.
        for _ in 0..2 {
            orthonormalise(&mut values, dim, context)?;
            poll()?;
        }
        values.chunks_exact_mut(LEVEL_DIMS * dim).for_each(|level| mix(level, dim));
        let distortion = distortion(Rows::new(&values, dim)?, context)?;
        Ok((distortion <= MOST_DISTORTION).then_some(Self { values, distortion }))
    }

    /// The share of the variance of `sample` that lies along the first third of the axes.
    pub fn leading_variance(&self, sample: &Sample, backend: Backend) -> Result<f32, Error> {
        let rows = sample.rows();
        let leading = Rows::new(&self.values, rows.dim())?.slice(0..rows.dim() / 3);
        let coordinates = backend.single_threaded().dot_matrix(rows, leading)?.into_vec();
        Ok(backend.dot(&coordinates, &coordinates) / (sample.variance * rows.len() as f32))
    }

    /// The number of dimensions that the rows would fill if all had equal variance, as a share of
    /// all. Pairs of rows give it with no axes: it is the reciprocal of their mean squared cosine.
    pub fn effective_dims(sample: &Sample, backend: Backend) -> Result<f32, Error> {
        let (rows, half) = (sample.rows(), sample.rows().len() / 2);
        let (a, b) = (rows.slice(0..half), rows.slice(half..rows.len()));
        let cosines = backend.single_threaded().cosine_matrix(a, b)?.into_vec();
        Ok(cosines.len() as f32 / backend.dot(&cosines, &cosines) / rows.dim() as f32)
    }
}

/// Gram-Schmidt by halves, so that nearly all its work is in matrix products.
fn orthonormalise(vectors: &mut [f32], dim: usize, context: Context) -> Result<(), Error> {
    if vectors.len() == dim {
        context.backend.normalize(vectors);
        return Ok(());
    }
    let (first, second) = vectors.split_at_mut(vectors.len() / dim / 2 * dim);
    orthonormalise(first, dim, context)?;
    let first = Rows::new(first, dim)?;
    let overlaps = context.dot_matrix(Rows::new(second, dim)?, first)?;
    let projections =
        context.dot_matrix(overlaps.as_rows()?, Rows::new(&transposed(first)?, first.len())?)?;
    second.iter_mut().zip(projections.as_slice()).for_each(|(value, along)| *value -= along);
    orthonormalise(second, dim, context)
}

/// Rotates the axes of one level by a Hadamard matrix. Each then has the same variance, so that one
/// step suits all their codes.
fn mix(level: &mut [f32], dim: usize) {
    for stride in (0..LEVEL_DIMS.ilog2()).map(|round| dim << round) {
        for pair in level.chunks_exact_mut(2 * stride) {
            let (left, right) = pair.split_at_mut(stride);
            left.iter_mut().zip(right).for_each(|(a, b)| (*a, *b) = (*a + *b, *a - *b));
        }
    }
    level.iter_mut().for_each(|value| *value /= (LEVEL_DIMS as f32).sqrt());
}

/// A bound on what rotating does to a dot product, with the rounding of the rotation itself.
pub(super) fn distortion(axes: Rows, context: Context) -> Result<f32, Error> {
    let (dim, backend) = (axes.dim(), context.backend);
    // The pair kernel has a far smaller error bound than a matrix product.
    let squares = context.workers_for_pairs(dim * dim / 2, dim).map(runs(dim, 16), |run| {
        let (mut squares, block) = (0.0, axes.slice(run.clone()));
        for (i, axis) in axes.iter().enumerate().take(run.end) {
            for (j, other) in run.clone().zip(block.iter()).filter(|&(j, _)| j >= i) {
                let error = backend.dot(axis, other) - f32::from(i == j);
                squares += if i == j { 1.0 } else { 2.0 } * f64::from(error).powi(2);
            }
        }
        Ok(squares)
    })?;
    let measured = squares.iter().sum::<f64>().sqrt() as f32;
    let rounding = (40.0 * dim as f32 + 2.0 * 370.0 * (dim as f32).sqrt()) * UNIT_ROUNDOFF;
    Ok((measured + rounding) * (1.0 + 4.0 * MOST_DISTORTION))
}

fn transposed(rows: Rows) -> Result<Vec<f32>, Error> {
    let mut columns = memory::zeros(rows.dim(), rows.len())?;
    // A cache line of each column at a time.
    for run in runs(rows.len(), 16) {
        let block = Vec::from_iter(rows.slice(run.clone()).iter());
        for (at, column) in columns.chunks_exact_mut(rows.len()).enumerate() {
            column[run.clone()].iter_mut().zip(&block).for_each(|(out, row)| *out = row[at]);
        }
    }
    Ok(columns)
}
