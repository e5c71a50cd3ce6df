//! Where clients run: in containers, or as local processes. A run uses one runtime throughout.

mod docker;
mod helpers;
mod native;

use std::fmt;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use anyhow::{Context, Result};
use async_trait::async_trait;
use procfs::Current;

use crate::artifact::{ClientConfig, DiskRates, Engine, Host, Program, Source, Storage};
use crate::client::{Entrant, Places};
use crate::profiler::{Cgroup, Target};
use crate::sidecar::Pipes;
pub use docker::{Docker, MOCK_HOST, MOCK_PORT, client_user, swarm};
pub use helpers::find_helpers;
pub use native::{Entry, Native};

/// This very program, even if its file has been rebuilt since it started.
const OWN_PROGRAM: &str = "/proc/self/exe";

#[derive(Clone, Copy, Debug, PartialEq, clap::ValueEnum)]
pub enum Kind {
    /// Docker where an engine answers, else native
    Auto,
    /// Each client in a container
    Docker,
    /// Each client as a local process, from PATH or --binary
    Native,
}

/// What a run asks of its runtime.
#[derive(Clone, Debug, Default)]
pub struct Needs {
    pub work_dir: Option<PathBuf>,
    pub memory_limit: Option<u64>,
    /// Another engine for the mock, and the address that it is to serve on.
    pub mock_host: Option<(String, Ipv4Addr)>,
}

/// What a client runs from.
pub struct Supply {
    pub source: Source,
    /// The program to start. Nothing for an image that has its own entrypoint.
    pub bare: Option<PathBuf>,
    /// When a local program was last written, at the time that it was hashed.
    modified: Option<SystemTime>,
}

#[async_trait(?Send)]
pub trait Runtime {
    fn engine(&self) -> Engine;

    /// Refuses if another run is going on, and clears away what dead ones left. Returns how much that was.
    async fn claim(&mut self, needs: Needs) -> Result<usize>;

    /// The disk that downloads go to, as it is now.
    async fn storage(&self) -> Result<Storage>;

    async fn disk_rates(&self) -> Result<DiskRates>;

    /// The machine that clients run on.
    async fn host(&self) -> Result<Host>;

    /// The machine that the mock runs on, if it is another.
    async fn mock_host(&self) -> Result<Option<Host>>;

    /// Whether there is a network between the controller and the clients.
    fn is_remote(&self) -> bool;

    /// Whether a client can be kept to some of the cores.
    fn can_pin(&self) -> bool;

    /// A cgroup like those that clients will get, or why their counters cannot be read, with a fix.
    async fn accounting(&self) -> Result<Cgroup>;

    /// What `provide` would do, without doing it.
    async fn survey(&self, entrant: &Entrant) -> Result<String>;

    /// An error says why the client is unavailable, and how to supply it.
    async fn provide(&self, entrant: &Entrant) -> Result<Supply>;

    /// For a server that is not a client.
    async fn provide_image(&self, reference: &str) -> Result<Supply>;

    /// The image that has this program, where there are images.
    async fn helper_image(&self) -> Result<Option<&str>>;

    /// Makes a file of ours readable to the mock of every later leg. Returns its path there.
    async fn share(&mut self, file: &Path) -> Result<PathBuf>;

    /// Only one may exist at a time.
    fn sandbox(&self) -> Box<dyn Sandbox + '_>;

    /// Removes all that the run made, and lets the next one in.
    async fn release(&mut self) -> Result<()>;
}

/// One leg's network, folders and processes. The steps come in this order, and `remove` may
/// follow any of them.
#[async_trait(?Send)]
pub trait Sandbox {
    async fn prepare(&mut self, ports: Ports) -> Result<Places>;

    async fn start_sidecars(&mut self) -> Result<Sidecars>;

    /// Some clients take no address for TLS.
    async fn mock_name(&self) -> Result<&'static str>;

    async fn start_client(&mut self, supply: &Supply, config: &ClientConfig, limits: Limits) -> Result<Started>;

    /// Kills the client, and starts it again on what it left. Its counters start from nothing.
    async fn restart(&self) -> Result<Started>;

    /// Waits for the client to end by itself.
    async fn exit(&self) -> Result<Exit>;

    /// Stops the client's processes where they are, with their counters still readable.
    async fn freeze(&self) -> Result<()>;

    /// The last `lines` lines of the client's output, or more.
    async fn output(&self, lines: usize) -> Result<Vec<u8>>;

    async fn kill(&mut self) -> Result<()>;

    async fn remove(&mut self) -> Result<()>;
}

#[derive(Clone, Default)]
pub struct Limits {
    pub memory_bytes: Option<u64>,
    /// None means any.
    pub cores: Vec<usize>,
}

/// Of an API.
#[derive(Clone, Copy)]
pub struct Ports {
    pub inside: u16,
    /// On 127.0.0.1, if it is free.
    pub on_host: u16,
}

pub struct Sidecars {
    pub mock: Pipes,
    pub probe: Pipes,
    pub mock_listens_on: SocketAddr,
    pub backup_listens_on: SocketAddr,
    /// The name or the address by which the client reaches the mock.
    pub mock_host: &'static str,
    /// The network has a way out, so the probe must close it to all but the mock before a client starts.
    pub needs_fence: bool,
    /// Where the controller might reach the probe directly, and so the client too.
    pub probe_address: Option<IpAddr>,
}

pub struct Started {
    /// On the leg's own network.
    pub address: IpAddr,
    pub target: Target,
}

#[derive(Clone, Copy, Debug)]
pub struct Exit {
    /// 128 and its number for a signal.
    pub code: i64,
    pub out_of_memory: bool,
}

impl fmt::Display for Exit {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.code {
            _ if self.out_of_memory => write!(out, "was killed for running out of memory"),
            code @ 129..=192 => write!(out, "was ended by signal {}", code - 128),
            code => write!(out, "exited with code {code}"),
        }
    }
}

/// Changes nothing until the runtime is claimed.
pub async fn choose(kind: Kind) -> Result<Box<dyn Runtime>> {
    if kind != Kind::Native {
        match Docker::connect().await? {
            Ok(docker) => return Ok(Box::new(docker)),
            Err(absent) if kind == Kind::Docker => {
                anyhow::bail!("{absent}; start Docker, set DOCKER_HOST, or use --runtime native")
            }
            Err(_) => {}
        }
    }
    Ok(Box::new(Native::new().await?))
}

fn has_swap() -> bool {
    procfs::Meminfo::current().map_or(true, |memory| memory.swap_total > 0)
}

fn describe_program(path: &Path) -> Result<Program> {
    let sha256 = crate::probe::hash_file(path).with_context(|| format!("cannot read {}", path.display()))?;
    let path = if path == Path::new(OWN_PROGRAM) { std::env::current_exe()? } else { path.to_owned() };
    Ok(Program { path, sha256 })
}

/// Names a run to the one that it keeps out.
fn introduction() -> String {
    let (pid, now) = (std::process::id(), jiff::Timestamp::now().strftime("%F %T UTC"));
    format!("process {pid} on {}, started {now}", rustix::system::uname().nodename().to_string_lossy())
}

fn refusal(other: &str) -> anyhow::Error {
    anyhow::anyhow!("another run is going on here ({other}), and two would spoil each other; wait for it, or stop it")
}
