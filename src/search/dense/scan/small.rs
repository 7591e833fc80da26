//! Searches a few rows by scoring them all, with none of the set-up that screening needs.

use bytemuck::cast_slice_mut;

use super::cost::{Workload, suits_panels};
use super::scorer::{Panel, Scorer};
use super::stages::encoder_for;
use crate::exec::runs;
use crate::kernel::exact::PANEL_QUERIES;
use crate::kernel::exact::select::{Keys, MAX_ROWS, row_of};
use crate::search::best::Best;
use crate::search::dense::Index;
use crate::search::dense::tuning::{LEAST_ROWS_FOR_CODES, MOST_SMALL_ROWS, POLLED_VALUES};
use crate::search::driver::{HitSink, Job};
use crate::search::merge::merge_parts;
use crate::{Element, Error, Hit, Search, memory};

const _: () = assert!(MOST_SMALL_ROWS <= MAX_ROWS);

/// The live rows that a search allows, in order of position.
pub struct FewRows<'a, T> {
    positions: Vec<usize>,
    rows: Vec<&'a [T]>,
    /// Roughly the nanoseconds that their search takes.
    time: usize,
}

/// Whether `workload` is done soonest this way.
pub fn suits<T: Element>(index: &Index<T>, search: &Search, workload: Workload) -> bool {
    let has_codes =
        index.len() >= LEAST_ROWS_FOR_CODES && encoder_for(index, search.context.backend).is_some();
    // The codes of a few rows of a large index are too far apart to save anything.
    let are_scattered = workload.rows < index.len() / 16;
    workload.is_small() && (!has_codes || are_scattered || workload.is_best_scored(true))
}

/// The rows of `job`, if they are best searched this way.
pub fn few_rows<'a, T: Element>(
    index: &'a Index<T>,
    job: Job,
) -> Result<Option<FewRows<'a, T>>, Error> {
    let (search, mut workload) = (job.search, index.workload(job.search, job.queries.len()));
    if job.later_only || search.k == 0 {
        return Ok(None);
    }
    // It takes a pass over the rows to learn how few a filter allows, which only a batch repays.
    if search.filter.is_some() && job.queries.len() >= PANEL_QUERIES && !workload.is_small() {
        workload.rows = estimate_allowed(index, search);
    }
    if !suits(index, search, workload) {
        return Ok(None);
    }
    let (positions, rows);
    if !search.is_filtered() && index.len() == index.next_position() {
        let mut all = Vec::with_capacity(index.len());
        for stored in index.segments.iter().map(|segment| segment.rows()) {
            all.extend((0..stored.len()).map(|slot| stored.row(&index.layout.external, slot)));
        }
        (positions, rows) = (Vec::from_iter(0..index.len()), all);
    } else {
        positions = first_allowed(index, job, workload.most_small_rows() + 1)?;
        rows = positions.iter().map(|&position| index.live_row(position)).collect();
    }
    workload.rows = rows.len();
    Ok(workload.is_small().then(|| FewRows { positions, rows, time: workload.scoring_time() }))
}

/// Roughly how many rows `search` allows, judging by a sample.
fn estimate_allowed<T: Element>(index: &Index<T>, search: &Search) -> usize {
    // A prime, so that no periodic filter is misjudged.
    const STRIDE: usize = 251;
    let (mut allowed, mut slot) = (0, 0);
    for segment in index.segments.iter() {
        while slot < segment.rows().len() {
            let counts =
                segment.live.contains(slot) && search.allows(segment.rows().positions.get(slot));
            (allowed, slot) = (allowed + usize::from(counts) * STRIDE, slot + STRIDE);
        }
        slot -= segment.rows().len();
    }
    allowed
}

/// The first `limit` positions of live rows that the search of `job` allows.
fn first_allowed<T: Element>(
    index: &Index<T>,
    job: Job,
    limit: usize,
) -> Result<Vec<usize>, Error> {
    let (search, mut positions) = (job.search, Vec::new());
    let candidates: &mut dyn Iterator<Item = usize> = match search.within {
        Some(within) if within.len() < index.len() => {
            &mut within.range(0..=usize::MAX).iter().copied().filter(|&row| index.find(row).is_ok())
        }
        Some(within) => &mut index.positions().filter(|&row| within.contains(row)),
        None => &mut index.positions(),
    };
    for (position, asked) in candidates.zip(1usize..) {
        if search.filter.is_none_or(|filter| filter(position)) {
            positions.push(position);
        }
        if positions.len() == limit {
            break;
        } else if asked.is_multiple_of(MOST_SMALL_ROWS) {
            (job.poll)()?;
        }
    }
    Ok(positions)
}

/// Hands `sink` the hits of each of `queries`, which are those of `job`.
pub fn search<T: Element>(
    FewRows { positions, rows, time }: FewRows<T>,
    scorer: Scorer,
    job: Job,
    queries: &[&[f32]],
    sink: HitSink,
) -> Result<(), Error> {
    let workers = job.context.workers(time);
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
    // A vector that is not finite always scores NaN, so none has to be checked beforehand.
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
    let is_long = rows.len() * queries[0].len() >= POLLED_VALUES;
    let poll = || if is_long { (job.poll)() } else { Ok(()) };
    if !suits_panels(queries.len(), queries[0].len()) {
        let mut scores = vec![0.0; rows.len()];
        return queries.iter().try_for_each(|query| {
            poll()?;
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
            poll()?;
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
