//! An index of dense or sparse rows that Python threads can share.

mod file;
pub mod ids;
pub mod query;
mod snapshot;

use std::sync::Arc;

use cosimd::{AnyIndex, AnyRows, Context, Error, Grouping, Metric, RowKind, memory};
use half::f16;
use numpy::prelude::*;
use numpy::{PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::{IntoPyObjectExt, prelude::*};

use self::file::Place;
use self::ids::{Ids, LOOKUP_SIZE};
use self::snapshot::Snapshot;
use crate::array::unsupported;
use crate::call::{SMALL, run};
use crate::csr;
use crate::error::exception;
use crate::hits::Hits;
use crate::input::{Input, InputView};
use crate::per_query::PerQuery;
use crate::row_set::RowSet;
use crate::search::Options;
use crate::shared::{IN_PLACE, Shared};
use crate::top::{self, Top};

/// With its share of the upkeep, a removal takes about as long as storing this many values.
const REMOVAL_SIZE: usize = 1000;

#[pyclass(frozen, module = "cosimd._core")]
pub struct Index(Shared<Snapshot>);

#[pymethods]
impl Index {
    /// An index of a copy of `rows`. A `layout` gives their positions and the next position.
    #[staticmethod]
    #[pyo3(signature = (rows, metric, ids, layout=None))]
    fn copied(
        py: Python,
        rows: Input,
        metric: &str,
        ids: Option<Ids>,
        layout: Option<(PyReadonlyArray1<usize>, usize)>,
    ) -> PyResult<Self> {
        let (metric, ids) = (parse(metric)?, ids.as_deref());
        let layout =
            layout.as_ref().map(|(positions, end)| positions.as_slice().map(|p| (p, *end)));
        let (rows, layout) = (rows.view()?, layout.transpose()?);
        let index = run(py, rows.size(), |context| {
            let index = rows.with_rows(context, |rows| match layout {
                Some((positions, end)) => {
                    AnyIndex::from_parts(rows, positions, end, metric, context)
                }
                None => {
                    let mut index = AnyIndex::empty(rows.kind(), rows.dim(), metric)?;
                    index.extend_with(rows, context).map(|_| index)
                }
            });
            with_any_ids(index?, ids, context)
        })?;
        Ok(Self(Shared::new(Snapshot::new(index, None))))
    }

    /// An index that reads `owner` in place.
    #[staticmethod]
    fn borrowed(owner: Bound<PyAny>, metric: &str, ids: Option<Ids>) -> PyResult<Self> {
        let (metric, ids) = (parse(metric)?, ids.as_deref());
        let input: Input = owner.extract()?;
        if matches!(&input, Input::Dense(array) if !array.0.is(&owner)) {
            return Err(PyValueError::new_err("copy=False needs each row of X to be contiguous"));
        }
        let view = input.view()?;
        let index = run(owner.py(), view.size(), |context| {
            let rows = match view {
                InputView::Dense(rows) => rows,
                InputView::Sparse(parts) => parts.rows()?.into(),
            };
            // SAFETY: the rows lie in the arrays of `owner`, which the caller has promised not to
            // change. The index goes into a `Snapshot`, which keeps `owner` alive for all its clones.
            let rows = unsafe { std::mem::transmute::<AnyRows<'_>, AnyRows<'static>>(rows) };
            with_any_ids(AnyIndex::new(rows, metric, context)?, ids, context)
        })?;
        Ok(Self(Shared::new(Snapshot::new(index, Some(owner.unbind())))))
    }

    /// The index in a file, and its metadata.
    #[staticmethod]
    fn load(py: Python, place: Place, mmap: bool) -> PyResult<(Self, String)> {
        let index = file::load(py, place, mmap)?;
        let metadata = index.metadata().to_owned();
        Ok((Self(Shared::new(Snapshot::new(index, None))), metadata))
    }

    fn save(&self, py: Python, place: Place, metadata: &str) -> PyResult<()> {
        let mut index = Snapshot::clone(&self.0.snapshot(py));
        index.set_metadata(metadata);
        file::save(py, &index, place)
    }

    fn verify(&self, py: Python) -> PyResult<()> {
        let index = self.0.snapshot(py);
        run(py, SMALL, |context| index.verify(context))
    }

    /// The kind of the rows, their dimension, and the metric.
    fn description(&self, py: Python) -> PyResult<(&str, usize, String)> {
        let index = self.0.snapshot(py);
        let kind = match index.kind() {
            RowKind::F32 => "float32",
            RowKind::F16 => "float16",
            RowKind::I8 => "int8",
            RowKind::U8 => "uint8",
            RowKind::Sparse => "sparse",
            kind => {
                return Err(PyValueError::new_err(format!("NumPy has no type for {kind} rows")));
            }
        };
        Ok((kind, index.dim(), index.metric().to_string()))
    }

    fn has_ids(&self, py: Python) -> bool {
        self.0.snapshot(py).has_ids()
    }

    fn copy(&self, py: Python) -> Self {
        Self(Shared::new(self.0.snapshot(py)))
    }

    fn __len__(&self, py: Python) -> usize {
        self.0.snapshot(py).len()
    }

    fn next_position(&self, py: Python) -> usize {
        self.0.snapshot(py).next_position()
    }

    fn memory(&self, py: Python) -> usize {
        self.0.snapshot(py).memory()
    }

    fn contains(&self, py: Python, position: usize) -> bool {
        self.0.snapshot(py).get(position).is_some()
    }

    /// The positions that hold a row: all of them, or those `within` a set.
    #[pyo3(signature = (within=None))]
    fn positions(&self, py: Python, within: Option<Bound<RowSet>>) -> PyResult<Py<PyArray1<i64>>> {
        let (index, within) = (self.0.snapshot(py), within.map(|rows| rows.borrow().0.clone()));
        let most = within.as_ref().map_or(index.len(), cosimd::RowSet::len);
        let positions = run(py, most, |_| {
            let mut positions = memory::with_capacity(most)?;
            match &within {
                None => positions.extend(index.iter().map(|(position, _)| position as i64)),
                Some(rows) => {
                    rows.check(&index)?;
                    let live = rows.iter().filter(|&position| index.get(position).is_some());
                    positions.extend(live.map(|position| position as i64))
                }
            }
            Ok(positions)
        })?;
        Ok(positions.into_pyarray(py).unbind())
    }

    fn positions_of(
        &self,
        py: Python,
        ids: Ids,
        must_exist: bool,
    ) -> PyResult<Py<PyArray1<usize>>> {
        let (index, size) = (self.0.snapshot(py), ids.len() * LOOKUP_SIZE);
        let positions = run(py, size, |context| ids::positions(&index, &ids, must_exist, context))?;
        Ok(positions.into_pyarray(py).unbind())
    }

    /// The ids of all rows, in an index that has them.
    fn ids(&self, py: Python) -> PyResult<Py<PyAny>> {
        ids::all(py, &self.0.snapshot(py))
    }

    fn names(&self, py: Python, positions: PyReadonlyArray1<i64>) -> PyResult<Py<PyAny>> {
        ids::names(py, &self.0.snapshot(py), positions.to_vec()?, None)
    }

    /// The rows at `positions`: their values end to end, or the arrays of a sparse matrix.
    fn rows(&self, py: Python, positions: PyReadonlyArray1<usize>) -> PyResult<Py<PyAny>> {
        fn dense<T>(py: Python, index: &AnyIndex, positions: &[usize]) -> PyResult<Py<PyAny>>
        where
            T: cosimd::Element + numpy::Element,
        {
            let rows = run(py, positions.len() * (LOOKUP_SIZE + index.dim()), |context| {
                index.dense_rows_with::<T>(positions, context)
            });
            rows?.into_vec().into_pyarray(py).into_py_any(py)
        }

        let (index, positions) = (self.0.snapshot(py), positions.as_slice()?);
        match index.kind() {
            RowKind::F32 => dense::<f32>(py, &index, positions),
            RowKind::F16 => dense::<f16>(py, &index, positions),
            RowKind::I8 => dense::<i8>(py, &index, positions),
            RowKind::U8 => dense::<u8>(py, &index, positions),
            RowKind::Sparse => {
                let size = positions.len().saturating_mul(LOOKUP_SIZE + index.dim());
                let rows = run(py, size, |context| index.sparse_rows_with(positions, context))?;
                csr::to_python(py, rows.into_parts()).into_py_any(py)
            }
            _ => Err(unsupported()),
        }
    }

    /// Returns the first new position, and the one after the last.
    fn extend(&self, py: Python, rows: Input) -> PyResult<(usize, usize)> {
        let added =
            self.store(py, &rows, 0, |index, rows, context| index.extend_with(rows, context))?;
        Ok((added.start, added.end))
    }

    fn upsert(
        &self,
        py: Python,
        ids: Ids,
        rows: Input,
        removed: Ids,
    ) -> PyResult<Py<PyArray1<usize>>> {
        let positions = self.store(py, &rows, removed.len(), |index, rows, context| {
            index.upsert_and_remove(&*ids, rows, &*removed, context)
        })?;
        Ok(positions.into_pyarray(py).unbind())
    }

    fn replace(&self, py: Python, position: usize, row: Input) -> PyResult<()> {
        self.store(py, &row, 0, |index, rows, context| {
            index.replace_with(position, rows.row(0), context)
        })
    }

    fn remove(&self, py: Python, rows: Bound<RowSet>) -> PyResult<()> {
        let rows = rows.borrow().0.clone();
        let size = rows.len().saturating_mul(REMOVAL_SIZE);
        self.change(py, rows.len(), size, |index, context| index.remove_all(&rows, context))
    }

    #[pyo3(signature = (queries, options, per_query = PerQuery::default()))]
    fn search<'py>(
        &self,
        py: Python,
        queries: Input,
        mut options: Options<'py>,
        per_query: PerQuery<'py>,
    ) -> PyResult<Py<PyAny>> {
        options.per_query = per_query;
        let index = self.0.snapshot(py);
        named_hits(py, &index, query::search(py, &index, queries.view()?, &options)?)
    }

    fn top(
        &self,
        queries: &Bound<PyAny>,
        k: &Bound<PyAny>,
        single_threaded: bool,
    ) -> PyResult<Top> {
        top::of_index(&self.0.snapshot(k.py()), queries, k, single_threaded)
    }

    fn neighbors(&self, py: Python, options: Options) -> PyResult<Py<PyAny>> {
        let index = self.0.snapshot(py);
        named_hits(py, &index, query::neighbors(py, &index, &options)?)
    }

    fn pairs(&self, py: Python, options: Options) -> PyResult<Py<PyAny>> {
        let index = self.0.snapshot(py);
        let (firsts, seconds, scores) = query::pairs(py, &index, &options)?;
        let (firsts, seconds) =
            (ids::names(py, &index, firsts, None)?, ids::names(py, &index, seconds, None)?);
        (firsts, seconds, scores.into_pyarray(py)).into_py_any(py)
    }

    fn duplicates(&self, py: Python, options: Options, components: bool) -> PyResult<Py<PyAny>> {
        let grouping = if components { Grouping::Components } else { Grouping::Greedy };
        query::duplicates(py, &self.0.snapshot(py), &options, grouping)?
            .into_pyarray(py)
            .into_py_any(py)
    }

    fn duplicates_in(&self, py: Python, rows: Input, options: Options) -> PyResult<Py<PyAny>> {
        let originals = query::duplicates_in(py, &self.0.snapshot(py), rows.view()?, &options)?;
        originals.into_pyarray(py).into_py_any(py)
    }
}

impl Index {
    pub fn snapshot(&self, py: Python) -> Arc<Snapshot> {
        self.0.snapshot(py)
    }

    /// Makes a change that stores `rows`, and that may also make some `removals`.
    fn store<R: Send>(
        &self,
        py: Python,
        rows: &Input,
        removals: usize,
        change: impl Fn(&mut AnyIndex, AnyRows, Context) -> Result<R, Error> + Sync,
    ) -> PyResult<R> {
        let rows = rows.view()?;
        let size = rows.size() + removals * REMOVAL_SIZE;
        self.change(py, rows.len() + removals, size, |index, context| {
            rows.with_rows(context, |rows| change(index, rows, context))
        })
    }

    /// Makes a change to that many `rows`, of `size` values.
    fn change<R: Send>(
        &self,
        py: Python,
        rows: usize,
        size: usize,
        change: impl Fn(&mut AnyIndex, Context) -> Result<R, Error> + Sync,
    ) -> PyResult<R> {
        let needs_upkeep = self.0.snapshot(py).needs_upkeep(rows);
        let size = if needs_upkeep { size.max(IN_PLACE) } else { size };
        self.0.change(py, size, |index, context| change(index, context))
    }
}

fn parse(metric: &str) -> PyResult<Metric> {
    metric.parse().map_err(exception)
}

fn with_any_ids<'a>(
    mut index: AnyIndex<'a>,
    ids: Option<&[cosimd::Id]>,
    context: Context,
) -> Result<AnyIndex<'a>, Error> {
    ids.map_or(Ok(()), |ids| index.set_ids(ids, context)).map(|()| index)
}

fn named_hits(py: Python, index: &AnyIndex, hits: Hits) -> PyResult<Py<PyAny>> {
    let names = ids::names(py, index, hits.indices, None)?;
    (hits.scores.into_pyarray(py), names, hits.offsets.into_pyarray(py)).into_py_any(py)
}
