//! The artifact of a run in progress. It lists every planned leg from the start, so whenever the
//! run ends, even by SIGKILL, the file is whole and says what did not run.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use jiff::Timestamp;
use nntp_mock::Profile;
use serde::{Deserialize, Serialize};

use super::Keeping;
use super::field::{Field, Member};
use super::spread::Share;

use crate::analysis::analyse;
use crate::artifact::{
    Arguments, Artifact, Break, Calibration, FinishedLeg, Harness, Host, Invocation, Leg, ProfileRecord, Redactor,
    ScenarioRecord, Status, Store,
};
use crate::cache::cache_dir;
use crate::client::ROLES;
use crate::fixture::{Blueprint, Fixture};
use crate::leg::Service;
use crate::plan::{self, PlannedLeg, Subject};
use crate::runtime::swarm;
use crate::scenario::Scenario;

pub struct Ledger {
    pub artifact: Artifact,
    pub plan: Vec<PlannedLeg>,
    store: Option<Store>,
    /// On a node of a Swarm: the legs that are its to run and to report.
    share: Option<Vec<usize>>,
}

/// What the ledger of a Swarm's node tells that of the controller.
#[derive(Serialize, Deserialize)]
pub enum NodeReport {
    Ready(Box<Host>, Option<Calibration>),
    Leg(Box<FinishedLeg>),
    Done,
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
        command: &str,
        arguments: &Arguments,
        (host, mock_host): (Host, Option<Host>),
        cast: &Cast,
        keeping: Keeping,
    ) -> Result<Self> {
        let plan = cast.plan(arguments);
        let is_entered = |name: &&String| cast.field.members.iter().any(|member| member.entrant.adapter.name == **name);
        let is_a_comparison = !cast.blueprints.is_empty() && arguments.margin.is_none();
        let mut artifact = Redactor::default().scrub(&Artifact {
            mock_host,
            self_test: cast.field.is_self_test(),
            clients: cast.field.members.iter().map(Member::record).collect(),
            left_out: ROLES.default.iter().filter(|name| is_a_comparison && !is_entered(name)).cloned().collect(),
            scenarios: cast.scenarios(),
            profiles: cast.profiles.iter().map(profile_record).collect(),
            ..Artifact::new(command, Invocation::Run(arguments.clone().into()), host)
        });
        artifact.legs = plan.iter().map(|leg| cast.unstarted(leg)).collect();
        analyse(&mut artifact);
        let mut share = None;
        let store = match keeping {
            Keeping::Nowhere => None,
            Keeping::Reported(Share { legs, .. }) => {
                share = Some(legs);
                None
            }
            Keeping::NewIn(folder) => Some(Store::create(&folder, &artifact)?),
            Keeping::Resumed(path, earlier) => {
                artifact = resume(*earlier, &artifact)?;
                Some(Store::existing(path))
            }
        };
        Ok(Self { artifact, plan, store, share })
    }

    /// The indexes of the legs that have yet to run.
    pub fn pending(&self) -> Vec<usize> {
        let own = self.share.clone().unwrap_or_else(|| (0..self.plan.len()).collect());
        own.into_iter().filter(|&index| self.artifact.legs[index].status == Status::Interrupted).collect()
    }

    pub fn calibrated(&mut self, calibration: Option<Calibration>) -> Result<()> {
        if let Some(share) = &self.share {
            swarm::report(&NodeReport::Ready(self.artifact.host.clone().into(), calibration.clone()))?;
            // Only the node knows of a fixture that it could not build.
            for &index in share.iter().filter(|&&index| self.artifact.legs[index].status == Status::Error) {
                let leg = self.artifact.legs[index].clone();
                swarm::report(&NodeReport::Leg(FinishedLeg { index, leg, version: None, config: None }.into()))?;
            }
        }
        *self.artifact.breaks.last_mut().map_or(&mut self.artifact.calibration, |last| &mut last.calibration) =
            calibration;
        self.save()
    }

    pub fn add_rounds(&mut self, rounds: u32, cast: &Cast) -> Result<()> {
        if let Invocation::Run(arguments) = &mut self.artifact.arguments {
            arguments.rounds += rounds;
            self.plan = cast.plan(arguments);
        }
        let added = &self.plan[self.artifact.legs.len()..];
        self.artifact.legs.extend(added.iter().map(|leg| cast.unstarted(leg)));
        self.save()
    }

    pub fn enter(&mut self, finished: FinishedLeg) -> Result<()> {
        if self.share.is_some() {
            swarm::report(&NodeReport::Leg(finished.clone().into()))?;
        }
        let is_safe = self.store.as_ref().is_none_or(|store| store.put_aside(&finished));
        self.artifact.enter(finished);
        if !is_safe {
            self.save()?;
        }
        ensure!(
            !self.store.as_ref().is_some_and(Store::is_full) || self.pending().is_empty(),
            "the artifact is near its limit of 2 GiB; split the run, or lower --client-log-lines"
        );
        Ok(())
    }

    pub fn close(mut self, finished: bool) -> Result<(Artifact, Option<PathBuf>)> {
        self.artifact.finished_at = finished.then(Timestamp::now);
        self.save().map_err(|error| rescue(&self.artifact, error))?;
        Ok((self.artifact, self.store.map(|store| store.path().to_owned())))
    }

    pub fn save(&mut self) -> Result<()> {
        analyse(&mut self.artifact);
        self.store.iter().try_for_each(|store| store.save(&self.artifact))
    }
}

/// Finished legs must not be lost with the disk that was to hold them. The last resort is in memory.
fn rescue(artifact: &Artifact, error: anyhow::Error) -> anyhow::Error {
    let mut refuges = cache_dir().into_iter().chain(["/dev/shm".into()]);
    match refuges.find_map(|folder| Store::create(&folder, artifact).ok()) {
        Some(store) => anyhow!("{error:#}\nThe legs so far are in {}; move it to a safe place", store.path().display()),
        None => error,
    }
}

/// Figures from two machines, or from two harnesses, must not end up in one run.
fn resume(mut earlier: Artifact, now: &Artifact) -> Result<Artifact> {
    let version = |harness: &Harness| (harness.version.clone(), harness.git_revision.clone());
    ensure!(earlier.host.is_like(&now.host), "this machine is not like the one that the run began on; use replay");
    let is_alike = |(then, now): (&Host, &Host)| then.is_like(now);
    ensure!(
        earlier.mock_host.as_ref().zip(now.mock_host.as_ref()).is_none_or(is_alike),
        "the mock's machine is not like the one that the run began with"
    );
    ensure!(version(&earlier.harness) == version(&now.harness), "the run began under another nntp-bench; use replay");
    ensure!(earlier.legs.len() == now.legs.len(), "its legs are not those of its plan; audit says more");
    let first_leg = earlier.legs.iter().position(|leg| leg.status == Status::Interrupted).unwrap_or(earlier.legs.len());
    earlier.breaks.push(Break { resumed_at: Timestamp::now(), first_leg, calibration: None });
    Ok(earlier)
}

fn profile_record(Profile { name, source, provider }: &Profile) -> ProfileRecord {
    ProfileRecord { name: name.clone(), description: provider.description.clone(), source: source.clone() }
}

impl Cast<'_> {
    fn plan(&self, arguments: &Arguments) -> Vec<PlannedLeg> {
        plan::legs(arguments, &self.field.presence(), self.services.len())
    }

    fn scenarios(&self) -> Vec<ScenarioRecord> {
        let record = |scenario: &Scenario, downloads, fixture: Option<&Fixture>| ScenarioRecord {
            downloads,
            name: scenario.name.clone(),
            description: scenario.spec.description.clone(),
            source: scenario.source.clone(),
            posted: fixture.map(|fixture| fixture.posting.record.clone()),
        };
        let downloads = self
            .blueprints
            .iter()
            .zip(self.fixtures)
            .map(|(blueprint, fixture)| record(&blueprint.scenario, true, fixture.as_ref().ok()));
        downloads.chain(self.services.iter().map(|service| record(&service.scenario, false, None))).collect()
    }

    pub fn unstarted(&self, planned: &PlannedLeg) -> Leg {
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
            (leg.status, leg.reason) = (status, Some(Redactor::default().scrub(&reason)));
        }
        Leg { round: planned.round, warmup: planned.warmup, position: planned.position, ..leg }
    }
}
