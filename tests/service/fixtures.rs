//! Seeded rows of every kind, and indexes of them.

use cosimd::{AnyIndex, AnyRows, Context, Hit, Metric, RowKind, Rows, sparse};
use half::{bf16, f16};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

pub const DIM: usize = 12;

pub const CASES: [(RowKind, Metric); 6] = [
    (RowKind::F32, Metric::Cosine),
    (RowKind::Sparse, Metric::Cosine),
    (RowKind::F16, Metric::Dot),
    (RowKind::Bf16, Metric::Cosine),
    (RowKind::I8, Metric::SquaredEuclidean),
    (RowKind::U8, Metric::Cosine),
];

pub fn random(seed: u64) -> Xoshiro256PlusPlus {
    Xoshiro256PlusPlus::seed_from_u64(seed)
}

/// Rows of small whole numbers, which every element type holds exactly.
pub struct Data {
    pub floats: Vec<f32>,
    halves: Vec<f16>,
    brain_floats: Vec<bf16>,
    signed: Vec<i8>,
    unsigned: Vec<u8>,
    sparse: sparse::Matrix,
}

impl Data {
    pub fn new(unsigned: Vec<u8>) -> Self {
        let floats = Vec::from_iter(unsigned.iter().map(|&value| f32::from(value)));
        Self {
            halves: floats.iter().map(|&value| f16::from_f32(value)).collect(),
            brain_floats: floats.iter().map(|&value| bf16::from_f32(value)).collect(),
            signed: unsigned.iter().map(|value| value.cast_signed()).collect(),
            sparse: sparse::Matrix::from_dense(Rows::new(&floats, DIM).unwrap()).unwrap(),
            floats,
            unsigned,
        }
    }

    /// Half of the values are 0.
    pub fn random(rows: usize, seed: u64) -> Self {
        let random = &mut random(seed);
        Self::new((0..rows * DIM).map(|_| random.random_range(0..8_u8).saturating_sub(3)).collect())
    }

    pub fn rows(&self, kind: RowKind) -> AnyRows<'_> {
        match kind {
            RowKind::F16 => Rows::new(&self.halves, DIM).unwrap().into(),
            RowKind::Bf16 => Rows::new(&self.brain_floats, DIM).unwrap().into(),
            RowKind::I8 => Rows::new(&self.signed, DIM).unwrap().into(),
            RowKind::U8 => Rows::new(&self.unsigned, DIM).unwrap().into(),
            _ => self.queries(kind),
        }
    }

    pub fn queries(&self, kind: RowKind) -> AnyRows<'_> {
        match kind {
            RowKind::Sparse => self.sparse.as_rows().into(),
            _ => Rows::new(&self.floats, DIM).unwrap().into(),
        }
    }

    pub fn index(&self, (kind, metric): (RowKind, Metric)) -> AnyIndex<'_> {
        AnyIndex::new(self.rows(kind), metric, Context::new()).unwrap()
    }

    /// The pair function's score of two rows.
    pub fn score(&self, (kind, metric): (RowKind, Metric), a: usize, b: usize) -> f32 {
        let (row, sparse) = (|row| &self.floats[row * DIM..][..DIM], self.sparse.as_rows());
        match metric {
            _ if kind == RowKind::Sparse => sparse::cosine(sparse.row(a), sparse.row(b)),
            Metric::Cosine => cosimd::cosine(row(a), row(b)),
            Metric::Dot => cosimd::dot(row(a), row(b)),
            _ => cosimd::squared_euclidean(row(a), row(b)),
        }
    }
}

#[track_caller]
pub fn assert_same(found: &AnyIndex, expected: &AnyIndex) {
    let facts = |index: &AnyIndex| {
        (index.kind(), index.metric(), index.dim(), index.next_position(), index.has_ids())
    };
    assert_eq!((facts(found), found.metadata()), (facts(expected), expected.metadata()));
    assert!(found.iter().eq(expected.iter()), "the rows differ: {found:?}");
    assert!(found.iter().all(|(position, _)| found.id(position) == expected.id(position)));
    let queries = Data::random(5, 99);
    let hits = |index: &AnyIndex| {
        let hits = index.search_batch(queries.queries(index.kind()), 7).unwrap().concat();
        Vec::from_iter(hits.iter().map(|hit: &Hit| (hit.index, hit.score.to_bits())))
    };
    assert_eq!(hits(found), hits(expected));
}
