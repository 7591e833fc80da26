//! A run of an index's rows with their codes: the unit that is searched, shared between clones, and
//! rebuilt.

use std::sync::Arc;

use super::screening::{Basis, Codes, Encoder, Role};
use super::storage::{External, Slots, StoredRows};
use super::tuning::{LEAST_QUERIES_FOR_CODES, segment_rows};
use crate::{Backend, Element, Error, Metric, Rows};

/// What all segments of an index have in common.
#[derive(Clone)]
pub struct Layout<'a, T> {
    pub external: External<'a, T>,
    pub backend: Backend,
    pub metric: Metric,
    /// The most queries that the index will answer, which limits what is worth preparing.
    pub queries: usize,
    /// Whether the rows are checked as they are scored, which saves a pass over them. That needs a
    /// search that scores them all.
    pub checks_late: bool,
}

impl<T: Element> Layout<'_, T> {
    pub fn dim(&self) -> usize {
        self.external.dim()
    }

    /// The rows in a full segment.
    pub fn capacity(&self) -> usize {
        segment_rows(self.dim())
    }

    /// None if the rows get no codes.
    pub fn encoder(&self) -> Option<Encoder> {
        let encoder = Encoder::new(self.backend, self.metric, self.dim());
        encoder.filter(|_| self.queries >= LEAST_QUERIES_FOR_CODES)
    }

    /// The codes of `rows`, if there is a basis. A row that is not finite is an error either way.
    pub fn encode(
        &self,
        basis: Option<&Arc<Basis>>,
        rows: &[&[T]],
    ) -> Result<Option<Codes>, Error> {
        let Some((basis, encoder)) = basis.zip(self.encoder()) else {
            return self.check(rows).map(|()| None);
        };
        encoder.codes(basis, rows).map(Some)
    }

    fn check(&self, rows: &[&[T]]) -> Result<(), Error> {
        let rows = if self.checks_late { &[] } else { rows };
        let faulty = rows.iter().position(|row| self.backend.norm(row).is_nan());
        faulty.map_or(Ok(()), |row| Err(Error::NonFiniteRow { row }))
    }
}

/// A removed row keeps its slot until the segment is rebuilt, so that removing copies nothing. Any
/// other change first copies what a clone shares, and if it fails, has changed nothing.
#[derive(Clone)]
pub struct Segment<T> {
    pub live: Slots,
    rows: Arc<StoredRows<T>>,
    codes: Option<Arc<Codes>>,
    /// Whether its codes are in its window, and not here.
    pub is_clustered: bool,
    /// The rows that have been replaced since it was built.
    pub replacements: usize,
}

impl<T: Element> Segment<T> {
    pub fn new(rows: StoredRows<T>, codes: Option<Codes>) -> Self {
        let live = Slots::first(rows.len());
        Self {
            live,
            rows: Arc::new(rows),
            codes: codes.map(Arc::new),
            is_clustered: false,
            replacements: 0,
        }
    }

    /// The segment of `rows`, encoded in `basis`.
    pub fn build(
        layout: &Layout<T>,
        rows: StoredRows<T>,
        basis: Option<&Arc<Basis>>,
    ) -> Result<Self, Error> {
        let codes = layout.encode(basis, &rows.all(&layout.external))?;
        Ok(Self::new(rows, codes))
    }

    #[inline]
    pub fn rows(&self) -> &StoredRows<T> {
        &self.rows
    }

    #[inline]
    pub fn codes(&self) -> Option<&Codes> {
        self.codes.as_deref()
    }

    pub fn basis(&self) -> Option<&Arc<Basis>> {
        self.codes().map(|codes| &codes.basis)
    }

    /// Swaps in other codes of the same rows.
    pub fn set_codes(&mut self, codes: Option<Codes>) {
        (self.codes, self.is_clustered) = (codes.map(Arc::new), false);
    }

    /// Drops its codes, which its window has taken over.
    pub fn cluster(&mut self) {
        (self.codes, self.is_clustered) = (None, true);
    }

    /// The slot of the live row at `position`.
    #[inline]
    pub fn find(&self, position: usize) -> Option<usize> {
        self.rows.find(position).filter(|&slot| self.live.contains(slot))
    }

    /// Adds a copy of `rows`, which fit, with positions from `first` on.
    pub fn append(&mut self, layout: &Layout<T>, first: usize, rows: Rows<T>) -> Result<(), Error> {
        let slots = self.rows.len()..self.rows.len() + rows.len();
        let room = slots.end.max(slots.start + slots.start / 2).min(layout.capacity());
        self.write(layout, slots.start, &Vec::from_iter(rows.iter()), room, |stored| {
            if stored.spare() < rows.len() * rows.dim() {
                stored.reserve((room - slots.start) * rows.dim())?;
            }
            stored.append(first, rows);
            Ok(())
        })?;
        slots.for_each(|slot| self.live.set(slot, true));
        Ok(())
    }

    /// Gives the row in `slot` new values.
    pub fn replace(&mut self, layout: &Layout<T>, slot: usize, row: &[T]) -> Result<(), Error> {
        self.write(layout, slot, &[row], self.rows.len(), |stored| stored.replace(slot, row))?;
        self.replacements += 1;
        Ok(())
    }

    /// Checks `rows`, has `store` put them in the slots from `first` on, and writes their codes. If
    /// the codes have to be copied, they get `room` for that many rows.
    fn write(
        &mut self,
        layout: &Layout<T>,
        first: usize,
        rows: &[&[T]],
        room: usize,
        store: impl FnOnce(&mut StoredRows<T>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut encoded = None;
        if let Some((codes, encoder)) = self.codes.as_mut().zip(layout.encoder()) {
            let records = encoder.encode(&codes.basis, Role::Row, rows)?;
            encoded = Some((Codes::writable(codes, first + rows.len(), room)?, records));
        } else {
            layout.check(rows)?;
        }
        if Arc::get_mut(&mut self.rows).is_none() {
            self.rows = Arc::new(self.rows.try_clone()?);
        }
        store(Arc::get_mut(&mut self.rows).expect("nothing else holds a new copy"))?;
        if let Some((codes, records)) = encoded {
            codes.write(first, records.iter());
        }
        Ok(())
    }

    /// The bytes that it holds, apart from its basis.
    pub fn memory(&self) -> usize {
        size_of::<Self>() + self.rows.memory() + self.codes().map_or(0, Codes::memory)
    }
}
