//! The kernels on packed bits, for each way of counting them.

use crate::Rows;
use crate::kernel::bits;

table! {
    /// The kernels on packed bits.
    BitKernels {
        fn hamming(a: &[u8], b: &[u8]) -> u64;
        fn jaccard(a: &[u8], b: &[u8]) -> f64;
        fn hammings(query: &[u8], rows: &[&[u8]], out: &mut [u64]);
        fn jaccards(query: &[u8], rows: &[&[u8]], out: &mut [f64]);
        fn first_nearer(query: &[u8], rows: Rows<u8>, limit: u64) -> Option<(usize, u64)>;
        fn panel_width() -> usize;
        fn screen_panel(panel: &[u32], limits: &[u32], rows: &[&[u8]], out: &mut [u32]) -> u64;
    }
}

/// Defines a back end's `KERNELS`.
macro_rules! bit_entry_points {
    ($lanes:expr $(, $features:literal)?) => {
        pub(in crate::backend) static KERNELS: super::BitKernels = {
            use super::bits;
            super::BitKernels {
                hamming: entry!($lanes, $($features)?, bits::hamming, (a: &[u8], b: &[u8]) -> u64),
                jaccard: entry!($lanes, $($features)?, bits::jaccard, (a: &[u8], b: &[u8]) -> f64),
                hammings: entry!($lanes, $($features)?, bits::hammings, (query: &[u8], rows: &[&[u8]], out: &mut [u64])),
                jaccards: entry!($lanes, $($features)?, bits::jaccards, (query: &[u8], rows: &[&[u8]], out: &mut [f64])),
                first_nearer: entry!($lanes, $($features)?, bits::first_nearer, (query: &[u8], rows: crate::Rows<u8>, limit: u64) -> Option<(usize, u64)>),
                panel_width: entry!($lanes, $($features)?, bits::panel_width, () -> usize),
                screen_panel: entry!($lanes, $($features)?, bits::screen_panel, (panel: &[u32], limits: &[u32], rows: &[&[u8]], out: &mut [u32]) -> u64),
            }
        };
    };
}

#[cfg(backend_x86)]
pub(super) mod avx2;
#[cfg(backend_x86)]
pub(super) mod avx512;
pub(super) mod portable;

/// Counts of at most 8 that can be added in a byte.
const STEPS_IN_A_BYTE: usize = 31;
