//! Turns rows into columns, four by four.

use wide::f32x4;

use crate::memory;

/// `to[j][i] = from[i][first + j]`, for each row `i` of `from` and each row `j` of `to`.
///
/// The rows of a large matrix compete for the same few cache sets, so both sides are touched in
/// whole cache lines, with a compact buffer between them.
pub fn transpose(from: &[impl AsRef<[f32]>], first: usize, to: &mut [&mut [f32]]) {
    const BAND: usize = 128;
    // The extra line keeps the buffer's own rows in different sets.
    let width = from.len().next_multiple_of(4) + 16;
    memory::with_scratch(BAND * width, |buffer| {
        for (to, start) in to.chunks_mut(BAND).zip((first..).step_by(BAND)) {
            for (rows, i) in from.chunks(4).zip((0..).step_by(4)) {
                let row = |n: usize| &rows[n.min(rows.len() - 1)].as_ref()[start..][..to.len()];
                write_columns([row(0), row(1), row(2), row(3)], &mut buffer[i..], width);
            }
            for (to, line) in to.iter_mut().zip(buffer.chunks(width)) {
                to[..from.len()].copy_from_slice(&line[..from.len()]);
            }
        }
    });
}

/// Writes four rows of one length as the first four columns of `out`, whose rows are `width` apart.
#[inline]
pub fn write_columns([a, b, c, d]: [&[f32]; 4], out: &mut [f32], width: usize) {
    let (a, b, c, d) = (a.as_chunks(), b.as_chunks(), c.as_chunks(), d.as_chunks());
    let mut at = 0;
    for (((&a, &b), &c), &d) in a.0.iter().zip(b.0).zip(c.0).zip(d.0) {
        for column in f32x4::transpose([a.into(), b.into(), c.into(), d.into()]) {
            out[at..at + 4].copy_from_slice(column.as_array());
            at += width;
        }
    }
    for k in 0..a.1.len() {
        out[at + k * width..][..4].copy_from_slice(&[a.1[k], b.1[k], c.1[k], d.1[k]]);
    }
}
