//! `scenarios`, `profiles` and `mock`: what the mock can serve, and serving it by hand.

use anyhow::Result;
use nntp_mock::Profile;
use nntp_mock::standalone::{self, Offer};
use tokio_util::sync::CancellationToken;

use super::{print, request};
use crate::cli::MockArgs;
use crate::fixture::Posting;
use crate::input::wrong_call;
use crate::report::terminal;
use crate::scenario::Scenario;

pub fn scenarios() -> Result<()> {
    let rows = Scenario::bundled()?.into_iter().map(|scenario| {
        let needs: Vec<_> = scenario.spec.needs().iter().map(ToString::to_string).collect();
        [scenario.name, needs.join(", "), scenario.spec.description]
    });
    print(terminal::table(["scenario", "needs", "what it is"], rows, 0..0));
    Ok(())
}

pub fn profiles() -> Result<()> {
    let rows = Profile::bundled()?.into_iter().map(|profile| [profile.name, profile.provider.description]);
    print(terminal::table(["profile", "what it is"], rows, 0..0));
    Ok(())
}

pub async fn mock(MockArgs { options, scenarios, workload }: MockArgs, cancel: &CancellationToken) -> Result<()> {
    let blueprints = request::blueprints(&scenarios, workload.scale()).map_err(wrong_call)?;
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
