//! What the kernels ask of an instruction set.
//!
//! A value of an implementing type is a token: it can only be had where the CPU runs its
//! instructions, so every method is safe to call.

use bytemuck::cast;

use super::real::Real;
use super::value::{Kind, Value};

/// Enough to sum products: in `f32`, in `f64`, or in integers.
pub trait Arithmetic: Copy {
    /// One register of operands or of running sums.
    type Vector: Copy;
    /// A register's sum.
    type Total: Real;
    /// Elements in a vector.
    const WIDTH: usize;
    /// Vectors that one running sum is spread over: 2 or 4.
    const REGISTERS: usize;
    /// Whether it pays to load apart the head of a vector of `f32`: the values before its first
    /// cache line, so that no later load crosses two lines.
    const LOADS_HEADS: bool = false;

    /// All lanes zero.
    fn zero(self) -> Self::Vector;
    /// The first `WIDTH` values. Panics if there are fewer.
    fn load<T: Value>(self, values: &[T]) -> Self::Vector;
    /// At most `WIDTH` values, then zeros.
    fn load_partial<T: Value>(self, values: &[T]) -> Self::Vector;
    /// The difference of two operands.
    fn sub(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// The sum of two running sums.
    fn add(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
    /// `a * b + sum`, fused where the instruction set can.
    fn mul_add(self, a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector;
    /// The sum of the lanes. Back ends agree bit for bit, because each adds the upper half of its
    /// lanes to the lower until one is left.
    fn total(self, sum: Self::Vector) -> Self::Total;

    /// The length of the head of `values`, or 0 if heads are not loaded apart. Then the next two
    /// methods are not needed.
    #[inline(always)]
    fn head_len<T: Value>(self, values: &[T]) -> usize {
        if const { has_heads::<Self, T>() } {
            values.as_ptr().addr().wrapping_neg() % 64 / 4
        } else {
            0
        }
    }

    /// Zeros, and then `values`, which are a head.
    fn load_head<T: Value>(self, _values: &[T]) -> Self::Vector {
        unreachable!("there is no head")
    }

    /// Moves each lane up by `head`, and the last lanes to the front.
    fn rotate(self, _sum: Self::Vector, _head: usize) -> Self::Vector {
        unreachable!("there is no head")
    }

    /// The same sum, halved down to 256 bits. Sums that are added in this form round alike,
    /// whatever the width of a register.
    #[inline(always)]
    fn halve(self, sum: Self::Vector) -> Self::Vector {
        sum
    }

    /// Four totals at once. Back ends agree on these too: each halves its `f32` lanes down to
    /// eight, totals each four of those, and adds the two results. Other lanes follow `total`.
    #[inline(always)]
    fn totals(self, [a, b, c, d]: [Self::Vector; 4]) -> [Self::Total; 4] {
        [self.total(a), self.total(b), self.total(c), self.total(d)]
    }
}

/// Whether the head of a vector of `T` can be longer than 0.
pub const fn has_heads<M: Arithmetic, T: Value>() -> bool {
    M::LOADS_HEADS && matches!(T::KIND, Kind::F32)
}

/// Arithmetic that can also scale.
pub trait Floats: Arithmetic {
    /// `value` in every lane.
    fn splat(self, value: Self::Total) -> Self::Vector;
    /// The product, lane by lane.
    fn mul(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;
}

/// The `f32` lanes of a back end.
pub trait Lanes: Floats<Total = f32> {
    /// Exact arithmetic for pairs of byte vectors.
    type Integers: Arithmetic<Total = f64>;
    /// The lanes for vectors of `f64`.
    type Doubles: Floats<Total = f64>;
    /// Vectors across a matrix tile, at most 4: as many as leave its sums in registers.
    const TILE_VECTORS: usize;
    /// Whether it is fast enough to notice a few nanoseconds on a long vector. Only then are kernels
    /// compiled for more special cases, each of which lengthens the build.
    const IS_FAST: bool = Self::REGISTERS * Self::WIDTH >= 32;

    /// The same instruction set, on bytes.
    fn integers(self) -> Self::Integers;
    /// The same instruction set, on `f64`.
    fn doubles(self) -> Self::Doubles;
    /// Writes the first `WIDTH` values of `out`. Panics if there are fewer.
    fn store(self, vector: Self::Vector, out: &mut [f32]);
    /// Limits each lane to [-1, 1], and keeps NaN.
    fn clamp(self, vector: Self::Vector) -> Self::Vector;
    /// The greater of each pair of lanes, none of which is NaN.
    fn greater(self, a: Self::Vector, b: Self::Vector) -> Self::Vector;

    /// The lesser and the greater of each pair of values, none of which is NaN.
    #[inline(always)]
    fn min_max(self, a: [f64; 16], b: [f64; 16]) -> ([f64; 16], [f64; 16]) {
        let [[a0, a1], [b0, b1]]: [[wide::f64x8; 2]; 2] = cast([a, b]);
        (cast([a0.fast_min(b0), a1.fast_min(b1)]), cast([a0.fast_max(b0), a1.fast_max(b1)]))
    }

    /// At most `WIDTH` values, then zeros; a plain load where the compiler sees a whole vector.
    #[inline(always)]
    fn load_up_to<T: Value>(self, values: &[T]) -> Self::Vector {
        if values.len() >= Self::WIDTH { self.load(values) } else { self.load_partial(values) }
    }

    /// Hints that the cache line at `address`, which need not be valid, will be read soon.
    #[inline(always)]
    fn prefetch<T>(self, _address: *const T) {}

    /// Runs `work` out of line but with this instruction set, so that the caller stays short and
    /// needs no stack frame.
    #[inline(never)]
    fn outline<A, B, R>(self, a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
        work(a, b)
    }
}

/// Lanes that multiply two pairs of `i16` in less time than they would four `f32`.
pub trait I16Lanes: Lanes {
    /// Reads each lane's bits as two `i16` in `a` and `b`, and adds both products to an `i32`.
    fn mul_add_i16(self, a: Self::Vector, b: Self::Vector, sum: Self::Vector) -> Self::Vector;
    /// Those `i32` as `f32`.
    fn i16_sums_to_floats(self, sum: Self::Vector) -> Self::Vector;
}

/// Lanes of 32 bits that count their set bits.
pub trait BitLanes: Copy {
    /// One register of bits or of counts.
    type Words: Copy;
    /// Words of 32 bits in a register.
    const WIDTH: usize;
    /// How many results of `count` may be added before `lane_totals` must follow.
    const STEPS: usize;

    /// `word` in every lane.
    fn splat(self, word: u32) -> Self::Words;
    /// The first `4 * WIDTH` bytes. Panics if there are fewer.
    fn load(self, bytes: &[u8]) -> Self::Words;
    /// At most `4 * WIDTH` bytes, then zeros.
    fn load_partial(self, bytes: &[u8]) -> Self::Words;
    /// Writes the first `WIDTH` words of `out`. Panics if there are fewer.
    fn store(self, words: Self::Words, out: &mut [u32]);
    /// The bits that are set in either.
    fn or(self, a: Self::Words, b: Self::Words) -> Self::Words;
    /// The bits that are set in just one.
    fn xor(self, a: Self::Words, b: Self::Words) -> Self::Words;
    /// The sum, lane by lane.
    fn add(self, a: Self::Words, b: Self::Words) -> Self::Words;
    /// The number of set bits in each lane, which may be spread over the lane's four bytes.
    fn count(self, bits: Self::Words) -> Self::Words;
    /// Sums of those counts, as one number in each lane.
    fn lane_totals(self, counts: Self::Words) -> Self::Words;
    /// Sums of those counts, over all lanes.
    fn total(self, counts: Self::Words) -> u32;
    /// Whether `a < b` in any lane. Both are below 2³¹.
    fn any_below(self, a: Self::Words, b: Self::Words) -> bool;

    /// Starts to fetch the cache line at `address`, which may be any address.
    #[inline(always)]
    fn prefetch_bytes(self, _address: *const u8) {}

    /// Two of those totals at once.
    #[inline(always)]
    fn totals(self, [a, b]: [Self::Words; 2]) -> [u32; 2] {
        [self.total(a), self.total(b)]
    }
}
