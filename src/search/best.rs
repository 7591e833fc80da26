//! Hits, their order, and the selection of the best.

use crate::kernel::ordered::ordered;
use crate::{Error, memory};

/// A row that a search found. Hits come best first, and equal scores in order of position.
///
/// ```
/// let hits = cosimd::search(&[1.0, 0.0], &[[0.0, 1.0], [3.0, 4.0]], 1)?;
/// assert_eq!(hits, [cosimd::Hit { index: 1, score: 0.6 }]);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Hit {
    /// The row's position.
    pub index: usize,
    /// Its cosine with the query, or its score by another [`Metric`](crate::Metric).
    pub score: f32,
}

/// Two rows that a self-join found. See [`Index::pairs`](crate::Index::pairs).
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Pair {
    /// The lower position.
    pub first: usize,
    /// The higher position.
    pub second: usize,
    /// Their cosine, or their score by another [`Metric`](crate::Metric).
    pub score: f32,
}

/// A hit as one number that is lower for a better hit: its score's order, its position, and then
/// the score itself.
#[derive(Clone, Copy)]
struct SortKey([u64; 2]);

impl SortKey {
    #[inline]
    fn new(hit: Hit) -> Self {
        let order = (ordered(hit.score) ^ i32::MAX) as u32;
        let value =
            u128::from(order) << 96 | (hit.index as u128) << 32 | u128::from(hit.score.to_bits());
        Self(bytemuck::cast(value))
    }

    #[inline]
    fn value(&self) -> u128 {
        bytemuck::cast(self.0)
    }

    #[inline]
    fn order(&self) -> u32 {
        (self.value() >> 96) as u32
    }

    #[inline]
    fn hit(self) -> Hit {
        Hit {
            index: (self.value() >> 32) as u64 as usize,
            score: f32::from_bits(self.value() as u32),
        }
    }
}

/// From this many hits on, a radix sort is the faster.
const LEAST_FOR_RADIX: usize = 512;

fn sort(keys: &mut Vec<SortKey>) -> Result<(), Error> {
    if keys.len() < LEAST_FOR_RADIX {
        keys.sort_unstable_by_key(SortKey::value);
        return Ok(());
    }
    let mut sorted = memory::copy(keys)?;
    for byte in 0..4 {
        let digit = |key: &SortKey| usize::from(key.order().to_le_bytes()[byte]);
        let (mut starts, mut total) = ([0; 256], 0);
        keys.iter().for_each(|key| starts[digit(key)] += 1);
        starts.iter_mut().for_each(|start| (*start, total) = (total, total + *start));
        for key in keys.iter() {
            sorted[starts[digit(key)]] = *key;
            starts[digit(key)] += 1;
        }
        std::mem::swap(keys, &mut sorted);
    }
    let ties = keys.chunk_by_mut(|a, b| a.order() == b.order());
    ties.for_each(|ties| ties.sort_unstable_by_key(SortKey::value));
    Ok(())
}

/// The best `k` of the rows offered that reach a threshold, whatever order they come in.
///
/// Hits pile up until there are twice as many as wanted, and one selection then halves them. That
/// costs less than a heap, whose branches cannot be predicted.
pub struct Best {
    hits: Vec<SortKey>,
    k: usize,
    threshold: f32,
    /// A row that scores just the threshold has to come before this position.
    ties_before: usize,
    failure: Option<Box<Error>>,
}

impl Best {
    pub fn new(k: usize, threshold: f32) -> Self {
        Self {
            hits: Vec::new(),
            k,
            threshold: if k == 0 { f32::INFINITY } else { threshold },
            ties_before: if k == 0 { 0 } else { usize::MAX },
            failure: None,
        }
    }

    /// Rows that score less are passed over. One that scores just this can still be a hit.
    #[inline]
    pub fn threshold(&self) -> f32 {
        self.threshold
    }

    /// Takes note that no row under `threshold` is wanted.
    #[inline]
    pub fn raise(&mut self, threshold: f32) {
        if threshold > self.threshold {
            (self.threshold, self.ties_before) = (threshold, usize::MAX);
        }
    }

    /// Whether the row at `index` could still be a hit with this `score`.
    #[inline]
    pub fn accepts(&self, index: usize, score: f32) -> bool {
        score >= self.threshold && (score > self.threshold || index < self.ties_before)
    }

    /// Each row may be offered once.
    #[inline]
    pub fn offer(&mut self, index: usize, score: f32) {
        if self.accepts(index, score) {
            self.push(Hit { index, score });
        }
    }

    /// Offers each of `indices` with its score.
    pub fn offer_all(&mut self, indices: &[usize], scores: &[f32]) {
        indices.iter().zip(scores).for_each(|(&index, &score)| self.offer(index, score));
    }

    /// Gives up for lack of memory: nothing passes the threshold from here on, and `finish` fails.
    #[cold]
    pub fn fail(&mut self, error: Error) {
        *self = Self { failure: Some(error.into()), ..Self::new(0, f32::INFINITY) };
    }

    fn push(&mut self, hit: Hit) {
        if let Err(error) = memory::push(&mut self.hits, SortKey::new(hit), self.k.min(32) * 2) {
            return self.fail(error);
        }
        if self.hits.len() / 2 >= self.k {
            self.tighten();
        }
    }

    /// Raises the threshold as far as the rows so far allow.
    pub fn tighten(&mut self) {
        if self.k > 0 && self.hits.len() >= self.k {
            let last = self.hits.select_nth_unstable_by_key(self.k - 1, SortKey::value).1.hit();
            self.hits.truncate(self.k);
            if last.score >= self.threshold {
                (self.threshold, self.ties_before) = (last.score, last.index);
            }
        }
    }

    /// The hits in order, unless there was no memory for them.
    pub fn finish(mut self) -> Result<Vec<Hit>, Error> {
        if self.hits.len() > self.k.max(16) {
            self.tighten();
        }
        sort(&mut self.hits)?;
        self.hits.truncate(self.k);
        if self.hits.capacity() > 2 * self.hits.len() + 8 {
            self.hits.shrink_to_fit();
        }
        match self.failure {
            Some(error) => Err(*error),
            None => Ok(self.hits.into_iter().map(SortKey::hit).collect()),
        }
    }
}
