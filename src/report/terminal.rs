//! The text that a run prints.

use console::style;

use super::{SELF_TEST, Table, leg_name, ms, notes, per_second, provenance, rate, seconds, tables};
use crate::artifact::{Artifact, Calibration, Leg, Load};
use crate::progress::printable;

/// The columns in `numbers` are aligned to the right.
pub fn table<const N: usize>(
    header: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
    numbers: std::ops::Range<usize>,
) -> String {
    Table::new(header, rows, numbers).text()
}

pub fn ceilings(calibration: &Calibration) -> String {
    format!("Ceilings: {}", notes::ceilings(calibration))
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
    text.extend(notes::conditions(leg).map(|line| format!("\n  {}", style(line).for_stderr().dim())));
    text.extend(leg.flags.iter().map(|flag| format!("\n  {}: {}", flag.kind, flag.message)));
    text
}

pub fn summary(artifact: &Artifact) -> String {
    let (cells, gate) = (&artifact.summary, artifact.gate.as_ref());
    let pairs = artifact.comparisons.iter().filter(|pair| gate.is_none() && pair.rounds > 1);
    let tables = [
        tables::times(cells),
        tables::efficiency(cells),
        tables::coping(cells),
        tables::load(cells),
        tables::pairs(pairs),
    ];
    let lines = |lines: Vec<String>| lines.iter().map(|line| printable(line)).collect::<Vec<_>>().join("\n");
    let verdict = |gate| {
        [tables::gate(gate).text(), lines([notes::title(artifact)].into_iter().chain(notes::verdict(gate)).collect())]
    };

    let paragraphs = (artifact.self_test.then(|| SELF_TEST.to_owned()).into_iter())
        .chain(tables.into_iter().filter_map(|table| Some(table.trimmed()?.text())))
        .chain([notes::clients(artifact), notes::faults(artifact), notes::caveats(artifact)].map(lines))
        .chain(gate.into_iter().flat_map(verdict));
    paragraphs.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n")
}
