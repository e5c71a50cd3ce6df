//! Removes what carries our label. Only the holder of the lock does, so no live run is harmed.

use std::path::Path;

use anyhow::{Context, Result};
use bollard::models::{Network, NetworkDisconnectRequest};
use bollard::query_parameters::{ListContainersOptions, ListNetworksOptions, ListVolumesOptions, RemoveVolumeOptions};
use futures_util::future::try_join_all;

use super::{Docker, RUN_LABEL, if_found, lock, with_label};
use crate::sidecar::ProbeSidecar;

/// On a leg's network, so that a later run can find the downloads of a dead one.
pub const WORK_DIR_LABEL: &str = "nntp-bench.work-dir";

/// The folder, within `--work-dir`, of one run's downloads.
pub fn downloads_folder(run_id: &str) -> String {
    format!("nntp-bench-{run_id}")
}

impl Docker {
    pub(super) async fn sweep_own(&self) -> Result<()> {
        self.sweep(&format!("{RUN_LABEL}={}", self.run_id)).await.map(drop)
    }

    /// Spares the lock. Returns how many things it removed.
    pub(super) async fn sweep(&self, label: &str) -> Result<usize> {
        let filters = || with_label(label);
        let (mut containers, networks, volumes) = tokio::try_join!(
            self.api.list_containers(Some(ListContainersOptions {
                all: true,
                filters: filters(),
                ..Default::default()
            })),
            self.api.list_networks(Some(ListNetworksOptions { filters: filters() })),
            self.api.list_volumes(Some(ListVolumesOptions { filters: filters() })),
        )?;
        let volumes = volumes.volumes.unwrap_or_default();
        containers.retain(|container| !container.names.iter().flatten().any(|name| name[1..] == *lock::NAME));

        try_join_all(containers.iter().flat_map(|container| &container.id).map(|id| self.remove_container(id))).await?;
        let remove_volume =
            async |name: &str| if_found(self.api.remove_volume(name, None::<RemoveVolumeOptions>).await);
        tokio::try_join!(
            try_join_all(networks.iter().map(|network| self.remove_network(network))),
            try_join_all(volumes.iter().map(|volume| remove_volume(&volume.name))),
        )?;
        Ok(containers.len() + networks.len() + volumes.len())
    }

    async fn remove_network(&self, network: &Network) -> Result<()> {
        let label = |name: &str| network.labels.as_ref()?.get(name);
        if let (Some(work_dir), Some(run_id)) = (label(WORK_DIR_LABEL), label(RUN_LABEL)) {
            let removed = self.remove_downloads(Path::new(work_dir), run_id).await;
            removed.with_context(|| format!("cannot remove the downloads in {work_dir}"))?;
        }
        let id = network.id.as_deref().unwrap_or_default();
        // Only a controller in a container can still be on it.
        let members = if_found(self.api.inspect_network(id, None).await)?.and_then(|network| network.containers);
        for container in members.unwrap_or_default().into_keys() {
            self.api.disconnect_network(id, NetworkDisconnectRequest { container, force: Some(true) }).await?;
        }
        if_found(self.api.remove_network(id).await).map(drop)
    }

    /// They belong to the client's user, so it takes a container to delete them.
    async fn remove_downloads(&self, work_dir: &Path, run_id: &str) -> Result<()> {
        let folder = Path::new(lock::DISK).join(downloads_folder(run_id));
        if self.needs.work_dir.as_deref() == Some(work_dir) {
            return self.keeper()?.remove(&folder).await;
        }
        let sweeper = self.create(&self.name(run_id), self.disk_sidecar_body(Some(work_dir)).await?).await?;
        ProbeSidecar::start(self.start_attached(&sweeper).await?).await?.remove(&folder).await?;
        self.remove_container(&sweeper).await
    }
}
