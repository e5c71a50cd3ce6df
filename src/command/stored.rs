//! From an artifact back to a request, for `replay` and `run --resume`. The file may be anybody's, so
//! nothing in it can start a program on this machine, name a folder here, or aim load anywhere.

use std::path::Path;
use std::rc::Rc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use nntp_mock::Profile;

use super::request::{load_key, sort_out, work_dir};
use crate::analysis::analyse;
use crate::artifact::{self, Arguments, Artifact, Client, Engine, Redactor};
use crate::cli::{RunArgs, ServiceArgs};
use crate::client::{Adapter, Choices, Entrant};
use crate::input::{self, NamedFile};
use crate::run::{Keeping, Manner, Request};
use crate::runtime::Kind;
use crate::scenario::{Scale, Scenario};

/// With the legs that a killed run left in its journal.
pub fn open(path: &Path) -> Result<Artifact> {
    let (mut artifact, journal) = (artifact::read(path)?, artifact::read_journal(path)?);
    if artifact.finished_at.is_none() && !journal.is_empty() {
        journal.into_iter().for_each(|leg| artifact.enter(leg));
        analyse(&mut artifact);
    }
    Ok(artifact)
}

/// What the user says, beside the file.
pub struct Terms<'a> {
    /// Adapters that the user vouches for.
    pub clients: &'a [String],
    pub choices: &'a Choices,
    pub services: &'a ServiceArgs,
    pub work_dir: Option<&'a Path>,
    pub mock_host: Option<(String, std::net::Ipv4Addr)>,
    pub may_differ: bool,
}

pub fn resumption(file: &Path, args: &RunArgs) -> Result<Request> {
    let artifact = open(file)?;
    ensure!(artifact.finished_at.is_none(), "that run reached its end; to run it again, use replay");
    ensure!(artifact.nodes.is_empty(), "that run was spread over a Swarm, and cannot be taken up again; use replay");
    let used_a_folder = artifact.run_arguments().and_then(|arguments| arguments.work_dir.as_ref());
    if let Some(folder) = used_a_folder.filter(|_| args.venue.work_dir.is_none()) {
        anyhow::bail!("that run's downloads went to {}; give it with --work-dir", folder.display());
    }
    let RunArgs { clients, choices, services, venue, .. } = args;
    let mut request = request(
        &artifact,
        &Terms {
            clients,
            choices,
            services,
            work_dir: venue.work_dir.as_deref(),
            mock_host: args.far_mock.given(),
            may_differ: false,
        },
    )?;
    (request.manner.print_trace, request.keeping) =
        (!args.no_trace, Keeping::Resumed(file.to_owned(), artifact.into()));
    Ok(request)
}

pub fn request(artifact: &Artifact, terms: &Terms) -> Result<Request> {
    let stored =
        artifact.run_arguments().context("it is of a load command, whose target is not stored; call that again")?;
    let mut arguments = Arguments { work_dir: terms.work_dir.map(work_dir).transpose()?, ..stored.clone() };
    check_arguments(&arguments)?;
    let file = |name: &str, text| input::check_name("name", name).map(|()| NamedFile::new(name, text));
    let scenarios = artifact.scenarios.iter().map(|stored| Scenario::parse(file(&stored.name, &stored.source)?));
    let profiles: Vec<_> = artifact
        .profiles
        .iter()
        .map(|stored| Profile::parse(file(&stored.name, &stored.source)?))
        .collect::<Result<_>>()?;
    let scale = Scale { size_bytes: arguments.size_bytes, jobs: arguments.jobs, seed: arguments.seed };
    let (blueprints, services) = sort_out(scenarios.collect::<Result<_>>()?, terms.services, scale)?;
    ensure!(
        blueprints.len() == artifact.scenarios.iter().filter(|scenario| scenario.downloads).count(),
        "its load went to a target that is not stored; give --http-target as it was given then"
    );
    arguments.load_key = load_key(terms.services)?;
    ensure!(
        terms.may_differ || arguments.load_key == stored.load_key,
        "its load had another target or other jobs; give --http-target, --es-hosts and --es-job as they were given then, or use replay --allow-different"
    );
    let counts = [artifact.scenarios.len(), profiles.len(), artifact.clients.len()];
    ensure!(
        counts == [&arguments.scenarios, &arguments.profiles, &arguments.clients].map(Vec::len),
        "it contradicts itself; audit says more"
    );
    crate::plan::check_size(&arguments, services.len())?;

    let is_native = matches!(artifact.host.engine, Some(Engine::Native { .. }));
    let (entrants, runtime) =
        (entrants(&artifact.clients, terms, is_native)?, if is_native { Kind::Native } else { Kind::Docker });
    let then = if artifact.mock_host.is_some() {
        "another machine; give --mock-host"
    } else {
        "the clients' machine; leave --mock-host out"
    };
    ensure!(artifact.mock_host.is_some() == terms.mock_host.is_some(), "its mock ran on {then}");
    let (manner, keeping) = (Manner { mock_host: terms.mock_host.clone(), ..Manner::default() }, Keeping::Nowhere);
    Ok(Request { command: "replay", arguments, entrants, blueprints, profiles, services, runtime, manner, keeping })
}

/// Flags are checked as they are parsed, and these never were.
fn check_arguments(arguments: &Arguments) -> Result<()> {
    let is_a_time =
        |seconds: f64| Duration::try_from_secs_f64(seconds).is_ok() && input::time(&seconds.to_string()).is_ok();
    ensure!(
        arguments.timeout_s.into_iter().chain([arguments.sample_interval_s]).all(is_a_time)
            && !arguments.connections.is_empty()
            && arguments.connections.iter().all(|count| (1..=1000).contains(count))
            && arguments.jobs > 0
            && arguments.rounds > 0,
        "its arguments are not ones that nntp-bench takes"
    );
    Ok(())
}

fn entrants(clients: &[Client], terms: &Terms, is_native: bool) -> Result<Vec<Entrant>> {
    let vouched =
        terms.clients.iter().map(|name| Ok(Entrant::parse(name.trim(), true)?.adapter)).collect::<Result<Vec<_>>>()?;
    let as_stored = Redactor::default();
    let entrant = |client: &Client| {
        let mut known = vouched.iter().cloned().chain(Adapter::bundled(&client.name).map(Rc::new));
        let adapter = match known
            .find(|adapter| adapter.name == client.name && as_stored.scrub(&adapter.files) == client.adapter)
        {
            Some(adapter) => adapter,
            None => {
                ensure!(
                    !is_native || client.unavailable.is_some(),
                    "{}'s adapter is not a bundled one, and outside Docker it would choose what runs on this machine; \
                     if you have its folder, give that with --clients",
                    client.id()
                );
                Adapter::stored(&client.name, &client.adapter)?.into()
            }
        };
        let mut entrant = Entrant::again(client, adapter, terms.may_differ)?;
        // A setting can name a command, so outside a container the user has to give it.
        client.deviations.iter().filter(|_| !is_native).for_each(|(key, value)| entrant.set(key, value));
        Ok(entrant)
    };
    let mut entrants = clients.iter().map(entrant).collect::<Result<Vec<_>>>()?;
    terms.choices.apply(&mut entrants)?;
    for (entrant, client) in entrants.iter().zip(clients) {
        let flags = client.deviations.iter().map(|(key, value)| {
            format!(" --set {}", crate::report::shell_word(&format!("{}.{key}={value}", client.id())))
        });
        ensure!(
            as_stored.scrub(&entrant.deviations()) == client.deviations,
            "{} must have the settings that it had; give only these:{}",
            client.id(),
            flags.collect::<String>()
        );
    }
    Ok(entrants)
}
