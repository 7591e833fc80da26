//! SciPy's compressed sparse rows, in and out.

use cosimd::memory::copy;
use cosimd::{Context, Error, memory, sparse};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::array::Array;
use crate::call::run;

/// A sparse entry takes about as long as this many dense values.
pub const ENTRY_SIZE: usize = 64;

/// A sparse argument: offsets, columns, values and dimension.
#[derive(FromPyObject)]
pub struct Csr<'py>(
    PyReadonlyArray1<'py, usize>,
    PyReadonlyArray1<'py, u32>,
    PyReadonlyArray1<'py, f32>,
    usize,
);

impl Csr<'_> {
    pub fn parts(&self) -> PyResult<Parts<'_>> {
        let Self(offsets, columns, values, dim) = self;
        let (offsets, columns) = (offsets.as_slice()?, columns.as_slice()?);
        Ok(Parts { offsets, columns, values: values.as_slice()?, dim: *dim })
    }
}

/// The arrays of a [`Csr`], not yet checked. They can be read without the GIL.
#[derive(Clone, Copy)]
pub struct Parts<'a> {
    offsets: &'a [usize],
    columns: &'a [u32],
    values: &'a [f32],
    dim: usize,
}

impl<'a> Parts<'a> {
    pub fn len(self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// The size that [`run`] takes.
    pub fn size(self) -> usize {
        (self.len() + self.values.len()) * ENTRY_SIZE
    }

    /// The rows, if their columns ascend.
    pub fn rows(self) -> Result<sparse::Rows<'a>, Error> {
        sparse::Rows::new(self.offsets, self.columns, self.values, self.dim)
    }

    /// Calls `work` on the rows. SciPy lets a row list its columns in any order and more than once;
    /// only such rows are copied.
    pub fn with_rows<R>(
        self,
        context: Context,
        work: impl FnOnce(sparse::Rows) -> Result<R, Error>,
    ) -> Result<R, Error> {
        match self.rows() {
            Err(Error::UnsortedColumns { .. }) => work(self.sorted(context)?.as_rows()),
            rows => work(rows?),
        }
    }

    /// Calls `work` on the rows as counts, and on their arrays. Only repeated columns need a copy.
    pub fn with_counts<R>(
        self,
        context: Context,
        work: impl FnOnce(sparse::Counts, Parts) -> Result<R, Error>,
    ) -> Result<R, Error> {
        match sparse::Counts::with_context(
            self.offsets,
            self.columns,
            self.values,
            self.dim,
            context,
        ) {
            Err(Error::UnsortedColumns { .. }) => {
                let (offsets, columns, values) = &self.sorted(context)?.into_parts();
                let counts =
                    sparse::Counts::with_context(offsets, columns, values, self.dim, context)?;
                work(counts, Parts { offsets, columns, values, dim: self.dim })
            }
            counts => work(counts?, self),
        }
    }

    /// The same entries, with the values that `fill` writes.
    pub fn with_values(
        self,
        fill: impl FnOnce(&mut [f32]) -> Result<(), Error>,
    ) -> Result<Arrays, Error> {
        let mut values = memory::zeros(self.values.len(), 1)?;
        fill(&mut values)?;
        Ok((copy(self.offsets)?, copy(self.columns)?, values))
    }

    fn sorted(self, context: Context) -> Result<sparse::Matrix, Error> {
        let Self { offsets, columns, values, dim } = self;
        sparse::Matrix::with_context(copy(offsets)?, copy(columns)?, copy(values)?, dim, context)
    }
}

/// Offsets, columns and values.
pub type Arrays = (Vec<usize>, Vec<u32>, Vec<f32>);

/// [`Arrays`] that Python owns.
pub type CsrResult<'py> =
    (Bound<'py, PyArray1<usize>>, Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<f32>>);

pub fn to_python(py: Python, (offsets, columns, values): Arrays) -> CsrResult {
    (offsets.into_pyarray(py), columns.into_pyarray(py), values.into_pyarray(py))
}

/// The entries of float32 rows that are not zero.
#[pyfunction]
pub fn compress<'py>(py: Python<'py>, rows: Array) -> PyResult<CsrResult<'py>> {
    let (size, rows) = (rows.view()?.size(), rows.view()?.rows()?);
    Ok(to_python(py, run(py, size, |_| sparse::Matrix::from_dense(rows))?.into_parts()))
}
