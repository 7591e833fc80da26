//! The commonest searches: the `k` best for plain arrays. Checking the arguments and shaping the
//! result in Python would take as long as a short search. Anything else gives `None`, and is left to
//! the general functions, which explain what is wrong.

use cosimd::{AnyIndex, AnyRows, Metric, RowKind, narrow};
use pyo3::prelude::*;
use pyo3::types::PyInt;

use crate::array::{Type, View, shaped};
use crate::call::SMALL;
use crate::error::exception;
use crate::index::{ids, query};
use crate::input::InputView;
use crate::search::{Options, search_rows};

/// Scores, and positions or ids.
pub type Top = Option<(Py<PyAny>, Py<PyAny>)>;

struct Request<'a> {
    queries: View<'a>,
    is_vector: bool,
    k: usize,
}

impl<'a> Request<'a> {
    fn new(queries: &'a Bound<PyAny>, k: &Bound<PyAny>, dim: usize) -> Option<Self> {
        let k = k.cast_exact::<PyInt>().ok()?.extract().ok()?;
        let vector = View::of_plain(queries, 1);
        let queries = vector.or_else(|| View::of_plain(queries, 2))?;
        (queries.dim == dim && dim > 0).then_some(Self { queries, is_vector: vector.is_some(), k })
    }

    fn shape(&self, rows: usize) -> Option<[usize; 2]> {
        (!self.is_vector).then_some([self.queries.len, self.k.min(rows)])
    }
}

pub fn of_index(
    index: &AnyIndex,
    queries: &Bound<PyAny>,
    k: &Bound<PyAny>,
    single_threaded: bool,
) -> PyResult<Top> {
    let (py, request) = (k.py(), Request::new(queries, k, index.dim()));
    let Some(request) = request.filter(|_| index.kind() != RowKind::Sparse) else {
        return Ok(None);
    };
    let (view, mut narrowed) = (request.queries, Vec::new());
    let queries = match view.value_type {
        Type::F32 => view.rows::<f32>()?,
        Type::F64 if view.len == 1 && view.dim < SMALL => {
            narrowed.resize(view.dim, 0.0);
            if narrow(view.vector()?, &mut narrowed) != 1.0 {
                return Ok(None);
            }
            cosimd::Rows::new(&narrowed, view.dim).map_err(exception)?
        }
        _ => return Ok(None),
    };
    let options = Options::top(request.k, single_threaded);
    let hits = query::search(py, index, InputView::Dense(queries.into()), &options)?;
    let shape = request.shape(index.len());
    Ok(Some((shaped(py, hits.scores, shape), ids::names(py, index, hits.indices, shape)?)))
}

/// The search without an index.
#[pyfunction]
pub fn top(
    queries: &Bound<PyAny>,
    rows: &Bound<PyAny>,
    k: &Bound<PyAny>,
    metric: &str,
    single_threaded: bool,
) -> PyResult<Top> {
    let (py, Some(rows), Ok(metric)) = (k.py(), View::of_plain(rows, 2), metric.parse::<Metric>())
    else {
        return Ok(None);
    };
    let Some(request) = Request::new(queries, k, rows.dim) else { return Ok(None) };
    let [queries, searched]: [AnyRows; 2] =
        match (request.queries.value_type, rows.value_type, metric == Metric::Hamming) {
            (Type::F32, Type::F32, false) => {
                [request.queries.rows::<f32>()?.into(), rows.rows::<f32>()?.into()]
            }
            (Type::U8, Type::U8, true) => {
                [request.queries.rows::<u8>()?.into(), rows.rows::<u8>()?.into()]
            }
            _ => return Ok(None),
        };
    let options = Options::top(request.k, single_threaded);
    let hits =
        search_rows(py, InputView::Dense(queries), InputView::Dense(searched), metric, &options)?;
    let shape = request.shape(rows.len);
    Ok(Some((shaped(py, hits.scores, shape), shaped(py, hits.indices, shape))))
}
