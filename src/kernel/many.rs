//! One vector against many, with the bits of the pair functions.
//!
//! The query's squares are summed once. Rows are summed across lanes four at a time, and a batch of
//! them shares each square root and division.

use core::hint::black_box;

use super::careful;
use super::lanes::Lanes;
use super::pair::{self, cosine_from, with_arithmetic};
use super::real::{Real, convert};
use super::sums::{BATCH, batch_sums, pair_sums, short_batch_sums, worth_a_head};
use super::terms::{AnyTerms, Differences, Dot, DotAndSquares, Prefetching, SingleSum};
use super::value::{Kind, Value};

/// Cosines that are finished together: one register of them on the widest back end.
const FINISHED_TOGETHER: usize = 16;
/// How many bytes of rows are prefetched ahead of their turn. Half as many leave a wait for memory,
/// and twice as many crowd the L1 cache.
const PREFETCH_BYTES: usize = 8192;
/// The most scattered rows that are prefetched ahead of their turn.
const PREFETCH_ROWS: usize = 16;

/// The cosine of `query` with each of `rows`.
#[inline(always)]
pub fn cosines<L: Lanes, A: Value, B: Value>(
    lanes: L,
    query: &[A],
    rows: &[&[B]],
    out: &mut [f32],
) {
    cosines_or(lanes, query, rows, out, |row, query_in_range| {
        // A zero row is the common case, and needs no second look at such a query.
        if const { !A::IS_BYTE } && query_in_range && careful::largest(lanes, row) == 0.0 {
            return 0.0;
        }
        careful::cosine(lanes, query, row)
    });
}

/// The cosine of `query` with each of `rows`, from `careful` if a sum is out of range. That is also
/// told whether the query's own sum is in range.
#[inline(always)]
pub fn cosines_or<L: Lanes, A: Value, B: Value, S: Real>(
    lanes: L,
    query: &[A],
    rows: &[&[B]],
    out: &mut [S],
    careful: impl Fn(&[B], bool) -> S,
) {
    let rows = Stream::start(lanes, rows);
    let mut sums = [[S::ZERO; BATCH]; 2];
    next_sums(lanes, DotAndSquares, query, Stream::resident(&[query]), &mut sums);
    let aa = sums[1][0];
    for (out, stream) in out.chunks_mut(BATCH).zip(rows.batches()) {
        next_sums(lanes, DotAndSquares, query, stream, &mut sums);
        let ab = sums[0].as_chunks::<FINISHED_TOGETHER>().0;
        let bb = sums[1].as_chunks::<FINISHED_TOGETHER>().0;
        let parts = out.chunks_mut(FINISHED_TOGETHER).zip(stream.rows.chunks(FINISHED_TOGETHER));
        for ((out, rows), (ab, bb)) in parts.zip(ab.iter().zip(bb)) {
            let (mut cosines, mut all_in_range) = (*ab, aa.in_safe_range());
            for n in 0..FINISHED_TOGETHER {
                cosines[n] = cosine_from(ab[n], aa, bb[n]);
                all_in_range &= bb[n].in_safe_range();
            }
            if all_in_range && out.len() == FINISHED_TOGETHER {
                out.copy_from_slice(&cosines);
                continue;
            }
            for ((out, row), (cosine, bb)) in out.iter_mut().zip(rows).zip(cosines.iter().zip(bb)) {
                // `black_box` keeps the compiler from making masked loads of this on AVX2.
                let in_range = aa.in_safe_range() & bb.in_safe_range();
                *out = if in_range { *cosine } else { careful(black_box(row), aa.in_safe_range()) };
            }
        }
    }
}

/// The sum of the squares of each of `rows`, as [`cosines`] finds it.
#[inline(always)]
pub fn squares<L: Lanes>(lanes: L, rows: &[&[f32]], out: &mut [f32]) {
    let mut sums = [[0.0f32; BATCH]; 2];
    for (out, stream) in
        out[..rows.len()].chunks_mut(BATCH).zip(Stream::start(lanes, rows).batches())
    {
        next_sums(lanes, DotAndSquares, rows[0], stream, &mut sums);
        out.copy_from_slice(&sums[1][..out.len()]);
    }
}

/// The bytes after the start of a cache line at which a query is read fastest, beside rows like these
/// two. Rows that are loaded with a head want a query that has the same one.
#[inline(always)]
pub fn best_query_offset<L: Lanes>(lanes: L, first: &[f32], second: &[f32]) -> usize {
    let head = lanes.head_len(first);
    let has_head = head > 0 && head == lanes.head_len(second) && first.len() >= worth_a_head(2);
    if has_head { first.as_ptr().addr() % 64 } else { 0 }
}

/// The dot product of `query` with each of `rows`.
#[inline(always)]
pub fn dots<L: Lanes, T: Value>(lanes: L, query: &[f32], rows: &[&[T]], out: &mut [f32]) {
    single_sums(lanes, Dot, query, rows, out);
}

/// The squared Euclidean distance from `query` to each of `rows`.
#[inline(always)]
pub fn squared_distances<L: Lanes, T: Value>(
    lanes: L,
    query: &[f32],
    rows: &[&[T]],
    out: &mut [f32],
) {
    single_sums(lanes, Differences, query, rows, out);
}

#[inline(always)]
fn single_sums<L: Lanes, T: Value>(
    lanes: L,
    terms: impl AnyTerms<L, 1> + SingleSum,
    query: &[f32],
    rows: &[&[T]],
    out: &mut [f32],
) {
    let mut sums = [[0.0f32; BATCH]];
    for (out, stream) in out.chunks_mut(BATCH).zip(Stream::start(lanes, rows).batches()) {
        next_sums(lanes, terms, query, stream, &mut sums);
        for ((out, row), &sum) in out.iter_mut().zip(stream.rows).zip(&sums[0]) {
            *out = if sum.abs().in_safe_range() {
                sum
            } else {
                careful::sum(lanes, terms, query, row)
            };
        }
    }
}

/// Writes the sums of `query` with the first [`BATCH`] rows to `out`. It is out of line, so that all
/// callers share one copy.
#[inline(always)]
fn next_sums<L: Lanes, A: Value, B: Value, S: Real, const N: usize>(
    lanes: L,
    terms: impl AnyTerms<L, N>,
    query: &[A],
    stream: Stream<B>,
    out: &mut [[S; BATCH]; N],
) {
    lanes.outline(
        query,
        out,
        #[inline(always)]
        move |query, out| {
            let terms = move |r| Prefetching { lanes, terms, distance: stream.distance(r) };
            with_arithmetic!(lanes, A, B, |m| {
                // A query of floats against bytes only ever rescores a few rows.
                if const { A::IS_BYTE == B::IS_BYTE } {
                    if short_batch_sums(m, terms, query, stream.rows, out) {
                        return;
                    }
                    if const { L::IS_FAST } && batch_sums(m, terms, query, stream.rows, out) {
                        return;
                    }
                }
                for (row, r) in stream.rows.iter().zip(0..BATCH) {
                    let terms = terms(r);
                    let sums: [S; N] = convert(lanes.outline(
                        query,
                        *row,
                        #[inline(always)]
                        move |a, b| pair_sums(m, terms, a, b),
                    ));
                    unrolled!(for n in 0..N => out[n][r] = sums[n]);
                }
            });
        },
    );
}

/// Rows in the order in which they are read, and what to prefetch beside each.
#[derive(Clone, Copy)]
struct Stream<'a, T> {
    rows: &'a [&'a [T]],
    /// How many rows ahead to prefetch.
    ahead: usize,
    /// How many bytes ahead to prefetch, where the list has no row that far on.
    beyond: usize,
}

impl<'a, T: Value> Stream<'a, T> {
    /// Prefetches the first rows, unless all are contiguous. Then an earlier call has most likely
    /// fetched them, and a later one will want those that follow.
    #[inline(always)]
    fn start<L: Lanes>(lanes: L, rows: &'a [&'a [T]]) -> Self {
        let bytes = rows.first().map_or(0, |row| size_of_val(*row));
        if let [first, .., last] = rows
            && first.as_ptr().wrapping_byte_add((rows.len() - 1) * bytes) == last.as_ptr()
        {
            return Self { rows, ahead: rows.len(), beyond: PREFETCH_BYTES };
        }
        let ahead = (PREFETCH_BYTES / bytes.max(1)).clamp(1, PREFETCH_ROWS);
        for row in rows.iter().take(ahead) {
            pair::prefetch(lanes, row);
        }
        Self { rows, ahead, beyond: 0 }
    }

    /// Rows that are in the cache already.
    #[inline(always)]
    fn resident(rows: &'a [&'a [T]]) -> Self {
        Self { rows, ahead: 0, beyond: 0 }
    }

    /// The rest of the stream from each batch on.
    #[inline(always)]
    fn batches(self) -> impl Iterator<Item = Self> {
        (0..self.rows.len())
            .step_by(BATCH)
            .map(move |first| Self { rows: &self.rows[first..], ..self })
    }

    /// The bytes from a row to the one to prefetch beside it.
    #[inline(always)]
    fn distance(self, row: usize) -> usize {
        match self.rows.get(row + self.ahead) {
            Some(later) => later.as_ptr().addr().wrapping_sub(self.rows[row].as_ptr().addr()),
            None => self.beyond,
        }
    }
}

/// A query of `f32` against compact rows is not public, so `tests/` cannot reach it.
#[cfg(all(test, feature = "search"))]
mod tests {
    use crate::data::Kind;
    use crate::{Backend, Element};

    fn check<T: Element>(narrow: fn(f32) -> T) {
        for (kind, dim) in
            [(Kind::Scaled, 37), (Kind::SomeZero, 512), (Kind::OneHot, 5), (Kind::Plain, 5800)]
        {
            let values = Vec::from_iter(
                kind.rows(if dim < 99 { 19 } else { 5 }, dim).into_iter().map(narrow),
            );
            let rows = Vec::from_iter(values.chunks(dim));
            let widened = Vec::from_iter(values.iter().map(|value| value.widen()));
            for backend in Backend::available() {
                for query in [&widened[..dim], &Kind::Plain.rows(1, dim)] {
                    let mut out = [(); 3].map(|()| vec![f32::NAN; rows.len()]);
                    backend.kernels().f32_query_cosines(query, &rows, &mut out[0]);
                    backend.kernels().dots(query, &rows, &mut out[1]);
                    backend.kernels().squared_distances(query, &rows, &mut out[2]);
                    let pairs = [Backend::cosine, Backend::dot, Backend::squared_euclidean];
                    for (out, pair) in out.iter().zip(pairs) {
                        let want =
                            widened.chunks(dim).map(|row| pair(backend, query, row).to_bits());
                        assert!(
                            want.eq(out.iter().map(|got| got.to_bits())),
                            "{kind:?} on {backend}"
                        );
                    }
                }
            }
        }
    }

    #[test]
    fn compact_rows_score_as_they_would_widened() {
        check(|value| value);
        check(|value| (value * 64.0) as i8);
        check(|value| (value * 128.0) as u8);
        #[cfg(feature = "half")]
        check(|value| half::f16::from_f32(value.clamp(-6e4, 6e4)));
    }
}
