//! Puts similar rows next to each other, by splitting them in two again and again.

use bytemuck::cast;

use crate::exec::Workers;
use crate::kernel::codes::{LEVEL_DIMS, Record};
use crate::kernel::ordered::ordered;
use crate::search::dense::basis::{Poll, Records};
use crate::search::dense::tuning::{CLUSTER_ROWS, ENCODED_ROWS, SPLIT_ROUNDS, SPLIT_SAMPLE};
use crate::{Backend, Error, memory};

/// Rows are compared by their first two levels, and have that many coordinates here.
pub const POINT_DIMS: usize = 2 * LEVEL_DIMS;

/// The start of a row's record.
#[derive(Clone, Copy)]
pub struct Point {
    codes: [i8; POINT_DIMS],
    step: f32,
    /// What the caller knows the row by.
    pub number: u32,
    /// Its projection on the direction of the present split, as `ordered` gives it.
    along: i32,
}

impl Point {
    pub fn new(Record { levels, step, .. }: Record, number: u32) -> Self {
        let level = |level: usize| levels.get(level).map_or([0; _], |level| level.words);
        Self { codes: cast([level(0), level(1)]), step, number, along: 0 }
    }

    /// The points of all `records`, of which all but the last have [`ENCODED_ROWS`], numbered from 0.
    pub fn of_records(records: &[Records], workers: Workers) -> Result<Vec<Self>, Error> {
        let count = records.iter().map(Records::len).sum();
        let mut points = memory::filled(count, Self::new(Record::default(), 0))?;
        let tasks = points.chunks_mut(ENCODED_ROWS).zip(records).zip((0..).step_by(ENCODED_ROWS));
        workers.for_each(tasks, |((points, records), first)| {
            let own = records.iter().zip(first..).map(|(record, number)| Self::new(record, number));
            points.iter_mut().zip(own).for_each(|(out, point)| *out = point);
            Ok(())
        })?;
        Ok(points)
    }

    pub fn coordinates(&self) -> [f32; POINT_DIMS] {
        self.codes.map(|code| f32::from(code) * self.step)
    }
}

/// Orders `points` so that each run of [`CLUSTER_ROWS`] is a cluster.
pub fn cluster(
    points: &mut [Point],
    backend: Backend,
    workers: Workers,
    poll: Poll,
) -> Result<(), Error> {
    let mut groups = vec![points];
    loop {
        groups.retain(|points| points.len() > CLUSTER_ROWS);
        if groups.is_empty() {
            return Ok(());
        }
        let halves = workers.map(groups.into_iter(), |points| {
            let first = points.len().div_ceil(CLUSTER_ROWS) / 2 * CLUSTER_ROWS;
            let direction = widest_direction(points, backend);
            split(points, first, &direction, backend);
            poll().map(|()| <[_; 2]>::from(points.split_at_mut(first)))
        })?;
        groups = halves.into_iter().flatten().collect();
    }
}

/// The mean coordinates of some rows, and then their mean offset.
pub type Centroid = [f32; POINT_DIMS + 1];

pub fn centroid(records: &[Record]) -> Centroid {
    let mean = mean(&Vec::from_iter(records.iter().map(|&record| Point::new(record, 0))));
    let offset = records.iter().map(|record| record.offset).sum::<f32>() / records.len() as f32;
    std::array::from_fn(|at| mean.get(at).copied().unwrap_or(offset))
}

/// The direction between the means of two halves of a sample, after a few rounds of two-means.
fn widest_direction(points: &[Point], backend: Backend) -> [i8; POINT_DIMS] {
    let mut sample = Vec::from_iter(points.iter().step_by(points.len() / SPLIT_SAMPLE).copied());
    let (mut direction, half) = (sample[0].codes, sample.len() / 2);
    for _ in 0..SPLIT_ROUNDS {
        split(&mut sample, half, &direction, backend);
        let (low, high) = (mean(&sample[..half]), mean(&sample[half..]));
        let difference: [f32; POINT_DIMS] = std::array::from_fn(|at| high[at] - low[at]);
        let largest = difference.iter().fold(0.0, |most, value| value.abs().max(most));
        direction = difference.map(|value| (127.0 * value / largest) as i8);
    }
    direction
}

/// Moves the `first` points that lie least far along `direction` to the front.
fn split(points: &mut [Point], first: usize, direction: &[i8], backend: Backend) {
    for point in points.iter_mut() {
        point.along = ordered(point.step * backend.dot(&point.codes, direction));
    }
    points.select_nth_unstable_by_key(first, |point| point.along);
}

/// The mean of the coordinates of `points`.
fn mean(points: &[Point]) -> [f32; POINT_DIMS] {
    let mut sums = [0.0; POINT_DIMS];
    for point in points {
        sums.iter_mut().zip(point.coordinates()).for_each(|(sum, value)| *sum += value);
    }
    sums.map(|sum| sum / points.len() as f32)
}
