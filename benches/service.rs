//! What a service depends on beyond the speed of a search. Each line compares two timings of one run.
//!
//! `cargo bench --bench service --features files -- busy ids` runs some of the parts.

use std::hint::black_box;
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use cosimd::{
    AnyIndex, AnyRows, Context, Error, Grouping, Index, Metric, RowSet, Rows, Search, sparse,
};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

type Outcome = Result<(), Error>;
type Call<'a> = &'a dyn Fn(Context) -> Outcome;

fn main() -> Outcome {
    let parts: [(_, fn() -> Outcome); 4] = [
        ("busy", busy_pool),
        ("removed", removed_rows),
        ("duplicates", duplicates),
        ("ids", ids_and_files),
    ];
    let asked = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    let is_asked = |name: &str| asked.is_empty() || asked.iter().any(|word| word == name);
    parts.into_iter().filter(|(name, _)| is_asked(name)).try_for_each(|(_, part)| part())
}

/// Short calls while two threads keep the pool full with self-joins.
fn busy_pool() -> Outcome {
    let values = random(70_000 * 64);
    let rows = Rows::new(&values, 64)?;
    let (index, over) = (Index::new(rows)?, AtomicBool::new(false));
    let stop =
        |_| if over.load(Relaxed) { ControlFlow::Break(()) } else { ControlFlow::Continue(()) };
    let calls: [(_, Call); 4] = [
        ("search", &|context| {
            index.search(rows.row(0), Search::top(10).context(context)).map(drop)
        }),
        ("matrix", &|context| {
            context.cosine_matrix(rows.slice(0..400), rows.slice(400..800)).map(drop)
        }),
        ("norms", &|context| context.norms_into(rows, &mut vec![0.0; rows.len()])),
        ("build", &|context| {
            Index::with_context(rows.slice(0..8000), Metric::Cosine, context).map(drop)
        }),
    ];
    std::thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| while index.neighbors(Search::top(1).progress(&stop)).is_ok() {});
        }
        let outcome = calls.into_iter().try_for_each(|(name, call)| {
            let name = format!("{name} beside long jobs, 99th percentile: pool, one thread");
            compare(
                &name,
                300,
                99,
                || call(Context::new()),
                || call(Context::new().single_threaded()),
            )
        });
        over.store(true, Relaxed);
        outcome
    })
}

/// 1,000 rows that are left of five million, against a new index of them.
fn removed_rows() -> Outcome {
    let (values, texts, context) = (random(1000 * 64), texts(1000)?, Context::new());
    let positions = Vec::from_iter((0..1000).map(|row| row * 5000));
    for rows in [AnyRows::from(Rows::new(&values, 64)?), texts.as_rows().into()] {
        let restore = || AnyIndex::from_parts(rows, &positions, 5_000_000, Metric::Cosine, context);
        let build = || AnyIndex::new(rows, Metric::Cosine, context);
        let (old, new) = (restore()?, build()?);
        let name = |work| format!("{work} of 1,000 {} rows: left of 5 million, new", rows.kind());
        compare(&name("building"), 21, 50, restore, build)?;
        compare(&name("pairs"), 21, 50, || count_pairs(&old), || count_pairs(&new))?;
        compare(&name("neighbors"), 21, 50, || old.neighbors(5), || new.neighbors(5))?;
    }
    Ok(())
}

fn duplicates() -> Outcome {
    let (values, texts, search) =
        (random(30_000 * 384), texts(100_000)?, Search::all().min_score(0.8));
    for rows in [AnyRows::from(Rows::new(&values, 384)?), texts.as_rows().into()] {
        let index = AnyIndex::new(rows, Metric::Cosine, Context::new())?;
        for grouping in [Grouping::Greedy, Grouping::Components] {
            let name =
                format!("{} {} rows: {grouping:?} duplicates, pairs", rows.len(), rows.kind());
            compare(&name, 3, 50, || index.duplicates(search, grouping), || count_pairs(&index))?;
        }
    }

    let (dense, text) = (values[..384].repeat(100_000), texts.as_rows().row(0));
    let entries =
        (0..100_000).flat_map(|row| text.iter().map(move |(column, value)| (row, column, value)));
    let copies = sparse::Matrix::from_entries(100_000, texts.as_rows().dim(), entries)?;
    for rows in [AnyRows::from(Rows::new(&dense, 384)?), copies.as_rows().into()] {
        let index = AnyIndex::new(rows, Metric::Cosine, Context::new())?;
        let find = |grouping| {
            index.duplicates(search, grouping).map(|found| assert_eq!(found.len(), 99_999))
        };
        let name = format!("100,000 identical {} rows: Greedy, Components", rows.kind());
        compare(&name, 3, 50, || find(Grouping::Greedy), || find(Grouping::Components))?;
    }

    let rows = copies.as_rows().slice(0..10_000);
    let (index, mut out) = (sparse::Index::new(rows)?, vec![0.0; rows.len() * rows.len()]);
    let name = "10,000 identical sparse rows: neighbors, full matrix";
    compare(name, 3, 50, || index.neighbors(1), || sparse::cosine_matrix_into(rows, rows, &mut out))
}

fn ids_and_files() -> Outcome {
    let (len, values) = (1_000_000, random(1_000_000 * 64));
    let (rows, folder) = (Rows::new(&values, 64)?, tempfile::tempdir()?);
    let (plain, path) = (AnyIndex::from(Index::new(rows)?), folder.path().join("index"));
    let named = plain.clone().with_ids((0..len).map(|row| format!("document-{row}")))?;
    let (query, top) = (rows.row(0), Search::top(10).single_threaded());
    let search = |index: &AnyIndex, search| index.search(query, search);
    compare(
        "search: with ids, without",
        51,
        50,
        || named.search_ids(query, top),
        || search(&plain, top),
    )?;

    let upsert = |id| named.clone().upsert([id], rows.slice(0..1));
    compare(
        "clone and upsert: a known id, a new one",
        51,
        50,
        || upsert("document-7"),
        || upsert("new"),
    )?;

    let [scattered, contiguous] =
        [10, 1].map(|step| RowSet::from_iter((0..len).step_by(step).take(len / 10)));
    let (scattered, contiguous) = (top.within(&scattered), top.within(&contiguous));
    let name = "search of a tenth of the rows: scattered, contiguous";
    compare(name, 51, 50, || search(&plain, scattered), || search(&plain, contiguous))?;

    plain.save(&path)?;
    let map = || {
        // SAFETY: nothing else knows the folder, and the file is not written again.
        let map = unsafe { memmap2::Mmap::map(&std::fs::File::open(&path)?)? };
        AnyIndex::from_mapped(map, Context::new())
    };
    compare(
        "load and one search: mapped, read",
        3,
        50,
        || search(&map()?, top),
        || search(&AnyIndex::load(&path)?, top),
    )?;
    for (name, loaded) in [("mapped", map()?), ("read", AnyIndex::load(&path)?)] {
        assert_eq!(search(&loaded, top), search(&plain, top));
        compare(
            &format!("search: {name}, before saving"),
            51,
            50,
            || search(&loaded, top),
            || search(&plain, top),
        )?;
    }
    Ok(())
}

/// Times `a` and `b` by turns, and prints the given percentile of each.
fn compare<A, B>(
    name: &str,
    runs: usize,
    percentile: usize,
    mut a: impl FnMut() -> Result<A, Error>,
    mut b: impl FnMut() -> Result<B, Error>,
) -> Outcome {
    fn time<R>(work: impl FnOnce() -> Result<R, Error>) -> Result<Duration, Error> {
        let start = Instant::now();
        let _result = black_box(work()?);
        Ok(start.elapsed())
    }
    let times: Result<(Vec<_>, Vec<_>), Error> =
        (0..runs).map(|_| Ok((time(&mut a)?, time(&mut b)?))).collect();
    let [a, b] = <[_; 2]>::from(times?)
        .map(|mut times| *times.select_nth_unstable(runs * percentile / 100).1);
    println!("{name:<72} {a:>9.2?} {b:>9.2?}");
    Ok(())
}

fn count_pairs(index: &AnyIndex) -> Result<usize, Error> {
    let mut count = 0;
    index.pairs(Search::all().min_score(0.8), |_| {
        count += 1;
        ControlFlow::Continue(())
    })?;
    Ok(count)
}

fn random(len: usize) -> Vec<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// Rows of 20 words, whose frequencies follow Zipf's law and whose weights favour the rare ones.
fn texts(rows: usize) -> Result<sparse::Matrix, Error> {
    let words = random(rows * 20).into_iter().map(|value| 50_000_f32.powf(value.abs()) as u32);
    let entries =
        words.enumerate().map(|(entry, word)| (entry / 20, word, (word as f32 + 1.0).ln()));
    sparse::Matrix::from_entries(rows, 50_001, entries)
}
