//! Writes a safetensors file whose tensors start on cache lines and have checksums.
//!
//! Tensors named `padding.*` fill the gaps. The last tensor, `checksums`, has the CRC-32 of the
//! header, including its length, and then that of each other tensor in the order of the file.

use std::collections::BTreeMap;
use std::io::Write;

use crc32fast::Hasher;
use safetensors::Dtype;
use safetensors::tensor::TensorInfo;
use serde_json::json;

use super::{ALIGNMENT, MAX_HEADER, PREFIX};
use crate::exec::Tracker;
use crate::{Context, Error};

/// The bytes that are gathered for one write. They stay in the L2 cache for their checksum and the
/// copy, and Linux takes whole, aligned blocks a fifth faster than others.
const BLOCK: usize = 512 << 10;

/// A tensor to write.
pub struct Tensor<'a> {
    name: String,
    dtype: Dtype,
    shape: Vec<usize>,
    /// Its bytes, end to end.
    pieces: Box<dyn Iterator<Item = &'a [u8]> + 'a>,
}

impl<'a> Tensor<'a> {
    pub fn new(
        name: &str,
        dtype: Dtype,
        shape: &[usize],
        pieces: impl IntoIterator<Item = &'a [u8]> + 'a,
    ) -> Self {
        let pieces = Box::new(pieces.into_iter());
        Self { name: name.to_owned(), dtype, shape: shape.to_vec(), pieces }
    }

    fn size(&self) -> usize {
        self.shape.iter().product::<usize>() * (self.dtype.bitsize() / 8)
    }

    /// Appends to `block`, which goes to `out` whenever it is full. Returns the checksum.
    fn write(
        self,
        block: &mut Vec<u8>,
        out: &mut dyn Write,
        tracker: &Tracker,
    ) -> Result<u32, Error> {
        let (mut hasher, mut start) = (Hasher::new(), block.len());
        for mut piece in self.pieces {
            while let Some(part) = piece.split_off(..BLOCK - block.len()) {
                block.extend_from_slice(part);
                hasher.update(&block[start..]);
                tracker.advance(block.len() - start)?;
                out.write_all(block)?;
                block.clear();
                start = 0;
            }
            block.extend_from_slice(piece);
        }
        hasher.update(&block[start..]);
        tracker.advance(block.len() - start).map(|()| hasher.finalize())
    }
}

/// Writes a whole file. Progress counts bytes.
pub fn write(
    out: &mut dyn Write,
    metadata: &BTreeMap<&str, String>,
    tensors: Vec<Tensor>,
    context: Context,
) -> Result<(), Error> {
    let mut padded = Vec::new();
    for tensor in tensors {
        let name = format!("padding.{}", tensor.name);
        let gap = &[0; ALIGNMENT][..tensor.size().wrapping_neg() % ALIGNMENT];
        padded.push(tensor);
        padded
            .extend((!gap.is_empty()).then(|| Tensor::new(&name, Dtype::U8, &[gap.len()], [gap])));
    }
    let checksums = Tensor::new("checksums", Dtype::U32, &[padded.len() + 1], []);
    let header = header(metadata, padded.iter().chain([&checksums]));
    if header.len() > MAX_HEADER {
        let (name, expected) = ("the size of the metadata", "below 100 MB");
        return Err(Error::InvalidOption { name, value: header.len() as f64, expected });
    }

    let tracker = context.tracker(header.len() + padded.iter().map(Tensor::size).sum::<usize>());
    let (header, mut block) = (Tensor::new("", Dtype::U8, &[], [&header[..]]), Vec::new());
    let mut checksums = header.write(&mut block, out, &tracker)?.to_le_bytes().to_vec();
    for tensor in padded {
        checksums.extend(tensor.write(&mut block, out, &tracker)?.to_le_bytes());
    }
    Ok(out.write_all(&[block, checksums].concat())?)
}

fn header<'t, 'a: 't>(
    metadata: &BTreeMap<&str, String>,
    tensors: impl Iterator<Item = &'t Tensor<'a>>,
) -> Vec<u8> {
    let (mut header, mut end) = (json!({ "__metadata__": metadata }), 0);
    for tensor in tensors {
        let data_offsets = (end, end + tensor.size());
        header[&tensor.name] =
            json!(TensorInfo { dtype: tensor.dtype, shape: tensor.shape.clone(), data_offsets });
        end = data_offsets.1;
    }
    let mut text = header.to_string().into_bytes();
    text.resize((PREFIX + text.len()).next_multiple_of(ALIGNMENT) - PREFIX, b' ');
    [&(text.len() as u64).to_le_bytes(), &text[..]].concat()
}
