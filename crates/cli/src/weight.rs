//! Turning counts into weights.

use anyhow::{Result, ensure};
use clap::ValueEnum;
use cosimd::sparse::{self, TfIdf, TfIdfOptions};

use crate::vectors::{Values, Vectors};

#[derive(Clone, Copy, ValueEnum)]
pub enum Weight {
    #[value(alias = "tf-idf")]
    Tfidf,
    Ppmi,
}

/// The exponent of the context counts that gives plain PPMI.
pub const NO_SMOOTHING: f64 = 1.0;

impl Weight {
    pub fn apply(self, sets: &mut [Vectors]) -> Result<()> {
        match self {
            Self::Tfidf => tfidf(sets),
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

/// The sets are one table.
fn ppmi(sets: &mut [Vectors]) -> Result<()> {
    let dim = sets[0].values.rows()?.dim();
    let mut counts = sparse::Matrix::from_entries(0, dim, [])?;
    for set in &*sets {
        ensure!(!set.is_rescaled, "PPMI needs counts in the range of a 32-bit float");
        let rows = set.values.dense()?;
        rows.iter().try_for_each(|row| counts.push_dense(row))?;
    }
    let (mut offsets, mut columns, mut values) =
        sparse::ppmi(counts.as_rows(), NO_SMOOTHING)?.into_parts();
    for set in sets.iter_mut().rev() {
        let first_row = offsets.len() - 1 - set.len()?;
        let start = offsets[first_row];
        let own = offsets[first_row..].iter().map(|offset| offset - start).collect();
        set.values = Values::Sparse(sparse::Matrix::new(
            own,
            columns.split_off(start),
            values.split_off(start),
            dim,
        )?);
        offsets.truncate(first_row + 1);
    }
    Ok(())
}
