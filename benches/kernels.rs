//! Each kernel on each back end beside the naive formula, on one thread. Answers are checked
//! before they are timed.
//!
//! `cargo bench -- 'cosine/.*/768'` runs a part, and `--features half` adds the half types.

#[path = "naive/mod.rs"]
mod formula;

use std::any::type_name;
use std::cell::RefCell;
use std::hint::black_box;
use std::time::Duration;

use cosimd::{Backend, Element, Error, Index, Rows, Search};
use criterion::{BenchmarkId, Criterion, Throughput, criterion_group, criterion_main};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// The loops that one would write first.
mod naive {
    pub use crate::formula::cosine;

    pub fn dot(a: &[f32], b: &[f32]) -> f32 {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    pub fn norm(a: &[f32]) -> f32 {
        dot(a, a).sqrt()
    }

    pub fn normalize(a: &mut [f32]) {
        let norm = norm(a);
        a.iter_mut().for_each(|value| *value /= norm);
    }

    pub fn dot_f64(a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).map(|(a, b)| a * b).sum()
    }

    pub fn squared_euclidean_f64(a: &[f64], b: &[f64]) -> f64 {
        a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
    }

    pub fn cosine_f64(a: &[f64], b: &[f64]) -> f64 {
        let add =
            |[ab, aa, bb]: [f64; 3], (a, b): (&f64, &f64)| [ab + a * b, aa + a * a, bb + b * b];
        let [ab, aa, bb] = a.iter().zip(b).fold([0.0; 3], add);
        ab / (aa * bb).sqrt()
    }

    pub fn hamming(a: &[u8], b: &[u8]) -> f32 {
        a.iter().zip(b).map(|(a, b)| (a ^ b).count_ones()).sum::<u32>() as f32
    }

    pub fn jaccard(a: &[u8], b: &[u8]) -> f32 {
        hamming(a, b) / a.iter().zip(b).map(|(a, b)| (a | b).count_ones()).sum::<u32>() as f32
    }

    pub fn maxsim(query: cosimd::Rows, document: cosimd::Rows) -> f32 {
        let best = |vector| document.iter().map(|row| cosine(vector, row)).fold(-1.0, f32::max);
        query.iter().map(best).sum()
    }

    pub fn squared_euclidean(a: &[f32], b: &[f32]) -> f32 {
        a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
    }

    pub fn matrix<T: Copy + Into<f32>>(a: cosimd::Rows<T>, b: cosimd::Rows<T>) -> Vec<f32> {
        a.iter().flat_map(|a| b.iter().map(move |b| cosine(a, b))).collect()
    }

    /// The `k` best scores of each query.
    pub fn search(queries: cosimd::Rows, rows: cosimd::Rows, k: usize) -> Vec<f32> {
        let mut scores = matrix(queries, rows);
        let best = scores.chunks_mut(rows.len()).flat_map(|scores| {
            scores.select_nth_unstable_by(k, |a, b| b.total_cmp(a));
            scores[..k].sort_by(|a, b| b.total_cmp(a));
            scores[..k].to_vec()
        });
        best.collect()
    }
}

fn random(len: usize) -> Vec<f32> {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(len as u64);
    (0..len).map(|_| random.random_range(-1.0..1.0)).collect()
}

/// One size of one job.
struct Job<'a> {
    criterion: &'a mut Criterion,
    name: &'a str,
    size: String,
    /// The products of two values that it stands for.
    products: usize,
}

impl Job<'_> {
    /// Times `naive`, and for each back end the work that `prepare` makes.
    fn compare<R: AsRef<[f32]>, W: Fn() -> R>(
        self,
        naive: impl Fn() -> R,
        prepare: impl Fn(Backend) -> W,
    ) {
        let mut group = self.criterion.benchmark_group(self.name);
        group.throughput(Throughput::Elements(self.products as u64));
        group.bench_function(BenchmarkId::new("naive", &self.size), |timer| timer.iter(&naive));
        let want = naive();
        for backend in Backend::available() {
            let work = prepare(backend.single_threaded());
            let got = work();
            let close = |(a, b): (&f32, &f32)| (a - b).abs() <= 1e-4 * b.abs().max(1.0);
            assert_eq!(got.as_ref().len(), want.as_ref().len());
            assert!(
                got.as_ref().iter().zip(want.as_ref()).all(close),
                "{} on {backend}",
                self.name
            );
            let id = BenchmarkId::new(backend.to_string(), &self.size);
            group.bench_function(id, |timer| timer.iter(&work));
        }
    }
}

fn pair<T>(
    criterion: &mut Criterion,
    name: &str,
    dims: &[usize],
    convert: fn(f32) -> T,
    naive: impl Fn(&[T], &[T]) -> f32,
    kernel: impl Fn(Backend, &[T], &[T]) -> f32 + Copy,
) {
    for &dim in dims {
        let values = Vec::from_iter(random(2 * dim).into_iter().map(convert));
        let (a, b) = values.split_at(dim);
        Job { criterion, name, size: dim.to_string(), products: dim }.compare(
            || [naive(black_box(a), black_box(b))],
            |backend| move || [kernel(backend, black_box(a), black_box(b))],
        );
    }
}

fn pairs(criterion: &mut Criterion) {
    let (all, few, same) = (&[3, 32, 100, 384, 768, 1536], &[128, 768], |value| value);
    pair(criterion, "cosine", all, same, naive::cosine, Backend::cosine);
    pair(criterion, "dot", few, same, naive::dot, Backend::dot);
    pair(criterion, "norm", few, same, |a, _| naive::norm(a), |backend, a, _| backend.norm(a));
    let (naive, kernel) = (naive::squared_euclidean, Backend::squared_euclidean);
    pair(criterion, "squared_euclidean", few, same, naive, kernel);
    let naive = |a: &[f32], b: &[f32]| naive::cosine(a, b).acos();
    pair(criterion, "angle", few, same, naive, Backend::angle);
}

fn compact_pairs(criterion: &mut Criterion) {
    fn cosine<T: Element + Into<f32>>(criterion: &mut Criterion, convert: fn(f32) -> T) {
        let name = format!("cosine_{}", type_name::<T>().rsplit(':').next().unwrap_or_default());
        pair(criterion, &name, &[768], convert, naive::cosine, Backend::cosine);
    }
    cosine(criterion, |value| (value * 127.0) as i8);
    cosine(criterion, |value| (value.abs() * 255.0) as u8);
    #[cfg(feature = "half")]
    cosine(criterion, half::f16::from_f32);
    #[cfg(feature = "half")]
    cosine(criterion, half::bf16::from_f32);
}

fn double_pairs(criterion: &mut Criterion) {
    fn doubles(
        criterion: &mut Criterion,
        name: &str,
        naive: impl Fn(&[f64], &[f64]) -> f64,
        kernel: impl Fn(Backend, &[f64], &[f64]) -> f64,
    ) {
        let naive = |a: &[f64], b: &[f64]| naive(a, b) as f32;
        pair(criterion, name, &[128, 768], f64::from, naive, |on, a, b| kernel(on, a, b) as f32);
    }
    doubles(criterion, "cosine_f64", naive::cosine_f64, Backend::cosine_f64);
    doubles(criterion, "dot_f64", naive::dot_f64, Backend::dot_f64);
    doubles(criterion, "norm_f64", |a, _| naive::dot_f64(a, a).sqrt(), |on, a, _| on.norm_f64(a));
    let (naive, kernel) = (naive::squared_euclidean_f64, Backend::squared_euclidean_f64);
    doubles(criterion, "squared_euclidean_f64", naive, kernel);
    doubles(criterion, "angle_f64", |a, b| naive::cosine_f64(a, b).acos(), Backend::angle_f64);
}

/// Each call normalises the same vector again, which is no less work than the first time.
fn normalizing(criterion: &mut Criterion) {
    fn last_value(dim: usize, normalize: impl Fn(&mut [f32])) -> impl Fn() -> [f32; 1] {
        let row = RefCell::new(random(dim));
        move || {
            let row = &mut *row.borrow_mut();
            normalize(black_box(row));
            [row[dim - 1]]
        }
    }
    for dim in [128, 768] {
        Job { criterion, name: "normalize", size: dim.to_string(), products: dim }
            .compare(last_value(dim, naive::normalize), |backend| {
                last_value(dim, move |row| backend.normalize(row))
            });
    }
}

fn byte(value: f32) -> u8 {
    (value.abs() * 256.0) as u8
}

fn bit_pairs(criterion: &mut Criterion) {
    let hamming = |backend: Backend, a: &[u8], b: &[u8]| backend.hamming(a, b) as f32;
    pair(criterion, "hamming", &[32, 96, 512], byte, naive::hamming, hamming);
    let jaccard = |backend: Backend, a: &[u8], b: &[u8]| backend.jaccard(a, b) as f32;
    pair(criterion, "jaccard", &[32, 96, 512], byte, naive::jaccard, jaccard);
}

/// One vector against 256 rows, which stay in the L2 cache.
fn one_against_many<T: Copy + Sync, S: Copy + Default>(
    criterion: &mut Criterion,
    (name, dim): (&str, usize),
    convert: fn(f32) -> T,
    to_f32: fn(S) -> f32,
    naive: fn(&[T], &[T]) -> f32,
    kernel: impl Fn(Backend, &[T], Rows<T>, &mut [S]) -> Result<(), Error> + Copy,
) {
    const ROWS: usize = 256;
    let values = Vec::from_iter(random((ROWS + 1) * dim).into_iter().map(convert));
    let (query, rows) = (&values[..dim], Rows::new(&values[dim..], dim).unwrap());
    Job { criterion, name, size: dim.to_string(), products: ROWS * dim }.compare(
        || std::array::from_fn::<_, ROWS, _>(|row| naive(black_box(query), rows.row(row))),
        |backend| {
            move || {
                let mut out = [S::default(); ROWS];
                kernel(backend, black_box(query), rows, &mut out).unwrap();
                out.map(to_f32)
            }
        },
    );
}

fn rerankings(criterion: &mut Criterion) {
    for dim in [128, 384, 768] {
        one_against_many(
            criterion,
            ("cosines", dim),
            |x| x,
            |x| x,
            naive::cosine::<f32>,
            |on, q, rows, out| on.cosines_into(q, rows, out),
        );
    }
    one_against_many(
        criterion,
        ("cosines_f64", 384),
        f64::from,
        |x| x as f32,
        |a, b| naive::cosine_f64(a, b) as f32,
        |on, q, rows, out| on.cosines_f64_into(q, rows, out),
    );
    one_against_many(
        criterion,
        ("hammings", 96),
        byte,
        |x| x as f32,
        naive::hamming,
        |on, q, rows, out| on.hammings_into(q, rows, out),
    );
    one_against_many(
        criterion,
        ("jaccards", 96),
        byte,
        |x| x as f32,
        naive::jaccard,
        |on, q, rows, out| on.jaccards_into(q, rows, out),
    );
}

fn maxsim(criterion: &mut Criterion) {
    const DOCUMENTS: usize = 20;
    let (count, len, dim) = (32, 100, 128);
    let (query, tokens) = (random(count * dim), random(DOCUMENTS * len * dim));
    let query = Rows::new(&query, dim).unwrap();
    let documents =
        &Vec::from_iter(tokens.chunks(len * dim).map(|rows| Rows::new(rows, dim).unwrap()));
    let size = format!("{count}x{DOCUMENTS}x{len}");
    Job { criterion, name: "maxsim", size, products: count * tokens.len() }.compare(
        || std::array::from_fn(|document| naive::maxsim(query, documents[document])),
        |backend| {
            move || {
                let mut scores = [0.0; DOCUMENTS];
                backend.maxsim_into(query, documents, &mut scores).unwrap();
                scores
            }
        },
    );
}

fn hamming_searches(criterion: &mut Criterion) {
    let (len, dim, k) = (20_000, 96, 10);
    for count in [1, 16] {
        let values = Vec::from_iter(random((count + len) * dim).into_iter().map(byte));
        let all = Rows::new(&values, dim).unwrap();
        let (queries, rows) = (all.slice(0..count), all.slice(count..count + len));
        let nearest = |query| {
            let mut distances = Vec::from_iter(rows.iter().map(|row| naive::hamming(query, row)));
            distances.select_nth_unstable_by(k, f32::total_cmp).0.sort_by(f32::total_cmp);
            distances[..k].to_vec()
        };
        let (size, products) = (format!("{count}x{len}"), count * len * dim);
        Job { criterion, name: "hamming_search", size, products }.compare(
            || Vec::from_iter(queries.iter().flat_map(nearest)),
            |backend| {
                move || {
                    let hits =
                        cosimd::hamming_search(queries, rows, Search::top(k).backend(backend));
                    hits.unwrap().iter().flatten().map(|hit| hit.score).collect()
                }
            },
        );
    }
}

const DIM: usize = 384;

/// Calls `work` with a job, and `m` and `n` rows, for each shape.
fn batches(
    criterion: &mut Criterion,
    name: &str,
    shapes: &[(usize, usize)],
    work: impl Fn(Job, Rows, Rows),
) {
    for &(m, n) in shapes {
        let values = random((m + n) * DIM);
        let rows = Rows::new(&values, DIM).unwrap();
        let job = Job { criterion, name, size: format!("{m}x{n}"), products: m * n * DIM };
        work(job, rows.slice(0..m), rows.slice(m..m + n));
    }
}

fn matrices(criterion: &mut Criterion) {
    let shapes = [(1, 20_000), (8, 5000), (32, 100), (256, 256)];
    batches(criterion, "matrix", &shapes, |job, a, b| {
        job.compare(
            || naive::matrix(a, b),
            |backend| move || backend.cosine_matrix(a, b).unwrap().into_vec(),
        );
    });
    batches(criterion, "matrix_i8", &[(256, 256)], |job, a, b| {
        let [a, b] =
            &[a, b].map(|rows| Vec::from_iter(rows.iter().flatten().map(|x| (x * 127.0) as i8)));
        let (a, b) = (Rows::new(a, DIM).unwrap(), Rows::new(b, DIM).unwrap());
        job.compare(
            || naive::matrix(a, b),
            |backend| move || backend.cosine_matrix(a, b).unwrap().into_vec(),
        );
    });
    batches(criterion, "self_matrix", &[(256, 256)], |job, rows, _| {
        job.compare(
            || naive::matrix(rows, rows),
            |backend| move || backend.self_cosine_matrix(rows).unwrap().into_vec(),
        );
    });
}

fn searches(criterion: &mut Criterion) {
    batches(criterion, "search", &[(1, 20_000), (16, 20_000)], |job, queries, rows| {
        job.compare(
            || naive::search(queries, rows, 10),
            |backend| {
                let index = Index::with_backend(rows, backend).unwrap();
                move || {
                    let hits = index.search_batch(queries, 10).unwrap();
                    hits.iter().flatten().map(|hit| hit.score).collect()
                }
            },
        );
    });
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(10)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    targets = pairs, compact_pairs, double_pairs, normalizing, bit_pairs, rerankings, matrices,
        maxsim, searches, hamming_searches
}
criterion_main!(benches);
