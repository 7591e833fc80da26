//! Searches a few rows by scoring them all, with none of the set-up that screening needs.

use bytemuck::cast_slice_mut;

use super::scorer::{Panel, Scorer, panel_cost};
use super::stages::{encoder_for, has_threshold};
use crate::each::pair_cost;
use crate::exec::runs;
use crate::kernel::exact::PANEL_QUERIES;
use crate::kernel::exact::select::{Keys, row_of};
use crate::search::best::Best;
use crate::search::dense::Index;
use crate::search::dense::tuning::*;
use crate::search::driver::{HitSink, Job};
use crate::search::merge::merge_parts;
use crate::{Element, Error, Hit, Search, memory};

/// The live rows that a search allows, in order of position.
pub struct FewRows<'a, T> {
    positions: Vec<usize>,
    rows: Vec<&'a [T]>,
}

/// Whether a block of this many `queries` is answered soonest this way, if `search` allows so many `rows`.
pub fn suits<T: Element>(index: &Index<T>, search: &Search, rows: usize, queries: usize) -> bool {
    let dim = index.dim();
    if rows > most_rows(dim) {
        return false;
    }
    // What a threshold leaves is not known, but is usually little.
    let hits = if has_threshold(index.metric(), search) { 1 } else { search.k.min(rows) };
    // The codes of a few rows of a large index are too far apart to save anything.
    rows < index.len() / 16
        || index.len() < LEAST_ROWS_FOR_CODES
        || encoder_for(index, search.context.backend).is_none()
        || cost(rows, dim, search.k, queries) < screening_cost(rows, dim, hits, queries)
}

fn most_rows(dim: usize) -> usize {
    MOST_SMALL_ROWS.min(MOST_SMALL_VALUES / dim)
}

/// Roughly the nanoseconds that the best `k` of `rows` take for a block of `queries`.
pub fn cost(rows: usize, dim: usize, k: usize, queries: usize) -> usize {
    let rounds = k.clamp(1, rows.max(1)).ilog2() as usize;
    if !Scorer::suits_panels(queries, dim) {
        return rows * (2 + queries * (pair_cost(dim) / 2 + rounds / 2));
    }
    rows * (pair_cost(dim) / 2
        + queries.div_ceil(PANEL_QUERIES) * (panel_cost(dim) + rounds * rounds / 2))
}

/// The same for a search by codes, if it finds this many `hits` for each query.
fn screening_cost(rows: usize, dim: usize, hits: usize, queries: usize) -> usize {
    let each = 300 + dim / 2 + hits * (50 + pair_cost(dim)) * (1024 + rows) / 2048;
    1000 + queries * each + queries.max(4) * rows * (dim + 32) / 512
}

/// The rows of `job`, if they are best searched this way.
pub fn few_rows<'a, T: Element>(index: &'a Index<T>, job: Job) -> Option<FewRows<'a, T>> {
    let (search, queries) = (job.search, job.queries.len());
    // It takes a pass over the rows to learn how few a filter allows, which only a batch repays.
    let is_worth_a_pass = search.filter.is_some() && queries >= PANEL_QUERIES;
    if job.later_only
        || !is_worth_a_pass && !suits(index, search, search.most_allowed(index.len()), queries)
    {
        return None;
    }
    if !search.is_filtered() && index.len() == index.next_position() {
        let mut rows = Vec::with_capacity(index.len());
        for stored in index.segments.iter().map(|segment| segment.rows()) {
            rows.extend((0..stored.len()).map(|slot| stored.row(&index.layout.external, slot)));
        }
        return Some(FewRows { positions: Vec::from_iter(0..index.len()), rows });
    }
    let too_many = most_rows(index.dim()) + 1;
    let positions = match search.within.filter(|within| within.len() < index.len()) {
        Some(within) => {
            let live =
                within.range(0..=usize::MAX).iter().copied().filter(|&row| index.find(row).is_ok());
            Vec::from_iter(
                live.filter(|&row| search.filter.is_none_or(|filter| filter(row))).take(too_many),
            )
        }
        None => Vec::from_iter(index.positions().filter(|&row| search.allows(row)).take(too_many)),
    };
    (!is_worth_a_pass || suits(index, search, positions.len(), queries)).then(|| FewRows {
        rows: positions.iter().map(|&row| index.live_row(row)).collect(),
        positions,
    })
}

/// Hands `sink` the hits of each of `queries`, which are those of `job`.
pub fn search<T: Element>(
    FewRows { positions, rows }: FewRows<T>,
    scorer: Scorer,
    job: Job,
    queries: &[&[f32]],
    sink: HitSink,
) -> Result<(), Error> {
    let workers =
        job.context.workers(cost(rows.len(), queries[0].len(), job.search.k, queries.len()));
    if workers.count() == 1 {
        return search_rows((&positions, &rows), scorer, job, queries, sink);
    }
    let shares = workers.map(runs(rows.len(), rows.len().div_ceil(workers.count())), |run| {
        collect(queries.len(), |sink| {
            search_rows((&positions[run.clone()], &rows[run]), scorer, job, queries, sink)
        })
    })?;
    merge_parts(shares, job.search.k)?.iter_mut().try_for_each(|hits| sink(hits))
}

/// The hits that `search` hands its sink, for this many `queries`.
pub fn collect(
    queries: usize,
    search: impl FnOnce(HitSink) -> Result<(), Error>,
) -> Result<Vec<Vec<Hit>>, Error> {
    let mut found = Vec::with_capacity(queries);
    search(&mut |hits| memory::copy(hits).map(|hits| found.push(hits)))?;
    Ok(found)
}

/// [`search`] on one thread.
fn search_rows<T: Element>(
    (positions, rows): (&[usize], &[&[T]]),
    scorer: Scorer,
    job: Job,
    queries: &[&[f32]],
    sink: HitSink,
) -> Result<(), Error> {
    let (k, threshold) = (job.search.k.min(rows.len()), job.search.threshold);
    // A score is NaN only if a vector is not finite, so none has to be checked beforehand.
    let check = || {
        if let Some(at) = queries.iter().position(|query| scorer.backend.norm(query).is_nan()) {
            return Err(Error::NonFiniteQuery { query: job.queries[at] });
        }
        let faulty = rows.iter().position(|row| scorer.backend.norm(row).is_nan());
        faulty.map_or(Ok(()), |at| Err(Error::NonFiniteRow { row: positions[at] }))
    };
    if k == 0 {
        check()?;
        return queries.iter().try_for_each(|_| sink(&mut []));
    }
    if !Scorer::suits_panels(queries.len(), queries[0].len()) {
        let mut scores = vec![0.0; rows.len()];
        return queries.iter().try_for_each(|query| {
            scorer.score(query, rows, &mut scores);
            if scores.iter().fold(false, |any, score| any | score.is_nan()) {
                check()?;
            }
            let mut best = Best::new(k, threshold);
            best.offer_all(positions, &scores);
            sink(&mut best.finish()?)
        });
    }

    let (keys_len, mut hits) =
        (2 * k * size_of::<Keys>() / size_of::<f32>(), vec![Hit::default(); k]);
    scorer.score_panels(
        queries,
        rows,
        keys_len,
        &mut |Panel { queries, scores, is_finite, scratch }| {
            if !is_finite {
                check()?;
            }
            let keys: &mut [Keys] = cast_slice_mut(&mut scratch[..keys_len]);
            scorer.backend.float_kernels().select(scores, keys);
            (0..queries.len()).try_for_each(|query| {
                for (hit, keys) in hits.iter_mut().zip(keys[..k].iter().rev()) {
                    let row = row_of(keys[query]);
                    *hit = Hit { index: positions[row], score: scores[row][query] };
                }
                let reaching = hits.iter().rposition(|hit| hit.score >= threshold);
                sink(&mut hits[..reaching.map_or(0, |last| last + 1)])
            })
        },
    )
}
