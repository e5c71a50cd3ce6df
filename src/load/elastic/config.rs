//! Rankin's configuration files.

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow, ensure};
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::input;

const MAX_WORKERS: usize = 10_000;
const BUNDLED_JOB: &str = include_str!("../../../templates/drivers/default-job.json");

pub struct Config {
    pub(super) run: Map<String, Value>,
    pub(super) jobs: Vec<JobEntry>,
    pub(super) files: Vec<String>,
    pub(super) warnings: Vec<String>,
}

#[derive(Deserialize)]
struct File {
    #[serde(default)]
    run: Map<String, Value>,
    #[serde(default)]
    jobs: Vec<JobEntry>,
}

#[derive(Deserialize)]
pub struct JobEntry {
    pub job_id: String,
    pub driver: String,
    #[serde(default)]
    pub concurrency: Concurrency,
    #[serde(default)]
    pub rate_limit: Optional,
    #[serde(default)]
    pub cycle_operations: bool,
    #[serde(default)]
    pub parameters: Map<String, Value>,
    #[serde(default)]
    operations: Vec<Listing>,
    /// Its file and its path in there, for messages.
    #[serde(skip)]
    pub place: String,
}

/// An operation, as a job lists it.
#[derive(Clone, Default, Deserialize)]
pub struct Listing {
    pub name: String,
    pub label: Option<String>,
    #[serde(default)]
    pub weight: Weight,
    #[serde(default)]
    pub sla: Optional,
    #[serde(default)]
    pub parameters: Map<String, Value>,
    #[serde(skip)]
    pub place: String,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Concurrency(pub usize);

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "f64")]
pub struct Weight(pub f64);

/// A number that is switched off by 0.
#[derive(Clone, Copy, Default, Deserialize)]
#[serde(try_from = "Option<f64>")]
pub struct Optional(pub Option<f64>);

impl Default for Concurrency {
    fn default() -> Self {
        Self(1)
    }
}

impl Default for Weight {
    fn default() -> Self {
        Self(1.0)
    }
}

impl TryFrom<f64> for Concurrency {
    type Error = String;

    fn try_from(count: f64) -> Result<Self, String> {
        let is_valid = count.fract() == 0.0 && (1.0..=MAX_WORKERS as f64).contains(&count);
        is_valid
            .then_some(Self(count as usize))
            .ok_or_else(|| format!("it must be a whole number from 1 to {MAX_WORKERS}"))
    }
}

impl TryFrom<f64> for Weight {
    type Error = &'static str;

    fn try_from(weight: f64) -> Result<Self, Self::Error> {
        (weight > 0.0)
            .then_some(Self(weight))
            .ok_or("a weight must be above 0; to switch an operation off, leave it out")
    }
}

impl TryFrom<Option<f64>> for Optional {
    type Error = &'static str;

    fn try_from(number: Option<f64>) -> Result<Self, Self::Error> {
        let number = number.filter(|&number| number != 0.0);
        number
            .is_none_or(|number| (1e-6..=1e7).contains(&number))
            .then_some(Self(number))
            .ok_or("it must be 0, for none, or from 0.000001 to 10000000")
    }
}

impl JobEntry {
    /// A job that lists none has all of its driver's.
    pub(super) fn operations_or<'a>(&self, all: impl Iterator<Item = &'a String>) -> Vec<Listing> {
        if self.operations.is_empty() {
            return all
                .map(|name| Listing { name: name.clone(), place: self.place.clone(), ..Listing::default() })
                .collect();
        }
        let placed = |(index, listing): (usize, &Listing)| Listing {
            place: format!("{}.operations[{index}]", self.place),
            ..listing.clone()
        };
        self.operations.iter().enumerate().map(placed).collect()
    }
}

impl Config {
    /// With no files, the bundled job.
    pub fn read(paths: &[PathBuf], run_id: &str) -> Result<Self> {
        let run = Map::from_iter([("run_id".to_owned(), run_id.into())]);
        let mut config = Self { run, jobs: Vec::new(), files: Vec::new(), warnings: Vec::new() };
        if paths.is_empty() {
            config.add(Path::new("default-job.json"), BUNDLED_JOB)?;
        }
        for path in paths {
            config.add(path, &input::read_text(path)?)?;
        }
        ensure!(!config.jobs.is_empty(), "there is no job in {}; add one under \"jobs\"", config.files.join(", "));
        let workers: usize = config.jobs.iter().map(|job| job.concurrency.0).sum();
        ensure!(
            workers <= MAX_WORKERS,
            "the jobs have {workers} workers, and the limit is {MAX_WORKERS}; lower their concurrency"
        );
        Ok(config)
    }

    fn add(&mut self, path: &Path, text: &str) -> Result<()> {
        let (name, mut json) = (path.display(), serde_json::Deserializer::from_str(text));
        let mut warn = |key: serde_ignored::Path| {
            self.warnings.push(format!("{name}: {key} is not a known key, and has no effect"))
        };
        let file: File = serde_path_to_error::deserialize(serde_ignored::Deserializer::new(&mut json, &mut warn))
            .map_err(|error| match error.inner().is_data() {
                true => anyhow!("{name}: {error}"),
                false => anyhow!("{name} is not valid JSON: {}", error.inner()),
            })?;
        json.end().map_err(|error| anyhow!("{name} is not valid JSON: {error}"))?;
        self.run.extend(file.run);
        self.jobs.extend(
            file.jobs
                .into_iter()
                .enumerate()
                .map(|(index, job)| JobEntry { place: format!("{name}: jobs[{index}]"), ..job }),
        );
        self.files.push(path.file_name().unwrap_or_default().to_string_lossy().into_owned());
        Ok(())
    }
}
