//! Clients in containers. This is the only module that knows bollard.

mod apt;
mod bundle;
mod containers;
mod debian;
mod endpoint;
mod fitness;
mod images;
mod lock;
mod sandbox;
mod share;
mod supply;
pub mod swarm;
mod sweep;

use std::cell::RefCell;
use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, anyhow};
use async_trait::async_trait;
use bollard::errors::Error;
use bollard::models::{HostConfig, SystemInfo};
use tokio::sync::OnceCell;

use super::{Needs, Runtime, Sandbox, Supply};
use crate::artifact::{DiskRates, Engine, Host, Storage};
use crate::client::Entrant;
use crate::profiler::Cgroup;
use crate::sidecar::ProbeSidecar;
use endpoint::Endpoint;
pub use sandbox::{MOCK_HOST, MOCK_PORT, client_user};

/// On every container, network and volume, with the run's id.
const RUN_LABEL: &str = "nntp-bench.run";

pub struct Docker {
    api: bollard::Docker,
    info: SystemInfo,
    is_remote: bool,
    /// The engine that runs the mock, if it is not this one, and the address that it serves on.
    far: Option<(Box<Docker>, Ipv4Addr)>,
    run_id: String,
    needs: Needs,
    helper_image: OnceCell<String>,
    /// These have no container yet to keep them from being pruned.
    images_in_use: RefCell<Vec<String>>,
    /// What gives the mock the shared files.
    shared: HostConfig,
    /// The sidecar that holds the lock, from `claim` to `release`.
    keeper: Option<ProbeSidecar>,
}

impl Docker {
    /// The inner error says that there is no engine; the outer, that there is one we cannot use.
    pub async fn connect() -> Result<Result<Self, String>> {
        Self::connect_to(&Endpoint::usual()?).await
    }

    async fn connect_to(endpoint: &Endpoint) -> Result<Result<Self, String>> {
        Ok(endpoint.connect().await?.map(|(api, info)| Self {
            api,
            info,
            is_remote: endpoint.is_remote(),
            far: None,
            run_id: hex::encode(rand::random::<[u8; 4]>()),
            needs: Needs::default(),
            helper_image: OnceCell::new(),
            images_in_use: RefCell::default(),
            shared: HostConfig::default(),
            keeper: None,
        }))
    }

    fn labels(&self) -> HashMap<String, String> {
        HashMap::from([(RUN_LABEL.to_owned(), self.run_id.clone())])
    }

    fn name(&self, part: &str) -> String {
        format!("nntp-bench-{}-{part}", self.run_id)
    }

    fn keeper(&self) -> Result<&ProbeSidecar> {
        self.keeper.as_ref().context("the engine has not been claimed")
    }
}

#[async_trait(?Send)]
impl Runtime for Docker {
    fn engine(&self) -> Engine {
        let (info, text) = (&self.info, |field: &Option<String>| field.clone().unwrap_or_default());
        Engine::Docker {
            version: text(&info.server_version),
            api_version: self.api.client_version().to_string(),
            os: text(&info.operating_system),
            kernel: text(&info.kernel_version),
            cores: info.ncpu.unwrap_or(0) as u64,
            ram_bytes: info.mem_total.unwrap_or(0) as u64,
            storage_driver: text(&info.driver),
            cgroup_version: info.cgroup_version.map(|version| version.to_string()).unwrap_or_default(),
        }
    }

    async fn claim(&mut self, needs: Needs) -> Result<usize> {
        self.check_fitness(needs.memory_limit).await?;
        self.needs = needs;
        self.keeper = Some(self.lock().await?);
        let mut leftovers = self.sweep(RUN_LABEL).await?;
        if let Some((engine, address)) = self.needs.mock_host.clone() {
            let claim = async {
                let far = Self::connect_to(&Endpoint::named(&engine)?).await?.map_err(|absent| anyhow!(absent))?;
                self.far.insert((far.into(), address)).0.claim(Needs::default()).await
            };
            leftovers += claim.await.context("--mock-host")?;
        }
        Ok(leftovers)
    }

    fn is_remote(&self) -> bool {
        self.is_remote
    }

    async fn mock_host(&self) -> Result<Option<Host>> {
        match &self.far {
            Some((far, _)) => Ok(Some(Host { storage: None, ..far.host().await? })),
            None => Ok(None),
        }
    }

    async fn storage(&self) -> Result<Storage> {
        self.keeper()?.storage(lock::DISK.as_ref()).await
    }

    async fn disk_rates(&self) -> Result<DiskRates> {
        self.keeper()?.disk_rates(lock::DISK.as_ref()).await
    }

    async fn host(&self) -> Result<Host> {
        let (storage, engine) = (Some(self.storage().await?), Some(self.engine()));
        Ok(Host { os: self.info.operating_system.clone(), storage, engine, ..self.keeper()?.link().host().await? })
    }

    fn can_pin(&self) -> bool {
        self.info.cpu_set == Some(true)
    }

    async fn accounting(&self) -> Result<Cgroup> {
        let id = self.api.inspect_container(lock::NAME, None).await?.id.unwrap_or_default();
        let group = Cgroup::of_container(&id).and_then(|group| group.memory().map(|_| group));
        group.ok().context("containers' cgroups are not visible here, so CPU and memory will be unknown; run on the engine's own machine")
    }

    async fn survey(&self, entrant: &Entrant) -> Result<String> {
        self.survey_supply(entrant).await
    }

    async fn provide(&self, entrant: &Entrant) -> Result<Supply> {
        self.provide_supply(entrant).await
    }

    async fn provide_image(&self, reference: &str) -> Result<Supply> {
        self.chosen_image(reference).await
    }

    async fn helper_image(&self) -> Result<Option<&str>> {
        self.own_image().await.map(Some)
    }

    async fn share(&mut self, file: &Path) -> Result<PathBuf> {
        let engine = match &mut self.far {
            Some((far, _)) => far,
            None => self,
        };
        engine.share_file(file).await.context("cannot give the fixture to the engine")
    }

    fn sandbox(&self) -> Box<dyn Sandbox + '_> {
        Box::new(sandbox::Containers::new(self))
    }

    async fn release(&mut self) -> Result<()> {
        let far = match &mut self.far {
            Some((far, _)) => far.release().await,
            None => Ok(()),
        };
        if self.keeper.is_some() {
            self.sweep_own().await?;
            self.unlock().await?;
        }
        far
    }
}

fn with_label(label: &str) -> Option<HashMap<String, Vec<String>>> {
    Some(HashMap::from([("label".to_owned(), vec![label.to_owned()])]))
}

fn status_of(error: &Error) -> Option<u16> {
    match error {
        Error::DockerResponseServerError { status_code, .. } => Some(*status_code),
        _ => None,
    }
}

/// Nothing if the object does not exist.
fn if_found<T>(outcome: Result<T, Error>) -> Result<Option<T>> {
    match outcome {
        Err(error) if status_of(&error) == Some(404) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}
