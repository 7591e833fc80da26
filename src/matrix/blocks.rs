//! Cuts a matrix into blocks, and has threads fill them.
//!
//! A block is a list of slices, one for each of its rows, so that threads can own parts of the
//! same row of the result.

use super::transpose::transpose;
use super::{Measure, packed, strip, winograd};
use crate::backend::WinogradKernels;
use crate::each::{pair_cost, score_rows};
use crate::exec::runs;
use crate::kernel::pair::ordinary;
use crate::{Backend, Context, Element, Error, Rows};

type Block<'a> = Vec<&'a mut [f32]>;

/// Rows in a block, at most. Packing the block's columns costs about as much as eight more rows.
const BLOCK_ROWS: usize = 2064;
/// Blocks are cut at multiples of the widest panel.
const CUT: usize = 64;

#[derive(Clone, Copy)]
enum Method {
    /// A pair function for each entry.
    Pairs,
    /// The first set is short, and the second streams past it.
    StripColumns,
    /// The second set is short, and the first streams past it.
    StripRows,
    Packed,
    Winograd(&'static WinogradKernels),
}

impl Method {
    fn choose(rows: usize, columns: usize, dim: usize) -> Self {
        let short = rows.min(columns);
        if dim > packed::MAX_DIM || short == 1 || rows * columns <= 16 {
            Self::Pairs
        } else if !strip::pays(short, dim) {
            Self::Packed
        } else if rows <= columns {
            Self::StripColumns
        } else {
            Self::StripRows
        }
    }

    /// The same, or a faster method that only cosines can use.
    fn for_cosines<T: Element>(self, backend: Backend, short: usize, dim: usize) -> Self {
        match (self, winograd::kernels::<T>(backend, short, dim)) {
            (Self::Packed, Some(kernels)) => Self::Winograd(kernels),
            _ => self,
        }
    }

    fn nanoseconds(self, rows: usize, columns: usize, dim: usize) -> usize {
        let (entries, inputs) = (rows as f64 * columns as f64, (rows + columns) as f64);
        let nanoseconds = match self {
            Self::Pairs => entries * pair_cost(dim) as f64,
            _ => entries * (dim + 8) as f64 / 40.0 + inputs * (12 + 2 * pair_cost(dim)) as f64,
        };
        nanoseconds as usize
    }
}

pub fn general<T: Element>(
    context: Context,
    measure: Measure,
    a: Rows<T>,
    b: Rows<T>,
    out: &mut [f32],
) -> Result<(), Error> {
    Error::check_dimensions(a.dim(), b.dim())?;
    Error::check_buffer(out, a.len(), b.len())?;
    if out.is_empty() {
        return Ok(());
    }
    let (backend, tracker) = (context.backend, context.tracker(out.len()));
    // A column lies in memory as a row does.
    let (a, b) = if b.len() == 1 { (b, a) } else { (a, b) };
    let mut method = Method::choose(a.len(), b.len(), a.dim());
    if measure == Measure::Cosine {
        method = method.for_cosines::<T>(backend, a.len().min(b.len()), a.dim());
    }
    let workers = context.workers(method.nanoseconds(a.len(), b.len(), a.dim()));
    let threads = workers.count();
    let (mut height, mut width) =
        (BLOCK_ROWS.min(a.len()), packed::block_columns(b.len(), a.dim()));
    // Two blocks a thread leave room for one that starts late.
    while threads > 1 && a.len().div_ceil(height) * b.len().div_ceil(width) < 2 * threads {
        match (height, width) {
            _ if width > CUT && 2 * width > height => width = (width / 2).next_multiple_of(CUT),
            (48.., _) => height = (height / 2).next_multiple_of(24),
            _ if matches!(method, Method::Pairs) && width > 1 => width /= 2,
            _ => break,
        }
    }

    let bands = runs(a.len(), height).zip(out.chunks_mut(height * b.len()));
    let blocks = bands.flat_map(|(rows, band)| {
        let mut rest: Block = band.chunks_exact_mut(b.len()).collect();
        runs(b.len(), width).map(move |columns| {
            (a.slice(rows.clone()), cut(&mut rest, columns.len()), b.slice(columns))
        })
    });
    workers.for_each(blocks, |(a, mut out, b)| {
        fill(backend, measure, method, a, b, false, &mut out);
        tracker.advance(a.len() * b.len())
    })
}

/// Fills the blocks on and above the diagonal, and mirrors each while it is in the cache.
pub fn symmetric<T: Element>(
    context: Context,
    rows: Rows<T>,
    out: &mut [f32],
) -> Result<(), Error> {
    let (n, dim) = (rows.len(), rows.dim());
    Error::check_buffer(out, n, n)?;
    if n == 0 {
        return Ok(());
    }
    let (backend, tracker) = (context.backend, context.tracker(out.len()));
    let method = if dim > packed::MAX_DIM || n <= 4 { Method::Pairs } else { Method::Packed };
    let method = method.for_cosines::<T>(backend, n, dim);
    let workers = context.workers(method.nanoseconds(n, n / 2, dim));
    let threads = workers.count();
    let side = if threads > 1 { (n / threads).next_multiple_of(CUT) } else { n };
    let side = side.clamp(CUT, 512);

    // In this order, each band of rows gives up its blocks from left to right.
    let mut rest: Block = out.chunks_exact_mut(n).collect();
    let upper =
        runs(n, side).flat_map(|i| runs(n, side).skip(i.start / side).map(move |j| (i.clone(), j)));
    let blocks = upper.map(move |(i, j)| {
        let block = cut(&mut rest[i.clone()], j.len());
        let mirror = (i != j).then(|| cut(&mut rest[j.clone()], i.len()));
        (rows.slice(i), rows.slice(j), block, mirror)
    });
    workers.for_each(blocks, |(a, b, mut block, mirror)| {
        let entries = a.len() * b.len() * if mirror.is_some() { 2 } else { 1 };
        fill(backend, Measure::Cosine, method, a, b, mirror.is_none(), &mut block);
        match mirror {
            Some(mut mirror) => transpose(&block, 0, &mut mirror),
            None => mirror_in_place(&mut block),
        }
        tracker.advance(entries)
    })
}

/// Copies a square block's upper triangle to its lower, and makes the diagonal exact.
fn mirror_in_place(block: &mut [&mut [f32]]) {
    for band in runs(block.len(), 8) {
        let (above, rest) = block.split_at_mut(band.start);
        let rows = &mut rest[..band.len()];
        transpose(above, band.start, rows);
        for (i, column) in band.clone().enumerate() {
            for j in 0..i {
                rows[i][band.start + j] = rows[j][column];
            }
            // Otherwise it is 0 or NaN, which stand.
            if rows[i][column] > 0.5 {
                rows[i][column] = 1.0;
            }
        }
    }
}

/// If `upper`, the entries below the diagonal are not needed.
fn fill<T: Element>(
    backend: Backend,
    measure: Measure,
    method: Method,
    a: Rows<T>,
    b: Rows<T>,
    upper: bool,
    out: &mut [&mut [f32]],
) {
    let pair = |i: usize, j: usize| match measure {
        Measure::Cosine => backend.cosine(a.row(i), b.row(j)),
        Measure::Dot => backend.dot(a.row(i), b.row(j)),
    };
    let in_range = match method {
        Method::Packed => packed::multiply(backend, measure, &a, &b, upper, out),
        Method::Winograd(kernels) => {
            winograd::multiply(backend, kernels, a, b, upper, out);
            true
        }
        Method::StripColumns => strip::multiply(backend, measure, a, b, false, out),
        Method::StripRows => strip::multiply(backend, measure, b, a, true, out),
        Method::Pairs => {
            for (i, out) in out.iter_mut().enumerate() {
                let first = if upper { i } else { 0 };
                match measure {
                    Measure::Cosine => score_rows(&b, first, &mut out[first..], |rows, out| {
                        backend.kernels().cosines(a.row(i), rows, out)
                    }),
                    Measure::Dot => (first..b.len()).for_each(|j| out[j] = pair(i, j)),
                }
            }
            true
        }
    };
    if !in_range {
        let extreme = |row| !ordinary(backend.norm(row).into());
        for i in (0..a.len()).filter(|&i| extreme(a.row(i))) {
            (0..b.len()).for_each(|j| out[i][j] = pair(i, j));
        }
        for j in (0..b.len()).filter(|&j| extreme(b.row(j))) {
            (0..a.len()).for_each(|i| out[i][j] = pair(i, j));
        }
    }
}

/// Takes the first `width` places off each row.
fn cut<'a>(rest: &mut [&'a mut [f32]], width: usize) -> Block<'a> {
    rest.iter_mut().map(|row| row.split_off_mut(..width).expect("blocks tile the matrix")).collect()
}
