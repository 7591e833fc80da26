//! Puts similar rows next to each other, by splitting them in two again and again.

use crate::exec::{Tracker, Workers};
use crate::kernel::codes::{LEVEL_DIMS, Record};
use crate::{Error, memory};

/// Rows are compared by their first two levels.
const DIMS: usize = 2 * LEVEL_DIMS;
/// The rows from which the direction of a split is found, and the rounds of two-means on them.
const SAMPLE: usize = 256;
const ROUNDS: usize = 6;

#[derive(Clone, Copy)]
struct Point {
    codes: [i8; DIMS],
    step: f32,
    row: u32,
    /// Its projection on the direction of the present split.
    along: f32,
}

/// The numbers of `count` rows, so that each aligned run of `super::BLOCK_ROWS` times a power of two
/// is a cluster.
pub fn order<'r>(
    count: usize,
    record: impl Fn(u32) -> Record<'r>,
    workers: Workers,
    tracker: &Tracker,
) -> Result<Vec<u32>, Error> {
    let mut points = memory::with_capacity(count)?;
    points.extend((0..count as u32).map(|row| {
        let (record, mut codes) = (record(row), [0; DIMS]);
        for (out, level) in codes.chunks_exact_mut(LEVEL_DIMS).zip(record.levels) {
            out.copy_from_slice(bytemuck::cast_slice(&level.words));
        }
        Point { codes, step: record.step, row, along: 0.0 }
    }));
    let mut size = count.next_power_of_two();
    while size > super::BLOCK_ROWS {
        workers.for_each(points.chunks_mut(size), |points| {
            split(points, size / 2);
            tracker.check()
        })?;
        size /= 2;
    }
    Ok(points.iter().map(|point| point.row).collect())
}

/// Moves the `first` points that lie furthest towards one of two means to the front.
fn split(points: &mut [Point], first: usize) {
    if points.len() <= first {
        return;
    }
    let coordinates = |point: &Point| point.codes.map(|code| f32::from(code) * point.step);
    let mut sample = Vec::from_iter(points.iter().step_by(points.len() / SAMPLE).map(coordinates));
    let (mut direction, half) = (sample[0], sample.len() / 2);
    for _ in 0..ROUNDS {
        sample.sort_by_cached_key(|point| {
            crate::search::best::ordered(crate::dot(point, &direction))
        });
        direction = [0.0; DIMS];
        for (low, high) in sample[..half].iter().zip(&sample[half..]) {
            (0..DIMS).for_each(|at| direction[at] += high[at] - low[at]);
        }
    }
    points.iter_mut().for_each(|point| point.along = crate::dot(&coordinates(point), &direction));
    points.select_nth_unstable_by(first, |a, b| a.along.total_cmp(&b.along));
}
