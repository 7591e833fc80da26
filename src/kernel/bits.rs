//! Vectors of packed bits.

use core::ops::AddAssign;

use super::lanes::BitLanes;
use super::value::short_read;
use crate::Rows;

/// Rows that pass over a panel of queries together.
const TILE_ROWS: usize = 8;
/// The most rows in a call of [`panel_distances`]: one for each bit of its result.
pub const ROWS_PER_CALL: usize = 64;

/// The number of bits that differ.
#[inline(always)]
pub fn hamming<L: BitLanes>(lanes: L, a: &[u8], b: &[u8]) -> u64 {
    let [different] = counts(
        lanes,
        a,
        b,
        #[inline(always)]
        |a, b| [lanes.xor(a, b)],
    );
    different
}

/// The bits that differ, as a share of those that are set in either vector.
#[inline(always)]
pub fn jaccard<L: BitLanes>(lanes: L, a: &[u8], b: &[u8]) -> f64 {
    let [different, either]: [f64; 2] = counts(
        lanes,
        a,
        b,
        #[inline(always)]
        |a, b| [lanes.xor(a, b), lanes.or(a, b)],
    );
    if either == 0.0 { 0.0 } else { different / either }
}

#[inline(always)]
pub fn hammings<L: BitLanes>(lanes: L, query: &[u8], rows: &[&[u8]], out: &mut [u64]) {
    for (out, row) in out.iter_mut().zip(rows) {
        *out = hamming(lanes, query, row);
    }
}

#[inline(always)]
pub fn jaccards<L: BitLanes>(lanes: L, query: &[u8], rows: &[&[u8]], out: &mut [f64]) {
    for (out, row) in out.iter_mut().zip(rows) {
        *out = jaccard(lanes, query, row);
    }
}

/// The number of set bits in each of the vectors that `combine` makes of `a` and `b`.
#[inline(always)]
fn counts<L: BitLanes, S: Copy + From<u32> + AddAssign, const N: usize>(
    lanes: L,
    a: &[u8],
    b: &[u8],
    combine: impl Fn(L::Words, L::Words) -> [L::Words; N] + Copy,
) -> [S; N] {
    let part_len = L::STEPS * 4 * L::WIDTH;
    if a.len() <= part_len {
        return part_counts(lanes, a, b, combine).map(S::from);
    }
    let mut totals = [S::from(0); N];
    for (a, b) in a.chunks(part_len).zip(b.chunks(part_len)) {
        let counts = part_counts(lanes, a, b, combine);
        for n in 0..N {
            totals[n] += S::from(counts[n]);
        }
    }
    totals
}

/// [`counts`] for at most [`BitLanes::STEPS`] registers.
#[inline(always)]
fn part_counts<L: BitLanes, const N: usize>(
    lanes: L,
    a: &[u8],
    b: &[u8],
    combine: impl Fn(L::Words, L::Words) -> [L::Words; N],
) -> [u32; N] {
    // The lengths are equal. Saying so this way needs no panic, and so no stack frame.
    let Some(b) = b.get(..a.len()) else { return [0; N] };
    let width = 4 * L::WIDTH;
    let last = a.len().saturating_sub(1) / width * width;
    let mut sums = [lanes.splat(0); N];
    add_counts(
        lanes,
        &mut sums,
        combine(lanes.load_partial(&a[last..]), lanes.load_partial(&b[last..])),
    );
    for (a, b) in a[..last].chunks_exact(width).zip(b.chunks_exact(width)) {
        add_counts(lanes, &mut sums, combine(lanes.load(a), lanes.load(b)));
    }
    match N {
        1 => [lanes.total(sums[0]); N],
        _ => {
            let totals = lanes.totals([sums[0], sums[N - 1]]);
            core::array::from_fn(|n| totals[n])
        }
    }
}

#[inline(always)]
fn add_counts<L: BitLanes, const N: usize>(
    lanes: L,
    sums: &mut [L::Words; N],
    bits: [L::Words; N],
) {
    for n in 0..N {
        sums[n] = lanes.add(sums[n], lanes.count(bits[n]));
    }
}

/// The number of the first of `rows` whose Hamming distance from `query` is below `limit`, and that
/// distance. The rows are as long as the query.
#[inline(always)]
pub fn first_nearer<L: BitLanes>(
    lanes: L,
    query: &[u8],
    rows: Rows<u8>,
    limit: u64,
) -> Option<(usize, u64)> {
    // For short rows, adding up the lanes would take longer than counting in 64-bit words.
    match query.len() {
        8 => first_nearer_in_words::<1>(query, rows, limit),
        9..=16 => first_nearer_in_words::<2>(query, rows, limit),
        17..=24 => first_nearer_in_words::<3>(query, rows, limit),
        25..=32 => first_nearer_in_words::<4>(query, rows, limit),
        _ => {
            for number in 0..rows.len() {
                prefetch_ahead(lanes, rows.row(number));
                let distance = hamming(lanes, query, rows.row(number));
                if distance < limit {
                    return Some((number, distance));
                }
            }
            None
        }
    }
}

/// [`first_nearer`] for rows of at least 8 bytes that end in word `N`. The last word is read from
/// the row's end, and the bytes that it shares with the word before are masked.
#[inline(always)]
fn first_nearer_in_words<const N: usize>(
    query: &[u8],
    rows: Rows<u8>,
    limit: u64,
) -> Option<(usize, u64)> {
    let len = rows.dim();
    assert!(len >= 8 && len > 8 * (N - 1) && len <= 8 * N);
    let words = |bytes: &[u8]| -> [u64; N] {
        let mut words = [0; N];
        for n in 0..N {
            let start = if n + 1 < N { 8 * n } else { len - 8 };
            words[n] = u64::from_le(bytemuck::pod_read_unaligned(&bytes[start..start + 8]));
        }
        words
    };
    let (query, mut masks) = (words(query), [u64::MAX; N]);
    masks[N - 1] <<= 8 * (8 * N - len);
    for number in 0..rows.len() {
        let (row, mut distance) = (words(rows.row(number)), 0);
        for n in 0..N {
            distance += u64::from(((row[n] ^ query[n]) & masks[n]).count_ones());
        }
        if distance < limit {
            return Some((number, distance));
        }
    }
    None
}

/// Fetches the rows that lie some way after `row`, since the hardware alone falls behind.
#[inline(always)]
fn prefetch_ahead<L: BitLanes>(lanes: L, row: &[u8]) {
    const DISTANCE: usize = 4096;
    let mut offset = 0;
    while offset < row.len() {
        lanes.prefetch_bytes(row.as_ptr().wrapping_add(DISTANCE + offset));
        offset += 64;
    }
}

/// The queries in a panel.
#[inline(always)]
pub fn panel_width<L: BitLanes>(_: L) -> usize {
    L::WIDTH
}

/// Word `number` of a vector, which is padded with zeros.
#[inline(always)]
pub fn word(bytes: &[u8], number: usize) -> u32 {
    bytemuck::cast::<_, [u32; 4]>(short_read(&bytes[4 * number..bytes.len().min(4 * number + 4)]))
        [0]
}

/// Sets bit `j` of the result if `rows[j]` is nearer to any query of `panel` than that query's limit,
/// and then writes its Hamming distance from each query `i` to `out[j * width + i]`.
///
/// A panel holds [`panel_width`] queries, one [`word`] of all of them at a time. Each lane so serves
/// one query: nothing is summed across lanes, and the rows are read where they lie.
#[inline(always)]
pub fn panel_distances<L: BitLanes>(
    lanes: L,
    panel: &[u32],
    limits: &[u32],
    rows: &[&[u8]],
    out: &mut [u32],
) -> u64 {
    let limits = lanes.load(bytemuck::cast_slice(limits));
    let mut near = 0;
    for (group, first) in rows.chunks(TILE_ROWS).zip((0..ROWS_PER_CALL).step_by(TILE_ROWS)) {
        let rows = core::array::from_fn(|r| group[r.min(group.len() - 1)]);
        let distances = tile(lanes, bytemuck::cast_slice(panel), rows);
        for r in 0..TILE_ROWS {
            if lanes.any_below(distances[r], limits) && r < group.len() {
                near |= 1 << (first + r);
                lanes.store(distances[r], &mut out[(first + r) * L::WIDTH..]);
            }
        }
    }
    near
}

#[inline(always)]
fn tile<L: BitLanes>(lanes: L, panel: &[u8], rows: [&[u8]; TILE_ROWS]) -> [L::Words; TILE_ROWS] {
    let (width, words) = (4 * L::WIDTH, rows[0].len() / 4);
    let mut distances = [lanes.splat(0); TILE_ROWS];
    let mut start = 0;
    while start < words {
        let len = L::STEPS.min(words - start);
        let mut parts: [&[[u8; 4]]; TILE_ROWS] = [&[]; TILE_ROWS];
        for r in 0..TILE_ROWS {
            parts[r] = &rows[r].as_chunks().0[start..][..len];
        }
        let mut sums = [lanes.splat(0); TILE_ROWS];
        for (k, queries) in (0..len).zip(panel[start * width..].chunks_exact(width)) {
            let queries = lanes.load(queries);
            for r in 0..TILE_ROWS {
                let bits = lanes.xor(queries, lanes.splat(u32::from_ne_bytes(parts[r][k])));
                sums[r] = lanes.add(sums[r], lanes.count(bits));
            }
        }
        for r in 0..TILE_ROWS {
            distances[r] = lanes.add(distances[r], lanes.lane_totals(sums[r]));
        }
        start += len;
    }
    if !rows[0].len().is_multiple_of(4) {
        let queries = lanes.load(&panel[words * width..]);
        let last_words = rows.map(|row| word(row, words));
        for r in 0..TILE_ROWS {
            let counts = lanes.count(lanes.xor(queries, lanes.splat(last_words[r])));
            distances[r] = lanes.add(distances[r], lanes.lane_totals(counts));
        }
    }
    distances
}
