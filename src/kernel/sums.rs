//! Sums over a pair of vectors, with an error that does not grow with their length.
//!
//! A term passes through at most 40 roundings: 31 in its lane of half a block, 1 as the halves are
//! added, 5 as the 32 lanes are, 2 as the three blocks of a span are, and 1 as the `f64` sum of the
//! spans is narrowed. The order depends on the length alone, so back ends agree bit for bit.

use super::lanes::Arithmetic;
use super::real::{CompensatedSum, Real, convert};
pub use super::terms::*;
use super::value::{Kind, Value};

/// Steps in a block. A step adds one term to each logical lane.
const BLOCK_STEPS: usize = 60;
/// A shorter vector, of at most half a block, is summed whole: joining halves would cost more than
/// they save.
const SHORT: usize = 512;
/// Blocks that are added before their sum moves to `f64`.
const SPAN_BLOCKS: usize = 3;
/// The most vectors that one sum is spread over.
const MAX_REGISTERS: usize = 4;
/// Rows whose lanes are added up together.
const GROUP: usize = 4;
/// The most rows that [`batch_sums`] takes at once. The pipeline drains after each batch.
pub const BATCH: usize = 64;

/// `N` sums in logical lanes. Element `i` goes to lane `i % (REGISTERS * WIDTH)`.
type Spread<M, const N: usize> = [[<M as Arithmetic>::Vector; N]; MAX_REGISTERS];

#[inline(always)]
fn is_short<M: Arithmetic>(len: usize) -> bool {
    len < SHORT.min(block_len::<M>() / 2)
}

#[inline(always)]
fn block_len<M: Arithmetic>() -> usize {
    BLOCK_STEPS * M::REGISTERS * M::WIDTH
}

/// The first half of a block of `len` values, in whole steps.
#[inline(always)]
fn half_len<M: Arithmetic>(len: usize) -> usize {
    let step = M::REGISTERS * M::WIDTH;
    len / (2 * step) * step
}

/// The sums of `terms` over two slices of one length, if they are short.
///
/// Lanes that would only hold zeros are left out, which changes no sum.
#[inline(always)]
pub fn short_sums<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    a: &[A],
    b: &[B],
) -> Option<[M::Total; N]> {
    // The lengths are equal. Saying so this way needs no panic, and so no stack frame.
    let b = b.get(..a.len())?;
    let zeros = [[m.zero(); N]; MAX_REGISTERS];
    let sums = if a.len() >= M::REGISTERS * M::WIDTH {
        if !is_short::<M>(a.len()) {
            return None;
        }
        fold(m, M::REGISTERS, run(m, terms, M::REGISTERS, a, b, zeros))
    } else if a.len() <= M::WIDTH {
        terms.add(m, m.load_partial(a), m.load_partial(b), zeros[0])
    } else if a.len() <= 2 * M::WIDTH {
        fold(m, 2, run(m, terms, 2, a, b, zeros))
    } else {
        fold(m, M::REGISTERS, run(m, terms, M::REGISTERS, a, b, zeros))
    };
    Some(totals(m, sums))
}

/// The sums of `terms` over two slices of one length, if that is at most a block.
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
    Some(totals(m, block(m, terms, a, b)))
}

/// The sums of `terms` over two slices of any one length.
#[inline(always)]
pub fn sums<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    a: &[A],
    b: &[B],
) -> [M::Total; N] {
    let span_len = SPAN_BLOCKS * block_len::<M>();
    let mut whole = [CompensatedSum::default(); N];
    let mut start = 0;
    while start < a.len() {
        let end = a.len().min(start + span_len);
        let sums = totals(m, span(m, terms, &a[start..end], &b[start..end]));
        if a.len() <= span_len {
            return sums;
        }
        for n in 0..N {
            whole[n] = whole[n].plus(sums[n].into());
        }
        start = end;
    }
    // Only `f64` inputs need the compensation.
    whole.map(|sum| Real::from_f64(if A::KIND == Kind::F64 { sum.value() } else { sum.plain() }))
}

/// Writes the sums of `a` with each of the first [`BATCH`] `rows` to `out`, with the bits that they
/// have singly. Returns false if the rows are longer than a block.
///
/// Only the sums across lanes are shared. Rows and their halves are read one after another, which
/// the L2 cache serves at twice the rate of several streams, and the CPU overlaps them.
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
    let half = if is_short::<M>(a.len()) { 0 } else { half_len::<M>(a.len()) };
    let (zeros, count) = ([[m.zero(); N]; MAX_REGISTERS], rows.len().min(BATCH));
    let mut group = [[m.zero(); GROUP]; N];
    for r in 0..count {
        let (terms, b) = (terms_of_row(r), &rows[r][..a.len()]);
        let sums = if half == 0 {
            fold(m, M::REGISTERS, run(m, terms, M::REGISTERS, a, b, zeros))
        } else {
            let first = steps(m, terms, M::REGISTERS, &a[..half], &b[..half], zeros);
            join(m, first, run(m, terms, M::REGISTERS, &a[half..], &b[half..], zeros))
        };
        for n in 0..N {
            group[n][r % GROUP] = sums[n];
        }
        if r % GROUP == GROUP - 1 || r + 1 == count {
            for n in 0..N {
                let [a, b, c, d] = group[n];
                // A single sum adds its lanes in another order, as in `totals` below.
                out[n].as_chunks_mut().0[r / GROUP] = convert(match N {
                    1 => [m.total(a), m.total(b), m.total(c), m.total(d)],
                    _ => m.totals([a, b, c, d]),
                });
            }
        }
    }
    true
}

/// Adds up the blocks of a span.
#[inline(always)]
fn span<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    mut a: &[A],
    mut b: &[B],
) -> [M::Vector; N] {
    let mut span = [m.zero(); N];
    loop {
        let len = a.len().min(block_len::<M>());
        let block = block(m, terms, &a[..len], &b[..len]);
        for n in 0..N {
            span[n] = m.add(span[n], m.narrow(block[n]));
        }
        if len == a.len() {
            return span;
        }
        (a, b) = (&a[len..], &b[len..]);
    }
}

/// Sums the two halves of a block apart. Two multiply-adds start each cycle and each takes four,
/// so where one half has fewer than eight running sums, both halves go at once.
#[inline(always)]
fn block<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    a: &[A],
    b: &[B],
) -> [M::Vector; N] {
    let len = M::REGISTERS * M::WIDTH;
    let half = half_len::<M>(a.len());
    let ((a_first, mut a), (b_first, mut b)) = (a.split_at(half), b.split_at(half));
    let [mut first, mut second] = [[[m.zero(); N]; MAX_REGISTERS]; 2];
    if const { N * M::REGISTERS < 8 } {
        let steps = a_first.chunks_exact(len).zip(b_first.chunks_exact(len));
        let others = a[..half].chunks_exact(len).zip(b[..half].chunks_exact(len));
        // Memory serves one stream faster than two, so both halves are announced as one.
        let mut address = b_first.as_ptr();
        for ((a_first, b_first), (a, b)) in steps.zip(others) {
            terms.reading(address, 2 * len);
            address = address.wrapping_add(2 * len);
            first = step(m, terms, M::REGISTERS, a_first, b_first, first);
            second = step(m, terms, M::REGISTERS, a, b, second);
        }
        (a, b) = (&a[half..], &b[half..]);
    } else {
        first = steps(m, terms, M::REGISTERS, a_first, b_first, first);
    }
    join(m, first, run(m, terms, M::REGISTERS, a, b, second))
}

/// Adds the halves of a block, and then its registers.
#[inline(always)]
fn join<M: Arithmetic, const N: usize>(
    m: M,
    first: Spread<M, N>,
    mut second: Spread<M, N>,
) -> [M::Vector; N] {
    for r in 0..M::REGISTERS {
        second[r] = add(m, first[r], second[r]);
    }
    fold(m, M::REGISTERS, second)
}

/// Adds the whole steps of `a` and `b` to the first `registers` of `sums`.
#[inline(always)]
fn steps<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    registers: usize,
    a: &[A],
    b: &[B],
    mut sums: Spread<M, N>,
) -> Spread<M, N> {
    let len = registers * M::WIDTH;
    for (a, b) in a.chunks_exact(len).zip(b.chunks_exact(len)) {
        terms.reading(b.as_ptr(), len);
        sums = step(m, terms, registers, a, b, sums);
    }
    sums
}

/// Adds all of `a` and `b` to the first `registers` of `sums`.
#[inline(always)]
fn run<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    registers: usize,
    a: &[A],
    b: &[B],
    mut sums: Spread<M, N>,
) -> Spread<M, N> {
    let len = registers * M::WIDTH;
    let whole = a.len() / len * len;
    sums = steps(m, terms, registers, &a[..whole], &b[..whole], sums);
    let (a, b) = (&a[whole..], &b[whole..a.len()]);
    if !a.is_empty() {
        terms.reading(b.as_ptr(), len);
        let last = a.len() / M::WIDTH * M::WIDTH;
        // A compact type's partial load is long, and the loop only unrolls without it.
        let early = match size_of::<B>() {
            4.. => None,
            _ => Some((m.load_partial(&a[last..]), m.load_partial(&b[last..]))),
        };
        for r in 0..registers {
            let at = r * M::WIDTH;
            if a.len() >= at + M::WIDTH {
                sums[r] = terms.add(m, m.load(&a[at..]), m.load(&b[at..]), sums[r]);
            } else if a.len() > at {
                let (a, b) = match early {
                    Some(loaded) => loaded,
                    None => (m.load_partial(&a[at..]), m.load_partial(&b[at..])),
                };
                sums[r] = terms.add(m, a, b, sums[r]);
            }
        }
    }
    sums
}

#[inline(always)]
fn step<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    registers: usize,
    a: &[A],
    b: &[B],
    mut sums: Spread<M, N>,
) -> Spread<M, N> {
    for r in 0..registers {
        let at = r * M::WIDTH;
        sums[r] = terms.add(m, m.load(&a[at..]), m.load(&b[at..]), sums[r]);
    }
    sums
}

/// Adds the upper half of the first `registers` to the lower, until one is left.
#[inline(always)]
fn fold<M: Arithmetic, const N: usize>(
    m: M,
    registers: usize,
    mut sums: Spread<M, N>,
) -> [M::Vector; N] {
    for half in [2, 1] {
        if half < registers {
            for r in 0..half {
                sums[r] = add(m, sums[r], sums[r + half]);
            }
        }
    }
    sums[0]
}

#[inline(always)]
fn add<M: Arithmetic, const N: usize>(
    m: M,
    mut a: [M::Vector; N],
    b: [M::Vector; N],
) -> [M::Vector; N] {
    for n in 0..N {
        a[n] = m.add(a[n], b[n]);
    }
    a
}

#[inline(always)]
fn totals<M: Arithmetic, const N: usize>(m: M, sums: [M::Vector; N]) -> [M::Total; N] {
    let mut totals = [M::Total::ZERO; N];
    if N == 1 {
        totals[0] = m.total(sums[0]);
    } else {
        totals.copy_from_slice(&m.totals([sums[0], sums[1], sums[N - 1], sums[N - 1]])[..N]);
    }
    totals
}
