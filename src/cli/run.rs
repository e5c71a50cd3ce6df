//! The flags of `run`, some of which other commands share.

use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use nntp_mock::size;

use crate::artifact::{Pin, Transport};
use crate::client::Choices;
use crate::input::time;
use crate::runtime;
use crate::scenario::{MAX_JOBS, Scale};

#[derive(Args)]
#[command(args_override_self = true)]
pub struct RunArgs {
    /// Bundled names, or paths of scenario files
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "raw,queue", action = clap::ArgAction::Set)]
    pub scenarios: Vec<String>,
    /// The providers that the mock imitates: bundled names, or paths of profile files
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = nntp_mock::DEFAULT_PROFILE, action = clap::ArgAction::Set)]
    pub profile: Vec<String>,
    /// Names or adapter folders; NAME@LABEL enters one several times [default: see `clients list`]
    #[arg(long, value_name = "A,B", value_delimiter = ',', action = clap::ArgAction::Set)]
    pub clients: Vec<String>,
    #[command(flatten)]
    pub workload: Workload,
    /// How often each leg is run; the clients' order changes each time
    #[arg(long, default_value_t = 3, value_parser = value_parser!(u32).range(1..))]
    pub rounds: u32,
    /// Extra first rounds, stored but left out of the summary
    #[arg(long, value_name = "ROUNDS", default_value_t = 0)]
    pub warmup: u32,
    /// Connections that each client is given
    #[arg(long, value_name = "N", default_value_t = 8, value_parser = connections)]
    pub connections: u32,
    /// A separate leg for each of these connection counts
    #[arg(long, value_name = "N,M", value_delimiter = ',', value_parser = connections, conflicts_with = "connections", action = clap::ArgAction::Set)]
    pub connection_limits: Vec<u32>,
    /// A hard ceiling on the client, never on the mock
    #[arg(long, value_name = "SIZE", value_parser = size::parse)]
    pub memory_limit: Option<NonZeroU64>,
    /// Per leg, such as 90s or 10m [default: grows with the size]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub timeout: Option<Duration>,
    #[command(flatten)]
    pub choices: Choices,
    #[command(flatten)]
    pub venue: Venue,
    /// Keep the mock and the harness off the client's cores
    #[arg(long, value_enum, ignore_case = true, default_value_t)]
    pub pin: Pin,
    /// How often the profiler samples
    #[arg(long, value_name = "TIME", default_value = "250ms", value_parser = time)]
    pub sample_interval: Duration,
    /// Lines of each client's output to keep; 0 keeps none
    #[arg(long, value_name = "N", default_value_t = 200)]
    pub client_log_lines: usize,
    /// Do not print the phases; they are still stored
    #[arg(long)]
    pub no_trace: bool,
    /// Gets comparison_<timestamp>.json and .html
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub results_dir: PathBuf,
    /// Print the plan, and start nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub services: super::ServiceArgs,
}

#[derive(Args, Clone, Copy)]
pub struct Workload {
    /// Payload per job, such as 32MiB, 1.5GiB or 2GB
    #[arg(long, default_value = "512MiB", value_parser = size::parse)]
    pub size: NonZeroU64,
    /// Jobs in `queue`
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..=i64::from(MAX_JOBS)))]
    pub jobs: u32,
    /// Chooses the payloads, the order and the faults
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

/// Where legs run.
#[derive(Args)]
pub struct Venue {
    /// One runtime for the whole run
    #[arg(long, value_enum, ignore_case = true, default_value_t = runtime::Kind::Auto)]
    pub runtime: runtime::Kind,
    /// How the controller reaches a client's API
    #[arg(long, value_enum, ignore_case = true, env = "API_TRANSPORT", default_value_t = Transport::Auto)]
    pub api_transport: Transport,
    /// A folder on the disk that downloads should go to [default: Docker's volumes, or the cache]
    #[arg(long, value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
}

impl Workload {
    pub fn scale(self) -> Scale {
        Scale { size_bytes: self.size.get(), jobs: self.jobs, seed: self.seed }
    }
}

fn connections(text: &str) -> Result<u32, &'static str> {
    text.trim().parse().ok().filter(|count| (1..=1000).contains(count)).ok_or("write a whole number from 1 to 1000")
}
