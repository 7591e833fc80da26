//! The cosines of all rows against all rows, as a dense matrix.

use std::iter::repeat;

use super::postings::{FEW_QUERIES, MAX_ENTRIES, MAX_ROWS, Postings};
use super::query::Query;
use super::{Rows, Vector};
use crate::exec::runs;
use crate::{Context, Error, Metric, memory};

/// About how many cosines make one task.
const TASK: usize = 1 << 14;

/// The cosine of every row of `a` with every row of `b`, as a dense matrix of `a.len()` rows.
///
/// With the same rows on both sides the result is exactly symmetric, with 1 on the diagonal for
/// non-zero rows. A row that holds NaN or infinity gives a row or column of NaN.
///
/// ```
/// use cosimd::sparse::{Rows, cosine_matrix};
///
/// let rows = Rows::new(&[0, 2, 3], &[0, 8, 8], &[3.0, 4.0, 1.0], 9)?;
/// assert_eq!(cosine_matrix(rows, rows)?.as_slice(), [1.0, 0.8, 0.8, 1.0]);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn cosine_matrix(a: Rows, b: Rows) -> Result<crate::Matrix, Error> {
    Error::check_dimensions(a.dim, b.dim)?;
    crate::Matrix::filled(a.len(), b.len(), |out| cosine_matrix_into(a, b, out))
}

/// [`cosine_matrix`], written row by row into a buffer of exactly `a.len() * b.len()` values.
///
/// ```
/// use cosimd::sparse::{Rows, cosine_matrix_into};
///
/// let rows = Rows::new(&[0, 2, 3], &[0, 8, 8], &[3.0, 4.0, 1.0], 9)?;
/// let mut out = [0.0; 2];
/// cosine_matrix_into(rows.slice(0..1), rows, &mut out)?;
/// assert_eq!(out, [1.0, 0.8]);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn cosine_matrix_into(a: Rows, b: Rows, out: &mut [f32]) -> Result<(), Error> {
    cosine_matrix_into_with(a, b, out, Context::new())
}

/// [`cosine_matrix_into`] in `context`.
///
/// ```
/// let (rows, mut out) = (cosimd::sparse::Rows::new(&[0, 1], &[8], &[3.0], 9)?, [0.0]);
/// cosimd::sparse::cosine_matrix_into_with(rows, rows, &mut out, cosimd::Context::new().max_threads(2))?;
/// assert_eq!(out, [1.0]);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn cosine_matrix_into_with(
    a: Rows,
    b: Rows,
    out: &mut [f32],
    context: Context,
) -> Result<(), Error> {
    Error::check_dimensions(a.dim, b.dim)?;
    Error::check_buffer(out, a.len(), b.len())?;
    if out.is_empty() {
        Ok(())
    } else if a.len() <= FEW_QUERIES {
        one_against_all(a, b, out, context)
    } else if b.len() == 1 {
        one_against_all(b, a, out, context)
    } else {
        through_postings(a, b, out, context)
    }
}

fn one_against_all(a: Rows, b: Rows, out: &mut [f32], context: Context) -> Result<(), Error> {
    let mut queries: [Query; FEW_QUERIES] = Default::default();
    for (query, row) in queries.iter_mut().zip(a.iter()) {
        query.set(row, a.dim)?;
    }
    let (workers, tracker) = (context.workers(2 * b.entries()), context.tracker(out.len()));
    let step = workers.chunk_len(b.len());
    let tasks = (queries.iter().zip(out.chunks_mut(b.len())))
        .flat_map(|(query, out)| repeat(query).zip(runs(b.len(), step)).zip(out.chunks_mut(step)));
    workers.for_each(tasks, |((query, rows), out)| {
        b.slice(rows)
            .iter()
            .zip(&mut *out)
            .for_each(|(row, out)| *out = query.score(Metric::Cosine, row));
        tracker.advance(out.len())
    })
}

fn through_postings(a: Rows, b: Rows, out: &mut [f32], context: Context) -> Result<(), Error> {
    let workers = context.workers(out.len() + 8 * (a.entries() + b.entries()));
    let tracker = context.tracker(out.len());
    let transpose = |piece| tracker.check().and_then(|()| Transposed::new(piece));
    let parts = workers.map(b.pieces(MAX_ROWS, MAX_ENTRIES), transpose)?;
    let step = (TASK / b.len()).min(a.len() / (4 * workers.count())).max(1);
    let tasks = out.chunks_mut(step * b.len()).zip((0..).step_by(step));
    let fill = |sums: &mut Vec<f64>, (out, first): (&mut [f32], usize)| {
        for (out, row) in out.chunks_mut(b.len()).zip(first..) {
            parts.iter().for_each(|part| part.write_cosines(a.row(row), sums, out));
        }
        tracker.advance(out.len())
    };
    workers.fold(tasks, || memory::zeros(b.len().min(MAX_ROWS), 1), fill).map(drop)
}

/// Consecutive rows of the right-hand side, transposed.
pub(super) struct Transposed {
    pub(super) first: usize,
    pub(super) postings: Postings,
    /// What scales each row to length 1.
    pub(super) scales: Vec<f64>,
}

impl Transposed {
    pub(super) fn new((first, rows): (usize, Rows)) -> Result<Self, Error> {
        Ok(Self {
            first,
            postings: Postings::new(rows, |_, value| value)?,
            scales: rows.unit_scales()?,
        })
    }

    /// Adds the dot product of `vector` with each of these rows to its sum.
    #[inline]
    pub(super) fn add_products(&self, vector: Vector, sums: &mut [f64]) {
        for (column, value) in vector.iter() {
            let list = self.postings.list(self.postings.term(column));
            list.add_to(sums, 0..self.scales.len(), value.into());
        }
    }

    /// Fills these rows' part of a row of the result. `sums` is all zeros before and after.
    fn write_cosines(&self, vector: Vector, sums: &mut [f64], out: &mut [f32]) {
        self.add_products(vector, sums);
        let scale = vector.unit_scale();
        for ((out, sum), &row_scale) in out[self.first..].iter_mut().zip(sums).zip(&self.scales) {
            *out = cosine_of_sum(sum, scale, row_scale);
        }
    }
}

/// The cosine for a dot product and the scales of its two rows. It leaves the sum at zero.
#[inline]
pub(super) fn cosine_of_sum(sum: &mut f64, scale: f64, row_scale: f64) -> f32 {
    ((std::mem::take(sum) * (scale * row_scale)) as f32).clamp(-1.0, 1.0)
}
