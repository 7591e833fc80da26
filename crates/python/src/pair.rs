//! One vector against one. Users call these directly, so their comments are Python's docstrings.

use cosimd::Error;
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;

use crate::array::{Array, Type, View, with_element};
use crate::call::SMALL;
use crate::error::exception;

/// Calls `work` on `a` and `b` as vectors, converting them only if it has to.
///
/// A conversion can run the caller's code, which could free an array's memory. So no view is used
/// that was taken before a conversion.
#[inline(always)]
fn with_vectors(
    a: &Bound<PyAny>,
    b: &Bound<PyAny>,
    work: impl FnOnce(View, View) -> PyResult<f64>,
) -> PyResult<f64> {
    #[cold]
    fn converted(
        a: &Bound<PyAny>,
        b: &Bound<PyAny>,
        work: impl FnOnce(View, View) -> PyResult<f64>,
    ) -> PyResult<f64> {
        static VECTORS: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
        let convert = VECTORS.import(a.py(), "cosimd._inputs", "vectors")?;
        let (a, b): (Array, Array) = convert.call1((a, b))?.extract()?;
        work(a.view()?, b.view()?)
    }

    match (View::of_plain(a, 1), View::of_plain(b, 1)) {
        (Some(a), Some(b)) => work(a, b),
        _ => converted(a, b, work),
    }
}

/// Calls `function`, without the GIL if the vectors are long.
#[inline(always)]
pub fn measure<T: Sync, R: Send>(
    py: Python,
    a: &[T],
    b: &[T],
    function: impl FnOnce(&[T], &[T]) -> R + Send,
) -> PyResult<R> {
    if a.len() != b.len() {
        return Err(exception(Error::LengthMismatch { left: a.len(), right: b.len() }));
    }
    Ok(if a.len() < SMALL { function(a, b) } else { py.detach(|| function(a, b)) })
}

/// Defines functions of two vectors. Different types meet in float64 if one is that, else in float32.
macro_rules! pair_functions {
    ($($(#[$doc:meta])* $name:ident, $name_f64:ident;)*) => {$(
        $(#[$doc])*
        #[pyfunction]
        pub fn $name(a: &Bound<PyAny>, b: &Bound<PyAny>) -> PyResult<f64> {
            let py = a.py();
            with_vectors(a, b, #[inline(always)] |a, b| match (a.value_type, b.value_type) {
                (first, second) if first == second => with_element!(first,
                    T => measure::<T, _>(py, a.vector()?, b.vector()?, cosimd::$name).map(f64::from),
                    f64 => measure(py, a.vector()?, b.vector()?, cosimd::$name_f64)
                ),
                (Type::F64, _) | (_, Type::F64) => {
                    measure(py, &a.converted(|x| x)?, &b.converted(|x| x)?, cosimd::$name_f64)
                }
                _ => {
                    let (a, b) = (a.converted(|x| x as f32)?, b.converted(|x| x as f32)?);
                    measure(py, &a, &b, cosimd::$name).map(f64::from)
                }
            })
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
    cosine, cosine_f64;

    /// One minus the cosine, in [0, 2]. This is not a metric; chord_distance and angle are.
    ///
    /// >>> cosimd.cosine_distance([2, 5, 7], [2, 5, 7])
    /// 0.0
    cosine_distance, cosine_distance_f64;

    /// The Euclidean distance between the normalised vectors, in [0, 2].
    ///
    /// >>> cosimd.chord_distance([3, 0], [-5, 0])
    /// 2.0
    chord_distance, chord_distance_f64;

    /// The angle between two vectors in radians, in [0, pi].
    ///
    /// >>> round(cosimd.angle([1, 0], [0, 2]), 4)
    /// 1.5708
    angle, angle_f64;

    /// The dot product of two vectors.
    ///
    /// >>> cosimd.dot([1, 2], [3, 4])
    /// 11.0
    dot, dot_f64;

    /// The squared Euclidean distance between two vectors.
    ///
    /// >>> cosimd.squared_euclidean([1, 2], [4, 6])
    /// 25.0
    squared_euclidean, squared_euclidean_f64;
}

/// The Euclidean length of a vector.
///
/// >>> cosimd.norm([3, 4])
/// 5.0
#[pyfunction]
pub fn norm(a: &Bound<PyAny>) -> PyResult<f64> {
    let py = a.py();
    let converted: Array;
    let a = match View::of_plain(a, 1) {
        Some(view) => view,
        None => {
            static VECTOR: PyOnceLock<Py<PyAny>> = PyOnceLock::new();
            converted =
                VECTOR.import(py, "cosimd._inputs", "vector")?.call1((a, "a"))?.extract()?;
            converted.view()?
        }
    };
    with_element!(a.value_type,
        T => measure::<T, _>(py, a.vector()?, a.vector()?, |a, _| cosimd::norm(a).into()),
        f64 => measure(py, a.vector()?, a.vector()?, |a, _| cosimd::norm_f64(a))
    )
}
