//! Self-joins: searches whose queries are the index's own rows.

use std::ops::ControlFlow;

use super::driver::{Plan, Scan, orient, prepare};
use super::{Hit, Pair, Search};
use crate::exec::Tracker;
use crate::{Error, memory};

/// The hits that a self-join holds at once, unless one row alone has more.
pub(super) const HITS_HELD: usize = 1 << 20;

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
    let search = &prepare(join, search)?;
    let (rows, tracker) = allowed_rows(join, search)?;
    let mut all = memory::filled(join.next_position(), Vec::new())?;
    let found = join.symmetric_neighbors(&rows, search, &tracker).unwrap_or_else(|| {
        let one_more = Search { k: search.k.saturating_add(1), ..*search };
        Scanner::new(join, &one_more, &tracker).counted().scan(&rows)
    })?;
    for (row, mut hits) in rows.into_iter().zip(found) {
        hits.retain(|hit| hit.index != row);
        hits.truncate(search.k);
        orient(join.metric(), &mut hits);
        all[row] = hits;
    }
    Ok(all)
}

/// Hands `sink` each allowed row's best later rows, in order.
///
/// Rows go in batches, with a cap on the hits of each. The few rows that reach the cap are searched
/// again in smaller groups, so memory stays bounded whatever the data.
pub fn pairs(
    join: &impl Join,
    search: Search,
    mut sink: impl FnMut(Pair) -> ControlFlow<()>,
) -> Result<(), Error> {
    let (search, metric) = (&prepare(join, search)?, join.metric());
    let (rows, tracker) = allowed_rows(join, search)?;
    let plan = Plan::new(join, search, rows.len());
    let group = (HITS_HELD / rows.len().clamp(1, search.k.max(1))).max(1);
    let uncapped = Scanner::new(join, search, &tracker).later_only();

    let (mut rest, mut blocks_each) = (&rows[..], 1);
    while !rest.is_empty() {
        let batch = plan.block * plan.workers.count() * blocks_each;
        let rows = rest.split_off(..batch.min(rest.len())).expect("that many are left");
        let cap = (HITS_HELD / batch).max(64);
        let capped = Search { k: search.k.min(cap), ..*search };
        let is_truncated = |hits: &[Hit]| capped.k < search.k && hits.len() == capped.k;
        let found = Scanner::new(join, &capped, &tracker).later_only().counted().scan(rows)?;
        // A longer batch keeps the threads busier, but has a lower cap.
        let long = found.iter().filter(|hits| 2 * hits.len() >= cap).count();
        blocks_each =
            if 32 * long < rows.len() { 8.min(2 * blocks_each) } else { 1.max(blocks_each / 2) };

        let truncated = rows.iter().zip(&found).filter(|(_, hits)| is_truncated(hits));
        let truncated = Vec::from_iter(truncated.map(|(&row, _)| row));
        let (mut groups, mut completed) = (truncated.chunks(group), Vec::new().into_iter());
        for (&first, mut hits) in rows.iter().zip(found) {
            if is_truncated(&hits) {
                if completed.len() == 0
                    && let Some(group) = groups.next()
                {
                    completed = uncapped.scan(group)?.into_iter();
                }
                hits = completed.next().expect("each truncated row is in a group");
            }
            let pair =
                |hit: Hit| Pair { first, second: hit.index, score: metric.orient(hit.score) };
            if hits.into_iter().map(pair).try_for_each(&mut sink).is_break() {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// Runs one search for lists of the index's own rows.
#[derive(Clone, Copy)]
pub(super) struct Scanner<'a> {
    join: &'a dyn Scan,
    search: &'a Search<'a>,
    tracker: &'a Tracker<'a>,
    later_only: bool,
    counted: bool,
}

impl<'a> Scanner<'a> {
    pub fn new(join: &'a dyn Scan, search: &'a Search<'a>, tracker: &'a Tracker<'a>) -> Self {
        Self { join, search, tracker, later_only: false, counted: false }
    }

    /// Compares a row only with those after it.
    pub fn later_only(self) -> Self {
        Self { later_only: true, ..self }
    }

    /// Counts the rows as progress. Otherwise the tracker is only asked whether to stop.
    pub fn counted(self) -> Self {
        Self { counted: true, ..self }
    }

    /// The hits of each of `rows`, which are live and ascend.
    pub fn scan(self, rows: &[usize]) -> Result<Vec<Vec<Hit>>, Error> {
        let mut all = memory::filled(rows.len(), Vec::new())?;
        let plan = Plan::new(self.join, self.search, rows.len());
        let blocks = rows.chunks(plan.block).zip(all.chunks_mut(plan.block));
        plan.workers.for_each(blocks, |(rows, out)| {
            out.swap_with_slice(&mut plan.scan(rows, self.later_only, self.tracker)?);
            self.tracker.advance(if self.counted { rows.len() } else { 0 })
        })?;
        Ok(all)
    }
}

/// The live rows that the filters allow, and a tracker of all live rows that counts the others as done.
pub(super) fn allowed_rows<'s>(
    join: &impl Join,
    search: &Search<'s>,
) -> Result<(Vec<usize>, Tracker<'s>), Error> {
    let mut rows = memory::with_capacity(search.most_allowed(join.rows()))?;
    rows.extend(join.positions().filter(|&row| search.allows(row)));
    let tracker = search.context.tracker(join.rows());
    if rows.len() < join.rows() {
        tracker.advance(join.rows() - rows.len())?;
    }
    Ok((rows, tracker))
}
