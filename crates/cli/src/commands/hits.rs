//! Which hits are wanted, and writing them as they come.

use std::io::Write;
use std::ops::RangeInclusive;

use anyhow::Result;
use clap::Args;
use cosimd::{AnyIndex, AnyRows, Metric, Pair, RowSet, Search};

use super::scoring::Scoring;
use crate::pipeline;
use crate::progress::Bar;
use crate::write::{Hit, Page, Sink, Style};

/// A thread's share of a batch of queries, and of its hits.
const QUERIES_PER_THREAD: usize = 256;
const HITS_PER_THREAD: usize = 1 << 16;
/// A thread's share of the hits that wait to be written.
const WAITING_PER_THREAD: usize = 1 << 14;
/// With fewer threads than this, batches shrink no further.
const FEWEST_SHARES: usize = 8;
/// The hits in a page, which one thread turns into text.
const PAGE_HITS: RangeInclusive<usize> = 256..=4096;

#[derive(Args)]
pub struct Wanted {
    /// The most hits for each query [default: 10, or no limit with a threshold]
    #[arg(short, long = "top", value_name = "N")]
    k: Option<usize>,
    #[command(flatten)]
    pub scoring: Scoring,
}

impl Wanted {
    /// Writes the best of `rows` for each query, without those of its set in `excluded`.
    pub fn answer<'a, N: Fn(&Pair) -> Hit<'a> + Sync>(
        &self,
        [rows, queries]: [AnyRows<'_>; 2],
        metric: Metric,
        is_text: bool,
        excluded: Option<&[RowSet]>,
        mut writer: HitWriter<N>,
    ) -> Result<()> {
        // Queries go in batches, which bound the hits in memory and yet keep every thread busy.
        let threads = rayon::current_num_threads();
        let [most_hits, most_queries] =
            [HITS_PER_THREAD, QUERIES_PER_THREAD].map(|share| share * threads.max(FEWEST_SHARES));
        let k = self.k.unwrap_or(if self.scoring.has_threshold() { usize::MAX } else { 10 });
        let mut search = self.scoring.limit(Search::top(k).metric(metric));
        // Texts with nothing in common score 0, and which of those come first means nothing.
        if is_text && !self.scoring.has_threshold() && !metric.is_distance() {
            search = search.min_score(f32::MIN_POSITIVE);
        }
        let mut index = None;
        let bar = Bar::new("searching", Some(queries.len() as u64));

        let mut hits_per_query = k.min(rows.len());
        let mut start = 0;
        while start < queries.len() {
            let len = (most_hits / hits_per_query.max(1)).clamp(threads, most_queries);
            let end = queries.len().min(start + len);
            if index.is_none() && end < queries.len() {
                index = Some(AnyIndex::for_queries(rows, queries.len(), search)?);
            }
            let search = excluded.map_or(search, |sets| search.exclude(&sets[start..end]));
            let batch = match &index {
                Some(index) => index.search_batch(queries.slice(start..end), search),
                None => rows.search_batch(queries.slice(start..end), search),
            }?;
            // A threshold lets few rows through, as a rule. Come to trust that step by step.
            hits_per_query = batch.iter().map(Vec::len).fold(hits_per_query / 8, usize::max);
            for (first, hits) in (start..).zip(batch) {
                for hit in hits {
                    writer.push(Pair { first, second: hit.index, score: hit.score })?;
                }
            }
            writer.flush()?;
            bar.advance(end - start);
            start = end;
        }
        writer.finish()
    }
}

/// Turns hits into text on all threads, and writes it in order.
pub struct HitWriter<N> {
    sink: Sink,
    style: Style,
    describe: N,
    /// Whether the hits have row numbers, for the heading.
    has_rows: bool,
    waiting: Vec<Pair>,
    most_waiting: usize,
    started: bool,
}

impl<'a, N: Fn(&Pair) -> Hit<'a> + Sync> HitWriter<N> {
    pub fn new(sink: Sink, style: Style, describe: N) -> Self {
        let most_waiting = WAITING_PER_THREAD * rayon::current_num_threads().max(FEWEST_SHARES);
        Self {
            sink,
            style,
            describe,
            has_rows: false,
            waiting: Vec::new(),
            most_waiting,
            started: false,
        }
    }

    pub fn with_row_numbers(self) -> Self {
        Self { has_rows: true, ..self }
    }

    pub fn push(&mut self, hit: Pair) -> Result<()> {
        self.waiting.push(hit);
        if self.waiting.len() < self.most_waiting { Ok(()) } else { self.flush() }
    }

    pub fn flush(&mut self) -> Result<()> {
        if self.waiting.is_empty() {
            return Ok(());
        }
        let render = |(number, hits): (usize, &[Pair])| {
            let is_first = number == 0 && !self.started;
            let mut page = if is_first {
                Page::with_heading(self.style, self.has_rows)?
            } else {
                Page::new(self.style)
            };
            for hit in hits {
                page.hit(&(self.describe)(hit))?;
            }
            page.into_bytes()
        };
        // Columns line up only within a page, so those pages are as long as can be.
        let threads = if self.style == Style::Aligned { 1 } else { rayon::current_num_threads() };
        let len = self.waiting.len().div_ceil(threads).clamp(*PAGE_HITS.start(), *PAGE_HITS.end());
        let pages = self.waiting.chunks(len).enumerate().map(Ok);
        pipeline::in_order(pages, render, |page| Ok(self.sink.write_all(&page)?))?;
        self.started = true;
        self.waiting.clear();
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush()?;
        let page = if self.started {
            Page::new(self.style)
        } else {
            Page::with_heading(self.style, self.has_rows)?
        };
        self.sink.finish(&page.into_bytes()?)
    }
}
