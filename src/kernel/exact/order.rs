//! The order in which [`sums`](crate::kernel::sums) adds the terms of a pair, as a program for a
//! stack of partial sums.

use core::ops::Range;

use crate::kernel::block::BLOCK_STEPS;
use crate::kernel::sums::SPAN_BLOCKS;

/// The most partial sums that wait on the stack: one for each halving of 32 lanes, one for the first
/// half of a block, and one for the earlier blocks.
pub const STACK_DEPTH: usize = 7;

/// The steps that are summed in `f32`.
pub const SPAN_STEPS: usize = SPAN_BLOCKS * BLOCK_STEPS;

/// The terms that one logical lane sums in turn, and what then happens to that sum.
pub struct LaneRun {
    /// Where the terms are in a [packed](super::pack) panel.
    pub lines: Range<usize>,
    /// How many sums are taken off the stack and added to it.
    pub additions: usize,
    /// Whether it is then the sum of a whole span. Otherwise it goes on the stack.
    pub ends_span: bool,
}

/// How a back end sums vectors of one length.
#[derive(Clone, Copy)]
pub struct SumOrder {
    pub dim: usize,
    pub logical_lanes: usize,
    /// The lines that each of them has in a packed panel.
    pub lane_lines: usize,
    /// The lanes that are left when blocks are added.
    pub narrow_lanes: usize,
    /// Whether blocks are summed in two halves.
    pub halved: bool,
    /// Whether the last eight lanes are added as by `totals`, and not by `total`.
    pub in_fours: bool,
}

impl SumOrder {
    /// The runs, in order. Those that would have no term are left out.
    pub fn runs(self) -> Vec<LaneRun> {
        let lanes: &[usize] = match (self.narrow_lanes, self.in_fours) {
            (1, _) => &[0],
            (_, true) => &[0, 2, 1, 3, 4, 6, 5, 7],
            (_, false) => &[0, 4, 2, 6, 1, 5, 3, 7],
        };
        let mut runs = Vec::with_capacity(2 * self.logical_lanes);
        let span_len = SPAN_STEPS * self.logical_lanes;
        for start in (0..self.dim).step_by(span_len) {
            self.span(start..self.dim.min(start + span_len), lanes, &mut runs);
            runs.last_mut().expect("a span has a term").ends_span = true;
        }
        runs
    }

    /// Pushes the sum of these narrow `lanes` over the `values` of a span, and returns whether it
    /// has a term. The next two methods do likewise.
    fn span(self, values: Range<usize>, lanes: &[usize], runs: &mut Vec<LaneRun>) -> bool {
        if let &[lane] = lanes {
            let block_len = BLOCK_STEPS * self.logical_lanes;
            return values.clone().step_by(block_len).fold(false, |earlier, start| {
                let block = start..values.end.min(start + block_len);
                add(earlier, self.block(block, lane, self.narrow_lanes, runs), runs)
            });
        }
        let (low, high) = lanes.split_at(lanes.len() / 2);
        add(self.span(values.clone(), low, runs), self.span(values, high, runs), runs)
    }

    /// The lanes from `lane` on, `stride` apart, over the `values` of a block.
    fn block(
        self,
        values: Range<usize>,
        lane: usize,
        stride: usize,
        runs: &mut Vec<LaneRun>,
    ) -> bool {
        if stride < self.logical_lanes {
            let low = self.block(values.clone(), lane, 2 * stride, runs);
            return add(low, self.block(values, lane + stride, 2 * stride, runs), runs);
        }
        let shift = self.logical_lanes.trailing_zeros();
        let lane_start = lane * self.lane_lines;
        let first = lane_start + (values.start >> shift);
        let middle = first + if self.halved { values.len() >> (shift + 1) } else { 0 };
        let end = lane_start + ((values.end + self.logical_lanes - 1 - lane) >> shift);
        add(push(first..middle, runs), push(middle..end, runs), runs)
    }
}

fn push(lines: Range<usize>, runs: &mut Vec<LaneRun>) -> bool {
    let has_terms = !lines.is_empty();
    if has_terms {
        runs.push(LaneRun { lines, additions: 0, ends_span: false });
    }
    has_terms
}

/// Adds the last two sums, given whether each has a term.
fn add(first: bool, second: bool, runs: &mut [LaneRun]) -> bool {
    if let (true, true, [.., last]) = (first, second, runs) {
        last.additions += 1;
    }
    first || second
}
