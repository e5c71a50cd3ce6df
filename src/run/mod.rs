//! A whole run: claims the runtime, finds the clients, runs the plan, and keeps the artifact current.

mod field;
mod ledger;

use std::cell::Cell;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use futures_util::future::join_all;
use nntp_mock::tls::Certificates;
use nntp_mock::{Pool, Profile, size};
use tokio_util::sync::CancellationToken;

use crate::artifact::{Arguments, Artifact, Status, Storage};
use crate::client::Entrant;
use crate::fixture::{Blueprint, Fixture};
use crate::leg::{Entry, Service, Stage};
use crate::plan::Subject;
use crate::progress::say;
use crate::report::terminal;
use crate::runtime::{self, Needs, Runtime};
use crate::{plan, report};
use field::Field;
use ledger::{Cast, Ledger};

/// Everything about a run that could be checked without starting anything.
pub struct Request {
    pub arguments: Arguments,
    pub entrants: Vec<Entrant>,
    pub blueprints: Vec<Blueprint>,
    pub profiles: Vec<Profile>,
    pub services: Vec<Service>,
    pub runtime: runtime::Kind,
    pub print_trace: bool,
    /// Ends the run if its first leg does not get as far as validation.
    pub stop_at_fault: bool,
    /// With none, nothing is stored.
    pub results_dir: Option<PathBuf>,
}

pub struct Outcome {
    pub artifact: Artifact,
    /// The artifact's file and the report's.
    pub files: Vec<PathBuf>,
    /// A client that the user asked for by name was unavailable.
    pub wanted_absent: bool,
}

/// Nothing if it was interrupted before there was anything to keep.
pub async fn run(request: Request, cancel: &CancellationToken) -> Result<Option<Outcome>> {
    let mut runtime = runtime::choose(request.runtime).await?;
    let outcome = run_on(&mut *runtime, request, cancel).await;
    let released = runtime.release().await;
    if let (Ok(_), Err(error)) = (&outcome, released) {
        say(format!("warning: not everything was removed ({error:#}); try nntp-bench clean"));
    }
    outcome
}

async fn run_on(runtime: &mut dyn Runtime, request: Request, cancel: &CancellationToken) -> Result<Option<Outcome>> {
    let Request {
        mut arguments,
        entrants,
        blueprints,
        profiles,
        mut services,
        print_trace,
        results_dir,
        stop_at_fault,
        ..
    } = request;
    let leftovers = runtime
        .claim(Needs { work_dir: arguments.work_dir.clone(), memory_limit: arguments.memory_limit_bytes })
        .await?;
    say(format!("Runtime: {}", runtime.engine()));
    if leftovers > 0 {
        say(format!("Removed {leftovers} leftovers of a run that was killed"));
    }
    check_disk(&blueprints, &runtime.storage().await?)?;

    let find_servers = async { Ok(join_all(services.iter_mut().map(|service| service.provide(runtime))).await) };
    let prepare =
        async { tokio::try_join!(Field::gather(runtime, entrants), build_fixtures(&blueprints), find_servers) };
    let Some((field, mut fixtures, servers)) = cancel.run_until_cancelled(prepare).await.transpose()? else {
        return Ok(None);
    };
    for (blueprint, fixture) in blueprints.iter().zip(&mut fixtures) {
        match fixture {
            Ok(fixture) => fixture.share(async |spool| runtime.share(spool).await).await?,
            Err(reason) => say(format!("warning: the legs of {} will be errors: {reason}", blueprint.scenario.name)),
        }
    }
    // The fixtures may have gone onto the same disk.
    check_disk(&blueprints, &runtime.storage().await?)?;

    arguments.clients = field.members.iter().map(|member| member.entrant.id()).collect();
    let plan = plan::legs(&arguments, &field.presence(), services.len());
    let host = runtime.host().await?;
    let cast = Cast {
        field: &field,
        blueprints: &blueprints,
        fixtures: &fixtures,
        profiles: &profiles,
        services: &services,
        servers: &servers,
    };
    let mut ledger = Ledger::open(&arguments, host, &cast, &plan, results_dir.as_deref())?;
    terminal::introduction(&ledger.artifact).iter().for_each(say);

    let runnable: Vec<_> =
        (0..plan.len()).filter(|&index| ledger.artifact.legs[index].status == Status::Interrupted).collect();
    let mut stage = Stage {
        runtime,
        arguments: &arguments,
        cancel,
        print_trace,
        route: Cell::new(None),
        certificates: Certificates::new(&[])?,
        password: nntp_mock::PASSWORD.to_owned(),
        calibration: None,
    };
    if runnable.iter().any(|&index| ledger.artifact.legs[index].client.is_some()) {
        stage.calibration = Some(stage.calibrate(profiles.iter().any(|profile| profile.provider.tls)).await?);
        ledger.artifact.calibration = stage.calibration.clone();
    }
    let mut fatal = None;
    for (number, &index) in (1..).zip(&runnable) {
        let (planned, leg) = (&plan[index], &mut ledger.artifact.legs[index]);
        if cancel.is_cancelled() || fatal.is_some() {
            break;
        }
        say(terminal::leg_heading(leg, number, runnable.len()));
        let (client, mut findings) = match planned.subject {
            Subject::Service(service) => (None, stage.run_service(&services[service], leg).await),
            Subject::Download { client, scenario, profile, connections } => {
                let member = &field.members[client];
                let (Ok(supply), Ok(fixture)) = (&member.supply, &fixtures[scenario]) else { continue };
                let entry = Entry {
                    entrant: &member.entrant,
                    supply,
                    fixture,
                    provider: fixture.blueprint.provider(&profiles[profile]),
                    connections,
                    start_delay: planned.start_delay,
                };
                (Some(client), stage.run(&entry, leg).await)
            }
        };
        say(terminal::leg_result(leg));
        fatal = findings.fatal.take();
        let broke_early = number == 1 && leg.validation.is_none();
        ledger.enter(index, client, findings)?;
        if stop_at_fault && broke_early {
            break;
        }
    }

    let (artifact, path) = ledger.close(fatal.is_none() && !cancel.is_cancelled())?;
    let mut files = Vec::from_iter(path);
    if let Some(html) = files.first().map(|path| path.with_extension("html")) {
        report::html::write(&artifact, &html)?;
        files.push(html);
    }
    if let Some(fatal) = fatal {
        bail!("{fatal}");
    }
    let wanted_absent = field.members.iter().any(|member| member.entrant.named && member.supply.is_err());
    Ok(Some(Outcome { artifact, files, wanted_absent }))
}

fn check_disk(blueprints: &[Blueprint], storage: &Storage) -> Result<()> {
    for blueprint in blueprints {
        ensure!(
            blueprint.disk_needed() <= storage.free_bytes,
            "scenario {} needs {} of disk, and {} is free; lower --size, or choose another disk with --work-dir",
            blueprint.scenario.name,
            size::display(blueprint.disk_needed()),
            size::display(storage.free_bytes),
        );
    }
    Ok(())
}

/// A fixture that cannot be built costs only its own legs.
async fn build_fixtures(blueprints: &[Blueprint]) -> Result<Vec<Result<Fixture, String>>> {
    let blueprints = blueprints.to_vec();
    let build = move || {
        let pool = Pool::new()?;
        Ok(blueprints
            .into_iter()
            .map(|blueprint| Fixture::build(blueprint, &pool).map_err(|error| format!("{error:#}")))
            .collect())
    };
    tokio::task::spawn_blocking(build).await?
}
