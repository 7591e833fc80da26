//! The screening kernels of search, on each instruction set that multiplies bytes.

use crate::kernel::encode::Summary;
use crate::kernel::screen::Screening;

table! {
    /// The kernels on 8-bit codes.
    ScreenKernels {
        fn encode(unit: &[f32], centre: &[f32], half_square: f32, query: bool, record: &mut [u32]) -> Summary;
        fn screen(job: &mut Screening) -> usize;
    }
}

/// Defines a back end's `SCREEN_KERNELS`.
#[allow(unused_macros)]
macro_rules! screening_entry_points {
    ($lanes:expr, $features:literal) => {
        pub(in crate::backend) static SCREEN_KERNELS: crate::backend::ScreenKernels = {
            use crate::kernel::{encode, screen};
            crate::backend::ScreenKernels {
                encode: entry!($lanes, $features, encode::encode, (unit: &[f32], centre: &[f32], half_square: f32, query: bool, record: &mut [u32]) -> encode::Summary),
                screen: entry!($lanes, $features, screen::screen, (job: &mut screen::Screening) -> usize),
            }
        };
    };
}

#[cfg(backend_x86)]
pub(super) mod avx2;
#[cfg(backend_neon)]
pub(super) mod neon;
#[cfg(backend_x86)]
pub(super) mod vnni;
