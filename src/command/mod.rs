//! One module for each command. This one picks it, handles signals, and sets the exit code.

mod agent;
mod check;
mod clean;
mod clients;
mod compose;
mod doctor;
mod fleet;
mod gate;
mod load;
mod mock;
mod replay;
mod request;
mod results;
mod run;
mod sizing;
mod stored;
mod watch;

use std::process::ExitCode;

use anyhow::{Context, Result};
use clap::{CommandFactory, Parser};
use nntp_mock::standalone::{print, stop_signal};
use tokio_util::sync::CancellationToken;

use crate::cli::{Cli, ClientsCommand, Command};
use crate::input::WrongCall;
use crate::progress::say;
use crate::runtime::Entry;
use crate::{reference, sidecar};

const INTERRUPTED: u8 = 130;

/// The exit code of a command that did its work.
#[derive(Clone, Copy)]
enum Ending {
    Good = 0,
    Bad = 1,
    /// An inconclusive gate, or an artifact that is not fit to publish.
    Unsettled = 3,
}

impl Ending {
    fn of(went_well: bool) -> Self {
        if went_well { Self::Good } else { Self::Bad }
    }
}

/// A gate's exit code of 1 says that the candidate is worse, so no other failure may give it.
#[derive(Debug)]
struct NoVerdict;

impl NoVerdict {
    /// For the whole of a command that may be a gate.
    async fn on_failure(is_a_gate: bool, command: impl Future<Output = Result<Ending>>) -> Result<Ending> {
        command.await.map_err(|error| if is_a_gate && !error.is::<WrongCall>() { error.context(Self) } else { error })
    }
}

impl std::fmt::Display for NoVerdict {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        out.write_str("the gate did not reach its end")
    }
}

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

fn exit_code(outcome: Result<Ending>) -> ExitCode {
    match outcome {
        Ok(ending) => ExitCode::from(ending as u8),
        Err(error) => {
            complain(&error);
            let ending = if error.is::<NoVerdict>() { Ending::Unsettled } else { Ending::Bad };
            ExitCode::from(if error.is::<WrongCall>() { 2 } else { ending as u8 })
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

/// These commands have work to save or remove, so they wind down by themselves.
async fn dispatch(command: Command, cancel: &CancellationToken) -> Result<Ending> {
    let went_well = match command {
        Command::Run(args) => return run::run(*args, cancel).await,
        Command::Replay(args) => return replay::replay(*args, cancel).await,
        Command::Gate(args) => return NoVerdict::on_failure(true, gate::gate(*args, cancel)).await,
        Command::Watch(args) => return watch::watch(*args, cancel).await,
        Command::Audit { file } => return results::audit_file(&file),
        Command::Clients(ClientsCommand::Check { client, venue }) => check::check(client, venue, cancel).await,
        Command::Clients(ClientsCommand::Compose { client, dir, size }) => {
            compose::compose(client, &dir, size, cancel).await
        }
        Command::Http(args) => load::http(*args, cancel).await,
        Command::Elastic(args) => load::elastic(*args, cancel).await,
        Command::Mock(args) => mock::mock(args, cancel).await.map(|()| true),
        Command::Agent { role } => agent::agent(role, cancel).await.map(|()| true),
        Command::Doctor(venue) => doctor::doctor(venue).await,
        Command::Clean { all } => clean::clean(all).await.map(|()| true),
        other => cancel.run_until_cancelled(dispatch_simple(other)).await.transpose().map(|_| true),
    };
    went_well.map(Ending::of)
}

async fn dispatch_simple(command: Command) -> Result<()> {
    match command {
        Command::Report(args) => results::report(args),
        Command::Schema => results::schema(),
        Command::Clients(ClientsCommand::List { runtime }) => clients::list(runtime).await,
        Command::Clients(ClientsCommand::New { name, like }) => clients::new(&name, like.as_deref()),
        Command::Scenarios => mock::scenarios(),
        Command::Profiles => mock::profiles(),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), env!("CARGO_PKG_NAME"), &mut script);
            print(String::from_utf8(script)?.trim_end());
            Ok(())
        }
        Command::Manual { dir } => std::fs::create_dir_all(&dir)
            .and_then(|()| clap_mangen::generate_to(Cli::command(), &dir))
            .with_context(|| format!("cannot write to {}", dir.display())),
        Command::Sidecar => {
            sidecar::serve().await;
            Ok(())
        }
        Command::Reference { config } => reference::serve(&config, reference::Job::run).await,
        Command::Relay { listen, target } => sidecar::relay_directly(listen, target).await,
        _ => unreachable!("dispatched above"),
    }
}
