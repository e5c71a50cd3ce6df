//! The stored result of a run. docs/artifact.md describes every field.

mod calibration;
mod host;
mod leg;
mod load;
mod redact;
mod store;

use std::path::PathBuf;

use indexmap::IndexMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use calibration::*;
pub use host::{Engine, Host, Storage};
pub use leg::*;
pub use load::*;
pub use redact::Redactor;
pub use store::{Store, read, write_atomically};

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Artifact {
    pub format_version: u32,
    pub command: String,
    pub started_at: Timestamp,
    /// Null if the run did not reach its end.
    pub finished_at: Option<Timestamp>,
    /// Only the harness's own downloader ran.
    pub self_test: bool,
    pub arguments: Invocation,
    pub harness: Harness,
    pub host: Host,
    pub clients: Vec<Client>,
    pub scenarios: Vec<ScenarioRecord>,
    pub profiles: Vec<ProfileRecord>,
    /// Null if no client ran.
    pub calibration: Option<Calibration>,
    pub legs: Vec<Leg>,
    pub summary: Vec<Cell>,
}

impl Artifact {
    /// With nothing in it yet.
    pub fn new(command: &str, arguments: Invocation, host: Host) -> Self {
        Self {
            format_version: FORMAT_VERSION,
            command: command.to_owned(),
            started_at: Timestamp::now(),
            finished_at: None,
            self_test: false,
            arguments,
            harness: Harness::current(),
            host,
            clients: Vec::new(),
            scenarios: Vec::new(),
            profiles: Vec::new(),
            calibration: None,
            legs: Vec::new(),
            summary: Vec::new(),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Invocation {
    Run(Arguments),
    Load(LoadArguments),
}

/// What was asked for, with the defaults filled in.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Arguments {
    pub scenarios: Vec<String>,
    pub profiles: Vec<String>,
    pub clients: Vec<String>,
    pub size_bytes: u64,
    pub jobs: u32,
    pub rounds: u32,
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
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, clap::ValueEnum, strum::Display)]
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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Harness {
    pub version: String,
    /// Null if it was not built from a git checkout.
    pub git_revision: Option<String>,
    pub git_modified: Option<bool>,
}

impl Harness {
    pub fn current() -> Self {
        Self {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            git_revision: option_env!("GIT_REVISION").map(str::to_owned),
            git_modified: option_env!("GIT_MODIFIED").map(|modified| modified == "true"),
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Client {
    pub name: String,
    pub label: Option<String>,
    pub title: String,
    /// As the running client reported it.
    pub version: Option<String>,
    #[serde(flatten)]
    pub source: Source,
    /// Why there was nothing to run.
    pub unavailable: Option<String>,
    /// From `--set`.
    pub deviations: IndexMap<String, String>,
    /// The adapter's files, by name.
    pub adapter: IndexMap<String, String>,
    /// Each distinct configuration that a leg ran with.
    pub configs: Vec<ClientConfig>,
}

/// Where a client's program came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Source {
    pub origin: Option<Origin>,
    pub image: Option<Image>,
    pub program: Option<Program>,
    /// Helper programs taken from the host, by the name that the client calls.
    pub helpers: IndexMap<String, Option<Program>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[strum(to_string = "pinned public image")]
    PinnedImage,
    #[strum(to_string = "image that you chose")]
    ChosenImage,
    #[strum(to_string = "Debian's packages, which can be years older than upstream")]
    DebianPackages,
    #[strum(to_string = "binary that you chose")]
    Binary,
    #[strum(to_string = "program found on PATH")]
    Path,
    #[strum(to_string = "built into nntp-bench")]
    BuiltIn,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Image {
    pub reference: String,
    pub id: String,
    /// `repository@sha256:…`, for an image that came from a registry.
    pub digest: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Program {
    pub path: PathBuf,
    pub sha256: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct ClientConfig {
    pub files: IndexMap<String, String>,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
    /// What the running client said its settings were.
    pub read_back: IndexMap<String, String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ScenarioRecord {
    pub name: String,
    pub description: String,
    /// The scenario file's text.
    pub source: String,
    /// Null if the fixture could not be built.
    pub posted: Option<Posted>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ProfileRecord {
    pub name: String,
    pub description: String,
    /// The profile file's text.
    pub source: String,
}

/// What a scenario put on the server, over all its jobs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Posted {
    /// Before yEnc, recovery data included.
    pub bytes: u64,
    pub files: usize,
    pub article_size: u32,
    pub data_articles: u64,
    /// Data articles that the server answers 430 for.
    pub lost_articles: u64,
    pub par2: Option<Recovery>,
    /// How the program that wrote the RAR layers named itself.
    pub rar_writer: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Recovery {
    pub block_size: u64,
    pub data_blocks: u64,
    pub recovery_blocks: u64,
    /// So a repair takes this many recovery blocks.
    pub lost_blocks: u64,
    /// As shares of the data blocks.
    pub loss: f64,
    pub redundancy: f64,
}

/// The legs of one client in one scenario at one connection count. Figures use passed legs only.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Cell {
    pub client: Option<String>,
    pub label: Option<String>,
    pub scenario: String,
    pub profile: String,
    pub connections: Option<u32>,
    pub attempted: usize,
    pub passed: usize,
    pub not_passed: IndexMap<Status, usize>,
    pub median_elapsed_s: Option<f64>,
    pub min_elapsed_s: Option<f64>,
    pub max_elapsed_s: Option<f64>,
    pub median_elapsed_durable_s: Option<f64>,
    pub median_throughput_mib_s: Option<f64>,
    pub median_cpu_s: Option<f64>,
    pub median_peak_memory_bytes: Option<f64>,
    pub median_cost: Cost,
    pub median_coping: Coping,
    /// Null unless a leg put load on something.
    pub median_load: Option<LoadMedians>,
}

/// `NAME`, or `NAME@LABEL`.
pub fn client_id(name: &str, label: Option<&str>) -> String {
    label.map_or_else(|| name.to_owned(), |label| format!("{name}@{label}"))
}

impl Client {
    pub fn id(&self) -> String {
        client_id(&self.name, self.label.as_deref())
    }
}

impl Cell {
    pub fn client_id(&self) -> String {
        client_id(self.client.as_deref().unwrap_or_default(), self.label.as_deref())
    }
}
