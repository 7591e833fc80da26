//! Eight `f64` lanes.

use core::arch::x86_64::*;

use bytemuck::cast;

use super::avx2::Avx2Doubles;
use crate::backend::avx512::Avx512;
use crate::kernel::lanes::{Arithmetic, Floats, Lanes};
use crate::kernel::value::{Value, read};

#[derive(Clone, Copy)]
pub struct Avx512Doubles(pub(in crate::backend) Avx512<false>);

impl Avx512Doubles {
    #[inline(always)]
    fn avx2(self) -> Avx2Doubles {
        self.0.avx2().doubles()
    }

    #[inline(always)]
    fn fold(self, sum: __m512d) -> __m256d {
        let [low, high] = cast(sum);
        self.avx2().add(low, high)
    }
}

impl Arithmetic for Avx512Doubles {
    type Vector = __m512d;
    type Total = f64;
    const WIDTH: usize = 8;
    const REGISTERS: usize = 2;

    intrinsics! {
        fn zero() -> __m512d = _mm512_setzero_pd;
        fn sub(a: __m512d, b: __m512d) -> __m512d = _mm512_sub_pd;
        fn add(a: __m512d, b: __m512d) -> __m512d = _mm512_add_pd;
        fn mul_add(a: __m512d, b: __m512d, sum: __m512d) -> __m512d = _mm512_fmadd_pd;
    }

    #[inline(always)]
    fn load<T: Value>(self, values: &[T]) -> __m512d {
        read(values)
    }

    #[inline(always)]
    fn load_partial<T: Value>(self, values: &[T]) -> __m512d {
        cast(self.0.load_partial::<f32>(bytemuck::cast_slice(values)))
    }

    #[inline(always)]
    fn total(self, sum: __m512d) -> f64 {
        self.avx2().total(self.fold(sum))
    }

    #[inline(always)]
    fn halve(self, sum: __m512d) -> __m512d {
        in_registers!(_mm512_zextpd256_pd512(self.fold(sum)))
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d]: [__m512d; 4]) -> [f64; 4] {
        self.avx2().totals([self.fold(a), self.fold(b), self.fold(c), self.fold(d)])
    }
}

impl Floats for Avx512Doubles {
    intrinsics! {
        fn splat(value: f64) -> __m512d = _mm512_set1_pd;
        fn mul(a: __m512d, b: __m512d) -> __m512d = _mm512_mul_pd;
    }
}
