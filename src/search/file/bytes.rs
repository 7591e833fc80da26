//! The bytes of a file that is being loaded, and where they come from.

use std::fs::File;
use std::io::{self, ErrorKind, Read};
#[cfg(unix)]
use std::ops::Range;
use std::sync::Arc;

use bytemuck::Pod;
use crc32fast::Hasher;

use super::{ALIGNMENT, invalid};
use crate::exec::Tracker;
pub(super) use crate::search::dense::Bytes;
use crate::search::dense::Owner;
use crate::{Context, Error};

/// The bytes that are read or checked between two reports of progress.
const CHUNK: usize = 4 << 20;

impl<T: Pod> From<Bytes> for Owner<T> {
    fn from(bytes: Bytes) -> Self {
        let heap_bytes = bytes.owner.heap_bytes;
        Self::new(Arc::new(bytes), heap_bytes)
    }
}

impl Bytes {
    /// All of `owner`, which counts as no memory of the index's own.
    pub fn new(owner: Arc<dyn AsRef<[u8]> + Send + Sync>) -> Self {
        Self { range: 0..(*owner).as_ref().len(), owner: Owner::new(owner, 0) }
    }

    pub fn len(&self) -> usize {
        self.range.len()
    }

    /// These bytes, or a copy if they do not start on a cache line.
    pub fn aligned(self, context: Context) -> Result<Self, Error> {
        if self.as_slice().as_ptr().addr().is_multiple_of(ALIGNMENT) {
            return Ok(self);
        }
        Source::Reader(&mut self.as_slice()).take(self.len(), context)
    }

    /// The CRC-32. The tracker advances by the bytes.
    pub fn checksum(&self, context: Context, tracker: &Tracker) -> Result<u32, Error> {
        // Ten bytes take about a nanosecond.
        let hashers =
            context.workers(self.len() / 10).map(self.as_slice().chunks(CHUNK), |chunk| {
                let mut hasher = Hasher::new();
                hasher.update(chunk);
                tracker.advance(chunk.len()).map(|()| hasher)
            })?;
        let mut whole = Hasher::new();
        hashers.iter().for_each(|hasher| whole.combine(hasher));
        Ok(whole.finalize())
    }
}

/// The part of a file that has not been taken yet.
pub enum Source<'a> {
    Memory(Bytes),
    /// A regular file, which threads can read in many places at once. Two load it a quarter faster.
    #[cfg(unix)]
    File(&'a File, Range<u64>),
    Reader(&'a mut dyn Read),
}

impl<'a> Source<'a> {
    pub fn of_file(file: &'a mut File) -> io::Result<Self> {
        #[cfg(unix)]
        if let Some(metadata) = Some(file.metadata()?).filter(|metadata| metadata.is_file()) {
            return Ok(Self::File(file, 0..metadata.len()));
        }
        Ok(Self::Reader(file))
    }

    /// The number of bytes, if it is known.
    pub fn len(&self) -> Option<u64> {
        match self {
            Self::Memory(bytes) => Some(bytes.len() as u64),
            #[cfg(unix)]
            Self::File(_, rest) => Some(rest.end - rest.start),
            Self::Reader(_) => None,
        }
    }

    /// The next `len` bytes. What has to be read gets memory of its own, so that an index keeps only
    /// the parts that it uses.
    pub fn take(&mut self, len: usize, context: Context) -> Result<Bytes, Error> {
        let cut_off = || invalid("it is cut off");
        if self.len().is_some_and(|rest| rest < len as u64) {
            return Err(cut_off());
        }
        let tracker = context.tracker(0);
        let finish_read = |result: io::Result<()>| match result {
            Err(error) if error.kind() == ErrorKind::UnexpectedEof => Err(cut_off()),
            result => result.map_err(Error::from).and_then(|()| tracker.check()),
        };
        match self {
            Self::Memory(rest) => {
                let range = rest.range.start..rest.range.start + len;
                rest.range.start = range.end;
                Ok(Bytes { range, ..rest.clone() })
            }
            #[cfg(unix)]
            Self::File(file, rest) => Bytes::filled(len, |bytes| {
                use std::os::unix::fs::FileExt;

                let chunks = bytes.chunks_mut(CHUNK).zip((rest.start..).step_by(CHUNK));
                rest.start += len as u64;
                // About four bytes take a nanosecond.
                let workers = context.workers(len / 4);
                workers.for_each(chunks, |(chunk, at)| finish_read(file.read_exact_at(chunk, at)))
            }),
            Self::Reader(reader) => Bytes::filled(len, |bytes| {
                bytes.chunks_mut(CHUNK).try_for_each(|chunk| finish_read(reader.read_exact(chunk)))
            }),
        }
    }
}
