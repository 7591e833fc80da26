//! One vector against one in the L1 cache, and against many in the L2 cache, on one thread.

// A function passed by name would be called through a shim that real callers do not pay for.
#![allow(clippy::redundant_closure)]

#[path = "../../../benches/naive/mod.rs"]
mod naive;

use std::hint::black_box;

use bytemuck::Pod;
use diskann_vector::Norm;
use diskann_vector::distance::{DistanceProvider, Metric};
use diskann_vector::norm::FastL2Norm;
use half::{bf16, f16};
use numkong::{Angular, Dot, Euclidean, Hamming, Jaccard, u1x8};
use simsimd::{BinarySimilarity, SpatialSimilarity};

use crate::race::{Contestant, Table, random};

/// A contestant that calls a function of two slices, which the compiler cannot see through.
fn on<'a, T, R: Into<f64>>(
    name: &'static str,
    pair: &'a Pair<T>,
    work: impl Fn(&[T], &[T]) -> R + 'a,
) -> Contestant<'a> {
    let (a, b) = pair.slices();
    Contestant::new(name, move || work(black_box(a), black_box(b)))
}

/// Two vectors that start `skew` elements past a cache line.
struct Pair<T> {
    values: Vec<T>,
    starts: [usize; 2],
    dim: usize,
}

impl<T> Pair<T> {
    fn slices(&self) -> (&[T], &[T]) {
        self.starts.map(|start| &self.values[start..][..self.dim]).into()
    }
}

impl<T: Copy> Pair<T> {
    fn new(dim: usize, skew: usize, narrow: impl Fn(f32) -> T) -> Self {
        let stride = dim.next_multiple_of(64) + 64;
        let values: Vec<T> = random(2 * stride + 64, dim as u64).into_iter().map(narrow).collect();
        let start = values.as_ptr().align_offset(64) + skew;
        Self { values, starts: [start, start + stride], dim }
    }

    /// a·b, a·a and b·b.
    fn sums(&self) -> [f64; 3]
    where
        T: Into<f64>,
    {
        let dot = |a: &[T], b: &[T]| a.iter().zip(b).map(|(&a, &b)| a.into() * b.into()).sum();
        let (a, b) = self.slices();
        [dot(a, b), dot(a, a), dot(b, b)]
    }

    fn cosine(&self) -> f64
    where
        T: Into<f64>,
    {
        let [ab, aa, bb] = self.sums();
        ab / (aa * bb).sqrt()
    }
}

pub fn run(table: &Table) {
    let aligned = [3, 8, 16, 17, 32, 50, 64, 100, 128, 257, 300, 384, 768, 1000, 1536, 3072, 4096];
    let unaligned = [100, 128, 256, 384, 768, 1536, 3072].map(|dim| (dim, 1));
    for (dim, skew) in aligned.map(|dim| (dim, 0)).into_iter().chain(unaligned) {
        let size = if skew == 0 { dim.to_string() } else { format!("{dim}, unaligned") };
        let pair = Pair::new(dim, skew, |value| value);
        cosine(table, &format!("cosine {size}"), &pair);
        one_sum(table, &size, &pair);
    }
    let pair = Pair::new(768, 0, |value| value);
    let contestants = vec![
        on("cosimd", &pair, |a, b| cosimd::cosine(a, b)),
        on("naive formula", &pair, naive::cosine),
    ];
    table.race("cosine 768, naive", pair.cosine(), 1e-5, contestants);

    for dim in [100, 384, 768, 1536] {
        compact(table, dim);
    }
    for dim in [16, 100, 384, 1536] {
        doubles(table, dim);
    }
    for bits in [128, 256, 384, 768, 1024, 1536, 4096] {
        packed_bits(table, bits);
    }
    for dim in [128, 384, 768, 1536] {
        one_against_many(table, dim);
    }
}

/// diskann-vector at its best: resolved once, and specialised for the dimension where it can be.
fn diskann<T: DistanceProvider<T>>(
    pair: &Pair<T>,
    metric: Metric,
    finish: impl Fn(f32) -> f32 + 'static,
) -> Contestant<'_> {
    let distance = T::distance_comparer(metric, Some(pair.dim));
    on("diskann-vector", pair, move |a, b| finish(distance.call(a, b)))
}

fn cosine(table: &Table, work: &str, pair: &Pair<f32>) {
    let contestants = vec![
        on("cosimd", pair, |a, b| cosimd::cosine(a, b)),
        diskann(pair, Metric::Cosine, |distance| 1.0 - distance),
        on("innr", pair, |a, b| innr::cosine(a, b)),
        on("simsimd", pair, |a, b| 1.0 - SpatialSimilarity::cos(a, b).unwrap()),
        on("numkong", pair, |a, b| 1.0 - Angular::angular(a, b).unwrap()),
    ];
    table.race(work, pair.cosine(), 1e-4, contestants);
}

fn one_sum(table: &Table, size: &str, pair: &Pair<f32>) {
    let [ab, aa, bb] = pair.sums();
    let contestants = vec![
        on("cosimd", pair, |a, b| cosimd::dot(a, b)),
        diskann(pair, Metric::InnerProduct, |distance| -distance),
        on("innr", pair, |a, b| innr::dot(a, b)),
        on("simsimd", pair, |a, b| SpatialSimilarity::dot(a, b).unwrap()),
        on("numkong", pair, |a, b| Dot::dot(a, b).unwrap()),
    ];
    table.race(&format!("dot {size}"), ab, 1e-3, contestants);

    let contestants = vec![
        on("cosimd", pair, |a, _| cosimd::norm(a)),
        on("diskann-vector", pair, |a, _| FastL2Norm.evaluate(a)),
        on("innr", pair, |a, _| innr::norm(a)),
        on("simsimd", pair, |a, _| SpatialSimilarity::dot(a, a).unwrap().sqrt()),
    ];
    table.race(&format!("norm {size}"), aa.sqrt(), 1e-3, contestants);

    let contestants = vec![
        on("cosimd", pair, |a, b| cosimd::squared_euclidean(a, b)),
        diskann(pair, Metric::L2, |distance| distance),
        on("innr", pair, |a, b| innr::l2_distance_squared(a, b)),
        on("simsimd", pair, |a, b| SpatialSimilarity::l2sq(a, b).unwrap()),
        on("numkong", pair, |a, b| Euclidean::sqeuclidean(a, b).unwrap()),
    ];
    table.race(&format!("squared Euclidean {size}"), aa + bb - 2.0 * ab, 1e-2, contestants);
}

fn compact(table: &Table, dim: usize) {
    let pair = &Pair::new(dim, 0, f16::from_f32);
    let mut contestants = with_c_peers::<_, simsimd::f16, numkong::f16>(pair);
    contestants.push(diskann(pair, Metric::Cosine, |distance| 1.0 - distance));
    table.race(&format!("f16 cosine {dim}"), pair.cosine(), 1e-3, contestants);

    let pair = &Pair::new(dim, 0, bf16::from_f32);
    let contestants = with_c_peers::<_, simsimd::bf16, numkong::bf16>(pair);
    table.race(&format!("bf16 cosine {dim}"), pair.cosine(), 1e-3, contestants);

    let pair = &Pair::new(dim, 0, |value| (value * 127.0) as i8);
    let mut contestants = with_c_peers::<_, i8, i8>(pair);
    contestants.push(diskann(pair, Metric::Cosine, |distance| 1.0 - distance));
    table.race(&format!("i8 cosine {dim}"), pair.cosine(), 1e-3, contestants);
}

/// cosimd, and simsimd and numkong on their own types `S` and `N` for the same bits.
fn with_c_peers<T: cosimd::Element + Pod, S: SpatialSimilarity, N: Angular<Output = f32>>(
    pair: &Pair<T>,
) -> Vec<Contestant<'_>> {
    vec![
        on("cosimd", pair, |a, b| cosimd::cosine(a, b)),
        on("simsimd", pair, |a, b| 1.0 - S::cos(same_bits(a), same_bits(b)).unwrap()),
        on("numkong", pair, |a, b| 1.0 - N::angular(same_bits(a), same_bits(b)).unwrap()),
    ]
}

fn same_bits<T: Pod, U>(values: &[T]) -> &[U] {
    assert!(size_of::<T>() == size_of::<U>() && align_of::<T>() == align_of::<U>());
    // SAFETY: the peers' types wrap one integer of this size, so any bits are valid.
    unsafe { std::slice::from_raw_parts(values.as_ptr().cast(), values.len()) }
}

fn doubles(table: &Table, dim: usize) {
    let pair = &Pair::new(dim, 0, f64::from);
    let [ab, aa, bb] = pair.sums();
    let contestants = vec![
        on("cosimd", pair, |a, b| cosimd::cosine_f64(a, b)),
        on("simsimd", pair, |a, b| 1.0 - SpatialSimilarity::cos(a, b).unwrap()),
        on("numkong", pair, |a, b| 1.0 - Angular::angular(a, b).unwrap()),
    ];
    table.race(&format!("f64 cosine {dim}"), pair.cosine(), 1e-6, contestants);

    let contestants = vec![
        on("cosimd", pair, |a, b| cosimd::dot_f64(a, b)),
        on("simsimd", pair, |a, b| SpatialSimilarity::dot(a, b).unwrap()),
        on("numkong", pair, |a, b| Dot::dot(a, b).unwrap()),
    ];
    table.race(&format!("f64 dot {dim}"), ab, 1e-9, contestants);

    let contestants = vec![
        on("cosimd", pair, |a, b| cosimd::squared_euclidean_f64(a, b)),
        on("simsimd", pair, |a, b| SpatialSimilarity::l2sq(a, b).unwrap()),
        on("numkong", pair, |a, b| Euclidean::sqeuclidean(a, b).unwrap()),
    ];
    table.race(&format!("f64 squared Euclidean {dim}"), aa + bb - 2.0 * ab, 1e-9, contestants);
}

fn packed_bits(table: &Table, bits: usize) {
    let pair = &Pair::new(bits / 8, 0, |value| (value.abs() * 256.0) as u8);
    let count = |combine: fn(u8, u8) -> u8| -> f64 {
        let (a, b) = pair.slices();
        a.iter().zip(b).map(|(&a, &b)| f64::from(combine(a, b).count_ones())).sum()
    };
    let (different, either) = (count(|a, b| a ^ b), count(|a, b| a | b));
    let contestants = vec![
        on("cosimd", pair, |a, b| cosimd::hamming(a, b) as u32),
        on("simsimd", pair, |a, b| BinarySimilarity::hamming(a, b).unwrap()),
        on("numkong", pair, |a, b| u1x8::hamming(same_bits(a), same_bits(b)).unwrap()),
    ];
    table.race(&format!("bits: hamming {bits}"), different, 0.0, contestants);

    let contestants = vec![
        on("cosimd", pair, |a, b| cosimd::jaccard(a, b)),
        on("simsimd", pair, |a, b| BinarySimilarity::jaccard(a, b).unwrap()),
        on("numkong", pair, |a, b| u1x8::jaccard(same_bits(a), same_bits(b)).unwrap()),
    ];
    table.race(&format!("bits: jaccard {bits}"), different / either, 1e-6, contestants);
}

/// 400 KB of rows, which stay in the L2 cache.
fn one_against_many(table: &Table, dim: usize) {
    let (query, values) = (&random(dim, 1), random(100_000 / dim * dim, 2));
    let rows = cosimd::Rows::new(&values, dim).unwrap();
    let each = |name, cosine: fn(&[f32], &[f32]) -> f32| {
        filling(name, rows.len(), move |out| {
            out.iter_mut().zip(rows).for_each(|(out, row)| *out = cosine(query, row))
        })
    };
    let backend = cosimd::Backend::active().single_threaded();
    let contestants = vec![
        filling("cosimd", rows.len(), move |out| backend.cosines_into(query, rows, out).unwrap()),
        each("a loop over ours", cosimd::cosine),
        each("a loop over innr", innr::cosine),
    ];
    let answer = naive::cosine(query, rows.row(rows.len() - 1));
    table.race(&format!("one against {} × {dim}", rows.len()), answer.into(), 1e-5, contestants);
}

/// A contestant that fills `len` scores, and answers with the last.
fn filling<'a>(name: &'static str, len: usize, fill: impl Fn(&mut [f32]) + 'a) -> Contestant<'a> {
    let mut out = vec![0.0; len];
    Contestant::new(name, move || {
        fill(&mut out);
        black_box(&out)[len - 1]
    })
}
