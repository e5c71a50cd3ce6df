//! What people read. Every report is a pure function of the artifact.

mod case;
mod chart;
pub mod csv;
mod history;
pub mod html;
pub mod index;
mod load_charts;
pub mod markdown;
mod notes;
mod table;
mod tables;
pub mod terminal;

use crate::artifact::{Case, Cell, Client, Estimate, Leg};
pub use table::Table;

const SELF_TEST: &str = "self-test: no client was measured";
const UNKNOWN: &str = "–";

fn seconds(value: Option<f64>) -> String {
    value.map_or(UNKNOWN.to_owned(), |value| format!("{value:.3} s"))
}

fn rate(mib_s: Option<f64>) -> String {
    mib_s.map_or(UNKNOWN.to_owned(), |value| format!("{value:.1} MiB/s"))
}

fn bytes(value: Option<f64>) -> String {
    value.map_or(UNKNOWN.to_owned(), |value| nntp_mock::size::display(value as u64))
}

fn ms(value: Option<f64>) -> String {
    value.map_or(UNKNOWN.to_owned(), |value| format!("{value:.*} ms", if value < 10.0 { 3 } else { 1 }))
}

fn per_second(value: Option<f64>) -> String {
    value.map_or(UNKNOWN.to_owned(), |value| format!("{value:.1}/s"))
}

fn number(value: Option<f64>) -> String {
    value.map_or(UNKNOWN.to_owned(), |value| value.to_string())
}

fn multiple(value: Option<f64>) -> String {
    value.map_or(UNKNOWN.to_owned(), |value| format!("{value:.2}×"))
}

fn round_name(leg: &Leg) -> String {
    format!("{} {}", if leg.warmup { "warm-up" } else { "round" }, leg.round)
}

fn provenance(client: &Client) -> String {
    let source = &client.source;
    let file = source.program.as_ref().map(|program| program.path.display().to_string());
    match (source.origin, file.or(source.image.as_ref().map(|image| image.reference.clone()))) {
        (Some(origin), Some(name)) => format!("{name} ({origin})"),
        _ => format!("unavailable: {}", client.unavailable.as_deref().unwrap_or_default()),
    }
}

/// Such as `NAME, raw, 8 connections, round 1`.
fn leg_name(leg: &Leg) -> String {
    let case = Case {
        scenario: leg.scenario.clone(),
        profile: leg.profile.clone(),
        connections: leg.connections,
        nodes: leg.node.clone(),
    };
    let client = leg.client.as_ref().map(|_| leg.client_id());
    client.into_iter().chain([case_name(&case), round_name(leg)]).collect::<Vec<_>>().join(", ")
}

/// How the legs of a cell that did not pass ended, such as `1 failed, 2 timeout`, and how many that passed are in doubt.
fn shortfall(cell: &Cell) -> String {
    let doubted = (cell.doubted > 0).then(|| format!("{} in doubt", cell.doubted));
    cell.not_passed
        .iter()
        .map(|(status, count)| format!("{count} {status}"))
        .chain(doubted)
        .collect::<Vec<_>>()
        .join(", ")
}

/// Such as `raw, far, 8 connections`.
fn case_name(case: &Case) -> String {
    let profile = Some(case.profile.clone()).filter(|profile| profile != nntp_mock::DEFAULT_PROFILE);
    let (connections, nodes) = (
        case.connections.map(|count| format!("{count} connections")),
        case.nodes.as_ref().map(|nodes| format!("on {nodes}")),
    );
    [Some(case.scenario.clone()), profile, connections, nodes].into_iter().flatten().collect::<Vec<_>>().join(", ")
}

fn percent(share: Option<f64>) -> String {
    share.map_or(UNKNOWN.to_owned(), |share| format!("{:.*}%", usize::from(share < 0.1), 100.0 * share))
}

/// Such as `1.204× (1.150 to 1.261)`.
fn estimate(estimate: Option<Estimate>, unit: &str) -> String {
    let interval = |(low, high): (f64, f64)| format!(" ({low:.3} to {high:.3})");
    estimate.map_or(UNKNOWN.to_owned(), |Estimate { value, interval: ends }| {
        format!("{value:.3}{unit}{}", ends.map(interval).unwrap_or_default())
    })
}

/// A command with it can be pasted into a shell.
pub fn shell_word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_.,:/@=%".contains(c));
    if is_plain { text.to_owned() } else { shlex::try_quote(text).unwrap_or_default().into_owned() }
}
