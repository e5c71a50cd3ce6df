//! The commands that read stored runs.

use std::collections::HashMap;
use std::fs;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Result};
use nntp_bench::artifact::{self, Artifact, Store};
use testbed::servers::{Registry, free_address};
use testbed::stub::{Answer, Stub};
use testbed::tool;

use super::grow;
use crate::bench::{Bench, cost, cost_with_code, output};
use crate::stored::nearly_finished_run;

const USUAL_LEGS: usize = 200;
const SMALL: &str = "--scenarios raw --size 1MiB --rounds 1";

pub fn measure(bench: &Bench) -> Result<()> {
    let unfinished = HashMap::from([
        (USUAL_LEGS, nearly_finished_run(bench, USUAL_LEGS)?),
        (10 * USUAL_LEGS, nearly_finished_run(bench, 10 * USUAL_LEGS)?),
    ]);
    let resume = |legs: usize| {
        tool(&format!(
            "cp {} {1} && sync {1}",
            unfinished[&legs].display(),
            bench.path(format!("{legs}.json")).display()
        ));
        cost(&mut bench.command(&format!("run --resume {legs}.json")))
    };
    // The rows after this one read what it leaves, also where it is not chosen.
    unfinished.keys().try_for_each(|&legs| resume(legs).map(drop))?;
    grow(bench, ("run --resume, {} legs", USUAL_LEGS), resume)?;
    for call in ["report", "report --format markdown", "report --format csv", "replay --dry-run"] {
        grow(bench, (&format!("{call}, {{}} legs"), USUAL_LEGS), |legs| {
            cost(&mut bench.command(&format!("{call} {legs}.json")))
        })?;
    }
    // Copied legs do not fit their plan, and an audit that says so has done all its work.
    grow(bench, ("audit, {} legs", USUAL_LEGS), |legs| {
        cost_with_code(&mut bench.command(&format!("audit {legs}.json")), 1)
    })?;
    grow(bench, ("report, {} runs", 20), |runs| cost(bench.command("report").args(history(bench, runs)?)))?;
    watch(bench)
}

/// Fills a folder with copies of the sample run, a day apart.
fn history(bench: &Bench, runs: usize) -> Result<Vec<PathBuf>> {
    let sample = artifact::read(concat!(env!("CARGO_MANIFEST_DIR"), "/../../results/sample.json").as_ref())?;
    drop(fs::remove_dir_all(bench.path("history")));
    let copy = |days: usize| {
        let run = Artifact { started_at: sample.started_at - Duration::from_hours(24 * days as u64), ..sample.clone() };
        Ok(Store::create(&bench.path("history"), &run)?.path().to_owned())
    };
    (0..runs).map(copy).collect()
}

fn watch(bench: &Bench) -> Result<()> {
    output(&mut bench.command("clients new mine"))?;
    let adapter = fs::read_to_string(bench.path("mine/adapter.toml"))?;
    let follow = |repository: &str| {
        let tables = format!("[image]\nreference = '{repository}:0'\n[releases]\ntags = 'v\\d+'\n[program]\n");
        fs::write(bench.path("mine/adapter.toml"), adapter.replacen("[program]\n", &tables, 1))
    };
    let look = format!("watch --once --clients ./mine {SMALL} --results-dir history");

    grow(bench, ("watch, looking through {} tags", 1000), |tags| {
        let registry = Stub::start(move |request| page_of_tags(request, tags));
        follow(&format!("{}/mine", registry.address))?;
        cost(bench.command(&look).arg("--dry-run").env("NO_PROXY", "127.0.0.1"))
    })?;

    let registry = Registry::start(&bench.path(""), free_address());
    let own = bench.run(&format!("--clients reference --runtime docker {SMALL}"), &[])?.clients.remove(0).source.image;
    let (own, repository) = (own.context("it ran from no image")?.reference, format!("{}/mine", registry.address));
    tool(&format!("docker tag {own} {repository}:v1 && docker push {repository}:v1"));
    follow(&repository)?;
    let measured = grow(bench, ("watch, with a new release and {} stored runs", 20), |runs| {
        history(bench, runs)?;
        cost(bench.command(&look).env("NO_PROXY", "127.0.0.1"))
    });
    tool(&format!("docker rmi {repository}:v1"));
    measured
}

/// A real registry would take minutes to be given so many.
fn page_of_tags(request: &str, tags: usize) -> Answer {
    let path = request.split(' ').nth(1).unwrap_or_default();
    if path.contains("/manifests/") {
        return Answer::Headed(200, "Docker-Content-Digest: sha256:ab".into(), String::new());
    }
    let first = path.split_once("last=").and_then(|(_, last)| last.parse().ok()).unwrap_or(0);
    let end = tags.min(first + 1000);
    let page = serde_json::json!({"tags": Vec::from_iter((first..end).map(|number| format!("v{number}")))}).to_string();
    match end < tags {
        true => Answer::Headed(200, format!("Link: </v2/mine/tags/list?last={end}>; rel=\"next\""), page),
        false => Answer::Json(200, page),
    }
}
