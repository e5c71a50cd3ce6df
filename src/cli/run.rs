//! The flags of `run`, some of which other commands share.

use std::net::Ipv4Addr;
use std::num::NonZeroU64;
use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, value_parser};
use nntp_mock::size;

use crate::artifact::{Pin, Transport};
use crate::client::Choices;
use crate::input::time;
use crate::runtime::{self, swarm::SwarmArgs};
use crate::scenario::{MAX_JOBS, Scale};

const USUAL_SIZE: u64 = 512 << 20;
/// A stored run has these already.
const PLAN_FLAGS: [&str; 20] = [
    "scenarios",
    "profile",
    "size",
    "jobs",
    "seed",
    "rounds",
    "precision",
    "time_budget",
    "warmup",
    "publish",
    "connections",
    "connection_limits",
    "memory_limit",
    "timeout",
    "pin",
    "sample_interval",
    "client_log_lines",
    "runtime",
    "results_dir",
    "swarm",
];

#[derive(Args)]
pub struct ResumableArgs {
    #[command(flatten)]
    pub run: RunArgs,
    /// Finish the run that this artifact is of
    #[arg(long, value_name = "FILE", conflicts_with_all = PLAN_FLAGS)]
    pub resume: Option<PathBuf>,
}

#[derive(Clone, Copy)]
pub enum Rounds {
    Fixed(u32),
    Auto,
}

#[derive(Args, Clone)]
#[command(args_override_self = true)]
pub struct RunArgs {
    /// Bundled names, or paths of scenario files [default: raw,queue; for gate, raw]
    #[arg(long, value_name = "A,B", value_delimiter = ',', action = clap::ArgAction::Set)]
    pub scenarios: Vec<String>,
    /// The providers that the mock imitates: bundled names, or paths of profile files
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = nntp_mock::DEFAULT_PROFILE, action = clap::ArgAction::Set)]
    pub profile: Vec<String>,
    /// Names or adapter folders; NAME@LABEL enters one several times [default: see `clients list`]
    #[arg(long, value_name = "A,B", value_delimiter = ',', action = clap::ArgAction::Set)]
    pub clients: Vec<String>,
    #[command(flatten)]
    pub workload: Workload,
    /// How often each leg is run, in changing order; or `auto` [default: 3; for gate, auto]
    #[arg(long, value_name = "N|auto", value_parser = rounds)]
    pub rounds: Option<Rounds>,
    /// With --rounds auto: how far an interval may reach from its estimate [default: 5%]
    #[arg(long, value_name = "PERCENT", value_parser = percentage)]
    pub precision: Option<f64>,
    /// With --rounds auto: add no rounds that would end after this [default: 30m]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub time_budget: Option<Duration>,
    /// Extra first rounds, stored but left out of the summary [default: 0]
    #[arg(long, value_name = "ROUNDS")]
    pub warmup: Option<u32>,
    /// Legs of 20 s or more, balanced rounds, a warm-up, and `audit` at the end
    #[arg(long)]
    pub publish: bool,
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
    #[command(flatten)]
    pub far_mock: FarMock,
    #[command(flatten)]
    pub swarm: SwarmArgs,
}

#[derive(Args, Clone)]
#[command(next_help_heading = "The mock on another machine")]
pub struct FarMock {
    /// The engine to run it on: a URL as in DOCKER_HOST, or a Docker context
    #[arg(long, value_name = "ENGINE", requires = "mock_address")]
    mock_host: Option<String>,
    /// That machine's address, on whose ports 1119 and 1120 alone it listens
    #[arg(long, value_name = "IPV4", requires = "mock_host", value_parser = one_address)]
    mock_address: Option<Ipv4Addr>,
}

impl FarMock {
    pub fn given(&self) -> Option<(String, Ipv4Addr)> {
        self.mock_host.clone().zip(self.mock_address)
    }
}

fn one_address(text: &str) -> Result<Ipv4Addr, &'static str> {
    let address =
        text.trim().parse().ok().filter(|address: &Ipv4Addr| !address.is_unspecified() && !address.is_loopback());
    address.ok_or("write the IPv4 address by which the clients' machine reaches it, such as 192.0.2.7")
}

#[derive(Args, Clone, Copy)]
pub struct Workload {
    /// Payload per job, such as 32MiB, 1.5GiB or 2GB [default: 512MiB; gate and --publish find their own]
    #[arg(long, value_parser = size::parse)]
    pub size: Option<NonZeroU64>,
    /// Jobs in `queue`
    #[arg(long, default_value_t = 4, value_parser = value_parser!(u32).range(1..=i64::from(MAX_JOBS)))]
    pub jobs: u32,
    /// Chooses the payloads, the order and the faults
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
}

/// Where legs run.
#[derive(Args, Clone)]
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
        Scale { size_bytes: self.size.map_or(USUAL_SIZE, NonZeroU64::get), jobs: self.jobs, seed: self.seed }
    }
}

fn connections(text: &str) -> Result<u32, &'static str> {
    text.trim().parse().ok().filter(|count| (1..=1000).contains(count)).ok_or("write a whole number from 1 to 1000")
}

fn rounds(text: &str) -> Result<Rounds, &'static str> {
    match text.trim().parse() {
        Ok(count @ 1..) => Ok(Rounds::Fixed(count)),
        _ if text.trim().eq_ignore_ascii_case("auto") => Ok(Rounds::Auto),
        _ => Err("write a whole number from 1, or auto"),
    }
}

/// A bare number could be a fraction as well, so it is not taken.
pub(super) fn percentage(text: &str) -> Result<f64, &'static str> {
    let share = nntp_mock::values::Share::try_from(toml::Value::from(text)).ok().filter(|share| share.0 > 0.0);
    share.map(|share| share.0).ok_or("write a percentage above 0 and up to 100, with its sign, such as 5%")
}
