//! Screening with AVX2.

use core::arch::x86_64::*;

use bytemuck::{cast, cast_slice_mut};
use wide::f32x8;

use crate::backend::avx2::Avx2;
use crate::backend::portable::read;
use crate::kernel::byte_lanes::ByteLanes;
use crate::kernel::lanes::Lanes;

screening_entry_points!(Avx2(()), "avx2,fma,f16c");

/// `vpmaddubsw` sums pairs of products into 16 bits, and `vpaddw` lets those sums wrap: one
/// instruction fewer than widening at each step. The encoder's limits make a block's final sums fit.
impl ByteLanes for Avx2 {
    type Words = __m256i;
    const SHORT_SUMS: bool = true;

    #[inline(always)]
    fn load_codes(self, words: &[u32]) -> __m256i {
        read(words)
    }

    #[inline(always)]
    fn start(self, code_sums: [i32; 2]) -> u32 {
        cast(code_sums.map(|sum| (-128 * sum) as i16))
    }

    #[inline(always)]
    fn splat_word(self, word: u32) -> __m256i {
        in_registers!(_mm256_set1_epi32(cast(word)))
    }

    #[inline(always)]
    fn multiply_codes(self, rows: __m256i, query: __m256i, sums: __m256i) -> __m256i {
        in_registers!(_mm256_add_epi16(sums, _mm256_maddubs_epi16(rows, query)))
    }

    #[inline(always)]
    fn add_sums(self, dots: __m256i, sums: __m256i) -> __m256i {
        in_registers!(_mm256_add_epi32(dots, _mm256_madd_epi16(sums, _mm256_set1_epi16(1))))
    }

    #[inline(always)]
    fn to_floats(self, words: __m256i) -> f32x8 {
        cast(in_registers!(_mm256_cvtepi32_ps(words)))
    }

    #[inline(always)]
    fn store_low_bytes(self, vectors: [f32x8; 4], out: &mut [u32]) {
        let [a, b, c, d]: [__m256i; 4] = cast(vectors);
        let words = in_registers!({
            let even = _mm256_blend_epi16::<0xaa>(a, _mm256_slli_epi32::<16>(c));
            let odd = _mm256_blend_epi16::<0xaa>(b, _mm256_slli_epi32::<16>(d));
            let even = _mm256_and_si256(even, _mm256_set1_epi16(0xff));
            _mm256_or_si256(even, _mm256_slli_epi16::<8>(odd))
        });
        self.store(cast(words), cast_slice_mut(out));
    }

    #[inline(always)]
    fn max(self, a: f32x8, b: f32x8) -> f32x8 {
        cast(in_registers!(_mm256_max_ps(cast(a), cast(b))))
    }

    #[inline(always)]
    fn abs(self, vector: f32x8) -> f32x8 {
        cast(in_registers!(_mm256_andnot_ps(_mm256_set1_ps(-0.0), cast(vector))))
    }

    #[inline(always)]
    fn at_least(self, a: f32x8, b: f32x8) -> u32 {
        in_registers!(_mm256_movemask_ps(_mm256_cmp_ps::<_CMP_GE_OQ>(cast(a), cast(b)))) as u32
    }
}
