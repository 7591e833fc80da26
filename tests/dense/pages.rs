//! Slices beside unmapped pages, where reading one byte too many ends the process.

use cosimd::{Index, Rows, Search};

use crate::data::Random;
use crate::machine::{backends, size};
use crate::oracle::{Sample, assert_hits, bits, ranking};
use crate::pairs::results;

/// A multiple of any page size.
const PAGE: usize = 1 << 16;

/// A page of random values, between two that cannot be touched. It is never unmapped.
fn fenced<T: Sample>() -> &'static mut [T] {
    use libc::{MAP_ANON, MAP_FAILED, MAP_PRIVATE, PROT_NONE, PROT_READ, PROT_WRITE};
    // SAFETY: the mapping is new, so nothing else refers to it; its middle page is made readable
    // and writable, and holds zeros, which are values of every element type.
    let page = unsafe {
        let start =
            libc::mmap(std::ptr::null_mut(), 3 * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANON, -1, 0);
        assert_ne!(start, MAP_FAILED);
        assert_eq!(libc::mprotect(start.add(PAGE), PAGE, PROT_READ | PROT_WRITE), 0);
        std::slice::from_raw_parts_mut(start.add(PAGE).cast(), PAGE / size_of::<T>())
    };
    page.copy_from_slice(&T::all_like(&Random::new(8).values(page.len())));
    page
}

/// The first and the last `len` values.
fn ends<T>(page: &[T], len: usize) -> (&[T], &[T]) {
    (&page[..len], &page[page.len() - len..])
}

#[test]
fn pairs() {
    fn run<T: Sample>() {
        let page = fenced::<T>();
        for len in (0..=size(300, 70)).chain([1025, 3073]) {
            let (first, last) = ends(page, len);
            for backend in backends() {
                for (a, b) in [(first, last), (last, first)] {
                    let want = results(backend, &Vec::from(a), &Vec::from(b));
                    assert_eq!(bits(&results(backend, a, b)), bits(&want));
                }
            }
        }
    }
    for_each_element!(run);
}

#[test]
fn doubles_and_bits() {
    let (doubles, bytes) = (bytemuck::cast_slice(fenced::<f32>()), &*fenced::<u8>());
    for backend in backends() {
        for len in 0..=size(140, 70) {
            let (a, b) = ends(doubles, len);
            let results = |a, b| crate::doubles::results(backend, a, b).map(f64::to_bits);
            assert_eq!(results(a, b), results(&Vec::from(a), &Vec::from(b)));

            let (a, b) = ends(bytes, len);
            assert_eq!(
                (backend.hamming(a, b), backend.jaccard(a, b)),
                crate::bits::distances(a, b)
            );
        }
        for dim in 1..=9 {
            let rows = Rows::new(ends(bytes, 5 * dim).1, dim).unwrap();
            let found = cosimd::hamming_search(rows, rows, Search::top(1).backend(backend));
            assert_eq!(found.unwrap()[4][0].score, 0.0);
        }
    }
}

#[test]
fn normalize_and_the_careful_pass() {
    let page = fenced::<f32>();
    for backend in backends() {
        for len in 1..=70 {
            for start in [0, page.len() - len] {
                for scale in [1.0, 1e30] {
                    let values = &mut page[start..][..len];
                    values.fill(scale);
                    assert_eq!(backend.cosine(values, values), 1.0);
                    backend.normalize(values);
                    assert!((backend.norm(values) - 1.0).abs() < 1e-5);
                }
            }
        }
    }
}

#[test]
fn matrices() {
    fn run<T: Sample>() {
        let (page, out) = (fenced::<T>(), fenced::<f32>());
        for dim in (1..=size(130, 50)).step_by(size(1, 16)) {
            for &(m, n) in size(&[(1, 9), (2, 13), (13, 2), (19, 21)][..], &[(2, 9), (5, 6)]) {
                let a = Rows::new(ends(page, m * dim).1, dim).unwrap();
                let b = Rows::new(ends(page, n * dim).1, dim).unwrap();
                let start = out.len() - m * n;
                for backend in backends() {
                    backend.cosine_matrix_into(a, b, &mut out[start..]).unwrap();
                    assert!(out[out.len() - 1] > 0.9999 || backend.norm(a.row(m - 1)) == 0.0);
                }
            }
        }
    }
    for_each_element!(run);
}

#[test]
fn searches() {
    let page = fenced::<f32>();
    for dim in (1..=size(130, 50)).step_by(size(1, 7)) {
        let rows = Rows::new(ends(page, 21 * dim).1, dim).unwrap();
        for backend in backends() {
            let want = ranking(backend, rows.row(20), rows.iter().enumerate());
            let found =
                Index::with_backend(rows, backend).unwrap().search_batch(rows.slice(14..21), 2);
            assert_hits(&found.unwrap()[6], &want[..2], &(dim, backend));
            let found = cosimd::search(rows.row(20), rows, Search::top(2).backend(backend));
            assert_hits(&found.unwrap(), &want[..2], &(dim, backend));
        }
    }
}
