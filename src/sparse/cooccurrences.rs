//! Counting tokens that occur near each other.

use super::Matrix;
use crate::exec::Tracker;
use crate::{Context, Error, memory};

/// The fewest new pairs that are worth a sort and a merge.
const BATCH: usize = 1 << 20;

/// Counts how often each token has each other token within `window` positions, on either side.
///
/// Tokens are numbers below `vocabulary`, and the result is a symmetric matrix of that many rows and
/// columns. A window never reaches from one sequence into the next. The sequences are read once,
/// and memory follows the number of distinct pairs, not the length of the text.
///
/// ```
/// use cosimd::sparse::cooccurrences;
///
/// let counts = cooccurrences([vec![0, 1, 2], vec![1, 0]], 3, 1)?;
/// assert!(counts.as_rows().row(1).iter().eq([(0, 2.0), (2, 1.0)]));
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn cooccurrences(
    sequences: impl IntoIterator<Item = impl AsRef<[u32]>>,
    vocabulary: usize,
    window: usize,
) -> Result<Matrix, Error> {
    cooccurrences_with(sequences, vocabulary, window, Context::new())
}

/// [`cooccurrences`] in `context`, which can cancel it. Progress counts tokens, and has no total.
///
/// ```
/// let context = cosimd::Context::new().progress(&|_| std::ops::ControlFlow::Break(()));
/// let counts = cosimd::sparse::cooccurrences_with([[0, 1]], 2, 1, context);
/// assert_eq!(counts, Err(cosimd::Error::Cancelled));
/// ```
pub fn cooccurrences_with(
    sequences: impl IntoIterator<Item = impl AsRef<[u32]>>,
    vocabulary: usize,
    window: usize,
    context: Context,
) -> Result<Matrix, Error> {
    let mut pairs = PairCounts::new(context);
    for (sequence, tokens) in sequences.into_iter().enumerate() {
        let tokens = tokens.as_ref();
        if let Some(place) = tokens.iter().position(|&token| token as usize >= vocabulary) {
            let token = tokens[place];
            return Err(Error::TokenOutOfRange { sequence, place, token, vocabulary });
        }
        pairs.count(tokens, window)?;
    }
    pairs.into_matrix(vocabulary)
}

/// Counts of unordered pairs, each packed with its smaller token in the high half.
struct PairCounts<'a> {
    /// Ascending pairs. Their counts are integers, since an f32 stops rising at 2^24.
    counts: Vec<(u64, u64)>,
    /// One item for each sighting that is not yet in `counts`.
    unsorted: Vec<u64>,
    unreported_tokens: usize,
    tracker: Tracker<'a>,
}

impl<'a> PairCounts<'a> {
    fn new(context: Context<'a>) -> Self {
        let (counts, unsorted, unreported_tokens) = Default::default();
        Self { counts, unsorted, unreported_tokens, tracker: context.tracker(0) }
    }

    fn count(&mut self, tokens: &[u32], window: usize) -> Result<(), Error> {
        for (position, &token) in tokens.iter().enumerate() {
            let before = &tokens[position.saturating_sub(window)..position];
            let pack =
                |&other: &u32| u64::from(token.min(other)) << 32 | u64::from(token.max(other));
            memory::reserve(&mut self.unsorted, before.len())?;
            self.unsorted.extend(before.iter().map(pack));
            self.unreported_tokens += 1;
            if self.unreported_tokens == BATCH {
                self.report()?;
            }
            if self.unsorted.len() >= self.counts.len().max(BATCH) {
                self.merge()?;
            }
        }
        Ok(())
    }

    fn report(&mut self) -> Result<(), Error> {
        self.tracker.advance(std::mem::take(&mut self.unreported_tokens))
    }

    fn merge(&mut self) -> Result<(), Error> {
        self.report()?;
        self.tracker.sort(&mut self.unsorted, &|&pair| pair)?;
        let runs = self.unsorted.chunk_by(u64::eq);
        let mut merged = memory::with_capacity(self.counts.len() + runs.clone().count())?;
        let mut old = self.counts.iter().copied().peekable();
        for (number, run) in runs.enumerate() {
            merged.extend(std::iter::from_fn(|| old.next_if(|&(pair, _)| pair < run[0])));
            let earlier = old.next_if(|&(pair, _)| pair == run[0]).map_or(0, |(_, count)| count);
            merged.push((run[0], earlier + run.len() as u64));
            if number % BATCH == 0 {
                self.tracker.check()?;
            }
        }
        merged.extend(old);
        self.counts = merged;
        self.unsorted.clear();
        Ok(())
    }

    /// Writes each pair to both of its rows. Ascending pairs fill every row in order of column.
    fn into_matrix(mut self, vocabulary: usize) -> Result<Matrix, Error> {
        self.merge()?;
        let each_entry = |visit: &mut dyn FnMut(usize, u32, f32)| {
            self.counts.chunks(BATCH).try_for_each(|counts| {
                for &(pair, count) in counts {
                    let (low, high) = ((pair >> 32) as u32, pair as u32);
                    if low == high {
                        // Each of the two occurrences has the other in its window.
                        visit(low as usize, low, 2.0 * count as f32);
                    } else {
                        visit(low as usize, high, count as f32);
                        visit(high as usize, low, count as f32);
                    }
                }
                self.tracker.check()
            })
        };
        // A counting sort. `offsets[row + 1]` is the row's next free entry, and so ends as its end.
        let mut offsets: Vec<usize> = memory::zeros(vocabulary.saturating_add(2), 1)?;
        each_entry(&mut |row, _, _| offsets[row + 2] += 1)?;
        (2..offsets.len()).for_each(|row| offsets[row] += offsets[row - 1]);
        let entries = offsets.pop().unwrap_or_default();
        let (mut columns, mut values) = (memory::zeros(entries, 1)?, memory::zeros(entries, 1)?);
        each_entry(&mut |row, column, count| {
            let entry = &mut offsets[row + 1];
            (columns[*entry], values[*entry]) = (column, count);
            *entry += 1;
        })?;
        Matrix::from_sorted(offsets, columns, values, vocabulary)
    }
}
