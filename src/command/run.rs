//! `run`, and what the commands that are runs with a purpose share with it.

use std::num::NonZeroU64;

use anyhow::Result;
use nntp_mock::size;
use tokio_util::sync::CancellationToken;

use super::request::request;
use super::{Ending, NoVerdict, print, results, sizing, stored};
use crate::artifact::{Arguments, GateVerdict, Status, write_text};
use crate::cli::{ResumableArgs, RunArgs};
use crate::fixture::Blueprint;
use crate::input::wrong_call;
use crate::plan::{self, Subject};
use crate::report::{markdown, terminal};
use crate::run::{Outcome, Request};

const PUBLISHED_LEG_S: f64 = 20.0;

pub async fn run(ResumableArgs { run: args, resume }: ResumableArgs, cancel: &CancellationToken) -> Result<Ending> {
    let Some(file) = resume else {
        let outcome = start(args.clone(), "run", None, cancel).await?;
        return Ok(Ending::of(outcome.as_ref().map_or(args.dry_run, went_well)));
    };
    let request = stored::resumption(&file, &args).map_err(wrong_call)?;
    NoVerdict::on_failure(request.arguments.margin.is_some(), see_through(request, args.dry_run, cancel)).await
}

pub async fn see_through(request: Request, dry_run: bool, cancel: &CancellationToken) -> Result<Ending> {
    carry_out(request, dry_run, cancel).await?.as_ref().map_or(Ok(Ending::of(dry_run)), conclude)
}

/// A gate ends by its verdict, also when it is resumed or replayed.
pub fn conclude(outcome: &Outcome) -> Result<Ending> {
    let Some(gate) = &outcome.artifact.gate else { return Ok(Ending::of(went_well(outcome))) };
    let summary = outcome.files[0].with_extension("md");
    write_text(&summary, &markdown::render(&outcome.artifact))?;
    print(summary.display());
    Ok(match gate.verdict {
        GateVerdict::Passed => Ending::Good,
        GateVerdict::Regressed => Ending::Bad,
        GateVerdict::Inconclusive => Ending::Unsettled,
    })
}

/// Nothing for a dry run, and for one that was interrupted before it had begun.
pub async fn start(
    mut args: RunArgs,
    command: &'static str,
    first_size: Option<NonZeroU64>,
    cancel: &CancellationToken,
) -> Result<Option<Outcome>> {
    if args.publish {
        sizing::find_size(&mut args, PUBLISHED_LEG_S, first_size, cancel).await?;
    }
    let outcome = carry_out(Request { command, ..request(&args).map_err(wrong_call)? }, args.dry_run, cancel).await?;
    if let Some(outcome) = outcome.as_ref().filter(|_| args.publish) {
        print("");
        results::print_audit(&outcome.artifact);
    }
    Ok(outcome)
}

pub async fn carry_out(request: Request, dry_run: bool, cancel: &CancellationToken) -> Result<Option<Outcome>> {
    if dry_run {
        print(describe_plan(&request));
    }
    if dry_run || cancel.is_cancelled() {
        return Ok(None);
    }
    let outcome = crate::run::run(request, cancel).await?;
    if let Some(Outcome { artifact, files, .. }) = &outcome {
        print(format!("\n{}\n", terminal::summary(artifact)));
        files.iter().for_each(|file| print(file.display()));
    }
    Ok(outcome)
}

pub fn went_well(Outcome { artifact, wanted_absent, .. }: &Outcome) -> bool {
    let statuses = || artifact.legs.iter().map(|leg| leg.status);
    statuses().any(|status| status == Status::Passed)
        && !statuses().any(Status::is_bad)
        && !wanted_absent
        && artifact.finished_at.is_some()
}

fn describe_plan(Request { arguments, blueprints, services, manner, .. }: &Request) -> String {
    let balanced = plan::balanced_rounds(arguments.clients.len(), arguments.rounds);
    let arguments =
        &Arguments { rounds: if manner.balance { balanced } else { arguments.rounds }, ..arguments.clone() };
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
    let balance = plan::balance_note(arguments.clients.len(), arguments.rounds, "this run").unwrap_or_default();
    let more = if arguments.auto.is_some() { " More rounds follow as they are needed." } else { "" };
    format!(
        "{table}\n\n{} legs, if every client is available; they need {disk} of free disk.{more} {balance}",
        plan.len()
    )
    .trim_end()
    .to_owned()
}
