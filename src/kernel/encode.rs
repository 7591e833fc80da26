//! Turns a unit vector into 8-bit codes, and measures what that loses. `docs/exactness.md` has the
//! proof that rests on this.
//!
//! The vector is cut into four quarters, and word `j` holds the code of element `j` of each. So
//! the codes that share a word lie in the same lane of four vectors, and nothing is shuffled.

use super::byte_lanes::ByteLanes;
use super::sums::{Dot, sums};

/// Words in a block. Each 16-bit half of a word has its own sum over a block, of 64 products.
pub const BLOCK_WORDS: usize = 32;
/// The norm of those 64 codes before rounding. Rounding adds at most √64 / 2 = 4, and 181² < 2¹⁵.
const HALF_NORM: f32 = 176.9;
/// |a| + |b| for the two codes in a half, before rounding. Rounding adds at most 1, and two codes
/// below 128 in all, times bytes up to 255, stay below 2¹⁵.
const PAIR_SUM: f32 = 126.4;
/// A code before rounding, where sums have 32 bits and so need neither of those limits.
const LARGEST_CODE: f32 = 127.0;
/// The least step, which keeps every product of steps far from underflow.
const LEAST_STEP: f32 = 1e-9;
/// Adding this rounds a small number to an integer, and leaves that in the lowest bits.
const ROUNDER: f32 = (3 << 22) as f32;
/// Covers the relative rounding error of the norms below.
const MARGIN: f32 = 1.001;

/// A unit vector u = μ + v, where μ is the centre and v ≈ `step` × codes.
#[derive(Clone, Copy, Default)]
pub struct Summary {
    /// The worth of one unit of code.
    pub step: f32,
    /// μ·u − μ·μ / 2, so that q·x = offset(q) + offset(x) + v(q)·v(x).
    pub offset: f32,
    /// At least ‖v − step × codes‖.
    pub error: f32,
    /// At least ‖v‖ and ‖step × codes‖.
    pub reach: f32,
    /// At least the norm of v outside the [`lead_words`].
    pub rest: f32,
}

/// The words that are compared first when the bar is high: three eighths of them.
#[inline(always)]
pub fn lead_words(words: usize) -> usize {
    words * 3 / 8
}

/// A block in a record: its words, and then for a query the words that running sums start from
/// here, in a pass over all words and over the lead words.
pub type Block = [u32; BLOCK_WORDS + 2];

/// The 32-bit places in a record, which is a vector's blocks.
#[inline(always)]
pub fn record_len(words: usize) -> usize {
    words.div_ceil(BLOCK_WORDS) * (BLOCK_WORDS + 2)
}

/// Writes the signed codes of `unit - centre` to `record`, and if `query`, its starting words.
///
/// `unit` and `centre` are padded with zeros to a multiple of four; `half_square` is μ·μ / 2.
#[inline(always)]
pub fn encode<L: ByteLanes>(
    lanes: L,
    unit: &[f32],
    centre: &[f32],
    half_square: f32,
    query: bool,
    record: &mut [u32],
) -> Summary {
    let words = unit.len() / 4;
    let centred = Centred { unit: quarters(unit, words), centre: quarters(centre, words) };
    let (step, squares) = choose_step(lanes, centred, words);

    let (scale, rounder) = (lanes.splat(1.0 / step), lanes.splat(ROUNDER));
    let blocks: &mut [Block] = record.as_chunks_mut().0;
    let mut errors = [lanes.zero(); 4];
    let mut at = 0;
    while at < words {
        let mut values = centred.load(lanes, at);
        for n in 0..4 {
            let scaled = lanes.mul(values[n], scale);
            values[n] = lanes.add(scaled, rounder);
            let error = lanes.sub(scaled, lanes.sub(values[n], rounder));
            errors[n] = lanes.mul_add(error, error, errors[n]);
        }
        lanes.store_low_bytes(values, &mut blocks[at / BLOCK_WORDS][at % BLOCK_WORDS..]);
        at += L::WIDTH;
    }
    if query {
        write_starts(lanes, blocks, words);
    }

    let errors = lanes.add(lanes.add(errors[0], errors[1]), lanes.add(errors[2], errors[3]));
    let error = step * f32::sqrt(lanes.total(errors)) * MARGIN;
    Summary {
        step,
        offset: sums(lanes, Dot, unit, centre)[0] - half_square,
        error,
        reach: f32::sqrt(squares) * MARGIN + error,
        rest: f32::sqrt(rest_squares(lanes, centred, words)) * MARGIN,
    }
}

/// The finest step that keeps the codes within their limits, and ‖v‖².
#[inline(always)]
fn choose_step<L: ByteLanes>(lanes: L, centred: Centred, words: usize) -> (f32, f32) {
    let (mut squares, mut largest_half, mut largest_pairs) = (0.0, 0.0f32, lanes.zero());
    let mut at = 0;
    while at < words {
        let end = words.min(at + BLOCK_WORDS);
        let mut sums = [lanes.zero(); 4];
        while at < end {
            let values = centred.load(lanes, at);
            for n in 0..4 {
                sums[n] = lanes.mul_add(values[n], values[n], sums[n]);
            }
            for half in [0, 2] {
                let (a, b) = (lanes.abs(values[half]), lanes.abs(values[half + 1]));
                let pair = if L::SHORT_SUMS { lanes.add(a, b) } else { lanes.max(a, b) };
                largest_pairs = lanes.max(largest_pairs, pair);
            }
            at += L::WIDTH;
        }
        let [a, b, c, d] = lanes.totals(sums);
        largest_half = largest_half.max(a + b).max(c + d);
        squares += (a + b) + (c + d);
    }
    let mut pairs = [0.0; 16];
    lanes.store(largest_pairs, &mut pairs);
    // Numbers that are not negative are in the order of their bits, which vectorises.
    let largest_pair = f32::from_bits(pairs.iter().fold(0, |most, pair| most.max(pair.to_bits())));
    let step = if L::SHORT_SUMS {
        (f32::sqrt(largest_half) / HALF_NORM).max(largest_pair / PAIR_SUM)
    } else {
        largest_pair / LARGEST_CODE
    };
    (step.max(LEAST_STEP), squares)
}

#[inline(always)]
fn rest_squares<L: ByteLanes>(lanes: L, centred: Centred, words: usize) -> f32 {
    let mut sums = [lanes.zero(); 4];
    let mut at = lead_words(words);
    while at < words {
        let values = centred.load(lanes, at);
        for n in 0..4 {
            sums[n] = lanes.mul_add(values[n], values[n], sums[n]);
        }
        at += L::WIDTH;
    }
    lanes.total(lanes.add(lanes.add(sums[0], sums[1]), lanes.add(sums[2], sums[3])))
}

#[inline(always)]
fn write_starts<L: ByteLanes>(lanes: L, blocks: &mut [Block], words: usize) {
    for (pass, len) in [words, lead_words(words)].into_iter().enumerate() {
        let mut later = [0; 2];
        for (number, block) in blocks.iter_mut().enumerate().rev() {
            let [low, high] =
                code_sums(&block[..len.saturating_sub(number * BLOCK_WORDS).min(BLOCK_WORDS)]);
            later = if L::SHORT_SUMS { [low, high] } else { [later[0] + low, later[1] + high] };
            block[BLOCK_WORDS + pass] = lanes.start(later);
        }
    }
}

/// The sum of the codes in the low halves of `words`, which are at most a block, and in the high.
#[inline(always)]
fn code_sums(words: &[u32]) -> [i32; 2] {
    // With 128 added, the codes of both halves are summed at once and never carry between them.
    let biased = words.iter().fold(0u32, |sum, word| {
        let word = word ^ 0x8080_8080;
        sum.wrapping_add(word & 0x00ff_00ff).wrapping_add((word >> 8) & 0x00ff_00ff)
    });
    [biased & 0xffff, biased >> 16].map(|sum| sum as i32 - 256 * words.len() as i32)
}

#[derive(Clone, Copy)]
struct Centred<'a> {
    unit: [&'a [f32]; 4],
    centre: [&'a [f32]; 4],
}

impl Centred<'_> {
    /// v, for the words from `at` on.
    #[inline(always)]
    fn load<L: ByteLanes>(self, lanes: L, at: usize) -> [L::Vector; 4] {
        let mut values = [lanes.zero(); 4];
        if self.unit[0][at..].len() >= L::WIDTH {
            for n in 0..4 {
                values[n] =
                    lanes.sub(lanes.load(&self.unit[n][at..]), lanes.load(&self.centre[n][at..]));
            }
        } else {
            for n in 0..4 {
                let (unit, centre) = (&self.unit[n][at..], &self.centre[n][at..]);
                values[n] = lanes.sub(lanes.load_partial(unit), lanes.load_partial(centre));
            }
        }
        values
    }
}

#[inline(always)]
fn quarters(values: &[f32], words: usize) -> [&[f32]; 4] {
    let quarter = |n: usize| &values[n * words..][..words];
    [quarter(0), quarter(1), quarter(2), quarter(3)]
}
