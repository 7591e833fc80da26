//! Values that an index uses where they are.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use crate::{Element, Rows};

/// Any owner of values, such as a `Vec` or a memory map. It is only ever read, so a panic cannot
/// leave it half changed.
pub struct Owner<T>(AssertUnwindSafe<Arc<dyn AsRef<[T]> + Send + Sync>>);

impl<T> Owner<T> {
    pub fn new(owner: Arc<dyn AsRef<[T]> + Send + Sync>) -> Self {
        Self(AssertUnwindSafe(owner))
    }

    #[inline]
    pub fn values(&self) -> &[T] {
        (*self.0.0).as_ref()
    }
}

impl<T> Clone for Owner<T> {
    fn clone(&self) -> Self {
        Self::new(self.0.0.clone())
    }
}

/// The rows that an index was made over, and has not copied. There may be none.
#[derive(Clone)]
pub enum External<'a, T> {
    Borrowed(Rows<'a, T>),
    Owned { owner: Owner<T>, dim: usize },
}

impl<T: Element> External<'_, T> {
    #[inline]
    pub fn dim(&self) -> usize {
        match self {
            Self::Borrowed(rows) => rows.dim(),
            Self::Owned { dim, .. } => *dim,
        }
    }

    #[inline]
    pub fn row(&self, number: usize) -> &[T] {
        match self {
            Self::Borrowed(rows) => rows.row(number),
            Self::Owned { owner, dim } => &owner.values()[number * dim..][..*dim],
        }
    }
}
