//! A set of positions that can change while searches use it.

use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

/// A search takes a clone, which is instant, so the set is borrowed only while the GIL is held.
#[pyclass(module = "cosimd._core")]
pub struct RowSet(pub cosimd::RowSet);

#[pymethods]
impl RowSet {
    #[new]
    fn new(positions: PyReadonlyArray1<usize>) -> PyResult<Self> {
        Ok(Self(positions.as_slice()?.iter().copied().collect()))
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn positions<'py>(&self, py: Python<'py>) -> Bound<'py, PyArray1<usize>> {
        PyArray1::from_slice(py, self.0.as_slice())
    }

    fn contains(&self, position: usize) -> bool {
        self.0.contains(position)
    }

    fn add(&mut self, positions: PyReadonlyArray1<usize>) -> PyResult<()> {
        match *positions.as_slice()? {
            [position] => _ = self.0.insert(position),
            ref several => self.0.extend(several.iter().copied()),
        }
        Ok(())
    }

    fn discard(&mut self, positions: PyReadonlyArray1<usize>) -> PyResult<()> {
        match *positions.as_slice()? {
            [position] => _ = self.0.remove(position),
            ref several => {
                let gone = cosimd::RowSet::from_iter(several.iter().copied());
                self.0.retain(|position| !gone.contains(position));
            }
        }
        Ok(())
    }
}
