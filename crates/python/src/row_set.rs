//! A set of positions that can change while searches use it.

use cosimd::memory;
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::run;
use crate::error::exception;
use crate::index::Index;

/// Adding a position to a set takes about as long as reading this many values of a row.
const POSITION_SIZE: usize = 8;

/// A search takes a clone, which is instant, so the set is borrowed only while the GIL is held.
#[pyclass(module = "cosimd._core")]
pub struct RowSet(pub cosimd::RowSet);

#[pymethods]
impl RowSet {
    #[new]
    fn new(py: Python, positions: PyReadonlyArray1<usize>) -> PyResult<Self> {
        let positions = positions.as_slice()?;
        run(py, positions.len() * POSITION_SIZE, |_| Ok(Self(positions.iter().copied().collect())))
    }

    fn copy(&self) -> Self {
        Self(self.0.clone())
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn positions(this: Bound<Self>) -> PyResult<Bound<PyArray1<usize>>> {
        let rows = this.borrow().0.clone();
        Ok(run(this.py(), rows.len(), |_| memory::copy(rows.as_slice()))?.into_pyarray(this.py()))
    }

    fn add(&mut self, other: &Self) {
        match other.0.len() {
            1 => self.0.extend(&other.0),
            _ => self.0 = &self.0 | &other.0,
        }
    }

    fn discard(&mut self, other: &Self) {
        match other.0.len() {
            1 => _ = self.0.remove(other.0.as_slice()[0]),
            _ => self.0 = &self.0 - &other.0,
        }
    }

    fn tie_to(&mut self, py: Python, index: &Index) {
        self.0.tie_to(&index.snapshot(py));
    }

    fn check(&self, py: Python, index: &Index) -> PyResult<()> {
        self.0.check(&index.snapshot(py)).map_err(exception)
    }

    fn __and__(&self, other: &Self) -> Self {
        Self(&self.0 & &other.0)
    }

    fn __or__(&self, other: &Self) -> Self {
        Self(&self.0 | &other.0)
    }

    fn __sub__(&self, other: &Self) -> Self {
        Self(&self.0 - &other.0)
    }
}
