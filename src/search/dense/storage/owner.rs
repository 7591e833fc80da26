//! Values that an index uses where they are.

use std::any::Any;
use std::ops::Range;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use bytemuck::Pod;

use crate::kernel::codes::Line;
use crate::{Element, Error, Rows, memory};

/// Any owner of values, such as a `Vec` or a memory map. It is only ever read, so a panic cannot
/// leave it half changed.
pub struct Owner<T> {
    values: AssertUnwindSafe<Arc<dyn AsRef<[T]> + Send + Sync>>,
    /// The bytes of the heap that it keeps in use, unless those are counted elsewhere.
    pub heap_bytes: usize,
}

impl<T> Owner<T> {
    /// It counts as being on the heap if it is a `Vec`, a `Box` or an `Arc` of the values.
    pub fn of(values: impl AsRef<[T]> + Send + Sync + 'static) -> Self
    where
        T: 'static,
    {
        let any: &dyn Any = &values;
        let is_on_heap = any.is::<Vec<T>>() || any.is::<Box<[T]>>() || any.is::<Arc<[T]>>();
        let heap_bytes = if is_on_heap { size_of_val(values.as_ref()) } else { 0 };
        Self::new(Arc::new(values), heap_bytes)
    }

    pub fn new(values: Arc<dyn AsRef<[T]> + Send + Sync>, heap_bytes: usize) -> Self {
        Self { values: AssertUnwindSafe(values), heap_bytes }
    }

    #[inline]
    pub fn values(&self) -> &[T] {
        (*self.values.0).as_ref()
    }
}

impl<T> Clone for Owner<T> {
    fn clone(&self) -> Self {
        Self::new(self.values.0.clone(), self.heap_bytes)
    }
}

/// A part of some bytes that clones share, on the heap or in a file.
#[derive(Clone)]
pub struct Bytes {
    pub owner: Owner<u8>,
    pub range: Range<usize>,
}

impl Bytes {
    /// `len` bytes on the heap that start on a cache line, and are zero until `fill` changes them.
    pub fn filled(
        len: usize,
        fill: impl FnOnce(&mut [u8]) -> Result<(), Error>,
    ) -> Result<Self, Error> {
        // Zeroed bytes cost nothing until the threads write them, unlike zeroed aligned lines.
        let mut bytes: Vec<u8> = memory::zeros(len.saturating_add(size_of::<Line>()), 1)?;
        let start = bytes.as_ptr().addr().wrapping_neg() % size_of::<Line>();
        fill(&mut bytes[start..start + len])?;
        Ok(Self { owner: Owner::of(bytes), range: start..start + len })
    }

    pub fn as_slice(&self) -> &[u8] {
        &self.owner.values()[self.range.clone()]
    }
}

/// Panics unless the bytes are aligned for `T`, and a whole number of them.
impl<T: Pod> AsRef<[T]> for Bytes {
    fn as_ref(&self) -> &[T] {
        bytemuck::cast_slice(self.as_slice())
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
    pub fn rows(&self) -> Rows<'_, T> {
        match self {
            Self::Borrowed(rows) => *rows,
            Self::Owned { owner, dim } => {
                Rows::new(owner.values(), *dim).expect("an owner's values never change")
            }
        }
    }

    pub fn heap_bytes(&self) -> usize {
        if let Self::Owned { owner, .. } = self { owner.heap_bytes } else { 0 }
    }
}
