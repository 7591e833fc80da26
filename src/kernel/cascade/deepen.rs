//! The pairs of a query and a panel that survived a tile, and their later levels.

use bytemuck::{cast_slice, cast_slice_mut};

use super::bounds::QueryTerms;
use super::{Query, Survivors, Target, panel_vectors};
use crate::kernel::byte_lanes::ByteLanes;
use crate::kernel::codes::{LEVEL_WORDS, Level, Line, words};

#[derive(Default)]
pub struct Pairs {
    /// Those that are not ruled out yet, with each query's panels together and in order.
    pending: Vec<Pending>,
    /// The dot products so far.
    sums: Vec<Line>,
}

#[derive(Clone, Copy)]
struct Pending {
    query: u16,
    panel: u16,
    /// The levels that its sums cover.
    depth: u16,
    /// Which of the sums are its own.
    sums: u16,
}

impl Pairs {
    #[inline(always)]
    pub fn clear(&mut self) {
        self.pending.clear();
        self.sums.clear();
    }

    #[inline(always)]
    pub fn len(&self) -> usize {
        self.pending.len()
    }

    #[inline(always)]
    pub fn push(&mut self, query: usize, panel: usize, depth: usize, sums: Line) {
        let [query, panel, depth, at] = [query, panel, depth, self.sums.len()].map(|n| n as u16);
        self.pending.push(Pending { query, panel, depth, sums: at });
        self.sums.push(sums);
    }

    /// Adds a level in each round, and drops the pairs that it rules out, until the rest have all levels.
    #[inline(always)]
    pub fn deepen<L: ByteLanes>(&mut self, lanes: L, queries: &[Query], target: &Target) {
        let (shape, levels) = (target.panels.shape, target.panels.shape.levels);
        let sums: &mut [L::Words] = cast_slice_mut(&mut self.sums);
        // The pairs at the front that have all levels need no more looking at.
        let mut finished = 0;
        loop {
            let pending = &mut self.pending[..];
            while pending.get(finished).is_some_and(|pair| usize::from(pair.depth) == levels) {
                finished += 1;
            }
            if finished == pending.len() {
                return;
            }
            let mut kept = finished;
            // The verdicts gather in a register first. Moving each pair as it is judged would make
            // the address of a store wait for a comparison, and hold up the loads of the next pair.
            for first in (finished..pending.len()).step_by(64) {
                let mut survived = 0u64;
                for (bit, pair) in pending[first..].iter().take(64).enumerate() {
                    let [panel, level] = [pair.panel, pair.depth].map(usize::from);
                    if level == levels {
                        survived |= 1 << bit;
                        continue;
                    }
                    let query = &queries[usize::from(pair.query)];
                    let dots = &mut sums[usize::from(pair.sums) * panel_vectors::<L>()..];
                    let (own, lines) = (&query.record.levels[level], target.panels.lines);
                    let codes = |width| &lines[shape.codes(level, panel, width)..][..width];
                    match shape.width(level) {
                        LEVEL_WORDS => add_level(lanes, dots, own, codes(LEVEL_WORDS)),
                        width => add_level(lanes, dots, own, codes(width)),
                    }
                    let rows = target.panels.terms(level).of(panel);
                    let reached = rows.reaching(lanes, QueryTerms::new(query, level), dots);
                    survived |= u64::from(reached & target.allowed[panel] != 0) << bit;
                }
                while survived != 0 {
                    let pair = pending[first + survived.trailing_zeros() as usize];
                    pending[kept] = Pending { depth: (pair.depth + 1).min(levels as u16), ..pair };
                    kept += 1;
                    survived &= survived - 1;
                }
            }
            self.pending.truncate(kept);
        }
    }

    /// Writes the bounds of the pairs that survived every level.
    #[inline(always)]
    pub fn report<L: ByteLanes>(
        &self,
        lanes: L,
        queries: &[Query],
        target: &Target,
        lower_bound_share: f32,
        survivors: &mut Vec<Survivors>,
    ) {
        survivors.clear();
        survivors.reserve(self.pending.len());
        for &Pending { query: number, panel, sums, .. } in &self.pending {
            let dots = cast_slice(&self.sums[sums.into()..][..1]);
            let query = &queries[usize::from(number)];
            survivors.push(Survivors::new(
                lanes,
                (number, query),
                (target, panel),
                dots,
                lower_bound_share,
            ));
        }
    }
}

/// Adds the dot products of one level of a query with a panel's `codes` to `dots`.
#[inline(always)]
pub fn add_level<L: ByteLanes>(lanes: L, dots: &mut [L::Words], query: &Level, codes: &[Line]) {
    for v in 0..panel_vectors::<L>() {
        let mut sums = lanes.splat_word(query.start);
        for (line, &word) in codes.iter().zip(&query.words) {
            let rows = lanes.load_codes(&words(line)[v * L::WIDTH..]);
            sums = lanes.multiply_codes(rows, lanes.splat_word(word), sums);
        }
        dots[v] = lanes.add_sums(dots[v], sums);
    }
}
