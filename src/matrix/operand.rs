//! One side of a matrix product, with the norms that its blocks would otherwise each compute.

use std::ops::Range;
use std::sync::OnceLock;

use crate::{Backend, Element, Rows};

/// A row's norm, once a block has needed it.
pub type NormCache = OnceLock<f64>;

#[derive(Clone, Copy)]
pub struct Operand<'a, T> {
    pub rows: Rows<'a, T>,
    /// Empty, or one for each row.
    pub norms: &'a [NormCache],
}

impl<'a, T: Element> Operand<'a, T> {
    pub fn uncached(rows: Rows<'a, T>) -> Self {
        Self { rows, norms: &[] }
    }

    /// The norm of a row, in a type that holds any.
    #[inline]
    pub fn norm(&self, backend: Backend, row: usize) -> f64 {
        let cache = self.norms.get(row);
        // Two threads may both compute it, which is quicker than putting one to sleep.
        cache.and_then(OnceLock::get).copied().unwrap_or_else(|| {
            let norm = backend.kernels().full_range_norm(self.rows.row(row));
            cache.map_or(norm, |cache| *cache.get_or_init(|| norm))
        })
    }

    pub fn slice(self, rows: Range<usize>) -> Self {
        let norms = self.norms.get(rows.clone()).unwrap_or_default();
        Self { rows: self.rows.slice(rows), norms }
    }
}
