//! The bases and codes of a saved index, which save the time of making them again.
//!
//! A cache is used only by the encoder that its tag names, so its layout is free to change with
//! [`VERSION`]. It is a header of 32-bit words, padded to a cache line, and then each segment's codes.

use std::borrow::Cow;
use std::sync::Arc;

use bytemuck::cast_slice;

use super::Index;
use super::screening::{Axes, Basis, Codes};
use super::segment::Segment;
use super::storage::{Owner, StoredRows};
use super::upkeep::Rotation;
use crate::kernel::codes::{PANEL_ROWS, Shape};
use crate::{Element, Error};

/// Changes whenever the layout or the meaning of the codes does.
const VERSION: u32 = 1;
/// In place of the number of a basis.
const NO_BASIS: u32 = u32::MAX;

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
        let mut header = vec![bases.len() as u32];
        for Basis { centre, axes, typical_norm, relative_step, .. } in bases.iter().map(|b| &***b) {
            let distortion = axes.as_ref().map_or(0.0, |axes| axes.distortion);
            header.extend([*typical_norm, *relative_step, distortion].map(f32::to_bits));
            header.extend_from_slice(cast_slice(centre));
            header.extend_from_slice(axes.as_ref().map_or(&[], |axes| cast_slice(&axes.values)));
        }
        let Rotation { basis, leading_variance, changes, unmigrated } = &self.rotation;
        header.extend([number_of(basis.as_ref()), leading_variance.to_bits()]);
        header.extend([u32::try_from(*changes).unwrap_or(u32::MAX), unmigrated.is_some().into()]);
        header.push(self.segments.len() as u32);

        let mut pieces = vec![Cow::default()];
        for segment in self.segments.iter() {
            let live = segment.live.len();
            header.extend([live as u32, number_of(segment.basis())]);
            let Some(codes) = segment.codes() else { continue };
            let panels = codes.panels();
            let is_dense =
                live == segment.rows().len() && panels.shape == Shape::new(live, self.dim());
            pieces.push(if is_dense {
                Cow::Borrowed(cast_slice(panels.lines))
            } else {
                let mut lines = Vec::new();
                Cow::Owned(
                    cast_slice(codes.gather(&segment.live.to_vec(), &mut lines)?.lines).to_vec(),
                )
            });
        }
        header.resize(header.len().next_multiple_of(PANEL_ROWS), 0);
        pieces[0] = Cow::Owned(cast_slice(&header).to_vec());
        Ok(Some((tag, pieces)))
    }

    /// The segments of the external rows, at `positions`, unless the cache does not fit them.
    pub(super) fn read_cache(
        &self,
        tag: &str,
        bytes: &Owner<u8>,
        positions: &[usize],
    ) -> Option<(Vec<Segment<T>>, Rotation)> {
        self.cache_tag().filter(|own| own == tag)?;
        let all: &[u32] = bytemuck::try_cast_slice(bytes.values()).ok()?;
        let mut words = Words(all);
        let bases = (0..words.next()?).map(|_| read_basis(&mut words, self.dim()).map(Arc::new));
        let bases: Vec<_> = bases.collect::<Option<_>>()?;
        let basis = |number: u32| match number {
            NO_BASIS => Some(None),
            _ => bases.get(number as usize).cloned().map(Some),
        };
        let rotation = Rotation {
            basis: basis(words.next()?)?,
            leading_variance: f32::from_bits(words.next()?),
            changes: words.next()? as usize,
            unmigrated: (words.next()? != 0).then_some(0),
        };
        let count = words.next()? as usize;
        let table = words.take(count.checked_mul(2)?)?.as_chunks().0;

        let mut start = 4 * (all.len() - words.0.len()).next_multiple_of(PANEL_ROWS);
        let (mut segments, mut first) = (Vec::new(), 0);
        for &[rows, number] in table {
            let rows = Some(rows as usize).filter(|n| (1..=self.layout.capacity()).contains(n))?;
            let mut codes = None;
            if let Some(basis) = basis(number)? {
                let (saved, end) = Codes::saved(basis, rows, bytes, start)?;
                (codes, start) = (Some(saved), end);
            }
            let positions = positions.get(first..first + rows)?.iter().copied().collect();
            segments
                .push(Segment::new(StoredRows::external(positions, first..first + rows), codes));
            first += rows;
        }
        (first == positions.len()).then_some((segments, rotation))
    }

    fn cache_tag(&self) -> Option<String> {
        let bits = if self.layout.encoder()?.kernels.has_short_sums() { 16 } else { 32 };
        Some(format!("codes {VERSION} for {}, {bits}-bit sums", self.metric()))
    }
}

fn read_basis(words: &mut Words, dim: usize) -> Option<Basis> {
    let [typical_norm, relative_step, distortion] = words.floats(3)?.try_into().ok()?;
    let centre = words.floats(dim)?.to_vec();
    let mut axes = None;
    if distortion > 0.0 {
        axes = Some(Axes { values: words.floats(dim.checked_mul(dim)?)?.to_vec(), distortion });
    }
    Some(Basis::new(centre, axes, typical_norm, relative_step))
}

/// The unread part of a header.
struct Words<'a>(&'a [u32]);

impl<'a> Words<'a> {
    fn take(&mut self, count: usize) -> Option<&'a [u32]> {
        self.0.split_off(..count)
    }

    fn next(&mut self) -> Option<u32> {
        self.0.split_off_first().copied()
    }

    fn floats(&mut self, count: usize) -> Option<&'a [f32]> {
        self.take(count).map(cast_slice)
    }
}
