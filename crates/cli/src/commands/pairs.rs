//! `cosimd pairs`

use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use anyhow::Result;
use clap::Args;
use cosimd::{AnyIndex, Context, Pair, Search};

use super::hits::HitWriter;
use super::scoring::Scoring;
use crate::load::{Files, Input};
use crate::progress::Bar;
use crate::write::{Hit, Output, Style};

/// How often the pairs found so far are written.
const INTERVAL: Duration = Duration::from_millis(200);
/// The same on a terminal, where only the pairs that are written together line up.
const ALIGNED_INTERVAL: Duration = Duration::from_secs(2);

#[derive(Args)]
#[command(mut_group("threshold", |threshold| threshold.required(true)))]
pub struct Arguments {
    /// The rows to compare
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// The most pairs of each row with later rows [default: no limit]
    #[arg(short, long = "top", value_name = "N")]
    k: Option<usize>,
    #[command(flatten)]
    scoring: Scoring,
    #[command(flatten)]
    output: Output,
    #[command(flatten)]
    input: Input,
}

pub fn run(arguments: &Arguments) -> Result<()> {
    let Arguments { files, k, scoring, output, input } = arguments;
    let style = output.style()?;
    let sets = [input.files(files)?];
    let sink = output.open(&Files::paths(&sets))?;
    let vectors = input.load(&sets, &[], style == Style::Aligned)?.remove(0);
    let index =
        AnyIndex::new(vectors.values.rows()?, scoring.metric(&[&vectors])?, Context::new())?;
    let writer = HitWriter::new(sink, style, |&Pair { first, second, score }: &Pair| {
        let hit = Hit::new(vectors.name(first), vectors.name(second), score);
        if style == Style::Json { hit.between(first, second) } else { hit }
    });

    let stream = Mutex::new((writer, Ok(()), Instant::now()));
    let proceed = |written: &Result<()>| {
        if written.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    };

    let interval = if style == Style::Aligned { ALIGNED_INTERVAL } else { INTERVAL };
    let bar = Bar::new("comparing", Some(1));
    // Pairs come in bursts, so it is the search's progress that must flush them. A thread that
    // flushes can take up more of the search and come back here, so it must not wait for the lock.
    let follow = |progress| {
        bar.follow(progress);
        let Ok(mut stream) = stream.try_lock() else { return ControlFlow::Continue(()) };
        let (writer, written, last_flush) = &mut *stream;
        if written.is_ok() && last_flush.elapsed() > interval {
            (*written, *last_flush) = (writer.flush(), Instant::now());
        }
        proceed(written)
    };
    let search = scoring.limit(k.map_or(Search::all(), Search::top)).progress(&follow);
    let searched = index.pairs(search, |pair| {
        let (writer, written, _) = &mut *stream.lock().unwrap_or_else(PoisonError::into_inner);
        if written.is_ok() {
            *written = writer.push(pair);
        }
        proceed(written)
    });
    let (writer, written, _) = stream.into_inner().unwrap_or_else(PoisonError::into_inner);
    written?;
    searched?;
    writer.finish()
}
