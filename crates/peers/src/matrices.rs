//! Cosine matrices into a buffer that is reused, on all threads, normalising included.

use cosimd::{Backend, Rows};
use faer::linalg::matmul::matmul;
use faer::{Accum, MatMut, MatRef, Par};

use rayon::prelude::*;

use crate::race::{Contestant, Table, random};

pub fn run(table: &Table) {
    let shapes = [
        (4096, 4096, 100),
        (4096, 4096, 384),
        (4096, 4096, 768),
        (2048, 2048, 1536),
        (2048, 2048, 3072),
        (3001, 5003, 520),
        (1000, 1000, 20_000),
        (256, 256, 384),
        (32, 100, 384),
    ];
    for (m, n, dim) in shapes {
        let (a, b) = (random(m * dim, 1), random(n * dim, 2));
        let answer = cosimd::cosine(&a[(m - 1) * dim..], &b[(n - 1) * dim..]).into();
        let mut contestants = vec![
            ours("cosimd", Backend::active(), &a, &b, dim),
            faer("faer", Par::rayon(0), &a, &b, dim),
        ];
        if m < 1000 {
            contestants.push(faer("faer, one thread", Par::Seq, &a, &b, dim));
        }
        table.race(&format!("matrix {m}×{n}×{dim}"), answer, 1e-5, contestants);
    }

    let (n, dim) = (4096, 384);
    let values = random(n * dim, 1);
    let (rows, mut out) = (Rows::new(&values, dim).unwrap(), vec![0.0; n * n]);
    let symmetric = Contestant::new("cosimd", || {
        cosimd::self_cosine_matrix_into(rows, &mut out).unwrap();
        out[n * n - 1]
    });
    let general = |name, backend| ours(name, backend, &values, &values, dim);
    let contestants = vec![symmetric, general("our general matrix", Backend::active())];
    table.race("self-similarity 4096×384", 1.0, 1e-5, contestants);
    let contestants = vec![
        general("cosimd", Backend::active()),
        general("our one thread", Backend::active().single_threaded()),
    ];
    table.race("threads 4096×4096×384", 1.0, 1e-5, contestants);
}

fn ours<'a>(
    name: &'static str,
    backend: Backend,
    a: &'a [f32],
    b: &'a [f32],
    dim: usize,
) -> Contestant<'a> {
    let (a, b) = (Rows::new(a, dim).unwrap(), Rows::new(b, dim).unwrap());
    let mut out = vec![0.0; a.len() * b.len()];
    Contestant::new(name, move || {
        backend.cosine_matrix_into(a, b, &mut out).unwrap();
        out[out.len() - 1]
    })
}

fn faer<'a>(
    name: &'static str,
    par: Par,
    a: &'a [f32],
    b: &'a [f32],
    dim: usize,
) -> Contestant<'a> {
    let (m, n) = (a.len() / dim, b.len() / dim);
    let (mut unit_a, mut unit_b, mut out) = (a.to_vec(), b.to_vec(), vec![0.0; m * n]);
    // The norms come from innr, which is faster at them than faer.
    let normalize = |(unit, row): (&mut [f32], &[f32])| {
        let scale = 1.0 / innr::norm(row);
        unit.iter_mut().zip(row).for_each(|(unit, value)| *unit = value * scale);
    };
    Contestant::new(name, move || {
        for (unit, rows) in [(&mut unit_a, a), (&mut unit_b, b)] {
            if m < 1000 {
                unit.chunks_exact_mut(dim).zip(rows.chunks_exact(dim)).for_each(normalize);
            } else {
                unit.par_chunks_exact_mut(dim).zip(rows.par_chunks_exact(dim)).for_each(normalize);
            }
        }
        let (a, b) = (
            MatRef::from_row_major_slice(&unit_a, m, dim),
            MatRef::from_row_major_slice(&unit_b, n, dim),
        );
        matmul(
            MatMut::from_row_major_slice_mut(&mut out, m, n),
            Accum::Replace,
            a,
            b.transpose(),
            1.0,
            par,
        );
        out[m * n - 1]
    })
}
