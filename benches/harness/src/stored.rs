//! Large artifacts, made without running all their legs.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::Stdio;

use anyhow::{Context, Result};
use nntp_bench::artifact::{self, Leg, Sample, Status, Store};

use crate::bench::Bench;

const LEGS_IN_A_ROUND: usize = 40;

/// Fills all but the last of the planned legs with copies of a real one, given the samples and the
/// log of a leg of 20 s. Resuming that loads, runs, stores and renders as a run's last leg would.
pub fn nearly_finished_run(bench: &Bench, legs: usize) -> Result<PathBuf> {
    let folder = format!("{legs}-legs");
    let flags = format!(
        "run --runtime native --clients reference@a,reference@b,reference@c,reference@d --scenarios raw,queue --size 1MiB \
         --connection-limits 1,2,4,8,16 --rounds {} --results-dir {folder}",
        legs / LEGS_IN_A_ROUND
    );
    let mut run = bench.command(&flags).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let mut lines = BufReader::new(run.stderr.take().context("it is piped")?).lines().map_while(Result::ok);
    lines.by_ref().filter(|line| line.contains("submit")).nth(1).context("it ended before its second leg")?;
    run.kill().and_then(|()| run.wait())?;

    let path = bench.newest_artifact(&folder)?;
    let mut stored = artifact::read(&path)?;
    artifact::read_journal(&path)?.into_iter().for_each(|leg| stored.enter(leg));
    let mut model = stored.legs.iter().find(|leg| leg.status == Status::Passed).context("no leg passed")?.clone();
    model.samples =
        (1..=80).map(|number| Sample { at_s: f64::from(number) / 4.0, ..model.samples[0].clone() }).collect();
    model.client_log = vec!["a line of a client's log ".repeat(4); 200];
    for leg in stored.legs.iter_mut().take(legs - 1) {
        let Leg { client, label, scenario, connections, round, position, .. } = leg.clone();
        *leg = Leg { client, label, scenario, connections, round, position, ..model.clone() };
    }
    Store::existing(path.clone()).save(&stored)?;
    Ok(path)
}
