//! How threads share an index: changes take turns, and nothing else ever waits.

use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use super::Kind;
use crate::task::POLL;

/// A change of fewer nanoseconds is made in place, since a copy could cost more than the change.
pub const BRIEF: f64 = 1e6;

const REENTERED: &str = "a signal handler cannot change an index in the middle of another change";

pub struct Shared(Mutex<State>);

struct State {
    index: Arc<Kind>,
    /// Belongs to `process`.
    writer: Arc<WriterLock>,
    process: u32,
}

impl Shared {
    pub fn new(index: Arc<Kind>) -> Self {
        Self(Mutex::new(State { index, writer: Arc::default(), process: std::process::id() }))
    }

    pub fn snapshot(&self, py: Python) -> Arc<Kind> {
        self.state(py).index.clone()
    }

    /// Runs `change`, which must keep the GIL if it is [`BRIEF`]. A longer one works on a copy, so
    /// that searches, a forked child and Ctrl-C all find the index as it was.
    pub fn change<R>(
        &self,
        py: Python,
        nanoseconds: f64,
        change: impl FnOnce(&mut Kind) -> PyResult<R>,
    ) -> PyResult<R> {
        let writer = self.writer_lock(py);
        let _guard = writer.acquire(py)?;
        if nanoseconds < BRIEF {
            return change(Arc::make_mut(&mut self.state(py).index));
        }
        let mut copy = self.snapshot(py);
        let result = change(Arc::make_mut(&mut copy))?;
        self.state(py).index = copy;
        Ok(result)
    }

    /// A forked child gets a new lock, since it lacks the thread that may have held the old one.
    fn writer_lock(&self, py: Python) -> Arc<WriterLock> {
        let (mut state, process) = (self.state(py), std::process::id());
        if state.process != process {
            (state.writer, state.process) = (Arc::default(), process);
        }
        state.writer.clone()
    }

    /// The mutex is held only together with the GIL, so `os.fork` never copies it locked.
    fn state(&self, _: Python) -> MutexGuard<'_, State> {
        lock(&self.0)
    }
}

/// A lock that knows which thread holds it, and whose wait Ctrl-C can end.
#[derive(Default)]
struct WriterLock {
    holder: Mutex<Option<ThreadId>>,
    released: Condvar,
}

struct WriterGuard<'a>(&'a WriterLock);

impl WriterLock {
    fn acquire(&self, py: Python) -> PyResult<WriterGuard<'_>> {
        let this = thread::current().id();
        let mut holder = match &mut *lock(&self.holder) {
            Some(holder) if *holder == this => return Err(PyRuntimeError::new_err(REENTERED)),
            holder => *holder.get_or_insert(this),
        };
        while holder != this {
            py.check_signals()?;
            holder = py.detach(|| {
                let waited = self
                    .released
                    .wait_timeout_while(lock(&self.holder), POLL, |holder| holder.is_some());
                *waited.unwrap_or_else(PoisonError::into_inner).0.get_or_insert(this)
            });
        }
        Ok(WriterGuard(self))
    }
}

impl Drop for WriterGuard<'_> {
    fn drop(&mut self) {
        *lock(&self.0.holder) = None;
        self.0.released.notify_one();
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
