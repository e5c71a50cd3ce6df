//! One self-contained page. The template only lays out what is worked out here.

use std::path::Path;

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value, context};
use serde::Serialize;

use super::{
    SELF_TEST, bytes, caveats, chart, leg_name, ms, multiple, number, per_second, provenance, rate, seconds, shortfall,
};
use crate::artifact::{Artifact, Edge, Leg, Phase, write_atomically};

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

pub fn write(artifact: &Artifact, path: &Path) -> Result<()> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(UndefinedBehavior::Strict);
    environment.set_syntax(minijinja::syntax::SyntaxConfig::builder().trim_blocks(true).build()?);
    environment.add_filter("seconds", seconds);
    environment.add_filter("multiple", multiple);
    environment.add_filter("ms", ms);
    environment.add_filter("number", number);
    environment.add_filter("per_second", per_second);
    environment.add_filter("rate", rate);
    environment.add_filter("bytes", bytes);
    environment.add_template("report.html", include_str!("../../templates/report.html"))?;
    environment.add_template("load.html", include_str!("../../templates/load.html"))?;
    environment.add_template("leg.html", include_str!("../../templates/leg.html"))?;
    environment.add_template("report.css", include_str!("../../templates/report.css"))?;

    let record = |record: Value, more: Value| context! { ..more, ..record };
    let clients = artifact
        .clients
        .iter()
        .map(|client| record(Serde(client).into(), context! { id => client.id(), provenance => provenance(client) }));
    let cells = artifact
        .summary
        .iter()
        .map(|cell| record(Serde(cell).into(), context! { id => cell.client_id(), shortfall => shortfall(cell) }));
    let legs = artifact.legs.iter().map(|leg| {
        // Samples are most of an artifact, and the page does not show them.
        let shown = Leg { samples: Vec::new(), ..leg.clone() };
        record(
            Serde(shown).into(),
            context! { name => leg_name(leg), charts => Value::from(Serde(leg.load.as_ref().map(chart::of_load))), spans => Value::from(Serde(spans(leg))) },
        )
    });
    let page = environment.get_template("report.html")?.render(context! {
        self_test => artifact.self_test.then_some(SELF_TEST),
        started_at => artifact.started_at.strftime("%F %R UTC").to_string(),
        caveats => caveats(artifact),
        engine => artifact.host.engine.as_ref().map(ToString::to_string),
        longest_leg_s => artifact.legs.iter().filter_map(|leg| Some(leg.trace.last()?.at_s)).fold(f64::MIN_POSITIVE, f64::max),
        arguments => Value::from(Serde(&artifact.arguments)),
        harness => Value::from(Serde(&artifact.harness)),
        host => Value::from(Serde(&artifact.host)),
        scenarios => Value::from(Serde(&artifact.scenarios)),
        clients => Value::from_iter(clients),
        cells => Value::from_iter(cells),
        legs => Value::from_iter(legs),
    })?;
    write_atomically(path, |out| out.write_all(page.as_bytes()))
}
