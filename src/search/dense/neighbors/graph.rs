//! Hands the survivors of a self-join to the shortlists of both rows of each pair.
//!
//! Rows are numbered from 0 in order of position.

use crate::kernel::cascade::Survivors;
use crate::kernel::codes::{PANEL_ROWS, set_bits};
use crate::search::dense::scan::{Candidate, Collector, Shortlists};
use crate::search::dense::tuning::most_candidates;

pub struct Graph<'a> {
    pub positions: &'a [usize],
    /// For each row, the cluster of similar rows in which it found its first threshold.
    pub groups: Vec<u32>,
    pub lists: Shortlists,
}

/// Which pairs of two clusters count, and for whom.
#[derive(Clone, Copy, PartialEq)]
pub enum Pairing {
    /// Pairs within one group, for the query.
    InGroup,
    /// Pairs across groups, for the query.
    OneWay,
    /// Pairs across groups, for both rows.
    BothWays,
}

pub struct GraphCollector<'a> {
    graph: &'a Graph<'a>,
    queries: &'a [usize],
    columns: &'a [usize],
    pairing: Pairing,
    /// The lowest threshold among the columns that take candidates.
    lowest: f32,
}

impl<'a> GraphCollector<'a> {
    /// The collector for the rows `queries` against the rows `columns`.
    pub fn new(
        graph: &'a Graph,
        queries: &'a [usize],
        columns: &'a [usize],
        pairing: Pairing,
    ) -> Self {
        let takers = if pairing == Pairing::BothWays { columns } else { &[] };
        let thresholds = takers.iter().map(|&row| graph.lists.threshold(row));
        Self { graph, queries, columns, pairing, lowest: thresholds.fold(f32::INFINITY, f32::min) }
    }

    /// Lists the queries whose pairs someone still wants.
    pub fn open_queries(&self, open: &mut Vec<usize>) {
        open.clear();
        open.extend((0..self.queries.len()).filter(|&query| self.threshold(query) < f32::INFINITY));
    }
}

impl Collector for GraphCollector<'_> {
    #[inline]
    fn threshold(&self, query: usize) -> f32 {
        self.graph.lists.threshold(self.queries[query]).min(self.lowest)
    }

    #[inline]
    fn rank(&self) -> usize {
        // The row itself may be among them.
        if self.pairing == Pairing::InGroup { self.graph.lists.rank + 1 } else { 0 }
    }

    fn guess(&mut self, query: usize, threshold: f32) {
        self.graph.lists.lock(self.queries[query]).raise(threshold);
    }

    /// A row whose candidates the codes cannot tell apart is abandoned.
    fn collect(&mut self, query: usize, survivors: &mut [Survivors]) {
        let (Graph { positions, groups, lists }, row) = (self.graph, self.queries[query]);
        let row_in = |slot: usize| self.columns[slot];
        let counts = |other: usize| match self.pairing {
            Pairing::InGroup => other != row,
            _ => groups[other] != groups[row],
        };
        for panel in survivors.iter().filter(|_| self.pairing == Pairing::BothWays) {
            for lane in set_bits(panel.rows) {
                let other = row_in(usize::from(panel.panel) * PANEL_ROWS + lane);
                let (lower, upper) = (panel.lower[lane], panel.upper[lane]);
                if upper >= lists.threshold(other) && counts(other) {
                    let mut list = lists.lock(other);
                    list.push(Candidate { lower, upper, position: positions[row] });
                    if list.prune() > most_candidates(lists.rank) {
                        list.abandon();
                    }
                }
            }
        }
        let mut list = lists.lock(row);
        for panel in survivors.iter() {
            list.add_candidates(panel, |slot| {
                counts(row_in(slot)).then(|| positions[row_in(slot)])
            });
        }
        if list.prune() > most_candidates(lists.rank) {
            list.abandon();
        }
    }
}
