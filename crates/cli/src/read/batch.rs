//! Rows as a reader gathers them.

use anyhow::{Context, Result, ensure};
use cosimd::{memory, sparse};

use super::lines::{BLOCK_BYTES, Block};
use crate::labels::Labels;
use crate::message::count;
use crate::pipeline;
use crate::vectors::{Chosen, Values, Vectors};

#[derive(Default)]
pub struct Batch {
    /// The length of a row. While it is 0, the next row sets it.
    pub dim: usize,
    pub values: Vec<f32>,
    /// Runs of rows that are read in place of `values`, if they are long and mostly zeros.
    pub sparse: Vec<sparse::Matrix>,
    pub labels: Labels,
    /// What is read in place of `values` for `--text-column`.
    pub texts: Labels,
    pub chosen: Chosen,
    /// Whether any row had to be scaled to fit in f32.
    pub is_rescaled: bool,
    /// Whether a table has a label in quotes with spaces at its ends.
    pub has_quoted_spaces: bool,
    /// The row that is being parsed.
    row: Vec<f64>,
}

impl Batch {
    pub fn new(dim: usize) -> Self {
        Self { dim, ..Self::default() }
    }

    /// Appends the row that `parse` writes to an empty vector.
    #[inline]
    pub fn push_row(&mut self, parse: impl FnOnce(&mut Vec<f64>) -> Result<()>) -> Result<()> {
        self.row.clear();
        parse(&mut self.row)?;
        check_len(self.row.len(), self.dim)?;
        self.dim = self.row.len();
        let start = self.values.len();
        self.values.resize(start + self.dim, 0.0);
        self.is_rescaled |= narrow(&self.row, &mut self.values[start..])?;
        Ok(())
    }

    /// Appends a row of little-endian f32 values.
    pub fn push_bytes(&mut self, bytes: &[u8]) -> Result<()> {
        let start = self.values.len();
        memory::reserve(&mut self.values, self.dim)?;
        self.values.extend(bytes.as_chunks().0.iter().map(|&value| f32::from_le_bytes(value)));
        ensure!(all_finite(&self.values[start..]), NOT_FINITE);
        Ok(())
    }

    pub fn append(&mut self, other: Self) -> Result<()> {
        memory::reserve(&mut self.values, other.values.len())?;
        self.values.extend_from_slice(&other.values);
        self.sparse.extend(other.sparse);
        self.labels.append(&other.labels);
        self.texts.append(&other.texts);
        self.is_rescaled |= other.is_rescaled;
        self.has_quoted_spaces |= other.has_quoted_spaces;
        Ok(())
    }

    /// Parses the blocks in parallel, and appends their rows. `dim` must be set.
    pub fn gather<B>(
        &mut self,
        blocks: impl Iterator<Item = Result<B>> + Send,
        parse: impl Fn(B, &mut Self) -> Result<()> + Sync,
    ) -> Result<()> {
        let dim = self.dim;
        let parse = |block| {
            let mut batch = Self::new(dim);
            batch.values.reserve(BLOCK_BYTES / 4);
            parse(block, &mut batch).map(|()| batch)
        };
        pipeline::in_order(blocks, parse, |batch| self.append(batch))
    }

    /// Parses each line that is not blank.
    pub fn gather_lines(
        &mut self,
        blocks: impl Iterator<Item = Result<Block>> + Send,
        parse: impl Fn(usize, &[u8], &mut Self) -> Result<()> + Sync,
    ) -> Result<()> {
        self.gather(blocks, |block, batch| {
            block.filled_lines().try_for_each(|(number, line)| {
                parse(number, line, batch).with_context(|| format!("line {number}"))
            })
        })
    }

    pub fn into_vectors(self) -> Result<Vectors> {
        ensure!(self.dim > 0 || !self.sparse.is_empty(), "the rows have no values");
        let mut parts = self.sparse.into_iter().map(Values::Sparse);
        let mut values =
            parts.next().unwrap_or(Values::Owned { values: self.values, dim: self.dim });
        parts.try_for_each(|part| values.append(part))?;
        Ok(Vectors {
            labels: (!self.labels.is_empty()).then_some(self.labels),
            chosen: self.chosen,
            is_rescaled: self.is_rescaled,
            ..Vectors::new(values)
        })
    }
}

pub const NOT_FINITE: &str = "a value is NaN or infinity";

/// Refuses a row of `len` values. The first row has `dim`, or this is the first and `dim` is 0.
#[inline]
pub fn check_len(len: usize, dim: usize) -> Result<()> {
    ensure!(len > 0, "the row has no values");
    ensure!(len == dim || dim == 0, "the row has {}, but the first has {dim}", count(len, "value"));
    Ok(())
}

/// Rounds a row to f32, and says whether it had to be scaled to keep its direction.
#[inline]
pub fn narrow(row: &[f64], out: &mut [f32]) -> Result<bool> {
    if round(row, out) {
        return Ok(false);
    }
    let scale = cosimd::narrow(row, out);
    ensure!(all_finite(out), NOT_FINITE);
    Ok(scale != 1.0)
}

/// Rounds values to f32, and says whether each is zero or a normal number there. If so, no row of
/// them needs scaling.
#[inline]
pub fn round(values: &[f64], out: &mut [f32]) -> bool {
    values.iter().zip(out).fold(true, |all, (&value, out)| {
        *out = value as f32;
        let size = out.abs();
        all & (size < f32::INFINITY) & ((size > f32::MIN_POSITIVE) | (value == 0.0))
    })
}

/// Writes `columns` side by side, at the start of rows that are `stride` values apart.
pub fn transpose(columns: &[&[f32]], out: &mut [f32], stride: usize) {
    /// So many neighbouring values of a row are written at once.
    const TILE: usize = 8;
    let (tiles, rest) = columns.as_chunks::<TILE>();
    for (tile, columns) in tiles.iter().enumerate() {
        let rows = columns[0].len();
        let columns = columns.map(|column| &column[..rows]);
        for (row, out) in (0..rows).zip(out[tile * TILE..].chunks_mut(stride)) {
            out[..TILE].copy_from_slice(&std::array::from_fn::<_, TILE, _>(|at| columns[at][row]));
        }
    }
    for (at, column) in (tiles.len() * TILE..).zip(rest) {
        out[at..].iter_mut().step_by(stride).zip(*column).for_each(|(out, &value)| *out = value);
    }
}

/// Looks at every value, with no early exit, so that the loop is vectorised.
pub fn all_finite(values: &[f32]) -> bool {
    values.iter().fold(true, |all, value| all & (value.abs() < f32::INFINITY))
}
