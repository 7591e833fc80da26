//! Positive pointwise mutual information.

use super::weighting::{column_sums, weigh_rows};
use super::{Matrix, Rows};
use crate::{Context, Error};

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

/// [`ppmi`] in `context`. Progress counts entries.
///
/// ```
/// let counts = cosimd::sparse::Rows::new(&[0, 1], &[0], &[3.0], 2)?;
/// let context = cosimd::Context::new().progress(&|_| std::ops::ControlFlow::Break(()));
/// assert_eq!(cosimd::sparse::ppmi_with(counts, 1.0, context), Err(cosimd::Error::Cancelled));
/// # Ok::<(), cosimd::Error>(())
/// ```
pub fn ppmi_with(counts: Rows, alpha: f64, context: Context) -> Result<Matrix, Error> {
    Error::check_option(alpha > 0.0 && alpha <= 1.0, "alpha", alpha, "above 0 and at most 1")?;
    counts.check_counts()?;
    // One thread sums the contexts, so that the order of the additions is fixed.
    let tracker = context.tracker(counts.entries());
    let poll = |_| tracker.poll();
    let (vocabulary, mut contexts) =
        column_sums(counts, context.single_threaded().progress(&poll), f64::from)?;
    contexts.iter_mut().for_each(|count| *count = count.powf(alpha));
    let total: f64 = contexts.iter().sum();

    let weights = weigh_rows(counts, context, |row, weights| {
        let word = row.sum();
        for (weight, (column, count)) in weights.iter_mut().zip(row.iter()) {
            // Two products and no quotient, so that whole counts at exactly chance compare as equal.
            let seen = f64::from(count) * total;
            let expected = word * contexts[vocabulary.term(column)];
            *weight = if seen > expected { (seen / expected).log2() as f32 } else { 0.0 };
        }
    })?;
    Ok(weights.without_zeros())
}
