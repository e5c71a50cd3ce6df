//! `agent`: what a task of a Swarm runs. Its standard output is for its reports alone.

use std::path::Path;
use std::sync::Arc;

use anyhow::{Result, bail, ensure};
use clap::Parser;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tokio_util::sync::CancellationToken;

use super::fleet::{AGENT_DIR, AgentReport, Briefing};
use super::load;
use super::stored::{self, Terms};
use crate::cli::{Cli, Command};
use crate::load::Log;
use crate::load::Part;
use crate::load::elastic::Results;
use crate::load::http::HttpLoad;
use crate::run::{Assignment, Keeping, NodeReport};
use crate::runtime::swarm::{Orders, Role, report};

pub async fn agent(role: Role, cancel: &CancellationToken) -> Result<()> {
    match role {
        Role::Load => put_load(receive(cancel)?, cancel).await,
        Role::Legs => run_legs(receive(cancel)?, cancel).await,
    }
}

/// Also sees to it that the work ends by its deadline.
fn receive<T: DeserializeOwned>(cancel: &CancellationToken) -> Result<(T, usize)> {
    let ((orders, slot), cancel) = (Orders::receive()?, cancel.clone());
    let time_left = Timestamp::now().duration_until(orders.deadline).try_into().unwrap_or_default();
    tokio::spawn(async move {
        tokio::time::sleep(time_left).await;
        cancel.cancel();
    });
    Ok((orders.work, slot))
}

async fn put_load((briefing, slot): (Briefing, usize), cancel: &CancellationToken) -> Result<()> {
    let Briefing { command_line, extras, seeds, start_at } = briefing;
    let (seed, part) = (seeds[slot], Part { index: slot, of: seeds.len(), start_at: Some(start_at) });
    let mut trouble = None;
    let totals = match Cli::try_parse_from(command_line)?.command {
        Command::Http(mut args) => {
            load::log_level(&mut args)?;
            HttpLoad { seed, part, ..load::http_load(&args)?.0 }.run(cancel, &Log::SILENT).await?
        }
        Command::Elastic(mut args) => {
            (args.creds, args.search.api_key) = (extras.creds, extras.api_key);
            let (workload, cluster) = load::search_load(&args, &extras.run_id)?;
            let workload = Arc::new(workload.drawing_from(seed));
            let open = |_| Results::open(Path::new(AGENT_DIR), &format!("{}_{}", extras.run_id, slot + 1), &workload);
            let results = args.agent_dir.as_ref().map(open).transpose()?.map(Arc::new);
            let schedule = load::schedule(&args, workload.job_count(), part);
            let totals = workload.run(&cluster, schedule, results.clone(), (cancel, &Log::SILENT)).await?;
            trouble = results.and_then(|results| results.close().err()).map(|error| format!("{error:#}"));
            totals
        }
        _ => bail!("only a load command has agents"),
    };
    report(&AgentReport { totals, trouble, sent_at: Timestamp::now() })
}

async fn run_legs((mut assignment, slot): (Assignment, usize), cancel: &CancellationToken) -> Result<()> {
    let (choices, services) = &Default::default();
    let terms = Terms { clients: &[], choices, services, work_dir: None, mock_host: None, may_differ: false };
    let mut request = stored::request(&assignment.artifact, &terms)?;
    request.keeping = Keeping::Reported(assignment.shares.swap_remove(slot));
    let outcome = crate::run::run(request, cancel).await?;
    ensure!(outcome.is_some_and(|outcome| outcome.artifact.finished_at.is_some()), "its task was stopped");
    report(&NodeReport::Done)
}
