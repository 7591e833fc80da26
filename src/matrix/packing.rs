//! Copies rows into the form that the tiles want, widening and normalising them on the way.

use std::ops::Range;

use bytemuck::{cast_slice, cast_slice_mut};

use super::operand::Operand;
use super::transpose::write_columns;
use super::tuning::{MAX_F32_TERMS, MAX_NARROW_UNSPLIT, MAX_UNSPLIT};
use crate::backend::I16Kernels;
use crate::exec::runs;
use crate::kernel::pair::norm_is_safe_in_f32;
use crate::kernel::tile::{MAX_PANEL_WIDTH, STEPS};
use crate::kernel::value::Kind;
use crate::{Backend, Element};

/// A form of rows in 32-bit words.
#[derive(Clone, Copy)]
pub enum Packing<'a> {
    /// One `f32` in each word.
    Floats,
    /// The same, less this centre.
    Centred(&'a [f32]),
    /// Two bytes as `i16` in each word, and then a factor that scales the finished sums.
    BytePairs(I16Kernels),
}

impl Packing<'_> {
    /// The form in which `backend` multiplies rows of `T` fastest.
    pub fn of<T: Element>(backend: Backend) -> Self {
        backend.i16_kernels().filter(|_| T::IS_BYTE).map_or(Self::Floats, Self::BytePairs)
    }

    /// The values in a segment of rows of `dim`. It changes no bit, so it may depend on a block's
    /// `columns`.
    pub fn segment_len(self, dim: usize, columns: usize) -> usize {
        match self {
            Self::BytePairs(_) => even_segments(dim, 2 * MAX_UNSPLIT, 2 * STEPS),
            _ if columns <= MAX_PANEL_WIDTH => even_segments(dim, MAX_NARROW_UNSPLIT, STEPS),
            _ => even_segments(dim, MAX_UNSPLIT, STEPS),
        }
    }

    /// The words that so many `values` take.
    pub fn words(self, values: usize) -> usize {
        if matches!(self, Self::BytePairs(_)) { values.div_ceil(2) + 1 } else { values }
    }
}

/// The length of the segments of rows of `dim` values. A row of up to `unsplit` is one segment. Longer
/// ones have about equal segments of half that, which end where the tiles `restart` their sums anyway.
pub fn even_segments(dim: usize, unsplit: usize, restart: usize) -> usize {
    if dim <= unsplit {
        dim
    } else {
        dim.div_ceil(dim.div_ceil(unsplit / 2)).next_multiple_of(restart)
    }
}

/// Packs one segment of rows.
pub struct Packer<'a> {
    pub backend: Backend,
    pub packing: Packing<'a>,
    /// Whether the tiles should give cosines, and not dot products.
    pub normalize: bool,
    /// The dimensions to pack.
    pub segment: Range<usize>,
}

impl Packer<'_> {
    /// Packs whole rows of `dim` values as `f32`.
    pub fn whole_rows(backend: Backend, normalize: bool, dim: usize) -> Self {
        Self { backend, packing: Packing::Floats, normalize, segment: 0..dim }
    }

    /// The words of one packed row.
    pub fn words(&self) -> usize {
        self.packing.words(self.segment.len())
    }

    /// Fills `out` with the rows from `first` on, one after another, and then zeros. Returns whether
    /// their norms are safe in `f32`.
    pub fn pack_rows<T: Element>(&self, from: &Operand<T>, first: usize, out: &mut [f32]) -> bool {
        let words = self.words();
        let len = out.len().min(from.rows.len().saturating_sub(first) * words);
        let (out, padding) = out.split_at_mut(len);
        padding.fill(0.0);
        let mut all_safe = true;
        for (out, index) in out.chunks_exact_mut(words).zip(first..) {
            let (row, norm) = (from.rows.row(index), from.norm(self.backend, index));
            // Narrowed as `norm` narrows it, since that will find the rows to redo.
            all_safe &= norm_is_safe_in_f32((norm as f32).into());
            self.pack_row(row, if self.normalize { norm } else { 1.0 }, out);
        }
        all_safe
    }

    /// Packs the segment of a `row` that is to be divided by `norm`, unless that is 0.
    #[inline]
    fn pack_row<T: Element>(&self, row: &[T], norm: f64, out: &mut [f32]) {
        let values = &row[self.segment.clone()];
        if const { T::IS_BYTE } && matches!(self.packing, Packing::BytePairs(_)) {
            let (factor, pairs) = out.split_last_mut().expect("a row ends with its factor");
            // The norm of bytes is 0, or at least 1.
            *factor = if self.ends_sum(row.len()) { 1.0 / (norm as f32).max(1.0) } else { 1.0 };
            let (out, padding) = cast_slice_mut::<_, i16>(pairs).split_at_mut(values.len());
            padding.fill(0);
            for (out, &byte) in out.iter_mut().zip(cast_slice::<_, u8>(values)) {
                *out = if T::KIND == Kind::I8 { byte.cast_signed().into() } else { byte.into() };
            }
            return;
        }
        self.backend.kernels().divide(values, norm, out);
        if let Packing::Centred(centre) = self.packing {
            let centre = &centre[self.segment.clone()];
            out.iter_mut().zip(centre).for_each(|(value, centre)| *value -= centre);
        }
    }

    /// Fills `panels` with the rows from `first` on, as columns, `width` to a panel. `buffer` has room
    /// for four packed rows. Returns whether their norms are safe in `f32`.
    pub fn pack_panels<T: Element>(
        &self,
        from: &Operand<T>,
        (first, width): (usize, usize),
        buffer: &mut [f32],
        panels: &mut [f32],
    ) -> bool {
        let (words, mut all_safe) = (self.words(), true);
        let buffer = &mut buffer[..4 * words];
        for j in (0..panels.len() / words).step_by(4) {
            all_safe &= self.pack_rows(from, first + j, buffer);
            self.prefetch(from, first + j + 4, 4);
            let rows = std::array::from_fn(|n| &buffer[n * words..][..words]);
            write_columns(rows, &mut panels[j / width * width * words + j % width..], width);
        }
        all_safe
    }

    /// Starts to fetch `count` rows from `first` on, unless they are so short that the hardware will.
    pub fn prefetch<T: Element>(&self, from: &Operand<T>, first: usize, count: usize) {
        if self.segment.len() >= 64 {
            for index in (first..from.rows.len()).take(count) {
                self.backend.kernels().prefetch(&from.rows.row(index)[self.segment.clone()]);
            }
        }
    }

    /// Whether the segment starts one of the sums that are kept in `f32`.
    pub fn starts_sum(&self) -> bool {
        self.segment.start.is_multiple_of(MAX_F32_TERMS)
    }

    /// Whether it ends one, in rows of `dim` values.
    pub fn ends_sum(&self, dim: usize) -> bool {
        self.segment.end == dim || self.segment.end.is_multiple_of(MAX_F32_TERMS)
    }
}

/// The segments of `len` values in rows of `dim`. None crosses a multiple of [`MAX_F32_TERMS`].
pub fn segments(dim: usize, len: usize) -> impl Iterator<Item = Range<usize>> {
    runs(dim, MAX_F32_TERMS).flat_map(move |part| {
        runs(part.len(), len).map(move |run| part.start + run.start..part.start + run.end)
    })
}
