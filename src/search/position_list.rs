//! A list of positions or row numbers, which takes little memory while they are consecutive.

use std::ops::{Range, RangeInclusive};

use crate::{Error, memory};

#[derive(Clone)]
pub enum PositionList {
    Consecutive(Range<usize>),
    Listed(Vec<usize>),
}

impl PositionList {
    /// A copy of ascending `positions`, of which there is at least one.
    pub fn of(positions: &[usize]) -> Result<Self, Error> {
        let span = positions[0]..positions[positions.len() - 1] + 1;
        if span.len() == positions.len() {
            return Ok(Self::Consecutive(span));
        }
        memory::copy(positions).map(Self::Listed)
    }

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

    /// The first number and the last.
    #[inline]
    pub fn span(&self) -> RangeInclusive<usize> {
        self.get(0)..=self.get(self.len() - 1)
    }

    /// How many of the numbers, which must ascend, are below `limit`.
    #[inline]
    pub fn count_below(&self, limit: usize) -> usize {
        match self {
            Self::Consecutive(range) => limit.saturating_sub(range.start).min(range.len()),
            Self::Listed(list) => list.partition_point(|&number| number < limit),
        }
    }

    /// Where `number` is among the numbers, which must ascend.
    #[inline]
    pub fn find(&self, number: usize) -> Option<usize> {
        let at = self.count_below(number);
        (at < self.len() && self.get(at) == number).then_some(at)
    }

    /// Fills `out` with the numbers.
    pub fn write(&self, out: &mut [usize]) {
        match self {
            Self::Consecutive(all) => {
                out.iter_mut().zip(all.clone()).for_each(|(out, at)| *out = at)
            }
            Self::Listed(list) => out.copy_from_slice(list),
        }
    }

    pub fn append(&mut self, more: Range<usize>) {
        match self {
            Self::Consecutive(range) if range.end == more.start => range.end = more.end,
            Self::Listed(list) => list.extend(more),
            _ => *self = Self::Listed(self.iter().chain(more).collect()),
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

impl FromIterator<usize> for PositionList {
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
