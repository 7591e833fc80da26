//! The types that vectors can be made of.

#[cfg(feature = "half")]
use half::{bf16, f16};

use crate::backend::{ElementKernels, Kernels};
use crate::kernel::value::Value;

/// A type that vectors can be made of: `f32`, `i8`, `u8` and, with the `half` feature, `f16` and
/// `bf16`. Compact types are widened as they are loaded, and results are always `f32`.
///
/// ```
/// assert_eq!(cosimd::cosine(&[3i8, 4], &[4, 3]), 0.96);
/// ```
pub trait Element: Sealed {}

/// An [`Element`] that is a floating-point number: `f32`, `f16` or `bf16`.
///
/// ```
/// fn size<T: cosimd::Float>(index: &cosimd::Index<T>) -> usize {
///     index.len() * index.dim() * size_of::<T>()
/// }
/// assert_eq!(size(&cosimd::Index::<f32>::empty(3)?), 0);
/// # Ok::<(), cosimd::Error>(())
/// ```
pub trait Float: Element {}

pub trait Sealed: Value + crate::search::any::Tagged {
    /// This type's kernels among those of a back end.
    fn kernels(all: &ElementKernels) -> &Kernels<Self>;
}

macro_rules! element {
    ($type:ident $(: $float:ident)?) => {
        impl Sealed for $type {
            #[inline]
            fn kernels(all: &ElementKernels) -> &Kernels<Self> {
                &all.$type
            }
        }
        impl Element for $type {}
        $(impl $float for $type {})?
    };
}

element!(f32: Float);
element!(i8);
element!(u8);
#[cfg(feature = "half")]
element!(f16: Float);
#[cfg(feature = "half")]
element!(bf16: Float);
