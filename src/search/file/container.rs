//! Reads the header and the tensors that [`writer`](super::writer) wrote, and checks them.

use std::str::FromStr;

use safetensors::Dtype;
use safetensors::tensor::Metadata;

use super::bytes::{Bytes, Source};
use super::{MAX_HEADER, PREFIX, invalid};
use crate::exec::Tracker;
use crate::{Context, Error};

/// A safetensors file.
pub struct Container {
    pub header: Metadata,
    header_checksum: u32,
    /// With their names, in the order of the file.
    tensors: Vec<(String, Bytes)>,
}

/// A tensor, and the checksum that it was saved with.
pub type Unverified = (Bytes, u32);

impl Container {
    /// Reads the header alone.
    pub fn open(source: &mut Source, context: Context) -> Result<Self, Error> {
        let malformed =
            |cause: &str| invalid(format!("it is cut off, damaged or of another format ({cause})"));
        let prefix = source.take(PREFIX, context)?;
        let len = bytemuck::pod_read_unaligned::<u64>(prefix.as_slice());
        if len > MAX_HEADER as u64 {
            return Err(malformed("its header is too long"));
        }
        let text = [prefix.as_slice(), source.take(len as usize, context)?.as_slice()].concat();
        let header: Metadata = serde_json::from_slice(&text[PREFIX..])
            .map_err(|error| malformed(&error.to_string()))?;
        if source.len().is_some_and(|rest| rest != header.data_len() as u64) {
            return Err(malformed("its length is not what its header says"));
        }
        Ok(Self { header, header_checksum: crc32fast::hash(&text), tensors: Vec::new() })
    }

    /// Reads the tensors, and returns the number of their bytes that have checksums.
    pub fn read_tensors(&mut self, source: &mut Source, context: Context) -> Result<usize, Error> {
        for name in self.header.offset_keys() {
            let (start, end) = self.header.info(&name).expect("it is a key").data_offsets;
            self.tensors.push((name, source.take(end - start, context)?.aligned(context)?));
        }
        Ok(self.checked_tensors().map(|(_, bytes)| bytes.len()).sum())
    }

    /// A value of the header's metadata, or an empty text.
    pub fn text(&self, key: &str) -> &str {
        self.header.metadata().as_ref().and_then(|all| all.get(key)).map_or("", String::as_str)
    }

    pub fn parse<T: FromStr>(&self, key: &str) -> Result<T, Error> {
        let text = self.text(key);
        text.parse().map_err(|_| invalid(format!("its {key} is {text:?}, which is not valid")))
    }

    /// The tensor `name`, which must be of `dtype`.
    pub fn tensor(&self, name: &str, dtype: Dtype) -> Result<&Bytes, Error> {
        let has_type = self.header.info(name).is_some_and(|info| info.dtype == dtype);
        let tensor = self.tensors.iter().find(|(its_name, _)| has_type && its_name == name);
        Ok(&tensor.ok_or_else(|| invalid(format!("it has no {dtype} tensor {name:?}")))?.1)
    }

    /// Compares the checksums of the header and of all tensors but `skipped`, which it returns. The
    /// tracker advances by the bytes of the tensors.
    pub fn verify(
        &self,
        skipped: Option<&str>,
        context: Context,
        tracker: &Tracker,
    ) -> Result<Option<Unverified>, Error> {
        let damaged =
            |name: &str| invalid(format!("it is damaged: the checksum of its {name} is wrong"));
        let checksums: &[u32] = self.tensor("checksums", Dtype::U32)?.as_ref();
        if checksums.len() != 1 + self.checked_tensors().count() {
            return Err(invalid("it is damaged: the tensors and their checksums differ in number"));
        }
        if checksums[0] != self.header_checksum {
            return Err(damaged("header"));
        }
        let mut unverified = None;
        for ((name, bytes), &checksum) in self.checked_tensors().zip(&checksums[1..]) {
            if Some(name.as_str()) == skipped {
                tracker.advance(bytes.len())?;
                unverified = Some((bytes.clone(), checksum));
            } else if bytes.checksum(context, tracker)? != checksum {
                return Err(damaged(name));
            }
        }
        Ok(unverified)
    }

    fn checked_tensors(&self) -> impl Iterator<Item = &(String, Bytes)> {
        self.tensors.iter().filter(|(name, _)| name != "checksums")
    }
}
