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
    let tracker = context.tracker(0);
    // Each pair that is seen joins `new`, with its smaller token in the high half.
    let (mut counts, mut new, mut unreported) = (Vec::new(), Vec::new(), 0);
    for (sequence, tokens) in sequences.into_iter().enumerate() {
        let tokens = tokens.as_ref();
        for (place, &token) in tokens.iter().enumerate() {
            if token as usize >= vocabulary {
                return Err(Error::TokenOutOfRange { sequence, place, token, vocabulary });
            }
            let before = &tokens[place.saturating_sub(window)..place];
            let pack = |&other| u64::from(token.min(other)) << 32 | u64::from(token.max(other));
            memory::reserve(&mut new, before.len())?;
            new.extend(before.iter().map(pack));
            unreported += 1;
            if unreported == BATCH {
                tracker.advance(std::mem::take(&mut unreported))?;
            }
            if new.len() >= counts.len().max(BATCH) {
                counts = merge(&counts, &mut new, &tracker)?;
            }
        }
    }
    tracker.advance(unreported)?;
    counts = merge(&counts, &mut new, &tracker)?;

    // Ascending pairs fill every row in order of column.
    Matrix::by_counting_sort(vocabulary, vocabulary, context.without_progress(), &|visit| {
        counts.chunks(BATCH).try_for_each(|counts| {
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
            tracker.check()
        })
    })
}

/// Empties `new` into the `old` counts of ascending pairs. Counts are integers, since an f32 stops
/// rising at 2²⁴.
fn merge(
    old: &[(u64, u64)],
    new: &mut Vec<u64>,
    tracker: &Tracker,
) -> Result<Vec<(u64, u64)>, Error> {
    tracker.check()?;
    tracker.sort(new, &|&pair| pair)?;
    let runs = new.chunk_by(u64::eq);
    let mut merged = memory::with_capacity(old.len() + runs.clone().count())?;
    let mut old = old.iter().copied().peekable();
    for (number, run) in runs.enumerate() {
        merged.extend(std::iter::from_fn(|| old.next_if(|&(pair, _)| pair < run[0])));
        let earlier = old.next_if(|&(pair, _)| pair == run[0]).map_or(0, |(_, count)| count);
        merged.push((run[0], earlier + run.len() as u64));
        if number % BATCH == 0 {
            tracker.check()?;
        }
    }
    merged.extend(old);
    new.clear();
    Ok(merged)
}
