//! The measures that rows are scored by.

use std::fmt;
use std::str::FromStr;

use crate::Error;

/// What a search ranks rows by, or what a [`pairwise`](crate::pairwise) matrix holds. A metric displays
/// as the name of its pair function, and parses from it.
///
/// Similarities come highest first and take [`min_score`](crate::Search::min_score). Distances come
/// smallest first and take [`max_distance`](crate::Search::max_distance).
///
/// ```
/// use cosimd::Metric;
///
/// let metric: Metric = "squared_euclidean".parse()?;
/// assert!(metric.is_distance());
/// assert_eq!(Metric::default().to_string(), "cosine");
/// # Ok::<(), cosimd::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "serde", serde(rename_all = "snake_case"))]
#[non_exhaustive]
pub enum Metric {
    /// [`cosine`](crate::cosine), a similarity.
    #[default]
    Cosine,
    /// [`dot`](crate::dot), a similarity.
    Dot,
    /// [`squared_euclidean`](crate::squared_euclidean), a distance.
    SquaredEuclidean,
    /// The number of bits that differ, a distance between rows of packed bits.
    Hamming,
}

impl Metric {
    pub(crate) const ALL: [Self; 4] =
        [Self::Cosine, Self::Dot, Self::SquaredEuclidean, Self::Hamming];

    /// Whether a lower score is better.
    pub fn is_distance(self) -> bool {
        matches!(self, Self::SquaredEuclidean | Self::Hamming)
    }

    /// Converts between a score as the caller sees it and as a search ranks it, where higher is
    /// always better: a distance is negated, and 0 stays +0.
    #[inline]
    pub(crate) fn negate_if_distance(self, score: f32) -> f32 {
        if self.is_distance() { 0.0 - score } else { score }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Cosine => "cosine",
            Self::Dot => "dot",
            Self::SquaredEuclidean => "squared_euclidean",
            Self::Hamming => "hamming",
        }
    }
}

impl fmt::Display for Metric {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Metric {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let found = Self::ALL.into_iter().find(|metric| metric.name() == name);
        found.ok_or_else(|| Error::UnknownMetric { name: name.to_owned() })
    }
}
