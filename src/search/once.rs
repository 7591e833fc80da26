//! Search without an index.

use super::AnyRow;
use super::best::Best;
use super::driver::negate_distances;
use super::merge::merge_lists;
use super::{Hit, Metric, Search};
use crate::batch::in_batches;
use crate::exec::runs;
use crate::{Candidates, Element, Error};

/// The best of `rows` for one query, in one pass and with no index: for re-ranking candidates, or
/// for rows that are searched only once. [`Search::metric`] chooses what they are ranked by.
///
/// Hits and filters go by the row's number in `rows`, or for [`Picked`](crate::Picked) rows by the
/// number that picked it.
///
/// # Errors
/// If a row is missing or differs from `query` in length, or the query or an allowed row holds NaN
/// or infinity.
///
/// ```
/// let rows = cosimd::Rows::new(&[0.0, 0.0, 3.0, 4.0, 1.0, 0.0], 2)?;
/// assert_eq!(cosimd::search(&[1.0, 0.0], rows, 1)?[0].index, 2);
/// assert_eq!(cosimd::search(&[1.0, 0.0], rows.pick(&[1, 0]), 1)?[0].index, 1);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn search<'s, T: Element>(
    query: &[T],
    rows: impl Candidates<T>,
    search: impl Into<Search<'s>>,
) -> Result<Vec<Hit>, Error> {
    let search = search.into();
    let (backend, metric) = (search.context.backend, search.metric.unwrap_or_default());
    search.check(metric)?;
    if metric == Metric::Hamming {
        return Err(Error::UnsupportedMetric { metric, with: "rows of numbers" });
    }
    rows.check(query.len())?;
    if backend.norm(query).is_nan() {
        return Err(Error::NonFiniteQuery { query: 0 });
    }

    let floats = <&[f32]>::try_from(AnyRow::from(query)).ok();
    let score_rows = |rows: &[&[T]], scores: &mut [f32]| {
        let (kernels, each) = (backend.kernels(), scores.iter_mut().zip(rows));
        match (metric, floats) {
            (Metric::Cosine, _) => kernels.cosines(query, rows, scores),
            (Metric::Dot, Some(query)) => kernels.dots(query, rows, scores),
            (Metric::Dot, None) => each.for_each(|(score, row)| *score = backend.dot(query, row)),
            (_, Some(query)) => kernels.squared_distances(query, rows, scores),
            (_, None) => {
                each.for_each(|(score, row)| *score = backend.squared_euclidean(query, row))
            }
        }
        if metric.is_distance() {
            scores.iter_mut().for_each(|score| *score = metric.negate_if_distance(*score));
        }
    };
    let workers = search.context.workers_for_pairs(rows.count(), query.len());
    let tracker = search.context.tracker(rows.count());
    let shards = workers.fold(
        runs(rows.count(), workers.chunk_len(rows.count())),
        || Ok(Best::new(search.k, search.threshold)),
        |best, run| {
            let allowed =
                run.clone().filter(|&at| !search.is_filtered() || search.allows(rows.number(at)));
            let mut faulty = None;
            let numbered = allowed.map(|at| (rows.number(at), rows.at(at)));
            in_batches::<T, 64>(numbered, |numbers, rows, scores| {
                score_rows(rows, scores);
                if scores.iter().fold(false, |any, score| any | score.is_nan()) {
                    faulty = faulty
                        .or(scores.iter().position(|score| score.is_nan()).map(|at| numbers[at]));
                }
                best.offer_all(numbers, scores);
            });
            faulty.map_or(Ok(()), |row| Err(Error::NonFiniteRow { row }))?;
            tracker.advance(run.len())
        },
    )?;
    let mut hits = merge_lists(workers.map(shards.into_iter(), Best::finish)?, search.k)?;
    negate_distances(metric, &mut hits);
    Ok(hits)
}
