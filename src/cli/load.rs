//! The flags of `http` and `elastic`. The short ones are smack-client's and Rankin's, so `-h` is a host.

use std::path::PathBuf;
use std::time::Duration;

use clap::{ArgAction, Args, value_parser};

use crate::input::time;
use crate::load::Level;
use crate::load::elastic::Access;
use crate::load::http::Verb;
use crate::load::{Threshold, Trust};
use crate::runtime::swarm::SwarmArgs;
use crate::scenario::Rate;

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct HttpArgs {
    /// What to request. With --worker, where its paths start [default: the log worker, on -h and -p]
    pub url: Option<String>,
    #[arg(short, long, default_value = "127.0.0.1", conflicts_with = "url")]
    pub host: String,
    #[arg(short, long, default_value_t = 80, conflicts_with = "url")]
    pub port: u16,
    /// Workers, each with one connection and one request in flight
    #[arg(short = 'r', long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u16).range(1..=10_000))]
    pub parallelism: u16,
    /// For each worker; 0 is flat out
    #[arg(short = 'n', long, value_name = "RATE", default_value = "20", value_parser = rate)]
    pub requests_per_second: Rate,
    /// Stop after this many requests over all workers; 0 is no end
    #[arg(short, long, value_name = "N", default_value_t = 0)]
    pub count: u64,
    /// Stop after this long, such as 30s or 5m [default: no end]
    #[arg(long, value_name = "TIME", value_parser = time)]
    pub duration: Option<Duration>,
    /// A worker file, or `log`
    #[arg(long, value_name = "FILE", conflicts_with_all = ["method", "body", "body_file"])]
    pub worker: Option<String>,
    /// [default: POST with a body, else GET]
    #[arg(short = 'X', long, value_parser = |text: &str| Verb::try_from(text.to_owned()))]
    pub method: Option<Verb>,
    /// Sent with every request
    #[arg(short = 'H', long = "header", value_name = "NAME: VALUE")]
    pub headers: Vec<String>,
    #[arg(long, value_name = "TEXT")]
    pub body: Option<String>,
    #[arg(long, value_name = "FILE", conflicts_with = "body")]
    pub body_file: Option<PathBuf>,
    /// For a whole request, connecting included
    #[arg(long, value_name = "TIME", default_value = "30s", value_parser = time)]
    pub timeout: Duration,
    /// [default: half the cores]
    #[arg(long, value_name = "N", value_parser = value_parser!(u16).range(1..=1024))]
    pub threads: Option<u16>,
    /// For a worker file's random values [default: a new one, so that names do not repeat]
    #[arg(long)]
    pub seed: Option<u64>,
    #[command(flatten)]
    pub trust: Trust,
    #[command(flatten)]
    pub verdict: Verdict,
    /// Statistics are logged at info
    #[arg(short, long, value_name = "LEVEL", value_enum, ignore_case = true, default_value_t = Level::Info)]
    pub loglevel: Level,
    /// Log at debug
    #[arg(short, long, value_name = "true|false", num_args = 0..=1, default_missing_value = "true")]
    pub debug: Option<String>,
    /// A Sentry DSN that the log also goes to
    #[arg(long, value_name = "DSN", alias = "sentry-dsn")]
    pub sentry_dns: Option<String>,
    /// Gets comparison_<timestamp>.json and .html
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub results_dir: PathBuf,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
    #[command(flatten)]
    pub spread: AgentArgs,
    /// Tasks, each with all the workers and its part of the rate and the count
    #[arg(long, value_name = "N", default_value_t = 1, requires = "swarm", value_parser = value_parser!(u16).range(1..=1024))]
    pub agents: u16,
}

#[derive(Args)]
#[command(disable_help_flag = true)]
pub struct ElasticArgs {
    /// Job files; repeat the flag, or separate them by commas
    #[arg(short, long = "file", value_name = "FILE", required = true, value_delimiter = ',')]
    pub files: Vec<PathBuf>,
    #[arg(short, long, value_name = "MINUTES", default_value = "1", value_parser = minutes)]
    pub duration: Duration,
    /// Between summaries; 0 gives one, at the end
    #[arg(short, long, value_name = "SECONDS", default_value = "60", value_parser = interval)]
    pub interval: Duration,
    /// Threads, which change neither the concurrency nor the rate; with --swarm, tasks, which split the rate
    #[arg(short, long, value_name = "N", default_value_t = 1, value_parser = value_parser!(u16).range(1..=1024))]
    pub agents: u16,
    /// Each worker uses them in turn
    #[arg(short, long, value_name = "HOST:PORT,..", value_delimiter = ',', default_value = "localhost:9200")]
    pub hosts: Vec<String>,
    #[arg(short, long, default_value = "http", ignore_case = true, value_parser = ["http", "https"])]
    pub protocol: String,
    /// For basic authentication
    #[arg(short, long, value_name = "USER:PASSWORD", env = "ELASTIC_CREDS", hide_env_values = true)]
    pub creds: Option<String>,
    #[command(flatten)]
    pub search: SearchArgs,
    /// Gets the detail and summary files, the artifact and the report
    #[arg(short = 'D', long, value_name = "DIR", default_value = ".")]
    pub directory: PathBuf,
    /// Names the files and tags each record [default: the local time]
    #[arg(short, long = "run_id", alias = "run-id", value_name = "ID")]
    pub run_id: Option<String>,
    /// Chooses the documents and the operations
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    #[command(flatten)]
    pub verdict: Verdict,
    /// Print help
    #[arg(long, action = ArgAction::Help)]
    help: Option<bool>,
    #[command(flatten)]
    pub spread: AgentArgs,
    /// A folder on every node that gets its agents' detail and summary files [default: none are written]
    #[arg(long, value_name = "DIR", requires = "swarm")]
    pub agent_dir: Option<PathBuf>,
}

#[derive(Args)]
pub struct AgentArgs {
    #[command(flatten)]
    pub swarm: SwarmArgs,
    /// How long the agents get to come up, before they all start together
    #[arg(long, value_name = "TIME", default_value = "15s", requires = "swarm", value_parser = time)]
    pub start_in: Duration,
}

#[derive(Args)]
pub struct Verdict {
    /// Exit with 1 if this holds: p99>200ms, max>5s, errors>1%, dropped>0, rate<500
    #[arg(long, value_name = "RULE")]
    pub fail_if: Vec<Threshold>,
}

/// What `elastic` and `run` both take for a cluster.
#[derive(Args, Clone, Default)]
pub struct SearchArgs {
    /// An API key for the cluster, in its encoded form
    #[arg(long, value_name = "KEY", env = "ELASTIC_API_KEY", hide_env_values = true)]
    pub api_key: Option<String>,
    #[command(flatten)]
    pub trust: Trust,
    /// A folder that has your own drivers' folders in it
    #[arg(long, value_name = "DIR", value_delimiter = ':')]
    pub driver_path: Vec<PathBuf>,
}

/// The flags of `run` for its load scenarios.
#[derive(Args, Clone, Default)]
#[command(next_help_heading = "Load scenarios")]
pub struct ServiceArgs {
    /// Point the `http` scenario at this URL, and not at the clients
    #[arg(long, value_name = "URL")]
    pub http_target: Option<String>,
    /// The cluster for `elasticsearch` [default: a container from ELASTICSEARCH_IMAGE]
    #[arg(long, value_name = "URL,..", value_delimiter = ',')]
    pub es_hosts: Vec<String>,
    /// Job files for `elasticsearch` [default: a bundled one]
    #[arg(long, value_name = "FILE", value_delimiter = ',')]
    pub es_job: Vec<PathBuf>,
    #[command(flatten)]
    pub search: SearchArgs,
}

impl SearchArgs {
    pub fn access(&self, user_and_password: Option<String>) -> Access {
        let given = |secret: Option<String>| secret.filter(|secret| !secret.is_empty());
        Access {
            user_and_password: given(user_and_password),
            api_key: given(self.api_key.clone()),
            trust: self.trust.clone(),
        }
    }
}

fn rate(text: &str) -> Result<Rate, &'static str> {
    text.trim().parse().unwrap_or(f64::NAN).try_into()
}

/// A number with a unit is taken as it is.
fn minutes(text: &str) -> Result<Duration, &'static str> {
    time(&text.trim().parse().map_or(text.to_owned(), |minutes: f64| (minutes * 60.0).to_string()))
}

fn interval(text: &str) -> Result<Duration, &'static str> {
    if text.trim().parse() == Ok(0.0) { Ok(Duration::ZERO) } else { time(text) }
}
