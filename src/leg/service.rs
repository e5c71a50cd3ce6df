//! A leg that puts load on something other than a client: a URL, a cluster, or a search server
//! that it starts in a container.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use indexmap::IndexMap;
use tokio::time::{Instant, sleep};

use super::rig::find_route;
use super::trace::Trace;
use super::{Findings, Stage};
use crate::artifact::{ClientConfig, Leg, Phase, Redactor, Status, Transport};
use crate::load::Log;
use crate::load::Part;
use crate::load::elastic::{Access, Cluster, Schedule, Workload};
use crate::load::http::HttpLoad;
use crate::progress::printable;
use crate::runtime::{Limits, Ports, Runtime, Sandbox, Supply};
use crate::scenario::Scenario;
use crate::sidecar::{ProbeSidecar, Relay};

const IMAGE_VARIABLE: &str = "ELASTICSEARCH_IMAGE";
/// compose/search.yaml has the same one.
const PINNED_IMAGE: &str = "docker.elastic.co/elasticsearch/elasticsearch:9.1.3";
const PORTS: Ports = Ports { inside: 9200, on_host: 19200 };
const BOOT_LIMIT: Duration = Duration::from_secs(300);

pub struct Service {
    pub scenario: Scenario,
    pub target: Target,
}

pub enum Target {
    Http(HttpLoad),
    Search { workload: Arc<Workload>, duration: Duration, server: Server },
}

pub enum Server {
    Given(Cluster),
    /// Nothing until it has been looked for.
    Container(Option<Box<Supply>>),
}

impl Service {
    /// Finds the image, if it needs one. The error is for a leg that is `unavailable`.
    pub async fn provide(&mut self, runtime: &dyn Runtime) -> Result<(), String> {
        if let Target::Search { server: Server::Container(supply), .. } = &mut self.target {
            let image = std::env::var(IMAGE_VARIABLE).ok().filter(|image| !image.is_empty());
            let found = runtime.provide_image(image.as_deref().unwrap_or(PINNED_IMAGE)).await;
            *supply = Some(
                found
                    .map(Box::new)
                    .map_err(|error| format!("{error:#}; give --es-hosts, or an image in {IMAGE_VARIABLE}"))?,
            );
        }
        Ok(())
    }
}

impl Stage<'_> {
    pub async fn run_service(&self, service: &Service, leg: &mut Leg) -> Findings {
        let (trace, mut findings) = (Trace::new(self.print_trace), Findings::default());
        leg.started_at = Some(jiff::Timestamp::now());
        let outcome = match &service.target {
            Target::Http(load) => {
                let totals = trace.during(Phase::Load, load.run(self.cancel, &Log::SILENT)).await;
                totals.map(|totals| totals.settle(leg, load.endpoint.to_string(), &[]))
            }
            Target::Search { workload, duration, server: Server::Given(cluster) } => {
                self.search((workload, *duration), cluster, &cluster.to_string(), leg, &trace).await
            }
            Target::Search { workload, duration, server: Server::Container(supply) } => {
                let (mut sandbox, supply) =
                    (self.runtime.sandbox(), supply.as_deref().expect("a leg with no image does not run"));
                let outcome =
                    self.search_in_container((workload, *duration), (supply, &mut *sandbox), leg, &trace).await;
                self.tear_down(&mut *sandbox, &mut findings, &trace).await;
                outcome
            }
        };
        if let Err(error) = outcome {
            (leg.status, leg.reason) = (Status::Error, Some(printable(&format!("{error:#}"))));
        }
        (leg.trace, leg.client_log) = (trace.into_events(), std::mem::take(&mut findings.output));
        *leg = Redactor::default().scrub(leg);
        findings
    }

    async fn search(
        &self,
        (workload, duration): (&Arc<Workload>, Duration),
        cluster: &Cluster,
        place: &str,
        leg: &mut Leg,
        trace: &Trace,
    ) -> Result<()> {
        let prepared = trace
            .during(Phase::ConfigureServer, self.cancel.run_until_cancelled(workload.prepare(cluster, &Log::SILENT)));
        let Some(version) = prepared.await.transpose()? else { return Ok(()) };
        let schedule = Schedule { duration, threads: workload.job_count(), summary_every: None, part: Part::WHOLE };
        let totals =
            trace.during(Phase::Load, workload.run(cluster, schedule, None, (self.cancel, &Log::SILENT))).await?;
        totals.settle(leg, format!("{version} at {place}"), &[]);
        Ok(())
    }

    async fn search_in_container(
        &self,
        load: (&Arc<Workload>, Duration),
        (supply, sandbox): (&Supply, &mut dyn Sandbox),
        leg: &mut Leg,
        trace: &Trace,
    ) -> Result<()> {
        let image = supply.source.image.as_ref().context("the server has no image")?;
        trace.during(Phase::PrepareState, sandbox.prepare(PORTS)).await?;
        let phase = trace.open(Phase::ComposeUp);
        let sidecars = sandbox.start_sidecars().await?;
        let probe = ProbeSidecar::start(sidecars.probe).await?;
        let transport = *leg.api_transport.insert(find_route(self, &probe, sidecars.probe_address).await?);
        let direct = SocketAddr::new(
            sandbox.start_client(supply, &server_config(&image.reference), Limits::default()).await?.address,
            PORTS.inside,
        );
        let relay = Relay::start(probe, PORTS.on_host, direct).await?;
        let address = if transport == Transport::Network { direct } else { relay.address };
        let cluster = Cluster::new(&[address.to_string()], "http", &Access::default())?;
        drop(phase);

        tokio::select! {
            () = self.cancel.cancelled() => return Ok(()),
            exit = sandbox.exit() => bail!("the search server {} as it started; its log is in the report", exit?),
            ready = trace.during(Phase::WaitReady, await_server(&cluster)) => ready?,
        }
        self.search(load, &cluster, &format!("a container of {} ({})", image.reference, image.id), leg, trace).await
    }
}

/// One node with no security, which the leg's closed network makes safe.
fn server_config(image: &str) -> ClientConfig {
    let own = match image.contains("opensearch") {
        true => [
            ("DISABLE_SECURITY_PLUGIN", "true"),
            ("DISABLE_INSTALL_DEMO_CONFIG", "true"),
            ("OPENSEARCH_JAVA_OPTS", "-Xms1g -Xmx1g"),
        ],
        false => {
            [("xpack.security.enabled", "false"), ("xpack.ml.enabled", "false"), ("ES_JAVA_OPTS", "-Xms1g -Xmx1g")]
        }
    };
    let env = own
        .into_iter()
        .chain([("discovery.type", "single-node")])
        .map(|(name, value)| (name.to_owned(), value.to_owned()));
    ClientConfig { env: IndexMap::from_iter(env), ..ClientConfig::default() }
}

async fn await_server(cluster: &Cluster) -> Result<()> {
    let deadline = Instant::now() + BOOT_LIMIT;
    loop {
        match cluster.await_health().await {
            Err(error) if Instant::now() > deadline => return Err(error.context("the search server did not get ready")),
            Err(_) => sleep(Duration::from_millis(500)).await,
            ready => return ready,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_compose_file_starts_the_same_server() {
        let file = include_str!("../../compose/search.yaml");
        assert!(file.contains(&format!("${{{IMAGE_VARIABLE}:-{PINNED_IMAGE}}}")));
        assert!(server_config(PINNED_IMAGE).env.iter().all(|(name, value)| file.contains(&format!("{name}={value}"))));
    }
}
