//! What a run was asked for.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{LoadArguments, Pin};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(untagged)]
pub enum Invocation {
    Run(Box<Arguments>),
    Load(LoadArguments),
}

/// What was asked for, with the defaults filled in.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Arguments {
    pub scenarios: Vec<String>,
    pub profiles: Vec<String>,
    pub clients: Vec<String>,
    pub size_bytes: u64,
    pub jobs: u32,
    /// With `auto`, as many as it came to.
    pub rounds: u32,
    pub auto: Option<AutoRounds>,
    /// For a gate: by what share the second client may be worse than the first.
    pub margin: Option<f64>,
    pub warmup: u32,
    pub connections: Vec<u32>,
    pub memory_limit_bytes: Option<u64>,
    pub timeout_s: Option<f64>,
    pub seed: u64,
    pub sample_interval_s: f64,
    pub client_log_lines: usize,
    pub api_transport: Transport,
    pub pin: Pin,
    pub work_dir: Option<PathBuf>,
    /// A hash of `--http-target`, `--es-hosts` and the files of `--es-job`, if any was given.
    pub load_key: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum, strum::Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Transport {
    /// `network` where it answers, else `host`
    Auto,
    /// Through a port on 127.0.0.1 and a tunnel to the leg; works with any engine
    Host,
    /// Straight to the client's address on the leg's network
    Network,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct AutoRounds {
    /// How far an interval may reach from its estimate, as a share of it.
    pub precision: f64,
    pub time_budget_s: f64,
}
