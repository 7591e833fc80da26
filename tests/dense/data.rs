//! Seeded inputs, with the same bits on every platform. The library's bound tests use them too.

use rand::rngs::Xoshiro256PlusPlus;
use rand::{Rng, SeedableRng};

pub struct Random(Xoshiro256PlusPlus);

impl Random {
    pub fn new(seed: usize) -> Self {
        Self(Xoshiro256PlusPlus::seed_from_u64(seed as u64))
    }

    pub fn below(&mut self, limit: usize) -> usize {
        (self.0.next_u64() % limit as u64) as usize
    }

    /// Bell-shaped, with mean 0 and variance 4/3.
    pub fn value(&mut self) -> f32 {
        let parts: [i16; 4] = bytemuck::cast(self.0.next_u64());
        parts.into_iter().map(i32::from).sum::<i32>() as f32 / 32_771.0
    }

    pub fn values(&mut self, len: usize) -> Vec<f32> {
        (0..len).map(|_| self.value()).collect()
    }

    /// Any finite number, with each exponent as likely as any other.
    pub fn any_finite(&mut self) -> f32 {
        let value = f32::from_bits(self.0.next_u32());
        if value.is_finite() { value } else { f32::MAX }
    }
}

/// A kind of rows that is hard to sum, to quantise or to rank.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    Duplicates,
    OneUlpApart,
    TightClusters,
    OneHugeDimension,
    OneHot,
    AllPositive,
    Constant,
    /// ±1 everywhere, which makes the sums of codes as large as they can be.
    Signs,
    SomeZero,
    /// Each row has its own scale, from 1e-30 to 1e30.
    Scaled,
    /// Each value has its own scale, from the least subnormal to the greatest number.
    FullRange,
    /// Each row is nearer to the last than the one before it is.
    WorstFirst,
    /// Three runs of rows, each around its own centre.
    Drifting,
}

impl Kind {
    pub const ALL: [Self; 14] = {
        use Kind::*;
        [
            Plain,
            Duplicates,
            OneUlpApart,
            TightClusters,
            OneHugeDimension,
            OneHot,
            AllPositive,
            Constant,
            Signs,
            SomeZero,
            Scaled,
            FullRange,
            WorstFirst,
            Drifting,
        ]
    };

    /// `count` rows of `dim` values, one after another.
    pub fn rows(self, count: usize, dim: usize) -> Vec<f32> {
        const SCALES: [f32; 11] =
            [1e-30, 1e-22, 1e-19, 1e-10, 1e-9, 1., 1e8, 1e9, 1e19, 1e22, 1e30];
        let mut random = Random::new(31 * count + 1009 * dim + self as usize);
        let centres = [(); 3].map(|()| random.values(dim));
        let mut values = Vec::with_capacity(count * dim);
        for row in 0..count {
            let (centre, chosen) = (&centres[random.below(3)], random.below(dim));
            let (level, scale) = (random.value(), SCALES[random.below(SCALES.len())]);
            let way = (row + 1) as f32 / count as f32;
            values.extend((0..dim).map(|at| match self {
                Self::Plain => random.value(),
                Self::Duplicates => centre[at],
                Self::OneUlpApart => {
                    f32::from_bits(centres[0][at].to_bits() + u32::from(at == chosen))
                }
                Self::TightClusters => centre[at] + 1e-3 * random.value(),
                Self::OneHugeDimension if at == dim / 2 => 1e3 * (level + 1.0),
                Self::OneHugeDimension => random.value(),
                Self::OneHot if at == chosen => level,
                Self::OneHot => 0.0,
                Self::AllPositive => random.value().abs() + 1.0,
                Self::Constant => level,
                Self::Signs => centre[at].signum() * level.signum(),
                Self::SomeZero if level < 0.0 => 0.0 * centre[at],
                Self::SomeZero => random.value(),
                Self::Scaled => random.value() * scale,
                Self::FullRange => random.any_finite(),
                Self::WorstFirst => {
                    (2.0 * way - 1.0) * centres[0][at] + (1.0 - way) * centres[1][at]
                }
                Self::Drifting => centres[3 * row / count][at] + 0.2 * random.value(),
            }));
        }
        values
    }

    /// Queries for `rows`: the last of them, others as they are, disturbed and negated, unrelated
    /// ones, and zero.
    pub fn queries(rows: &[f32], count: usize, dim: usize) -> Vec<f32> {
        let mut random = Random::new(count + dim);
        let mut values = rows[rows.len() - dim..].to_vec();
        for query in 1..count {
            let row = &rows[random.below(rows.len() / dim) * dim..][..dim];
            values.extend(row.iter().map(|&value| match query % 6 {
                1 | 5 => value * (0.5 + 0.05 * random.value()),
                2 => random.value(),
                3 => -value,
                _ if query == 4 => 0.0,
                _ => value,
            }));
        }
        values
    }
}

/// Rows like sentence embeddings: in clusters, with most of their variance in a few dimensions. Which
/// dimensions those are, and where the clusters lie, depends on the `seed`.
pub fn steep(count: usize, dim: usize, seed: usize) -> Vec<f32> {
    let mut random = Random::new(seed);
    let mut spreads = Vec::from_iter((0..dim).map(|rank| 8.0 / (8 + rank) as f32));
    (1..dim).for_each(|at| spreads.swap(at, random.below(at + 1)));
    let centres = [(); 40].map(|()| random.values(dim));
    let mut values = Vec::with_capacity(count * dim);
    for _ in 0..count {
        let centre = centres[random.below(centres.len())].iter().zip(&spreads);
        values.extend(centre.map(|(centre, spread)| spread * (centre + random.value())));
    }
    values
}
