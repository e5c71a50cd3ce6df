//! The block of figures that is logged for each interval, and for the whole run.

use std::collections::BTreeMap;

use super::{Level, Log};
use crate::load::record::{counts, spread};
use crate::load::tally::{Group, Kind, Tally, Times};

pub fn log(log: &Log, scope: &str, workers: usize, tally: &Tally, seconds: f64) {
    let mut by_kind: BTreeMap<String, Group> = BTreeMap::new();
    for ((_, kind), group) in &tally.groups {
        let name =
            if let Kind::Status(_) = kind { format!("Status {kind}") } else { format!("Without a response, {kind}") };
        by_kind.entry(name).or_default().add(group);
    }
    let (counts, headline) = (counts(tally), tally.headline());
    let mut lines = vec![format!("[STATISTICS] {scope}, {workers} workers")];
    for (name, group) in &by_kind {
        let median_ms = group.latency.percentile_s(50.0).unwrap_or_default() * 1e3;
        lines.push(format!("{name}: {} (median {median_ms:.3} ms)", group.latency.count()));
        group.detail.iter().for_each(|detail| log.say(Level::Debug, &format!("{name}: {detail}")));
    }
    lines.extend([
        format!("Enqueued: {}", tally.enqueued),
        format!("Dropped: {}", counts.dropped),
        format!("Failed: {}", counts.failed),
        format!("Unfinished: {}", counts.unfinished),
        format!("Total: {}", counts.scheduled),
        format!("Time from when due: {}", times(&headline.latency)),
        format!("Time from when sent: {}", times(&headline.service)),
        format!(
            "{seconds:.3} s, {} responses, {:.1} successes per second",
            counts.answered,
            counts.succeeded as f64 / seconds
        ),
    ]);
    log.say(Level::Info, &lines.join("\n  "));
}

fn times(times: &Times) -> String {
    spread(times).map_or("no samples".to_owned(), |ms| {
        format!(
            "min {:.3}, mean {:.3}, max {:.3}, p50 {:.3}, p90 {:.3}, p99 {:.3}, p99.9 {:.3} ms",
            ms.min_ms, ms.mean_ms, ms.max_ms, ms.p50_ms, ms.p90_ms, ms.p99_ms, ms.p99_9_ms
        )
    })
}
