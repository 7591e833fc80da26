//! Tells up to which position two indexes have given their positions to the same rows.
//!
//! An index gives out positions in order, and never twice. Its clones start on the same branch. The
//! first of them to add rows stays on it, and each other one that does starts a branch of its own.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A branch remembers this many of those that it came from. Beyond them, indexes count as unrelated.
const MOST_ANCESTORS: usize = 1024;

#[derive(Clone)]
pub struct Lineage {
    branch: Arc<Branch>,
    /// The positions below this have been given out.
    pub end: usize,
}

struct Branch {
    /// Above that of any earlier branch.
    number: usize,
    /// The furthest that any index on this branch has come.
    end: AtomicUsize,
    /// The number of each branch that this one came from, and where it was left. The oldest is first.
    ancestors: Vec<(usize, usize)>,
}

impl Lineage {
    /// That of an index that is related to no other, and has given out the positions below `end`.
    pub fn new(end: usize) -> Self {
        Self::on_new_branch(Vec::new(), end)
    }

    /// Records that the positions below `end` have been given out.
    pub fn advance(&mut self, end: usize) {
        if end == self.end
            || self.branch.end.compare_exchange(self.end, end, Relaxed, Relaxed).is_ok()
        {
            self.end = end;
            return;
        }
        let Branch { number, ancestors, .. } = &*self.branch;
        let remembered = &ancestors[usize::from(ancestors.len() == MOST_ANCESTORS)..];
        *self = Self::on_new_branch([remembered, &[(*number, self.end)]].concat(), end);
    }

    /// Advances by one.
    #[cfg(feature = "ids")]
    pub fn step(&mut self) {
        self.advance(self.end.wrapping_add(1));
    }

    /// The part that concerns the positions below `end`.
    pub fn below(&self, end: usize) -> Self {
        Self { branch: self.branch.clone(), end: self.end.min(end) }
    }

    /// The position below which both have given each position to the same row.
    pub fn common_end(&self, other: &Self) -> usize {
        let latest_first = self.branch.ancestors.iter().rev().copied();
        let mut branches = [(self.branch.number, self.end)].into_iter().chain(latest_first);
        let common = branches.find_map(|(number, end)| Some(end.min(other.end_on(number)?)));
        common.unwrap_or(0).min(self.end).min(other.end)
    }

    /// Whether one of the two is an earlier state of the other.
    pub fn agrees_with(&self, other: &Self) -> bool {
        self.common_end(other) == self.end.min(other.end)
    }

    /// The later of the two. If they disagree, it is one that no index with rows agrees with.
    pub fn union(a: &Option<Self>, b: &Option<Self>) -> Option<Self> {
        match (a, b) {
            (Some(a), Some(b)) if !a.agrees_with(b) => Some(Self::new(usize::MAX)),
            _ => a.iter().chain(b).max_by_key(|lineage| lineage.end).cloned(),
        }
    }

    /// How far it went on the branch of that number, if it was ever there.
    fn end_on(&self, number: usize) -> Option<usize> {
        if number == self.branch.number {
            return Some(self.end);
        }
        let ancestors = &self.branch.ancestors;
        ancestors
            .binary_search_by_key(&number, |&(number, _)| number)
            .ok()
            .map(|at| ancestors[at].1)
    }

    fn on_new_branch(ancestors: Vec<(usize, usize)>, end: usize) -> Self {
        static BRANCHES: AtomicUsize = AtomicUsize::new(0);
        let number = BRANCHES.fetch_add(1, Relaxed);
        Self { branch: Arc::new(Branch { number, end: end.into(), ancestors }), end }
    }
}
