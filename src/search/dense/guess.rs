//! A head start for searches with a large k.
//!
//! A bar that rises from nothing admits several times k rows that are beaten later. So a sample of
//! the segments goes first, and sets a bar that a little over k of all the rows should reach. That
//! is only a guess, but it is checked: a query with too few hits above it is searched again.

use crate::Hit;

/// The sample is one segment in this many.
const EVERY: usize = 8;

/// The order of a pass, and the part of it that guesses.
pub struct Guess {
    /// The sample, and then the other segments.
    pub order: Vec<usize>,
    /// The segments in the sample.
    pub sample: usize,
    /// The rank, within the sample, of the row that sets the bar.
    pub rank: usize,
}

impl Guess {
    /// A guess for each query's best `k` of `rows` rows in `segments`, if that would pay.
    pub fn new(queries: usize, k: usize, rows: usize, segments: &[usize]) -> Option<Self> {
        // Few queries wait for memory either way, and a second pass would double their latency.
        if queries < 16 || k < 16 || k > rows / 4 || segments.len() < 2 * EVERY {
            return None;
        }
        let in_sample = |place: usize| place % EVERY == EVERY / 2;
        let part = |sample| (0..segments.len()).filter(move |&place| in_sample(place) == sample);
        let sample = part(true).count();
        // The hits that the sample should hold, and two standard deviations more.
        let expected = k as f64 * sample as f64 / segments.len() as f64;
        Some(Self {
            order: part(true).chain(part(false)).map(|place| segments[place]).collect(),
            sample,
            rank: (expected + 2.0 * expected.sqrt()).ceil() as usize,
        })
    }
}

/// Whether `hits` are the true best `k`, though rows under `guessed` may have been passed over.
pub fn held(guessed: f32, hits: &[Hit], k: usize) -> bool {
    guessed == f32::NEG_INFINITY || hits.get(k - 1).is_some_and(|last| last.score >= guessed)
}
