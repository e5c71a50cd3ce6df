//! The harness's own time and memory, with its built-in client.

use std::process::Command;

use anyhow::{Context, Result};
use nntp_bench::artifact::{Edge, Leg, Phase};

use crate::bench::{Bench, cost, median, output, remark, row};
use crate::clients::harness_share;
use crate::stored::nearly_finished_run;

const OWN: &str = "--clients reference";

fn phase_s(leg: &Leg, phase: Phase) -> Option<f64> {
    let moment =
        |edge| leg.trace.iter().find(|event| (event.name, event.event) == (phase, edge)).map(|event| event.at_s);
    Some(moment(Edge::Finish)? - moment(Edge::Start)?)
}

pub fn of_a_leg(bench: &Bench) -> Result<()> {
    for (runtime, target_s) in [("docker", 1.5), ("native", 0.2)] {
        let run = bench.run(
            &format!("{OWN} --scenarios raw --size 1MiB --runtime {runtime} --rounds {}", 1 + bench.rounds),
            &[],
        )?;
        // From one leg's start to the next one's, so that storing the result counts too.
        let own_s = |pair: &[Leg]| {
            let (leg, all_s) = (&pair[0], pair[1].started_at?.duration_since(pair[0].started_at?).as_secs_f64());
            Some(
                all_s
                    - phase_s(leg, Phase::WaitReady)?
                    - leg.start_delay_s
                    - leg.elapsed_durable_s?
                    - leg.validation.as_ref()?.hash_s,
            )
        };
        let seconds = median(run.legs.windows(2).filter_map(own_s));
        row(
            &format!("Harness time per leg, {runtime}"),
            format!("{seconds:.3} s"),
            &format!("{target_s} s"),
            seconds <= target_s,
        );
        let took_s = run.calibration.context("it has no calibration")?.took_s;
        row(&format!("Calibration, {runtime}"), format!("{took_s:.2} s"), "under 2 s", took_s < 2.0);
    }

    bench.write("many.toml", "rate = '10%'\nfiles = [{ name = '{n}', size = '100%', count = 10000 }]")?;
    let share = median(
        bench.run(&format!("{OWN} --scenarios ./many.toml --rounds 1"), &[])?.legs.iter().filter_map(harness_share),
    );
    row(
        "Controller, probe and profiler with 10,000 files",
        format!("{:.2}% of a core", 100.0 * share),
        "under 3%",
        share < 0.03,
    );

    let hash_rate = |scenario: &str| {
        let leg =
            bench.run(&format!("{OWN} --scenarios {scenario} --size 1GiB --jobs 2 --rounds 1"), &[])?.legs.remove(0);
        anyhow::Ok(leg.payload_bytes as f64 / leg.validation.context("it was not validated")?.hash_s)
    };
    let turns = (0..bench.rounds).map(|_| Ok((hash_rate("raw")?, openssl_rate()?))).collect::<Result<Vec<_>>>()?;
    let (ratio, rate) =
        (median(turns.iter().map(|(ours, theirs)| ours / theirs)), median(turns.iter().map(|turn| turn.0)));
    row(
        "Validation, against openssl speed sha256",
        format!("{ratio:.2} times, at {:.2} GB/s", rate / 1e9),
        "0.9 times",
        ratio >= 0.9,
    );
    remark("Validation of two files", format!("{:.2} times the rate of one", hash_rate("queue")? / rate));
    Ok(())
}

fn openssl_rate() -> Result<f64> {
    let table = output(
        Command::new("openssl")
            .args(["speed", "-mr", "-elapsed", "-seconds", "1", "-bytes", "16384", "-evp", "sha256"]),
    )?;
    Ok(table.rsplit(':').next().unwrap_or_default().parse()?)
}

pub fn at_scale(bench: &Bench) -> Result<()> {
    bench.run(&format!("{OWN} --size 1MiB --rounds 1 --runtime native --results-dir small"), &[])?;
    let small = bench.newest_artifact("small")?;
    for call in ["--help", "run --dry-run", &format!("report {}", small.display())] {
        let seconds = median((0..20).map(|_| Ok(cost(&mut bench.command(call))?.seconds)).collect::<Result<Vec<_>>>()?);
        row(call.split(" /").next().unwrap_or(call), format!("{:.1} ms", 1e3 * seconds), "under 50 ms", seconds < 0.05);
    }
    let large = nearly_finished_run(bench, 1000)?.display().to_string();
    let mib = cost(&mut bench.command(&format!("run --resume {large}")))?.mib;
    row("Controller's memory at 1,000 legs", format!("{mib:.0} MiB"), "under 200 MiB", mib < 200.0);
    let seconds = median(
        (0..3)
            .map(|_| Ok(cost(&mut bench.command(&format!("report {large}")))?.seconds))
            .collect::<Result<Vec<_>>>()?,
    );
    row("report, for 1,000 legs", format!("{seconds:.2} s"), "under 2 s", seconds < 2.0);
    Ok(())
}
