//! The codes of a segment or a cluster, interleaved in panels.

use std::ops::Range;
use std::sync::Arc;

use bytemuck::{cast_mut, cast_slice};

use super::Basis;
use crate::kernel::codes::{LEVEL_WORDS, Line, PANEL_ROWS, Panels, Record, Shape, words};
use crate::search::dense::storage::{Owner, Slots};
use crate::{Error, memory};

/// The margin of a slot without a row. With 0, a query's infinite margin would make its bound NaN,
/// which the tile's maximum would pass on to the rows beside it.
const EMPTY_MARGIN: f32 = 1e-15;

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

/// A row to copy: its slot, which of the targets it goes to, and its slot there.
#[derive(Clone, Copy)]
pub struct Move {
    pub from: usize,
    pub target: usize,
    pub to: usize,
}

impl Codes {
    /// The codes of `count` `records`.
    pub fn new<'r>(
        basis: Arc<Basis>,
        count: usize,
        records: impl Iterator<Item = Record<'r>>,
    ) -> Result<Self, Error> {
        let mut codes = Self::empty(basis, count)?;
        codes.write(0, records);
        Ok(codes)
    }

    /// Room for the codes of `count` rows.
    pub fn empty(basis: Arc<Basis>, count: usize) -> Result<Self, Error> {
        let shape = basis.shape(count);
        Ok(Self { basis, shape, lines: Lines::Owned(empty_lines(shape)?) })
    }

    /// The codes of `count` rows, which lie in `bytes` from `start` on, and where they end.
    pub fn saved(
        basis: Arc<Basis>,
        count: usize,
        bytes: &Owner<u8>,
        start: usize,
    ) -> Option<(Self, usize)> {
        let shape = basis.shape(count);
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

    /// `codes`, ready for writing to the first `rows` slots. If that takes a copy, because they are
    /// shared or too small, it has `room` for that many rows.
    pub fn writable(codes: &mut Arc<Self>, rows: usize, room: usize) -> Result<&mut Self, Error> {
        let is_ready =
            matches!(codes.lines, Lines::Owned(_)) && rows <= codes.shape.panels * PANEL_ROWS;
        if !is_ready || Arc::get_mut(codes).is_none() {
            *codes = Arc::new(codes.with_room(room)?);
        }
        Ok(Arc::get_mut(codes).expect("nothing else holds a new copy"))
    }

    fn with_room(&self, rows: usize) -> Result<Self, Error> {
        let Panels { shape: old, lines: from } = self.panels();
        let shape = self.basis.shape(rows.max(old.panels * PANEL_ROWS));
        if shape == old {
            return Ok(Self {
                basis: self.basis.clone(),
                shape,
                lines: Lines::Owned(memory::copy(from)?),
            });
        }
        let mut lines = empty_lines(shape)?;
        for part in 0..parts(shape) {
            for panel in 0..old.panels {
                lines[lines_of(shape, part, panel)]
                    .copy_from_slice(&from[lines_of(old, part, panel)]);
            }
        }
        Ok(Self { basis: self.basis.clone(), shape, lines: Lines::Owned(lines) })
    }

    /// Writes `records` to the slots from `first` on.
    pub fn write<'r>(&mut self, first: usize, mut records: impl Iterator<Item = Record<'r>>) {
        let (shape, lines) = self.lines_mut();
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
            for level in 0..shape.levels {
                let width = shape.width(level);
                let (margins, codes) = lines.split_at_mut(shape.codes(level, panel, width));
                let margins = lanes_of(&mut margins[shape.margins(level) + panel]);
                let codes = &mut codes[..width];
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

    /// Copies rows to `targets`, which are [`writable`](Self::writable).
    pub fn scatter(&self, moves: &[Move], targets: &mut [Self]) {
        let Panels { shape, lines } = self.panels();
        let mut targets = Vec::from_iter(targets.iter_mut().map(Self::lines_mut));
        // Part by part, so that the lines being filled stay in the cache.
        for part in 0..parts(shape) {
            let mut copy = std::convert::identity(
                #[inline(always)]
                |width: usize| {
                    for &Move { from, target, to } in moves {
                        let (target_shape, target) = &mut targets[target];
                        let source =
                            &lines[lines_of(shape, part, from / PANEL_ROWS).start..][..width];
                        let target = &mut target
                            [lines_of(*target_shape, part, to / PANEL_ROWS).start..][..width];
                        for (line, source) in target.iter_mut().zip(source) {
                            lanes_of(line)[to % PANEL_ROWS] = words(source)[from % PANEL_ROWS];
                        }
                    }
                },
            );
            // A constant width unrolls the inner loop.
            match lines_of(shape, part, 0).len() {
                1 => copy(1),
                LEVEL_WORDS => copy(LEVEL_WORDS),
                width => copy(width),
            }
        }
    }

    /// The codes of the rows in `slots`, with no gaps between them.
    pub fn gather(&self, slots: &Slots) -> Result<Self, Error> {
        let moves = slots.iter().zip(0..).map(|(from, to)| Move { from, target: 0, to });
        let (moves, mut gathered) =
            (Vec::from_iter(moves), Self::empty(self.basis.clone(), slots.len())?);
        self.scatter(&moves, std::slice::from_mut(&mut gathered));
        Ok(gathered)
    }

    fn lines_mut(&mut self) -> (Shape, &mut [Line]) {
        match &mut self.lines {
            Lines::Owned(lines) => (self.shape, lines),
            Lines::Saved(..) => unreachable!("saved codes are copied before they are changed"),
        }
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

fn empty_lines(shape: Shape) -> Result<Vec<Line>, Error> {
    let mut lines = memory::zeros(shape.lines(), 1)?;
    lines[shape.margins(0)..shape.margins(shape.levels)].fill(Line::splat(EMPTY_MARGIN.to_bits()));
    Ok(lines)
}

/// How many parts a panel has: its steps, its offsets, each level's margins and each level's codes.
fn parts(shape: Shape) -> usize {
    2 + 2 * shape.levels
}

#[inline(always)]
fn lines_of(shape: Shape, part: usize, panel: usize) -> Range<usize> {
    let (start, width) = match part.checked_sub(2 + shape.levels) {
        Some(level) => (shape.codes(level, panel, shape.width(level)), shape.width(level)),
        None => (part * shape.panels + panel, 1),
    };
    start..start + width
}

#[inline]
fn lanes_of(line: &mut Line) -> &mut [u32; PANEL_ROWS] {
    cast_mut(line)
}
