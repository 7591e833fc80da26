//! Four `f64` lanes with FMA.

use core::arch::x86_64::*;

use bytemuck::cast;

use crate::backend::avx2::Avx2;
use crate::kernel::doubles::Doubles;
use crate::kernel::lanes::{Arithmetic, Floats};
use crate::kernel::value::{Value, read};

#[derive(Clone, Copy)]
pub struct Avx2Doubles(pub(in crate::backend) Avx2);

impl Arithmetic for Avx2Doubles {
    type Vector = __m256d;
    type Total = f64;
    const WIDTH: usize = 4;
    const REGISTERS: usize = 4;

    intrinsics! {
        fn zero() -> __m256d = _mm256_setzero_pd;
        fn sub(a: __m256d, b: __m256d) -> __m256d = _mm256_sub_pd;
        fn add(a: __m256d, b: __m256d) -> __m256d = _mm256_add_pd;
        fn mul_add(a: __m256d, b: __m256d, sum: __m256d) -> __m256d = _mm256_fmadd_pd;
    }

    #[inline(always)]
    fn load<T: Value>(self, values: &[T]) -> __m256d {
        read(values)
    }

    #[inline(always)]
    fn load_partial<T: Value>(self, values: &[T]) -> __m256d {
        cast(self.0.load_partial::<f32>(bytemuck::cast_slice(values)))
    }

    #[inline(always)]
    fn total(self, sum: __m256d) -> f64 {
        Doubles.total(cast(sum))
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d]: [__m256d; 4]) -> [f64; 4] {
        cast(in_registers!({
            let ac = _mm256_add_pd(
                _mm256_blend_pd::<0b1100>(a, c),
                _mm256_permute2f128_pd::<0x21>(a, c),
            );
            let bd = _mm256_add_pd(
                _mm256_blend_pd::<0b1100>(b, d),
                _mm256_permute2f128_pd::<0x21>(b, d),
            );
            _mm256_add_pd(_mm256_unpacklo_pd(ac, bd), _mm256_unpackhi_pd(ac, bd))
        }))
    }
}

impl Floats for Avx2Doubles {
    intrinsics! {
        fn splat(value: f64) -> __m256d = _mm256_set1_pd;
        fn mul(a: __m256d, b: __m256d) -> __m256d = _mm256_mul_pd;
    }
}
