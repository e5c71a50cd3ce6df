//! Each feature through the command line, at its usual size and at ten times that.

pub mod fixtures;
pub mod load;
pub mod machines;
pub mod results;
pub mod runs;

use anyhow::Result;

use crate::bench::{Bench, Cost, cost, median, row};

/// Ten times, and the fifth by which a shared machine drifts.
const MOST_GROWTH: f64 = 12.0;
/// The large cases take minutes.
const MOST_ROUNDS: usize = 3;

/// `measure` gets the size: `usual`, and ten times that, in turns.
fn grow(bench: &Bench, (what, usual): (&str, usize), measure: impl Fn(usize) -> Result<Cost>) -> Result<()> {
    let turn = |_| Ok([measure(usual)?, measure(10 * usual)?]);
    let turns = (0..bench.rounds.min(MOST_ROUNDS)).map(turn).collect::<Result<Vec<_>>>()?;
    let [small, large] = [0, 1].map(|side| Cost {
        seconds: median(turns.iter().map(|turn| turn[side].seconds)),
        mib: median(turns.iter().map(|turn| turn[side].mib)),
    });
    let (time, memory) = (large.seconds / small.seconds, large.mib / small.mib);
    row(
        &what.replace("{}", &format!("{usual} and {}", 10 * usual)),
        format!(
            "{:.3} and {:.3} s, {time:.1} times; {:.0} and {:.0} MiB",
            small.seconds, large.seconds, small.mib, large.mib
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
