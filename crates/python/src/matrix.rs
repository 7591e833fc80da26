//! Functions of many rows. Dense results go into arrays that NumPy allocated.

use cosimd::sparse;
use numpy::{PyReadwriteArray1, PyReadwriteArray2};
use pyo3::prelude::*;

use crate::array::{Array, with_element};
use crate::call::run;
use crate::csr::{self, Csr, CsrResult};

/// Fills `out` with the cosines of `a` and `b`, or of `a` with itself.
#[pyfunction]
pub fn dense_cosines(
    py: Python,
    a: Array,
    b: Option<Array>,
    mut out: PyReadwriteArray2<f32>,
) -> PyResult<()> {
    let (a, b, out) = (a.view()?, b.as_ref().map(Array::view).transpose()?, out.as_slice_mut()?);
    with_element!(a.value_type, T => {
        let (a, b) = (a.rows::<T>()?, b.map(|b| b.rows()).transpose()?);
        run(py, out.len().saturating_mul(a.dim()), |context| match b {
            Some(b) => context.cosine_matrix_into(a, b, out),
            None => context.self_cosine_matrix_into(a, out),
        })
    })
}

/// Fills `out` with the cosines of `a` and `b`, or of `a` with itself.
#[pyfunction]
pub fn sparse_cosines(
    py: Python,
    a: Csr,
    b: Option<Csr>,
    mut out: PyReadwriteArray2<f32>,
) -> PyResult<()> {
    let (a, b, out) = (a.parts()?, b.as_ref().map(Csr::parts).transpose()?, out.as_slice_mut()?);
    let size = a.len().saturating_mul(b.unwrap_or(a).size()).max(a.size());
    run(py, size, |context| {
        a.with_rows(context, |a| {
            let mut against = |b: sparse::Rows| sparse::cosine_matrix_into_with(a, b, out, context);
            match b {
                Some(b) => b.with_rows(context, against),
                None => against(a),
            }
        })
    })
}

/// The cosines of `a` and `b` that are not zero.
#[pyfunction]
pub fn nonzero_cosines<'py>(py: Python<'py>, a: Csr, b: Csr) -> PyResult<CsrResult<'py>> {
    let (a, b) = (a.parts()?, b.parts()?);
    let cosines = run(py, a.len().saturating_mul(b.size()).max(a.size()), |context| {
        a.with_rows(context, |a| {
            b.with_rows(context, |b| sparse::nonzero_cosines_with(a, b, context))
        })
    })?;
    Ok(csr::to_python(py, cosines.into_parts()))
}

/// Fills `out` with the cosine of `query` and each of `rows`.
#[pyfunction]
pub fn cosines(py: Python, query: Array, rows: Array, out: &Bound<PyAny>) -> PyResult<()> {
    let (query, rows) = (query.view()?, rows.view()?);
    let size = rows.size();
    with_element!(rows.value_type,
        T => {
            let mut out = out.extract::<PyReadwriteArray1<f32>>()?;
            let (query, rows, out) = (query.vector::<T>()?, rows.rows()?, out.as_slice_mut()?);
            run(py, size, |context| context.cosines_into(query, rows, out))
        },
        f64 => {
            let mut out = out.extract::<PyReadwriteArray1<f64>>()?;
            let (query, rows, out) = (query.vector()?, rows.rows()?, out.as_slice_mut()?);
            run(py, size, |context| context.cosines_f64_into(query, rows, out))
        }
    )
}

/// Fills `out` with the cosine of each row of `a` and the same row of `b`.
#[pyfunction]
pub fn paired_cosines(
    py: Python,
    a: Array,
    b: Array,
    mut out: PyReadwriteArray1<f32>,
) -> PyResult<()> {
    let (a, b, out) = (a.view()?, b.view()?, out.as_slice_mut()?);
    with_element!(a.value_type, T => {
        let (size, a, b) = (a.size(), a.rows::<T>()?, b.rows()?);
        run(py, size, |context| context.paired_cosines_into(a, b, out))
    })
}

/// Scales each of `rows` to length 1.
#[pyfunction]
pub fn normalize(py: Python, mut rows: PyReadwriteArray2<f32>, dim: usize) -> PyResult<()> {
    let values = rows.as_slice_mut()?;
    run(py, values.len(), |context| context.normalize_rows(values, dim))
}

/// Fills `out` with the MaxSim score of each document.
#[pyfunction]
pub fn maxsim(
    py: Python,
    query: Array,
    documents: Vec<Array>,
    mut out: PyReadwriteArray1<f32>,
) -> PyResult<()> {
    let (query, out) = (query.view()?, out.as_slice_mut()?);
    with_element!(query.value_type, T => {
        let documents = documents.iter().map(|document| document.view()?.rows::<T>());
        let documents = documents.collect::<PyResult<Vec<_>>>()?;
        let vectors: usize = documents.iter().map(|document| document.len()).sum();
        let (size, query) = (query.size().saturating_mul(vectors), query.rows()?);
        run(py, size, |context| context.maxsim_into(query, &documents, out))
    })
}
