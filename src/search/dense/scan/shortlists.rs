//! What one thread has found so far for a block of queries.

use super::block::Block;
use super::guess::Guessing;
use super::shortlist::Shortlist;
use crate::kernel::cascade::Survivors;
use crate::kernel::codes::PANEL_ROWS;
use crate::search::dense::screening::Collector;
use crate::search::dense::storage::Numbers;
use crate::{Element, Error, Hit};

/// A shortlist for each query of a block.
pub struct Shortlists<'a, T> {
    pub block: &'a Block<'a, T>,
    pub lists: Vec<Shortlist>,
    /// The rows that have been scored.
    pub scored: usize,
    /// The candidates whose bounds lay on both sides of the threshold.
    pub doubtful: usize,
}

/// Puts the survivors among some rows of one part on the shortlists.
pub struct PartCollector<'c, 'a, T> {
    pub shortlists: &'c mut Shortlists<'a, T>,
    pub positions: &'c Numbers,
    /// The slot in each column of the panels, unless column and slot are the same.
    pub slots: Option<&'c [u16]>,
}

impl<'a, T: Element> Shortlists<'a, T> {
    pub fn new(block: &'a Block<'a, T>, guessing: Guessing) -> Self {
        let list = |_| Shortlist::new(block.job.search, block.index.len(), guessing);
        let lists = block.queries.iter().map(list).collect();
        Self { block, lists, scored: 0, doubtful: 0 }
    }

    /// Whether a row at `position` or later could still be a hit of `query`.
    #[inline]
    pub fn is_open(&self, query: usize, position: usize) -> bool {
        let ceiling = self.block.ceilings[query];
        ceiling == f32::INFINITY || self.lists[query].best.accepts(position, ceiling)
    }

    /// Scores the candidates of every query now, unless k is large.
    pub fn rescore_all(&mut self) {
        for query in 0..self.lists.len() {
            if self.lists[query].is_short() {
                self.rescore(query);
                self.lists[query].best.tighten();
            }
        }
    }

    fn rescore(&mut self, query: usize) {
        let (block, values) = (self.block, self.block.queries[query]);
        self.scored += self.lists[query]
            .rescore(|rows, best| block.scorer().rescore(block.index, values, rows, best));
    }

    /// Each query's hits, and its guess.
    pub fn finish(&mut self) -> Result<(Vec<Vec<Hit>>, Vec<f32>), Error> {
        (0..self.lists.len()).for_each(|query| self.rescore(query));
        self.lists.drain(..).map(Shortlist::finish).collect()
    }
}

impl<T: Element> Collector for PartCollector<'_, '_, T> {
    #[inline]
    fn threshold(&self, query: usize) -> f32 {
        self.shortlists.lists[query].threshold()
    }

    #[inline]
    fn rank(&self, query: usize) -> usize {
        let all_count = self.shortlists.block.first_position(query) <= self.positions.get(0);
        if all_count { self.shortlists.lists[query].rank } else { 0 }
    }

    fn guess(&mut self, query: usize, threshold: f32) {
        self.shortlists.lists[query].raise(threshold);
    }

    fn collect(&mut self, query: usize, survivors: &mut [Survivors]) {
        let Self { ref mut shortlists, positions, slots } = *self;
        let block = shortlists.block;
        let slot_of = |column: usize| slots.map_or(column, |slots| slots[column].into());

        if let first_slot @ 1.. = positions.count_below(block.first_position(query)) {
            let columns_before =
                |slots: &[u16]| slots.partition_point(|&s| usize::from(s) < first_slot);
            let first_column = slots.map_or(first_slot, columns_before);
            for panel in survivors.iter_mut() {
                let skipped = first_column.saturating_sub(usize::from(panel.panel) * PANEL_ROWS);
                panel.rows &= u16::MAX.unbounded_shl(skipped as u32);
            }
        }
        for panel in survivors.iter() {
            let list = &mut shortlists.lists[query];
            shortlists.doubtful +=
                list.add_candidates(panel, |column| positions.get(slot_of(column)));
            if list.prune() {
                shortlists.rescore(query);
                shortlists.lists[query].best.tighten();
                let position = positions.get(slot_of(usize::from(panel.panel) * PANEL_ROWS));
                if !shortlists.is_open(query, position) {
                    break;
                }
            }
        }
        // With nothing more to come, the query is rescored while it is in the cache.
        if block.index.segments.len() == 1 {
            shortlists.rescore(query);
            if let [list, next, ..] = &mut shortlists.lists[query..] {
                list.pass_memory_to(next);
            }
        }
    }
}
