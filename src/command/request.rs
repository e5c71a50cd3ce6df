//! From flags to a run's request. Every mistake in them shows here, before anything starts.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use nntp_mock::Profile;

use crate::artifact::{Arguments, AutoRounds};
use crate::cli::{Rounds, RunArgs, ServiceArgs};
use crate::client::Entrant;
use crate::fixture::Blueprint;
use crate::leg::{Server, Service, Target};
use crate::load::Endpoint;
use crate::load::elastic::{Cluster, Config, Workload};
use crate::load::http::{HttpLoad, Traffic};
use crate::plan;
use crate::probe::Hasher;
use crate::progress::say;
use crate::run::{Keeping, Manner, Request};
use crate::runtime::Kind;
use crate::scenario::{Scale, Scenario};

const USUAL_SCENARIOS: [&str; 2] = ["raw", "queue"];
const USUAL_ROUNDS: u32 = 3;
const ROUNDS_TO_PUBLISH: u32 = 6;
const USUAL_PRECISION: f64 = 0.05;
const USUAL_TIME_BUDGET: Duration = Duration::from_secs(30 * 60);

pub fn request(args: &RunArgs) -> Result<Request> {
    let (mut entrants, scale) =
        (Entrant::enter(&listed("--clients", &args.clients)?, &args.choices)?, args.workload.scale());
    let wanted = if args.scenarios.is_empty() { &USUAL_SCENARIOS.map(str::to_owned)[..] } else { &args.scenarios };
    let (blueprints, services) = sort_out(scenarios(wanted)?, &args.services, scale)?;
    let scenarios =
        blueprints.iter().map(|blueprint| &blueprint.scenario).chain(services.iter().map(|service| &service.scenario));
    if blueprints.is_empty() {
        entrants.clear();
    }
    let profiles = distinct("--profile", &args.profile, Profile::find, |profile| &profile.name)?;
    let connections = if args.connection_limits.is_empty() { &[args.connections] } else { &args.connection_limits[..] };
    let (rounds, auto) = rounds(args)?;
    ensure!(
        auto.is_none() || !blueprints.is_empty(),
        "--rounds auto goes by the times of downloads, and these scenarios have none; give a number"
    );
    let arguments = Arguments {
        scenarios: scenarios.map(|scenario| scenario.name.clone()).collect(),
        profiles: profiles.iter().map(|profile| profile.name.clone()).collect(),
        clients: entrants.iter().map(Entrant::id).collect(),
        size_bytes: scale.size_bytes,
        jobs: scale.jobs,
        rounds,
        auto,
        margin: None,
        warmup: args.warmup.unwrap_or(args.publish.into()),
        connections: IndexSet::<u32>::from_iter(connections.iter().copied()).into_iter().collect(),
        memory_limit_bytes: args.memory_limit.map(|limit| limit.get()),
        timeout_s: args.timeout.map(|timeout| timeout.as_secs_f64()),
        seed: scale.seed,
        sample_interval_s: args.sample_interval.as_secs_f64(),
        client_log_lines: args.client_log_lines,
        api_transport: args.venue.api_transport,
        pin: args.pin,
        work_dir: args.venue.work_dir.as_deref().map(work_dir).transpose()?,
        load_key: load_key(&args.services)?,
    };
    plan::check_size(&arguments, services.len())?;
    let (mock_host, swarm) = (args.far_mock.given(), Some(args.swarm.clone()).filter(|swarm| swarm.swarm));
    ensure!(
        swarm.is_none()
            || (auto.is_none() && services.is_empty() && mock_host.is_none() && arguments.work_dir.is_none()),
        "--swarm takes a fixed number of rounds, and no --mock-host, --work-dir or outside target; leave those out"
    );
    let needs_docker = swarm.is_some() || mock_host.is_some();
    ensure!(
        !needs_docker || args.venue.runtime != Kind::Native,
        "--swarm and --mock-host need Docker; leave --runtime out"
    );
    let manner = Manner {
        print_trace: !args.no_trace,
        stop_at_fault: false,
        balance: args.publish || auto.is_some(),
        mock_host,
        swarm,
    };
    let (runtime, keeping) =
        (if needs_docker { Kind::Docker } else { args.venue.runtime }, Keeping::NewIn(args.results_dir.clone()));
    Ok(Request { command: "run", arguments, entrants, blueprints, profiles, services, runtime, manner, keeping })
}

/// The rounds to start with.
fn rounds(args: &RunArgs) -> Result<(u32, Option<AutoRounds>)> {
    match args.rounds.unwrap_or(Rounds::Fixed(if args.publish { ROUNDS_TO_PUBLISH } else { USUAL_ROUNDS })) {
        Rounds::Fixed(rounds) => {
            ensure!(
                args.precision.is_none() && args.time_budget.is_none(),
                "--precision and --time-budget need --rounds auto"
            );
            Ok((rounds, None))
        }
        Rounds::Auto => {
            let time_budget_s = args.time_budget.unwrap_or(USUAL_TIME_BUDGET).as_secs_f64();
            Ok((2, Some(AutoRounds { precision: args.precision.unwrap_or(USUAL_PRECISION), time_budget_s })))
        }
    }
}

/// Spaces and a stray comma do no harm, but a list of nothing is a mistake.
fn listed(flag: &str, items: &[String]) -> Result<Vec<String>> {
    let names: Vec<_> = items.iter().map(|item| item.trim().to_owned()).filter(|item| !item.is_empty()).collect();
    ensure!(items.is_empty() || !names.is_empty(), "{flag} is empty; give it a name, or leave it out");
    Ok(names)
}

fn distinct<T>(
    flag: &str,
    names: &[String],
    find: fn(&str) -> Result<T>,
    name_of: fn(&T) -> &String,
) -> Result<Vec<T>> {
    let mut found: Vec<T> = Vec::new();
    for name in listed(flag, names)? {
        let item = find(&name)?;
        let is_new = found.iter().all(|other| name_of(other) != name_of(&item));
        ensure!(is_new, "two of {flag} are named {}; leave one out, or rename its file", name_of(&item));
        found.push(item);
    }
    Ok(found)
}

fn scenarios(names: &[String]) -> Result<Vec<Scenario>> {
    distinct("--scenarios", names, Scenario::find, |scenario| &scenario.name)
}

pub fn blueprints(names: &[String], scale: Scale) -> Result<Vec<Blueprint>> {
    let blueprint = |scenario: Scenario| {
        ensure!(
            scenario.spec.elasticsearch.is_none(),
            "{} has nothing to download; choose another scenario",
            scenario.name
        );
        Blueprint::new(scenario, scale)
    };
    scenarios(names)?.into_iter().map(blueprint).collect()
}

/// Into those that clients download, and those that put load on something else.
pub fn sort_out(scenarios: Vec<Scenario>, args: &ServiceArgs, scale: Scale) -> Result<(Vec<Blueprint>, Vec<Service>)> {
    let has = |table: fn(&Scenario) -> bool| scenarios.iter().any(table);
    ensure!(
        args.http_target.is_none() || has(|scenario| scenario.spec.http.is_some()),
        "--http-target needs http among the --scenarios"
    );
    ensure!(
        (args.es_hosts.is_empty() && args.es_job.is_empty()) || has(|scenario| scenario.spec.elasticsearch.is_some()),
        "--es-hosts and --es-job need elasticsearch among the --scenarios"
    );
    let (mut downloads, mut services) = (Vec::new(), Vec::new());
    for scenario in scenarios {
        let target = match (scenario.spec.http, &args.http_target, scenario.spec.elasticsearch) {
            (Some(spec), Some(url), _) => {
                let endpoint = Endpoint::parse(url, "http", &args.search.trust).context("--http-target")?;
                let traffic = Traffic::plain(&endpoint, &http::Method::GET, Vec::new());
                Target::Http(HttpLoad {
                    duration: Some(spec.duration.0),
                    ..HttpLoad::new(endpoint, traffic, spec.workers(), spec.rate.0)?
                })
            }
            (.., Some(spec)) => {
                let workload =
                    Workload::new(Config::read(&args.es_job, &scenario.name)?, &args.search.driver_path, scale.seed)?;
                workload.warnings.iter().for_each(|warning| say(format!("warning: {warning}")));
                let server = match &args.es_hosts[..] {
                    [] => Server::Container(None),
                    hosts => Server::Given(Cluster::new(
                        hosts,
                        "http",
                        &args.search.access(std::env::var("ELASTIC_CREDS").ok()),
                    )?),
                };
                Target::Search { workload: workload.into(), duration: spec.duration.0, server }
            }
            _ => {
                downloads.push(Blueprint::new(scenario, scale)?);
                continue;
            }
        };
        services.push(Service { scenario, target });
    }
    Ok((downloads, services))
}

/// Passwords in addresses stay out of it, as a hash would let them be guessed.
pub fn load_key(args: &ServiceArgs) -> Result<Option<String>> {
    let places = args.http_target.iter().chain(&args.es_hosts).filter_map(|address| address.rsplit('@').next());
    let jobs = args.es_job.iter().map(std::fs::read);
    let parts = places.map(|place| Ok(place.into())).chain(jobs).collect::<std::io::Result<Vec<_>>>()?;
    Ok((!parts.is_empty()).then(|| Hasher::short_key(parts.join(&0))))
}

/// It must exist, or a typing mistake would send the downloads to some other disk.
pub fn work_dir(folder: &Path) -> Result<PathBuf> {
    let absolute = folder.canonicalize().ok().filter(|folder| folder.is_dir());
    let absolute =
        absolute.with_context(|| format!("--work-dir {} is not a folder; make it first", folder.display()))?;
    ensure!(
        !absolute.to_string_lossy().contains(':'),
        "--work-dir cannot have a colon in its path; choose another folder"
    );
    Ok(absolute)
}
