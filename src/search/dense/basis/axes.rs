//! Principal axes: orthonormal vectors, of which the first hold most of the rows' variance.
//!
//! Search is exact with any axes, because their distance from orthonormal is measured and widens the
//! bounds. So two rounds of subspace iteration are enough, and no eigen-solver is needed.

use super::Poll;
use crate::exec::runs;
use crate::kernel::codes::{LEVEL_DIMS, Record};
use crate::matrix::transpose;
use crate::search::dense::tuning::{LEAST_KEPT_VARIANCE, LEAST_LEADING_VARIANCE, LEAST_LIKENESS};
use crate::{Context, Error, Rows, memory};

const UNIT_ROUNDOFF: f32 = f32::EPSILON / 2.0;
/// Added to the diagonal of a matrix of norm 1. Its rows then stay independent though the sample
/// does not span every dimension.
const SHIFT: f32 = 1e-5;
/// Axes that are further than this from orthonormal are not used.
const MOST_DISTORTION: f32 = 0.01;

pub struct Axes {
    /// One axis after another.
    pub values: Vec<f32>,
    /// Against exactly orthonormal axes, these change the dot product of two vectors' coordinates by
    /// at most this share of the product of the vectors' norms.
    pub distortion: f32,
    /// For each axis, the share of the rows' variance that lies along it and the axes before it.
    pub shares: Vec<f32>,
}

impl Axes {
    /// The `count` leading axes of the centred `sample`, with the shares that they hold in the centred
    /// `test` rows. None if they came out too far from orthonormal.
    pub fn fit(
        [sample, test]: [Rows; 2],
        count: usize,
        context: Context,
        poll: Poll,
    ) -> Result<Option<Self>, Error> {
        let dim = sample.dim();
        let mut values = if count == dim {
            all_axes(sample, context, poll)?
        } else {
            // The covariance of wide rows would cost too much, so it is formed only within a subspace.
            let span = leading_subspace(sample, count, context, poll)?;
            let span = Rows::new(&span, dim)?;
            let within = all_axes(context.dot_matrix(sample, span)?.as_rows()?, context, poll)?;
            combine(Rows::new(&within, count)?, span, context)?
        };
        // A second time, to remove what rounding left the first time.
        orthonormalise(&mut values, dim, context)?;
        poll()?;

        let axes = Rows::new(&values, dim)?;
        let mut variances = vec![0.0; count];
        for row in context.dot_matrix(test, axes)?.as_rows()? {
            variances.iter_mut().zip(row).for_each(|(sum, value)| *sum += value * value);
        }
        let total: f32 = test.iter().map(|row| context.backend.dot(row, row)).sum();
        let shares = variances.iter().scan(0.0, |share, variance| {
            *share += variance / total;
            Some(*share)
        });
        let (shares, distortion) = (shares.collect(), distortion(axes, context)?);
        Ok((distortion <= MOST_DISTORTION).then_some(Self { values, distortion, shares }))
    }

    /// Whether they hold enough of the variance of rows of `dim` values to be worth using.
    pub fn hold_enough_variance(&self, dim: usize) -> bool {
        let share = |axes: usize| self.shares[axes.min(self.shares.len()) - 1];
        share(dim / 3) >= LEAST_LEADING_VARIANCE && share(dim) >= LEAST_KEPT_VARIANCE
    }

    /// The share of the rows' variance that lies outside all the axes.
    pub fn lost_variance(&self) -> f32 {
        self.shares.last().map_or(0.0, |kept| (1.0 - kept).max(0.0))
    }

    /// Whether `query` lies along the first two levels to nearly the degree that the rows do. If not, it
    /// is no nearer to one cluster than to another, and few rows are ruled out early.
    pub fn is_like_the_rows(&self, query: Record) -> bool {
        let squares = query.levels[0].squares + query.levels[1].squares;
        let whole = squares + query.levels[1].margin.powi(2);
        squares >= LEAST_LIKENESS * self.shares[2 * LEVEL_DIMS - 1] * whole
    }
}

/// As many axes as `sample` has dimensions.
fn all_axes(sample: Rows, context: Context, poll: Poll) -> Result<Vec<f32>, Error> {
    let dim = sample.dim();
    let square_of = |rows: Rows| {
        let mut square = context.dot_matrix(rows, rows)?.into_vec();
        let trace: f32 = square.iter().step_by(dim + 1).sum();
        square.iter_mut().for_each(|value| *value /= trace);
        poll().map(|()| square)
    };
    let covariance = square_of(Rows::new(&transposed(sample, context)?, sample.len())?)?;
    let mut squared = square_of(Rows::new(&covariance, dim)?)?;
    squared.iter_mut().step_by(dim + 1).for_each(|value| *value += SHIFT);

    let mut axes = memory::copy(&squared)?;
    orthonormalise(&mut axes, dim, context)?;
    poll()?;
    axes = context.dot_matrix(Rows::new(&axes, dim)?, Rows::new(&squared, dim)?)?.into_vec();
    orthonormalise(&mut axes, dim, context)?;
    poll().map(|()| axes)
}

/// `count` orthonormal vectors that span most of the variance: the first rows of `sample`, multiplied
/// by its covariance.
fn leading_subspace(
    sample: Rows,
    count: usize,
    context: Context,
    poll: Poll,
) -> Result<Vec<f32>, Error> {
    let dim = sample.dim();
    let overlaps = context.dot_matrix(sample.slice(0..count), sample)?;
    poll()?;
    let mut span = combine(overlaps.as_rows()?, sample, context)?;
    let shift = SHIFT * context.backend.norm(&span);
    span.iter_mut().step_by(dim + 1).for_each(|value| *value += shift);
    for _ in 0..2 {
        poll()?;
        orthonormalise(&mut span, dim, context)?;
    }
    Ok(span)
}

/// For each row of `weights`, that weighted sum of `vectors`.
fn combine(weights: Rows, vectors: Rows, context: Context) -> Result<Vec<f32>, Error> {
    let columns = transposed(vectors, context)?;
    Ok(context.dot_matrix(weights, Rows::new(&columns, vectors.len())?)?.into_vec())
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
    let projections = combine(overlaps.as_rows()?, first, context)?;
    second.iter_mut().zip(projections).for_each(|(value, along)| *value -= along);
    orthonormalise(second, dim, context)
}

/// A bound on what rotating does to a dot product, with the rounding of the rotation itself.
pub(super) fn distortion(axes: Rows, context: Context) -> Result<f32, Error> {
    let (count, backend) = (axes.len(), context.backend);
    let workers = context.workers_for_pairs(count * count / 2, axes.dim());
    // The pair kernel has a far smaller error bound than a matrix product.
    let squares = workers.map(runs(count, 16), |run| {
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
    let rounding = (40.0 * count as f32 + 2.0 * 370.0 * (count as f32).sqrt()) * UNIT_ROUNDOFF;
    Ok((measured + rounding) * (1.0 + 4.0 * MOST_DISTORTION))
}

fn transposed(rows: Rows, context: Context) -> Result<Vec<f32>, Error> {
    let (mut values, from) = (memory::zeros(rows.dim(), rows.len())?, Vec::from_iter(rows));
    let mut columns = Vec::from_iter(values.chunks_exact_mut(rows.len()));
    let workers = context.workers(rows.len() * rows.dim());
    workers.split(&mut columns, 1, |first, columns| transpose(&from, first, columns))?;
    Ok(values)
}
