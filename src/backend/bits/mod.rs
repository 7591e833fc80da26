//! The kernels on packed bits, for each way of counting them.

use crate::kernel::bits;

kernels! {
    /// The kernels on packed bits.
    BitKernels for [portable_bits, avx2_bits, avx512_bits] {
        fn hamming(a: &[u8], b: &[u8]) -> u64 = bits::hamming;
        fn jaccard(a: &[u8], b: &[u8]) -> f64 = bits::jaccard;
        fn hammings(query: &[u8], rows: &[&[u8]], out: &mut [u64]) = bits::hammings;
        fn jaccards(query: &[u8], rows: &[&[u8]], out: &mut [f64]) = bits::jaccards;
        #[cfg(feature = "search")]
        fn first_nearer(query: &[u8], rows: crate::Rows<u8>, limit: u64) -> Option<(usize, u64)> = bits::first_nearer;
        #[cfg(feature = "search")]
        fn panel_width() -> usize = bits::panel_width;
        #[cfg(feature = "search")]
        fn panel_distances(panel: &[u32], limits: &[u32], rows: &[&[u8]], out: &mut [u32]) -> u64 = bits::panel_distances;
    }
}

#[cfg(backend_x86)]
pub(super) mod avx2;
#[cfg(backend_x86)]
pub(super) mod avx512;
pub(super) mod portable;

/// Counts of at most 8 that can be added in a byte.
const STEPS_IN_A_BYTE: usize = 31;
