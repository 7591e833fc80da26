//! Rows at even distances in memory, which borrow the rows and not the gaps between them.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::ops::Range;
use std::slice;

use bytemuck::Pod;

use crate::{Error, Rows};

/// Like `len` slices of `dim` values, each `stride` values after the one before.
pub struct Strided<'a, T> {
    /// For each `row < len`, `first + row * stride` starts a valid `&'a [T]` of `dim` values.
    first: *const T,
    len: usize,
    dim: usize,
    stride: usize,
    rows: PhantomData<&'a [T]>,
}

// SAFETY: it stands for shared slices, and has their bounds.
unsafe impl<T: Sync> Send for Strided<'_, T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Strided<'_, T> {}

impl<T> Clone for Strided<'_, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for Strided<'_, T> {}

impl<'a, T> Strided<'a, T> {
    /// The first `len` rows of `values`. Panics if it does not hold them.
    #[inline]
    pub fn new(values: &'a [T], len: usize, dim: usize, stride: usize) -> Self {
        let end =
            (len as u128).checked_sub(1).map_or(0, |last| last * stride as u128 + dim as u128);
        assert!(end <= values.len() as u128, "the rows lie within their slice");
        Self { first: values.as_ptr(), len, dim, stride, rows: PhantomData }
    }

    pub fn len(self) -> usize {
        self.len
    }

    pub fn dim(self) -> usize {
        self.dim
    }

    pub fn stride(self) -> usize {
        self.stride
    }

    /// Panics if there is no such row.
    #[inline]
    #[track_caller]
    pub fn row(self, row: usize) -> &'a [T] {
        // The message gets copies. References would keep `self` in memory throughout a caller's loop.
        assert!(row < self.len, "there is no row {} among {}", { row }, { self.len });
        // SAFETY: this is the promise of `first`.
        unsafe { slice::from_raw_parts(self.first.add(row * self.stride), self.dim) }
    }

    /// All the values, if there are rows and no gaps between them.
    #[inline]
    pub fn contiguous(self) -> Option<&'a [T]> {
        // SAFETY: the rows that `first` promises lie in one allocation, and here follow each other.
        (self.len > 0 && self.stride == self.dim)
            .then(|| unsafe { slice::from_raw_parts(self.first, self.len * self.dim) })
    }

    /// Panics if the range is not within the rows.
    #[inline]
    #[track_caller]
    pub fn slice(self, rows: Range<usize>) -> Self {
        assert!(
            rows.start <= rows.end && rows.end <= self.len,
            "there are no rows {rows:?} among {}",
            self.len
        );
        // With no rows, the pointer may go anywhere.
        let first = self.first.wrapping_add(rows.start.wrapping_mul(self.stride));
        Self { first, len: rows.len(), ..self }
    }

    /// At most the first `dim` values of each row.
    pub fn truncate(self, dim: usize) -> Self {
        Self { dim: dim.min(self.dim), ..self }
    }

    /// The same bits as values of `U`. Panics unless the types have one size and alignment.
    pub fn cast<U: Pod>(self) -> Strided<'a, U>
    where
        T: Pod,
    {
        assert!(Layout::new::<T>() == Layout::new::<U>(), "the types are laid out alike");
        let Self { len, dim, stride, .. } = self;
        Strided { first: self.first.cast(), len, dim, stride, rows: PhantomData }
    }
}

impl<T> Rows<'_, T> {
    /// [`Rows::strided`] for memory whose gaps between the rows belong to someone else, such as
    /// some columns of an array from another language. Only the rows are ever borrowed.
    ///
    /// # Errors
    /// If `dim` is 0 or more than `stride`.
    ///
    /// # Safety
    /// The rows must lie in one allocation. For each `row < len`, `first.add(row * stride)` and
    /// `dim` must meet the conditions of [`slice::from_raw_parts`] for the lifetime of the result.
    ///
    /// ```
    /// let values = [1.0f32, 2.0, 0.0, 3.0, 4.0];
    /// // SAFETY: both rows lie within `values`, which outlives them and does not change.
    /// let rows = unsafe { cosimd::Rows::from_raw_parts(values.as_ptr(), 2, 2, 3) }?;
    /// assert_eq!(rows.row(1), [3.0, 4.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub unsafe fn from_raw_parts(
        first: *const T,
        len: usize,
        dim: usize,
        stride: usize,
    ) -> Result<Self, Error> {
        Self::check_layout(dim, stride)?;
        Ok(Self(Strided { first, len, dim, stride, rows: PhantomData }))
    }
}
