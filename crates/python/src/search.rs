//! The options of a search, and the searches that need no index.

use cosimd::{AnyIndex, AnyRows, Context, Error, Metric, Search};
use numpy::PyReadonlyArray1;
use pyo3::prelude::*;

use crate::array::{Array, with_element};
use crate::call;
use crate::error::exception;
use crate::hits::{HitArrays, Hits};
use crate::input::Input;
use crate::row_set::RowSet;

/// The options as Python passes them. The filter has a byte for each position.
pub struct Options<'py> {
    k: usize,
    min_score: Option<f32>,
    max_distance: Option<f32>,
    filter: Option<PyReadonlyArray1<'py, u8>>,
    within: Option<cosimd::RowSet>,
    single_threaded: bool,
}

impl<'py> FromPyObject<'_, 'py> for Options<'py> {
    type Error = PyErr;

    fn extract(object: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        let (k, min_score, max_distance, filter, within, single_threaded) = object.extract()?;
        let within = Option::<PyRef<RowSet>>::map(within, |rows| rows.0.clone());
        Ok(Self { k, min_score, max_distance, filter, within, single_threaded })
    }
}

impl Options<'_> {
    /// The search, but for its filter.
    pub fn unfiltered(&self) -> Search<'_> {
        let search = Search::top(self.k);
        let search = self.min_score.map_or(search, |score| search.min_score(score));
        let search = self.max_distance.map_or(search, |distance| search.max_distance(distance));
        self.within.as_ref().map_or(search, |rows| search.within(rows))
    }

    /// The most rows that are allowed, out of `rows`.
    pub fn most_allowed(&self, rows: usize) -> usize {
        self.within.as_ref().map_or(rows, |within| within.len().min(rows))
    }

    /// Fails if the hits of that many `queries` among `rows` are certain not to fit in memory.
    pub fn check_room(&self, queries: usize, rows: usize) -> PyResult<()> {
        let mut hits = self.k.min(self.most_allowed(rows));
        if self.min_score.or(self.max_distance).is_some() {
            return Ok(());
        }
        if let Some(mask) = &self.filter {
            hits = mask.as_slice()?.iter().filter(|&&allowed| allowed != 0).take(hits).count();
        }
        Hits::check_room(queries.saturating_mul(hits)).map_err(exception)
    }

    /// [`call::run`] with these options.
    pub fn run<R: Send>(
        &self,
        py: Python,
        size: usize,
        work: impl FnOnce(Search, Context) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        let mask = self.filter.as_ref().map(|mask| mask.as_slice()).transpose()?;
        let filter = mask.map(|mask| |row: usize| mask.get(row).is_some_and(|&byte| byte != 0));
        let (search, single_threaded) = (self.unfiltered(), self.single_threaded);
        call::run_on(py, size, single_threaded, |context| {
            let search = filter.as_ref().map_or(search, |filter| search.filter(filter));
            work(search.context(context), context)
        })
    }
}

#[pyfunction]
pub fn search<'py>(
    py: Python<'py>,
    queries: Input,
    rows: Input,
    metric: &str,
    options: Options,
) -> PyResult<HitArrays<'py>> {
    let (queries, rows) = (queries.view()?, rows.view()?);
    let metric: Metric = metric.parse().map_err(exception)?;
    options.check_room(queries.len(), rows.len())?;
    let hits =
        options.run(py, rows.size().saturating_mul(queries.len().max(1)), |search, context| {
            queries.with_rows(context, |queries| {
                rows.with_rows(context, |rows| {
                    let search = search.metric(metric);
                    Hits::new(&match (queries, rows) {
                        (AnyRows::F32(q), AnyRows::F32(rows)) => {
                            cosimd::search_batch(q, rows, search)
                        }
                        (AnyRows::F32(q), AnyRows::F16(rows)) => {
                            cosimd::search_batch(q, rows, search)
                        }
                        (AnyRows::F32(q), AnyRows::I8(rows)) => {
                            cosimd::search_batch(q, rows, search)
                        }
                        (AnyRows::F32(q), AnyRows::U8(rows)) => {
                            cosimd::search_batch(q, rows, search)
                        }
                        _ => AnyIndex::new(rows, metric, context)?.search_batch(queries, search),
                    }?)
                })
            })
        })?;
    Ok(hits.into_python(py))
}

#[pyfunction]
pub fn hamming_search<'py>(
    py: Python<'py>,
    queries: Array,
    rows: Array,
    options: Options,
) -> PyResult<HitArrays<'py>> {
    let (size, queries, rows) =
        (rows.view()?.size(), queries.view()?.rows()?, rows.view()?.rows()?);
    options.check_room(queries.len(), rows.len())?;
    let hits = options.run(py, size.saturating_mul(queries.len()), |search, _| {
        Hits::new(&cosimd::hamming_search(queries, rows, search)?)
    })?;
    Ok(hits.into_python(py))
}

#[pyfunction]
pub fn mmr<'py>(
    py: Python<'py>,
    query: Array,
    candidates: Array,
    k: usize,
    relevance: f32,
) -> PyResult<HitArrays<'py>> {
    let (query, candidates) = (query.view()?, candidates.view()?);
    let size = candidates.size().saturating_mul(k.max(1));
    let picks = with_element!(query.value_type, T => {
        let (query, candidates) = (query.vector::<T>()?, candidates.rows()?);
        call::run(py, size, |context| Hits::new(&[context.mmr(query, candidates, k, relevance)?]))
    })?;
    Ok(picks.into_python(py))
}
