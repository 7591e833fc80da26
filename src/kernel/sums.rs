//! Sums over a pair of vectors, with an error that does not grow with their length.
//!
//! A term passes through at most 40 roundings: 31 in its lane of half a block, 1 as the halves are
//! added, 5 as the 32 lanes are, 2 as the three blocks of a span are, and 1 as the `f64` sum of the
//! spans is narrowed. The order depends on the length alone, so back ends agree bit for bit.
//! `exact/order.rs` follows the same order.

use super::block::{BLOCK_STEPS, add, block, block_in_order, partial_step, two_steps, whole_block};
use super::lanes::{Arithmetic, has_heads};
use super::real::{CompensatedSum, Real, convert};
use super::terms::Terms;
use super::value::{Kind, Value};

/// A shorter vector, of at most half a block, is summed whole: joining halves would cost more than
/// they save.
const SHORT: usize = 512;
/// Blocks that are added before their sum moves to `f64`.
pub const SPAN_BLOCKS: usize = 3;
/// Rows whose lanes are added up together.
const GROUP: usize = 4;
/// The most rows that [`batch_sums`] takes at once. The pipeline drains after each batch.
pub const BATCH: usize = 64;

#[inline(always)]
pub fn is_short<M: Arithmetic>(len: usize) -> bool {
    len < SHORT.min(block_len::<M>() / 2)
}

#[inline(always)]
fn block_len<M: Arithmetic>() -> usize {
    BLOCK_STEPS * M::REGISTERS * M::WIDTH
}

/// From this length on, it pays to load apart the head of a vector that starts within a cache line.
/// The more sums there are, the less of the time goes into loads.
pub const fn worth_a_head(sums: usize) -> usize {
    if sums < 3 { 256 } else { 640 }
}

/// The values to load apart, so that the rest of `b` is aligned. That gains nothing if `a` is aligned
/// as it is.
#[inline(always)]
pub fn head_len<M: Arithmetic, A: Value, B: Value, const N: usize>(
    m: M,
    a: &[A],
    b: &[B],
) -> usize {
    if b.len() >= worth_a_head(N) && m.head_len(a) > 0 { m.head_len(b) } else { 0 }
}

/// The sums of `terms` over two slices of one length, if they are short and need no head.
#[inline(always)]
pub fn short_sums<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    a: &[A],
    b: &[B],
) -> Option<[M::Total; N]> {
    let len = a.len();
    // The lengths are equal. Saying so this way needs no panic, and so no stack frame.
    if b.len() != len {
        return unreached();
    }
    let sums = if len <= 2 * M::WIDTH || len < M::REGISTERS * M::WIDTH {
        partial_step(m, terms, a, b)
    } else if const { has_heads::<M, B>() && N == 1 } && len <= 4 * M::WIDTH {
        two_steps(m, terms, a, b)
    } else if is_short::<M>(len) && head_len::<M, A, B, N>(m, a, b) == 0 {
        whole_block(m, terms, a, b)
    } else {
        return None;
    };
    Some(totals(m, sums))
}

/// Keeps a branch off the straight path, where each jump costs a short vector a tenth of its time.
#[cold]
#[inline]
fn unreached<T>() -> Option<T> {
    None
}

/// The sums of `terms` over two slices of one length, if that is at most a block and not short.
#[inline(always)]
pub fn block_sums<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    a: &[A],
    b: &[B],
) -> Option<[M::Total; N]> {
    let b = b.get(..a.len())?;
    if a.len() > block_len::<M>() {
        return None;
    }
    Some(totals(m, block(m, terms, (0, true), a, b)))
}

/// [`block_sums`] with the head of `b` loaded apart, for slices that are worth it, short or not.
#[inline(always)]
pub fn block_sums_with_head<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    a: &[A],
    b: &[B],
) -> Option<[M::Total; N]> {
    let (b, head) = (b.get(..a.len())?, m.head_len(b));
    if !(worth_a_head(N)..=block_len::<M>()).contains(&a.len()) || head == 0 {
        return None;
    }
    // Two copies, each with less to decide, are a fifth faster on short vectors.
    let sums = if const { worth_a_head(N) < SHORT } && is_short::<M>(a.len()) {
        block(m, terms, (head, false), a, b)
    } else {
        block(m, terms, (head, true), a, b)
    };
    Some(totals(m, sums))
}

/// The sums of `terms` over two slices of any one length. Those of short ones may differ from
/// [`short_sums`] in the last bits.
#[inline(always)]
pub fn sums<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    a: &[A],
    b: &[B],
) -> [M::Total; N] {
    spans(m, terms, true, a, b)
}

/// [`sums`], but with the bits of [`short_sums`] where that applies.
#[inline(always)]
pub fn pair_sums<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    a: &[A],
    b: &[B],
) -> [M::Total; N] {
    spans(m, terms, !is_short::<M>(a.len()), a, b)
}

#[inline(always)]
fn spans<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    halved: bool,
    a: &[A],
    b: &[B],
) -> [M::Total; N] {
    let span_len = SPAN_BLOCKS * block_len::<M>();
    let mut whole = [CompensatedSum::default(); N];
    let mut start = 0;
    while start < a.len() {
        let end = a.len().min(start + span_len);
        let sums = totals(m, span(m, terms, halved, &a[start..end], &b[start..end]));
        if a.len() <= span_len {
            return sums;
        }
        unrolled!(for n in 0..N => whole[n] = whole[n].plus(sums[n].into()));
        start = end;
    }
    // Only `f64` inputs need the compensation.
    let (mut sums, compensated) = ([0.0; N], const { matches!(A::KIND, Kind::F64) });
    unrolled!(for n in 0..N => sums[n] = if compensated { whole[n].value() } else { whole[n].plain() });
    convert(sums)
}

/// Writes the sums of `a` with each of the first [`BATCH`] `rows` to `out`, with the bits that they
/// have singly. Returns false if the rows are longer than a block.
///
/// Only the sums across lanes are shared. The rows take turns, and the CPU overlaps them.
#[inline(always)]
pub fn batch_sums<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, S: Real, const N: usize>(
    m: M,
    terms_of_row: impl Fn(usize) -> F,
    a: &[A],
    rows: &[&[B]],
    out: &mut [[S; BATCH]; N],
) -> bool {
    if a.len() > block_len::<M>() {
        return false;
    }
    let (head, halved) = (shared_head::<M, A, B, N>(m, a, rows), !is_short::<M>(a.len()));
    total_rows(
        m,
        rows.len().min(BATCH),
        out,
        #[inline(always)]
        |r| block_in_order(m, terms_of_row(r), (head, halved), a, &rows[r][..a.len()]),
    );
    true
}

/// [`batch_sums`] with less set-up for each row. Returns false unless they are short and need no head.
#[inline(always)]
pub fn short_batch_sums<
    M: Arithmetic,
    F: Terms<M, N>,
    A: Value,
    B: Value,
    S: Real,
    const N: usize,
>(
    m: M,
    terms_of_row: impl Fn(usize) -> F,
    a: &[A],
    rows: &[&[B]],
    out: &mut [[S; BATCH]; N],
) -> bool {
    if !is_short::<M>(a.len()) || shared_head::<M, A, B, N>(m, a, rows) > 0 {
        return false;
    }
    total_rows(
        m,
        rows.len().min(BATCH),
        out,
        #[inline(always)]
        |r| whole_block(m, terms_of_row(r), a, &rows[r][..a.len()]),
    );
    true
}

/// One head serves rows that are aligned alike, as those of one matrix mostly are.
#[inline(always)]
fn shared_head<M: Arithmetic, A: Value, B: Value, const N: usize>(
    m: M,
    a: &[A],
    rows: &[&[B]],
) -> usize {
    match rows {
        [first, second, ..] if m.head_len(first) == m.head_len(second) => {
            head_len::<M, A, B, N>(m, a, first)
        }
        _ => 0,
    }
}

/// Adds up the lanes of `sums_of_row`, for a group of rows at a time.
#[inline(always)]
fn total_rows<M: Arithmetic, S: Real, const N: usize>(
    m: M,
    count: usize,
    out: &mut [[S; BATCH]; N],
    sums_of_row: impl Fn(usize) -> [M::Vector; N],
) {
    let mut group = [[m.zero(); GROUP]; N];
    for r in 0..count {
        let sums = sums_of_row(r);
        unrolled!(for n in 0..N => group[n][r % GROUP] = sums[n]);
        if r % GROUP == GROUP - 1 || r + 1 == count {
            unrolled!(for n in 0..N => {
                let [a, b, c, d] = group[n];
                // A single sum adds its lanes in another order, as in `totals`.
                out[n].as_chunks_mut().0[r / GROUP] = convert(if const { N == 1 } {
                    [m.total(a), m.total(b), m.total(c), m.total(d)]
                } else {
                    m.totals([a, b, c, d])
                });
            });
        }
    }
}

/// Adds up the blocks of a span.
#[inline(always)]
fn span<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    halved: bool,
    mut a: &[A],
    mut b: &[B],
) -> [M::Vector; N] {
    let mut span = [m.zero(); N];
    loop {
        let len = a.len().min(block_len::<M>());
        let mut block =
            block(m, terms, (head_len::<M, A, B, N>(m, a, b), halved), &a[..len], &b[..len]);
        unrolled!(for n in 0..N => block[n] = m.halve(block[n]));
        span = add(m, span, block);
        if len == a.len() {
            return span;
        }
        (a, b) = (&a[len..], &b[len..]);
    }
}

#[inline(always)]
fn totals<M: Arithmetic, const N: usize>(m: M, sums: [M::Vector; N]) -> [M::Total; N] {
    if const { N == 1 } {
        return [m.total(sums[0]); N];
    }
    let four = m.totals([sums[0], sums[1], sums[N - 1], sums[N - 1]]);
    let mut totals = [M::Total::ZERO; N];
    unrolled!(for n in 0..N => totals[n] = four[n]);
    totals
}
