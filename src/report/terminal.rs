//! The text that a run prints.

use comfy_table::{CellAlignment, Table, presets};
use console::style;
use indexmap::IndexSet;

use super::{SELF_TEST, bytes, caveats, multiple, provenance, rate, round_name, seconds, shortfall};
use crate::artifact::{Artifact, Leg, Status};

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

pub fn introduction(artifact: &Artifact) -> String {
    let lines = artifact.clients.iter().map(|client| format!("{}: {}", client.id(), provenance(client)));
    lines.chain(artifact.self_test.then(|| SELF_TEST.to_owned())).collect::<Vec<_>>().join("\n")
}

pub fn leg_heading(leg: &Leg, number: usize, of: usize) -> String {
    let heading = format!(
        "[{number}/{of}] {}, {}, {} connections, {}",
        leg.client_id(),
        leg.scenario,
        leg.connections,
        round_name(leg)
    );
    style(heading).for_stderr().bold().to_string()
}

pub fn leg_result(leg: &Leg) -> String {
    let status = style(leg.status).for_stderr();
    let mut text = match (&leg.reason, leg.throughput_mib_s) {
        (Some(reason), _) => format!("  {}: {reason}", status.red()),
        (None, None) => format!("  {} in {}", status.green(), seconds(leg.elapsed_s)),
        (None, speed) => {
            format!("  {} in {}, {}", status.green(), seconds(leg.elapsed_s), rate(speed))
        }
    };
    text.extend(leg.flags.iter().map(|flag| format!("\n  {}: {}", flag.kind, flag.message)));
    text
}

pub fn summary(artifact: &Artifact) -> String {
    let rows = artifact.summary.iter().map(|cell| {
        [
            cell.scenario.clone(),
            cell.client_id(),
            cell.connections.to_string(),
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
    let clients = artifact.clients.iter().map(|client| {
        let version = client.version.as_ref().map(|version| format!(" {version}")).unwrap_or_default();
        format!("{}{version}: {}", client.id(), provenance(client))
    });
    let went_wrong =
        artifact.legs.iter().filter(|leg| matches!(leg.status, Status::Failed | Status::Timeout | Status::Error));
    let faults: IndexSet<_> = went_wrong
        .map(|leg| {
            format!(
                "{}, {}: {}: {}",
                leg.client_id(),
                leg.scenario,
                leg.status,
                leg.reason.as_deref().unwrap_or_default()
            )
        })
        .collect();

    let paragraphs = [
        Vec::from_iter(artifact.self_test.then(|| SELF_TEST.to_owned())),
        vec![table(header, rows, 2..10)],
        clients.collect(),
        faults.into_iter().collect(),
        caveats(artifact),
    ];
    paragraphs.iter().filter(|lines| !lines.is_empty()).map(|lines| lines.join("\n")).collect::<Vec<_>>().join("\n\n")
}
