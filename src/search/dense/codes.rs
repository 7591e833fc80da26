//! 8-bit codes for rows and queries, and the centre that they are measured from.

use std::sync::Arc;

use crate::backend::ScreenKernels;
use crate::kernel::encode::{Summary, record_len};
use crate::kernel::screen::{Line, PANEL_ROWS, Queries, SUMMARY_LINES, write_row};
use crate::{Backend, Element, Error, memory};

/// Above this, the rounding error of the encoder's norms would outgrow its margin.
const MAX_DIM: usize = 65_536;
/// Rows that a centre is estimated from. Its error then widens the bounds by under 1%.
const SAMPLE: usize = 128;

/// The kernels for codes, if `backend` has them and rows of `dim` values can have codes.
pub fn kernels(backend: Backend, dim: usize) -> Option<&'static ScreenKernels> {
    backend.screen_kernels().filter(|_| dim <= MAX_DIM)
}

/// Roughly the mean of some normalised rows. Any centre gives right results; one near the rows
/// gives tight bounds.
pub struct Centre {
    /// Padded with zeros to whole words.
    mean: Vec<f32>,
    half_square: f32,
}

impl Centre {
    /// A centre for `count` rows: the first of `known` that is nearly as good as their own, since
    /// queries have to be encoded again for each different centre.
    pub fn fit<'r, T: Element>(
        backend: Backend,
        count: usize,
        row: impl Fn(usize) -> &'r [T],
        known: &[&Arc<Self>],
    ) -> Arc<Self> {
        let mut unit = vec![0.0; row(0).len().next_multiple_of(4)];
        let (mut mean, mut used) = (unit.clone(), 0.0f32);
        // An odd step, so that rows which alternate between kinds are all seen.
        for place in (0..count).step_by((count / SAMPLE) | 1) {
            if backend.kernels().widen(row(place), true, &mut unit) > 0.0 {
                mean.iter_mut().zip(&unit).for_each(|(sum, value)| *sum += value);
                used += 1.0;
            }
        }
        mean.iter_mut().for_each(|sum| *sum /= used.max(1.0));
        let square = backend.dot(&mean, &mean);
        // About the mean, the rows' mean squared distance is 1 − μ·μ; any other centre adds its own.
        let tolerance = 0.2 * (1.0 - square) + 1e-6;
        match known.iter().find(|known| backend.squared_euclidean(&known.mean, &mean) <= tolerance)
        {
            Some(&known) => known.clone(),
            None => Arc::new(Self { mean, half_square: square / 2.0 }),
        }
    }

    fn words(&self) -> usize {
        self.mean.len() / 4
    }
}

/// The codes of a segment's rows, by slot.
pub struct Codes {
    pub centre: Arc<Centre>,
    pub panels: Vec<Line>,
}

impl Codes {
    pub fn new(centre: Arc<Centre>) -> Self {
        Self { centre, panels: Vec::new() }
    }

    pub fn try_clone(&self) -> Result<Self, Error> {
        Ok(Self { centre: self.centre.clone(), panels: memory::copy(&self.panels)? })
    }

    fn panel_lines(&self) -> usize {
        self.centre.words() + SUMMARY_LINES
    }

    /// Makes room for `rows` rows in all.
    pub fn reserve(&mut self, rows: usize) -> Result<(), Error> {
        let lines = rows.div_ceil(PANEL_ROWS) * self.panel_lines();
        memory::reserve_total(&mut self.panels, lines)
    }

    /// Encodes `row` into `slot`, which is at most one past the last. Returns false, and leaves the
    /// codes as they were, if the row is not finite.
    pub fn write<T: Element>(&mut self, encoder: &mut Encoder, slot: usize, row: &[T]) -> bool {
        let Encoder { backend, kernels, unit, record } = encoder;
        if backend.kernels().widen(row, true, unit).is_nan() {
            return false;
        }
        let summary =
            kernels.encode(unit, &self.centre.mean, self.centre.half_square, false, record);
        let (lines, start) = (self.panel_lines(), slot / PANEL_ROWS * self.panel_lines());
        if self.panels.len() == start {
            self.panels.resize(start + lines, Line([0; PANEL_ROWS]));
        }
        write_row(&mut self.panels[start..][..lines], slot % PANEL_ROWS, record, summary);
        true
    }

    /// Copies the rows in `slots` to `out`, with no gaps between them.
    pub fn gather<'o>(&self, slots: &[u16], out: &'o mut Vec<Line>) -> &'o [Line] {
        let lines = self.panel_lines();
        out.resize(slots.len().div_ceil(PANEL_ROWS) * lines, Line([0; PANEL_ROWS]));
        for (slots, panel) in slots.chunks(PANEL_ROWS).zip(out.chunks_exact_mut(lines)) {
            for (column, slot) in (0..PANEL_ROWS).zip(slots.iter().map(|&slot| usize::from(slot))) {
                for (to, from) in panel.iter_mut().zip(&self.panels[slot / PANEL_ROWS * lines..]) {
                    to.0[column] = from.0[slot % PANEL_ROWS];
                }
            }
        }
        out
    }
}

/// Scratch space for encoding rows.
pub struct Encoder {
    backend: Backend,
    kernels: &'static ScreenKernels,
    unit: Vec<f32>,
    record: Vec<u32>,
}

impl Encoder {
    /// None if there can be no codes.
    pub fn new(backend: Backend, dim: usize) -> Option<Self> {
        let (kernels, words) = (kernels(backend, dim)?, dim.div_ceil(4));
        Some(Self {
            backend,
            kernels,
            unit: vec![0.0; 4 * words],
            record: vec![0; record_len(words)],
        })
    }
}

/// A block of queries, encoded about whichever centre was last needed.
#[derive(Default)]
pub struct QueryCodes<'a> {
    centre: Option<&'a Centre>,
    records: Vec<u32>,
    summaries: Vec<Summary>,
}

impl<'a> QueryCodes<'a> {
    /// The codes about `centre`. `units` holds the normalised queries, padded to whole words.
    pub fn about(
        &mut self,
        kernels: &ScreenKernels,
        centre: &'a Centre,
        units: &[f32],
    ) -> Queries<'_> {
        let words = centre.words();
        if !self.centre.is_some_and(|current| std::ptr::eq(current, centre)) {
            let units = units.chunks_exact(4 * words);
            self.records.resize(units.len() * record_len(words), 0);
            self.summaries.clear();
            self.summaries.extend(units.zip(self.records.chunks_exact_mut(record_len(words))).map(
                |(unit, record)| {
                    kernels.encode(unit, &centre.mean, centre.half_square, true, record)
                },
            ));
            self.centre = Some(centre);
        }
        Queries { words, records: &self.records, summaries: &self.summaries }
    }
}
