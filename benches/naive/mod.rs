//! "The naive formula" of the benchmarks, the quickstart and the comparisons with other libraries.

/// The cosine as one would first write it: three running sums, in one pass.
pub fn cosine<T: Copy + Into<f32>>(a: &[T], b: &[T]) -> f32 {
    let (mut ab, mut aa, mut bb) = (0.0, 0.0, 0.0);
    for (&a, &b) in a.iter().zip(b) {
        let (a, b): (f32, f32) = (a.into(), b.into());
        ab += a * b;
        aa += a * a;
        bb += b * b;
    }
    ab / (f32::sqrt(aa) * f32::sqrt(bb))
}
