//! Load on an Elasticsearch or OpenSearch cluster, from Rankin's job files.

mod cluster;
mod config;
mod documents;
mod driver;
mod operation;
mod parameters;
mod results;
mod verdict;
mod worker;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use indexmap::IndexSet;
use tokio_util::sync::CancellationToken;

use super::engine::{self, Event, Plan, Series};
use super::random::Weights;
use super::{Level, Log, Part, Totals};
pub use cluster::{Access, Cluster};
pub use config::Config;
use driver::Driver;
use operation::Operation;
pub use results::Results;
use worker::ElasticWorker;

/// A bulk request that is abandoned may still be indexed, and the counts would then disagree.
const DRAIN: Duration = Duration::from_secs(30);

/// Jobs that have been checked, with their data loaded.
pub struct Workload {
    jobs: Vec<Job>,
    series: Vec<Series>,
    /// The merged `run` objects.
    run: serde_json::Map<String, serde_json::Value>,
    /// For the workers. Agents differ in it, and share the pools of values, which are made first.
    seed: u64,
    pub files: Vec<String>,
    pub warnings: Vec<String>,
}

struct Job {
    pace: engine::Job,
    operations: Vec<Operation>,
    /// With none, it cycles.
    weights: Option<Weights>,
}

pub struct Schedule {
    pub duration: Duration,
    pub threads: usize,
    pub summary_every: Option<Duration>,
    pub part: Part,
}

impl Workload {
    /// Finds every mistake that can be found without a cluster.
    pub fn new(config: Config, driver_path: &[std::path::PathBuf], seed: u64) -> Result<Self> {
        let Config { run, jobs: entries, files, mut warnings } = config;
        let (mut drivers, mut series, mut jobs) = (HashMap::new(), IndexSet::new(), Vec::new());
        for entry in &entries {
            if !drivers.contains_key(&entry.driver) {
                let driver =
                    Driver::find(&entry.driver, driver_path).with_context(|| format!("{}.driver", entry.place))?;
                drivers.insert(&entry.driver, Arc::new(driver));
            }
            let (driver, mut operations) = (&drivers[&entry.driver], Vec::new());
            let listed = entry.operations_or(driver.spec.operations.keys());
            for listing in &listed {
                let label = listing.label.as_ref().unwrap_or(&listing.name);
                let index = series.insert_full((entry.job_id.clone(), label.clone())).0;
                operations.push(Operation::new(driver, entry, listing, index, seed, &mut warnings)?);
            }
            let weights = Weights::new(listed.iter().map(|listing| listing.weight.0).collect())?;
            let pace = engine::Job { workers: entry.concurrency.0, rate: entry.rate_limit.0 };
            jobs.push(Job { pace, operations, weights: Some(weights).filter(|_| !entry.cycle_operations) });
        }
        let series = series.into_iter().map(|(job, label)| Series { job: Some(job), label }).collect();
        Ok(Self {
            jobs,
            series,
            run,
            seed,
            files,
            warnings: IndexSet::<String>::from_iter(warnings).into_iter().collect(),
        })
    }

    /// The same operations, with other random draws in the workers.
    pub fn drawing_from(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    pub fn job_count(&self) -> usize {
        self.jobs.len()
    }

    fn operations(&self) -> impl Iterator<Item = &Operation> {
        self.jobs.iter().flat_map(|job| &job.operations)
    }

    /// Makes sure that every host answers, and installs the index templates. Returns the server's version.
    pub async fn prepare(&self, cluster: &Cluster, log: &Log) -> Result<String> {
        let version = cluster.greet().await?;
        log.say(Level::Info, &format!("Connected to {version} at {cluster}"));
        let templates: indexmap::IndexMap<_, _> =
            self.operations().flat_map(|operation| &operation.index_template).map(|t| (&t.name, t)).collect();
        for template in templates.values() {
            log.say(Level::Info, &cluster.install(template).await?);
        }
        Ok(version)
    }

    pub async fn run(
        self: &Arc<Self>,
        cluster: &Cluster,
        schedule: Schedule,
        results: Option<Arc<Results>>,
        (cancel, log): (&CancellationToken, &Log),
    ) -> Result<Totals> {
        let plan = Plan {
            jobs: self.jobs.iter().map(|job| job.pace.clone()).collect(),
            series: self.series.clone(),
            threads: schedule.threads,
            duration: Some(schedule.duration),
            count: None,
            drain: DRAIN,
            report_every: schedule.summary_every,
            part: schedule.part,
        };
        let (workload, hosts, details) = (self.clone(), cluster.hosts.clone(), results.clone());
        let make = move |job, number| ElasticWorker::new(workload.clone(), (job, number), &hosts, details.clone());
        let notify = |event: Event| match event {
            Event::SetUpFailed(error) => log.say(Level::Error, error),
            Event::Started { workers } => {
                log.say(Level::Info, &format!("Started {workers} workers in {} jobs", self.jobs.len()))
            }
            Event::Interval { tally, span, .. } => {
                results.iter().for_each(|results| results.summarise(self, tally, &span));
                let seconds = tally.longest_window_s(&self.series, &span);
                let counts = super::record::counts(tally);
                log.say(
                    Level::Info,
                    &format!(
                        "{} operations succeeded and {} did not, in {seconds:.1} s",
                        counts.succeeded,
                        counts.errors()
                    ),
                );
            }
        };
        engine::run(plan, make, cancel, notify).await
    }
}
