//! A block of queries: what they can score at most, and their exact scores.

use super::shortlist::Candidate;
use crate::batch::in_batches;
use crate::search::best::Best;
use crate::search::dense::Index;
use crate::search::driver::Job;
use crate::{Backend, Element, Error, Metric};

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
                _ if index.layout.checks_late() => f32::INFINITY,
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

    pub fn scorer(&self) -> Scorer<'a, T> {
        Scorer { index: self.index, backend: self.job.context.backend }
    }

    /// The lowest position that counts for `query`.
    #[inline]
    pub fn first_position(&self, query: usize) -> usize {
        if self.job.later_only { self.job.queries[query] + 1 } else { 0 }
    }
}

/// Gives exact scores, with a higher one always better.
#[derive(Clone, Copy)]
pub struct Scorer<'a, T> {
    pub index: &'a Index<'a, T>,
    pub backend: Backend,
}

impl<T: Element> Scorer<'_, T> {
    #[inline]
    pub fn score(self, query: &[f32], rows: &[&[T]], scores: &mut [f32]) {
        let (kernels, metric) = (self.backend.kernels(), self.index.metric());
        match metric {
            Metric::Cosine => kernels.scores(query, rows, scores),
            Metric::Dot => kernels.dots(query, rows, scores),
            _ => {
                kernels.squared_distances(query, rows, scores);
                scores.iter_mut().for_each(|score| *score = metric.orient(*score));
            }
        }
    }

    /// Offers the score of each candidate to `best`.
    #[inline]
    pub fn rescore(self, query: &[f32], candidates: &[Candidate], best: &mut Best) {
        let numbered =
            candidates.iter().map(|row| (row.position, self.index.live_row(row.position)));
        in_batches::<T, 16>(numbered, |positions, rows, scores| {
            self.score(query, rows, scores);
            best.offer_all(positions, scores);
        });
    }
}
