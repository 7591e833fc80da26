//! Vectors whose allocation fails with [`Error::Allocation`], where `Vec`'s would abort.
//!
//! ```
//! use cosimd::memory;
//!
//! let mut values: Vec<f32> = memory::zeros(3, 2)?;
//! assert!(memory::reserve(&mut values, usize::MAX).is_err());
//! assert!(memory::with_capacity::<u8>(10)?.capacity() >= 10);
//! assert_eq!(memory::copy(&[7, 7])?, memory::filled(2, 7)?);
//! # Ok::<(), cosimd::Error>(())
//! ```

use std::cell::Cell;

use bytemuck::Zeroable;

use crate::Error;
use crate::backend::advise_huge_pages;

/// `rows` × `columns` zeros, in huge pages if they are many.
pub fn zeros<T: Zeroable>(rows: usize, columns: usize) -> Result<Vec<T>, Error> {
    let len = rows as u128 * columns as u128;
    let values = usize::try_from(len).ok().and_then(|len| bytemuck::try_zeroed_vec(len).ok());
    let mut values = values.ok_or_else(|| too_large::<T>(len))?;
    advise_huge_pages(&mut values);
    Ok(values)
}

/// `len` clones of `value`.
pub fn filled<T: Clone>(len: usize, value: T) -> Result<Vec<T>, Error> {
    let mut values = with_capacity(len)?;
    advise_huge_pages(values.spare_capacity_mut());
    values.resize(len, value);
    Ok(values)
}

/// Makes room for `more` values, growing by doubling.
pub fn reserve<T>(values: &mut Vec<T>, more: usize) -> Result<(), Error> {
    values.try_reserve(more).map_err(|_| too_large::<T>(values.len() as u128 + more as u128))
}

/// Adds `value`. A full vector first grows by doubling, and by at least `growth`.
#[inline]
pub(crate) fn push<T>(values: &mut Vec<T>, value: T, growth: usize) -> Result<(), Error> {
    if values.len() == values.capacity() {
        reserve(values, growth.max(1))?;
    }
    values.push(value);
    Ok(())
}

/// The values of `items`.
pub(crate) fn collect<T>(items: impl ExactSizeIterator<Item = T>) -> Result<Vec<T>, Error> {
    let mut values = with_capacity(items.len())?;
    values.extend(items);
    Ok(values)
}

/// A copy of `values`.
pub fn copy<T: Copy>(values: &[T]) -> Result<Vec<T>, Error> {
    let mut copy = with_capacity(values.len())?;
    copy.extend_from_slice(values);
    Ok(copy)
}

/// Makes room for `total` values in all, and no more.
pub(crate) fn reserve_total<T>(values: &mut Vec<T>, total: usize) -> Result<(), Error> {
    values
        .try_reserve_exact(total.saturating_sub(values.len()))
        .map_err(|_| too_large::<T>(total as u128))
}

/// An empty vector with room for `capacity` values.
pub fn with_capacity<T>(capacity: usize) -> Result<Vec<T>, Error> {
    let mut values = Vec::new();
    reserve(&mut values, capacity)?;
    Ok(values)
}

fn too_large<T>(len: u128) -> Error {
    Error::Allocation { bytes: len.saturating_mul(size_of::<T>() as u128) }
}

/// Lends `len` floats of arbitrary value that start on a cache line. The thread keeps the memory
/// for its next call, so `len` should stay within a few megabytes.
pub(crate) fn with_scratch<R>(len: usize, work: impl FnOnce(&mut [f32]) -> R) -> R {
    thread_local!(static SCRATCH: Cell<Vec<f32>> = const { Cell::new(Vec::new()) });
    const LINE: usize = 64 / size_of::<f32>();

    let mut scratch = SCRATCH.try_with(Cell::take).unwrap_or_default();
    if scratch.len() < len + LINE {
        scratch = vec![0.0; len + LINE];
    }
    let start = scratch.as_ptr().align_offset(64).min(LINE);
    let result = work(&mut scratch[start..][..len]);
    // This fails only while the thread is ending.
    let _ = SCRATCH.try_with(|kept| kept.set(scratch));
    result
}
