//! The rows of a segment that a search may return.

use std::ops::Range;

use super::segment::Segment;
use crate::Search;

/// About how many rows of a segment one query asks the filters about, if they are asked lazily.
/// A high threshold leaves few candidates to ask about.
fn filter_calls(search: &Search) -> usize {
    if search.threshold >= 0.5 { 20 } else { 2000 }
}

/// The live rows of a segment that pass the filters of a search.
pub(super) struct Scope<'a> {
    pub(super) segment: &'a Segment<'a>,
    pub(super) search: &'a Search<'a>,
    /// All allowed slots lie in this range.
    pub(super) span: Range<usize>,
    listed: Option<Listed>,
}

/// The allowed slots, in two forms.
struct Listed {
    slots: Vec<u16>,
    bits: Vec<u64>,
}

impl<'a> Scope<'a> {
    /// Asks the filters about every row at once, if that is less work than `queries` would make.
    pub(super) fn new(segment: &'a Segment, search: &'a Search, queries: usize) -> Self {
        let (rows, most) = (segment.rows().len(), queries * filter_calls(search));
        let within = search.within.map(|within| within.range(segment.span()));
        let span = match within {
            None => 0..rows,
            Some([]) => 0..0,
            Some([first, .., last] | [first @ last]) => {
                segment.slots_before(*first)..segment.slots_before(last + 1)
            }
        };
        let mut scope = Self { segment, search, span, listed: None };
        let slots: Vec<_> = match within {
            Some([]) => return scope,
            Some(within) if within.len() <= most => (within.iter())
                .filter(|&&position| search.filter.is_none_or(|filter| filter(position)))
                .filter_map(|&position| Some(segment.find(position)? as u16))
                .collect(),
            None if search.is_filtered() && rows <= most => {
                (0..rows).filter(|&slot| scope.allows(slot)).map(|slot| slot as u16).collect()
            }
            _ => return scope,
        };
        let mut bits = vec![0; rows.div_ceil(64)];
        slots.iter().for_each(|slot| bits[usize::from(slot / 64)] |= 1 << (slot % 64));
        scope.listed = Some(Listed { slots, bits });
        scope
    }

    #[inline]
    pub(super) fn allows(&self, slot: usize) -> bool {
        match &self.listed {
            Some(Listed { bits, .. }) => bits[slot / 64] >> (slot % 64) & 1 == 1,
            None => self.segment.is_live(slot) && self.search.allows(self.segment.position(slot)),
        }
    }

    /// The allowed slots, ascending, if they are known.
    pub(super) fn slots(&self) -> Option<&[u16]> {
        self.listed.as_ref().map(|listed| &listed.slots[..])
    }
}
