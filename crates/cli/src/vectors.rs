//! The rows that a command works on, dense or sparse, with their labels.

use std::fmt::{self, Display};
use std::mem;
use std::ops::Range;

use anyhow::{Result, bail, ensure};
use cosimd::{AnyRows, Metric, RowSet, Rows, memory, sparse};
use foldhash::HashSet;
use memmap2::Mmap;
use rayon::prelude::*;
use serde::Serialize;

use crate::labels::{self, Labels};
use crate::text;

/// The rows of a file, and what it says about them.
pub struct Vectors {
    pub values: Values,
    pub labels: Option<Labels>,
    /// The start of each row's text, if the output will show it.
    pub excerpts: Option<Labels>,
    pub chosen: Chosen,
    /// Whether any row had to be scaled to fit in f32, which keeps only its direction.
    pub is_rescaled: bool,
    /// The metric of a saved index.
    pub metric: Option<Metric>,
}

impl Vectors {
    pub fn new(values: Values) -> Self {
        Self {
            values,
            labels: None,
            excerpts: None,
            chosen: Chosen::default(),
            is_rescaled: false,
            metric: None,
        }
    }

    pub fn len(&self) -> Result<usize> {
        Ok(self.values.rows()?.len())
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
        let (dim, other_dim) = (self.values.rows()?.dim(), other.values.rows()?.dim());
        ensure!(
            dim == other_dim,
            "the rows have {other_dim} values, but those of {name} have {dim}"
        );
        let [ours, theirs] = [self, other].map(|vectors| -> Vec<_> {
            vectors.chosen.dimensions.iter().map(|column| column.to_lowercase()).collect()
        });
        let Some(at) = ours.iter().zip(&theirs).position(|(a, b)| a != b) else { return Ok(()) };
        // Names that have nothing in common are another way to name the same columns, and so are
        // numbers from 1 in place of 0.
        let known: HashSet<_> = ours.iter().collect();
        let mut shared = theirs.iter().filter(|column| known.contains(column));
        ensure!(
            shared.clone().count() < dim && shared.all(|column| column.ends_with(char::is_numeric)),
            "the columns differ from those of {name}, or are in another order: \"{}\" stands where that has \"{}\"",
            other.chosen.dimensions[at],
            self.chosen.dimensions[at]
        );
        Ok(())
    }

    /// Appends the rows of the next shard.
    pub fn append(&mut self, mut shard: Self) -> Result<()> {
        self.chosen.check_same(&shard.chosen)?;
        self.check_same_space(&shard, "the first shard")?;
        let rows = self.len()?;
        labels::append(&mut self.labels, rows, shard.labels.take())?;
        self.is_rescaled |= shard.is_rescaled;
        self.values.append(shard.values)
    }
}

/// The fewest values that are worth a thread, to copy.
const VALUES_PER_TASK: usize = 1 << 16;

/// Copies `from` to the end of `to`. The time goes into page faults, which threads can share.
fn copy_rows(from: Rows<'_>, to: &mut Vec<f32>) -> Result<()> {
    let (start, len) = (to.len(), from.len() * from.dim());
    memory::reserve(to, len)?;
    to.par_extend(rayon::iter::repeat_n(0.0, len).with_min_len(VALUES_PER_TASK));
    let rows = to[start..].par_chunks_mut(from.dim()).with_min_len(VALUES_PER_TASK / from.dim());
    rows.enumerate().for_each(|(row, out)| out.copy_from_slice(from.row(row)));
    Ok(())
}

/// Empties `from` onto the end of `to`, and frees its memory on the way, so that the two together
/// never hold much more than the values. A vector can only shrink from its end, hence the reversal.
fn move_values(from: &mut Vec<f32>, to: &mut Vec<f32>) -> Result<()> {
    const STEP: usize = 4 << 20;
    memory::reserve(to, from.len())?;
    if from.len() <= STEP {
        to.par_extend(from.par_iter().with_min_len(VALUES_PER_TASK));
        return Ok(());
    }
    let half = from.len() / 2;
    let (front, back) = from.split_at_mut(half);
    let opposites = front.par_iter_mut().zip(back.par_iter_mut().rev());
    opposites.with_min_len(VALUES_PER_TASK).for_each(|(a, b)| mem::swap(a, b));
    while !from.is_empty() {
        let last = from.par_drain(from.len().saturating_sub(STEP)..);
        to.par_extend(last.rev().with_min_len(VALUES_PER_TASK));
        from.shrink_to_fit();
    }
    Ok(())
}

/// The fields that a file's vectors and labels came from, as far as it names them.
#[derive(Clone, Default)]
pub struct Chosen {
    pub vector: Option<String>,
    /// The names in a table that has a column for each dimension.
    pub dimensions: Vec<String>,
    pub label: Option<String>,
}

impl Chosen {
    /// Refuses a later shard in which other fields were chosen.
    pub fn check_same(&self, later: &Self) -> Result<()> {
        let roles =
            [("vectors", &self.vector, &later.vector), ("labels", &self.label, &later.label)];
        for (role, first, later) in roles {
            if let (Some(first), Some(later)) = (first, later) {
                ensure!(
                    first.eq_ignore_ascii_case(later),
                    "the {role} are in \"{later}\", but those of the first shard are in \"{first}\"; shards need the same names"
                );
            }
        }
        Ok(())
    }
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
    /// Aligned f32 values in this machine's byte order, in rows that start `stride` values apart.
    Mapped {
        file: Mmap,
        bytes: Range<usize>,
        dim: usize,
        stride: usize,
    },
    Sparse(sparse::Matrix),
}

const NOT_DENSE: &str = "the rows are sparse, and cannot be counts for PPMI";

impl Values {
    /// Appends rows of the same length. If either set is sparse, so is the result.
    pub fn append(&mut self, mut other: Self) -> Result<()> {
        match (&*self, &mut other) {
            (Self::Sparse(_), _) | (_, Self::Sparse(_)) => self.make_sparse()?,
            (_, Self::Owned { values, .. }) => return move_values(values, self.make_owned()?),
            (_, Self::Mapped { .. }) => return copy_rows(other.dense()?, self.make_owned()?),
        };
        let rows = other.make_sparse()?;
        let Self::Sparse(matrix) = self else { unreachable!("it was just made sparse") };
        Ok(matrix.append(rows)?)
    }

    fn make_owned(&mut self) -> Result<&mut Vec<f32>> {
        if let Self::Mapped { dim, .. } = *self {
            let mut values = Vec::new();
            copy_rows(self.dense()?, &mut values)?;
            *self = Self::Owned { values, dim };
        }
        match self {
            Self::Owned { values, .. } => Ok(values),
            _ => bail!(NOT_DENSE),
        }
    }

    pub fn rows(&self) -> Result<AnyRows<'_>> {
        Ok(match self {
            Self::Sparse(matrix) => matrix.as_rows().into(),
            _ => self.dense()?.into(),
        })
    }

    pub fn dense(&self) -> Result<Rows<'_>> {
        Ok(match self {
            Self::Owned { values, dim } => Rows::new(values, *dim)?,
            Self::Mapped { file, bytes, dim, stride } => {
                Rows::strided(bytemuck::cast_slice(&file[bytes.clone()]), *dim, *stride)?
            }
            Self::Sparse(_) => bail!(NOT_DENSE),
        })
    }

    pub fn make_sparse(&mut self) -> Result<sparse::Rows<'_>> {
        match self {
            Self::Sparse(matrix) => Ok(matrix.as_rows()),
            _ => {
                *self = Self::Sparse(sparse::Matrix::from_dense(self.dense()?)?);
                self.make_sparse()
            }
        }
    }

    pub fn cosine(&self, first: usize, second: usize) -> Result<f32> {
        Ok(match self {
            Self::Sparse(matrix) => {
                sparse::cosine(matrix.as_rows().row(first), matrix.as_rows().row(second))
            }
            _ => self.dense().map(|rows| cosimd::cosine(rows.row(first), rows.row(second)))?,
        })
    }

    /// One row for each list of terms: the signed sum of their unit vectors, as in gensim.
    /// A lone term keeps its values, so that its scores have the bits of the pair function.
    pub fn sums(&self, sums: &[Vec<Term>]) -> Result<Self> {
        let scaled = |values: &[f32], terms: &[Term]| {
            let mut values = values.to_vec();
            if terms.len() > 1 {
                cosimd::normalize(&mut values);
            }
            values
        };
        let dim = self.rows()?.dim();
        if let Self::Sparse(matrix) = self {
            let mut entries = Vec::new();
            for (sum, terms) in sums.iter().enumerate() {
                for term in terms {
                    let row = matrix.as_rows().row(term.row);
                    let cells = row.columns().iter().zip(scaled(row.values(), terms));
                    entries.extend(cells.map(|(&column, value)| (sum, column, term.sign * value)));
                }
            }
            return Ok(Self::Sparse(sparse::Matrix::from_entries(sums.len(), dim, entries)?));
        }
        let (rows, mut values) = (self.dense()?, memory::zeros(sums.len(), dim)?);
        for (sum, terms) in values.chunks_mut(dim).zip(sums) {
            for term in terms {
                let values = scaled(rows.row(term.row), terms);
                sum.iter_mut().zip(values).for_each(|(sum, value)| *sum += term.sign * value);
            }
        }
        Ok(Self::Owned { values, dim })
    }
}

/// A row, and whether an analogy adds it (1) or subtracts it (-1).
#[derive(Clone, Copy)]
pub struct Term {
    pub row: usize,
    pub sign: f32,
}

impl Term {
    /// The rows of a sum, which are not among its hits.
    pub fn rows(terms: &[Self]) -> RowSet {
        terms.iter().map(|term| term.row).collect()
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn values_that_are_moved_in_steps_keep_their_order() {
        let all = Vec::from_iter((0..(5 << 20) + 4).map(|value| value as f32));
        let mut moved = all[..3].to_vec();
        super::move_values(&mut all[3..].to_vec(), &mut moved).unwrap();
        assert!(moved == all);
    }
}
