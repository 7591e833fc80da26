//! Streams each row's hits among the rows after it, in bounded memory whatever the data.
//!
//! Threads search whole blocks of rows, and the calling thread consumes them in order. A block's
//! length follows the hits that the latest rows had. If a block still has too many, the stream
//! starts again at its first unfinished row, with short blocks.

use std::iter::from_fn;
use std::ops::ControlFlow::{self, Break, Continue};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::driver::{BatchPlan, Job, Scan};
use super::{Hit, Search};
use crate::Error;
use crate::exec::Tracker;

/// The hits that one search of a block may return, unless it is for a single row.
const SEARCH_HITS: usize = 1 << 17;

/// A block is left unfinished once its searches have returned this many hits.
const BLOCK_HITS: usize = 2 * SEARCH_HITS;

/// However long a block is, each of its rows has room for this many hits.
pub const LEAST_CAP: usize = 256;

/// A row gets room for this many times the mean number of hits. One with more is searched again.
const HEADROOM: usize = 4;

/// A self-join in which a row is compared only with those after it.
#[derive(Clone, Copy)]
pub struct LaterHits<'a> {
    pub join: &'a dyn Scan,
    pub search: Search<'a>,
    /// The live positions to search for, ascending. A row's number is its index in this list.
    pub rows: &'a [usize],
    pub tracker: &'a Tracker<'a>,
    /// Whether blocks start with one row and grow, since early hits may make later searches needless.
    pub starts_small: bool,
}

/// Takes a row's number and hits, and returns the rows to count as progress, or breaks to stop.
pub type Consumer<'a> = &'a mut dyn FnMut(usize, Vec<Hit>) -> ControlFlow<(), usize>;

/// The numbers of some rows, each with its hits if there was room for them.
type Block = Vec<(usize, Option<Vec<Hit>>)>;

/// Why the stream ended early.
enum Interruption {
    Stopped,
    Failed(Error),
    NoRoomFor { number: usize },
}

impl LaterHits<'_> {
    /// Hands `consume` the rows in order. A row is passed over if `is_wanted` refuses its number before
    /// it is searched, which it must then go on doing.
    pub fn stream(
        self,
        is_wanted: &(dyn Fn(usize) -> bool + Sync),
        consume: Consumer,
    ) -> Result<(), Error> {
        let plan = BatchPlan::new(self.join, &self.search, self.rows.len());
        let longest = plan.block.min(SEARCH_HITS / LEAST_CAP);
        let is_shared = plan.workers.count() > 1;
        let search = if is_shared { self.search.single_threaded() } else { self.search };
        let search_block = |block| Self { search, ..self }.search_block(block);

        let (mut start, mut first_len) = (0, if self.starts_small { 1 } else { longest });
        loop {
            let block_len = AtomicUsize::new(first_len);
            let mut numbers = (start..self.rows.len()).filter(|&number| is_wanted(number));
            let mut blocks = from_fn(|| {
                let numbers = numbers.by_ref().take(block_len.load(Relaxed));
                Some(Block::from_iter(numbers.map(|number| (number, None))))
                    .filter(|block| !block.is_empty())
            });
            let flow = plan.workers.stream(&mut blocks, &search_block, &mut |block| {
                let block = or_interrupt(block)?;
                let grown = longest.min(4 * block_len.load(Relaxed));
                block_len.store(self.len_with_room(&block).clamp(1, grown), Relaxed);
                self.hand_over(block, is_wanted, consume)
            });
            match flow {
                Continue(()) | Break(Interruption::Stopped) => return Ok(()),
                Break(Interruption::Failed(error)) => return Err(error),
                // A row on its own always has room.
                Break(Interruption::NoRoomFor { number }) => (start, first_len) = (number, 1),
            }
        }
    }

    /// Searches for the rows of `block`, with a cap on the hits of each. Those that reach it are
    /// searched again in smaller groups, which have a higher cap, for as long as there is room.
    fn search_block(self, mut block: Block) -> Result<Block, Error> {
        let (mut group_len, mut held) = (block.len(), 0);
        while held < BLOCK_HITS {
            let unfinished = block.iter_mut().filter(|(_, hits)| hits.is_none());
            let group = Vec::from_iter(unfinished.take(group_len));
            let cap = match group.len() {
                0 => break,
                1 => self.search.k,
                len => self.search.k.min(SEARCH_HITS / len),
            };
            let found = self.join.scan(Job {
                queries: &Vec::from_iter(group.iter().map(|&&mut (number, _)| self.rows[number])),
                search: &Search { k: cap, ..self.search },
                context: self.search.context.without_progress(),
                later_only: true,
                poll: &|| self.tracker.check(),
            })?;
            let smaller = group.len().div_ceil(HEADROOM);
            for ((_, out), hits) in group.into_iter().zip(found) {
                if hits.len() < cap || cap == self.search.k {
                    held += hits.len();
                    *out = Some(hits);
                } else {
                    group_len = smaller;
                }
            }
        }
        Ok(block)
    }

    /// How many rows like those of `block` have room in one search.
    fn len_with_room(self, block: &Block) -> usize {
        let lists = block.iter().filter_map(|(_, hits)| hits.as_ref());
        let mean = lists.clone().map(Vec::len).sum::<usize>() / lists.count().max(1);
        SEARCH_HITS / (HEADROOM * mean).min(self.search.k).max(1)
    }

    fn hand_over(
        self,
        block: Block,
        is_wanted: &dyn Fn(usize) -> bool,
        consume: Consumer,
    ) -> ControlFlow<Interruption> {
        let mut finished = 0;
        for (number, hits) in block {
            match hits {
                Some(hits) => {
                    finished += consume(number, hits).map_break(|()| Interruption::Stopped)?
                }
                None if is_wanted(number) => {
                    or_interrupt(self.tracker.advance(finished))?;
                    return Break(Interruption::NoRoomFor { number });
                }
                None => {}
            }
        }
        or_interrupt(self.tracker.advance(finished))
    }
}

fn or_interrupt<T>(result: Result<T, Error>) -> ControlFlow<Interruption, T> {
    result.map_or_else(|error| Break(Interruption::Failed(error)), Continue)
}
