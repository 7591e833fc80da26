//! The one error type.

use std::{fmt, io};

use crate::{Backend, Metric, RowKind};

/// What was wrong with a call, and where.
///
/// ```
/// let error = cosimd::Matrix::from_rows(&[vec![1.0, 2.0], vec![3.0]]).unwrap_err();
/// assert_eq!(error.to_string(), "row 1 has length 1, but 2 was expected");
/// ```
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
#[allow(missing_docs)] // The fields are named in the messages below.
pub enum Error {
    /// Two vectors differ in length.
    LengthMismatch { left: usize, right: usize },
    /// Two sets of rows, or queries and rows, differ in dimension.
    DimensionMismatch { left: usize, right: usize },
    /// Two sets that are compared row by row differ in size.
    RowCountMismatch { left: usize, right: usize },
    /// Rows were given no dimensions.
    ZeroDimension,
    /// A flat slice ends in the middle of a row.
    PartialRow { len: usize, dim: usize },
    /// Rows would overlap.
    ShortStride { dim: usize, stride: usize },
    /// One row differs in length from what it is used with.
    RowLength { row: usize, len: usize, expected: usize },
    /// A buffer for results has the wrong length.
    BufferLength { len: usize, expected: u128 },
    /// A row to be searched holds NaN or infinity.
    NonFiniteRow { row: usize },
    /// A query holds NaN or infinity.
    NonFiniteQuery { query: usize },
    /// A row number is out of range, or its row was removed.
    NoSuchRow { row: usize },
    /// Sparse data has unequal numbers of columns and values.
    EntryCounts { columns: usize, values: usize },
    /// The offsets of sparse rows do not rise from 0 to the number of entries.
    BadOffsets { row: usize, start: usize, end: usize, entries: usize },
    /// There are too few offsets for the entries of sparse rows.
    MissingOffsets { offsets: usize, entries: usize },
    /// The columns of a sparse vector, or of a row if one is named, do not ascend strictly.
    UnsortedColumns { row: Option<usize>, previous: u32, column: u32 },
    /// A sparse vector, or a row if one is named, has a column that is not below the dimension.
    ColumnOutOfRange { row: Option<usize>, column: u32, dim: usize },
    /// A count is below zero.
    NegativeCount { row: usize, column: u32 },
    /// A token is not below the size of the vocabulary.
    TokenOutOfRange { sequence: usize, place: usize, token: u32, vocabulary: usize },
    /// An option is out of range.
    InvalidOption { name: &'static str, value: f64, expected: &'static str },
    /// An option that has a set for each query has another number of them.
    OptionCount { name: &'static str, len: usize, queries: usize },
    /// An option of an index's or a batch's search was given to a call that does not take it.
    UnsupportedOption { name: &'static str },
    /// No metric has the name.
    UnknownMetric { name: String },
    /// The metric cannot be used with these rows, or in this call.
    UnsupportedMetric { metric: Metric, with: &'static str },
    /// A search asks for another metric than that of the index.
    MetricMismatch { search: Metric, index: Metric },
    /// A similarity was given a `max_distance`, or a distance a `min_score`.
    WrongThreshold { metric: Metric },
    /// A search for duplicates was given no threshold.
    NoThreshold { metric: Metric },
    /// Rows or queries are not of the kind that an index takes.
    KindMismatch { found: RowKind, expected: RowKind },
    /// No row has the id.
    #[cfg(feature = "ids")]
    NoSuchId { id: crate::Id },
    /// One call gives the same id to two rows.
    #[cfg(feature = "ids")]
    RepeatedId { id: crate::Id },
    /// An id is text where the others are integers, or the reverse.
    #[cfg(feature = "ids")]
    MixedIds { id: crate::Id },
    /// Ids and their rows differ in number.
    IdCount { ids: usize, rows: usize },
    /// An id was used with an index that has none.
    NoIds,
    /// Rows without ids were added to an index that has them.
    IdsNeeded,
    /// A set of rows was made for another index, or for a clone that has since added other rows.
    ForeignRowSet,
    /// A file is not a saved index, or is cut off or damaged.
    InvalidFile { reason: String },
    /// The rows of a mapped index differ from those that were saved.
    DamagedRows,
    /// A saved index has the format of a later release.
    NewerFile { version: u64, supported: u64 },
    /// Reading or writing failed. The message has the cause, and the path if there is one.
    /// `code` is the operating system's number for the error, such as `errno`.
    Io { kind: io::ErrorKind, code: Option<i32>, message: String },
    /// Memory for a result could not be had.
    Allocation { bytes: u128 },
    /// The progress callback stopped the job.
    Cancelled,
    /// No back end that this CPU can run has the name.
    UnavailableBackend { name: String },
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::LengthMismatch { left, right } => LengthMismatch(*left, *right).fmt(f),
            Self::DimensionMismatch { left, right } => {
                write!(f, "the dimensions are {left} and {right}, but must be equal")
            }
            Self::RowCountMismatch { left, right } => {
                write!(f, "the sets have {left} and {right} rows, but are compared row by row")
            }
            Self::ZeroDimension => write!(f, "the rows have dimension 0, but need at least 1"),
            Self::PartialRow { len, dim } => {
                write!(f, "{len} values do not make whole rows of dimension {dim}")
            }
            Self::ShortStride { dim, stride } => {
                write!(f, "rows of dimension {dim} do not fit in {stride} values each")
            }
            Self::RowLength { row, len, expected } => {
                write!(f, "row {row} has length {len}, but {expected} was expected")
            }
            Self::BufferLength { len, expected } => {
                write!(f, "the output has length {len}, but needs {expected}")
            }
            Self::NonFiniteRow { row } => write!(f, "row {row} holds NaN or infinity"),
            Self::NonFiniteQuery { query } => write!(f, "query {query} holds NaN or infinity"),
            Self::NoSuchRow { row } => write!(f, "there is no row {row}"),
            Self::EntryCounts { columns, values } => {
                write!(
                    f,
                    "there are {columns} columns and {values} values, but each entry needs one of each"
                )
            }
            Self::BadOffsets { row, start, end, entries } => write!(
                f,
                "row {row} has offsets {start} and {end}, but offsets must rise from 0 to {entries}, the number of entries"
            ),
            Self::MissingOffsets { offsets, entries } => write!(
                f,
                "there are {offsets} offsets for {entries} entries, but a 0 and then the end of each row are needed"
            ),
            Self::UnsortedColumns { row, previous, column } => write!(
                f,
                "{} has column {column} after {previous}, but columns must ascend without repeats",
                row_or_vector(*row)
            ),
            Self::ColumnOutOfRange { row, column, dim } => {
                let row = row_or_vector(*row);
                write!(f, "{row} has column {column}, but there are only {dim} columns")
            }
            Self::NegativeCount { row, column } => {
                write!(f, "row {row} has a negative count in column {column}")
            }
            Self::TokenOutOfRange { sequence, place, token, vocabulary } => write!(
                f,
                "sequence {sequence} has token {token} at position {place}, but the vocabulary has only {vocabulary} tokens"
            ),
            Self::InvalidOption { name, value, expected } => {
                // An `f32` option is shown as it was written, without the digits that widening adds.
                let is_f32 = value.fract() != 0.0 && f64::from(*value as f32) == *value;
                let value: &dyn fmt::Display = if is_f32 { &(*value as f32) } else { value };
                write!(f, "{name} is {value}, but must be {expected}")
            }
            Self::OptionCount { name, len, queries } => {
                write!(f, "{name} has {len} sets for {queries} queries, but each query needs one")
            }
            Self::UnsupportedOption { name } => {
                write!(f, "{name} applies only to search_batch, and to the search of an index")
            }
            Self::UnknownMetric { name } => {
                let names = Metric::ALL.map(|metric| metric.to_string()).join(", ");
                write!(f, "there is no metric {name:?}; the metrics are {names}")
            }
            Self::UnsupportedMetric { metric, with } => {
                write!(f, "the metric {metric} cannot be used with {with}")
            }
            Self::MetricMismatch { search, index } => {
                write!(f, "the search asks for {search}, but the index was built for {index}")
            }
            Self::WrongThreshold { metric } if metric.is_distance() => {
                write!(f, "{metric} is a distance, so it takes max_distance and not min_score")
            }
            Self::WrongThreshold { metric } => {
                write!(f, "{metric} is a similarity, so it takes min_score and not max_distance")
            }
            Self::NoThreshold { metric } => {
                let option = if metric.is_distance() { "max_distance" } else { "min_score" };
                write!(f, "finding duplicates needs a {option}")
            }
            Self::KindMismatch { found, expected } => {
                write!(f, "the rows are {found}, but must be {expected}")
            }
            #[cfg(feature = "ids")]
            Self::NoSuchId { id } => write!(f, "no row has the id {id:?}"),
            #[cfg(feature = "ids")]
            Self::RepeatedId { id } => write!(f, "the id {id:?} is given to two rows"),
            #[cfg(feature = "ids")]
            Self::MixedIds { id } => {
                write!(
                    f,
                    "the id {id:?} differs in type from the index's other ids, which must be all integers or all text"
                )
            }
            Self::IdCount { ids, rows } => {
                write!(f, "there are {ids} ids for {rows} rows, but each row needs one")
            }
            Self::NoIds => {
                write!(f, "the rows of this index have no ids; give it ids when it is built")
            }
            Self::IdsNeeded => write!(f, "this index has ids, so rows must be added with upsert"),
            Self::ForeignRowSet => write!(
                f,
                "this RowSet was made for an index that has other rows at its positions; make a RowSet for this index"
            ),
            Self::InvalidFile { reason } => write!(f, "the index cannot be loaded: {reason}"),
            Self::DamagedRows => write!(
                f,
                "the file that this index maps is damaged: the checksum of its rows is wrong"
            ),
            Self::NewerFile { version, supported } => write!(
                f,
                "the index was saved in format version {version}, but this release reads up to {supported}; upgrade cosimd"
            ),
            Self::Io { message, .. } => f.write_str(message),
            Self::Allocation { bytes } => write!(f, "could not allocate {bytes} bytes"),
            Self::Cancelled => write!(f, "the job was cancelled"),
            Self::UnavailableBackend { name } => {
                write!(f, "this CPU has no back end {name:?}; it has")?;
                Backend::available().try_for_each(|backend| write!(f, " {backend}"))
            }
        }
    }
}

/// The message of [`Error::LengthMismatch`], which is also that of a pair function's panic.
pub struct LengthMismatch(pub usize, pub usize);

impl fmt::Display for LengthMismatch {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "the vectors have lengths {} and {}, which must be equal", self.0, self.1)
    }
}

fn row_or_vector(row: Option<usize>) -> String {
    row.map_or_else(|| "the vector".to_owned(), |row| format!("row {row}"))
}

impl std::error::Error for Error {}

impl From<io::Error> for Error {
    fn from(error: io::Error) -> Self {
        Self::Io { kind: error.kind(), code: error.raw_os_error(), message: error.to_string() }
    }
}

impl Error {
    pub(crate) fn check_dimensions(left: usize, right: usize) -> Result<(), Self> {
        if left == right { Ok(()) } else { Err(Self::DimensionMismatch { left, right }) }
    }

    /// Fails unless the option `name`, which has this `value`, is as `expected`.
    pub(crate) fn check_option(
        is_valid: bool,
        name: &'static str,
        value: f64,
        expected: &'static str,
    ) -> Result<(), Self> {
        if is_valid { Ok(()) } else { Err(Self::InvalidOption { name, value, expected }) }
    }

    /// Checks that `buffer` has exactly `rows` × `columns` items.
    pub(crate) fn check_buffer<T>(buffer: &[T], rows: usize, columns: usize) -> Result<(), Self> {
        let (len, expected) = (buffer.len(), rows as u128 * columns as u128);
        if len as u128 == expected { Ok(()) } else { Err(Self::BufferLength { len, expected }) }
    }
}
