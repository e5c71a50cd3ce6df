//! Finds where one part of an artifact does not follow from another.

use serde_json::{Value, json};

use crate::analysis::{conclusions, rounds};
use crate::artifact::{Artifact, Edge, FlagCode, Leg, Phase, Status};
use crate::plan::{self, MAX_LEGS, Subject};

/// For figures that are the same number, reached in two ways.
const ROUNDING: f64 = 1e-6;

pub fn contradictions(artifact: &Artifact) -> Vec<String> {
    let mut found = Vec::from_iter(against_plan(artifact));
    for (leg, number) in artifact.legs.iter().zip(1..) {
        found.extend(within_leg(leg).into_iter().map(|fault: &str| format!("leg {number}: {fault}")));
    }
    let (summary, comparisons, gate) = conclusions(artifact);
    for (name, stored, fresh) in [
        ("summary", json!(artifact.summary), json!(summary)),
        ("comparisons", json!(artifact.comparisons), json!(comparisons)),
        ("gate", json!(artifact.gate), json!(gate)),
    ] {
        found.extend(difference(&stored, &fresh).map(|place| format!("{name}{place}")));
    }
    let is_finished = artifact.finished_at.is_some();
    if is_finished && artifact.legs.iter().any(|leg| leg.status == Status::Interrupted) {
        found.push("the run is marked as finished, and has legs that did not run".to_owned());
    }
    let is_auto = artifact.run_arguments().is_some_and(|arguments| arguments.auto.is_some());
    if is_finished && is_auto && rounds::reason_to_stop(artifact).is_none() {
        found.push("--rounds auto would not have stopped after these rounds".to_owned());
    }
    found
}

/// The first place at which they differ by more than rounding.
fn difference(stored: &Value, fresh: &Value) -> Option<String> {
    match (stored, fresh) {
        (Value::Array(ours), Value::Array(theirs)) if ours.len() != theirs.len() => {
            Some(format!(" has {} entries, and the legs give {}", ours.len(), theirs.len()))
        }
        (Value::Array(ours), Value::Array(theirs)) => (ours.iter().zip(theirs).enumerate())
            .find_map(|(index, (a, b))| Some(format!("[{index}]{}", difference(a, b)?))),
        (Value::Object(ours), Value::Object(theirs)) if ours.len() == theirs.len() => {
            ours.iter().find_map(|(key, value)| Some(format!(".{key}{}", difference(value, &fresh[key])?)))
        }
        _ if stored == fresh || stored.as_f64().zip(fresh.as_f64()).is_some_and(|(a, b)| agree(a, b)) => None,
        _ => Some(format!(" is {stored}, and the legs give {fresh}")),
    }
}

fn agree(a: f64, b: f64) -> bool {
    (a - b).abs() <= ROUNDING * a.abs().max(1.0)
}

fn against_plan(artifact: &Artifact) -> Option<String> {
    let arguments = artifact.run_arguments()?;
    let (names, ids): (Vec<_>, Vec<_>) = (
        artifact.scenarios.iter().map(|scenario| scenario.name.clone()).collect(),
        artifact.clients.iter().map(|client| client.id()).collect(),
    );
    let services = artifact.scenarios.iter().filter(|scenario| !scenario.downloads).count();
    if names != arguments.scenarios || ids != arguments.clients || plan::size(arguments, services) > MAX_LEGS {
        return Some("the scenarios, clients or rounds are not those of the arguments".to_owned());
    }
    let present: Vec<_> = artifact.clients.iter().map(|client| client.unavailable.is_none()).collect();
    let planned = plan::legs(arguments, &present, services);
    let is_as_planned = |(planned, leg): (&plan::PlannedLeg, &Leg)| {
        let is_its_subject = match planned.subject {
            Subject::Service(service) => {
                leg.client.is_none() && leg.scenario == names[names.len() - services + service]
            }
            Subject::Download { client, scenario, profile, connections } => {
                (leg.client_id(), &leg.scenario, &leg.profile)
                    == (ids[client].clone(), &names[scenario], &arguments.profiles[profile])
                    && leg.connections == Some(connections)
                    && (leg.started_at.is_none() || agree(leg.start_delay_s, planned.start_delay.as_secs_f64()))
                    && (leg.status == Status::Unavailable) != present[client]
            }
        };
        is_its_subject && (leg.round, leg.warmup, leg.position) == (planned.round, planned.warmup, planned.position)
    };
    let first_wrong = planned.iter().zip(&artifact.legs).position(|pair| !is_as_planned(pair));
    match (planned.len(), artifact.legs.len(), first_wrong) {
        (planned, stored, _) if planned != stored => Some(format!(
            "the plan has {planned} legs and the file {stored}; they part at leg {}",
            first_wrong.unwrap_or(planned.min(stored)) + 1
        )),
        (.., Some(index)) => Some(format!("leg {} is not the one that the seed puts there", index + 1)),
        _ => out_of_order(artifact),
    }
}

/// On each node, a leg must start after the one before it.
fn out_of_order(artifact: &Artifact) -> Option<String> {
    let mut latest = std::collections::HashMap::new();
    let mut started =
        artifact.legs.iter().zip(1..).filter_map(|(leg, number): (_, usize)| Some((leg, leg.started_at?, number)));
    let (.., number) = started.find(|(leg, at, _)| latest.insert(&leg.node, *at).is_some_and(|before| before > *at))?;
    Some(format!("leg {number} started before the one that comes before it"))
}

fn within_leg(leg: &Leg) -> Vec<&'static str> {
    let is_proved = leg.validation.as_ref().is_some_and(|proof| {
        proof.matched_files == proof.expected_files && proof.files.iter().all(|file| file.found_as.is_some())
    });
    match (leg.status, leg.elapsed_s) {
        _ if leg.client.is_none() => Vec::new(),
        (Status::Passed, _) if !is_proved || leg.reason.is_some() => {
            vec!["it is marked as passed, and its output was not proved"]
        }
        (Status::Passed, Some(elapsed_s)) => {
            timing(leg, elapsed_s).unwrap_or(vec!["it lacks its trace, jobs or server's record"])
        }
        (Status::Passed, None) => vec!["it passed, and has no time"],
        (_, Some(_)) => vec!["it did not pass, and has a time"],
        (_, None) => Vec::new(),
    }
}

fn timing(leg: &Leg, elapsed_s: f64) -> Option<Vec<&'static str>> {
    let moment =
        |phase, edge| leg.trace.iter().find(|event| (event.name, event.event) == (phase, edge)).map(|event| event.at_s);
    let start_s = moment(Phase::BenchmarkClock, Edge::Start)?;
    let [download, finished, validated] =
        [(Phase::Download, Edge::Start), (Phase::Download, Edge::Finish), (Phase::ValidateOutput, Edge::Finish)]
            .map(|(phase, edge)| moment(phase, edge).map(|at_s| at_s - start_s));
    let reported_s = leg.jobs.iter().map(|job| job.completed_s).reduce(|a, b| Some(a?.max(b?)))??;
    let ran_on = leg.flags.iter().any(|flag| flag.code == FlagCode::ReportedDoneEarly);
    let server = leg.server.as_ref()?;
    let mib = leg.payload_bytes as f64 / f64::from(1 << 20);
    // The download ends with reading the last reply and one look at the files, which take a moment.
    let items_s = 5e-4 * leg.jobs.len() as f64 + 1e-4 * leg.validation.as_ref()?.expected_files as f64;
    let looked_s = 0.1 + 4.0 * server.clock_offset_error_s + items_s;
    let latest_s = if ran_on { validated? } else { finished? } + ROUNDING;
    let checks = [
        (
            elapsed_s >= download?.max(finished? - looked_s.max(elapsed_s / 20.0)) && elapsed_s <= latest_s,
            "its time does not fit its trace",
        ),
        (agree(elapsed_s, reported_s) || (ran_on && elapsed_s > reported_s), "its time is not when its last job ended"),
        (
            server.timeline.last_byte_s.zip(server.tail_s).is_none_or(|(last, tail)| agree(elapsed_s, last + tail)),
            "its time does not fit the server's",
        ),
        (
            leg.throughput_mib_s.is_none_or(|rate| agree(rate, mib / elapsed_s)),
            "its throughput is not its payload over its time",
        ),
        (
            (elapsed_s..=validated? + ROUNDING).contains(&leg.elapsed_durable_s?),
            "its time on disk does not fit its trace",
        ),
    ];
    Some(checks.into_iter().filter(|(holds, _)| !holds).map(|(_, fault)| fault).collect())
}
