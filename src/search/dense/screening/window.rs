//! The codes of a window of positions, with similar rows together.
//!
//! A query that visits its nearest clusters first has nearly its final threshold at once, and the
//! rows that come close to that lie in few panels. Both let the cascade stop sooner: on sentence
//! embeddings it does a third less work than on rows in order of position.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::clustering::{self, POINT_DIMS, Point};
use super::codes::Move;
use super::{Basis, Codes};
use crate::exec::{Tracker, Workers};
use crate::kernel::codes::Record;
use crate::search::dense::storage::{Numbers, Slots};
use crate::search::dense::tuning::CLUSTER_ROWS;
use crate::{Backend, Error, memory};

/// The positions in a window. Window `n` starts at `n` times this.
pub const WINDOW_POSITIONS: usize = 1 << u16::BITS;

/// A clone shares all but the list of clusters.
#[derive(Clone)]
pub struct Window {
    pub number: usize,
    pub basis: Arc<Basis>,
    pub clusters: Vec<Cluster>,
    /// For each position that has a row here, its cluster times `CLUSTER_ROWS` plus its slot.
    directory: Arc<[u16]>,
    /// The live rows.
    pub len: usize,
    /// The rows that have been removed or replaced since it was built.
    pub changes: usize,
}

/// Rows that lie near each other, in order of position.
#[derive(Clone)]
pub struct Cluster {
    pub live: Slots,
    pub codes: Arc<Codes>,
    pub members: Arc<Members>,
}

pub struct Members {
    pub positions: Numbers,
    /// The mean of the rows' first coordinates, and of their offsets.
    pub mean: [f32; POINT_DIMS],
    pub mean_offset: f32,
}

/// Encoded rows that a window is made from.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub live: &'a Slots,
    pub codes: &'a Codes,
    pub positions: &'a Numbers,
}

impl Window {
    /// Window `number` of the live rows of `sources`, which are all in `basis`.
    pub fn build(
        number: usize,
        basis: &Arc<Basis>,
        sources: &[Source],
        backend: Backend,
        workers: Workers,
        tracker: &Tracker,
    ) -> Result<Self, Error> {
        let (first, len) = (number * WINDOW_POSITIONS, sources.iter().map(|s| s.live.len()).sum());
        let mut points = memory::with_capacity(len)?;
        for Source { live, codes, positions } in sources {
            let point =
                |slot| Point::of_slot(codes.panels(), slot, (positions.get(slot) - first) as u32);
            points.extend(live.iter().map(point));
        }
        clustering::cluster(&mut points, CLUSTER_ROWS, backend, workers, tracker)?;

        let clusters = workers.map(points.chunks(CLUSTER_ROWS), |points| {
            let mut positions =
                Vec::from_iter(points.iter().map(|point| first + point.number as usize));
            positions.sort_unstable();
            let mean_offset =
                points.iter().map(|point| point.offset).sum::<f32>() / points.len() as f32;
            let (positions, mean) = (positions.into_iter().collect(), clustering::mean(points));
            Ok(Members { positions, mean, mean_offset })
        })?;
        let directory = directory(clusters.iter());

        let share = clusters.len().div_ceil(workers.count());
        let codes =
            workers.map(clusters.chunks(share).zip((0..).step_by(share)), |(own, first_own)| {
                let empty =
                    own.iter().map(|members| Codes::empty(basis.clone(), members.positions.len()));
                let (mut codes, mut moves) = (empty.collect::<Result<Vec<_>, _>>()?, Vec::new());
                for source in sources {
                    moves.clear();
                    moves.extend(source.live.iter().filter_map(|from| {
                        let entry = usize::from(directory[source.positions.get(from) - first]);
                        let target = (entry / CLUSTER_ROWS)
                            .checked_sub(first_own)
                            .filter(|&n| n < own.len())?;
                        Some(Move { from, target, to: entry % CLUSTER_ROWS })
                    }));
                    source.codes.scatter(&moves, &mut codes);
                }
                tracker.check().map(|()| codes)
            })?;
        let clusters =
            clusters.into_iter().zip(codes.into_iter().flatten()).map(|(members, codes)| Cluster {
                live: Slots::first(members.positions.len()),
                codes: codes.into(),
                members: members.into(),
            });
        Ok(Self {
            number,
            basis: basis.clone(),
            clusters: clusters.collect(),
            directory,
            len,
            changes: 0,
        })
    }

    /// The window of `clusters`, whose positions lie in it.
    pub fn of_clusters(
        number: usize,
        basis: Arc<Basis>,
        clusters: Vec<Cluster>,
        changes: usize,
    ) -> Self {
        let directory = directory(clusters.iter().map(|cluster| &*cluster.members));
        let len = clusters.iter().map(|cluster| cluster.live.len()).sum();
        Self { number, basis, clusters, directory, len, changes }
    }

    /// The first position of window `number`, and the last.
    pub fn span(number: usize) -> RangeInclusive<usize> {
        number * WINDOW_POSITIONS..=number * WINDOW_POSITIONS + (WINDOW_POSITIONS - 1)
    }

    /// The cluster and slot of the live row at `position`.
    #[inline]
    pub fn find(&self, position: usize) -> Option<(usize, usize)> {
        let entry = usize::from(*self.directory.get(position % WINDOW_POSITIONS)?);
        let (cluster, slot) = (&self.clusters[entry / CLUSTER_ROWS], entry % CLUSTER_ROWS);
        let is_there =
            cluster.live.contains(slot) && cluster.members.positions.get(slot) == position;
        is_there.then_some((entry / CLUSTER_ROWS, slot))
    }

    pub fn remove(&mut self, position: usize) {
        if let Some((cluster, slot)) = self.find(position) {
            self.clusters[cluster].live.set(slot, false);
            (self.len, self.changes) = (self.len - 1, self.changes + 1);
        }
    }

    /// Gives the row at `position` a new `record`, if `store` can give it its new values.
    pub fn replace(
        &mut self,
        position: usize,
        record: Record,
        store: impl FnOnce() -> Result<(), Error>,
    ) -> Result<(), Error> {
        let (cluster, slot) = self.find(position).ok_or(Error::NoSuchRow { row: position })?;
        let codes = Codes::writable(&mut self.clusters[cluster].codes, slot + 1, slot + 1)?;
        store()?;
        codes.write(slot, [record].into_iter());
        self.changes += 1;
        Ok(())
    }

    /// The bytes that it holds, apart from its basis.
    pub fn memory(&self) -> usize {
        let clusters = self.clusters.iter().map(|Cluster { codes, members, .. }| {
            size_of::<Cluster>()
                + size_of::<Members>()
                + members.positions.memory()
                + codes.memory()
        });
        size_of::<Self>() + size_of_val(&*self.directory) + clusters.sum::<usize>()
    }
}

impl Cluster {
    pub fn as_source(&self) -> Source<'_> {
        Source { live: &self.live, codes: &self.codes, positions: &self.members.positions }
    }
}

fn directory<'m>(clusters: impl Iterator<Item = &'m Members> + Clone) -> Arc<[u16]> {
    let last = |members: &Members| members.positions.get(members.positions.len() - 1);
    let mut directory =
        vec![0; clusters.clone().map(last).max().unwrap_or(0) % WINDOW_POSITIONS + 1];
    for (members, first) in clusters.zip((0..).step_by(CLUSTER_ROWS)) {
        for (position, entry) in members.positions.iter().zip(first..) {
            directory[position % WINDOW_POSITIONS] = entry as u16;
        }
    }
    directory.into()
}
