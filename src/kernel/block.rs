//! The sums over one block of a pair of vectors, still spread over the lanes of a register.

use super::lanes::Arithmetic;
use super::terms::Terms;
use super::value::Value;

/// Steps in a block. A step adds one term to each logical lane.
pub const BLOCK_STEPS: usize = 60;
/// The most vectors that one sum is spread over.
pub const MAX_REGISTERS: usize = 4;

/// `N` sums in logical lanes. Element `i` goes to lane `i % (REGISTERS * WIDTH)`.
pub type Spread<M, const N: usize> = [[<M as Arithmetic>::Vector; N]; MAX_REGISTERS];

/// Sums a block, if `halved` in two halves, with the first `head` values of each loaded apart.
///
/// Two multiply-adds start each cycle and each takes four, so where one half has fewer than eight
/// running sums, both halves go at once.
#[inline(always)]
pub fn block<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    (head, halved): (usize, bool),
    a: &[A],
    b: &[B],
) -> [M::Vector; N] {
    let len = M::REGISTERS * M::WIDTH;
    let half = if halved { half_len::<M>(a.len()) } else { 0 };
    let (mut first, a_first, b_first) = start(m, terms, head.min(half), &a[..half], &b[..half]);
    let (mut second, mut a, mut b) = start(m, terms, head, &a[half..], &b[half..]);
    let whole = a_first.len() / len * len;
    if const { N * M::REGISTERS < 8 } {
        let steps = a_first.chunks_exact(len).zip(b_first.chunks_exact(len));
        let others = a[..whole].chunks_exact(len).zip(b[..whole].chunks_exact(len));
        // Memory serves one stream faster than two, so both halves are announced as one.
        let mut address = b_first.as_ptr();
        for ((a_first, b_first), (a, b)) in steps.zip(others) {
            terms.reading(address, 2 * len);
            address = address.wrapping_add(2 * len);
            first = step(m, terms, M::REGISTERS, a_first, b_first, first);
            second = step(m, terms, M::REGISTERS, a, b, second);
        }
        (a, b) = (&a[whole..], &b[whole..]);
    } else {
        first = steps(m, terms, M::REGISTERS, a_first, b_first, first);
    }
    if head > 0 {
        first = last_step(m, terms, M::REGISTERS, &a_first[whole..], &b_first[whole..], first);
    }
    finish(m, head, join(m, first, run(m, terms, M::REGISTERS, a, b, second)))
}

/// [`block`], with its halves read in turn by one loop. The L2 cache serves such a stream half as
/// fast again as it does two.
#[inline(always)]
pub fn block_in_order<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    (head, halved): (usize, bool),
    a: &[A],
    b: &[B],
) -> [M::Vector; N] {
    let mut sums = [[m.zero(); N]; MAX_REGISTERS];
    let mut part = 0..if halved { half_len::<M>(a.len()) } else { a.len() };
    while !part.is_empty() {
        let (half, a_rest, b_rest) = start(m, terms, head, &a[part.clone()], &b[part.clone()]);
        sums = join(m, sums, run(m, terms, M::REGISTERS, a_rest, b_rest, half));
        // This ends at `a.len()`, but if the compiler knew that, it would give each half a loop.
        part = part.end..a.len().min(4 * part.end);
    }
    finish(m, head, sums)
}

/// The first half of a block of `len` values, in whole steps.
#[inline(always)]
fn half_len<M: Arithmetic>(len: usize) -> usize {
    let step = M::REGISTERS * M::WIDTH;
    len / (2 * step) * step
}

/// The sums of the first `head` values, and the rest of `a` and `b`.
///
/// The head goes to the last lanes. That rotates the lanes, but keeps the terms of each in order.
#[inline(always)]
fn start<'v, M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    head: usize,
    a: &'v [A],
    b: &'v [B],
) -> (Spread<M, N>, &'v [A], &'v [B]) {
    let mut sums = [[m.zero(); N]; MAX_REGISTERS];
    if head > 0 {
        sums[M::REGISTERS - 1] =
            terms.add(m, m.load_head(&a[..head]), m.load_head(&b[..head]), sums[0]);
    }
    (sums, &a[head..], &b[head..])
}

/// Adds up the registers, and undoes the rotation by a `head`.
#[inline(always)]
fn finish<M: Arithmetic, const N: usize>(m: M, head: usize, sums: Spread<M, N>) -> [M::Vector; N] {
    let mut sums = fold(m, M::REGISTERS, sums);
    if head > 0 {
        for n in 0..N {
            sums[n] = m.rotate(sums[n], head);
        }
    }
    sums
}

/// Adds the halves of a block.
#[inline(always)]
fn join<M: Arithmetic, const N: usize>(
    m: M,
    first: Spread<M, N>,
    mut second: Spread<M, N>,
) -> Spread<M, N> {
    for r in 0..M::REGISTERS {
        second[r] = add(m, first[r], second[r]);
    }
    second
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
pub fn run<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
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
    last_step(m, terms, registers, &a[whole..], &b[whole..a.len()], sums)
}

/// Adds fewer values than make a step.
#[inline(always)]
fn last_step<M: Arithmetic, F: Terms<M, N>, A: Value, B: Value, const N: usize>(
    m: M,
    terms: F,
    registers: usize,
    a: &[A],
    b: &[B],
    mut sums: Spread<M, N>,
) -> Spread<M, N> {
    let len = registers * M::WIDTH;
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
pub fn fold<M: Arithmetic, const N: usize>(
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
