//! A short list of numbers, which takes no memory while they are consecutive.

use std::ops::Range;

#[derive(Clone)]
pub enum Numbers {
    Consecutive(Range<usize>),
    Listed(Vec<usize>),
}

impl Numbers {
    #[inline]
    pub fn len(&self) -> usize {
        match self {
            Self::Consecutive(range) => range.len(),
            Self::Listed(list) => list.len(),
        }
    }

    #[inline]
    pub fn get(&self, at: usize) -> usize {
        match self {
            Self::Consecutive(range) => range.start + at,
            Self::Listed(list) => list[at],
        }
    }

    pub fn iter(&self) -> impl Iterator<Item = usize> {
        (0..self.len()).map(|at| self.get(at))
    }

    /// How many of the numbers, which must ascend, are below `limit`.
    #[inline]
    pub fn count_below(&self, limit: usize) -> usize {
        match self {
            Self::Consecutive(range) => limit.saturating_sub(range.start).min(range.len()),
            Self::Listed(list) => list.partition_point(|&number| number < limit),
        }
    }

    pub fn append(&mut self, more: Range<usize>) {
        match self {
            Self::Consecutive(range) if range.end == more.start => range.end = more.end,
            Self::Consecutive(_) => *self = self.iter().chain(more).collect(),
            Self::Listed(list) => list.extend(more),
        }
    }

    pub fn set(&mut self, at: usize, number: usize) {
        let mut list = Vec::from_iter(self.iter());
        list[at] = number;
        *self = Self::Listed(list);
    }

    /// The bytes that it holds on the heap.
    pub fn memory(&self) -> usize {
        match self {
            Self::Consecutive(_) => 0,
            Self::Listed(list) => list.capacity() * size_of::<usize>(),
        }
    }
}

impl FromIterator<usize> for Numbers {
    fn from_iter<I: IntoIterator<Item = usize>>(numbers: I) -> Self {
        let mut list = Vec::from_iter(numbers);
        if list.is_sorted_by(|&a, &b| a + 1 == b) {
            let first = list.first().copied().unwrap_or(0);
            return Self::Consecutive(first..first + list.len());
        }
        list.shrink_to_fit();
        Self::Listed(list)
    }
}
