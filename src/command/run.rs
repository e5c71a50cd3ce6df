//! `run`: checks the flags, runs the plan, and prints the summary.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexSet;
use nntp_mock::size;
use tokio_util::sync::CancellationToken;

use super::print;
use crate::artifact::{Arguments, Status};
use crate::cli::RunArgs;
use crate::client::Entrant;
use crate::fixture::Blueprint;
use crate::input::wrong_call;
use crate::plan::{self, MAX_LEGS};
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
    let entrants = Entrant::enter(&listed("--clients", &args.clients)?, &args.choices)?;
    let blueprints = blueprints(&args.scenarios, args.workload.scale())?;
    let connections = if args.connection_limits.is_empty() { vec![args.connections] } else { args.connection_limits };
    let arguments = Arguments {
        scenarios: blueprints.iter().map(|blueprint| blueprint.scenario.name.clone()).collect(),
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
    let per_round = (entrants.len() * blueprints.len() * arguments.connections.len()) as u64;
    let legs = per_round * (u64::from(args.rounds) + u64::from(args.warmup));
    ensure!(legs <= MAX_LEGS, "that is {legs} legs, and the limit is {MAX_LEGS}; lower --rounds");
    let results_dir = Some(args.results_dir);
    Ok(Request {
        arguments,
        entrants,
        blueprints,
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

pub fn blueprints(names: &[String], scale: Scale) -> Result<Vec<Blueprint>> {
    let mut blueprints: Vec<Blueprint> = Vec::new();
    for name in listed("--scenarios", names)? {
        let scenario = Scenario::find(&name)?;
        let is_new = blueprints.iter().all(|other| other.scenario.name != scenario.name);
        ensure!(is_new, "two scenarios are named {}; leave one out, or rename its file", scenario.name);
        blueprints.push(Blueprint::new(scenario, scale)?);
    }
    Ok(blueprints)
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

fn describe_plan(Request { arguments, blueprints, .. }: &Request) -> String {
    let plan = plan::legs(arguments, &vec![true; arguments.clients.len()]);
    let rows = plan.iter().zip(1..).map(|(leg, number): (_, usize)| {
        [
            number.to_string(),
            format!("{}{}", if leg.warmup { "warm-up " } else { "" }, leg.round),
            arguments.scenarios[leg.scenario].clone(),
            arguments.clients[leg.client].clone(),
            leg.connections.to_string(),
            size::display(blueprints[leg.scenario].payload_bytes()),
        ]
    });
    let disk = size::display(blueprints.iter().map(Blueprint::disk_needed).max().unwrap_or(0));
    let table = terminal::table(["leg", "round", "scenario", "client", "conns", "payload"], rows, 4..6);
    let balance = plan::balance_note(arguments.clients.len(), arguments.rounds).unwrap_or_default();
    format!("{table}\n\n{} legs, if every client is available; they need {disk} of free disk. {balance}", plan.len())
        .trim_end()
        .to_owned()
}
