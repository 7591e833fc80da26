//! `cosine` and search have the same bits on AVX2, AVX-512 and NEON.
//!
//! No one CPU runs them all, so each is compared with a constant. A change to the order of the
//! pair kernel's additions changes that constant, and `.ci/targets` shows that all still agree.

use cosimd::{Backend, Index, Rows, Search};

use crate::data::{Kind, Random};
use crate::machine::backends;
use crate::oracle::Sample;

fn assert_checksum(want: u64, results: impl Fn(Backend) -> Vec<u32>) {
    let fused =
        |backend: &Backend| backend.cpu_features().iter().any(|f| ["fma", "neon"].contains(f));
    let backends = Vec::from_iter(backends().into_iter().filter(fused));
    assert!(!backends.is_empty(), "this CPU has no fused multiply-add: pass `--skip checksum::`");
    for backend in backends {
        let fnv = |sum: u64, word| (sum ^ u64::from(word)).wrapping_mul(0x100_0000_01b3);
        let got = results(backend).into_iter().fold(0xcbf2_9ce4_8422_2325, fnv);
        assert_eq!(got, want, "{backend} gives {got:#x}");
    }
}

fn cosines<T: Sample>(backend: Backend) -> Vec<u32> {
    let values = T::all_like(&Random::new(9).values(14_000));
    let lengths = (0..=130).chain([384, 511, 512, 545, 768, 1919, 1920, 1921, 5760, 5761, 7000]);
    let mut pairs = Vec::from_iter(lengths.map(|len| (&values[..len], &values[7000..][..len])));
    let hard = T::all_like(&Kind::ALL.map(|kind| kind.rows(6, 45)).concat());
    pairs.extend(hard.chunks(45).zip(hard.chunks(45).skip(1)));
    pairs.into_iter().map(|(a, b)| backend.cosine(a, b).to_bits()).collect()
}

#[test]
#[cfg_attr(not(any(backend_x86, backend_neon)), ignore = "no back end fuses")]
fn of_cosines() {
    assert_checksum(0x59fc_10de_dfd6_b799, cosines::<f32>);
}

#[test]
#[cfg_attr(not(any(backend_x86, backend_neon)), ignore = "no back end fuses")]
fn of_double_precision_cosines() {
    let values = crate::doubles::integers(9, 6000);
    assert_checksum(0x19c9_898f_0c54_b13d, |backend| {
        let lengths = (0..=70).chain([479, 480, 960, 961, 2880, 2881]);
        let cosines = lengths.map(|len| backend.cosine_f64(&values[..len], &values[3000..][..len]));
        cosines.map(|cosine| cosine.to_bits() as u32).collect()
    });
}

#[test]
#[cfg_attr(not(any(backend_x86, backend_neon)), ignore = "no back end fuses")]
fn of_byte_cosines() {
    assert_checksum(0x0312_d78b_b7a8_1b5e, |backend| {
        [cosines::<i8>(backend), cosines::<u8>(backend)].concat()
    });
}

#[cfg(feature = "half")]
#[test]
#[cfg_attr(not(any(backend_x86, backend_neon)), ignore = "no back end fuses")]
fn of_half_precision_cosines() {
    use half::{bf16, f16};
    assert_checksum(0x5a0b_c12e_83fa_792a, |backend| {
        [cosines::<f16>(backend), cosines::<bf16>(backend)].concat()
    });
}

#[test]
#[cfg_attr(not(any(backend_x86, backend_neon)), ignore = "no back end fuses")]
fn of_searches() {
    let values = Kind::ALL.map(|kind| kind.rows(12, 150)).concat();
    let queries = Kind::queries(&values, 23, 150);
    assert_checksum(0xf106_586b_ff1c_9791, |backend| {
        let index = Index::with_backend(Rows::new(&values, 150).unwrap(), backend).unwrap();
        let found = [Search::top(5), Search::all().min_score(0.8)]
            .map(|search| index.search_batch(Rows::new(&queries, 150).unwrap(), search).unwrap());
        let hits = found.into_iter().flatten().flatten();
        hits.flat_map(|hit| [hit.index as u32, hit.score.to_bits()]).collect()
    });
}
