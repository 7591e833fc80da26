//! Search in hard circumstances, beside our own search in easy ones.

use std::sync::RwLock;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::{Duration, Instant};

use cosimd::{Float, Index, Rows, Search};
use half::f16;
use rayon::prelude::*;

use crate::race::{Contestant, Table, medians, random};

const DIM: usize = 384;
const ROWS: usize = 100_000;

/// Prints a named row of the table, given the rows and the queries.
type Case = fn(&Table, &str, Rows, Rows);

pub fn run(table: &Table) {
    let (values, queries) = (random(ROWS * DIM, 1), random(200 * DIM, 2));
    let (rows, queries) = (Rows::new(&values, DIM).unwrap(), Rows::new(&queries, DIM).unwrap());
    let cases: [(&str, Case); 5] = [
        ("search f16 rows", half_rows),
        ("search grown row by row", grown),
        ("search that prunes nothing", unprunable),
        ("search a million rows, a tenth", million),
        ("search p99 beside a writer", beside_writer),
    ];
    for (work, case) in cases.into_iter().filter(|(work, _)| table.wants(work)) {
        case(table, work, rows, queries);
    }
}

/// Its answer is the last query's tenth score.
fn searcher<'a, T: Float>(
    name: &'static str,
    index: &'a Index<T>,
    queries: Rows<'a>,
) -> Contestant<'a> {
    Contestant::new(name, move || {
        index.search_batch(queries, 10).unwrap()[queries.len() - 1][9].score
    })
}

fn answer(rows: Rows, queries: Rows) -> f64 {
    cosimd::search(queries.row(queries.len() - 1), rows, 10).unwrap()[9].score.into()
}

fn half_rows(table: &Table, work: &str, rows: Rows, queries: Rows) {
    let halves: Vec<_> = rows.iter().flatten().map(|&value| f16::from_f32(value)).collect();
    let floats: Vec<f32> = halves.iter().map(|&value| value.into()).collect();
    let (halves, rows) = (Rows::new(&halves, DIM).unwrap(), Rows::new(&floats, DIM).unwrap());
    let (halves, floats) = (Index::new(halves).unwrap(), Index::new(rows).unwrap());
    let contestants =
        vec![searcher("cosimd", &halves, queries), searcher("our f32 rows", &floats, queries)];
    table.race(work, answer(rows, queries), 0.0, contestants);
}

fn grown(table: &Table, work: &str, rows: Rows, queries: Rows) {
    let (mut grown, built) = (Index::empty(DIM).unwrap(), Index::owned(rows).unwrap());
    rows.iter().for_each(|row| _ = grown.add(row).unwrap());
    let contestants =
        vec![searcher("cosimd", &grown, queries), searcher("ours built at once", &built, queries)];
    table.race(work, answer(rows, queries), 0.0, contestants);
}

/// Every row is the same, so every row ties with the threshold.
fn unprunable(table: &Table, work: &str, rows: Rows, queries: Rows) {
    let values = rows.row(0).repeat(ROWS);
    let rows = Rows::new(&values, DIM).unwrap();
    let index = Index::new(rows).unwrap();
    for queries in [queries.slice(0..1), queries.slice(0..20)] {
        let greatest = |query| {
            values.par_chunks(DIM).map(|row| cosimd::cosine(query, row)).reduce(|| -1.0, f32::max)
        };
        let plain = Contestant::new("a loop over cosine", move || {
            queries.iter().map(greatest).fold(0.0, |_, last| last)
        });
        let work = format!("{work}, {}", queries.len());
        table.race(
            &work,
            answer(rows, queries),
            0.0,
            vec![searcher("cosimd", &index, queries), plain],
        );
    }
}

/// The time for each 100,000 rows.
fn million(table: &Table, work: &str, rows: Rows, queries: Rows) {
    let values = random(10 * ROWS * DIM, 3);
    let (all, queries) = (Rows::new(&values, DIM).unwrap(), queries.slice(0..100));
    let (large, small) = (Index::new(all).unwrap(), Index::new(rows).unwrap());
    let seconds = |index: &Index, rows| {
        medians(answer(rows, queries), 0.0, vec![searcher("cosimd", index, queries)])[0]
    };
    table.print(work, seconds(&large, all) / 10.0, seconds(&small, rows), "ours at 100,000");
}

/// One request thread, and a writer that publishes a snapshot after each of 1,000 rows a second.
fn beside_writer(table: &Table, work: &str, rows: Rows, queries: Rows) {
    let published = RwLock::new(Index::owned(rows).unwrap());
    let write = |stop: &AtomicBool| {
        let (mut index, start) = (published.read().unwrap().clone(), Instant::now());
        for (row, due) in rows.iter().zip(1..).take_while(|_| !stop.load(Relaxed)) {
            index.add(row).unwrap();
            let _old = std::mem::replace(&mut *published.write().unwrap(), index.clone());
            thread::sleep(Duration::from_millis(due).saturating_sub(start.elapsed()));
        }
    };
    for (threads, search) in
        [("pool", Search::top(10)), ("one thread", Search::top(10).single_threaded())]
    {
        let mut latencies = [Vec::new(), Vec::new()];
        for round in 0..20 {
            let stop = AtomicBool::new(round % 2 == 1);
            thread::scope(|scope| {
                scope.spawn(|| write(&stop));
                for query in queries.iter() {
                    let start = Instant::now();
                    let snapshot = published.read().unwrap().clone();
                    assert_eq!(snapshot.search(query, search).unwrap().len(), 10);
                    latencies[round % 2].push(start.elapsed().as_secs_f64());
                }
                stop.store(true, Relaxed);
            });
        }
        let [with, without] = latencies.map(|mut latencies| {
            latencies.sort_by(f64::total_cmp);
            latencies[latencies.len() * 99 / 100]
        });
        table.print(&format!("{work}, {threads}"), with, without, "ours, no writer");
    }
}
