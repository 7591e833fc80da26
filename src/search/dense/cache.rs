//! The bases and codes of a saved index, which save the time of making them again.
//!
//! A cache is used only by the encoder that its tag names, so its layout is free to change with
//! [`VERSION`]. It is a header of 32-bit words, padded to a cache line, and then the codes of each
//! segment and cluster.

use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::{cast, cast_slice};

use super::Index;
use super::screening::*;
use super::segment::Segment;
use super::storage::{Owner, Slots, StoredRows};
use super::tuning::CLUSTER_ROWS;
use super::upkeep::Rotation;
use crate::kernel::cascade::MAX_PANELS;
use crate::kernel::codes::{PANEL_ROWS, Panels};
use crate::{Element, Error};

/// Changes whenever the layout or the meaning of the codes does.
const VERSION: u32 = 3;
/// In place of the number of a basis: for rows without codes, and for a clustered segment.
const NO_BASIS: u32 = u32::MAX;
const CLUSTERED: u32 = u32::MAX - 1;

/// A tag, and the pieces of the bytes.
pub type Cache<'a> = (String, Vec<Cow<'a, [u8]>>);

impl<T: Element> Index<'_, T> {
    /// The cache for the live rows, if they have codes.
    pub(crate) fn cache(&self) -> Result<Option<Cache<'_>>, Error> {
        let (Some(tag), bases @ [_, ..]) = (self.cache_tag(), &self.bases()[..]) else {
            return Ok(None);
        };
        let number_of = |basis: Option<&Arc<Basis>>| {
            let find = |basis| bases.partition_point(|b| Arc::as_ptr(b) < Arc::as_ptr(basis));
            basis.map_or(NO_BASIS, |basis| find(basis) as u32)
        };
        let (mut header, mut pieces) = (vec![0, bases.len() as u32], vec![Cow::default()]);
        bases.iter().for_each(|basis| write_basis(basis, &mut header));
        let Rotation { basis, leading_variance, changes, unmigrated } = &self.rotation;
        header.extend([number_of(basis.as_ref()), leading_variance.to_bits()]);
        header.extend([u32::try_from(*changes).unwrap_or(u32::MAX), unmigrated.is_some().into()]);

        header.push(self.segments.len() as u32);
        for segment in self.segments.iter() {
            let live = segment.live.len();
            let basis = if segment.is_clustered { CLUSTERED } else { number_of(segment.basis()) };
            header.extend([live as u32, basis]);
            let Some(codes) = segment.codes() else { continue };
            let Panels { shape, lines } = codes.panels();
            pieces.push(if live == segment.rows().len() && shape == codes.basis.shape(live) {
                Cow::Borrowed(cast_slice(lines))
            } else {
                Cow::Owned(cast_slice(codes.gather(&segment.live)?.panels().lines).to_vec())
            });
        }
        header.push(self.windows.len() as u32);
        for window in self.windows.iter() {
            header.extend(cast::<u64, [u32; 2]>(window.number as u64));
            header.extend([
                number_of(Some(&window.basis)),
                window.changes as u32,
                window.clusters.len() as u32,
            ]);
            for cluster in &window.clusters {
                write_cluster(cluster, &mut header);
                pieces.push(Cow::Borrowed(cast_slice(cluster.codes.panels().lines)));
            }
        }
        header.resize(header.len().next_multiple_of(PANEL_ROWS), 0);
        header[0] = (header.len() / PANEL_ROWS) as u32;
        pieces[0] = Cow::Owned(cast_slice(&header).to_vec());
        Ok(Some((tag, pieces)))
    }

    /// This empty index with its external rows at `positions`, unless the cache does not fit them.
    pub(super) fn with_cache(
        &self,
        tag: &str,
        bytes: &Owner<u8>,
        positions: &[usize],
    ) -> Option<Self> {
        self.cache_tag().filter(|own| own == tag)?;
        let mut reader =
            Reader { words: bytemuck::try_cast_slice(bytes.values()).ok()?, bytes, codes: 0 };
        reader.codes = reader.count()?.checked_mul(4 * PANEL_ROWS)?;
        let bases = (0..reader.count()?).map(|_| reader.basis(self.dim()).map(Arc::new));
        let bases: Vec<_> = bases.collect::<Option<_>>()?;
        let rotation = Rotation {
            basis: bases.get(reader.count()?).filter(|basis| basis.axes.is_some()).cloned(),
            leading_variance: reader.floats(1)?[0],
            changes: reader.count()?,
            unmigrated: (reader.count()? != 0).then_some(0),
        };

        let (mut segments, mut len) = (Vec::new(), 0);
        for _ in 0..reader.count()? {
            let rows = reader.count().filter(|rows| (1..=self.layout.capacity()).contains(rows))?;
            let own = positions.get(len..len + rows)?.iter().copied().collect();
            let mut segment = Segment::new(StoredRows::external(own, len..len + rows), None);
            match reader.count()? as u32 {
                NO_BASIS => {}
                CLUSTERED => segment.cluster(),
                basis => segment.set_codes(Some(reader.codes(bases.get(basis as usize)?, rows)?)),
            }
            segments.push(segment);
            len += rows;
        }
        let windows = (0..reader.count()?).map(|_| reader.window(&bases).map(Arc::new));
        let windows = windows.collect::<Option<Vec<_>>>()?.into();
        let index = Self { segments: segments.into(), windows, rotation, len, ..self.clone() };
        (len == positions.len() && index.windows_match_segments()).then_some(index)
    }

    /// Whether the windows have the rows of the clustered segments, and no others.
    fn windows_match_segments(&self) -> bool {
        let mut clustered = self.segments.iter().filter(|segment| segment.is_clustered);
        let rows: usize = clustered.clone().map(|segment| segment.live.len()).sum();
        self.windows.is_sorted_by(|a, b| a.number < b.number)
            && self.windows.iter().map(|window| window.len).sum::<usize>() == rows
            && clustered.all(|segment| {
                let has = |at: usize, position| self.windows[at].find(position).is_some();
                self.window_of(segment)
                    .is_some_and(|at| segment.rows().positions.iter().all(|row| has(at, row)))
            })
    }

    fn cache_tag(&self) -> Option<String> {
        let bits = if self.layout.encoder()?.kernels.has_short_sums() { 16 } else { 32 };
        Some(format!("codes {VERSION} for {}, {bits}-bit sums", self.metric()))
    }
}

fn write_basis(basis: &Basis, header: &mut Vec<u32>) {
    let Basis { centre, axes, typical_norm, relative_step, .. } = basis;
    let distortion = axes.as_ref().map_or(0.0, |axes| axes.distortion);
    header.extend([*typical_norm, *relative_step, distortion].map(f32::to_bits));
    header.extend_from_slice(cast_slice(centre));
    header.extend_from_slice(axes.as_ref().map_or(&[], |axes| cast_slice(&axes.values)));
}

fn write_cluster(Cluster { live, members, .. }: &Cluster, header: &mut Vec<u32>) {
    let mut offsets = Vec::from_iter(members.positions.iter().map(|position| position as u16));
    header.extend([offsets.len() as u32, members.mean_offset.to_bits()]);
    header.extend_from_slice(cast_slice(&members.mean));
    header.extend(cast::<_, [u32; MAX_PANELS / 2]>(*live.masks()));
    offsets.resize(offsets.len().next_multiple_of(2), 0);
    header.extend(offsets.as_chunks::<2>().0.iter().map(|&pair| cast::<_, u32>(pair)));
}

/// Reads a cache. Each method gives None if what it finds makes no sense.
struct Reader<'a> {
    /// From the unread part of the header on.
    words: &'a [u32],
    bytes: &'a Owner<u8>,
    /// Where in `bytes` the next codes start.
    codes: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u32]> {
        self.words.split_off(..count)
    }

    fn count(&mut self) -> Option<usize> {
        Some(self.take(1)?[0] as usize)
    }

    fn floats(&mut self, count: usize) -> Option<&'a [f32]> {
        self.take(count).map(cast_slice)
    }

    fn codes(&mut self, basis: &Arc<Basis>, rows: usize) -> Option<Codes> {
        let (codes, end) = Codes::saved(basis.clone(), rows, self.bytes, self.codes)?;
        self.codes = end;
        Some(codes)
    }

    fn basis(&mut self, dim: usize) -> Option<Basis> {
        let [typical_norm, relative_step, distortion] = self.floats(3)?.try_into().ok()?;
        let centre = self.floats(dim)?.to_vec();
        let mut axes = None;
        if distortion > 0.0 && dim >= POINT_DIMS {
            axes = Some(Axes { values: self.floats(dim.checked_mul(dim)?)?.to_vec(), distortion });
        }
        Some(Basis::new(centre, axes, typical_norm, relative_step))
    }

    fn window(&mut self, bases: &[Arc<Basis>]) -> Option<Window> {
        let number =
            usize::try_from(bytemuck::pod_read_unaligned::<u64>(cast_slice(self.take(2)?))).ok()?;
        let first = number.checked_mul(WINDOW_POSITIONS)?;
        let basis = bases.get(self.count()?).filter(|basis| basis.axes.is_some())?;
        let changes = self.count()?;
        let count =
            self.count().filter(|count| (1..=WINDOW_POSITIONS / CLUSTER_ROWS).contains(count))?;
        let clusters = (0..count).map(|_| self.cluster(first, basis)).collect::<Option<_>>()?;
        Some(Window::of_clusters(number, basis.clone(), clusters, changes))
    }

    fn cluster(&mut self, first: usize, basis: &Arc<Basis>) -> Option<Cluster> {
        let rows = self.count().filter(|rows| (1..=CLUSTER_ROWS).contains(rows))?;
        let (mean_offset, mean) = (self.floats(1)?[0], self.floats(POINT_DIMS)?.try_into().ok()?);
        let live = Slots::from_masks(cast_slice(self.take(MAX_PANELS / 2)?).try_into().ok()?);
        let offsets: &[u16] = &cast_slice(self.take(rows.div_ceil(2))?)[..rows];
        if !offsets.is_sorted_by(|a, b| a < b) || live.iter().any(|slot| slot >= rows) {
            return None;
        }
        let positions = offsets.iter().map(|&offset| first + usize::from(offset)).collect();
        let members = Members { positions, mean, mean_offset }.into();
        Some(Cluster { live, codes: self.codes(basis, rows)?.into(), members })
    }
}
