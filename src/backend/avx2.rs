//! AVX2 with FMA and F16C.
//!
//! `wide` picks its instructions at compile time, so these come from `core::arch`.

use core::arch::x86_64::*;

use bytemuck::cast;

use super::doubles::avx2::Avx2Doubles;
use super::portable::{self, Wide, read};
use crate::kernel::lanes::{Arithmetic, Floats, I16Lanes, Lanes};
use crate::kernel::value::{Kind, Value, short_floats, short_read};

/// Proof that the CPU has AVX2, FMA and F16C: only the entry points, or a wider token, make one.
#[derive(Clone, Copy)]
pub struct Avx2(pub(super) ());

outline!(outline, "avx2,fma,f16c");

impl Avx2 {
    /// # Safety
    /// The CPU must have AVX2, FMA and F16C.
    pub(super) unsafe fn assume() -> Self {
        Self(())
    }

    /// Eight compact values, from the low bytes of `bits`.
    #[inline(always)]
    fn widen<T: Value>(self, bits: __m128i) -> __m256 {
        in_registers!(match T::KIND {
            Kind::F16 => _mm256_cvtph_ps(bits),
            Kind::Bf16 => {
                // Each value moves to the upper half of its lane; -1 selects a zero.
                const SPREAD: [i16; 16] = [
                    -1, 0x100, -1, 0x302, -1, 0x504, -1, 0x706, //
                    -1, 0x908, -1, 0xb0a, -1, 0xd0c, -1, 0xf0e,
                ];
                cast(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(bits), cast(SPREAD)))
            }
            Kind::I8 => _mm256_cvtepi32_ps(_mm256_cvtepi8_epi32(bits)),
            Kind::U8 => _mm256_cvtepi32_ps(_mm256_cvtepu8_epi32(bits)),
            Kind::F32 | Kind::F64 => unreachable!(),
        })
    }

    #[inline(always)]
    fn fold(self, sum: __m256) -> wide::f32x4 {
        cast(in_registers!(_mm_add_ps(
            _mm256_castps256_ps128(sum),
            _mm256_extractf128_ps::<1>(sum)
        )))
    }
}

impl Arithmetic for Avx2 {
    type Vector = __m256;
    type Total = f32;
    const WIDTH: usize = 8;
    const REGISTERS: usize = 4;

    intrinsics! {
        fn zero() -> __m256 = _mm256_setzero_ps;
        fn sub(a: __m256, b: __m256) -> __m256 = _mm256_sub_ps;
        fn add(a: __m256, b: __m256) -> __m256 = _mm256_add_ps;
        fn mul_add(a: __m256, b: __m256, sum: __m256) -> __m256 = _mm256_fmadd_ps;
    }

    #[inline(always)]
    fn load<T: Value>(self, values: &[T]) -> __m256 {
        match size_of::<T>() {
            4 => read(values),
            2 => self.widen::<T>(read(values)),
            _ => self.widen::<T>(cast([read::<T, u64>(values), 0])),
        }
    }

    #[inline(always)]
    fn load_partial<T: Value>(self, values: &[T]) -> __m256 {
        if const { size_of::<T>() < 4 } {
            return self.widen::<T>(cast(short_read(values)));
        }
        // Not a masked load: QEMU reads the masked lanes too, and faults at the end of a page.
        let len = values.len().min(8);
        if len < 4 {
            return cast([short_floats(values), [0.0; 4]]);
        }
        // The upper half is the last four values, less those that the lower half already has.
        const SHIFTS: &[i32; 8] =
            &[0x0302_0100, 0x0706_0504, 0x0b0a_0908, 0x0f0e_0d0c, -1, -1, -1, -1];
        let (low, last, shift) = (read(values), read(&values[len - 4..]), read(&SHIFTS[8 - len..]));
        cast(in_registers!(_mm256_set_m128i(_mm_shuffle_epi8(last, shift), low)))
    }

    #[inline(always)]
    fn total(self, sum: __m256) -> f32 {
        portable::total(self.fold(sum))
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d]: [__m256; 4]) -> [f32; 4] {
        let halves = in_registers!({
            let ab = _mm256_add_ps(_mm256_unpacklo_ps(a, b), _mm256_unpackhi_ps(a, b));
            let cd = _mm256_add_ps(_mm256_unpacklo_ps(c, d), _mm256_unpackhi_ps(c, d));
            _mm256_add_ps(_mm256_shuffle_ps::<0x44>(ab, cd), _mm256_shuffle_ps::<0xee>(ab, cd))
        });
        self.fold(halves).to_array()
    }
}

impl Floats for Avx2 {
    intrinsics! {
        fn splat(value: f32) -> __m256 = _mm256_set1_ps;
        fn mul(a: __m256, b: __m256) -> __m256 = _mm256_mul_ps;
    }
}

impl Lanes for Avx2 {
    type Integers = Avx2Integers;
    type Doubles = Avx2Doubles;
    const TILE_VECTORS: usize = 2;

    #[inline(always)]
    fn integers(self) -> Avx2Integers {
        Avx2Integers(())
    }

    #[inline(always)]
    fn doubles(self) -> Avx2Doubles {
        Avx2Doubles(self)
    }

    #[inline(always)]
    fn store(self, vector: __m256, out: &mut [f32]) {
        // SAFETY: `self` proves AVX, and the slice has just been cut to eight values.
        unsafe { _mm256_storeu_ps(out[..8].as_mut_ptr(), vector) }
    }

    #[inline(always)]
    fn min_max(self, a: [f64; 16], b: [f64; 16]) -> ([f64; 16], [f64; 16]) {
        let [mut low, mut high]: [[__m256d; 4]; 2] = cast([a, b]);
        for (a, b) in low.iter_mut().zip(&mut high) {
            (*a, *b) = in_registers!((_mm256_min_pd(*a, *b), _mm256_max_pd(*a, *b)));
        }
        (cast(low), cast(high))
    }

    #[inline(always)]
    fn greater(self, a: __m256, b: __m256) -> __m256 {
        in_registers!(_mm256_max_ps(a, b))
    }

    #[inline(always)]
    fn clamp(self, vector: __m256) -> __m256 {
        // Given a NaN, these instructions return their second operand.
        in_registers!(_mm256_max_ps(self.splat(-1.0), _mm256_min_ps(self.splat(1.0), vector)))
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        Wide(()).prefetch(address);
    }

    #[inline(always)]
    fn outline<A, B, R>(self, a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { outline(a, b, work) }
    }
}

impl I16Lanes for Avx2 {
    #[inline(always)]
    fn mul_add_i16(self, a: __m256, b: __m256, sum: __m256) -> __m256 {
        cast(self.integers().mul_add(cast(a), cast(b), cast(sum)))
    }

    #[inline(always)]
    fn i16_sums_to_floats(self, sum: __m256) -> __m256 {
        in_registers!(_mm256_cvtepi32_ps(cast(sum)))
    }
}

/// Operands in sixteen 16-bit lanes, and sums in eight 32-bit lanes. Only an [`Avx2`] makes one.
#[derive(Clone, Copy)]
pub struct Avx2Integers(());

impl Avx2Integers {
    #[inline(always)]
    fn widen<T: Value>(self, bytes: __m128i) -> __m256i {
        in_registers!(if T::KIND == Kind::I8 {
            _mm256_cvtepi8_epi16(bytes)
        } else {
            _mm256_cvtepu8_epi16(bytes)
        })
    }
}

impl Arithmetic for Avx2Integers {
    type Vector = __m256i;
    type Total = f64;
    const WIDTH: usize = 16;
    const REGISTERS: usize = 2;

    intrinsics! {
        fn zero() -> __m256i = _mm256_setzero_si256;
        fn sub(a: __m256i, b: __m256i) -> __m256i = _mm256_sub_epi16;
        fn add(a: __m256i, b: __m256i) -> __m256i = _mm256_add_epi32;
    }

    #[inline(always)]
    fn load<T: Value>(self, values: &[T]) -> __m256i {
        self.widen::<T>(read(values))
    }

    #[inline(always)]
    fn load_partial<T: Value>(self, values: &[T]) -> __m256i {
        self.widen::<T>(cast(short_read(values)))
    }

    #[inline(always)]
    fn mul_add(self, a: __m256i, b: __m256i, sum: __m256i) -> __m256i {
        in_registers!(_mm256_add_epi32(_mm256_madd_epi16(a, b), sum))
    }

    #[inline(always)]
    fn total(self, sum: __m256i) -> f64 {
        let sum = in_registers!(_mm_add_epi32(
            _mm256_castsi256_si128(sum),
            _mm256_extracti128_si256::<1>(sum)
        ));
        portable::WideIntegers.total(cast(sum))
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d]: [__m256i; 4]) -> [f64; 4] {
        cast::<_, [i32; 4]>(in_registers!({
            let sums = _mm256_hadd_epi32(_mm256_hadd_epi32(a, b), _mm256_hadd_epi32(c, d));
            _mm_add_epi32(_mm256_castsi256_si128(sums), _mm256_extracti128_si256::<1>(sums))
        }))
        .map(f64::from)
    }
}
