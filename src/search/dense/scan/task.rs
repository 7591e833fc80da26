//! One task of a screen: some queries against some clusters.

use std::ops::Range;
use std::sync::PoisonError;
use std::sync::atomic::Ordering::Relaxed;

use super::cascade::{Cascade, Collector, ThreadScratch, lower_bound_share, with_scratch};
use super::exhaustive::offer_scores;
use super::screen::{Cluster, Screen};
use super::{QueryBlock, Shortlists};
use crate::Error;
use crate::kernel::cascade::pipeline::Pipeline;
use crate::kernel::cascade::{Query, Survivors, Target};
use crate::kernel::codes::{LEVEL_DIMS, Record};
use crate::search::dense::plan::most_rescored;
use crate::search::dense::storage::Slots;
use crate::search::dense::tuning::most_candidates;

pub enum Task {
    /// A cluster, for the queries to which it is among the nearest.
    FirstVisit(usize),
    /// Some queries, and a range of all clusters.
    Pass { queries: Range<usize>, range: Range<usize> },
}

/// What a query has learnt about the rows. Tasks copy it in and out, and it affects only speed.
#[derive(Clone, Copy, Default)]
pub struct QueryState {
    /// The levels that its tile should cover, or 0 before it has a threshold.
    depth: f32,
    /// The clusters that it has screened since its candidates were last rescored.
    clusters_screened: usize,
    /// When codes rule out too little, it backs off: it scores all rows of this many clusters.
    clusters_to_score: usize,
    /// That number at the last back-off, which the next one doubles.
    last_back_off: usize,
}

/// A task under way. It numbers its queries from 0.
struct Visitor<'a> {
    screen: &'a Screen<'a>,
    /// Their numbers in the block, ascending.
    queries: &'a [usize],
    states: Vec<QueryState>,
    is_first_visit: bool,
    /// The cluster that survivors come from.
    cluster: &'a Cluster<'a>,
    /// The rows of a cluster that can be rescored in the time that scoring all of them takes.
    most_rescored: usize,
    /// While tiles screen a cluster, the queries for which most of its rows survive. Scoring it for all of
    /// them together is quicker than rescoring the survivors of each.
    to_score: Option<Vec<usize>>,
    scored: usize,
}

impl Screen<'_> {
    pub fn visit_first(&self, cluster: usize) -> Result<(), Error> {
        self.visit(&self.clusters[cluster].first_visitors, &[cluster], true)
    }

    /// Screens `clusters` for those of `queries` that did not visit them first.
    pub fn visit_rest(&self, queries: &[usize], clusters: &[usize]) -> Result<(), Error> {
        let same_basis = |&a: &usize, &b: &usize| self.clusters[a].basis == self.clusters[b].basis;
        clusters.chunk_by(same_basis).try_for_each(|clusters| self.visit(queries, clusters, false))
    }

    /// Raises the threshold of `query` by exact scores, if its record leaves out some dimensions. Its
    /// estimates are then too low.
    pub fn rescore_likeliest(&self, query: usize) {
        let QueryBlock { scorer, queries, .. } = self.block;
        if self.records[0][query].levels.len() * LEVEL_DIMS < self.encoder.dim {
            self.lists.lock(query).rescore_likeliest(scorer, queries[query]);
        }
    }

    /// Screens `clusters`, which are in one basis.
    fn visit(
        &self,
        queries: &[usize],
        clusters: &[usize],
        is_first_visit: bool,
    ) -> Result<(), Error> {
        let state =
            |query: usize| self.states[query].lock().unwrap_or_else(PoisonError::into_inner);
        let (states, cluster) =
            (queries.iter().map(|&at| *state(at)).collect(), &self.clusters[clusters[0]]);
        let most_rescored =
            most_rescored(cluster.positions.len(), self.states.len(), self.encoder.dim);
        let mut visitor = Visitor {
            screen: self,
            queries,
            states,
            is_first_visit,
            cluster,
            most_rescored,
            to_score: None,
            scored: 0,
        };
        let (basis, records) = (self.bases[cluster.basis], &self.records[cluster.basis]);
        let levels_read = match *queries {
            [query] if basis.is_like_the_rows(records[query]) => {
                visitor.run_pipeline(records[query], clusters)?
            }
            _ => visitor.run_tiles(records, clusters)?,
        };
        queries.iter().zip(visitor.states).for_each(|(&query, new)| *state(query) = new);
        self.block.work.levels_read.fetch_add(levels_read, Relaxed);
        self.block.work.scored.fetch_add(visitor.scored, Relaxed);
        Ok(())
    }
}

impl<'a> Visitor<'a> {
    /// Returns the levels that it read.
    fn run_tiles(&mut self, records: &[Record], clusters: &[usize]) -> Result<usize, Error> {
        let (Screen { block, bases, encoder, .. }, queries) = (self.screen, self.queries);
        let depths = self.states.iter().map(|state| state.depth).collect();
        let (mut cascade, mut open) =
            (Cascade::new(*encoder, bases[self.cluster.basis], depths), Vec::new());
        for (at, &number) in clusters.iter().enumerate() {
            (block.job.poll)()?;
            let mut allowed = *self.start_cluster(number, &mut open)?;
            if open.is_empty() {
                continue;
            }
            self.cluster = &self.screen.clusters[number];
            allowed
                .remove_below(self.cluster.positions.count_below(block.first_position(queries[0])));
            let next = clusters.get(at + 1).map(|&next| self.screen.clusters[next].panels);
            let target = Target { panels: self.cluster.panels, allowed: allowed.masks(), next };
            self.to_score = Some(Vec::new());
            cascade.screen(target, &open, |query| records[queries[query]], self);
            let mut to_score = self.to_score.take().unwrap_or_default();
            to_score.sort_unstable();
            self.cluster.score(*block, &self.screen.lists, &to_score, &allowed)?;
        }
        self.states.iter_mut().zip(cascade.depths).for_each(|(state, depth)| state.depth = depth);
        Ok(cascade.levels_read)
    }

    /// Returns the levels that it read.
    fn run_pipeline(&mut self, record: Record, clusters: &[usize]) -> Result<usize, Error> {
        let (screen, mut open) = (self.screen, Vec::new());
        with_scratch(|ThreadScratch { sums, survivors, .. }| {
            let (query, share) =
                (Query::new(0, record, 0.0, 0), lower_bound_share(screen.encoder.dim));
            let mut pipeline = Pipeline::new(query, share, sums, survivors);
            for &number in clusters {
                let allowed = self.start_cluster(number, &mut open)?;
                if !open.is_empty() {
                    while !pipeline.has_room() {
                        self.advance(&mut pipeline, true);
                    }
                    let panels = screen.clusters[number].panels;
                    let target = Target { panels, allowed: allowed.masks(), next: None };
                    pipeline.start(number, target, allowed.panels());
                }
            }
            while !pipeline.is_empty() {
                self.advance(&mut pipeline, false);
            }
            Ok(pipeline.levels_read())
        })
    }

    fn advance(&mut self, pipeline: &mut Pipeline, more_will_start: bool) {
        pipeline.query = Query::new(0, pipeline.query.record, self.threshold(0), 0);
        if let Some(cluster) = self.screen.encoder.kernels.advance(pipeline, more_will_start) {
            self.cluster = &self.screen.clusters[cluster];
            self.collect(0, pipeline.survivors);
            self.screen.rescore_likeliest(self.queries[0]);
        }
    }

    /// Lists the queries that have to screen cluster `number`, and returns its allowed rows. Queries
    /// that have backed off score them here.
    fn start_cluster(&mut self, number: usize, open: &mut Vec<usize>) -> Result<&'a Slots, Error> {
        let (Screen { block, lists, .. }, cluster) = (self.screen, &self.screen.clusters[number]);
        let allowed = cluster.allowed(block.job.search, block.first_position(0));
        open.clear();
        if allowed.panels() == 0 {
            return Ok(allowed);
        }
        let done = if self.is_first_visit { &[][..] } else { &cluster.first_visitors };
        let mut done = &done[done.partition_point(|&query| query < self.queries[0])..];
        let (span, mut backed_off) = (cluster.positions.span(), Vec::new());
        for (at, (&query, state)) in self.queries.iter().zip(&mut self.states).enumerate() {
            if done.first() == Some(&query) {
                done = &done[1..];
            } else if state.clusters_to_score > 0 {
                state.clusters_to_score -= 1;
                backed_off.push(query);
            } else if lists.can_improve(*block, query, span.clone()) {
                state.clusters_screened += 1;
                open.push(at);
            }
        }
        cluster.score(*block, lists, &backed_off, allowed)?;
        Ok(allowed)
    }
}

impl Cluster<'_> {
    /// Offers each of the ascending `queries` its scores with the `allowed` rows.
    fn score(
        &self,
        block: QueryBlock,
        lists: &Shortlists,
        queries: &[usize],
        allowed: &Slots,
    ) -> Result<(), Error> {
        if queries.is_empty() {
            return Ok(());
        }
        let positions = Vec::from_iter(allowed.iter().map(|slot| self.positions.get(slot)));
        offer_scores(block, lists, queries, &positions).and_then(|()| (block.job.poll)())
    }
}

impl Collector for Visitor<'_> {
    #[inline]
    fn threshold(&self, query: usize) -> f32 {
        self.screen.lists.threshold(self.queries[query])
    }

    #[inline]
    fn rank(&self) -> usize {
        // The allowed rows include some that lie before a query.
        if self.screen.block.job.later_only { 0 } else { self.screen.lists.rank }
    }

    fn guess(&mut self, query: usize, threshold: f32) {
        self.screen.lists.lock(self.queries[query]).raise(threshold);
    }

    fn collect(&mut self, at: usize, survivors: &mut [Survivors]) {
        let (Screen { block, lists, .. }, query) = (self.screen, self.queries[at]);
        let (positions, first) = (self.cluster.positions, block.first_position(query));
        let count: usize = survivors.iter().map(|panel| panel.rows.count_ones() as usize).sum();
        if let Some(to_score) = &mut self.to_score
            && count > positions.len() / 2 + 4 * lists.rank
        {
            to_score.push(query);
            return self.states[at].note_rescored(count, self.most_rescored);
        }
        let mut list = lists.lock(query);
        for panel in survivors {
            list.add_candidates(panel, |slot| {
                Some(positions.get(slot)).filter(|&row| row >= first)
            });
        }
        if list.prune() > most_candidates(lists.rank) {
            let scored = list.rescore(block.scorer, block.queries[query]);
            self.scored += scored;
            self.states[at].note_rescored(scored, self.most_rescored);
        }
    }
}

impl QueryState {
    /// Takes note of `rows` that had to be rescored midway. `most` for each cluster are worth it.
    fn note_rescored(&mut self, rows: usize, most: usize) {
        if rows > most * std::mem::take(&mut self.clusters_screened) {
            self.last_back_off = (2 * self.last_back_off).clamp(1, 64);
            self.clusters_to_score = self.last_back_off / 2;
        } else {
            self.last_back_off /= 2;
        }
    }
}
