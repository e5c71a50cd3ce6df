//! A summary for a pull request or a forum.

use super::{Table, notes, tables};
use crate::artifact::Artifact;
use crate::progress::printable;

/// So that no text makes a link, a mention, an image, a table cell or markup.
pub(super) fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in printable(text).chars() {
        match c {
            '<' => escaped.push_str("&lt;"),
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '&' | '~' | '#' | '$' | '>' => escaped.extend(['\\', c]),
            // A forum finds a mention even behind a backslash, but not across a word joiner.
            '@' if !escaped.ends_with(char::is_alphanumeric) => escaped.push_str("@&#8288;"),
            _ => escaped.push(c),
        }
    }
    escaped.replace("://", "\\://").replace("www.", "www\\.")
}

pub fn render(artifact: &Artifact) -> String {
    let (cells, gate) = (&artifact.summary, artifact.gate.as_ref());
    let list =
        |lines: Vec<String>| lines.iter().map(|line| format!("- {}", escape(line))).collect::<Vec<_>>().join("\n");
    let section = |(title, table): (&str, Table)| Some(format!("### {title}\n\n{}", table.trimmed()?.markdown()));
    let sections = [
        ("Times", tables::times(cells)),
        ("Pairs", tables::pairs(artifact.comparisons.iter().filter(|_| gate.is_none()))),
        ("Efficiency", tables::efficiency(cells)),
        ("Limits and faults", tables::coping(cells)),
        ("Load", tables::load(cells)),
    ];
    let closing = match artifact.clients.is_empty() {
        true => String::new(),
        false => format!("{} To repeat the run: `nntp-bench replay {}.json`", notes::NO_CLAIM, artifact.stem()),
    };
    let paragraphs = [format!("## {}", escape(&notes::title(artifact))), escape(&notes::setting(artifact).join(" · "))]
        .into_iter()
        .chain(gate.and_then(notes::verdict).map(|verdict| escape(&verdict)))
        .chain(gate.map(|gate| tables::gate(gate).markdown()))
        .chain([list([notes::clients(artifact), notes::caveats(artifact), notes::faults(artifact)].concat())])
        .chain(sections.into_iter().filter_map(section))
        .chain([closing]);
    paragraphs.filter(|text| !text.is_empty()).collect::<Vec<_>>().join("\n\n") + "\n"
}
