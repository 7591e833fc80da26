//! Bits counted in each byte, with the instructions that every CPU of the target has.

use bytemuck::cast;
use wide::i32x4;

use super::STEPS_IN_A_BYTE;
use crate::kernel::lanes::BitLanes;
use crate::kernel::value::{read, short_read};

#[derive(Clone, Copy)]
pub struct Portable;

impl BitLanes for Portable {
    type Words = i32x4;
    const WIDTH: usize = 4;
    const STEPS: usize = STEPS_IN_A_BYTE;

    #[inline(always)]
    fn splat(self, word: u32) -> i32x4 {
        i32x4::splat(cast(word))
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> i32x4 {
        read(bytes)
    }

    #[inline(always)]
    fn load_partial(self, bytes: &[u8]) -> i32x4 {
        cast(short_read(bytes))
    }

    #[inline(always)]
    fn store(self, words: i32x4, out: &mut [u32]) {
        out[..4].copy_from_slice(&cast::<_, [u32; 4]>(words));
    }

    #[inline(always)]
    fn or(self, a: i32x4, b: i32x4) -> i32x4 {
        a | b
    }

    #[inline(always)]
    fn xor(self, a: i32x4, b: i32x4) -> i32x4 {
        a ^ b
    }

    #[inline(always)]
    fn add(self, a: i32x4, b: i32x4) -> i32x4 {
        a + b
    }

    #[inline(always)]
    fn count(self, bits: i32x4) -> i32x4 {
        // The compiler makes one instruction of this on NEON and wasm.
        let mut bytes: [u8; 16] = cast(bits);
        for byte in &mut bytes {
            *byte = byte.count_ones() as u8;
        }
        cast(bytes)
    }

    #[inline(always)]
    fn lane_totals(self, counts: i32x4) -> i32x4 {
        let low_bytes = i32x4::splat(0x00ff_00ff);
        let halves = (counts & low_bytes) + ((counts >> 8u32) & low_bytes);
        (halves & i32x4::splat(0xffff)) + (halves >> 16u32)
    }

    #[inline(always)]
    fn total(self, counts: i32x4) -> u32 {
        cast(self.lane_totals(counts).reduce_add())
    }

    #[inline(always)]
    fn any_below(self, a: i32x4, b: i32x4) -> bool {
        (a - b).to_bitmask() != 0
    }
}
