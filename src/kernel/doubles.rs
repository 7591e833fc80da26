//! The careful arithmetic, for vectors whose `f32` sums overflow or vanish.

use super::lanes::{Arithmetic, Floats};
use super::value::Value;

/// Four `f64` lanes. No product of `f32` values rounds, overflows or underflows in them.
///
/// They are plain arrays, which the compiler vectorises, so every back end gets the same bits.
#[derive(Clone, Copy)]
pub struct Doubles;

impl Arithmetic for Doubles {
    type Vector = [f64; 4];
    type Total = f64;
    const WIDTH: usize = 4;
    const REGISTERS: usize = 2;

    #[inline(always)]
    fn zero(self) -> [f64; 4] {
        [0.0; 4]
    }

    #[inline(always)]
    fn load<T: Value>(self, values: &[T]) -> [f64; 4] {
        let values = &values[..4];
        [values[0].to_f64(), values[1].to_f64(), values[2].to_f64(), values[3].to_f64()]
    }

    #[inline(always)]
    fn load_partial<T: Value>(self, values: &[T]) -> [f64; 4] {
        let mut lanes = [0.0; 4];
        unrolled!(for lane in 0..4 => if lane < values.len() {
            lanes[lane] = values[lane].to_f64();
        });
        lanes
    }

    #[inline(always)]
    fn sub(self, a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
        [a[0] - b[0], a[1] - b[1], a[2] - b[2], a[3] - b[3]]
    }

    #[inline(always)]
    fn add(self, a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
        [a[0] + b[0], a[1] + b[1], a[2] + b[2], a[3] + b[3]]
    }

    #[inline(always)]
    fn mul_add(self, a: [f64; 4], b: [f64; 4], sum: [f64; 4]) -> [f64; 4] {
        self.add(self.mul(a, b), sum)
    }

    #[inline(always)]
    fn total(self, sum: [f64; 4]) -> f64 {
        (sum[0] + sum[2]) + (sum[1] + sum[3])
    }
}

impl Floats for Doubles {
    #[inline(always)]
    fn splat(self, value: f64) -> [f64; 4] {
        [value; 4]
    }

    #[inline(always)]
    fn mul(self, a: [f64; 4], b: [f64; 4]) -> [f64; 4] {
        [a[0] * b[0], a[1] * b[1], a[2] * b[2], a[3] * b[3]]
    }
}
