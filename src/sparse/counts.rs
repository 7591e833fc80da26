//! Rows whose columns need not be in order.

use super::Rows;
use super::rows::check_layout;
use super::vector::{Vector, check_order};
use crate::{Context, Error, memory};

/// The entries in one task.
const TASK: usize = 1 << 14;

/// The most marks that one thread keeps. They should stay in the second-level cache.
const MAX_MARKS: usize = 1 << 16;

/// Borrowed CSR rows that list each column at most once, in any order, as a tokeniser leaves them.
///
/// [`TfIdf`](super::TfIdf) takes these as well as [`Rows`], since sorting would take longer than
/// weighting does.
///
/// ```
/// use cosimd::sparse::{Counts, TfIdf, TfIdfOptions};
///
/// let counts = Counts::new(&[0, 2], &[1, 0], &[4.0, 3.0], 2)?;
/// let mut weights = [0.0; 2];
/// TfIdf::fit(counts, TfIdfOptions::default())?.transform_into(counts, &mut weights)?;
/// assert_eq!(weights, [0.8, 0.6]);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Counts<'a> {
    /// Only for code that does not rely on the order of columns.
    pub(super) unsorted: Rows<'a>,
}

impl<'a> Counts<'a> {
    /// Checks what [`Rows::new`] does, but for the order of columns.
    ///
    /// ```
    /// assert!(cosimd::sparse::Counts::new(&[0, 3], &[1, 0, 1], &[1.0; 3], 2).is_err());
    /// ```
    pub fn new(
        offsets: &'a [usize],
        columns: &'a [u32],
        values: &'a [f32],
        dim: usize,
    ) -> Result<Self, Error> {
        Self::with_context(offsets, columns, values, dim, Context::new())
    }

    /// [`new`](Self::new) in `context`.
    pub fn with_context(
        offsets: &'a [usize],
        columns: &'a [u32],
        values: &'a [f32],
        dim: usize,
        context: Context,
    ) -> Result<Self, Error> {
        check_layout(offsets, columns, values, dim)?;
        let rows = Rows { offsets, columns, values, dim };
        // Sorted rows are checked sooner, and the first few tell whether to try that.
        if !(rows.slice(0..rows.len().min(64)).columns_are_valid() && rows.columns_are_valid()) {
            check_unsorted(rows, context)?;
        }
        Ok(Self { unsorted: rows })
    }
}

impl<'a> From<Rows<'a>> for Counts<'a> {
    fn from(rows: Rows<'a>) -> Self {
        Self { unsorted: rows }
    }
}

/// Fails on the first row that has a column twice or out of range.
///
/// A row marks the low bits of its columns with the low bits of its number. Only a row that meets
/// its own mark can have a repeat, so only those few are sorted.
fn check_unsorted(rows: Rows, context: Context) -> Result<(), Error> {
    let tracker = context.tracker(rows.len());
    let len = rows.dim.min(rows.entries().saturating_mul(8)).min(MAX_MARKS).next_power_of_two();
    let check = |marks: &mut Vec<u16>, (first, piece): (usize, Rows)| {
        for (vector, row) in piece.iter().zip(first..) {
            let mut is_suspect = false;
            for &column in vector.columns {
                let mark = &mut marks[column as usize & (len - 1)];
                is_suspect |= (*mark == row as u16) | (column as usize >= rows.dim);
                *mark = row as u16;
            }
            if is_suspect {
                check_row(rows, row)?;
            }
        }
        tracker.advance(piece.len())
    };
    let (workers, tasks) = (context.workers(rows.entries()), rows.pieces(TASK, TASK));
    workers.fold(tasks, || Ok(vec![u16::MAX; len]), check).map(drop)
}

fn check_row(rows: Rows, row: usize) -> Result<(), Error> {
    let vector = rows.row(row);
    let mut columns = memory::copy(vector.columns)?;
    columns.sort_unstable();
    check_order(&columns, Some(row))?;
    Vector { columns: &columns, ..vector }.check_dim(rows.dim, Some(row))
}
