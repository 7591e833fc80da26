//! The merge policy: which segments are rebuilt, and when. It affects only speed and memory.

use crate::kernel::ordered::sort_by;
use crate::search::dense::tuning::{DELETION_RATIO, SEGMENT_ROWS, SIZE_RATIO, TAIL_ROWS};

/// What the policy knows of a segment.
#[derive(Clone, Copy)]
pub struct Size {
    /// Its rows, with the deleted ones.
    pub rows: usize,
    pub live: usize,
    /// Whether the index has a newer basis than the segment's.
    pub is_stale: bool,
}

/// The numbers of the segments to merge with the open tail, or None if no merge is due.
pub fn next_merge(segments: impl Iterator<Item = Size> + Clone, tail: usize) -> Option<Vec<usize>> {
    let needs_rebuilding =
        |size: Size| size.is_stale || DELETION_RATIO * (size.rows - size.live) > size.rows;
    let first = match tail < TAIL_ROWS {
        true => Some(segments.clone().position(needs_rebuilding)?),
        false => None,
    };

    // Smaller segments join in until the next is far larger, so that there are few of them.
    let sizes = Vec::from_iter(segments);
    let mut candidates = Vec::from_iter(0..sizes.len());
    sort_by(&mut candidates, &|at| if Some(at) == first { 0 } else { sizes[at].live as u32 });
    let (mut merged, mut rows) = (Vec::new(), tail);
    for number in candidates {
        let live = sizes[number].live;
        if Some(number) == first || live < SIZE_RATIO * rows && rows + live <= SEGMENT_ROWS {
            merged.push(number);
            rows += live;
        }
    }
    Some(merged)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn fresh(rows: usize) -> Size {
        Size { rows, live: rows, is_stale: false }
    }

    #[test]
    fn merges_follow_the_tail_deletions_and_the_basis() {
        let (thinned, stale) =
            (Size { live: 4000, ..fresh(5000) }, Size { is_stale: true, ..fresh(5000) });
        let next = |segments: &[Size], tail| next_merge(segments.iter().copied(), tail);
        assert_eq!(next(&[], TAIL_ROWS - 1), None);
        assert_eq!(next(&[], TAIL_ROWS), Some(vec![]));
        assert_eq!(next(&[fresh(200), fresh(200)], 0), None);
        assert_eq!(next(&[fresh(50_000), fresh(1000), fresh(200)], TAIL_ROWS), Some(vec![2, 1]));
        assert_eq!(next(&[fresh(SEGMENT_ROWS - 100)], SEGMENT_ROWS / 2), Some(vec![]));
        assert_eq!(next(&[Size { live: 4500, ..fresh(5000) }], 5), None);
        assert_eq!(next(&[fresh(50_000), thinned, fresh(200)], 5), Some(vec![1, 2]));
        assert_eq!(next(&[fresh(50_000), stale, stale], 0), Some(vec![1, 2]));
    }

    #[test]
    fn growth_leaves_few_segments_and_copies_each_row_a_few_times() {
        let (mut segments, mut copied, total) = (Vec::<Size>::new(), 0, 8 * SEGMENT_ROWS);
        for _ in 0..total / TAIL_ROWS {
            let mut merged = next_merge(segments.iter().copied(), TAIL_ROWS).unwrap();
            merged.sort_unstable();
            let old: usize = merged.iter().rev().map(|&number| segments.remove(number).live).sum();
            segments.push(fresh(old + TAIL_ROWS));
            copied += old;
            assert!(segments.len() <= 16);
        }
        assert!(copied < 16 * total, "each row was copied {} times", copied / total);
    }
}
