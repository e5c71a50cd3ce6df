//! The first three phases: a fresh sandbox, with the mock, the probe and the client running in it.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Result, bail};

use super::trace::Trace;
use super::{Entry, Stage};
use crate::artifact::{ClientConfig, Phase, Transport};
use crate::client::{Api, Offer, Places, Server, Setup};
use crate::runtime::{Limits, Ports, Sandbox, Started};
use crate::sidecar::{MockSidecar, ProbeSidecar, Relay};

pub struct Rig {
    pub places: Places,
    pub mock: MockSidecar,
    pub probe: ProbeSidecar,
    pub api: Api,
    pub transport: Transport,
    pub config: ClientConfig,
    pub started: Started,
    /// Where a person can reach the API while the leg runs.
    pub loopback: SocketAddr,
    _relay: Option<Relay>,
}

impl Rig {
    pub async fn build(
        stage: &Stage<'_>,
        entry: &Entry<'_>,
        sandbox: &mut dyn Sandbox,
        api_key: &str,
        trace: &Trace,
    ) -> Result<Self> {
        let api = &entry.entrant.adapter.spec.api;
        let ports = Ports { inside: api.port, on_host: api.host_port };
        let places = trace.during(Phase::PrepareState, sandbox.prepare(ports)).await?;

        let phase = trace.open(Phase::ComposeUp);
        let sidecars = sandbox.start_sidecars().await?;
        let (blueprint, Entry { provider, .. }) = (&entry.fixture.blueprint, entry);
        let (mock, probe) = tokio::try_join!(MockSidecar::start(sidecars.mock), ProbeSidecar::start(sidecars.probe))?;
        let spec = stage.secured(entry.fixture.mock_spec(provider.clone()));
        let backup = blueprint.scenario.spec.backup.then_some(sidecars.backup_listens_on);
        let (main_port, backup_port) = mock.serve(spec, sidecars.mock_listens_on, backup).await?;
        if sidecars.needs_fence {
            probe.fence(sidecars.mock_listens_on, sidecars.backup_listens_on).await?;
        }
        if let Some(pinning) = stage.pinning() {
            probe.link().pin(vec![pinning.harness]).await?;
            if !stage.has_far_mock {
                mock.link().pin(vec![pinning.mock]).await?;
            }
        }
        let transport = find_route(stage, &probe, sidecars.probe_address).await?;
        drop(phase);

        let _phase = trace.open(Phase::InstallConfig);
        let host = if provider.tls { sandbox.mock_name().await? } else { sidecars.mock_host };
        let server = |port| Server::new(host, port, entry.connections, &stage.password);
        let offer = Offer {
            places: &places,
            server: server(main_port),
            backup: backup_port.map(server),
            tls: provider.tls.then_some(&stage.certificates),
            api_key,
            memory_limit: stage.arguments.memory_limit_bytes,
            jobs: entry.fixture.jobs.len(),
            needs: &blueprint.needs_on(provider),
        };
        let setup = Setup::new(entry.entrant, offer)?;
        let config = setup.config(entry.supply.bare.is_some())?;
        let cores = stage.pinning().map(|pinning| pinning.client.clone()).unwrap_or_default();
        let limits = Limits { memory_bytes: stage.arguments.memory_limit_bytes, cores };
        let started = sandbox.start_client(entry.supply, &config, limits).await?;

        let direct = SocketAddr::new(started.address, places.api_port);
        let is_on_our_loopback =
            sidecars.probe_address == Some(Ipv4Addr::LOCALHOST.into()) && transport == Transport::Network;
        let relay = match is_on_our_loopback {
            true => None,
            false => Some(Relay::start(probe.clone(), ports.on_host, direct).await?),
        };
        let loopback = relay.as_ref().map_or(direct, |relay| relay.address);
        let api = Api::new(setup, if transport == Transport::Network { direct } else { loopback })?;
        Ok(Self { places, mock, probe, api, transport, config, started, loopback, _relay: relay })
    }
}

/// No leg can work, so the run ends.
#[derive(Debug)]
pub struct NoRoute;

impl std::fmt::Display for NoRoute {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("there is no route from here to the leg's network; use --api-transport host, which needs none")
    }
}

/// Only the first leg has to try.
pub async fn find_route(
    stage: &Stage<'_>,
    probe: &ProbeSidecar,
    address: Option<std::net::IpAddr>,
) -> Result<Transport> {
    let wanted = stage.arguments.api_transport;
    let route = match (stage.route.get(), address) {
        (Some(known), _) => known,
        (_, Some(address)) if wanted != Transport::Host && probe.answers_at(address).await? => Transport::Network,
        _ if wanted == Transport::Network => bail!(NoRoute),
        _ => Transport::Host,
    };
    stage.route.set(Some(route));
    Ok(route)
}
