//! Several runs side by side. Each keeps its own figures: nothing is pooled, and no ratio is taken.

use anyhow::Result;
use indexmap::{IndexMap, IndexSet};
use jiff::Timestamp;
use minijinja::{Value, context};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use super::chart::{Palette, Plot};
use super::html::{page, value};
use super::markdown::escape;
use super::{Table, UNKNOWN, case, case_name, notes, seconds, tables};
use crate::analysis::groups;
use crate::artifact::{Artifact, Case, Cell, Client};

const IN_A_LINK: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'.').remove(b'-').remove(b'_');
const APART: &str =
    "Each run was measured by itself, and the machine may have changed between them. Their figures are not pooled.";

pub struct Entry {
    artifact: Artifact,
    /// To its own report.
    link: Option<String>,
}

impl Entry {
    /// Keeps only what the index shows, so that many runs fit in memory.
    pub fn new(mut artifact: Artifact, report: Option<&str>) -> Self {
        for leg in &mut artifact.legs {
            (leg.samples, leg.client_log, leg.jobs, leg.validation) = Default::default();
        }
        Self { artifact, link: report.map(|path| utf8_percent_encode(path, IN_A_LINK).to_string()) }
    }

    pub fn started_at(&self) -> Timestamp {
        self.artifact.started_at
    }

    fn name(&self) -> String {
        self.started_at().strftime("%F %T").to_string()
    }

    /// Times for different amounts of work do not belong in one row, or on one axis.
    fn work(&self, case: &Case) -> String {
        let leg = self.artifact.legs.iter().find(|leg| leg.scenario == case.scenario);
        format!("{}, {}", case_name(case), super::bytes(leg.map(|leg| leg.payload_bytes as f64)))
    }

    fn cells(&self) -> impl Iterator<Item = &Cell> {
        self.artifact.summary.iter().filter(|cell| cell.client.is_some())
    }
}

/// A row for each case and client, and a column for each run.
pub fn table(entries: &[Entry]) -> Table {
    let mut rows: IndexMap<[String; 2], Vec<String>> = IndexMap::new();
    for (column, entry) in entries.iter().enumerate() {
        for cell in entry.cells() {
            let row = rows
                .entry([entry.work(&cell.case), cell.client_id()])
                .or_insert_with(|| vec![UNKNOWN.to_owned(); entries.len()]);
            row[column] = format!("{} ({})", seconds(cell.median_elapsed_s), tables::passed(cell));
        }
    }
    let titles = ["case".to_owned(), "client".to_owned()].into_iter().chain(entries.iter().map(Entry::name));
    Table::new(titles, rows.into_iter().map(|(names, figures)| names.into_iter().chain(figures)), 2..usize::MAX)
}

fn version(client: &Client) -> String {
    format!("{} {}", client.id(), client.version.as_deref().unwrap_or("(did not run)"))
}

fn description(artifact: &Artifact) -> String {
    let build = |client: &Client| {
        let (image, program) = (client.source.image.as_ref(), client.source.program.as_ref());
        let hash =
            program.map(|program| program.sha256.as_str()).or(image.and_then(|image| image.exact().rsplit(':').next()));
        version(client) + &hash.map(|hash| format!(" ({hash:.12})")).unwrap_or_default()
    };
    let versions: Vec<_> = artifact.clients.iter().map(build).collect();
    let cut_short = artifact.finished_at.is_none().then(|| "did not reach its end".to_owned());
    let parts = notes::setting(artifact).into_iter().skip(1).chain([versions.join(", ")]).chain(cut_short);
    parts.filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" · ")
}

pub fn markdown(entries: &[Entry]) -> String {
    let runs: String = entries
        .iter()
        .map(|entry| format!("- {}: {}\n", entry.name(), escape(&description(&entry.artifact))))
        .collect();
    format!("## {} runs\n\n{APART}\n\n{runs}\n{}\n", entries.len(), table(entries).markdown())
}

pub fn html(entries: &[Entry]) -> Result<String> {
    let ids: IndexSet<_> = entries.iter().flat_map(|entry| entry.artifact.clients.iter().map(Client::id)).collect();
    let (palette, mut plots) = (Palette::of(ids.clone()), IndexMap::<_, Vec<_>>::new());
    for entry in entries {
        let artifact = &entry.artifact;
        for group in groups(artifact) {
            for legs in group.clients.iter().filter(|legs| legs.iter().any(|leg| leg.elapsed_s.is_some())) {
                let (id, Some(client)) = (legs[0].client_id(), artifact.client_index(legs[0])) else { continue };
                let cell = entry.cells().find(|cell| cell.case == group.case && cell.client_id() == id);
                let name = format!("{} · {}", version(&artifact.clients[client]), entry.name());
                plots
                    .entry(entry.work(&group.case))
                    .or_default()
                    .push((ids.get_index_of(&id), case::dots(name, palette.class(&id), legs, cell)));
            }
        }
    }
    let plots = plots.into_iter().map(|(title, mut rows)| {
        rows.sort_by_key(|(client, _)| *client);
        context! { title, plot => value(Plot::of_dots(rows.into_iter().map(|(_, dots)| dots).collect())) }
    });
    let runs = entries.iter().map(|entry| context! { name => entry.name(), link => entry.link.clone(), description => description(&entry.artifact) });
    page(
        "index.html",
        context! {
            title => format!("{} runs, side by side", entries.len()),
            caveats => [APART, notes::NO_CLAIM].to_vec(),
            runs => Value::from_iter(runs),
            medians => value(table(entries)),
            plots => Value::from_iter(plots),
        },
    )
}
