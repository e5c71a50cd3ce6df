//! Line charts, worked out as far as percentages of the plot, for the template to draw.

use serde::Serialize;

use crate::artifact::{Load, LoadPoint};

#[derive(Serialize)]
pub struct Chart {
    title: &'static str,
    /// Each is a place and a label.
    x_ticks: Vec<(f64, String)>,
    y_ticks: Vec<(f64, String)>,
    lines: Vec<Line>,
}

#[derive(Serialize)]
struct Line {
    name: &'static str,
    points: String,
}

/// Round steps from 0 to `most` or just past it. Also returns the last one.
fn ticks(most: f64, unit: &str) -> (Vec<(f64, String)>, f64) {
    let most = most.max(1e-3);
    let power = 10_f64.powf((most / 5.0).log10().floor());
    let step = [1.0, 2.0, 5.0, 10.0]
        .into_iter()
        .map(|factor| factor * power)
        .find(|step| most / step <= 5.0)
        .unwrap_or(10.0 * power);
    let (steps, decimals) = ((most / step - 0.01).ceil().max(1.0), (-step.log10().floor()).max(0.0) as usize);
    let tick = |index: u8| (100.0 * f64::from(index) / steps, format!("{:.decimals$}{unit}", f64::from(index) * step));
    ((0..=steps as u8).map(tick).collect(), steps * step)
}

fn chart(
    title: &'static str,
    (x_ticks, width): (Vec<(f64, String)>, f64),
    lines: Vec<(&'static str, Vec<(f64, f64)>)>,
) -> Chart {
    let (y_ticks, height) = ticks(lines.iter().flat_map(|(_, points)| points).map(|(_, y)| *y).fold(0.0, f64::max), "");
    let line = |(name, points): (_, Vec<(f64, f64)>)| Line {
        name,
        points: points
            .iter()
            .map(|(x, y)| format!("{:.2},{:.2} ", 100.0 * x / width, 100.0 - 100.0 * y / height))
            .collect(),
    };
    Chart { title, x_ticks, y_ticks, lines: lines.into_iter().map(line).collect() }
}

/// Each further nine takes the same width.
fn latency(load: &Load) -> Option<Chart> {
    let nines = |percent: f64| -(1.0 - percent / 100.0).log10();
    let width = (nines(load.latency_curve.last()?.0) - 1e-6).ceil().max(1.0);
    let label =
        |nines: u8| format!("{:.*}%", usize::from(nines.saturating_sub(2)), 100.0 - 100.0 / 10_f64.powi(nines.into()));
    let x_ticks = (0..=width as u8).map(|nines| (100.0 * f64::from(nines) / width, label(nines))).collect();
    let points = load.latency_curve.iter().map(|&(percent, ms)| (nines(percent), ms)).collect();
    Some(chart("Latency by percentile, in ms", (x_ticks, width), vec![("latency", points)]))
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
    chart("Requests per second", ticks(load.duration_s, " s"), lines)
}

pub fn of_load(load: &Load) -> Vec<Chart> {
    latency(load).into_iter().chain([rate(load)]).collect()
}
