//! The bounds on a panel's scores, given the codes' dot products so far.

use bytemuck::cast_slice;

use super::{Query, panel_vectors};
use crate::kernel::byte_lanes::ByteLanes;
use crate::kernel::codes::{Line, Panels, words};

/// A panel's terms of the bounds after one level.
#[derive(Clone, Copy)]
pub struct RowTerms<'a> {
    pub steps: &'a Line,
    pub offsets: &'a Line,
    pub margins: &'a Line,
}

/// A query's terms of the test after one level.
#[derive(Clone, Copy, Default)]
pub struct QueryTerms {
    pub step: f32,
    pub margin: f32,
    pub adjusted_threshold: f32,
}

impl QueryTerms {
    #[inline(always)]
    pub fn new(query: &Query, level: usize) -> Self {
        let Query { record, adjusted_threshold, .. } = *query;
        Self { step: record.step, margin: record.levels[level].margin, adjusted_threshold }
    }
}

impl<'a> RowTerms<'a> {
    #[inline(always)]
    pub fn new(Panels { shape, lines }: Panels<'a>, panel: usize, level: usize) -> Self {
        Self {
            steps: &lines[shape.steps() + panel],
            offsets: &lines[shape.offsets() + panel],
            margins: &lines[shape.margins(level) + panel],
        }
    }

    /// offset(x) + step(q) × step(x) × dot + `margin` × margin(x), for vector `v` of the panel.
    #[inline(always)]
    pub fn bound<L: ByteLanes>(
        self,
        lanes: L,
        v: usize,
        step: f32,
        margin: f32,
        dots: L::Words,
    ) -> L::Vector {
        let scaled = lanes.mul(lanes.to_floats(dots), floats(lanes, self.steps, v));
        let rest = lanes.mul_add(
            lanes.splat(margin),
            floats(lanes, self.margins, v),
            floats(lanes, self.offsets, v),
        );
        lanes.mul_add(scaled, lanes.splat(step), rest)
    }

    /// One bit for each row whose upper bound reaches the query's threshold.
    #[inline(always)]
    pub fn reaching<L: ByteLanes>(self, lanes: L, query: QueryTerms, dots: &[L::Words]) -> u16 {
        let mut reached = 0;
        for v in 0..panel_vectors::<L>() {
            let upper = self.bound(lanes, v, query.step, query.margin, dots[v]);
            reached |=
                lanes.at_least(upper, lanes.splat(query.adjusted_threshold)) << (v * L::WIDTH);
        }
        reached as u16
    }
}

/// Vector `v` of a line of floats.
#[inline(always)]
fn floats<L: ByteLanes>(lanes: L, line: &Line, v: usize) -> L::Vector {
    lanes.load::<f32>(cast_slice(&words(line)[v * L::WIDTH..]))
}
