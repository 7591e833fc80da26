//! Parquet's columns of plain numbers, decoded straight into the result.
//!
//! Going through Arrow's arrays takes several times as long: those need offsets for the lists or a
//! second copy of a wide table, and only one thread can decode a row group. Whatever is not a dense
//! matrix of ordinary numbers is left to that reader all the same, which also words the errors.

use std::ops::Range;
use std::sync::{Arc, Mutex};

use arrow_schema::DataType;
use parquet::arrow::arrow_reader::ArrowReaderMetadata;
use parquet::column::page::PageReader;
use parquet::column::reader::{ColumnReader, ColumnReaderImpl, get_column_reader};
use parquet::file::metadata::ColumnChunkMetaData;
use parquet::file::serialized_reader::SerializedPageReader;
use rayon::prelude::*;

use super::shared_file::SharedFile;
use crate::progress::Bar;
use crate::read::batch::{all_finite, round, transpose};

/// The columns that a thread decodes at a time. Each holds a dictionary and a page, and in a wide
/// table the page faults of holding all of those at once cost more than the decoding.
pub const BAND_COLUMNS: usize = 32;
/// The values that a thread decodes at a time, which stay in the second-level cache.
const BATCH_VALUES: usize = 1 << 15;
/// The fewest values that repay a task, which decodes a page or two that another decodes too.
const TASK_VALUES: usize = 1 << 19;

/// Fills its argument with a column's next rows, or gives `None` if they are not ordinary.
type Decoder = Box<dyn FnMut(&mut [f32]) -> Option<()>>;

/// One column of lists, or a column for each dimension.
pub struct Columns<'a> {
    file: Arc<SharedFile>,
    metadata: &'a ArrowReaderMetadata,
    /// Each one's position among the leaves of the schema, and the type of its values.
    leaves: Vec<(usize, &'a DataType)>,
    /// The numbers in a cell.
    width: usize,
    bar: &'a Bar,
}

impl<'a> Columns<'a> {
    /// The `columns` of the Arrow schema, which together hold `dim` values a row. The `bar` counts cells.
    pub fn new(
        file: &SharedFile,
        metadata: &'a ArrowReaderMetadata,
        columns: &[usize],
        dim: usize,
        bar: &'a Bar,
    ) -> Option<Self> {
        let schema = metadata.parquet_schema();
        let roots = (0..schema.num_columns()).map(|leaf| schema.get_column_root_idx(leaf));
        let roots = Vec::from_iter(roots);
        let leaf = |&column: &usize| {
            let numbers = match metadata.schema().field(column).data_type() {
                DataType::List(item)
                | DataType::LargeList(item)
                | DataType::FixedSizeList(item, _) => item.data_type(),
                other => other,
            };
            Some((roots.binary_search(&column).ok()?, numbers))
        };
        let leaves = columns.iter().map(leaf).collect::<Option<_>>()?;
        let (file, width) = (Arc::new(file.clone()), dim / columns.len());
        (dim > 0).then_some(Self { file, metadata, leaves, width, bar })
    }

    /// Fills `out` with the rows of a row group, or gives `None` if Arrow's reader has to.
    pub fn read(&self, group: usize, out: &mut [f32]) -> Option<()> {
        let dim = self.leaves.len() * self.width;
        // Threads share a row group by its rows only if there are too few groups and bands for them.
        let all_rows = self.metadata.metadata().file_metadata().num_rows() as usize;
        let share =
            all_rows * self.leaves.len().div_ceil(BAND_COLUMNS) / rayon::current_num_threads();
        let (rows, share) = (out.len() / dim, share.max(TASK_VALUES.div_ceil(dim)));
        let part_rows = rows.div_ceil((rows / share).max(1)).max(1);
        let batch_rows = BATCH_VALUES.div_ceil(self.leaves.len().min(BAND_COLUMNS) * self.width);

        out.par_chunks_mut(part_rows * dim).enumerate().try_for_each(|(part, out)| {
            // Every band writes to every row.
            let batches = Vec::from_iter(out.chunks_mut(batch_rows * dim).map(Mutex::new));
            (0..self.leaves.len()).into_par_iter().step_by(BAND_COLUMNS).try_for_each(|first| {
                let band = first..self.leaves.len().min(first + BAND_COLUMNS);
                self.read_band(group, band, part * part_rows, &batches)
            })
        })
    }

    fn read_band(
        &self,
        group: usize,
        band: Range<usize>,
        first_row: usize,
        batches: &[Mutex<&mut [f32]>],
    ) -> Option<()> {
        let open = |column| self.decoder(group, column, first_row);
        let mut decoders: Vec<_> = band.clone().map(open).collect::<Option<_>>()?;
        let (dim, mut columns) = (self.leaves.len() * self.width, Vec::new());
        for batch in batches {
            let rows = batch.lock().ok()?.len() / dim;
            if self.leaves.len() == 1 {
                decoders[0](&mut batch.lock().ok()?)?;
            } else {
                columns.resize(rows * band.len(), 0.0);
                let mut each = decoders.iter_mut().zip(columns.chunks_mut(rows));
                each.try_for_each(|(decode, column)| decode(column))?;
                let columns = Vec::from_iter(columns.chunks(rows));
                transpose(&columns, &mut batch.lock().ok()?[band.start..], dim);
            }
            self.bar.advance(rows * band.len());
        }
        Some(())
    }

    fn decoder(&self, group: usize, column: usize, first_row: usize) -> Option<Decoder> {
        use {ColumnReader::*, DataType::*};
        let (leaf, data_type) = self.leaves[column];
        let group = self.metadata.metadata().row_group(group);
        let (chunk, rows) = (group.column(leaf), group.num_rows() as usize);
        if Some(chunk.num_values() as usize) != rows.checked_mul(self.width) {
            return None;
        }
        let (pages, page_row) = self.seek(chunk, rows, first_row)?;
        let skipped = first_row - page_row;
        match (get_column_reader(chunk.column_descr_ptr(), pages), data_type) {
            (FloatColumnReader(reader), Float32) => self.decode(reader, skipped, |values, out| {
                out.copy_from_slice(values);
                all_finite(values)
            }),
            (DoubleColumnReader(reader), Float64) => self.decode(reader, skipped, round),
            (Int32ColumnReader(reader), Int8 | Int16 | Int32 | UInt8 | UInt16) => {
                self.decode(reader, skipped, cast(|value| value as f32))
            }
            (Int32ColumnReader(reader), UInt32) => {
                self.decode(reader, skipped, cast(|value| value as u32 as f32))
            }
            (Int64ColumnReader(reader), Int64) => {
                self.decode(reader, skipped, cast(|value| value as f32))
            }
            (Int64ColumnReader(reader), UInt64) => {
                self.decode(reader, skipped, cast(|value| value as u64 as f32))
            }
            (BoolColumnReader(reader), Boolean) => self.decode(reader, skipped, cast(f32::from)),
            _ => None,
        }
    }

    /// The pages from the last that starts with `row` or an earlier one, and which row that is.
    ///
    /// Only headers are read. The answer is right if the earlier rows have `width` values each,
    /// which the tasks that read those rows check.
    fn seek(
        &self,
        chunk: &ColumnChunkMetaData,
        rows: usize,
        row: usize,
    ) -> Option<(Box<dyn PageReader>, usize)> {
        let open = || SerializedPageReader::new(self.file.clone(), chunk, rows, None).ok();
        let (mut pages, mut seen, mut values) = (open()?, 0, 0);
        let (mut skipped, mut first_row) = (0, 0);
        while values < row * self.width {
            values += pages.peek_next_page().ok()??.num_levels.unwrap_or(0);
            pages.skip_next_page().ok()?;
            seen += 1;
            if values <= row * self.width && values % self.width == 0 {
                (skipped, first_row) = (seen, values / self.width);
            }
        }
        // The reader comes back for a dictionary that it has skipped.
        let mut pages = open()?;
        (0..skipped).try_for_each(|_| pages.skip_next_page().ok())?;
        Some((Box::new(pages), first_row))
    }

    /// A decoder that starts after the `skipped` rows. `convert` says whether the values are ordinary.
    fn decode<T: parquet::data_type::DataType>(
        &self,
        mut reader: ColumnReaderImpl<T>,
        skipped: usize,
        convert: impl Fn(&[T::T], &mut [f32]) -> bool + 'static,
    ) -> Option<Decoder> {
        reader.skip_records(skipped).ok().filter(|&rows| rows == skipped)?;
        let (mut definitions, mut repetitions, mut values) = (Vec::new(), Vec::new(), Vec::new());
        let width = self.width;
        Some(Box::new(move |out| {
            definitions.clear();
            repetitions.clear();
            values.clear();
            let rows = out.len() / width;
            let counts = reader.read_records(
                rows,
                Some(&mut definitions),
                Some(&mut repetitions),
                &mut values,
            );
            // A null has a level and no value, and a list starts where the repetition level is 0.
            let is_dense = counts.ok()? == (rows, out.len(), out.len())
                && repetitions.iter().step_by(width).all(|&level| level == 0);
            (is_dense && convert(&values, out)).then_some(())
        }))
    }
}

/// A conversion of integers, all of which are ordinary.
fn cast<T: Copy>(to_f32: impl Fn(T) -> f32) -> impl Fn(&[T], &mut [f32]) -> bool {
    move |integers, out| {
        out.iter_mut().zip(integers).for_each(|(out, &integer)| *out = to_f32(integer));
        true
    }
}
