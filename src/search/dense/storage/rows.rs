//! The positions and values of one segment's rows.

use std::ops::{Range, RangeInclusive};

use super::{External, Numbers};
use crate::{Element, Error, Rows, memory};

/// Marks a row's number as one in the segment's own values, not in the external rows.
const COPIED: usize = 1 << (usize::BITS - 1);

/// At least one row, each in a slot, in ascending order of position.
pub struct StoredRows<T> {
    pub positions: Numbers,
    /// For each slot, the number of its external row, or `COPIED` plus that of its row in `values`.
    sources: Numbers,
    values: Vec<T>,
}

impl<T: Element> StoredRows<T> {
    /// The external rows with these `numbers`.
    pub fn external(positions: Numbers, numbers: Range<usize>) -> Self {
        Self { positions, sources: Numbers::Consecutive(numbers), values: Vec::new() }
    }

    /// A copy of `rows`, with positions from `first` on.
    pub fn copied(first: usize, rows: Rows<T>) -> Result<Self, Error> {
        let mut stored = Self::external(Numbers::Consecutive(first..first), COPIED..COPIED);
        stored.reserve(rows.len() * rows.dim())?;
        stored.append(first, rows);
        Ok(stored)
    }

    /// The rows in these slots of other segments. External rows stay where they are.
    pub fn gathered(slots: &[(&Self, usize)], external: &External<T>) -> Result<Self, Error> {
        let is_copied = |&&(from, slot): &&(&Self, usize)| from.sources.get(slot) >= COPIED;
        let mut values = Vec::new();
        memory::reserve_total(
            &mut values,
            slots.iter().filter(is_copied).count() * external.dim(),
        )?;
        let sources = slots.iter().map(|&(from, slot)| match from.sources.get(slot) {
            COPIED.. => push_row(&mut values, from.row(external, slot)),
            number => number,
        });
        let sources = sources.collect();
        let positions = slots.iter().map(|&(from, slot)| from.positions.get(slot)).collect();
        Ok(Self { positions, sources, values })
    }

    pub fn try_clone(&self) -> Result<Self, Error> {
        let (positions, sources) = (self.positions.clone(), self.sources.clone());
        Ok(Self { positions, sources, values: memory::copy(&self.values)? })
    }

    /// The slots in use.
    #[inline]
    pub fn len(&self) -> usize {
        self.positions.len()
    }

    /// The first position and the last.
    pub fn span(&self) -> RangeInclusive<usize> {
        self.positions.get(0)..=self.positions.get(self.len() - 1)
    }

    /// The slot of `position`.
    #[inline]
    pub fn find(&self, position: usize) -> Option<usize> {
        let slot = self.positions.count_below(position);
        (slot < self.len() && self.positions.get(slot) == position).then_some(slot)
    }

    #[inline(always)]
    pub fn row<'r>(&'r self, external: &'r External<T>, slot: usize) -> &'r [T] {
        match self.sources.get(slot) {
            number @ COPIED.. => {
                &self.values[(number - COPIED) * external.dim()..][..external.dim()]
            }
            number => external.row(number),
        }
    }

    /// The row in each slot.
    pub fn all<'r>(&'r self, external: &'r External<T>) -> Vec<&'r [T]> {
        (0..self.len()).map(|slot| self.row(external, slot)).collect()
    }

    /// The values that can be added without allocating.
    pub fn spare(&self) -> usize {
        self.values.capacity() - self.values.len()
    }

    /// Makes room for exactly `more` values.
    pub fn reserve(&mut self, more: usize) -> Result<(), Error> {
        let total = self.values.len() + more;
        memory::reserve_total(&mut self.values, total)
    }

    /// Adds a copy of `rows`, for which there is room, with positions from `first` on.
    pub fn append(&mut self, first: usize, rows: Rows<T>) {
        let source = COPIED + self.values.len() / rows.dim();
        rows.iter().for_each(|row| self.values.extend_from_slice(row));
        self.positions.append(first..first + rows.len());
        self.sources.append(source..source + rows.len());
    }

    /// Gives `slot` a copy of `row`. If that fails, nothing has changed.
    pub fn replace(&mut self, slot: usize, row: &[T]) -> Result<(), Error> {
        if let number @ COPIED.. = self.sources.get(slot) {
            self.values[(number - COPIED) * row.len()..][..row.len()].copy_from_slice(row);
        } else {
            memory::reserve(&mut self.values, row.len())?;
            self.sources.set(slot, push_row(&mut self.values, row));
        }
        Ok(())
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        let values = self.values.capacity() * size_of::<T>();
        size_of::<Self>() + self.positions.memory() + self.sources.memory() + values
    }
}

/// Copies `row` to the end of `values`, and returns its source.
fn push_row<T: Copy>(values: &mut Vec<T>, row: &[T]) -> usize {
    values.extend_from_slice(row);
    COPIED + values.len() / row.len() - 1
}
