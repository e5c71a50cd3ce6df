//! Whether a long run leaks anything.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, ensure};
use procfs::process::Process;

use crate::bench::{Bench, output, row};

const LEGS: usize = 300;
/// By then every buffer and thread pool is there.
const SETTLED: usize = 30;
/// The artifact is kept in memory, and a small leg takes a fraction of this.
const KIB_PER_LEG: f64 = 32.0;

/// Containers, networks and volumes.
fn docker_objects() -> Result<usize> {
    let list =
        |what: &str| output(Command::new("docker").args(what.split(' ')).args(["-q", "-f", "label=nntp-bench.run"]));
    ["ps -a", "network ls", "volume ls"].into_iter().map(|what| Ok(list(what)?.lines().count())).sum()
}

/// Its own memory in KiB; and its descriptors, threads, children and Docker objects.
fn holdings(process: &Process, in_docker: bool) -> Result<(u64, [usize; 4])> {
    let (status, children) = (process.status()?, process.task_main_thread()?.children()?.len());
    let (descriptors, memory) =
        (fs::read_dir(format!("/proc/{}/fd", process.pid))?.count(), status.rssanon.unwrap_or(0));
    Ok((memory, [descriptors, status.threads as usize, children, if in_docker { docker_objects()? } else { 0 }]))
}

pub fn soak(bench: &Bench, runtime: &str) -> Result<()> {
    // Long enough to be looked at while it downloads.
    bench.write("brief.toml", "files = [{ name = 'a', size = 1000 }]\nfaults = [{ delay = '250ms' }]")?;
    let flags = format!("run --runtime {runtime} --clients reference --scenarios ./brief.toml --rounds {LEGS}");
    let mut run = bench.command(&flags).stdout(Stdio::null()).stderr(Stdio::piped()).spawn()?;
    let (process, in_docker) = (Process::new(run.id() as i32)?, runtime == "docker");
    let lines = BufReader::new(run.stderr.take().context("it is piped")?).lines().map_while(Result::ok);
    let seen: Vec<_> =
        lines.filter(|line| line.contains("submit")).map(|_| holdings(&process, in_docker)).collect::<Result<_>>()?;
    ensure!(run.wait()?.success() && seen.len() == LEGS, "not every leg passed");

    // The least of many legs, since a look can catch something that is about to go.
    let least = |legs: &[(u64, [usize; 4])]| {
        let counts: [_; 4] = std::array::from_fn(|kind| legs.iter().map(|leg| leg.1[kind]).min().unwrap_or(0));
        (legs.iter().map(|leg| leg.0).min().unwrap_or(0) as f64, counts)
    };
    let ((early_kib, early), (late_kib, late)) = (least(&seen[SETTLED..2 * SETTLED]), least(&seen[LEGS - SETTLED..]));
    let (growth, left) =
        ((late_kib - early_kib) / (LEGS - 2 * SETTLED) as f64, if in_docker { docker_objects()? } else { 0 });
    row(
        &format!("Descriptors, threads, children and Docker objects over {LEGS} legs, {runtime}"),
        format!("{early:?} early, {late:?} late, and {left} objects left"),
        "no growth",
        left == 0 && late.iter().zip(early).all(|(&late, early)| late <= early + 1),
    );
    row(
        &format!("Controller's memory over {LEGS} legs, {runtime}"),
        format!("{:.1} MiB late, {growth:.1} KiB more for each leg", late_kib / 1024.0),
        "no more than the stored leg",
        growth < KIB_PER_LEG,
    );
    Ok(())
}
