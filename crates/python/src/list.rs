//! Python lists of numbers, which is how vectors arrive from JSON.

use numpy::prelude::*;
use numpy::{PyArray1, PyArrayDyn};
use pyo3::prelude::*;
use pyo3::types::{PyFloat, PyInt, PyList};

/// A list of plain floats and integers, or a list of equally long such lists, as a float64 array.
/// Any other list gives `None`, and is left to the slower conversion that explains what is wrong.
#[pyfunction]
pub fn from_list<'py>(list: &Bound<'py, PyList>) -> Option<Bound<'py, PyArrayDyn<f64>>> {
    let (mut values, mut shape) = (Vec::new(), vec![list.len()]);
    if let Ok(first) = list.iter().next()?.cast_exact::<PyList>() {
        shape.push(first.len());
        values.try_reserve_exact(list.len().checked_mul(first.len())?).ok()?;
        for row in list {
            let row = row.cast_exact::<PyList>().ok().filter(|row| row.len() == first.len())?;
            append(row, &mut values)?;
        }
    } else {
        values.try_reserve_exact(list.len()).ok()?;
        append(list, &mut values)?;
    }
    PyArray1::from_vec(list.py(), values).reshape(shape).ok()
}

fn append(list: &Bound<PyList>, values: &mut Vec<f64>) -> Option<()> {
    for item in list {
        values.push(match item.cast_exact::<PyFloat>() {
            Ok(float) => float.value(),
            Err(_) => item.cast_exact::<PyInt>().ok()?.extract().ok()?,
        });
    }
    Some(())
}
