//! One module for each command. This one picks it, handles signals, and sets the exit code.

mod check;
mod clean;
mod clients;
mod compose;
mod doctor;
mod load;
mod run;

use std::process::ExitCode;

use anyhow::Result;
use clap::Parser;
use nntp_mock::Profile;
use nntp_mock::standalone::{self, Offer, print, stop_signal};
use tokio_util::sync::CancellationToken;

use crate::cli::{Cli, ClientsCommand, Command, Format, MockArgs, ReportArgs};
use crate::fixture::Posting;
use crate::input::{WrongCall, wrong_call};
use crate::progress::say;
use crate::report::{html, terminal};
use crate::runtime::Entry;
use crate::scenario::Scenario;
use crate::{artifact, reference, sidecar};

const INTERRUPTED: u8 = 130;

pub fn main() -> ExitCode {
    match Cli::parse().command {
        // It must not have threads.
        Command::Enter(entry) => {
            entry.enter().inspect_err(complain).map_or(Entry::FAILURE.into(), |()| ExitCode::SUCCESS)
        }
        command => run_to_the_end(command),
    }
}

fn run_to_the_end(command: Command) -> ExitCode {
    let cancel = CancellationToken::new();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().expect("a runtime can be made");
    let code = exit_code(runtime.block_on(async {
        cancel_on_signal(cancel.clone())?;
        dispatch(command, &cancel).await
    }));
    // Hashing, or a read of standard input, may still be going on and is of no more use.
    runtime.shutdown_background();
    if cancel.is_cancelled() { ExitCode::from(INTERRUPTED) } else { code }
}

fn exit_code(outcome: Result<bool>) -> ExitCode {
    match outcome {
        Ok(succeeded) => ExitCode::from(u8::from(!succeeded)),
        Err(error) => {
            complain(&error);
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { 1 })
        }
    }
}

fn complain(error: &anyhow::Error) {
    say(format!("error: {error:#}"));
}

/// A second signal ends the program at once, and the next run clears up.
fn cancel_on_signal(cancel: CancellationToken) -> Result<()> {
    let first = stop_signal()?;
    tokio::spawn(async move {
        first.await;
        let second = stop_signal();
        cancel.cancel();
        if let Ok(second) = second {
            second.await;
            std::process::exit(INTERRUPTED.into());
        }
    });
    Ok(())
}

/// Returns whether all went well. These commands have work to save or remove, so they wind down by themselves.
async fn dispatch(command: Command, cancel: &CancellationToken) -> Result<bool> {
    match command {
        Command::Run(args) => run::run(*args, cancel).await,
        Command::Clients(ClientsCommand::Check { client, venue }) => check::check(client, venue, cancel).await,
        Command::Clients(ClientsCommand::Compose { client, dir, size }) => {
            compose::compose(client, &dir, size, cancel).await
        }
        Command::Http(args) => load::http(*args, cancel).await,
        Command::Elastic(args) => load::elastic(*args, cancel).await,
        Command::Mock(args) => mock(args, cancel).await.map(|()| true),
        Command::Doctor(venue) => doctor::doctor(venue).await,
        Command::Clean { all } => clean::clean(all).await.map(|()| true),
        other => cancel.run_until_cancelled(dispatch_simple(other)).await.transpose().map(|_| true),
    }
}

async fn dispatch_simple(command: Command) -> Result<()> {
    match command {
        Command::Report(args) => report(args),
        Command::Clients(ClientsCommand::List { runtime }) => clients::list(runtime).await,
        Command::Clients(ClientsCommand::New { name, like }) => clients::new(&name, like.as_deref()),
        Command::Scenarios => scenarios(),
        Command::Profiles => profiles(),
        Command::Sidecar => {
            sidecar::serve().await;
            Ok(())
        }
        Command::Reference { config } => reference::serve(&config, reference::Job::run).await,
        Command::Relay { listen, target } => sidecar::relay_directly(listen, target).await,
        _ => unreachable!("dispatched above"),
    }
}

fn report(ReportArgs { file, format: Format::Html, output }: ReportArgs) -> Result<()> {
    let artifact = artifact::read(&file).map_err(wrong_call)?;
    let output = output.unwrap_or_else(|| file.with_extension("html"));
    if output.canonicalize().ok() == file.canonicalize().ok() {
        return Err(wrong_call("the report would replace the artifact; choose another --output"));
    }
    html::write(&artifact, &output)?;
    print(output.display());
    Ok(())
}

fn scenarios() -> Result<()> {
    let rows = Scenario::bundled()?.into_iter().map(|scenario| {
        let needs: Vec<_> = scenario.spec.needs().iter().map(ToString::to_string).collect();
        [scenario.name, needs.join(", "), scenario.spec.description]
    });
    print(terminal::table(["scenario", "needs", "what it is"], rows, 0..0));
    Ok(())
}

fn profiles() -> Result<()> {
    let rows = Profile::bundled()?.into_iter().map(|profile| [profile.name, profile.provider.description]);
    print(terminal::table(["profile", "what it is"], rows, 0..0));
    Ok(())
}

async fn mock(MockArgs { options, scenarios, workload }: MockArgs, cancel: &CancellationToken) -> Result<()> {
    let blueprints = run::blueprints(&scenarios, workload.scale()).map_err(wrong_call)?;
    let faults: Vec<_> = blueprints.iter().flat_map(|blueprint| blueprint.scenario.spec.faults.clone()).collect();
    if !faults.is_empty() && blueprints.len() > 1 {
        return Err(wrong_call("one scenario's faults would strike the others too; serve it alone"));
    }
    let make = tokio::task::spawn_blocking(move || blueprints.iter().map(Posting::make).collect::<Result<Vec<_>>>());
    // They hold their places in the cache for as long as they are served.
    let Some(postings) = cancel.run_until_cancelled(make).await.transpose()?.transpose()? else { return Ok(()) };
    let posts = postings.iter().flat_map(|posting| posting.posts.clone()).collect();
    let spools = postings.iter().flat_map(|posting| posting.spool.clone()).collect();
    standalone::serve(&options, Offer { posts, spools, faults, seed: workload.seed }, cancel.cancelled()).await
}
