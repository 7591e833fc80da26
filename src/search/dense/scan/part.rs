//! The parts of an index that a scan visits one at a time: segments, and the clusters of windows.

use super::block::Block;
use crate::search::dense::Index;
use crate::search::dense::screening::{Codes, Members, Window};
use crate::search::dense::segment::Segment;
use crate::search::dense::storage::{Numbers, Slots, StoredRows};
use crate::{Element, RowSet};

/// Some rows, each in a slot, in ascending order of position.
pub struct Part<'a, T> {
    pub positions: &'a Numbers,
    pub codes: Option<&'a Codes>,
    /// The live rows that the search's set of rows allows, and that do not come too early for it.
    pub slots: Slots,
    pub kind: Kind<'a, T>,
}

pub enum Kind<'a, T> {
    Segment(&'a StoredRows<T>),
    Cluster(&'a Members),
}

impl<'a, T: Element> Part<'a, T> {
    #[inline]
    pub fn row(&self, index: &'a Index<T>, slot: usize) -> &'a [T] {
        match self.kind {
            Kind::Segment(rows) => rows.row(&index.layout.external, slot),
            Kind::Cluster(_) => index.live_row(self.positions.get(slot)),
        }
    }

    fn of_segment(segment: &'a Segment<T>, within: Option<&RowSet>) -> Self {
        let (rows, mut slots) = (segment.rows(), segment.live);
        if let Some(within) = within {
            slots.keep_only(within.range(rows.span()).iter().filter_map(|&row| rows.find(row)));
        }
        Self {
            positions: &rows.positions,
            codes: segment.codes(),
            slots,
            kind: Kind::Segment(rows),
        }
    }

    fn push_clusters(window: &'a Window, within: Option<&RowSet>, parts: &mut Vec<Self>) {
        let first = parts.len();
        parts.extend(window.clusters.iter().map(|cluster| Self {
            positions: &cluster.members.positions,
            codes: Some(&cluster.codes),
            slots: if within.is_some() { Slots::NONE } else { cluster.live },
            kind: Kind::Cluster(&cluster.members),
        }));
        let allowed = within.map_or(&[][..], |within| within.range(Window::span(window.number)));
        for (cluster, slot) in allowed.iter().filter_map(|&position| window.find(position)) {
            parts[first + cluster].slots.set(slot, true);
        }
    }
}

/// The parts that can hold a hit of `block`, in the order in which to visit them. Clustered rows are
/// visited by cluster if `by_cluster`, and otherwise by segment, with no codes.
///
/// The part with the first rows comes first, as they win ties. The others are spread out, so that any
/// start of the order is a fair sample, and rows that are sorted cost no more than shuffled ones.
pub fn parts<'a, T: Element>(block: &Block<'a, T>, by_cluster: bool) -> Vec<Part<'a, T>> {
    let (index, within, first) = (block.index, block.job.search.within, block.first_position(0));
    let (mut parts, mut last_window) = (Vec::new(), None);
    let mut number = index.segment_from(first);
    while let Some(segment) = index.segments.get(number) {
        let (start, end) = segment.rows().span().into_inner();
        if let Some(within) = within {
            let Some(&next) = within.range(start..=usize::MAX).first() else { break };
            if next > end {
                number = index.segment_from(next);
                continue;
            }
        }
        match index.window_of(segment).filter(|_| by_cluster) {
            None => parts.push(Part::of_segment(segment, within)),
            window if window == last_window => {}
            window @ Some(at) => {
                Part::push_clusters(&index.windows[at], within, &mut parts);
                last_window = window;
            }
        }
        number += 1;
    }
    if first > 0 {
        parts
            .iter_mut()
            .for_each(|part| part.slots.remove_below(part.positions.count_below(first)));
    }
    if parts.len() <= 2 {
        return parts;
    }
    let mut parts = Vec::from_iter(parts.into_iter().map(Some));
    let size = parts.len().next_power_of_two();
    let spread = (0..size).map(|at| at.reverse_bits() >> (usize::BITS - size.ilog2()));
    spread
        .filter_map(|at| parts.get_mut(at)?.take())
        .filter(|part| !part.slots.is_empty())
        .collect()
}
