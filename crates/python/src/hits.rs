//! Hits as flat arrays.

use cosimd::memory::{reserve, with_capacity};
use cosimd::{Error, Hit, Metric};
use numpy::{IntoPyArray, PyArray1, PyReadonlyArray1};
use pyo3::exceptions::PyValueError;
use pyo3::prelude::*;

use crate::call::run;
use crate::csr::ENTRY_SIZE;
use crate::error::exception;

/// The hits of all queries, end to end. Query `i` has those from `offsets[i]` to `offsets[i + 1]`.
pub struct Hits {
    pub scores: Vec<f32>,
    pub indices: Vec<i64>,
    pub offsets: Vec<usize>,
}

impl Hits {
    /// Fails if `hits` could not be held both as lists and as arrays. A system that overcommits
    /// would grant the lists one by one, and then kill the process.
    pub fn check_room(hits: usize) -> Result<(), Error> {
        if hits < 1 << 20 {
            return Ok(());
        }
        let mut room: Vec<[u8; size_of::<Hit>() + size_of::<f32>() + size_of::<i64>()]> = vec![];
        reserve(&mut room, hits)?;
        std::hint::black_box(room);
        Ok(())
    }

    pub fn new(lists: &[Vec<Hit>]) -> Result<Self, Error> {
        let mut hits = Self { scores: Vec::new(), indices: Vec::new(), offsets: vec![0] };
        hits.extend(lists.iter().map(Vec::as_slice))?;
        Ok(hits)
    }

    pub fn extend<'a>(
        &mut self,
        lists: impl ExactSizeIterator<Item = &'a [Hit]> + Clone,
    ) -> Result<(), Error> {
        let total = lists.clone().map(<[Hit]>::len).sum();
        reserve(&mut self.scores, total)?;
        reserve(&mut self.indices, total)?;
        reserve(&mut self.offsets, lists.len())?;
        for list in lists {
            self.scores.extend(list.iter().map(|hit| hit.score));
            self.indices.extend(list.iter().map(|hit| hit.index as i64));
            self.offsets.push(self.scores.len());
        }
        Ok(())
    }

    pub fn into_python(self, py: Python) -> HitArrays {
        (self.scores.into_pyarray(py), self.indices.into_pyarray(py), self.offsets.into_pyarray(py))
    }
}

pub type HitArrays<'py> =
    (Bound<'py, PyArray1<f32>>, Bound<'py, PyArray1<i64>>, Bound<'py, PyArray1<usize>>);

/// [`HitArrays`] on their way back.
#[derive(FromPyObject)]
pub struct Shard<'py>(
    PyReadonlyArray1<'py, f32>,
    PyReadonlyArray1<'py, i64>,
    PyReadonlyArray1<'py, usize>,
);

/// The `k` best hits of each query. Each shard comes with the position of its first row.
#[pyfunction]
pub fn merge<'py>(
    py: Python<'py>,
    shards: Vec<(usize, Shard)>,
    k: usize,
    metric: &str,
) -> PyResult<HitArrays<'py>> {
    let (metric, mut parts) = (metric.parse::<Metric>().map_err(exception)?, Vec::new());
    for (first, Shard(scores, indices, offsets)) in &shards {
        parts.push((*first, scores.as_slice()?, indices.as_slice()?, offsets.as_slice()?));
    }
    let queries = parts.first().map_or(0, |(.., offsets)| offsets.len().saturating_sub(1));
    if parts.iter().any(|(.., offsets)| offsets.len() != queries + 1) {
        return Err(PyValueError::new_err("the shards answer different numbers of queries"));
    }
    let total: usize = parts.iter().map(|(_, scores, ..)| scores.len()).sum();
    let hits = run(py, total * ENTRY_SIZE, |_| {
        let mut lists = with_capacity(queries)?;
        for query in 0..queries {
            let shards = parts.iter().map(|&(first, scores, indices, offsets)| {
                let hits = scores.iter().zip(indices).take(offsets[query + 1]).skip(offsets[query]);
                let hits = hits.map(|(&score, &index)| Hit { index: index as usize, score });
                (first, Vec::from_iter(hits))
            });
            lists.push(metric.merge(shards, k)?);
        }
        Hits::new(&lists)
    })?;
    Ok(hits.into_python(py))
}
