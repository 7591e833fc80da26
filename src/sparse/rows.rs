//! Borrowed rows in compressed sparse row (CSR) form.

use std::ops::Range;

use bytemuck::cast_slice;

use super::vector::{Vector, check_entry_counts, check_order};
use crate::{Backend, Error, memory};

/// Borrowed sparse rows in the CSR layout of SciPy and `sprs`, validated once.
///
/// Row `i` has the entries `offsets[i]..offsets[i + 1]` of `columns` and `values`.
///
/// ```
/// use cosimd::sparse::Rows;
///
/// // [3, 0, 4]
/// // [0, 0, 0]
/// // [0, 5, 0]
/// let rows = Rows::new(&[0, 2, 2, 3], &[0, 2, 1], &[3.0, 4.0, 5.0], 3)?;
/// assert_eq!((rows.len(), rows.dim()), (3, 3));
/// assert_eq!(rows.row(2).columns(), [1]);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Rows<'a> {
    /// Never empty. In a slice of other rows the first is not 0: it stands for `columns[0]`.
    pub(crate) offsets: &'a [usize],
    pub(crate) columns: &'a [u32],
    pub(crate) values: &'a [f32],
    pub(crate) dim: usize,
}

impl<'a> Rows<'a> {
    /// Checks that the offsets rise from 0 to the number of entries, and that the columns of each
    /// row ascend strictly and stay below `dim`.
    ///
    /// [`Matrix::new`](super::Matrix::new) accepts unsorted and repeated columns.
    ///
    /// ```
    /// # use cosimd::sparse::Rows;
    /// let error = Rows::new(&[0, 1, 2], &[0, 3], &[1.0, 1.0], 3).unwrap_err();
    /// assert_eq!(error.to_string(), "row 1 has column 3, but there are only 3 columns");
    /// ```
    pub fn new(
        offsets: &'a [usize],
        columns: &'a [u32],
        values: &'a [f32],
        dim: usize,
    ) -> Result<Self, Error> {
        check_layout(offsets, columns, values, dim)?;
        let rows = Self { offsets, columns, values, dim };
        rows.check_columns()?;
        Ok(rows)
    }

    /// The number of rows.
    ///
    /// ```
    /// assert_eq!(cosimd::sparse::Rows::new(&[0, 0, 0], &[], &[], 9)?.len(), 2);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn len(self) -> usize {
        self.offsets.len() - 1
    }

    /// Whether there are no rows.
    ///
    /// ```
    /// assert!(cosimd::sparse::Rows::new(&[0], &[], &[], 9)?.is_empty());
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The number of columns.
    ///
    /// ```
    /// assert_eq!(cosimd::sparse::Rows::new(&[0], &[], &[], 9)?.dim(), 9);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn dim(self) -> usize {
        self.dim
    }

    /// The number of stored entries, SciPy's `nnz`.
    ///
    /// ```
    /// assert_eq!(cosimd::sparse::Rows::new(&[0, 2], &[0, 8], &[3.0, 4.0], 9)?.entries(), 2);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn entries(self) -> usize {
        self.columns.len()
    }

    /// One row.
    ///
    /// # Panics
    /// If there is no such row.
    ///
    /// ```
    /// let rows = cosimd::sparse::Rows::new(&[0, 1, 2], &[0, 8], &[3.0, 4.0], 9)?;
    /// assert_eq!(rows.row(1).values(), [4.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    #[inline]
    #[track_caller]
    pub fn row(self, row: usize) -> Vector<'a> {
        assert!(row < self.len(), "no row {row} among {} rows", self.len());
        self.vector(self.span(row..row + 1))
    }

    /// Each row in turn.
    ///
    /// ```
    /// let rows = cosimd::sparse::Rows::new(&[0, 1, 2], &[0, 8], &[3.0, 4.0], 9)?;
    /// assert!(rows.iter().map(cosimd::sparse::norm).eq([3.0, 4.0]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn iter(self) -> impl ExactSizeIterator<Item = Vector<'a>> + Clone {
        self.spans().map(move |span| self.vector(span))
    }

    /// A range of the rows, without copying.
    ///
    /// # Panics
    /// If the range is reversed or reaches past the last row.
    ///
    /// ```
    /// let rows = cosimd::sparse::Rows::new(&[0, 1, 2], &[0, 8], &[3.0, 4.0], 9)?;
    /// assert_eq!(rows.slice(1..2).row(0), rows.row(1));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    #[track_caller]
    pub fn slice(self, range: Range<usize>) -> Self {
        let fits = range.start <= range.end && range.end <= self.len();
        assert!(fits, "no rows {range:?} among {} rows", self.len());
        let offsets = &self.offsets[range.start..=range.end];
        let Vector { columns, values } = self.vector(self.span(range));
        Self { offsets, columns, values, ..self }
    }

    /// Where each row lies in `columns` and `values`.
    pub(crate) fn spans(self) -> impl ExactSizeIterator<Item = Range<usize>> + Clone {
        let first = self.offsets[0];
        self.offsets.windows(2).map(move |ends| ends[0] - first..ends[1] - first)
    }

    /// The rows in [`pieces`], each with the number of its first row.
    pub(crate) fn pieces(
        self,
        max_rows: usize,
        max_entries: usize,
    ) -> impl Iterator<Item = (usize, Self)> {
        pieces(self.offsets, max_rows, max_entries).map(move |rows| (rows.start, self.slice(rows)))
    }

    /// The [`Vector::unit_scale`] of each row.
    pub(crate) fn unit_scales(self) -> Result<Vec<f64>, Error> {
        memory::collect(self.iter().map(Vector::unit_scale))
    }

    /// Starts to fetch some of the rows, so that their cache misses overlap.
    pub(crate) fn prefetch(self, rows: impl Iterator<Item = usize> + Clone) {
        let kernels = Backend::active().kernels::<u8>();
        let prefetch = |bytes| kernels.prefetch(bytes);
        rows.clone().for_each(|row| prefetch(cast_slice(&self.offsets[row..=row])));
        for row in rows.map(|row| self.row(row)) {
            prefetch(cast_slice(row.columns));
            prefetch(cast_slice(row.values));
        }
    }

    /// The first row with a value that `wanted` accepts, and that entry's column and value.
    pub(crate) fn find(self, wanted: impl Fn(f32) -> bool) -> Option<(usize, u32, f32)> {
        // The usual answer is none, and this pass has no early exit to keep it from being vectorised.
        if !self.values.iter().fold(false, |any, &value| any | wanted(value)) {
            return None;
        }
        self.iter().enumerate().find_map(|(row, vector)| {
            let (column, value) = vector.iter().find(|&(_, value)| wanted(value))?;
            Some((row, column, value))
        })
    }

    /// The first row that holds NaN or infinity.
    pub(crate) fn non_finite_row(self) -> Option<usize> {
        self.find(|value| !value.is_finite()).map(|(row, ..)| row)
    }

    pub(crate) fn check_columns(self) -> Result<(), Error> {
        if self.columns_are_valid() {
            return Ok(());
        }
        self.iter().enumerate().try_for_each(|(row, vector)| {
            check_order(vector.columns, Some(row))?;
            vector.check_dim(self.dim, Some(row))
        })
    }

    pub(crate) fn check_finite(self) -> Result<(), Error> {
        self.non_finite_row().map_or(Ok(()), |row| Err(Error::NonFiniteRow { row }))
    }

    /// Checks that every value is finite and none is negative.
    pub(crate) fn check_counts(self) -> Result<(), Error> {
        self.check_finite()?;
        match self.find(|value| value < 0.0) {
            Some((row, column, _)) => Err(Error::NegativeCount { row, column }),
            None => Ok(()),
        }
    }

    #[inline]
    fn span(self, rows: Range<usize>) -> Range<usize> {
        let first = self.offsets[0];
        self.offsets[rows.start] - first..self.offsets[rows.end] - first
    }

    #[inline]
    fn vector(self, span: Range<usize>) -> Vector<'a> {
        Vector { columns: &self.columns[span.clone()], values: &self.values[span] }
    }

    /// Checks all columns without a loop for each row, whose mispredicted end would cost more than
    /// the row. Columns ascend within every row if they fall only where one row meets the next.
    pub(crate) fn columns_are_valid(self) -> bool {
        let columns = self.columns;
        let Some(&last) = columns.last() else { return true };
        let next = columns[1..].chunks(1 << 16);
        let falls = (columns.chunks(1 << 16).zip(next))
            .map(|(a, b)| a.iter().zip(b).map(|(a, b)| u32::from(a >= b)).sum::<u32>() as usize);
        let (mut allowed, mut largest) = (0, last);
        for ends in self.offsets.windows(2) {
            let (start, end) = (ends[0], ends[1]);
            if start < end && end < columns.len() {
                allowed += usize::from(columns[end - 1] >= columns[end]);
                largest = largest.max(columns[end - 1]);
            }
        }
        falls.sum::<usize>() == allowed && (largest as usize) < self.dim
    }
}

/// Cuts rows into runs of at most `max_rows`. Only a single row has more than `max_entries` entries.
pub(crate) fn pieces(
    offsets: &[usize],
    max_rows: usize,
    max_entries: usize,
) -> impl Iterator<Item = Range<usize>> {
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        let (first, ends) = offsets[start..].split_first().filter(|(_, ends)| !ends.is_empty())?;
        let ends = &ends[..ends.len().min(max_rows)];
        end += ends.partition_point(|end| end - first <= max_entries).max(1);
        Some(start..end)
    })
}

/// Checks all that CSR requires, but for the columns themselves.
pub(crate) fn check_layout(
    offsets: &[usize],
    columns: &[u32],
    values: &[f32],
    dim: usize,
) -> Result<(), Error> {
    if dim == 0 {
        return Err(Error::ZeroDimension);
    }
    check_entry_counts(columns, values)?;
    let entries = columns.len();
    let last_row = offsets.len().checked_sub(2);
    for (row, ends) in offsets.windows(2).enumerate() {
        let (start, end) = (ends[0], ends[1]);
        let leaves_gap = (row == 0 && start != 0) || (Some(row) == last_row && end != entries);
        if start > end || end > entries || leaves_gap {
            return Err(Error::BadOffsets { row, start, end, entries });
        }
    }
    if last_row.is_none() && (offsets != [0] || entries != 0) {
        return Err(Error::MissingOffsets { offsets: offsets.len(), entries });
    }
    Ok(())
}
