//! One thread's pass of a block of queries over parts.
//!
//! Each part goes to the first stage that suits it and has been paying. The choice affects only
//! the time taken.

use std::ops::Range;

use super::Work;
use super::block::Block;
use super::guess::Guessing;
use super::part::Part;
use super::shortlist::Shortlist;
use super::shortlists::Shortlists;
use super::stages::{self, Rotated, Stage, Visit};
use crate::search::dense::screening::Encoder;
use crate::{Element, Error, Hit};

pub struct Pass<'a, T> {
    shortlists: Shortlists<'a, T>,
    stages: Vec<(Box<dyn Stage<'a, T> + 'a>, Backoff)>,
    guessing: Guessing,
    /// The parts that this pass has visited, and those of the whole scan.
    visited: usize,
    parts: usize,
    /// The queries for which the present part could hold a hit.
    open: Vec<usize>,
}

/// What a pass found.
pub struct Found {
    pub hits: Vec<Vec<Hit>>,
    pub guesses: Vec<f32>,
    pub work: Work,
}

impl<'a, T: Element> Pass<'a, T> {
    /// A pass over some of this many `parts`.
    pub fn new(
        block: &'a Block<'a, T>,
        encoder: Option<Encoder>,
        rotated: Option<&'a Rotated<'a>>,
        guessing: Guessing,
        parts: usize,
    ) -> Self {
        let stages = stages::for_block(block, encoder, rotated)
            .map(|stage| (stage, Backoff::default()))
            .collect();
        let shortlists = Shortlists::new(block, guessing);
        Self { shortlists, stages, guessing, visited: 0, parts, open: Vec::new() }
    }

    /// Takes over the thresholds of these `queries` from `other`, which alone has searched for them.
    pub fn learn_from(&mut self, other: &Self, queries: Range<usize>) {
        queries.for_each(|query| {
            self.shortlists.lists[query].learn_from(&other.shortlists.lists[query])
        });
    }

    /// Searches `part` for these ascending `queries`. The part after it will probably be `next`.
    pub fn visit(
        &mut self,
        part: &'a Part<'a, T>,
        next: Option<&'a Part<'a, T>>,
        queries: impl Iterator<Item = usize>,
        closeness: &[f32],
    ) -> Result<(), Error> {
        let (block, shortlists) = (self.shortlists.block, &mut self.shortlists);
        let (first, last) = (part.positions.get(0), part.positions.get(part.positions.len() - 1));
        self.visited += 1;
        self.open.clear();
        self.open.extend(queries.filter(|&query| {
            block.first_position(query) <= last && shortlists.is_open(query, first)
        }));
        if self.open.is_empty() {
            return Ok(());
        }

        let mut allowed = part.slots;
        if let Some(filter) = block.job.search.filter {
            allowed.retain(|slot| filter(part.positions.get(slot)));
        }
        if allowed.is_empty() {
            return Ok(());
        }
        let visit =
            Visit { part, next, allowed, rows: allowed.len(), queries: &self.open, closeness };
        let mut suitable = self.stages.iter_mut().filter(|(stage, _)| stage.suits(&visit));
        let (stage, backoff) = suitable
            .find_map(|(stage, backoff)| backoff.is_due().then_some((stage, backoff)))
            .expect("the last stage suits every part, and is never skipped");
        let scored_before = shortlists.scored;
        shortlists.doubtful = 0;
        stage.run(&visit, shortlists)?;
        // Rows that many queries want are best scored together, each fetched once. Early on,
        // though, the thresholds are still rising fast enough to rule them out for nothing.
        let is_late = 12 * self.visited >= self.parts.max(13);
        if is_late && shortlists.doubtful > visit.rows * (block.queries.len() / 16).max(4) {
            shortlists.rescore_all();
        }
        backoff.record(stage.worth(&visit), shortlists.scored - scored_before);

        if let Some(rank) = self.guessing.sample_rank(block.job.search.k, self.visited, self.parts)
        {
            shortlists.lists.iter_mut().for_each(|list| list.guess_from_rank(rank));
        }
        Ok(())
    }

    /// Starts on the parts that are not near to its queries.
    pub fn restart(&mut self) {
        self.visited = 0;
        for (stage, backoff) in &mut self.stages {
            stage.restart();
            *backoff = Backoff::default();
        }
        self.shortlists.lists.iter_mut().for_each(Shortlist::select_lowers);
    }

    pub fn finish(mut self) -> Result<Found, Error> {
        let (hits, guesses) = self.shortlists.finish()?;
        let levels_read = self.stages.iter().map(|(stage, _)| stage.levels_read()).sum();
        let work = Work { scored: self.shortlists.scored, levels_read, retried: 0 };
        Ok(Found { hits, guesses, work })
    }
}

/// Whether a stage is paying. After each failure it skips four times as many parts as after the
/// last, until it has paid for a good while.
#[derive(Default)]
struct Backoff {
    failures: u32,
    successes: u32,
    parts_to_skip: u32,
    /// The exact scores that recent parts have saved. Costs come in bursts, so one part proves
    /// little.
    credit: usize,
}

impl Backoff {
    fn is_due(&mut self) -> bool {
        let is_due = self.parts_to_skip == 0;
        self.parts_to_skip = self.parts_to_skip.saturating_sub(1);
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
                *self = Self { failures, parts_to_skip: 4u32.pow(failures) - 1, ..Self::default() };
            }
        }
    }
}
