//! The sentences that every kind of report shares.

use indexmap::IndexSet;

use super::{SELF_TEST, bytes, leg_name, percent, provenance, shell_word};
use crate::analysis::rounds::reason_to_stop;
use crate::analysis::{doubts, imbalance};
use crate::artifact::{Artifact, Calibration, Engine, Gate, Host, Leg, Origin, Status};

pub const NO_CLAIM: &str = "The news server was a mock. These figures make no claim about any real provider.";

pub fn title(artifact: &Artifact) -> String {
    match &artifact.gate {
        _ if artifact.self_test => SELF_TEST.to_owned(),
        Some(gate) => format!("Gate: {}", gate.verdict),
        None if artifact.clients.is_empty() => "Load test".to_owned(),
        None => "Usenet client comparison".to_owned(),
    }
}

pub fn machine(host: &Host) -> String {
    let (cpu, ram) = (host.cpu.as_ref().unwrap_or(&host.architecture), bytes(Some(host.ram_bytes as f64)));
    let engine = host.engine.as_ref().map(|engine| format!(", {engine}")).unwrap_or_default();
    format!("{cpu}, {} cores, {ram}{engine}", host.logical_cores)
}

/// When, on what, and how much.
pub fn setting(artifact: &Artifact) -> Vec<String> {
    let place = match artifact.nodes.len() {
        0 if artifact.mock_host.is_some() => format!("{}, with the mock on another machine", machine(&artifact.host)),
        0 => machine(&artifact.host),
        count => format!("a Swarm of {count} nodes"),
    };
    let work = artifact.run_arguments().filter(|_| !artifact.clients.is_empty()).map(|arguments| {
        let warmup =
            if arguments.warmup > 0 { format!(" after {} to warm up", arguments.warmup) } else { String::new() };
        let limit =
            arguments.memory_limit_bytes.map(|limit| format!(", memory limited to {}", bytes(Some(limit as f64))));
        let (size, plural) = (bytes(Some(arguments.size_bytes as f64)), if arguments.rounds == 1 { "" } else { "s" });
        format!("size {size}, {} round{plural}{warmup}{}", arguments.rounds, limit.unwrap_or_default())
    });
    [artifact.started_at.strftime("%F %R UTC").to_string(), place].into_iter().chain(work).collect()
}

pub fn clients(artifact: &Artifact) -> Vec<String> {
    let lines = artifact.clients.iter().map(|client| {
        let version = client.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        format!("{}{version}: {}", client.id(), provenance(client))
    });
    lines.collect()
}

pub fn ceilings(calibration: &Calibration) -> String {
    let rate = |bytes_s: f64| format!("{}/s", bytes(Some(bytes_s)));
    let tls = calibration.mock_tls_rate.map(|tls| format!(" ({} with TLS)", rate(tls))).unwrap_or_default();
    let pinning = calibration.pinning.as_ref().map_or("no cores are pinned".to_owned(), |pinning| {
        format!(
            "clients keep to cores {:?}, the mock to {} and the harness to {}",
            pinning.client, pinning.mock, pinning.harness
        )
    });
    let (buffered, synced) = (rate(calibration.disk.buffered), rate(calibration.disk.synced));
    format!(
        "the mock delivers {}{tls}, the disk takes {buffered} ({synced} synced); {pinning}",
        rate(calibration.mock_rate)
    )
}

/// How near a leg came to the ceilings, and what else was using the machine.
pub fn conditions(leg: &Leg) -> Option<String> {
    let (conditions, elapsed_s) = (leg.conditions.as_ref()?, leg.elapsed_s?);
    let of_a_core = |seconds: Option<f64>| percent(seconds.map(|seconds| seconds / elapsed_s));
    let [mock, harness, foreign, stolen, throttled] = [
        Some(leg.server.as_ref()?.timeline.cpu_s),
        Some(conditions.harness_cpu_s),
        conditions.foreign_cpu_s,
        conditions.steal_s,
        conditions.throttled_s,
    ]
    .map(of_a_core);
    Some(format!(
        "of the ceilings: mock {}, disk {}; of a core: mock {mock}, harness {harness}, others {foreign}, stolen {stolen}, throttled {throttled}",
        percent(conditions.mock_share),
        percent(conditions.disk_share),
    ))
}

pub fn verdict(gate: &Gate) -> Option<String> {
    match (&gate.reason, gate.more_rounds) {
        (Some(reason), _) => Some(reason.clone()),
        (None, None) if gate.checks.iter().all(|check| check.rounds < 3) => {
            Some("There are too few rounds even to tell how many it would take.".to_owned())
        }
        (None, Some(more)) => {
            Some(format!("It would take about {more} more rounds; raise --time-budget, or --rounds."))
        }
        _ if gate.verdict == crate::artifact::GateVerdict::Inconclusive => {
            Some("The figures are too near the limit for more rounds to settle it; choose another --margin.".to_owned())
        }
        _ => None,
    }
}

/// Why legs did not pass. Why a client is unavailable stands with the client.
pub fn faults(artifact: &Artifact) -> Vec<String> {
    let needs_a_word = |leg: &&Leg| leg.status.is_bad() || (leg.status == Status::Unavailable && leg.client.is_none());
    let fault = |leg: &Leg| {
        format!("{} {}: {}: {}", leg.client_id(), leg.scenario, leg.status, leg.reason.as_deref().unwrap_or_default())
    };
    let faults: IndexSet<_> =
        artifact.legs.iter().filter(needs_a_word).map(|leg| fault(leg).trim_start().to_owned()).collect();
    faults.into_iter().collect()
}

/// What a reader must know before the figures.
pub fn caveats(artifact: &Artifact) -> Vec<String> {
    let mut notes = Vec::from_iter(artifact.finished_at.is_none().then(|| "The run did not reach its end.".to_owned()));
    notes.extend(artifact.breaks.iter().map(|pause| {
        format!("The run was resumed at leg {}, on {}.", pause.first_leg + 1, pause.resumed_at.strftime("%F %R UTC"))
    }));
    notes.extend(
        (!artifact.left_out.is_empty() && !artifact.self_test)
            .then(|| format!("Left out: {}.", artifact.left_out.join(", "))),
    );
    for client in &artifact.clients {
        let settings: Vec<_> = client.deviations.iter().map(|(key, value)| format!("{key}={value}")).collect();
        notes.extend(
            (!settings.is_empty()).then(|| format!("Deviation: {} ran with {}.", client.id(), settings.join(", "))),
        );
    }
    notes.extend(doubts(artifact).values().map(|legs| {
        let more = if legs.len() > 1 { format!(", and {} more", legs.len() - 1) } else { String::new() };
        format!("Doubt ({}{more}): {}.", leg_name(legs[0].0), legs[0].1.message)
    }));
    notes.extend(imbalance(artifact));
    notes.extend(
        artifact.finished_at.and(reason_to_stop(artifact)).map(|why| format!("Rounds were added until {why}.")),
    );
    notes
}

/// A command with the same plan. Files of the user's own are named as if they were bundled. There is none
/// if load went to a target that is not stored.
pub fn command(artifact: &Artifact) -> Option<String> {
    let arguments = artifact.run_arguments().filter(|arguments| arguments.load_key.is_none())?;
    let connections: Vec<_> = arguments.connections.iter().map(u32::to_string).collect();
    let is_native = matches!(artifact.host.engine, Some(Engine::Native { .. }));
    let flags = [
        ("scenarios", Some(arguments.scenarios.join(","))),
        ("profile", Some(arguments.profiles.join(","))),
        ("clients", Some(arguments.clients.join(",")).filter(|clients| !clients.is_empty())),
        ("size", Some(arguments.size_bytes.to_string())),
        ("jobs", Some(arguments.jobs.to_string())),
        ("connection-limits", Some(connections.join(","))),
        ("rounds", Some(arguments.rounds.to_string())),
        ("warmup", Some(arguments.warmup.to_string())),
        ("seed", Some(arguments.seed.to_string())),
        ("memory-limit", arguments.memory_limit_bytes.map(|limit| limit.to_string())),
        ("timeout", arguments.timeout_s.map(|seconds| seconds.to_string())),
        ("pin", Some(arguments.pin.to_string())),
        ("sample-interval", Some(arguments.sample_interval_s.to_string())),
        ("runtime", Some(if is_native { "native" } else { "docker" }.to_owned())),
    ];
    let of_clients = artifact.clients.iter().flat_map(|client| {
        let (id, source) = (client.id(), &client.source);
        let supply = match (source.origin, &source.program, &source.image) {
            (Some(Origin::Binary), Some(program), _) => {
                Some(("binary", Some(format!("{id}={}", program.path.display()))))
            }
            (_, None, Some(image)) => Some(("image", Some(format!("{id}={}", image.exact())))),
            _ => None,
        };
        supply
            .into_iter()
            .chain(client.deviations.iter().map(move |(key, value)| ("set", Some(format!("{id}.{key}={value}")))))
    });
    let words = flags
        .into_iter()
        .chain(of_clients)
        .filter_map(|(flag, value)| Some(format!(" --{flag} {}", shell_word(&value?))));
    Some(format!("nntp-bench run{}", words.collect::<String>()))
}
