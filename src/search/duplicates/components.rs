//! Groups the rows that chains of matches connect.

use super::{Duplicate, Finder, MANY_MATCHES, rank, record};
use crate::search::join::{HITS_HELD, Scanner};
use crate::{Error, Hit, RowSet, Search, memory};

/// The rows that are hashed between two chances to cancel.
const ROWS_PER_CHECK: usize = 1 << 12;

/// The bytes of the row at a position: its values, and if it is sparse its columns.
pub type RowBytes<'a> = &'a dyn Fn(usize) -> [&'a [u8]; 2];

impl Finder<'_> {
    /// A row stops being pending once all its matches with pending rows are in the forest.
    pub(super) fn components(&self, bytes: RowBytes) -> Result<Vec<Duplicate>, Error> {
        let mut forest = Forest::new(self.rows)?;
        let mut pending = RowSet::from_iter(self.rows.iter().copied());
        let copies = self.copies(bytes)?;
        self.remove_pending(&Vec::from_iter(copies.iter().map(|&[copy, ..]| copy)), &mut pending)?;
        for size in self.growing_batches() {
            if pending.is_empty() {
                break;
            }
            let batch = pending.as_slice()[..size.min(pending.len())].to_vec();
            let found = self.later_matches(&batch, self.search.within(&pending), MANY_MATCHES)?;
            for (&row, hits) in batch.iter().zip(found) {
                hits.iter().for_each(|hit| forest.unite(row, hit.index));
                if hits.len() == MANY_MATCHES && pending.contains(row) {
                    self.explore(row, &mut pending, &mut forest)?;
                }
            }
            self.remove_pending(&batch, &mut pending)?;
        }
        for [copy, first, second] in copies {
            if forest.root(first) == forest.root(second) {
                forest.unite(first, copy);
            }
        }
        self.score_against_roots(forest)
    }

    /// Each row that is identical to two earlier ones, with the first two of those, ascending.
    ///
    /// Identical rows have the same matches, so these need no search: either the first two turn out
    /// to be connected, and then all are, or none of them matches any row.
    fn copies(&self, bytes: RowBytes) -> Result<Vec<[usize; 3]>, Error> {
        let mut hashed = memory::with_capacity(self.rows.len())?;
        for rows in self.rows.chunks(ROWS_PER_CHECK) {
            hashed.extend(rows.iter().map(|&row| (hash(bytes(row)), row)));
            self.tracker.check()?;
        }
        hashed.sort_unstable();
        let mut copies = Vec::new();
        for run in hashed.chunk_by(|a, b| a.0 == b.0).filter(|run| run.len() > 2) {
            let (first, others) = (run[0].1, run[1..].iter().map(|&(_, row)| row));
            let mut identical = others.filter(|&row| bytes(row) == bytes(first));
            if let Some(second) = identical.next() {
                identical
                    .try_for_each(|copy| memory::push(&mut copies, [copy, first, second], 1))?;
            }
            self.tracker.check()?;
        }
        copies.sort_unstable();
        Ok(copies)
    }

    /// The best `k` matches of each of `queries` among `rows`, all of which take part.
    fn matches(&self, queries: &[usize], rows: &RowSet, k: usize) -> Result<Vec<Vec<Hit>>, Error> {
        let search = Search { k, filter: None, ..self.search.within(rows) };
        Scanner::new(self.join, &search, self.tracker).scan(queries)
    }

    /// Joins to `start` all pending rows that a chain leads to. Each is found only once.
    fn explore(
        &self,
        start: usize,
        pending: &mut RowSet,
        forest: &mut Forest,
    ) -> Result<(), Error> {
        let mut frontier = vec![start];
        self.remove_pending(&frontier, pending)?;
        while !frontier.is_empty() && !pending.is_empty() {
            let mut batch = frontier.split_off(frontier.len().saturating_sub(self.batch_len()));
            batch.sort_unstable();
            let k = HITS_HELD / batch.len();
            let found = self.matches(&batch, pending, k)?;
            let reached = RowSet::from_iter(found.iter().flatten().map(|hit| hit.index));
            reached.as_slice().iter().for_each(|&row| forest.unite(start, row));
            self.remove_pending(reached.as_slice(), pending)?;
            let truncated = batch.iter().zip(&found).filter(|(_, hits)| hits.len() == k);
            frontier.extend(truncated.map(|(row, _)| row).chain(reached.as_slice()));
        }
        Ok(())
    }

    /// Takes `rows`, which ascend, out of `pending`.
    fn remove_pending(&self, rows: &[usize], pending: &mut RowSet) -> Result<(), Error> {
        let (before, mut rows) = (pending.len(), rows.iter().copied().peekable());
        pending.retain(|row| {
            while rows.next_if(|&other| other < row).is_some() {}
            rows.peek() != Some(&row)
        });
        self.tracker.advance(before - pending.len())
    }

    /// Each row that is not the first of its component, with its score against the first.
    fn score_against_roots(&self, mut forest: Forest) -> Result<Vec<Duplicate>, Error> {
        let members = self.rows.iter().map(|&row| (forest.first_row(row), row));
        let mut members = Vec::from_iter(members.filter(|(first, row)| first != row));
        members.sort_unstable();
        let any_score =
            Self { search: Search { threshold: f32::NEG_INFINITY, ..self.search }, ..*self };
        let mut duplicates = memory::with_capacity(members.len())?;
        for component in members.chunk_by(|a, b| a.0 == b.0) {
            let rows = Vec::from_iter(component.iter().map(|&(_, row)| row));
            let scores = any_score.matches(&rows, &RowSet::from_iter([component[0].0]), 1)?;
            for (row, hits) in rows.into_iter().zip(scores) {
                record(&mut duplicates, row, hits[0])?;
            }
        }
        duplicates.sort_unstable_by_key(|duplicate| duplicate.row);
        Ok(duplicates)
    }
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
    /// By rank among `rows`.
    parents: Vec<usize>,
}

impl<'a> Forest<'a> {
    fn new(rows: &'a [usize]) -> Result<Self, Error> {
        let mut parents = memory::with_capacity(rows.len())?;
        parents.extend(0..rows.len());
        Ok(Self { rows, parents })
    }

    fn root(&mut self, row: usize) -> usize {
        let mut node = rank(self.rows, row);
        while self.parents[node] != node {
            self.parents[node] = self.parents[self.parents[node]];
            node = self.parents[node];
        }
        node
    }

    fn first_row(&mut self, row: usize) -> usize {
        self.rows[self.root(row)]
    }

    fn unite(&mut self, a: usize, b: usize) {
        let (a, b) = (self.root(a), self.root(b));
        self.parents[a.max(b)] = a.min(b);
    }
}
