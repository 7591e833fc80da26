//! Scores as integers in the same order, and selection and sorting by integers.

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

/// The `k`-th greatest of `scores`, counted from 1. It moves to index `k - 1`, after the greater ones.
#[inline(never)]
pub fn kth_greatest(scores: &mut [f32], k: usize) -> f32 {
    let keys: &mut [i32] = bytemuck::cast_slice_mut(scores);
    keys.iter_mut().for_each(|key| *key = !ordered(bytemuck::cast(*key)));
    keys.select_nth_unstable(k - 1);
    keys.iter_mut().for_each(|key| *key = bytemuck::cast(unordered(!*key)));
    scores[k - 1]
}

/// Sorts `numbers`, which fit a `u32`, by `key` and then by value. Each instance of a generic sort
/// adds to the build time, so small sorts share this one.
pub fn sort_by(numbers: &mut [usize], key: &dyn Fn(usize) -> u32) {
    let with_key = |&number: &usize| u64::from(key(number)) << 32 | number as u64;
    let mut keys = Vec::from_iter(numbers.iter().map(with_key));
    keys.sort_unstable();
    numbers.iter_mut().zip(keys).for_each(|(number, key)| *number = key as u32 as usize);
}
