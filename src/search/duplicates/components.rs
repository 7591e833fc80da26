//! Groups the rows that chains of matches connect.

use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::{Duplicate, number_of};
use crate::search::driver::scan_all;
use crate::search::later_hits::{LEAST_CAP, LaterHits};
use crate::{Error, Hit, RowSet, Search, memory};

/// A row with this many matches has its component explored at once, without listing its pairs.
const MANY_MATCHES: usize = LEAST_CAP;

/// The rows that explore a component together, and the hits that they may hold between them.
const FRONTIER_ROWS: usize = 1024;
const FRONTIER_HITS: usize = 1 << 20;

/// The bytes of the row at a position: its values, and if it is sparse its columns.
pub type RowBytes<'a> = &'a (dyn Fn(usize) -> [&'a [u8]; 2] + Sync);

/// Each row that is not the first of its component, with its score against the first.
pub fn find(matches: LaterHits, bytes: RowBytes) -> Result<Vec<Duplicate>, Error> {
    let (forest, pending) = (Forest::new(matches.rows)?, matches.rows.iter().copied().collect());
    let mut components = Components { matches, forest, pending };
    let copies = copies(matches, bytes)?;
    components.finish(&copies.iter().map(|&[copy, ..]| copy).collect())?;
    while !components.pending.is_empty() {
        components.unite_until_many_matches()?;
    }
    let mut forest = components.forest;
    for [copy, first, second] in copies {
        if forest.root(first) == forest.root(second) {
            forest.unite(first, copy);
        }
    }
    score_against_roots(matches, forest)
}

/// Each row that is identical to two earlier ones, with the first two of those.
///
/// Identical rows have the same matches, so these need no search: either the first two turn out
/// to be connected, and then all are, or none of them matches any row.
fn copies(matches: LaterHits, bytes: RowBytes) -> Result<Vec<[usize; 3]>, Error> {
    let LaterHits { search, rows, tracker, .. } = matches;
    let row_bytes: usize = rows.first().map_or(0, |&row| bytes(row).map(<[u8]>::len).iter().sum());
    let (mut hashed, poll) = (memory::filled(rows.len(), [0; 2])?, |_| tracker.poll());
    // About four bytes take a nanosecond.
    let nanoseconds = rows.len().saturating_mul(10 + row_bytes / 4);
    search.context.progress(&poll).workers(nanoseconds).split(
        &mut hashed,
        1,
        |first, hashed| {
            for (out, &row) in hashed.iter_mut().zip(&rows[first..]) {
                *out = [hash(bytes(row)) as usize, row];
            }
        },
    )?;
    hashed.sort_unstable();
    let mut copies = Vec::new();
    for run in hashed.chunk_by(|a, b| a[0] == b[0]).filter(|run| run.len() > 2) {
        let (first, others) = (run[0][1], run[1..].iter().map(|&[_, row]| row));
        let mut identical = others.filter(|&row| bytes(row) == bytes(first));
        if let Some(second) = identical.next() {
            identical.try_for_each(|copy| memory::push(&mut copies, [copy, first, second], 1))?;
        }
        tracker.check()?;
    }
    Ok(copies)
}

struct Components<'a> {
    matches: LaterHits<'a>,
    forest: Forest<'a>,
    /// A row stops being pending once all its matches with pending rows are in the forest.
    pending: RowSet,
}

impl Components<'_> {
    /// Unites pending rows with their later matches, in order, until one has too many to list.
    /// The searches that are under way by then are still used, and such rows are then explored.
    fn unite_until_many_matches(&mut self) -> Result<(), Error> {
        let search = Search { k: MANY_MATCHES, ..self.matches.search.within(&self.pending) };
        let (rows, has_met_many) = (self.pending.as_slice(), AtomicBool::new(false));
        // The rows before the first with many matches are finished at once. Exploring must still
        // find the others, whose matches with earlier rows are not all known.
        let (mut finished, mut unfinished, mut to_explore) = (0, Vec::new(), Vec::new());
        let matches = LaterHits { search, rows, ..self.matches };
        matches.stream(&|_| !has_met_many.load(Relaxed), &mut |number, hits| {
            hits.iter().for_each(|hit| self.forest.unite(rows[number], hit.index));
            if hits.len() == MANY_MATCHES {
                has_met_many.store(true, Relaxed);
                to_explore.push(rows[number]);
            }
            if to_explore.is_empty() {
                finished += 1;
            } else {
                unfinished.push(rows[number]);
            }
            ControlFlow::Continue(to_explore.is_empty().into())
        })?;
        self.pending = rows[finished..].iter().copied().collect();
        for row in to_explore {
            if self.pending.contains(row) {
                self.explore(row)?;
            }
        }
        self.finish(&RowSet::from_iter(unfinished))
    }

    /// Joins to `start` all pending rows that a chain leads to. Each is found only once.
    fn explore(&mut self, start: usize) -> Result<(), Error> {
        let mut frontier = vec![start];
        self.finish(&RowSet::from_iter([start]))?;
        while !frontier.is_empty() && !self.pending.is_empty() {
            let mut batch = frontier.split_off(frontier.len().saturating_sub(FRONTIER_ROWS));
            batch.sort_unstable();
            let k = FRONTIER_HITS / batch.len();
            let found = matches_among(self.matches, &batch, &self.pending, k)?;
            let reached = RowSet::from_iter(found.iter().flatten().map(|hit| hit.index));
            reached.iter().for_each(|row| self.forest.unite(start, row));
            self.finish(&reached)?;
            let truncated = batch.iter().zip(&found).filter(|(_, hits)| hits.len() == k);
            frontier.extend(truncated.map(|(row, _)| row).chain(reached.as_slice()));
        }
        Ok(())
    }

    /// Takes `rows` out of those that are pending, and counts them as progress.
    fn finish(&mut self, rows: &RowSet) -> Result<(), Error> {
        let before = self.pending.len();
        self.pending = &self.pending - rows;
        self.matches.tracker.advance(before - self.pending.len())
    }
}

/// The best `k` matches of each of `queries` among `rows`, all of which take part.
fn matches_among(
    matches: LaterHits,
    queries: &[usize],
    rows: &RowSet,
    k: usize,
) -> Result<Vec<Vec<Hit>>, Error> {
    let search = Search { k, filter: None, ..matches.search.within(rows) };
    scan_all(matches.join, &search, queries, matches.tracker, &|_| matches.tracker.check())
}

fn score_against_roots(matches: LaterHits, mut forest: Forest) -> Result<Vec<Duplicate>, Error> {
    /// Roughly the nanoseconds to search one row for one query.
    const SCORING: usize = 1000;
    let (mut duplicates, mut by_root) = (Vec::new(), Vec::new());
    for &row in matches.rows {
        let original = matches.rows[forest.root(row)];
        if original != row {
            memory::push(&mut by_root, [original, duplicates.len()], 1)?;
            memory::push(&mut duplicates, Duplicate { row, original, score: 0.0 }, 1)?;
        }
    }
    by_root.sort_unstable();
    let search = Search { threshold: f32::NEG_INFINITY, ..matches.search.single_threaded() };
    let workers = matches.search.context.workers(SCORING.saturating_mul(by_root.len()));
    let scores = workers.map(by_root.chunks(workers.chunk_len(by_root.len())), |chunk| {
        let mut scores = Vec::new();
        for members in chunk.chunk_by(|a, b| a[0] == b[0]) {
            let rows = Vec::from_iter(members.iter().map(|&[_, at]| duplicates[at].row));
            let root = RowSet::from_iter([members[0][0]]);
            let found = matches_among(LaterHits { search, ..matches }, &rows, &root, 1)?;
            scores.extend(found.iter().map(|hits| hits[0].score));
        }
        Ok(scores)
    })?;
    by_root.iter().zip(scores.concat()).for_each(|(&[_, at], score)| duplicates[at].score = score);
    Ok(duplicates)
}

/// A quick, weak hash. Rows that collide are only searched like any others.
fn hash(parts: [&[u8]; 2]) -> u64 {
    let mix =
        |hash: u64, word: u64| (hash.rotate_left(23) ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15);
    parts.into_iter().fold(0, |hash, part| {
        let (words, rest) = part.as_chunks();
        let hash = words.iter().map(|&word| u64::from_ne_bytes(word)).fold(hash, mix);
        rest.iter().map(|&byte| u64::from(byte)).fold(hash, mix)
    })
}

/// Union-find over rows, in which the root of a tree is its first row.
struct Forest<'a> {
    rows: &'a [usize],
    /// By number among `rows`.
    parents: Vec<usize>,
}

impl<'a> Forest<'a> {
    fn new(rows: &'a [usize]) -> Result<Self, Error> {
        let parents = memory::collect(0..rows.len())?;
        Ok(Self { rows, parents })
    }

    fn root(&mut self, row: usize) -> usize {
        let mut node = number_of(self.rows, row);
        while self.parents[node] != node {
            self.parents[node] = self.parents[self.parents[node]];
            node = self.parents[node];
        }
        node
    }

    fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b);
    }
}
