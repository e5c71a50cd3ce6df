//! What is stored about one leg. Times are seconds; unless said otherwise, since the clock's start.

use indexmap::IndexMap;
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Conditions, Load, Transport, client_id};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Leg {
    pub client: Option<String>,
    pub label: Option<String>,
    pub scenario: String,
    pub profile: String,
    /// Null for the controller's own engine.
    pub node: Option<String>,
    /// From 1. Warm-up rounds are numbered apart.
    pub round: u32,
    pub warmup: bool,
    /// The client's place in the round's order, from 1.
    pub position: usize,
    /// Null, like `client`, for load on an outside target.
    pub connections: Option<u32>,
    pub status: Status,
    pub reason: Option<String>,
    pub flags: Vec<Flag>,
    #[schemars(with = "Option<String>")]
    pub started_at: Option<Timestamp>,
    /// The seeded wait before the clock started.
    pub start_delay_s: f64,
    /// These four are null unless the leg passed.
    pub elapsed_s: Option<f64>,
    pub elapsed_durable_s: Option<f64>,
    pub throughput_mib_s: Option<f64>,
    pub clock_uncertainty_s: Option<f64>,
    pub payload_bytes: u64,
    pub polls: u64,
    pub failed_polls: u64,
    pub api_transport: Option<Transport>,
    /// An index into the client's `configs`.
    pub config: Option<usize>,
    pub jobs: Vec<JobRecord>,
    pub checks: Vec<Check>,
    pub validation: Option<Validation>,
    pub resources: Option<Resources>,
    pub server: Option<Server>,
    /// Null unless the leg passed.
    pub cost: Option<Cost>,
    /// Null unless the leg passed.
    pub coping: Option<Coping>,
    pub restart: Option<Restart>,
    pub conditions: Option<Conditions>,
    pub load: Option<Load>,
    pub samples: Vec<Sample>,
    pub trace: Vec<TraceEvent>,
    /// The API call that a leg which did not pass ended on.
    pub last_exchange: Option<Exchange>,
    pub client_log: Vec<String>,
}

impl Leg {
    /// A leg that can run is `interrupted` until it has.
    pub fn unstarted(scenario: &str) -> Self {
        let reason = Some("the run ended before this leg did".to_owned());
        Self {
            scenario: scenario.to_owned(),
            profile: nntp_mock::DEFAULT_PROFILE.to_owned(),
            reason,
            ..Self::default()
        }
    }

    pub fn doubts(&self) -> impl Iterator<Item = &Flag> {
        self.flags.iter().filter(|flag| flag.kind == FlagKind::Doubt)
    }

    pub fn client_id(&self) -> String {
        client_id(self.client.as_deref().unwrap_or_default(), self.label.as_deref())
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Status {
    Passed,
    /// The client's fault, wrong output included.
    Failed,
    Timeout,
    /// The harness's or the fixture's fault.
    Error,
    Unsupported,
    Unavailable,
    #[default]
    Interrupted,
}

impl Status {
    /// It ran, and went wrong.
    pub fn is_bad(self) -> bool {
        matches!(self, Self::Failed | Self::Timeout | Self::Error)
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Flag {
    pub code: FlagCode,
    pub kind: FlagKind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FlagCode {
    FewerConnections,
    MoreConnections,
    KilledAtMemoryLimit,
    ReportedDoneEarly,
    UnansweredPolls,
    MockBound,
    DiskBound,
    DisturbedHost,
    TooShort,
    ImpreciseClock,
    AgentsApart,
    FaultNeverFired,
    GeneratorBound,
    ServerBehind,
    LoadErrors,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum FlagKind {
    /// About the measurement. It stands in the way of publishing.
    Doubt,
    /// About the client's behaviour.
    Note,
}

impl Flag {
    pub fn new(code: FlagCode, message: String) -> Self {
        let kind = match code {
            FlagCode::UnansweredPolls
            | FlagCode::MockBound
            | FlagCode::DiskBound
            | FlagCode::DisturbedHost
            | FlagCode::TooShort
            | FlagCode::ImpreciseClock
            | FlagCode::AgentsApart
            | FlagCode::FaultNeverFired
            | FlagCode::GeneratorBound => FlagKind::Doubt,
            FlagCode::FewerConnections
            | FlagCode::MoreConnections
            | FlagCode::KilledAtMemoryLimit
            | FlagCode::ServerBehind
            | FlagCode::LoadErrors
            | FlagCode::ReportedDoneEarly => FlagKind::Note,
        };
        Self { code, kind, message }
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct JobRecord {
    pub name: String,
    pub submitted_s: Option<f64>,
    pub first_request_s: Option<f64>,
    pub last_byte_s: Option<f64>,
    /// When the client was first seen to report an end, good or bad.
    pub completed_s: Option<f64>,
    pub uncertainty_s: Option<f64>,
    /// In the client's own words.
    pub state: Option<String>,
}

/// One named point of the API contract.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Check {
    pub name: String,
    pub passed: bool,
    /// The call that showed the fault.
    pub exchange: Option<Exchange>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Exchange {
    pub request: String,
    pub reply: String,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Validation {
    pub expected_files: usize,
    pub matched_files: usize,
    pub extra_files: usize,
    /// How long hashing took. It is not on the clock.
    pub hash_s: f64,
    /// Unmatched files first; at most 100.
    pub files: Vec<ValidatedFile>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ValidatedFile {
    pub name: String,
    pub size_bytes: u64,
    pub sha256: String,
    /// The matching file, within the client's folder of complete downloads.
    pub found_as: Option<String>,
}

/// Totals between the clock's two ends, and sampled peaks.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Resources {
    pub source: Option<CounterSource>,
    pub cpu_s: Option<f64>,
    pub peak_memory_bytes: Option<u64>,
    pub peak_rss_bytes: Option<u64>,
    pub peak_page_cache_bytes: Option<u64>,
    pub read_bytes: Option<u64>,
    pub written_bytes: Option<u64>,
    pub oom_kills: Option<u64>,
    pub peak_download_space_bytes: Option<u64>,
    /// For each field that is null, why.
    pub unknown: IndexMap<String, String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CounterSource {
    CgroupV1,
    CgroupV2,
    ProcessTree,
}

/// The mock's timeline, moved onto the leg's clock.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Server {
    #[serde(flatten)]
    pub timeline: nntp_mock::Timeline,
    /// The most by which the mock's times may be off against the clock.
    pub clock_offset_error_s: f64,
    /// First request to last byte.
    pub transfer_s: Option<f64>,
    /// Last byte to the clock's stop.
    pub tail_s: Option<f64>,
}

/// What post-processing costs: the time after the last byte, and bytes as multiples of the payload.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Cost {
    pub tail_s: Option<f64>,
    pub peak_disk: Option<f64>,
    pub written: Option<f64>,
    /// As encoded, so a plain job takes about 1.03.
    pub fetched: Option<f64>,
}

/// How a client did with the provider's limits and faults.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Coping {
    /// Bytes of use over the transfer, as a share of what the line could carry. Null with no cap.
    pub line_share: Option<f64>,
    /// Fetched twice, damaged or cut short.
    pub wasted_bytes: Option<f64>,
    /// The first of those alone.
    pub repeated_bytes: Option<f64>,
    /// Null with no backup server.
    pub needless_backup_bytes: Option<f64>,
    pub retries: Option<f64>,
    pub refused_connections: Option<f64>,
    /// To the next request that was served: from the end of an outage, or from the kill.
    pub recovery_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Restart {
    pub killed_s: f64,
    /// When the runtime had started the client again.
    pub started_s: f64,
}

/// CPU and I/O are running totals since the clock's start.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Sample {
    pub at_s: f64,
    pub cpu_s: Option<f64>,
    pub memory_bytes: Option<u64>,
    pub rss_bytes: Option<u64>,
    pub page_cache_bytes: Option<u64>,
    pub read_bytes: Option<u64>,
    pub written_bytes: Option<u64>,
    #[serde(flatten)]
    pub gauges: Gauges,
}

/// The latest figures from the mock, the probe and the client's API.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Gauges {
    pub served_bytes: u64,
    /// When the mock said so.
    pub served_at_s: f64,
    pub download_space_bytes: Option<u64>,
    pub client_rate_bytes_s: Option<f64>,
    pub queue_state: Option<String>,
    pub decoded_bytes: Option<u64>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct TraceEvent {
    pub name: Phase,
    pub event: Edge,
    /// Since the leg's start.
    pub at_s: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, Display)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Phase {
    PrepareState,
    ComposeUp,
    InstallConfig,
    WaitReady,
    ConfigureServer,
    /// Not a phase but a moment, so it has a start only.
    BenchmarkClock,
    Submit,
    Download,
    /// In place of the two above, for load on an outside target.
    Load,
    ValidateOutput,
    Teardown,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Edge {
    Start,
    Finish,
}
