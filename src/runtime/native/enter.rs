//! The step between the controller and each of a leg's processes: a copy of this program that moves
//! itself into the leg's cgroup and network, and then becomes the process. Changing namespaces
//! takes a process with one thread, which the controller is not.

use std::ffi::OsString;
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Stdio;

use anyhow::{Context, Result, ensure};
use rustix::net::{AddressFamily, SocketType, socket};
use rustix::process::{Signal, getegid, geteuid, set_parent_process_death_signal};
use rustix::thread::{UnshareFlags, move_into_link_name_space, unshare_unsafe};
use tokio::process::Command;

use crate::profiler::Cgroup;
use crate::runtime::OWN_PROGRAM;

#[derive(Clone, Copy, Debug)]
pub enum Network {
    New,
    /// That of this process.
    Of(u32),
}

#[derive(Debug, clap::Args)]
pub struct Entry {
    #[arg(long)]
    new_network: bool,
    #[arg(long)]
    network_of: Option<u32>,
    #[arg(long)]
    cgroup: Vec<PathBuf>,
    #[arg(long)]
    core: Vec<usize>,
    /// With none, it only shows that the rest works.
    #[arg(last = true)]
    command: Vec<OsString>,
}

impl Entry {
    /// The exit code that says that the process never ran, as with `env` and `docker run`.
    pub const FAILURE: u8 = 125;

    pub(super) fn new(network: Option<Network>, cgroup: Option<&Cgroup>) -> Self {
        Self {
            new_network: matches!(network, Some(Network::New)),
            network_of: network.and_then(|network| if let Network::Of(pid) = network { Some(pid) } else { None }),
            cgroup: cgroup.iter().flat_map(|group| group.folders()).map(Path::to_owned).collect(),
            core: Vec::new(),
            command: Vec::new(),
        }
    }

    pub(super) fn on_cores(self, cores: &[usize]) -> Self {
        Self { core: cores.into(), ..self }
    }

    /// The caller adds the program and its arguments.
    pub(super) fn command(&self) -> Command {
        let mut command = Command::new(OWN_PROGRAM);
        command.arg0(env!("CARGO_PKG_NAME")).arg("enter").args(self.new_network.then_some("--new-network"));
        command.args(self.network_of.map(|pid| format!("--network-of={pid}")));
        command.args(self.core.iter().map(|core| format!("--core={core}")));
        for folder in &self.cgroup {
            command.arg("--cgroup").arg(folder);
        }
        // In a group of its own, Ctrl-C reaches it only through the controller.
        command.arg("--").process_group(0).kill_on_drop(true).stdin(Stdio::null());
        command
    }

    pub(super) async fn rehearse(&self) -> Result<(), String> {
        let output = self.command().output().await.map_err(|error| error.to_string())?;
        let complaint = || String::from_utf8_lossy(&output.stderr).trim().trim_start_matches("error: ").to_owned();
        output.status.success().then_some(()).ok_or_else(complaint)
    }

    /// Returns only if there is no command, or on failure.
    pub fn enter(self) -> Result<()> {
        for folder in &self.cgroup {
            fs::write(folder.join("cgroup.procs"), "0").context("cannot join the cgroup")?;
        }
        if !self.core.is_empty() {
            crate::profiler::cores::pin_process(&self.core).context("cannot keep to the client's cores")?;
        }
        if self.new_network {
            make_network().context("cannot make a network namespace")?;
        }
        if let Some(pid) = self.network_of {
            for kind in &["user", "net"][usize::from(geteuid().is_root())..] {
                let namespace = File::open(format!("/proc/{pid}/ns/{kind}"))?;
                move_into_link_name_space(namespace.as_fd(), None).context("cannot join the leg's network")?;
            }
        }
        // This comes last, since a change of namespace can reset it.
        set_parent_process_death_signal(Some(Signal::KILL))?;
        let Some((program, arguments)) = self.command.split_first() else { return Ok(()) };
        let mut command = std::process::Command::new(program);
        if program == OWN_PROGRAM {
            command.arg0(env!("CARGO_PKG_NAME"));
        }
        Err(command.args(arguments).exec()).with_context(|| format!("cannot run {}", program.display()))
    }
}

/// Anyone but root needs a user namespace for it, and keeps their own ids in there.
fn make_network() -> Result<()> {
    let (user, group) = (geteuid(), getegid());
    let flags = if user.is_root() { UnshareFlags::NEWNET } else { UnshareFlags::NEWUSER | UnshareFlags::NEWNET };
    // SAFETY: only unsharing the table of open files is unsafe, and these flags do not.
    unsafe { unshare_unsafe(flags) }?;
    if !user.is_root() {
        fs::write("/proc/self/setgroups", "deny")?;
        fs::write("/proc/self/uid_map", format!("{0} {0} 1", user.as_raw()))?;
        fs::write("/proc/self/gid_map", format!("{0} {0} 1", group.as_raw()))?;
    }

    let socket = socket(AddressFamily::INET, SocketType::DGRAM, None)?;
    let mut name = [0; libc::IFNAMSIZ];
    name[..2].copy_from_slice(&b"lo".map(|byte| byte as libc::c_char));
    let request =
        libc::ifreq { ifr_name: name, ifr_ifru: libc::__c_anonymous_ifr_ifru { ifru_flags: libc::IFF_UP as i16 } };
    // SAFETY: this request reads one `ifreq`, and that is what it is given.
    let outcome = unsafe { libc::ioctl(socket.as_raw_fd(), libc::SIOCSIFFLAGS as _, &request) };
    ensure!(outcome == 0, std::io::Error::last_os_error());
    Ok(())
}
