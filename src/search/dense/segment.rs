//! A run of an index's rows: the unit that is searched, shared between clones, and rebuilt.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::codes::{Centre, Codes, Encoder};
use super::slots::{MAX_SLOTS, Slots};
use crate::kernel::screen::PANEL_ROWS;
use crate::{Backend, Element, Error, Rows, memory};

/// The home of a row that lies in the borrowed rows, at its position.
const BORROWED: u16 = u16::MAX;

/// What all segments of an index have in common.
#[derive(Clone, Copy)]
pub struct Layout<'a, T> {
    /// The rows that the index was made over. There may be none, but they give the dimension.
    pub borrowed: Rows<'a, T>,
    pub backend: Backend,
}

impl<T: Element> Layout<'_, T> {
    pub fn dim(&self) -> usize {
        self.borrowed.dim()
    }

    /// The rows in a full segment. It is small, because changing a segment that a clone shares
    /// copies it.
    pub fn capacity(&self) -> usize {
        (196_608 / self.dim()).clamp(64, MAX_SLOTS) / PANEL_ROWS * PANEL_ROWS
    }

    pub fn encoder(&self) -> Option<Encoder> {
        Encoder::new(self.backend, self.dim())
    }
}

/// A row on its way into a segment.
#[derive(Clone, Copy)]
pub struct Entry<'r, T> {
    pub position: usize,
    pub values: &'r [T],
    /// Whether `values` is the layout's borrowed row at `position`, and so needs no copy.
    pub borrowed: bool,
}

/// Rows in ascending order of position, each in a slot. A removed row keeps its slot until the
/// segment is rebuilt, so that removing copies nothing.
#[derive(Clone)]
pub struct Segment<T> {
    pub live: Slots,
    stored: Arc<Stored<T>>,
}

struct Stored<T> {
    positions: Vec<usize>,
    /// For each slot, its row's number in `values`, or `BORROWED`.
    homes: Vec<u16>,
    values: Vec<T>,
    codes: Option<Codes>,
    /// The calls of `replace` since the segment was built.
    replacements: usize,
}

impl<T: Element> Segment<T> {
    /// A segment of at least one row, with codes if given a centre. Refuses a row that is not finite.
    pub fn build(
        layout: &Layout<T>,
        entries: &[Entry<T>],
        centre: Option<Arc<Centre>>,
    ) -> Result<Self, Error> {
        let mut stored = Stored {
            positions: Vec::new(),
            homes: Vec::new(),
            values: Vec::new(),
            codes: centre.map(Codes::new),
            replacements: 0,
        };
        stored.reserve(
            entries.len(),
            entries.iter().filter(|entry| !entry.borrowed).count() * layout.dim(),
        )?;
        let mut encoder = layout.encoder();
        for (slot, entry) in entries.iter().enumerate() {
            if let Some(next) = entries.get(slot + 2) {
                layout.backend.kernels().prefetch(next.values);
            }
            stored.push(layout, &mut encoder, *entry)?;
        }
        Ok(Self { live: Slots::first(entries.len()), stored: Arc::new(stored) })
    }

    /// Makes room to push `rows` more rows, growing by half at a time.
    pub fn reserve(&mut self, layout: &Layout<T>, rows: usize) -> Result<(), Error> {
        let slots = self.slots();
        let stored = self.stored_mut()?;
        let spare_values = stored.values.capacity() - stored.values.len();
        if spare_values < rows * layout.dim() || stored.positions.capacity() < slots + rows {
            let more = (slots / 2).min(layout.capacity() - slots).max(rows);
            stored.reserve(more, more * layout.dim())?;
        }
        Ok(())
    }

    /// Adds a row whose position follows all others.
    pub fn push(&mut self, layout: &Layout<T>, entry: Entry<T>) -> Result<(), Error> {
        let slot = self.slots();
        self.reserve(layout, 1)?;
        self.stored_mut()?.push(layout, &mut layout.encoder(), entry)?;
        self.live.set(slot, true);
        Ok(())
    }

    /// Gives the row in `slot` new values.
    pub fn replace(&mut self, layout: &Layout<T>, slot: usize, row: &[T]) -> Result<(), Error> {
        let stored = self.stored_mut()?;
        if stored.homes[slot] == BORROWED {
            memory::reserve(&mut stored.values, row.len())?;
        }
        stored.encode(layout, &mut layout.encoder(), slot, stored.positions[slot], row)?;
        match stored.homes[slot] {
            BORROWED => stored.homes[slot] = stored.house(row),
            home => {
                stored.values[usize::from(home) * row.len()..][..row.len()].copy_from_slice(row)
            }
        }
        stored.replacements += 1;
        Ok(())
    }

    /// Whether the last `replace` completed another quarter of the rows.
    pub fn may_have_drifted(&self) -> bool {
        self.stored.replacements.is_multiple_of(self.slots().div_ceil(4))
    }

    /// The rows, copied first if a clone shares them.
    fn stored_mut(&mut self) -> Result<&mut Stored<T>, Error> {
        if Arc::get_mut(&mut self.stored).is_none() {
            self.stored = Arc::new(Stored {
                positions: memory::copy(&self.stored.positions)?,
                homes: memory::copy(&self.stored.homes)?,
                values: memory::copy(&self.stored.values)?,
                codes: self.codes().map(Codes::try_clone).transpose()?,
                replacements: self.stored.replacements,
            });
        }
        Ok(Arc::get_mut(&mut self.stored).expect("nothing else holds a new copy"))
    }

    /// The slots in use, those of removed rows included.
    pub fn slots(&self) -> usize {
        self.stored.positions.len()
    }

    pub fn positions(&self) -> &[usize] {
        &self.stored.positions
    }

    pub fn span(&self) -> RangeInclusive<usize> {
        self.positions()[0]..=self.positions()[self.slots() - 1]
    }

    /// The slot of the live row at `position`.
    #[inline]
    pub fn find(&self, position: usize) -> Option<usize> {
        let positions = self.positions();
        // Until rows are removed, positions have no gaps.
        let guess = position.checked_sub(positions[0])?;
        let slot = if positions.get(guess) == Some(&position) {
            guess
        } else {
            positions.binary_search(&position).ok()?
        };
        self.live.contains(slot).then_some(slot)
    }

    pub fn codes(&self) -> Option<&Codes> {
        self.stored.codes.as_ref()
    }

    #[inline(always)]
    pub fn entry<'r>(&'r self, layout: &Layout<'r, T>, slot: usize) -> Entry<'r, T> {
        let (position, dim) = (self.stored.positions[slot], layout.dim());
        match self.stored.homes[slot] {
            BORROWED => Entry { position, values: layout.borrowed.row(position), borrowed: true },
            home => Entry {
                position,
                values: &self.stored.values[usize::from(home) * dim..][..dim],
                borrowed: false,
            },
        }
    }

    /// The bytes that it holds.
    pub fn memory(&self) -> usize {
        fn bytes<V>(values: &Vec<V>) -> usize {
            values.capacity() * size_of::<V>()
        }
        let Stored { positions, homes, values, codes, .. } = &*self.stored;
        let codes = codes.as_ref().map_or(0, |codes| bytes(&codes.panels));
        size_of::<Self>()
            + size_of::<Stored<T>>()
            + bytes(positions)
            + bytes(homes)
            + bytes(values)
            + codes
    }
}

impl<T: Element> Stored<T> {
    fn reserve(&mut self, rows: usize, values: usize) -> Result<(), Error> {
        let (rows, values) = (self.positions.len() + rows, self.values.len() + values);
        memory::reserve_total(&mut self.positions, rows)?;
        memory::reserve_total(&mut self.homes, rows)?;
        memory::reserve_total(&mut self.values, values)?;
        self.codes.as_mut().map_or(Ok(()), |codes| codes.reserve(rows))
    }

    fn push(
        &mut self,
        layout: &Layout<T>,
        encoder: &mut Option<Encoder>,
        entry: Entry<T>,
    ) -> Result<(), Error> {
        self.encode(layout, encoder, self.positions.len(), entry.position, entry.values)?;
        let home = if entry.borrowed { BORROWED } else { self.house(entry.values) };
        self.positions.push(entry.position);
        self.homes.push(home);
        Ok(())
    }

    /// Checks that `row` is finite, and writes its codes if the segment has any.
    fn encode(
        &mut self,
        layout: &Layout<T>,
        encoder: &mut Option<Encoder>,
        slot: usize,
        position: usize,
        row: &[T],
    ) -> Result<(), Error> {
        let finite = match (&mut self.codes, encoder) {
            (Some(codes), Some(encoder)) => codes.write(encoder, slot, row),
            _ => !layout.backend.norm(row).is_nan(),
        };
        if finite { Ok(()) } else { Err(Error::NonFiniteRow { row: position }) }
    }

    /// Copies `row` in, and returns its home.
    fn house(&mut self, row: &[T]) -> u16 {
        self.values.extend_from_slice(row);
        (self.values.len() / row.len() - 1) as u16
    }
}
