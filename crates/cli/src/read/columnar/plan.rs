//! The columns of record batches to read, and turning those into rows.

use anyhow::{Context, Result, bail, ensure};
use arrow_array::{Array, ArrayRef, RecordBatch};
use cosimd::sparse;

use super::pandas::{Index, Range};
use super::profile::profile;
use super::{cells, spark};
use crate::labels::Labels;
use crate::read::batch::{Batch, check_len, narrow, transpose};
use crate::read::columns::{Content, Roles};
use crate::read::number;
use crate::read::options::Options;
use crate::read::source::Notices;

const NOT_FINITE: &str = "a value is null, NaN or infinity";

/// Longer vectors are kept sparse if the first is stored so. Spark hashes words to 2^18 columns.
const LONGEST_DENSE: usize = 4096;

/// The first rows, by which the columns are chosen. A very wide table has fewer.
pub fn sample_rows(columns: usize) -> usize {
    ((1 << 16) / columns.max(1)).clamp(20, 128)
}

/// How the chosen columns are read.
#[derive(Clone, Copy)]
enum Reading {
    Text,
    Vectors,
    SparseVectors { dim: usize },
    Dimensions,
}

pub struct Plan {
    reading: Reading,
    /// The columns of the vectors or the text, in ascending order.
    pub columns: Vec<usize>,
    pub label: Option<usize>,
    /// The labels, if no column holds them.
    range: Option<Range>,
}

impl Plan {
    /// Chooses the columns by the first rows. Also gives an empty batch for rows like those.
    pub fn new(
        sample: &RecordBatch,
        index: Index,
        options: &Options,
        notices: &Notices,
    ) -> Result<(Self, Batch)> {
        let profile = profile(sample, &index);
        let roles = Roles::assign(&profile, options, notices)?;
        let columns: Vec<_> = roles.content.columns().iter().map(|column| column.at).collect();
        let array =
            sample.columns().get(columns[0]).context("pandas' index can only be a label")?;
        let (reading, dim) = match &roles.content {
            Content::Text(_) => (Reading::Text, 0),
            Content::Dimensions(columns) => (Reading::Dimensions, columns.len()),
            Content::Vectors(_) => measure(array).with_context(|| place(sample, columns[0], 0))?,
        };
        let label = roles.label.map(|label| label.at);
        let range = index.range.filter(|_| label == Some(sample.num_columns()));
        let mut batch = Batch::new(dim);
        batch.chosen = roles.chosen();
        Ok((Self { reading, columns, label: label.filter(|_| range.is_none()), range }, batch))
    }

    /// The rows to decode at a time. Their values stay in the second-level cache, unless that would
    /// leave too few rows to repay the cost of visiting each column.
    pub fn batch_rows(&self, dim: usize) -> usize {
        let fewest = if self.columns.len() > 1 { 512 } else { 16 };
        ((1 << 16) / dim.max(1)).clamp(fewest, 2048)
    }

    /// Writes the dense vectors of `records` to `out`, and adds any other content to `batch`.
    /// The records have only the plan's `columns`.
    pub fn convert(
        &self,
        records: &RecordBatch,
        first_row: usize,
        out: &mut [f32],
        batch: &mut Batch,
    ) -> Result<()> {
        let rows = Rows { records, first_row };
        match self.reading {
            Reading::Text => rows.for_each(|array, row| {
                batch.texts.push(&cells::text(array, row)?.unwrap_or_default());
                Ok(())
            }),
            Reading::Vectors => rows.vectors(out, batch),
            Reading::SparseVectors { dim } => rows.sparse_vectors(dim, batch),
            Reading::Dimensions => rows.dimensions(out, batch),
        }
    }

    /// Gives the batch of all `rows` the labels that no column holds.
    pub fn finish(&self, rows: usize, batch: &mut Batch, options: &Options) -> Result<()> {
        match &self.range {
            Some(range) if range.fits(rows) => batch.labels = range.labels(rows),
            Some(_) => ensure!(
                options.label_column.is_none(),
                "pandas' index is lost: the file's metadata describes another number of rows"
            ),
            None => {}
        }
        Ok(())
    }
}

/// Appends the cells of the only column of `records`.
pub fn push_labels(records: &RecordBatch, first_row: usize, labels: &mut Labels) -> Result<()> {
    Rows { records, first_row }.for_each(|array, row| {
        let label = cells::label(array, row)?;
        labels.push(&label.context("the label is null; --label-column picks another")?);
        Ok(())
    })
}

/// How to read vectors like the array's first, and how many dense values each then has.
fn measure(array: &dyn Array) -> Result<(Reading, usize)> {
    if spark::is_vector(array.data_type()) {
        let first = spark::Vector::new(array, 0)?;
        if first.is_sparse && first.size > LONGEST_DENSE {
            return Ok((Reading::SparseVectors { dim: first.size }, 0));
        }
    }
    let mut values = Vec::new();
    append_vector(array, 0, &mut values)?;
    check_len(values.len(), 0)?;
    Ok((Reading::Vectors, values.len()))
}

fn place(records: &RecordBatch, column: usize, row: usize) -> String {
    format!("column {}: row {row}", records.schema_ref().field(column).name())
}

/// Some rows and columns of a file.
struct Rows<'a> {
    records: &'a RecordBatch,
    first_row: usize,
}

impl Rows<'_> {
    /// Visits the cells of the first column.
    fn for_each(&self, mut visit: impl FnMut(&dyn Array, usize) -> Result<()>) -> Result<()> {
        let array = self.records.column(0).as_ref();
        (0..array.len()).try_for_each(|row| {
            visit(array, row).with_context(|| place(self.records, 0, self.first_row + row))
        })
    }

    fn vectors(&self, out: &mut [f32], batch: &mut Batch) -> Result<()> {
        let dim = batch.dim;
        if let Some(values) =
            even_items(self.records.column(0), dim).as_deref().and_then(cells::floats)
        {
            out.copy_from_slice(&values);
            return Ok(());
        }
        let mut values = Vec::new();
        self.for_each(|array, row| {
            values.clear();
            append_vector(array, row, &mut values)?;
            check_len(values.len(), dim)?;
            batch.is_rescaled |=
                narrow(&values, &mut out[row * dim..][..dim]).ok().context(NOT_FINITE)?;
            Ok(())
        })
    }

    fn sparse_vectors(&self, dim: usize, batch: &mut Batch) -> Result<()> {
        let (mut offsets, mut columns, mut values) = (vec![0], Vec::new(), Vec::new());
        self.for_each(|array, row| {
            let vector = spark::Vector::new(array, row)?;
            check_len(vector.size, dim)?;
            let start = columns.len();
            columns.extend(vector.indices);
            offsets.push(columns.len());
            values.resize(columns.len(), 0.0);
            batch.is_rescaled |=
                narrow(&vector.values, &mut values[start..]).ok().context(NOT_FINITE)?;
            Ok(())
        })?;
        batch.sparse.push(sparse::Matrix::new(offsets, columns, values, dim)?);
        Ok(())
    }

    fn dimensions(&self, out: &mut [f32], batch: &mut Batch) -> Result<()> {
        let columns = self.records.columns();
        let floats = columns.iter().map(|column| cells::floats(column));
        if let Some(floats) = floats.collect::<Option<Vec<_>>>() {
            transpose(&Vec::from_iter(floats.iter().map(AsRef::as_ref)), out, columns.len());
            return Ok(());
        }
        let numbers = |at: usize| {
            cells::numbers(&columns[at]).with_context(|| place(self.records, at, self.first_row))
        };
        let numbers: Vec<_> = (0..columns.len()).map(numbers).collect::<Result<_>>()?;
        let mut values = Vec::new();
        for (row, out) in out.chunks_mut(columns.len()).enumerate() {
            values.clear();
            values.extend(numbers.iter().map(|column| column[row]));
            let Ok(is_rescaled) = narrow(&values, out) else {
                let at = values.iter().position(|value| !value.is_finite()).unwrap_or(0);
                bail!("{}: {NOT_FINITE}", place(self.records, at, self.first_row + row));
            };
            batch.is_rescaled |= is_rescaled;
        }
        Ok(())
    }
}

/// The items of all the lists, if each has `dim` of them and starts where the one before it ends.
fn even_items(array: &dyn Array, dim: usize) -> Option<ArrayRef> {
    let (items, first) = cells::list(array, 0)?;
    let is_in_place = |row: usize| {
        let start = first.start + row * dim;
        cells::list(array, row).is_some_and(|(_, range)| range == (start..start + dim))
    };
    (array.null_count() == 0 && (0..array.len()).all(is_in_place))
        .then(|| items.slice(first.start, array.len() * dim))
}

/// Appends the vector in a cell: a list, one of Spark's vectors, or a string that encodes one.
fn append_vector(array: &dyn Array, row: usize, values: &mut Vec<f64>) -> Result<()> {
    ensure!(array.is_valid(row), cells::NULL_VECTOR);
    if let Some((items, range)) = cells::list(array, row) {
        values.extend(cells::numbers(&items.slice(range.start, range.len()))?);
    } else if spark::is_vector(array.data_type()) {
        spark::Vector::new(array, row)?.append_to(values);
    } else if let Ok(Some(text)) = cells::text(array, row) {
        number::encoded(&text, values)?;
    } else {
        bail!("it holds {}, not lists of numbers", array.data_type());
    }
    Ok(())
}
