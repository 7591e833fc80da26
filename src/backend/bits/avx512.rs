//! Bits counted by AVX-512's own instruction.

use core::arch::x86_64::*;

use bytemuck::cast;

use crate::backend::portable::Wide;
use crate::kernel::lanes::{BitLanes, Lanes};
use crate::kernel::value::read;

/// Proof that the CPU has AVX-512 F, BW, VL and VPOPCNTDQ, BMI2 and POPCNT: only the entry points make one.
#[derive(Clone, Copy)]
pub struct Popcount(pub(in crate::backend) ());

impl BitLanes for Popcount {
    type Words = __m512i;
    const WIDTH: usize = 16;
    const STEPS: usize = 1 << 16;

    intrinsics! {
        fn or(a: __m512i, b: __m512i) -> __m512i = _mm512_or_si512;
        fn xor(a: __m512i, b: __m512i) -> __m512i = _mm512_xor_si512;
        fn add(a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi32;
        fn count(bits: __m512i) -> __m512i = _mm512_popcnt_epi32;
    }

    #[inline(always)]
    fn splat(self, word: u32) -> __m512i {
        in_registers!(_mm512_set1_epi32(cast(word)))
    }

    #[inline(always)]
    fn load(self, bytes: &[u8]) -> __m512i {
        read(bytes)
    }

    #[inline(always)]
    fn load_partial(self, bytes: &[u8]) -> __m512i {
        let mask = in_registers!(_bzhi_u64(u64::MAX, bytes.len().min(64) as u32));
        // SAFETY: `self` proves BW, and the mask selects only bytes within `bytes`.
        unsafe { _mm512_maskz_loadu_epi8(mask, bytes.as_ptr().cast()) }
    }

    #[inline(always)]
    fn store(self, words: __m512i, out: &mut [u32]) {
        out[..16].copy_from_slice(&cast::<_, [u32; 16]>(words));
    }

    #[inline(always)]
    fn lane_totals(self, counts: __m512i) -> __m512i {
        counts
    }

    #[inline(always)]
    fn total(self, counts: __m512i) -> u32 {
        let [even, odd]: [u32; 2] = cast(in_registers!(_mm512_reduce_add_epi64(counts)));
        even + odd
    }

    #[inline(always)]
    fn totals(self, [a, b]: [__m512i; 2]) -> [u32; 2] {
        cast(in_registers!({
            let pairs = self.add(_mm512_unpacklo_epi32(a, b), _mm512_unpackhi_epi32(a, b));
            _mm512_reduce_add_epi64(pairs)
        }))
    }

    #[inline(always)]
    fn prefetch_bytes(self, address: *const u8) {
        Wide(()).prefetch(address);
    }

    #[inline(always)]
    fn any_below(self, a: __m512i, b: __m512i) -> bool {
        in_registers!(_mm512_cmplt_epi32_mask(a, b)) != 0
    }
}
