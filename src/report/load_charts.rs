//! The charts of a load generator's leg.

use super::chart::{Axis, Chart, Series};
use crate::artifact::{Load, LoadPoint};

/// Each further nine takes the same width.
fn latency(load: &Load) -> Option<Chart> {
    let nines = |percent: f64| -(1.0 - percent / 100.0).log10();
    let width = (nines(load.latency_curve.last()?.0) - 1e-6).ceil().max(1.0);
    let label =
        |nines: u8| format!("{:.*}%", usize::from(nines.saturating_sub(2)), 100.0 - 100.0 / 10_f64.powi(nines.into()));
    let x_ticks = (0..=width as u8).map(|nines| (100.0 * f64::from(nines) / width, label(nines))).collect();
    let points = load.latency_curve.iter().map(|&(percent, ms)| (nines(percent), ms)).collect();
    Some(Chart::new(
        "Latency by percentile, in ms",
        Axis { ticks: x_ticks, end: width },
        vec![Series::new("latency", "latency", points)],
    ))
}

fn rate(load: &Load) -> Chart {
    // A point with only a few requests in it would show chance, and not the rate.
    let least_s = (5.0 * load.duration_s / load.counts.scheduled.max(1) as f64).max(0.2);
    let mut points: Vec<LoadPoint> = Vec::new();
    for point in &load.timeline {
        let from_s = points.iter().nth_back(1).map_or(0.0, |before| before.until_s);
        match points.last_mut() {
            Some(last) if last.until_s - from_s < least_s - 0.01 || load.duration_s - last.until_s < least_s / 2.0 => {
                *last = last.joined(point)
            }
            _ => points.push(*point),
        }
    }
    let steps = |count: fn(&LoadPoint) -> u64| {
        let starts = [0.0].into_iter().chain(points.iter().map(|point| point.until_s));
        let step = |(point, from_s): (&LoadPoint, f64)| {
            [from_s, point.until_s].map(|x| (x, count(point) as f64 / (point.until_s - from_s)))
        };
        points.iter().zip(starts).flat_map(step).collect::<Vec<_>>()
    };
    let mut lines = vec![("succeeded", steps(|point| point.succeeded))];
    let others = [("errors", steps(|point| point.errors)), ("dropped", steps(|point| point.dropped))];
    lines.extend(others.into_iter().filter(|(_, steps)| steps.iter().any(|(_, rate)| *rate > 0.0)));
    let series = lines.into_iter().map(|(name, points)| Series::new(name, name, points));
    Chart::new("Requests per second", Axis::to(load.duration_s, " s"), series.collect())
}

pub fn of_load(load: &Load) -> Vec<Chart> {
    latency(load).into_iter().chain([rate(load)]).collect()
}
