//! The search of one segment for one query.
//!
//! Scale the query `q` and a row `x` to a length of at most 1, and split the query's columns into
//! those whose lists are walked and those whose lists are skipped. The skipped columns add to the
//! score, or take from it, at most `|q skipped| |x skipped|` by Cauchy-Schwarz, and at most the sum
//! of their lists' largest products. So a row's partial sum bounds its score on both sides, and only
//! rows whose upper bound reaches the threshold are scored. `docs/search-methods.md` has the allowance
//! for rounding.

use std::ops::Range;

use super::inverted::{Inverted, NORM_STEP};
use super::scope::Scope;
use super::sums::Sums;
use super::terms::{self, QueryTerm};
use crate::search::best::Best;
use crate::sparse::query::Query;
use crate::sparse::{Rows, Vector};
use crate::{Error, Metric};

/// A sample walks at most one in this many of the postings that would be walked without it.
/// On short texts it saves a quarter of a search for 10 hits.
const SAMPLE: usize = 24;

/// Copies of a query are looked for if there may be this many times as many as are wanted.
const MANY_COPIES: usize = 16;

/// The rows whose cache misses are overlapped before they are scored. That saves up to a fifth.
const BATCH: usize = 16;

/// Memory that a thread reuses from one query to the next.
#[derive(Default)]
pub(super) struct Scratch<'a> {
    query: Query<'a>,
    terms: Vec<QueryTerm<'a>>,
    candidates: Vec<Candidate>,
}

/// A row that may be a hit, and has not been scored.
struct Candidate {
    slot: usize,
    /// The most that its sum over all terms can be.
    upper_bound: f32,
}

/// Offers `best` every row in `scope`, from slot `from` on, that could be a hit.
pub(super) fn search<'a>(
    vector: Vector<'a>,
    scope: &Scope<'a>,
    from: usize,
    best: &mut Best,
    Scratch { query, terms, candidates }: &mut Scratch<'a>,
) -> Result<(), Error> {
    let (rows, metric, k) = (scope.segment.rows(), scope.segment.metric(), scope.search.k);
    let slots = from.max(scope.span.start)..scope.span.end;
    if slots.is_empty() || k == 0 || metric == Metric::Cosine && best.threshold() > 1.0 {
        return Ok(());
    }
    query.set(vector, rows.dim)?;
    let mut search = SegmentSearch { scope, rows, slots, k, query, best, scale: 1.0 };
    let lists = scope.segment.inverted().and_then(|lists| Some((lists, lists.score_scale(query)?)));
    let Some((inverted, scale)) = lists else {
        search.score_all();
        return Ok(());
    };
    search.scale = scale;
    terms::look_up(query, inverted, search.slots.len(), terms)?;
    if metric == Metric::Cosine && search.stop_at_copies(terms) {
        terms::look_up(query, inverted, search.slots.len(), terms)?;
    }
    // A few rows are scored sooner than the lists are walked. With no threshold, `k` have to be.
    let scored_anyway = if scope.search.threshold > 0.0 { 0 } else { k };
    let few = scored_anyway.saturating_add(terms::cost(terms) / search.score_cost());
    if scope.slots().map_or(search.slots.len(), <[_]>::len) <= few {
        search.score_all();
        return Ok(());
    }
    search.sample(terms)?;
    let (walked, skipped) = terms.split_at(search.terms_to_walk(terms));
    search.collect_candidates(walked, skipped, inverted, candidates)?;
    search.score_candidates(candidates);
    if search.best.threshold() <= 0.0 {
        search.offer_untouched(terms);
    }
    Ok(())
}

/// One query's search of a range of a segment's slots.
struct SegmentSearch<'a> {
    scope: &'a Scope<'a>,
    rows: Rows<'a>,
    slots: Range<usize>,
    k: usize,
    query: &'a Query<'a>,
    best: &'a mut Best,
    /// The factor that turns a score into a sum.
    scale: f64,
}

impl SegmentSearch<'_> {
    #[inline(always)]
    fn score(&self, slot: usize) -> f32 {
        self.query.score(self.scope.segment.metric(), self.rows.row(slot))
    }

    /// About how many postings can be walked in the time that scoring one row takes.
    fn score_cost(&self) -> usize {
        40 + 3 * self.rows.entries() / self.rows.len()
    }

    /// More than rounding can put between the bounds of a sum and its score.
    fn slack(&self) -> f32 {
        (self.query.vector().len() + 16) as f32 * f32::EPSILON
    }

    /// A row whose sum over all terms is below this is no hit.
    fn cutoff(&self) -> f32 {
        (f64::from(self.best.threshold()) * self.scale) as f32 - self.slack()
    }

    fn score_all(&mut self) {
        let (scope, slots) = (self.scope, self.slots.clone());
        let listed = scope.slots();
        for number in listed.map_or(slots.clone(), |listed| 0..listed.len()) {
            let slot = listed.map_or(number, |listed| listed[number].into());
            if slots.contains(&slot) && scope.allows(slot) {
                self.best.offer(scope.segment.position(slot), self.score(slot));
            }
        }
    }

    /// Looks for `k` copies of the query, and if so ends the search at the last. No row scores more
    /// than 1, and a later one loses the tie. Without this, a query would score all of its copies.
    fn stop_at_copies(&mut self, terms: &[QueryTerm]) -> bool {
        let Some(rarest) = terms.first().filter(|term| term.list.len() / MANY_COPIES > self.k)
        else {
            return false;
        };
        let postings = rarest.list.within(self.slots.clone()).iter().take(MANY_COPIES * self.k);
        let mut copies = postings
            .filter(|&(slot, weight)| weight == rarest.weight && self.scope.allows(slot))
            .take_while(|&(slot, _)| self.score(slot) == 1.0);
        let Some((last, _)) = copies.nth(self.k - 1) else { return false };
        self.slots.end = last + 1;
        self.best.raise(1.0);
        true
    }

    /// How many of the terms to walk. The others cannot reach the cutoff on their own, but the closer
    /// they come, the more rows stay candidates. The estimate of that affects only speed.
    fn terms_to_walk(&self, terms: &[QueryTerm]) -> usize {
        // A threshold that hits have raised has about k rows near it. The caller's may have none.
        let near = if self.best.threshold() > self.scope.search.threshold { self.k } else { 1 };
        let (cutoff, share) = (self.cutoff(), self.slots.len() as f32 / self.rows.len() as f32);
        let cost_at_half = 3.0 * share * near as f32 * self.score_cost() as f32;
        let (mut count, mut least) = (terms.len(), terms::cost(terms) as f32);
        let bounds = terms.iter().map(|term| term.suffix_bound).enumerate().rev();
        for (number, bound) in bounds.take_while(|&(_, bound)| bound < cutoff) {
            let scoring = cost_at_half * (bound / (cutoff - bound)).powi(2);
            let total = terms::cost(&terms[..number]) as f32 + scoring;
            if total < least {
                (count, least) = (number, total);
            }
        }
        count
    }

    /// Raises the threshold, so that more can be skipped, with the `k` rows that lead on the rarest
    /// terms. It does nothing if scoring those would take too much of the time that it can save.
    fn sample(&mut self, terms: &[QueryTerm]) -> Result<(), Error> {
        let budget = terms::cost(&terms[..self.terms_to_walk(terms)]) / SAMPLE;
        if budget <= self.k.saturating_mul(self.score_cost()) / 2 {
            return Ok(());
        }
        let rarest = &terms[..terms.partition_point(|term| term.cost <= budget)];
        let mut top = Best::new(self.k, 0.0);
        Sums::new(rarest, self.slots.clone()).drain(0.0, |slot, sum| {
            if self.scope.allows(slot) {
                top.offer(slot, sum);
            }
            top.threshold().next_up()
        });
        let top = top.finish()?;
        if top.len() == self.k {
            let slots = top.iter().map(|hit| hit.index);
            self.rows.prefetch(slots.clone());
            self.best.raise(slots.map(|slot| self.score(slot)).fold(f32::INFINITY, f32::min));
        }
        Ok(())
    }

    /// Finds the rows whose upper bound reaches both the threshold and the lower bounds of `k` others.
    fn collect_candidates(
        &self,
        walked: &[QueryTerm],
        skipped: &[QueryTerm],
        inverted: &Inverted,
        candidates: &mut Vec<Candidate>,
    ) -> Result<(), Error> {
        let (suffix_bound, suffix_norm, len) = skipped
            .first()
            .map_or((0.0, 0.0, 0), |term| (term.suffix_bound, term.suffix_norm, term.list.len()));
        let (norms, step, slack) = (inverted.norms(len), suffix_norm * NORM_STEP, self.slack());
        let may_subtract =
            inverted.has_negative_weights() || skipped.iter().any(|term| term.weight < 0.0);
        let mut lower_bounds = Best::new(self.k, self.cutoff());
        candidates.clear();
        Sums::new(walked, self.slots.clone()).drain(self.cutoff() - suffix_bound, |slot, sum| {
            let margin = suffix_bound.min(step * f32::from(norms[slot]));
            if sum + margin >= lower_bounds.threshold() && self.scope.allows(slot) {
                candidates.push(Candidate { slot, upper_bound: sum + margin });
                if self.k < self.slots.len() {
                    let lower_bound = if may_subtract { sum - margin } else { sum };
                    lower_bounds.offer(slot, lower_bound - 2.0 * slack);
                }
            }
            lower_bounds.threshold() - suffix_bound
        });
        lower_bounds.tighten();
        let cutoff = lower_bounds.threshold();
        candidates.retain(|candidate| candidate.upper_bound >= cutoff);
        // A selection that has run out of memory has an infinite threshold, and only `finish` says so.
        if cutoff == f32::INFINITY { lower_bounds.finish().map(drop) } else { Ok(()) }
    }

    fn score_candidates(&mut self, candidates: &[Candidate]) {
        for batch in candidates.chunks(BATCH) {
            let cutoff = self.cutoff();
            let slots = batch.iter().filter(|row| row.upper_bound >= cutoff).map(|row| row.slot);
            self.rows.prefetch(slots.clone());
            for slot in slots {
                self.best.offer(self.scope.segment.position(slot), self.score(slot));
            }
        }
        if !candidates.is_empty() {
            self.best.tighten();
        }
    }

    /// Rows in none of the lists score exactly 0, so only the first `k` of them can be hits.
    fn offer_untouched(&mut self, terms: &[QueryTerm]) {
        let sums = Sums::new(terms, self.slots.clone());
        let is_wanted = |&slot: &usize| sums.is_untouched(slot) && self.scope.allows(slot);
        for slot in self.slots.clone().filter(is_wanted).take(self.k) {
            self.best.offer(self.scope.segment.position(slot), 0.0);
        }
        sums.discard();
    }
}
