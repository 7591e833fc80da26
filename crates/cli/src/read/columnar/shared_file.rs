//! A file that several threads read at once, each from its own offset.

use std::fs::File;
use std::io::{self, BufReader, Read};
use std::sync::Arc;

use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};

/// A memory map would serve too, but its pages would double the memory that the process holds.
#[derive(Clone)]
pub struct SharedFile {
    file: Arc<File>,
    len: u64,
    offset: u64,
}

impl SharedFile {
    pub fn new(file: File) -> io::Result<Self> {
        Ok(Self { len: file.metadata()?.len(), file: Arc::new(file), offset: 0 })
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.offset)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.offset)?;
        self.offset += len as u64;
        Ok(len)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, offset: u64) -> parquet::errors::Result<Self::T> {
        Ok(BufReader::new(Self { offset, ..self.clone() }))
    }

    fn get_bytes(&self, offset: u64, len: usize) -> parquet::errors::Result<Bytes> {
        if len as u64 > self.len.saturating_sub(offset) {
            return Err(io::Error::from(io::ErrorKind::UnexpectedEof).into());
        }
        let mut bytes = vec![0; len];
        Self { offset, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
