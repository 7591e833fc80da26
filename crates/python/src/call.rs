//! Runs a call of the library: without the GIL, with the pool's help, and until Ctrl-C.

use std::ops::ControlFlow;
use std::sync::{Mutex, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use cosimd::{Context, Error};
use pyo3::prelude::*;
use rayon::ThreadPool;

use crate::error::exception;
use crate::pool;

/// A call that reads fewer values takes microseconds. It keeps the GIL, which could take
/// milliseconds to get back, and stays on its thread.
pub const SMALL: usize = 1 << 17;

/// How often a long call looks for signals. Each look needs the GIL.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(50);

/// Runs `work`, which reads about `size` values, counting each as often as it is used.
#[inline]
pub fn run<R: Send>(
    py: Python,
    size: usize,
    work: impl FnOnce(Context) -> Result<R, Error> + Send,
) -> PyResult<R> {
    run_on(py, size, false, work)
}

/// [`run`], with the choice to stay on the calling thread.
#[inline]
pub fn run_on<R: Send>(
    py: Python,
    size: usize,
    single_threaded: bool,
    work: impl FnOnce(Context) -> Result<R, Error> + Send,
) -> PyResult<R> {
    if size < SMALL {
        return run_with_gil(py, size, work);
    }
    let pool = if single_threaded { None } else { pool::current(py)? };
    let (caller, last_look, raised) =
        (thread::current().id(), Mutex::new(Instant::now()), OnceLock::new());
    // Python runs signal handlers only on its own thread, which always takes part in the work.
    let handle_signals = |_| {
        let mut last_look = last_look.lock().unwrap_or_else(PoisonError::into_inner);
        if thread::current().id() == caller && last_look.elapsed() >= SIGNAL_INTERVAL {
            // There are no handlers to run once the interpreter is shutting down.
            if let Some(Err(error)) = Python::try_attach(|py| py.check_signals()) {
                raised.get_or_init(|| error);
            }
            *last_look = Instant::now();
        }
        raised.get().map_or(ControlFlow::Continue(()), |_| ControlFlow::Break(()))
    };
    let result = py.detach(|| work(context(pool.as_deref()).progress(&handle_signals)));
    raised.into_inner().map_or_else(|| result.map_err(exception), Err)
}

/// [`run`] for work that must keep the GIL. No Python code runs during it, so Ctrl-C has to wait.
#[inline]
pub fn run_with_gil<R>(
    py: Python,
    size: usize,
    work: impl FnOnce(Context) -> Result<R, Error>,
) -> PyResult<R> {
    let pool = if size < SMALL { None } else { pool::current(py)? };
    work(context(pool.as_deref())).map_err(exception)
}

#[inline]
fn context(pool: Option<&ThreadPool>) -> Context<'_> {
    pool.map_or(Context::new().single_threaded(), |pool| Context::new().pool(pool))
}
