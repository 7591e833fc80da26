//! The two types that sums end in.

use core::ops::{Add, Div, Mul};

/// `f32` or `f64`.
pub trait Real:
    Copy + Into<f64> + Add<Output = Self> + Mul<Output = Self> + Div<Output = Self>
{
    const ZERO: Self;

    /// The nearest value.
    fn from_f64(value: f64) -> Self;
    fn sqrt(self) -> Self;
    /// Limits it to [-1, 1], and keeps NaN.
    fn clamp_to_unit(self) -> Self;
    /// Whether a sum of this size is right as it stands: nothing in it overflowed, what underflowed
    /// is negligible, and the product of two such sums is a normal number. Zero, negative numbers
    /// and NaN are out of range.
    fn in_safe_range(self) -> bool;
}

/// The safe range is from 2^−`$exponent` up to 2^`$exponent`.
macro_rules! real {
    ($type:ident, $exponent:literal) => {
        impl Real for $type {
            const ZERO: Self = 0.0;

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as $type
            }

            #[inline(always)]
            fn sqrt(self) -> Self {
                self.sqrt()
            }

            #[inline(always)]
            fn clamp_to_unit(self) -> Self {
                self.clamp(-1.0, 1.0)
            }

            #[inline(always)]
            fn in_safe_range(self) -> bool {
                // Positive numbers are in the order of their bits, so one comparison does.
                let half = $exponent << ($type::MANTISSA_DIGITS - 1);
                self.to_bits().wrapping_sub($type::to_bits(1.0) - half) < 2 * half
            }
        }
    };
}

real!(f32, 60);
real!(f64, 500);

/// The same sums in another type.
#[inline(always)]
pub fn convert<From: Real, To: Real, const N: usize>(sums: [From; N]) -> [To; N] {
    let mut converted = [To::ZERO; N];
    unrolled!(for n in 0..N => converted[n] = To::from_f64(sums[n].into()));
    converted
}

/// A sum in `f64` that keeps what each addition rounds away, so that its error does not grow with
/// the number of terms.
#[derive(Clone, Copy, Default)]
pub struct CompensatedSum {
    sum: f64,
    error: f64,
}

impl CompensatedSum {
    /// Knuth's two-sum.
    #[inline(always)]
    #[must_use]
    pub fn plus(self, term: f64) -> Self {
        let sum = self.sum + term;
        let added = sum - self.sum;
        Self { sum, error: self.error + ((self.sum - (sum - added)) + (term - added)) }
    }

    /// The sum, which is NaN if it overflowed.
    #[inline(always)]
    pub fn value(self) -> f64 {
        self.sum + self.error
    }

    /// The sum without the compensation.
    #[inline(always)]
    pub fn plain(self) -> f64 {
        self.sum
    }
}
