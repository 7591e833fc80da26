//! Self-joins: searches whose queries are the index's own rows.

use std::ops::ControlFlow;

use super::driver::{Scan, negate_distances, prepare, scan_all};
use super::later_hits::LaterHits;
use super::{Hit, Pair, Search};
use crate::exec::Tracker;
use crate::{Error, memory};

/// A scan whose query `i` is the row at position `i`. It is asked only about live rows.
pub trait Join: Scan {
    /// The positions of the live rows, ascending.
    fn positions(&self) -> impl Iterator<Item = usize>;

    /// All rows lie below this position.
    fn next_position(&self) -> usize;

    /// The best other rows of each of `rows`, by a method that compares each pair once, if there
    /// is one that suits `search`. `rows` are all the live rows that the filters allow, ascending, and
    /// `tracker` has to advance by their number.
    fn symmetric_neighbors(
        &self,
        _rows: &[usize],
        _search: &Search,
        _tracker: &Tracker,
    ) -> Option<Result<Vec<Vec<Hit>>, Error>> {
        None
    }
}

/// For each position, the best other rows.
pub fn neighbors(join: &impl Join, search: Search) -> Result<Vec<Vec<Hit>>, Error> {
    /// Roughly the nanoseconds to tidy a row's hits, which another thread has written.
    const TIDYING: usize = 100;
    let search = &prepare(join, search)?;
    let (rows, tracker) = allowed_rows(join, search)?;
    let mut found = join.symmetric_neighbors(&rows, search, &tracker).unwrap_or_else(|| {
        let one_more = Search { k: search.k.saturating_add(1), ..*search };
        scan_all(join, &one_more, &rows, &tracker, &|block| tracker.advance(block.len()))
    })?;
    let workers = search.context.without_progress().workers(TIDYING.saturating_mul(rows.len()));
    workers.split(&mut found, 1, |first, found| {
        for (hits, &row) in found.iter_mut().zip(&rows[first..]) {
            hits.retain(|hit| hit.index != row);
            hits.truncate(search.k);
            negate_distances(join.info().metric, hits);
        }
    })?;
    if found.len() == join.next_position() {
        return Ok(found);
    }
    let mut all = memory::filled(join.next_position(), Vec::new())?;
    rows.into_iter().zip(found).for_each(|(row, hits)| all[row] = hits);
    Ok(all)
}

/// Hands `sink` each allowed row's best later rows, in order.
pub fn pairs(
    join: &impl Join,
    search: Search,
    mut sink: impl FnMut(Pair) -> ControlFlow<()>,
) -> Result<(), Error> {
    let (search, metric) = (prepare(join, search)?, join.info().metric);
    let (rows, tracker) = &allowed_rows(join, &search)?;
    let later = LaterHits { join, search, rows, tracker, starts_small: false };
    later.stream(&|_| true, &mut |number, hits| {
        for Hit { index, score } in hits {
            sink(Pair {
                first: rows[number],
                second: index,
                score: metric.negate_if_distance(score),
            })?;
        }
        ControlFlow::Continue(1)
    })
}

/// The live rows that the filters allow, and a tracker of all live rows that counts the others as done.
pub(super) fn allowed_rows<'s>(
    join: &impl Join,
    search: &Search<'s>,
) -> Result<(Vec<usize>, Tracker<'s>), Error> {
    let mut rows = memory::with_capacity(search.most_allowed(join.info().rows))?;
    rows.extend(join.positions().filter(|&row| search.allows(row)));
    let tracker = search.context.tracker(join.info().rows);
    if rows.len() < join.info().rows {
        tracker.advance(join.info().rows - rows.len())?;
    }
    Ok((rows, tracker))
}
