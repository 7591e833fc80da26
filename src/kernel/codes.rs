//! How 8-bit codes lie in memory: for one vector ([`Record`]), and for many rows ([`Panels`]).
//!
//! A *word* is four codes. A *level* is 32 dimensions, or eight words. After each level, a pair's
//! score is at most offset + offset + step × step × (the codes' dot product so far) + margin × margin.

use core::ops::Range;

use bytemuck::{cast_ref, cast_slice};

/// The rows whose codes are interleaved, one in each 32-bit lane.
pub const PANEL_ROWS: usize = 16;
/// The panels across the widest tile. Rows are padded to whole bands.
pub const BAND_PANELS: usize = 4;
pub const BAND_ROWS: usize = BAND_PANELS * PANEL_ROWS;
/// Dimensions in a level.
pub const LEVEL_DIMS: usize = 32;
/// Words in a level.
pub const LEVEL_WORDS: usize = LEVEL_DIMS / 4;
/// Where running sums have 16 bits, they start afresh after this many levels.
pub const SHORT_SUM_LEVELS: usize = 4;

/// One cache line: a word of codes, or a float, for each row of a panel.
pub type Line = wide::u32x16;

/// Half a cache line: a `bf16`, which is the upper half of a float, for each row of a panel.
pub type HalfLine = [u16; PANEL_ROWS];

/// One level of one vector.
#[derive(Clone, Copy, Default)]
pub struct Level {
    /// The signed codes.
    pub words: [u32; LEVEL_WORDS],
    /// The factor that this vector gives to the bound on all that the codes so far leave out.
    pub margin: f32,
    /// The sum of the squares of the level's coordinates.
    pub squares: f32,
    /// For a query, the word that a running sum over this level starts from.
    pub start: u32,
}

/// An encoded vector: its coordinates are roughly `step` × its codes. The step and the margins fit a
/// `bf16` exactly.
#[derive(Clone, Copy, Default)]
pub struct Record<'a> {
    pub levels: &'a [Level],
    pub step: f32,
    /// The part of any score that depends on this vector alone.
    pub offset: f32,
    /// For a query, the power of two that turns a bound into the metric's units.
    pub scale: f32,
}

/// The order of the codes in memory. It should be that in which they are read.
#[derive(Clone, Copy, PartialEq)]
pub enum Order {
    /// The margins and codes of one level, and then of the next: for a scan that stops after a few
    /// levels. One long run comes from memory half as fast again as a short run from each band.
    ByLevel,
    /// All margins, and then all levels of one band after another: for a scan that reads nearly all.
    ByBand,
}

/// The sizes of [`Panels`], and so where each line is. The offsets of all panels come first, then their
/// steps, and then the margins and codes in some [`Order`].
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    /// Words in a row. The last level may have fewer than the others.
    pub words: usize,
    pub levels: usize,
    /// The panels that there is room for.
    pub panels: usize,
    first_codes: usize,
    /// The lines from one level's margins to the next's, from one level's codes to the next's, and
    /// from one band's codes to the next's.
    margin_stride: usize,
    level_stride: usize,
    band_stride: usize,
}

impl Shape {
    /// The shape of `rows` rows of `dim` codes.
    pub fn new(rows: usize, dim: usize, order: Order) -> Self {
        let (words, levels) = (dim.div_ceil(4), dim.div_ceil(LEVEL_DIMS));
        let (panels, band) = (rows.div_ceil(BAND_ROWS) * BAND_PANELS, BAND_PANELS * LEVEL_WORDS);
        let (half_lines, whole_level) = (panels / 2, panels / 2 + panels * LEVEL_WORDS);
        let (first_codes, margin_stride, level_stride, band_stride) = match order {
            Order::ByLevel => (4 * half_lines, whole_level, whole_level, band),
            Order::ByBand => ((3 + levels) * half_lines, half_lines, band, BAND_PANELS * words),
        };
        Self { words, levels, panels, first_codes, margin_stride, level_stride, band_stride }
    }

    /// The same panels, as a query sees them that has only the first `levels`.
    #[inline]
    pub fn truncated(self, levels: usize) -> Self {
        Self { levels, words: self.words.min(levels * LEVEL_WORDS), ..self }
    }

    /// The lines of all panels, of which there is at least one.
    pub fn lines(self) -> usize {
        let width = self.width(self.levels - 1);
        self.codes(self.levels - 1, self.panels - 1, width) + width
    }

    /// The lines with the offset of each row. The next two have half a line for each panel.
    #[inline(always)]
    pub fn offsets(self) -> Range<usize> {
        0..self.panels
    }

    #[inline(always)]
    pub fn steps(self) -> Range<usize> {
        self.panels..self.panels + self.panels / 2
    }

    #[inline(always)]
    pub fn margins(self, level: usize) -> Range<usize> {
        let first = self.steps().end + level * self.margin_stride;
        first..first + self.panels / 2
    }

    /// The first of the `width` lines of codes that `panel` has in `level`. A band's panels follow
    /// each other.
    #[inline(always)]
    pub fn codes(self, level: usize, panel: usize, width: usize) -> usize {
        let band = level * self.level_stride + panel / BAND_PANELS * self.band_stride;
        self.first_codes + band + panel % BAND_PANELS * width
    }

    /// The words in `level`.
    #[inline(always)]
    pub fn width(self, level: usize) -> usize {
        (self.words - level * LEVEL_WORDS).min(LEVEL_WORDS)
    }

    #[inline(always)]
    pub fn level_stride(self) -> usize {
        self.level_stride
    }
}

/// Encoded rows. Their codes are stored with 128 added, as x86 multiplies unsigned by signed bytes.
#[derive(Clone, Copy)]
pub struct Panels<'a> {
    pub shape: Shape,
    pub lines: &'a [Line],
}

/// The terms of the bounds after one level, for each panel.
#[derive(Clone, Copy)]
pub struct RowTerms<'a> {
    pub offsets: &'a [Line],
    pub steps: &'a [HalfLine],
    pub margins: &'a [HalfLine],
}

impl<'a> Panels<'a> {
    #[inline(always)]
    pub fn terms(self, level: usize) -> RowTerms<'a> {
        let Self { shape, lines } = self;
        RowTerms {
            offsets: &lines[shape.offsets()],
            steps: &cast_slice(&lines[shape.steps()])[..shape.panels],
            margins: &cast_slice(&lines[shape.margins(level)])[..shape.panels],
        }
    }
}

/// The least `bf16` that is at least `value`, which is positive.
#[inline(always)]
pub fn round_up_to_bf16(value: f32) -> f32 {
    f32::from_bits((value.to_bits() + 0xffff) & !0xffff)
}

/// The lanes of `line`.
#[inline(always)]
pub fn words(line: &Line) -> &[u32; PANEL_ROWS] {
    cast_ref(line)
}

/// The numbers of the bits that are set in `mask`, ascending.
#[inline(always)]
pub fn set_bits(mask: impl Into<u64>) -> impl Iterator<Item = usize> {
    let mut mask = mask.into();
    core::iter::from_fn(
        #[inline(always)]
        move || {
            let bit = (mask != 0).then_some(mask.trailing_zeros() as usize)?;
            mask &= mask - 1;
            Some(bit)
        },
    )
}
