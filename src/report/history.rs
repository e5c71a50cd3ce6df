//! What happened in the course of a leg, as charts over time.

use super::chart::{Axis, Chart, Series};
use crate::artifact::{Leg, Sample};

const MIB: f64 = (1 << 20) as f64;
const MOST_POINTS: usize = 80;

type Curve = fn(&Leg) -> Vec<(f64, f64)>;

/// Each leg comes with its colour's class.
pub fn charts(legs: &[(&Leg, String)]) -> Vec<Chart> {
    let longest_s = legs.iter().filter_map(|(leg, _)| leg.elapsed_s).fold(0.0, f64::max);
    let chart = |(title, points): (&str, Curve)| {
        let series =
            legs.iter().map(|(leg, class)| with_faults(leg, Series::new(&leg.client_id(), class, points(leg))));
        Chart::new(title, Axis::to(longest_s, " s"), series.collect())
    };
    let charts: [(_, Curve); 4] = [
        ("Speed at the server, MiB/s", speed),
        ("CPU, cores", |leg| rates([(0.0, 0.0)].into_iter().chain(levels(leg, |sample| sample.cpu_s)).collect())),
        ("Memory, MiB", |leg| levels(leg, |sample| Some(sample.memory_bytes? as f64 / MIB))),
        ("Disk in use, MiB", |leg| levels(leg, |sample| Some(sample.gauges.download_space_bytes? as f64 / MIB))),
    ];
    charts.into_iter().map(chart).filter(|chart| !chart.is_empty()).collect()
}

fn with_faults(leg: &Leg, mut series: Series) -> Series {
    let faults = || leg.server.iter().flat_map(|server| &server.timeline.faults);
    series.marks = faults().flat_map(|fault| fault.hits_s.clone()).collect();
    let down = leg.restart.map(|restart| (restart.killed_s, restart.started_s));
    series.bands = faults().filter_map(|fault| fault.from_s.zip(fault.until_s)).chain(down).collect();
    series
}

/// The last sample is always among them.
fn thinned(leg: &Leg) -> impl Iterator<Item = &Sample> {
    let step = leg.samples.len().div_ceil(MOST_POINTS).max(1);
    leg.samples.iter().skip(leg.samples.len().saturating_sub(1) % step).step_by(step)
}

fn levels(leg: &Leg, figure: fn(&Sample) -> Option<f64>) -> Vec<(f64, f64)> {
    thinned(leg).filter_map(|sample| Some((sample.at_s, figure(sample)?))).collect()
}

/// The mock is asked apart from the samples, so its own times are used.
fn speed(leg: &Leg) -> Vec<(f64, f64)> {
    let Some(server) = leg.server.as_ref().map(|server| &server.timeline) else { return Vec::new() };
    let (first_s, last_s, all) =
        (server.first_request_s.unwrap_or(0.0), server.last_byte_s.unwrap_or(0.0), server.bytes_sent as f64 / MIB);
    // Bytes count when their article ends, so a short last step would show a spike that never was.
    let edge_s = ((last_s - first_s) / 10.0).clamp(0.02, 0.25);
    let between = thinned(leg).map(|sample| (sample.gauges.served_at_s, sample.gauges.served_bytes as f64 / MIB));
    let totals = [(0.0, 0.0), (first_s, 0.0)]
        .into_iter()
        .chain(between.filter(|(at_s, _)| (first_s + edge_s..last_s - edge_s).contains(at_s)));
    rates(totals.chain([(last_s, all)]).chain(leg.elapsed_s.map(|end_s| (end_s, all))).collect())
}

/// From running totals to steps. A stretch too short to have a rate joins the one after it.
fn rates(mut totals: Vec<(f64, f64)>) -> Vec<(f64, f64)> {
    totals.dedup_by(|later, earlier| later.0 - earlier.0 < 0.01);
    let step = |pair: &[(f64, f64)]| {
        [pair[0].0, pair[1].0].map(|at_s| (at_s, (pair[1].1 - pair[0].1) / (pair[1].0 - pair[0].0)))
    };
    totals.windows(2).flat_map(step).collect()
}
