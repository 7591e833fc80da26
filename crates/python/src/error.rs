//! The library's errors as Python exceptions.

use std::io;

use cosimd::Error;
use pyo3::exceptions::{PyIndexError, PyKeyError, PyMemoryError, PyTypeError, PyValueError};
use pyo3::prelude::*;

pub fn exception(error: Error) -> PyErr {
    let message = error.to_string();
    match error {
        Error::Allocation { .. } => PyMemoryError::new_err(message),
        Error::NoSuchRow { .. } => PyIndexError::new_err(message),
        Error::NoSuchId { .. } => PyKeyError::new_err(message),
        Error::MixedIds { .. } => PyTypeError::new_err(message),
        Error::Io { kind, .. } => io::Error::new(kind, message).into(),
        _ => PyValueError::new_err(message),
    }
}
