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

use super::{Axes, Basis, Records};
use crate::backend::ScreenKernels;
use crate::exec::runs;
use crate::kernel::codes::LEVEL_DIMS;
use crate::kernel::encode::{Encoding, Summary};
use crate::kernel::ordered::kth_greatest;
use crate::search::dense::storage::RowSource;
use crate::{Backend, Context, Error, Metric, Rows, memory};

/// Above this, the rounding error of a margin would outgrow its allowance.
const MAX_CODED_DIM: usize = 65_536;
/// A longer vector gets an infinite margin, so that it is always scored. Below it, no bound overflows.
pub const LARGEST_NORM: f32 = (1u64 << 48) as f32;
/// A query's scale is at most 2 to this power, and at least the reciprocal.
const MOST_SCALE_EXPONENT: f64 = 24.0;
/// The relative rounding error of a bound and of the pair function together: 256 units of 2⁻²⁴.
const ROUNDING: f32 = 1.0 / (1 << 16) as f32;
/// Covers whatever underflows, even with flush-to-zero.
const UNDERFLOW: f32 = 1.0 / (1u128 << 96) as f32;
/// The vectors that make each other pass together, so that the CPU can overlap their latencies.
const ENCODED_AT_ONCE: usize = 8;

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
    pub kernels: ScreenKernels,
    pub metric: Metric,
    pub dim: usize,
}

impl Encoder {
    /// None if `backend` does not multiply bytes, or the rows are too long for codes.
    pub fn new(backend: Backend, metric: Metric, dim: usize) -> Option<Self> {
        let kernels = backend.screen_kernels().filter(|_| dim <= MAX_CODED_DIM)?;
        Some(Self { backend: backend.single_threaded(), kernels, metric, dim })
    }

    /// The records of the rows at `positions`. One that is not finite is an error.
    pub fn encode_rows(
        self,
        basis: &Basis,
        role: Role,
        rows: &dyn RowSource,
        positions: &[usize],
    ) -> Result<Records, Error> {
        let mut widened = Vec::new();
        let rows = rows.floats(self.backend, positions, &mut widened)?;
        self.encode((basis, basis.levels()), role, &rows, self.backend.into()).map_err(|error| {
            match error {
                Error::NonFiniteRow { row } => Error::NonFiniteRow { row: positions[row] },
                error => error,
            }
        })
    }

    /// The records of `vectors` in the first levels of a basis, which are all if it has no axes. They
    /// are rotated at once, in `context`. One that is not finite is an error, with its number in `vectors`.
    pub fn encode(
        self,
        (basis, levels_each): (&Basis, usize),
        role: Role,
        vectors: &[&[f32]],
        context: Context,
    ) -> Result<Records, Error> {
        let codes = basis.codes().min(levels_each * LEVEL_DIMS);
        let axes = basis.axes.as_ref().map(|axes| &axes.values[..codes * self.dim]);
        let mut records = Records::new(vectors.len(), levels_each)?;
        let at_once = if axes.is_some() { vectors.len().max(1) } else { ENCODED_AT_ONCE };
        let mut centred = memory::zeros(at_once.min(vectors.len()), self.dim)?;
        let (mut rotated, mut padded) = (Vec::new(), Vec::new());
        let centre_norm = self.backend.norm(&basis.centre);

        for run in runs(vectors.len(), at_once) {
            let centred = &mut centred[..run.len() * self.dim];
            let firsts = run.clone().step_by(ENCODED_AT_ONCE);
            for (out, first) in centred.chunks_mut(ENCODED_AT_ONCE * self.dim).zip(firsts) {
                let norms = self.widen(vectors, first, out)?.into_iter();
                let each = norms.zip(out.chunks_exact_mut(self.dim));
                for (summary, (norm, out)) in records.summaries[first..].iter_mut().zip(each) {
                    *summary = self.centre(basis, centre_norm, role, norm, out);
                }
            }
            let coordinates = rotate(axes, centred, self.dim, context, &mut rotated)?;
            let levels = &mut records.levels[run.start * levels_each..];
            let levels = levels.chunks_mut(ENCODED_AT_ONCE * levels_each);
            let summaries = records.summaries[run].chunks_mut(ENCODED_AT_ONCE);
            let groups = coordinates.chunks(ENCODED_AT_ONCE * codes).zip(levels.zip(summaries));
            for (coordinates, (levels, summaries)) in groups {
                self.kernels.encode(&mut Encoding {
                    coordinates: in_whole_levels(coordinates, codes, &mut padded),
                    weights: &basis.weights[..levels_each],
                    is_query: role != Role::Row,
                    summaries,
                    levels,
                });
            }
        }
        Ok(records)
    }

    /// The median ratio of step to norm for at least one `centred` row along `axes`.
    pub(super) fn relative_step(self, axes: Option<&Axes>, centred: Rows) -> Result<f32, Error> {
        let values = centred.0.contiguous().expect("a sample is contiguous");
        let (mut rotated, mut padded) = (Vec::new(), Vec::new());
        let axes = axes.map(|axes| &axes.values[..]);
        let rows = rotate(axes, values, self.dim, self.backend.into(), &mut rotated)?;
        let (codes, mut summaries) =
            (rows.len() / centred.len(), vec![Summary::default(); centred.len()]);
        self.kernels.encode(&mut Encoding {
            coordinates: in_whole_levels(rows, codes, &mut padded),
            weights: &vec![[0.0; 2]; codes.div_ceil(LEVEL_DIMS)],
            is_query: false,
            summaries: &mut summaries,
            levels: &mut [],
        });
        // The largest coordinate has a code of 60 or more.
        let ratio =
            |(summary, row): (&Summary, _)| (summary.step / self.backend.norm(row)).min(1.0 / 60.0);
        let mut ratios = Vec::from_iter(summaries.iter().zip(rows.chunks(codes)).map(ratio));
        Ok(kth_greatest(&mut ratios, summaries.len().div_ceil(2)))
    }

    /// Fills `out` with the vectors from `first` on, normalised if the metric is the cosine, and returns
    /// the norms that they had.
    fn widen(
        self,
        vectors: &[&[f32]],
        first: usize,
        out: &mut [f32],
    ) -> Result<[f64; ENCODED_AT_ONCE], Error> {
        let (kernels, mut norms) = (self.backend.kernels(), [0.0; ENCODED_AT_ONCE]);
        for (norm, row) in norms.iter_mut().zip(first..vectors.len()) {
            if let Some(later) = vectors.get(row + ENCODED_AT_ONCE) {
                kernels.prefetch(later);
            }
            *norm = kernels.full_range_norm(vectors[row]);
            if norm.is_nan() {
                return Err(Error::NonFiniteRow { row });
            }
        }
        for ((vector, norm), out) in
            vectors[first..].iter().zip(norms).zip(out.chunks_exact_mut(self.dim))
        {
            kernels.divide(vector, if self.metric == Metric::Cosine { norm } else { 1.0 }, out);
        }
        Ok(norms)
    }

    /// Turns `vector`, which had this `norm` before any normalising, into its difference from the centre.
    fn centre(
        self,
        basis: &Basis,
        centre_norm: f32,
        role: Role,
        norm: f64,
        vector: &mut [f32],
    ) -> Summary {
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
            return Summary { scale, slack: f32::INFINITY, ..Summary::default() };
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
        let slack = ROUNDING * magnitude + UNDERFLOW;
        let summary = Summary { offset, scale, slack, ..Summary::default() };
        match &basis.axes {
            None => summary,
            // The distortion enters both the coordinates and the length of what they leave out.
            Some(axes) => {
                Summary { slack: slack + 2.0 * axes.distortion * squares, squares, ..summary }
            }
        }
    }
}

/// The coordinates of `centred` rows of `dim` values: themselves, or in `rotated` if there are axes.
fn rotate<'r>(
    axes: Option<&[f32]>,
    centred: &'r [f32],
    dim: usize,
    context: Context,
    rotated: &'r mut Vec<f32>,
) -> Result<&'r [f32], Error> {
    let Some(axes) = axes else { return Ok(centred) };
    let (centred, axes) = (Rows::new(centred, dim)?, Rows::new(axes, dim)?);
    *rotated = context.dot_matrix(centred, axes)?.into_vec();
    Ok(rotated)
}

/// The `coordinates` of some rows of `len` each, copied to `padded` if a row ends within a level.
fn in_whole_levels<'c>(
    coordinates: &'c [f32],
    len: usize,
    padded: &'c mut Vec<f32>,
) -> &'c [[f32; LEVEL_DIMS]] {
    let whole = len.next_multiple_of(LEVEL_DIMS);
    if whole == len {
        return coordinates.as_chunks().0;
    }
    padded.resize(coordinates.len() / len * whole, 0.0);
    for (out, row) in padded.chunks_mut(whole).zip(coordinates.chunks(len)) {
        out[..len].copy_from_slice(row);
    }
    padded.as_chunks().0
}
