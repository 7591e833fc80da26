//! The screening kernels of search, on each instruction set that multiplies bytes.

use crate::kernel::cascade::Screening;
use crate::kernel::encode::Encoding;

table! {
    /// The kernels on 8-bit codes.
    ScreenKernels {
        fn has_short_sums() -> bool;
        fn encode(job: &mut Encoding);
        fn screen(job: &mut Screening);
    }
}

/// Defines a back end's `SCREEN_KERNELS`.
#[allow(unused_macros)]
macro_rules! screening_entry_points {
    ($lanes:expr, $features:literal) => {
        pub(in crate::backend) static SCREEN_KERNELS: crate::backend::ScreenKernels = {
            use crate::kernel::{cascade, encode};
            crate::backend::ScreenKernels {
        has_short_sums: entry!($lanes, $features, encode::has_short_sums, () -> bool),
        encode: entry!($lanes, $features, encode::encode, (job: &mut encode::Encoding)),
        screen: entry!($lanes, $features, cascade::screen, (job: &mut cascade::Screening)),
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
