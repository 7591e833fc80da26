//! BM25, as weights whose dot products are its scores.

use std::collections::HashMap;

use super::weighting::{column_sums, occurs, weigh_rows};
use super::{Counts, Matrix, Rows, Vector};
use crate::{Context, Error};

/// The two parameters of BM25. The default is Lucene's.
///
/// ```
/// use cosimd::sparse::Bm25Options;
///
/// assert_eq!(Bm25Options::default(), Bm25Options { k1: 1.2, b: 0.75 });
/// ```
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Bm25Options {
    /// The count at which a term has half of its greatest weight, in a document of the mean length.
    pub k1: f64,
    /// How much a long document's counts are discounted, from 0 for not at all to 1 for in proportion.
    pub b: f64,
}

impl Default for Bm25Options {
    fn default() -> Self {
        Self { k1: 1.2, b: 0.75 }
    }
}

/// Weights for documents and for queries, whose dot product is Lucene's BM25 score.
///
/// The idf is on the queries' side, so it can [follow new documents](Self::partial_fit) while those
/// in an index stay as they are.
///
/// ```
/// use cosimd::sparse::{Bm25, Bm25Options, Index, Rows};
/// use cosimd::{Context, Metric};
///
/// let counts = Rows::new(&[0, 2, 3], &[0, 1, 0], &[1.0, 1.0, 2.0], 2)?;
/// let bm25 = Bm25::fit(counts, Bm25Options::default())?;
/// let documents = bm25.transform(counts)?;
/// let index = Index::with_metric(documents.as_rows(), Metric::Dot, Context::new())?;
///
/// let queries = bm25.transform_queries(Rows::new(&[0, 1], &[0], &[1.0], 2)?)?;
/// assert_eq!(index.search_batch(queries.as_rows(), 1)?[0][0].index, 1);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Bm25 {
    options: Bm25Options,
    dim: usize,
    documents: u64,
    total_length: f64,
    /// For each column that some document holds, how many do. A map grows in time that follows the
    /// new documents.
    frequencies: HashMap<u32, u64>,
}

/// All that a [`Bm25`] has learned, in a form that can be stored. See [`Bm25::to_parts`].
#[derive(Clone, Debug, PartialEq)]
pub struct Bm25Parts {
    /// The options that it was fitted with.
    pub options: Bm25Options,
    /// The number of columns.
    pub dim: usize,
    /// The number of documents.
    pub documents: u64,
    /// The sum of all their counts.
    pub total_length: f64,
    /// The columns that some document holds, ascending, each with the number of documents that do.
    pub frequencies: Vec<(u32, u64)>,
}

impl Bm25 {
    /// Learns the documents' mean length, and how many hold each term. A stored count of 0 is not an
    /// occurrence.
    ///
    /// # Errors
    /// If a count is negative or not finite, `k1` is negative or not finite, or `b` is not from 0 to 1.
    pub fn fit<'a>(counts: impl Into<Counts<'a>>, options: Bm25Options) -> Result<Self, Error> {
        Self::fit_with(counts, options, Context::new())
    }

    /// [`fit`](Self::fit) in `context`. Progress counts entries, here and in the other `_with` forms.
    ///
    /// ```
    /// # use cosimd::{Context, sparse::{Bm25, Bm25Options, Rows}};
    /// let (counts, context) = (Rows::new(&[0, 1], &[0], &[1.2], 2)?, Context::new().single_threaded());
    /// let mut bm25 = Bm25::fit_with(counts, Bm25Options::default(), context)?;
    /// bm25.partial_fit_with(counts, context)?;
    /// assert_eq!(bm25.transform_with(counts, context)?.as_rows().row(0).values(), [0.5]);
    /// assert_eq!(bm25.transform_queries_with(counts, context)?, bm25.transform_queries(counts)?);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn fit_with<'a>(
        counts: impl Into<Counts<'a>>,
        options: Bm25Options,
        context: Context,
    ) -> Result<Self, Error> {
        let counts = counts.into();
        let mut bm25 = Self::empty(options, counts.unsorted.dim)?;
        bm25.partial_fit_with(counts, context)?;
        Ok(bm25)
    }

    /// Learns from more documents, as if [`fit`](Self::fit) had seen them too.
    ///
    /// # Errors
    /// If the dimensions differ, or a count is negative or not finite. Nothing changes then.
    ///
    /// ```
    /// # use cosimd::sparse::{Bm25, Bm25Options, Rows};
    /// let counts = Rows::new(&[0, 2, 3], &[0, 1, 0], &[1.0, 1.0, 2.0], 2)?;
    /// let mut bm25 = Bm25::fit(counts.slice(0..1), Bm25Options::default())?;
    /// bm25.partial_fit(counts.slice(1..2))?;
    /// assert_eq!(bm25, Bm25::fit(counts, Bm25Options::default())?);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn partial_fit<'a>(&mut self, counts: impl Into<Counts<'a>>) -> Result<(), Error> {
        self.partial_fit_with(counts, Context::new())
    }

    /// [`partial_fit`](Self::partial_fit) in `context`.
    pub fn partial_fit_with<'a>(
        &mut self,
        counts: impl Into<Counts<'a>>,
        context: Context,
    ) -> Result<(), Error> {
        let counts = counts.into().unsorted;
        self.check(counts)?;
        let (vocabulary, documents) = column_sums(counts, context, occurs)?;
        let held = documents.iter().enumerate().filter(|&(_, &documents)| documents > 0);
        self.reserve(held.clone().count())?;
        for (term, &documents) in held {
            *self.frequencies.entry(vocabulary.column(term)).or_default() += documents as u64;
        }
        self.documents += counts.len() as u64;
        self.total_length += counts.iter().map(Vector::sum).sum::<f64>();
        Ok(())
    }

    /// The weights of documents: `count / (count + k1 (1 - b + b length / mean length))`, where a
    /// document's length is the sum of its counts.
    ///
    /// # Errors
    /// If the dimensions differ, or a count is negative or not finite.
    pub fn transform(&self, counts: Rows) -> Result<Matrix, Error> {
        self.transform_with(counts, Context::new())
    }

    /// [`transform`](Self::transform) in `context`.
    pub fn transform_with(&self, counts: Rows, context: Context) -> Result<Matrix, Error> {
        self.check(counts)?;
        let Bm25Options { k1, b } = self.options;
        let mean_length = self.total_length / self.documents as f64;
        weigh_rows(counts, context, |document, weights| {
            // Until there is a mean length, every document counts as having it.
            let relative_length =
                if mean_length > 0.0 { document.sum() / mean_length } else { 1.0 };
            // Where k1 is 0, a stored count of 0 must not give 0 / 0.
            let saturation = (k1 * (1.0 - b + b * relative_length)).max(f64::MIN_POSITIVE);
            for (weight, &count) in weights.iter_mut().zip(document.values) {
                *weight = (f64::from(count) / (f64::from(count) + saturation)) as f32;
            }
        })
    }

    /// The weights of queries: each count times the [`idf`](Self::idf) of its term.
    ///
    /// # Errors
    /// As [`transform`](Self::transform).
    pub fn transform_queries(&self, counts: Rows) -> Result<Matrix, Error> {
        self.transform_queries_with(counts, Context::new())
    }

    /// [`transform_queries`](Self::transform_queries) in `context`.
    pub fn transform_queries_with(&self, counts: Rows, context: Context) -> Result<Matrix, Error> {
        self.check(counts)?;
        weigh_rows(counts, context, |query, weights| {
            for (weight, (column, count)) in weights.iter_mut().zip(query.iter()) {
                *weight = (f64::from(count) * self.exact_idf(column)) as f32;
            }
        })
    }

    /// `ln(1 + (n - df + 0.5) / (df + 0.5))`, where `df` of the `n` documents hold the column, or
    /// `None` if it is out of range.
    ///
    /// ```
    /// # use cosimd::sparse::{Bm25, Bm25Options, Rows};
    /// let bm25 = Bm25::fit(Rows::new(&[0, 1, 1], &[0], &[3.0], 2)?, Bm25Options::default())?;
    /// assert_eq!((bm25.idf(0), bm25.idf(2)), (Some(std::f32::consts::LN_2), None));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn idf(&self, column: u32) -> Option<f32> {
        ((column as usize) < self.dim).then(|| self.exact_idf(column) as f32)
    }

    /// What has been learned, for storing.
    ///
    /// ```
    /// # use cosimd::sparse::{Bm25, Bm25Options, Rows};
    /// let bm25 = Bm25::fit(Rows::new(&[0, 1], &[7], &[3.0], 9)?, Bm25Options::default())?;
    /// let parts = bm25.to_parts();
    /// assert_eq!(parts.frequencies, [(7, 1)]);
    /// assert_eq!(Bm25::from_parts(&parts)?, bm25);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn to_parts(&self) -> Bm25Parts {
        let Self { options, dim, documents, total_length, .. } = *self;
        let mut columns = Vec::from_iter(self.frequencies.keys().copied());
        columns.sort_unstable();
        let frequencies =
            columns.iter().map(|column| (*column, self.frequencies[column])).collect();
        Bm25Parts { options, dim, documents, total_length, frequencies }
    }

    /// The reverse of [`to_parts`](Self::to_parts).
    ///
    /// # Errors
    /// If an option, the total length, a column or a frequency is out of range.
    pub fn from_parts(parts: &Bm25Parts) -> Result<Self, Error> {
        let Bm25Parts { options, dim, documents, total_length, ref frequencies } = *parts;
        check_not_negative("total_length", total_length)?;
        let mut bm25 = Self { documents, total_length, ..Self::empty(options, dim)? };
        bm25.reserve(frequencies.len())?;
        for &(column, frequency) in frequencies {
            if column as usize >= dim {
                return Err(Error::ColumnOutOfRange { row: None, column, dim });
            }
            if frequency > documents {
                let (name, expected) = ("a frequency", "at most the number of documents");
                return Err(Error::InvalidOption { name, value: frequency as f64, expected });
            }
            bm25.frequencies.insert(column, frequency);
        }
        Ok(bm25)
    }

    fn empty(options: Bm25Options, dim: usize) -> Result<Self, Error> {
        check_not_negative("k1", options.k1)?;
        Error::check_option((0.0..=1.0).contains(&options.b), "b", options.b, "from 0 to 1")?;
        Ok(Self { options, dim, documents: 0, total_length: 0.0, frequencies: HashMap::new() })
    }

    fn reserve(&mut self, terms: usize) -> Result<(), Error> {
        let bytes = (self.frequencies.len() + terms) as u128 * size_of::<(u32, u64)>() as u128;
        self.frequencies.try_reserve(terms).map_err(|_| Error::Allocation { bytes })
    }

    fn exact_idf(&self, column: u32) -> f64 {
        let frequency = self.frequencies.get(&column).copied().unwrap_or(0);
        (((self.documents - frequency) as f64 + 0.5) / (frequency as f64 + 0.5)).ln_1p()
    }

    fn check(&self, counts: Rows) -> Result<(), Error> {
        Error::check_dimensions(self.dim, counts.dim)?;
        counts.check_counts()
    }
}

fn check_not_negative(name: &'static str, value: f64) -> Result<(), Error> {
    Error::check_option(value >= 0.0 && value.is_finite(), name, value, "finite and not negative")
}
