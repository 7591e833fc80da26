//! The best rows of each query of a panel, by sorting networks.
//!
//! A score and its row make one key, whose bits are read as a positive `f64`. Every instruction set can
//! then put two keys in order with a minimum and a maximum.

use super::{PANEL_QUERIES, PerQuery};
use crate::kernel::lanes::Lanes;
use crate::kernel::ordered::ordered;

/// The bits of a key that hold the row.
const ROW_BITS: u32 = 29;
pub const MAX_ROWS: usize = 1 << ROW_BITS;
const LAST_ROW: u64 = MAX_ROWS as u64 - 1;
/// Makes a key a normal number, whatever the score.
const EXPONENT_BIT: u64 = 1 << 61;
/// Up to this k, inserting each row costs less than sorting and merging.
const MOST_INSERTED: usize = 12;

/// A key for each query. A better row has a greater one.
pub type Keys = PerQuery<f64>;

/// Writes the keys of the best `k` rows to the first half of `keys`, worst first, where `keys` has
/// length 2k. There are at least `k` rows.
#[inline(always)]
pub fn select<L: Lanes>(lanes: L, scores: &[PerQuery], keys: &mut [Keys]) {
    let k = keys.len() / 2;
    let (best, spare) = keys.split_at_mut(k);
    best.fill([0.0; PANEL_QUERIES]);
    if k <= MOST_INSERTED {
        for (row, scores) in scores.iter().enumerate() {
            let mut keys = keys_of(row, scores);
            for best in best.iter_mut().rev() {
                (keys, *best) = lanes.min_max(keys, *best);
            }
        }
        return;
    }
    for (scores, first) in scores.chunks(k).zip((0..).step_by(k)) {
        let new = if first == 0 { &mut *best } else { &mut spare[..scores.len()] };
        for (keys, (row, scores)) in new.iter_mut().zip((first..).zip(scores)) {
            *keys = keys_of(row, scores);
        }
        sort(lanes, new);
        if first > 0 {
            // The better of each pair are the best k of both lists, and first fall and then rise.
            for (best, new) in best.iter_mut().zip(spare[..scores.len()].iter().rev()) {
                *best = lanes.min_max(*best, *new).1;
            }
            for distance in powers_of_two_below(k) {
                exchange(lanes, best, distance, distance, 0);
            }
        }
    }
}

/// The row of a key.
#[inline]
pub fn row_of(key: f64) -> usize {
    (!key.to_bits() & LAST_ROW) as usize
}

#[inline(always)]
fn keys_of(row: usize, scores: &PerQuery) -> Keys {
    let mut keys = [0.0; PANEL_QUERIES];
    for q in 0..PANEL_QUERIES {
        let score = u64::from((ordered(scores[q]) ^ i32::MIN).cast_unsigned());
        keys[q] = f64::from_bits(score << ROW_BITS | (EXPONENT_BIT | (LAST_ROW - row as u64)));
    }
    keys
}

/// Batcher's merge exchange sort, which takes any length.
#[inline(always)]
fn sort<L: Lanes>(lanes: L, keys: &mut [Keys]) {
    for bit in powers_of_two_below(keys.len()) {
        let (mut distance, mut value) = (bit, 0);
        for higher in powers_of_two_below(keys.len()).take_while(|&higher| higher >= bit) {
            exchange(lanes, keys, distance, bit, value);
            (distance, value) = (higher - bit, bit);
        }
    }
}

/// Puts keys `i` and `i + distance` in order, for each `i` whose `bit` has this `value`.
#[inline(always)]
fn exchange<L: Lanes>(lanes: L, keys: &mut [Keys], distance: usize, bit: usize, value: usize) {
    let mut i = value;
    while let Some([low, .., high]) = keys.get_mut(i..=i + distance) {
        (*low, *high) = lanes.min_max(*low, *high);
        i = ((i | bit) + 1) & !bit | value;
    }
}

/// Descending.
#[inline(always)]
fn powers_of_two_below(limit: usize) -> impl Iterator<Item = usize> {
    (0..limit.next_power_of_two().ilog2()).rev().map(|power| 1 << power)
}
