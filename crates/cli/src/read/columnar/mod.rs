//! Parquet and Arrow IPC, which both decode to Arrow's record batches.

mod cells;
mod numeric;
mod pandas;
mod parquet;
mod plan;
mod profile;
mod shared_file;
mod spark;

use std::io::BufReader;
use std::panic::{self, AssertUnwindSafe};
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::{Context, Result, anyhow, ensure};
use arrow_array::RecordBatch;
use arrow_ipc::reader::{FileReader, StreamReader};
use arrow_schema::ArrowError;
use cosimd::memory;
use rayon::prelude::*;

use super::batch::Batch;
use super::format::Format;
use super::options::Options;
use super::source::{Empty, Notices, Source};
use pandas::Index;
use plan::{Plan, push_labels, sample_rows};

const LONGEST_HEADER: u32 = 100_000_000;
const DAMAGED_ARROW: &str = "the Arrow file is damaged or cut short";

pub fn read(source: Source, format: Format, options: &Options) -> Result<Batch> {
    let notices = source.notices();
    let read = || match format {
        Format::Parquet => parquet::read(source.into_file()?, options, &notices),
        _ if source.head().starts_with(b"ARROW1") => {
            let reader = FileReader::try_new(BufReader::new(source.into_file()?), None);
            read_batches(reader.context(DAMAGED_ARROW)?, options, &notices)
        }
        _ => {
            let header_bytes =
                source.head().as_chunks().0.get(1).map_or(0, |&len| u32::from_le_bytes(len));
            ensure!(header_bytes <= LONGEST_HEADER, "the Arrow header is over the limit of 100 MB");
            let reader = StreamReader::try_new_buffered(source.into_reader(), None);
            read_batches(reader.context(DAMAGED_ARROW)?, options, &notices)
        }
    };
    catch_quietly(read).unwrap_or_else(|| Err(anyhow!("the {format} file is damaged")))
}

/// Runs a decoder, which panics on some damaged files. While any runs, a panic prints nothing.
fn catch_quietly<T>(decode: impl FnOnce() -> T) -> Option<T> {
    static RUNNING: AtomicUsize = AtomicUsize::new(0);
    static HOOK: Once = Once::new();
    HOOK.call_once(|| {
        let print = panic::take_hook();
        panic::set_hook(Box::new(move |panic| {
            if RUNNING.load(Ordering::SeqCst) == 0 {
                print(panic);
            }
        }));
    });
    RUNNING.fetch_add(1, Ordering::SeqCst);
    let outcome = panic::catch_unwind(AssertUnwindSafe(decode));
    RUNNING.fetch_sub(1, Ordering::SeqCst);
    outcome.ok()
}

fn read_batches(
    batches: impl Iterator<Item = Result<RecordBatch, ArrowError>> + Send,
    options: &Options,
    notices: &Notices,
) -> Result<Batch> {
    let mut batches =
        batches.filter(|batch| !batch.as_ref().is_ok_and(|batch| batch.num_rows() == 0));
    let first = batches.next().context(Empty)?.context(DAMAGED_ARROW)?;
    let (plan, mut all) = Plan::new(
        &first.slice(0, first.num_rows().min(sample_rows(first.num_columns()))),
        Index::new(first.schema_ref(), None, options.is_shard),
        options,
        notices,
    )?;
    let (dim, step) = (all.dim, plan.batch_rows(all.dim));
    let (mut values, mut rows) = (Vec::new(), 0);
    let mut append = |batch: RecordBatch| {
        let (len, content) = (batch.num_rows(), batch.project(&plan.columns)?);
        if let Some(column) = plan.label {
            push_labels(&batch.project(&[column])?, rows, &mut all.labels)?;
        }
        // The time goes into page faults, which threads can share.
        memory::reserve(&mut values, len * dim)?;
        values.par_extend(rayon::iter::repeat_n(0.0, len * dim).with_min_len(step * dim));
        let mut rest = &mut values[rows * dim..];
        let task = |start: usize| {
            let len = step.min(len - start);
            (start, len, rest.split_off_mut(..len * dim).expect("there is room for every row"))
        };
        let tasks = Vec::from_iter((0..len).step_by(step).map(task));
        let convert = |(start, len, out)| {
            let mut part = Batch::new(dim);
            plan.convert(&content.slice(start, len), rows + start, out, &mut part).map(|()| part)
        };
        let parts: Vec<_> = tasks.into_par_iter().map(convert).collect();
        rows += len;
        parts.into_iter().try_for_each(|part| all.append(part?))
    };
    let mut next = Some(first);
    while let Some(batch) = next {
        let (decoded, appended) = rayon::join(|| batches.next(), || append(batch));
        appended?;
        next = decoded.transpose().context(DAMAGED_ARROW)?;
    }
    all.values = values;
    plan.finish(rows, &mut all, options)?;
    Ok(all)
}
