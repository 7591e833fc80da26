//! A matrix that is too large to hold, a band of rows at a time.

use std::fmt;
use std::ops::Range;

use super::any::match_kind;
use crate::exec::Tracker;
use crate::{AnyRows, Context, Error, Metric, Rows, matrix, memory, sparse};

/// The entries in a band, unless the columns' vectors are larger still.
const BAND_ENTRIES: usize = 4 << 20;
/// A band has at least one entry for this many values of the columns' vectors.
const BAND_INPUT_SHARE: usize = 5;
/// Bands have over half this many rows. A sparse product of four rows or fewer sums in another order,
/// and so would not be symmetric.
const MIN_BAND_ROWS: usize = 10;

/// Computes a cosine matrix of dense or sparse rows one band of whole rows after another, so that it
/// can be written out as it is made.
///
/// The shapes alone choose the bands. One takes about 16 MB, or more for columns whose vectors are far
/// larger than that.
///
/// ```
/// use cosimd::{CosineBands, Rows};
///
/// let mut bands = CosineBands::symmetric(Rows::new(&[3.0, 4.0, 2.0, 0.0], 2)?);
/// let mut band = Vec::new();
/// while let Some(rows) = bands.next_into(&mut band)? {
///     assert_eq!((rows, &band[..]), (0..2, &[1.0, 0.6, 0.6, 1.0][..]));
/// }
/// # Ok::<(), cosimd::Error>(())
/// ```
pub struct CosineBands<'a> {
    a: AnyRows<'a>,
    b: AnyRows<'a>,
    is_symmetric: bool,
    metric: Metric,
    /// The numbers of the bands that remain.
    bands: Range<usize>,
    context: Context<'a>,
    tracker: Tracker<'a>,
}

impl<'a> CosineBands<'a> {
    /// The bands of the [`cosine_matrix`](crate::cosine_matrix) of `a` and `b`, with the same bits.
    ///
    /// # Errors
    /// If the sets differ in dimension or in their kind of rows.
    ///
    /// ```
    /// let (a, b) = (cosimd::Rows::new(&[1.0, 0.0], 2)?, cosimd::Rows::new(&[3.0, 4.0], 2)?);
    /// let mut band = Vec::new();
    /// let context = cosimd::Context::new().max_threads(2);
    /// cosimd::CosineBands::new(a, b)?.context(context).next_into(&mut band)?;
    /// assert_eq!(band, [0.6]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn new(a: impl Into<AnyRows<'a>>, b: impl Into<AnyRows<'a>>) -> Result<Self, Error> {
        let (a, b) = (a.into(), b.into());
        if a.kind() != b.kind() {
            return Err(b.kind().is_not(a.kind()));
        }
        Error::check_dimensions(a.dim(), b.dim())?;
        Ok(Self::plan(a, b, false))
    }

    /// The bands of the matrix of `rows` with themselves. Like the
    /// [`self_cosine_matrix`](crate::self_cosine_matrix), it is exactly symmetric, with exactly 1 on
    /// the diagonal for a row that is not zero. The two may differ in the last bits.
    pub fn symmetric(rows: impl Into<AnyRows<'a>>) -> Self {
        let rows = rows.into();
        Self::plan(rows, rows, true)
    }

    fn plan(a: AnyRows<'a>, b: AnyRows<'a>, is_symmetric: bool) -> Self {
        // Each band reads all of `b`, so bands grow with it to keep that cheap.
        let row_values = if matches!(b, AnyRows::Sparse(_)) { 0 } else { b.dim() };
        let height = (BAND_ENTRIES / b.len().max(1)).max(row_values / BAND_INPUT_SHARE);
        let bands = if b.is_empty() { 0 } else { a.len().div_ceil(height.max(MIN_BAND_ROWS)) };
        let context = Context::new();
        Self {
            a,
            b,
            is_symmetric,
            metric: Metric::Cosine,
            bands: 0..bands,
            context,
            tracker: context.tracker(0),
        }
    }

    /// Scores dense rows by `metric` in place of the cosine, as [`pairwise`](crate::pairwise) does.
    ///
    /// ```
    /// let (rows, mut band) = (cosimd::Rows::new(&[1.0, 3.0], 1)?, Vec::new());
    /// cosimd::CosineBands::symmetric(rows).metric(cosimd::Metric::Dot).next_into(&mut band)?;
    /// assert_eq!(band, [1.0, 3.0, 3.0, 9.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    #[must_use]
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric, ..self }
    }

    /// Runs in `context`, whose progress counts the entries of the whole matrix.
    #[must_use]
    pub fn context(self, context: Context<'a>) -> Self {
        Self {
            context,
            tracker: context.tracker(self.a.len().saturating_mul(self.b.len())),
            ..self
        }
    }

    /// Replaces the contents of `band` with the next rows of the matrix, and returns their numbers,
    /// or `None` after the last.
    ///
    /// # Errors
    /// If the metric does not suit the rows, memory runs out, or the context cancels the work.
    #[inline] // Only programs that call it compile the matrices of every element type.
    pub fn next_into(&mut self, band: &mut Vec<f32>) -> Result<Option<Range<usize>>, Error> {
        if self.bands.is_empty() {
            band.clear();
            return Ok(None);
        }
        // Bands are of one height, so that the last is not left with very few rows.
        let start =
            |band: usize| (self.a.len() as u128 * band as u128 / self.bands.end as u128) as usize;
        let (rows, width) = (start(self.bands.start)..start(self.bands.start + 1), self.b.len());
        match rows.len().checked_mul(width) {
            Some(len) if len <= band.capacity() => band.resize(len, 0.0),
            // One more row leaves room for every later band.
            _ => {
                *band = memory::zeros(rows.len() + 1, width)?;
                band.truncate(rows.len() * width);
            }
        }

        let poll = |_| self.tracker.poll();
        let (a, context, metric) =
            (self.a.slice(rows.clone()), self.context.progress(&poll), self.metric);
        match_kind!(
            a.kind(),
            T => match (Rows::<T>::try_from(a)?, self.b.try_into()?) {
                (_, b) if self.is_symmetric => matrix::symmetric_band(context, metric, b, rows.clone(), band),
                (a, b) => matrix::general_band(context, metric, a, self.a.len(), b, band),
            },
            Sparse => match metric {
                Metric::Cosine => sparse::cosine_matrix_into_with(a.try_into()?, self.b.try_into()?, band, context),
                _ => Err(Error::UnsupportedMetric { metric, with: "a matrix of sparse rows" }),
            },
        )?;
        if self.is_symmetric {
            let diagonal = band[rows.start..].iter_mut().step_by(width + 1);
            diagonal.for_each(|entry| matrix::make_exact(metric, entry));
        }
        self.tracker.advance(band.len())?;
        self.bands.start += 1;
        Ok(Some(rows))
    }
}

impl fmt::Debug for CosineBands<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("CosineBands")
            .field("shape", &(self.a.len(), self.b.len()))
            .field("bands", &self.bands)
            .finish_non_exhaustive()
    }
}
