//! Turning counts into weights.

use anyhow::{Context, Result, ensure};
use clap::ValueEnum;
use cosimd::Metric;
use cosimd::sparse::{self, Bm25, Bm25Options, TfIdf, TfIdfOptions};

use crate::vectors::{Values, Vectors};

#[derive(Clone, Copy, PartialEq, ValueEnum)]
pub enum Weight {
    #[value(alias = "tf-idf")]
    Tfidf,
    Bm25,
    Ppmi,
}

/// The exponent of the context counts that gives plain PPMI.
pub const NO_SMOOTHING: f64 = 1.0;

impl Weight {
    pub fn apply(self, sets: &mut [Vectors]) -> Result<()> {
        match self {
            Self::Tfidf => tfidf(sets),
            Self::Bm25 => bm25(sets),
            Self::Ppmi => ppmi(sets),
        }
    }
}

/// The first set decides the weights of all.
fn tfidf(sets: &mut [Vectors]) -> Result<()> {
    let mut fitted = None;
    for Vectors { values, is_rescaled, .. } in sets {
        // The weights have length 1 at any scale of the counts.
        *is_rescaled = false;
        let counts = values.make_sparse()?;
        let weights = match &fitted {
            Some(weights) => weights,
            None => fitted.insert(TfIdf::fit(counts, TfIdfOptions::default())?),
        };
        *values = Values::Sparse(weights.transform(counts)?);
    }
    Ok(())
}

/// The sets are documents and queries, whose dot products become the scores.
fn bm25(sets: &mut [Vectors]) -> Result<()> {
    ensure!(
        sets.iter().all(|set| !set.is_rescaled),
        "BM25 needs counts in the range of a 32-bit float"
    );
    let [documents, queries] = sets else { unreachable!("only search takes BM25") };
    let counts = documents.values.make_sparse()?;
    let weights = Bm25::fit(counts, Bm25Options::default())?;
    documents.values = Values::Sparse(weights.transform(counts)?);
    documents.metric = Some(Metric::Dot);
    let weighted = weights.transform_queries(queries.values.make_sparse()?);
    queries.values = Values::Sparse(weighted.context("in the queries")?);
    Ok(())
}

/// The sets are one table.
fn ppmi(sets: &mut [Vectors]) -> Result<()> {
    let dim = sets[0].values.rows()?.dim();
    let mut counts = sparse::Matrix::from_entries(0, dim, [])?;
    for set in &*sets {
        ensure!(!set.is_rescaled, "PPMI needs counts in the range of a 32-bit float");
        let rows = set.values.dense()?;
        rows.iter().try_for_each(|row| counts.push_dense(row))?;
    }
    let (weights, mut first_row) = (sparse::ppmi(counts.as_rows(), NO_SMOOTHING)?, 0);
    drop(counts);
    for set in sets {
        let (mut own, end) = (sparse::Matrix::from_entries(0, dim, [])?, first_row + set.len()?);
        own.append(weights.as_rows().slice(first_row..end))?;
        (set.values, first_row) = (Values::Sparse(own), end);
    }
    Ok(())
}
