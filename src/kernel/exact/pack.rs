//! Interleaves vectors in the order in which a tile reads them.

use super::{PANEL_QUERIES, PerQuery};
use crate::kernel::lanes::Lanes;

/// The values in a step, which adds one term to each logical lane of the pair function.
pub const fn step_len<L: Lanes>() -> usize {
    L::REGISTERS * L::WIDTH
}

/// The lines of a panel that one of so many logical `lanes` takes. Their number is odd, so that
/// the lanes do not compete for the same cache sets.
#[inline(always)]
pub fn lane_lines(dim: usize, lanes: usize) -> usize {
    dim.div_ceil(lanes) | 1
}

/// Writes one line of `panel` for each dimension of up to sixteen `vectors`, with all the steps of one
/// logical lane before those of the next. The last vector stands in for any that are missing.
#[inline(always)]
pub fn pack<L: Lanes>(lanes: L, vectors: &[&[f32]], panel: &mut [PerQuery]) {
    lanes.outline(
        vectors,
        panel,
        #[inline(always)]
        move |vectors, panel| {
            for first in (0..PANEL_QUERIES).step_by(L::WIDTH) {
                pack_from(lanes, vectors, first, panel);
            }
        },
    );
}

/// Packs `WIDTH` vectors from `first` on.
#[inline(always)]
fn pack_from<L: Lanes>(lanes: L, vectors: &[&[f32]], first: usize, panel: &mut [PerQuery]) {
    let (dim, steps) = (vectors[0].len(), panel.len() / step_len::<L>());
    let mut own = [vectors[0]; PANEL_QUERIES];
    for v in 0..L::WIDTH {
        own[v] = &vectors[(first + v).min(vectors.len() - 1)][..dim];
    }
    for at in (0..dim).step_by(L::WIDTH) {
        let mut square = [lanes.zero(); PANEL_QUERIES];
        for v in 0..L::WIDTH {
            square[v] = lanes.load_up_to(&own[v][..dim][at..]);
        }
        let square = transpose(lanes, square);
        let out = &mut panel[at % step_len::<L>() * steps + at / step_len::<L>()..];
        for lane in 0..L::WIDTH {
            lanes.store(square[lane], &mut out[lane * steps][first..]);
        }
    }
}

/// Transposes the first `WIDTH` vectors. Each round moves one bit from a value's row to its column.
#[inline(always)]
fn transpose<L: Lanes>(lanes: L, mut square: PerQuery<L::Vector>) -> PerQuery<L::Vector> {
    for _ in 0..L::WIDTH.ilog2() {
        let before = square;
        for v in 0..L::WIDTH / 2 {
            let (mut halves, mut mixed) = ([[0.0; 16]; 2], [0.0; 32]);
            lanes.store(before[v], &mut halves[0]);
            lanes.store(before[v + L::WIDTH / 2], &mut halves[1]);
            for at in 0..2 * L::WIDTH {
                mixed[at] = halves[at % 2][at / 2];
            }
            square[2 * v] = lanes.load(&mixed);
            square[2 * v + 1] = lanes.load(&mixed[L::WIDTH..]);
        }
    }
    square
}
