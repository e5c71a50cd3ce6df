//! Makes the service and its secrets, and removes them.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use base64::prelude::{BASE64_STANDARD, Engine};
use bollard::models::{
    Mount, MountType, NetworkAttachmentConfig, NodeState, SecretSpec, ServiceSpec, ServiceSpecMode,
    ServiceSpecModeReplicated, Task, TaskSpec, TaskSpecContainerSpec, TaskSpecContainerSpecFile,
    TaskSpecContainerSpecSecrets, TaskSpecLogDriver, TaskSpecPlacement, TaskSpecRestartPolicy,
    TaskSpecRestartPolicyConditionEnum,
};
use bollard::query_parameters::{ListSecretsOptions, ListServicesOptions, ListTasksOptions};
use jiff::Timestamp;
use tokio::time::{Instant, sleep};

use super::{Mission, SLOT_VARIABLE, Swarm, follow};
use crate::runtime::docker::containers::strings;
use crate::runtime::docker::{Docker, if_found, with_label};

/// On services and secrets. A task's container must not have the label of a leg's, or the run in it would clear it away.
const MISSION_LABEL: &str = "nntp-bench.mission";
const DEADLINE_LABEL: &str = "nntp-bench.deadline";
const MAX_SECRET: usize = 500 * 1000;
/// For a task to clear its leg away.
const STOPPING_TIME: Duration = Duration::from_secs(60);

impl Swarm {
    pub(super) async fn create_service(&self, name: &str, mission: &Mission) -> Result<()> {
        let labels = [(MISSION_LABEL, self.docker.run_id.clone()), (DEADLINE_LABEL, mission.deadline.to_string())];
        let labels = Some(HashMap::from(labels.map(|(key, value)| (key.to_owned(), value))));
        let mut secrets = Vec::new();
        for (number, (path, bytes)) in mission.files.iter().enumerate() {
            let (shown, secret_name) = (path.display().to_string(), Some(format!("{name}-{number}")));
            ensure!(
                (1..=MAX_SECRET).contains(&bytes.len()),
                "{shown} must have 1 byte to 500 kB to go to the nodes as a Swarm secret"
            );
            let spec = SecretSpec {
                name: secret_name.clone(),
                labels: labels.clone(),
                data: Some(BASE64_STANDARD.encode(bytes)),
                ..Default::default()
            };
            let root = || Some("0".to_owned());
            secrets.push(TaskSpecContainerSpecSecrets {
                file: Some(TaskSpecContainerSpecFile {
                    name: Some(shown),
                    uid: root(),
                    gid: root(),
                    mode: Some(0o400),
                }),
                secret_id: Some(self.docker.api.create_secret(spec).await?.id),
                secret_name,
            });
        }
        let mounts = mission.mounts.iter().map(|(source, target, read_only)| Mount {
            typ: Some(MountType::BIND),
            source: Some(source.display().to_string()),
            target: Some(target.display().to_string()),
            read_only: Some(*read_only),
            ..Default::default()
        });
        let container = TaskSpecContainerSpec {
            image: Some(self.image.clone()),
            args: strings(["agent", mission.role.into()]),
            env: Some([format!("{SLOT_VARIABLE}={{{{.Task.Slot}}}}")].into_iter().chain(mission.env.clone()).collect()),
            dir: Some(mission.working_dir.display().to_string()),
            secrets: Some(secrets),
            mounts: Some(mounts.collect()),
            stop_grace_period: Some(STOPPING_TIME.as_nanos() as i64),
            capability_drop: strings(["ALL"]),
            capability_add: strings(["CAP_DAC_OVERRIDE"]),
            ..Default::default()
        };
        // Job mode would start a failed task again, and would not notice a lost node.
        let never =
            TaskSpecRestartPolicy { condition: Some(TaskSpecRestartPolicyConditionEnum::NONE), ..Default::default() };
        let task = TaskSpec {
            container_spec: Some(container),
            restart_policy: Some(never),
            placement: Some(TaskSpecPlacement {
                max_replicas: mission.one_per_node.then_some(1),
                ..Default::default()
            }),
            networks: Some(vec![NetworkAttachmentConfig { target: Some("host".to_owned()), ..Default::default() }]),
            log_driver: Some(TaskSpecLogDriver { name: Some("json-file".to_owned()), options: None }),
            ..Default::default()
        };
        let replicated = Some(ServiceSpecModeReplicated { replicas: Some(mission.tasks as i64) });
        let mode = Some(ServiceSpecMode { replicated, ..Default::default() });
        let spec =
            ServiceSpec { name: Some(name.to_owned()), labels, task_template: Some(task), mode, ..Default::default() };
        self.docker.api.create_service(spec, None).await.map(drop).context("cannot create the service")
    }
}

impl Docker {
    pub(super) fn manages_a_swarm(&self) -> bool {
        self.info.swarm.as_ref().and_then(|swarm| swarm.control_available) == Some(true)
    }

    pub(super) async fn tasks_of(&self, service: &str) -> Result<Vec<Task>> {
        let filters = Some(HashMap::from([("service".to_owned(), vec![service.to_owned()])]));
        Ok(self.api.list_tasks(Some(ListTasksOptions { filters })).await?)
    }

    /// Returns once its tasks have stopped, on every node that can be reached.
    pub(super) async fn remove_service(&self, mission: &str) -> Result<()> {
        let (filters, mut tasks) = (with_label(&format!("{MISSION_LABEL}={mission}")), Vec::new());
        for service in
            self.api.list_services(Some(ListServicesOptions { filters: filters.clone(), ..Default::default() })).await?
        {
            let id = service.id.unwrap_or_default();
            tasks.extend(self.tasks_of(&id).await?);
            self.api.delete_service(&id).await?;
        }
        for secret in self.api.list_secrets(Some(ListSecretsOptions { filters })).await? {
            if_found(self.api.delete_secret(&secret.id.unwrap_or_default()).await)?;
        }
        let deadline = Instant::now() + 2 * STOPPING_TIME;
        for (id, node) in tasks.into_iter().filter_map(|task| task.id.zip(task.node_id)) {
            while if_found(self.api.inspect_task(&id).await)?.is_some() && self.is_up(&node).await? {
                ensure!(Instant::now() < deadline, "its tasks do not stop");
                sleep(Duration::from_millis(200)).await;
            }
        }
        Ok(())
    }

    async fn is_up(&self, node: &str) -> Result<bool> {
        Ok(if_found(self.api.inspect_node(node).await)?.and_then(|node| node.status?.state) == Some(NodeState::READY))
    }

    /// Removes the missions of controllers that were killed. A live one removes its own as soon as its
    /// tasks have ended. Returns how many there were.
    pub async fn sweep_services(&self) -> Result<usize> {
        if !self.manages_a_swarm() {
            return Ok(0);
        }
        let mut dead = std::collections::HashSet::new();
        let is_past =
            |time: &str, by: Duration| time.parse::<Timestamp>().is_ok_and(|time| time + by < Timestamp::now());
        for secret in self.api.list_secrets(Some(ListSecretsOptions { filters: with_label(MISSION_LABEL) })).await? {
            let labels = secret.spec.and_then(|spec| spec.labels).unwrap_or_default();
            let Some((mission, deadline)) = labels.get(MISSION_LABEL).zip(labels.get(DEADLINE_LABEL)) else { continue };
            let tasks = self.tasks_of(&format!("nntp-bench-{mission}-agents")).await.unwrap_or_default();
            let ended_long_ago = |task: &Task| {
                let since = task.status.as_ref().and_then(|status| status.timestamp.as_deref());
                follow::has_ended(task) && since.is_some_and(|time| is_past(time, STOPPING_TIME))
            };
            if is_past(deadline, 3 * STOPPING_TIME) || (!tasks.is_empty() && tasks.iter().all(ended_long_ago)) {
                dead.insert(mission.clone());
            }
        }
        for mission in &dead {
            self.remove_service(mission).await?;
        }
        Ok(dead.len())
    }
}
