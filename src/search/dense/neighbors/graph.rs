//! The shortlists of all rows of a self-join, which any thread may add to.
//!
//! Rows are numbered from 0 in order of position.

use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use crate::exec::{Tracker, Workers};
use crate::kernel::cascade::Survivors;
use crate::kernel::codes::{PANEL_ROWS, bits};
use crate::search::dense::Index;
use crate::search::dense::scan::{Candidate, Guessing, Scorer, Shortlist, held};
use crate::search::dense::screening::Collector;
use crate::search::dense::tuning::GROUP_ROWS;
use crate::{Backend, Element, Error, Hit, Search, memory};

pub struct Graph<'a, T> {
    pub index: &'a Index<'a, T>,
    backend: Backend,
    k: usize,
    nodes: Vec<Node>,
    /// None once a row is abandoned, because the codes cannot tell its candidates apart.
    lists: Vec<Mutex<Option<Shortlist>>>,
}

/// What is read about a row without a lock.
struct Node {
    position: usize,
    group: u32,
    /// The bits of its shortlist's threshold, or of infinity if it is abandoned.
    threshold: AtomicU32,
}

/// Which pairs of two blocks count, and for whom.
#[derive(Clone, Copy, PartialEq)]
pub enum Pairing {
    /// Pairs within one group, for the query.
    InGroup,
    /// Pairs across groups, for the query.
    OneWay,
    /// Pairs across groups, for both rows.
    BothWays,
}

impl<'a, T: Element> Graph<'a, T> {
    pub fn new(index: &'a Index<T>, positions: &[usize], search: &Search) -> Result<Self, Error> {
        let mut nodes = memory::with_capacity(positions.len())?;
        let mut lists = memory::with_capacity(positions.len())?;
        for &position in positions {
            nodes.push(Node { position, group: 0, threshold: search.threshold.to_bits().into() });
            lists.push(
                Some(Shortlist::new(search, positions.len(), Guessing::FromEstimates)).into(),
            );
        }
        Ok(Self { index, backend: search.context.backend, k: search.k, nodes, lists })
    }

    /// Takes each run of `GROUP_ROWS` rows in `order` as a group.
    pub fn set_groups(&mut self, order: &[u32]) {
        for (at, &row) in order.iter().enumerate() {
            self.nodes[row as usize].group = (at / GROUP_ROWS) as u32;
        }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn row(&self, row: usize) -> &'a [T] {
        self.index.live_row(self.nodes[row].position)
    }

    #[inline]
    pub fn threshold(&self, row: u32) -> f32 {
        f32::from_bits(self.nodes[row as usize].threshold.load(Relaxed))
    }

    /// The number of abandoned rows.
    pub fn abandoned(&self) -> usize {
        (0..self.len()).filter(|&row| self.lock(row).is_none()).count()
    }

    pub fn abandon_all(&self) {
        (0..self.len()).for_each(|row| *self.lock(row) = None);
    }

    /// The collector for the rows `queries` against the rows `columns`.
    pub fn collector<'c>(
        &'c self,
        queries: &'c [u32],
        columns: &'c [u32],
        pairing: Pairing,
    ) -> GraphCollector<'c, T> {
        let mut lowest = f32::INFINITY;
        if pairing == Pairing::BothWays {
            lowest = columns.iter().fold(lowest, |lowest, &row| lowest.min(self.threshold(row)));
        }
        GraphCollector { graph: self, queries, columns, pairing, lowest }
    }

    /// The hits of each row, unless it has to be searched for again.
    pub fn finish(
        &self,
        workers: Workers,
        tracker: &Tracker,
    ) -> Result<Vec<Option<Vec<Hit>>>, Error> {
        let mut found = memory::filled(self.len(), None)?;
        let scorer = Scorer { backend: self.backend, metric: self.index.metric() };
        workers.for_each(found.chunks_mut(256).zip((0..).step_by(256)), |(found, first)| {
            let mut query = vec![0.0; self.index.dim()];
            for (out, row) in found.iter_mut().zip(first..) {
                let Some(mut list) = self.lock(row).take() else { continue };
                self.backend.kernels().divide(self.row(row), 1.0, &mut query);
                list.rescore(|candidates, best| {
                    scorer.rescore(self.index, &query, candidates, best)
                });
                let (hits, guess) = list.finish()?;
                *out = held(guess, &hits, self.k).then_some(hits);
            }
            tracker.check()
        })?;
        Ok(found)
    }

    /// Lets `add` add to the shortlist of `row`, and publishes its new threshold.
    #[inline]
    fn update(&self, row: u32, add: impl FnOnce(&mut Shortlist)) {
        let mut entry = self.lock(row as usize);
        let Some(list) = entry.as_mut() else { return };
        add(list);
        if list.prune() {
            *entry = None;
        }
        let threshold = entry.as_ref().map_or(f32::INFINITY, Shortlist::threshold);
        self.nodes[row as usize].threshold.store(threshold.to_bits(), Relaxed);
    }

    fn lock(&self, row: usize) -> MutexGuard<'_, Option<Shortlist>> {
        self.lists[row].lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub struct GraphCollector<'c, T> {
    graph: &'c Graph<'c, T>,
    queries: &'c [u32],
    columns: &'c [u32],
    pairing: Pairing,
    /// The lowest threshold among the columns that take candidates.
    lowest: f32,
}

impl<T: Element> GraphCollector<'_, T> {
    /// Lists the queries whose pairs someone still wants.
    pub fn open_queries(&self, open: &mut Vec<usize>) {
        open.clear();
        open.extend((0..self.queries.len()).filter(|&query| self.threshold(query) < f32::INFINITY));
    }
}

impl<T: Element> Collector for GraphCollector<'_, T> {
    #[inline]
    fn threshold(&self, query: usize) -> f32 {
        self.graph.threshold(self.queries[query]).min(self.lowest)
    }

    #[inline]
    fn rank(&self, _: usize) -> usize {
        // The row itself may be among them.
        if self.pairing == Pairing::InGroup { self.graph.k + 1 } else { 0 }
    }

    fn guess(&mut self, query: usize, threshold: f32) {
        self.graph.update(self.queries[query], |list| list.raise(threshold));
    }

    fn collect(&mut self, query: usize, survivors: &mut [Survivors]) {
        let (graph, columns, row) = (self.graph, self.columns, self.queries[query]);
        let (own, node) =
            (&graph.nodes[row as usize], |column| &graph.nodes[columns[column] as usize]);
        if self.pairing == Pairing::InGroup {
            // The row is in its own block, and in the same column there.
            let is_own_panel =
                |panel: &&mut Survivors| usize::from(panel.panel) == query / PANEL_ROWS;
            if columns.get(query) == Some(&row)
                && let Some(panel) = survivors.iter_mut().find(is_own_panel)
            {
                panel.rows &= !(1 << (query % PANEL_ROWS));
            }
        } else {
            for panel in survivors.iter_mut() {
                for bit in bits(panel.rows) {
                    let column = usize::from(panel.panel) * PANEL_ROWS + bit;
                    let (lower, upper) = (panel.lower[bit], panel.upper[bit]);
                    if node(column).group == own.group {
                        panel.rows &= !(1 << bit);
                    } else if self.pairing == Pairing::BothWays
                        && upper >= graph.threshold(columns[column])
                    {
                        let candidate = Candidate { lower, upper, position: own.position };
                        graph.update(columns[column], |list| list.push(candidate));
                    }
                }
            }
        }
        graph.update(row, |list| {
            for panel in survivors.iter() {
                list.add_candidates(panel, |column| node(column).position);
            }
        });
    }
}
