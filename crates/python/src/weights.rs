//! Counts, and their weighting.

use cosimd::sparse::{self, TfIdfOptions, TfIdfParts};
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::prelude::*;

use crate::call::run;
use crate::csr::{Csr, CsrResult, ENTRY_SIZE, to_python};
use crate::error::exception;

/// The fields of [`TfIdfParts`].
type Parts<'py> = (usize, bool, Bound<'py, PyArray1<u32>>, Bound<'py, PyArray1<f32>>, f32);

#[pyclass(frozen, module = "cosimd._core")]
pub struct TfIdf(sparse::TfIdf);

#[pymethods]
impl TfIdf {
    #[new]
    fn fit(py: Python, counts: Csr, sublinear_tf: bool, smooth_idf: bool) -> PyResult<Self> {
        let (counts, options) = (counts.parts()?, TfIdfOptions { sublinear_tf, smooth_idf });
        run(py, counts.size(), |context| {
            counts.with_counts(context, |counts, _| {
                sparse::TfIdf::fit_with(counts, options, context).map(Self)
            })
        })
    }

    /// Checks the counts only once.
    #[staticmethod]
    fn fit_transform<'py>(
        py: Python<'py>,
        counts: Csr,
        sublinear_tf: bool,
        smooth_idf: bool,
    ) -> PyResult<(Self, CsrResult<'py>)> {
        let (counts, options) = (counts.parts()?, TfIdfOptions { sublinear_tf, smooth_idf });
        let (weights, tfidf) = run(py, counts.size(), |context| {
            counts.with_counts(context, |counts, parts| {
                let tfidf = sparse::TfIdf::fit_with(counts, options, context)?;
                Ok((
                    parts.with_values(|out| tfidf.transform_into_with(counts, out, context))?,
                    tfidf,
                ))
            })
        })?;
        Ok((Self(tfidf), to_python(py, weights)))
    }

    fn transform<'py>(&self, py: Python<'py>, counts: Csr) -> PyResult<CsrResult<'py>> {
        let counts = counts.parts()?;
        let weights = run(py, counts.size(), |context| {
            counts.with_counts(context, |counts, parts| {
                parts.with_values(|out| self.0.transform_into_with(counts, out, context))
            })
        })?;
        Ok(to_python(py, weights))
    }

    fn to_parts<'py>(&self, py: Python<'py>) -> Parts<'py> {
        let TfIdfParts { dim, sublinear_tf, columns, idf, unseen_idf } = self.0.to_parts();
        (dim, sublinear_tf, columns.into_pyarray(py), idf.into_pyarray(py), unseen_idf)
    }

    #[staticmethod]
    fn from_parts(
        dim: usize,
        sublinear_tf: bool,
        columns: PyReadonlyArray1<u32>,
        idf: PyReadonlyArray1<f32>,
        unseen_idf: f32,
    ) -> PyResult<Self> {
        let (columns, idf) = (columns.to_vec()?, idf.to_vec()?);
        let parts = TfIdfParts { dim, sublinear_tf, columns, idf, unseen_idf };
        sparse::TfIdf::from_parts(&parts).map(Self).map_err(exception)
    }

    fn idf(&self, column: usize) -> Option<f32> {
        self.0.idf(column.try_into().ok()?)
    }
}

#[pyfunction]
pub fn ppmi<'py>(py: Python<'py>, counts: Csr, alpha: f64) -> PyResult<CsrResult<'py>> {
    let counts = counts.parts()?;
    let weights = run(py, counts.size(), |context| {
        counts.with_rows(context, |counts| sparse::ppmi_with(counts, alpha, context))
    })?;
    Ok(to_python(py, weights.into_parts()))
}

/// The sequences lie end to end in `tokens`.
#[pyfunction]
pub fn cooccurrences<'py>(
    py: Python<'py>,
    tokens: PyReadonlyArray1<u32>,
    lengths: Vec<usize>,
    vocabulary: usize,
    window: usize,
) -> PyResult<CsrResult<'py>> {
    let mut tokens = tokens.as_slice()?;
    let size = tokens.len().saturating_mul(window).saturating_mul(ENTRY_SIZE).max(vocabulary);
    let counts = run(py, size, |context| {
        let sequences = lengths.iter().map_while(|&length| tokens.split_off(..length));
        sparse::cooccurrences_with(sequences, vocabulary, window, context)
    })?;
    Ok(to_python(py, counts.into_parts()))
}
