//! An index's rows, by position. A change that fails has changed nothing.

use std::ops::RangeInclusive;
use std::sync::Arc;

use super::chunk::Chunk;
use super::{External, PositionList, RowSource, Slots};
use crate::exec::runs;
use crate::kernel::value::Kind;
use crate::search::dense::tuning::chunk_rows;
use crate::{Backend, Context, Element, Error, Metric, Rows, memory};

#[derive(Clone)]
pub struct RowStore<'a, T> {
    external: External<'a, T>,
    /// The external rows that have been neither removed nor replaced.
    external_in_use: usize,
    /// In order of position, each with a live row.
    chunks: Arc<Vec<LiveChunk<T>>>,
    dim: usize,
    /// The most rows in a chunk: a power of two.
    capacity: usize,
    len: usize,
    next_position: usize,
}

/// A removed row keeps its slot until the chunk is compacted, so that removing copies nothing.
#[derive(Clone)]
struct LiveChunk<T> {
    live: Slots,
    rows: Arc<Chunk<T>>,
}

impl<T: Element> LiveChunk<T> {
    fn new(rows: Chunk<T>) -> Self {
        Self { live: Slots::first(rows.len()), rows: Arc::new(rows) }
    }

    /// The rows, copied first if a clone shares them.
    fn rows_mut(&mut self) -> Result<&mut Chunk<T>, Error> {
        if Arc::get_mut(&mut self.rows).is_none() {
            self.rows = Arc::new(self.rows.try_clone()?);
        }
        Ok(Arc::get_mut(&mut self.rows).expect("nothing else holds a new copy"))
    }
}

/// The first of `rows` that holds NaN or infinity.
pub fn first_not_finite<T: Element>(backend: Backend, rows: Rows<T>) -> Option<usize> {
    // One pass over all the values is several times as fast as a pass over each short row.
    if rows.0.contiguous().is_some_and(|values| !backend.norm(values).is_nan()) {
        return None;
    }
    rows.iter().position(|row| backend.norm(row).is_nan())
}

/// The pair function of `query` with each of `rows`. A distance is negated.
#[inline]
fn score_rows<T: Element>(
    backend: Backend,
    metric: Metric,
    query: &[f32],
    rows: &[&[T]],
    scores: &mut [f32],
) {
    let kernels = backend.kernels();
    match metric {
        Metric::Cosine => kernels.f32_query_cosines(query, rows, scores),
        Metric::Dot => kernels.dots(query, rows, scores),
        _ => {
            kernels.squared_distances(query, rows, scores);
            scores.iter_mut().for_each(|score| *score = metric.negate_if_distance(*score));
        }
    }
}

impl<'a, T: Element> RowStore<'a, T> {
    /// The `external` rows, unchecked. They lie at these ascending `positions`, or else from 0 on.
    pub fn over(
        external: External<'a, T>,
        positions: Option<&[usize]>,
        next_position: usize,
    ) -> Self {
        let (len, dim) = (external.rows().len(), external.rows().dim());
        let capacity = chunk_rows(dim);
        let chunks = runs(len, capacity).map(|run| {
            let positions = match positions {
                Some(positions) => positions[run.clone()].iter().copied().collect(),
                None => PositionList::Consecutive(run.clone()),
            };
            LiveChunk::new(Chunk::external(positions, run))
        });
        let chunks = Arc::new(chunks.collect());
        Self { external, external_in_use: len, chunks, dim, capacity, len, next_position }
    }

    /// The rows that it was made over.
    pub fn external(&self) -> Rows<'_, T> {
        self.external.rows()
    }

    pub fn get(&self, position: usize) -> Option<&[T]> {
        let (chunk, slot) = self.find(position).ok()?;
        Some(self.chunks[chunk].rows.row(self.external(), slot))
    }

    /// Each row with its position, in order of position.
    pub fn iter(&self) -> impl Iterator<Item = (usize, &[T])> {
        let external = self.external();
        self.chunks.iter().flat_map(move |LiveChunk { live, rows }| {
            live.iter().map(move |slot| (rows.positions.get(slot), rows.row(external, slot)))
        })
    }

    /// The bytes that it holds on the heap.
    pub fn memory(&self) -> usize {
        let rows: usize = self.chunks.iter().map(|chunk| chunk.rows.memory()).sum();
        rows + self.chunks.capacity() * size_of::<LiveChunk<T>>() + self.external.heap_bytes()
    }

    /// Adds a copy of `rows`, and tells `progress` the number that each step has copied. An error
    /// counts rows within `rows`.
    pub fn append(
        &mut self,
        rows: Rows<T>,
        context: Context,
        progress: &(dyn Fn(usize) -> Result<(), Error> + Sync),
    ) -> Result<(), Error> {
        let (first, capacity) = (self.next_position, self.capacity);
        let check = |rows: Rows<T>, first: usize| match first_not_finite(context.backend, rows) {
            Some(row) => Err(Error::NonFiniteRow { row: first + row }),
            None => progress(rows.len()),
        };
        // The last chunk is filled up first, so that small batches do not make small chunks.
        let room = self.chunks.last().map_or(0, |last| capacity - last.rows.len());
        let filling = rows.slice(0..room.min(rows.len()));
        let rest = rows.slice(filling.len()..rows.len());
        check(filling, 0)?;
        let workers = context.workers_for_pairs(8 * rest.len(), self.dim);
        let new = workers.map(runs(rest.len(), capacity), |run| {
            let (start, own) = (filling.len() + run.start, rest.slice(run));
            check(own, start)?;
            Chunk::copied(first + start, own).map(LiveChunk::new)
        })?;

        let chunks = Arc::make_mut(&mut self.chunks);
        memory::reserve(chunks, new.len())?;
        if let Some(last) = chunks.last_mut().filter(|_| !filling.is_empty()) {
            let slot = last.rows.len();
            last.rows_mut()?.append(first, filling, capacity)?;
            (slot..slot + filling.len()).for_each(|slot| last.live.set(slot, true));
        }
        chunks.extend(new);
        (self.len, self.next_position) = (self.len + rows.len(), first + rows.len());
        Ok(())
    }

    /// Gives the row at `position` a copy of `row`, which has been checked.
    pub fn replace(&mut self, position: usize, row: &[T]) -> Result<(), Error> {
        let (chunk, slot) = self.find(position)?;
        let rows = Arc::make_mut(&mut self.chunks)[chunk].rows_mut()?;
        let was_external = rows.is_external(slot);
        rows.replace(slot, row)?;
        self.external_in_use -= usize::from(was_external);
        Ok(())
    }

    pub fn remove(&mut self, position: usize) -> Result<(), Error> {
        let (number, slot) = self.find(position)?;
        let chunks = Arc::make_mut(&mut self.chunks);
        let chunk = &mut chunks[number];
        chunk.live.set(slot, false);
        self.external_in_use -= usize::from(chunk.rows.is_external(slot));
        self.len -= 1;

        let live = chunk.live.len();
        if live == 0 {
            chunks.remove(number);
        } else if 4 * live <= 3 * chunk.rows.len() {
            // A neighbour joins in if both fit in one chunk.
            let fits = |other: usize| {
                chunks.get(other).is_some_and(|other| live + other.live.len() <= self.capacity)
            };
            let run = match number.checked_sub(1) {
                Some(before) if fits(before) => before..number + 1,
                _ => number..number + 1 + usize::from(fits(number + 1)),
            };
            // Without the memory for a copy, the chunks stay as they are.
            if let Ok(compact) = live_rows(&chunks[run.clone()], self.external.rows(), false) {
                chunks.splice(run, [compact]);
            }
        }
        if 4 * chunks.len() < chunks.capacity() {
            chunks.shrink_to_fit();
        }
        Ok(())
    }

    /// Whether the external rows are on the heap, and a third of them are no longer in use.
    pub fn wastes_external_rows(&self) -> bool {
        self.external.heap_bytes() > 0 && 3 * self.external_in_use < 2 * self.external().len()
    }

    /// Copies the external rows that are in use, and lets go of their owner.
    pub fn release_external_rows(
        &mut self,
        context: Context,
        poll: &(dyn Fn() -> Result<(), Error> + Sync),
    ) -> Result<(), Error> {
        let workers = context.workers_for_pairs(8 * self.len, self.dim);
        let copy = |chunk| poll().and_then(|()| live_rows(chunk, self.external(), true));
        self.chunks = workers.map(self.chunks.chunks(1), copy)?.into();
        (self.external, self.external_in_use) = (External::Borrowed(Rows::new(&[], self.dim)?), 0);
        Ok(())
    }

    /// The chunk and slot of a row.
    fn find(&self, position: usize) -> Result<(usize, usize), Error> {
        let number = self.chunk_from(position);
        let slot = self.chunks.get(number).and_then(|LiveChunk { live, rows }| {
            rows.positions.find(position).filter(|&slot| live.contains(slot))
        });
        Ok((number, slot.ok_or(Error::NoSuchRow { row: position })?))
    }

    /// The first chunk that does not end before `position`.
    #[inline]
    fn chunk_from(&self, position: usize) -> usize {
        // Until rows are removed, every chunk but the last is full.
        let guess = position >> self.capacity.trailing_zeros();
        if self
            .chunks
            .get(guess)
            .is_some_and(|chunk| chunk.rows.positions.span().contains(&position))
        {
            return guess;
        }
        self.chunks.partition_point(|chunk| *chunk.rows.positions.span().end() < position)
    }

    /// The live rows at `positions`.
    #[inline]
    fn rows_at(&self, positions: &[usize]) -> impl Iterator<Item = &[T]> {
        let external = self.external();
        let mut last: Option<(&Chunk<T>, RangeInclusive<usize>)> = None;
        let is_unchanged = self.external_in_use == self.next_position;
        positions.iter().map(move |&position| {
            if is_unchanged {
                return external.row(position);
            }
            let (rows, _) = match &last {
                Some(last @ (_, span)) if span.contains(&position) => last,
                _ => {
                    let rows = &*self.chunks[self.chunk_from(position)].rows;
                    last.insert((rows, rows.positions.span()))
                }
            };
            rows.row(external, rows.positions.count_below(position))
        })
    }
}

/// One chunk of the live rows of `chunks`.
fn live_rows<T: Element>(
    chunks: &[LiveChunk<T>],
    external: Rows<T>,
    copies_external: bool,
) -> Result<LiveChunk<T>, Error> {
    let slots = chunks.iter().flat_map(|chunk| chunk.live.iter().map(|slot| (&*chunk.rows, slot)));
    Chunk::gathered(&Vec::from_iter(slots), external, copies_external).map(LiveChunk::new)
}

impl<T: Element> RowSource for RowStore<'_, T> {
    fn dim(&self) -> usize {
        self.dim
    }

    fn len(&self) -> usize {
        self.len
    }

    fn next_position(&self) -> usize {
        self.next_position
    }

    fn contains(&self, position: usize) -> bool {
        position < self.next_position
            && (self.len == self.next_position || self.find(position).is_ok())
    }

    fn chunks(&self) -> usize {
        self.chunks.len()
    }

    fn append_positions(&self, chunk: usize, positions: &mut Vec<usize>) {
        let LiveChunk { live, rows } = &self.chunks[chunk];
        match &rows.positions {
            PositionList::Consecutive(all) if all.len() == live.len() => {
                positions.extend(all.clone())
            }
            all => positions.extend(live.iter().map(|slot| all.get(slot))),
        }
    }

    fn floats<'f>(
        &'f self,
        backend: Backend,
        positions: &[usize],
        widened: &'f mut Vec<f32>,
    ) -> Result<Vec<&'f [f32]>, Error> {
        if T::KIND == Kind::F32 {
            return Ok(self.rows_at(positions).map(bytemuck::cast_slice).collect());
        }
        memory::reserve_total(widened, positions.len() * self.dim)?;
        widened.resize(positions.len() * self.dim, 0.0);
        for (row, out) in self.rows_at(positions).zip(widened.chunks_exact_mut(self.dim)) {
            backend.kernels().divide(row, 1.0, out);
        }
        Ok(widened.chunks_exact(self.dim).collect())
    }

    fn score(
        &self,
        backend: Backend,
        metric: Metric,
        query: &[f32],
        positions: &[usize],
        scores: &mut [f32],
    ) {
        /// The rows that a kernel gets at once, so that it can fetch ahead.
        const BATCH: usize = 64;
        let mut batch = [&[][..]; BATCH];
        for (positions, scores) in positions.chunks(BATCH).zip(scores.chunks_mut(BATCH)) {
            batch.iter_mut().zip(self.rows_at(positions)).for_each(|(place, row)| *place = row);
            score_rows(backend, metric, query, &batch[..positions.len()], scores);
        }
    }
}
