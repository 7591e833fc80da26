//! Screening with AVX-512 VNNI.

use core::arch::x86_64::*;

use bytemuck::cast;

use crate::backend::avx512::Avx512;
use crate::backend::portable::read;
use crate::kernel::byte_lanes::ByteLanes;

impl ByteLanes for Avx512<true> {
    type Words = __m512i;
    const SHORT_SUMS: bool = false;

    intrinsics! {
        fn add_words(a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi32;
        fn to_floats(words: __m512i) -> __m512 = _mm512_cvtepi32_ps;
        fn code_sizes(vector: __m512) -> __m512 = _mm512_abs_ps;
    }

    #[inline(always)]
    fn load_codes(self, words: &[u32]) -> __m512i {
        read(words)
    }

    #[inline(always)]
    fn start(self, [low, high]: [i32; 2]) -> u32 {
        cast(-128 * (low + high))
    }

    #[inline(always)]
    fn splat_word(self, word: u32) -> __m512i {
        in_registers!(_mm512_set1_epi32(cast(word)))
    }

    #[inline(always)]
    fn multiply_codes(self, rows: __m512i, query: __m512i, sums: __m512i) -> __m512i {
        in_registers!(_mm512_dpbusd_epi32(sums, rows, query))
    }

    #[inline(always)]
    fn low_bytes(self, [a, b, ..]: [__m512; 4]) -> [u32; 8] {
        cast(in_registers!([_mm512_cvtepi32_epi8(cast(a)), _mm512_cvtepi32_epi8(cast(b))]))
    }

    #[inline(always)]
    fn at_least(self, a: __m512, b: __m512) -> u32 {
        in_registers!(_mm512_cmp_ps_mask::<_CMP_GE_OQ>(a, b)).into()
    }
}
