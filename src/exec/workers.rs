//! Shares the tasks of one job between the calling thread and its helpers.

use std::sync::{Mutex, MutexGuard, PoisonError};

use super::Context;
use crate::Error;

/// The work, in nanoseconds, that pays for waking one more thread.
#[cfg(feature = "rayon")]
const WORTH_A_THREAD: usize = 50_000;

/// The most nanoseconds that a chunk of a job should take.
const CHUNK_TIME: usize = 2_000_000;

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

    /// How many of the job's `items` make a task that is short, and leaves several for each thread.
    pub fn chunk_len(self, items: usize) -> usize {
        let least_chunks = if self.count > 1 { 8 * self.count } else { 1 };
        items.div_ceil(least_chunks.max(self.nanoseconds / CHUNK_TIME)).max(1)
    }

    /// Runs `work` on each task.
    pub fn for_each<I: Iterator + Send>(
        self,
        tasks: I,
        work: impl Fn(I::Item) -> Result<(), Error> + Sync,
    ) -> Result<(), Error> {
        if self.count == 1 {
            return { tasks }.try_for_each(work);
        }
        self.fold(tasks, || Ok(()), |(), task| work(task), Ok).map(drop)
    }

    /// The result of `work` for each task, in order.
    pub fn map<I: Iterator + Send, R: Send>(
        self,
        tasks: I,
        work: impl Fn(I::Item) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        if self.count == 1 {
            return tasks.map(work).collect();
        }
        let done = Mutex::new(Vec::new());
        self.for_each(tasks.enumerate(), |(number, task)| {
            let result = work(task)?;
            lock(&done).push((number, result));
            Ok(())
        })?;
        let mut done = std::mem::take(&mut *lock(&done));
        done.sort_unstable_by_key(|&(number, _)| number);
        Ok(done.into_iter().map(|(_, result)| result).collect())
    }

    /// Folds the tasks into between 1 and [`count`](Self::count) states, and returns what `finish`
    /// makes of each, in no particular order. A state may move to another thread between tasks.
    pub fn fold<I: Iterator + Send, S: Send, R: Send>(
        self,
        tasks: I,
        start: impl Fn() -> Result<S, Error> + Sync,
        step: impl Fn(&mut S, I::Item) -> Result<(), Error> + Sync,
        finish: impl Fn(S) -> Result<R, Error> + Sync,
    ) -> Result<Vec<R>, Error> {
        if self.count == 1 {
            let mut state = start()?;
            { tasks }.try_for_each(|task| step(&mut state, task))?;
            return Ok(vec![finish(state)?]);
        }
        let queue = Mutex::new(Some(tasks.enumerate().fuse()));
        let next_task = || lock(&queue).as_mut()?.next();
        // The states of helpers that are between turns.
        let paused = Mutex::new(Vec::new());
        let (results, errors) = (Mutex::new(Vec::new()), Mutex::new(Vec::new()));

        let take_turn = |turn_is_over: &dyn Fn() -> bool| {
            let mut kept = lock(&paused).pop();
            while let Some((number, task)) = next_task() {
                let mut state = kept.take().map_or_else(&start, Ok).map_err(|e| (number, e))?;
                step(&mut state, task).map_err(|error| (number, error))?;
                if turn_is_over() {
                    lock(&paused).push(state);
                    return Ok(true);
                }
                kept = Some(state);
            }
            let result = kept.map(&finish).transpose().map_err(|error| (usize::MAX, error))?;
            lock(&results).extend(result);
            Ok(false)
        };
        self.run(&|turn_is_over| {
            take_turn(turn_is_over).unwrap_or_else(|error| {
                *lock(&queue) = None;
                lock(&errors).push(error);
                false
            })
        });

        if let Some((_, error)) = lock(&errors).drain(..).min_by_key(|&(number, _)| number) {
            return Err(error);
        }
        let mut results = std::mem::take(&mut *lock(&results));
        for state in lock(&paused).drain(..) {
            results.push(finish(state)?);
        }
        if results.is_empty() {
            results.push(finish(start()?)?);
        }
        Ok(results)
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

    fn run(self, work: &(dyn Fn(&dyn Fn() -> bool) -> bool + Sync)) {
        #[cfg(feature = "rayon")]
        if self.count > 1 {
            return super::pool::run(self.context.pool, self.count - 1, work);
        }
        work(&|| false);
    }
}

/// A panic that poisons a lock reaches the caller anyway, which then uses no result.
fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
