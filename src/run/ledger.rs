//! The artifact of a run in progress. It lists every planned leg from the start, so whenever the
//! run ends, even by SIGKILL, the file is whole and says what did not run.

use std::path::{Path, PathBuf};

use anyhow::Result;
use jiff::Timestamp;

use super::field::{Field, Member};
use crate::analysis::summarise;
use crate::artifact::{
    Arguments, Artifact, FORMAT_VERSION, Harness, Host, Leg, Redactor, ScenarioRecord, Status, Store,
};
use crate::fixture::{Blueprint, Fixture};
use crate::leg::Findings;
use crate::plan::PlannedLeg;

pub struct Ledger {
    pub artifact: Artifact,
    store: Option<Store>,
}

impl Ledger {
    pub fn open(
        arguments: &Arguments,
        host: Host,
        (field, blueprints, fixtures): (&Field, &[Blueprint], &[Result<Fixture, String>]),
        plan: &[PlannedLeg],
        folder: Option<&Path>,
    ) -> Result<Self> {
        let legs: Vec<_> = plan
            .iter()
            .map(|leg| {
                unstarted(
                    leg,
                    &field.members[leg.client],
                    &blueprints[leg.scenario],
                    fixtures[leg.scenario].as_ref().err(),
                )
            })
            .collect();
        let artifact = Redactor::new(None).scrub(&Artifact {
            format_version: FORMAT_VERSION,
            command: "run".to_owned(),
            started_at: Timestamp::now(),
            finished_at: None,
            self_test: field.is_self_test(),
            arguments: arguments.clone(),
            harness: Harness::current(),
            host,
            clients: field.members.iter().map(Member::record).collect(),
            scenarios: blueprints
                .iter()
                .zip(fixtures)
                .map(|(blueprint, fixture)| record(blueprint, fixture.as_ref().ok()))
                .collect(),
            calibration: (),
            summary: summarise(arguments, &legs),
            legs,
        });
        let store = folder.map(|folder| Store::create(folder, &artifact)).transpose()?;
        Ok(Self { artifact, store })
    }

    /// Stores the leg that has just been filled in.
    pub fn enter(&mut self, leg: usize, client: usize, findings: Findings) -> Result<()> {
        let client = &mut self.artifact.clients[client];
        client.version = client.version.take().or(findings.version);
        self.artifact.legs[leg].config = findings.config.map(|config| {
            client.configs.iter().position(|known| *known == config).unwrap_or_else(|| {
                client.configs.push(config);
                client.configs.len() - 1
            })
        });
        self.save()
    }

    pub fn close(mut self, finished: bool) -> Result<(Artifact, Option<PathBuf>)> {
        self.artifact.finished_at = finished.then(Timestamp::now);
        self.save()?;
        Ok((self.artifact, self.store.map(|store| store.path().to_owned())))
    }

    fn save(&mut self) -> Result<()> {
        self.artifact.summary = summarise(&self.artifact.arguments, &self.artifact.legs);
        self.store.iter().try_for_each(|store| store.save(&self.artifact))
    }
}

fn record(Blueprint { scenario, .. }: &Blueprint, fixture: Option<&Fixture>) -> ScenarioRecord {
    ScenarioRecord {
        name: scenario.name.clone(),
        description: scenario.spec.description.clone(),
        source: scenario.source.clone(),
        posted: fixture.map(|fixture| fixture.posting.record.clone()),
    }
}

/// A leg that can run is `interrupted` until it has.
fn unstarted(planned: &PlannedLeg, member: &Member, blueprint: &Blueprint, unbuilt: Option<&String>) -> Leg {
    let (adapter, scenario) = (&member.entrant.adapter, &blueprint.scenario);
    let obstacle = member.obstacle(&blueprint.needs()).or(unbuilt.map(|reason| (Status::Error, reason.clone())));
    let (status, reason) = obstacle.unwrap_or((Status::Interrupted, "the run ended before this leg".to_owned()));
    Leg {
        client: Some(adapter.name.clone()),
        label: member.entrant.label.clone(),
        scenario: scenario.name.clone(),
        profile: "local".to_owned(),
        round: planned.round,
        warmup: planned.warmup,
        position: planned.position,
        connections: planned.connections,
        payload_bytes: blueprint.payload_bytes(),
        status,
        reason: Some(reason),
        ..Leg::default()
    }
}
