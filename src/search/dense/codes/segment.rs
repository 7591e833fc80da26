//! A sealed segment: the codes of some rows in one basis, cluster by cluster. Only its bitmap of
//! live rows ever changes.

use std::sync::Arc;

use bytemuck::{cast_slice, cast_slice_mut};

use super::clustering::{Centroid, Point, centroid, cluster};
use super::policy::Size;
use crate::exec::{Workers, runs};
use crate::kernel::codes::{Line, Panels, Record};
use crate::search::dense::basis::{Basis, Poll, Records, interleave};
use crate::search::dense::storage::{Bytes, PositionList, Slots};
use crate::search::dense::tuning::{CLUSTER_ROWS, ENCODED_ROWS};
use crate::{Backend, Error, memory};

#[derive(Clone)]
pub struct Segment {
    pub basis: Arc<Basis>,
    /// For each cluster, the rows that have been neither removed nor replaced.
    pub live: Arc<Vec<Slots>>,
    pub len: usize,
    pub members: Arc<Members>,
    /// The panels of one cluster after another. They start on a cache line.
    pub lines: Bytes,
}

/// Which rows a segment has, and where.
pub struct Members {
    /// For each cluster, the ascending positions of its rows. All but the last are full.
    pub clusters: Vec<PositionList>,
    /// One for each cluster if the basis has axes. Otherwise a cluster is just a run of rows.
    pub centroids: Vec<Centroid>,
    /// All positions, ascending, and the cluster of each.
    positions: PositionList,
    cluster_of: Vec<u16>,
}

/// Makes the records of the rows at some positions.
pub type RecordSource<'a> = &'a (dyn Fn(&[usize]) -> Result<Records, Error> + Sync);

impl Segment {
    /// The segment of the rows at `positions`, which ascend, and of which there is at least one.
    pub fn seal(
        basis: &Arc<Basis>,
        positions: &[usize],
        records: RecordSource,
        (backend, workers, poll): (Backend, Workers, Poll),
    ) -> Result<Self, Error> {
        let (count, full) = (positions.len(), basis.cluster_rows());
        // Without axes a cluster is written as soon as it is encoded, while it is still in the cache.
        let (mut encoded, mut points) = (Vec::new(), Vec::new());
        if basis.axes.is_some() {
            encoded = workers.map(positions.chunks(ENCODED_ROWS), records)?;
            points = Point::of_records(&encoded, workers)?;
            cluster(&mut points, backend, workers, poll)?;
        }

        let (mut clusters, mut centroids) = (Vec::new(), Vec::new());
        let lines = Bytes::filled(code_bytes(basis, count), |bytes| {
            let lines: &mut [Line] = cast_slice_mut(bytes);
            let tasks = runs(count, full).zip(lines.chunks_mut(basis.shape(full).lines()));
            let written = workers.map(tasks, |(run, lines)| {
                let shape = basis.shape(run.len());
                let Some(points) = points.get(run.clone()) else {
                    let records = records(&positions[run.clone()])?;
                    interleave(&Vec::from_iter(records.iter()), shape, lines);
                    return Ok((positions[run].iter().copied().collect(), None));
                };
                let mut numbers = Vec::from_iter(points.iter().map(|point| point.number as usize));
                numbers.sort_unstable();
                let record = |&at: &usize| encoded[at / ENCODED_ROWS].get(at % ENCODED_ROWS);
                let records: Vec<Record> = numbers.iter().map(record).collect();
                interleave(&records, shape, lines);
                let members = numbers.iter().map(|&at| positions[at]).collect();
                poll().map(|()| (members, Some(centroid(&records))))
            })?;
            for (members, centroid) in written {
                clusters.push(members);
                centroids.extend(centroid);
            }
            Ok(())
        })?;

        let mut cluster_of = memory::collect((0..count).map(|at| (at / full) as u16))?;
        for (at, point) in points.iter().enumerate() {
            cluster_of[point.number as usize] = (at / CLUSTER_ROWS) as u16;
        }
        let live =
            Vec::from_iter(clusters.iter().map(|own: &PositionList| Slots::first(own.len())));
        let positions = positions.iter().copied().collect();
        let members = Members { clusters, centroids, positions, cluster_of }.into();
        Ok(Self { basis: basis.clone(), live: live.into(), len: count, members, lines })
    }

    /// The codes of cluster `number`.
    pub fn panels(&self, number: usize) -> Panels<'_> {
        let shape = self.basis.shape(self.members.clusters[number].len());
        let first = number * self.basis.shape(self.basis.cluster_rows()).lines();
        Panels { shape, lines: &cast_slice(self.lines.as_slice())[first..][..shape.lines()] }
    }

    /// The cluster and slot of the live row at `position`.
    pub fn find(&self, position: usize) -> Option<(usize, usize)> {
        let Members { clusters, positions, cluster_of, .. } = &*self.members;
        let cluster = usize::from(cluster_of[positions.find(position)?]);
        let slot = clusters[cluster].count_below(position);
        self.live[cluster].contains(slot).then_some((cluster, slot))
    }

    /// Marks the row at `position` as deleted, and returns whether it was live here.
    pub fn delete(&mut self, position: usize) -> bool {
        let Some((cluster, slot)) = self.find(position) else { return false };
        Arc::make_mut(&mut self.live)[cluster].set(slot, false);
        self.len -= 1;
        true
    }

    /// Appends the positions of the live rows, ascending.
    pub fn append_positions(&self, out: &mut Vec<usize>) {
        let Members { positions, cluster_of, .. } = &*self.members;
        if self.len == positions.len() {
            let start = out.len();
            out.resize(start + self.len, 0);
            return positions.write(&mut out[start..]);
        }
        let mut next_slots = vec![0; self.live.len()];
        out.extend(positions.iter().zip(cluster_of).filter_map(|(position, &cluster)| {
            let slot = &mut next_slots[usize::from(cluster)];
            *slot += 1;
            self.live[usize::from(cluster)].contains(*slot - 1).then_some(position)
        }));
    }

    /// The positions of those rows at every `step`-th slot that are live.
    pub fn sample(&self, step: usize) -> impl Iterator<Item = usize> {
        let full = self.basis.cluster_rows();
        (0..self.members.positions.len()).step_by(step).filter_map(move |at| {
            let (cluster, slot) = (at / full, at % full);
            self.live[cluster].contains(slot).then(|| self.members.clusters[cluster].get(slot))
        })
    }

    pub fn size(&self, current: &Arc<Basis>) -> Size {
        let is_stale = !Arc::ptr_eq(&self.basis, current);
        Size { rows: self.members.positions.len(), live: self.len, is_stale }
    }

    /// The bytes that it holds on the heap, apart from its basis.
    pub fn memory(&self) -> usize {
        let Members { clusters, centroids, positions, cluster_of } = &*self.members;
        let lists = clusters.iter().chain([positions]).map(PositionList::memory).sum::<usize>();
        let each = size_of_val(&clusters[..]) + size_of_val(&centroids[..]);
        let maps = size_of_val(&self.live[..]) + size_of_val(&cluster_of[..]);
        size_of::<Self>() + size_of::<Members>() + lists + each + maps + self.lines.owner.heap_bytes
    }
}

impl Members {
    /// The rows at the ascending `positions`, each in the cluster that `cluster_of` gives, unless
    /// that does not leave all clusters but the last with `full` rows.
    #[cfg(feature = "files")]
    pub fn new(
        positions: PositionList,
        cluster_of: Vec<u16>,
        centroids: Vec<Centroid>,
        full: usize,
    ) -> Option<Self> {
        let all_runs = runs(positions.len(), full);
        let mut clusters = Vec::from_iter(all_runs.clone().map(|_| Vec::with_capacity(full)));
        for (position, &cluster) in positions.iter().zip(&cluster_of) {
            clusters.get_mut(usize::from(cluster))?.push(position);
        }
        clusters.iter().map(Vec::len).eq(all_runs.map(|run| run.len())).then_some(())?;
        let clusters = clusters.into_iter().map(PositionList::from_iter).collect();
        Some(Self { clusters, centroids, positions, cluster_of })
    }

    /// All positions, ascending, and the cluster of each.
    #[cfg(feature = "files")]
    pub fn parts(&self) -> (&PositionList, &[u16]) {
        (&self.positions, &self.cluster_of)
    }
}

/// The bytes that the codes of `rows` rows take.
pub fn code_bytes(basis: &Basis, rows: usize) -> usize {
    runs(rows, basis.cluster_rows())
        .map(|run| basis.shape(run.len()).lines() * size_of::<Line>())
        .sum()
}
