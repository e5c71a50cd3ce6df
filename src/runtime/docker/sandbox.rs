//! One leg: an internal network, two volumes, the two sidecars and the client.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use async_trait::async_trait;
use bollard::models::{
    ContainerCreateBody, EndpointSettings, HealthConfig, HostConfig, Mount, MountType, MountVolumeOptions,
    NetworkConnectRequest, NetworkCreateRequest, NetworkingConfig,
};
use bollard::query_parameters::UploadToContainerOptions;
use procfs::process::Process;

use super::bundle::Archive;
use super::containers::{readable_log, strings};
use super::sweep::{WORK_DIR_LABEL, downloads_folder};
use super::{Docker, if_found};
use crate::artifact::ClientConfig;
use crate::client::Places;
use crate::profiler::Target;
use crate::runtime::{Exit, Limits, Ports, Sandbox, Sidecars, Started, Supply};

pub const MOCK_HOST: &str = "mock";
pub const MOCK_PORT: u16 = 1119;
const BACKUP_PORT: u16 = 1120;
const CLIENT_IDS: (u32, u32) = (1000, 1000);
/// Processes and threads. A leg has at most 1,000 connections to each of two servers.
const MOST_TASKS: i64 = 8192;
const LONGEST_SYNC: Duration = Duration::from_secs(600);

/// An image with its own entrypoint starts as it likes, and is told the ids to drop to.
pub fn client_user(supply: &Supply, places: &Places) -> Option<String> {
    supply.bare.as_ref().map(|_| format!("{}:{}", places.uid, places.gid))
}

pub struct Containers<'a> {
    docker: &'a Docker,
    network: String,
    /// Its name, until it has an id.
    client: String,
    places: Places,
    /// With the mock on another machine, the client joins the probe's network, which the probe can fence.
    probe: String,
}

impl<'a> Containers<'a> {
    pub fn new(docker: &'a Docker) -> Self {
        let places = Places::under("/", "0.0.0.0", 0, CLIENT_IDS);
        Self { docker, network: docker.name("net"), client: docker.name("client"), places, probe: docker.name("probe") }
    }

    fn host_config(&self) -> HostConfig {
        HostConfig { network_mode: Some(self.network.clone()), ..Default::default() }
    }

    /// The engine makes the volume when it is first used.
    fn mount(&self, host: &mut HostConfig, folder: &Path, read_only: bool) {
        let (docker, target) = (self.docker, folder.display().to_string());
        if let Some(work_dir) = docker.needs.work_dir.as_ref().filter(|_| folder == self.places.download_dir) {
            let (source, mode) = (work_dir.join(downloads_folder(&docker.run_id)), if read_only { "ro" } else { "rw" });
            return host.binds.get_or_insert_default().push(format!("{}:{target}:{mode}", source.display()));
        }
        let options = MountVolumeOptions { no_copy: Some(true), labels: Some(docker.labels()), ..Default::default() };
        host.mounts.get_or_insert_default().push(Mount {
            typ: Some(MountType::VOLUME),
            source: Some(docker.name(target.trim_start_matches('/'))),
            target: Some(target),
            read_only: Some(read_only),
            volume_options: Some(options),
            ..Default::default()
        });
    }

    fn client_body(&self, supply: &Supply, config: &ClientConfig, limits: Limits) -> ContainerCreateBody {
        let limit = limits.memory_bytes.map(|bytes| bytes as i64);
        let mut host = HostConfig {
            cpuset_cpus: Some(limits.cores.iter().map(usize::to_string).collect::<Vec<_>>().join(",")),
            memory: limit,
            // Otherwise the limit would only move pages to swap.
            memory_swap: limit,
            memory_swappiness: limit.and(Some(0)).filter(|_| self.docker.info.swap_limit == Some(false)),
            // What an entrypoint needs to change owners and drop to its user.
            cap_drop: strings(["ALL"]),
            cap_add: strings(["CHOWN", "DAC_OVERRIDE", "FOWNER", "SETUID", "SETGID", "KILL"]),
            pids_limit: Some(MOST_TASKS).filter(|_| self.docker.info.pids_limit == Some(true)),
            log_config: readable_log(),
            ..self.host_config()
        };
        if self.docker.far.is_some() {
            host.network_mode = Some(format!("container:{}", self.probe));
        }
        self.mount(&mut host, &self.places.config_dir, false);
        self.mount(&mut host, &self.places.download_dir, false);
        ContainerCreateBody {
            image: supply.source.image.as_ref().map(|image| image.id.clone()),
            entrypoint: supply.bare.as_ref().map(|program| vec![program.display().to_string()]),
            cmd: Some(config.args.clone()).filter(|args| !args.is_empty()),
            env: Some(config.env.iter().map(|(name, value)| format!("{name}={value}")).collect()),
            user: client_user(supply, &self.places),
            // An image's own check would run, and be billed, inside the client's container.
            healthcheck: Some(HealthConfig { test: strings(["NONE"]), ..Default::default() }),
            host_config: Some(host),
            ..Default::default()
        }
    }

    async fn install(&self, config: &ClientConfig) -> Result<()> {
        let mut archive = Archive::new(Vec::new(), CLIENT_IDS);
        for folder in self.places.folders() {
            archive.add_folder(folder, 0o755)?;
        }
        for (name, text) in &config.files {
            let path = self.places.config_dir.join(name);
            for folder in path.ancestors().skip(1).filter(|folder| folder.starts_with(&self.places.config_dir)) {
                archive.add_folder(folder, 0o755)?;
            }
            archive.add_text(&path, 0o644, text)?;
        }
        let options = UploadToContainerOptions { path: "/".to_owned(), ..Default::default() };
        let body = bollard::body_full(archive.finish()?.into());
        Ok(self.docker.api.upload_to_container(&self.client, Some(options), body).await?)
    }

    async fn launch(&self) -> Result<Started> {
        self.docker.api.start_container(&self.client, None).await.context("cannot start the client")?;
        // A client that has exited already has no address, nor has one on the probe's network. Nothing else
        // answers at the probe's, so the leg goes on and learns of an exit as it would of a later one.
        let address = match self.docker.address_of(&self.client).await? {
            Some(address) => address,
            None => self.docker.address_of(&self.probe).await?.context("the probe has ended")?,
        };
        Ok(Started { address, target: Target::container(&self.client) })
    }

    /// A controller in a container has no route to the leg's network until it joins it.
    async fn join_network(&self) -> Result<()> {
        let api = &self.docker.api;
        let Some(id) = own_container_id() else { return Ok(()) };
        let mode = if_found(api.inspect_container(&id, None).await)?.and_then(|own| own.host_config?.network_mode);
        if mode.is_some_and(|mode| mode != "host" && mode != "none" && !mode.starts_with("container:")) {
            api.connect_network(&self.network, NetworkConnectRequest { container: id, endpoint_config: None }).await?;
        }
        Ok(())
    }
}

/// Docker mounts a container's `/etc/hostname` from a folder named after its id.
fn own_container_id() -> Option<String> {
    let mounts = Process::myself().ok()?.mountinfo().ok()?;
    let hostname = mounts.into_iter().find(|mount| mount.mount_point == Path::new("/etc/hostname"))?;
    hostname.root.rsplit('/').nth(1).filter(|id| id.len() == 64).map(str::to_owned)
}

#[async_trait(?Send)]
impl Sandbox for Containers<'_> {
    async fn prepare(&mut self, ports: Ports) -> Result<Places> {
        let mut labels = self.docker.labels();
        labels.extend(
            self.docker.needs.work_dir.iter().map(|folder| (WORK_DIR_LABEL.to_owned(), folder.display().to_string())),
        );
        let network = NetworkCreateRequest {
            name: self.network.clone(),
            internal: Some(self.docker.far.is_none()),
            enable_ipv6: Some(false),
            labels: Some(labels),
            ..Default::default()
        };
        self.docker.api.create_network(network).await.context("cannot make the leg's network")?;
        self.join_network().await?;
        self.places.api_port = ports.inside;
        Ok(self.places.clone())
    }

    async fn start_sidecars(&mut self) -> Result<Sidecars> {
        let docker = self.docker;
        let mock = async {
            if let Some((far, _)) = &docker.far {
                // On the machine's own network, so that no address translation stands in the way.
                let body = far
                    .sidecar_body(HostConfig { network_mode: Some("host".to_owned()), ..far.shared.clone() })
                    .await?;
                return far.start_attached(&far.create(&far.name("mock"), body).await?).await;
            }
            let alias = EndpointSettings { aliases: strings([MOCK_HOST]), ..Default::default() };
            let endpoints_config = Some(HashMap::from([(self.network.clone(), alias)]));
            let host = HostConfig { network_mode: Some(self.network.clone()), ..docker.shared.clone() };
            let mut body = docker.sidecar_body(host).await?;
            body.networking_config = Some(NetworkingConfig { endpoints_config });
            docker.start_attached(&docker.create(&docker.name("mock"), body).await?).await
        };
        let probe = async {
            let mut host = HostConfig { cap_add: strings(["DAC_READ_SEARCH"]), ..self.host_config() };
            if let Some((_, address)) = docker.far {
                // The engine's resolver would pass questions on to the outside; nothing answers there.
                (host.extra_hosts, host.dns) = (Some(vec![format!("{MOCK_HOST}:{address}")]), strings(["127.0.0.1"]));
                host.cap_add.get_or_insert_default().push("NET_ADMIN".to_owned());
            }
            self.mount(&mut host, &self.places.download_dir, true);
            let id = docker.create(&self.probe, docker.sidecar_body(host).await?).await?;
            anyhow::Ok((docker.start_attached(&id).await?, docker.address_of(&id).await?))
        };
        // Both run to their end, so that nothing is still being made during teardown.
        let (mock, probe) = tokio::join!(mock, probe);
        let (mock, (probe, probe_address)) =
            (mock.context("cannot start the mock")?, probe.context("cannot start the probe")?);
        let mock_address = docker.far.as_ref().map_or(Ipv4Addr::UNSPECIFIED, |(_, address)| *address);
        Ok(Sidecars {
            mock,
            probe,
            mock_listens_on: (mock_address, MOCK_PORT).into(),
            backup_listens_on: (mock_address, BACKUP_PORT).into(),
            mock_host: MOCK_HOST,
            needs_fence: docker.far.is_some(),
            // On this side of the link, that address is some other machine's.
            probe_address: probe_address.filter(|_| !docker.is_remote),
        })
    }

    async fn mock_name(&self) -> Result<&'static str> {
        Ok(MOCK_HOST)
    }

    async fn start_client(&mut self, supply: &Supply, config: &ClientConfig, limits: Limits) -> Result<Started> {
        self.client = self.docker.create(&self.client, self.client_body(supply, config, limits)).await?;
        self.install(config).await.context("cannot install the client's config")?;
        self.launch().await
    }

    async fn restart(&self) -> Result<Started> {
        self.docker.api.kill_container(&self.client, None).await?;
        self.docker.wait(&self.client).await?;
        self.launch().await
    }

    async fn exit(&self) -> Result<Exit> {
        let code = self.docker.wait(&self.client).await?;
        let state = self.docker.api.inspect_container(&self.client, None).await?.state;
        Ok(Exit { code, out_of_memory: state.and_then(|state| state.oom_killed) == Some(true) })
    }

    async fn freeze(&self) -> Result<()> {
        let started = Instant::now();
        loop {
            match self.docker.api.pause_container(&self.client).await {
                // runc soon gives up on a thread that waits for the disk, as one that syncs a large file does.
                Err(error) if error.to_string().contains("to freeze") && started.elapsed() < LONGEST_SYNC => {
                    tokio::time::sleep(Duration::from_millis(10)).await
                }
                outcome => return Ok(outcome?),
            }
        }
    }

    async fn output(&self, lines: usize) -> Result<Vec<u8>> {
        self.docker.log_tail(&self.client, lines).await
    }

    async fn kill(&mut self) -> Result<()> {
        self.docker.remove_container(&self.client).await
    }

    async fn remove(&mut self) -> Result<()> {
        let far = async {
            match &self.docker.far {
                Some((far, _)) => far.sweep_own().await,
                None => Ok(()),
            }
        };
        let (near, far) = tokio::join!(self.docker.sweep_own(), far);
        near.and(far)
    }
}
