//! A search service with ids, tenants, concurrent requests and a restart from disk:
//! `cargo run --release --example service --features files`.
//!
//! The writer owns the state, and publishes a clone after each change. The lock guards only the
//! swap of that snapshot, so no request ever waits for a change to be made.

use std::collections::HashMap;
use std::sync::RwLock;
use std::thread;

use cosimd::{AnyIndex, Error, Id, Index, RowSet, Rows, Search};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

const DIM: usize = 384;
const ROWS: usize = 20_000;
const TENANTS: [&str; 2] = ["books", "films"];

/// An index whose ids are `tenant/number`, and each tenant's rows.
#[derive(Clone)]
struct State {
    index: AnyIndex<'static>,
    tenants: HashMap<&'static str, RowSet>,
}

impl State {
    fn new(index: AnyIndex<'static>) -> Self {
        let owner = |row| Some(index.id(row)?.to_string().split_once('/')?.0.to_owned());
        let rows = || index.iter().map(|(row, _)| row);
        let rows_of = |name| rows().filter(|&row| owner(row).as_deref() == Some(name)).collect();
        Self { tenants: TENANTS.map(|name| (name, rows_of(name))).into(), index }
    }

    fn search(&self, tenant: &str, query: &[f32]) -> Result<Vec<(Id, f32)>, Error> {
        self.index.search_ids(query, Search::top(3).within(&self.tenants[tenant]).single_threaded())
    }
}

fn main() -> Result<(), Error> {
    let ids = (0..ROWS).map(|number| format!("{}/{number}", TENANTS[number % 2]));
    let index = Index::owned(Rows::new(&random(ROWS * DIM, 0), DIM)?)?.with_ids(ids)?;
    let mut state = State::new(index);
    let published = RwLock::new(state.clone());
    let snapshot = || published.read().expect("the writer panicked").clone();

    thread::scope(|scope| {
        let answer = |tenant, seed| snapshot().search(tenant, &random(DIM, seed)).map(drop);
        let serve = |tenant| scope.spawn(move || (0..500).try_for_each(|n| answer(tenant, n)));
        let servers = TENANTS.map(serve);
        for number in (0..1000).step_by(2) {
            let (id, row) = (format!("books/{}", ROWS + number), random(DIM, number as u64 + 1));
            let books = state.tenants.entry("books").or_default();
            books.extend(state.index.upsert([id], Rows::new(&row, DIM)?)?);
            books.remove(state.index.remove_id(format!("books/{number}"))?);
            // The old snapshot is dropped after the lock is released.
            let _old = std::mem::replace(&mut *published.write().expect("poisoned"), state.clone());
        }
        servers.into_iter().try_for_each(|server| server.join().expect("a request panicked"))
    })?;

    let (folder, query) = (tempfile::tempdir()?, random(DIM, 1));
    state.index.save(folder.path().join("index"))?;
    let restarted = State::new(AnyIndex::load(folder.path().join("index"))?);
    for (when, state) in [("before", &state), ("after", &restarted)] {
        println!("The nearest books {when} the restart:");
        for (id, score) in state.search("books", &query)? {
            println!("  {id}  {score:.3}");
        }
    }
    Ok(())
}

fn random(len: usize, seed: u64) -> Vec<f32> {
    let mut rng = SmallRng::seed_from_u64(seed);
    (0..len).map(|_| rng.random_range(-1.0..1.0)).collect()
}
