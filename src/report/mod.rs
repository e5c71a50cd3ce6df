//! What people read. Every report is a pure function of the artifact.

mod chart;
pub mod html;
pub mod terminal;

use crate::artifact::{Artifact, Cell, Client, Invocation, Leg};
use crate::plan::balance_note;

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
    let (client, connections) =
        (leg.client.as_ref().map(|_| leg.client_id()), leg.connections.map(|count| format!("{count} connections")));
    [client, Some(leg.scenario.clone()), connections, Some(round_name(leg))]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join(", ")
}

/// How the legs of a cell that did not pass ended, such as `1 failed, 2 timeout`.
fn shortfall(cell: &Cell) -> String {
    cell.not_passed.iter().map(|(status, count)| format!("{count} {status}")).collect::<Vec<_>>().join(", ")
}

/// What a reader must know before the figures.
fn caveats(artifact: &Artifact) -> Vec<String> {
    let present = artifact.clients.iter().filter(|client| client.unavailable.is_none()).count();
    let cut_short = artifact.finished_at.is_none().then(|| "The run did not reach its end.".to_owned());
    let deviations = artifact.clients.iter().filter(|client| !client.deviations.is_empty()).map(|client| {
        let settings: Vec<_> = client.deviations.iter().map(|(key, value)| format!("{key}={value}")).collect();
        format!("Deviation: {} ran with {}.", client.id(), settings.join(", "))
    });
    let balance = match &artifact.arguments {
        Invocation::Run(arguments) => balance_note(present, arguments.rounds),
        Invocation::Load(_) => None,
    };
    cut_short.into_iter().chain(deviations).chain(balance).collect()
}
