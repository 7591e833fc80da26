//! Lends a borrowed closure to threads that may start at any time, or never.
//!
//! A scope, whether rayon's or the standard library's, ends only when all its tasks have run. A
//! loan ends as soon as no thread is calling the closure, and a thread that comes later finds nothing.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::{Arc, Mutex, PoisonError, RwLock};

type Work<'a> = &'a (dyn Fn() -> bool + Sync);

/// A handle to a closure that [`lend`] has lent.
pub struct Loan {
    /// Read-locked during each call, and `None` once the loan has ended.
    work: RwLock<Option<Work<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

/// Runs `owner` with a handle through which any thread can call `work`, and then waits for the
/// calls that are under way. If one of them panicked, so does this function.
pub fn lend(work: Work, owner: impl FnOnce(&Arc<Loan>)) {
    struct EndOnDrop<'a>(&'a Loan);

    impl Drop for EndOnDrop<'_> {
        fn drop(&mut self) {
            *self.0.work.write().unwrap_or_else(PoisonError::into_inner) = None;
        }
    }

    // SAFETY: only the lifetime changes. The reference is stored in the private field `work`, and
    // only `Loan::call` uses it, while holding the read lock. `end` is dropped before this function
    // returns or unwinds, and `owner` cannot reach it to forget it. Its drop takes the write lock,
    // poisoned or not, which waits for every call, and erases the reference. So the reference is
    // neither used nor kept once the borrow of `work` is over.
    let work = unsafe { std::mem::transmute::<Work, Work<'static>>(work) };
    let loan = Arc::new(Loan { work: RwLock::new(Some(work)), panic: Mutex::new(None) });
    let end = EndOnDrop(&loan);
    owner(&loan);
    drop(end);
    let panic = loan.panic.lock().unwrap_or_else(PoisonError::into_inner).take();
    if let Some(panic) = panic {
        resume_unwind(panic);
    }
}

impl Loan {
    /// The closure's result, or false if it panics or the loan has ended.
    pub fn call(&self) -> bool {
        let Ok(guard) = self.work.try_read() else { return false };
        let Some(work) = &*guard else { return false };
        catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|panic| {
            self.panic.lock().unwrap_or_else(PoisonError::into_inner).get_or_insert(panic);
            false
        })
    }

    /// Whether a call is under way.
    pub fn is_in_use(&self) -> bool {
        self.work.try_write().is_err()
    }
}
