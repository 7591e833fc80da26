//! Picks results that are relevant and unlike each other.

use super::Hit;
use crate::{Candidates, Context, Element, Error, memory};

/// Picks `k` of `candidates` by maximal marginal relevance, so that near-copies do not crowd out the rest.
///
/// The first pick is the candidate nearest to `query`. Each later one has the highest
/// `relevance * cosine(query, row) - (1 - relevance) * (highest cosine with an earlier pick)`, and
/// of equals the one listed first. A `relevance` of 1 ranks as a search does; 0.5 is usual.
///
/// Hits come in the order picked, numbered as in [`search`](crate::search), each with its cosine
/// with the query.
///
/// # Errors
/// As [`search`](crate::search), or if `relevance` is not between 0 and 1.
///
/// ```
/// let candidates = [[4.0, 3.0], [4.0, 3.1], [3.0, -4.0]];
/// let picks = cosimd::mmr(&[1.0, 0.0], &candidates, 2, 0.5)?;
/// assert_eq!((picks[0].index, picks[1].index), (0, 2));
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn mmr<T: Element>(
    query: &[T],
    candidates: impl Candidates<T>,
    k: usize,
    relevance: f32,
) -> Result<Vec<Hit>, Error> {
    Context::new().mmr(query, candidates, k, relevance)
}

impl Context<'_> {
    /// [`mmr`] in this context. Progress counts picks.
    pub fn mmr<T: Element>(
        self,
        query: &[T],
        candidates: impl Candidates<T>,
        k: usize,
        relevance: f32,
    ) -> Result<Vec<Hit>, Error> {
        let is_share = (0.0..=1.0).contains(&relevance);
        Error::check_option(is_share, "relevance", relevance.into(), "from 0 to 1")?;
        candidates.check(query.len())?;
        if self.backend.norm(query).is_nan() {
            return Err(Error::NonFiniteQuery { query: 0 });
        }
        let (count, k) = (candidates.count(), k.min(candidates.count()));
        let rows = memory::collect((0..count).map(|at| candidates.at(at)))?;
        let cosines_with = |vector: &[T]| {
            let mut cosines = memory::zeros(count, 1)?;
            self.without_progress().cosines_into(vector, &rows, &mut cosines).map(|()| cosines)
        };
        let scores = cosines_with(query)?;
        if let Some(at) = scores.iter().position(|score| score.is_nan()) {
            return Err(Error::NonFiniteRow { row: candidates.number(at) });
        }

        let (mut picks, tracker) = (memory::with_capacity(k)?, self.tracker(k));
        // The gain from picking each candidate can only fall as picks are made.
        let mut gains = memory::filled(count, f64::INFINITY)?;
        let mut next = first_highest(scores.iter().map(|&score| score.into()));
        let relevance = f64::from(relevance);
        while picks.len() < k {
            picks.push(Hit { index: candidates.number(next), score: scores[next] });
            gains[next] = f64::NEG_INFINITY;
            for ((gain, &score), overlap) in
                gains.iter_mut().zip(&scores).zip(cosines_with(rows[next])?)
            {
                *gain =
                    gain.min(relevance * f64::from(score) - (1.0 - relevance) * f64::from(overlap));
            }
            next = first_highest(gains.iter().copied());
            tracker.advance(1)?;
        }
        Ok(picks)
    }
}

fn first_highest(values: impl Iterator<Item = f64>) -> usize {
    let best = values.enumerate().reduce(|best, next| if next.1 > best.1 { next } else { best });
    best.map_or(0, |(at, _)| at)
}
