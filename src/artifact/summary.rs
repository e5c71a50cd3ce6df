//! What is worked out from the legs. docs/method.md has the statistics.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Coping, Cost, LoadMedians, Status, client_id};

/// The conditions under which legs can be compared.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Case {
    pub scenario: String,
    pub profile: String,
    pub connections: Option<u32>,
    /// In a Swarm, the names of the nodes, which are all alike.
    pub nodes: Option<String>,
}

/// The legs of one client in one case. Figures use passed legs only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cell {
    pub client: Option<String>,
    pub label: Option<String>,
    #[serde(flatten)]
    pub case: Case,
    pub attempted: usize,
    pub passed: usize,
    /// Passed legs whose measurement is in doubt.
    pub doubted: usize,
    pub not_passed: IndexMap<Status, usize>,
    pub median_elapsed_s: Option<f64>,
    pub min_elapsed_s: Option<f64>,
    pub max_elapsed_s: Option<f64>,
    /// The geometric mean.
    pub mean_elapsed_s: Option<Estimate>,
    pub median_elapsed_durable_s: Option<f64>,
    pub median_throughput_mib_s: Option<f64>,
    pub median_cpu_s: Option<f64>,
    pub median_cpu_s_per_gib: Option<f64>,
    pub median_peak_memory_bytes: Option<f64>,
    pub median_cost: Cost,
    pub median_coping: Coping,
    /// Null unless a leg put load on something.
    pub median_load: Option<LoadMedians>,
}

impl Cell {
    pub fn client_id(&self) -> String {
        client_id(self.client.as_deref().unwrap_or_default(), self.label.as_deref())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Estimate {
    pub value: f64,
    /// Its two ends. Null with too few rounds.
    pub interval: Option<(f64, f64)>,
}

/// Two clients in one case, in the order that they were entered.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Comparison {
    #[serde(flatten)]
    pub case: Case,
    pub first: String,
    pub second: String,
    /// In which both passed.
    pub rounds: usize,
    /// The second's time over the first's. The intervals of one case hold together at 95%.
    pub ratio: Option<Estimate>,
    pub finding: Finding,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Finding {
    #[strum(to_string = "they differ")]
    Difference,
    #[strum(to_string = "no difference shown")]
    NoDifferenceShown,
    #[strum(to_string = "too few rounds")]
    TooFewRounds,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Gate {
    pub verdict: GateVerdict,
    /// Legs that did not pass, where that decides or hinders the verdict.
    pub reason: Option<String>,
    /// To reach a verdict, if the figures stay as they are. Null if no sensible number would.
    pub more_rounds: Option<u32>,
    pub checks: Vec<GateCheck>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum GateVerdict {
    Passed,
    Inconclusive,
    Regressed,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct GateCheck {
    #[serde(flatten)]
    pub case: Case,
    pub metric: Metric,
    pub rounds: usize,
    /// The candidate's over the baseline's. Null, like the verdict, if it could not be measured.
    pub ratio: Option<Estimate>,
    pub limit: f64,
    pub verdict: Option<GateVerdict>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Metric {
    #[strum(to_string = "time")]
    Time,
    #[strum(to_string = "CPU")]
    Cpu,
    #[strum(to_string = "peak memory")]
    PeakMemory,
}
