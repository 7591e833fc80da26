//! Which hits are wanted, and writing them as they come.

use std::io::Write;

use anyhow::Result;
use clap::Args;
use cosimd::{AnyIndex, AnyRows, Context, Metric, Pair, Search};

use super::scoring::Scoring;
use crate::pipeline;
use crate::progress::Bar;
use crate::write::{Hit, Page, Sink, Style};

#[derive(Args)]
pub struct Wanted {
    /// The most hits for each query [default: 10, or no limit with a threshold]
    #[arg(short, long = "top", value_name = "N")]
    k: Option<usize>,
    #[command(flatten)]
    pub scoring: Scoring,
}

impl Wanted {
    /// Writes the best of `rows` for each query, without the few that `excluded` gives for it.
    pub fn answer<'a, N: Fn(&Pair) -> Hit<'a> + Sync>(
        &self,
        [rows, queries]: [AnyRows<'_>; 2],
        metric: Metric,
        is_text: bool,
        excluded: impl Fn(usize) -> Vec<usize>,
        mut writer: HitWriter<N>,
    ) -> Result<()> {
        /// Queries go in batches that keep about this many hits in memory.
        const HITS_PER_BATCH: usize = 1 << 19;
        const MOST_QUERIES: usize = 2048;
        let k = self.k.unwrap_or(if self.scoring.has_threshold() { usize::MAX } else { 10 });
        let spare = (0..queries.len()).map(|query| excluded(query).len()).max().unwrap_or(0);
        let mut search = self.scoring.limit(Search::top(k.saturating_add(spare)));
        // Texts with nothing in common score 0, and which of those come first means nothing.
        if is_text && !self.scoring.has_threshold() && !metric.is_distance() {
            search = search.min_score(f32::MIN_POSITIVE);
        }
        let mut index = None;
        let bar = Bar::new("searching", Some(queries.len() as u64));

        let mut hits_per_query = k.min(rows.len());
        let mut start = 0;
        while start < queries.len() {
            let len = (HITS_PER_BATCH / hits_per_query.max(1))
                .clamp(rayon::current_num_threads().min(MOST_QUERIES), MOST_QUERIES);
            let end = queries.len().min(start + len);
            // An index serves only if there is more than one batch.
            if index.is_none() && end < queries.len() {
                index = Some(AnyIndex::new(rows, metric, Context::new())?);
            }
            let batch = match &index {
                Some(index) => index.search_batch(queries.slice(start..end), search),
                None => rows.search_batch(queries, search.metric(metric)),
            }?;
            // A threshold lets few rows through, as a rule. Come to trust that step by step.
            hits_per_query = batch.iter().map(Vec::len).fold(hits_per_query / 8, usize::max);
            for (first, hits) in (start..).zip(batch) {
                let excluded = excluded(first);
                for hit in hits.iter().filter(|hit| !excluded.contains(&hit.index)).take(k) {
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
    started: bool,
}

const HITS_PER_PAGE: usize = 4096;
const MOST_WAITING: usize = 32 * HITS_PER_PAGE;

impl<'a, N: Fn(&Pair) -> Hit<'a> + Sync> HitWriter<N> {
    pub fn new(sink: Sink, style: Style, describe: N) -> Self {
        Self { sink, style, describe, has_rows: false, waiting: Vec::new(), started: false }
    }

    pub fn with_row_numbers(self) -> Self {
        Self { has_rows: true, ..self }
    }

    pub fn push(&mut self, hit: Pair) -> Result<()> {
        self.waiting.push(hit);
        if self.waiting.len() < MOST_WAITING { Ok(()) } else { self.flush() }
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
        let pages = self.waiting.chunks(HITS_PER_PAGE).enumerate().map(Ok);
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
