//! A block of queries, and what one thread has found for them so far.

use super::segment::Segment;
use super::shortlist::{Candidate, Place, Rescore, Shortlist};
use super::slots::{MAX_SLOTS, Slots, bits};
use crate::batch::in_batches;
use crate::kernel::screen::{Bounds, PANEL_ROWS};
use crate::search::best::Best;
use crate::search::driver::Job;
use crate::{Element, Error, memory};
use crate::{Hit, Index, Search};

/// Queries, checked and normalised for any number of passes over an index.
pub struct Block<'a, T> {
    pub index: &'a Index<'a, T>,
    pub job: Job<'a>,
    pub queries: Vec<&'a [f32]>,
    /// The queries normalised, each padded to whole words.
    pub units: Vec<f32>,
    /// Which queries are zero. They tie with every row, so no bound could help them.
    pub zero: Vec<bool>,
}

impl<'a, T: Element> Block<'a, T> {
    pub fn new(
        index: &'a Index<'a, T>,
        job: Job<'a>,
        queries: Vec<&'a [f32]>,
    ) -> Result<Self, Error> {
        let (kernels, padded) = (job.context.backend.kernels(), index.dim().next_multiple_of(4));
        let mut units = memory::zeros(queries.len(), padded)?;
        let mut zero = Vec::with_capacity(queries.len());
        for (place, unit) in units.chunks_exact_mut(padded).enumerate() {
            if let Some(next) = queries.get(place + 4) {
                kernels.prefetch(next);
            }
            let norm = kernels.widen(queries[place], true, unit);
            zero.push(norm == 0.0);
            if norm.is_nan() {
                return Err(Error::NonFiniteQuery { query: job.queries[place] });
            }
        }
        Ok(Self { index, job, queries, units, zero })
    }

    /// The live rows of `segment` that the filters allow.
    pub fn allowed(&self, segment: &Segment<T>) -> Slots {
        let mut slots = segment.live;
        if let Some(within) = self.job.search.within {
            slots = Slots::NONE;
            let found = within.range(segment.span()).iter().filter_map(|&row| segment.find(row));
            found.for_each(|slot| slots.set(slot, true));
        }
        if let Some(filter) = self.job.search.filter {
            slots.retain(|slot| filter(segment.positions()[slot]));
        }
        slots
    }

    /// The hits of a zero query among `segments`: the first rows that count, each with score 0.
    pub fn hits_of_zero(&self, query: usize, segments: &[usize]) -> Result<Vec<Hit>, Error> {
        let search = self.job.search;
        let mut best = Best::new(search.k, search.threshold);
        let rows =
            segments.iter().map(|&number| &self.index.segments[number]).flat_map(|segment| {
                let first = self.too_early(query, segment.positions());
                let slots = self.allowed(segment).to_vec().into_iter().map(usize::from);
                slots.filter(move |&slot| slot >= first).map(|slot| segment.positions()[slot])
            });
        rows.take(if search.threshold <= 0.0 { search.k } else { 0 })
            .for_each(|row| best.offer(row, 0.0));
        best.finish()
    }

    /// How many of the ascending `positions` come too early to count for `query`.
    #[inline]
    fn too_early(&self, query: usize, positions: &[usize]) -> usize {
        if !self.job.later_only || positions[0] > self.job.queries[query] {
            return 0;
        }
        positions.partition_point(|&position| position <= self.job.queries[query])
    }

    #[inline]
    fn rescore(&self, query: usize) -> impl Rescore {
        let (index, kernels, query) =
            (self.index, self.job.context.backend.kernels(), self.queries[query]);
        move |candidates: &[Candidate], best: &mut Best| {
            if candidates.is_empty() {
                return;
            }
            let numbered = candidates.iter().map(|Candidate { place, .. }| {
                let entry =
                    index.segments[place.segment as usize].entry(&index.layout, place.slot.into());
                (entry.position, entry.values)
            });
            in_batches::<T, 16>(numbered, |positions, rows, scores| {
                kernels.scores(query, rows, scores);
                best.offer_all(positions, scores);
            });
        }
    }
}

/// The rows that bounds are about, sixteen columns to a panel.
#[derive(Clone, Copy)]
pub struct Columns<'a> {
    pub segment: usize,
    /// The slot in each column, unless column and slot are the same.
    pub slots: Option<&'a [u16]>,
}

/// A shortlist for each query of a block.
pub struct Findings<'a, T> {
    block: &'a Block<'a, T>,
    pub lists: Vec<Shortlist>,
    /// The rows that have had to be scored because their bounds were too loose.
    pub scored: usize,
    /// The candidates whose bounds lay on both sides of the bar.
    pub doubtful: usize,
    groups: Vec<[f32; PANEL_ROWS]>,
}

impl<'a, T: Element> Findings<'a, T> {
    pub fn new(block: &'a Block<'a, T>) -> Self {
        let nothing = Search::top(0);
        let list = |&zero| {
            Shortlist::new(if zero { &nothing } else { block.job.search }, block.index.len())
        };
        Self {
            block,
            lists: block.zero.iter().map(list).collect(),
            scored: 0,
            doubtful: 0,
            groups: Vec::new(),
        }
    }

    /// Lists the `rows` of one panel as candidates, and returns the query's new bar.
    #[inline]
    pub fn admit(
        &mut self,
        query: usize,
        columns: Columns,
        panel: usize,
        rows: u16,
        bounds: &Bounds,
    ) -> f32 {
        let (block, list) = (self.block, &mut self.lists[query]);
        let first = block.too_early(query, block.index.segments[columns.segment].positions());
        let bar = list.bar();
        for row in bits(rows) {
            let column = panel * PANEL_ROWS + row;
            let slot = columns.slots.map_or(column as u16, |slots| slots[column]);
            if usize::from(slot) >= first {
                let place = Place { segment: columns.segment as u32, slot };
                self.doubtful += usize::from(bounds.lower[row] < bar);
                list.push(Candidate { lower: bounds.lower[row], upper: bounds.upper[row], place });
            }
        }
        if list.is_due() {
            self.scored += list.tidy(block.rescore(query));
        }
        list.bar()
    }

    /// Whether `query` has no bar yet, and [`admit_all`](Self::admit_all) can give it one.
    pub fn is_cold(&self, query: usize) -> bool {
        self.lists[query].is_cold() && !self.block.job.later_only
    }

    /// Lists the candidates among the `allowed` rows of all panels, given the bounds of each.
    #[inline]
    pub fn admit_all(
        &mut self,
        query: usize,
        columns: Columns,
        allowed: &[u16],
        bounds: impl Fn(usize) -> Bounds,
    ) {
        if self.is_cold(query) {
            let lowers = allowed.iter().enumerate().map(|(panel, mask)| {
                let mut lowers = bounds(panel).lower;
                bits(!mask).for_each(|row| lowers[row] = f32::NEG_INFINITY);
                lowers
            });
            self.lists[query].warm_up(lowers, &mut self.groups);
        }
        // Panels are listed without a branch, which would be mispredicted at each one that counts.
        let bar = wide::f32x16::splat(self.lists[query].bar());
        let (mut reached, mut count) = ([(0, 0); MAX_SLOTS / PANEL_ROWS], 0);
        for (panel, mask) in allowed.iter().enumerate() {
            let rows = mask
                & wide::f32x16::from_array(bounds(panel).upper).simd_ge(bar).to_bitmask() as u16;
            reached[count] = (panel as u16, rows);
            count += usize::from(rows != 0);
        }
        for &(panel, rows) in &reached[..count] {
            self.admit(query, columns, panel.into(), rows, &bounds(panel.into()));
        }
        // With nothing more to come, the query is settled while it is in the cache.
        if self.block.index.segments.len() == 1
            && let [list, next, ..] = &mut self.lists[query..]
        {
            list.settle(self.block.rescore(query));
            list.pass_memory_to(next);
        }
    }

    /// Scores the candidates now, unless k is large.
    pub fn settle(&mut self) {
        for (query, list) in self.lists.iter_mut().enumerate().filter(|(_, list)| list.is_short()) {
            self.scored += list.settle(self.block.rescore(query));
            list.best.tighten();
        }
    }

    /// Scores every allowed row of `segment` for every query.
    pub fn score_all(&mut self, segment: &Segment<T>, allowed: Slots) {
        let block = self.block;
        let entries = allowed.iter().map(|slot| segment.entry(&block.index.layout, slot));
        // A batch of rows stays in the cache while every query passes.
        in_batches::<T, 64>(
            entries.map(|entry| (entry.position, entry.values)),
            |positions, rows, scores| {
                for (query, list) in
                    self.lists.iter_mut().enumerate().filter(|&(query, _)| !block.zero[query])
                {
                    let first = block.too_early(query, positions);
                    block.job.context.backend.kernels().scores(
                        block.queries[query],
                        &rows[first..],
                        scores,
                    );
                    list.best.offer_all(&positions[first..], scores);
                }
            },
        );
    }

    pub fn finish(self) -> Result<Vec<Vec<Hit>>, Error> {
        let lists = self.lists.into_iter().enumerate();
        lists.map(|(query, list)| list.finish(self.block.rescore(query))).collect()
    }
}
