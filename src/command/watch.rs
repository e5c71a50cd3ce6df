//! `watch`: a comparison for each new release of any client.

use std::fs;
use std::num::NonZeroU64;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use indexmap::IndexMap;
use tokio_util::sync::CancellationToken;

use super::request::request;
use super::{Ending, complain, print, results, run};
use crate::artifact::{self, Status, write_text};
use crate::cli::{RunArgs, WatchArgs};
use crate::client::Entrant;
use crate::input::{self, wrong_call};
use crate::progress::say;
use crate::release::{Release, Sources};
use crate::report::index;

/// In the results' folder: for each client, the latest release whose run is stored.
const SEEN: &str = "seen.json";

pub async fn watch(WatchArgs { once, interval, run: args }: WatchArgs, cancel: &CancellationToken) -> Result<Ending> {
    let mut followed = request(&args).map_err(wrong_call)?.entrants;
    followed.retain(|entrant| entrant.choice.is_none() && entrant.adapter.spec.releases.is_some());
    if followed.is_empty() {
        return Err(wrong_call(
            "no client can be followed; its adapter needs [releases], and it must have no --image or --binary",
        ));
    }
    let sources = Sources::new()?;
    loop {
        match look(&args, &followed, &sources, cancel).await {
            outcome if once => return outcome.map(Ending::of),
            Err(error) => complain(&error),
            Ok(_) => {}
        }
        if cancel.run_until_cancelled(tokio::time::sleep(interval)).await.is_none() {
            return Ok(Ending::Bad);
        }
    }
}

/// For each client, the release to run.
struct Latest {
    releases: IndexMap<String, Release>,
    has_news: bool,
    found_all: bool,
}

async fn look(args: &RunArgs, followed: &[Entrant], sources: &Sources, cancel: &CancellationToken) -> Result<bool> {
    let seen_file = args.results_dir.join(SEEN);
    let seen = if seen_file.exists() { input::read_json(&seen_file)? } else { IndexMap::new() };
    let Some(latest) = cancel.run_until_cancelled(look_up(followed, sources, seen)).await else { return Ok(false) };
    let mut args = args.clone();
    let pin = |id: String| Some(format!("{id}={}", latest.releases.get(&id)?.image));
    args.choices.images.extend(followed.iter().map(Entrant::id).filter_map(pin));
    let went_well = !latest.has_news || measure(args, &latest.releases, cancel).await?;
    Ok(went_well && latest.found_all)
}

async fn look_up(followed: &[Entrant], sources: &Sources, mut seen: IndexMap<String, Release>) -> Latest {
    let (mut has_news, mut found_all) = (false, true);
    for entrant in followed {
        let id = entrant.id();
        let latest = sources.latest(&entrant.adapter).await;
        let latest = latest.with_context(|| format!("cannot find {id}'s latest release")).inspect_err(complain);
        found_all &= latest.is_ok();
        // The other clients' releases are measured all the same, beside the last one known of this client.
        let Some(latest) = latest.ok().or_else(|| seen.get(&id).cloned()) else { continue };
        let is_new = seen.get(&id).is_none_or(|known| known.tag != latest.tag);
        print(format!("{id}: {}{}", latest.tag, if is_new { ", which is new" } else { "" }));
        seen.insert(id, latest);
        has_news |= is_new;
    }
    Latest { releases: seen, has_news, found_all }
}

async fn measure(args: RunArgs, releases: &IndexMap<String, Release>, cancel: &CancellationToken) -> Result<bool> {
    let last_size = args.publish.then(|| last_size(&args.results_dir)).flatten();
    let Some(outcome) = run::start(args.clone(), "watch", last_size, cancel).await? else { return Ok(args.dry_run) };
    // A damaged file among the older ones must not make every look run again.
    if let Err(error) = write_index(&args.results_dir) {
        say(format!("warning: the index stays as it was: {error:#}"));
    }
    // A client's failure is a result. One of the machine's is not, so the release is tried again.
    let was_measured = !outcome.wanted_absent && outcome.artifact.legs.iter().all(|leg| leg.status != Status::Error);
    ensure!(
        outcome.artifact.finished_at.is_some() && was_measured,
        "the run was not whole, so the next look will run again"
    );
    write_text(&args.results_dir.join(SEEN), &serde_json::to_string_pretty(releases)?)?;
    Ok(run::went_well(&outcome))
}

/// The index shows a trend only among runs of one size.
fn last_size(folder: &Path) -> Option<NonZeroU64> {
    let mut files = stored_runs(folder).ok()?;
    files.sort();
    let last = files.iter().rev().filter_map(|file| artifact::read(file).ok()).find(|run| run.command == "watch")?;
    NonZeroU64::new(last.run_arguments()?.size_bytes)
}

fn stored_runs(folder: &Path) -> Result<Vec<PathBuf>> {
    let is_an_artifact = |path: &PathBuf| {
        path.extension().is_some_and(|ending| ending == "json")
            && path.file_name().is_some_and(|name| name.to_string_lossy().starts_with("comparison_"))
    };
    Ok(fs::read_dir(folder)?.flatten().map(|entry| entry.path()).filter(is_an_artifact).collect())
}

fn write_index(folder: &Path) -> Result<()> {
    let page = folder.join("index.html");
    write_text(&page, &index::html(&results::entries(&stored_runs(folder)?, &page)?)?)?;
    print(page.display());
    Ok(())
}
