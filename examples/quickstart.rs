//! Why cosine is used, how fast it is here, and a search:
//! `cargo run --release --example quickstart`.

#[path = "../benches/naive/mod.rs"]
mod naive;

use std::time::Instant;

use cosimd::{Backend, Error, Index, Rows};
use rand::rngs::SmallRng;
use rand::{RngExt, SeedableRng};

/// Counts from Jurafsky and Martin's Speech and Language Processing: how often each word occurs
/// near "pie", "data" and "computer".
const WORDS: [(&str, [f32; 3]); 3] = [
    ("cherry", [442.0, 8.0, 2.0]),
    ("digital", [5.0, 1683.0, 1670.0]),
    ("information", [5.0, 3982.0, 3325.0]),
];

fn main() -> Result<(), Error> {
    compare_words();
    compare_many()?;
    search_words()
}

fn compare_words() {
    let [cherry, digital, information] = WORDS;
    println!("{:<26}{:>12}{:>12}", "", "dot product", "cosine");
    let pairs =
        [(cherry, information), (digital, information), (cherry, cherry), (digital, digital)];
    for ((left, a), (right, b)) in pairs {
        let names = format!("{left} · {right}");
        println!("{names:<26}{:>12}{:>12.7}", cosimd::dot(&a, &b), cosimd::cosine(&a, &b));
    }
    println!(
        "\nThe dot product favours frequent words: it puts digital closer to information than"
    );
    println!("to itself. Cosine compares directions alone.\n");
}

fn compare_many() -> Result<(), Error> {
    let (n, dim, sample) = (4096, 384, 32);
    let mut rng = SmallRng::seed_from_u64(1);
    let values: Vec<f32> = (0..2 * n * dim).map(|_| rng.random_range(-1.0..1.0)).collect();
    let (a, b) = (Rows::new(&values[..n * dim], dim)?, Rows::new(&values[n * dim..], dim)?);

    let (matrix, seconds) = timed(|| cosimd::cosine_matrix(a, b));
    let (alone, alone_seconds) = timed(|| Backend::active().single_threaded().cosine_matrix(a, b));
    let (matrix, alone) = (matrix?, alone?);
    assert!(matrix == alone);
    let (naive, sample_seconds) = timed(|| {
        Vec::from_iter(a.iter().take(sample).flat_map(|a| b.iter().map(|b| naive::cosine(a, b))))
    });
    assert!(naive.iter().zip(matrix.as_slice()).all(|(naive, ours)| (naive - ours).abs() < 1e-5));

    let naive_seconds = sample_seconds * (n / sample) as f64;
    println!("{n} × {n} cosines of {dim} dimensions, on the {} back end:", Backend::active());
    println!("  naive formula {:>8.0} ms  (from its first {sample} rows)", naive_seconds * 1e3);
    for (threads, seconds) in [("one thread", alone_seconds), ("all threads", seconds)] {
        println!(
            "  {threads:<13} {:>8.0} ms  {:.0} times as fast",
            seconds * 1e3,
            naive_seconds / seconds
        );
    }

    let (hits, seconds) = timed(|| Index::new(b)?.search_batch(a, 10));
    println!(
        "Indexing one set and finding the ten nearest rows for {} queries takes {:.0} ms.\n",
        hits?.len(),
        seconds * 1e3
    );
    Ok(())
}

fn search_words() -> Result<(), Error> {
    let counts = WORDS.map(|(_, counts)| counts);
    let index = Index::new(Rows::new(counts.as_flattened(), 3)?)?;

    println!("A new word occurs once near pie, 20 times near data and 30 times near computer.");
    println!("A search ranks the known words by their cosine with it:");
    for (rank, hit) in (1..).zip(index.search(&[1.0, 20.0, 30.0], 3)?) {
        println!("  {rank}. {:<12} {:.3}", WORDS[hit.index].0, hit.score);
    }
    Ok(())
}

fn timed<R>(work: impl FnOnce() -> R) -> (R, f64) {
    let start = Instant::now();
    (work(), start.elapsed().as_secs_f64())
}
