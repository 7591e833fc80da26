//! The element types, as the kernels see them.

use bytemuck::{Pod, cast, cast_slice, pod_read_unaligned};

/// How an element's bits are to be read.
#[derive(Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Kind {
    F64,
    F32,
    F16,
    Bf16,
    I8,
    U8,
}

/// An element that widens to `f32` exactly, or an `f64`, which only `f64` lanes may load.
pub trait Value: Pod + Send + Sync {
    /// A constant, so that a `match` on it costs nothing.
    const KIND: Kind;
    /// Whether products can be summed exactly in integers.
    const IS_BYTE: bool = matches!(Self::KIND, Kind::I8 | Kind::U8);

    /// The same number as an `f32`.
    #[inline(always)]
    fn widen(self) -> f32 {
        match Self::KIND {
            Kind::F64 => unreachable!(),
            Kind::F32 => cast(self),
            Kind::F16 => widen_f16(cast(self)),
            Kind::Bf16 => f32::from_bits(u32::from(cast::<Self, u16>(self)) << 16),
            Kind::I8 => cast::<Self, i8>(self).into(),
            Kind::U8 => cast::<Self, u8>(self).into(),
        }
    }

    /// The same number as an `f64`.
    #[inline(always)]
    fn to_f64(self) -> f64 {
        if const { matches!(Self::KIND, Kind::F64) } { cast(self) } else { self.widen().into() }
    }
}

/// Free of tables and jumps, so that a loop of these vectorises. No step has a subnormal `f32`,
/// which flush-to-zero would lose.
#[inline(always)]
fn widen_f16(bits: u16) -> f32 {
    const REBIAS: u32 = (127 - 15) << 23;
    const LEAST_NORMAL: u32 = REBIAS + (1 << 23);
    let sign = u32::from(bits & 0x8000) << 16;
    let magnitude = u32::from(bits & 0x7fff) << 13;
    let subnormal = f32::from_bits(LEAST_NORMAL + magnitude) - f32::from_bits(LEAST_NORMAL);
    let finite = if magnitude < 1 << 23 { subnormal.to_bits() } else { magnitude + REBIAS };
    let infinite = if magnitude >= 0x1f << 23 { 0xff << 23 } else { 0 };
    f32::from_bits(finite | infinite | sign)
}

/// The first values, as a register. Panics if there are too few to fill it.
#[inline(always)]
pub fn read<T: Pod, V: Pod>(values: &[T]) -> V {
    pod_read_unaligned(cast_slice(&values[..size_of::<V>() / size_of::<T>()]))
}

/// Up to 16 bytes of `values`, then zeros, without reading past the slice.
///
/// Two overlapping reads cover any length. Copying to a zeroed buffer would stall the load after.
#[inline(always)]
pub fn short_read<T: Value>(values: &[T]) -> [u64; 2] {
    let bytes: &[u8] = cast_slice(values);
    let len = bytes.len();
    let words = if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let high = u64::from_le_bytes(last).unbounded_shr(8 * (16 - len) as u32);
        [u64::from_le_bytes(first), high]
    } else if let (Some(&first), Some(&last)) = (bytes.first_chunk(), bytes.last_chunk()) {
        let (first, last) = (u32::from_le_bytes(first), u32::from_le_bytes(last));
        [u64::from(first) | u64::from(last) << (8 * (len - 4)), 0]
    } else if len > 0 {
        let byte = |at: usize| u64::from(bytes[at]) << (8 * at);
        [byte(0) | byte(len / 2) | byte(len - 1), 0]
    } else {
        [0; 2]
    };
    [words[0].to_le(), words[1].to_le()]
}

/// Up to four of `values`, which are `f32`, then zeros.
#[inline(always)]
pub fn short_floats<T: Value>(values: &[T]) -> [f32; 4] {
    match *cast_slice(values) {
        [] => [0.0; 4],
        [a] => [a, 0.0, 0.0, 0.0],
        [a, b] => [a, b, 0.0, 0.0],
        [a, b, c] => [a, b, c, 0.0],
        [a, b, c, d, ..] => [a, b, c, d],
    }
}

impl Value for f64 {
    const KIND: Kind = Kind::F64;
}

impl Value for f32 {
    const KIND: Kind = Kind::F32;
}

impl Value for i8 {
    const KIND: Kind = Kind::I8;
}

impl Value for u8 {
    const KIND: Kind = Kind::U8;
}

/// The steps and margins of search codes are stored as these.
#[cfg(feature = "search")]
impl Value for u16 {
    const KIND: Kind = Kind::Bf16;
}

#[cfg(feature = "half")]
impl Value for half::f16 {
    const KIND: Kind = Kind::F16;
}

#[cfg(feature = "half")]
impl Value for half::bf16 {
    const KIND: Kind = Kind::Bf16;
}
