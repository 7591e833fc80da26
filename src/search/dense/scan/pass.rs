//! One thread's pass of a block of queries over segments.
//!
//! Each segment goes to the first stage that suits it and has been paying. The choice affects only
//! the time taken.

use super::Work;
use super::block::Block;
use super::guess::Guessing;
use super::shortlists::Shortlists;
use super::stages::{self, Stage, Visit};
use crate::{Element, Error, Hit};

pub struct Pass<'a, T> {
    shortlists: Shortlists<'a, T>,
    stages: Vec<(Box<dyn Stage<'a, T> + 'a>, Backoff)>,
    guessing: Guessing,
    /// The segments that this pass has visited, and those of the whole scan.
    visited: usize,
    segments: usize,
    /// The queries for which the present segment could hold a hit.
    open: Vec<usize>,
}

/// What a pass found.
pub struct Found {
    pub hits: Vec<Vec<Hit>>,
    pub guesses: Vec<f32>,
    pub work: Work,
}

impl<'a, T: Element> Pass<'a, T> {
    pub fn new(block: &'a Block<'a, T>, guessing: Guessing, segments: usize) -> Self {
        let stages = stages::for_block(block).map(|stage| (stage, Backoff::default())).collect();
        let (shortlists, open) = (Shortlists::new(block, guessing), Vec::new());
        Self { shortlists, stages, guessing, visited: 0, segments, open }
    }

    /// Searches segment `number`. The one after it will probably be `next`.
    pub fn visit(&mut self, number: usize, next: Option<usize>) -> Result<(), Error> {
        let (block, shortlists) = (self.shortlists.block, &mut self.shortlists);
        let segment = &block.index.segments[number];
        let (first, last) = segment.rows().span().into_inner();
        self.visited += 1;
        self.open.clear();
        self.open.extend((0..block.queries.len()).filter(|&query| {
            block.first_position(query) <= last && shortlists.is_open(query, first)
        }));
        if self.open.is_empty() {
            return Ok(());
        }

        let (allowed, next) =
            (block.allowed(segment), next.map(|next| &block.index.segments[next]));
        let visit =
            Visit { number, segment, next, allowed, rows: allowed.len(), queries: &self.open };
        let mut suitable = self.stages.iter_mut().filter(|(stage, _)| stage.suits(&visit));
        let (stage, backoff) = suitable
            .find_map(|(stage, backoff)| backoff.is_due().then_some((stage, backoff)))
            .expect("the last stage suits every segment, and never rests");
        let scored_before = shortlists.scored;
        shortlists.doubtful = 0;
        stage.run(&visit, shortlists)?;
        // Rows that many queries want are best scored together, each fetched once. Early on,
        // though, the thresholds are still rising fast enough to rule them out for nothing.
        let is_late = 12 * self.visited >= self.segments.max(13);
        if is_late && shortlists.doubtful > visit.rows * (visit.queries.len() / 16).max(4) {
            shortlists.rescore_all();
        }
        backoff.record(stage.worth(&visit), shortlists.scored - scored_before);

        if let Some(rank) =
            self.guessing.sample_rank(block.job.search.k, self.visited, self.segments)
        {
            shortlists.lists.iter_mut().for_each(|list| list.guess_from_rank(rank));
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<Found, Error> {
        let (hits, guesses) = self.shortlists.finish()?;
        let levels_read = self.stages.iter().map(|(stage, _)| stage.levels_read()).sum();
        let work = Work { scored: self.shortlists.scored, levels_read, retried: 0 };
        Ok(Found { hits, guesses, work })
    }
}

/// Whether a stage is paying. After each failure it skips four times as many segments as after the
/// last, until it has paid for a good while.
#[derive(Default)]
struct Backoff {
    failures: u32,
    successes: u32,
    segments_to_skip: u32,
    /// The exact scores that recent segments have saved. Costs come in bursts, so one segment proves
    /// little.
    credit: usize,
}

impl Backoff {
    fn is_due(&mut self) -> bool {
        let is_due = self.segments_to_skip == 0;
        self.segments_to_skip = self.segments_to_skip.saturating_sub(1);
        is_due
    }

    fn record(&mut self, worth: usize, scored: usize) {
        match (self.credit + worth).checked_sub(scored) {
            Some(credit) => {
                self.credit = credit.min(self.credit.max(32 * worth));
                self.successes = self.successes.saturating_add(1);
            }
            None => {
                let failures = if self.successes < 16 { (self.failures + 1).min(4) } else { 1 };
                *self =
                    Self { failures, segments_to_skip: 4u32.pow(failures) - 1, ..Self::default() };
            }
        }
    }
}
