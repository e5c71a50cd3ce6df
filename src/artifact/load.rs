//! What is stored about a load generator's run. docs/load.md defines the terms.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Load {
    /// With no credentials, path or query.
    pub target: String,
    pub workers: usize,
    pub threads: usize,
    pub duration_s: f64,
    /// Per second. Null if any worker ran flat out.
    pub requested_rate: Option<f64>,
    pub success_rate: f64,
    pub counts: LoadCounts,
    /// Of successes, time-outs and unfinished requests. Null if there were none.
    pub latency: Option<Spread>,
    pub service_time: Option<Spread>,
    /// The latencies in microseconds, in HdrHistogram's compressed V2 form, as base64.
    pub latency_histogram: String,
    /// Pairs of a percentile and its latency in milliseconds.
    pub latency_curve: Vec<(f64, f64)>,
    pub send_delay: Option<Spread>,
    pub generator_cpu_s: f64,
    pub documents: Option<Documents>,
    /// Empty unless the load came from a Swarm. The other figures are of those that were not lost.
    pub agents: Vec<Agent>,
    pub outcomes: Vec<LoadOutcome>,
    pub timeline: Vec<LoadPoint>,
    pub thresholds: Vec<ThresholdResult>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Agent {
    pub node: Option<String>,
    pub seed: u64,
    pub scheduled: Option<u64>,
    /// After the common start, by its own clock.
    pub late_s: Option<f64>,
    /// Its clock less the controller's, when its report arrived.
    pub clock_offset_s: Option<f64>,
    pub lost: Option<String>,
}

/// `scheduled` is the sum of `answered`, `failed`, `dropped` and `unfinished`.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct LoadCounts {
    pub scheduled: u64,
    pub answered: u64,
    /// Of those answered.
    pub succeeded: u64,
    pub failed: u64,
    pub dropped: u64,
    pub unfinished: u64,
}

impl LoadCounts {
    pub fn errors(&self) -> u64 {
        self.answered - self.succeeded + self.failed
    }
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Spread {
    pub min_ms: f64,
    pub mean_ms: f64,
    pub p50_ms: f64,
    pub p90_ms: f64,
    pub p99_ms: f64,
    pub p99_9_ms: f64,
    pub max_ms: f64,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Documents {
    pub accepted: u64,
    pub rejected: u64,
    pub accepted_rate: f64,
}

/// The requests of one label that ended in one way.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LoadOutcome {
    pub job: Option<String>,
    pub label: String,
    /// A status code, an error inside the reply, or the cause of a failure.
    pub outcome: String,
    pub success: bool,
    pub count: u64,
    pub sla_breaches: u64,
    pub latency: Option<Spread>,
    pub service_time: Option<Spread>,
    pub sample_reason: Option<String>,
}

/// What ended since the point before.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct LoadPoint {
    pub until_s: f64,
    pub succeeded: u64,
    pub errors: u64,
    pub dropped: u64,
}

impl LoadPoint {
    pub fn joined(&self, later: &Self) -> Self {
        Self {
            until_s: later.until_s,
            succeeded: self.succeeded + later.succeeded,
            errors: self.errors + later.errors,
            dropped: self.dropped + later.dropped,
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ThresholdResult {
    pub rule: String,
    /// In milliseconds for a time. Null if there were no samples.
    pub value: Option<f64>,
    pub failed: bool,
}

/// What a load command was asked for, less anything that may be secret.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct LoadArguments {
    /// The names of the worker or job files.
    pub files: Vec<String>,
    pub duration_s: Option<f64>,
    pub count: Option<u64>,
    pub seed: u64,
}

/// Medians over the passed legs of a cell.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct LoadMedians {
    pub success_rate: Option<f64>,
    pub p50_ms: Option<f64>,
    pub p99_ms: Option<f64>,
    pub max_ms: Option<f64>,
    pub errors: Option<f64>,
    pub dropped: Option<f64>,
    pub documents_rate: Option<f64>,
}
