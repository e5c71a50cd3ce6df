//! Each feature through the command line, at its usual size and at ten times that.

pub mod fixtures;
pub mod load;
pub mod machines;
pub mod results;
pub mod runs;
pub mod scenarios;
pub mod upkeep;

use std::process::Command;

use anyhow::{Result, ensure};
use nntp_bench::artifact::{self, Status};

use crate::bench::{Bench, Cost, cost, cost_with_code, median, row};

/// Ten times, and the fifth by which a shared machine drifts.
const MOST_GROWTH: f64 = 12.0;
/// The large cases take minutes.
const MOST_ROUNDS: usize = 3;

fn rounds(bench: &Bench) -> usize {
    bench.rounds.min(MOST_ROUNDS)
}

/// `measure` gets the size: `usual`, and ten times that, in turns.
fn grow(bench: &Bench, (what, usual): (&str, usize), measure: impl Fn(usize) -> Result<Cost>) -> Result<()> {
    if !what.contains(&bench.only) {
        return Ok(());
    }
    let turn = |_| Ok([measure(usual)?, measure(10 * usual)?]);
    let turns = (0..rounds(bench)).map(turn).collect::<Result<Vec<_>>>()?;
    let [small, large] = [0, 1].map(|side| Cost {
        seconds: median(turns.iter().map(|turn| turn[side].seconds)),
        mib: median(turns.iter().map(|turn| turn[side].mib)),
        on_clock_s: turns.iter().map(|turn| turn[side].on_clock_s).collect::<Option<Vec<_>>>().map(median),
    });
    let (time, memory) = (large.seconds / small.seconds, large.mib / small.mib);
    let on_clock = small
        .on_clock_s
        .zip(large.on_clock_s)
        .map(|(small, large)| format!("; {small:.1} and {large:.1} s on the clock"));
    row(
        &what.replace("{}", &format!("{usual} and {}", 10 * usual)),
        format!(
            "{:.3} and {:.3} s, {time:.1} times; {:.0} and {:.0} MiB{}",
            small.seconds,
            large.seconds,
            small.mib,
            large.mib,
            on_clock.unwrap_or_default()
        ),
        &format!("{MOST_GROWTH} times"),
        time.max(memory) <= MOST_GROWTH,
    );
    Ok(())
}

/// The size stands for `{}` in the arguments.
fn grow_call(bench: &Bench, case: (&str, usize), arguments: &str) -> Result<()> {
    grow(bench, case, |size| cost(&mut bench.command(&arguments.replace("{}", &size.to_string()))))
}

/// An exit code alone does not show that every leg ran and passed.
fn cost_of_legs(bench: &Bench, command: &mut Command, exit_code: i32) -> Result<Cost> {
    let whole = cost_with_code(command, exit_code)?;
    let legs = artifact::read(&bench.newest_artifact("results")?)?.legs;
    let fault = legs.iter().find(|leg| leg.status != Status::Passed).map(|leg| (leg.status, &leg.reason));
    ensure!(fault.is_none(), "a leg of {command:?} ended as {fault:?}");
    Ok(Cost { on_clock_s: legs.iter().map(|leg| leg.elapsed_s).sum(), ..whole })
}

fn grow_legs(bench: &Bench, case: (&str, usize), arguments: &str) -> Result<()> {
    grow(bench, case, |size| cost_of_legs(bench, &mut bench.command(&arguments.replace("{}", &size.to_string())), 0))
}
