//! The stored result of a run. docs/artifact.md describes every field.

mod arguments;
mod calibration;
mod client;
mod host;
mod leg;
mod load;
mod redact;
mod store;
mod summary;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use arguments::*;
pub use calibration::*;
pub use client::*;
pub use host::{Engine, Host, Node, Storage};
pub use leg::*;
pub use load::*;
pub use redact::Redactor;
pub use store::{Store, read, read_journal, write_atomically, write_text};
pub use summary::*;

pub const FORMAT_VERSION: u32 = 1;

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Artifact {
    pub format_version: u32,
    pub command: String,
    #[schemars(with = "String")]
    pub started_at: Timestamp,
    /// Null if the run did not reach its end.
    #[schemars(with = "Option<String>")]
    pub finished_at: Option<Timestamp>,
    /// Only the harness's own downloader ran.
    pub self_test: bool,
    pub arguments: Invocation,
    pub harness: Harness,
    pub host: Host,
    /// Null if the mock ran on the same machine as the clients.
    pub mock_host: Option<Host>,
    pub clients: Vec<Client>,
    pub scenarios: Vec<ScenarioRecord>,
    pub profiles: Vec<ProfileRecord>,
    /// Null if no client ran.
    pub calibration: Option<Calibration>,
    /// Bundled clients that were not entered.
    pub left_out: Vec<String>,
    /// Of a Swarm. The host and the calibration above then stand for none of the legs.
    pub nodes: Vec<Node>,
    pub breaks: Vec<Break>,
    pub legs: Vec<Leg>,
    pub summary: Vec<Cell>,
    pub comparisons: Vec<Comparison>,
    pub gate: Option<Gate>,
}

/// Where an interrupted run was taken up again.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Break {
    #[schemars(with = "String")]
    pub resumed_at: Timestamp,
    /// An index into the legs.
    pub first_leg: usize,
    /// What the legs from there on were held against.
    pub calibration: Option<Calibration>,
}

/// A leg that has ended, with what it learnt about its client.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct FinishedLeg {
    pub index: usize,
    pub leg: Leg,
    pub version: Option<String>,
    pub config: Option<ClientConfig>,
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
            mock_host: None,
            clients: Vec::new(),
            scenarios: Vec::new(),
            profiles: Vec::new(),
            calibration: None,
            legs: Vec::new(),
            summary: Vec::new(),
            left_out: Vec::new(),
            nodes: Vec::new(),
            breaks: Vec::new(),
            comparisons: Vec::new(),
            gate: None,
        }
    }

    /// Nothing for a load command.
    pub fn run_arguments(&self) -> Option<&Arguments> {
        match &self.arguments {
            Invocation::Run(arguments) => Some(arguments),
            Invocation::Load(_) => None,
        }
    }

    pub fn present_clients(&self) -> usize {
        self.clients.iter().filter(|client| client.unavailable.is_none()).count()
    }

    pub fn client_index(&self, leg: &Leg) -> Option<usize> {
        self.clients.iter().position(|client| Some(&client.name) == leg.client.as_ref() && client.label == leg.label)
    }

    /// Doing it twice does no harm.
    pub fn enter(&mut self, FinishedLeg { index, mut leg, version, config }: FinishedLeg) {
        if let Some(client) = self.client_index(&leg).map(|client| &mut self.clients[client]) {
            client.version = client.version.take().or(version);
            leg.config = config.map(|config| {
                client.configs.iter().position(|known| *known == config).unwrap_or_else(|| {
                    client.configs.push(config);
                    client.configs.len() - 1
                })
            });
        }
        if let Some(planned) = self.legs.get_mut(index) {
            *planned = leg;
        }
    }

    /// Its file's name, unless another run began in the same second.
    pub fn stem(&self) -> String {
        self.started_at.strftime("comparison_%Y%m%d_%H%M%S").to_string()
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ScenarioRecord {
    pub name: String,
    pub description: String,
    /// The scenario file's text.
    pub source: String,
    /// False for load on something other than the clients.
    pub downloads: bool,
    /// Null if the fixture could not be built.
    pub posted: Option<Posted>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct ProfileRecord {
    pub name: String,
    pub description: String,
    /// The profile file's text.
    pub source: String,
}

/// What a scenario put on the server, over all its jobs.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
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

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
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
