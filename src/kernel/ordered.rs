//! Scores as integers in the same order.

/// An integer in the order of `score`, with -0 equal to 0. Integers compare without branches.
#[inline(always)]
pub fn ordered(score: f32) -> i32 {
    let bits = (score + 0.0).to_bits() as i32;
    bits ^ ((bits >> 31) & i32::MAX)
}

/// The score of which `ordered` gave `key`.
#[inline(always)]
pub fn unordered(key: i32) -> f32 {
    f32::from_bits((key ^ ((key >> 31) & i32::MAX)) as u32)
}
