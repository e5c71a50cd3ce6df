//! `run`: checks the flags, runs the plan, and prints the summary.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use nntp_mock::{Profile, size};
use tokio_util::sync::CancellationToken;

use super::print;
use crate::artifact::{Arguments, Status};
use crate::cli::{RunArgs, ServiceArgs};
use crate::client::Entrant;
use crate::fixture::Blueprint;
use crate::input::wrong_call;
use crate::leg::{Server, Service, Target};
use crate::load::Endpoint;
use crate::load::elastic::{Cluster, Config, Workload};
use crate::load::http::{HttpLoad, Traffic};
use crate::plan::{self, MAX_LEGS, Subject};
use crate::progress::say;
use crate::report::terminal;
use crate::run::{Outcome, Request};
use crate::scenario::{Scale, Scenario};

pub async fn run(args: RunArgs, cancel: &CancellationToken) -> Result<bool> {
    let dry_run = args.dry_run;
    let request = request(args).map_err(wrong_call)?;
    if dry_run {
        print(describe_plan(&request));
        return Ok(true);
    }
    let Some(Outcome { artifact, files, wanted_absent }) = crate::run::run(request, cancel).await? else {
        return Ok(false);
    };
    print(format!("\n{}\n", terminal::summary(&artifact)));
    files.iter().for_each(|file| print(file.display()));

    let any = |statuses: &[Status]| artifact.legs.iter().any(|leg| statuses.contains(&leg.status));
    Ok(any(&[Status::Passed]) && !any(&[Status::Failed, Status::Timeout, Status::Error]) && !wanted_absent)
}

fn request(args: RunArgs) -> Result<Request> {
    let mut entrants = Entrant::enter(&listed("--clients", &args.clients)?, &args.choices)?;
    let (downloads, services) = sort_out(scenarios(&args.scenarios)?, &args.services, args.workload.seed)?;
    let names = downloads
        .iter()
        .chain(services.iter().map(|service| &service.scenario))
        .map(|scenario| scenario.name.clone())
        .collect();
    let blueprints = downloads
        .into_iter()
        .map(|scenario| Blueprint::new(scenario, args.workload.scale()))
        .collect::<Result<Vec<_>>>()?;
    if blueprints.is_empty() {
        entrants.clear();
    }
    let connections = if args.connection_limits.is_empty() { vec![args.connections] } else { args.connection_limits };
    let profiles = distinct("--profile", &args.profile, Profile::find, |profile| &profile.name)?;
    let arguments = Arguments {
        profiles: profiles.iter().map(|profile| profile.name.clone()).collect(),
        pin: args.pin,
        scenarios: names,
        clients: entrants.iter().map(Entrant::id).collect(),
        size_bytes: args.workload.size.get(),
        jobs: args.workload.jobs,
        rounds: args.rounds,
        warmup: args.warmup,
        connections: IndexSet::<u32>::from_iter(connections).into_iter().collect(),
        memory_limit_bytes: args.memory_limit.map(|limit| limit.get()),
        timeout_s: args.timeout.map(|timeout| timeout.as_secs_f64()),
        seed: args.workload.seed,
        sample_interval_s: args.sample_interval.as_secs_f64(),
        client_log_lines: args.client_log_lines,
        api_transport: args.venue.api_transport,
        work_dir: args.venue.work_dir.as_deref().map(work_dir).transpose()?,
    };
    let per_round =
        (entrants.len() * blueprints.len() * profiles.len() * arguments.connections.len() + services.len()) as u64;
    let legs = per_round * (u64::from(args.rounds) + u64::from(args.warmup));
    ensure!(legs <= MAX_LEGS, "that is {legs} legs, and the limit is {MAX_LEGS}; lower --rounds");
    let results_dir = Some(args.results_dir);
    Ok(Request {
        arguments,
        entrants,
        blueprints,
        profiles,
        services,
        runtime: args.venue.runtime,
        print_trace: !args.no_trace,
        stop_at_fault: false,
        results_dir,
    })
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
fn sort_out(scenarios: Vec<Scenario>, args: &ServiceArgs, seed: u64) -> Result<(Vec<Scenario>, Vec<Service>)> {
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
                    Workload::new(Config::read(&args.es_job, &scenario.name)?, &args.search.driver_path, seed)?;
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
                downloads.push(scenario);
                continue;
            }
        };
        services.push(Service { scenario, target });
    }
    Ok((downloads, services))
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

fn describe_plan(Request { arguments, blueprints, services, .. }: &Request) -> String {
    let plan = plan::legs(arguments, &vec![true; arguments.clients.len()], services.len());
    let rows = plan.iter().zip(1..).map(|(leg, number): (_, usize)| {
        let [scenario, profile, client, connections, payload] = match leg.subject {
            Subject::Service(index) => {
                [services[index].scenario.name.clone(), String::new(), String::new(), String::new(), String::new()]
            }
            Subject::Download { client, scenario, profile, connections } => [
                arguments.scenarios[scenario].clone(),
                arguments.profiles[profile].clone(),
                arguments.clients[client].clone(),
                connections.to_string(),
                size::display(blueprints[scenario].payload_bytes()),
            ],
        };
        [
            number.to_string(),
            format!("{}{}", if leg.warmup { "warm-up " } else { "" }, leg.round),
            scenario,
            profile,
            client,
            connections,
            payload,
        ]
    });
    let disk = size::display(blueprints.iter().map(Blueprint::disk_needed).max().unwrap_or(0));
    let table = terminal::table(["leg", "round", "scenario", "profile", "client", "conns", "payload"], rows, 5..7);
    let balance = plan::balance_note(arguments.clients.len(), arguments.rounds).unwrap_or_default();
    format!("{table}\n\n{} legs, if every client is available; they need {disk} of free disk. {balance}", plan.len())
        .trim_end()
        .to_owned()
}
