//! Saving and loading an index.

mod atomic;
mod bytes;
mod container;
mod layout;
mod writer;

use std::fs::File;
use std::io::{Read, Write};
use std::path::Path;
use std::sync::Arc;

pub use self::atomic::AtomicFile;
use self::bytes::{Bytes, Source};
pub(super) use self::container::Unverified;
use crate::{AnyIndex, Context, Element, Error, Index, sparse};

/// Each tensor starts at a multiple of this many bytes.
const ALIGNMENT: usize = 64;
/// The bytes that hold the length of the header.
const PREFIX: usize = 8;
/// Readers of the format refuse a longer header.
const MAX_HEADER: usize = 100_000_000;

impl AnyIndex<'_> {
    /// Writes the rows, their positions and ids, and the metric to a safetensors file.
    ///
    /// It is written as an [`AtomicFile`], so a save that fails or is killed leaves the old file.
    /// An index that maps the old file keeps working.
    ///
    /// # Errors
    /// If the file cannot be written, or [`verify`](Self::verify) fails.
    ///
    /// ```
    /// use cosimd::{AnyIndex, Index, Rows};
    ///
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("drinks.safetensors");
    /// let mut index = Index::new(Rows::new(&[0.0, 1.0, 3.0, 4.0], 2)?)?.with_ids(["tea", "rum"])?;
    /// index.set_metadata("model 2");
    /// index.save(&path)?;
    ///
    /// let loaded = AnyIndex::load(&path)?;
    /// assert_eq!(loaded.search_ids(&[1.0, 0.0], 1)?, [("rum".into(), 0.6)]);
    /// assert_eq!(loaded.metadata(), "model 2");
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.save_with(path, Context::new())
    }

    /// [`save`](Self::save) in `context`. Progress counts bytes.
    pub fn save_with(&self, path: impl AsRef<Path>, context: Context) -> Result<(), Error> {
        let path = path.as_ref();
        with_path_in_error(path, || {
            let mut file = AtomicFile::create(path)?;
            layout::write(self, &mut file, context)?;
            Ok(file.commit()?)
        })
    }

    /// Writes the bytes of the file to `writer`, such as an upload to object storage, in blocks of
    /// under a megabyte. Then it flushes the writer.
    ///
    /// # Errors
    /// As [`save`](Self::save). A part of the file may have been written.
    ///
    /// ```
    /// use cosimd::{AnyIndex, Context, Index, Rows};
    ///
    /// let (index, mut bytes) = (Index::new(Rows::new(&[3.0, 4.0], 2)?)?.with_ids(["rum"])?, Vec::new());
    /// index.save_to(&mut bytes, Context::new())?;
    /// assert_eq!(AnyIndex::load_from(&bytes[..], Context::new())?.position("rum"), Some(0));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn save_to(&self, mut writer: impl Write, context: Context) -> Result<(), Error> {
        layout::write(self, &mut writer, context)?;
        Ok(writer.flush()?)
    }

    /// Makes the check that [`from_mapped`](Self::from_mapped) leaves out, of the rows in its file.
    /// Any other index passes at once. Saving does this first, so damage never gets a new checksum.
    ///
    /// # Errors
    /// If those rows differ from the ones that were saved.
    ///
    /// ```
    /// use cosimd::{AnyIndex, Context, Index, Rows};
    ///
    /// let mut bytes = Vec::new();
    /// AnyIndex::from(Index::new(Rows::new(&[3.0, 4.0], 2)?)?).save_to(&mut bytes, Context::new())?;
    /// AnyIndex::from_mapped(bytes, Context::new())?.verify(Context::new())?;
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn verify(&self, context: Context) -> Result<(), Error> {
        let Some((rows, saved)) = &self.unverified else { return Ok(()) };
        let checksum = rows.checksum(context, &context.tracker(rows.len()))?;
        if checksum == *saved { Ok(()) } else { Err(Error::DamagedRows) }
    }

    /// The text from [`set_metadata`](Self::set_metadata), or an empty one.
    pub fn metadata(&self) -> &str {
        &self.metadata
    }

    /// Sets a text of your own that is saved with the index, such as the name of the embedding model.
    pub fn set_metadata(&mut self, metadata: &str) {
        self.metadata = metadata.into();
    }
}

impl AnyIndex<'static> {
    /// Reads a file that [`save`](Self::save) wrote, on any machine and with this or any earlier release.
    ///
    /// # Errors
    /// If the file cannot be read, is cut off or damaged, or has a newer format.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        Self::load_with(path, Context::new())
    }

    /// [`load`](Self::load) in `context`. Progress counts the bytes that have been checked.
    pub fn load_with(path: impl AsRef<Path>, context: Context) -> Result<Self, Error> {
        with_path_in_error(path.as_ref(), || {
            layout::read(Source::of_file(&mut File::open(&path)?)?, None, context)
        })
    }

    /// [`load`](Self::load) from `reader`, which is read up to the end of the index and no further.
    /// Dense rows are read straight to where they stay. See [`save_to`](Self::save_to).
    pub fn load_from(mut reader: impl Read, context: Context) -> Result<Self, Error> {
        layout::read(Source::Reader(&mut reader), None, context)
    }

    /// [`load`](Self::load) from the bytes of a file. Dense rows are used where they lie if the
    /// bytes start at a multiple of 64, and are otherwise copied.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("index.safetensors");
    /// cosimd::Index::new(cosimd::Rows::new(&[3.0, 4.0], 2)?)?.save(&path)?;
    /// let index = cosimd::AnyIndex::from_bytes(std::fs::read(&path)?, cosimd::Context::new())?;
    /// assert_eq!(index.len(), 1);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn from_bytes(
        bytes: impl AsRef<[u8]> + Send + Sync + 'static,
        context: Context,
    ) -> Result<Self, Error> {
        layout::read(Source::Memory(Bytes::new(Arc::new(bytes))), None, context)
    }

    /// [`from_bytes`](Self::from_bytes) for a memory map: it does not compare dense rows with their
    /// checksum, so as not to read them. The index can be changed, and never writes to the map.
    ///
    /// ```
    /// # let folder = tempfile::tempdir()?;
    /// # let path = folder.path().join("index.safetensors");
    /// # cosimd::Index::new(cosimd::Rows::new(&[3.0, 4.0], 2)?)?.save(&path)?;
    /// // SAFETY: nothing writes to the file. A save replaces it with a new one.
    /// let map = unsafe { memmap2::Mmap::map(&std::fs::File::open(&path)?)? };
    /// let index = cosimd::AnyIndex::from_mapped(map, cosimd::Context::new())?;
    /// assert_eq!(index.search(&[1.0, 0.0], 1)?[0].score, 0.6);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn from_mapped(
        map: impl AsRef<[u8]> + Send + Sync + 'static,
        context: Context,
    ) -> Result<Self, Error> {
        layout::read(Source::Memory(Bytes::new(Arc::new(map))), Some("rows"), context)
    }
}

impl<T: Element> Index<'_, T> {
    /// As [`AnyIndex::save`]. [`AnyIndex::load`] reads the file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        AnyIndex::from(self.clone()).save(path)
    }
}

impl sparse::Index<'_> {
    /// As [`AnyIndex::save`]. [`AnyIndex::load`] reads the file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        AnyIndex::from(self.clone()).save(path)
    }
}

/// Runs `work`, and puts `path` in the message of an I/O error.
fn with_path_in_error<R>(path: &Path, work: impl FnOnce() -> Result<R, Error>) -> Result<R, Error> {
    work().map_err(|error| match error {
        Error::Io { kind, code, message } => {
            Error::Io { kind, code, message: format!("{}: {message}", path.display()) }
        }
        error => error,
    })
}

fn invalid(reason: impl Into<String>) -> Error {
    Error::InvalidFile { reason: reason.into() }
}
