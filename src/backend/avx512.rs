//! AVX-512 F, BW and VL, with VNNI for bytes where the CPU has it.

use core::arch::x86_64::*;

use bytemuck::cast;

use super::avx2::Avx2;
use super::doubles::avx512::Avx512Doubles;
use super::portable::{Wide, read};
use crate::kernel::lanes::{Arithmetic, Floats, I16Lanes, Lanes};
use crate::kernel::value::{Kind, Value};

/// Proof that the CPU has AVX-512 F, BW and VL, and VNNI too if `VNNI`: only the entry points
/// make one.
#[derive(Clone, Copy)]
pub struct Avx512<const VNNI: bool>(pub(super) ());

outline!(outline, "avx512f,avx512bw,avx512vl");
outline!(vnni_outline, "avx512f,avx512bw,avx512vl,avx512vnni");

/// The mask of the first `n` lanes. One load is less work than a shift by a variable.
const FIRST_LANES: &[u32; 33] = &{
    let (mut masks, mut n) = ([0; 33], 0);
    while n < 32 {
        masks[n + 1] = masks[n] << 1 | 1;
        n += 1;
    }
    masks
};

impl<const VNNI: bool> Avx512<VNNI> {
    /// Sixteen compact values, from the low bytes of `bits`.
    #[inline(always)]
    fn widen<T: Value>(self, bits: __m256i) -> __m512 {
        in_registers!(match T::KIND {
            Kind::F16 => _mm512_cvtph_ps(bits),
            Kind::Bf16 => cast(_mm512_slli_epi32::<16>(_mm512_cvtepu16_epi32(bits))),
            Kind::I8 => _mm512_cvtepi32_ps(_mm512_cvtepi8_epi32(_mm256_castsi256_si128(bits))),
            Kind::U8 => _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(_mm256_castsi256_si128(bits))),
            Kind::F32 | Kind::F64 => unreachable!(),
        })
    }

    /// Up to 32 bytes of `values`, then zeros.
    #[inline(always)]
    fn read_partial<T: Value>(self, values: &[T]) -> __m256i {
        let mask = FIRST_LANES[size_of_val(values).min(32)];
        // SAFETY: `self` proves BW and VL, and the mask selects only bytes within `values`.
        unsafe { _mm256_maskz_loadu_epi8(mask, values.as_ptr().cast()) }
    }

    #[inline(always)]
    fn fold(self, sum: __m512) -> __m256 {
        let [low, high] = cast(sum);
        self.avx2().add(low, high)
    }

    #[inline(always)]
    pub(super) fn avx2(self) -> Avx2 {
        // SAFETY: AVX-512 is only ever detected together with the features of `Avx2`.
        unsafe { Avx2::assume() }
    }
}

impl<const VNNI: bool> Arithmetic for Avx512<VNNI> {
    type Vector = __m512;
    type Total = f32;
    const WIDTH: usize = 16;
    const REGISTERS: usize = 2;
    /// Each load of sixteen `f32` would cross a line, and cost as much as two.
    const LOADS_HEADS: bool = true;

    intrinsics! {
        fn zero() -> __m512 = _mm512_setzero_ps;
        fn sub(a: __m512, b: __m512) -> __m512 = _mm512_sub_ps;
        fn add(a: __m512, b: __m512) -> __m512 = _mm512_add_ps;
        fn mul_add(a: __m512, b: __m512, sum: __m512) -> __m512 = _mm512_fmadd_ps;
    }

    #[inline(always)]
    fn load<T: Value>(self, values: &[T]) -> __m512 {
        match size_of::<T>() {
            4 => read(values),
            2 => self.widen::<T>(read(values)),
            _ => self.widen::<T>(in_registers!(_mm256_zextsi128_si256(read(values)))),
        }
    }

    #[inline(always)]
    fn load_partial<T: Value>(self, values: &[T]) -> __m512 {
        if const { size_of::<T>() < 4 } {
            return self.widen::<T>(self.read_partial(values));
        }
        let mask = FIRST_LANES[values.len().min(16)] as u16;
        // SAFETY: `self` proves AVX-512, and the mask selects only lanes within `values`.
        unsafe { _mm512_maskz_loadu_ps(mask, values.as_ptr().cast()) }
    }

    #[inline(always)]
    fn total(self, sum: __m512) -> f32 {
        self.avx2().total(self.fold(sum))
    }

    #[inline(always)]
    fn load_head<T: Value>(self, values: &[T]) -> __m512 {
        let len = (size_of_val(values) / 4).min(16);
        let start = values.as_ptr().cast::<f32>().wrapping_sub(16 - len);
        // SAFETY: `self` proves AVX-512, and the mask selects only the last `len` lanes, which lie
        // within `values`.
        unsafe { _mm512_maskz_loadu_ps((0xffff_0000u32 >> len) as u16, start) }
    }

    #[inline(always)]
    fn rotate(self, sum: __m512, head: usize) -> __m512 {
        const LANES: [i32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
        in_registers!(_mm512_permutexvar_ps(
            _mm512_sub_epi32(cast(LANES), _mm512_set1_epi32(head as i32)),
            sum
        ))
    }

    #[inline(always)]
    fn halve(self, sum: __m512) -> __m512 {
        in_registers!(_mm512_zextps256_ps512(self.fold(sum)))
    }

    #[inline(always)]
    fn totals(self, [a, b, c, d]: [__m512; 4]) -> [f32; 4] {
        self.avx2().totals([self.fold(a), self.fold(b), self.fold(c), self.fold(d)])
    }
}

impl<const VNNI: bool> Floats for Avx512<VNNI> {
    intrinsics! {
        fn splat(value: f32) -> __m512 = _mm512_set1_ps;
        fn mul(a: __m512, b: __m512) -> __m512 = _mm512_mul_ps;
    }
}

impl<const VNNI: bool> Lanes for Avx512<VNNI> {
    type Integers = Avx512Integers<VNNI>;
    type Doubles = Avx512Doubles;
    const TILE_VECTORS: usize = 4;

    #[inline(always)]
    fn integers(self) -> Avx512Integers<VNNI> {
        Avx512Integers(self)
    }

    #[inline(always)]
    fn doubles(self) -> Avx512Doubles {
        Avx512Doubles(Avx512(()))
    }

    #[inline(always)]
    fn store(self, vector: __m512, out: &mut [f32]) {
        // SAFETY: `self` proves AVX-512, and the slice has just been cut to sixteen values.
        unsafe { _mm512_storeu_ps(out[..16].as_mut_ptr(), vector) }
    }

    #[inline(always)]
    fn min_max(self, a: [f64; 16], b: [f64; 16]) -> ([f64; 16], [f64; 16]) {
        let [mut low, mut high]: [[__m512d; 2]; 2] = cast([a, b]);
        for (a, b) in low.iter_mut().zip(&mut high) {
            (*a, *b) = in_registers!((_mm512_min_pd(*a, *b), _mm512_max_pd(*a, *b)));
        }
        (cast(low), cast(high))
    }

    #[inline(always)]
    fn greater(self, a: __m512, b: __m512) -> __m512 {
        in_registers!(_mm512_max_ps(a, b))
    }

    #[inline(always)]
    fn clamp(self, vector: __m512) -> __m512 {
        // Given a NaN, these instructions return their second operand.
        in_registers!(_mm512_max_ps(self.splat(-1.0), _mm512_min_ps(self.splat(1.0), vector)))
    }

    #[inline(always)]
    fn prefetch<T>(self, address: *const T) {
        Wide(()).prefetch(address);
    }

    #[inline(always)]
    fn outline<A, B, R>(self, a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
        // SAFETY: `self` proves that the CPU has the features.
        unsafe { if VNNI { vnni_outline(a, b, work) } else { outline(a, b, work) } }
    }
}

impl I16Lanes for Avx512<true> {
    #[inline(always)]
    fn mul_add_i16(self, a: __m512, b: __m512, sum: __m512) -> __m512 {
        cast(self.integers().mul_add(cast(a), cast(b), cast(sum)))
    }

    #[inline(always)]
    fn i16_sums_to_floats(self, sum: __m512) -> __m512 {
        in_registers!(_mm512_cvtepi32_ps(cast(sum)))
    }
}

/// Operands in thirty-two 16-bit lanes, and sums in sixteen 32-bit lanes.
#[derive(Clone, Copy)]
pub struct Avx512Integers<const VNNI: bool>(Avx512<VNNI>);

impl<const VNNI: bool> Avx512Integers<VNNI> {
    #[inline(always)]
    fn widen<T: Value>(self, bytes: __m256i) -> __m512i {
        in_registers!(if T::KIND == Kind::I8 {
            _mm512_cvtepi8_epi16(bytes)
        } else {
            _mm512_cvtepu8_epi16(bytes)
        })
    }
}

impl<const VNNI: bool> Arithmetic for Avx512Integers<VNNI> {
    type Vector = __m512i;
    type Total = f64;
    const WIDTH: usize = 32;
    const REGISTERS: usize = 2;

    intrinsics! {
        fn zero() -> __m512i = _mm512_setzero_si512;
        fn sub(a: __m512i, b: __m512i) -> __m512i = _mm512_sub_epi16;
        fn add(a: __m512i, b: __m512i) -> __m512i = _mm512_add_epi32;
    }

    #[inline(always)]
    fn load<T: Value>(self, values: &[T]) -> __m512i {
        self.widen::<T>(read(values))
    }

    #[inline(always)]
    fn load_partial<T: Value>(self, values: &[T]) -> __m512i {
        self.widen::<T>(self.0.read_partial(values))
    }

    #[inline(always)]
    fn mul_add(self, a: __m512i, b: __m512i, sum: __m512i) -> __m512i {
        in_registers!(if VNNI {
            _mm512_dpwssd_epi32(sum, a, b)
        } else {
            _mm512_add_epi32(_mm512_madd_epi16(a, b), sum)
        })
    }

    #[inline(always)]
    fn total(self, sum: __m512i) -> f64 {
        in_registers!(_mm512_reduce_add_epi32(sum)).into()
    }

    #[inline(always)]
    fn totals(self, sums: [__m512i; 4]) -> [f64; 4] {
        let (half, [[a, b], [c, d], [e, f], [g, h]]) =
            (self.0.avx2().integers(), cast::<_, [[__m256i; 2]; 4]>(sums));
        half.totals([half.add(a, b), half.add(c, d), half.add(e, f), half.add(g, h)])
    }
}
