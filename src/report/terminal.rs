//! The text that a run prints.

use comfy_table::{CellAlignment, Table, presets};
use console::style;
use indexmap::IndexSet;

use super::{
    SELF_TEST, bytes, caveats, leg_name, ms, multiple, number, per_second, provenance, rate, seconds, shortfall,
};
use crate::artifact::{Artifact, Cell, Leg, Load, Status};

/// The columns in `numbers` are aligned to the right.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    numbers: std::ops::Range<usize>,
) -> String {
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(header).add_rows(rows);
    for (index, column) in table.column_iter_mut().enumerate() {
        column.set_padding((0, 2));
        if numbers.contains(&index) {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    table.trim_fmt()
}

pub fn introduction(artifact: &Artifact) -> Vec<String> {
    let lines = artifact.clients.iter().map(|client| format!("{}: {}", client.id(), provenance(client)));
    lines.chain(artifact.self_test.then(|| SELF_TEST.to_owned())).collect()
}

pub fn load_lines(load: &Load) -> Vec<String> {
    let outcomes = load.outcomes.iter().map(|outcome| {
        let name = outcome.job.iter().chain([&outcome.label, &outcome.outcome]).cloned().collect::<Vec<_>>().join(", ");
        let [p50, p99] = [outcome.latency.map(|ms| ms.p50_ms), outcome.latency.map(|ms| ms.p99_ms)].map(ms);
        let reason = outcome.sample_reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
        format!("{name}: {}, median {p50}, p99 {p99}{reason}", outcome.count)
    });
    let documents = load.documents.map(|documents| {
        format!(
            "{} documents accepted, at {}, and {} rejected",
            documents.accepted,
            per_second(Some(documents.accepted_rate)),
            documents.rejected
        )
    });
    outcomes.chain(documents).collect()
}

pub fn leg_heading(leg: &Leg, number: usize, of: usize) -> String {
    let heading = format!("[{number}/{of}] {}", leg_name(leg));
    style(heading).for_stderr().bold().to_string()
}

pub fn leg_result(leg: &Leg) -> String {
    let status = style(leg.status).for_stderr();
    let mut text = match (&leg.reason, leg.throughput_mib_s) {
        (Some(reason), _) => format!("  {}: {reason}", status.red()),
        (None, None) if leg.elapsed_s.is_none() => format!("  {}", status.green()),
        (None, None) => format!("  {} in {}", status.green(), seconds(leg.elapsed_s)),
        (None, speed) => {
            format!("  {} in {}, {}", status.green(), seconds(leg.elapsed_s), rate(speed))
        }
    };
    text.extend(leg.load.iter().flat_map(load_lines).map(|line| format!("\n  {line}")));
    text.extend(leg.flags.iter().map(|flag| format!("\n  {}: {}", flag.kind, flag.message)));
    text
}

fn download_table(artifact: &Artifact) -> Option<String> {
    let rows = artifact.summary.iter().filter(|cell| cell.client.is_some()).map(|cell| {
        [
            cell.scenario.clone(),
            cell.client_id(),
            number(cell.connections.map(f64::from)),
            format!("{}/{}", cell.passed, cell.attempted),
            seconds(cell.median_elapsed_s),
            rate(cell.median_throughput_mib_s),
            seconds(cell.median_cpu_s),
            bytes(cell.median_peak_memory_bytes),
            seconds(cell.median_cost.tail_s),
            multiple(cell.median_cost.fetched),
            shortfall(cell),
        ]
    });
    let header = [
        "scenario",
        "client",
        "conns",
        "passed",
        "median time",
        "throughput",
        "CPU",
        "peak memory",
        "tail",
        "fetched",
        "",
    ];
    (!artifact.clients.is_empty()).then(|| table(header, rows, 2..10))
}

fn load_table(artifact: &Artifact) -> Option<String> {
    let row = |cell: &Cell| {
        let load = cell.median_load.as_ref()?;
        let [p50, p99, max] = [load.p50_ms, load.p99_ms, load.max_ms].map(ms);
        let ([successes, documents], [errors, dropped]) =
            ([load.success_rate, load.documents_rate].map(per_second), [load.errors, load.dropped].map(number));
        let passed = format!("{}/{}", cell.passed, cell.attempted);
        Some([
            cell.scenario.clone(),
            cell.client_id(),
            passed,
            successes,
            p50,
            p99,
            max,
            errors,
            dropped,
            documents,
            shortfall(cell),
        ])
    };
    let rows: Vec<_> = artifact.summary.iter().filter_map(row).collect();
    let header =
        ["load", "client", "passed", "successes", "median", "p99", "maximum", "errors", "dropped", "documents", ""];
    (!rows.is_empty()).then(|| table(header, rows, 2..10))
}

pub fn summary(artifact: &Artifact) -> String {
    let clients = artifact.clients.iter().map(|client| {
        let version = client.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        format!("{}{version}: {}", client.id(), provenance(client))
    });
    // Why a client is unavailable stands with the client.
    let needs_a_word = |leg: &&Leg| match leg.status {
        Status::Unavailable => leg.client.is_none(),
        status => [Status::Failed, Status::Timeout, Status::Error].contains(&status),
    };
    let fault = |leg: &Leg| {
        format!("{} {}: {}: {}", leg.client_id(), leg.scenario, leg.status, leg.reason.as_deref().unwrap_or_default())
    };
    let faults: IndexSet<_> =
        artifact.legs.iter().filter(needs_a_word).map(|leg| fault(leg).trim_start().to_owned()).collect();

    let paragraphs = [
        Vec::from_iter(artifact.self_test.then(|| SELF_TEST.to_owned())),
        Vec::from_iter(download_table(artifact)),
        Vec::from_iter(load_table(artifact)),
        clients.collect(),
        faults.into_iter().collect(),
        caveats(artifact),
    ];
    paragraphs.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n")
}
