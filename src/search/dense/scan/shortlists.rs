//! The shortlist of each query, which any thread may add to. So all threads share one threshold for a
//! query, and nothing has to be merged.

use std::ops::{Deref, DerefMut, RangeInclusive};
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::shortlist::Shortlist;
use super::{QueryBlock, Scorer};
use crate::{Error, Hit, Metric, Search, memory};

pub struct Shortlists {
    lists: Vec<Mutex<Shortlist>>,
    /// The bits of each list's threshold. They are read far more often than they change, so they lie
    /// apart from the locks.
    thresholds: Vec<AtomicU32>,
    /// How many lower bounds have to reach a guess: k, or 0 if no threshold is guessed.
    pub rank: usize,
}

/// A locked shortlist, which publishes its threshold when it is dropped.
pub struct Locked<'a> {
    list: MutexGuard<'a, Shortlist>,
    threshold: &'a AtomicU32,
}

impl Shortlists {
    pub fn new(search: &Search, queries: usize, rank: usize) -> Result<Self, Error> {
        let (mut lists, mut thresholds) =
            (memory::with_capacity(queries)?, memory::with_capacity(queries)?);
        for _ in 0..queries {
            let list = Shortlist::new(search, rank);
            thresholds.push(AtomicU32::new(list.threshold().to_bits()));
            lists.push(Mutex::new(list));
        }
        Ok(Self { lists, thresholds, rank })
    }

    #[inline]
    pub fn threshold(&self, query: usize) -> f32 {
        f32::from_bits(self.thresholds[query].load(Relaxed))
    }

    /// A thread that locks several lists does so in ascending order.
    #[inline]
    pub fn lock(&self, query: usize) -> Locked<'_> {
        let list = self.lists[query].lock().unwrap_or_else(PoisonError::into_inner);
        Locked { list, threshold: &self.thresholds[query] }
    }

    /// Whether a row in this `span` of positions could still be a hit. It cannot if k earlier rows have
    /// the highest score that there is.
    #[inline]
    pub(super) fn can_improve(
        &self,
        block: QueryBlock,
        query: usize,
        span: RangeInclusive<usize>,
    ) -> bool {
        let threshold = self.threshold(query);
        let is_zero = || block.queries[query].iter().all(|&value| value == 0.0);
        let highest = match block.scorer.metric {
            Metric::Cosine | Metric::Dot if threshold == 0.0 && is_zero() => 0.0,
            Metric::Cosine => 1.0,
            Metric::Dot => f32::INFINITY,
            _ => 0.0,
        };
        block.first_position(query) <= *span.end()
            && (threshold < highest || self.lock(query).best.accepts(*span.start(), highest))
    }

    /// Scores the candidates of `query`, which has these `values`. Returns its hits, unless they do
    /// not bear out a guessed threshold, and the number of rows that it scored.
    pub fn finish(
        &self,
        query: usize,
        values: &[f32],
        scorer: Scorer,
    ) -> Result<(Option<Vec<Hit>>, usize), Error> {
        let mut list = self.lock(query);
        let scored = list.rescore(scorer, values);
        Ok((list.take_hits()?, scored))
    }

    /// [`finish`](Self::finish) for each query of `block`, on its threads.
    pub(super) fn finish_all(&self, block: QueryBlock) -> Result<Vec<Option<Vec<Hit>>>, Error> {
        let mut found = memory::filled(self.lists.len(), None)?;
        let step = block.workers.chunk_len(found.len());
        let chunks = found.chunks_mut(step).zip((0..).step_by(step));
        block.workers.at_most(self.lists.len()).for_each(chunks, |(found, first)| {
            let mut scored = 0;
            for (out, query) in found.iter_mut().zip(first..) {
                let (hits, count) = self.finish(query, block.queries[query], block.scorer)?;
                (*out, scored) = (hits, scored + count);
            }
            block.work.scored.fetch_add(scored, Relaxed);
            (block.job.poll)()
        })?;
        Ok(found)
    }
}

impl Deref for Locked<'_> {
    type Target = Shortlist;

    fn deref(&self) -> &Shortlist {
        &self.list
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Shortlist {
        &mut self.list
    }
}

impl Drop for Locked<'_> {
    #[inline]
    fn drop(&mut self) {
        let bits = self.list.threshold().to_bits();
        if self.threshold.load(Relaxed) != bits {
            self.threshold.store(bits, Relaxed);
        }
    }
}
