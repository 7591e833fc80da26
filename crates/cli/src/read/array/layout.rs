//! An array of binary numbers in a file, and turning it into rows of f32.

use std::io::Read;
use std::ops::Range;

use anyhow::{Context, Result, bail, ensure};
use cosimd::memory;
use half::{bf16, f16};
use memmap2::Mmap;
use rayon::prelude::*;

use crate::read::batch::{NOT_FINITE, all_finite};
use crate::read::source::{self, Source};
use crate::vectors::{Values, Vectors};

/// Enough rows that a column-major file is read in whole cache lines.
const ROWS_PER_TASK: usize = 64;

#[derive(Clone, Copy, PartialEq)]
pub enum Kind {
    Float,
    BrainFloat,
    Signed,
    Unsigned,
}

/// Where and how an array lies in its file.
pub struct Layout {
    pub bytes: Range<usize>,
    pub shape: Vec<usize>,
    pub kind: Kind,
    pub element_bytes: usize,
    pub big_endian: bool,
    pub column_major: bool,
}

impl Layout {
    /// The number of rows, and their length.
    pub fn rows(&self) -> Result<(usize, usize)> {
        match self.shape[..] {
            [0] | [_, 0] => bail!("the rows have no values"),
            [dim] => Ok((1, dim)),
            [rows, dim] => Ok((rows, dim)),
            _ => bail!("the shape is {:?}, but vectors need one or two dimensions", self.shape),
        }
    }

    /// The size that the header promises, if any file could have it.
    fn promised_bytes(&self) -> Option<usize> {
        self.shape.iter().try_fold(self.element_bytes, |size, &len| size.checked_mul(len))
    }

    /// Reads a file that is a header and then one array. `header` need not say where that lies.
    pub fn read_source(
        source: Source,
        header: impl FnOnce(&mut dyn Read) -> Result<Self>,
    ) -> Result<Vectors> {
        let Some(file) = source.file().map(source::map).transpose()? else {
            let mut stream = source.into_reader();
            return header(&mut stream)?.read_stream(stream);
        };
        let mut data = &file[..];
        let layout = header(&mut data)?;
        Self { bytes: file.len() - data.len()..file.len(), ..layout }.read(file)
    }

    /// Reads an array that is the rest of the stream, and unpacks no more than the header promises.
    pub fn read_stream(self, mut stream: impl Read) -> Result<Vectors> {
        let (rows, dim) = self.rows()?;
        let promise = || format!("the header promises {rows} rows of {dim} values");
        let size = self.promised_bytes().with_context(|| promise() + ", which no file can hold")?;
        let file = source::map(&source::spool(stream.by_ref().take(size as u64))?)?;
        ensure!(stream.read(&mut [0])? == 0, "{}, but more bytes follow them", promise());
        Self { bytes: 0..file.len(), ..self }.read(file)
    }

    pub fn read(self, file: Mmap) -> Result<Vectors> {
        let (rows, dim) = self.rows()?;
        let bytes = file.get(self.bytes.clone()).context("the file is cut short")?;
        ensure!(
            self.promised_bytes() == Some(bytes.len()),
            "the header promises {rows} rows of {dim} {}-byte values, but {} bytes follow it",
            self.element_bytes,
            bytes.len()
        );
        if let Some(values) = self.in_place(bytes) {
            check_finite(values, dim)?;
            return Ok(Vectors::new(Values::Mapped { file, bytes: self.bytes, dim, stride: dim }));
        }
        let (values, is_rescaled) = match (self.kind, self.element_bytes) {
            (Kind::Float, 8) => self.narrow(bytes, dim)?,
            _ => (self.convert(bytes, dim)?, false),
        };
        if matches!(self.kind, Kind::Float | Kind::BrainFloat) {
            check_finite(&values, dim)?;
        }
        Ok(Vectors { is_rescaled, ..Vectors::new(Values::Owned { values, dim }) })
    }

    fn convert(&self, bytes: &[u8], dim: usize) -> Result<Vec<f32>> {
        match (self.kind, self.element_bytes) {
            (Kind::Float, 2) => {
                self.decode(bytes, dim, |value| f16::from_le_bytes(value).to_f32_const())
            }
            (Kind::Float, 4) => self.decode(bytes, dim, f32::from_le_bytes),
            (Kind::BrainFloat, 2) => {
                self.decode(bytes, dim, |value| bf16::from_le_bytes(value).into())
            }
            (Kind::Signed, 1) => self.decode(bytes, dim, |value| i8::from_le_bytes(value).into()),
            (Kind::Signed, 2) => self.decode(bytes, dim, |value| i16::from_le_bytes(value).into()),
            (Kind::Signed, 4) => self.decode(bytes, dim, |value| i32::from_le_bytes(value) as f32),
            (Kind::Signed, 8) => self.decode(bytes, dim, |value| i64::from_le_bytes(value) as f32),
            (Kind::Unsigned, 1) => self.decode(bytes, dim, |[value]| value.into()),
            (Kind::Unsigned, 2) => {
                self.decode(bytes, dim, |value| u16::from_le_bytes(value).into())
            }
            (Kind::Unsigned, 4) => {
                self.decode(bytes, dim, |value| u32::from_le_bytes(value) as f32)
            }
            (Kind::Unsigned, 8) => {
                self.decode(bytes, dim, |value| u64::from_le_bytes(value) as f32)
            }
            (_, size) => {
                bail!("cosimd does not read {size}-byte numbers; save the array as float32")
            }
        }
    }

    /// The elements, if they are floats of type `T` that can be used where they lie.
    fn in_place<'a, T: bytemuck::Pod>(&self, bytes: &'a [u8]) -> Option<&'a [T]> {
        let is_plain = (self.kind, self.element_bytes, self.column_major)
            == (Kind::Float, size_of::<T>(), false)
            && self.big_endian == cfg!(target_endian = "big");
        bytemuck::try_cast_slice(bytes).ok().filter(|_| is_plain)
    }

    /// Row-major f32 values, given how to read a little-endian element.
    fn decode<const N: usize>(
        &self,
        bytes: &[u8],
        dim: usize,
        read: impl Fn([u8; N]) -> f32 + Sync,
    ) -> Result<Vec<f32>> {
        let mut values = memory::zeros(bytes.len() / N, 1)?;
        let tasks = values.par_chunks_mut(dim.saturating_mul(ROWS_PER_TASK)).enumerate();
        tasks.for_each(|(task, out)| self.copy_rows(bytes, dim, task * ROWS_PER_TASK, &read, out));
        Ok(values)
    }

    /// The same for f64 elements, and whether any row had to be scaled.
    fn narrow(&self, bytes: &[u8], dim: usize) -> Result<(Vec<f32>, bool)> {
        let mut values = memory::zeros(bytes.len() / 8, 1)?;
        let in_place = self.in_place::<f64>(bytes);
        let tasks = values.par_chunks_mut(dim.saturating_mul(ROWS_PER_TASK)).enumerate();
        let rescaled = tasks.map_init(Vec::new, |copy, (task, out)| {
            let first_row = task * ROWS_PER_TASK;
            let rows = in_place.map_or_else(
                || {
                    copy.resize(out.len(), 0.0);
                    self.copy_rows(bytes, dim, first_row, f64::from_le_bytes, copy);
                    &copy[..]
                },
                |all| &all[first_row * dim..],
            );
            (rows.chunks(dim).zip(out.chunks_mut(dim)))
                .fold(false, |any, (row, out)| any | (cosimd::narrow(row, out) != 1.0))
        });
        let is_rescaled = rescaled.reduce(|| false, |a, b| a | b);
        Ok((values, is_rescaled))
    }

    /// Fills `out` with whole rows, from `first_row` on.
    fn copy_rows<const N: usize, T>(
        &self,
        bytes: &[u8],
        dim: usize,
        first_row: usize,
        read: impl Fn([u8; N]) -> T,
        out: &mut [T],
    ) {
        let elements = bytes.as_chunks().0;
        let copy = |(out, &(mut element)): (&mut T, &[u8; N])| {
            if self.big_endian {
                element.reverse();
            }
            *out = read(element);
        };
        if self.column_major {
            for (column, elements) in elements.chunks(elements.len() / dim).enumerate() {
                out[column..].iter_mut().step_by(dim).zip(&elements[first_row..]).for_each(copy);
            }
        } else {
            out.iter_mut().zip(&elements[first_row * dim..]).for_each(copy);
        }
    }
}

fn check_finite(values: &[f32], dim: usize) -> Result<()> {
    const VALUES_PER_TASK: usize = 1 << 16;
    if values.par_chunks(VALUES_PER_TASK).all(all_finite) {
        return Ok(());
    }
    bail!("row {}: {NOT_FINITE}", values.chunks(dim).take_while(|row| all_finite(row)).count());
}
