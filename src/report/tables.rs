//! The tables that every kind of report shares. Each starts with the case.

use super::{
    Table, UNKNOWN, bytes, case_name, estimate, ms, multiple, number, per_second, percent, rate, seconds, shortfall,
};
use crate::artifact::{Cell, Comparison, Gate};

pub fn passed(cell: &Cell) -> String {
    format!("{}/{}", cell.passed, cell.attempted)
}

fn of_cells<'a, const N: usize>(
    cells: impl IntoIterator<Item = &'a Cell>,
    titles: [&str; N],
    figures: impl Fn(&Cell) -> Option<[String; N]>,
) -> Table {
    let row = |cell: &Cell| Some([case_name(&cell.case), cell.client_id()].into_iter().chain(figures(cell)?));
    let numbers = 2..2 + titles.iter().filter(|title| !title.is_empty()).count();
    Table::new(["case", "client"].into_iter().chain(titles), cells.into_iter().filter_map(row), numbers)
}

pub fn times<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Table {
    let titles = ["passed", "median time", "range", "geometric mean (95%)", "throughput", "on disk", ""];
    of_cells(cells, titles, |cell| {
        let range = cell.min_elapsed_s.zip(cell.max_elapsed_s).filter(|_| cell.passed > 1);
        cell.client.as_ref().map(|_| {
            [
                passed(cell),
                seconds(cell.median_elapsed_s),
                range.map_or(UNKNOWN.to_owned(), |(least, most)| format!("{least:.3} to {most:.3}")),
                estimate(cell.mean_elapsed_s.filter(|_| cell.passed > 1), " s"),
                rate(cell.median_throughput_mib_s),
                seconds(cell.median_elapsed_durable_s),
                shortfall(cell),
            ]
        })
    })
}

pub fn efficiency<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Table {
    let titles = ["CPU", "CPU per GiB", "peak memory", "tail", "peak disk", "written", "fetched", "wasted"];
    of_cells(cells, titles, |cell| {
        let cost = &cell.median_cost;
        cell.median_elapsed_s.map(|_| {
            [
                seconds(cell.median_cpu_s),
                seconds(cell.median_cpu_s_per_gib),
                bytes(cell.median_peak_memory_bytes),
                seconds(cost.tail_s),
                multiple(cost.peak_disk),
                multiple(cost.written),
                multiple(cost.fetched),
                bytes(cell.median_coping.wasted_bytes),
            ]
        })
    })
}

/// Only the cases in which the provider had a limit or a fault to cope with.
pub fn coping<'a>(cells: impl IntoIterator<Item = &'a Cell> + Clone) -> Table {
    let says_something = |cell: &&Cell| {
        let coping = &cell.median_coping;
        coping.line_share.or(coping.needless_backup_bytes).or(coping.recovery_s).is_some()
            || [coping.wasted_bytes, coping.retries, coping.refused_connections]
                .iter()
                .flatten()
                .any(|&figure| figure > 0.0)
    };
    let cases: std::collections::HashSet<_> =
        cells.clone().into_iter().filter(says_something).map(|cell| &cell.case).collect();
    let titles =
        ["of line rate", "wasted", "fetched twice", "needless backup", "retries", "refused connections", "recovery"];
    of_cells(cells, titles, |cell| {
        let coping = &cell.median_coping;
        (cell.passed > 0 && cases.contains(&cell.case)).then(|| {
            [
                percent(coping.line_share),
                bytes(coping.wasted_bytes),
                bytes(coping.repeated_bytes),
                bytes(coping.needless_backup_bytes),
                number(coping.retries),
                number(coping.refused_connections),
                seconds(coping.recovery_s),
            ]
        })
    })
}

pub fn load<'a>(cells: impl IntoIterator<Item = &'a Cell>) -> Table {
    of_cells(cells, ["passed", "successes", "median", "p99", "maximum", "errors", "dropped", "documents", ""], |cell| {
        let load = cell.median_load.as_ref()?;
        let [p50, p99, max] = [load.p50_ms, load.p99_ms, load.max_ms].map(ms);
        let ([successes, documents], [errors, dropped]) =
            ([load.success_rate, load.documents_rate].map(per_second), [load.errors, load.dropped].map(number));
        Some([passed(cell), successes, p50, p99, max, errors, dropped, documents, shortfall(cell)])
    })
}

pub fn pairs<'a>(comparisons: impl IntoIterator<Item = &'a Comparison>) -> Table {
    let row = |pair: &Comparison| {
        let clients = format!("{} / {}", pair.second, pair.first);
        [case_name(&pair.case), clients, pair.rounds.to_string(), estimate(pair.ratio, "×"), pair.finding.to_string()]
    };
    Table::new(["case", "pair", "rounds", "ratio of times (95%)", ""], comparisons.into_iter().map(row), 2..4)
}

pub fn gate(gate: &Gate) -> Table {
    let rows = gate.checks.iter().map(|check| {
        let verdict = check.verdict.map_or("not measured".to_owned(), |verdict| verdict.to_string());
        let (ratio, limit) = (estimate(check.ratio, "×"), format!("{:.3}×", check.limit));
        [case_name(&check.case), check.metric.to_string(), check.rounds.to_string(), ratio, limit, verdict]
    });
    Table::new(["case", "figure", "rounds", "candidate / baseline", "limit", ""], rows, 2..5)
}
