//! What tf-idf, BM25 and PPMI share: summing columns, and weighting rows on all threads.
//! Progress counts entries.

use std::ops::AddAssign;

use bytemuck::Zeroable;

use super::vocabulary::Vocabulary;
use super::{Matrix, Rows, Vector};
use crate::{Context, Error, memory};

/// The entries in one task. Its columns, counts and weights stay in the second-level cache.
const TASK: usize = 1 << 13;

/// The terms of `counts`, and for each the sum of `measure(count)` over its column, followed by a
/// zero. The order of the additions depends on the threads.
pub(super) fn column_sums<S: AddAssign + Zeroable + Send>(
    counts: Rows,
    context: Context,
    measure: impl Fn(f32) -> S + Sync,
) -> Result<(Vocabulary, Vec<S>), Error> {
    let vocabulary = Vocabulary::new(counts)?;
    // Each thread has a table of its own to clear and to add up.
    let most_threads = counts.entries() / (4 * vocabulary.len() + 1) + 1;
    let workers = context.workers(counts.entries() / 2).at_most(most_threads);
    let tracker = context.tracker(counts.entries());
    let tasks = counts.columns.chunks(TASK).zip(counts.values.chunks(TASK));
    let add = |sums: &mut Vec<S>, (columns, counts): (&[u32], &[f32])| {
        let sums = sums.as_mut_slice();
        for (&term, &count) in vocabulary.terms(columns)?.iter().zip(counts) {
            sums[term as usize] += measure(count);
        }
        tracker.advance(columns.len())
    };
    let tables = workers.fold(tasks, || memory::zeros(vocabulary.len() + 1, 1), add)?;
    let sums = tables.into_iter().reduce(|mut sums, table| {
        sums.iter_mut().zip(table).for_each(|(sum, more)| *sum += more);
        sums
    });
    Ok((vocabulary, sums.expect("at least one worker ran")))
}

/// The measure whose column sums are document frequencies. A stored count of 0 is not an occurrence.
pub(super) fn occurs(count: f32) -> usize {
    usize::from(count != 0.0)
}

/// The entries of `counts`, with the values that `weigh` writes for each row.
pub(super) fn weigh_rows(
    counts: Rows,
    context: Context,
    weigh: impl Fn(Vector, &mut [f32]) + Sync,
) -> Result<Matrix, Error> {
    let mut weights = memory::zeros(counts.entries(), 1)?;
    weigh_pieces(counts, &mut weights, context, &|rows, out| {
        rows.iter().zip(rows.spans()).for_each(|(row, span)| weigh(row, &mut out[span]));
        Ok(())
    })?;
    Matrix::with_values(counts, weights)
}

/// Calls `weigh` on pieces of `counts`, each with its part of `weights`.
pub(super) fn weigh_pieces(
    counts: Rows,
    mut weights: &mut [f32],
    context: Context,
    weigh: &(impl Fn(Rows, &mut [f32]) -> Result<(), Error> + Sync),
) -> Result<(), Error> {
    let tasks = counts.pieces(TASK, TASK).map(|(_, rows)| {
        (rows, weights.split_off_mut(..rows.entries()).expect("a weight for each entry"))
    });
    let tracker = context.tracker(counts.entries());
    context.workers(counts.entries()).for_each(tasks, |(rows, out)| {
        weigh(rows, out)?;
        tracker.advance(rows.entries())
    })
}
