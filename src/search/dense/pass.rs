//! One thread's pass of a block of queries over segments.
//!
//! Each segment is sifted in the cheapest way that is working: by 8-bit codes, by `f32` tiles, or
//! by scoring every row. The choice affects only the time taken.

use super::block::{Block, Columns, Findings};
use super::codes::{Codes, QueryCodes};
use super::shortlist::Shortlist;
use super::slots::Slots;
use crate::Hit;
use crate::backend::ScreenKernels;
use crate::each::pair_cost;
use crate::exec::runs;
use crate::kernel::screen::{Bounds, Line, PANEL_ROWS, Screening, Sink, Survivors};
use crate::matrix::{self, Measure};
use crate::{Element, Error};

/// A tile's entry and `cosine` differ by less than this. `docs/exactness.md` has the count.
pub(super) const TILE_ERROR: f32 = 1.0 / (1 << 15) as f32;
/// The queries that pay for packing a segment's rows into `f32` panels.
const WORTH_TILES: usize = 6;
/// Moving a row's codes costs as much as screening them for this many queries.
const GATHER_COST: usize = 16;
/// Queries whose bounds are all kept at once, which fills the L1 cache.
const COLD_QUERIES: usize = 10;
/// Below this bar, the lead words alone rule out too little.
const HIGH_BAR: f32 = 0.7;

pub struct Pass<'a, T> {
    block: &'a Block<'a, T>,
    findings: Findings<'a, T>,
    /// Whether any sifting can pay.
    sifting: bool,
    guessing: bool,
    /// For each query, the bar that the sample set.
    guessed: Vec<f32>,
    visited: usize,
    by_lead: Trial,
    by_codes: Trial,
    by_tiles: Trial,
    query_codes: QueryCodes<'a>,
    gathered: Vec<Line>,
    tile: Vec<f32>,
}

impl<'a, T: Element> Pass<'a, T> {
    /// With a `rank`, it guesses its bars until [`end_sample`](Self::end_sample).
    pub fn new(block: &'a Block<'a, T>, rank: Option<usize>) -> Self {
        let mut findings = Findings::new(block);
        if let Some(rank) = rank {
            findings.lists.iter_mut().for_each(|list| list.set_rank(rank));
        }
        Self {
            block,
            findings,
            sifting: hits_are_few(block),
            guessing: rank.is_some(),
            guessed: vec![f32::NEG_INFINITY; block.queries.len()],
            visited: 0,
            by_lead: Trial::default(),
            by_codes: Trial::default(),
            by_tiles: Trial::default(),
            query_codes: QueryCodes::default(),
            gathered: Vec::new(),
            tile: Vec::new(),
        }
    }

    pub fn visit(&mut self, number: usize) {
        let (index, backend) = (self.block.index, self.block.job.context.backend);
        let segment = &index.segments[number];
        let allowed = self.block.allowed(segment);
        let (rows, queries) = (allowed.len(), self.block.queries.len());
        (self.findings.scored, self.findings.doubtful) = (0, 0);
        self.visited += 1;

        // Codes are read for every slot, at a sixth of the cost of scoring a row.
        if self.sifting
            && rows * queries.min(8) * 6 >= segment.slots()
            && let Some(kernels) = index.screen_kernels(backend)
            && let Some(codes) = segment.codes()
            && self.by_codes.is_due()
        {
            self.sift_by_codes(kernels, codes, number, allowed);
            // Rows that many queries want are best scored together, each fetched once. Early on,
            // though, the bars are still rising fast enough to rule them out for nothing.
            let late = 12 * self.visited >= index.segments.len().max(13);
            if late && self.findings.doubtful > rows * (queries / 16).max(4) {
                self.findings.settle();
            }
            // Sifting has paid if it left half the pairs unscored, or for more queries than tiles
            // need, three quarters.
            let share = if queries < WORTH_TILES { 2 } else { 4 };
            self.by_codes.record(rows * queries / share, self.findings.scored);
        } else if self.sifting
            && queries >= WORTH_TILES
            && rows >= 4
            && index.dim() <= matrix::MAX_DIM
            && self.by_tiles.is_due()
        {
            self.sift_by_tiles(number, allowed);
            self.by_tiles.record(rows * queries / 2, self.findings.scored);
        } else {
            self.findings.score_all(segment, allowed);
        }
    }

    pub fn end_sample(&mut self) {
        if std::mem::take(&mut self.guessing) {
            let search = self.block.job.search;
            for (list, guessed) in self.findings.lists.iter_mut().zip(&mut self.guessed) {
                list.set_rank(search.k);
                if list.bar() > search.threshold {
                    *guessed = list.bar();
                }
            }
        }
    }

    /// Each query's hits, and its guessed bar.
    pub fn finish(mut self) -> Result<(Vec<Vec<Hit>>, Vec<f32>), Error> {
        self.end_sample();
        Ok((self.findings.finish()?, self.guessed))
    }

    fn sift_by_codes(
        &mut self,
        kernels: &ScreenKernels,
        codes: &'a Codes,
        segment: usize,
        allowed: Slots,
    ) {
        let (block, findings) = (self.block, &mut self.findings);
        let (slots, rows, count) =
            (block.index.segments[segment].slots(), allowed.len(), block.queries.len());
        let gather = (slots - rows) * count > GATHER_COST * rows + PANEL_ROWS * count;
        let gathered = gather.then(|| allowed.to_vec());
        let (panels, allowed, width) = match &gathered {
            Some(slots) => (codes.gather(slots, &mut self.gathered), Slots::first(rows), rows),
            None => (&codes.panels[..], allowed, slots),
        };
        let (allowed, columns) =
            (allowed.masks(width), Columns { segment, slots: gathered.as_deref() });
        let queries = self.query_codes.about(kernels, &codes.centre, &block.units);

        if (0..count).any(|query| findings.is_cold(query)) {
            let mut all = vec![Bounds::default(); allowed.len() * count.min(COLD_QUERIES)];
            for run in runs(count, COLD_QUERIES) {
                let (queries, sink) = (queries.slice(run.clone()), Sink::All(&mut all));
                kernels.screen(&mut Screening { queries, panels, allowed, sink });
                for (place, query) in run.clone().enumerate() {
                    findings
                        .admit_all(query, columns, allowed, |panel| all[panel * run.len() + place]);
                }
            }
            return;
        }

        let mut bars: Vec<_> = findings.lists.iter().map(Shortlist::bar).collect();
        let lead_first = block.index.dim() >= 64
            && bars.iter().all(|&bar| bar >= HIGH_BAR)
            && self.by_lead.is_due();
        let report = &mut |found: &Survivors| {
            findings.admit(found.query, columns, found.panel, found.rows, &found.bounds)
        };
        let sink = Sink::Above { bars: &mut bars, lead_first, report };
        let needed_all = kernels.screen(&mut Screening { queries, panels, allowed, sink });
        if lead_first {
            self.by_lead.record(allowed.len() * count / 2, needed_all);
        }
    }

    fn sift_by_tiles(&mut self, segment: usize, allowed: Slots) {
        let (block, index, slots) = (self.block, self.block.index, allowed.to_vec());
        let row = |&slot: &u16| index.segments[segment].entry(&index.layout, slot.into()).values;
        let rows: Vec<_> = slots.iter().map(row).collect();
        let width = rows.len().next_multiple_of(PANEL_ROWS);
        self.tile.resize(block.queries.len() * width, 0.0);
        let mut out: Vec<_> =
            self.tile.chunks_exact_mut(width).map(|out| &mut out[..rows.len()]).collect();
        matrix::multiply::<f32, T>(
            block.job.context.backend,
            Measure::Cosine,
            &&block.queries,
            &&rows,
            false,
            &mut out,
        );

        let (allowed, columns) =
            (Slots::first(rows.len()), Columns { segment, slots: Some(&slots) });
        for (query, estimates) in self.tile.chunks_exact(width).enumerate() {
            let estimates = estimates.as_chunks::<PANEL_ROWS>().0;
            self.findings.admit_all(query, columns, allowed.masks(rows.len()), |panel| {
                let estimates = wide::f32x16::from_array(estimates[panel]);
                Bounds {
                    lower: (estimates - TILE_ERROR).to_array(),
                    upper: (estimates + TILE_ERROR).to_array(),
                }
            });
        }
    }
}

/// Whether the hits may be few enough to sift for, since one that is found by sifting costs far more
/// than a row that is simply scored. What a threshold leaves is only found out by trying.
fn hits_are_few<T: Element>(block: &Block<T>) -> bool {
    let (index, search) = (block.index, block.job.search);
    let (rows, pair) = (search.most_allowed(index.len()), pair_cost(index.dim()));
    // Beyond one segment, a hit's row has left the cache by the time that it is scored.
    let few = if index.segments.len() == 1 { rows / 8 } else { rows * pair / (200 + 6 * pair) };
    search.k < few || search.threshold > -1.0
}

/// Whether a shortcut is paying. After each failure it rests for four times as many segments as
/// after the last, until it has paid for a good while.
#[derive(Default)]
struct Trial {
    failures: u32,
    successes: u32,
    rest: u32,
    /// What recent segments have saved. Costs come in bursts, so one segment proves little.
    credit: usize,
}

impl Trial {
    fn is_due(&mut self) -> bool {
        let due = self.rest == 0;
        self.rest = self.rest.saturating_sub(1);
        due
    }

    fn record(&mut self, saved: usize, spent: usize) {
        match (self.credit + saved).checked_sub(spent) {
            Some(credit) => {
                self.credit = credit.min(self.credit.max(32 * saved));
                self.successes = self.successes.saturating_add(1);
            }
            None => {
                let failures = if self.successes < 16 { (self.failures + 1).min(4) } else { 1 };
                *self = Self { failures, rest: 4u32.pow(failures) - 1, ..Self::default() };
            }
        }
    }
}
