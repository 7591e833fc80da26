//! Moves the codes of segments into [`Window`]s, and keeps those in good order. This affects only
//! speed and memory.
//!
//! A segment is *clustered* if it has no codes of its own because its window has them. Only
//! segments in the index's current basis with axes become so.

use std::ops::Range;
use std::sync::Arc;

use super::Index;
use super::screening::{Basis, Cluster, Codes, Source, WINDOW_POSITIONS, Window};
use super::segment::Segment;
use super::tuning::{CLUSTERING_COST, LEAST_ROWS_FOR_CLUSTERS};
use crate::exec::Tracker;
use crate::{Context, Element, Error};

impl<T: Element> Index<'_, T> {
    /// Where in the list of windows the one that spans `position` is.
    pub(super) fn window_at(&self, position: usize) -> Result<usize, usize> {
        self.windows.binary_search_by_key(&(position / WINDOW_POSITIONS), |window| window.number)
    }

    /// The window that has the codes of `segment`, if it is clustered.
    pub(super) fn window_of(&self, segment: &Segment<T>) -> Option<usize> {
        segment.is_clustered.then(|| self.window_at(*segment.rows().span().start()).ok())?
    }

    /// The basis of the codes of `segment`, wherever they are.
    pub(super) fn basis_of<'s>(&'s self, segment: &'s Segment<T>) -> Option<&'s Arc<Basis>> {
        self.window_of(segment).map(|at| &self.windows[at].basis).or(segment.basis())
    }

    pub(super) fn window_mut(&mut self, at: usize) -> &mut Window {
        Arc::make_mut(&mut Arc::make_mut(&mut self.windows)[at])
    }

    /// Gives segment `number` codes of its own, in place of any that it has.
    pub(super) fn set_codes(&mut self, number: usize, codes: Option<Codes>) {
        let segment = &self.segments[number];
        if let Some(at) = self.window_of(segment) {
            let positions = segment.live.iter().map(|slot| segment.rows().positions.get(slot));
            self.remove_from_window(at, &Vec::from_iter(positions));
        }
        Arc::make_mut(&mut self.segments)[number].set_codes(codes);
    }

    pub(super) fn remove_from_window(&mut self, at: usize, positions: &[usize]) {
        let window = self.window_mut(at);
        positions.iter().for_each(|&position| window.remove(position));
        if window.len == 0 {
            Arc::make_mut(&mut self.windows).remove(at);
        }
    }

    /// Clusters again each window of these `positions` in which enough has changed.
    pub(super) fn regroup(
        &mut self,
        positions: Range<usize>,
        context: Context,
        tracker: &Tracker,
    ) -> Result<(), Error> {
        let mut position = positions.start;
        while self.rotation.basis.is_some()
            && let Some(segment) = self.segments.get(self.segment_from(position))
            && let first = position.max(*segment.rows().span().start())
            && first < positions.end
        {
            self.regroup_window(first / WINDOW_POSITIONS, context, tracker)?;
            position = Window::span(first / WINDOW_POSITIONS).end().saturating_add(1);
        }
        Ok(())
    }

    /// Regroups the window of `position` if a quarter of its rows have been removed or replaced. If
    /// there is no memory for that, it stays as it is.
    pub(super) fn regroup_if_worn(&mut self, position: usize) {
        if self.window_at(position).is_ok_and(|at| is_worn(&self.windows[at])) {
            let context = Context::from(self.layout.backend).single_threaded();
            let _ = self.regroup_window(position / WINDOW_POSITIONS, context, &context.tracker(0));
        }
    }

    fn regroup_window(
        &mut self,
        number: usize,
        context: Context,
        tracker: &Tracker,
    ) -> Result<(), Error> {
        let span = Window::span(number);
        let at = self.window_at(*span.start());
        let old = at.ok().map(|at| &*self.windows[at]);
        let inside = (self.segment_from(*span.start())..self.segments.len())
            .take_while(|&segment| self.segments[segment].rows().span().end() <= span.end())
            .filter(|&segment| self.segments[segment].rows().span().start() >= span.start());
        let inside = Vec::from_iter(inside);
        if old.is_some_and(|old| old.len < LEAST_ROWS_FOR_CLUSTERS / 2) {
            return self.dissolve(&inside);
        }
        // A window in an earlier basis empties as its segments migrate.
        let Some(basis) = old.map(|old| &old.basis).or(self.rotation.basis.as_ref()) else {
            return Ok(());
        };
        let is_ready = |&number: &usize| {
            let is_in_basis =
                self.segments[number].basis().is_some_and(|own| Arc::ptr_eq(own, basis));
            is_in_basis && !self.is_growing(number)
        };
        let ready = Vec::from_iter(inside.into_iter().filter(is_ready));
        let new_rows: usize = ready.iter().map(|&number| self.segments[number].live.len()).sum();
        let old_rows = old.map_or(0, |old| old.len);
        if new_rows < LEAST_ROWS_FOR_CLUSTERS.max(old_rows / 8) && !old.is_some_and(is_worn) {
            return Ok(());
        }

        let clusters = old.iter().flat_map(|old| &old.clusters).map(Cluster::as_source);
        let segments = ready.iter().map(|&number| &self.segments[number]).filter_map(|segment| {
            let positions = &segment.rows().positions;
            Some(Source { live: &segment.live, codes: segment.codes()?, positions })
        });
        let sources = Vec::from_iter(clusters.chain(segments));
        let workers = context.workers(CLUSTERING_COST * (old_rows + new_rows));
        let window =
            Window::build(number, basis, &sources, context.backend, workers, tracker)?.into();
        match at {
            Ok(at) => Arc::make_mut(&mut self.windows)[at] = window,
            Err(at) => Arc::make_mut(&mut self.windows).insert(at, window),
        }
        ready.into_iter().for_each(|number| Arc::make_mut(&mut self.segments)[number].cluster());
        Ok(())
    }

    /// Gives the clustered ones of these `segments` codes of their own again.
    fn dissolve(&mut self, segments: &[usize]) -> Result<(), Error> {
        for &number in segments {
            let segment = &self.segments[number];
            if segment.is_clustered {
                let rows = segment.rows().all(&self.layout.external);
                let codes = self.layout.encode(self.basis_of(segment), &rows)?;
                self.set_codes(number, codes);
            }
        }
        Ok(())
    }
}

fn is_worn(window: &Window) -> bool {
    3 * window.changes >= window.len
}
