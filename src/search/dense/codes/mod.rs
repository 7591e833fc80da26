//! The codes of an index's rows.
//!
//! Each live row is either in one sealed [`segment`], or in the open tail, which has no codes. A
//! change only deletes a row from its segment, or adds it to the tail. [`Codes::maintain`] does all
//! else, as the merge [`policy`] says, whether the index is being built, grown or thinned out.

#[cfg(feature = "files")]
mod cache;
mod clustering;
mod policy;
mod segment;

use std::sync::Arc;

pub use self::clustering::{Centroid, POINT_DIMS, Point, cluster};
pub use self::segment::Segment;
use super::basis::{Basis, Encoder, Records, Role};
use super::plan::{copying_time, encoding_time};
use super::storage::RowSource;
use super::tuning::{SEGMENT_ROWS, TAIL_ROWS};
use crate::kernel::codes::LEVEL_DIMS;
use crate::{Context, Error, memory};

/// Is told the positions of the rows that have just been encoded, which may be none. It fails if
/// the call has been cancelled.
pub type OnEncoded<'a> = &'a (dyn Fn(&[usize]) -> Result<(), Error> + Sync);

#[derive(Clone)]
pub struct Codes {
    pub encoder: Encoder,
    /// The basis of new segments, once there has been one.
    pub basis: Option<Arc<Basis>>,
    /// Each has a live row.
    pub segments: Arc<Vec<Segment>>,
    /// The positions of the rows that are in no segment, ascending.
    pub tail: Arc<Vec<usize>>,
    /// From this many rows on, axes are tried.
    rows_for_axes: usize,
    /// The live rows when the basis was last fitted, and the changes since.
    fitted_rows: usize,
    changes: usize,
}

impl Codes {
    /// The codes of no rows.
    pub fn new(encoder: Encoder, rows_for_axes: usize) -> Self {
        let (basis, segments, tail) = Default::default();
        Self { encoder, basis, segments, tail, rows_for_axes, fitted_rows: 0, changes: 0 }
    }

    /// Makes room for `more` rows in the tail, so that adding them cannot fail.
    pub fn reserve(&mut self, more: usize) -> Result<(), Error> {
        memory::reserve(Arc::make_mut(&mut self.tail), more)
    }

    /// Takes note of new rows, which lie after all others.
    pub fn append(&mut self, positions: impl ExactSizeIterator<Item = usize>) {
        self.changes += positions.len();
        Arc::make_mut(&mut self.tail).extend(positions);
    }

    /// Takes note that the row at `position` has new values.
    pub fn replace(&mut self, position: usize) {
        self.remove(position);
        let tail = Arc::make_mut(&mut self.tail);
        tail.insert(tail.partition_point(|&other| other < position), position);
    }

    /// Takes note that the row at `position` is gone.
    pub fn remove(&mut self, position: usize) {
        self.changes += 1;
        if let Ok(at) = self.tail.binary_search(&position) {
            Arc::make_mut(&mut self.tail).remove(at);
            return;
        }
        let segments = Arc::make_mut(&mut self.segments);
        let number = segments.iter_mut().position(|segment| segment.delete(position));
        if let Some(number) = number.filter(|&number| segments[number].len == 0) {
            segments.remove(number);
        }
    }

    /// Runs the merges that are due. After a new basis it rebuilds only about one full segment beyond
    /// the tail, and leaves the others to later calls. If it fails, the codes are still right.
    pub fn maintain(
        &mut self,
        rows: &dyn RowSource,
        context: Context,
        on_encoded: OnEncoded,
    ) -> Result<(), Error> {
        if self.needs_refit(rows.len()) {
            self.refit_basis(rows, context, on_encoded)?;
        }
        let mut budget = SEGMENT_ROWS + self.tail.len();
        while budget > 0
            && let Some(merged) = self.next_merge()
        {
            budget = budget.saturating_sub(self.merge(&merged, rows, context, on_encoded)?);
        }
        Ok(())
    }

    /// Whether [`maintain`](Self::maintain) has work to do, in an index of that many `rows`.
    pub fn is_due(&self, rows: usize) -> bool {
        self.needs_refit(rows) || self.next_merge().is_some()
    }

    fn next_merge(&self) -> Option<Vec<usize>> {
        let basis = self.basis.as_ref()?;
        policy::next_merge(self.segments.iter().map(|segment| segment.size(basis)), self.tail.len())
    }

    /// Whether half of `rows` rows have changed, or their number has crossed that for axes. The latter
    /// waits for a few changes, so that an index that hovers there is not rebuilt all the time.
    fn needs_refit(&self, rows: usize) -> bool {
        let crossed = (rows >= self.rows_for_axes) != (self.fitted_rows >= self.rows_for_axes);
        rows > 0 && self.changes >= TAIL_ROWS.max(if crossed { rows / 16 } else { rows / 2 })
    }

    /// Fits a basis to the present rows, and takes it unless the old one is about as good.
    fn refit_basis(
        &mut self,
        rows: &dyn RowSource,
        context: Context,
        on_encoded: OnEncoded,
    ) -> Result<(), Error> {
        let (all, tries_axes) = ((rows, &rows.positions()?[..]), rows.len() >= self.rows_for_axes);
        let new = Basis::fit(self.encoder, all, tries_axes, context, &|| on_encoded(&[]))?;
        match &self.basis {
            Some(old) if old.is_as_good_as(&new, self.encoder, all)? => {}
            _ => self.basis = Some(new.into()),
        }
        (self.fitted_rows, self.changes) = (rows.len(), 0);
        Ok(())
    }

    /// Replaces the tail and the `merged` segments with new segments, and returns their live rows.
    fn merge(
        &mut self,
        merged: &[usize],
        rows: &dyn RowSource,
        context: Context,
        on_encoded: OnEncoded,
    ) -> Result<usize, Error> {
        let old = Vec::from_iter(merged.iter().map(|&number| &self.segments[number]));
        let count = self.tail.len() + old.iter().map(|segment| segment.len).sum::<usize>();
        let mut positions = memory::with_capacity(count)?;
        old.iter().for_each(|segment| segment.append_positions(&mut positions));
        positions.extend(self.tail.iter());
        // This sort merges the runs that are in order already.
        positions.sort();

        let kept = self.segments.iter().enumerate().filter(|(number, _)| !merged.contains(number));
        let mut segments = Vec::from_iter(kept.map(|(_, segment)| segment.clone()));
        if count >= TAIL_ROWS {
            for own in positions.chunks(count.div_ceil(count.div_ceil(SEGMENT_ROWS))) {
                segments.push(self.seal(own, &old, rows, context, on_encoded)?);
            }
            positions = Vec::new();
        }
        (self.segments, self.tail) = (segments.into(), positions.into());
        Ok(count)
    }

    /// Gives the segments that are made from here on a basis without axes.
    pub fn leave_out_axes(&mut self, rows: &dyn RowSource, context: Context) -> Result<(), Error> {
        let basis =
            Basis::fit(self.encoder, (rows, &rows.positions()?), false, context, &|| Ok(()))?;
        self.basis = Some(basis.into());
        Ok(())
    }

    /// The same codes, of only the rows at `positions`, which ascend. All of them are sealed.
    pub fn gather(
        &self,
        positions: &[usize],
        rows: &dyn RowSource,
        context: Context,
        on_encoded: OnEncoded,
    ) -> Result<Self, Error> {
        let old = Vec::from_iter(self.segments.iter());
        let seal = |own| self.seal(own, &old, rows, context, on_encoded);
        let segments = positions.chunks(SEGMENT_ROWS).map(seal).collect::<Result<Vec<_>, _>>()?;
        Ok(Self { segments: segments.into(), tail: Arc::default(), ..self.clone() })
    }

    /// The segment of the rows at `positions`. Codes that one of the `old` segments has in the present
    /// basis are copied, and the other rows are encoded.
    fn seal(
        &self,
        positions: &[usize],
        old: &[&Segment],
        rows: &dyn RowSource,
        context: Context,
        on_encoded: OnEncoded,
    ) -> Result<Segment, Error> {
        let basis = self.basis.as_ref().expect("a basis is fitted before the first segment");
        let usable = old.iter().filter(|segment| Arc::ptr_eq(&segment.basis, basis));
        let usable = Vec::from_iter(usable.map(|&segment| {
            (segment, Vec::from_iter((0..segment.live.len()).map(|number| segment.panels(number))))
        }));
        let encode = |positions: &[usize]| {
            let records = self.encoder.encode_rows(basis, Role::Row, rows, positions)?;
            on_encoded(positions).map(|()| records)
        };
        let records = |positions: &[usize]| {
            if usable.is_empty() {
                return encode(positions);
            }
            let mut records = Records::new(positions.len(), basis.codes().div_ceil(LEVEL_DIMS))?;
            let (mut numbers, mut missing) = (Vec::new(), Vec::new());
            for (number, &position) in positions.iter().enumerate() {
                let found = usable.iter().find_map(|(old, all)| Some((old.find(position)?, all)));
                if let Some(((cluster, slot), all)) = found {
                    records.set_from_slot(number, all[cluster], slot);
                } else {
                    numbers.push(number);
                    missing.push(position);
                }
            }
            let encoded = encode(&missing)?;
            numbers.into_iter().zip(encoded.iter()).for_each(|(at, new)| records.set(at, new));
            Ok(records)
        };

        let copied = usable.iter().map(|(old, _)| old.len).sum::<usize>().min(positions.len());
        let axes = basis.axes.as_ref().map(|_| basis.codes());
        let time = (positions.len() - copied).saturating_mul(encoding_time(rows.dim(), axes));
        let workers = context.workers(time.saturating_add(copied * copying_time(basis.codes())));
        let poll = || on_encoded(&[]);
        Segment::seal(basis, positions, &records, (self.encoder.backend, workers, &poll))
    }

    /// About `size` positions of live rows, spread over all segments.
    pub fn sample(&self, size: usize) -> impl Iterator<Item = usize> {
        let rows: usize = self.segments.iter().map(|segment| segment.len).sum();
        // An odd step, so that a filter whose period is a power of two is not misjudged.
        let step = (rows / size).max(16) | 1;
        self.segments.iter().flat_map(move |segment| segment.sample(step))
    }

    /// Each basis in use, once, starting with the present one.
    pub fn bases(&self) -> Vec<&Arc<Basis>> {
        let mut bases = Vec::from_iter(&self.basis);
        for Segment { basis, .. } in self.segments.iter() {
            if !bases.iter().any(|known| Arc::ptr_eq(known, basis)) {
                bases.push(basis);
            }
        }
        bases
    }

    /// The bytes that it holds on the heap.
    pub fn memory(&self) -> usize {
        let segments: usize = self.segments.iter().map(Segment::memory).sum();
        let bases: usize = self.bases().iter().map(|basis| basis.memory()).sum();
        segments + bases + self.tail.capacity() * size_of::<usize>()
    }
}
