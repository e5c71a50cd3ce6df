//! One leg: a folder, the two sidecars and the client, as child processes.

use std::cell::Cell;
use std::collections::VecDeque;
use std::io::Read;
use std::net::{IpAddr, Ipv4Addr};
use std::os::unix::fs::{DirBuilderExt, symlink};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{env, fs};

use anyhow::{Context, Result, ensure};
use async_trait::async_trait;
use procfs::process::Process;
use rustix::process::{Pid, Signal, getegid, geteuid, kill_process_group};
use tokio::process::{Child, Command};

use super::enter::{Entry, Network};
use super::{Native, cgroups, modified};
use crate::artifact::ClientConfig;
use crate::client::Places;
use crate::profiler::Target;
use crate::runtime::{Exit, Limits, OWN_PROGRAM, Ports, Sandbox, Sidecars, Started, Supply};
use crate::sidecar::{Pipes, Relay};

const HOST: &str = "127.0.0.1";
const ADDRESS: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
const KEPT_OUTPUT: usize = 16 << 20;

pub struct Processes<'a> {
    native: &'a Native,
    folder: PathBuf,
    places: Places,
    /// The first one made the leg's network.
    sidecars: Vec<Child>,
    client: Option<Client>,
    output: Arc<Mutex<VecDeque<u8>>>,
}

struct Client {
    group: Cell<Pid>,
    /// With the command that starts it again.
    child: tokio::sync::Mutex<(Child, Command)>,
    memory_limit: Option<u64>,
}

impl<'a> Processes<'a> {
    pub fn new(native: &'a Native) -> Self {
        let folder = native.belongings().folder.clone();
        let places = Places::under(&folder, HOST, 0, (geteuid().as_raw(), getegid().as_raw()));
        Self { native, folder, places, sidecars: Vec::new(), client: None, output: Arc::default() }
    }

    fn network(&self) -> Option<Network> {
        let maker = self.sidecars.first().and_then(Child::id);
        self.native.network.is_ok().then(|| maker.map_or(Network::New, Network::Of))
    }

    async fn start_sidecar(&mut self) -> Result<Pipes> {
        let mut command = Entry::new(self.network(), None).command();
        let mut child = command.args([OWN_PROGRAM, "sidecar"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        // Its network is there to be joined only once it has become the sidecar.
        let process = Process::new(child.id().context("a sidecar ended at once")? as i32)?;
        while process.cmdline()?.get(1).is_none_or(|word| word != "sidecar") {
            ensure!(child.try_wait()?.is_none(), "a sidecar ended at once");
            tokio::time::sleep(Duration::from_millis(1)).await;
        }
        let (output, input) = child.stdout.take().zip(child.stdin.take()).expect("both are piped");
        self.sidecars.push(child);
        Ok(Pipes { output: Box::pin(output), input: Box::pin(input) })
    }

    /// Returns the PATH, which starts with the helpers that were recorded, under their names.
    fn install(&self, supply: &Supply, config: &ClientConfig) -> Result<std::ffi::OsString> {
        self.places.install(config)?;
        let helpers = self.folder.join("helpers");
        fs::create_dir(&helpers)?;
        for (name, helper) in &supply.source.helpers {
            helper.iter().try_for_each(|helper| symlink(&helper.path, helpers.join(name)))?;
        }
        Ok(env::join_paths([helpers].into_iter().chain(env::split_paths(&env::var_os("PATH").unwrap_or_default())))?)
    }

    fn launch(&self, command: &mut Command, memory_limit: Option<u64>) -> Result<(Child, Pid, Started)> {
        let cgroup = self.native.cgroup.as_ref().ok();
        cgroup.map(|group| cgroups::create(group, memory_limit)).transpose()?;
        let child = command.spawn()?;
        let group = child.id().and_then(|pid| Pid::from_raw(pid as i32)).context("the client has no process id")?;
        let target = cgroup.cloned().map_or(Target::Tree(group.as_raw_pid()), Target::Cgroup);
        Ok((child, group, Started { address: ADDRESS, target }))
    }

    fn signal(&self, signal: Signal) {
        if let Some(client) = &self.client {
            // There may be nobody left in it.
            let _ = kill_process_group(client.group.get(), signal);
        }
        self.native.cgroup.iter().for_each(|group| cgroups::signal(group, signal));
    }
}

/// Keeps the end of what is written to the pipe, in memory, where it is not billed to the client.
fn collect(mut pipe: std::io::PipeReader, output: Arc<Mutex<VecDeque<u8>>>) {
    let mut chunk = vec![0; 64 << 10];
    while let Ok(size @ 1..) = pipe.read(&mut chunk) {
        let mut output = output.lock().expect("no holder panics");
        output.extend(&chunk[..size]);
        let excess = output.len().saturating_sub(KEPT_OUTPUT);
        output.drain(..excess);
    }
}

fn exit_code(status: ExitStatus) -> i64 {
    status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(-1).into()
}

#[async_trait(?Send)]
impl Sandbox for Processes<'_> {
    async fn prepare(&mut self, ports: Ports) -> Result<Places> {
        // The config in it holds the API key.
        fs::DirBuilder::new()
            .mode(0o700)
            .create(&self.folder)
            .with_context(|| format!("cannot make {}", self.folder.display()))?;
        self.places.folders().into_iter().try_for_each(fs::create_dir)?;
        self.places.api_port = match self.native.network {
            Ok(()) => ports.inside,
            Err(_) => Relay::bind(ports.on_host).await?.local_addr()?.port(),
        };
        Ok(self.places.clone())
    }

    async fn start_sidecars(&mut self) -> Result<Sidecars> {
        let (mock, probe) = (self.start_sidecar().await?, self.start_sidecar().await?);
        let probe_address = self.native.network.is_err().then_some(ADDRESS);
        let free_port = (ADDRESS, 0).into();
        Ok(Sidecars {
            mock,
            probe,
            mock_listens_on: free_port,
            backup_listens_on: free_port,
            mock_host: "127.0.0.1",
            needs_fence: false,
            probe_address,
        })
    }

    async fn mock_name(&self) -> Result<&'static str> {
        let found = tokio::net::lookup_host(("localhost", 0)).await;
        found.map(|_| "localhost").context("TLS needs the name localhost; add it to /etc/hosts")
    }

    async fn start_client(&mut self, supply: &Supply, config: &ClientConfig, limits: Limits) -> Result<Started> {
        let program = supply.bare.as_ref().expect("a native supply is a program");
        ensure!(
            modified(program) == supply.modified,
            "{} changed during the run; start the run again",
            program.display()
        );
        let path = self.install(supply, config)?;
        let (reader, writer) = std::io::pipe()?;
        let mut command =
            Entry::new(self.network(), self.native.cgroup.as_ref().ok()).on_cores(&limits.cores).command();
        command.arg(program).args(&config.args).current_dir(&self.places.config_dir);
        // Of the user's environment, only what a local build may need in order to load.
        command.env_clear().envs(env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH"));
        command.env("PATH", path).envs(&config.env).stdout(writer.try_clone()?).stderr(writer);
        let output = self.output.clone();
        std::thread::spawn(move || collect(reader, output));

        let (child, group, started) = self.launch(&mut command, limits.memory_bytes)?;
        self.client =
            Some(Client { group: group.into(), child: (child, command).into(), memory_limit: limits.memory_bytes });
        Ok(started)
    }

    async fn restart(&self) -> Result<Started> {
        let client = self.client.as_ref().context("no client was started")?;
        let (child, command) = &mut *client.child.lock().await;
        self.signal(Signal::KILL);
        child.wait().await?;
        if let Ok(group) = &self.native.cgroup {
            cgroups::remove(group).await?;
        }
        let (successor, group, started) = self.launch(command, client.memory_limit)?;
        *child = successor;
        client.group.set(group);
        Ok(started)
    }

    async fn exit(&self) -> Result<Exit> {
        let status = self.client.as_ref().context("no client was started")?.child.lock().await.0.wait().await?;
        ensure!(
            status.code() != Some(Entry::FAILURE.into()),
            "the client could not be started; its log in the report says why"
        );
        let kills = self.native.cgroup.as_ref().ok().and_then(|group| group.oom_kills().ok());
        Ok(Exit { code: exit_code(status), out_of_memory: kills.is_some_and(|kills| kills > 0) })
    }

    async fn freeze(&self) -> Result<()> {
        self.signal(Signal::STOP);
        Ok(())
    }

    async fn output(&self, _lines: usize) -> Result<Vec<u8>> {
        Ok(self.output.lock().expect("no holder panics").clone().into())
    }

    async fn kill(&mut self) -> Result<()> {
        self.signal(Signal::KILL);
        if let Some(client) = self.client.take() {
            client.child.into_inner().0.wait().await?;
        }
        Ok(())
    }

    async fn remove(&mut self) -> Result<()> {
        self.kill().await?;
        for mut sidecar in self.sidecars.drain(..) {
            sidecar.kill().await?;
        }
        self.native.belongings().remove().await.map(drop)
    }
}
