//! How threads share an index: changes take turns, and nothing else ever waits.

use std::ops::{Deref, DerefMut};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::thread::{self, ThreadId};

use cosimd::{AnyIndex, Context, Error};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

use crate::call::{self, SIGNAL_INTERVAL};

/// A change of fewer values takes about a millisecond. It is made in place and keeps the GIL, since
/// a copy could cost more than the change.
pub const IN_PLACE: usize = 1 << 20;

const REENTERED: &str = "a signal handler cannot change an index in the middle of another change";

/// An index, and the Python object that owns its rows if it does not own them itself.
#[derive(Clone)]
pub struct Snapshot {
    index: AnyIndex<'static>,
    _owner: Option<Arc<Py<PyAny>>>,
}

impl Snapshot {
    pub fn new(index: AnyIndex<'static>, owner: Option<Py<PyAny>>) -> Arc<Self> {
        Arc::new(Self { index, _owner: owner.map(Arc::new) })
    }
}

impl Deref for Snapshot {
    type Target = AnyIndex<'static>;

    fn deref(&self) -> &Self::Target {
        &self.index
    }
}

impl DerefMut for Snapshot {
    fn deref_mut(&mut self) -> &mut Self::Target {
        &mut self.index
    }
}

pub struct Shared(Mutex<State>);

struct State {
    index: Arc<Snapshot>,
    /// Belongs to `process`.
    writer: Arc<WriterLock>,
    process: u32,
}

impl Shared {
    pub fn new(index: Arc<Snapshot>) -> Self {
        Self(Mutex::new(State { index, writer: Arc::default(), process: std::process::id() }))
    }

    pub fn snapshot(&self, py: Python) -> Arc<Snapshot> {
        self.state(py).index.clone()
    }

    /// Runs `change`, of `size` values. Unless it is made [`IN_PLACE`] it works on a copy, so that
    /// searches, a forked child and Ctrl-C all find the index as it was.
    pub fn change<R: Send>(
        &self,
        py: Python,
        size: usize,
        change: impl FnOnce(&mut AnyIndex<'static>, Context) -> Result<R, Error> + Send,
    ) -> PyResult<R> {
        // A change that keeps the GIL needs the lock only in order to wait for its holder.
        let must_lock = size >= IN_PLACE || self.state(py).writer.is_held();
        let writer = must_lock.then(|| self.writer_lock(py));
        let _guard = writer.as_deref().map(|writer| writer.acquire(py)).transpose()?;
        if size < IN_PLACE {
            return call::run_with_gil(py, size, |context| {
                change(&mut Arc::make_mut(&mut self.state(py).index).index, context)
            });
        }
        let mut copy = self.snapshot(py);
        let result =
            call::run(py, size, |context| change(&mut Arc::make_mut(&mut copy).index, context))?;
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
    /// This never blocks, since in a forked child the mutex may stay locked for good.
    fn is_held(&self) -> bool {
        !self.holder.try_lock().is_ok_and(|holder| holder.is_none())
    }

    fn acquire(&self, py: Python) -> PyResult<WriterGuard<'_>> {
        let this = thread::current().id();
        let mut holder = match &mut *lock(&self.holder) {
            Some(holder) if *holder == this => return Err(PyRuntimeError::new_err(REENTERED)),
            holder => *holder.get_or_insert(this),
        };
        while holder != this {
            py.check_signals()?;
            holder = py.detach(|| {
                let waited = self.released.wait_timeout_while(
                    lock(&self.holder),
                    SIGNAL_INTERVAL,
                    |holder| holder.is_some(),
                );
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

pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
