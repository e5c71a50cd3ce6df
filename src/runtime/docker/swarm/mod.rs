//! Runs copies of this program as the tasks of one Swarm service. Swarm places them, secrets carry
//! their orders, and their logs carry the results back.

mod follow;
mod logbook;
mod service;

use std::collections::HashMap;
use std::path::PathBuf;

use anyhow::{Context, Result, anyhow, ensure};
use bollard::models::{NodeSpecAvailabilityEnum, NodeState};
use bollard::query_parameters::{PushImageOptions, TagImageOptions};
use futures_util::TryStreamExt;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Docker;
use crate::artifact::Image;
use crate::progress::{Task, say};
use logbook::unpack;
pub use logbook::{pack, report};

/// Where a task finds its orders, and the variable that has its number, from 1.
pub const ORDERS: &str = "/run/secrets/orders";
const SLOT_VARIABLE: &str = "AGENT_SLOT";

/// How this program gets to the nodes.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Docker Swarm")]
pub struct SwarmArgs {
    /// Spread the work over the Swarm that the engine manages
    #[arg(long)]
    pub swarm: bool,
    /// Push our image, and clients' local ones, to this registry for the nodes to pull
    #[arg(long, value_name = "HOST:PORT", requires = "swarm")]
    pub registry: Option<String>,
    /// An image of this very nntp-bench that the nodes have or can pull [default: the one made of this program]
    #[arg(long, value_name = "REF", requires = "swarm")]
    pub swarm_image: Option<String>,
}

pub struct Swarm {
    docker: Docker,
    registry: Option<String>,
    image: String,
    /// The names of those that can take a task, by id.
    nodes: HashMap<String, String>,
}

/// What is in the file at [`ORDERS`].
#[derive(Serialize, Deserialize)]
pub struct Orders<T> {
    /// The controller's. An agent of another build might read the rest otherwise.
    build: String,
    /// The agent stops then by itself, even if its controller is gone.
    pub deadline: Timestamp,
    pub work: T,
}

impl<T: DeserializeOwned> Orders<T> {
    pub fn new(deadline: Timestamp, work: T) -> Self {
        Self { build: env!("FULL_VERSION").to_owned(), deadline, work }
    }

    /// In a task. Also returns its slot, from 0.
    pub fn receive() -> Result<(Self, usize)> {
        let orders: Self = unpack(&std::fs::read(ORDERS)?).context("the orders are from another nntp-bench")?;
        let own = env!("FULL_VERSION");
        ensure!(orders.build == own, "the nodes' image has nntp-bench {own}, and the controller is {}", orders.build);
        let slot: std::num::NonZeroUsize = std::env::var(SLOT_VARIABLE)?.parse()?;
        Ok((orders, slot.get() - 1))
    }
}

#[derive(Clone, Copy, clap::ValueEnum, strum::IntoStaticStr)]
#[strum(serialize_all = "kebab-case")]
pub enum Role {
    Load,
    Legs,
}

/// What each task gets.
pub struct Mission {
    /// They run `nntp-bench agent ROLE`.
    pub role: Role,
    pub tasks: usize,
    pub one_per_node: bool,
    /// Each is a secret, at that path in the task.
    pub files: Vec<(PathBuf, Vec<u8>)>,
    pub working_dir: PathBuf,
    /// A node's path, the task's, and whether it is read-only.
    pub mounts: Vec<(PathBuf, PathBuf, bool)>,
    pub env: Vec<String>,
    pub deadline: Timestamp,
}

/// `slot` counts from 0.
pub enum News<T> {
    Placed {
        slot: usize,
        node: String,
    },
    Report {
        slot: usize,
        report: T,
    },
    /// It ended, or went out of reach, before its last report.
    Lost {
        slot: usize,
        why: String,
    },
}

impl Swarm {
    pub async fn join(args: &SwarmArgs) -> Result<Self> {
        let docker = Docker::connect().await?.map_err(|absent| anyhow!("{absent}; --swarm needs a Swarm's manager"))?;
        ensure!(
            docker.manages_a_swarm(),
            "this engine is not a Swarm's manager; run docker swarm init, or point DOCKER_HOST at one"
        );
        docker.sweep_services().await?;
        let listed = docker.api.list_nodes(None).await?.into_iter().filter_map(|node| {
            let is_usable =
                node.status?.state? == NodeState::READY && node.spec?.availability? == NodeSpecAvailabilityEnum::ACTIVE;
            Some((node.id?, node.description?.hostname?)).filter(|_| is_usable)
        });
        let listed: Vec<_> = listed.collect();
        ensure!(!listed.is_empty(), "no node of the Swarm is ready and active; see docker node ls");
        let name = |(id, host): &(String, String)| match listed.iter().filter(|(_, other)| other == host).count() {
            1 => (id.clone(), host.clone()),
            _ => (id.clone(), format!("{host}-{id:.6}")),
        };
        let mut swarm = Self {
            nodes: listed.iter().map(name).collect(),
            registry: args.registry.clone(),
            image: String::new(),
            docker,
        };
        swarm.image = match &args.swarm_image {
            Some(image) => image.clone(),
            None => {
                let own = swarm.docker.existing_image(swarm.docker.own_image().await?).await?.image;
                swarm.publish(&own).await?.unwrap_or(own.reference)
            }
        };
        say(format!("Swarm: {} nodes, which will run {}", swarm.nodes.len(), swarm.image));
        Ok(swarm)
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    /// Its name, with its digest, in the user's registry. Nothing if there is none.
    pub async fn publish(&self, image: &Image) -> Result<Option<String>> {
        let Some(registry) = &self.registry else { return Ok(None) };
        let (api, repository) = (&self.docker.api, format!("{}/nntp-bench", registry.trim_end_matches('/')));
        let tag = image.id.trim_start_matches("sha256:").chars().take(16).collect::<String>();
        let (_task, name) =
            (Task::start(format!("Pushing {} to {registry}", image.reference)), format!("{repository}:{tag}"));
        let push = async {
            api.tag_image(&image.id, Some(TagImageOptions { repo: Some(repository.clone()), tag: Some(tag.clone()) }))
                .await?;
            let options = PushImageOptions { tag: Some(tag.clone()), ..Default::default() };
            api.push_image(&repository, Some(options), None).try_collect::<Vec<_>>().await?;
            let digest = api.inspect_registry_image(&name, None).await?.descriptor.digest;
            Ok(format!("{repository}@{}", digest.context("the registry gave no digest")?))
        };
        let pushed: Result<_> = push.await;
        self.docker.remove_image(&name).await;
        pushed.map(Some).with_context(|| {
            format!("cannot push to {registry}; if it takes a log-in, push by hand and use --swarm-image")
        })
    }

    /// Returns once every task has made its last report or is lost, and nothing of it is left.
    /// `hear` says whether a report is its task's last.
    pub async fn run<T: DeserializeOwned>(
        &self,
        mission: &Mission,
        cancel: &CancellationToken,
        hear: impl FnMut(News<T>) -> Result<bool>,
    ) -> Result<()> {
        let (name, hear) = (self.docker.name("agents"), std::cell::RefCell::new(hear));
        let outcome = match self.create_service(&name, mission).await {
            Ok(()) => cancel.run_until_cancelled(self.follow(&name, mission, &hear)).await.unwrap_or(Ok(())),
            failed => failed,
        };
        outcome.and(
            self.docker
                .remove_service(&self.docker.run_id)
                .await
                .context("cannot remove the service; try nntp-bench clean"),
        )
    }
}
