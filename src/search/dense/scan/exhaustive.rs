//! Scores every allowed row, and keeps the best.
//!
//! A vector that is not finite always scores NaN. So rows that were not checked beforehand, as in a
//! search without an index, are checked here at no cost.

use std::sync::atomic::Ordering::Relaxed;

use bytemuck::cast_slice_mut;
use wide::f32x16;

use super::scorer::Panel;
use super::{ListSink, QueryBlock, Shortlists};
use crate::exec::runs;
use crate::kernel::codes::set_bits;
use crate::kernel::exact::select::{Keys, row_of};
use crate::search::best::Best;
use crate::search::dense::plan::panels_are_faster;
use crate::search::dense::tuning::{chunk_rows, sorted_rows};
use crate::search::merge::merge_parts;
use crate::{Error, Hit, memory};

/// Hands `sink` the hits of each query among the rows at the ascending `positions`.
pub fn search(block: QueryBlock, positions: &[usize], sink: ListSink) -> Result<(), Error> {
    let (QueryBlock { job, queries, workers, .. }, dim) = (block, block.scorer.rows.dim());
    if job.search.k == 0 || positions.is_empty() {
        block.check_queries()?;
        return queries.iter().try_for_each(|_| sink(&mut Vec::new()));
    }
    if positions.len() <= sorted_rows(dim) && !job.later_only {
        if workers.count() == 1 {
            return sort_scores(block, positions, sink);
        }
        let shares = positions.chunks(positions.len().div_ceil(workers.count()));
        let shares = workers.map(shares, |positions| {
            let mut found = Vec::with_capacity(queries.len());
            sort_scores(block, positions, &mut |hits| {
                found.push(std::mem::take(hits));
                Ok(())
            })?;
            Ok(found)
        })?;
        return merge_parts(shares, job.search.k)?.iter_mut().try_for_each(sink);
    }

    block.check_queries()?;
    let lists = Shortlists::new(job.search, queries.len(), 0)?;
    let tasks = block.plan.tasks(workers.count(), positions.len()).tasks();
    workers.for_each(tasks, |(queries, rows)| {
        (job.poll)()?;
        offer_scores(block, &lists, &Vec::from_iter(queries), &positions[rows])
    })?;
    let found = lists.finish_all(block)?;
    found.into_iter().try_for_each(|hits| sink(&mut hits.expect("no threshold was guessed")))
}

/// [`search`] of a few rows on one thread. It holds all of a query's scores, and so needs no shortlist.
fn sort_scores(block: QueryBlock, positions: &[usize], sink: ListSink) -> Result<(), Error> {
    let QueryBlock { job, queries, scorer, .. } = block;
    let (k, threshold) = (job.search.k.min(positions.len()), job.search.threshold);
    if !panels_are_faster(queries.len(), scorer.rows.dim()) {
        let mut scores = vec![0.0; positions.len()];
        return queries.iter().try_for_each(|query| {
            scorer.score(query, positions, &mut scores);
            check_scores(block, positions, &scores)?;
            let mut best = Best::new(k, threshold);
            best.offer_all(positions, &scores);
            sink(&mut best.finish()?)
        });
    }

    let (keys_len, mut hits) = (2 * k * size_of::<Keys>() / size_of::<f32>(), Vec::new());
    scorer.score_panels(queries, positions, keys_len, &mut |panel: Panel| {
        (job.poll)()?;
        check_panel(block, positions, &panel)?;
        let keys: &mut [Keys] = cast_slice_mut(&mut panel.scratch[..keys_len]);
        scorer.backend.float_kernels().select(panel.scores, keys);
        (0..panel.queries.len()).try_for_each(|query| {
            let best = keys[..k].iter().rev().map(|keys| row_of(keys[query]));
            hits.clear();
            memory::reserve_total(&mut hits, k)?;
            hits.extend(
                best.map(|row| Hit { index: positions[row], score: panel.scores[row][query] }),
            );
            hits.truncate(
                hits.iter().rposition(|hit| hit.score >= threshold).map_or(0, |at| at + 1),
            );
            sink(&mut hits)
        })
    })
}

/// Offers each of the ascending `queries` its score with each row at the ascending `positions`.
pub fn offer_scores(
    block: QueryBlock,
    lists: &Shortlists,
    queries: &[usize],
    positions: &[usize],
) -> Result<(), Error> {
    let (scorer, dim) = (block.scorer, block.scorer.rows.dim());
    for positions in positions.chunks(chunk_rows(dim)) {
        let span = positions[0]..=positions[positions.len() - 1];
        let is_open = |&query: &usize| {
            block.checks_rows && query == 0 || lists.can_improve(block, query, span.clone())
        };
        let open = Vec::from_iter(queries.iter().copied().filter(is_open));
        block.work.scored.fetch_add(open.len() * positions.len(), Relaxed);
        if panels_are_faster(open.len(), dim) {
            let values = Vec::from_iter(open.iter().map(|&query| block.queries[query]));
            scorer.score_panels(&values, positions, 0, &mut |panel: Panel| {
                check_panel(block, positions, &panel)?;
                offer_panel(block, lists, &open[panel.queries.clone()], positions, &panel);
                Ok(())
            })?;
        } else {
            offer_pairs(block, lists, &open, positions)?;
        }
    }
    Ok(())
}

fn offer_panel(
    block: QueryBlock,
    lists: &Shortlists,
    queries: &[usize],
    rows: &[usize],
    panel: &Panel,
) {
    let mut lists = Vec::from_iter(queries.iter().map(|&query| lists.lock(query)));
    // No score reaches NaN, so the lanes without a query offer nothing.
    let mut thresholds = [f32::NAN; _];
    thresholds.iter_mut().zip(&lists).for_each(|(threshold, list)| *threshold = list.threshold());
    for (&position, &scores) in rows.iter().zip(panel.scores) {
        let reaching = f32x16::from(scores).simd_ge(f32x16::from(thresholds)).to_bitmask();
        for lane in set_bits(reaching as u16) {
            if position >= block.first_position(queries[lane]) {
                let best = &mut lists[lane].best;
                best.offer(position, scores[lane]);
                thresholds[lane] = best.threshold();
            }
        }
    }
}

fn offer_pairs(
    block: QueryBlock,
    lists: &Shortlists,
    queries: &[usize],
    positions: &[usize],
) -> Result<(), Error> {
    // Several queries take a few rows at a time, which stay in the cache while they all pass.
    let at_once = if queries.len() > 1 { 64 } else { positions.len() };
    let mut scores = vec![0.0; at_once];
    for (run, &query) in runs(positions.len(), at_once)
        .flat_map(|run| queries.iter().map(move |query| (run.clone(), query)))
    {
        let own = &positions[run];
        let own = &own[own.partition_point(|&row| row < block.first_position(query))..];
        let scores = &mut scores[..own.len()];
        block.scorer.score(block.queries[query], own, scores);
        check_scores(block, own, scores)?;
        let threshold = lists.threshold(query);
        if scores.iter().fold(false, |any, &score| any | (score >= threshold)) {
            lists.lock(query).best.offer_all(own, scores);
        }
    }
    Ok(())
}

/// Fails if one of a query's `scores` with the rows at `positions` is NaN, and names the cause.
fn check_scores(block: QueryBlock, positions: &[usize], scores: &[f32]) -> Result<(), Error> {
    if !scores.iter().fold(false, |any, score| any | score.is_nan()) {
        return Ok(());
    }
    block.check_queries()?;
    let faulty = scores.iter().position(|score| score.is_nan());
    faulty.map_or(Ok(()), |at| Err(Error::NonFiniteRow { row: positions[at] }))
}

fn check_panel(block: QueryBlock, positions: &[usize], panel: &Panel) -> Result<(), Error> {
    if panel.is_finite {
        return Ok(());
    }
    block.check_queries()?;
    check_scores(block, positions, &Vec::from_iter(panel.scores.iter().map(|scores| scores[0])))
}
