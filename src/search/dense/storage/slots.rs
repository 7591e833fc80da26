//! Sets of the slots of a chunk or a cluster.

use bytemuck::{cast, cast_slice};
use wide::{i8x16, i16x16};

use super::PositionList;
use crate::backend::Closure;
use crate::kernel::cascade::MAX_PANELS;
use crate::kernel::codes::{PANEL_ROWS, set_bits};

/// The most rows that a chunk or a cluster can have.
pub const MAX_SLOTS: usize = MAX_PANELS * PANEL_ROWS;

/// A set of slots, as one mask for each panel.
#[derive(Clone, Copy)]
pub struct Slots([u16; MAX_PANELS]);

impl Slots {
    pub fn from_masks(masks: [u16; MAX_PANELS]) -> Self {
        Self(masks)
    }

    /// The slots below `len`.
    pub fn first(len: usize) -> Self {
        let in_panel = |panel: usize| len.saturating_sub(panel * PANEL_ROWS).min(PANEL_ROWS);
        Self(std::array::from_fn(|panel| ((1u32 << in_panel(panel)) - 1) as u16))
    }

    /// For each panel, one bit for each of its slots in the set.
    #[inline]
    pub fn masks(&self) -> &[u16; MAX_PANELS] {
        &self.0
    }

    pub fn len(&self) -> usize {
        cast::<_, [u64; 16]>(self.0).iter().map(|word| word.count_ones() as usize).sum()
    }

    /// One bit for each panel that has a slot in the set.
    pub fn panels(&self) -> u64 {
        let chunks: [i16x16; MAX_PANELS / 16] = cast(self.0);
        let zeros = chunks.iter().rev().map(|chunk| chunk.simd_eq(i16x16::ZERO).to_bitmask());
        !zeros.fold(0, |all, chunk| all << 16 | u64::from(chunk))
    }

    /// Keeps the slots that are also in `other`.
    pub fn intersect(&mut self, other: &Self) {
        self.0.iter_mut().zip(other.0).for_each(|(mask, other)| *mask &= other);
    }

    pub fn remove_below(&mut self, slot: usize) {
        self.0.iter_mut().zip(Self::first(slot).0).for_each(|(mask, below)| *mask &= !below);
    }

    #[inline]
    pub fn contains(&self, slot: usize) -> bool {
        self.0[slot / PANEL_ROWS] >> (slot % PANEL_ROWS) & 1 == 1
    }

    #[inline]
    pub fn set(&mut self, slot: usize, member: bool) {
        let (mask, bit) = (&mut self.0[slot / PANEL_ROWS], slot % PANEL_ROWS);
        *mask = *mask & !(1 << bit) | u16::from(member) << bit;
    }

    /// Keeps the slots whose `positions` `keep` accepts. It is asked about no other slot.
    pub fn retain(&mut self, positions: &PositionList, keep: &dyn Closure<bool>) {
        let (mut asked, mut answers) = ([0; MAX_SLOTS], [false; MAX_SLOTS]);
        let asked = &mut asked[..self.len()];
        if asked.len() == positions.len() {
            positions.write(asked);
            keep.map(asked, &mut answers);
            let bytes = cast_slice::<_, u8>(&answers).as_chunks().0.iter();
            let mask = |&bytes| {
                !i8x16::from(cast::<[u8; 16], [i8; 16]>(bytes)).simd_eq(i8x16::ZERO).to_bitmask()
                    as u16
            };
            self.0.iter_mut().zip(bytes).for_each(|(out, bytes)| *out = mask(bytes));
        } else {
            let old = *self;
            asked.iter_mut().zip(old.iter()).for_each(|(out, slot)| *out = positions.get(slot));
            keep.map(asked, &mut answers);
            old.iter().zip(answers).for_each(|(slot, answer)| self.set(slot, answer));
        }
    }

    /// Ascending.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let words = self.0.into_iter().zip((0..).step_by(PANEL_ROWS));
        words.flat_map(|(mask, first)| set_bits(mask).map(move |bit| first + bit))
    }
}
