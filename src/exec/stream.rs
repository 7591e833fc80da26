//! Hands the results of tasks to the calling thread in order, while the other threads work ahead.

use std::collections::VecDeque;
use std::ops::ControlFlow;
use std::sync::{Arc, Mutex};

use super::Workers;
use super::workers::{Turn, lock};

/// The tasks for each thread that may have started but not been consumed. The caller consumes only
/// between tasks of its own, so with fewer the others would run out of work.
const TASKS_AHEAD: usize = 4;

impl Workers<'_> {
    /// Calls `consume` on this thread with the result of `work` for each task, in order, until it
    /// breaks. Only a few results for each thread are held, and there is no barrier.
    ///
    /// A task is drawn from `tasks` when a thread is about to start it, so it can depend on what
    /// has been consumed.
    pub fn stream<T: Send, R: Send, B>(
        self,
        tasks: &mut (dyn Iterator<Item = T> + Send),
        work: &(dyn Fn(T) -> R + Sync),
        consume: &mut dyn FnMut(R) -> ControlFlow<B>,
    ) -> ControlFlow<B> {
        if self.count() == 1 {
            return tasks.map(work).try_for_each(consume);
        }
        let window = Mutex::new(Window { tasks: Some(tasks), results: VecDeque::new() });
        let stream = Stream { window, most_ahead: TASKS_AHEAD * self.count(), work };
        let help = |turn: Turn| {
            while stream.run_task(turn) {
                if (turn.is_over)() {
                    return true;
                }
            }
            false
        };
        let mut flow = ControlFlow::Continue(());
        self.run(&help, &mut |turn| {
            while flow.is_continue()
                && let Some(result) = stream.next_result(turn)
            {
                flow = consume(result);
            }
            lock(&stream.window).tasks = None;
        });
        flow
    }
}

struct Stream<'a, T, R> {
    window: Mutex<Window<'a, T, R>>,
    most_ahead: usize,
    work: &'a (dyn Fn(T) -> R + Sync),
}

struct Window<'a, T, R> {
    /// None once no more are to start.
    tasks: Option<&'a mut (dyn Iterator<Item = T> + Send)>,
    /// The result of each started task, in order. It is locked while the task runs.
    results: VecDeque<Arc<Mutex<Option<R>>>>,
}

impl<T, R> Stream<'_, T, R> {
    /// Runs the next task, unless there is none or no room for its result.
    fn run_task(&self, turn: Turn) -> bool {
        let mut window = lock(&self.window);
        if window.results.len() >= self.most_ahead {
            return false;
        }
        let Some(task) = window.tasks.as_mut().and_then(|tasks| tasks.next()) else {
            window.tasks = None;
            return false;
        };
        let slot = Arc::new(Mutex::new(None));
        let mut result = lock(&slot);
        window.results.push_back(slot.clone());
        let has_room = window.results.len() < self.most_ahead;
        drop(window);
        if has_room {
            (turn.recruit)();
        }
        *result = Some((self.work)(task));
        true
    }

    /// Runs tasks until the oldest result is there. None at the end, or if its task has panicked.
    fn next_result(&self, turn: Turn) -> Option<R> {
        let is_ready =
            || lock(&self.window).results.front().is_some_and(|at| at.try_lock().is_ok());
        while !is_ready() && self.run_task(turn) {}
        let mut window = lock(&self.window);
        let (oldest, has_tasks) = (window.results.pop_front()?, window.tasks.is_some());
        drop(window);
        // Helpers that found no room have left, and now there is some.
        if has_tasks {
            (turn.recruit)();
        }
        lock(&oldest).take()
    }
}
