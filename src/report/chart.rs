//! Charts, worked out as far as percentages of the plot, for the templates to draw.

use serde::Serialize;

use super::{estimate, seconds};
use crate::artifact::Estimate;

#[derive(Serialize)]
pub struct Axis {
    /// Each is a place and a label.
    pub ticks: Vec<(f64, String)>,
    pub end: f64,
}

impl Axis {
    /// Round steps from 0 to `most` or just past it.
    pub fn to(most: f64, unit: &str) -> Self {
        let most = most.max(1e-3);
        let power = 10_f64.powf((most / 5.0).log10().floor());
        let step = [1.0, 2.0, 5.0, 10.0]
            .into_iter()
            .map(|factor| factor * power)
            .find(|step| most / step <= 5.0)
            .unwrap_or(10.0 * power);
        let (steps, decimals) = ((most / step - 0.01).ceil().max(1.0), (-step.log10().floor()).max(0.0) as usize);
        let tick =
            |index: u8| (100.0 * f64::from(index) / steps, format!("{:.decimals$}{unit}", f64::from(index) * step));
        Self { ticks: (0..=steps as u8).map(tick).collect(), end: steps * step }
    }

    pub fn place(&self, value: f64) -> f64 {
        (10_000.0 * value / self.end).clamp(0.0, 10_000.0).round() / 100.0
    }
}

pub struct Series {
    name: String,
    class: String,
    points: Vec<(f64, f64)>,
    /// Places along the x axis that get a mark, and stretches of it that get a band.
    pub marks: Vec<f64>,
    pub bands: Vec<(f64, f64)>,
}

impl Series {
    pub fn new(name: &str, class: &str, points: Vec<(f64, f64)>) -> Self {
        Self { name: name.to_owned(), class: class.to_owned(), points, marks: Vec::new(), bands: Vec::new() }
    }
}

#[derive(Serialize)]
pub struct Chart {
    title: String,
    x: Axis,
    y: Axis,
    lines: Vec<Line>,
    /// The points are measurements of their own, and not samples of a curve.
    pub has_dots: bool,
}

#[derive(Serialize)]
struct Line {
    name: String,
    class: String,
    points: String,
    marks: Vec<f64>,
    /// Each is a start and a width.
    bands: Vec<(f64, f64)>,
}

impl Chart {
    pub fn new(title: &str, x: Axis, series: Vec<Series>) -> Self {
        let y = Axis::to(series.iter().flat_map(|series| &series.points).map(|(_, y)| *y).fold(0.0, f64::max), "");
        let line = |Series { name, class, points, marks, bands }| {
            let points = points.iter().map(|&(along, up)| format!("{:.1},{:.1}", x.place(along), 100.0 - y.place(up)));
            let mut marks: Vec<_> = marks.into_iter().map(|at| (2.0 * x.place(at)).round() / 2.0).collect();
            marks.sort_by(f64::total_cmp);
            marks.dedup();
            let bands =
                bands.into_iter().map(|(from, until)| (x.place(from), x.place(until.min(x.end) - from))).collect();
            Line { name, class, points: points.collect::<Vec<_>>().join(" "), marks, bands }
        };
        Self { title: title.to_owned(), lines: series.into_iter().map(line).collect(), x, y, has_dots: false }
    }

    pub fn is_empty(&self) -> bool {
        self.lines.iter().all(|line| line.points.is_empty())
    }
}

/// Rows on one axis of seconds, each with dots, or with bars end to end.
#[derive(Serialize)]
pub struct Plot {
    axis: Axis,
    rows: Vec<Row>,
}

#[derive(Default, Serialize)]
struct Row {
    name: String,
    class: String,
    /// Each is a place, whether it is in doubt, and a label.
    dots: Vec<(f64, bool, String)>,
    /// The mean's place, the ends of its interval, and a label.
    mean: Option<(f64, f64, f64, String)>,
    /// Each is a start, a width and a label.
    bars: Vec<(f64, f64, String)>,
}

pub struct Dots {
    pub name: String,
    pub class: String,
    /// Each with whether it is in doubt.
    pub times: Vec<(f64, bool)>,
    pub mean: Option<Estimate>,
}

/// A name, a class, and each part's name and length.
pub type Bars = (String, String, Vec<(&'static str, f64)>);

impl Plot {
    pub fn of_dots(rows: Vec<Dots>) -> Self {
        let slowest = rows.iter().flat_map(|row| &row.times).map(|(time, _)| *time).fold(0.0, f64::max);
        let widest = rows.iter().filter_map(|row| Some(row.mean?.interval?.1)).fold(slowest, f64::max);
        // One vast interval must not squeeze all else against the axis.
        let axis = Axis::to(widest.min(1.5 * slowest), " s");
        let row = |Dots { name, class, times, mean }| Row {
            dots: times
                .into_iter()
                .map(|(time, is_doubted)| (axis.place(time), is_doubted, seconds(Some(time))))
                .collect(),
            mean: mean.and_then(|mean| {
                let (low, high) = mean.interval?;
                Some((axis.place(mean.value), axis.place(low), axis.place(high), estimate(Some(mean), " s")))
            }),
            name,
            class,
            ..Row::default()
        };
        Self { rows: rows.into_iter().map(row).collect(), axis }
    }

    pub fn of_bars(rows: Vec<Bars>) -> Self {
        let axis = Axis::to(
            rows.iter().map(|(.., parts)| parts.iter().map(|(_, length)| length).sum()).fold(0.0, f64::max),
            " s",
        );
        let row = |(name, class, parts): Bars| {
            let bars = parts.into_iter().scan(0.0, |end, (part, length)| {
                let start = std::mem::replace(end, *end + length);
                Some((axis.place(start), axis.place(length), format!("{part}: {}", seconds(Some(length)))))
            });
            Row { name, class, bars: bars.collect(), ..Row::default() }
        };
        Self { rows: rows.into_iter().map(row).collect(), axis }
    }
}

/// The stylesheet has this many, which the colour-blind can tell apart.
const COLOURS: usize = 8;

/// A bundled client has the same colour in every report, and the others take what is left.
pub struct Palette(Vec<String>);

impl Palette {
    pub fn of(ids: impl IntoIterator<Item = String>) -> Self {
        let all: indexmap::IndexSet<_> = crate::client::ROLES.default.iter().cloned().chain(ids).collect();
        Self(all.into_iter().collect())
    }

    pub fn class(&self, id: &str) -> String {
        format!("c{}", self.0.iter().position(|known| known == id).unwrap_or(0) % COLOURS)
    }
}
