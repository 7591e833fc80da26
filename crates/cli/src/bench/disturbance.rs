//! Noticing that other work, or throttling, got in the way of a run.

use super::report::{Measurement, Report, Unit};
use crate::message;

/// A busy thread that had less of its time than this was sharing its core.
const LEAST_CPU_SHARE: f64 = 0.85;
/// On a quiet machine, even a virtual one, the repeats differ by far less.
const MOST_SPREAD: f64 = 0.25;
/// Integer kernels and the caches take a result past its peak, but not this far.
const MOST_SHARE_OF_PEAK: f64 = 1.5;
/// Threads that share a core are no faster than one, but they are not this much slower.
const LEAST_SPEED_UP: f64 = 0.8;

impl Measurement {
    fn is_starved(&self) -> bool {
        self.cpu_share.is_some_and(|share| share < LEAST_CPU_SHARE)
    }

    fn is_unsteady(&self) -> bool {
        self.spread > MOST_SPREAD
    }
}

impl Report {
    /// Whether a peak was measured well enough to compare other results with.
    pub fn is_trusted(&self, peak: &Measurement) -> bool {
        let exceeds_it = |result: &Measurement| {
            // Integer kernels can do several times the operations of the f32 peak.
            !result.key.name.ends_with("i8")
                && result.rate > MOST_SHARE_OF_PEAK * peak.rate
                && self.peak_for(result).is_some_and(|other| other.key == peak.key)
        };
        let one_thread = self.best_peak(peak.key.unit, 1).filter(|_| peak.key.threads > 1);
        !peak.is_starved()
            && !peak.is_unsteady()
            && one_thread.is_none_or(|one_thread| peak.rate >= LEAST_SPEED_UP * one_thread.rate)
            && !self.results.iter().any(exceeds_it)
    }

    /// The signs that the run was disturbed, if there are any.
    pub fn disturbance(&self) -> Option<String> {
        let count = |test: fn(&Measurement) -> bool| {
            self.results.iter().filter(|result| test(result)).count()
        };
        let (starved, unsteady) = (count(Measurement::is_starved), count(Measurement::is_unsteady));
        let lacks_peak = [1, self.settings.threads]
            .map(|threads| self.peak(Unit::Flops, threads))
            .contains(&None);
        let signs = [
            (starved > 0)
                .then(|| format!("{} had to share a core", message::count(starved, "result"))),
            (unsteady * 10 > self.results.len())
                .then(|| format!("{unsteady} results spread by over {:.0}%", 100.0 * MOST_SPREAD)),
            lacks_peak.then(|| "a peak could not be measured".to_owned()),
        ];
        let signs: Vec<_> = signs.into_iter().flatten().collect();
        (!signs.is_empty()).then(|| signs.join("; "))
    }
}
