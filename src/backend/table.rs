//! Tables of entry points: each kernel, compiled for one instruction set.
//!
//! A call is one load and one indirect jump. The tables are statics of this crate, so the kernels
//! are compiled here, once, and not in each crate that uses them.

use crate::Rows;
use crate::kernel::exact::PerQuery;
use crate::kernel::exact::select::Keys;
use crate::kernel::exact::tile::ExactJob;
use crate::kernel::tile::TileJob;

/// Declares a table, with a safe method for each entry.
macro_rules! table {
    ($(#[$doc:meta])* $table:ident $(<$T:ident>)? {
        $(fn $name:ident($($argument:ident: $type:ty),*) $(-> $output:ty)?;)*
    }) => {
        $(#[$doc])*
        pub struct $table $(<$T>)? {
            $(pub(in crate::backend) $name: unsafe fn($($type),*) $(-> $output)?,)*
        }

        impl $(<$T>)? $table $(<$T>)? {
            $(#[inline]
            pub(crate) fn $name(&self, $($argument: $type),*) $(-> $output)? {
                // SAFETY: an entry asks only that the CPU have its features, and a table leaves
                // the back ends only after they have been detected.
                unsafe { (self.$name)($($argument),*) }
            })*
        }
    };
}

table! {
    /// The kernels for elements of type `T`.
    Kernels<T> {
        fn cosine(a: &[T], b: &[T]) -> f32;
        fn dot(a: &[T], b: &[T]) -> f32;
        fn squared_euclidean(a: &[T], b: &[T]) -> f32;
        fn diagonals(a: &[T], b: &[T]) -> [f64; 2];
        fn norm(a: &[T]) -> f32;
        fn prefetch(row: &[T]);
        fn full_range_norm(a: &[T]) -> f64;
        fn divide(row: &[T], norm: f64, out: &mut [f32]);
        fn cosines(query: &[T], rows: &[&[T]], out: &mut [f32]);
        fn scores(query: &[f32], rows: &[&[T]], out: &mut [f32]);
        fn dots(query: &[f32], rows: &[&[T]], out: &mut [f32]);
        fn squared_distances(query: &[f32], rows: &[&[T]], out: &mut [f32]);
        fn strip(queries: &[f32], rows: &[&[T]], dots: &mut [f32], norms: &mut [f32]);
    }
}

table! {
    /// The kernels that only ever see one type: `f32`, unless they are named for `f64`.
    FloatKernels {
        fn normalize(row: &mut [f32]);
        fn best_query_offset(first: &[f32], second: &[f32]) -> usize;
        fn panel_width() -> usize;
        fn tiles(job: &TileJob, out: &mut [&mut [f32]]);
        fn exact_scores(job: &mut ExactJob) -> bool;
        fn select(scores: &[PerQuery], keys: &mut [Keys]);
        fn maxsim_panel_width() -> usize;
        fn best_cosines(panels: &[f32], rows: Rows, best: &mut [f32]) -> bool;
        fn peak_burst(rounds: usize) -> u64;
        fn cosine_f64(a: &[f64], b: &[f64]) -> f64;
        fn dot_f64(a: &[f64], b: &[f64]) -> f64;
        fn squared_euclidean_f64(a: &[f64], b: &[f64]) -> f64;
        fn diagonals_f64(a: &[f64], b: &[f64], squares: [f64; 2]) -> [f64; 2];
        fn cosines_f64(query: &[f64], rows: &[&[f64]], out: &mut [f64]);
    }
}

table! {
    /// The kernels on pairs of `i16`, whose panels are as wide as those of the `f32` kernels.
    I16Kernels {
        fn tiles(job: &TileJob, out: &mut [&mut [f32]]);
    }
}

impl<T> Kernels<T> {
    /// Writes `row` as `f32`, normalised if `unit`, and returns its norm.
    #[inline]
    pub(crate) fn widen(&self, row: &[T], unit: bool, out: &mut [f32]) -> f64 {
        let norm = self.full_range_norm(row);
        self.divide(row, if unit { norm } else { 1.0 }, out);
        norm
    }
}

/// A function that calls `kernel` with the token `lanes`, compiled with `features`.
macro_rules! entry {
    ($lanes:expr, $($features:literal)?, $kernel:path, $(<$T:ident>)? ($($argument:ident: $type:ty),*) $(-> $output:ty)?) => {{
        $(#[target_feature(enable = $features)])?
        fn entry $(<$T: Value>)? ($($argument: $type),*) $(-> $output)? {
            $kernel($lanes, $($argument),*)
        }
        entry $(::<$T>)?
    }};
}

/// Defines a back end's `kernels`, and its `outline` if it has features.
macro_rules! entry_points {
    ($lanes:expr $(, $features:literal)?) => {
        pub(in crate::backend) const fn kernels<T: Value>() -> crate::backend::Kernels<T> {
            use crate::kernel::{many, pair, strip};
            crate::backend::Kernels {
                cosine: entry!($lanes, $($features)?, pair::cosine, <T>(a: &[T], b: &[T]) -> f32),
                dot: entry!($lanes, $($features)?, pair::dot, <T>(a: &[T], b: &[T]) -> f32),
                squared_euclidean: entry!($lanes, $($features)?, pair::squared_euclidean, <T>(a: &[T], b: &[T]) -> f32),
                diagonals: entry!($lanes, $($features)?, pair::diagonals, <T>(a: &[T], b: &[T]) -> [f64; 2]),
                norm: entry!($lanes, $($features)?, pair::norm, <T>(a: &[T]) -> f32),
                prefetch: entry!($lanes, $($features)?, pair::prefetch, <T>(row: &[T])),
                full_range_norm: entry!($lanes, $($features)?, pair::shared_norm, <T>(a: &[T]) -> f64),
                divide: entry!($lanes, $($features)?, pair::divide, <T>(row: &[T], norm: f64, out: &mut [f32])),
                cosines: entry!($lanes, $($features)?, many::cosines, <T>(query: &[T], rows: &[&[T]], out: &mut [f32])),
                scores: entry!($lanes, $($features)?, many::cosines, <T>(query: &[f32], rows: &[&[T]], out: &mut [f32])),
                dots: entry!($lanes, $($features)?, many::dots, <T>(query: &[f32], rows: &[&[T]], out: &mut [f32])),
                squared_distances: entry!($lanes, $($features)?, many::squared_distances, <T>(query: &[f32], rows: &[&[T]], out: &mut [f32])),
                strip: entry!($lanes, $($features)?, strip::strip, <T>(queries: &[f32], rows: &[&[T]], dots: &mut [f32], norms: &mut [f32])),
            }
        }

        $(#[target_feature(enable = $features)]
        #[inline(never)]
        pub(super) fn outline<A, B, R>(a: A, b: B, work: impl FnOnce(A, B) -> R) -> R {
            work(a, b)
        })?
    };
}

/// Defines a back end's `FLOAT_KERNELS`.
macro_rules! float_entry_points {
    ($lanes:expr $(, $features:literal)?) => {
        pub(in crate::backend) static FLOAT_KERNELS: crate::backend::FloatKernels = {
            use crate::kernel::{exact, many, maxsim, pair, pair_f64, tile};
            crate::backend::FloatKernels {
                normalize: entry!($lanes, $($features)?, pair::normalize, (row: &mut [f32])),
                best_query_offset: entry!($lanes, $($features)?, many::best_query_offset, (first: &[f32], second: &[f32]) -> usize),
                panel_width: entry!($lanes, $($features)?, tile::panel_width, () -> usize),
                tiles: entry!($lanes, $($features)?, tile::tiles, (job: &crate::kernel::tile::TileJob, out: &mut [&mut [f32]])),
                exact_scores: entry!($lanes, $($features)?, exact::tile::exact_scores, (job: &mut exact::tile::ExactJob) -> bool),
                select: entry!($lanes, $($features)?, exact::select::select, (scores: &[exact::PerQuery], keys: &mut [exact::select::Keys])),
                maxsim_panel_width: entry!($lanes, $($features)?, maxsim::panel_width, () -> usize),
                best_cosines: entry!($lanes, $($features)?, maxsim::best_cosines, (panels: &[f32], rows: crate::Rows, best: &mut [f32]) -> bool),
                peak_burst: entry!($lanes, $($features)?, tile::peak_burst, (rounds: usize) -> u64),
                cosine_f64: entry!($lanes, $($features)?, pair_f64::cosine, (a: &[f64], b: &[f64]) -> f64),
                dot_f64: entry!($lanes, $($features)?, pair_f64::dot, (a: &[f64], b: &[f64]) -> f64),
                squared_euclidean_f64: entry!($lanes, $($features)?, pair_f64::squared_euclidean, (a: &[f64], b: &[f64]) -> f64),
                diagonals_f64: entry!($lanes, $($features)?, pair_f64::diagonals, (a: &[f64], b: &[f64], squares: [f64; 2]) -> [f64; 2]),
                cosines_f64: entry!($lanes, $($features)?, pair_f64::cosines, (query: &[f64], rows: &[&[f64]], out: &mut [f64])),
            }
        };
    };
}

/// Defines a back end's `I16_KERNELS`.
#[allow(unused_macros)]
macro_rules! i16_entry_points {
    ($lanes:expr, $features:literal) => {
        pub(in crate::backend) static I16_KERNELS: crate::backend::I16Kernels = crate::backend::I16Kernels {
            tiles: entry!($lanes, $features, crate::kernel::tile::i16_tiles, (job: &crate::kernel::tile::TileJob, out: &mut [&mut [f32]])),
        };
    };
}

/// Calls intrinsics that work on registers alone, in a method of a token.
#[cfg(backend_x86)]
macro_rules! in_registers {
    ($call:expr) => {
        // SAFETY: `self` proves that the CPU has the instructions, and they touch no memory.
        unsafe { $call }
    };
}
