//! Shares the tasks of one job between the calling thread and its helpers.

use std::iter;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Axis, Context, Grid};
use crate::Error;

/// The work, in nanoseconds, that pays for waking one more thread.
#[cfg(feature = "rayon")]
const WORTH_A_THREAD: usize = 50_000;

/// The threads for one job. They take its tasks in order, and the first error stops them; the error
/// returned is that of the earliest task that failed.
#[derive(Clone, Copy)]
pub struct Workers<'a> {
    context: Context<'a>,
    count: usize,
    nanoseconds: usize,
}

impl<'a> Context<'a> {
    /// The threads that are worth using for work that would take one thread about `nanoseconds`.
    #[inline]
    pub(crate) fn workers(self, nanoseconds: usize) -> Workers<'a> {
        #[cfg(feature = "rayon")]
        if let count @ 2.. = self.max_threads.min(nanoseconds / WORTH_A_THREAD)
            && self.backend.may_use_threads()
        {
            let count = count.min(super::pool::size(self.pool));
            return Workers { context: self, count, nanoseconds };
        }
        Workers { context: self, count: 1, nanoseconds }
    }

    /// Runs your own loop over rows in this context: calls `work(first_row, rows)` on chunks of
    /// `values`, which holds rows of `dim` values. `nanoseconds` is roughly what one thread would take.
    ///
    /// # Errors
    /// As [`Rows::new`](crate::Rows::new), or that of the first chunk that fails.
    ///
    /// ```
    /// let mut values = [0; 6];
    /// cosimd::Context::new().for_each_chunk(&mut values, 2, 10, |first_row, rows| {
    ///     rows.chunks_mut(2).zip(first_row..).for_each(|(values, row)| values.fill(row));
    ///     Ok(())
    /// })?;
    /// assert_eq!(values, [0, 0, 1, 1, 2, 2]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn for_each_chunk<T: Send>(
        self,
        values: &mut [T],
        dim: usize,
        nanoseconds: usize,
        work: impl Fn(usize, &mut [T]) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        match values.len().checked_rem(dim) {
            Some(0) => self.workers(nanoseconds).try_split(values, dim, &work),
            Some(_) => Err(Error::PartialRow { len: values.len(), dim }),
            None => Err(Error::ZeroDimension),
        }
    }
}

impl Workers<'_> {
    /// At least 1, for the calling thread.
    pub fn count(self) -> usize {
        self.count
    }

    pub fn at_most(self, count: usize) -> Self {
        Self { count: self.count.min(count).max(1), ..self }
    }

    /// The job's tasks for these threads.
    pub fn grid(self, first: Axis, second: Axis) -> Grid {
        Grid::new(self.count, self.nanoseconds, first, second)
    }

    /// How many of the job's `items` make a task, if it has just that one axis.
    pub fn chunk_len(self, items: usize) -> usize {
        self.grid(Axis::any(items), Axis::any(1)).first.step
    }

    /// Runs `work` on each task.
    pub fn for_each<I: Iterator + Send>(
        self,
        tasks: I,
        work: impl Fn(I::Item) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        let workers = self.at_most(tasks.size_hint().1.unwrap_or(usize::MAX));
        let queue = Queue(Mutex::new(tasks.enumerate().fuse()));
        workers.share(&|on_start| {
            let (number, task) = lock(&queue.0).next()?;
            on_start();
            Some(work(task).map_err(|error| (number, error)))
        })
    }

    /// The result of `work` for each task, in order.
    pub fn map<I: Iterator + Send, R: Send>(
        self,
        tasks: I,
        work: impl Fn(I::Item) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        let results = Mutex::new(Vec::new());
        self.for_each(tasks.enumerate(), |(number, task)| {
            let result = work(task)?;
            let mut results = lock(&results);
            while results.len() <= number {
                results.push(None);
            }
            results[number] = Some(result);
            Ok(())
        })?;
        let results = std::mem::take(&mut *lock(&results));
        Ok(results.into_iter().map(|result| result.expect("every task ran")).collect())
    }

    /// Runs `step` on each task with a state that no other thread is using, such as scratch memory or
    /// partial sums. Returns the states, of which there are between 1 and [`count`](Self::count).
    pub fn fold<I: Iterator + Send, S: Send>(
        self,
        tasks: I,
        start: impl Fn() -> Result<S, Error> + Sync,
        step: impl Fn(&mut S, I::Item) -> Result<(), Error> + Sync,
    ) -> Result<Vec<S>, Error> {
        let idle = Mutex::new(vec![start()?]);
        self.for_each(tasks, |task| {
            let kept = lock(&idle).pop();
            let mut state = kept.map_or_else(&start, Ok)?;
            step(&mut state, task).map(|()| lock(&idle).push(state))
        })?;
        Ok(std::mem::take(&mut *lock(&idle)))
    }

    /// Calls `work(first, chunk)` on chunks of `values`, where `first` numbers the chunk's first
    /// group of `group` values. Progress counts groups. On one thread this allocates nothing.
    #[inline]
    pub fn split<T: Send>(
        self,
        values: &mut [T],
        group: usize,
        work: impl Fn(usize, &mut [T]) + Sync,
    ) -> Result<(), Error> {
        if self.count == 1 && self.context.progress.is_none() {
            work(0, values);
            return Ok(());
        }
        self.try_split(values, group, &|first, chunk| {
            work(first, chunk);
            Ok(())
        })
    }

    fn try_split<T: Send>(
        self,
        values: &mut [T],
        group: usize,
        work: &(impl Fn(usize, &mut [T]) -> Result<(), Error> + Sync),
    ) -> Result<(), Error> {
        let tracker = self.context.tracker(values.len() / group);
        let groups = self.chunk_len(values.len() / group);
        self.for_each(values.chunks_mut(groups * group).enumerate(), |(number, chunk)| {
            work(number * groups, chunk)?;
            tracker.advance(chunk.len() / group)
        })
    }

    /// Has the threads run tasks until none remains, or one fails. It is not generic over the tasks, of
    /// which the crate has dozens of kinds.
    fn share(self, run_next: &RunNext) -> Result<(), Error> {
        if self.count == 1 {
            return iter::from_fn(|| run_next(&|| ()))
                .try_for_each(|result| result.map_err(|e| e.1));
        }
        let (failed, failures) = (AtomicBool::new(false), Mutex::new(Vec::new()));
        let take_turn = |turn: Turn| {
            while !failed.load(Relaxed)
                && let Some(result) = run_next(turn.recruit)
            {
                if let Err(failure) = result {
                    failed.store(true, Relaxed);
                    lock(&failures).push(failure);
                } else if (turn.is_over)() {
                    return true;
                }
            }
            false
        };
        self.run(&take_turn, &mut |turn| _ = take_turn(turn));
        let earliest = lock(&failures).drain(..).min_by_key(|&(number, _)| number);
        earliest.map_or(Ok(()), |(_, error)| Err(error))
    }

    /// Runs `caller` on this thread, and `helper` on the others for as long as it returns true.
    #[cfg_attr(not(feature = "rayon"), expect(unused_variables))]
    pub(super) fn run(self, helper: &(dyn Fn(Turn) -> bool + Sync), caller: &mut dyn FnMut(Turn)) {
        #[cfg(feature = "rayon")]
        super::pool::run(self.context.pool, self.count - 1, helper, caller);
        #[cfg(not(feature = "rayon"))]
        caller(Turn { recruit: &|| (), is_over: &|| false });
    }
}

/// A thread's turn at the tasks of a job.
#[derive(Clone, Copy)]
pub(super) struct Turn<'a> {
    /// Asks the pool for helpers that the job still lacks. Only a thread that has found work calls
    /// it, so that a job that is nearly done wakes no more.
    pub recruit: &'a dyn Fn(),
    /// Whether the thread should go back to its pool before another task.
    pub is_over: &'a dyn Fn() -> bool,
}

/// Takes a task if one is left, calls its argument, and runs the task. An error comes with the number of
/// its task.
type RunNext<'a> = dyn Fn(&dyn Fn()) -> Option<Result<(), (usize, Error)>> + Sync + 'a;

/// The tasks that have not started. They have their cache lines to themselves, since they lie on the
/// caller's stack among the data that all tasks read.
#[repr(align(128))]
struct Queue<I>(Mutex<I>);

/// A panic that poisons a lock reaches the caller anyway, which then uses no result.
pub(super) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
