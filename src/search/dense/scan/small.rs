//! Searches a few rows by scoring them all, with none of the set-up that screening needs.

use bytemuck::cast_slice_mut;

use super::scorer::{Panel, Scorer};
use super::stages::has_threshold;
use crate::each::pair_cost;
use crate::kernel::exact::PANEL_QUERIES;
use crate::kernel::exact::select::{Keys, row_of};
use crate::search::best::Best;
use crate::search::dense::Index;
use crate::search::dense::tuning::*;
use crate::search::driver::{HitSink, Job};
use crate::{Element, Error, Hit, Search};

/// Whether a block of this many `queries` is answered soonest this way. If `can_screen`, the other
/// way is by codes.
pub fn suits<T: Element>(
    index: &Index<T>,
    search: &Search,
    queries: usize,
    can_screen: bool,
) -> bool {
    let (rows, dim) = (search.most_allowed(index.len()), index.dim());
    if rows > MOST_SMALL_ROWS.min(MOST_SMALL_VALUES / dim) {
        return false;
    }
    // What a threshold leaves is not known, but is usually little.
    let hits = if has_threshold(index.metric(), search) { 1 } else { search.k.min(rows) };
    // A few rows of a large index lie in parts of their own, where their codes save nothing.
    !can_screen
        || rows < index.len() / 8
        || cost(rows, dim, search.k, queries) < screening_cost(rows, dim, hits, queries)
}

/// Roughly the nanoseconds that the best `k` of `rows` take for a block of `queries`.
pub fn cost(rows: usize, dim: usize, k: usize, queries: usize) -> usize {
    let rounds = k.clamp(1, rows.max(1)).ilog2() as usize;
    if queries < LEAST_QUERIES_FOR_TILES {
        return rows * (2 + queries * (pair_cost(dim) / 2 + rounds / 2));
    }
    rows * (pair_cost(dim) / 2
        + queries.div_ceil(PANEL_QUERIES) * (6 + dim / 7 + rounds * rounds / 2))
}

/// The same for a search by codes, if it finds this many `hits` for each query.
fn screening_cost(rows: usize, dim: usize, hits: usize, queries: usize) -> usize {
    let each = 300 + dim / 2 + hits * (50 + pair_cost(dim));
    1000 + queries * each + queries.max(4) * rows * (dim + 32) / 512
}

/// Hands `sink` the hits of each of `queries`, which are those of `job`.
pub fn search<T: Element>(
    index: &Index<T>,
    job: Job,
    queries: &[&[f32]],
    sink: HitSink,
) -> Result<(), Error> {
    let (positions, rows) = allowed_rows(index, job.search);
    let scorer = Scorer { backend: job.context.backend, metric: index.metric() };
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
    if queries.len() < LEAST_QUERIES_FOR_TILES {
        let mut scores = vec![0.0; rows.len()];
        return queries.iter().try_for_each(|query| {
            scorer.score(query, &rows, &mut scores);
            if scores.iter().fold(false, |any, score| any | score.is_nan()) {
                check()?;
            }
            let mut best = Best::new(k, threshold);
            best.offer_all(&positions, &scores);
            sink(&mut best.finish()?)
        });
    }

    let (keys_len, mut hits) =
        (2 * k * size_of::<Keys>() / size_of::<f32>(), vec![Hit::default(); k]);
    scorer.score_panels(
        queries,
        &rows,
        keys_len,
        &mut |Panel { queries, scores, is_finite, scratch }| {
            if !is_finite {
                check()?;
            }
            let keys: &mut [Keys] = cast_slice_mut(&mut scratch[..keys_len]);
            scorer.backend.float_kernels().select(scores, keys);
            (0..queries.len().min(PANEL_QUERIES)).try_for_each(|query| {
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

/// The positions of the live rows that `search` allows, ascending, and those rows.
fn allowed_rows<'a, T: Element>(
    index: &'a Index<T>,
    search: &Search,
) -> (Vec<usize>, Vec<&'a [T]>) {
    let most = search.most_allowed(index.len());
    let (mut positions, mut rows) = (Vec::with_capacity(most), Vec::with_capacity(most));
    let mut push = |position, row| {
        positions.push(position);
        rows.push(row);
    };
    if let Some(within) = search.within.filter(|within| within.len() < index.len()) {
        let allowed = within
            .range(0..=usize::MAX)
            .iter()
            .copied()
            .filter(|&row| search.filter.is_none_or(|filter| filter(row)));
        allowed.for_each(|position| index.get(position).map_or((), |row| push(position, row)));
    } else if search.is_filtered() || index.len() < index.next_position() {
        index.iter().filter(|&(row, _)| search.allows(row)).for_each(|(at, row)| push(at, row));
    } else {
        // No row was ever removed, so every slot is in use.
        positions.extend(0..most);
        for stored in index.segments.iter().map(|segment| segment.rows()) {
            rows.extend((0..stored.len()).map(|slot| stored.row(&index.layout.external, slot)));
        }
    }
    (positions, rows)
}
