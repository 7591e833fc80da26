//! The ways to compute a block of a matrix, and the choice between them.

use super::operand::{NormCache, Operand};
use super::packing::Packing;
use super::tuning::*;
use super::{distances, packed, strip};
use crate::each::{pair_cost, score_rows};
use crate::kernel::pair::norm_is_safe_in_f32;
use crate::kernel::strip::STRIP_QUERIES;
use crate::kernel::value::Kind;
use crate::{Backend, Element, Error, Metric, Rows, memory};

/// It is chosen for a whole matrix, so that how that is cut into blocks changes no bit.
pub enum Method {
    /// The bits of a pair function for each entry.
    Pairs,
    /// The first set is short, and the second streams past it.
    StripColumns,
    /// The second set is short, and the first streams past it.
    StripRows,
    Packed,
    /// Packed, for squared distances, with this centre.
    Centred(Vec<f32>),
}

impl Method {
    pub fn choose(rows: usize, columns: usize, dim: usize) -> Self {
        let short = rows.min(columns);
        let strip_pays = short <= STRIP_ROWS.min(dim / STRIP_DIMS_PER_ROW);
        let strip_fits = short.next_multiple_of(STRIP_QUERIES) <= STRIP_VALUES / dim;
        match short {
            _ if short == 1 || rows.saturating_mul(columns) <= MAX_PAIRS => Self::Pairs,
            _ if strip_pays && strip_fits && rows <= columns => Self::StripColumns,
            _ if strip_pays && strip_fits => Self::StripRows,
            ..=LONG_PAIRS_ROWS if dim > MAX_F32_TERMS => Self::Pairs,
            _ => Self::Packed,
        }
    }

    /// A strip treats its two sides differently, so it would not be symmetric.
    pub fn choose_symmetric(rows: usize, dim: usize) -> Self {
        let few = if dim > MAX_F32_TERMS { LONG_PAIRS_ROWS } else { MAX_PAIRS.isqrt() };
        if rows <= few { Self::Pairs } else { Self::Packed }
    }

    /// The same, or the method that `metric` needs, for so many `rows` against `columns`.
    pub fn for_metric<T: Element>(
        self,
        backend: Backend,
        metric: Metric,
        rows: usize,
        columns: Rows<T>,
    ) -> Result<Self, Error> {
        let short = rows.min(columns.len());
        Ok(match (metric, self) {
            (Metric::Hamming, _) if cfg!(feature = "bytes") && T::KIND == Kind::U8 => Self::Pairs,
            (Metric::Hamming, _) => {
                return Err(Error::UnsupportedMetric {
                    metric,
                    with: "rows that are not bits in u8",
                });
            }
            (_, Self::Pairs) => Self::Pairs,
            (Metric::SquaredEuclidean, _) if short <= DISTANCE_PAIRS_ROWS => Self::Pairs,
            (Metric::SquaredEuclidean, _) => Self::Centred(distances::centre(backend, columns)?),
            (_, method) => method,
        })
    }

    /// Room for the norms of `rows`, if each of their segments would otherwise take a pass over them.
    pub fn norm_cache<T>(&self, rows: Rows<T>) -> Result<Vec<NormCache>, Error> {
        let is_split = matches!(self, Self::Packed | Self::Centred(_)) && rows.dim() > MAX_UNSPLIT;
        memory::filled(if is_split { rows.len() } else { 0 }, NormCache::new())
    }

    /// Roughly the time that one thread takes.
    pub fn nanoseconds(&self, rows: usize, columns: usize, dim: usize) -> usize {
        let (entries, inputs) = (rows as f64 * columns as f64, (rows + columns) as f64);
        let nanoseconds = match self {
            Self::Pairs => entries * pair_cost(dim) as f64,
            _ => entries * (dim + 8) as f64 / 40.0 + inputs * (12 + 2 * pair_cost(dim)) as f64,
        };
        nanoseconds as usize
    }

    /// How many of `columns` go in one block.
    pub fn block_columns(&self, columns: usize, dim: usize) -> usize {
        match self {
            Self::Packed | Self::Centred(_) => packed::packed_columns(columns, dim),
            _ => (PACKED_WORDS / dim).clamp(STRIP_BLOCK, BLOCK_COLUMNS).min(columns),
        }
    }

    /// `out[i][j]` = the score of `a[i]` and `b[j]`; if `upper`, only where `j >= i`.
    pub fn fill<T: Element>(
        &self,
        backend: Backend,
        metric: Metric,
        [a, b]: [Operand<T>; 2],
        upper: bool,
        out: &mut [&mut [f32]],
    ) {
        let all_safe = match self {
            Self::Packed => {
                packed::multiply(backend, metric, Packing::of::<T>(backend), [a, b], upper, out)
            }
            Self::Centred(centre) => return distances::fill(backend, centre, [a, b], upper, out),
            Self::StripColumns => strip::multiply(backend, metric, a.rows, b.rows, false, out),
            Self::StripRows => strip::multiply(backend, metric, b.rows, a.rows, true, out),
            Self::Pairs => {
                for (out, row) in out.iter_mut().zip(a.rows) {
                    fill_by_pairs(backend, metric, row, b.rows, out);
                }
                true
            }
        };
        if !all_safe {
            redo_extreme_rows(backend, metric, a.rows, b.rows, out);
        }
    }
}

fn fill_by_pairs<T: Element>(
    backend: Backend,
    metric: Metric,
    row: &[T],
    columns: Rows<T>,
    out: &mut [f32],
) {
    if metric == Metric::Cosine {
        return score_rows(backend, row, &columns, 0, out, |row, columns, out| {
            backend.kernels().cosines(row, columns, out);
        });
    }
    out.iter_mut().zip(columns).for_each(|(out, column)| *out = pair(backend, metric, row, column));
}

#[inline(always)]
fn pair<T: Element>(backend: Backend, metric: Metric, a: &[T], b: &[T]) -> f32 {
    match metric {
        Metric::Cosine => backend.cosine(a, b),
        Metric::Dot => backend.dot(a, b),
        Metric::SquaredEuclidean => backend.squared_euclidean(a, b),
        #[cfg(feature = "bytes")]
        Metric::Hamming if const { matches!(T::KIND, Kind::U8) } => {
            backend.hamming(bytemuck::cast_slice(a), bytemuck::cast_slice(b)) as f32
        }
        Metric::Hamming => unreachable!("only bits have a method"),
    }
}

/// Computes again by pair functions the rows and columns whose norms are not safe in `f32`.
fn redo_extreme_rows<T: Element>(
    backend: Backend,
    metric: Metric,
    a: Rows<T>,
    b: Rows<T>,
    out: &mut [&mut [f32]],
) {
    let is_extreme = |row: &[T]| !norm_is_safe_in_f32(backend.norm(row).into());
    for (out, row) in out.iter_mut().zip(a).filter(|(_, row)| is_extreme(row)) {
        fill_by_pairs(backend, metric, row, b, out);
    }
    for (j, column) in b.iter().enumerate().filter(|(_, column)| is_extreme(column)) {
        for (out, row) in out.iter_mut().zip(a) {
            out[j] = pair(backend, metric, row, column);
        }
    }
}
