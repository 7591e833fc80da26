//! One vector against one. Users call these directly, so their comments are Python's docstrings.

use cosimd::Error;
use numpy::PyUntypedArray;
use numpy::prelude::*;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::PyTuple;

use crate::array::{Array, Values, View};
use crate::error::{collect, exception, zeros};
use crate::narrow::narrow;
use crate::task::SHORT;

/// Calls `work` on `objects` as vectors, converting them only if it has to.
///
/// A conversion can run the caller's code, which could free an array's memory. So no view is taken
/// before all conversions are over.
#[inline]
fn with_vectors<const N: usize, R>(
    objects: [&Bound<PyAny>; N],
    work: impl FnOnce([View; N]) -> PyResult<R>,
) -> PyResult<R> {
    #[cold]
    fn convert<'py>(objects: &[&Bound<'py, PyAny>]) -> PyResult<Vec<Array<'py>>> {
        static VECTORS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let py = objects[0].py();
        let vectors = VECTORS.import(py, "cosimd._inputs", "vectors")?;
        vectors.call1(PyTuple::new(py, objects)?)?.extract()
    }

    // A subclass may mean something else by its values, as a masked array does.
    let views = objects.map(|object| {
        object.cast_exact::<PyUntypedArray>().ok().filter(|a| a.ndim() == 1).and_then(View::new)
    });
    if views.iter().all(Option::is_some) {
        return work(views.map(Option::unwrap));
    }
    let arrays = convert(&objects)?;
    let views = arrays.iter().map(Array::view).collect::<PyResult<Vec<_>>>()?;
    work(std::array::from_fn(|number| views[number]))
}

/// Runs `work` on vectors of `dim` values, without the GIL if they are long.
#[inline]
fn measure(
    py: Python,
    dim: usize,
    work: impl FnOnce() -> Result<f64, Error> + Send,
) -> PyResult<f64> {
    if dim < 8 * SHORT as usize { work() } else { py.detach(work) }.map_err(exception)
}

/// A vector as `scale` times float32 values.
struct Scaled {
    values: Vec<f32>,
    scale: f64,
}

impl Scaled {
    fn new(vector: View) -> Result<Self, Error> {
        let mut values = zeros(vector.dim)?;
        let scale = match vector.values {
            Values::F32(row) => narrow(row, &mut values),
            Values::F16(row) => narrow(row, &mut values),
            Values::I8(row) => narrow(row, &mut values),
            Values::U8(row) => narrow(row, &mut values),
            Values::F64(row) => narrow(row, &mut values),
        };
        Ok(Self { values, scale })
    }
}

fn widened(vector: View) -> Result<Vec<f64>, Error> {
    fn widen<T: Copy + Into<f64>>(row: &[T]) -> Result<Vec<f64>, Error> {
        collect(row.len(), row.iter().map(|&value| value.into()))
    }
    match vector.values {
        Values::F32(row) => widen(row),
        Values::F16(row) => widen(row),
        Values::I8(row) => widen(row),
        Values::U8(row) => widen(row),
        Values::F64(row) => widen(row),
    }
}

/// Defines functions of two vectors. `$scaled` serves those of different types, and float64.
macro_rules! pair_functions {
    ($($(#[$doc:meta])* $name:ident: $function:ident, $scaled:expr;)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        pub fn $name(a: &Bound<PyAny>, b: &Bound<PyAny>) -> PyResult<f64> {
            let py = a.py();
            with_vectors([a, b], |[a, b]| measure(py, a.dim, || {
                Ok(f64::from(match (a.values, b.values) {
                    (Values::F32(a), Values::F32(b)) => cosimd::$function(a, b)?,
                    (Values::F16(a), Values::F16(b)) => cosimd::$function(a, b)?,
                    (Values::I8(a), Values::I8(b)) => cosimd::$function(a, b)?,
                    (Values::U8(a), Values::U8(b)) => cosimd::$function(a, b)?,
                    _ => return $scaled(cosimd::$function, a, b),
                }))
            }))
        }
    )*};
}

pair_functions! {
    /// The cosine of the angle between two vectors, in [-1, 1].
    ///
    /// It is 0 if either vector is zero, and NaN if either holds NaN or infinity.
    ///
    /// >>> round(cosimd.cosine([3, 4], [4, 3]), 6)
    /// 0.96
    cosine: try_cosine, of_directions;

    /// One minus the cosine, in [0, 2]. This is not a metric; chord_distance and angle are.
    ///
    /// >>> cosimd.cosine_distance([2, 5, 7], [2, 5, 7])
    /// 0.0
    cosine_distance: try_cosine_distance, of_directions;

    /// The Euclidean distance between the normalised vectors, in [0, 2].
    ///
    /// >>> cosimd.chord_distance([3, 0], [-5, 0])
    /// 2.0
    chord_distance: try_chord_distance, of_directions;

    /// The angle between two vectors in radians, in [0, pi].
    ///
    /// >>> round(cosimd.angle([1, 0], [0, 2]), 4)
    /// 1.5708
    angle: try_angle, of_directions;

    /// The dot product of two vectors.
    ///
    /// >>> cosimd.dot([1, 2], [3, 4])
    /// 11.0
    dot: try_dot, of_products;

    /// The squared Euclidean distance between two vectors.
    ///
    /// >>> cosimd.squared_euclidean([1, 2], [4, 6])
    /// 25.0
    squared_euclidean: try_squared_euclidean, of_differences;
}

type Function = fn(&[f32], &[f32]) -> Result<f32, Error>;

fn of_directions(function: Function, a: View, b: View) -> Result<f64, Error> {
    function(&Scaled::new(a)?.values, &Scaled::new(b)?.values).map(f64::from)
}

fn of_products(function: Function, a: View, b: View) -> Result<f64, Error> {
    let (a, b) = (Scaled::new(a)?, Scaled::new(b)?);
    let (small, large) = (a.scale.min(b.scale), a.scale.max(b.scale));
    Ok(f64::from(function(&a.values, &b.values)?) * small * large)
}

/// Subtracts before it narrows, since a difference can be far smaller than the vectors are.
fn of_differences(function: Function, a: View, b: View) -> Result<f64, Error> {
    // Halves, so that no difference overflows.
    let mut halves = widened(a)?;
    halves.iter_mut().zip(widened(b)?).for_each(|(a, b)| *a = *a / 2.0 - b / 2.0);
    let mut values = zeros(a.dim)?;
    let scale = narrow(&halves, &mut values);
    Ok(4.0 * f64::from(function(&values, &zeros(b.dim)?)?) * scale * scale)
}

/// The Euclidean length of a vector.
///
/// >>> cosimd.norm([3, 4])
/// 5.0
#[pyfunction]
pub fn norm(a: &Bound<PyAny>) -> PyResult<f64> {
    with_vectors([a], |[vector]| {
        measure(a.py(), vector.dim, || {
            Ok(match vector.values {
                Values::F32(row) => cosimd::norm(row).into(),
                Values::F16(row) => cosimd::norm(row).into(),
                Values::I8(row) => cosimd::norm(row).into(),
                Values::U8(row) => cosimd::norm(row).into(),
                Values::F64(_) => {
                    let Scaled { values, scale } = Scaled::new(vector)?;
                    f64::from(cosimd::norm(&values)) * scale
                }
            })
        })
    })
}
