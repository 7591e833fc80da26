//! Helpers from a rayon pool, which a call never waits for and never keeps for long.

use std::cell::RefCell;
use std::sync::Arc;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, Yield};

use crate::backend::{Loan, lend};

/// How long a helper works before it lets the pool's other jobs run. It finishes its task first.
const TURN: Duration = Duration::from_millis(10);

/// How long the caller spins for helpers on their last tasks. Sleeping and waking takes about as long.
const SPIN: Duration = Duration::from_micros(50);

thread_local! {
    /// While this thread lets other jobs run, the helpers that it has come across among them.
    static WAITING: RefCell<Option<Vec<Arc<Loan>>>> = const { RefCell::new(None) };
}

/// The threads of `pool`, or else of the current one.
pub fn size(pool: Option<&ThreadPool>) -> usize {
    pool.map_or_else(rayon::current_num_threads, ThreadPool::current_num_threads)
}

/// Runs `work` to its end on this thread, and in turns on up to `helpers` threads of the pool.
///
/// `work` asks its argument between tasks whether its turn is over, and returns whether tasks remain.
pub fn run(
    pool: Option<&ThreadPool>,
    helpers: usize,
    work: &(dyn Fn(&dyn Fn() -> bool) -> bool + Sync),
) {
    lend(&|| work(&timer(TURN)), |loan| {
        for loan in std::iter::repeat_n(loan, helpers).cloned() {
            match pool {
                Some(pool) => pool.spawn_fifo(|| help(loan)),
                None => rayon::spawn_fifo(|| help(loan)),
            }
        }
        work(&|| false);
        let spun_enough = timer(SPIN);
        while loan.is_in_use() && !spun_enough() {
            std::hint::spin_loop();
        }
    });
}

/// Takes one turn, and then goes to the back of the pool's queue.
///
/// A job that a thread of the pool spawns runs before any that came from outside, so spawning is not
/// enough. The thread first runs all pending jobs itself. Other helpers among them only line up, to
/// be spawned again ahead of this one.
fn help(loan: Arc<Loan>) {
    let lined_up = WAITING
        .with_borrow_mut(|waiting| waiting.as_mut().map(|waiting| waiting.push(loan.clone())));
    if lined_up.is_some() || !loan.call() {
        return;
    }
    WAITING.set(Some(Vec::new()));
    while rayon::yield_now() == Some(Yield::Executed) {}
    for loan in WAITING.take().into_iter().flatten().chain([loan]) {
        rayon::spawn_fifo(|| help(loan));
    }
}

/// A test of whether `duration` has passed. WebAssembly may have no clock, so there it always has.
fn timer(duration: Duration) -> impl Fn() -> bool {
    let start = (!cfg!(target_family = "wasm")).then(Instant::now);
    move || start.is_none_or(|start| start.elapsed() >= duration)
}
