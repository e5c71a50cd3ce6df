//! The command line, as types.

mod load;
mod results;
mod run;

use std::net::SocketAddr;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand};

use crate::client::Choices;
use crate::runtime;
pub use load::{AgentArgs, ElasticArgs, HttpArgs, ServiceArgs};
pub use results::{Format, GateArgs, ReplayArgs, ReportArgs, WatchArgs};
pub use run::{FarMock, ResumableArgs, Rounds, RunArgs, Venue, Workload};

/// A client-neutral, reproducible benchmark of Usenet download clients.
#[derive(Parser)]
#[command(name = "nntp-bench", version = env!("FULL_VERSION"), after_help = include_str!("examples/main.txt"))]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Compare clients, and write an artifact and a report
    #[command(args_override_self = true, after_help = include_str!("examples/run.txt"))]
    Run(Box<ResumableArgs>),
    /// Render artifacts as HTML, Markdown or CSV
    Report(ReportArgs),
    /// Check that an artifact is consistent and fit to publish; exits 0 if so, 1 if inconsistent, 3 if unfit
    Audit {
        /// The run's .json file
        file: PathBuf,
    },
    /// Run an artifact's plan again on the same images, and show the two side by side
    Replay(Box<ReplayArgs>),
    /// Test a build of a client against another; exits 0 if passed, 1 if regressed, 3 if inconclusive
    #[command(after_help = include_str!("examples/gate.txt"))]
    Gate(Box<GateArgs>),
    /// Run a comparison whenever a client has a new release
    Watch(Box<WatchArgs>),
    /// Print the artifact's JSON Schema
    Schema,
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// Write the manual pages
    Manual {
        /// The folder for them, such as ~/.local/share/man/man1
        dir: PathBuf,
    },
    /// List, test and write client adapters
    #[command(subcommand)]
    Clients(ClientsCommand),
    /// List the bundled scenarios
    Scenarios,
    /// List the bundled provider profiles
    Profiles,
    /// Write NZBs, and serve their articles until stopped
    Mock(MockArgs),
    /// Put load on an HTTP service
    Http(Box<HttpArgs>),
    /// Put load on an Elasticsearch or OpenSearch cluster
    Elastic(Box<ElasticArgs>),
    /// Check this machine, and say how to fix what is amiss
    Doctor(Venue),
    /// Remove what killed runs left behind
    Clean {
        /// Remove the cache and the images that nntp-bench made, too
        #[arg(long)]
        all: bool,
    },
    /// The mock or the probe of a leg, controlled through standard input
    #[command(hide = true)]
    Sidecar,
    /// A task of a Swarm service
    #[command(hide = true)]
    Agent { role: crate::runtime::swarm::Role },
    /// Become a process of a native leg
    #[command(hide = true)]
    Enter(runtime::Entry),
    /// The built-in downloader
    #[command(hide = true)]
    Reference { config: PathBuf },
    /// Forward a TCP port, in the Compose fixture
    #[command(hide = true)]
    Relay { listen: SocketAddr, target: String },
}

#[derive(Args)]
pub struct MockArgs {
    #[command(flatten)]
    pub options: nntp_mock::standalone::Options,
    /// Bundled names, or paths of scenario files
    #[arg(long, value_name = "A,B", value_delimiter = ',', default_value = "raw")]
    pub scenarios: Vec<String>,
    #[command(flatten)]
    pub workload: Workload,
}

#[derive(Subcommand)]
pub enum ClientsCommand {
    /// Show what each bundled client would run from here, or why it cannot
    List {
        #[arg(long, value_enum, ignore_case = true, default_value_t = runtime::Kind::Auto)]
        runtime: runtime::Kind,
    },
    /// Test an adapter against its running client
    Check {
        #[command(flatten)]
        client: OneClient,
        #[command(flatten)]
        venue: Venue,
    },
    /// Write a commented adapter to start from
    New {
        /// The folder to make; its name is the client's
        name: PathBuf,
        /// Start from this client's adapter, whose API the new one shares
        #[arg(long, value_name = "CLIENT")]
        like: Option<String>,
    },
    /// Write a Compose project of the mock and one client, to work on an adapter by hand
    Compose {
        #[command(flatten)]
        client: OneClient,
        /// The folder to make
        #[arg(long, value_name = "DIR", default_value = "fixture")]
        dir: PathBuf,
        /// Payload of the NZB
        #[arg(long, default_value = "32MiB", value_parser = nntp_mock::size::parse)]
        size: std::num::NonZeroU64,
    },
}

#[derive(Args)]
pub struct OneClient {
    /// A bundled name, or the path of an adapter folder
    pub name: String,
    #[command(flatten)]
    pub choices: Choices,
}
