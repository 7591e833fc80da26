//! One result for each row, with the bits of its pair function. On one thread, nothing here
//! allocates.

use bytemuck::{cast_slice, cast_slice_mut};

use crate::exec::Workers;
use crate::kernel::value::{Kind, Value};
use crate::rows::Source;
use crate::{Backend, Candidates, Context, Element, Error, Rows};

on_context! {
    /// Writes the [`cosine`](crate::cosine) of `query` with each of `rows` to `out`.
    ///
    /// # Errors
    /// If a row is missing or differs from `query` in length, or `out` is not one value for each row.
    ///
    /// ```
    /// let mut scores = [0.0; 2];
    /// cosimd::cosines_into(&[1.0, 0.0], &[vec![3.0, 4.0], vec![4.0, 3.0]], &mut scores)?;
    /// assert_eq!(scores, [0.6, 0.8]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn cosines_into<T>(self, query: &[T], rows: impl Candidates<T>, out: &mut [f32]) -> Result<(), Error> {
        let kernels = self.backend.kernels();
        self.one_against_many(query, rows, out, |query, rows, out| kernels.cosines(query, rows, out))
    }

    /// Writes the [`cosine`](crate::cosine) of row `i` of `a` with row `i` of `b` to `out[i]`.
    ///
    /// # Errors
    /// If the sets differ in shape, or `out` is not one value for each row.
    ///
    /// ```
    /// let a = cosimd::Rows::new(&[1.0, 0.0, 0.0, 1.0], 2)?;
    /// let b = cosimd::Rows::new(&[3.0, 4.0, 3.0, 4.0], 2)?;
    /// let mut scores = [0.0; 2];
    /// cosimd::paired_cosines_into(a, b, &mut scores)?;
    /// assert_eq!(scores, [0.6, 0.8]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn paired_cosines_into<T>(self, a: Rows<T>, b: Rows<T>, out: &mut [f32]) -> Result<(), Error> {
        Error::check_dimensions(a.dim(), b.dim())?;
        if a.len() != b.len() {
            return Err(Error::RowCountMismatch { left: a.len(), right: b.len() });
        }
        self.fill(a, out, |row| self.backend.cosine(a.row(row), b.row(row)))
    }

    /// Writes the [`norm`](crate::norm) of each row to `out`.
    ///
    /// # Errors
    /// If `out` is not one value for each row.
    ///
    /// ```
    /// let mut norms = [0.0; 2];
    /// cosimd::norms_into(cosimd::Rows::new(&[3.0, 4.0, 0.0, 2.0], 2)?, &mut norms)?;
    /// assert_eq!(norms, [5.0, 2.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn norms_into<T>(self, rows: Rows<T>, out: &mut [f32]) -> Result<(), Error> {
        self.fill(rows, out, |row| self.backend.norm(rows.row(row)))
    }

    /// [`normalize`](crate::normalize)s each row of `dim` values in place.
    ///
    /// # Errors
    /// As [`Rows::new`].
    ///
    /// ```
    /// let mut values = [2.0, 0.0, 0.0, -4.0];
    /// cosimd::normalize_rows(&mut values, 2)?;
    /// assert_eq!(values, [1.0, 0.0, 0.0, -1.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn normalize_rows(self, values: &mut [f32], dim: usize) -> Result<(), Error> {
        self.workers_for_pairs(Rows::new(values, dim)?.len(), dim).split(values, dim, |_, rows| {
            rows.chunks_exact_mut(dim).for_each(|row| self.backend.normalize(row));
        })
    }
}

/// Roughly the nanoseconds that a pair function takes.
pub fn pair_cost(dim: usize) -> usize {
    5 + dim / 12
}

/// Fills `out` by calling `kernel` on `query` and the rows from `first` on, many at a time, so that
/// it can prefetch them.
pub fn score_rows<T: Value, S>(
    backend: Backend,
    query: &[T],
    rows: &impl Source<T>,
    first: usize,
    out: &mut [S],
    kernel: impl Fn(&[T], &[&[T]], &mut [S]),
) {
    const BATCH: usize = 128;
    /// This many rows repay a copy of the query at the alignment that the kernels load fastest.
    const WORTH_ALIGNING: usize = 32;
    #[repr(align(64))]
    struct Aligned([u64; 1024]);

    let (mut aligned, mut query) = (None, query);
    // A short query is read from few lines, wherever it starts.
    let suits_buffer = (512..=size_of::<Aligned>() - 64).contains(&size_of_val(query));
    if out.len() >= WORTH_ALIGNING && suits_buffer {
        let row = |n| cast_slice(rows.at(first + n));
        let offset = match T::KIND {
            Kind::F32 => backend.float_kernels().best_query_offset(row(0), row(1)),
            _ => 0,
        };
        if query.as_ptr().addr() % 64 != offset {
            let buffer: &mut [T] = cast_slice_mut(&mut aligned.insert(Aligned([0; _])).0);
            let copy = &mut buffer[offset / size_of::<T>()..][..query.len()];
            copy.copy_from_slice(query);
            query = copy;
        }
    }
    let mut batch = [&[][..]; BATCH];
    for (out, first) in out.chunks_mut(BATCH).zip((first..).step_by(BATCH)) {
        let batch = &mut batch[..out.len()];
        batch.iter_mut().zip(first..).for_each(|(row, index)| *row = rows.at(index));
        kernel(query, batch, out);
    }
}

impl<'a> Context<'a> {
    /// The threads that are worth using for `pairs` calls of a pair function.
    pub(crate) fn workers_for_pairs(self, pairs: usize, dim: usize) -> Workers<'a> {
        self.workers(pairs.saturating_mul(pair_cost(dim)))
    }

    /// Checks the shapes, and has `kernel` score `rows` against `query` on the threads that pay.
    pub(crate) fn one_against_many<T: Value, S: Send>(
        self,
        query: &[T],
        rows: impl Source<T>,
        out: &mut [S],
        kernel: impl Fn(&[T], &[&[T]], &mut [S]) + Sync,
    ) -> Result<(), Error> {
        rows.check(query.len())?;
        Error::check_buffer(out, rows.count(), 1)?;
        // The time goes into reading the rows, so it is that of `f32` rows of their size.
        let workers = self.workers_for_pairs(out.len(), size_of_val(query) / size_of::<f32>());
        workers
            .split(out, 1, |first, out| score_rows(self.backend, query, &rows, first, out, &kernel))
    }

    fn fill<T: Element>(
        self,
        rows: Rows<T>,
        out: &mut [f32],
        value: impl Fn(usize) -> f32 + Sync,
    ) -> Result<(), Error> {
        Error::check_buffer(out, rows.len(), 1)?;
        self.workers_for_pairs(rows.len(), rows.dim()).split(out, 1, |first, out| {
            out.iter_mut().zip(first..).for_each(|(out, row)| *out = value(row));
        })
    }
}
