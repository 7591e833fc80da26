//! `.fvecs`, `.ivecs` and `.bvecs`: for each row, its length as a 32-bit integer and then its values,
//! which are f32, i32 or u8.

use anyhow::{Context, Result, ensure};
use cosimd::memory;
use rayon::prelude::*;

use super::batch::{NOT_FINITE, all_finite, check_len};
use super::format::Format;
use super::source::{self, Source};
use crate::vectors::{Values, Vectors};

const LEN_BYTES: usize = size_of::<u32>();
const CUT_OFF: &str = "the file ends inside the row";

/// Whether the bytes start with two rows of f32 of the same length. The format has no other mark.
pub fn starts_as_fvecs(head: &[u8]) -> bool {
    let (words, _) = head.as_chunks::<4>();
    let dim = words.first().map_or(0, |&first| u32::from_le_bytes(first) as usize);
    // The integers of `.ivecs` would be subnormal as floats.
    let is_float = |&word: &[u8; 4]| !f32::from_le_bytes(word).is_subnormal();
    dim > 0
        && words.get(dim.saturating_add(1)) == words.first()
        && words[1..=dim].iter().all(is_float)
}

pub fn read(source: Source, format: Format) -> Result<Vectors> {
    let dim = split_row(source.head(), 0).context("row 0")?.0;
    let file = source::map(&source.into_file()?)?;
    let values = match format {
        Format::Bvecs => convert(&file, dim, |[value]| value.into()),
        Format::Ivecs => convert(&file, dim, |value| i32::from_le_bytes(value) as f32),
        _ if cfg!(target_endian = "big") => convert(&file, dim, f32::from_le_bytes),
        _ => {
            check(&file, dim, |values: &[[u8; 4]]| all_finite(bytemuck::cast_slice(values)))?;
            Ok(Values::Mapped { bytes: LEN_BYTES..file.len(), file, dim, stride: dim + 1 })
        }
    };
    values.map(Vectors::new)
}

fn convert<const N: usize>(
    file: &[u8],
    dim: usize,
    decode: impl Fn([u8; N]) -> f32 + Sync,
) -> Result<Values> {
    check(file, dim, |values| values.iter().all(|&value| decode(value).is_finite()))?;
    let rows = file.par_chunks(LEN_BYTES + dim * N);
    let mut values = memory::zeros(rows.len(), dim)?;
    rows.zip(values.par_chunks_mut(dim)).for_each(|(row, out)| {
        let row = row[LEN_BYTES..].as_chunks().0;
        out.iter_mut().zip(row).for_each(|(out, &value)| *out = decode(value));
    });
    Ok(Values::Owned { values, dim })
}

/// Refuses the first row that has not `dim` values of `N` bytes, or whose values are not finite.
fn check<const N: usize>(
    file: &[u8],
    dim: usize,
    are_finite: impl Fn(&[[u8; N]]) -> bool + Sync,
) -> Result<()> {
    let check_row = |bytes| {
        let values = split_row(bytes, dim)?.1.as_chunks().0;
        ensure!(values.len() == dim, CUT_OFF);
        ensure!(are_finite(values), NOT_FINITE);
        Ok(())
    };
    let rows = file.par_chunks(dim.saturating_mul(N).saturating_add(LEN_BYTES)).enumerate();
    let fault = rows.find_map_first(|(row, bytes)| Some((row, check_row(bytes).err()?)));
    fault.map_or(Ok(()), |(row, fault)| Err(fault.context(format!("row {row}"))))
}

/// The length at the start of a row, which must be `dim` unless that is 0, and what follows it.
fn split_row(bytes: &[u8], dim: usize) -> Result<(usize, &[u8])> {
    let (&len, values) = bytes.split_first_chunk().context(CUT_OFF)?;
    let len = u32::from_le_bytes(len) as usize;
    check_len(len, dim).map(|()| (len, values))
}
