//! The search of one segment for one query.
//!
//! Scale the query `q` and a row `x` to length 1, and split the query's columns into those whose
//! lists are walked and those whose lists are skipped. By Cauchy-Schwarz the skipped columns add at
//! most `|q skipped| |x skipped|` to the cosine, or take as much away. So a row's partial sum
//! brackets its score, and only rows whose bracket reaches the threshold are scored. `docs/sparse.md` has
//! the allowance for rounding.

use super::inverted::{Inverted, NORM_STEP};
use super::leaders::Leaders;
use super::scope::Scope;
use super::sums::Sums;
use super::terms::{self, Term};
use crate::Error;
use crate::search::best::{Best, ordered};
use crate::sparse::query::Query;
use crate::sparse::{Rows, Vector};

/// A sample walks at most one in this many of the postings that would be walked without it.
const SAMPLE: usize = 24;

/// The rows whose cache misses are overlapped before they are scored.
const BATCH: usize = 16;

/// Memory that a thread reuses from one query to the next.
#[derive(Default)]
pub(super) struct Scratch<'a> {
    query: Query<'a>,
    terms: Vec<Term<'a>>,
    candidates: Vec<Candidate>,
    leaders: Leaders,
}

/// A row that may be a hit, and has not been scored.
#[derive(Clone, Copy)]
struct Candidate {
    slot: usize,
    /// Over the terms that were walked.
    sum: f32,
    /// The most that the sum over all terms can be.
    upper_bound: f32,
}

/// Offers `best` every row in `scope`, from slot `from` on, that could be a hit.
pub(super) fn search<'a>(
    vector: Vector<'a>,
    scope: &Scope<'a>,
    from: usize,
    best: &mut Best,
    scratch: &mut Scratch<'a>,
) -> Result<(), Error> {
    let (rows, k) = (scope.segment.rows(), scope.search.k);
    if from == rows.len() || best.threshold() > 1.0 {
        return Ok(());
    }
    let Scratch { query, terms, candidates, leaders } = scratch;
    query.set(vector, rows.dim)?;
    let slack = (vector.len() + 16) as f32 * f32::EPSILON;
    let score_cost = 40 + 3 * rows.entries() / rows.len();
    let field = Field { scope, rows, from };
    let mut pass = Pass { field, k, query, best, candidates, leaders, slack, score_cost };
    let Some(inverted) = scope.segment.inverted() else {
        pass.score_allowed(from..rows.len());
        return Ok(());
    };
    terms::look_up(query, inverted, terms)?;
    match scope.slots() {
        Some(slots) if slots.len().saturating_sub(k) <= terms::cost(terms) / score_cost => {
            pass.score_allowed(slots.iter().map(|&slot| slot.into()));
        }
        _ => pass.prune(terms, inverted),
    }
    Ok(())
}

/// The rows that one query looks at.
#[derive(Clone, Copy)]
struct Field<'a> {
    scope: &'a Scope<'a>,
    rows: Rows<'a>,
    from: usize,
}

impl Field<'_> {
    #[inline]
    fn allows(&self, slot: usize) -> bool {
        slot >= self.from && self.scope.allows(slot)
    }

    #[inline]
    fn position(&self, slot: usize) -> usize {
        self.scope.segment.position(slot)
    }
}

struct Pass<'a> {
    field: Field<'a>,
    k: usize,
    query: &'a Query<'a>,
    best: &'a mut Best,
    candidates: &'a mut Vec<Candidate>,
    leaders: &'a mut Leaders,
    /// More than rounding can put between a bracket and a score.
    slack: f32,
    /// About how many postings can be walked in the time that scoring one row takes.
    score_cost: usize,
}

impl Pass<'_> {
    fn prune(&mut self, terms: &[Term], inverted: &Inverted) {
        let budget = terms::cost(&terms[..self.cut(terms)]) / SAMPLE;
        if budget > self.k.saturating_mul(self.score_cost) / 2 {
            self.sample(&terms[..terms.partition_point(|term| term.cost <= budget)]);
        }
        let (walked, skipped) = terms.split_at(self.cut(terms));
        self.shortlist(walked, skipped, inverted);
        self.score_likeliest();
        let skipped_cost = terms::cost(terms) - terms::cost(walked);
        if !skipped.is_empty() && self.candidates.len() * self.score_cost > 2 * skipped_cost {
            self.complete_sums(skipped);
            self.score_likeliest();
        }
        self.score_candidates(0);
        if self.best.threshold() <= 0.0 {
            self.offer_untouched(terms);
        }
    }

    /// A row whose sum over all terms is below this is no hit.
    fn cutoff(&self) -> f32 {
        self.best.threshold() - self.slack
    }

    /// How many of the terms to walk.
    fn cut(&self, terms: &[Term]) -> usize {
        // A threshold that rows have set has about k of them near it. A threshold need have none.
        let near =
            if self.best.threshold() > self.field.scope.search.threshold { self.k } else { 1 };
        terms::cut(terms, self.cutoff(), 3.0 * near as f32 * self.score_cost as f32)
    }

    /// Raises the threshold, so that more can be skipped, with the `k` rows that lead on the rarest terms.
    fn sample(&mut self, rarest: &[Term]) {
        let Self { field, k, query, best, leaders, .. } = self;
        leaders.reset(*k, 0.0);
        Sums::new(rarest, field.rows.len()).drain(0.0, |slot, sum| {
            if field.allows(slot) {
                leaders.offer(slot, sum);
            }
            leaders.cutoff().next_up()
        });
        if leaders.is_full() {
            field.rows.prefetch(leaders.slots());
            let scores = leaders.slots().map(|slot| query.cosine(field.rows.row(slot)));
            best.raise(scores.fold(1.0, f32::min));
        }
    }

    /// Makes candidates of the rows whose bracket reaches both the threshold and the lower ends of `k` others.
    fn shortlist(&mut self, walked: &[Term], skipped: &[Term], inverted: &Inverted) {
        let (rest, len) = skipped.first().map_or((0.0, 0), |term| (term.rest, term.list.len()));
        let (norms, step, cutoff) = (inverted.norms(len), rest * NORM_STEP, self.cutoff());
        let Self { field, k, candidates, leaders, slack, .. } = self;
        let is_limited = *k < field.rows.len();
        candidates.clear();
        leaders.reset(*k, cutoff);
        Sums::new(walked, field.rows.len()).drain(cutoff - rest, |slot, sum| {
            let doubt = step * f32::from(norms[slot]);
            if sum + doubt >= leaders.cutoff() && field.allows(slot) {
                candidates.push(Candidate { slot, sum, upper_bound: sum + doubt });
                if is_limited {
                    leaders.offer(slot, sum - doubt - 2.0 * *slack);
                }
            }
            leaders.cutoff() - rest
        });
        candidates.retain(|candidate| candidate.upper_bound >= leaders.cutoff());
    }

    /// Walks the skipped lists after all, since too many rows were left in doubt.
    fn complete_sums(&mut self, skipped: &[Term]) {
        let sums = Sums::new(skipped, self.field.rows.len());
        for candidate in self.candidates.iter_mut() {
            candidate.sum += sums.get(candidate.slot);
            candidate.upper_bound = candidate.sum;
        }
        sums.discard();
    }

    /// Scores the `k` likeliest candidates, and drops the others if they then fall short.
    fn score_likeliest(&mut self) {
        let others = self.candidates.len().saturating_sub(self.k);
        if others > 0 {
            self.candidates
                .select_nth_unstable_by_key(others, |row| ordered(row.sum + row.upper_bound));
        }
        self.score_candidates(others);
        let cutoff = self.cutoff();
        self.candidates.retain(|candidate| candidate.upper_bound >= cutoff);
    }

    /// Scores and removes the candidates from `start` on.
    fn score_candidates(&mut self, start: usize) {
        if start == self.candidates.len() {
            return;
        }
        let field @ Field { rows, .. } = self.field;
        for batch in self.candidates[start..].chunks(BATCH) {
            let cutoff = self.cutoff();
            let slots = batch.iter().filter(|row| row.upper_bound >= cutoff).map(|row| row.slot);
            rows.prefetch(slots.clone());
            for slot in slots {
                self.best.offer(field.position(slot), self.query.cosine(rows.row(slot)));
            }
        }
        self.candidates.truncate(start);
        self.best.tighten();
    }

    /// Rows in none of the lists score exactly 0, so only the first `k` of them can be hits.
    fn offer_untouched(&mut self, terms: &[Term]) {
        let field = self.field;
        let sums = Sums::new(terms, field.rows.len());
        let slots = field.from..field.rows.len();
        let untouched = slots.filter(|&slot| sums.is_untouched(slot) && field.allows(slot));
        for slot in untouched.take(self.k) {
            self.best.offer(field.position(slot), 0.0);
        }
        sums.discard();
    }

    fn score_allowed(&mut self, slots: impl Iterator<Item = usize>) {
        let field = self.field;
        for slot in slots.filter(|&slot| field.allows(slot)) {
            self.best.offer(field.position(slot), self.query.cosine(field.rows.row(slot)));
        }
    }
}
