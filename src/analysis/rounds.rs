//! When `--rounds auto` stops.

use super::interval::{ALPHA, Logs, t_quantile};
use super::{Group, gate, groups, paired};
use crate::artifact::{Artifact, GateVerdict, Status};
use crate::plan;

/// With fewer, a run would too often stop on a spread that is small by chance.
const LEAST_ROUNDS: u32 = 8;
pub const MOST_ROUNDS: u32 = 100;

#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Stop {
    #[strum(to_string = "the intervals reached the precision")]
    Precise,
    #[strum(to_string = "the gate came to a verdict")]
    Decided,
    #[strum(to_string = "legs did not pass")]
    Failing,
    #[strum(to_string = "the time budget ran out")]
    OutOfTime,
    #[strum(to_string = "that is the most that it runs")]
    OutOfRounds,
}

/// Rounds are added this many at a time, so that the order is balanced wherever the run stops.
pub fn step(artifact: &Artifact) -> u32 {
    plan::period(artifact.present_clients()).max(2) as u32
}

/// Nothing if the run should go on, or has a fixed number of rounds.
pub fn reason_to_stop(artifact: &Artifact) -> Option<Stop> {
    let arguments = artifact.run_arguments()?;
    let (auto, rounds, groups) = (arguments.auto?, arguments.rounds, groups(artifact));
    let step = step(artifact);
    let spent_s: f64 = artifact.legs.iter().filter_map(|leg| Some(leg.trace.last()?.at_s)).sum();
    let growth = f64::from(step) / f64::from(rounds + arguments.warmup);
    let next_s = spent_s * growth;

    let settled = match arguments.margin.map(|margin| gate::judge(artifact, &groups, margin)) {
        Some(gate) if gate.reason.is_some() => Some(Stop::Failing),
        Some(gate) => (gate.verdict != GateVerdict::Inconclusive && gate::is_a_look(rounds)).then_some(Stop::Decided),
        None if artifact.legs.iter().all(|leg| leg.status != Status::Passed) => Some(Stop::Failing),
        None => (rounds >= LEAST_ROUNDS && groups.iter().all(|group| is_precise(group, auto.precision)))
            .then_some(Stop::Precise),
    };
    let legs_then = artifact.legs.len() as f64 * (1.0 + growth);
    let is_too_many = rounds + step > MOST_ROUNDS || legs_then > plan::MAX_LEGS as f64;
    settled
        .or((spent_s + next_s > auto.time_budget_s).then_some(Stop::OutOfTime))
        .or(is_too_many.then_some(Stop::OutOfRounds))
}

/// Stopping as soon as an interval is narrow favours runs whose spread came out low, and their
/// intervals miss too often. So the spread of the first half of the rounds has to be low enough too.
fn is_precise(group: &Group, precision: f64) -> bool {
    let pairs = group.pairs();
    let means = group.clients.iter().map(|legs| (Logs::of(legs.iter().filter_map(|leg| leg.elapsed_s)), 1));
    let ratios =
        pairs.iter().map(|(first, second)| (Logs::of_ratios(&paired(first, second, |leg| leg.elapsed_s)), pairs.len()));
    means.chain(ratios).all(|(logs, family)| {
        // A client that hardly ever passes has no interval to wait for.
        let Some(deviation) = logs.deviation() else { return true };
        let deviation = deviation.max(logs.first_half().deviation().unwrap_or(f64::INFINITY));
        t_quantile(logs.len(), ALPHA / 2.0 / family as f64) * deviation / (logs.len() as f64).sqrt()
            <= precision.ln_1p()
    })
}
