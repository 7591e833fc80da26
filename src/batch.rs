//! Scattered rows go to a kernel in batches, so that it can fetch ahead.

/// Calls `work(numbers, rows, scores)` on up to `N` numbered rows at a time, with a slot in
/// `scores` for each. It allocates nothing.
#[inline]
pub fn in_batches<'r, T: 'r, const N: usize>(
    numbered: impl Iterator<Item = (usize, &'r [T])>,
    mut work: impl FnMut(&[usize], &[&'r [T]], &mut [f32]),
) {
    let (mut numbers, mut rows, mut scores) = ([0; N], [&[][..]; N], [0.0; N]);
    let mut len = 0;
    for (number, row) in numbered {
        (numbers[len], rows[len]) = (number, row);
        len += 1;
        if len == N {
            work(&numbers, &rows, &mut scores);
            len = 0;
        }
    }
    if len > 0 {
        work(&numbers[..len], &rows[..len], &mut scores[..len]);
    }
}
