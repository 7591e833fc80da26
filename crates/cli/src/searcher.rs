//! Answering batches of queries, with an index only if there will be several batches.

use anyhow::Result;
use cosimd::{AnyIndex, AnyRows, Context, Hit, Metric, Search};

pub struct Searcher<'a> {
    rows: AnyRows<'a>,
    metric: Metric,
    index: Option<AnyIndex<'a>>,
}

impl<'a> Searcher<'a> {
    pub fn new(rows: AnyRows<'a>, metric: Metric) -> Self {
        Self { rows, metric, index: None }
    }

    pub fn search(
        &mut self,
        queries: AnyRows<'_>,
        search: Search<'_>,
        is_last: bool,
    ) -> Result<Vec<Vec<Hit>>> {
        let index = match (&mut self.index, self.rows, queries) {
            (Some(index), ..) => index,
            (None, AnyRows::F32(rows), AnyRows::F32(queries)) if is_last => {
                let search = search.metric(self.metric);
                return Ok(match queries.len() {
                    1 => vec![cosimd::search(queries.row(0), rows, search)?],
                    _ => cosimd::search_batch(queries, rows, search)?,
                });
            }
            (index, ..) => index.insert(AnyIndex::new(self.rows, self.metric, Context::new())?),
        };
        Ok(index.search_batch(queries, search)?)
    }
}
