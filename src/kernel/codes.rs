//! How 8-bit codes lie in memory: for one vector ([`Record`]), and for many rows ([`Panels`]).
//!
//! A *word* is four codes. A *level* is 32 dimensions, or eight words. After each level, a pair's
//! score is at most offset + offset + step × step × (the codes' dot product so far) + margin × margin.

use bytemuck::cast_ref;

/// The rows whose codes are interleaved, one in each 32-bit lane.
pub const PANEL_ROWS: usize = 16;
/// Dimensions in a level.
pub const LEVEL_DIMS: usize = 32;
/// Words in a level.
pub const LEVEL_WORDS: usize = LEVEL_DIMS / 4;
/// Where running sums have 16 bits, they start afresh after this many levels.
pub const SHORT_SUM_LEVELS: usize = 4;

/// One cache line: a word of codes, or a float, for each row of a panel.
pub type Line = wide::u32x16;

/// One level of one vector.
#[derive(Clone, Copy, Default)]
pub struct Level {
    /// The signed codes.
    pub words: [u32; LEVEL_WORDS],
    /// The factor that this vector gives to the bound on all that the codes so far leave out.
    pub margin: f32,
    /// The sum of the squares of the level's coordinates.
    pub squares: f32,
    /// For a query, the word that a running sum over this level alone starts from.
    pub start: u32,
    /// The same, for a running sum that ends with this level and begins as early as it can.
    pub run_start: u32,
}

/// An encoded vector: its coordinates are roughly `step` × its codes.
#[derive(Clone, Copy, Default)]
pub struct Record<'a> {
    pub levels: &'a [Level],
    pub step: f32,
    /// The part of any score that depends on this vector alone.
    pub offset: f32,
    /// For a query, the power of two that turns a bound into the metric's units.
    pub scale: f32,
}

/// The sizes of [`Panels`], and so where each part starts.
///
/// The steps of all panels come first, then the offsets, each level's margins and each level's
/// codes. So a scan that stops after a few levels reads nothing of the others.
#[derive(Clone, Copy, PartialEq)]
pub struct Shape {
    /// Words in a row. The last level may have fewer than the others.
    pub words: usize,
    /// The panels that there is room for.
    pub panels: usize,
}

impl Shape {
    /// The shape of `rows` rows of `dim` values.
    pub fn new(rows: usize, dim: usize) -> Self {
        Self { words: dim.div_ceil(4), panels: rows.div_ceil(PANEL_ROWS) }
    }

    #[inline(always)]
    pub fn levels(self) -> usize {
        self.words.div_ceil(LEVEL_WORDS)
    }

    /// The lines of all panels.
    #[inline(always)]
    pub fn lines(self) -> usize {
        self.panels * (2 + self.levels() + self.words)
    }

    #[inline(always)]
    pub fn steps(self) -> usize {
        0
    }

    #[inline(always)]
    pub fn offsets(self) -> usize {
        self.panels
    }

    #[inline(always)]
    pub fn margins(self, level: usize) -> usize {
        (2 + level) * self.panels
    }

    #[inline(always)]
    pub fn codes(self, level: usize) -> usize {
        (2 + self.levels() + level * LEVEL_WORDS) * self.panels
    }

    /// The lines of codes that a panel has in `level`.
    #[inline(always)]
    pub fn width(self, level: usize) -> usize {
        (self.words - level * LEVEL_WORDS).min(LEVEL_WORDS)
    }

    /// Each part's first line, and its lines for each panel.
    pub fn parts(self) -> impl Iterator<Item = (usize, usize)> {
        let floats = (0..2 + self.levels()).map(move |part| (part * self.panels, 1));
        floats.chain((0..self.levels()).map(move |level| (self.codes(level), self.width(level))))
    }
}

/// Encoded rows. Their codes are stored with 128 added, as x86 multiplies unsigned by signed bytes.
#[derive(Clone, Copy)]
pub struct Panels<'a> {
    pub shape: Shape,
    pub lines: &'a [Line],
}

/// The lanes of `line`.
#[inline(always)]
pub fn words(line: &Line) -> &[u32; PANEL_ROWS] {
    cast_ref(line)
}
