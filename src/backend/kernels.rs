//! The kernels on numbers, and the lanes that each is compiled for.

#[cfg(feature = "half")]
use half::{bf16, f16};

use crate::Rows;
#[cfg(feature = "search")]
use crate::kernel::exact::{self, PerQuery, select::Keys, tile::ExactJob};
#[cfg(feature = "f64")]
use crate::kernel::pair_f64;
use crate::kernel::tile::{self, TileJob};
use crate::kernel::value::Value;
use crate::kernel::{many, maxsim, pair, strip};

/// An element type for which the [`Kernels`] are compiled.
pub trait Compiled: Value {
    /// Their entry points.
    const KERNEL_TABLES: Tables<Self>;
}

element_kernels! {
    /// The kernels for elements of type `T`.
    Kernels<T> {
        fn cosine(a: &[T], b: &[T]) -> f32 = pair::cosine;
        fn dot(a: &[T], b: &[T]) -> f32 = pair::dot;
        fn squared_euclidean(a: &[T], b: &[T]) -> f32 = pair::squared_euclidean;
        fn diagonals(a: &[T], b: &[T]) -> [f64; 2] = pair::diagonals;
        fn norm(a: &[T]) -> f32 = pair::norm;
        fn prefetch(row: &[T]) = pair::prefetch;
        fn full_range_norm(a: &[T]) -> f64 = pair::shared_norm;
        fn divide(row: &[T], norm: f64, out: &mut [f32]) = pair::divide;
        fn cosines(query: &[T], rows: &[&[T]], out: &mut [f32]) = many::cosines;
        fn strip(queries: &[f32], rows: &[&[T]], dots: &mut [f32], norms: &mut [f32]) = strip::strip;
        #[cfg(feature = "search")]
        fn f32_query_cosines(query: &[f32], rows: &[&[T]], out: &mut [f32]) = many::cosines;
        #[cfg(feature = "search")]
        fn dots(query: &[f32], rows: &[&[T]], out: &mut [f32]) = many::dots;
        #[cfg(feature = "search")]
        fn squared_distances(query: &[f32], rows: &[&[T]], out: &mut [f32]) = many::squared_distances;
    }

    mod of_f32: f32 for [scalar, wide, avx2, avx512];
    #[cfg(feature = "half")]
    mod of_f16: f16 for [scalar, wide, avx2, avx512];
    #[cfg(feature = "half")]
    mod of_bf16: bf16 for [scalar, wide, avx2, avx512];
    // Without VNNI, bytes gain too little from wider lanes to be worth compiling again.
    #[cfg(feature = "bytes")]
    mod of_i8: i8 for [scalar, wide, avx2, vnni];
    #[cfg(feature = "bytes")]
    mod of_u8: u8 for [scalar, wide, avx2, vnni];
}

impl<T: Compiled> Kernels<T> {
    /// Writes `row` as `f32`, normalised if `unit`, and returns its norm.
    #[inline]
    pub(crate) fn widen(self, row: &[T], unit: bool, out: &mut [f32]) -> f64 {
        let norm = self.full_range_norm(row);
        self.divide(row, if unit { norm } else { 1.0 }, out);
        norm
    }
}

kernels! {
    /// The kernels that only ever see `f32`.
    FloatKernels for [scalar, wide, avx2, avx512] {
        fn normalize(row: &mut [f32]) = pair::normalize;
        fn best_query_offset(first: &[f32], second: &[f32]) -> usize = many::best_query_offset;
        fn panel_width() -> usize = tile::panel_width;
        fn tiles(job: &TileJob, out: &mut [&mut [f32]]) = tile::tiles;
        fn maxsim_panel_width() -> usize = maxsim::panel_width;
        fn best_cosines(panels: &[f32], rows: Rows, best: &mut [f32]) -> bool = maxsim::best_cosines;
        fn peak_burst(rounds: usize) -> u64 = tile::peak_burst;
        #[cfg(feature = "search")]
        fn exact_scores(job: &mut ExactJob) -> bool = exact::tile::exact_scores;
        #[cfg(feature = "search")]
        fn select(scores: &[PerQuery], keys: &mut [Keys]) = exact::select::select;
    }
}

#[cfg(feature = "f64")]
kernels! {
    /// The kernels for vectors of `f64`.
    F64Kernels for [scalar, wide, avx2, avx512] {
        fn cosine(a: &[f64], b: &[f64]) -> f64 = pair_f64::cosine;
        fn dot(a: &[f64], b: &[f64]) -> f64 = pair_f64::dot;
        fn squared_euclidean(a: &[f64], b: &[f64]) -> f64 = pair_f64::squared_euclidean;
        fn diagonals(a: &[f64], b: &[f64], squares: [f64; 2]) -> [f64; 2] = pair_f64::diagonals;
        fn cosines(query: &[f64], rows: &[&[f64]], out: &mut [f64]) = pair_f64::cosines;
    }
}

kernels! {
    /// The kernels on pairs of `i16`, whose panels are as wide as those of the `f32` kernels.
    I16Kernels for [avx2, vnni] {
        fn tiles(job: &TileJob, out: &mut [&mut [f32]]) = tile::i16_tiles;
    }
}
