//! Term frequency times inverse document frequency.

use wide::f32x8;

use super::vector::unit_scale;
use super::vocabulary::Vocabulary;
use super::weighting::{column_sums, occurs, weigh_pieces};
use super::{Counts, Matrix, Rows, Vector};
use crate::{Context, Error, memory};

/// The variants of tf-idf. The default is that of scikit-learn's `TfidfTransformer`.
///
/// ```
/// use cosimd::sparse::TfIdfOptions;
///
/// let options = TfIdfOptions { sublinear_tf: true, ..TfIdfOptions::default() };
/// assert!(options.smooth_idf);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TfIdfOptions {
    /// Use `1 + ln(count)` in place of the count. Counts must then not be negative.
    pub sublinear_tf: bool,
    /// Count one more document, which holds every term. Without it, unseen terms get weight 0.
    pub smooth_idf: bool,
}

impl Default for TfIdfOptions {
    fn default() -> Self {
        Self { sublinear_tf: false, smooth_idf: true }
    }
}

/// Weights for terms (columns), learned from one set of documents (rows) and applied to any.
///
/// ```
/// use cosimd::sparse::{Rows, TfIdf, TfIdfOptions};
///
/// let counts = Rows::new(&[0, 2, 3], &[0, 1, 0], &[1.0, 1.0, 5.0], 2)?;
/// let weights = TfIdf::fit(counts, TfIdfOptions::default())?.transform(counts)?;
/// let first = weights.as_rows().row(0).values();
/// assert!(first[1] > first[0]); // the rarer term weighs more
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TfIdf {
    vocabulary: Vocabulary,
    /// By term, and then once more for the columns that have no term.
    idf: Vec<f32>,
    dim: usize,
    sublinear_tf: bool,
}

/// All that a [`TfIdf`] has learned, in a form that can be stored. See [`TfIdf::to_parts`].
#[derive(Clone, Debug, PartialEq)]
pub struct TfIdfParts {
    /// The number of columns.
    pub dim: usize,
    /// As in [`TfIdfOptions`].
    pub sublinear_tf: bool,
    /// The columns that have a weight of their own, ascending.
    pub columns: Vec<u32>,
    /// The weight of each of `columns`.
    pub idf: Vec<f32>,
    /// The weight of all other columns.
    pub unseen_idf: f32,
}

impl TfIdf {
    /// Gives each term the weight `1 + ln(documents / documents with the term)`.
    /// A stored count of 0 is not an occurrence.
    ///
    /// ```
    /// # use cosimd::sparse::{Rows, TfIdf, TfIdfOptions};
    /// let counts = Rows::new(&[0, 1], &[0], &[f32::NAN], 2)?;
    /// let error = TfIdf::fit(counts, TfIdfOptions::default()).unwrap_err();
    /// assert_eq!(error.to_string(), "row 0 holds NaN or infinity");
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn fit<'a>(counts: impl Into<Counts<'a>>, options: TfIdfOptions) -> Result<Self, Error> {
        Self::fit_with(counts, options, Context::new())
    }

    /// [`fit`](Self::fit) in `context`. Progress counts entries.
    ///
    /// ```
    /// # use cosimd::{Context, sparse::{Rows, TfIdf, TfIdfOptions}};
    /// let (counts, context) = (Rows::new(&[0, 1], &[0], &[2.0], 2)?, Context::new().single_threaded());
    /// let tfidf = TfIdf::fit_with(counts, TfIdfOptions::default(), context)?;
    /// assert_eq!(tfidf.transform_with(counts, context)?.as_rows().row(0).values(), [1.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn fit_with<'a>(
        counts: impl Into<Counts<'a>>,
        options: TfIdfOptions,
        context: Context,
    ) -> Result<Self, Error> {
        let counts = counts.into().unsorted;
        let TfIdfOptions { sublinear_tf, smooth_idf } = options;
        check(counts, sublinear_tf)?;
        let (vocabulary, documents) = column_sums(counts, context, occurs)?;
        let extra = usize::from(smooth_idf);
        let weigh = |documents: usize| match documents + extra {
            0 => 0.0,
            with_term => (1.0 + ((counts.len() + extra) as f64 / with_term as f64).ln()) as f32,
        };
        // Most terms are rare, and so share a few logarithms.
        let rare: [f32; 64] = std::array::from_fn(weigh);
        let idf = memory::collect(
            documents.iter().map(|&n| rare.get(n).copied().unwrap_or_else(|| weigh(n))),
        )?;
        Ok(Self { vocabulary, idf, dim: counts.dim, sublinear_tf })
    }

    /// The weight of a column, or `None` if it is out of range.
    ///
    /// ```
    /// # use cosimd::sparse::{Rows, TfIdf, TfIdfOptions};
    /// let tfidf = TfIdf::fit(Rows::new(&[0, 1], &[0], &[3.0], 2)?, TfIdfOptions::default())?;
    /// assert_eq!((tfidf.idf(0), tfidf.idf(2)), (Some(1.0), None));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn idf(&self, column: u32) -> Option<f32> {
        ((column as usize) < self.dim).then(|| self.idf[self.vocabulary.term(column)])
    }

    /// The weights, for storing.
    ///
    /// ```
    /// # use cosimd::sparse::{Rows, TfIdf, TfIdfOptions};
    /// let tfidf = TfIdf::fit(Rows::new(&[0, 1], &[7], &[3.0], 9)?, TfIdfOptions::default())?;
    /// let parts = tfidf.to_parts();
    /// assert_eq!(parts.columns, [7]);
    /// assert_eq!(TfIdf::from_parts(&parts)?.idf(7), tfidf.idf(7));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn to_parts(&self) -> TfIdfParts {
        let unseen_idf = self.idf[self.vocabulary.len()];
        let seen = self.idf.iter().enumerate().filter(|&(_, &idf)| idf != unseen_idf);
        let (columns, idf) = seen.map(|(term, &idf)| (self.vocabulary.column(term), idf)).unzip();
        TfIdfParts { dim: self.dim, sublinear_tf: self.sublinear_tf, columns, idf, unseen_idf }
    }

    /// The reverse of [`to_parts`](Self::to_parts).
    ///
    /// # Errors
    /// If the columns and weights do not make a [`Vector`] of `dim` columns, or a weight is not finite.
    pub fn from_parts(parts: &TfIdfParts) -> Result<Self, Error> {
        let TfIdfParts { dim, sublinear_tf, ref columns, idf: ref values, unseen_idf } = *parts;
        let seen = Vector::new(columns, values)?;
        seen.check_dim(dim, None)?;
        if let Some(&idf) = values.iter().chain([&unseen_idf]).find(|idf| !idf.is_finite()) {
            let expected = "finite";
            return Err(Error::InvalidOption { name: "idf", value: idf.into(), expected });
        }
        let vocabulary = Vocabulary::new(Rows::new(&[0, seen.len()], columns, values, dim)?)?;
        let mut idf = vec![unseen_idf; vocabulary.len() + 1];
        seen.iter().for_each(|(column, weight)| idf[vocabulary.term(column)] = weight);
        Ok(Self { vocabulary, idf, dim, sublinear_tf })
    }

    /// Multiplies each count by the weight of its term, and scales each row to length 1.
    ///
    /// ```
    /// # use cosimd::sparse::{Rows, TfIdf, TfIdfOptions};
    /// let tfidf = TfIdf::fit(Rows::new(&[0, 1], &[0], &[3.0], 2)?, TfIdfOptions::default())?;
    /// let query = tfidf.transform(Rows::new(&[0, 1], &[1], &[7.0], 2)?)?;
    /// assert!((query.as_rows().row(0).values()[0] - 1.0).abs() < 1e-6);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn transform(&self, counts: Rows) -> Result<Matrix, Error> {
        self.transform_with(counts, Context::new())
    }

    /// [`transform`](Self::transform) in `context`. Progress counts entries.
    pub fn transform_with(&self, counts: Rows, context: Context) -> Result<Matrix, Error> {
        let mut weights = memory::zeros(counts.entries(), 1)?;
        self.transform_into_with(counts, &mut weights, context)?;
        Matrix::with_values(counts, weights)
    }

    /// [`transform`](Self::transform), but writes only the values, one for each entry of `counts`.
    /// The offsets and columns of `counts` serve for the result too.
    ///
    /// ```
    /// # use cosimd::sparse::{Rows, TfIdf, TfIdfOptions};
    /// let counts = Rows::new(&[0, 2], &[0, 1], &[3.0, 4.0], 2)?;
    /// let mut weights = [0.0; 2];
    /// TfIdf::fit(counts, TfIdfOptions::default())?.transform_into(counts, &mut weights)?;
    /// assert_eq!(weights, [0.6, 0.8]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn transform_into<'a>(
        &self,
        counts: impl Into<Counts<'a>>,
        weights: &mut [f32],
    ) -> Result<(), Error> {
        self.transform_into_with(counts, weights, Context::new())
    }

    /// [`transform_into`](Self::transform_into) in `context`. Progress counts entries.
    pub fn transform_into_with<'a>(
        &self,
        counts: impl Into<Counts<'a>>,
        weights: &mut [f32],
        context: Context,
    ) -> Result<(), Error> {
        let counts = counts.into().unsorted;
        Error::check_buffer(weights, counts.entries(), 1)?;
        Error::check_dimensions(self.dim, counts.dim)?;
        check(counts, self.sublinear_tf)?;
        weigh_pieces(counts, weights, context, &|rows, out| self.weigh_piece(rows, out))
    }

    fn weigh_piece(&self, rows: Rows, out: &mut [f32]) -> Result<(), Error> {
        let terms = self.vocabulary.terms(rows.columns)?;
        let idf = &self.idf[..];
        let logarithms = self.sublinear_tf.then(|| sublinear(rows.values)).transpose()?;
        let tf = logarithms.as_deref().unwrap_or(rows.values);
        let mut products = memory::zeros(terms.len() + STEP, 1)?;
        for ((product, tf), &term) in products.iter_mut().zip(tf).zip(&*terms) {
            *product = tf * idf[term as usize];
        }
        for span in rows.spans() {
            if normalize_quickly(&products[span.start..], span.len(), &mut out[span.start..]) {
                continue;
            }
            let exact = span
                .clone()
                .map(|entry| f64::from(tf[entry]) * f64::from(idf[terms[entry] as usize]));
            let scale = unit_scale(exact.clone().map(|product| product * product).sum());
            for (out, product) in out[span].iter_mut().zip(exact) {
                *out = (product * scale) as f32;
            }
        }
        Ok(())
    }
}

fn sublinear(counts: &[f32]) -> Result<Vec<f32>, Error> {
    memory::collect(counts.iter().map(|&count| match count {
        0.0 | 1.0 => count,
        _ => (1.0 + f64::from(count).ln()) as f32,
    }))
}

fn check(counts: Rows, sublinear_tf: bool) -> Result<(), Error> {
    if sublinear_tf { counts.check_counts() } else { counts.check_finite() }
}

/// The values that [`normalize_quickly`] takes at a time. Most short documents need one step.
const STEP: usize = 16;

/// Scales the first `len` values to length 1 in f32, or returns false if that would lose accuracy.
///
/// A loop over single values would mispredict its end on every row. This one reads whole steps, so
/// `values` must go on past the row; it may spoil the start of the next row in `out`.
#[inline]
fn normalize_quickly(values: &[f32], len: usize, out: &mut [f32]) -> bool {
    if len > 8 * STEP {
        return false;
    }
    let steps = values[..len.next_multiple_of(STEP)].as_chunks::<STEP>().0;
    let mut squares = f32x8::ZERO;
    let mut left = f32x8::splat(len as f32) - f32x8::from([0.0, 1.0, 2.0, 3.0, 4.0, 5.0, 6.0, 7.0]);
    for &step in steps {
        let [low, high] = bytemuck::cast::<_, [f32x8; 2]>(step);
        let (low, high) = (low & left.simd_gt(f32x8::ZERO), high & left.simd_gt(f32x8::splat(8.0)));
        squares += low * low + high * high;
        left -= f32x8::splat(STEP as f32);
    }
    let [a, b, c, d, e, f, g, h] = squares.to_array();
    let square = ((a + e) + (c + g)) + ((b + f) + (d + h));
    if !(1e-20..1e20).contains(&square) {
        return false;
    }
    let scale = square.sqrt().recip();
    match out.as_chunks_mut::<STEP>().0.get_mut(..steps.len()) {
        Some(out) => {
            out.iter_mut().zip(steps).for_each(|(out, step)| *out = step.map(|x| x * scale))
        }
        None => out.iter_mut().zip(&values[..len]).for_each(|(out, x)| *out = x * scale),
    }
    true
}
