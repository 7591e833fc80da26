//! The dense index: building it and changing it. Its queries are in [`query`](super::query).

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::codes::{self, Centre};
use super::segment::{Entry, Layout, Segment};
use crate::backend::ScreenKernels;
use crate::exec::runs;
use crate::{Backend, Context, Element, Error, Metric, Rows};

/// Fewer rows than this are compared directly sooner than a query could be encoded.
const WORTH_CODES: usize = 16;

/// Rows prepared for exact search: the hits are those of a loop over [`cosine`](crate::cosine) and
/// a sort, bit for bit.
///
/// The index adds about a byte for each value, and has nothing to tune. A row keeps its position
/// for life, and a removed row's position is never given out again.
///
/// A clone is a snapshot that costs almost nothing: the two share their memory, and a change to
/// either copies only the few hundred rows around it, and the list of such segments.
///
/// ```
/// use cosimd::{Index, Rows};
///
/// let mut index = Index::new(Rows::new(&[0.0, 1.0, 3.0, 4.0], 2)?)?;
/// let snapshot = index.clone();
/// assert_eq!(index.add(&[4.0, 3.0])?, 2);
/// index.replace(0, &[5.0, 0.0])?;
/// index.remove(1)?;
///
/// assert_eq!((index.len(), index.dim(), index.next_position()), (2, 2, 3));
/// assert_eq!((index.get(0), index.get(1)), (Some(&[5.0, 0.0][..]), None));
/// assert_eq!(index.search(&[1.0, 0.0], 1)?[0].index, 0);
/// assert_eq!(snapshot.search(&[1.0, 0.0], 1)?[0].index, 1);
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone)]
pub struct Index<'a, T = f32> {
    pub(super) layout: Layout<'a, T>,
    /// In order of position, and none without a live row.
    pub(super) segments: Arc<Vec<Segment<T>>>,
    len: usize,
    next_position: usize,
}

impl<T: Element> Index<'static, T> {
    /// An index with no rows yet.
    ///
    /// # Errors
    /// If `dim` is 0.
    pub fn empty(dim: usize) -> Result<Self, Error> {
        Self::new(Rows::new(&[], dim)?)
    }

    /// An index of the rows in `values`, at `positions`, which ascend and are below `next_position`.
    #[expect(clippy::type_complexity)]
    pub(crate) fn from_parts(
        values: Arc<dyn AsRef<[T]> + Send + Sync>,
        dim: usize,
        positions: &[usize],
        next_position: usize,
        metric: Metric,
        _cache: Option<(&str, Arc<dyn AsRef<[u8]> + Send + Sync>)>,
        context: Context,
    ) -> Result<Self, Error> {
        let rows = Rows::new((*values).as_ref(), dim)?;
        let mut index = Self::with_context(Rows::new(&[], dim)?, metric, context)?;
        let (layout, tracker) = (&index.layout, context.tracker(rows.len()));
        let centre = index.centre_for(rows.len(), |row| rows.row(row), 0);
        let workers = context.workers_for_pairs(6 * rows.len(), dim);
        let segments = workers.map(runs(rows.len(), layout.capacity()), |run| {
            tracker.advance(run.len())?;
            let entry =
                |row| Entry { position: positions[row], values: rows.row(row), borrowed: false };
            Segment::build(layout, &Vec::from_iter(run.map(entry)), centre.clone())
        })?;
        index.append(segments);
        index.next_position = next_position;
        Ok(index)
    }

    /// An index of a copy of `rows`.
    ///
    /// # Errors
    /// As [`Index::new`].
    ///
    /// ```
    /// let index = cosimd::Index::owned(cosimd::Rows::new(&vec![3.0, 4.0], 2)?)?;
    /// std::thread::spawn(move || assert!(!index.is_empty())).join().unwrap();
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn owned(rows: Rows<T>) -> Result<Self, Error> {
        let mut index = Self::empty(rows.dim())?;
        index.extend(rows)?;
        Ok(index)
    }
}

impl<'a, T: Element> Index<'a, T> {
    /// An index that borrows `rows`, and never copies them. Row `i` has position `i`.
    ///
    /// # Errors
    /// If a row holds NaN or infinity, or memory runs out.
    pub fn new(rows: Rows<'a, T>) -> Result<Self, Error> {
        Self::with_backend(rows, Backend::active())
    }

    /// [`Index::new`] on `backend`, which later changes and searches use too.
    ///
    /// # Errors
    /// As [`Index::new`].
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[3.0, 4.0], 2)?;
    /// let index = cosimd::Index::with_backend(rows, cosimd::Backend::active().single_threaded())?;
    /// assert!(index.memory() > 0);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn with_backend(rows: Rows<'a, T>, backend: Backend) -> Result<Self, Error> {
        Self::with_context(rows, Metric::Cosine, backend.into())
    }

    /// [`Index::new`] for `metric`, built in `context`. Later changes and searches use its back end.
    ///
    /// # Errors
    /// As [`Index::new`], or if the metric is not the cosine, or the build is cancelled.
    pub fn with_context(
        rows: Rows<'a, T>,
        metric: Metric,
        context: Context,
    ) -> Result<Self, Error> {
        if metric != Metric::Cosine {
            return Err(Error::UnsupportedMetric { metric, with: "an index" });
        }
        let layout = Layout { borrowed: rows, backend: context.backend };
        let mut index = Self { layout, segments: Arc::default(), len: 0, next_position: 0 };
        index.append(index.build(rows, 0, true, context)?);
        Ok(index)
    }

    /// The number of rows, without removed ones.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The number of values in a row.
    pub fn dim(&self) -> usize {
        self.layout.dim()
    }

    /// The position that the next row added will have. All rows lie below it.
    pub fn next_position(&self) -> usize {
        self.next_position
    }

    /// The row at `position`, if there is one.
    pub fn get(&self, position: usize) -> Option<&[T]> {
        let (number, slot) = self.find(position).ok()?;
        Some(self.segments[number].entry(&self.layout, slot).values)
    }

    /// What rows are ranked by.
    pub fn metric(&self) -> Metric {
        Metric::Cosine
    }

    /// Each row with its position, in order of position.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[T])> {
        let entries = self.entries(0..self.segments.len());
        entries.into_iter().map(|entry| (entry.position, entry.values))
    }

    /// The bytes that the index holds, apart from borrowed rows. Clones share most of them.
    pub fn memory(&self) -> usize {
        self.segments.iter().map(Segment::memory).sum()
    }

    /// Adds a copy of `row`, and returns its position.
    ///
    /// # Errors
    /// If the row has the wrong length, or holds NaN or infinity.
    pub fn add(&mut self, row: &[T]) -> Result<usize, Error> {
        self.check_row(self.next_position, row)?;
        self.add_checked(row)
    }

    fn add_checked(&mut self, row: &[T]) -> Result<usize, Error> {
        let position = self.next_position;
        let entry = Entry { position, values: row, borrowed: false };
        let layout = self.layout;
        match Arc::make_mut(&mut self.segments).last_mut() {
            Some(last) if last.slots() < layout.capacity() => last.push(&layout, entry)?,
            last => {
                let centre = last.and_then(|last| last.codes()).map(|codes| codes.centre.clone());
                Arc::make_mut(&mut self.segments).push(Segment::build(&layout, &[entry], centre)?);
            }
        }
        self.len += 1;
        self.next_position += 1;

        let last = self.segments.len() - 1;
        let segment = &self.segments[last];
        if segment.slots() == layout.capacity()
            || segment.live.len() == WORTH_CODES && segment.codes().is_none()
        {
            self.follow_drift(last);
        }
        Ok(position)
    }

    /// Adds a copy of each of `rows`, and returns their positions.
    ///
    /// # Errors
    /// If the dimensions differ, or a row holds NaN or infinity; the error counts rows within
    /// `rows`. Then none is added.
    ///
    /// ```
    /// let mut index = cosimd::Index::empty(2)?;
    /// assert_eq!(index.extend(cosimd::Rows::new(&[3.0, 4.0, 4.0, 3.0], 2)?)?, 0..2);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn extend(&mut self, rows: Rows<T>) -> Result<Range<usize>, Error> {
        self.extend_with(rows, Context::new())
    }

    /// [`extend`](Self::extend) in `context`.
    ///
    /// # Errors
    /// As `extend`, or if it is cancelled.
    pub fn extend_with(&mut self, rows: Rows<T>, context: Context) -> Result<Range<usize>, Error> {
        Error::check_dimensions(self.dim(), rows.dim())?;
        let (layout, start) = (self.layout, self.next_position);
        // The last segment is filled up first, so that small batches do not make small segments.
        let room = self.segments.last().map_or(0, |last| layout.capacity() - last.slots());
        let topping = rows.slice(0..room.min(rows.len()));
        if let Some(row) = topping.iter().position(|row| layout.backend.norm(row).is_nan()) {
            return Err(Error::NonFiniteRow { row });
        }
        let rest = self.build(
            rows.slice(topping.len()..rows.len()),
            start + topping.len(),
            false,
            context,
        );
        let rest = rest.map_err(|error| match error {
            Error::NonFiniteRow { row } => Error::NonFiniteRow { row: row - start },
            error => error,
        })?;
        if !topping.is_empty()
            && let Some(last) = Arc::make_mut(&mut self.segments).last_mut()
        {
            last.reserve(&layout, topping.len())?;
        }
        topping.iter().try_for_each(|row| self.add_checked(row).map(drop))?;
        self.append(rest);
        Ok(start..self.next_position)
    }

    /// Gives the row at `position` a copy of `row` as its values.
    ///
    /// # Errors
    /// If there is no such row, or the new one has the wrong length or holds NaN or infinity.
    pub fn replace(&mut self, position: usize, row: &[T]) -> Result<(), Error> {
        let (number, slot) = self.find(position)?;
        self.check_row(position, row)?;
        Arc::make_mut(&mut self.segments)[number].replace(&self.layout, slot, row)?;
        if self.segments[number].may_have_drifted() {
            self.follow_drift(number);
        }
        Ok(())
    }

    /// Removes the row at `position`. Its memory is freed along with that of its neighbours.
    ///
    /// # Errors
    /// If there is no such row.
    pub fn remove(&mut self, position: usize) -> Result<(), Error> {
        let (number, slot) = self.find(position)?;
        let segments = Arc::make_mut(&mut self.segments);
        segments[number].live.set(slot, false);
        self.len -= 1;

        let live = segments[number].live.len();
        if live == 0 {
            segments.remove(number);
        } else if 4 * live <= 3 * segments[number].slots() {
            // A neighbour joins in if both fit in one segment.
            let fits = |other: usize| {
                segments
                    .get(other)
                    .is_some_and(|other| live + other.live.len() <= self.layout.capacity())
            };
            let run = match number.checked_sub(1) {
                Some(before) if fits(before) => before..number + 1,
                _ => number..number + 1 + usize::from(fits(number + 1)),
            };
            self.rebuild(run.clone(), self.fit_centre(run));
        }
        Ok(())
    }

    /// The kernels with which `backend` can screen this index. Only those that made the codes are
    /// sure not to overflow on them.
    pub(super) fn screen_kernels(&self, backend: Backend) -> Option<&'static ScreenKernels> {
        let makers = codes::kernels(self.layout.backend, self.dim())?;
        backend.screen_kernels().filter(|&kernels| std::ptr::eq(kernels, makers))
    }

    /// The segment and slot of a row.
    fn find(&self, position: usize) -> Result<(usize, usize), Error> {
        let number = self.segment_from(position);
        let slot = self.segments.get(number).and_then(|segment| segment.find(position));
        Ok((number, slot.ok_or(Error::NoSuchRow { row: position })?))
    }

    /// The first segment that does not end before `position`.
    pub(super) fn segment_from(&self, position: usize) -> usize {
        self.segments.partition_point(|segment| *segment.span().end() < position)
    }

    fn check_row(&self, position: usize, row: &[T]) -> Result<(), Error> {
        if row.len() != self.dim() {
            return Err(Error::RowLength { row: position, len: row.len(), expected: self.dim() });
        }
        if self.layout.backend.norm(row).is_nan() {
            return Err(Error::NonFiniteRow { row: position });
        }
        Ok(())
    }

    /// Segments of `rows`, about one centre, with positions from `first` on.
    fn build(
        &self,
        rows: Rows<T>,
        first: usize,
        borrowed: bool,
        context: Context,
    ) -> Result<Vec<Segment<T>>, Error> {
        let layout = &self.layout;
        let centre = self.centre_for(rows.len(), |row| rows.row(row), self.segments.len());
        let workers =
            context.or_backend(layout.backend).workers_for_pairs(6 * rows.len(), rows.dim());
        let tracker = context.tracker(rows.len());
        workers.map(runs(rows.len(), layout.capacity()), |run| {
            tracker.advance(run.len())?;
            let entry = |row| Entry { position: first + row, values: rows.row(row), borrowed };
            Segment::build(layout, &Vec::from_iter(run.map(entry)), centre.clone())
        })
    }

    fn append(&mut self, segments: Vec<Segment<T>>) {
        let rows: usize = segments.iter().map(Segment::slots).sum();
        Arc::make_mut(&mut self.segments).extend(segments);
        self.len += rows;
        self.next_position += rows;
    }

    /// A centre for rows that will be segment `number`, if they should have codes.
    fn centre_for<'r>(
        &self,
        count: usize,
        row: impl Fn(usize) -> &'r [T],
        number: usize,
    ) -> Option<Arc<Centre>> {
        codes::kernels(self.layout.backend, self.dim())?;
        // The centre of the segment before it, and its own.
        let near = self.segments.iter().take(number + 1).skip(number.saturating_sub(1));
        let known = Vec::from_iter(near.filter_map(Segment::codes).map(|codes| &codes.centre));
        if count < WORTH_CODES {
            return known.last().copied().cloned();
        }
        Some(Centre::fit(self.layout.backend, count, row, &known))
    }

    fn fit_centre(&self, run: Range<usize>) -> Option<Arc<Centre>> {
        let entries = self.entries(run.clone());
        self.centre_for(entries.len(), |place| entries[place].values, run.start)
    }

    /// Encodes a segment again if its rows have moved away from its centre.
    fn follow_drift(&mut self, number: usize) {
        let (run, current) = (
            number..number + 1,
            self.segments[number].codes().map(|codes| Arc::as_ptr(&codes.centre)),
        );
        let centre = self.fit_centre(run.clone());
        if centre.as_ref().map(Arc::as_ptr) != current {
            self.rebuild(run, centre);
        }
    }

    /// Makes one segment of the live rows in `run`. This only saves time and space, so if there is
    /// no memory for it, the segments stay as they are.
    fn rebuild(&mut self, run: Range<usize>, centre: Option<Arc<Centre>>) {
        if let Ok(segment) = Segment::build(&self.layout, &self.entries(run.clone()), centre) {
            Arc::make_mut(&mut self.segments).splice(run, [segment]);
        }
    }

    fn entries(&self, run: Range<usize>) -> Vec<Entry<'_, T>> {
        let segments = self.segments[run].iter();
        segments
            .flat_map(|segment| segment.live.iter().map(|slot| segment.entry(&self.layout, slot)))
            .collect()
    }
}

impl<T: Element> fmt::Debug for Index<'_, T> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Index")
            .field("len", &self.len)
            .field("dim", &self.dim())
            .finish_non_exhaustive()
    }
}
