//! Partial dot products of one query with the rows of one segment.

use std::cell::Cell;
use std::ops::Range;

use wide::i32x4;

use super::terms::QueryTerm;
use crate::kernel::codes::set_bits;
use crate::sparse::postings::MAX_ROWS;

/// The sum of a row that no list has reached. Adding any non-zero product changes it for good,
/// because a sum that cancels is +0.
const UNTOUCHED: f32 = -0.0;

/// The sums that a full sweep tests with one branch.
const GROUP: usize = 32;

/// The slots that a full sweep passes in the time of one visit through a list.
const SWEEP: usize = 4;

/// Before a sweep, at most one slot in this many is visited through the shortest lists. On short
/// texts that saves a fifth of a search for 100 hits.
const BEFORE_SWEEP: usize = 24;

/// A sum for every slot that a list can name, so that no access needs a bounds check.
type Table = [f32; MAX_ROWS];

thread_local! {
    /// A table of untouched sums, kept because making one takes as long as a search.
    static SPARE: Cell<Option<Box<Table>>> = const { Cell::new(None) };
}

/// For each slot, the dot product with the query over some of its terms.
pub(super) struct Sums<'a> {
    table: Box<Table>,
    terms: &'a [QueryTerm<'a>],
    slots: Range<usize>,
}

impl<'a> Sums<'a> {
    /// Walks the lists of `terms`, as far as they lie in `slots`.
    pub(super) fn new(terms: &'a [QueryTerm], slots: Range<usize>) -> Self {
        let mut table = SPARE.try_with(Cell::take).ok().flatten().unwrap_or_else(|| {
            vec![UNTOUCHED; MAX_ROWS].try_into().expect("the length is that of a table")
        });
        for term in terms {
            term.list.within(slots.clone()).add_to(&mut *table, slots.clone(), term.weight);
        }
        Self { table, terms, slots }
    }

    /// Whether the row is known to have none of the terms.
    pub(super) fn is_untouched(&self, slot: usize) -> bool {
        self.table[slot].to_bits() == UNTOUCHED.to_bits()
    }

    /// Gives the table back for the next search.
    pub(super) fn discard(self) {
        self.drain(f32::INFINITY, |_, _| f32::INFINITY);
    }

    /// Calls `visit(slot, sum)` once for each touched slot whose sum is at least the cutoff, and
    /// perhaps for other touched ones. What `visit` returns is the cutoff from then on.
    pub(super) fn drain(self, cutoff: f32, mut visit: impl FnMut(usize, f32) -> f32) {
        let Self { mut table, terms, slots } = self;
        let mut limit = limit_below(cutoff);
        let postings: usize = terms.iter().map(|term| term.list.len()).sum();
        let sweeps = postings >= slots.len() / SWEEP;
        // The best rows tend to be in the shortest lists, so visiting those before a sweep raises
        // the cutoff early.
        let mut budget = if sweeps { slots.len() / BEFORE_SWEEP } else { postings };
        for term in terms {
            let Some(rest) = budget.checked_sub(term.list.len()) else { break };
            budget = rest;
            for (slot, _) in term.list.within(slots.clone()).iter() {
                let sum = std::mem::replace(&mut table[slot], UNTOUCHED);
                if sum.to_bits().cast_signed() > limit {
                    limit = limit_below(visit(slot, sum));
                }
            }
        }
        if sweeps {
            let groups = table.as_chunks_mut::<GROUP>().0.iter_mut();
            for (group, first) in
                groups.zip((0..slots.end).step_by(GROUP)).skip(slots.start / GROUP)
            {
                for lane in set_bits(lanes_above(group, limit)) {
                    limit = limit_below(visit(first + lane, group[lane]));
                }
                *group = [UNTOUCHED; GROUP];
            }
        }
        // A table that a panic left dirty never gets here, and so is never used again.
        let _ = SPARE.try_with(|spare| spare.set(Some(table)));
    }
}

/// Read as an integer, every touched sum that is at least `cutoff` is above this, and no untouched one
/// is: positive floats have the order of their bits, and -0 is the lowest integer.
#[inline]
fn limit_below(cutoff: f32) -> i32 {
    if cutoff > 0.0 { cutoff.to_bits().cast_signed() - 1 } else { i32::MIN }
}

/// A bit for each sum whose bits are above `limit`. Nearly always there is none.
#[inline]
fn lanes_above(group: &[f32; GROUP], limit: i32) -> u32 {
    let vectors: [i32x4; GROUP / 4] = bytemuck::cast(*group);
    let masks = vectors.map(|vector| vector.simd_gt(i32x4::splat(limit)));
    if masks.into_iter().fold(masks[0], |any, mask| any | mask).to_bitmask() == 0 {
        return 0;
    }
    masks.into_iter().rev().fold(0, |lanes, mask| lanes << 4 | mask.to_bitmask())
}
