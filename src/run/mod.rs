//! A whole run: claims the runtime, finds the clients, runs the plan, and keeps the artifact current.

mod field;
mod ledger;
mod legs;
mod spread;

use std::net::Ipv4Addr;
use std::path::PathBuf;

use anyhow::{Result, bail, ensure};
use futures_util::future::join_all;
use nntp_mock::{Pool, Profile, size};
use tokio_util::sync::CancellationToken;

use crate::artifact::{Arguments, Artifact, Storage, write_text};
use crate::client::Entrant;
use crate::fixture::{Blueprint, Fixture};
use crate::input::wrong_call;
use crate::leg::{Service, Stage};
use crate::progress::say;
use crate::report::{html, terminal};
use crate::runtime::swarm::SwarmArgs;
use crate::runtime::{self, Needs, Runtime};
use crate::{pinned, plan};
use field::Field;
pub use ledger::NodeReport;
use ledger::{Cast, Ledger};
pub use spread::Assignment;
use spread::Share;

/// Everything about a run that could be checked without starting anything.
pub struct Request {
    pub command: &'static str,
    pub arguments: Arguments,
    pub entrants: Vec<Entrant>,
    pub blueprints: Vec<Blueprint>,
    pub profiles: Vec<Profile>,
    pub services: Vec<Service>,
    pub runtime: runtime::Kind,
    pub manner: Manner,
    pub keeping: Keeping,
}

#[derive(Clone, Default)]
pub struct Manner {
    pub print_trace: bool,
    /// Ends the run if its first leg does not get as far as validation.
    pub stop_at_fault: bool,
    /// Raises the rounds to the next count at which the order is balanced.
    pub balance: bool,
    /// Another engine for the mock, and the address that it is to serve on.
    pub mock_host: Option<(String, Ipv4Addr)>,
    pub swarm: Option<SwarmArgs>,
}

pub enum Keeping {
    Nowhere,
    NewIn(PathBuf),
    Resumed(PathBuf, Box<Artifact>),
    /// Only these legs are run, and each is reported to the Swarm's controller.
    Reported(Share),
}

pub struct Outcome {
    pub artifact: Artifact,
    /// The artifact's file, and those that go with it.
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
    let Request { command, mut arguments, entrants, blueprints, profiles, mut services, manner, keeping, .. } = request;
    let leftovers = runtime
        .claim(Needs {
            work_dir: arguments.work_dir.clone(),
            memory_limit: arguments.memory_limit_bytes,
            mock_host: manner.mock_host.clone(),
        })
        .await?;
    say(format!("Runtime: {}", runtime.engine()));
    if leftovers > 0 {
        say(format!("Removed {leftovers} leftovers of a run that was killed"));
    }
    check_disk(&blueprints, &runtime.storage().await?)?;

    let is_elsewhere =
        |scenario: usize| matches!(&keeping, Keeping::Reported(share) if !share.scenarios.contains(&scenario));
    let wanted =
        blueprints.iter().enumerate().map(|(index, blueprint)| (!is_elsewhere(index)).then(|| blueprint.clone()));
    let find_servers = async { Ok(join_all(services.iter_mut().map(|service| service.provide(runtime))).await) };
    let prepare =
        async { tokio::try_join!(Field::gather(runtime, entrants), build_fixtures(wanted.collect()), find_servers) };
    let Some((field, mut fixtures, servers)) = cancel.run_until_cancelled(prepare).await.transpose()? else {
        return Ok(None);
    };
    for fixture in fixtures.iter_mut().flatten() {
        fixture.share(async |spool| runtime.share(spool).await).await?;
    }
    // The fixtures may have gone onto the same disk.
    let storage = runtime.storage().await?;
    check_disk(&blueprints, &storage)?;

    let present = field.presence().into_iter().filter(|&is_present| is_present).count();
    arguments.clients = field.members.iter().map(|member| member.entrant.id()).collect();
    if manner.balance {
        arguments.rounds = plan::balanced_rounds(present, arguments.rounds);
        plan::check_size(&arguments, services.len()).map_err(wrong_call)?;
    }
    let cast = Cast {
        field: &field,
        blueprints: &blueprints,
        fixtures: &fixtures,
        profiles: &profiles,
        services: &services,
        servers: &servers,
    };
    let mut ledger =
        Ledger::open(command, &arguments, (runtime.host().await?, runtime.mock_host().await?), &cast, keeping)?;
    terminal::introduction(&ledger.artifact).iter().for_each(say);

    let ran = match &manner.swarm {
        Some(swarm) => {
            // This engine is a node too, and its task needs the lock.
            runtime.release().await?;
            spread::spread(swarm, &cast, &mut ledger, cancel).await
        }
        None => {
            let setting = (&arguments, storage.filesystem.as_deref(), ledger.artifact.host.ram_bytes);
            let stage = Stage::new(runtime, setting, cancel, manner.print_trace, manner.mock_host.is_some())?;
            legs::run_here(stage, &cast, &mut ledger, manner.stop_at_fault).await
        }
    };

    let (artifact, path) = ledger.close(*ran.as_ref().unwrap_or(&false))?;
    let mut files = Vec::from_iter(path.clone());
    if let Some(path) = path {
        write_text(files.push_mut(path.with_extension("html")), &html::render(&artifact)?)?;
        let supplied = field.members.iter().filter_map(|member| Some((&member.entrant, member.supply.as_ref().ok()?)));
        if let Some(helper_image) = runtime.helper_image().await? {
            pinned::write(files.push_mut(path.with_extension("compose.yaml")), supplied, helper_image, &arguments)?;
        }
    }
    if let Err(error) = ran {
        match files.first() {
            Some(file) => bail!("{error:#}\nThe legs so far are in {}", file.display()),
            None => return Err(error),
        }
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
async fn build_fixtures(wanted: Vec<Option<Blueprint>>) -> Result<Vec<Result<Fixture, String>>> {
    let build = move || {
        let pool = Pool::new()?;
        let build = |blueprint: Option<Blueprint>| {
            let blueprint = blueprint.ok_or("its legs run on another node")?;
            let name = blueprint.scenario.name.clone();
            Fixture::build(blueprint, &pool)
                .map_err(|error| format!("{error:#}"))
                .inspect_err(|reason| say(format!("warning: the legs of {name} will be errors: {reason}")))
        };
        Ok(wanted.into_iter().map(build).collect())
    };
    tokio::task::spawn_blocking(build).await?
}
