//! The codes of a segment's rows, interleaved in panels.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_mut, cast_slice};

use super::Basis;
use crate::kernel::codes::{Line, PANEL_ROWS, Panels, Record, Shape, words};
use crate::search::dense::storage::Owner;
use crate::{Error, memory};

/// The records of some rows in one basis, by slot.
pub struct Codes {
    pub basis: Arc<Basis>,
    shape: Shape,
    lines: Lines,
}

enum Lines {
    Owned(Vec<Line>),
    /// These bytes of a saved index, which start on a cache line.
    Saved(Owner<u8>, Range<usize>),
}

impl Codes {
    /// The codes of `count` `records`.
    pub fn new<'r>(
        basis: Arc<Basis>,
        count: usize,
        records: impl Iterator<Item = Record<'r>>,
    ) -> Result<Self, Error> {
        let shape = Shape::new(count, basis.centre.len());
        let mut codes =
            Self { basis, shape, lines: Lines::Owned(memory::zeros(shape.lines(), 1)?) };
        codes.write(0, records);
        Ok(codes)
    }

    /// The codes of `count` rows, which lie in `bytes` from `start` on, and where they end.
    pub fn saved(
        basis: Arc<Basis>,
        count: usize,
        bytes: &Owner<u8>,
        start: usize,
    ) -> Option<(Self, usize)> {
        let shape = Shape::new(count, basis.centre.len());
        let end = start.checked_add(shape.lines() * size_of::<Line>())?;
        bytemuck::try_cast_slice::<u8, Line>(bytes.values().get(start..end)?).ok()?;
        Some((Self { basis, shape, lines: Lines::Saved(bytes.clone(), start..end) }, end))
    }

    #[inline]
    pub fn panels(&self) -> Panels<'_> {
        let lines = match &self.lines {
            Lines::Owned(lines) => lines,
            Lines::Saved(bytes, range) => cast_slice(&bytes.values()[range.clone()]),
        };
        Panels { shape: self.shape, lines }
    }

    /// Whether [`write`](Self::write) can fill the first `rows` slots.
    pub fn can_write(&self, rows: usize) -> bool {
        matches!(self.lines, Lines::Owned(_)) && rows <= self.shape.panels * PANEL_ROWS
    }

    /// A copy with room for at least `rows` rows.
    pub fn with_room(&self, rows: usize) -> Result<Self, Error> {
        let from = self.panels();
        let shape =
            Shape { panels: from.shape.panels.max(rows.div_ceil(PANEL_ROWS)), ..from.shape };
        let mut lines = memory::with_capacity(shape.lines())?;
        for (start, width) in from.shape.parts() {
            let end = lines.len() + width * shape.panels;
            lines.extend_from_slice(&from.lines[start..][..width * from.shape.panels]);
            lines.resize(end, Line::default());
        }
        Ok(Self { basis: self.basis.clone(), shape, lines: Lines::Owned(lines) })
    }

    /// Writes `records` to the slots from `first` on.
    pub fn write<'r>(&mut self, first: usize, mut records: impl Iterator<Item = Record<'r>>) {
        let (shape, Lines::Owned(lines)) = (self.shape, &mut self.lines) else {
            unreachable!("saved codes are copied before they are changed")
        };
        let mut column = first % PANEL_ROWS;
        for panel in first / PANEL_ROWS.. {
            let (mut batch, mut len) = ([Record::default(); PANEL_ROWS], 0);
            for record in records.by_ref().take(PANEL_ROWS - column) {
                batch[len] = record;
                len += 1;
            }
            if len == 0 {
                break;
            }
            for (column, record) in (column..).zip(&batch[..len]) {
                lanes_of(&mut lines[shape.steps() + panel])[column] = record.step.to_bits();
                lanes_of(&mut lines[shape.offsets() + panel])[column] = record.offset.to_bits();
            }
            // Level by level, since the lines of different levels compete for the same cache sets.
            for level in 0..shape.levels() {
                let (margins, codes) = lines.split_at_mut(shape.codes(level));
                let margins = lanes_of(&mut margins[shape.margins(level) + panel]);
                let codes = &mut codes[panel * shape.width(level)..][..shape.width(level)];
                for (column, record) in (column..PANEL_ROWS).zip(&batch[..len]) {
                    let level = &record.levels[level];
                    margins[column] = level.margin.to_bits();
                    for (line, word) in codes.iter_mut().zip(level.words) {
                        lanes_of(line)[column] = word ^ 0x8080_8080;
                    }
                }
            }
            column = 0;
        }
    }

    /// Copies the rows in `slots` to `out`, with no gaps between them.
    pub fn gather<'o>(&self, slots: &[u16], out: &'o mut Vec<Line>) -> Result<Panels<'o>, Error> {
        let from = self.panels();
        let shape = Shape { panels: slots.len().div_ceil(PANEL_ROWS), ..from.shape };
        memory::reserve_total(out, shape.lines())?;
        out.resize(shape.lines(), Line::default());
        for ((source, width), (target, _)) in from.shape.parts().zip(shape.parts()) {
            for (slots, to) in slots.chunks(PANEL_ROWS).zip(out[target..].chunks_exact_mut(width)) {
                for (column, slot) in (0..PANEL_ROWS).zip(slots.iter().map(|&s| usize::from(s))) {
                    let lines = &from.lines[source + slot / PANEL_ROWS * width..];
                    for (to, line) in to.iter_mut().zip(lines) {
                        lanes_of(to)[column] = words(line)[slot % PANEL_ROWS];
                    }
                }
            }
        }
        Ok(Panels { shape, lines: out })
    }

    /// The bytes that it holds, apart from its basis.
    pub fn memory(&self) -> usize {
        size_of::<Self>()
            + match &self.lines {
                Lines::Owned(lines) => lines.capacity() * size_of::<Line>(),
                Lines::Saved(..) => 0,
            }
    }
}

#[inline]
fn lanes_of(line: &mut Line) -> &mut [u32; PANEL_ROWS] {
    cast_mut(line)
}
