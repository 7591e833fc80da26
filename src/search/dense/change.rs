//! Adding, replacing and removing rows. Each does all that can fail before it changes anything.

use std::ops::Range;
use std::sync::Arc;

use super::Index;
use super::query::first_not_finite;
use super::screening::{Role, renumbered};
use super::segment::Segment;
use super::storage::StoredRows;
use super::tuning::{LEAST_ROWS_FOR_CLUSTERS, LEAST_ROWS_FOR_CODES};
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
        let (context, tracker) =
            (context.or_backend(self.layout.backend), context.tracker(rows.len()));
        let first = self.next_position;
        if rows.len() >= LEAST_ROWS_FOR_CLUSTERS {
            // Clustering many rows takes long enough to be cancelled, so it is done on a snapshot.
            let mut extended = self.clone();
            let changed = extended.append(rows, context, &tracker)?;
            extended.regroup(changed, context, &tracker)?;
            *self = extended;
        } else {
            let changed = self.append(rows, context, &tracker)?;
            let _ = self.regroup(changed, context, &context.without_progress().tracker(0));
        }
        Ok(first..self.next_position)
    }

    /// Adds `rows`, and returns a range of positions that covers the segments that got new codes.
    fn append(
        &mut self,
        rows: Rows<T>,
        context: Context,
        tracker: &Tracker,
    ) -> Result<Range<usize>, Error> {
        let (first, count, capacity) = (self.next_position, rows.len(), self.layout.capacity());
        // The last segment is filled up first, so that small batches do not make small segments.
        let growing = self.segments.len().checked_sub(1).filter(|&last| self.is_growing(last));
        let room = growing.map_or(0, |last| capacity - self.segments[last].rows().len());
        let filling = rows.slice(0..room.min(count));
        // They are stored last, but an error has to name the first row at fault.
        if let Some(row) = first_not_finite(context.backend, filling) {
            return Err(Error::NonFiniteRow { row });
        }
        tracker.advance(filling.len())?;

        let row = |row| rows.row(row);
        let mut rotation = self.rotation_after(count, count, &row, context, tracker)?;
        let migrated = self.migrate(&mut rotation, count, context, tracker)?;
        let store = |run: Range<usize>| StoredRows::copied(first + run.start, rows.slice(run));
        let built = self.build(&rotation, filling.len()..count, &row, &store, context, tracker)?;

        let segments = Arc::make_mut(&mut self.segments);
        memory::reserve(segments, built.len())?;
        let filled = growing.filter(|_| !filling.is_empty());
        if let Some(last) = filled {
            segments[last].append(&self.layout, first, filling)?;
        }
        segments.extend(built);
        (self.len, self.next_position, self.rotation) = (self.len + count, first + count, rotation);
        let migrated = self.adopt(migrated);

        if let Some(last) = filled
            && let slots = self.segments[last].rows().len()
            && (slots == capacity
                || slots >= LEAST_ROWS_FOR_CODES && self.segments[last].codes().is_none())
        {
            self.follow_drift(last);
        }
        let start = migrated.as_ref().map_or(first, |migrated| migrated.start);
        Ok(start..if count >= room {
            first + count
        } else {
            migrated.map_or(0, |migrated| migrated.end)
        })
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

        self.rotation = rotation;
        let migrated = self.adopt(migrated);

        let window = self.window_of(&self.segments[number]).zip(self.layout.encoder());
        let segment = &mut Arc::make_mut(&mut self.segments)[number];
        let mut store = || segment.replace(&self.layout, slot, row);
        let replaced = match window {
            Some((at, encoder)) => {
                let window = Arc::make_mut(&mut Arc::make_mut(&mut self.windows)[at]);
                let records = encoder.encode(&window.basis, Role::Row, &[row]);
                records.and_then(|records| window.replace(position, records.get(0), store))
            }
            None => store(),
        };
        replaced.map_err(|error| renumbered(error, position))?;
        if segment.replacements.is_multiple_of(segment.rows().len().div_ceil(4)) {
            self.follow_drift(number);
        }
        let _ = self.regroup(migrated.unwrap_or_default(), context, &tracker);
        self.regroup_if_worn(position);
        Ok(())
    }

    /// Removes the row at `position`. Its memory is freed along with that of its neighbours.
    ///
    /// # Errors
    /// If there is no such row.
    pub fn remove(&mut self, position: usize) -> Result<(), Error> {
        let (number, slot) = self.find(position)?;
        if let Some(at) = self.window_of(&self.segments[number]) {
            self.remove_from_window(at, &[position]);
        }
        let segment = &mut Arc::make_mut(&mut self.segments)[number];
        segment.live.set(slot, false);
        self.len -= 1;

        let live = segment.live.len();
        if live == 0 {
            Arc::make_mut(&mut self.segments).remove(number);
        } else if 4 * live <= 3 * segment.rows().len() {
            // A neighbour joins in if both fit in one segment, and have their codes in the same place.
            let window = self.window_of(&self.segments[number]);
            let fits = |other: usize| {
                self.segments.get(other).is_some_and(|other| {
                    live + other.live.len() <= self.layout.capacity()
                        && self.window_of(other) == window
                })
            };
            let run = match number.checked_sub(1) {
                Some(before) if fits(before) => before..number + 1,
                _ => number..number + 1 + usize::from(fits(number + 1)),
            };
            self.compact(run);
        }
        self.regroup_if_worn(position);
        Ok(())
    }

    /// Whether new rows go into segment `number`.
    pub(super) fn is_growing(&self, number: usize) -> bool {
        let segment = &self.segments[number];
        number + 1 == self.segments.len()
            && segment.rows().len() < self.layout.capacity()
            && !segment.is_clustered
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
