//! Positive pointwise mutual information.

use super::vocabulary::Vocabulary;
use super::{Matrix, Rows};
use crate::{Context, Error, memory};

/// The entries between two reports of progress.
const STEP: usize = 1 << 18;

/// Weights counts of words (rows) by contexts (columns) with `max(0, log2(P(w, c) / (P(w) P(c))))`.
/// Entries of weight 0 are not stored.
///
/// `P(c)` is proportional to the context's count to the power `alpha`, which must be above 0 and at
/// most 1. With 1 nothing is smoothed; 0.75 is the usual way to keep rare contexts from dominating.
/// A negative or non-finite count is an error.
///
/// ```
/// use cosimd::sparse::{Matrix, ppmi};
///
/// let counts = Matrix::from_entries(2, 2, [(0, 0, 3.0), (1, 1, 3.0)])?;
/// let weights = ppmi(counts.as_rows(), 1.0)?;
/// assert_eq!(weights.as_rows().row(0).values(), [1.0]); // twice as often as by chance: one bit
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn ppmi(counts: Rows, alpha: f64) -> Result<Matrix, Error> {
    ppmi_with(counts, alpha, Context::new())
}

/// [`ppmi`] in `context`, which can cancel it. It runs on the calling thread.
///
/// ```
/// let counts = cosimd::sparse::Rows::new(&[0, 1], &[0], &[3.0], 2)?;
/// let context = cosimd::Context::new().progress(&|_| std::ops::ControlFlow::Break(()));
/// assert_eq!(cosimd::sparse::ppmi_with(counts, 1.0, context), Err(cosimd::Error::Cancelled));
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn ppmi_with(counts: Rows, alpha: f64, context: Context) -> Result<Matrix, Error> {
    if !(alpha > 0.0 && alpha <= 1.0) {
        let expected = "above 0 and at most 1";
        return Err(Error::InvalidOption { name: "alpha", value: alpha, expected });
    }
    counts.check_counts()?;
    let vocabulary = Vocabulary::new(counts)?;
    let tracker = context.tracker(counts.len());
    let mut contexts = memory::zeros(vocabulary.len(), 1)?;
    let mut pieces = Vec::new();
    for (_, piece) in counts.pieces(STEP, STEP) {
        let terms = vocabulary.terms(piece.columns)?;
        for (&term, &count) in terms.iter().zip(piece.values) {
            contexts[term as usize] += f64::from(count);
        }
        pieces.push((piece, terms));
        tracker.check()?;
    }
    contexts.iter_mut().for_each(|count: &mut f64| *count = count.powf(alpha));
    let total: f64 = contexts.iter().sum();

    let mut weights = Matrix::with_capacity(counts.len(), counts.entries(), counts.dim)?;
    for (piece, terms) in pieces {
        for (row, span) in piece.iter().zip(piece.spans()) {
            let word: f64 = row.values.iter().copied().map(f64::from).sum();
            for ((column, count), &term) in row.iter().zip(&terms[span]) {
                // Two products and no quotient, so that whole counts at exactly chance compare as equal.
                let (seen, expected) = (f64::from(count) * total, word * contexts[term as usize]);
                if seen > expected {
                    weights.push(column, (seen / expected).log2() as f32);
                }
            }
            weights.end_row();
        }
        tracker.advance(piece.len())?;
    }
    Ok(weights.shrunk())
}
