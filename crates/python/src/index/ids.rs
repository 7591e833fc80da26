//! The caller's ids, to and from Python.

use std::ops::Deref;

use cosimd::{AnyIndex, Context, Error, Id, memory};
use pyo3::exceptions::{PyTypeError, PyValueError};
use pyo3::intern;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyInt, PyString};

use crate::array::shaped;
use crate::call::{self, run};
use crate::error::exception;

/// Finding an id or its position takes about as long as reading this many values of a row.
pub const LOOKUP_SIZE: usize = 64;
const NANOSECONDS_PER_LOOKUP: usize = 50;

/// The ids in any iterable.
#[derive(Default)]
pub struct Ids(Vec<Id>);

impl FromPyObject<'_, '_> for Ids {
    type Error = PyErr;

    fn extract(iterable: Borrowed<PyAny>) -> PyResult<Self> {
        // Growing a long list would copy it while the GIL is held.
        let mut ids = Self(memory::with_capacity(iterable.len().unwrap_or(0)).map_err(exception)?);
        for (number, id) in iterable.try_iter()?.enumerate() {
            call::take_turns(iterable.py(), number)?;
            memory::reserve(&mut ids.0, 1).map_err(exception)?;
            ids.0.push(from_python(&id?)?);
        }
        Ok(ids)
    }
}

impl Deref for Ids {
    type Target = [Id];

    fn deref(&self) -> &[Id] {
        &self.0
    }
}

impl Drop for Ids {
    fn drop(&mut self) {
        call::free(self.len(), std::mem::take(&mut self.0));
    }
}

pub fn from_python(id: &Bound<PyAny>) -> PyResult<Id> {
    if let Ok(text) = id.cast::<PyString>() {
        return Ok(text.to_str()?.into());
    }
    if !is_integer(id)? {
        let message = format!("an id must be an integer or a string, but one is {id:?}");
        return Err(PyTypeError::new_err(message));
    }
    let message = |_| format!("the id {id} does not fit in int64; use strings");
    id.extract().map(Id::Integer).map_err(message).map_err(PyValueError::new_err)
}

fn is_integer(id: &Bound<PyAny>) -> PyResult<bool> {
    Ok(id.is_exact_instance_of::<PyInt>()
        || !id.is_instance_of::<PyBool>() && id.hasattr(intern!(id.py(), "__index__"))?)
}

pub fn is_text(id: &Id) -> bool {
    matches!(id, Id::Text(_))
}

/// The positions of `ids`. One that no row has is left out, unless it `must_exist`.
pub fn positions(
    index: &AnyIndex,
    ids: &[Id],
    must_exist: bool,
    context: Context,
) -> Result<Vec<usize>, Error> {
    let found = index.look_up(ids, context)?;
    match found.iter().position(Option::is_none).filter(|_| must_exist) {
        Some(at) => Err(Error::NoSuchId { id: ids[at].clone() }),
        None => Ok(found.into_iter().flatten().collect()),
    }
}

/// The array that names the rows at `positions`: their ids, or without ids, the positions.
pub fn names(
    py: Python,
    index: &AnyIndex,
    mut positions: Vec<i64>,
    shape: Option<[usize; 2]>,
) -> PyResult<Py<PyAny>> {
    let (id, len) =
        (|position| index.id(position as usize).expect("each row has an id"), positions.len());
    match index.ids().next() {
        Some(Id::Text(_)) => {
            return Ok(shaped(py, objects(py, len, positions.into_iter().map(id))?, shape));
        }
        Some(Id::Integer(_)) => run(py, len * LOOKUP_SIZE, |context| {
            context.for_each_chunk(&mut positions, 1, len * NANOSECONDS_PER_LOOKUP, |_, names| {
                names.iter_mut().for_each(|name| *name = integer(id(*name)));
                Ok(())
            })
        })?,
        None => {}
    }
    Ok(shaped(py, positions, shape))
}

/// The array of all the ids of `index`.
pub fn all(py: Python, index: &AnyIndex) -> PyResult<Py<PyAny>> {
    if index.ids().next().is_some_and(is_text) {
        return Ok(shaped(py, objects(py, index.len(), index.ids())?, None));
    }
    let integers = run(py, index.len(), |_| {
        let mut integers = memory::with_capacity(index.len())?;
        index.ids().for_each(|id| integers.push(integer(id)));
        Ok(integers)
    })?;
    Ok(shaped(py, integers, None))
}

/// A Python object for each of at most `len` ids.
pub fn objects<'a>(
    py: Python,
    len: usize,
    ids: impl Iterator<Item = &'a Id>,
) -> PyResult<Vec<Py<PyAny>>> {
    let mut objects = memory::with_capacity(len).map_err(exception)?;
    for id in ids {
        call::take_turns(py, objects.len())?;
        objects.push(match id {
            Id::Integer(id) => PyInt::new(py, *id).into_any().unbind(),
            Id::Text(id) => PyString::new(py, id).into_any().unbind(),
        });
    }
    Ok(objects)
}

fn integer(id: &Id) -> i64 {
    let &Id::Integer(id) = id else { unreachable!("the ids of an index are of one type") };
    id
}
