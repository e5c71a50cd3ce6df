//! One row for each leg. What is not known is empty.

use anyhow::Result;

use crate::artifact::{Artifact, Leg};

type Figure = fn(&Leg) -> Option<f64>;

const TEXTS: [&str; 11] =
    ["run", "client", "label", "version", "scenario", "profile", "node", "warmup", "status", "reason", "flags"];
const FIGURES: [(&str, Figure); 25] = [
    ("connections", |leg| leg.connections.map(f64::from)),
    ("round", |leg| Some(leg.round.into())),
    ("position", |leg| Some(leg.position as f64)),
    ("payload_bytes", |leg| Some(leg.payload_bytes as f64)),
    ("elapsed_s", |leg| leg.elapsed_s),
    ("elapsed_durable_s", |leg| leg.elapsed_durable_s),
    ("clock_uncertainty_s", |leg| leg.clock_uncertainty_s),
    ("throughput_mib_s", |leg| leg.throughput_mib_s),
    ("cpu_s", |leg| leg.resources.as_ref()?.cpu_s),
    ("peak_memory_bytes", |leg| Some(leg.resources.as_ref()?.peak_memory_bytes? as f64)),
    ("written_bytes", |leg| Some(leg.resources.as_ref()?.written_bytes? as f64)),
    ("fetched_bytes", |leg| Some(leg.server.as_ref()?.timeline.bytes_sent as f64)),
    ("transfer_s", |leg| leg.server.as_ref()?.transfer_s),
    ("tail_s", |leg| leg.server.as_ref()?.tail_s),
    ("line_share", |leg| leg.coping.as_ref()?.line_share),
    ("wasted_bytes", |leg| leg.coping.as_ref()?.wasted_bytes),
    ("needless_backup_bytes", |leg| leg.coping.as_ref()?.needless_backup_bytes),
    ("retries", |leg| leg.coping.as_ref()?.retries),
    ("refused_connections", |leg| leg.coping.as_ref()?.refused_connections),
    ("recovery_s", |leg| leg.coping.as_ref()?.recovery_s),
    ("foreign_cpu_s", |leg| leg.conditions.as_ref()?.foreign_cpu_s),
    ("load_success_rate", |leg| Some(leg.load.as_ref()?.success_rate)),
    ("load_p50_ms", |leg| Some(leg.load.as_ref()?.latency?.p50_ms)),
    ("load_p99_ms", |leg| Some(leg.load.as_ref()?.latency?.p99_ms)),
    ("load_errors", |leg| Some(leg.load.as_ref()?.counts.errors() as f64)),
];

/// A spreadsheet takes text that starts like this for a formula. Some split cells at a semicolon too,
/// which is why all text is quoted.
fn inert(text: String) -> String {
    if text.trim_start().starts_with(['=', '+', '-', '@']) || text.starts_with(['\t', '\r']) {
        format!("'{text}")
    } else {
        text
    }
}

pub fn render(artifacts: impl Iterator<Item = Result<Artifact>>) -> Result<String> {
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::NonNumeric).from_writer(Vec::new());
    writer.write_record(TEXTS.into_iter().chain(FIGURES.map(|(name, _)| name)))?;
    for artifact in artifacts {
        let artifact = artifact?;
        for leg in &artifact.legs {
            let version = artifact.client_index(leg).and_then(|client| artifact.clients[client].version.clone());
            let texts: [_; TEXTS.len()] = [
                Some(artifact.started_at.to_string()),
                leg.client.clone(),
                leg.label.clone(),
                version,
                Some(leg.scenario.clone()),
                Some(leg.profile.clone()),
                leg.node.clone(),
                Some(leg.warmup.to_string()),
                Some(leg.status.to_string()),
                leg.reason.clone(),
                Some(leg.flags.iter().map(|flag| flag.code.to_string()).collect::<Vec<_>>().join(" ")),
            ];
            let figures = FIGURES.map(|(_, figure)| figure(leg).map(|value| value.to_string()).unwrap_or_default());
            writer.write_record(texts.map(|text| inert(text.unwrap_or_default())).into_iter().chain(figures))?;
        }
    }
    Ok(String::from_utf8(writer.into_inner()?)?)
}
