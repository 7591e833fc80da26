//! Encodes rows and queries in a basis. This is all that screening knows of metrics.
//!
//! With q′ = q − μ and x′ = x − μ for the centre μ, each metric is
//! scale × (offset(q) + offset(x) + q′·x′):
//!
//! | Metric | Vectors | offset(w) | Scale |
//! |---|---|---|---|
//! | cosine | normalised | μ·w − μ·μ / 2 | 1 |
//! | dot | the query divided by the scale | the same | a power of two |
//! | squared Euclidean, negated | as they are | −‖w′‖² / 2 | 2 |

use super::{Axes, Basis};
use crate::backend::ScreenKernels;
use crate::exec::runs;
use crate::kernel::codes::{LEVEL_DIMS, Level, Record};
use crate::kernel::encode::Encoding;
use crate::{Backend, Element, Error, Metric, Rows, memory};

/// Above this, the rounding error of a margin would outgrow its allowance.
const MAX_DIM: usize = 65_536;
/// A longer vector gets an infinite margin, so that it is always scored. Below it, no bound overflows.
pub const LARGEST_NORM: f32 = (1u64 << 48) as f32;
/// A query's scale is at most 2 to this power, and at least the reciprocal.
const MOST_SCALE_EXPONENT: f64 = 24.0;
/// The relative rounding error of a bound and of the pair function together: 256 units of 2⁻²⁴.
const ROUNDING: f32 = 1.0 / (1 << 16) as f32;
/// Covers whatever underflows, even with flush-to-zero.
const UNDERFLOW: f32 = 1.0 / (1u128 << 96) as f32;
/// The vectors that are rotated at once. Packing the axes costs as much as 30 of them.
const ROTATED_AT_ONCE: usize = 512;
/// The vectors that go through each step together if they are not rotated. One vector's steps wait for
/// each other, and the CPU overlaps those of different ones.
const CENTRED_AT_ONCE: usize = 8;

/// What a record is for.
#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Row,
    Query,
    /// A row that is also a query, in a self-join.
    Both,
}

/// Encodes vectors of one dimension for one metric.
#[derive(Clone, Copy)]
pub struct Encoder {
    pub backend: Backend,
    pub kernels: &'static ScreenKernels,
    pub metric: Metric,
    pub dim: usize,
}

/// Encoded vectors, one after another.
#[derive(Clone)]
pub struct Records {
    levels: Vec<Level>,
    levels_each: usize,
    terms: Vec<Terms>,
}

/// A vector's numbers apart from its levels.
#[derive(Clone, Copy)]
struct Terms {
    step: f32,
    offset: f32,
    scale: f32,
    /// Part of the square of every margin.
    slack: f32,
}

impl Records {
    pub fn len(&self) -> usize {
        self.terms.len()
    }

    #[inline]
    pub fn get(&self, number: usize) -> Record<'_> {
        let Terms { step, offset, scale, .. } = self.terms[number];
        let levels = &self.levels[number * self.levels_each..][..self.levels_each];
        Record { levels, step, offset, scale }
    }

    pub fn iter(&self) -> impl Iterator<Item = Record<'_>> {
        (0..self.len()).map(|number| self.get(number))
    }
}

impl Encoder {
    /// None if `backend` does not multiply bytes, or the rows are too long for codes.
    pub fn new(backend: Backend, metric: Metric, dim: usize) -> Option<Self> {
        let kernels = backend.screen_kernels().filter(|_| dim <= MAX_DIM)?;
        Some(Self { backend: backend.single_threaded(), kernels, metric, dim })
    }

    /// The records of `vectors`. One that is not finite is an error, with its number in `vectors`.
    pub fn encode<T: Element>(
        self,
        basis: &Basis,
        role: Role,
        vectors: &[&[T]],
    ) -> Result<Records, Error> {
        let (levels_each, axes) = (basis.weights.len(), basis.axes.as_ref());
        let mut levels = memory::filled(vectors.len() * levels_each, Level::default())?;
        let mut terms = memory::with_capacity(vectors.len())?;
        let at_once = if axes.is_some() { ROTATED_AT_ONCE } else { CENTRED_AT_ONCE };
        let mut centred = memory::zeros(at_once.min(vectors.len()), self.dim)?;
        let mut rotated = memory::zeros(if axes.is_some() { centred.len() } else { 0 }, 1)?;
        let mut padded = vec![[0.0; LEVEL_DIMS]; levels_each];
        let centre_norm = self.backend.norm(&basis.centre);

        for run in runs(vectors.len(), at_once) {
            let centred = &mut centred[..run.len() * self.dim];
            for (run, out) in vectors[run.clone()]
                .chunks(CENTRED_AT_ONCE)
                .zip(centred.chunks_mut(CENTRED_AT_ONCE * self.dim))
            {
                let (kernels, mut norms) = (self.backend.kernels(), [0.0; CENTRED_AT_ONCE]);
                for (norm, (vector, row)) in norms.iter_mut().zip(run.iter().zip(terms.len()..)) {
                    if let Some(later) =
                        vectors.get(row + CENTRED_AT_ONCE).filter(|_| role != Role::Query)
                    {
                        kernels.prefetch(later);
                    }
                    *norm = kernels.full_range_norm(vector);
                    if norm.is_nan() {
                        return Err(Error::NonFiniteRow { row });
                    }
                }
                for ((vector, &norm), out) in
                    run.iter().zip(&norms).zip(out.chunks_exact_mut(self.dim))
                {
                    kernels.divide(
                        vector,
                        if self.metric == Metric::Cosine { norm } else { 1.0 },
                        out,
                    );
                }
                let centre = |(&norm, out)| self.centre(basis, centre_norm, role, norm, out);
                terms.extend(norms.iter().zip(out.chunks_exact_mut(self.dim)).map(centre));
            }
            let coordinates = self.rotate(axes, Rows::new(centred, self.dim)?, &mut rotated)?;
            for (row, coordinates) in run.zip(coordinates.iter()) {
                terms[row].step = self.kernels.encode(&mut Encoding {
                    coordinates: in_whole_levels(coordinates, &mut padded),
                    weights: &basis.weights,
                    slack: terms[row].slack,
                    is_query: role != Role::Row,
                    levels: &mut levels[row * levels_each..][..levels_each],
                });
            }
        }
        Ok(Records { levels, levels_each, terms })
    }

    /// The median ratio of step to norm for `centred` rows along `axes`.
    pub(super) fn relative_step(self, axes: Option<&Axes>, centred: Rows) -> Result<f32, Error> {
        let mut rotated = memory::zeros(centred.len(), self.dim)?;
        let mut padded = vec![[0.0; LEVEL_DIMS]; self.dim.div_ceil(LEVEL_DIMS)];
        let ratios = self.rotate(axes, centred, &mut rotated)?.iter().map(|row| {
            let coordinates = in_whole_levels(row, &mut padded);
            let levels = &mut [];
            let job =
                &mut Encoding { coordinates, weights: &[], slack: 0.0, is_query: false, levels };
            // The largest coordinate has a code of 60 or more.
            (self.kernels.encode(job) / self.backend.norm(row)).min(1.0 / 60.0)
        });
        let mut ratios = Vec::from_iter(ratios);
        ratios.sort_unstable_by(f32::total_cmp);
        Ok(ratios.get(ratios.len() / 2).copied().unwrap_or(0.002))
    }

    /// Turns `vector`, which had this `norm` before any normalising, into its difference from the centre.
    fn centre(
        self,
        basis: &Basis,
        centre_norm: f32,
        role: Role,
        norm: f64,
        vector: &mut [f32],
    ) -> Terms {
        let (scale, norm) = match self.metric {
            Metric::Cosine => (1.0, 1.0),
            Metric::Dot if role == Role::Query => {
                let exponent = (norm / f64::from(basis.typical_norm)).log2().round();
                let scale =
                    2f32.powi(exponent.clamp(-MOST_SCALE_EXPONENT, MOST_SCALE_EXPONENT) as i32);
                vector.iter_mut().for_each(|value| *value *= 1.0 / scale);
                (scale, (norm / f64::from(scale)) as f32)
            }
            Metric::Dot => (1.0, norm as f32),
            _ => (2.0, norm as f32),
        };
        if norm > LARGEST_NORM {
            vector.fill(0.0);
            return Terms { step: 0.0, offset: 0.0, scale, slack: f32::INFINITY };
        }

        let is_distance = self.metric.is_distance();
        let along_centre = if is_distance { 0.0 } else { self.backend.dot(vector, &basis.centre) };
        vector.iter_mut().zip(&basis.centre).for_each(|(value, centre)| *value -= centre);
        let needs_squares = is_distance || basis.axes.is_some();
        let squares = if needs_squares { self.backend.dot(vector, vector) } else { 0.0 };
        let (offset, magnitude) = if is_distance {
            // Rounding here is in proportion to ‖q′‖² + ‖x′‖², which a product of margins cannot cover.
            (-0.5 * (1.0 - ROUNDING) * squares, squares)
        } else {
            (along_centre - 0.5 * centre_norm * centre_norm, (norm + centre_norm).powi(2))
        };
        let distortion = basis.axes.as_ref().map_or(0.0, |axes| axes.distortion);
        let slack = ROUNDING * magnitude + distortion * squares + UNDERFLOW;
        Terms { step: 0.0, offset, scale, slack }
    }

    /// The coordinates of `centred` rows: themselves, or in `rotated` if there are axes.
    fn rotate<'r>(
        self,
        axes: Option<&Axes>,
        centred: Rows<'r>,
        rotated: &'r mut [f32],
    ) -> Result<Rows<'r>, Error> {
        let Some(axes) = axes else { return Ok(centred) };
        let rotated = &mut rotated[..centred.len() * self.dim];
        self.backend.dot_matrix_into(centred, Rows::new(&axes.values, self.dim)?, rotated)?;
        Rows::new(rotated, self.dim)
    }
}

/// `coordinates`, copied to the start of the zeros in `padded` if they end within a level.
fn in_whole_levels<'c>(
    coordinates: &'c [f32],
    padded: &'c mut [[f32; LEVEL_DIMS]],
) -> &'c [[f32; LEVEL_DIMS]] {
    if let (levels, []) = coordinates.as_chunks() {
        return levels;
    }
    padded.as_flattened_mut()[..coordinates.len()].copy_from_slice(coordinates);
    padded
}
