//! `.fvecs`: for each row, its length as a 32-bit integer and then its f32 values.

use std::io::{BufRead, BufReader, Read};

use anyhow::{Context, Result, ensure};

use super::batch::Batch;
use super::lines::{BLOCK_BYTES, LONGEST_LINE};
use super::source::Source;
use crate::vectors::Vectors;

/// Whether the bytes start with two rows of the same length. The format has no other mark.
pub fn repeats_its_dimension(head: &[u8]) -> bool {
    let (words, _) = head.as_chunks::<4>();
    let dim = words.first().map_or(0, |&first| u32::from_le_bytes(first) as usize);
    // `.ivecs` has the same layout, and its integers would be subnormal as floats.
    let is_float = |&word: &[u8; 4]| !f32::from_le_bytes(word).is_subnormal();
    dim > 0
        && words.get(dim.saturating_add(1)) == words.first()
        && words[1..=dim].iter().all(is_float)
}

pub fn read(source: Source) -> Result<Vectors> {
    let mut reader = BufReader::with_capacity(BLOCK_BYTES, source.into_reader());
    let (mut batch, mut bytes) = (Batch::default(), Vec::new());
    let mut row = 0;
    while !reader.fill_buf()?.is_empty() {
        let mut read_row = || {
            const CUT_OFF: &str = "the file ends inside the row";
            let mut len = [0; 4];
            reader.read_exact(&mut len).context(CUT_OFF)?;
            let len = u32::from_le_bytes(len) as usize;
            batch.check_len(len)?;
            ensure!(
                len <= LONGEST_LINE / 4,
                "{len} values are over the limit of {} MiB",
                LONGEST_LINE >> 20
            );
            bytes.clear();
            ensure!(
                reader.by_ref().take(4 * len as u64).read_to_end(&mut bytes)? == 4 * len,
                CUT_OFF
            );
            batch.push_bytes(&bytes)
        };
        read_row().with_context(|| format!("row {row}"))?;
        row += 1;
    }
    batch.into_vectors()
}
