//! The result of a run, as it is saved.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::machine::Machine;

/// Changes with the layout of the JSON.
const VERSION: u32 = 1;
/// Changes with anything in `data`, `plan`, `kernels` or `searches` that can move a figure.
const WORKLOADS: u32 = 1;

/// The `backend` of a result of the plain formula in a plain loop.
pub const NAIVE: &str = "naive";
/// The `backend` of a result of a loop that only fetches memory.
pub const READ: &str = "read";

#[derive(Serialize, Deserialize)]
pub struct Report {
    pub version: u32,
    pub workloads: u32,
    pub machine: Machine,
    pub settings: Settings,
    pub results: Vec<Measurement>,
    /// Whether other work got in the way. Reports of cosimd 0.1.0 do not say.
    #[serde(default)]
    pub disturbed: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Settings {
    pub dim: usize,
    pub rows: usize,
    pub threads: usize,
    pub duration: f64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Section {
    Peak,
    Kernel,
    WorkingSet,
    Search,
    Scaling,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Unit {
    #[serde(rename = "GFLOP/s")]
    Flops,
    #[serde(rename = "GB/s")]
    Bytes,
    #[serde(rename = "queries/s")]
    Queries,
    #[serde(rename = "rows/s")]
    Rows,
}

/// What was measured. No two results of a run have the same.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Key {
    pub section: Section,
    pub name: String,
    pub backend: String,
    pub threads: usize,
    pub unit: Unit,
}

#[derive(Serialize, Deserialize)]
pub struct Measurement {
    #[serde(flatten)]
    pub key: Key,
    /// The median of `samples`.
    pub rate: f64,
    /// The range of `samples` without the outer quarters, over `rate`.
    pub spread: f64,
    pub share_of_peak: Option<f64>,
    /// The share of the time for which the system ran the workload's threads.
    pub cpu_share: Option<f64>,
    /// The median time for one pair, query or call.
    pub seconds: f64,
    pub p99_seconds: Option<f64>,
    /// The rate in each repeat.
    pub samples: Vec<f64>,
}

impl Measurement {
    /// The rates between which the middle half of the repeats lie.
    pub fn quartiles(&self) -> [f64; 2] {
        [0.25, 0.75].map(|share| quantile(&mut self.samples.clone(), share))
    }
}

impl Section {
    pub fn title(self) -> &'static str {
        match self {
            Self::Peak => "Peak",
            Self::Kernel => "Kernels",
            Self::WorkingSet => "Working sets",
            Self::Search => "Exact search",
            Self::Scaling => "Threads",
        }
    }
}

impl Unit {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Flops => "GFLOP/s",
            Self::Bytes => "GB/s",
            Self::Queries => "queries/s",
            Self::Rows => "rows/s",
        }
    }

    /// How many operations, bytes, queries or rows one unit stands for.
    pub fn scale(self) -> f64 {
        if matches!(self, Self::Flops | Self::Bytes) { 1e9 } else { 1.0 }
    }
}

impl Report {
    pub fn new(machine: Machine, settings: Settings, results: Vec<Measurement>) -> Self {
        let mut report = Self {
            version: VERSION,
            workloads: WORKLOADS,
            machine,
            settings,
            results,
            disturbed: false,
        };
        for at in 0..report.results.len() {
            let result = &report.results[at];
            let peak = report.peak_for(result).filter(|peak| report.is_trusted(peak));
            report.results[at].share_of_peak = peak.map(|peak| result.rate / peak.rate);
        }
        report.disturbed = report.disturbance().is_some();
        report
    }

    pub fn load(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u32,
        }
        let load = || {
            const NOT_A_REPORT: &str = "this is not a report of `cosimd bench`";
            let bytes = fs::read(path)?;
            let Versioned { version } = serde_json::from_slice(&bytes).context(NOT_A_REPORT)?;
            ensure!(
                version == VERSION,
                "the report has version {version}, but this cosimd reads version {VERSION}"
            );
            serde_json::from_slice(&bytes).context(NOT_A_REPORT)
        };
        load().with_context(|| path.display().to_string())
    }

    pub fn section(&self, section: Section) -> impl Iterator<Item = &Measurement> {
        self.results.iter().filter(move |result| result.key.section == section)
    }

    /// The best that this many threads did with no other work to do.
    pub fn best_peak(&self, unit: Unit, threads: usize) -> Option<&Measurement> {
        (self.section(Section::Peak))
            .filter(|peak| (peak.key.unit, peak.key.threads) == (unit, threads))
            .max_by(|a, b| a.rate.total_cmp(&b.rate))
    }

    /// The rate of the best peak, unless measuring it failed.
    pub fn peak(&self, unit: Unit, threads: usize) -> Option<f64> {
        self.best_peak(unit, threads).filter(|peak| self.is_trusted(peak)).map(|peak| peak.rate)
    }

    /// The measurement that bounds `result`.
    pub fn peak_for(&self, result: &Measurement) -> Option<&Measurement> {
        let key = &result.key;
        match key.section {
            Section::WorkingSet => (self.section(key.section))
                .find(|read| read.key.name == key.name && read.key.backend == READ),
            _ => self.best_peak(key.unit, key.threads),
        }
    }

    /// The rate over that of the naive formula, or for scaling over that of one thread.
    pub fn speed_up(&self, result: &Measurement) -> Option<f64> {
        let key = &result.key;
        let base = match key.section {
            Section::Scaling => Key { threads: 1, ..key.clone() },
            _ => Key { backend: NAIVE.into(), ..key.clone() },
        };
        self.results.iter().find(|other| other.key == base).map(|base| result.rate / base.rate)
    }
}

/// Three significant digits, or all of the whole part.
pub fn three_digits(value: f64) -> String {
    let decimals = (2.0 - value.abs().log10().floor()).clamp(0.0, 4.0) as usize;
    format!("{value:.decimals$}")
}

/// The least value that is not exceeded by `share` of them.
pub fn quantile(values: &mut [f64], share: f64) -> f64 {
    let rank = (share * values.len() as f64).ceil() as usize;
    *values.select_nth_unstable_by(rank - 1, f64::total_cmp).1
}
