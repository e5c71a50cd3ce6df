//! What the page shows of each case, and across the cases.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::chart::{Axis, Chart, Dots, Palette, Plot, Series};
use super::{Table, bytes, case_name, history, seconds, shortfall, tables};
use crate::analysis::Group;
use crate::artifact::{Artifact, Case, Cell, Leg, Status};

#[derive(Serialize)]
pub struct CaseView {
    name: String,
    about: Vec<String>,
    /// One for each client of the run, for the grid.
    outcomes: Vec<Option<Outcome>>,
    dots: Option<Plot>,
    split: Option<Plot>,
    times: Option<Table>,
    pairs: Option<Table>,
    efficiency: Option<Table>,
    coping: Option<Table>,
    charts: Vec<Chart>,
    has_faults: bool,
}

#[derive(Serialize)]
struct Outcome {
    status: Status,
    headline: String,
    passed: String,
    shortfall: String,
}

/// The passed leg with the median time, or the one just above it.
pub fn typical<'a>(legs: &[&'a Leg]) -> Option<&'a Leg> {
    let mut timed: Vec<_> = legs.iter().filter_map(|leg| Some((leg.elapsed_s?, *leg))).collect();
    timed.sort_by(|a, b| a.0.total_cmp(&b.0));
    Some(timed.get(timed.len() / 2)?.1)
}

pub fn dots(name: String, class: String, legs: &[&Leg], cell: Option<&Cell>) -> Dots {
    let times = legs.iter().filter_map(|leg| Some((leg.elapsed_s?, leg.doubts().next().is_some())));
    Dots { name, class, times: times.collect(), mean: cell.and_then(|cell| cell.mean_elapsed_s) }
}

pub fn view(artifact: &Artifact, Group { case, clients }: &Group, palette: &Palette) -> CaseView {
    let cells: Vec<_> = artifact.summary.iter().filter(|cell| cell.case == *case).collect();
    let cell = |id: &str| cells.iter().copied().find(|cell| cell.client_id() == id);
    let typical: Vec<_> =
        clients.iter().filter_map(|legs| typical(legs)).map(|leg| (leg, palette.class(&leg.client_id()))).collect();

    let row = |(leg, class): &(&Leg, String)| {
        let legs = clients.iter().find(|legs| legs[0].client_id() == leg.client_id())?;
        Some(dots(leg.client_id(), class.clone(), legs, cell(&leg.client_id())))
    };
    let split = |(leg, class): &(&Leg, String)| {
        let server = leg.server.as_ref()?;
        let parts = [
            ("to the first request", server.timeline.first_request_s?),
            ("transfer", server.transfer_s?),
            ("after the last byte", server.tail_s?),
        ];
        Some((leg.client_id(), class.clone(), parts.into()))
    };
    let table = |table: Table| table.headless().trimmed();
    let met_faults =
        |leg: &Leg| leg.restart.is_some() || leg.server.iter().any(|server| !server.timeline.faults.is_empty());
    CaseView {
        name: case_name(case),
        about: about(artifact, case),
        outcomes: artifact.clients.iter().map(|client| cell(&client.id()).map(outcome)).collect(),
        dots: (!typical.is_empty()).then(|| Plot::of_dots(typical.iter().filter_map(row).collect())),
        split: (!typical.is_empty()).then(|| Plot::of_bars(typical.iter().filter_map(split).collect())),
        times: table(tables::times(cells.iter().copied())),
        pairs: table(tables::pairs(artifact.comparisons.iter().filter(|pair| pair.case == *case))),
        efficiency: table(tables::efficiency(cells.iter().copied())),
        coping: table(tables::coping(cells.iter().copied())),
        charts: history::charts(&typical),
        has_faults: typical.iter().any(|(leg, _)| met_faults(leg)),
    }
}

fn outcome(cell: &Cell) -> Outcome {
    let statuses = || cell.not_passed.keys().copied();
    let status = statuses().find(|status| status.is_bad()).or(statuses().next()).unwrap_or(Status::Passed);
    let headline = if cell.passed > 0 { seconds(cell.median_elapsed_s) } else { status.to_string() };
    let is_said = cell.passed == 0 && cell.not_passed.len() == 1;
    Outcome {
        status,
        headline,
        passed: tables::passed(cell),
        shortfall: if is_said { String::new() } else { shortfall(cell) },
    }
}

fn about(artifact: &Artifact, case: &Case) -> Vec<String> {
    let scenario = artifact.scenarios.iter().find(|scenario| scenario.name == case.scenario);
    let profile = artifact.profiles.iter().find(|profile| profile.name == case.profile);
    let posted = scenario.and_then(|scenario| scenario.posted.as_ref());
    let loss = posted.filter(|posted| posted.lost_articles > 0);
    let sentences = [
        scenario.map(|scenario| scenario.description.clone()),
        loss.map(|posted| format!("{} of {} data articles are missing.", posted.lost_articles, posted.data_articles)),
        posted.and_then(|posted| posted.par2.as_ref()).map(|par2| {
            let size = bytes(Some(par2.block_size as f64));
            format!(
                "PAR2: {} data blocks of {size}, {} of them lost, and {} recovery blocks.",
                par2.data_blocks, par2.lost_blocks, par2.recovery_blocks
            )
        }),
        profile.map(|profile| format!("Provider “{}”: {}", profile.name, profile.description)),
    ];
    sentences.into_iter().flatten().collect()
}

/// Median throughput against the connection count, wherever a run has several.
pub fn scaling(artifact: &Artifact, palette: &Palette) -> Vec<Chart> {
    let mut families: IndexMap<Case, IndexMap<String, Vec<(u32, f64)>>> = IndexMap::new();
    for cell in &artifact.summary {
        let family = families.entry(Case { connections: None, ..cell.case.clone() }).or_default();
        family.entry(cell.client_id()).or_default().extend(cell.case.connections.zip(cell.median_throughput_mib_s));
    }
    let chart = |(case, clients): (Case, IndexMap<String, Vec<(u32, f64)>>)| {
        let mut counts: IndexSet<u32> = clients.values().flatten().map(|(count, _)| *count).collect();
        counts.sort();
        // Counts tend to grow by factors, so each gets the same room.
        let end = counts.len().checked_sub(1).filter(|&end| end > 0)? as f64;
        let ticks =
            counts.iter().zip(0..).map(|(count, index)| (100.0 * f64::from(index) / end, count.to_string())).collect();
        let series = clients.iter().filter(|(_, points)| !points.is_empty()).map(|(id, points)| {
            let points = points.iter().filter_map(|(count, rate)| Some((counts.get_index_of(count)? as f64, *rate)));
            Series::new(id, &palette.class(id), points.collect())
        });
        let mut chart =
            Chart::new(&format!("{}: MiB/s by connections", case_name(&case)), Axis { ticks, end }, series.collect());
        chart.has_dots = true;
        Some(chart)
    };
    families.into_iter().filter_map(chart).collect()
}
