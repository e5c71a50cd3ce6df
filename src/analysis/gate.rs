//! Whether the second of two clients is worse than the first by more than a margin.

use std::collections::HashSet;

use super::interval::{Logs, t_quantile};
use super::{Group, paired};
use crate::artifact::{Artifact, Gate, GateCheck, GateVerdict, Leg, Metric, Status};

/// The verdict is looked at again and again as rounds come in, and each look is a chance to err.
/// With these tails at each look, all looks together err under 5% of the time, either way.
const PASSING_TAIL: f64 = 0.007;
const ALARM_TAIL: f64 = 0.005;
const MOST_ROUNDS: usize = 10_000;

/// Each with the least difference that counts, however small the figure.
const METRICS: [(Metric, f64); 3] = [(Metric::Time, 0.01), (Metric::Cpu, 0.05), (Metric::PeakMemory, (8 << 20) as f64)];

/// Looks grow rarer, so that they are few.
pub fn is_a_look(rounds: u32) -> bool {
    rounds >= 4
        && rounds.is_multiple_of(if rounds <= 12 {
            2
        } else if rounds <= 40 {
            4
        } else {
            10
        })
}

impl Metric {
    fn of(self, leg: &Leg) -> Option<f64> {
        match self {
            Self::Time => leg.elapsed_s,
            Self::Cpu => leg.resources.as_ref()?.cpu_s,
            Self::PeakMemory => leg.resources.as_ref()?.peak_memory_bytes.map(|bytes| bytes as f64),
        }
    }
}

pub fn judge(artifact: &Artifact, groups: &[Group], margin: f64) -> Gate {
    // Any one check can raise the alarm, while passing takes them all.
    let alarm_tail = ALARM_TAIL / (METRICS.len() * groups.len()) as f64;
    let (mut checks, mut needs) = (Vec::new(), Vec::new());
    for group in groups {
        let [baseline, candidate] = &group.clients[..] else { continue };
        for (metric, least) in METRICS {
            let pairs = paired(baseline, candidate, |leg| metric.of(leg));
            let (logs, usual) = (Logs::of_ratios(&pairs), Logs::of(pairs.iter().map(|pair| pair.0)).mean().exp());
            let (ratio, limit) = (logs.estimate(alarm_tail, PASSING_TAIL), 1.0 + margin.max(least / usual));
            let verdict =
                (ratio.is_some() || metric == Metric::Time).then(|| match ratio.and_then(|ratio| ratio.interval) {
                    Some((_, high)) if high <= limit => GateVerdict::Passed,
                    Some((low, _)) if low > limit => GateVerdict::Regressed,
                    _ => GateVerdict::Inconclusive,
                });
            if verdict == Some(GateVerdict::Inconclusive) {
                needs.push(rounds_needed(&logs, limit, alarm_tail));
            }
            checks.push(GateCheck { case: group.case.clone(), metric, rounds: logs.len(), ratio, limit, verdict });
        }
    }
    let worst_fault = worst_fault(artifact);
    let verdicts = checks.iter().filter_map(|check| check.verdict).chain(worst_fault.as_ref().map(|fault| fault.0));
    let verdict = verdicts.max().unwrap_or(GateVerdict::Inconclusive);

    // One check that regresses settles it; else every open one has to pass.
    let to_regress =
        needs.iter().filter(|(is_over, _)| *is_over).map(|(_, more)| *more).reduce(|a, b| a.into_iter().chain(b).min());
    let to_pass = needs.iter().map(|(_, more)| *more).reduce(|a, b| Some(a?.max(b?)));
    let more_rounds =
        to_regress.or(to_pass).flatten().filter(|_| verdict == GateVerdict::Inconclusive && worst_fault.is_none());
    Gate { verdict, reason: worst_fault.map(|fault| fault.1), more_rounds, checks }
}

/// A warm-up counts too. Where the baseline does nothing but fail, a candidate that fails is no worse.
fn worst_fault(artifact: &Artifact) -> Option<(GateVerdict, String)> {
    let (is_candidate, has_failed) = (
        |leg: &Leg| artifact.client_index(leg) == Some(1),
        |leg: &Leg| matches!(leg.status, Status::Failed | Status::Timeout),
    );
    let case = |leg: &Leg| (leg.scenario.clone(), leg.profile.clone(), leg.connections);
    let baselines = || artifact.legs.iter().filter(|leg| !is_candidate(leg));
    let passed: HashSet<_> = baselines().filter(|leg| leg.status == Status::Passed).map(case).collect();
    let hopeless: HashSet<_> =
        baselines().filter(|leg| has_failed(leg)).map(case).filter(|case| !passed.contains(case)).collect();

    let verdict = |leg: &Leg| match is_candidate(leg) && has_failed(leg) && !hopeless.contains(&case(leg)) {
        true => GateVerdict::Regressed,
        false => GateVerdict::Inconclusive,
    };
    let faults = artifact
        .legs
        .iter()
        .filter(|leg| leg.client.is_some() && !matches!(leg.status, Status::Passed | Status::Interrupted));
    let leg = faults.rev().max_by_key(|leg| (verdict(leg), !is_candidate(leg)))?;
    let reason = leg.reason.as_deref().unwrap_or_default();
    Some((verdict(leg), format!("{} in {}: {}: {reason}", leg.client_id(), leg.scenario, leg.status)))
}

/// Whether the ratio is over the limit, and how many more rounds would show on which side it is.
fn rounds_needed(logs: &Logs, limit: f64, alarm_tail: f64) -> (bool, Option<u32>) {
    let (gap, done) = (logs.mean() - limit.ln(), logs.len());
    let Some(deviation) = logs.deviation() else { return (false, None) };
    let tail = if gap > 0.0 { alarm_tail } else { PASSING_TAIL };
    let counts = std::iter::successors(Some(done + 1), |count| Some(count + 1 + count / 20));
    let mut counts = counts.take_while(|&count| count <= MOST_ROUNDS);
    let enough = counts.find(|&count| t_quantile(count, tail) * deviation / (count as f64).sqrt() < gap.abs());
    (gap > 0.0, enough.map(|count| (count - done) as u32))
}
