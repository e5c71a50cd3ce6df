//! One self-contained page. The template only lays out what is worked out here.

use std::collections::HashSet;

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::chart::Palette;
use super::{bytes, case, leg_name, load_charts, ms, notes, per_second, provenance, rate, seconds, tables};
use crate::analysis::groups;
use crate::artifact::{Artifact, Client, Edge, Leg, Phase, Status};

/// In a larger run, only the legs that the charts show, and those that went wrong, keep their logs.
const LEGS_WITH_LOGS: usize = 100;

/// A stretch of a leg, in seconds since its start.
#[derive(Serialize)]
struct Span {
    name: Phase,
    start_s: f64,
    length_s: f64,
    on_clock: bool,
}

fn spans(leg: &Leg) -> Vec<Span> {
    let finishes = leg.trace.iter().filter(|event| event.event == Edge::Finish);
    let spans = finishes.filter_map(|finish| {
        let start_s = leg.trace.iter().find(|event| event.name == finish.name)?.at_s;
        let on_clock = matches!(finish.name, Phase::Submit | Phase::Download | Phase::Load);
        Some(Span { name: finish.name, start_s, length_s: finish.at_s - start_s, on_clock })
    });
    spans.collect()
}

pub(super) fn page(name: &str, variables: Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).build()?);
    environment.add_filter("seconds", seconds);
    environment.add_filter("ms", ms);
    environment.add_filter("per_second", per_second);
    environment.add_filter("rate", rate);
    environment.add_filter("bytes", bytes);
    for (name, text) in [
        ("page.html", include_str!("../../templates/page.html")),
        ("parts.html", include_str!("../../templates/parts.html")),
        ("report.html", include_str!("../../templates/report.html")),
        ("index.html", include_str!("../../templates/index.html")),
        ("load.html", include_str!("../../templates/load.html")),
        ("leg.html", include_str!("../../templates/leg.html")),
        ("report.css", include_str!("../../templates/report.css")),
    ] {
        environment.add_template(name, text)?;
    }
    Ok(environment.get_template(name)?.render(variables)?)
}

pub(super) fn value(data: impl Serialize) -> Value {
    Serde(data).into()
}

/// Each setting that was read back, with every value that it had in some leg.
fn settings(client: &Client) -> IndexMap<&str, IndexSet<&str>> {
    let mut settings: IndexMap<_, IndexSet<_>> = IndexMap::new();
    for (key, value) in client.configs.iter().flat_map(|config| &config.read_back) {
        settings.entry(key.as_str()).or_default().insert(value.as_str());
    }
    settings
}

pub fn render(artifact: &Artifact) -> Result<String> {
    let (palette, mut groups) = (Palette::of(artifact.clients.iter().map(Client::id)), groups(artifact));
    groups.retain(|group| group.case.connections.is_some());
    let clients = artifact.clients.iter().map(|client| {
        let id = client.id();
        context! { class => palette.class(&id), id, provenance => provenance(client), settings => value(settings(client)), ..value(client) }
    });
    let charted: HashSet<_> = groups
        .iter()
        .flat_map(|group| &group.clients)
        .filter_map(|legs| case::typical(legs))
        .map(std::ptr::from_ref)
        .collect();
    let legs = artifact.legs.iter().enumerate().map(|(index, leg)| {
        let has_log = artifact.legs.len() <= LEGS_WITH_LOGS
            || leg.status != Status::Passed
            || charted.contains(&std::ptr::from_ref(leg));
        // Samples, logs and jobs are most of an artifact.
        let mut shown = leg.clone();
        shown.samples.clear();
        shown.client_log.retain(|_| has_log);
        shown.jobs.retain(|_| has_log);
        shown.validation.iter_mut().for_each(|validation| validation.files.clear());
        context! {
            name => leg_name(leg),
            class => palette.class(&leg.client_id()),
            follows_a_break => artifact.breaks.iter().any(|pause| pause.first_leg == index),
            surroundings => notes::conditions(leg),
            charts => value(leg.load.as_ref().map(load_charts::of_load)),
            spans => value(spans(leg)),
            ..value(shown)
        }
    });
    let machine = |name: &str, host, calibration: &Option<_>| {
        context! { name, host => value(host), summary => notes::machine(host), ceilings => calibration.as_ref().map(notes::ceilings) }
    };
    let nodes =
        artifact.nodes.iter().filter_map(|node| Some(machine(&node.name, node.host.as_ref()?, &node.calibration)));
    let own = artifact.nodes.is_empty().then(|| machine("Machine", &artifact.host, &artifact.calibration));
    page(
        "report.html",
        context! {
            title => notes::title(artifact),
            setting => notes::setting(artifact),
            caveats => notes::caveats(artifact),
            no_claim => notes::NO_CLAIM,
            gate => artifact.gate.as_ref().map(|gate| context! { table => value(tables::gate(gate)), advice => notes::verdict(gate) }),
            cases => Value::from_iter(groups.iter().map(|group| value(case::view(artifact, group, &palette)))),
            scaling => value(case::scaling(artifact, &palette)),
            load => value(tables::load(&artifact.summary).trimmed()),
            longest_leg_s => artifact.legs.iter().filter_map(|leg| Some(leg.trace.last()?.at_s)).fold(f64::MIN_POSITIVE, f64::max),
            has_all_logs => artifact.legs.len() <= LEGS_WITH_LOGS,
            arguments => value(&artifact.arguments),
            harness => value(&artifact.harness),
            machines => Value::from_iter(nodes.chain(own).chain(artifact.mock_host.as_ref().map(|host| machine("The mock’s machine", host, &None)))),
            stem => artifact.stem(),
            command => notes::command(artifact),
            clients => Value::from_iter(clients),
            legs => Value::from_iter(legs),
        },
    )
}
