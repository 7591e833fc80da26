//! The options that every long operation takes.

use std::fmt;
use std::ops::ControlFlow;

use super::Progress;
use super::progress::Callback;
use crate::Backend;

/// How a call runs: its back end, its threads, and a callback that sees its progress and can cancel it.
///
/// The functions over many dense rows are methods of a context, a search takes one through
/// [`Search::context`](crate::Search::context), and everything else has a form that ends in `_with`
/// or `with_context`. A [`Backend`] converts into a context.
///
/// The calling thread always does the work, and threads of the pool join in as they become free.
/// So however busy the pool is, a call takes little longer than it would on one thread.
///
/// ```
/// use std::ops::ControlFlow;
/// use cosimd::{Context, Error, Rows};
///
/// let rows = Rows::new(&[3.0, 4.0, 4.0, 3.0], 2)?;
/// let context = Context::new().max_threads(2);
/// assert_eq!(context.cosine_matrix(rows, rows)?.shape(), (2, 2));
///
/// let give_up = |_| ControlFlow::Break(());
/// assert_eq!(context.progress(&give_up).cosine_matrix(rows, rows), Err(Error::Cancelled));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Copy)]
#[must_use]
pub struct Context<'a> {
    pub(crate) backend: Backend,
    /// If not, an index uses its own back end.
    backend_was_chosen: bool,
    pub(super) max_threads: usize,
    #[cfg(feature = "rayon")]
    pub(super) pool: Option<&'a rayon::ThreadPool>,
    pub(super) progress: Option<Callback<'a>>,
}

impl<'a> Context<'a> {
    /// The active back end, all threads of the current rayon pool, and no callback.
    #[inline]
    pub fn new() -> Self {
        Self { backend_was_chosen: false, ..Backend::active().into() }
    }

    /// Runs on `backend`.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, backend_was_chosen: true, ..self }
    }

    /// Uses at most `threads` threads, counting the calling one, and never more than the pool has.
    pub fn max_threads(self, threads: usize) -> Self {
        Self { max_threads: threads.max(1), ..self }
    }

    /// Keeps the work on the calling thread.
    pub fn single_threaded(self) -> Self {
        self.max_threads(1)
    }

    /// Takes helpers from `pool`, in place of the current one. Unlike `ThreadPool::install`, this
    /// does not wait for one of its threads to become free.
    ///
    /// ```
    /// let pool = rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap();
    /// let mut values = [2.0, 0.0];
    /// cosimd::Context::new().pool(&pool).normalize_rows(&mut values, 2)?;
    /// assert_eq!(values, [1.0, 0.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    #[cfg(feature = "rayon")]
    pub fn pool(self, pool: &'a rayon::ThreadPool) -> Self {
        Self { pool: Some(pool), ..self }
    }

    /// Calls `progress` as parts of the work are finished, from any of the working threads but only
    /// one at a time. The others work on meanwhile.
    ///
    /// If it breaks, the call ends with [`Error::Cancelled`](crate::Error::Cancelled). An index is
    /// then unchanged, but a buffer that the call was writing to may be partly written.
    pub fn progress(self, progress: &'a (dyn Fn(Progress) -> ControlFlow<()> + Sync)) -> Self {
        Self { progress: Some(progress), ..self }
    }

    /// Runs on `default`, unless a back end was chosen.
    pub(crate) fn or_backend(self, default: Backend) -> Self {
        if self.backend_was_chosen { self } else { self.backend(default) }
    }

    /// For a part of a job whose progress is counted elsewhere.
    pub(crate) fn without_progress(self) -> Self {
        Self { progress: None, ..self }
    }
}

impl Default for Context<'_> {
    fn default() -> Self {
        Self::new()
    }
}

impl From<Backend> for Context<'_> {
    #[inline]
    fn from(backend: Backend) -> Self {
        Self {
            backend,
            backend_was_chosen: true,
            max_threads: usize::MAX,
            #[cfg(feature = "rayon")]
            pool: None,
            progress: None,
        }
    }
}

impl fmt::Debug for Context<'_> {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Context")
            .field("backend", &self.backend)
            .field("max_threads", &self.max_threads)
            .finish_non_exhaustive()
    }
}
