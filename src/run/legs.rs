//! Runs legs one after another, on this machine's runtime.

use anyhow::{Result, bail};

use super::ledger::{Cast, Ledger};
use crate::analysis::rounds;
use crate::artifact::{FinishedLeg, Status};
use crate::leg::{Entry, Stage};
use crate::plan::Subject;
use crate::progress::say;
use crate::report::terminal;

/// Returns whether it got through them all. An error means that no further leg could run.
pub async fn run_here(mut stage: Stage<'_>, cast: &Cast<'_>, ledger: &mut Ledger, stop_at_fault: bool) -> Result<bool> {
    if ledger.pending().iter().any(|&index| ledger.artifact.legs[index].client.is_some()) {
        let calibration = stage.calibrate(cast.profiles.iter().any(|profile| profile.provider.tls)).await?;
        say(terminal::ceilings(&calibration));
        stage.calibration = Some(calibration);
    }
    ledger.calibrated(stage.calibration.clone())?;
    let is_auto = ledger.artifact.run_arguments().is_some_and(|arguments| arguments.auto.is_some());
    loop {
        let is_whole = run_pending(&stage, cast, ledger, stop_at_fault).await?;
        if !is_whole || !is_auto || rounds::reason_to_stop(&ledger.artifact).is_some() {
            return Ok(is_whole);
        }
        ledger.add_rounds(rounds::step(&ledger.artifact), cast)?;
    }
}

async fn run_pending(stage: &Stage<'_>, cast: &Cast<'_>, ledger: &mut Ledger, stop_at_fault: bool) -> Result<bool> {
    let pending = ledger.pending();
    let done =
        ledger.artifact.legs.iter().filter(|leg| leg.started_at.is_some() && leg.status != Status::Interrupted).count();
    for (number, &index) in (done + 1..).zip(&pending) {
        if stage.cancel.is_cancelled() {
            break;
        }
        let (planned, mut leg) = (&ledger.plan[index], cast.unstarted(&ledger.plan[index]));
        say(terminal::leg_heading(&leg, number, done + pending.len()));
        let findings = match planned.subject {
            // A resumed run can meet an obstacle that was not there when it began.
            _ if leg.status != Status::Interrupted => Default::default(),
            Subject::Service(service) => stage.run_service(&cast.services[service], &mut leg).await,
            Subject::Download { client, scenario, profile, connections } => {
                let member = &cast.field.members[client];
                match (&member.supply, &cast.fixtures[scenario]) {
                    (Ok(supply), Ok(fixture)) => {
                        let (provider, start_delay) =
                            (fixture.blueprint.provider(&cast.profiles[profile]), planned.start_delay);
                        let entry =
                            Entry { entrant: &member.entrant, supply, fixture, provider, connections, start_delay };
                        stage.run(&entry, &mut leg).await
                    }
                    _ => Default::default(),
                }
            }
        };
        say(terminal::leg_result(&leg));
        let broke_early = number == 1 && leg.validation.is_none();
        ledger.enter(FinishedLeg { index, leg, version: findings.version, config: findings.config })?;
        if let Some(fatal) = findings.fatal {
            bail!("{fatal}");
        }
        if stop_at_fault && broke_early {
            return Ok(false);
        }
    }
    Ok(ledger.pending().is_empty())
}
