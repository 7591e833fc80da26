//! The caller's ids, to and from Python.

use cosimd::{AnyIndex, Error, Id, memory};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt, PyList, PyString};

use crate::array::shaped;
use crate::error::exception;

pub fn from_python(list: &Bound<PyList>) -> PyResult<Vec<Id>> {
    let mut ids = memory::with_capacity(list.len()).map_err(exception)?;
    for id in list {
        ids.push(if let Ok(text) = id.cast::<PyString>() {
            text.to_str()?.into()
        } else if !is_integer(&id)? {
            let message = format!("an id must be an integer or a string, but one is {id:?}");
            return Err(PyTypeError::new_err(message));
        } else {
            let message = |_| format!("the id {id} does not fit in int64; use strings");
            Id::Integer(id.extract().map_err(message).map_err(PyValueError::new_err)?)
        });
    }
    Ok(ids)
}

fn is_integer(id: &Bound<PyAny>) -> PyResult<bool> {
    Ok(id.is_exact_instance_of::<PyInt>()
        || !id.is_instance_of::<PyBool>() && id.hasattr(intern!(id.py(), "__index__"))?)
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
    positions: Vec<i64>,
    shape: Option<[usize; 2]>,
) -> PyResult<Py<PyAny>> {
    if !index.has_ids() {
        return Ok(shaped(py, positions, shape));
    }
    let ids = positions.iter().map_while(|&position| index.id(position as usize));
    to_python(py, index, positions.len(), ids, shape)
}

/// An array of `len` of the index's ids.
pub fn to_python<'a>(
    py: Python,
    index: &AnyIndex,
    len: usize,
    ids: impl Iterator<Item = &'a Id>,
    shape: Option<[usize; 2]>,
) -> PyResult<Py<PyAny>> {
    let is_text = has_text_ids(index);
    let mut integers = memory::with_capacity(if is_text { 0 } else { len }).map_err(exception)?;
    let mut texts = memory::with_capacity(if is_text { len } else { 0 }).map_err(exception)?;
    ids.for_each(|id| match id {
        Id::Integer(id) => integers.push(*id),
        Id::Text(id) => texts.push(PyString::new(py, id).into_any().unbind()),
    });
    assert_eq!(integers.len() + texts.len(), len, "every row has an id");
    Ok(if is_text { shaped(py, texts, shape) } else { shaped(py, integers, shape) })
}

fn has_text_ids(index: &AnyIndex) -> bool {
    matches!(index.ids().next(), Some(Id::Text(_)))
}
