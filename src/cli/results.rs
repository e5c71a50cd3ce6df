//! The flags of the commands that read, repeat or act on results.

use std::path::PathBuf;
use std::time::Duration;

use clap::Args;

use super::run::percentage;
use super::{FarMock, RunArgs, ServiceArgs};
use crate::artifact::Transport;
use crate::client::Choices;
use crate::input::time;

#[derive(Args)]
pub struct ReportArgs {
    /// A run's .json file. Several give an index, which shows them side by side
    #[arg(required = true, value_name = "FILE")]
    pub files: Vec<PathBuf>,
    #[arg(long, value_enum, ignore_case = true, default_value_t = Format::Html)]
    pub format: Format,
    /// Where to write it, or - for standard output [default: beside FILE]
    #[arg(long, value_name = "PATH")]
    pub output: Option<PathBuf>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    Html,
    #[value(alias = "md")]
    Markdown,
    /// One row for each leg
    Csv,
}

#[derive(Args)]
pub struct ReplayArgs {
    /// The run's .json file
    pub file: PathBuf,
    /// Go on even if a client's image or program is not the one that it ran from
    #[arg(long)]
    pub allow_different: bool,
    /// Adapter folders of your own that the run used, to vouch for them outside Docker
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    pub clients: Vec<String>,
    #[command(flatten)]
    pub choices: Choices,
    /// How the controller reaches a client's API
    #[arg(long, value_enum, ignore_case = true, env = "API_TRANSPORT", default_value_t = Transport::Auto)]
    pub api_transport: Transport,
    /// A folder on the disk that downloads should go to
    #[arg(long, value_name = "DIR")]
    pub work_dir: Option<PathBuf>,
    /// Gets the new artifact, its report, and a page that shows both runs
    #[arg(long, value_name = "DIR", default_value = "results")]
    pub results_dir: PathBuf,
    /// Do not print the phases
    #[arg(long)]
    pub no_trace: bool,
    /// Show what it would start, and start nothing
    #[arg(long)]
    pub dry_run: bool,
    #[command(flatten)]
    pub services: ServiceArgs,
    #[command(flatten)]
    pub far_mock: FarMock,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct GateArgs {
    /// A bundled name, or the path of an adapter folder
    #[arg(long, value_name = "NAME", conflicts_with_all = ["clients", "precision", "publish"])]
    pub client: String,
    /// The build to compare against: an executable file, or else an image
    #[arg(long, value_name = "FILE|IMAGE")]
    pub baseline: String,
    /// The build under test
    #[arg(long, value_name = "FILE|IMAGE")]
    pub candidate: String,
    /// By how much time, CPU and peak memory may grow
    #[arg(long, value_name = "PERCENT", default_value = "5%", value_parser = percentage)]
    pub margin: f64,
    #[command(flatten)]
    pub run: RunArgs,
}

#[derive(Args)]
#[command(args_override_self = true)]
pub struct WatchArgs {
    /// Look once, run if there is a new release, and exit
    #[arg(long)]
    pub once: bool,
    /// Between looks
    #[arg(long, value_name = "TIME", default_value = "6h", value_parser = time, conflicts_with = "once")]
    pub interval: Duration,
    #[command(flatten)]
    pub run: RunArgs,
}
