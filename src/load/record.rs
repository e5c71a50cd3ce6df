//! From the engine's totals to what is stored, with its flags and its verdict.

use super::tally::{Group, Kind, Tally, Times};
use super::wire::Cause;
use super::{Threshold, Totals};
use crate::artifact::{Documents, Flag, FlagCode, Leg, Load, LoadCounts, LoadOutcome, Spread, Status};
use crate::progress::printable;

/// A thread that is busy for more of the time than this is the limit.
const BUSY_SHARE: f64 = 0.9;
const LATE_S: f64 = 0.005;

pub(super) fn spread(times: &Times) -> Option<Spread> {
    let ms = |percent| Some(times.percentile_s(percent)? * 1e3);
    Some(Spread {
        min_ms: times.min_s * 1e3,
        mean_ms: times.mean_s()? * 1e3,
        p50_ms: ms(50.0)?,
        p90_ms: ms(90.0)?,
        p99_ms: ms(99.0)?,
        p99_9_ms: ms(99.9)?,
        max_ms: times.max_s * 1e3,
    })
}

pub(super) fn counts(tally: &Tally) -> LoadCounts {
    let in_flight = tally.count(|kind| kind == Kind::Failed(Cause::Unfinished));
    LoadCounts {
        scheduled: tally.enqueued + tally.dropped,
        answered: tally.count(Kind::is_answered),
        succeeded: tally.count(Kind::is_success),
        failed: tally.count(|kind| matches!(kind, Kind::Failed(_))) - in_flight,
        dropped: tally.dropped,
        unfinished: in_flight + tally.never_sent.count() + tally.never_run.count(),
    }
}

/// Ten points for each further nine, as far as the samples reach.
fn curve(latency: &Times) -> Vec<(f64, f64)> {
    let rarities =
        (0..).map(|step| 10_f64.powf(f64::from(step) / 10.0)).take_while(|&rarity| rarity <= latency.count() as f64);
    rarities
        .map(|rarity| 100.0 - 100.0 / rarity)
        .filter_map(|percent| Some((percent, latency.percentile_s(percent)? * 1e3)))
        .collect()
}

impl Totals {
    /// With no success, there is only the time that it took.
    pub(super) fn window_s(&self) -> f64 {
        match self.tally.count(Kind::is_success) {
            0 => self.seconds,
            _ => self.tally.longest_window_s(&self.plan.series, &(0.0..self.planned_s)),
        }
    }

    pub fn record(&self, target: String, thresholds: &[Threshold]) -> Load {
        let Self { plan, tally, seconds, planned_s, .. } = self;
        let (measured, windows_s) = (tally.measured(), tally.windows_s(&plan.series, &(0.0..*planned_s)));
        let rate = |count: fn(Kind, &Group) -> u64| {
            let counts = measured.groups.iter().map(|(&(series, kind), group)| (count(kind, group), series));
            counts
                .filter(|(count, _)| *count > 0)
                .fold(0.0, |sum, (count, series)| sum + count as f64 / windows_s[series])
        };
        let success_rate = rate(|kind, group| if kind.is_success() { group.latency.count() } else { 0 });
        let (headline, judged) = (measured.headline(), counts(&measured));
        let (accepted, rejected) =
            tally.groups.values().fold((0, 0), |sum, group| (sum.0 + group.documents.0, sum.1 + group.documents.1));

        let mut groups: Vec<_> = tally.groups.iter().collect();
        groups.sort_by_key(|((series, kind), _)| (*series, !kind.is_success(), kind.to_string()));
        let outcomes = groups.into_iter().map(|((series, kind), group)| LoadOutcome {
            job: plan.series[*series].job.clone(),
            label: plan.series[*series].label.clone(),
            outcome: kind.to_string(),
            success: kind.is_success(),
            count: group.latency.count(),
            sla_breaches: group.sla_breaches,
            latency: spread(&group.latency),
            service_time: spread(&group.service),
            sample_reason: group.detail.as_deref().map(printable),
        });
        Load {
            target,
            workers: plan.jobs.iter().map(|job| job.workers).sum(),
            threads: plan.threads,
            duration_s: *seconds,
            requested_rate: plan.jobs.iter().map(|job| job.rate).sum(),
            success_rate,
            counts: counts(tally),
            latency: spread(&headline.latency),
            service_time: spread(&headline.service),
            latency_histogram: super::part::histogram::encode(&headline.latency.histogram),
            latency_curve: curve(&headline.latency),
            send_delay: spread(&tally.send_delay),
            generator_cpu_s: self.efforts.iter().map(|effort| effort.cpu_s).sum(),
            documents: (accepted + rejected > 0).then(|| Documents {
                accepted,
                rejected,
                accepted_rate: rate(|_, group| group.documents.0),
            }),
            agents: Vec::new(),
            outcomes: outcomes.collect(),
            timeline: self.timeline.clone(),
            thresholds: thresholds.iter().map(|rule| rule.judge(&headline.latency, &judged, success_rate)).collect(),
        }
    }

    pub fn flags(&self) -> Vec<Flag> {
        let (tally, counts) = (&self.tally, counts(&self.tally));
        let busiest =
            self.efforts.iter().map(|effort| effort.cpu_s + effort.starved_s).fold(0.0, f64::max) / self.window_s();
        let late_s = tally.send_delay.percentile_s(90.0).filter(|&late_s| late_s > LATE_S);
        let limit = match late_s {
            _ if busiest > BUSY_SHARE => Some(format!(
                "a thread was running, or waiting for a core, {:.0}% of the time; use more threads or machines",
                100.0 * busiest.min(1.0)
            )),
            _ if tally.count(|kind| kind == Kind::Failed(Cause::LocalLimit)) > 0 => {
                Some("it ran out of file descriptors or ports; raise ulimit -n, or use fewer workers".to_owned())
            }
            Some(late_s) => {
                Some(format!("a tenth of its sends were over {:.0} ms late; the machine is too busy", late_s * 1e3))
            }
            None => None,
        };
        let queued = tally.queued_behind + tally.never_sent.count();
        let is_behind = limit.is_none() && (counts.dropped > 0 || queued > counts.scheduled / 10);
        let behind = format!(
            "the server's replies held the workers up: {} of {} requests had to queue, and {} were dropped",
            queued, counts.scheduled, counts.dropped
        );
        let errors = format!("{} of {} requests ended in an error", counts.errors(), counts.scheduled);
        let flags = [
            limit.map(|limit| Flag::new(FlagCode::GeneratorBound, format!("the generator was the limit: {limit}"))),
            is_behind.then(|| Flag::new(FlagCode::ServerBehind, behind)),
            (counts.errors() > 0).then(|| Flag::new(FlagCode::LoadErrors, errors)),
        ];
        flags.into_iter().flatten().collect()
    }

    /// For a leg that is nothing but this load.
    pub fn settle(&self, leg: &mut Leg, target: String, thresholds: &[Threshold]) {
        let load = self.record(target, thresholds);
        let has_an_end = self.plan.duration.is_some() || self.plan.count.is_some();
        let missed =
            load.thresholds.iter().filter(|threshold| threshold.failed).map(|threshold| match threshold.value {
                Some(value) => format!("--fail-if {} holds, at {}", threshold.rule, (value * 1e3).round() / 1e3),
                None => format!("--fail-if {} has no samples", threshold.rule),
            });
        let faults: Vec<_> =
            self.set_up_errors.first().cloned().into_iter().chain(load.total_failure()).chain(missed).collect();
        (leg.status, leg.reason) = match &faults[..] {
            _ if self.interrupted && has_an_end => {
                (Status::Interrupted, Some("it was stopped before its end".to_owned()))
            }
            [] => (Status::Passed, None),
            faults => (Status::Failed, Some(printable(&faults.join("; ")))),
        };
        (leg.flags, leg.load) = (self.flags(), Some(load));
    }
}

impl Load {
    /// Says so, with the commonest cause, if nothing worked.
    pub fn total_failure(&self) -> Option<String> {
        let commonest =
            self.outcomes.iter().filter(|outcome| !outcome.success).max_by_key(|outcome| outcome.count).map(
                |outcome| {
                    format!(
                        "; most ended as {}{}",
                        outcome.outcome,
                        outcome.sample_reason.as_ref().map(|why| format!(" ({why})")).unwrap_or_default()
                    )
                },
            );
        (self.success_rate == 0.0).then(|| format!("no request succeeded{}", commonest.unwrap_or_default()))
    }
}
