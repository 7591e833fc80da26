//! Merges the hits of searches over different rows.

use std::collections::VecDeque;

use super::Metric;
use super::best::{Best, Hit};
use super::driver::negate_distances;
use crate::{Error, memory};

/// The `k` best of the hits from several shards: exactly what one search of all rows would give.
///
/// Each shard comes with the position of its first row, which is added to its hits. The scores
/// are cosines; [`Metric::merge`] takes any others.
///
/// # Errors
/// If a hit's score is NaN or infinite, its position is out of range, or memory runs out.
///
/// ```
/// let (query, rows) = ([1.0, 0.0], [[0.0, 1.0], [3.0, 4.0], [4.0, 3.0]]);
/// let shards = [(0, cosimd::search(&query, &rows[..2], 2)?), (2, cosimd::search(&query, &rows[2..], 2)?)];
/// assert_eq!(cosimd::merge(shards, 2)?, cosimd::search(&query, &rows, 2)?);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn merge(
    shards: impl IntoIterator<Item = (usize, impl AsRef<[Hit]>)>,
    k: usize,
) -> Result<Vec<Hit>, Error> {
    Metric::Cosine.merge(shards, k)
}

impl Metric {
    /// [`merge`] for hits by this metric.
    ///
    /// # Errors
    /// As `merge`, but that only a cosine cannot be infinite.
    ///
    /// ```
    /// use cosimd::{Hit, Metric};
    ///
    /// let shards = [(0, [Hit { index: 0, score: 9.0 }]), (5, [Hit { index: 1, score: 2.0 }])];
    /// assert_eq!(Metric::SquaredEuclidean.merge(shards, 1)?, [Hit { index: 6, score: 2.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn merge(
        self,
        shards: impl IntoIterator<Item = (usize, impl AsRef<[Hit]>)>,
        k: usize,
    ) -> Result<Vec<Hit>, Error> {
        let mut best = Best::new(k, f32::NEG_INFINITY);
        for (first, shard) in shards {
            for &Hit { index, score } in shard.as_ref() {
                let index = first.checked_add(index).ok_or(Error::NoSuchRow { row: index })?;
                if score.is_nan() || score.is_infinite() && self == Self::Cosine {
                    return Err(Error::NonFiniteRow { row: index });
                }
                best.offer(index, self.negate_if_distance(score));
            }
        }
        let mut hits = best.finish()?;
        negate_distances(self, &mut hits);
        Ok(hits)
    }
}

/// Each query's best `k`, from at least one part that has a list for every query.
pub fn merge_parts(mut parts: Vec<Vec<Vec<Hit>>>, k: usize) -> Result<Vec<Vec<Hit>>, Error> {
    if parts.len() == 1 {
        return Ok(parts.remove(0));
    }
    let mut merged = Vec::with_capacity(parts[0].len());
    for query in 0..parts[0].len() {
        let lists = parts.iter_mut().map(|part| std::mem::take(&mut part[query]));
        merged.push(merge_lists(lists.collect(), k)?);
    }
    Ok(merged)
}

/// The best `k` of `lists`, each of which is in order and no longer than that.
pub fn merge_lists(lists: Vec<Vec<Hit>>, k: usize) -> Result<Vec<Hit>, Error> {
    let mut lists = VecDeque::from(lists);
    loop {
        match (lists.pop_front(), lists.pop_front()) {
            (Some(a), Some(b)) => lists.push_back(merge_two(&a, &b, k)?),
            (last, _) => return Ok(last.unwrap_or_default()),
        }
    }
}

fn merge_two(a: &[Hit], b: &[Hit], k: usize) -> Result<Vec<Hit>, Error> {
    let len = k.min(a.len() + b.len());
    let (mut hits, mut i, mut j) = (memory::with_capacity(len)?, 0, 0);
    while i + j < len
        && let (Some(left), Some(right)) = (a.get(i), b.get(j))
    {
        // The order of `Best`, with no key to compute and no branch.
        let first =
            (left.score > right.score) | (left.score == right.score) & (left.index <= right.index);
        hits.push(*std::hint::select_unpredictable(first, left, right));
        (i, j) = (i + usize::from(first), j + usize::from(!first));
    }
    hits.extend(a[i..].iter().chain(&b[j..]).take(len - i - j));
    Ok(hits)
}
