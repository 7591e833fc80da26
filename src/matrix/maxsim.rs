//! MaxSim, the late-interaction score of ColBERT.

use std::iter;
use std::ops::Range;

use super::operand::Operand;
use super::packing::Packer;
use super::tuning::MAX_F32_TERMS;
use crate::each::score_rows;
use crate::exec::runs;
use crate::kernel::tile::TILE_ROWS;
use crate::kernel::value::Kind;
use crate::{Backend, Context, Element, Error, Rows, memory};

on_context! {
    /// Writes the MaxSim score of each of `documents` to `out`: for each vector of `query`, its best
    /// cosine with a vector of the document, summed.
    ///
    /// Documents may differ in length. A zero vector in one is padding and does not count, and one
    /// with no other vectors scores 0. Each cosine has the accuracy of an entry of
    /// [`cosine_matrix`](crate::cosine_matrix), but no matrix is written. NaN or infinity gives NaN
    /// for its document or, in the query, for all of them.
    ///
    /// # Errors
    /// If the dimensions differ, `out` is not one value for each document, or memory runs out.
    ///
    /// ```
    /// use cosimd::Rows;
    ///
    /// let query = Rows::new(&[1.0, 0.0, 0.0, 1.0], 2)?;
    /// let documents = [Rows::new(&[2.0, 0.0], 2)?, Rows::new(&[2.0, 0.0, 1.0, 1.0, 0.0, 4.0], 2)?];
    /// let mut scores = [0.0; 2];
    /// cosimd::maxsim_into(query, &documents, &mut scores)?;
    /// assert_eq!(scores, [1.0, 2.0]);
    /// # Ok::<(), cosimd::Error>(())
    /// ```
    pub fn maxsim_into<T>(self, query: Rows<T>, documents: &[Rows<T>], out: &mut [f32]) -> Result<(), Error> {
        score_documents(self, query, documents, out)
    }
}

/// A shorter query would leave a panel nearly empty.
const FEWEST_IN_PANELS: usize = 3;
/// The rows of a document that are converted to `f32` at once.
const CONVERTED_ROWS: usize = 4 * TILE_ROWS;

fn score_documents<T: Element>(
    context: Context,
    query: Rows<T>,
    documents: &[Rows<T>],
    out: &mut [f32],
) -> Result<(), Error> {
    let (backend, dim) = (context.backend, query.dim());
    documents.iter().try_for_each(|document| Error::check_dimensions(dim, document.dim()))?;
    Error::check_buffer(out, documents.len(), 1)?;
    if query.iter().any(|vector| backend.norm(vector).is_nan()) {
        out.fill(f32::NAN);
        return Ok(());
    }
    let panels = match query.len() {
        FEWEST_IN_PANELS.. if dim <= MAX_F32_TERMS => Some(Panels::new(backend, query)?),
        _ => None,
    };
    let vectors = documents.iter().map(weight).fold(0, usize::saturating_add);
    let nanoseconds = vectors as f64 * dim as f64 * (query.len() + 8) as f64 / 80.0;
    let (workers, tracker) = (context.workers(nanoseconds as usize), context.tracker(out.len()));
    workers.for_each(tasks(documents, out, workers.chunk_len(vectors)), |(documents, out)| {
        let mut best =
            memory::zeros(panels.as_ref().map_or(query.len(), |panels| panels.columns), 1)?;
        for (out, &document) in out.iter_mut().zip(documents) {
            best.fill(f32::NEG_INFINITY);
            let is_finite = match &panels {
                Some(panels) => panels.update(document, &mut best),
                None => update_by_pairs(backend, query, document, &mut best),
            };
            let found = best[..query.len()].iter().filter(|best| best.is_finite());
            let sum = found.fold(0.0, |sum, best| sum + f64::from(best.clamp(-1.0, 1.0)));
            *out = if is_finite { sum as f32 } else { f32::NAN };
        }
        tracker.advance(documents.len())
    })
}

/// A document's share of the work, in vectors. Even an empty one takes some time.
fn weight<T>(document: &Rows<T>) -> usize {
    document.len().max(1)
}

/// Cuts `documents` and their scores into runs of about so many `vectors`.
fn tasks<'a, T>(
    mut documents: &'a [Rows<'a, T>],
    mut out: &'a mut [f32],
    vectors: usize,
) -> impl Iterator<Item = (&'a [Rows<'a, T>], &'a mut [f32])> {
    iter::from_fn(move || {
        let mut wanted = vectors;
        let last = documents.iter().position(|document| {
            wanted = wanted.saturating_sub(weight(document));
            wanted == 0
        });
        let len = last.or(documents.len().checked_sub(1))? + 1;
        documents.split_off(..len).zip(out.split_off_mut(..len))
    })
}

/// Raises `best[i]` to the cosine of `query[i]` with each row of `document` that is not zero.
/// Returns false if a cosine is NaN.
fn update_by_pairs<T: Element>(
    backend: Backend,
    query: Rows<T>,
    document: Rows<T>,
    best: &mut [f32],
) -> bool {
    let mut buffer = [0.0; 64];
    runs(document.len(), buffer.len()).all(|rows| {
        let cosines = &mut buffer[..rows.len()];
        query.iter().zip(&mut *best).all(|(vector, best)| {
            score_rows(backend, vector, &document, rows.start, cosines, |vector, rows, out| {
                backend.kernels().cosines(vector, rows, out);
            });
            for (&cosine, row) in cosines.iter().zip(rows.clone()) {
                if cosine > *best && (cosine != 0.0 || backend.norm(document.row(row)) > 0.0) {
                    *best = cosine;
                }
            }
            !cosines.iter().any(|cosine| cosine.is_nan())
        })
    })
}

/// The normalised vectors of a query, as the columns of panels.
struct Panels {
    backend: Backend,
    /// The query's vectors, and zeros that fill the last panel.
    columns: usize,
    values: Vec<f32>,
    /// The part of `values` that is used, which starts on a cache line.
    used: Range<usize>,
}

impl Panels {
    fn new<T: Element>(backend: Backend, query: Rows<T>) -> Result<Self, Error> {
        const LINE: usize = 64 / size_of::<f32>();
        let (dim, width) = (query.dim(), backend.float_kernels().maxsim_panel_width());
        let columns = query.len().next_multiple_of(width);
        let mut values: Vec<f32> = memory::zeros(columns * dim + LINE, 1)?;
        let start = values.as_ptr().align_offset(64).min(LINE);
        let used = start..start + columns * dim;
        memory::with_scratch(4 * dim, |buffer| {
            let (packer, query) =
                (Packer::whole_rows(backend, true, dim), Operand::uncached(query));
            packer.pack_panels(&query, (0, width), buffer, &mut values[used.clone()]);
        });
        Ok(Self { backend, columns, values, used })
    }

    /// As [`update_by_pairs`].
    fn update<T: Element>(&self, document: Rows<T>, best: &mut [f32]) -> bool {
        let (dim, panels) = (document.dim(), &self.values[self.used.clone()]);
        let mut update = |rows: Rows| self.backend.float_kernels().best_cosines(panels, rows, best);
        if T::KIND == Kind::F32 && update(Rows(document.0.cast())) {
            return true;
        }
        // Once they are normalised, only rows that are not finite can fail.
        let (packer, document) =
            (Packer::whole_rows(self.backend, true, dim), Operand::uncached(document));
        memory::with_scratch(CONVERTED_ROWS * dim, |buffer| {
            runs(document.rows.len(), CONVERTED_ROWS).all(|rows| {
                let converted = &mut buffer[..rows.len() * dim];
                packer.pack_rows(&document, rows.start, converted);
                update(Rows::new(converted, dim).expect("the rows are whole"))
            })
        })
    }
}
