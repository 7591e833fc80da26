//! A block of queries, and what they can score at most.

use super::scorer::Scorer;
use crate::search::dense::Index;
use crate::search::driver::Job;
use crate::{Element, Error, Metric};

/// Queries, checked for any number of passes over an index.
pub struct Block<'a, T> {
    pub index: &'a Index<'a, T>,
    pub job: Job<'a>,
    pub queries: Vec<&'a [f32]>,
    /// The highest score that each query can have. Once k rows have it, later rows cannot be hits.
    pub ceilings: Vec<f32>,
}

impl<'a, T: Element> Block<'a, T> {
    pub fn new(
        index: &'a Index<'a, T>,
        job: Job<'a>,
        queries: Vec<&'a [f32]>,
    ) -> Result<Self, Error> {
        let (backend, mut ceilings) = (job.context.backend, Vec::with_capacity(queries.len()));
        for (at, query) in queries.iter().enumerate() {
            if let Some(later) = queries.get(at + 4) {
                backend.kernels().prefetch(later);
            }
            ceilings.push(match (index.metric(), backend.norm(query)) {
                (_, norm) if norm.is_nan() => {
                    return Err(Error::NonFiniteQuery { query: job.queries[at] });
                }
                _ if index.layout.checks_late => f32::INFINITY,
                (Metric::Cosine | Metric::Dot, 0.0) if query.iter().all(|&value| value == 0.0) => {
                    0.0
                }
                (Metric::Cosine, _) => 1.0,
                (Metric::Dot, _) => f32::INFINITY,
                _ => 0.0,
            });
        }
        Ok(Self { index, job, queries, ceilings })
    }

    pub fn scorer(&self) -> Scorer {
        Scorer { backend: self.job.context.backend, metric: self.index.metric() }
    }

    /// The lowest position that counts for `query`.
    #[inline]
    pub fn first_position(&self, query: usize) -> usize {
        if self.job.later_only { self.job.queries[query] + 1 } else { 0 }
    }
}
