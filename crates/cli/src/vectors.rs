//! Rows of either kind, dense or sparse, behind one set of calls into the library.

use std::fmt::{self, Display};
use std::ops::{ControlFlow, Range};

use anyhow::{Result, bail, ensure};
use cosimd::{Hit, Index, Pair, Rows, Search, memory, sparse};
use foldhash::HashSet;
use memmap2::Mmap;
use serde::Serialize;

use crate::labels::{self, Labels};
use crate::text;

/// The rows of a file, and what it says about them.
pub struct Vectors {
    pub values: Values,
    pub labels: Option<Labels>,
    /// The start of each row's text, if the output will show it.
    pub excerpts: Option<Labels>,
    /// The names of the dimensions, if a header gives any.
    pub columns: Vec<String>,
    /// Whether any row had to be scaled to fit in f32, which keeps only its direction.
    pub is_rescaled: bool,
}

impl Vectors {
    pub fn new(values: Values) -> Self {
        Self { values, labels: None, excerpts: None, columns: Vec::new(), is_rescaled: false }
    }

    pub fn len(&self) -> Result<usize> {
        Ok(self.values.view()?.len())
    }

    pub fn name(&self, row: usize) -> Name<'_> {
        self.labels.as_ref().map_or(Name::Row(row), |labels| Name::Label(labels.get(row)))
    }

    pub fn add_excerpts_to_labels(&mut self) {
        let Some(excerpts) = self.excerpts.take() else { return };
        let mut labels = Labels::default();
        for (row, excerpt) in excerpts.iter().enumerate() {
            let name = self.name(row).to_string();
            let is_the_text = self.labels.is_some() && text::shorten(name.trim()) == excerpt;
            labels.push(&if is_the_text { name } else { format!("{name}: {excerpt}") });
        }
        self.labels = Some(labels);
    }

    /// Refuses `other` if its dimensions are not these. Messages call these rows `name`.
    pub fn check_same_space(&self, other: &Self, name: &str) -> Result<()> {
        let (dim, other_dim) = (self.values.view()?.dim(), other.values.view()?.dim());
        ensure!(
            dim == other_dim,
            "the rows have {other_dim} values, but those of {name} have {dim}"
        );
        let [ours, theirs] = [self, other].map(|vectors| -> Vec<_> {
            vectors.columns.iter().map(|column| column.to_lowercase()).collect()
        });
        let Some(at) = ours.iter().zip(&theirs).position(|(a, b)| a != b) else { return Ok(()) };
        // Names that have nothing in common are another way to name the same columns, and so are
        // numbers from 1 in place of 0.
        let known: HashSet<_> = ours.iter().collect();
        let mut shared = theirs.iter().filter(|column| known.contains(column));
        ensure!(
            shared.clone().count() < dim && shared.all(|column| column.ends_with(char::is_numeric)),
            "the columns differ from those of {name}, or are in another order: \"{}\" stands where that has \"{}\"",
            other.columns[at],
            self.columns[at]
        );
        Ok(())
    }

    /// Appends the rows of the next shard.
    pub fn append(&mut self, mut shard: Self) -> Result<()> {
        self.check_same_space(&shard, "the first shard")?;
        let rows = self.len()?;
        labels::append(&mut self.labels, rows, shard.labels.take())?;
        self.is_rescaled |= shard.is_rescaled;
        move_values(shard.values.make_owned()?, self.values.make_owned()?)
    }
}

/// Empties `from` onto the end of `to`, and frees its memory on the way, so that the two together
/// never hold much more than the values. A vector can only shrink from its end, hence the reversal.
fn move_values(from: &mut Vec<f32>, to: &mut Vec<f32>) -> Result<()> {
    const STEP: usize = 4 << 20;
    memory::reserve(to, from.len())?;
    from.reverse();
    while !from.is_empty() {
        to.extend(from.drain(from.len().saturating_sub(STEP)..).rev());
        from.shrink_to_fit();
    }
    Ok(())
}

/// What the output calls a row.
#[derive(Clone, Copy, Serialize)]
#[serde(untagged)]
pub enum Name<'a> {
    Label(&'a str),
    Row(usize),
}

impl Display for Name<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Label(label) => label.fmt(formatter),
            Self::Row(row) => row.fmt(formatter),
        }
    }
}

pub enum Values {
    Owned {
        values: Vec<f32>,
        dim: usize,
    },
    /// Aligned f32 values in this machine's byte order.
    Mapped {
        file: Mmap,
        bytes: Range<usize>,
        dim: usize,
    },
    Sparse(sparse::Matrix),
}

impl Values {
    fn make_owned(&mut self) -> Result<&mut Vec<f32>> {
        if let Self::Mapped { file, bytes, dim } = self {
            *self = Self::Owned {
                values: bytemuck::cast_slice(&file[bytes.clone()]).to_vec(),
                dim: *dim,
            };
        }
        match self {
            Self::Owned { values, .. } => Ok(values),
            _ => bail!("sparse rows cannot be joined with others"),
        }
    }

    pub fn view(&self) -> Result<View<'_>> {
        Ok(match self {
            Self::Owned { values, dim } => View::Dense(Rows::new(values, *dim)?),
            Self::Mapped { file, bytes, dim } => {
                View::Dense(Rows::new(bytemuck::cast_slice(&file[bytes.clone()]), *dim)?)
            }
            Self::Sparse(matrix) => View::Sparse(matrix.as_rows()),
        })
    }
}

/// A row, and whether an analogy adds it (1) or subtracts it (-1).
#[derive(Clone, Copy)]
pub struct Term {
    pub row: usize,
    pub sign: f32,
}

#[derive(Clone, Copy)]
pub enum View<'a> {
    Dense(Rows<'a>),
    Sparse(sparse::Rows<'a>),
}

const SAME_KIND: &str = "both files of a command are loaded in the same way";

impl<'a> View<'a> {
    pub fn len(self) -> usize {
        match self {
            Self::Dense(rows) => rows.len(),
            Self::Sparse(rows) => rows.len(),
        }
    }

    pub fn dim(self) -> usize {
        match self {
            Self::Dense(rows) => rows.dim(),
            Self::Sparse(rows) => rows.dim(),
        }
    }

    pub fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::Dense(rows) => Self::Dense(rows.slice(range)),
            Self::Sparse(rows) => Self::Sparse(rows.slice(range)),
        }
    }

    pub fn cosine(self, first: usize, second: usize) -> f32 {
        match self {
            Self::Dense(rows) => cosimd::cosine(rows.row(first), rows.row(second)),
            Self::Sparse(rows) => sparse::cosine(rows.row(first), rows.row(second)),
        }
    }

    pub fn cosine_matrix_into(self, other: Self, out: &mut [f32]) -> Result<()> {
        match (self, other) {
            (Self::Dense(a), Self::Dense(b)) => Ok(cosimd::cosine_matrix_into(a, b, out)?),
            (Self::Sparse(a), Self::Sparse(b)) => Ok(sparse::cosine_matrix_into(a, b, out)?),
            _ => unreachable!("{SAME_KIND}"),
        }
    }

    /// One row for each list of terms: the signed sum of their unit vectors, as in gensim.
    /// A lone term keeps its values, so that its scores have the bits of `cosine`.
    pub fn sums(self, sums: &[Vec<Term>]) -> Result<Values> {
        let scaled = |values: &[f32], terms: &[Term]| {
            let mut values = values.to_vec();
            if terms.len() > 1 {
                cosimd::normalize(&mut values);
            }
            values
        };
        let dim = self.dim();
        match self {
            Self::Dense(rows) => {
                let mut values = vec![0.0; sums.len() * dim];
                for (sum, terms) in values.chunks_mut(dim).zip(sums) {
                    for term in terms {
                        let values = scaled(rows.row(term.row), terms);
                        sum.iter_mut()
                            .zip(values)
                            .for_each(|(sum, value)| *sum += term.sign * value);
                    }
                }
                Ok(Values::Owned { values, dim })
            }
            Self::Sparse(rows) => {
                let mut entries = Vec::new();
                for (sum, terms) in sums.iter().enumerate() {
                    for term in terms {
                        let row = rows.row(term.row);
                        let cells = row.columns().iter().zip(scaled(row.values(), terms));
                        entries
                            .extend(cells.map(|(&column, value)| (sum, column, term.sign * value)));
                    }
                }
                Ok(Values::Sparse(sparse::Matrix::from_entries(sums.len(), dim, entries)?))
            }
        }
    }

    /// Prepares to answer `queries` queries in the least time overall.
    pub fn searcher(self, queries: usize) -> Result<Searcher<'a>> {
        /// Building an index costs about as much as this many scans.
        const SCANS_PER_INDEX: usize = 6;
        Ok(match self {
            Self::Dense(rows) if queries < SCANS_PER_INDEX => Searcher::Scan(rows),
            Self::Dense(rows) => Searcher::Dense(Index::new(rows)?),
            Self::Sparse(rows) => Searcher::Sparse(sparse::Index::new(rows)?),
        })
    }

    pub fn pairs(
        self,
        search: Search<'_>,
        found: impl FnMut(Pair) -> ControlFlow<()>,
    ) -> Result<()> {
        match self {
            Self::Dense(rows) => Ok(Index::new(rows)?.pairs(search, found)?),
            Self::Sparse(rows) => Ok(sparse::Index::new(rows)?.pairs(search, found)?),
        }
    }
}

pub enum Searcher<'a> {
    Scan(Rows<'a>),
    Dense(Index<'a>),
    Sparse(sparse::Index<'a>),
}

impl Searcher<'_> {
    pub fn search(&self, queries: View<'_>, search: Search<'_>) -> Result<Vec<Vec<Hit>>> {
        Ok(match (self, queries) {
            (Self::Scan(rows), View::Dense(queries)) => {
                queries.iter().map(|query| cosimd::search(query, *rows, search)).collect()
            }
            (Self::Dense(index), View::Dense(queries)) => index.search_batch(queries, search),
            (Self::Sparse(index), View::Sparse(queries)) => index.search_batch(queries, search),
            _ => unreachable!("{SAME_KIND}"),
        }?)
    }
}
