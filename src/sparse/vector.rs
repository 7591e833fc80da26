//! One sparse vector against another, or against a dense one.
//!
//! Every sum is taken in f64, in column order. The product of two f32 values is exact in f64 and
//! neither overflows nor underflows there, so no input needs a second, more careful pass.

use crate::Error;

/// A borrowed sparse vector: ascending columns, and a value for each. All other values are zero.
///
/// ```
/// use cosimd::sparse::Vector;
///
/// let vector = Vector::new(&[2, 70_000], &[3.0, 4.0])?;
/// assert_eq!(cosimd::sparse::norm(vector), 5.0);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Vector<'a> {
    pub(crate) columns: &'a [u32],
    pub(crate) values: &'a [f32],
}

impl<'a> Vector<'a> {
    /// Checks that the columns ascend strictly, and that each has a value.
    ///
    /// ```
    /// # use cosimd::sparse::Vector;
    /// assert!(Vector::new(&[0, 5], &[1.0, 2.0]).is_ok());
    /// assert!(Vector::new(&[5, 0], &[1.0, 2.0]).is_err());
    /// ```
    pub fn new(columns: &'a [u32], values: &'a [f32]) -> Result<Self, Error> {
        check_entry_counts(columns, values)?;
        check_order(columns, None)?;
        Ok(Self { columns, values })
    }

    /// The columns of the stored entries, ascending.
    ///
    /// ```
    /// # use cosimd::sparse::Vector;
    /// assert_eq!(Vector::new(&[0, 5], &[1.0, 2.0])?.columns(), [0, 5]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn columns(self) -> &'a [u32] {
        self.columns
    }

    /// The values of the stored entries.
    ///
    /// ```
    /// # use cosimd::sparse::Vector;
    /// assert_eq!(Vector::new(&[0, 5], &[1.0, 2.0])?.values(), [1.0, 2.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn values(self) -> &'a [f32] {
        self.values
    }

    /// The stored entries as `(column, value)`, in column order.
    ///
    /// ```
    /// # use cosimd::sparse::Vector;
    /// assert!(Vector::new(&[0, 5], &[1.0, 2.0])?.iter().eq([(0, 1.0), (5, 2.0)]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn iter(self) -> impl ExactSizeIterator<Item = (u32, f32)> + use<'a> {
        (self.columns.iter().copied()).zip(self.values.iter().copied())
    }

    pub(crate) fn len(self) -> usize {
        self.columns.len()
    }

    /// The squared norm. It is finite exactly if every value is.
    pub(crate) fn square(self) -> f64 {
        sum_of_products(self.values.iter().map(|&value| (value, value)))
    }

    pub(crate) fn sum(self) -> f64 {
        self.values.iter().copied().map(f64::from).sum()
    }

    /// The factor that gives the vector unit length: 0 for a zero vector, NaN if it is not finite.
    pub(crate) fn unit_scale(self) -> f64 {
        unit_scale(self.square())
    }

    /// Checks that every column is below `dim`.
    pub(crate) fn check_dim(self, dim: usize, row: Option<usize>) -> Result<(), Error> {
        match self.columns.last() {
            Some(&column) if column as usize >= dim => {
                Err(Error::ColumnOutOfRange { row, column, dim })
            }
            _ => Ok(()),
        }
    }
}

pub(crate) fn check_entry_counts(columns: &[u32], values: &[f32]) -> Result<(), Error> {
    let (columns, values) = (columns.len(), values.len());
    if columns != values {
        return Err(Error::EntryCounts { columns, values });
    }
    Ok(())
}

pub(crate) fn check_order(columns: &[u32], row: Option<usize>) -> Result<(), Error> {
    match columns.windows(2).find(|two| two[0] >= two[1]) {
        Some(&[previous, column]) => Err(Error::UnsortedColumns { row, previous, column }),
        _ => Ok(()),
    }
}

/// The dot product of two sparse vectors; NaN if either holds NaN or infinity.
///
/// ```
/// use cosimd::sparse::{Vector, dot};
///
/// let a = Vector::new(&[0, 7], &[3.0, 4.0])?;
/// let b = Vector::new(&[7, 9], &[2.0, 5.0])?;
/// assert_eq!(dot(a, b), 8.0);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn dot(a: Vector, b: Vector) -> f32 {
    nan_unless_finite(shared_products(a, b), a.square() + b.square())
}

/// The Euclidean length of a sparse vector; NaN if it holds NaN or infinity.
///
/// ```
/// use cosimd::sparse::{Vector, norm};
///
/// assert_eq!(norm(Vector::new(&[0, 7], &[3.0, 4.0])?), 5.0);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn norm(vector: Vector) -> f32 {
    let square = vector.square();
    nan_unless_finite(square.sqrt(), square)
}

/// The cosine of two sparse vectors: 0 if either is zero, NaN if either holds NaN or infinity.
///
/// ```
/// use cosimd::sparse::{Vector, cosine};
///
/// let a = Vector::new(&[0, 1], &[3.0, 4.0])?;
/// let b = Vector::new(&[0, 1], &[4.0, 3.0])?;
/// assert_eq!(cosine(a, b), 0.96);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn cosine(a: Vector, b: Vector) -> f32 {
    cosine_of_sums(shared_products(a, b), a.square(), b.square())
}

/// The dot product of a sparse vector and a dense one.
///
/// NaN or infinity anywhere in either gives NaN, so all of `dense` is read.
///
/// # Panics
/// If a column of `sparse` lies past the end of `dense`.
///
/// ```
/// use cosimd::sparse::{Vector, dot_dense};
///
/// assert_eq!(dot_dense(Vector::new(&[0, 2], &[3.0, 4.0])?, &[1.0, 9.0, 2.0]), 11.0);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[track_caller]
pub fn dot_dense(sparse: Vector, dense: &[f32]) -> f32 {
    or_panic(try_dot_dense(sparse, dense))
}

/// [`dot_dense`], with an error in place of the panic.
///
/// ```
/// # use cosimd::sparse::{Vector, try_dot_dense};
/// assert!(try_dot_dense(Vector::new(&[2], &[1.0])?, &[1.0, 1.0]).is_err());
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn try_dot_dense(sparse: Vector, dense: &[f32]) -> Result<f32, Error> {
    let product = picked_products(sparse, dense)?;
    Ok(nan_unless_finite(product, sparse.square() + dense_square(dense)))
}

/// The cosine of a sparse vector and a dense one.
///
/// # Panics
/// If a column of `sparse` lies past the end of `dense`.
///
/// ```
/// use cosimd::sparse::{Vector, cosine_dense};
///
/// assert_eq!(cosine_dense(Vector::new(&[0], &[2.0])?, &[3.0, 4.0]), 0.6);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[track_caller]
pub fn cosine_dense(sparse: Vector, dense: &[f32]) -> f32 {
    or_panic(try_cosine_dense(sparse, dense))
}

/// [`cosine_dense`], with an error in place of the panic.
///
/// ```
/// # use cosimd::sparse::{Vector, try_cosine_dense};
/// assert!(try_cosine_dense(Vector::new(&[2], &[1.0])?, &[1.0, 1.0]).is_err());
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn try_cosine_dense(sparse: Vector, dense: &[f32]) -> Result<f32, Error> {
    let product = picked_products(sparse, dense)?;
    Ok(cosine_of_sums(product, sparse.square(), dense_square(dense)))
}

/// The cosine, from a dot product and two squared norms.
pub(crate) fn cosine_of_sums(ab: f64, aa: f64, bb: f64) -> f32 {
    let squares = aa * bb;
    if squares == 0.0 {
        return 0.0;
    }
    // Adding zero turns -0, which a tiny negative cosine rounds to, into +0.
    nan_unless_finite(ab / squares.sqrt(), squares).clamp(-1.0, 1.0) + 0.0
}

/// The reciprocal of the norm whose square is given: 0 for 0, and NaN if it is not finite.
pub(crate) fn unit_scale(square: f64) -> f64 {
    match square {
        0.0 => 0.0,
        f64::INFINITY => f64::NAN,
        _ => square.sqrt().recip(),
    }
}

fn sum_of_products(pairs: impl Iterator<Item = (f32, f32)>) -> f64 {
    pairs.fold(0.0, |sum, (a, b)| sum + f64::from(a) * f64::from(b))
}

/// Sums the products over the columns that both vectors store.
fn shared_products(a: Vector, b: Vector) -> f64 {
    let (mut i, mut j, mut sum) = (0, 0, 0.0);
    while let (Some(left), Some(right)) = (a.columns.get(i), b.columns.get(j)) {
        if left == right {
            sum += f64::from(a.values[i]) * f64::from(b.values[j]);
        }
        i += usize::from(left <= right);
        j += usize::from(right <= left);
    }
    sum
}

fn picked_products(sparse: Vector, dense: &[f32]) -> Result<f64, Error> {
    sparse.check_dim(dense.len(), None)?;
    let pairs = sparse.iter().map(|(column, value)| (value, dense[column as usize]));
    Ok(sum_of_products(pairs))
}

fn dense_square(dense: &[f32]) -> f64 {
    // A norm outside the normal range of f32 has lost its digits.
    match crate::norm(dense) {
        norm if norm.is_normal() => f64::from(norm).powi(2),
        _ => sum_of_products(dense.iter().map(|&value| (value, value))),
    }
}

fn nan_unless_finite(result: f64, squares: f64) -> f32 {
    if squares.is_finite() { result as f32 } else { f32::NAN }
}

#[track_caller]
fn or_panic(result: Result<f32, Error>) -> f32 {
    match result {
        Ok(value) => value,
        Err(error) => panic!("{error}"),
    }
}
