//! Parquet. The row groups are decoded in parallel, each straight into its part of the result.

use std::fs::File;
use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{ArrayRef, RecordBatch, new_null_array};
use cosimd::memory;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{
    ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder,
};
use parquet::basic::Compression;
use parquet::file::metadata::{FileMetaData, ParquetMetaData, ParquetMetaDataReader};
use rayon::prelude::*;

use super::numeric::{self, BAND_COLUMNS};
use super::pandas::Index;
use super::plan::{Plan, push_labels, sample_rows};
use super::profile;
use super::shared_file::SharedFile;
use crate::labels::Labels;
use crate::progress::Bar;
use crate::read::batch::Batch;
use crate::read::columns::series;
use crate::read::options::Options;
use crate::read::source::{Empty, Notices};

const DAMAGED: &str = "the Parquet file is damaged or cut short";

/// The labels to decode at a time.
const LABEL_ROWS: usize = 2048;

pub fn read(file: File, options: &Options, notices: &Notices) -> Result<Batch> {
    let file = SharedFile::new(file)?;
    let metadata = read_footer(&file).context(DAMAGED)?;
    let rows = usize::try_from(metadata.metadata().file_metadata().num_rows())?;
    let groups = metadata.metadata().row_groups();
    let mut columns = groups.iter().flat_map(|group| group.columns());
    ensure!(
        !columns.any(|column| matches!(column.compression(), Compression::BROTLI(_))),
        "the file is compressed with Brotli; save it with snappy, zstd, gzip or lz4"
    );
    ensure!(rows > 0 && !metadata.schema().fields().is_empty(), Empty);
    let reader = Reader { file: &file, metadata: &metadata };
    let index = Index::new(metadata.schema(), Some(rows), options.is_shard);
    let sample = reader.sample(rows, &index, options)?;
    let (plan, mut all) = Plan::new(&sample, index, options, notices)?;
    let (columns, dim) = (&plan.columns, all.dim);

    let mut values = memory::zeros(rows, dim)?;
    let (mut rest, mut next_row) = (&mut values[..], 0);
    let mut tasks = Vec::new();
    for (group, len) in groups.iter().map(|group| group.num_rows() as usize).enumerate() {
        let out = rest.split_off_mut(..len * dim).expect("there is room for every group");
        tasks.push((group, next_row, out));
        next_row += len;
    }

    let bar = Bar::new("reading", Some((rows as u64).saturating_mul(columns.len() as u64)));
    let numeric = numeric::Columns::new(&file, &metadata, columns, dim, &bar);
    let step = plan.batch_rows(dim);
    let read_content = |group, first_row, mut out: &mut [f32]| {
        let mut part = Batch::new(dim);
        if numeric.as_ref().and_then(|numeric| numeric.read(group, out)).is_none() {
            reader.for_each_batch(group, columns, step, |batch, row| {
                let out = out.split_off_mut(..batch.num_rows() * dim).context(DAMAGED)?;
                bar.advance(batch.num_rows() * columns.len());
                plan.convert(batch, first_row + row, out, &mut part)
            })?;
        }
        anyhow::Ok(part)
    };
    let read_labels = |group, first_row| {
        let mut labels = Labels::default();
        if let Some(column) = plan.label {
            reader.for_each_batch(group, &[column], LABEL_ROWS, |batch, row| {
                push_labels(batch, first_row + row, &mut labels)
            })?;
        }
        anyhow::Ok(labels)
    };
    let parts: Vec<Result<Batch>> = (tasks.into_par_iter())
        .map(|(group, first_row, out)| {
            let (labels, part) = rayon::join(
                || read_labels(group, first_row),
                || read_content(group, first_row, out),
            );
            let (labels, mut part) = (labels?, part?);
            part.labels = labels;
            Ok(part)
        })
        .collect();
    parts.into_iter().try_for_each(|part| all.append(part?))?;
    all.values = values;
    plan.finish(rows, &mut all, options)?;
    Ok(all)
}

/// Decodes columns of any type, to Arrow's arrays.
struct Reader<'a> {
    file: &'a SharedFile,
    metadata: &'a ArrowReaderMetadata,
}

impl Reader<'_> {
    fn open(&self, columns: &[usize], rows: usize) -> ParquetRecordBatchReaderBuilder<SharedFile> {
        let mask = ProjectionMask::roots(self.metadata.parquet_schema(), columns.to_vec());
        ParquetRecordBatchReaderBuilder::new_with_metadata(self.file.clone(), self.metadata.clone())
            .with_projection(mask)
            .with_batch_size(rows)
    }

    /// The first of the file's `rows`. Columns that their names make dimensions are left null, since
    /// even one row costs a column's dictionary and first page, which may be all of it.
    fn sample(&self, rows: usize, index: &Index, options: &Options) -> Result<RecordBatch> {
        let fields = self.metadata.schema().fields();
        let rows = rows.min(sample_rows(fields.len()));
        let series = series(&profile::columns(self.metadata.schema(), index), options);
        let others = Vec::from_iter((0..series.start).chain(series.end..fields.len()));
        let read_band = |band: &[usize]| {
            let batch = self.open(band, rows).build().context(DAMAGED)?.next().context(Empty)?;
            Ok(batch.context(DAMAGED)?.columns().to_vec())
        };
        let bands: Vec<Result<_>> = others.par_chunks(BAND_COLUMNS).map(read_band).collect();
        let mut arrays: Vec<ArrayRef> = bands.into_iter().collect::<Result<Vec<_>>>()?.concat();
        let nulls =
            fields[series.clone()].iter().map(|field| new_null_array(field.data_type(), rows));
        arrays.splice(series.start..series.start, nulls);
        RecordBatch::try_from_iter(fields.iter().map(|field| field.name()).zip(arrays))
            .context(DAMAGED)
    }

    /// Hands `visit` the `columns` of a row group, `step` rows at a time, and the number of the first.
    fn for_each_batch(
        &self,
        group: usize,
        columns: &[usize],
        step: usize,
        mut visit: impl FnMut(&RecordBatch, usize) -> Result<()>,
    ) -> Result<()> {
        let mut row = 0;
        for batch in
            self.open(columns, step).with_row_groups(vec![group]).build().context(DAMAGED)?
        {
            let batch = batch.context(DAMAGED)?;
            visit(&batch, row)?;
            row += batch.num_rows();
        }
        ensure!(row as i64 == self.metadata.metadata().row_group(group).num_rows(), DAMAGED);
        Ok(())
    }
}

/// The metadata, with the file's number of rows set to that of its row groups. Some writers leave
/// it at 0, and the decoder would believe that.
fn read_footer(file: &SharedFile) -> Result<ArrowReaderMetadata> {
    let metadata = ParquetMetaDataReader::new().parse_and_finish(file)?;
    let mut lens = metadata.row_groups().iter().map(|group| group.num_rows());
    let rows = lens.try_fold(0i64, |sum, len| sum.checked_add(len).filter(|_| len >= 0));
    let footer = metadata.file_metadata();
    let footer = FileMetaData::new(
        footer.version(),
        rows.context("a row group has an impossible number of rows")?,
        footer.created_by().map(String::from),
        footer.key_value_metadata().cloned(),
        footer.schema_descr_ptr(),
        footer.column_orders().cloned(),
    );
    let metadata = ParquetMetaData::new(footer, metadata.into_builder().take_row_groups());
    Ok(ArrowReaderMetadata::try_new(Arc::new(metadata), ArrowReaderOptions::new())?)
}
