//! The few highest of a stream of partial sums.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use crate::kernel::ordered::{ordered, unordered};

/// The `k` slots with the highest values so far. Unlike the selection of hits, it knows the `k`-th
/// value after every offer, which keeps most later slots from being offered at all.
#[derive(Default)]
pub(super) struct TopSums {
    /// A value in integer order in the high half, and its slot in the low half.
    heap: BinaryHeap<Reverse<i64>>,
    k: usize,
    cutoff: f32,
}

impl TopSums {
    /// Starts again, ignoring values that are not above `cutoff`.
    pub(super) fn reset(&mut self, k: usize, cutoff: f32) {
        self.heap.clear();
        (self.k, self.cutoff) = (k, cutoff);
    }

    /// The `k`-th highest value, or the starting cutoff while there are fewer.
    pub(super) fn cutoff(&self) -> f32 {
        self.cutoff
    }

    #[inline]
    pub(super) fn offer(&mut self, slot: usize, value: f32) {
        if value <= self.cutoff {
            return;
        }
        let entry = Reverse(i64::from(ordered(value)) << 32 | slot as i64);
        if !self.is_full() {
            self.heap.push(entry);
        } else if let Some(mut last) = self.heap.peek_mut() {
            *last = entry;
        }
        if let (true, Some(Reverse(last))) = (self.is_full(), self.heap.peek()) {
            self.cutoff = unordered((last >> 32) as i32);
        }
    }

    pub(super) fn is_full(&self) -> bool {
        self.heap.len() == self.k
    }

    pub(super) fn slots(&self) -> impl Iterator<Item = usize> + Clone {
        self.heap.iter().map(|entry| entry.0 as u32 as usize)
    }
}
