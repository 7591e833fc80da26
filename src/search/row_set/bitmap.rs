//! A set of positions as words of 64 bits. Where the positions lie far apart, empty words are left out.

use std::hint::select_unpredictable as select;
use std::ops::Range;
use std::sync::OnceLock;

use crate::kernel::codes::set_bits;

const BITS: usize = u64::BITS as usize;

/// With at most this many words for each position, the empty ones are stored too, so that a word is
/// found without a search. Filters need that: they ask about every row of an index.
const MOST_WORDS_PER_POSITION: usize = 2;

/// Looking up a word costs about as much as merging this many.
const LOOKUP_COST: usize = 16;

/// The positions from `number * BITS` on.
#[derive(Clone, Copy)]
struct Word {
    number: usize,
    bits: u64,
}

#[derive(Default)]
pub struct Bitmap {
    /// Their numbers ascend.
    words: Vec<Word>,
    len: usize,
    /// The positions, once they have been asked for.
    list: OnceLock<Vec<usize>>,
}

impl Bitmap {
    /// The positions may come in any order, and may repeat.
    pub fn new(mut positions: Vec<usize>) -> Self {
        positions.sort_unstable();
        let word = |run: &[usize]| Word {
            number: run[0] / BITS,
            bits: run.iter().fold(0, |bits, position| bits | 1 << (position % BITS)),
        };
        Self::of_words(positions.chunk_by(|a, b| a / BITS == b / BITS).map(word).collect())
    }

    /// None of `words` is empty.
    fn of_words(mut words: Vec<Word>) -> Self {
        let len = words.iter().map(|word| word.bits.count_ones() as usize).sum();
        if let Some((first, last)) = span_to_fill(&words, len) {
            let mut all = Vec::from_iter(empty_words(first..last + 1));
            words.iter().for_each(|word| all[word.number - first] = *word);
            words = all;
        }
        words.shrink_to(2 * words.len());
        Self { words, len, list: OnceLock::new() }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    #[inline]
    pub fn contains(&self, position: usize) -> bool {
        self.bits(position / BITS) >> (position % BITS) & 1 == 1
    }

    /// The bits of the word of that `number`.
    #[inline]
    fn bits(&self, number: usize) -> u64 {
        let word = match &self.words[..] {
            // No word is left out. This is the same for each position, so a loop tests it once.
            [first, .., last] if last.number - first.number < self.words.len() => {
                self.words.get(number.wrapping_sub(first.number))
            }
            words => self.find(number).ok().map(|at| &words[at]),
        };
        word.map_or(0, |word| word.bits)
    }

    pub fn last(&self) -> Option<usize> {
        let word = self.words.iter().rfind(|word| word.bits != 0)?;
        Some(word.number * BITS + word.bits.ilog2() as usize)
    }

    pub fn as_slice(&self) -> &[usize] {
        if let Some(list) = self.list.get() {
            return list;
        }
        // It is listed outside the lock, so that neither a search nor a forked child waits for another thread.
        let mut list = Vec::with_capacity(self.len);
        for &Word { number, bits } in &self.words {
            set_bits(bits).for_each(|bit| list.push(number * BITS + bit));
        }
        self.list.get_or_init(|| list)
    }

    /// Adds a `position` that the set lacks, or removes one that it holds.
    pub fn toggle(&mut self, position: usize) {
        let (number, bit) = (position / BITS, 1 << (position % BITS));
        // Twice as many words are tolerated here as in a new set, so that few changes rebuild it.
        if let [first, .., last] | [first @ last] = self.words[..]
            && last.number - first.number < self.words.len()
            && last.number.max(number) - first.number.min(number)
                < 2 * MOST_WORDS_PER_POSITION * self.len
        {
            self.words.extend(empty_words(last.number + 1..number + 1));
            self.words.splice(..0, empty_words(number..first.number));
        }
        let at = self.find(number).unwrap_or_else(|at| {
            self.words.insert(at, Word { number, bits: 0 });
            at
        });
        self.words[at].bits ^= bit;
        self.len = if self.words[at].bits & bit == 0 { self.len - 1 } else { self.len + 1 };
        self.list.take();
        let is_wasteful = self.words.len() > 2 * MOST_WORDS_PER_POSITION * self.len;
        if is_wasteful || span_to_fill(&self.words, self.len).is_some() {
            *self =
                Self::of_words(self.words.iter().copied().filter(|word| word.bits != 0).collect());
        }
    }

    /// Merges the words of two sets. `combine` must give 0 for two zeros.
    pub fn merge(&self, other: &Self, combine: impl Fn(u64, u64) -> u64) -> Self {
        // If only this set's words can be in the result, and they are few, look each up in the other.
        if combine(0, u64::MAX) == 0 && LOOKUP_COST * self.words.len() < other.words.len() {
            let combined =
                |&Word { number, bits }| Word { number, bits: combine(bits, other.bits(number)) };
            return Self::of_words(
                self.words.iter().map(combined).filter(|word| word.bits != 0).collect(),
            );
        }
        let (mut left, mut right) = (&self.words[..], &other.words[..]);
        let mut words = Vec::with_capacity(left.len() + right.len());
        // Neither this nor the loop branches on the words, since scattered positions defy prediction.
        let mut push = |number, bits| {
            words.push(Word { number, bits });
            words.truncate(words.len() - usize::from(bits == 0));
        };
        while let ([a, ..], [b, ..]) = (left, right) {
            let (has_a, has_b) = (a.number <= b.number, b.number <= a.number);
            let (x, y) = (select(has_a, a.bits, 0), select(has_b, b.bits, 0));
            push(a.number.min(b.number), combine(x, y));
            (left, right) = (&left[usize::from(has_a)..], &right[usize::from(has_b)..]);
        }
        left.iter().for_each(|word| push(word.number, combine(word.bits, 0)));
        right.iter().for_each(|word| push(word.number, combine(0, word.bits)));
        Self::of_words(words)
    }

    /// Where the word of that `number` is, or where it belongs.
    fn find(&self, number: usize) -> Result<usize, usize> {
        self.words.binary_search_by_key(&number, |word| word.number)
    }
}

/// The numbers of the first and the last word, if some between them are left out and should not be.
fn span_to_fill(words: &[Word], len: usize) -> Option<(usize, usize)> {
    let (first, last) = (words.first()?.number, words.last()?.number);
    (words.len()..MOST_WORDS_PER_POSITION * len).contains(&(last - first)).then_some((first, last))
}

fn empty_words(numbers: Range<usize>) -> impl Iterator<Item = Word> {
    numbers.map(|number| Word { number, bits: 0 })
}

/// A clone is made in order to change it, so it has no use for the list.
impl Clone for Bitmap {
    fn clone(&self) -> Self {
        Self { words: self.words.clone(), len: self.len, list: OnceLock::new() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A rebuild shows as a move of the words to other memory.
    #[test]
    fn inserts_at_any_stride_and_in_either_order_seldom_rebuild_the_set() {
        for (stride, descends) in
            [63, 100, 127, 128, 129, 255, 256, 257].map(|s| [(s, false), (s, true)]).concat()
        {
            let (mut set, mut moves) = (Bitmap::default(), 0);
            for n in 0..2000 {
                let before = set.words.as_ptr();
                set.toggle(stride * if descends { 2000 - n } else { n });
                moves += usize::from(set.words.as_ptr() != before);
            }
            assert!(set.len() == 2000 && moves < 40, "{moves} moves at a stride of {stride}");
        }
    }
}
