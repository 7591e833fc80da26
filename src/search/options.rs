//! What a search looks for, and how it runs.

use std::fmt;
use std::ops::ControlFlow;

use super::per_query::PerQuery;
use super::{Metric, RowSet};
use crate::backend::RowFn;
use crate::{Backend, Context, Error, Progress};

/// The options of a search, dense or sparse. A bare number `k` stands for `Search::top(k)`.
///
/// ```
/// use cosimd::{Index, Rows, Search};
///
/// let index = Index::new(Rows::new(&[1.0, 0.0, 4.0, 3.0, 3.0, 4.0, 0.0, 1.0], 2)?)?;
/// let found = |search| -> Vec<usize> {
///     index.search(&[1.0, 0.0], search).unwrap().iter().map(|hit| hit.index).collect()
/// };
/// assert_eq!(found(Search::top(2)), [0, 1]);
/// assert_eq!(found(Search::all().min_score(0.6)), [0, 1, 2]);
/// assert_eq!(found(Search::top(2).filter(|row| row % 2 == 1)), [1, 3]);
/// assert_eq!(found(Search::top(1).single_threaded().backend("scalar".parse()?)), [0]);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Search<'a> {
    pub(crate) k: usize,
    /// The least score, where higher is better: `min_score`, or `max_distance` negated.
    pub(crate) threshold: f32,
    pub(crate) has_min_score: bool,
    pub(crate) has_max_distance: bool,
    pub(crate) metric: Option<Metric>,
    pub(crate) filter: Option<RowFn<'a, bool>>,
    pub(crate) within: Option<&'a RowSet>,
    pub(crate) per_query: PerQuery<'a>,
    pub(crate) context: Context<'a>,
}

impl<'a> Search<'a> {
    /// The `k` best rows, or all if there are fewer.
    pub fn top(k: usize) -> Self {
        Self {
            k,
            threshold: f32::NEG_INFINITY,
            has_min_score: false,
            has_max_distance: false,
            metric: None,
            filter: None,
            within: None,
            per_query: PerQuery::default(),
            context: Context::new(),
        }
    }

    /// Every row that the other options allow.
    pub fn all() -> Self {
        Self::top(usize::MAX)
    }

    /// Only rows that score `min_score` or more. With a distance as the metric, this is an error.
    pub fn min_score(self, min_score: f32) -> Self {
        Self { threshold: min_score, has_min_score: true, ..self }
    }

    /// Only rows at a distance of `max_distance` or less. With a similarity as the metric, this is
    /// an error.
    ///
    /// ```
    /// use cosimd::{Hit, Metric, Search};
    ///
    /// let near = Search::all().metric(Metric::SquaredEuclidean).max_distance(4.0);
    /// let hits = cosimd::search(&[1.0, 0.0], &[[9.0, 0.0], [1.0, 2.0]], near)?;
    /// assert_eq!(hits, [Hit { index: 1, score: 4.0 }]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn max_distance(self, max_distance: f32) -> Self {
        Self { threshold: -max_distance, has_max_distance: true, ..self }
    }

    /// Ranks by `metric` in a search without an index, where the default is the cosine. An index
    /// has its own metric, and asking it for another is an error.
    pub fn metric(self, metric: Metric) -> Self {
        Self { metric: Some(metric), ..self }
    }

    /// Only rows whose position `filter` accepts. It may be asked about any row, more than once and
    /// from any thread. For a few rows of many, [`within`](Self::within) is faster.
    ///
    /// A `Search` is `Copy`, so the closure must be too, as one that borrows its data is. For one
    /// that owns its data, or captures more than eight references, pass a reference to it.
    ///
    /// ```
    /// let languages = vec!["de", "en", "en"];
    /// let english = cosimd::Search::top(1).filter(|row| languages[row].starts_with("en"));
    /// assert_eq!(cosimd::search(&[1.0], &[[2.0], [-3.0], [4.0]], english)?[0].index, 2);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn filter(self, filter: impl Fn(usize) -> bool + Copy + Sync + 'a) -> Self {
        Self { filter: Some(RowFn::new(filter)), ..self }
    }

    /// Only rows in `rows`. The cost follows their number, and is lowest if they are contiguous. See [`RowSet`].
    pub fn within(self, rows: &'a RowSet) -> Self {
        Self { within: Some(rows), ..self }
    }

    /// [`within`](Self::within) with a set for each query, so that tenants can share a batch. Queries
    /// whose sets are clones of each other are searched together.
    ///
    /// This option and the next two are errors in a self-join, and in [`search`](crate::search).
    ///
    /// ```
    /// use cosimd::{Index, RowSet, Rows, Search};
    ///
    /// let rows = Rows::new(&[1.0, 0.0, 3.0, 4.0], 2)?;
    /// let tenants = [RowSet::from_iter([1]), RowSet::from_iter([0])];
    /// let hits = Index::new(rows)?.search_batch(rows, Search::top(1).within_each(&tenants))?;
    /// assert_eq!((hits[0][0].index, hits[1][0].index), (1, 0));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn within_each(self, sets: &'a [RowSet]) -> Self {
        Self { per_query: PerQuery { within: Some(sets), ..self.per_query }, ..self }
    }

    /// For each query, rows to leave out, such as those that a user has seen. Positions that hold no
    /// row are ignored.
    ///
    /// ```
    /// use cosimd::{Index, RowSet, Rows, Search};
    ///
    /// let index = Index::new(Rows::new(&[1.0, 0.0, 3.0, 4.0], 2)?)?;
    /// let seen = [RowSet::from_iter([0])];
    /// assert_eq!(index.search(&[1.0, 0.0], Search::top(1).exclude(&seen))?[0].index, 1);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn exclude(self, sets: &'a [RowSet]) -> Self {
        Self { per_query: PerQuery { exclude: Some(sets), ..self.per_query }, ..self }
    }

    /// Only the best allowed row of each group, so that the hits stand for the `k` best groups, such
    /// as documents that are cut into chunks. `group` gives the group of a position, and is held and
    /// called as a [`filter`](Self::filter) is.
    ///
    /// ```
    /// use cosimd::{Index, Rows, Search};
    ///
    /// let index = Index::new(Rows::new(&[4.0, 3.0, 1.0, 0.0, 3.0, 4.0], 2)?)?;
    /// let documents = [7, 7, 9];
    /// let hits = index.search(&[1.0, 0.0], Search::top(2).groups(|row| documents[row]))?;
    /// assert_eq!((hits[0].index, hits[1].index), (1, 2));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn groups(self, group: impl Fn(usize) -> u64 + Copy + Sync + 'a) -> Self {
        Self { per_query: PerQuery { groups: Some(RowFn::new(group)), ..self.per_query }, ..self }
    }

    /// Calls `progress`, from one thread at a time, as the queries of a batch or self-join are
    /// finished. The other threads work on meanwhile.
    /// If it breaks, the search ends with [`Error::Cancelled`]. See [`Progress`].
    pub fn progress(self, progress: &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync)) -> Self {
        self.context(self.context.progress(progress))
    }

    /// Runs on `backend`, in place of the index's own. With other instructions than it was built
    /// for, a dense index gives exact answers more slowly.
    pub fn backend(self, backend: Backend) -> Self {
        self.context(self.context.backend(backend))
    }

    /// Keeps the work on the calling thread, as suits a service that has a thread a request.
    pub fn single_threaded(self) -> Self {
        self.context(self.context.single_threaded())
    }

    /// Runs in `context`, which replaces any earlier `progress`, `backend` or `single_threaded`.
    ///
    /// ```
    /// let search = cosimd::Search::top(1).context(cosimd::Context::new().max_threads(2));
    /// assert_eq!(cosimd::search(&[1.0], &[[2.0]], search)?[0].score, 1.0);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn context(self, context: Context<'a>) -> Self {
        Self { context, ..self }
    }

    /// The options that a scan applies itself.
    pub(crate) fn without_per_query(self) -> Self {
        Self { per_query: PerQuery::default(), ..self }
    }

    /// Whether some rows may be left out by position.
    pub(crate) fn is_filtered(&self) -> bool {
        self.filter.is_some() || self.within.is_some() || self.per_query.within.is_some()
    }

    /// The most that the filters can let through, of `rows` rows.
    pub(crate) fn most_allowed(&self, rows: usize) -> usize {
        self.within.map_or(rows, |within| within.len().min(rows))
    }

    /// Whether both kinds of filter let the row at `position` through.
    pub(crate) fn allows(&self, position: usize) -> bool {
        self.within.is_none_or(|rows| rows.contains(position))
            && self.filter.is_none_or(|filter| filter(position))
    }

    /// Checks that the options suit `metric`. Those for each query must have been taken out, so a
    /// call that does not apply them refuses them.
    pub(crate) fn check(&self, metric: Metric) -> Result<(), Error> {
        if let Some(name) = self.per_query.name() {
            return Err(Error::UnsupportedOption { name });
        }
        if let Some(search) = self.metric.filter(|&asked| asked != metric) {
            return Err(Error::MetricMismatch { search, index: metric });
        }
        let misfits = if metric.is_distance() { self.has_min_score } else { self.has_max_distance };
        if misfits {
            return Err(Error::WrongThreshold { metric });
        }
        let name = if metric.is_distance() { "max_distance" } else { "min_score" };
        Error::check_option(!self.threshold.is_nan(), name, f64::NAN, "a number")
    }
}

impl From<usize> for Search<'_> {
    fn from(k: usize) -> Self {
        Self::top(k)
    }
}

impl fmt::Debug for Search<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Search")
            .field("k", &self.k)
            .field("min_score", &self.has_min_score.then_some(self.threshold))
            .field("max_distance", &self.has_max_distance.then_some(-self.threshold))
            .finish_non_exhaustive()
    }
}
