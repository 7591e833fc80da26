//! Owned rows in compressed sparse row (CSR) form.

use super::rows::check_layout;
use super::sort::sort_rows;
use super::{Rows, Vector};
use crate::{Backend, Context, Error, memory};

/// Owned sparse rows in CSR form. [`as_rows`](Self::as_rows) lends them to everything else.
///
/// ```
/// use cosimd::sparse::Matrix;
///
/// let matrix = Matrix::from_entries(2, 50_000, [(1, 49_999, 4.0), (0, 7, 1.0)])?;
/// assert_eq!(matrix.as_rows().row(1).columns(), [49_999]);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Matrix {
    pub(super) offsets: Vec<usize>,
    pub(super) columns: Vec<u32>,
    pub(super) values: Vec<f32>,
    pub(super) dim: usize,
}

/// Takes a row, a column and a value.
type EntryVisitor<'a> = &'a mut dyn FnMut(usize, u32, f32);

impl Matrix {
    /// Takes CSR arrays whose rows may list their columns in any order, and more than once.
    /// Rows are sorted in place, and values that share a column are summed.
    ///
    /// ```
    /// # use cosimd::sparse::Matrix;
    /// let matrix = Matrix::new(vec![0, 3], vec![1, 0, 0], vec![4.0, 1.0, 2.0], 2)?;
    /// assert_eq!(matrix.into_parts(), (vec![0, 2], vec![0, 1], vec![3.0, 4.0]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn new(
        offsets: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<f32>,
        dim: usize,
    ) -> Result<Self, Error> {
        Self::with_context(offsets, columns, values, dim, Context::new())
    }

    /// [`new`](Self::new), on the threads that `backend` allows.
    ///
    /// ```
    /// # use cosimd::{Backend, sparse::Matrix};
    /// let backend = Backend::active().single_threaded();
    /// let matrix = Matrix::with_backend(vec![0, 2], vec![1, 0], vec![4.0, 3.0], 2, backend)?;
    /// assert_eq!(matrix.as_rows().row(0).values(), [3.0, 4.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn with_backend(
        offsets: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<f32>,
        dim: usize,
        backend: Backend,
    ) -> Result<Self, Error> {
        Self::with_context(offsets, columns, values, dim, backend.into())
    }

    /// [`new`](Self::new) in `context`.
    ///
    /// ```
    /// # use cosimd::{Context, sparse::Matrix};
    /// let context = Context::new().single_threaded();
    /// let matrix = Matrix::with_context(vec![0, 2], vec![1, 0], vec![4.0, 3.0], 2, context)?;
    /// assert_eq!(matrix.as_rows().row(0).values(), [3.0, 4.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn with_context(
        offsets: Vec<usize>,
        columns: Vec<u32>,
        values: Vec<f32>,
        dim: usize,
        context: Context,
    ) -> Result<Self, Error> {
        check_layout(&offsets, &columns, &values, dim)?;
        let mut matrix = Self { offsets, columns, values, dim };
        if !matrix.as_rows().columns_are_valid() {
            sort_rows(&matrix.offsets, &mut matrix.columns, &mut matrix.values, context)?;
            if !matrix.as_rows().columns_are_valid() {
                matrix.sum_duplicates();
                matrix.as_rows().check_columns()?;
            }
        }
        Ok(matrix.shrunk())
    }

    /// Builds `rows` rows from `(row, column, value)` entries in any order, summing duplicates.
    ///
    /// ```
    /// # use cosimd::sparse::Matrix;
    /// let matrix = Matrix::from_entries(1, 2, [(0, 1, 4.0), (0, 0, 1.0), (0, 0, 2.0)])?;
    /// assert_eq!(matrix.as_rows().row(0).values(), [3.0, 4.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn from_entries(
        rows: usize,
        dim: usize,
        entries: impl IntoIterator<Item = (usize, u32, f32)>,
    ) -> Result<Self, Error> {
        let mut all = Vec::new();
        for entry @ (row, ..) in entries {
            if row >= rows {
                return Err(Error::NoSuchRow { row });
            }
            memory::push(&mut all, entry, 1)?;
        }
        Self::by_counting_sort(rows, dim, Context::new(), &|visit| {
            all.iter().for_each(|&(row, column, value)| visit(row, column, value));
            Ok(())
        })
    }

    /// The values of dense `rows` that are not zero.
    ///
    /// # Errors
    /// If the rows have more columns than a `u32` can number, or memory runs out.
    ///
    /// ```
    /// let matrix = cosimd::sparse::Matrix::from_dense(cosimd::Rows::new(&[0.0, 3.0, 4.0, 0.0], 2)?)?;
    /// assert_eq!(matrix.into_parts(), (vec![0, 1, 2], vec![1, 0], vec![3.0, 4.0]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn from_dense(rows: crate::Rows) -> Result<Self, Error> {
        let mut matrix = Self::empty(rows.dim());
        rows.iter().try_for_each(|row| matrix.push_dense(row))?;
        Ok(matrix.shrunk())
    }

    /// Appends a row of the values of `row` that are not zero.
    ///
    /// # Errors
    /// As [`from_dense`](Self::from_dense), or if the row's length is not the number of columns.
    ///
    /// ```
    /// let mut matrix = cosimd::sparse::Matrix::from_entries(0, 3, [])?;
    /// matrix.push_dense(&[0.0, 0.0, 5.0])?;
    /// assert_eq!(matrix.as_rows().row(0).columns(), [2]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn push_dense(&mut self, row: &[f32]) -> Result<(), Error> {
        if row.len() != self.dim {
            let number = self.as_rows().len();
            return Err(Error::RowLength { row: number, len: row.len(), expected: self.dim });
        }
        if u32::try_from(self.dim - 1).is_err() {
            let (name, expected) = ("the number of columns", "at most 2^32");
            return Err(Error::InvalidOption { name, value: self.dim as f64, expected });
        }
        let entries = row.iter().filter(|&&value| is_stored(value)).count();
        self.reserve(1, entries + 1)?;
        // Every value is written, and kept by moving on. That needs one spare entry, but no branch.
        let (mut next, end) = (self.values.len(), self.values.len() + entries);
        self.columns.resize(end + 1, 0);
        self.values.resize(end + 1, 0.0);
        let (columns, values) = (&mut self.columns[..=end], &mut self.values[..=end]);
        for (column, value) in row.iter().enumerate() {
            (columns[next], values[next]) = (column as u32, *value);
            next = end.min(next + usize::from(is_stored(*value)));
        }
        self.columns.truncate(end);
        self.values.truncate(end);
        self.offsets.push(end);
        Ok(())
    }

    /// Appends copies of `rows`.
    ///
    /// # Errors
    /// If they have another number of columns, or memory runs out.
    ///
    /// ```
    /// # use cosimd::sparse::Matrix;
    /// let mut matrix = Matrix::from_entries(1, 3, [(0, 1, 4.0)])?;
    /// matrix.append(Matrix::from_entries(1, 3, [(0, 2, 5.0)])?.as_rows())?;
    /// assert_eq!(matrix.into_parts(), (vec![0, 1, 2], vec![1, 2], vec![4.0, 5.0]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn append(&mut self, rows: Rows) -> Result<(), Error> {
        if rows.dim() != self.dim {
            return Err(Error::DimensionMismatch { left: self.dim, right: rows.dim() });
        }
        self.extend(rows.iter())
    }

    /// Borrows the rows.
    ///
    /// ```
    /// assert_eq!(cosimd::sparse::Matrix::from_entries(3, 9, [])?.as_rows().len(), 3);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    #[inline]
    pub fn as_rows(&self) -> Rows<'_> {
        Rows { offsets: &self.offsets, columns: &self.columns, values: &self.values, dim: self.dim }
    }

    /// The offsets, columns and values: SciPy's `indptr`, `indices` and `data`.
    ///
    /// ```
    /// let matrix = cosimd::sparse::Matrix::from_entries(2, 9, [(1, 8, 0.5)])?;
    /// assert_eq!(matrix.into_parts(), (vec![0, 0, 1], vec![8], vec![0.5]));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn into_parts(self) -> (Vec<usize>, Vec<u32>, Vec<f32>) {
        (self.offsets, self.columns, self.values)
    }

    /// [`from_entries`](Self::from_entries) for entries that `each_entry` can visit twice.
    pub(super) fn by_counting_sort(
        rows: usize,
        dim: usize,
        context: Context,
        each_entry: &dyn Fn(EntryVisitor) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        // `offsets[row + 1]` is the row's next free entry, and so ends up as its end.
        let mut offsets: Vec<usize> = memory::zeros(rows.saturating_add(2), 1)?;
        each_entry(&mut |row, _, _| offsets[row + 2] += 1)?;
        (2..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
        let entries = offsets.pop().unwrap_or_default();
        let (mut columns, mut values) = (memory::zeros(entries, 1)?, memory::zeros(entries, 1)?);
        each_entry(&mut |row, column, value| {
            let entry = &mut offsets[row + 1];
            (columns[*entry], values[*entry]) = (column, value);
            *entry += 1;
        })?;
        Self::with_context(offsets, columns, values, dim, context)
    }

    /// Copies vectors whose columns are known to be below `dim`.
    pub(crate) fn from_vectors<'a>(
        vectors: impl ExactSizeIterator<Item = Vector<'a>> + Clone,
        dim: usize,
    ) -> Result<Self, Error> {
        let mut matrix = Self::empty(dim);
        matrix.extend(vectors).map(|()| matrix)
    }

    /// The entries of `rows`, with other values.
    pub(crate) fn with_values(rows: Rows, values: Vec<f32>) -> Result<Self, Error> {
        let offsets = memory::collect(rows.offsets.iter().map(|offset| offset - rows.offsets[0]))?;
        let columns = memory::copy(rows.columns)?;
        Ok(Self { offsets, columns, values, dim: rows.dim })
    }

    /// The same rows without their entries that are zero.
    pub(super) fn without_zeros(mut self) -> Self {
        if self.as_rows().find(|value| !is_stored(value)).is_some() {
            let (columns, values) = (&mut self.columns[..], &mut self.values[..]);
            let (mut start, mut kept) = (0, 0);
            for end in &mut self.offsets[1..] {
                for entry in start..*end {
                    let value = values[entry];
                    (columns[kept], values[kept]) = (columns[entry], value);
                    kept += usize::from(is_stored(value));
                }
                start = std::mem::replace(end, kept);
            }
            self.columns.truncate(kept);
            self.values.truncate(kept);
        }
        self.shrunk()
    }

    fn empty(dim: usize) -> Self {
        Self { offsets: vec![0], columns: Vec::new(), values: Vec::new(), dim }
    }

    fn reserve(&mut self, rows: usize, entries: usize) -> Result<(), Error> {
        memory::reserve(&mut self.offsets, rows)?;
        memory::reserve(&mut self.columns, entries)?;
        memory::reserve(&mut self.values, entries)
    }

    fn extend<'a>(
        &mut self,
        vectors: impl ExactSizeIterator<Item = Vector<'a>> + Clone,
    ) -> Result<(), Error> {
        self.reserve(vectors.len(), vectors.clone().map(Vector::len).sum())?;
        for vector in vectors {
            self.columns.extend_from_slice(vector.columns);
            self.values.extend_from_slice(vector.values);
            self.offsets.push(self.values.len());
        }
        Ok(())
    }

    /// Joins neighbouring entries of a row that have the same column.
    fn sum_duplicates(&mut self) {
        let Self { offsets, columns, values, .. } = self;
        let (mut start, mut kept) = (0, 0);
        for end in &mut offsets[1..] {
            while start < *end {
                let column = columns[start];
                let run = columns[start..*end].iter().take_while(|&&other| other == column).count();
                let sum: f64 = values[start..start + run].iter().copied().map(f64::from).sum();
                (columns[kept], values[kept]) = (column, sum as f32);
                (start, kept) = (start + run, kept + 1);
            }
            *end = kept;
        }
        columns.truncate(kept);
        values.truncate(kept);
    }

    fn shrunk(mut self) -> Self {
        self.columns.shrink_to_fit();
        self.values.shrink_to_fit();
        self
    }

    pub(crate) fn memory(&self) -> usize {
        size_of_val(&*self.offsets) + size_of_val(&*self.columns) + size_of_val(&*self.values)
    }
}

/// Whether a value is not zero. This reads its bits, so flush-to-zero does not change the answer.
pub(super) fn is_stored(value: f32) -> bool {
    value.to_bits() << 1 != 0
}
