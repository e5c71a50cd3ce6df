//! What the harness costs, and how precise it is, with the real clients.

use anyhow::{Context, Result};
use nntp_bench::artifact::{Artifact, Leg};

use crate::bench::{Bench, median, percentile, remark, row};

/// One article that takes three seconds to come, in which the client has nothing to do but answer.
const WAITING: &str = "files = [{ name = 'a', size = 1000 }]\nfaults = [{ delay = '3s' }]\n";

fn passed<'a>(artifact: &'a Artifact, client: &'a str) -> impl Iterator<Item = &'a Leg> {
    artifact.legs.iter().filter(move |leg| leg.client_id() == client && leg.elapsed_s.is_some())
}

fn clients(artifact: &Artifact) -> impl Iterator<Item = String> {
    artifact.clients.iter().filter(|client| client.unavailable.is_none()).map(|client| client.id())
}

pub fn harness_share(leg: &Leg) -> Option<f64> {
    Some(leg.conditions.as_ref()?.harness_cpu_s / leg.elapsed_s?)
}

pub fn at_five_gib(bench: &Bench, flags: &[String]) -> Result<()> {
    let [small, large] = ["512MiB", "5GiB"]
        .map(|size| bench.run(&format!("--scenarios raw --size {size} --rounds {}", bench.rounds.div_ceil(2)), flags));
    let (small, large) = (small?, large?);
    for client in clients(&large) {
        let legs = || passed(&small, &client).chain(passed(&large, &client));
        let share = percentile(
            legs().filter_map(|leg| Some(leg.clock_uncertainty_s? / f64::max(0.025, leg.elapsed_s? / 100.0))),
            100.0,
        );
        let [at_small, at_large] =
            [&small, &large].map(|run| 1e3 * median(passed(run, &client).filter_map(|leg| leg.clock_uncertainty_s)));
        let measured = format!(
            "{at_small:.0} ms at 512 MiB and {at_large:.0} ms at 5 GiB; {:.0}% of the target at worst",
            100.0 * share
        );
        row(&format!("clock_uncertainty_s, {client}"), measured, "25 ms or 1%", share <= 1.0);

        let share = median(passed(&large, &client).filter_map(harness_share));
        row(
            &format!("Controller, probe and profiler at 5 GiB, {client}"),
            format!("{:.2}% of a core", 100.0 * share),
            "under 1%",
            share < 0.01,
        );
    }
    let transfer_rate =
        |leg: &Leg| Some(leg.server.as_ref()?.timeline.bytes_sent as f64 / leg.server.as_ref()?.transfer_s?);
    let fastest =
        clients(&large).map(|client| median(passed(&large, &client).filter_map(transfer_rate))).fold(0.0, f64::max);
    let ceiling = large.calibration.context("it has no calibration")?.mock_rate;
    let measured = format!("{:.1} times; {:.1} against {:.1} GB/s", ceiling / fastest, ceiling / 1e9, fastest / 1e9);
    row(
        "What the mock can deliver, against the fastest client's transfer",
        measured,
        "3 times",
        ceiling >= 3.0 * fastest,
    );
    Ok(())
}

/// A call's cost is what a waiting client uses under a known load of calls, beyond what it uses with none.
pub fn polling(bench: &Bench, flags: &[String]) -> Result<()> {
    bench.write("waiting.toml", WAITING)?;
    bench.write("loaded.toml", &format!("{WAITING}http = {{ rate = 30, duration = '1s' }}"))?;
    let run = bench
        .run("--scenarios ./waiting.toml,./loaded.toml,raw,par2-high-loss,unpack-7z --size 1GiB --rounds 1", flags)?;
    for client in clients(&run) {
        let leg = |scenario: &str| passed(&run, &client).find(|leg| leg.scenario == scenario);
        let cpu_s = |scenario: &str| leg(scenario)?.resources.as_ref()?.cpu_s;
        let call_s =
            || Some((cpu_s("loaded")? - cpu_s("waiting")?) / leg("loaded")?.load.as_ref()?.counts.answered as f64);
        let call_s = call_s().context("a leg lacks its figures")?;
        // The client's own figures are asked for once a second, beside the polls.
        let share =
            |scenario: &str| leg(scenario).and_then(|leg| Some(call_s * (leg.polls as f64 / leg.elapsed_s? + 1.0)));
        let shares: Vec<_> = ["waiting", "par2-high-loss", "unpack-7z"].into_iter().filter_map(share).collect();
        let listed: Vec<_> = shares.iter().map(|share| format!("{:.2}%", 100.0 * share)).collect();
        let measured = format!("{} of a core, at {:.2} ms a call", listed.join(", "), 1e3 * call_s);
        row(
            &format!("Polling {client} as it downloads, repairs and unpacks"),
            measured,
            "under 3%",
            shares.iter().all(|&share| share < 0.03),
        );
        if let Some(raw) = leg("raw") {
            remark(
                &format!("All {} polls of a raw leg of {client}, the last fast ones included", raw.polls),
                format!("{:.0} ms of its CPU", 1e3 * call_s * raw.polls as f64),
            );
        }
    }
    Ok(())
}
