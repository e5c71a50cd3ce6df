//! Counts and times. Tallies add up exactly, so threads and intervals can be merged in any order.

use std::collections::HashMap;
use std::fmt;
use std::ops::Range;

use hdrhistogram::Histogram;
use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use super::engine::Series;
use super::wire::Cause;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, strum::Display)]
#[strum(serialize_all = "snake_case")]
pub enum Rejection {
    Redirect,
    SearchError,
    ItemErrors,
    ShardFailures,
    NodeFailures,
    NoIndex,
    TimedOut,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum Kind {
    Status(u16),
    /// An error inside a reply whose status was good.
    Rejected(Rejection),
    Failed(Cause),
    /// The operation sends nothing.
    Local,
}

impl Kind {
    pub fn is_success(self) -> bool {
        matches!(self, Self::Status(..400) | Self::Local)
    }

    pub fn is_answered(self) -> bool {
        !matches!(self, Self::Failed(_))
    }

    /// A quick error is no fast response, and a request that was given up on was at least that slow.
    pub fn counts_for_latency(self) -> bool {
        self.is_success() || matches!(self, Self::Failed(Cause::Timeout | Cause::Unfinished))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => status.fmt(out),
            Self::Rejected(why) => why.fmt(out),
            Self::Failed(cause) => cause.fmt(out),
            Self::Local => "done".fmt(out),
        }
    }
}

#[derive(Clone, Copy)]
pub struct Timing {
    /// From when it was due. In a closed loop, that is when it was sent.
    pub latency_s: f64,
    /// From when it was sent.
    pub service_s: f64,
}

pub struct Outcome {
    /// An index into the plan's series.
    pub series: usize,
    pub kind: Kind,
    pub detail: Option<String>,
    pub breached_sla: bool,
    /// Accepted and rejected.
    pub documents: (u64, u64),
}

impl Outcome {
    pub fn new(series: usize, kind: Kind, detail: Option<String>) -> Self {
        Self { series, kind, detail, breached_sla: false, documents: (0, 0) }
    }
}

/// In microseconds to three digits, with exact extremes and moments beside.
#[derive(Clone, Serialize, Deserialize)]
pub struct Times {
    #[serde(with = "super::part::histogram")]
    pub histogram: Histogram<u64>,
    pub min_s: f64,
    pub max_s: f64,
    sum_s: f64,
    sum_of_squares: f64,
}

impl Default for Times {
    fn default() -> Self {
        let histogram = Histogram::new(3).expect("three digits are allowed");
        Self { histogram, min_s: f64::MAX, max_s: 0.0, sum_s: 0.0, sum_of_squares: 0.0 }
    }
}

impl Times {
    pub fn record(&mut self, seconds: f64) {
        self.histogram.record((seconds * 1e6 + 0.5) as u64).expect("it grows as needed");
        (self.min_s, self.max_s) = (self.min_s.min(seconds), self.max_s.max(seconds));
        self.sum_s += seconds;
        self.sum_of_squares += seconds * seconds;
    }

    pub fn add(&mut self, other: &Self) {
        self.histogram.add(&other.histogram).expect("it grows as needed");
        (self.min_s, self.max_s) = (self.min_s.min(other.min_s), self.max_s.max(other.max_s));
        self.sum_s += other.sum_s;
        self.sum_of_squares += other.sum_of_squares;
    }

    pub fn count(&self) -> u64 {
        self.histogram.len()
    }

    pub fn mean_s(&self) -> Option<f64> {
        (self.count() > 0).then(|| self.sum_s / self.count() as f64)
    }

    pub fn deviation_s(&self) -> Option<f64> {
        self.mean_s().map(|mean| (self.sum_of_squares / self.count() as f64 - mean * mean).max(0.0).sqrt())
    }

    pub fn percentile_s(&self, percent: f64) -> Option<f64> {
        (self.count() > 0)
            .then(|| (self.histogram.value_at_percentile(percent) as f64 / 1e6).clamp(self.min_s, self.max_s))
    }
}

/// The requests of one series that ended in one way.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Group {
    pub latency: Times,
    pub service: Times,
    pub sla_breaches: u64,
    /// Accepted and rejected.
    pub documents: (u64, u64),
    /// When the last of them ended, since the run's start.
    pub last_s: f64,
    /// The first one's.
    pub detail: Option<String>,
}

impl Group {
    pub fn add(&mut self, other: &Self) {
        self.latency.add(&other.latency);
        self.service.add(&other.service);
        self.sla_breaches += other.sla_breaches;
        self.documents = (self.documents.0 + other.documents.0, self.documents.1 + other.documents.1);
        self.last_s = self.last_s.max(other.last_s);
        self.detail = self.detail.take().or_else(|| other.detail.clone());
    }
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Tally {
    /// By series and kind.
    #[serde(with = "indexmap::map::serde_seq")]
    pub groups: IndexMap<(usize, Kind), Group>,
    pub enqueued: u64,
    pub dropped: u64,
    /// How long those had waited that were still in a queue at the end.
    pub never_sent: Times,
    /// The same, for workers that send nothing.
    pub never_run: Times,
    /// How late a worker that had been idle sent its request: the generator's own error.
    pub send_delay: Times,
    /// Requests that had to wait for their worker's last one.
    pub queued_behind: u64,
}

impl Tally {
    pub fn record(&mut self, outcome: Outcome, timing: Timing, now_s: f64) {
        let group = self.groups.entry((outcome.series, outcome.kind)).or_default();
        group.documents = (group.documents.0 + outcome.documents.0, group.documents.1 + outcome.documents.1);
        group.last_s = now_s;
        group.latency.record(timing.latency_s);
        group.service.record(timing.service_s);
        group.sla_breaches += u64::from(outcome.breached_sla);
        if group.detail.is_none() {
            group.detail = outcome.detail;
        }
    }

    pub fn add(&mut self, other: &Self) {
        other.groups.iter().for_each(|(key, group)| self.groups.entry(*key).or_default().add(group));
        self.enqueued += other.enqueued;
        self.dropped += other.dropped;
        self.never_sent.add(&other.never_sent);
        self.never_run.add(&other.never_run);
        self.send_delay.add(&other.send_delay);
        self.queued_behind += other.queued_behind;
    }

    pub fn count(&self, wanted: impl Fn(Kind) -> bool) -> u64 {
        self.groups.iter().filter(|((_, kind), _)| wanted(*kind)).map(|(_, group)| group.latency.count()).sum()
    }

    /// Operations that send nothing say nothing of the server, so they count only where there are no others.
    pub fn measured(&self) -> Self {
        let mut measured = self.clone();
        let local_waits = std::mem::take(&mut measured.never_run);
        match self.groups.keys().all(|(_, kind)| matches!(kind, Kind::Local | Kind::Failed(Cause::Output))) {
            true => measured.never_sent.add(&local_waits),
            false => measured.groups.retain(|(_, kind), _| *kind != Kind::Local),
        }
        measured
    }

    /// For each series, the seconds that its rate is taken over: the span, or until its job's last success.
    /// So one job's late reply leaves the others' rates alone, and a request that hangs at the end thins none.
    pub fn windows_s(&self, series: &[Series], span: &Range<f64>) -> Vec<f64> {
        let mut ends: HashMap<_, _> = series.iter().map(|series| (&series.job, span.end)).collect();
        for ((index, kind), group) in &self.groups {
            if kind.is_success() || group.documents.0 > 0 {
                ends.entry(&series[*index].job).and_modify(|end| *end = end.max(group.last_s));
            }
        }
        series.iter().map(|series| ends[&series.job] - span.start).collect()
    }

    pub fn longest_window_s(&self, series: &[Series], span: &Range<f64>) -> f64 {
        self.windows_s(series, span).into_iter().fold(0.0, f64::max)
    }

    pub fn headline(&self) -> Group {
        let mut headline = Group { latency: self.never_sent.clone(), ..Group::default() };
        self.groups
            .iter()
            .filter(|((_, kind), _)| kind.counts_for_latency())
            .for_each(|(_, group)| headline.add(group));
        headline
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tally(requests: impl Iterator<Item = (Kind, f64)>) -> Tally {
        let mut tally = Tally::default();
        requests.for_each(|(kind, latency_s)| {
            tally.record(Outcome::new(0, kind, None), Timing { latency_s, service_s: 0.0 }, 0.0)
        });
        tally
    }

    #[test]
    fn merging_gives_what_one_tally_would_have() {
        let requests = || (1..=10_000).map(|number| (Kind::Status(200), f64::from(number) * 1e-4));
        let mut merged = tally(requests().skip(9_900));
        merged.add(&tally(requests().take(9_900)));
        let (merged, whole) = (merged.headline().latency, tally(requests()).headline().latency);
        assert_eq!(merged.histogram, whole.histogram);
        assert!(
            (merged.percentile_s(99.0).unwrap() - 0.99).abs() < 0.001 && (merged.min_s, merged.max_s) == (1e-4, 1.0)
        );
        assert!((merged.deviation_s().unwrap() - 0.288_675).abs() < 1e-5);
    }

    #[test]
    fn quick_errors_do_not_lower_the_latency_and_time_outs_raise_it() {
        let quick = [Kind::Status(503), Kind::Failed(Cause::Refused), Kind::Rejected(Rejection::TimedOut)]
            .map(|kind| (kind, 0.001));
        assert_eq!(tally(quick.into_iter()).headline().latency.percentile_s(50.0), None);
        let latency = tally(quick.into_iter().chain([(Kind::Status(200), 0.5), (Kind::Failed(Cause::Timeout), 30.0)]))
            .headline()
            .latency;
        assert_eq!((latency.min_s, latency.max_s, latency.count()), (0.5, 30.0, 2));
    }
}
