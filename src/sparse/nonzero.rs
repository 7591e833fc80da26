//! The cosines of all rows against all rows, as a sparse matrix.

use std::mem::take;

use super::matrix::is_stored;
use super::postings::{MAX_ENTRIES, MAX_ROWS};
use super::product::{Transposed, cosine_of_sum};
use super::{Matrix, Rows, Vector};
use crate::exec::runs;
use crate::kernel::codes::set_bits;
use crate::{Context, Error, memory};

/// A list that has more than one in this many of a part's rows is kept as a bitmap too.
const LONG_LIST: usize = 64;

/// The entries of [`cosine_matrix`](super::cosine_matrix) that are not zero, as a sparse matrix.
///
/// Time and memory follow the number of pairs of rows that share a column.
///
/// # Errors
/// If the dimensions differ, `b` has no rows or more than 2³², a row holds NaN or infinity, or
/// memory runs out.
///
/// ```
/// use cosimd::sparse::{Rows, nonzero_cosines};
///
/// let rows = Rows::new(&[0, 2, 3, 4], &[0, 8, 5, 8], &[3.0, 4.0, 1.0, 1.0], 9)?;
/// let cosines = nonzero_cosines(rows, rows)?;
/// assert!(cosines.as_rows().row(0).iter().eq([(0, 1.0), (2, 0.8)]));
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn nonzero_cosines(a: Rows, b: Rows) -> Result<Matrix, Error> {
    nonzero_cosines_with(a, b, Context::new())
}

/// [`nonzero_cosines`] in `context`. Progress counts the rows of `a`.
///
/// ```
/// let rows = cosimd::sparse::Rows::new(&[0, 1], &[8], &[3.0], 9)?;
/// let context = cosimd::Context::new().max_threads(2);
/// assert_eq!(cosimd::sparse::nonzero_cosines_with(rows, rows, context)?.as_rows().entries(), 1);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn nonzero_cosines_with(a: Rows, b: Rows, context: Context) -> Result<Matrix, Error> {
    Error::check_dimensions(a.dim, b.dim)?;
    if b.len().checked_sub(1).is_none_or(|last| u32::try_from(last).is_err()) {
        let (name, expected) = ("the number of rows in b", "from 1 to 2^32");
        return Err(Error::InvalidOption { name, value: b.len() as f64, expected });
    }
    a.check_finite()?;
    b.check_finite()?;
    let tracker = context.tracker(a.len());
    let transpose = |piece| tracker.check().and_then(|()| Part::new(piece));
    let parts = context.workers(8 * b.entries()).map(b.pieces(MAX_ROWS, MAX_ENTRIES), transpose)?;

    // Counting the entries first lets every thread write straight into the result.
    let workers = context.workers(a.len().saturating_mul(b.len()) / 8 + 8 * a.entries());
    let step = workers.chunk_len(a.len()).max(16);
    let mut offsets: Vec<usize> = memory::zeros(a.len() + 1, 1)?;
    workers.for_each(runs(a.len(), step).zip(offsets[1..].chunks_mut(step)), |(rows, lens)| {
        count_entries(a.slice(rows), &parts, lens);
        tracker.check()
    })?;
    (0..a.len()).for_each(|row| offsets[row + 1] = offsets[row + 1].saturating_add(offsets[row]));

    let mut columns: Vec<u32> = memory::zeros(offsets[a.len()], 1)?;
    let mut values: Vec<f32> = memory::zeros(offsets[a.len()], 1)?;
    let (mut free_columns, mut free_values) = (&mut columns[..], &mut values[..]);
    let tasks = runs(a.len(), step).filter_map(|rows| {
        let own = ..offsets[rows.end] - offsets[rows.start];
        Some((a.slice(rows), free_columns.split_off_mut(own)?, free_values.split_off_mut(own)?))
    });
    let write = |sums: &mut Vec<f64>, (rows, columns, values)| {
        write_entries(rows, &parts, sums, columns, values);
        tracker.advance(rows.len())
    };
    workers.fold(tasks, || memory::zeros(b.len().min(MAX_ROWS), 1), write)?;
    Ok(Matrix { offsets, columns, values, dim: b.len() }.without_zeros())
}

/// Adds to each of `lens` the number of rows that share a column with that one of `rows`.
fn count_entries(rows: Rows, parts: &[Part], lens: &mut [usize]) {
    let mut slots = SlotSet::new();
    for (vector, len) in rows.iter().zip(lens) {
        for part in parts {
            part.matches(vector, &mut slots, |_, word| *len += word.count_ones() as usize);
        }
    }
}

/// Writes the entries that [`count_entries`] counted. `sums` is all zeros before and after.
fn write_entries(
    rows: Rows,
    parts: &[Part],
    sums: &mut [f64],
    columns: &mut [u32],
    values: &mut [f32],
) {
    let (mut slots, mut next) = (SlotSet::new(), 0);
    for vector in rows.iter() {
        let scale = vector.unit_scale();
        for part in parts {
            let Transposed { first, scales, .. } = &part.rows;
            part.rows.add_products(vector, sums);
            part.matches(vector, &mut slots, |number, word| {
                for slot in set_bits(word).map(|bit| 64 * number + bit) {
                    columns[next] = (first + slot) as u32;
                    values[next] = cosine_of_sum(&mut sums[slot], scale, scales[slot]);
                    next += 1;
                }
            });
        }
    }
}

/// Consecutive rows of the right-hand side.
struct Part {
    rows: Transposed,
    /// The terms that have a long list, ascending, each with a bit for each row that uses it.
    bitmaps: Vec<(usize, Vec<u64>)>,
}

/// A bit for each row of a [`Part`]. Between uses all are 0.
struct SlotSet {
    words: [u64; MAX_ROWS / 64],
    /// A bit for each word that may not be 0, so that a nearly empty set is listed quickly.
    used: [u64; MAX_ROWS / 64 / 64],
}

impl SlotSet {
    fn new() -> Self {
        Self { words: [0; _], used: [0; _] }
    }
}

impl Part {
    fn new(piece: (usize, Rows)) -> Result<Self, Error> {
        let (rows, mut bitmaps) = (Transposed::new(piece)?, Vec::new());
        for (term, list) in rows.postings.lists().enumerate() {
            if list.len() > rows.scales.len() / LONG_LIST {
                let mut bitmap: Vec<u64> = memory::zeros(rows.scales.len().div_ceil(64), 1)?;
                for (slot, weight) in list.iter() {
                    bitmap[slot / 64] |= u64::from(is_stored(weight)) << (slot % 64);
                }
                bitmaps.push((term, bitmap));
            }
        }
        Ok(Self { rows, bitmaps })
    }

    /// Finds the rows that share a column with `vector`. Calls `visit(number, word)` in order, with
    /// a bit for each of the 64 rows from `64 * number` on, and may skip words that are 0.
    #[inline]
    fn matches(&self, vector: Vector, slots: &mut SlotSet, mut visit: impl FnMut(usize, u64)) {
        let (Transposed { postings, scales, .. }, SlotSet { words, used }) = (&self.rows, slots);
        let (len, mut has_long_list) = (scales.len().div_ceil(64), false);
        for term in vector.columns.iter().map(|&column| postings.term(column)) {
            let list = postings.list(term);
            if list.len() > scales.len() / LONG_LIST {
                let (_, bitmap) = &self.bitmaps[self.bitmaps.partition_point(|long| long.0 < term)];
                words.iter_mut().zip(bitmap).for_each(|(word, bits)| *word |= bits);
                has_long_list = true;
                continue;
            }
            for slot in list.rows.iter().map(|&slot| usize::from(slot)) {
                words[slot / 64] |= 1 << (slot % 64);
                used[slot / 64 / 64] |= 1 << (slot / 64 % 64);
            }
        }
        for (used, first) in used.iter_mut().zip((0..len).step_by(64)) {
            let all = u64::MAX >> (first + 64).saturating_sub(len);
            for bit in set_bits(take(used) | if has_long_list { all } else { 0 }) {
                visit(first + bit, take(&mut words[first + bit]));
            }
        }
    }
}
