//! Bits counted by looking up each half of a byte in a register.

use core::arch::x86_64::*;

use bytemuck::cast;

use super::STEPS_IN_A_BYTE;
use crate::backend::avx2::Avx2;
use crate::backend::portable::Wide;
use crate::kernel::lanes::{BitLanes, Lanes};
use crate::kernel::value::{read, short_read};

impl BitLanes for Avx2 {
    type Words = __m256i;
    const WIDTH: usize = 8;
    const STEPS: usize = STEPS_IN_A_BYTE;

    intrinsics! {
        fn or(a: __m256i, b: __m256i) -> __m256i = _mm256_or_si256;
        fn xor(a: __m256i, b: __m256i) -> __m256i = _mm256_xor_si256;
        fn add(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi32;
    }

    #[inline(always)]
    fn splat(self, word: u32) -> __m256i {
        in_registers!(_mm256_set1_epi32(cast(word)))
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> __m256i {
        read(bytes)
    }

    #[inline(always)]
    fn load_partial(self, bytes: &[u8]) -> __m256i {
        if bytes.len() >= 32 {
            return read(bytes);
        }
        let (low, high) = bytes.split_at(bytes.len().min(16));
        cast([short_read(low), short_read(high)])
    }

    #[inline(always)]
    fn store(self, words: __m256i, out: &mut [u32]) {
        out[..8].copy_from_slice(&cast::<_, [u32; 8]>(words));
    }

    #[inline(always)]
    fn count(self, bits: __m256i) -> __m256i {
        const COUNTS: [[u8; 16]; 2] = [[0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4]; 2];
        let nibbles = self.splat(0x0f0f_0f0f);
        in_registers!({
            let (low, high) = (
                _mm256_and_si256(bits, nibbles),
                _mm256_and_si256(_mm256_srli_epi16::<4>(bits), nibbles),
            );
            self.add(
                _mm256_shuffle_epi8(cast(COUNTS), low),
                _mm256_shuffle_epi8(cast(COUNTS), high),
            )
        })
    }

    #[inline(always)]
    fn lane_totals(self, counts: __m256i) -> __m256i {
        in_registers!(_mm256_madd_epi16(
            _mm256_maddubs_epi16(counts, _mm256_set1_epi8(1)),
            _mm256_set1_epi16(1)
        ))
    }

    #[inline(always)]
    fn total(self, counts: __m256i) -> u32 {
        let sums: [u64; 4] = cast(in_registers!(_mm256_sad_epu8(counts, _mm256_setzero_si256())));
        sums.into_iter().sum::<u64>() as u32
    }

    #[inline(always)]
    fn prefetch_bytes(self, address: *const u8) {
        Wide(()).prefetch(address);
    }

    #[inline(always)]
    fn any_below(self, a: __m256i, b: __m256i) -> bool {
        in_registers!(_mm256_movemask_epi8(_mm256_cmpgt_epi32(b, a))) != 0
    }
}
