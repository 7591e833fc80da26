//! One side of a matrix product, with what its blocks would otherwise each find out about a row.

use std::ops::Range;
use std::sync::OnceLock;

use crate::rows::Source;
use crate::{Backend, Element, Error, Picked, Rows, memory};

/// Facts that take a pass over a whole row. The first block that needs one computes it.
#[derive(Clone, Default)]
pub struct RowFacts {
    norm: OnceLock<f64>,
    has_zero: OnceLock<bool>,
}

impl RowFacts {
    /// Room for the facts of `rows` rows, if it is `worthwhile` to keep them.
    pub fn cache(rows: usize, worthwhile: bool) -> Result<Vec<Self>, Error> {
        memory::filled(if worthwhile { rows } else { 0 }, Self::default())
    }
}

#[derive(Clone, Copy)]
pub struct Operand<'a, S> {
    pub rows: S,
    /// Empty, or one for each row, by its number.
    pub facts: &'a [RowFacts],
}

impl<S> Operand<'_, S> {
    pub fn uncached(rows: S) -> Self {
        Self { rows, facts: &[] }
    }

    /// The norm of a row, in a type that holds any.
    #[inline]
    pub fn norm<T: Element>(&self, backend: Backend, index: usize) -> f64
    where
        S: Source<T>,
    {
        let compute = || backend.kernels().full_range_norm(self.rows.at(index));
        let facts = self.facts.get(self.rows.number(index));
        facts.map_or_else(compute, |facts| cached(&facts.norm, compute))
    }
}

impl<'a, T: Element> Operand<'a, Rows<'a, T>> {
    pub fn has_zero(&self, backend: Backend, index: usize) -> bool {
        let compute =
            || self.rows.row(index).iter().fold(false, |any, value| any | value.is_zero());
        self.facts.get(index).map_or_else(compute, |facts| {
            // The norm will be needed too, and this way the row comes from memory only once.
            self.norm(backend, index);
            cached(&facts.has_zero, compute)
        })
    }

    pub fn slice(self, rows: Range<usize>) -> Self {
        Self {
            facts: self.facts.get(rows.clone()).unwrap_or_default(),
            rows: self.rows.slice(rows),
        }
    }

    pub fn pick(self, indices: &'a [usize]) -> Operand<'a, Picked<'a, T>> {
        Operand { rows: self.rows.pick(indices), facts: self.facts }
    }
}

/// Two threads may both compute the value, which is quicker than putting one to sleep.
fn cached<V: Copy>(cell: &OnceLock<V>, compute: impl Fn() -> V) -> V {
    cell.get().copied().unwrap_or_else(|| {
        let value = compute();
        *cell.get_or_init(|| value)
    })
}
