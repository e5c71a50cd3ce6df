//! `report`, `audit` and `schema`: what can be had from stored files alone.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::Result;

use super::{Ending, print, stored};
use crate::analysis::audit::audit;
use crate::artifact::{Artifact, write_text};
use crate::cli::{Format, ReportArgs};
use crate::input::wrong_call;
use crate::progress::printable;
use crate::report::index::{self, Entry};
use crate::report::{csv, html, markdown};

pub fn report(ReportArgs { files, format, output }: ReportArgs) -> Result<()> {
    let extension = match format {
        Format::Html => "html",
        Format::Markdown => "md",
        Format::Csv => "csv",
    };
    let beside = if files.len() == 1 { files[0].clone() } else { files[0].with_file_name("index") };
    let output = output.unwrap_or_else(|| beside.with_extension(extension));
    if output
        .canonicalize()
        .is_ok_and(|output| files.iter().any(|file| file.canonicalize().is_ok_and(|file| file == output)))
    {
        return Err(wrong_call("the report would replace the artifact; choose another --output"));
    }
    let open = |file: &PathBuf| stored::open(file).map_err(wrong_call);
    let text = match (format, &files[..]) {
        (Format::Csv, _) => csv::render(files.iter().map(open))?,
        (Format::Html, [file]) => html::render(&open(file)?)?,
        (Format::Markdown, [file]) => markdown::render(&open(file)?),
        (Format::Html, _) => index::html(&entries(&files, &output).map_err(wrong_call)?)?,
        (Format::Markdown, _) => index::markdown(&entries(&files, &output).map_err(wrong_call)?),
    };
    if output == Path::new("-") {
        drop(std::io::stdout().write_all(text.as_bytes()));
    } else {
        write_text(&output, &text)?;
        print(output.display());
    }
    Ok(())
}

/// It links to its own report, if that is within the page's folder.
pub fn entry(artifact: Artifact, file: &Path, page: &Path) -> Entry {
    let report = || {
        let folder = std::path::absolute(page).ok()?.parent()?.canonicalize().ok()?;
        Some(file.with_extension("html").canonicalize().ok()?.strip_prefix(folder).ok()?.to_str()?.to_owned())
    };
    Entry::new(artifact, report().as_deref())
}

/// Oldest first.
pub fn entries(files: &[PathBuf], page: &Path) -> Result<Vec<Entry>> {
    let mut entries =
        files.iter().map(|file| Ok(entry(stored::open(file)?, file, page))).collect::<Result<Vec<_>>>()?;
    entries.sort_by_key(Entry::started_at);
    Ok(entries)
}

pub fn audit_file(file: &Path) -> Result<Ending> {
    // Without its journal, since taking that in would also make its summary anew.
    Ok(print_audit(&crate::artifact::read(file).map_err(wrong_call)?))
}

pub fn print_audit(artifact: &Artifact) -> Ending {
    let found = audit(artifact);
    let consistent = match artifact.run_arguments() {
        Some(_) => {
            "Consistent: the legs follow the plan, the downloads' times fit their traces, and the summary follows from them."
        }
        None => {
            "Consistent: the summary follows from the leg. A load command has no plan or trace to check that against."
        }
    };
    for (findings, bad, good) in [
        (&found.contradictions, "Inconsistent:", consistent),
        (&found.obstacles, "In the way of publishing:", "Nothing else stands in the way of publishing."),
    ] {
        print(if findings.is_empty() { good } else { bad });
        findings.iter().for_each(|finding| print(format!("  - {}", printable(finding))));
    }
    print(
        "An audit shows consistency, not authenticity: a careful forger can pass it. To test the figures, use replay.",
    );
    match (found.contradictions.is_empty(), found.obstacles.is_empty()) {
        (false, _) => Ending::Bad,
        (true, false) => Ending::Unsettled,
        (true, true) => Ending::Good,
    }
}

pub fn schema() -> Result<()> {
    print(serde_json::to_string_pretty(&schemars::schema_for!(Artifact))?);
    Ok(())
}
