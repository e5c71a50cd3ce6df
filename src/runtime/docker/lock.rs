//! One run per engine. The lock is a container's name, which the engine gives out only once. The
//! container is a sidecar, so it ends, and the name is free, as soon as its controller is gone.

use std::path::Path;
use std::time::Duration;

use anyhow::Result;
use bollard::models::{ContainerCreateBody, HostConfig};
use tokio::time::{Instant, sleep};

use super::containers::strings;
use super::{Docker, if_found, status_of};
use crate::runtime::{introduction, refusal};
use crate::sidecar::ProbeSidecar;

pub const NAME: &str = "nntp-bench-lock";
/// Where the keeper sees the disk that downloads go to.
pub const DISK: &str = "/disk";
const OWNER_LABEL: &str = "nntp-bench.owner";
/// The lock of a run that was just killed takes a moment to go.
const PATIENCE: Duration = Duration::from_secs(3);

impl Docker {
    pub(super) async fn lock(&self) -> Result<ProbeSidecar> {
        let mut body = self.disk_sidecar_body(self.needs.work_dir.as_deref()).await?;
        body.labels = Some([(OWNER_LABEL.to_owned(), introduction())].into());
        body.volumes.get_or_insert_default().push(super::share::COPIES.to_owned());
        let deadline = Instant::now() + PATIENCE;
        loop {
            match self.create(NAME, body.clone()).await {
                Err(error) if status_of(&error) == Some(409) => {}
                created => return ProbeSidecar::start(self.start_attached(&created?).await?).await,
            }
            sleep(Duration::from_millis(100)).await;
            let holder = if_found(self.api.inspect_container(NAME, None).await)?;
            let Some(holder) = holder.filter(|_| Instant::now() > deadline) else { continue };
            if holder.state.and_then(|state| state.running) == Some(true) {
                let owner = holder.config.and_then(|config| config.labels?.remove(OWNER_LABEL));
                return Err(refusal(&owner.unwrap_or_default()));
            }
            self.remove_container(&holder.id.unwrap_or_default()).await?;
        }
    }

    pub(super) async fn unlock(&mut self) -> Result<()> {
        // By id, since the name may pass to the next run at any moment from here on.
        let own = if_found(self.api.inspect_container(NAME, None).await)?.filter(|holder| {
            let labels = holder.config.as_ref().and_then(|config| config.labels.as_ref());
            labels.and_then(|labels| labels.get(super::RUN_LABEL)) == Some(&self.run_id)
        });
        if let Some(id) = own.and_then(|holder| holder.id) {
            self.remove_container(&id).await?;
        }
        self.keeper = None;
        Ok(())
    }

    /// A sidecar that has `work_dir`, or else a volume, at [`DISK`], and may delete there.
    pub(super) async fn disk_sidecar_body(&self, work_dir: Option<&Path>) -> Result<ContainerCreateBody> {
        let host = HostConfig {
            auto_remove: Some(true),
            network_mode: Some("none".to_owned()),
            binds: work_dir.map(|folder| vec![format!("{}:{DISK}", folder.display())]),
            cap_add: strings(["DAC_OVERRIDE", "FOWNER"]),
            ..Default::default()
        };
        let volumes = strings([DISK]).filter(|_| work_dir.is_none());
        Ok(ContainerCreateBody { volumes, ..self.sidecar_body(host).await? })
    }
}
