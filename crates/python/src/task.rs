//! Runs the library's work at a cost that suits its length.
//!
//! Short work runs on the spot. Longer work releases the GIL and may use the pool. The longest
//! moves to another thread, while the calling one watches for Ctrl-C.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use cosimd::{Backend, Error};
use pyo3::prelude::*;

use crate::error::exception;
use crate::pool::{Pool, get_num_threads};

/// Work of fewer nanoseconds keeps the GIL. The library would not share out five times as much.
pub const SHORT: f64 = 2e4;
/// Work of fewer nanoseconds gains less from a local pool than moving there and back costs.
const WORTH_A_MOVE: f64 = 3e5;
/// Work of more nanoseconds can be interrupted.
pub const LONG: f64 = 5e7;
/// The nanoseconds of work between two chances to stop, where it has to be cut up for that.
pub const STEP: f64 = 4e8;
pub const POLL: Duration = Duration::from_millis(20);

/// Which threads a piece of work can use.
#[derive(Clone, Copy, PartialEq)]
pub enum Threads {
    /// Just one.
    One,
    /// Those that [`Task::backend`] allows.
    OfBackend,
    /// Those of the current pool: it calls functions that take no back end.
    OfPool,
}

/// What running work needs to know.
pub struct Task {
    pub backend: Backend,
    interrupted: AtomicBool,
}

impl Task {
    /// Fails once Ctrl-C has been pressed.
    pub fn check(&self) -> Result<(), Error> {
        if self.interrupted.load(Relaxed) { Err(Error::Cancelled) } else { Ok(()) }
    }

    /// Calls `work` on runs of `size` that make up `0..len`, at least once, until Ctrl-C.
    pub fn steps(
        &self,
        len: usize,
        size: usize,
        mut work: impl FnMut(Range<usize>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let size = size.max(1);
        (0..len.max(1)).step_by(size).try_for_each(|start| {
            self.check()?;
            work(start..len.min(start.saturating_add(size)))
        })
    }
}

/// Runs `work`, which would take one thread roughly `nanoseconds`.
pub fn run<R: Send>(
    py: Python,
    nanoseconds: f64,
    threads: Threads,
    work: impl FnOnce(&Task) -> Result<R, Error> + Send,
) -> PyResult<R> {
    run_keeping_gil(py, SHORT, nanoseconds, threads, work)
}

/// [`run`], but work of fewer nanoseconds than `limit` keeps the GIL.
pub fn run_keeping_gil<R: Send>(
    py: Python,
    limit: f64,
    nanoseconds: f64,
    threads: Threads,
    work: impl FnOnce(&Task) -> Result<R, Error> + Send,
) -> PyResult<R> {
    let pool = pool_for(py, nanoseconds, threads)?;
    let backend = Backend::active();
    let backend = if pool.is_some() { backend } else { backend.single_threaded() };
    let task = Task { backend, interrupted: AtomicBool::new(false) };
    let work = || match &pool {
        Some(Pool::Local(pool)) => pool.install(|| work(&task)),
        Some(Pool::Global) | None => work(&task),
    };
    let result = match nanoseconds {
        _ if nanoseconds < limit => work(),
        ..LONG => py.detach(work),
        _ => watch(py, &task, work)?,
    };
    result.map_err(exception)
}

fn pool_for(py: Python, nanoseconds: f64, threads: Threads) -> PyResult<Option<Pool>> {
    Ok(match threads {
        _ if nanoseconds < SHORT => None,
        Threads::One => None,
        Threads::OfBackend if get_num_threads(py) == 1 => None,
        Threads::OfBackend => Some(Pool::current(py)?)
            .filter(|pool| matches!(pool, Pool::Global) || nanoseconds >= WORTH_A_MOVE),
        Threads::OfPool => Some(Pool::current(py)?),
    })
}

/// Runs `work` on a thread of its own, and Python's signal handlers on this one. If one of them
/// raises, the work is told to stop, and the exception follows once it has.
fn watch<R: Send>(py: Python, task: &Task, work: impl FnOnce() -> R + Send) -> PyResult<R> {
    py.detach(|| {
        std::thread::scope(|scope| {
            let (sender, receiver) = mpsc::channel();
            std::thread::Builder::new().spawn_scoped(scope, move || drop(sender.send(work())))?;
            loop {
                match receiver.recv_timeout(POLL) {
                    Err(RecvTimeoutError::Timeout) => {
                        // There are no handlers to run once the interpreter is shutting down.
                        let handled = Python::try_attach(|py| py.check_signals()).transpose();
                        handled.inspect_err(|_| task.interrupted.store(true, Relaxed))?;
                    }
                    result => return Ok(result.expect("the work ends with a result")),
                }
            }
        })
    })
}
