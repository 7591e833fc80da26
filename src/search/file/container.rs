//! A safetensors file whose tensors start on cache lines and have checksums.
//!
//! Tensors named `padding.*` fill the gaps. The last tensor, `checksums`, has the CRC-32 of the
//! header, including its length, and then that of each other tensor in the order of the file.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::io::Write;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use crc32fast::Hasher;
use safetensors::tensor::{Metadata, TensorInfo};
use safetensors::{Dtype, SafeTensors};
use serde_json::json;

use crate::exec::Tracker;
use crate::{Context, Error, memory};

pub const ALIGNMENT: usize = 64;
/// The bytes that hold the length of the header.
const PREFIX: usize = 8;
/// Readers of the format refuse a longer header.
const MAX_HEADER: usize = 100_000_000;
/// The bytes that are read, written or checked between two reports of progress.
pub const CHUNK: usize = 4 << 20;
/// The bytes that are gathered for one write. They stay in the L2 cache for their checksum and the copy.
const WRITE_BUFFER: usize = 256 << 10;

/// A tensor to write.
pub struct Tensor<'a> {
    pub name: String,
    pub dtype: Dtype,
    pub shape: Vec<usize>,
    /// Its bytes, end to end.
    pub pieces: Box<dyn Iterator<Item = Cow<'a, [u8]>> + 'a>,
}

impl<'a> Tensor<'a> {
    pub fn new<P: Into<Cow<'a, [u8]>> + 'a>(
        name: &str,
        dtype: Dtype,
        shape: &[usize],
        pieces: impl IntoIterator<Item = P> + 'a,
    ) -> Self {
        let pieces = Box::new(pieces.into_iter().map(P::into));
        Self { name: name.to_owned(), dtype, shape: shape.to_vec(), pieces }
    }

    fn size(&self) -> usize {
        self.shape.iter().product::<usize>() * (self.dtype.bitsize() / 8)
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
        let (name, gap) =
            (format!("padding.{}", tensor.name), tensor.size().wrapping_neg() % ALIGNMENT);
        padded.push(tensor);
        padded.extend((gap > 0).then(|| Tensor::new(&name, Dtype::U8, &[gap], [vec![0; gap]])));
    }
    let checksums = Tensor::new::<&[u8]>("checksums", Dtype::U32, &[padded.len() + 1], []);
    let header = header(metadata, padded.iter().chain([&checksums]));
    if header.len() > MAX_HEADER {
        let (name, expected) = ("the size of the metadata", "below 100 MB");
        return Err(Error::InvalidOption { name, value: header.len() as f64, expected });
    }

    let tracker = context.tracker(header.len() + padded.iter().map(Tensor::size).sum::<usize>());
    let header = Tensor::new("", Dtype::U8, &[header.len()], [header]);
    let (mut checksums, mut buffer) = (Vec::new(), memory::with_capacity(WRITE_BUFFER)?);
    for tensor in [header].into_iter().chain(padded) {
        let mut hasher = Hasher::new();
        let mut flush = |buffer: &mut Vec<u8>| {
            hasher.update(buffer);
            out.write_all(buffer)?;
            tracker.advance(buffer.drain(..).len())
        };
        for piece in tensor.pieces {
            for chunk in piece.chunks(WRITE_BUFFER) {
                if buffer.len() + chunk.len() > WRITE_BUFFER {
                    flush(&mut buffer)?;
                }
                buffer.extend_from_slice(chunk);
            }
        }
        flush(&mut buffer)?;
        checksums.extend(hasher.finalize().to_le_bytes());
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

/// Values of type `T` within bytes that someone else owns.
pub struct Shared<T> {
    owner: Arc<dyn AsRef<[u8]> + Send + Sync>,
    /// Aligned for `T`, and a whole number of them.
    range: Range<usize>,
    element: PhantomData<T>,
}

impl<T: Pod> AsRef<[T]> for Shared<T> {
    fn as_ref(&self) -> &[T] {
        bytemuck::cast_slice(&(*self.owner).as_ref()[self.range.clone()])
    }
}

impl Shared<u8> {
    /// `len` bytes that start on a cache line, written by `fill`.
    pub fn filled(
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        let mut bytes: Vec<u8> = memory::zeros(len.saturating_add(ALIGNMENT), 1)?;
        let start = bytes.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        fill(&mut bytes[start..start + len])?;
        Ok(Self { owner: Arc::new(bytes), range: start..start + len, element: PhantomData })
    }

    /// The bytes of `owner`, copied only if they do not start on a cache line.
    pub fn aligned(owner: Arc<dyn AsRef<[u8]> + Send + Sync>) -> Result<Self, Error> {
        let bytes = (*owner).as_ref();
        if bytes.as_ptr().addr().is_multiple_of(ALIGNMENT) {
            return Ok(Self { range: 0..bytes.len(), owner, element: PhantomData });
        }
        Self::filled(bytes.len(), |copy| {
            copy.copy_from_slice(bytes);
            Ok(())
        })
    }
}

/// A file whose header has been read, and agrees with its length.
pub struct Container {
    bytes: Shared<u8>,
    header: Metadata,
    data_start: usize,
}

impl Container {
    pub fn new(bytes: Shared<u8>) -> Result<Self, Error> {
        let (len, header) = SafeTensors::read_metadata(bytes.as_ref()).map_err(|error| {
            invalid(format!("it is cut off, damaged or of another format ({error})"))
        })?;
        Ok(Self { bytes, header, data_start: PREFIX + len })
    }

    pub fn metadata(&self, key: &str) -> Option<&str> {
        self.header.metadata().as_ref()?.get(key).map(String::as_str)
    }

    pub fn info(&self, name: &str) -> Option<&TensorInfo> {
        self.header.info(name)
    }

    /// The tensor `name`, which must be of `dtype`, the type that `T` stands for.
    pub fn tensor<T: Pod>(&self, name: &str, dtype: Dtype) -> Result<Shared<T>, Error> {
        let info = self.info(name).filter(|info| info.dtype == dtype);
        let info = info.ok_or_else(|| invalid(format!("it has no {dtype} tensor {name:?}")))?;
        let Range { start, end } = self.range(info)?;
        if !start.is_multiple_of(ALIGNMENT) {
            return Err(invalid(format!("the tensor {name:?} is not aligned")));
        }
        let first = self.bytes.range.start;
        Ok(Shared {
            owner: self.bytes.owner.clone(),
            range: first + start..first + end,
            element: PhantomData,
        })
    }

    /// Compares the checksums of the header and of all tensors but `skipped`. The tracker
    /// advances by their bytes.
    pub fn verify(
        &self,
        skipped: Option<&str>,
        context: Context,
        tracker: &Tracker,
    ) -> Result<(), Error> {
        let (bytes, checksums) =
            (self.bytes.as_ref(), self.tensor::<u32>("checksums", Dtype::U32)?);
        let mut parts = Vec::new();
        for (name, info) in
            self.header.tensors().into_iter().filter(|(name, _)| name != "checksums")
        {
            parts.push((name, self.range(info)?));
        }
        // Empty tensors may come in any order, as their checksums are equal.
        parts.sort_by_key(|(_, range)| (range.start, range.end));
        parts.insert(0, ("header".to_owned(), 0..self.data_start));
        if parts.len() != checksums.as_ref().len() {
            return Err(invalid("it is damaged: the tensors and their checksums differ in number"));
        }

        for ((name, range), &expected) in parts.iter().zip(checksums.as_ref()) {
            if Some(name.as_str()) == skipped {
                tracker.advance(range.len())?;
                continue;
            }
            // Ten bytes take about a nanosecond.
            let hashers = context.workers(range.len() / 10).map(
                bytes[range.clone()].chunks(CHUNK),
                |chunk| {
                    let mut hasher = Hasher::new();
                    hasher.update(chunk);
                    tracker.advance(chunk.len()).map(|()| hasher)
                },
            )?;
            let mut whole = Hasher::new();
            hashers.iter().for_each(|hasher| whole.combine(hasher));
            if whole.finalize() != expected {
                return Err(invalid(format!("it is damaged: the checksum of its {name} is wrong")));
            }
        }
        tracker.advance(checksums.range.len())
    }

    /// Where a tensor lies in the file.
    fn range(&self, info: &TensorInfo) -> Result<Range<usize>, Error> {
        let (start, end) = info.data_offsets;
        if end > self.bytes.range.len() - self.data_start {
            return Err(invalid("it is damaged: a tensor reaches past its end"));
        }
        Ok(self.data_start + start..self.data_start + end)
    }
}

pub fn invalid(reason: impl Into<String>) -> Error {
    Error::InvalidFile { reason: reason.into() }
}
