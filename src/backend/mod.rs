//! The back ends, and the choice between them. The only home of `unsafe` in this crate.

#![allow(unsafe_code)]

#[macro_use]
mod table;

#[cfg(backend_x86)]
mod avx2;
#[cfg(backend_x86)]
mod avx512;
#[cfg(feature = "bytes")]
mod bits;
mod doubles;
mod isa;
mod kernels;
mod pages;
#[cfg(backend_wide)]
mod portable;
#[cfg(feature = "search")]
mod row_fn;
mod scalar;
#[cfg(feature = "rayon")]
mod scoped_job;
#[cfg(feature = "search")]
mod screening;
mod strided;

use std::fmt;
use std::marker::PhantomData;
use std::str::FromStr;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

#[cfg(feature = "bytes")]
pub(crate) use self::bits::BitKernels;
use self::isa::Isa;
pub(crate) use self::kernels::{Compiled, FloatKernels, I16Kernels, Kernels};
pub(crate) use self::pages::advise_huge_pages;
#[cfg(feature = "search")]
pub(crate) use self::row_fn::{Closure, RowFn};
#[cfg(feature = "rayon")]
pub(crate) use self::scoped_job::ScopedJob;
#[cfg(feature = "search")]
pub(crate) use self::screening::ScreenKernels;
pub(crate) use self::strided::Strided;
use crate::{Element, Error};

/// Where work runs: an instruction set that this CPU has, and whether threads may help.
///
/// Each free function of this crate is also a method here, and stands for that method on
/// [`Backend::active`]. A back end displays as `scalar`, `wide`, `neon`, `avx2` or `avx512`, and
/// parses from the same names.
///
/// ```
/// use cosimd::Backend;
///
/// for backend in Backend::available() {
///     assert_eq!(backend.cosine(&[3.0, 4.0], &[4.0, 3.0]), 0.96, "on {backend}");
/// }
/// assert_eq!("scalar".parse::<Backend>()?.to_string(), "scalar");
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Backend {
    /// Its instructions have been detected. Safety rests on this.
    isa: Isa,
    threads: bool,
}

/// The place in [`Isa::ALL`] of the active back end's, once it is known.
static ACTIVE: AtomicUsize = AtomicUsize::new(usize::MAX);

impl Backend {
    /// The widest back end that this CPU has, or the one that the environment variable
    /// `COSIMD_BACKEND` names if this CPU has that. It is chosen once, on first use.
    ///
    /// ```
    /// println!("running on {}", cosimd::Backend::active());
    /// ```
    #[inline]
    pub fn active() -> Self {
        let isa = Isa::ALL.get(ACTIVE.load(Relaxed)).copied().unwrap_or_else(Self::choose);
        Self { isa, threads: true }
    }

    #[cold]
    fn choose() -> Isa {
        let named = std::env::var("COSIMD_BACKEND").ok().and_then(|name| name.parse().ok());
        let chosen = named.or(Self::available().last()).expect("scalar is always available");
        ACTIVE.store(chosen.isa as usize, Relaxed);
        chosen.isa
    }

    /// The back ends that this CPU can run, narrowest first.
    ///
    /// ```
    /// assert!(cosimd::Backend::available().any(|backend| backend == cosimd::Backend::active()));
    /// ```
    pub fn available() -> impl Iterator<Item = Self> {
        Isa::detected().map(|isa| Self { isa, threads: true })
    }

    /// The same back end, with every call kept on the calling thread.
    ///
    /// Otherwise jobs of more than about 100 µs use the current rayon pool.
    ///
    /// ```
    /// let rows = cosimd::Rows::new(&[3.0, 4.0, 4.0, 3.0], 2)?;
    /// let matrix = cosimd::Backend::active().single_threaded().cosine_matrix(rows, rows)?;
    /// assert_eq!(matrix.shape(), (2, 2));
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    #[must_use]
    pub fn single_threaded(self) -> Self {
        Self { threads: false, ..self }
    }

    /// The CPU features that this back end uses, as Rust's `target_feature` names them.
    ///
    /// ```
    /// assert!("scalar".parse::<cosimd::Backend>()?.cpu_features().is_empty());
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn cpu_features(self) -> &'static [&'static str] {
        self.isa.features()
    }

    /// Does `rounds` of multiply-adds in registers on this thread, and returns the number of
    /// floating-point operations. Timing it gives the back end's peak rate on one core.
    ///
    /// ```
    /// let start = std::time::Instant::now();
    /// let operations = cosimd::Backend::active().peak_burst(1_000_000);
    /// println!("{:.0} GFLOP/s", operations as f64 / start.elapsed().as_secs_f64() / 1e9);
    /// ```
    pub fn peak_burst(self, rounds: usize) -> u64 {
        self.float_kernels().peak_burst(rounds)
    }

    #[inline]
    pub(crate) fn kernels<T: Element>(self) -> Kernels<T> {
        Kernels(self.isa, PhantomData)
    }

    #[inline]
    pub(crate) fn float_kernels(self) -> FloatKernels {
        FloatKernels(self.isa)
    }

    #[cfg(feature = "f64")]
    #[inline]
    pub(crate) fn f64_kernels(self) -> kernels::F64Kernels {
        kernels::F64Kernels(self.isa)
    }

    #[cfg(feature = "bytes")]
    #[inline]
    pub(crate) fn bit_kernels(self) -> BitKernels {
        BitKernels(self.isa)
    }

    pub(crate) fn i16_kernels(self) -> Option<I16Kernels> {
        self.isa.multiplies_i16().then_some(I16Kernels(self.isa))
    }

    #[cfg(feature = "search")]
    pub(crate) fn screen_kernels(self) -> Option<ScreenKernels> {
        self.isa.multiplies_bytes().then_some(ScreenKernels(self.isa))
    }

    #[cfg(feature = "rayon")]
    pub(crate) fn may_use_threads(self) -> bool {
        self.threads
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.isa.name())
    }
}

impl fmt::Debug for Backend {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{self}{}", if self.threads { "" } else { " (single-threaded)" })
    }
}

impl FromStr for Backend {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        Self::available()
            .find(|backend| backend.isa.name().eq_ignore_ascii_case(name))
            .ok_or_else(|| Error::UnavailableBackend { name: name.to_owned() })
    }
}
