//! One query's candidates: rows known only by bounds on their scores.
//!
//! The lower bounds raise the threshold as the scan goes on, and most candidates fall under it
//! before anything has been spent on their exact scores.

use wide::f32x16;

use super::guess::Guessing;
use crate::kernel::cascade::Survivors;
use crate::kernel::codes::{PANEL_ROWS, bits};
use crate::kernel::ordered::kth_greatest;
use crate::search::best::Best;
use crate::search::dense::storage::MAX_SLOTS;
use crate::{Error, Hit, Search, memory};

#[derive(Clone, Copy)]
pub struct Candidate {
    /// Almost surely at most its score.
    pub lower: f32,
    /// At least its score.
    pub upper: f32,
    pub position: usize,
}

/// Offers the exact score of each candidate to `Best`.
pub trait Rescore: FnMut(&[Candidate], &mut Best) {}

impl<F: FnMut(&[Candidate], &mut Best)> Rescore for F {}

pub struct Shortlist {
    pub best: Best,
    candidates: Vec<Candidate>,
    /// The rank of the lower bound that sets the threshold: k, or 0 if none does.
    pub rank: usize,
    /// The greatest lower bounds so far: up to a quarter as many again as `rank`.
    lowers: Vec<f32>,
    /// The one at that rank when they were last counted.
    kth_lower: f32,
    /// The highest threshold that came from lower bounds, and so has to be checked.
    guess: f32,
    /// The number of candidates at which they are next pruned.
    due: usize,
}

impl Shortlist {
    /// For a search of `rows` rows.
    pub fn new(search: &Search, rows: usize, guessing: Guessing) -> Self {
        let rank = if search.k < rows && guessing != Guessing::Never { search.k } else { 0 };
        Self {
            best: Best::new(search.k, search.threshold),
            candidates: Vec::new(),
            rank,
            lowers: Vec::new(),
            kth_lower: f32::NEG_INFINITY,
            guess: f32::NEG_INFINITY,
            due: 2 * rank + 32,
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

    /// Counts the lower bounds of `other`, which has seen other rows than this list will.
    pub fn learn_from(&mut self, other: &Self) {
        self.raise(other.threshold());
        self.lowers.extend(&other.lowers);
        self.select_lowers();
    }

    /// Raises the threshold to the lower bound at `rank`, which may be less than k.
    pub fn guess_from_rank(&mut self, rank: usize) {
        if rank <= self.lowers.len().min(self.rank) {
            let lower = kth_greatest(&mut self.lowers, rank);
            self.raise(lower);
        }
    }

    /// Adds the survivors of one panel that still reach the threshold. `position_of` finds the row in a
    /// column. Returns how many have bounds on both sides of it.
    #[inline]
    pub fn add_candidates(
        &mut self,
        panel: &Survivors,
        position_of: impl Fn(usize) -> usize,
    ) -> usize {
        let threshold = self.threshold();
        let reaching = f32x16::from(panel.upper).simd_ge(f32x16::splat(threshold)).to_bitmask();
        let mut doubtful = 0;
        for row in bits(panel.rows & reaching as u16) {
            let position = position_of(usize::from(panel.panel) * PANEL_ROWS + row);
            doubtful += usize::from(panel.lower[row] < threshold);
            self.push(Candidate { lower: panel.lower[row], upper: panel.upper[row], position });
        }
        doubtful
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
        if self.rank == 1 {
            self.kth_lower = lower;
            return self.raise(lower);
        }
        if let Err(error) = memory::push(&mut self.lowers, lower, self.rank.min(256) * 2) {
            return self.best.fail(error);
        }
        if self.lowers.len() > self.rank + self.rank / 4 {
            self.select_lowers();
        }
    }

    /// Raises the threshold as far as the lower bounds allow.
    pub fn select_lowers(&mut self) {
        if (1..=self.lowers.len()).contains(&self.rank) {
            self.kth_lower = kth_greatest(&mut self.lowers, self.rank);
            self.lowers.truncate(self.rank);
            self.raise(self.kth_lower);
        }
    }

    /// Whether rescoring costs no more than a segment's rows do. It goes through k hits each time.
    pub fn is_short(&self) -> bool {
        self.rank <= MAX_SLOTS
    }

    /// If the candidates have piled up, drops those under the threshold. Returns whether too many
    /// are left, because their bounds cannot tell them apart.
    #[inline]
    pub fn prune(&mut self) -> bool {
        if self.candidates.len() < self.due {
            return false;
        }
        self.select_lowers();
        self.drop_beaten(0);
        let k = self.rank;
        self.due = 2 * self.candidates.len().max(k) + 32;
        self.candidates.len() > 4 * k + 16 * k.min(64) + 16
    }

    /// Once it has been rescored for good, saves `next`, which has no candidates yet, from allocating.
    pub fn pass_memory_to(&mut self, next: &mut Self) {
        if next.candidates.is_empty() && next.lowers.is_empty() {
            self.lowers.clear();
            std::mem::swap(&mut self.lowers, &mut next.lowers);
            std::mem::swap(&mut self.candidates, &mut next.candidates);
        }
    }

    /// Once it has been rescored, the hits, and the guess that k of all the query's hits have to reach.
    pub fn finish(self) -> Result<(Vec<Hit>, f32), Error> {
        Ok((self.best.finish()?, self.guess))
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

    /// Scores the candidates, and returns how many. Those whose lower bounds set the threshold go
    /// first, and their exact scores rule out more of the rest.
    pub fn rescore(&mut self, mut rescore: impl Rescore) -> usize {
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
        rescore(&self.candidates[..likeliest], &mut self.best);
        if likeliest < self.candidates.len() {
            self.best.tighten();
        }
        self.drop_beaten(likeliest);
        rescore(&self.candidates, &mut self.best);
        let scored = likeliest + self.candidates.len();
        self.candidates.clear();
        self.due = 2 * self.rank + 32;
        scored
    }
}
