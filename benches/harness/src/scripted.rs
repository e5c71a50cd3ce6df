//! A client that knows the truth about itself, and logs it: when it finished, and what it used.

use std::fs;
use std::hint::black_box;
use std::path::Path;
use std::process::Command;
use std::thread::sleep;
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result};
use nntp_bench::artifact::{Artifact, Leg, Phase};
use nntp_bench::reference::{Job, serve};
use nntp_mock::system::process_cpu;
use procfs::process::Process;

use crate::bench::{Bench, median, output, percentile, remark, row};

const TAILS_MS: [u64; 8] = [0, 7, 40, 170, 500, 1100, 2300, 5000];
const HELD_BYTES: usize = 256 << 20;

type Figure = fn(&Leg) -> Option<f64>;

pub fn client(config: &Path) -> Result<()> {
    let script = std::env::var("SCRIPT")?;
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    runtime.block_on(serve(config, move |job| act(&script, job)))
}

fn act(script: &str, job: &mut Job) -> Result<()> {
    let cpu_before = process_cpu();
    job.download()?;
    match script.split_once('-').map(|(kind, tail)| (kind, tail.parse().map(Duration::from_millis))) {
        Some(("after", Ok(tail))) => job.publish().map(|()| sleep(tail))?,
        Some((_, Ok(tail))) => {
            sleep(tail);
            job.publish()?;
        }
        _ => {
            let child = output(Command::new("/proc/self/exe").arg("hold"))?;
            let (cpu_s, bytes) = child.split_once(' ').context("the child said nothing")?;
            println!("memory {}", own_memory()? + bytes.parse::<u64>()?);
            println!("cpu {}", (process_cpu() - cpu_before).as_secs_f64() + cpu_s.parse::<f64>()?);
            job.publish()?;
        }
    }
    println!("finished {}", SystemTime::UNIX_EPOCH.elapsed()?.as_secs_f64());
    Ok(())
}

fn own_memory() -> Result<u64> {
    let status = Process::myself()?.status()?;
    Ok((status.rssanon.unwrap_or(0) + status.rssshmem.unwrap_or(0)) * 1024)
}

/// A child that holds its memory while it burns a second of CPU.
pub fn hold() -> Result<()> {
    let held = black_box(vec![1_u8; HELD_BYTES]);
    let (bytes, until) = (own_memory()?, process_cpu() + Duration::from_secs(1));
    while process_cpu() < until {}
    drop(held);
    println!("{} {bytes}", process_cpu().as_secs_f64());
    Ok(())
}

fn run(bench: &Bench, scripts: &[String], flags: &str) -> Result<Artifact> {
    let mut binaries = Vec::new();
    for script in scripts {
        output(&mut bench.command(&format!("clients new {script}")))?;
        let adapter = bench.path(script).join("adapter.toml");
        fs::write(
            &adapter,
            fs::read_to_string(&adapter)?.replacen("[program]\n", &format!("[program]\nenv.SCRIPT = '{script}'\n"), 1),
        )?;
        binaries.push(format!("--binary={script}={}", std::env::current_exe()?.display()));
    }
    bench.run(&format!("--scenarios raw --clients ./{} {flags}", scripts.join(",./")), &binaries)
}

fn truth(leg: &Leg, name: &str) -> Option<f64> {
    leg.client_log.iter().find_map(|line| line.strip_prefix(name)?.trim().parse().ok())
}

pub fn clock(bench: &Bench) -> Result<()> {
    let scripts: Vec<_> =
        TAILS_MS.iter().flat_map(|tail| [format!("before-{tail}"), format!("after-{tail}")]).collect();
    let artifact = run(bench, &scripts, &format!("--size 128MiB --rounds {}", bench.rounds.div_ceil(2)))?;
    let error = |leg: &Leg| {
        let clock_s = leg.trace.iter().find(|event| event.name == Phase::BenchmarkClock)?.at_s;
        let measured_s = leg.started_at?.as_duration().as_secs_f64() + clock_s + leg.elapsed_s?;
        let error_s = (measured_s - truth(leg, "finished")?).abs();
        Some((error_s, error_s / f64::max(0.005, leg.elapsed_s? / 200.0), error_s <= leg.clock_uncertainty_s?))
    };
    let errors = artifact.legs.iter().map(error).collect::<Option<Vec<_>>>().context("a leg lacks its times")?;
    let (share, stated) =
        (percentile(errors.iter().map(|error| error.1), 95.0), errors.iter().filter(|error| error.2).count());
    let measured = format!(
        "{:.0}% of that at the 95th percentile; the median is {:.1} ms, and {stated} of {} were within their stated uncertainty",
        100.0 * share,
        1e3 * median(errors.iter().map(|error| error.0)),
        errors.len()
    );
    row("Clock error, with tails of 0 to 5 s", measured, "5 ms or 0.5%", share <= 1.0);
    for (leg, (error_s, ..)) in artifact.legs.iter().zip(&errors).filter(|(_, error)| error.1 > 1.0) {
        remark(&format!("Over it: {}", leg.client_id()), format!("{:.1} ms", 1e3 * error_s));
    }
    Ok(())
}

pub fn resources(bench: &Bench) -> Result<()> {
    let artifact = run(bench, &["burn".to_owned()], &format!("--size 1MiB --rounds {}", bench.rounds))?;
    let figures: [(_, Figure); 2] = [
        ("cpu", |leg| leg.resources.as_ref()?.cpu_s),
        ("memory", |leg| Some(leg.resources.as_ref()?.peak_memory_bytes? as f64)),
    ];
    for (name, figure) in figures {
        let errors = artifact
            .legs
            .iter()
            .map(|leg| Some((figure(leg)? / truth(leg, name)? - 1.0).abs()))
            .collect::<Option<Vec<_>>>();
        let worst = percentile(errors.context("a leg lacks its figures")?, 100.0);
        row(&format!("Error in {name}, with a child"), format!("{:.2}% at worst", 100.0 * worst), "3%", worst <= 0.03);
    }
    Ok(())
}
