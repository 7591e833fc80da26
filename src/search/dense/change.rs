//! Adding, replacing and removing rows. Each does all that can fail before it changes anything.

use std::ops::Range;
use std::sync::Arc;

use super::Index;
use super::segment::Segment;
use super::storage::StoredRows;
use super::tuning::LEAST_ROWS_FOR_CODES;
use super::upkeep::Rotation;
use crate::exec::{Tracker, runs};
use crate::{Context, Element, Error, Rows, memory};

impl<T: Element> Index<'_, T> {
    /// Adds a copy of `row`, and returns its position.
    ///
    /// # Errors
    /// If the row has the wrong length, or holds NaN or infinity.
    pub fn add(&mut self, row: &[T]) -> Result<usize, Error> {
        let position = self.next_position;
        self.check_length(position, row)?;
        let added = self.extend_with(Rows::new(row, self.dim())?, Context::new().single_threaded());
        added.map(|_| position).map_err(|error| renumbered(error, position))
    }

    /// Adds a copy of each of `rows`, and returns their positions.
    ///
    /// # Errors
    /// If the dimensions differ, memory runs out, or a row holds NaN or infinity; the error counts
    /// rows within `rows`. Then none is added.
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
    ///
    /// ```
    /// let (mut index, rows) = (cosimd::Index::empty(2)?, cosimd::Rows::new(&[3.0, 4.0], 2)?);
    /// assert_eq!(index.extend_with(rows, cosimd::Context::new().single_threaded())?, 0..1);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn extend_with(&mut self, rows: Rows<T>, context: Context) -> Result<Range<usize>, Error> {
        Error::check_dimensions(self.dim(), rows.dim())?;
        let (first, count, capacity) = (self.next_position, rows.len(), self.layout.capacity());
        let (context, tracker) = (context.or_backend(self.layout.backend), context.tracker(count));
        // The last segment is filled up first, so that small batches do not make small segments.
        let room = self.segments.last().map_or(0, |last| capacity - last.rows().len());
        let filling = rows.slice(0..room.min(count));
        if let Some(row) = filling.iter().position(|row| context.backend.norm(row).is_nan()) {
            return Err(Error::NonFiniteRow { row });
        }
        tracker.advance(filling.len())?;

        let row = |row| rows.row(row);
        let mut rotation = self.rotation_after(count, count, &row, context, &tracker)?;
        let migrated = self.migrate(&mut rotation, count, context, &tracker)?;
        let store = |run: Range<usize>| StoredRows::copied(first + run.start, rows.slice(run));
        let built = self.build(&rotation, filling.len()..count, &row, &store, context, &tracker)?;

        let segments = Arc::make_mut(&mut self.segments);
        memory::reserve(segments, built.len())?;
        let filled = segments.len().checked_sub(1).filter(|_| !filling.is_empty());
        if let Some(last) = filled {
            segments[last].append(&self.layout, first, filling)?;
        }
        migrated.into_iter().for_each(|(number, codes)| segments[number].set_codes(codes));
        segments.extend(built);
        (self.len, self.next_position, self.rotation) = (self.len + count, first + count, rotation);

        if let Some(last) = filled
            && let slots = self.segments[last].rows().len()
            && (slots == capacity
                || slots >= LEAST_ROWS_FOR_CODES && self.segments[last].codes().is_none())
        {
            self.follow_drift(last);
        }
        Ok(first..first + count)
    }

    /// Gives the row at `position` a copy of `row` as its values.
    ///
    /// # Errors
    /// If there is no such row, or the new one has the wrong length or holds NaN or infinity.
    pub fn replace(&mut self, position: usize, row: &[T]) -> Result<(), Error> {
        let (number, slot) = self.find(position)?;
        self.check_length(position, row)?;
        let context = Context::from(self.layout.backend).single_threaded();
        let tracker = context.tracker(0);
        let mut rotation = self.rotation_after(1, 0, &|_| row, context, &tracker)?;
        let migrated = self.migrate(&mut rotation, 1, context, &tracker)?;

        let segments = Arc::make_mut(&mut self.segments);
        migrated.into_iter().for_each(|(number, codes)| segments[number].set_codes(codes));
        self.rotation = rotation;
        let segment = &mut segments[number];
        segment.replace(&self.layout, slot, row).map_err(|error| renumbered(error, position))?;
        if segment.replacements.is_multiple_of(segment.rows().len().div_ceil(4)) {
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
        } else if 4 * live <= 3 * segments[number].rows().len() {
            // A neighbour joins in if both fit in one segment.
            let capacity = self.layout.capacity();
            let fits = |other| {
                segments.get(other).is_some_and(|s: &Segment<T>| live + s.live.len() <= capacity)
            };
            let run = match number.checked_sub(1) {
                Some(before) if fits(before) => before..number + 1,
                _ => number..number + 1 + usize::from(fits(number + 1)),
            };
            self.compact(run);
        }
        Ok(())
    }

    /// New segments for the rows with these `numbers`, all in one basis. `store` stores a run of them.
    pub(super) fn build<'r>(
        &self,
        rotation: &Rotation,
        numbers: Range<usize>,
        row: &dyn Fn(usize) -> &'r [T],
        store: &(dyn Fn(Range<usize>) -> Result<StoredRows<T>, Error> + Sync),
        context: Context,
        tracker: &Tracker,
    ) -> Result<Vec<Segment<T>>, Error> {
        let (layout, count, first) = (&self.layout, numbers.len(), numbers.start);
        let rotated = rotation.basis.as_ref().filter(|_| count >= layout.capacity());
        let basis = self.basis_for(rotated, count, &|at| row(first + at), self.segments.len())?;
        let workers = context.workers(self.encoding_cost(count, rotated.is_some()));
        workers.map(runs(count, layout.capacity()), |run| {
            let run = first + run.start..first + run.end;
            let segment = Segment::build(layout, store(run.clone())?, basis.as_ref());
            let segment = segment.map_err(|error| renumbered(error, run.start))?;
            tracker.advance(run.len()).map(|()| segment)
        })
    }

    fn check_length(&self, position: usize, row: &[T]) -> Result<(), Error> {
        if row.len() != self.dim() {
            return Err(Error::RowLength { row: position, len: row.len(), expected: self.dim() });
        }
        Ok(())
    }
}

/// `error`, with the number of its row counted from `first`.
fn renumbered(error: Error, first: usize) -> Error {
    match error {
        Error::NonFiniteRow { row } => Error::NonFiniteRow { row: first + row },
        error => error,
    }
}
