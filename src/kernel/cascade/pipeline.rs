//! Screens clusters for one query, reading a level only for the panels that survived the last.
//!
//! A *visit* is the query's way through one cluster. Visits wait in a queue. The first adds one
//! level to its live panels, and goes to the back if any survive. So the panels that will be read next
//! are always known, and each is prefetched a fixed number of panels before its turn.

use std::collections::VecDeque;

use bytemuck::{Zeroable, cast_slice, cast_slice_mut};

use super::bounds::QueryTerms;
use super::deepen::add_level;
use super::{MAX_PANELS, Query, Survivors, Target};
use crate::kernel::byte_lanes::ByteLanes;
use crate::kernel::codes::{HalfLine, LEVEL_WORDS, Line, Panels, set_bits};

/// How many panels before its turn a panel is prefetched: 9 KB.
const PANELS_AHEAD: usize = 16;
/// A visit joins only a queue of fewer panels than this, and no visit's panels grow in number.
const ENOUGH_PANELS: usize = MAX_PANELS + PANELS_AHEAD;
const RING_LEN: usize = (ENOUGH_PANELS + MAX_PANELS).next_power_of_two();

/// The dot products so far of each panel of a visit.
pub type VisitSums = [Line; MAX_PANELS];

struct Visit<'a> {
    target: Target<'a>,
    /// What the caller knows the cluster by.
    cluster: usize,
    /// The level to add next, and one bit for each panel that needs it.
    level: usize,
    live: u64,
    /// Which of the sums are its own.
    sums: usize,
}

pub struct Pipeline<'a> {
    pub query: Query<'a>,
    /// What survived the visit that has just ended.
    pub survivors: &'a mut Vec<Survivors>,
    lower_bound_share: f32,
    queue: VecDeque<Visit<'a>>,
    sums: &'a mut Vec<VisitSums>,
    /// The sums that no visit is using.
    free: Vec<usize>,
    /// The margins and codes of each live panel in the queue, in order. They lie from `read` to
    /// `written`, modulo the length.
    ring: [(*const HalfLine, *const Line); RING_LEN],
    read: usize,
    written: usize,
}

impl<'a> Pipeline<'a> {
    /// `sums` and `survivors` are scratch memory.
    #[inline]
    pub fn new(
        query: Query<'a>,
        lower_bound_share: f32,
        sums: &'a mut Vec<VisitSums>,
        survivors: &'a mut Vec<Survivors>,
    ) -> Self {
        let (queue, free) = (VecDeque::new(), (0..sums.len()).rev().collect());
        let ring = [(std::ptr::null(), std::ptr::null()); _];
        Self { query, survivors, lower_bound_share, queue, sums, free, ring, read: 0, written: 0 }
    }

    /// Whether it needs another visit to keep prefetching.
    #[inline(always)]
    pub fn has_room(&self) -> bool {
        self.written - self.read < ENOUGH_PANELS
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.queue.is_empty()
    }

    /// The levels that it has read, summed over all panels.
    #[inline(always)]
    pub fn levels_read(&self) -> usize {
        self.read
    }

    /// Queues a visit to the `live` panels of `target`. There is room for it.
    #[inline]
    pub fn start(&mut self, cluster: usize, target: Target<'a>, live: u64) {
        let sums = self.free.pop().unwrap_or_else(|| {
            self.sums.push(Zeroable::zeroed());
            self.sums.len() - 1
        });
        self.enqueue(Visit { target, cluster, level: 0, live, sums });
    }

    #[inline(always)]
    fn enqueue(&mut self, visit: Visit<'a>) {
        let Panels { shape, lines } = visit.target.panels;
        let (width, mut written) = (shape.width(visit.level), self.written);
        let margins = visit.target.panels.terms(visit.level).margins.as_ptr();
        for panel in set_bits(visit.live) {
            let codes = lines.as_ptr().wrapping_add(shape.codes(visit.level, panel, width));
            self.ring[written % RING_LEN] = (margins.wrapping_add(panel), codes);
            written += 1;
        }
        self.written = written;
        self.queue.push_back(visit);
    }
}

/// Works on the queue until it is empty, or has room and `more_will_start`, or a visit ends with
/// survivors. In that case it returns the visit's cluster.
#[inline(always)]
pub fn advance<L: ByteLanes>(lanes: L, job: &mut Pipeline, more_will_start: bool) -> Option<usize> {
    while !(more_will_start && job.has_room()) {
        let mut visit = job.queue.pop_front()?;
        let shape = visit.target.panels.shape;
        visit.live = match (visit.level, shape.width(visit.level)) {
            (0, LEVEL_WORDS) => add_to_live::<L, true>(lanes, job, &visit, LEVEL_WORDS),
            (_, LEVEL_WORDS) => add_to_live::<L, false>(lanes, job, &visit, LEVEL_WORDS),
            (_, width) => add_to_live::<L, false>(lanes, job, &visit, width),
        };
        visit.level += 1;
        if visit.live != 0 && visit.level < shape.levels {
            job.enqueue(visit);
            continue;
        }
        job.free.push(visit.sums);
        if visit.live != 0 {
            job.survivors.clear();
            let query = (0, &job.query);
            for panel in set_bits(visit.live) {
                let dots = cast_slice(&job.sums[visit.sums][panel..][..1]);
                let panel = (&visit.target, panel as u16);
                let found = Survivors::new(lanes, query, panel, dots, job.lower_bound_share);
                job.survivors.push(found);
            }
            return Some(visit.cluster);
        }
    }
    None
}

/// Adds the visit's level, of `width` words, to its live panels, and returns those that survive. The
/// first level is always whole. No branch depends on a bound.
#[inline(always)]
fn add_to_live<L: ByteLanes, const IS_FIRST: bool>(
    lanes: L,
    job: &mut Pipeline,
    visit: &Visit,
    width: usize,
) -> u64 {
    let (Target { panels: panels @ Panels { shape, lines }, allowed, .. }, level) =
        (visit.target, visit.level);
    // Copies, so that they can stay in registers.
    let (own, query) = (job.query.record.levels[level], QueryTerms::new(&job.query, level));
    let terms = panels.terms(level);
    let (sums, mut ahead, mut survivors) = (&mut job.sums[visit.sums], job.read + PANELS_AHEAD, 0);
    job.read += visit.live.count_ones() as usize;

    for panel in set_bits(visit.live) {
        let (later_margins, later_codes) = job.ring[ahead % RING_LEN];
        ahead += 1;
        lanes.prefetch(later_margins);
        for word in 0..LEVEL_WORDS {
            lanes.prefetch(later_codes.wrapping_add(word));
        }
        if IS_FIRST {
            lanes.prefetch(terms.steps.as_ptr().wrapping_add(panel + PANELS_AHEAD));
            lanes.prefetch(terms.offsets.as_ptr().wrapping_add(panel + PANELS_AHEAD));
        }
        let mut sum = [if IS_FIRST { Line::ZERO } else { sums[panel] }];
        let dots = cast_slice_mut(&mut sum);
        add_level(lanes, dots, &own, &lines[shape.codes(level, panel, width)..][..width]);
        let rows = terms.of(panel).reaching(lanes, query, dots);
        survivors |= u64::from(rows & allowed[panel] != 0) << panel;
        sums[panel] = sum[0];
    }
    survivors
}
