//! The cosines of all rows against all rows, as a sparse matrix.

use super::postings::{MAX_ENTRIES, MAX_ROWS};
use super::product::{Transposed, cosine_of_sum};
use super::{Matrix, Rows, Vector};
use crate::exec::runs;
use crate::{Context, Error, memory};

/// The words of a [`SlotSet`] that one bit of its summary stands for.
const GROUP: usize = MAX_ROWS / 64 / 64;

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
    let transpose = |piece| tracker.check().and_then(|()| Transposed::new(piece));
    let parts = context.workers(8 * b.entries()).map(b.pieces(MAX_ROWS, MAX_ENTRIES), transpose)?;

    // Counting the entries first lets every thread write straight into the result.
    let mut offsets: Vec<usize> = memory::zeros(a.len() + 1, 1)?;
    let workers = context.workers(a.len().saturating_mul(b.len()) / 8 + 8 * a.entries());
    let step = workers.chunk_len(a.len()).max(16);
    workers.for_each(runs(a.len(), step).zip(offsets[1..].chunks_mut(step)), |(rows, lens)| {
        let mut slots = SlotSet::new();
        for (vector, len) in a.slice(rows).iter().zip(lens) {
            for part in &parts {
                slots.insert_matches(part, vector);
                slots.drain(|_, word| *len += word.count_ones() as usize);
            }
        }
        tracker.check()
    })?;
    (0..a.len()).for_each(|row| offsets[row + 1] = offsets[row + 1].saturating_add(offsets[row]));

    let mut columns: Vec<u32> = memory::zeros(offsets[a.len()], 1)?;
    let mut values: Vec<f32> = memory::zeros(offsets[a.len()], 1)?;
    let (mut free_columns, mut free_values) = (&mut columns[..], &mut values[..]);
    let tasks = runs(a.len(), step).filter_map(|rows| {
        let own = ..offsets[rows.end] - offsets[rows.start];
        Some((rows, free_columns.split_off_mut(own)?, free_values.split_off_mut(own)?))
    });
    let start = || Ok((memory::zeros(b.len().min(MAX_ROWS), 1)?, SlotSet::new()));
    workers.fold(
        tasks,
        start,
        |(sums, slots): &mut (Vec<f64>, _), (rows, columns, values)| {
            let mut out = columns.iter_mut().zip(values);
            for vector in a.slice(rows.clone()).iter() {
                let scale = vector.unit_scale();
                for part in &parts {
                    part.add_products(vector, sums);
                    slots.insert_matches(part, vector);
                    slots.drain(|first, word| {
                        for (bit, (column, value)) in ones(word).zip(&mut out) {
                            let slot = first + bit;
                            *column = (part.first + slot) as u32;
                            *value = cosine_of_sum(&mut sums[slot], scale, part.scales[slot]);
                        }
                    });
                }
            }
            tracker.advance(rows.len())
        },
        |_| Ok(()),
    )?;
    Ok(Matrix::without_zeros(offsets, columns, values, b.len()))
}

/// A set of the rows of a [`Transposed`], which lists them in order at a cost that follows their number.
struct SlotSet {
    words: [u64; MAX_ROWS / 64],
    /// A bit for each group of words that may not be all zeros.
    summary: u64,
}

impl SlotSet {
    fn new() -> Self {
        Self { words: [0; _], summary: 0 }
    }

    /// Inserts the rows that share a column with `vector`, and perhaps others.
    fn insert_matches(&mut self, part: &Transposed, vector: Vector) {
        let (len, mut summary) = (part.scales.len(), 0);
        for list in vector.columns.iter().map(|&column| part.postings.list_of(column)) {
            if list.len() == len {
                self.words[..len / 64].fill(u64::MAX);
                (len / 64 * 64..len).for_each(|slot| self.words[slot / 64] |= 1 << (slot % 64));
                summary = u64::MAX >> (63 - (len - 1) / 64 / GROUP);
                break;
            }
            for slot in list.rows.iter().map(|&slot| usize::from(slot)) {
                self.words[slot / 64] |= 1 << (slot % 64);
                summary |= 1 << (slot / 64 / GROUP);
            }
        }
        self.summary |= summary;
    }

    /// Empties the set, and calls `visit(first, word)` with the bits of the 64 slots from `first` on.
    fn drain(&mut self, mut visit: impl FnMut(usize, u64)) {
        for group in ones(std::mem::take(&mut self.summary)) {
            for number in group * GROUP..(group + 1) * GROUP {
                visit(64 * number, std::mem::take(&mut self.words[number]));
            }
        }
    }
}

/// The numbers of the bits that are set, ascending.
fn ones(mut word: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let bit = (word != 0).then(|| word.trailing_zeros() as usize)?;
        word &= word - 1;
        Some(bit)
    })
}
