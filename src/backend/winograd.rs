//! The kernels of Winograd's inner product, and the CPUs on which they pay.

use super::Backend;
use crate::kernel::tile::TileJob;

table! {
    /// The kernels of Winograd's inner product.
    WinogradKernels {
        fn panel_width() -> usize;
        fn correct(len: usize, rows: &mut [f32]);
        fn tiles(job: &TileJob, out: &mut [&mut [f32]]);
    }
}

#[allow(unused_macros)]
macro_rules! winograd_kernels {
    ($lanes:expr $(, $features:literal)?) => {{
        use crate::kernel::winograd;
        &WinogradKernels {
            panel_width: entry!($lanes, $($features)?, winograd::panel_width, () -> usize),
            correct: entry!($lanes, $($features)?, winograd::correct, (len: usize, rows: &mut [f32])),
            tiles: entry!($lanes, $($features)?, winograd::tiles, (job: &TileJob, out: &mut [&mut [f32]])),
        }
    }};
}

impl Backend {
    /// Some only for AVX-512 on AMD, whose adders are apart from its multipliers.
    pub(crate) fn winograd_kernels(self) -> Option<&'static WinogradKernels> {
        // A back end's features have been detected. Only AMD has SSE4a.
        #[cfg(backend_x86)]
        if ["avx512f", "avx512bw", "avx512vl"].iter().all(|name| self.cpu_features().contains(name))
            && std::arch::is_x86_feature_detected!("sse4a")
        {
            use super::avx512::Avx512;
            return Some(winograd_kernels!(Avx512::<false>(()), "avx512f,avx512bw,avx512vl"));
        }
        None
    }
}

/// Lets the kernels be tested on any CPU with vectors.
#[cfg(all(test, backend_wide))]
pub static PORTABLE: &WinogradKernels = winograd_kernels!(super::portable::Wide(()));
