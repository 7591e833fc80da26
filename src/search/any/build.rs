//! The ways to make an [`AnyIndex`].
//!
//! Those that choose an element type at run time are generic or inline, so that only the programs
//! that call them compile an index of every type.

use super::erased::Erased;
use super::{AnyIndex, AnyRows, RowKind, match_kind};
use crate::search::dense::Owner;
use crate::search::row_set::Lineage;
use crate::{Context, Element, Error, Index, Metric, Rows, Search, memory, sparse};

impl<'a> AnyIndex<'a> {
    /// An index that borrows `rows`, as [`Index::with_context`] does.
    ///
    /// # Errors
    /// As that, or if the rows are sparse and the metric is a distance.
    ///
    /// ```
    /// use cosimd::{AnyIndex, Context, Metric, Rows};
    ///
    /// let index = AnyIndex::new(Rows::new(&[3_u8, 4], 2)?, Metric::Cosine, Context::new())?;
    /// assert_eq!(index.search(&[1.0, 0.0], 1)?[0].score, 0.6);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn new(
        rows: impl Into<AnyRows<'a>>,
        metric: Metric,
        context: Context,
    ) -> Result<Self, Error> {
        let rows = rows.into();
        match_kind!(rows.kind(),
            T => Ok(Index::<T>::with_context(rows.try_into()?, metric, context)?.into()),
            Sparse => Ok(sparse::Index::with_metric(rows.try_into()?, metric, context)?.into()),
        )
    }

    /// [`new`](Self::new) with only the preparation that so many `queries` with the options of `search`
    /// repay, for queries that come in several batches. It takes its metric and context from `search`.
    ///
    /// # Errors
    /// As `new`.
    ///
    /// ```
    /// let index = cosimd::AnyIndex::for_queries(cosimd::Rows::new(&[3.0, 4.0], 2)?, 5000, 10)?;
    /// assert_eq!(index.search(&[1.0, 0.0], 10)?[0].score, 0.6);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn for_queries<'s>(
        rows: impl Into<AnyRows<'a>>,
        queries: usize,
        search: impl Into<Search<'s>>,
    ) -> Result<Self, Error> {
        let (rows, search) = (rows.into(), search.into());
        let (metric, context) = (search.metric.unwrap_or_default(), search.context);
        match_kind!(rows.kind(),
            T => Ok(Index::<T>::for_queries(rows.try_into()?, queries, &search)?.encoded(context)?.into()),
            Sparse => Ok(sparse::Index::for_queries(rows.try_into()?, metric, queries, context)?.into()),
        )
    }

    fn erase(kind: RowKind, dim: usize, metric: Metric, index: Box<dyn Erased + 'a>) -> Self {
        Self {
            kind,
            dim,
            metric,
            lineage: Lineage::new(index.next_position()),
            index,
            #[cfg(feature = "ids")]
            ids: None,
            #[cfg(feature = "files")]
            metadata: Default::default(),
            #[cfg(feature = "files")]
            unverified: None,
        }
    }
}

impl AnyIndex<'static> {
    /// An index with no rows yet.
    ///
    /// # Errors
    /// If `dim` is 0, or the metric does not suit the kind of rows.
    ///
    /// ```
    /// let mut index = cosimd::AnyIndex::empty(cosimd::RowKind::F32, 2, cosimd::Metric::Cosine)?;
    /// assert_eq!(index.add(&[3.0, 4.0])?, 0);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    #[inline]
    pub fn empty(kind: RowKind, dim: usize, metric: Metric) -> Result<Self, Error> {
        let rows: AnyRows = match_kind!(kind,
            T => Rows::<T>::new(&[], dim)?.into(),
            Sparse => sparse::Rows::new(&[0], &[], &[], dim)?.into(),
        );
        Self::new(rows, metric, Context::new())
    }

    /// An index of a copy of `rows`, at the given `positions`: the reverse of [`iter`](Self::iter).
    /// It costs what a new index of these rows does, however many positions are unused.
    ///
    /// # Errors
    /// As [`new`](Self::new), or unless there is a position for each row, and they ascend and stay
    /// below `next_position`.
    ///
    /// ```
    /// use cosimd::{AnyIndex, Context, Metric, Rows};
    ///
    /// let rows = Rows::new(&[0.0, 1.0, 3.0, 4.0], 2)?;
    /// let index = AnyIndex::from_parts(rows, &[7, 1_000_000], 2_000_000, Metric::Cosine, Context::new())?;
    /// assert_eq!(index.search(&[1.0, 0.0], 1)?[0].index, 1_000_000);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn from_parts<'r>(
        rows: impl Into<AnyRows<'r>>,
        positions: &[usize],
        next_position: usize,
        metric: Metric,
        context: Context,
    ) -> Result<Self, Error> {
        let rows = rows.into();
        check_positions(positions, rows.len(), next_position)?;
        match_kind!(rows.kind(),
            T => {
                let (rows, dim) = (Rows::<T>::try_from(rows)?, rows.dim());
                let (mut values, tracker) = (memory::zeros::<T>(rows.len(), dim)?, context.tracker(0));
                context.progress(&|_| tracker.poll()).workers(rows.len() * dim).split(&mut values, dim, |first, values| {
                    values.chunks_exact_mut(dim).zip(first..).for_each(|(out, row)| out.copy_from_slice(rows.row(row)));
                })?;
                Ok(Index::<T>::from_parts(Owner::of(values), rows.dim(), positions, next_position, metric, None, context)?.into())
            },
            Sparse => Ok(sparse::Index::from_parts(rows.try_into()?, positions, next_position, metric, context)?.into()),
        )
    }
}

impl<'a, T: Element> From<Index<'a, T>> for AnyIndex<'a> {
    fn from(index: Index<'a, T>) -> Self {
        Self::erase(RowKind::of::<T>(), index.dim(), index.metric(), Box::new(index))
    }
}

impl<'a> From<sparse::Index<'a>> for AnyIndex<'a> {
    fn from(index: sparse::Index<'a>) -> Self {
        Self::erase(RowKind::Sparse, index.dim(), index.metric(), Box::new(index))
    }
}

pub fn check_positions(
    positions: &[usize],
    rows: usize,
    next_position: usize,
) -> Result<(), Error> {
    let invalid = |name, value: usize, expected| {
        Err(Error::InvalidOption { name, value: value as f64, expected })
    };
    if positions.len() != rows {
        invalid("the number of positions", positions.len(), "that of the rows")
    } else if let Some(&[_, position]) = positions.windows(2).find(|pair| pair[0] >= pair[1]) {
        invalid("a position", position, "above the one before it")
    } else if positions.last() >= Some(&next_position) || isize::try_from(next_position).is_err() {
        invalid("next_position", next_position, "above every position, and at most isize::MAX")
    } else {
        Ok(())
    }
}
