//! One query's candidates: rows known only by bounds on their scores.
//!
//! The lower bounds raise the bar as the scan goes on, and most candidates fall under it before
//! anything has been spent on their exact scores.

use wide::{f32x4, f32x16};

use super::slots::MAX_SLOTS;
use crate::kernel::screen::PANEL_ROWS;
use crate::search::best::{Best, ordered, unordered};
use crate::{Error, memory};
use crate::{Hit, Search};

/// Where a row lies in an index.
#[derive(Clone, Copy)]
pub struct Place {
    pub segment: u32,
    pub slot: u16,
}

#[derive(Clone, Copy)]
pub struct Candidate {
    pub lower: f32,
    pub upper: f32,
    pub place: Place,
}

/// Offers the exact score of each candidate to `Best`.
pub trait Rescore: FnMut(&[Candidate], &mut Best) {}

impl<F: FnMut(&[Candidate], &mut Best)> Rescore for F {}

pub struct Shortlist {
    pub best: Best,
    candidates: Vec<Candidate>,
    /// The rank of the row that sets the bar: k, or less while guessing, or 0 if there are too few
    /// rows for a k-th score to raise it.
    rank: usize,
    /// The greatest lower bounds so far, as `ordered` gives them: up to half as many again as `rank`.
    lowers: Vec<i32>,
    /// The one at that rank when they were last counted.
    kth_lower: f32,
    /// The number of candidates at which they are next thinned out.
    due: usize,
}

impl Shortlist {
    /// For a search of `rows` rows.
    pub fn new(search: &Search, rows: usize) -> Self {
        let rank = if search.k < rows { search.k } else { 0 };
        Self {
            best: Best::new(search.k, search.threshold),
            candidates: Vec::new(),
            rank,
            lowers: Vec::new(),
            kth_lower: f32::NEG_INFINITY,
            due: 2 * rank + 32,
        }
    }

    /// Raises the bar as far as the present rank allows, and lets `rank` set it from here on.
    pub fn set_rank(&mut self, rank: usize) {
        if self.rank > 0 {
            self.select_lowers();
            self.rank = rank;
        }
    }

    #[inline]
    pub fn bar(&self) -> f32 {
        self.best.threshold()
    }

    #[inline]
    pub fn push(&mut self, candidate: Candidate) {
        if candidate.upper < self.bar() {
            return;
        }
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
            return self.best.raise(lower);
        }
        if let Err(error) = memory::push(&mut self.lowers, ordered(lower), self.rank.min(256) * 2) {
            return self.best.fail(error);
        }
        if self.lowers.len() > self.rank + self.rank / 2 {
            self.select_lowers();
        }
    }

    fn select_lowers(&mut self) {
        if (1..=self.lowers.len()).contains(&self.rank) {
            self.kth_lower =
                unordered(*self.lowers.select_nth_unstable_by_key(self.rank - 1, |lower| !lower).1);
            self.lowers.truncate(self.rank);
            self.best.raise(self.kth_lower);
        }
    }

    /// Whether it is still waiting for its first `k` rows, so that every row would be a candidate.
    pub fn is_cold(&self) -> bool {
        self.rank > 0 && self.bar() < -1.0
    }

    /// Raises the bar from the bounds of rows that are about to be pushed, far more cheaply than
    /// pushing them would. They are dealt into about 2k groups, and each group's best counts.
    #[inline]
    pub fn warm_up(
        &mut self,
        lowers: impl ExactSizeIterator<Item = [f32; PANEL_ROWS]>,
        bests: &mut Vec<[f32; PANEL_ROWS]>,
    ) {
        let k = self.rank;
        if k > lowers.len() * PANEL_ROWS {
            return;
        }
        if k == 1 {
            let best = lowers.fold(f32x16::splat(f32::NEG_INFINITY), |best, lowers| {
                best.fast_max(lowers.into())
            });
            let [a, b, c, d]: [f32x4; 4] = bytemuck::cast(best);
            let [a, b, c, d] = a.fast_max(b).fast_max(c.fast_max(d)).to_array();
            return self.best.raise(a.max(b).max(c.max(d)));
        }
        bests.clear();
        bests.resize((2 * k).div_ceil(PANEL_ROWS), [f32::NEG_INFINITY; PANEL_ROWS]);
        for (lowers, group) in lowers.zip((0..bests.len()).cycle()) {
            bests[group] = f32x16::from(bests[group]).fast_max(lowers.into()).to_array();
        }
        let bests = bests.as_flattened_mut();
        self.best.raise(*bests.select_nth_unstable_by_key(k - 1, |&lower| !ordered(lower)).1);
    }

    /// Whether settling costs no more than a segment's rows do. It goes through k hits each time.
    pub fn is_short(&self) -> bool {
        self.rank <= MAX_SLOTS
    }

    /// Whether the candidates have piled up.
    #[inline]
    pub fn is_due(&self) -> bool {
        self.candidates.len() >= self.due
    }

    /// Thins the candidates out. Returns how many had to be scored because their bounds could not
    /// tell them apart.
    pub fn tidy(&mut self, rescore: impl Rescore) -> usize {
        self.select_lowers();
        self.drop_beaten(0);
        let k = self.rank;
        let crowded = self.candidates.len() > 4 * k + 16 * k.min(64) + 16;
        let scored = if crowded { self.settle(rescore) } else { 0 };
        self.due = 2 * self.candidates.len().max(k) + 32;
        scored
    }

    /// Once settled for good, saves `next`, which has no candidates yet, from allocating.
    pub fn pass_memory_to(&mut self, next: &mut Self) {
        self.lowers.clear();
        std::mem::swap(&mut self.lowers, &mut next.lowers);
        std::mem::swap(&mut self.candidates, &mut next.candidates);
    }

    pub fn finish(mut self, rescore: impl Rescore) -> Result<Vec<Hit>, Error> {
        if !self.candidates.is_empty() {
            self.settle(rescore);
        }
        self.best.finish()
    }

    /// Drops the first `scored` candidates, and those under the bar.
    fn drop_beaten(&mut self, scored: usize) {
        let (bar, mut kept) = (self.bar(), 0);
        // Without a branch, which would be mispredicted half the time.
        for place in scored..self.candidates.len() {
            let candidate = self.candidates[place];
            self.candidates[kept] = candidate;
            kept += usize::from(candidate.upper >= bar);
        }
        self.candidates.truncate(kept);
    }

    /// Scores the candidates, and returns how many. Those whose lower bounds set the bar go first,
    /// and their exact scores rule out more of the rest.
    pub fn settle(&mut self, mut rescore: impl Rescore) -> usize {
        self.select_lowers();
        self.drop_beaten(0);
        let (kth, mut likeliest) = (self.kth_lower, 0);
        for place in 0..self.candidates.len() {
            let likely = self.candidates[place].lower >= kth;
            self.candidates.swap(likeliest, place);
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
        scored
    }
}
