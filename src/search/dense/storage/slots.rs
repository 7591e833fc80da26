//! Sets of the slots of a segment.

use crate::kernel::cascade::MAX_PANELS;
use crate::kernel::codes::{PANEL_ROWS, bits};

/// The most rows that a segment can have.
pub const MAX_SLOTS: usize = MAX_PANELS * PANEL_ROWS;

/// A set of slots, as one mask for each panel.
#[derive(Clone, Copy)]
pub struct Slots([u16; MAX_PANELS]);

impl Slots {
    pub const NONE: Self = Self([0; _]);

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

    pub fn to_vec(self) -> Vec<u16> {
        let mut slots = Vec::with_capacity(self.len());
        self.iter().for_each(|slot| slots.push(slot as u16));
        slots
    }

    pub fn len(&self) -> usize {
        bytemuck::cast::<_, [u64; 16]>(self.0).iter().map(|word| word.count_ones() as usize).sum()
    }

    /// The panels that have a slot in the set.
    pub fn panels(&self) -> usize {
        self.0.iter().map(|&mask| u16::from(mask != 0)).sum::<u16>().into()
    }

    pub fn is_empty(&self) -> bool {
        self.0 == Self::NONE.0
    }

    /// Keeps the slots that are also among the ascending `others`.
    #[inline]
    pub fn keep_only(&mut self, others: impl Iterator<Item = usize>) {
        // A panel's mask grows in a register, so that no store has to wait for the one before it.
        let (mut kept, mut last_panel, mut mask) = (Self::NONE, 0, 0);
        for slot in others {
            let panel = slot / PANEL_ROWS % MAX_PANELS;
            mask = (mask * u16::from(panel == last_panel)) | 1 << (slot % PANEL_ROWS);
            (kept.0[panel], last_panel) = (mask, panel);
        }
        self.0.iter_mut().zip(kept.0).for_each(|(mask, kept)| *mask &= kept);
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

    /// Keeps the slots that `keep` accepts.
    #[inline]
    pub fn retain(&mut self, mut keep: impl FnMut(usize) -> bool) {
        for (mask, first) in self.0.iter_mut().zip((0..).step_by(PANEL_ROWS)) {
            *mask = bits(*mask).fold(0, |kept, bit| kept | u16::from(keep(first + bit)) << bit);
        }
    }

    /// Ascending.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = usize> {
        let (mut panel, mut mask) = (0, self.0[0]);
        std::iter::from_fn(move || {
            while mask == 0 {
                panel += 1;
                mask = *self.0.get(panel)?;
            }
            let slot = panel * PANEL_ROWS + mask.trailing_zeros() as usize;
            mask &= mask - 1;
            Some(slot)
        })
    }
}
