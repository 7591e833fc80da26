//! The bases and codes in a saved index, which save the time of making them again.
//!
//! A cache is a header of 32-bit words, padded to a cache line, and then the lines of each segment.
//! Its tag holds a hash of the source files that decide what its bytes mean. So a build uses only
//! the caches that the same code wrote, and otherwise encodes the rows again.

use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::{cast, cast_slice, pod_collect_to_vec};

use super::Codes;
use super::clustering::POINT_DIMS;
use super::segment::{Members, Segment, code_bytes};
use crate::kernel::cascade::MAX_PANELS;
use crate::kernel::codes::{Line, PANEL_ROWS};
use crate::memory;
use crate::search::dense::basis::{Axes, Basis};
use crate::search::dense::storage::{Bytes, PositionList, RowSource, Slots};
use crate::search::dense::tuning::axis_count;

const SOURCE_HASH: u64 = hash(&[
    include_bytes!("cache.rs"),
    include_bytes!("clustering.rs"),
    include_bytes!("segment.rs"),
    include_bytes!("../storage/slots.rs"),
    include_bytes!("../tuning.rs"),
    include_bytes!("../basis/mod.rs"),
    include_bytes!("../basis/axes.rs"),
    include_bytes!("../basis/encoder.rs"),
    include_bytes!("../basis/records.rs"),
    include_bytes!("../../../backend/screening/avx2.rs"),
    include_bytes!("../../../backend/screening/neon.rs"),
    include_bytes!("../../../backend/screening/vnni.rs"),
    include_bytes!("../../../kernel/codes.rs"),
    include_bytes!("../../../kernel/encode.rs"),
    include_bytes!("../../../kernel/cascade/bounds.rs"),
]);

/// FNV-1a, without the carriage returns that a checkout on Windows may add.
const fn hash(mut files: &[&[u8]]) -> u64 {
    let mut hash = 0xcbf2_9ce4_8422_2325;
    while let &[mut bytes, ref later @ ..] = files {
        while let [byte, rest @ ..] = bytes {
            if *byte != b'\r' {
                hash = (hash ^ *byte as u64).wrapping_mul(0x100_0000_01b3);
            }
            bytes = rest;
        }
        files = later;
    }
    hash
}

impl Codes {
    fn tag(&self) -> String {
        let bits = if self.encoder.kernels.has_short_sums() { 16 } else { 32 };
        format!("codes {SOURCE_HASH:016x} for {}, {bits}-bit sums", self.encoder.metric)
    }

    /// A tag, and the pieces of the bytes. None if no row has codes.
    pub fn cache(&self) -> Option<(String, Vec<Cow<'_, [u8]>>)> {
        self.segments.first()?;
        let (bases, mut header) = (self.bases(), Writer(vec![0]));
        [self.fitted_rows, self.changes, bases.len()].into_iter().for_each(|n| header.number(n));
        bases.iter().for_each(|basis| header.basis(basis));
        header.numbers(&self.tail.iter().copied().collect());
        header.number(self.segments.len());
        for segment in self.segments.iter() {
            header.number(bases.iter().position(|basis| Arc::ptr_eq(basis, &segment.basis))?);
            header.segment(segment);
        }
        let Writer(mut header) = header;
        header.resize(header.len().next_multiple_of(PANEL_ROWS), 0);
        header[0] = (header.len() / PANEL_ROWS) as u32;
        let lines = self.segments.iter().map(|segment| segment.lines.as_slice().into());
        let pieces = [Cow::Owned(pod_collect_to_vec(&header))].into_iter().chain(lines);
        Some((self.tag(), pieces.collect()))
    }

    /// These empty codes with those in a cache, unless it does not have each of `rows` just once.
    pub fn with_cache(&self, tag: &str, bytes: &Bytes, rows: &dyn RowSource) -> Option<Self> {
        let lines: &[Line] = bytemuck::try_cast_slice(bytes.as_slice()).ok()?;
        let mut reader = Reader { words: cast_slice(lines), bytes, next_byte: 0 };
        let header_lines = *reader.take(1).filter(|_| tag == self.tag())?.first()? as usize;
        reader.next_byte = header_lines.checked_mul(size_of::<Line>())?;
        let (fitted_rows, changes) = (reader.number()?, reader.number()?);
        let bases = (0..reader.number()?).map(|_| reader.basis(rows.dim()).map(Arc::new));
        let bases: Vec<_> = bases.collect::<Option<_>>()?;
        let tail = Vec::from_iter(reader.numbers()?.iter());
        let segments = (0..reader.number()?).map(|_| reader.segment(&bases));
        let segments: Vec<_> = segments.collect::<Option<_>>()?;

        let mut positions = memory::with_capacity(rows.len()).ok()?;
        segments.iter().for_each(|segment| segment.append_positions(&mut positions));
        positions.extend(&tail);
        positions.sort();
        let (basis, segments, tail) = (bases.first().cloned(), segments.into(), tail.into());
        let codes = Self { basis, segments, tail, fitted_rows, changes, ..self.clone() };
        (positions == rows.positions().ok()? && codes.basis.is_some()).then_some(codes)
    }
}

struct Writer(Vec<u32>);

impl Writer {
    fn number(&mut self, number: usize) {
        self.0.extend(cast::<u64, [u32; 2]>(number as u64));
    }

    fn floats(&mut self, floats: &[f32]) {
        self.0.extend_from_slice(cast_slice(floats));
    }

    /// Ascending numbers, as runs of consecutive ones.
    fn numbers(&mut self, numbers: &PositionList) {
        let numbers = Vec::from_iter(numbers.iter());
        let runs = numbers.chunk_by(|a, b| a + 1 == *b);
        self.number(runs.clone().count());
        for run in runs {
            self.number(run[0]);
            self.0.push(run.len() as u32);
        }
    }

    fn basis(&mut self, Basis { centre, axes, typical_norm, relative_step, .. }: &Basis) {
        let distortion = axes.as_ref().map_or(0.0, |axes| axes.distortion);
        self.floats(&[*typical_norm, *relative_step, distortion]);
        self.floats(centre);
        if let Some(axes) = axes {
            self.floats(&axes.shares);
            self.floats(&axes.values);
        }
    }

    fn segment(&mut self, Segment { members, live, .. }: &Segment) {
        let (positions, cluster_of) = members.parts();
        self.numbers(positions);
        self.0.extend(pod_collect_to_vec::<u16, u32>(cluster_of));
        live.iter().for_each(|live| self.0.extend(cast::<_, [u32; MAX_PANELS / 2]>(*live.masks())));
        self.floats(members.centroids.as_flattened());
    }
}

/// Each method gives None if what it finds makes no sense.
struct Reader<'a> {
    /// From the unread part of the header on.
    words: &'a [u32],
    bytes: &'a Bytes,
    /// Where the next segment's lines start.
    next_byte: usize,
}

impl<'a> Reader<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u32]> {
        self.words.split_off(..count)
    }

    fn number(&mut self) -> Option<usize> {
        bytemuck::pod_read_unaligned::<u64>(cast_slice(self.take(2)?)).try_into().ok()
    }

    fn floats(&mut self, count: usize) -> Option<&'a [f32]> {
        self.take(count).map(cast_slice)
    }

    fn numbers(&mut self) -> Option<PositionList> {
        let (mut numbers, runs) = (Vec::new(), self.number()?);
        for _ in 0..runs {
            let (first, len) = (self.number()?, self.take(1)?[0] as usize);
            // A segment takes at least a word for each row, and the tail is short.
            let is_plausible = numbers.len().saturating_add(len) <= self.bytes.range.len() / 4;
            (is_plausible && numbers.last().is_none_or(|&last| last < first)).then_some(())?;
            let run = first..first.checked_add(len)?;
            if runs == 1 {
                return Some(PositionList::Consecutive(run));
            }
            numbers.extend(run);
        }
        Some(numbers.into_iter().collect())
    }

    fn basis(&mut self, dim: usize) -> Option<Basis> {
        let [typical_norm, relative_step, distortion] = self.floats(3)?.try_into().ok()?;
        let centre = self.floats(dim)?.to_vec();
        let mut axes = None;
        if distortion > 0.0 && dim >= POINT_DIMS {
            let shares = self.floats(axis_count(dim))?.to_vec();
            let values = self.floats(axis_count(dim) * dim)?.to_vec();
            axes = Some(Axes { values, distortion, shares });
        }
        Some(Basis::new(centre, axes, typical_norm, relative_step))
    }

    fn segment(&mut self, bases: &[Arc<Basis>]) -> Option<Segment> {
        let (basis, positions) = (bases.get(self.number()?)?.clone(), self.numbers()?);
        let (rows, full) = (positions.len(), basis.cluster_rows());
        let cluster_of = cast_slice(self.take(rows.div_ceil(2))?)[..rows].to_vec();
        let mut live = Vec::new();
        for cluster in crate::exec::runs(rows, full) {
            live.push(Slots::from_masks(cast_slice(self.take(MAX_PANELS / 2)?).try_into().ok()?));
            live.last_mut()?.intersect(&Slots::first(cluster.len()));
        }
        let centroids = if basis.axes.is_some() { live.len() } else { 0 };
        let centroids = self.floats(centroids * (POINT_DIMS + 1))?.as_chunks().0.to_vec();
        let members = Members::new(positions, cluster_of, centroids, full)?;

        let own = self.bytes.as_slice().get(self.next_byte..)?.get(..code_bytes(&basis, rows))?;
        let start = self.bytes.range.start + self.next_byte;
        let mut lines = Bytes { range: start..start + own.len(), ..self.bytes.clone() };
        self.next_byte += own.len();
        // A segment must not keep the memory of others, which may be merged away before it is.
        if 8 * own.len() < 7 * self.bytes.owner.heap_bytes {
            let copy = |new: &mut [u8]| {
                new.copy_from_slice(own);
                Ok(())
            };
            lines = Bytes::filled(own.len(), copy).ok()?;
        }
        let len = live.iter().map(Slots::len).sum();
        Some(Segment { basis, live: live.into(), len, members: members.into(), lines })
    }
}
