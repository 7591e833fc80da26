//! Many vectors against many.
//!
//! An entry's method depends only on the CPU, the shapes and the rows, so the number of threads
//! never changes a bit of a result.

mod blocks;
mod distances;
mod maxsim;
mod method;
mod operand;
mod owned;
mod packed;
mod packing;
mod strip;
mod transpose;
mod tuning;

#[cfg(feature = "search")]
pub use self::blocks::{general_band, make_exact, symmetric_band};
pub use self::maxsim::maxsim_into;
pub use self::owned::Matrix;
#[cfg(feature = "search")]
pub use self::transpose::transpose;
use crate::{Backend, Context, Element, Error, Metric, Rows};

on_context! {
    /// The score by `metric` of each row of `a` with each row of `b`: one row of the result for each
    /// of `a`. With `None` for `b` it is `a` with itself, exactly symmetric and for half the work.
    ///
    /// Cosines and dot products are those of [`cosine_matrix`] and [`dot_matrix`]. A squared distance
    /// is never negative, is exactly 0 for equal rows, and is within a relative 10⁻³ of the truth
    /// even for close rows far from the origin. Hamming distances need bits that are packed in `u8`.
    ///
    /// # Errors
    /// If the dimensions differ, the metric does not suit the rows, or the result cannot be allocated.
    ///
    /// ```
    /// use cosimd::{Metric, Rows, pairwise};
    ///
    /// let points = Rows::new(&[0.0, 0.0, 3.0, 4.0], 2)?;
    /// let centres = Rows::new(&[3.0, 0.0], 2)?;
    /// assert_eq!(pairwise(points, centres, Metric::SquaredEuclidean)?.as_slice(), [9.0, 16.0]);
    /// assert_eq!(pairwise(points, None, Metric::SquaredEuclidean)?.row(0), [0.0, 25.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn pairwise<'b, T>(self, a: Rows<T>, b: impl Into<Option<Rows<'b, T>>>, metric: Metric) -> Result<Matrix, Error> {
        let b = b.into();
        Error::check_dimensions(a.dim(), b.map_or(a.dim(), |b| b.dim()))?;
        Matrix::filled(a.len(), b.map_or(a.len(), |b| b.len()), |out| self.pairwise_into(a, b, metric, out))
    }

    /// [`pairwise`], written row by row to `out`.
    ///
    /// # Errors
    /// If the dimensions differ, the metric does not suit the rows, or `out` is not one value for
    /// each entry.
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[1.0, 4.0], 1)?;
    /// let mut out = [0.0; 4];
    /// cosimd::pairwise_into(rows, None, cosimd::Metric::SquaredEuclidean, &mut out)?;
    /// assert_eq!(out, [0.0, 9.0, 9.0, 0.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn pairwise_into<'b, T>(self, a: Rows<T>, b: impl Into<Option<Rows<'b, T>>>, metric: Metric, out: &mut [f32]) -> Result<(), Error> {
        match b.into() {
            Some(b) => blocks::general(self, metric, a, b, out),
            None => blocks::symmetric(self, metric, a, out),
        }
    }

    /// The cosine of each row of `a` with each row of `b`: one row of the result for each of `a`.
    ///
    /// Entries follow the rules of [`cosine`](crate::cosine), but may differ from it in the last
    /// bits.
    ///
    /// # Errors
    /// If the dimensions differ, or the result cannot be allocated.
    ///
    /// ```
    /// let a = cosimd::Rows::new(&[2.0, 0.0], 2)?;
    /// let b = cosimd::Rows::new(&[3.0, 4.0, 0.0, 1.0], 2)?;
    /// assert_eq!(cosimd::cosine_matrix(a, b)?.as_slice(), [0.6, 0.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn cosine_matrix<T>(self, a: Rows<T>, b: Rows<T>) -> Result<Matrix, Error> {
        self.pairwise(a, b, Metric::Cosine)
    }

    /// [`cosine_matrix`], written row by row to `out`.
    ///
    /// # Errors
    /// If the dimensions differ, or the length of `out` is not `a.len() * b.len()`.
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[2.0, 0.0, 0.0, 4.0], 2)?;
    /// let mut out = [0.0; 4];
    /// cosimd::cosine_matrix_into(rows, rows, &mut out)?;
    /// assert_eq!(out, [1.0, 0.0, 0.0, 1.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn cosine_matrix_into<T>(self, a: Rows<T>, b: Rows<T>, out: &mut [f32]) -> Result<(), Error> {
        blocks::general(self, Metric::Cosine, a, b, out)
    }

    /// The cosines of `rows` with themselves, for half the work of [`cosine_matrix`].
    ///
    /// The result is exactly symmetric, with exactly 1 on the diagonal for a row that is not zero.
    ///
    /// # Errors
    /// If the result cannot be allocated.
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[3.0, 4.0, 2.0, 0.0], 2)?;
    /// assert_eq!(cosimd::self_cosine_matrix(rows)?.as_slice(), [1.0, 0.6, 0.6, 1.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn self_cosine_matrix<T>(self, rows: Rows<T>) -> Result<Matrix, Error> {
        self.pairwise(rows, None, Metric::Cosine)
    }

    /// [`self_cosine_matrix`], written row by row to `out`.
    ///
    /// # Errors
    /// If the length of `out` is not `rows.len()` squared.
    ///
    /// ```
    /// let mut out = [0.0; 4];
    /// cosimd::self_cosine_matrix_into(cosimd::Rows::new(&[7.0, -1.0], 1)?, &mut out)?;
    /// assert_eq!(out, [1.0, -1.0, -1.0, 1.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn self_cosine_matrix_into<T>(self, rows: Rows<T>, out: &mut [f32]) -> Result<(), Error> {
        blocks::symmetric(self, Metric::Cosine, rows, out)
    }

    /// The [`dot`](crate::dot) product of each row of `a` with each row of `b`, which for
    /// normalised rows is their cosine.
    ///
    /// # Errors
    /// If the dimensions differ, or the result cannot be allocated.
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[1.0, 2.0, 3.0, 4.0], 2)?;
    /// assert_eq!(cosimd::dot_matrix(rows, rows)?.as_slice(), [5.0, 11.0, 11.0, 25.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn dot_matrix<T>(self, a: Rows<T>, b: Rows<T>) -> Result<Matrix, Error> {
        self.pairwise(a, b, Metric::Dot)
    }

    /// [`dot_matrix`], written row by row to `out`.
    ///
    /// # Errors
    /// If the dimensions differ, or the length of `out` is not `a.len() * b.len()`.
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[1.0, 2.0], 2)?;
    /// let mut out = [0.0];
    /// cosimd::dot_matrix_into(rows, rows, &mut out)?;
    /// assert_eq!(out, [5.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn dot_matrix_into<T>(self, a: Rows<T>, b: Rows<T>, out: &mut [f32]) -> Result<(), Error> {
        blocks::general(self, Metric::Dot, a, b, out)
    }
}
