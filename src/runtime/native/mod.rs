//! Clients as local processes, isolated as far as the system allows.

mod cgroups;
mod enter;
mod lock;
mod sandbox;

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use async_trait::async_trait;

use super::helpers::{describe_helpers, find_first};
use super::{Needs, OWN_PROGRAM, Runtime, Sandbox, Supply, describe_program};
use crate::artifact::{DiskRates, Engine, Host, Origin, Source, Storage};
use crate::cache::cache_dir;
use crate::client::{Choice, Entrant};
use crate::profiler::Cgroup;
pub use enter::Entry;
use enter::Network;
use lock::{Belongings, Lock};

pub struct Native {
    run_name: String,
    /// Where each leg's cgroup goes, or why there can be none.
    cgroup: Result<Cgroup, String>,
    network: Result<(), String>,
    lock: Option<Lock>,
}

impl Native {
    /// Finds out what isolation there is by trying it.
    pub async fn new() -> Result<Self> {
        let run_name = format!("nntp-bench-{}", hex::encode(rand::random::<[u8; 4]>()));
        let network = Entry::new(Some(Network::New), None).rehearse().await;
        let cgroup = cgroups::find_place(&run_name).await;
        Ok(Self { run_name, cgroup, network, lock: None })
    }

    fn disk(&self) -> &Path {
        self.belongings().folder.parent().expect("the leg's folder was made inside another")
    }

    fn belongings(&self) -> &Belongings {
        &self.lock.as_ref().expect("legs run between claim and release").belongings
    }
}

/// The program, and how it was found.
fn locate(entrant: &Entrant) -> Result<(PathBuf, Origin)> {
    let (spec, id) = (entrant.adapter.program()?, entrant.id());
    match &entrant.choice {
        Some(Choice::Image(image)) => {
            bail!("the image {image} needs Docker; start it, or use --binary {id}=PATH")
        }
        Some(Choice::Binary(path)) => Ok((path.clone(), Origin::Binary)),
        None if spec.built_in => Ok((OWN_PROGRAM.into(), Origin::BuiltIn)),
        None => find_first(&spec.names).map(|path| (path, Origin::Path)).with_context(|| {
            let package = spec.debian_packages.first().map(|package| format!(" (on Debian: apt install {package})"));
            format!(
                "{} is not on PATH; install it{}, give --binary {id}=PATH, or run with Docker",
                spec.names.first().unwrap_or(&id),
                package.unwrap_or_default()
            )
        }),
    }
}

fn modified(program: &Path) -> Option<std::time::SystemTime> {
    fs::metadata(program).and_then(|metadata| metadata.modified()).ok()
}

#[async_trait(?Send)]
impl Runtime for Native {
    fn engine(&self) -> Engine {
        let network = self.network.as_ref().err().map(|why| format!("clients share the host's network ({why})"));
        let cgroup = self.cgroup.as_ref().err().map(|why| format!("clients have no cgroup of their own ({why})"));
        Engine::Native { not_isolated: network.into_iter().chain(cgroup).collect() }
    }

    async fn claim(&mut self, needs: Needs) -> Result<usize> {
        ensure!(
            needs.mock_host.is_none(),
            "--mock-host needs Docker on this side too, to keep the client from all else"
        );
        let parent = needs.work_dir.map_or_else(cache_dir, Ok)?;
        fs::create_dir_all(&parent)
            .with_context(|| format!("cannot make {}; choose a folder with --work-dir", parent.display()))?;
        let belongings =
            Belongings { folder: parent.canonicalize()?.join(&self.run_name), cgroup: self.cgroup.clone().ok() };
        let (lock, dead) = Lock::take()?;
        let leftovers = match dead {
            Some(dead) => dead.remove().await?,
            None => 0,
        };
        self.lock = Some(lock.record(belongings)?);

        if let Some(limit) = needs.memory_limit {
            let limited =
                self.cgroup.clone().map_err(anyhow::Error::msg).and_then(|group| cgroups::create(&group, Some(limit)));
            self.belongings().remove().await?;
            limited
                .context("--memory-limit cannot be enforced here; use Docker, run as root, or leave the flag out")?;
        }
        Ok(leftovers)
    }

    async fn storage(&self) -> Result<Storage> {
        Ok(crate::probe::describe_storage(self.disk())?)
    }

    async fn disk_rates(&self) -> Result<DiskRates> {
        Ok(crate::probe::disk_rates(self.disk())?)
    }

    async fn host(&self) -> Result<Host> {
        Host::current(Some(self.storage().await?), Some(self.engine()))
    }

    async fn mock_host(&self) -> Result<Option<Host>> {
        Ok(None)
    }

    fn is_remote(&self) -> bool {
        false
    }

    fn can_pin(&self) -> bool {
        true
    }

    async fn accounting(&self) -> Result<Cgroup> {
        let fix = "so figures come from /proc and --memory-limit cannot work; use Docker, or run as root";
        self.cgroup.clone().map_err(|why| anyhow::anyhow!("none can be made ({why}), {fix}"))
    }

    async fn survey(&self, entrant: &Entrant) -> Result<String> {
        Ok(match locate(entrant)? {
            (_, origin @ Origin::BuiltIn) => origin.to_string(),
            (path, _) => path.display().to_string(),
        })
    }

    async fn provide(&self, entrant: &Entrant) -> Result<Supply> {
        let (path, origin) = locate(entrant)?;
        let modified = modified(&path);
        let (program, helpers) = (Some(describe_program(&path)?), describe_helpers(entrant.adapter.program()?)?);
        Ok(Supply {
            source: Source { origin: Some(origin), image: None, program, helpers },
            bare: Some(path),
            modified,
        })
    }

    async fn provide_image(&self, reference: &str) -> Result<Supply> {
        bail!("{reference} needs Docker")
    }

    async fn helper_image(&self) -> Result<Option<&str>> {
        Ok(None)
    }

    async fn share(&mut self, file: &Path) -> Result<PathBuf> {
        Ok(file.to_owned())
    }

    fn sandbox(&self) -> Box<dyn Sandbox + '_> {
        Box::new(sandbox::Processes::new(self))
    }

    async fn release(&mut self) -> Result<()> {
        match self.lock.take() {
            Some(lock) => lock.belongings.remove().await.map(drop),
            None => Ok(()),
        }
    }
}
