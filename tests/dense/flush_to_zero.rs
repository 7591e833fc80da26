//! With flush-to-zero on, subnormal `f32` inputs may count as zeros, and nothing else changes.
//!
//! Loading a library that was built with `-ffast-math` turns it on for the whole process.

use std::arch::asm;
use std::hint::black_box;

use cosimd::{Backend, Index, Rows, Search};

use crate::data::Kind;
use crate::machine::{backends, size};
use crate::oracle::{MATRIX_ERROR, PAIR_ERROR, Sample, assert_close, assert_hits, ranking};

/// Sets the control register's bits for flushing both inputs and results.
fn set_flushing(on: bool) {
    // SAFETY: only this thread's treatment of subnormal numbers changes.
    #[cfg(target_arch = "x86_64")]
    unsafe {
        let control: u32 = if on { 0x9fc0 } else { 0x1f80 };
        asm!("ldmxcsr [{}]", in(reg) &control);
    }
    // SAFETY: as on x86.
    #[cfg(target_arch = "aarch64")]
    unsafe {
        asm!("msr fpcr, {}", in(reg) u64::from(on) << 24);
    }
    assert_eq!(black_box(black_box(f32::MIN_POSITIVE) / 2.0).to_bits() == 0, on);
}

fn flushed<R>(work: impl FnOnce() -> R) -> R {
    set_flushing(true);
    let result = black_box(black_box(work)());
    set_flushing(false);
    result
}

/// Everything that depends only on the rows' directions, and their norms.
fn results<T: Sample>(backend: Backend, rows: Rows<T>) -> [Vec<f32>; 3] {
    let mut pairs = vec![0.0; rows.len()];
    backend.cosines_into(rows.row(0), rows, &mut pairs).unwrap();
    for (a, b) in rows.iter().zip(rows.iter().skip(1)) {
        pairs.extend([backend.cosine(a, a), backend.cosine(a, b), backend.chord_distance(a, b)]);
    }
    let mut entries = backend.self_cosine_matrix(rows).unwrap().into_vec();
    entries.extend(backend.cosine_matrix(rows.slice(0..3), rows).unwrap().into_vec());
    [pairs, entries, rows.iter().map(|row| backend.norm(row)).collect()]
}

#[test]
fn pairs_and_matrices_are_unchanged() {
    fn run<T: Sample>() {
        // 3e-5 is subnormal in f16.
        for scale in [3e-5, 1.0, 1e-20, 1e-31, 1e37] {
            let values = Kind::Plain.rows(size(20, 7), 45).into_iter().map(|value| value * scale);
            let values = Vec::from_iter(values.map(T::like));
            let rows = Rows::new(&values, 45).unwrap();
            for backend in backends().into_iter().map(Backend::single_threaded) {
                let (got, want) = (flushed(|| results(backend, rows)), results(backend, rows));
                assert_eq!(got[2], want[2], "norms at {scale:e} on {backend}");
                for (part, error) in [(0, PAIR_ERROR), (1, MATRIX_ERROR)] {
                    for (&got, &want) in got[part].iter().zip(&want[part]) {
                        assert_close!(got, want.into(), error, "{scale:e} on {backend}");
                    }
                }
            }
        }
    }
    for_each_element!(run);
}

#[test]
fn doubles_are_unchanged() {
    for backend in backends() {
        for s in [1e-307, 1e-160, 1.0, 4e307] {
            let (a, b) = ([3.0 * s, 4.0 * s], [4.0 * s, 3.0 * s]);
            let results =
                || (backend.cosine_f64(&a, &b), backend.angle_f64(&a, &b), backend.norm_f64(&a));
            assert_eq!(flushed(results), results(), "{s:e} on {backend}");
        }
        let mut narrowed = [0.0; 2];
        flushed(|| cosimd::narrow(&[3e-40, 4e-40], &mut narrowed));
        assert_close!(backend.cosine(&narrowed, &[4.0, 3.0]), 0.96, PAIR_ERROR, "narrowed");
    }
}

#[test]
fn search_is_unchanged() {
    for kind in [Kind::Scaled, Kind::OneUlpApart, Kind::SomeZero] {
        let values = kind.rows(size(700, 40), 67);
        let rows = Rows::new(&values, 67).unwrap();
        for backend in backends().into_iter().map(Backend::single_threaded) {
            let search = |index: Index| index.search_batch(rows.slice(0..9), Search::top(4));
            let found = flushed(|| search(Index::with_backend(rows, backend)?)).unwrap();
            for (got, query) in found.iter().zip(rows) {
                assert_hits(
                    got,
                    &ranking(backend, query, rows.iter().enumerate())[..4],
                    &(kind, backend),
                );
            }
        }
    }
}
