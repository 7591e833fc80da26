//! One query's candidates: rows known only by bounds on their scores.
//!
//! The lower bounds raise the threshold as the scan goes on, and most candidates fall under it
//! before anything has been spent on their exact scores.

use wide::f32x16;

use super::Scorer;
use crate::kernel::cascade::Survivors;
use crate::kernel::codes::{PANEL_ROWS, set_bits};
use crate::kernel::ordered::kth_greatest;
use crate::search::best::Best;
use crate::{Error, Hit, Search, memory};

#[derive(Clone, Copy)]
pub struct Candidate {
    /// Almost surely at most its score.
    pub lower: f32,
    /// At least its score.
    pub upper: f32,
    pub position: usize,
}

pub struct Shortlist {
    pub best: Best,
    candidates: Vec<Candidate>,
    /// The rank of the lower bound that sets the threshold: k, or 0 if none does.
    rank: usize,
    /// The greatest lower bounds so far: up to a quarter as many again as `rank`.
    lowers: Vec<f32>,
    /// The one at that rank when they were last counted.
    kth_lower: f32,
    /// The highest threshold that came from lower bounds, and so has to be checked.
    guess: f32,
    /// The number of candidates at which they are next pruned.
    prune_at: usize,
}

impl Shortlist {
    pub fn new(search: &Search, rank: usize) -> Self {
        Self {
            best: Best::new(search.k, search.threshold),
            candidates: Vec::new(),
            rank,
            lowers: Vec::new(),
            kth_lower: f32::NEG_INFINITY,
            guess: f32::NEG_INFINITY,
            prune_at: 2 * rank + 32,
        }
    }

    #[inline]
    pub fn threshold(&self) -> f32 {
        self.best.threshold()
    }

    /// Raises the threshold to one that is not proven.
    #[inline]
    pub fn raise(&mut self, guess: f32) {
        if guess > self.threshold() {
            self.guess = guess;
            self.best.raise(guess);
        }
    }

    /// Gives up on the query: nothing passes its threshold from here on, and it ends without hits.
    pub fn abandon(&mut self) {
        (self.guess, self.best) = (f32::INFINITY, Best::new(0, f32::INFINITY));
        (self.candidates, self.lowers) = Default::default();
    }

    /// Adds the survivors of one panel that still reach the threshold. `position_of` finds the row in a
    /// slot, unless it does not count.
    #[inline]
    pub fn add_candidates(
        &mut self,
        panel: &Survivors,
        position_of: impl Fn(usize) -> Option<usize>,
    ) {
        let threshold = self.threshold();
        let reaching = f32x16::from(panel.upper).simd_ge(f32x16::splat(threshold)).to_bitmask();
        for row in set_bits(panel.rows & reaching as u16) {
            if let Some(position) = position_of(usize::from(panel.panel) * PANEL_ROWS + row) {
                self.push(Candidate { lower: panel.lower[row], upper: panel.upper[row], position });
            }
        }
    }

    #[inline]
    pub fn push(&mut self, candidate: Candidate) {
        if let Err(error) = memory::push(&mut self.candidates, candidate, 16) {
            return self.best.fail(error);
        }
        if candidate.lower > self.kth_lower && self.rank > 0 {
            self.count_lower(candidate.lower);
        }
    }

    fn count_lower(&mut self, lower: f32) {
        if let Err(error) = memory::push(&mut self.lowers, lower, self.rank.min(256) * 2) {
            return self.best.fail(error);
        }
        if self.lowers.len() > self.rank + self.rank / 4 {
            self.select_lowers();
        }
    }

    /// Raises the threshold as far as the lower bounds allow.
    fn select_lowers(&mut self) {
        if (1..=self.lowers.len()).contains(&self.rank) {
            self.kth_lower = kth_greatest(&mut self.lowers, self.rank);
            self.lowers.truncate(self.rank);
            self.raise(self.kth_lower);
        }
    }

    /// If the candidates have piled up, drops those under the threshold and returns how many are left.
    /// Otherwise it returns 0.
    #[inline]
    pub fn prune(&mut self) -> usize {
        if self.candidates.len() < self.prune_at {
            return 0;
        }
        self.select_lowers();
        self.drop_beaten(0);
        self.prune_at = 2 * self.candidates.len().max(self.rank) + 32;
        self.candidates.shrink_to(2 * self.prune_at);
        self.candidates.len()
    }

    /// Once it has been rescored, its hits, unless too few of them reach the guess.
    pub fn take_hits(&mut self) -> Result<Option<Vec<Hit>>, Error> {
        (self.candidates, self.lowers) = Default::default();
        let hits = std::mem::replace(&mut self.best, Best::new(0, f32::INFINITY)).finish()?;
        let held = || hits.get(self.rank - 1).is_some_and(|last| last.score >= self.guess);
        Ok((self.guess == f32::NEG_INFINITY || held()).then_some(hits))
    }

    /// Drops the first `scored` candidates, and those under the threshold.
    fn drop_beaten(&mut self, scored: usize) {
        let (threshold, mut kept) = (self.threshold(), 0);
        // Without a branch, which would be mispredicted half the time.
        for at in scored..self.candidates.len() {
            let candidate = self.candidates[at];
            self.candidates[kept] = candidate;
            kept += usize::from(candidate.upper >= threshold);
        }
        self.candidates.truncate(kept);
    }

    /// Scores the candidates whose lower bounds set the threshold, and returns how many. Their exact
    /// scores rule out more of the rest.
    pub fn rescore_likeliest(&mut self, scorer: Scorer, query: &[f32]) -> usize {
        if self.candidates.is_empty() {
            return 0;
        }
        self.select_lowers();
        self.drop_beaten(0);
        let (kth, mut likeliest) = (self.kth_lower, 0);
        for at in 0..self.candidates.len() {
            let likely = self.candidates[at].lower >= kth;
            self.candidates.swap(likeliest, at);
            likeliest += usize::from(likely);
        }
        scorer.rescore(query, &self.candidates[..likeliest], &mut self.best);
        self.best.tighten();
        self.drop_beaten(likeliest);
        likeliest
    }

    /// Scores all candidates that can still be hits, and returns how many.
    pub fn rescore(&mut self, scorer: Scorer, query: &[f32]) -> usize {
        let scored = self.rescore_likeliest(scorer, query) + self.candidates.len();
        scorer.rescore(query, &self.candidates, &mut self.best);
        self.candidates.clear();
        self.prune_at = 2 * self.rank + 32;
        self.candidates.shrink_to(2 * self.prune_at);
        scored
    }
}
