//! The artifact of a run in progress. It lists every planned leg from the start, so whenever the
//! run ends, even by SIGKILL, the file is whole and says what did not run.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;
use nntp_mock::Profile;

use super::field::{Field, Member};
use crate::analysis::summarise;
use crate::artifact::{
    Arguments, Artifact, Host, Invocation, Leg, ProfileRecord, Redactor, ScenarioRecord, Status, Store,
};
use crate::fixture::{Blueprint, Fixture};
use crate::leg::{Findings, Service};
use crate::plan::{PlannedLeg, Subject};
use crate::scenario::Scenario;

pub struct Ledger {
    pub artifact: Artifact,
    store: Option<Store>,
}

/// All that a plan's indexes point into.
pub struct Cast<'a> {
    pub field: &'a Field,
    pub blueprints: &'a [Blueprint],
    pub fixtures: &'a [Result<Fixture, String>],
    pub profiles: &'a [Profile],
    pub services: &'a [Service],
    /// For each service, why it has nothing to run against.
    pub servers: &'a [Result<(), String>],
}

impl Ledger {
    pub fn open(
        arguments: &Arguments,
        host: Host,
        cast: &Cast,
        plan: &[PlannedLeg],
        folder: Option<&Path>,
    ) -> Result<Self> {
        let mut artifact = Redactor::default().scrub(&Artifact {
            self_test: cast.field.is_self_test(),
            clients: cast.field.members.iter().map(Member::record).collect(),
            scenarios: cast.scenarios(),
            profiles: cast.profiles.iter().map(profile_record).collect(),
            legs: plan.iter().map(|leg| cast.unstarted(leg)).collect(),
            ..Artifact::new("run", Invocation::Run(arguments.clone()), host)
        });
        artifact.summary = summarise(&artifact);
        let store = folder.map(|folder| Store::create(folder, &artifact)).transpose()?;
        Ok(Self { artifact, store })
    }

    /// Stores the leg that has just been filled in.
    pub fn enter(&mut self, leg: usize, client: Option<usize>, findings: Findings) -> Result<()> {
        if let Some(client) = client.map(|client| &mut self.artifact.clients[client]) {
            client.version = client.version.take().or(findings.version);
            self.artifact.legs[leg].config = findings.config.map(|config| {
                client.configs.iter().position(|known| *known == config).unwrap_or_else(|| {
                    client.configs.push(config);
                    client.configs.len() - 1
                })
            });
        }
        self.save()
    }

    pub fn close(mut self, finished: bool) -> Result<(Artifact, Option<PathBuf>)> {
        self.artifact.finished_at = finished.then(Timestamp::now);
        self.save()?;
        Ok((self.artifact, self.store.map(|store| store.path().to_owned())))
    }

    fn save(&mut self) -> Result<()> {
        self.artifact.summary = summarise(&self.artifact);
        self.store.iter().try_for_each(|store| store.save(&self.artifact))
    }
}

fn profile_record(Profile { name, source, provider }: &Profile) -> ProfileRecord {
    ProfileRecord { name: name.clone(), description: provider.description.clone(), source: source.clone() }
}

impl Cast<'_> {
    fn scenarios(&self) -> Vec<ScenarioRecord> {
        let record = |scenario: &Scenario, fixture: Option<&Fixture>| ScenarioRecord {
            name: scenario.name.clone(),
            description: scenario.spec.description.clone(),
            source: scenario.source.clone(),
            posted: fixture.map(|fixture| fixture.posting.record.clone()),
        };
        let downloads = self
            .blueprints
            .iter()
            .zip(self.fixtures)
            .map(|(blueprint, fixture)| record(&blueprint.scenario, fixture.as_ref().ok()));
        downloads.chain(self.services.iter().map(|service| record(&service.scenario, None))).collect()
    }

    fn unstarted(&self, planned: &PlannedLeg) -> Leg {
        let (mut leg, obstacle) = match planned.subject {
            Subject::Service(index) => (
                Leg::unstarted(&self.services[index].scenario.name),
                self.servers[index].clone().err().map(|reason| (Status::Unavailable, reason)),
            ),
            Subject::Download { client, scenario, profile, connections } => {
                let (member, blueprint) = (&self.field.members[client], &self.blueprints[scenario]);
                let leg = Leg {
                    client: Some(member.entrant.adapter.name.clone()),
                    label: member.entrant.label.clone(),
                    profile: self.profiles[profile].name.clone(),
                    connections: Some(connections),
                    payload_bytes: blueprint.payload_bytes(),
                    ..Leg::unstarted(&blueprint.scenario.name)
                };
                let unbuilt = self.fixtures[scenario].as_ref().err().map(|reason| (Status::Error, reason.clone()));
                (leg, member.obstacle(&blueprint.needs_on(&self.profiles[profile].provider)).or(unbuilt))
            }
        };
        if let Some((status, reason)) = obstacle {
            (leg.status, leg.reason) = (status, Some(reason));
        }
        Leg { round: planned.round, warmup: planned.warmup, position: planned.position, ..leg }
    }
}
