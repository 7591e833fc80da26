//! Search without an index, for rows of any kind.

use super::{AnyRows, match_kind};
use crate::{Error, Hit, Metric, Search, hamming_search, search_batch, sparse};

impl AnyRows<'_> {
    /// The best of these rows for each query, with only the preparation that so many queries repay.
    /// [`Search::metric`] chooses what they are ranked by.
    ///
    /// Queries are `f32` for dense rows and sparse for sparse rows. For [`Metric::Hamming`], both
    /// are bits packed into `u8`.
    ///
    /// # Errors
    /// As [`search_batch`], or if the kind of the queries or the metric does not suit the rows.
    ///
    /// ```
    /// let rows = cosimd::sparse::Rows::new(&[0, 1, 3], &[8, 0, 8], &[1.0, 3.0, 4.0], 9)?;
    /// let hits = cosimd::AnyRows::from(rows).search_batch(rows.slice(0..1), 2)?;
    /// assert_eq!((hits[0][1].index, hits[0][1].score), (1, 0.8));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn search_batch<'q, 's>(
        self,
        queries: impl Into<AnyRows<'q>>,
        search: impl Into<Search<'s>>,
    ) -> Result<Vec<Vec<Hit>>, Error> {
        let (queries, search) = (queries.into(), search.into());
        let metric = search.metric.unwrap_or_default();
        if metric == Metric::Hamming {
            return hamming_search(queries.try_into()?, self.try_into()?, search);
        }
        match_kind!(self.kind(),
            T => search_batch::<T>(queries.try_into()?, self.try_into()?, search),
            Sparse => {
                // Progress counts queries, so the preparation only asks whether to stop.
                let tracker = search.context.tracker(queries.len());
                let poll = |_| tracker.poll();
                sparse::Index::for_queries(self.try_into()?, metric, queries.len(), search.context.progress(&poll))?
                    .search_batch(queries.try_into()?, search)
            },
        )
    }
}
