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

/// The bytes that are gathered for one write. They stay in the L2 cache for their checksum and the copy.
const BLOCK: usize = 256 << 10;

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
        let pieces = Box::new(pieces.into_iter().flat_map(|piece| piece.chunks(BLOCK)));
        Self { name: name.to_owned(), dtype, shape: shape.to_vec(), pieces }
    }

    fn size(&self) -> usize {
        self.shape.iter().product::<usize>() * (self.dtype.bitsize() / 8)
    }

    /// Returns the checksum.
    fn write(self, out: &mut dyn Write, tracker: &Tracker) -> Result<u32, Error> {
        let (mut pieces, mut block, mut hasher) =
            (self.pieces.peekable(), Vec::new(), Hasher::new());
        while pieces.peek().is_some() {
            while let Some(piece) = pieces.next_if(|piece| block.len() + piece.len() <= BLOCK) {
                block.extend_from_slice(piece);
            }
            hasher.update(&block);
            out.write_all(&block)?;
            tracker.advance(block.drain(..).len())?;
        }
        Ok(hasher.finalize())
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
    out.write_all(&header)?;
    tracker.advance(header.len())?;
    let mut checksums = crc32fast::hash(&header).to_le_bytes().to_vec();
    for tensor in padded {
        checksums.extend(tensor.write(out, &tracker)?.to_le_bytes());
    }
    Ok(out.write_all(&checksums)?)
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
