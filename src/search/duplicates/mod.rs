//! Finds the rows that repeat others, without ever holding all similar pairs.

mod components;

use std::iter::successors;

use bytemuck::cast_slice;

use self::components::RowBytes;
use super::driver::{Plan, Scan, prepare};
use super::join::{HITS_HELD, Join, Scanner, allowed_rows};
use super::{Hit, Index, Metric, Search};
use crate::exec::Tracker;
use crate::{Element, Error, Rows, memory, sparse};

/// A row with this many matches has its component explored at once, without listing its pairs.
const MANY_MATCHES: usize = 256;

/// A row that repeats another. See [`Index::duplicates`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Duplicate {
    /// The position of the row to drop.
    pub row: usize,
    /// The position of the kept row that stands for it.
    pub original: usize,
    /// The score of the two.
    pub score: f32,
}

/// How [`Index::duplicates`] decides which rows to keep.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Grouping {
    /// Going through the rows in order, a row is dropped if an earlier kept row reaches the
    /// threshold, and the best such row stands for it.
    #[default]
    Greedy,
    /// Rows that a chain of matches connects are one group, and its first row stands for the others.
    /// The ends of a long chain may be quite unlike each other.
    Components,
}

impl<T: Element> Index<'_, T> {
    /// The rows that repeat an earlier row, in order of position. All others are to be kept.
    ///
    /// `search` is [`Search::all`] with a threshold. Rows that its filters leave out take no part.
    ///
    /// # Errors
    /// If the search has a `k` or no threshold, or is cancelled.
    ///
    /// ```
    /// use cosimd::{Duplicate, Grouping, Index, Rows, Search};
    ///
    /// let index = Index::new(Rows::new(&[3.0, 4.0, 1.0, 0.0, 6.0, 8.0], 2)?)?;
    /// let duplicates = index.duplicates(Search::all().min_score(0.99), Grouping::Greedy)?;
    /// assert_eq!(duplicates, [Duplicate { row: 2, original: 0, score: 1.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn duplicates(&self, search: Search, grouping: Grouping) -> Result<Vec<Duplicate>, Error> {
        let bytes = |row| [cast_slice(self.get(row).unwrap_or_default()), &[]];
        among_own_rows(&self.as_scan(None), &bytes, search, grouping)
    }

    /// Those of `rows` that repeat a row of the index, each with the best such row as its original.
    /// This cleans a test set of training rows, for example.
    ///
    /// # Errors
    /// As [`duplicates`](Self::duplicates) and [`search_batch`](Self::search_batch).
    ///
    /// ```
    /// use cosimd::{Duplicate, Index, Rows, Search};
    ///
    /// let (train, test) = (Rows::new(&[3.0, 4.0], 2)?, Rows::new(&[1.0, 0.0, 6.0, 8.0], 2)?);
    /// let leaked = Index::new(train)?.duplicates_in(test, Search::all().min_score(0.99))?;
    /// assert_eq!(leaked, [Duplicate { row: 1, original: 0, score: 1.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    #[doc(alias = "against")]
    pub fn duplicates_in(&self, rows: Rows, search: Search) -> Result<Vec<Duplicate>, Error> {
        against(search, self.metric(), |search| self.search_batch(rows, search))
    }
}

impl sparse::Index<'_> {
    /// As [`Index::duplicates`].
    pub fn duplicates(&self, search: Search, grouping: Grouping) -> Result<Vec<Duplicate>, Error> {
        let bytes = |row| {
            let sparse::Vector { columns, values } = self.get(row).unwrap_or_default();
            [cast_slice(values), cast_slice(columns)]
        };
        among_own_rows(&self.as_scan(None), &bytes, search, grouping)
    }

    /// As [`Index::duplicates_in`].
    pub fn duplicates_in(
        &self,
        rows: sparse::Rows,
        search: Search,
    ) -> Result<Vec<Duplicate>, Error> {
        against(search, self.metric(), |search| self.search_batch(rows, search))
    }
}

pub(super) fn against(
    search: Search,
    metric: Metric,
    search_batch: impl FnOnce(Search) -> Result<Vec<Vec<Hit>>, Error>,
) -> Result<Vec<Duplicate>, Error> {
    check(&search, metric)?;
    let mut duplicates = Vec::new();
    for (row, hits) in search_batch(Search { k: 1, ..search })?.into_iter().enumerate() {
        hits.into_iter().try_for_each(|hit| record(&mut duplicates, row, hit))?;
    }
    Ok(duplicates)
}

fn among_own_rows(
    join: &impl Join,
    bytes: RowBytes,
    search: Search,
    grouping: Grouping,
) -> Result<Vec<Duplicate>, Error> {
    check(&search, join.metric())?;
    let search = prepare(join, search)?;
    let (rows, tracker) = &allowed_rows(join, &search)?;
    let finder = Finder { join, search, rows, tracker };
    let mut duplicates = match grouping {
        Grouping::Greedy => finder.greedy(),
        Grouping::Components => finder.components(bytes),
    }?;
    duplicates.iter_mut().for_each(|found| found.score = join.metric().orient(found.score));
    Ok(duplicates)
}

fn check(search: &Search, metric: Metric) -> Result<(), Error> {
    if search.k != usize::MAX {
        let expected = "unlimited for duplicates, as in Search::all()";
        return Err(Error::InvalidOption { name: "k", value: search.k as f64, expected });
    }
    if search.has_min_score || search.has_max_distance {
        Ok(())
    } else {
        Err(Error::NoThreshold { metric })
    }
}

fn record(duplicates: &mut Vec<Duplicate>, row: usize, hit: Hit) -> Result<(), Error> {
    memory::push(duplicates, Duplicate { row, original: hit.index, score: hit.score }, 1)
}

struct Finder<'a> {
    join: &'a dyn Scan,
    search: Search<'a>,
    /// The positions that take part, ascending.
    rows: &'a [usize],
    tracker: &'a Tracker<'a>,
}

impl Finder<'_> {
    /// The best `k` matches of each of `queries` among the later rows that `search` allows.
    fn later_matches(
        &self,
        queries: &[usize],
        search: Search,
        k: usize,
    ) -> Result<Vec<Vec<Hit>>, Error> {
        Scanner::new(self.join, &Search { k, ..search }, self.tracker).later_only().scan(queries)
    }

    /// The most queries to search for together: two blocks for each thread.
    fn batch_len(&self) -> usize {
        let plan = Plan::new(self.join, &self.search, self.rows.len());
        (2 * plan.block * plan.workers.count()).min(HITS_HELD / MANY_MATCHES)
    }

    /// The sizes of batches. They start small, in case the first row matches all others.
    fn growing_batches(&self) -> impl Iterator<Item = usize> {
        let most = self.batch_len();
        successors(Some(1), move |size| Some(most.min(4 * size)))
    }

    /// Searches the later rows for each row that is not yet known to be dropped.
    fn greedy(&self) -> Result<Vec<Duplicate>, Error> {
        let mut originals = memory::filled(self.rows.len(), None::<Hit>)?;
        let mut done = 0;
        for size in self.growing_batches() {
            let undecided = (done..self.rows.len()).filter(|&at| originals[at].is_none());
            let batch = Vec::from_iter(undecided.take(size));
            let Some(&last) = batch.last() else { break };
            let (queries, k) =
                (Vec::from_iter(batch.iter().map(|&at| self.rows[at])), HITS_HELD / size);
            for (&at, mut hits) in batch.iter().zip(self.later_matches(&queries, self.search, k)?) {
                if originals[at].is_some() {
                    continue;
                }
                let row = self.rows[at];
                if hits.len() == k {
                    hits = self.later_matches(&[row], self.search, usize::MAX)?.remove(0);
                }
                for Hit { index, score } in hits {
                    let best = &mut originals[rank(self.rows, index)];
                    if best.is_none_or(|best| score > best.score) {
                        *best = Some(Hit { index: row, score });
                    }
                }
            }
            self.tracker.advance(last + 1 - done)?;
            done = last + 1;
        }
        self.tracker.advance(self.rows.len() - done)?;
        let mut duplicates = Vec::new();
        for (&row, original) in self.rows.iter().zip(originals) {
            original.map_or(Ok(()), |hit| record(&mut duplicates, row, hit))?;
        }
        Ok(duplicates)
    }
}

/// Where `row` stands among `rows`, which ascend.
fn rank(rows: &[usize], row: usize) -> usize {
    rows.partition_point(|&other| other < row)
}
