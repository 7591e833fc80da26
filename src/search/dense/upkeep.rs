//! Keeps the bases fitted to the rows as those change. This affects only speed and memory.
//!
//! The index has at most one current basis with axes, which full segments use if their rows lie
//! around its centre. Any other segment has a centre alone, shared with its neighbour if that fits.
//! When the axes change, each later change moves a few more segments over to them, so that none
//! takes long.

use std::ops::Range;
use std::sync::Arc;

use super::Index;
use super::screening::{Axes, Basis, Codes, Encoder, Sample};
use super::segment::Segment;
use super::storage::StoredRows;
use super::tuning::*;
use crate::each::pair_cost;
use crate::exec::Tracker;
use crate::{Context, Element, Error};

/// The index's principal axes, and when to look at them again.
#[derive(Clone, Default)]
pub struct Rotation {
    /// None if axes would not pay.
    pub basis: Option<Arc<Basis>>,
    /// The share of the variance along their first third, when they were fitted.
    pub leading_variance: f32,
    /// The rows added or replaced since the axes were last reviewed.
    pub changes: usize,
    /// The position from which on segments may still be in an earlier basis.
    pub unmigrated: Option<usize>,
}

impl<T: Element> Index<'_, T> {
    /// The rotation once `changes` more rows have changed, of which `added` are new and given by
    /// `new_row`. The axes are reviewed whenever half the rows have changed.
    pub(super) fn rotation_after<'r>(
        &'r self,
        changes: usize,
        added: usize,
        new_row: &dyn Fn(usize) -> &'r [T],
        context: Context,
        tracker: &Tracker,
    ) -> Result<Rotation, Error> {
        let current =
            Rotation { changes: self.rotation.changes + changes, ..self.rotation.clone() };
        let (dim, len) = (self.dim(), self.len + added);
        // Axes are `f32`, so it takes four times as many rows of bytes to keep them as small a share.
        let rows_per_dim = ROWS_PER_DIM_FOR_AXES * if size_of::<T>() == 1 { 4 } else { 1 };
        let is_due = 2 * current.changes >= len
            && AXES_DIMS.contains(&dim)
            && len >= rows_per_dim * dim
            && self.layout.queries >= QUERIES_PER_DIM_FOR_AXES * dim;
        let Some(encoder) = self.layout.encoder().filter(|_| is_due) else { return Ok(current) };

        // Every segment counts as equally full, which is near enough for a sample.
        let row = |number: usize| match number.checked_sub(self.len) {
            Some(new) => new_row(new),
            None => {
                let segment =
                    (number as u64 * self.segments.len() as u64 / self.len as u64) as usize;
                self.row(segment, number % self.segments[segment].rows().len())
            }
        };
        let draw = |size| Sample::draw(encoder, len, &row, size);
        let test = draw(AXES_TEST_SAMPLE)?;
        if let Some(basis) = &current.basis
            && let Some(axes) = &basis.axes
            && basis.is_centred_on(&test, encoder.backend)
            && axes.leading_variance(&test, encoder.backend)?
                > current.leading_variance - AXES_TOLERANCE
        {
            return Ok(Rotation { changes: 0, ..current });
        }
        let fitted = fit_axes(encoder, &test, draw, context.without_progress(), tracker)?;
        let has_changed = fitted.is_some() || current.basis.is_some();
        let unmigrated = if has_changed && self.len > 0 { Some(0) } else { current.unmigrated };
        let (basis, leading_variance) = fitted.unzip();
        Ok(Rotation {
            basis,
            leading_variance: leading_variance.unwrap_or(0.0),
            changes: 0,
            unmigrated,
        })
    }

    /// New codes for the next few segments that `rotation` has not reached: at least one, and about
    /// twice as many rows as have `changed`.
    pub(super) fn migrate(
        &self,
        rotation: &mut Rotation,
        changed: usize,
        context: Context,
        tracker: &Tracker,
    ) -> Result<Vec<(usize, Codes)>, Error> {
        let Some(position) = rotation.unmigrated else { return Ok(Vec::new()) };
        // The last segment may be about to grow, and is seen to when it is full.
        let (first, count) = (self.segment_from(position), self.segments.len());
        let end = count - usize::from(count > 0 && self.is_growing(count - 1));
        let run = first..end.min(first + 1 + 2 * changed / self.layout.capacity());
        rotation.unmigrated =
            (run.end < end).then(|| *self.segments[run.end].rows().span().start());

        let cost = self.encoding_cost(run.len() * self.layout.capacity(), true);
        let migrated = context.workers(cost).map(run, |number| {
            tracker.check()?;
            Ok(self.better_codes(rotation.basis.as_ref(), number)?.map(|codes| (number, codes)))
        })?;
        Ok(migrated.into_iter().flatten().collect())
    }

    /// Encodes a segment again if its rows have moved away from its basis. If there is no memory for
    /// that, it stays as it is.
    pub(super) fn follow_drift(&mut self, number: usize) {
        // Rotating rows one at a time is slow, so a segment that is still growing waits.
        let rotated = self.rotation.basis.as_ref().filter(|_| !self.is_growing(number));
        if let Ok(Some(codes)) = self.better_codes(rotated, number) {
            self.set_codes(number, Some(codes));
        }
    }

    /// Gives segments the codes that [`migrate`](Self::migrate) made, and returns their positions.
    pub(super) fn adopt(&mut self, migrated: Vec<(usize, Codes)>) -> Option<Range<usize>> {
        let span = |(number, _): &(usize, Codes)| self.segments[*number].rows().span();
        let positions = *span(migrated.first()?).start()..span(migrated.last()?).end() + 1;
        migrated.into_iter().for_each(|(number, codes)| self.set_codes(number, Some(codes)));
        Some(positions)
    }

    /// Makes one segment of the live rows in `run`. If there is no memory for that, the segments
    /// stay as they are.
    pub(super) fn compact(&mut self, run: Range<usize>) {
        let compacted = || {
            let slots = self.segments[run.clone()]
                .iter()
                .flat_map(|segment| segment.live.iter().map(move |slot| (segment.rows(), slot)));
            let external = &self.layout.external;
            let rows = StoredRows::gathered(&Vec::from_iter(slots), external)?;
            if self.segments[run.start].is_clustered {
                let mut segment = Segment::new(rows, None);
                segment.cluster();
                return Ok(segment);
            }
            let (row, rotated) = (|slot| rows.row(external, slot), self.rotation.basis.as_ref());
            let basis = self.basis_for(rotated, rows.len(), &row, run.start)?;
            Segment::build(&self.layout, rows, basis.as_ref())
        };
        if let Ok(segment) = compacted() {
            Arc::make_mut(&mut self.segments).splice(run, [segment]);
        }
    }

    /// The basis for `count` rows that will be segment `number` onwards, if they should have codes.
    pub(super) fn basis_for<'r>(
        &self,
        rotated: Option<&Arc<Basis>>,
        count: usize,
        row: &dyn Fn(usize) -> &'r [T],
        number: usize,
    ) -> Result<Option<Arc<Basis>>, Error> {
        let Some(encoder) = self.layout.encoder().filter(|_| count >= LEAST_ROWS_FOR_CODES) else {
            return Ok(None);
        };
        let sample = Sample::for_centre(encoder, count, row)?;
        let near = self.segments.iter().take(number + 1).skip(number.saturating_sub(1));
        let near = near.filter_map(Segment::basis).filter(|basis| basis.axes.is_none());
        match rotated.into_iter().chain(near).find(|b| b.is_centred_on(&sample, encoder.backend)) {
            Some(known) => Ok(Some(known.clone())),
            None => Basis::fit(encoder, &sample, None).map(|basis| Some(basis.into())),
        }
    }

    /// Roughly the nanoseconds that encoding `rows` rows takes.
    pub(super) fn encoding_cost(&self, rows: usize, is_rotated: bool) -> usize {
        let rotation = if is_rotated { self.dim() * self.dim() / 100 } else { 0 };
        rows.saturating_mul(6 * pair_cost(self.dim()) + rotation)
    }

    /// The codes of a segment in the basis that suits it now, unless it has those.
    fn better_codes(
        &self,
        rotated: Option<&Arc<Basis>>,
        number: usize,
    ) -> Result<Option<Codes>, Error> {
        let segment = &self.segments[number];
        let rows = segment.rows().all(&self.layout.external);
        let basis = self.basis_for(rotated, rows.len(), &|slot| rows[slot], number)?;
        if basis.as_ref().map(Arc::as_ptr) == self.basis_of(segment).map(Arc::as_ptr) {
            return Ok(None);
        }
        self.layout.encode(basis.as_ref(), &rows)
    }
}

/// A basis with axes and its leading variance, if the rows' spectrum is steep enough for them to pay.
fn fit_axes(
    encoder: Encoder,
    test: &Sample,
    draw: impl Fn(usize) -> Result<Sample, Error>,
    context: Context,
    tracker: &Tracker,
) -> Result<Option<(Arc<Basis>, f32)>, Error> {
    let is_steep = test.rows().len() >= AXES_TEST_SAMPLE / 4
        && Axes::effective_dims(test, encoder.backend)? < MOST_EFFECTIVE_DIMS;
    if !is_steep {
        return Ok(None);
    }
    let sample = draw(AXES_SAMPLE)?;
    let Some(axes) = Axes::fit(&sample, context, &|| tracker.check())? else { return Ok(None) };
    let leading_variance = axes.leading_variance(test, encoder.backend)?;
    if leading_variance < LEAST_LEADING_VARIANCE {
        return Ok(None);
    }
    Ok(Some((Basis::fit(encoder, &sample, Some(axes))?.into(), leading_variance)))
}
