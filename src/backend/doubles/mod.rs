//! The `f64` lanes of each instruction set. They load only `f64`.
//!
//! Those that fuse their multiply-adds all sum in sixteen logical lanes, and so agree bit for bit.

#[cfg(backend_x86)]
pub(super) mod avx2;
#[cfg(backend_x86)]
pub(super) mod avx512;
#[cfg(backend_wide)]
pub(super) mod portable;
