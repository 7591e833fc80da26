//! The caller's ids, to and from Python.

use cosimd::{AnyIndex, Error, Id, memory};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyList, PyString};

use crate::array::shaped;
use crate::error::exception;

pub fn from_python(list: &Bound<PyList>) -> PyResult<Vec<Id>> {
    let mut ids = memory::with_capacity(list.len()).map_err(exception)?;
    for id in list {
        ids.push(if let Ok(text) = id.cast::<PyString>() {
            text.to_str()?.into()
        } else if id.is_instance_of::<PyBool>() || !id.hasattr(intern!(id.py(), "__index__"))? {
            let message = format!("an id must be an integer or a string, but one is {id:?}");
            return Err(PyTypeError::new_err(message));
        } else {
            let message = |_| format!("the id {id} does not fit in int64; use strings");
            Id::Integer(id.extract().map_err(message).map_err(PyValueError::new_err)?)
        });
    }
    Ok(ids)
}

/// The positions of `ids`. One that no row has is left out, unless it `must_exist`.
pub fn positions(index: &AnyIndex, ids: Vec<Id>, must_exist: bool) -> Result<Vec<usize>, Error> {
    let (mut positions, is_text) = (memory::with_capacity(ids.len())?, has_text_ids(index));
    for id in ids {
        match index.position(&id) {
            Some(position) => positions.push(position),
            // Leaving out "7" where the ids are integers would hide a mistake.
            None if !index.is_empty() && matches!(id, Id::Text(_)) != is_text => {
                return Err(Error::MixedIds { id });
            }
            None if must_exist => return Err(Error::NoSuchId { id }),
            None => {}
        }
    }
    Ok(positions)
}

/// The array that names the rows at `positions`: their ids, or without ids, the positions.
pub fn names(
    py: Python,
    index: &AnyIndex,
    mut positions: Vec<i64>,
    shape: Option<[usize; 2]>,
) -> PyResult<Py<PyAny>> {
    let mut texts = Vec::new();
    if index.has_ids() {
        for name in &mut positions {
            match index.id(*name as usize) {
                Some(Id::Integer(id)) => *name = *id,
                Some(Id::Text(id)) => {
                    memory::reserve(&mut texts, 1).map_err(exception)?;
                    texts.push(PyString::new(py, id).into_any().unbind());
                }
                None => return Err(exception(Error::NoSuchRow { row: *name as usize })),
            }
        }
        if !texts.is_empty() || positions.is_empty() && has_text_ids(index) {
            return Ok(shaped(py, texts, shape));
        }
    }
    Ok(shaped(py, positions, shape))
}

fn has_text_ids(index: &AnyIndex) -> bool {
    matches!(index.iter().next().and_then(|(position, _)| index.id(position)), Some(Id::Text(_)))
}
