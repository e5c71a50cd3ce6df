//! `clients list` and `clients new`.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};
use futures_util::future::join_all;

use super::print;
use crate::client::{Adapter, Entrant, MAIN_FILE, ROLES};
use crate::input::{self, wrong_call};
use crate::report::terminal;
use crate::runtime::{self, Runtime};

/// Each bundled client, with what it would run from or why it cannot.
pub async fn survey(runtime: &dyn Runtime) -> Result<Vec<(Entrant, Result<String>)>> {
    let entrants =
        Adapter::bundled_names().into_iter().map(|name| Entrant::parse(name, false)).collect::<Result<Vec<_>>>()?;
    let findings = join_all(entrants.iter().map(|entrant| runtime.survey(entrant))).await;
    Ok(entrants.into_iter().zip(findings).collect())
}

pub async fn list(kind: runtime::Kind) -> Result<()> {
    let runtime = runtime::choose(kind).await?;
    let rows = survey(&*runtime).await?.into_iter().map(|(entrant, finding)| {
        let by_default = if ROLES.default.contains(&entrant.id()) { "yes" } else { "no" };
        [entrant.id(), by_default.to_owned(), finding.unwrap_or_else(|error| format!("unavailable: {error:#}"))]
    });
    print(format!(
        "Runtime: {}\n\n{}",
        runtime.engine(),
        terminal::table(["client", "default", "runs from"], rows, 0..0)
    ));
    Ok(())
}

pub fn new(folder: &Path, like: Option<&str>) -> Result<()> {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    input::check_name("client's name", &name).map_err(wrong_call)?;
    let model = Adapter::find(like.unwrap_or(&ROLES.self_test)).map_err(wrong_call)?;
    if folder.exists() {
        return Err(wrong_call(format!("{} exists already; choose another name", folder.display())));
    }
    for (file, text) in &model.files {
        let (path, text) = (folder.join(file), if file == MAIN_FILE { renamed(text, &name)? } else { text.clone() });
        let written = fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, text));
        written.with_context(|| format!("cannot write {}", path.display()))?;
        print(format!("wrote {}", path.display()));
    }
    let shown =
        if folder.is_absolute() || folder.starts_with(".") { folder.to_owned() } else { Path::new(".").join(folder) };
    print(format!(
        "Edit it, then: nntp-bench clients check {} --binary {name}=PATH (or --image {name}=REF)",
        shown.display()
    ));
    Ok(())
}

/// Takes out whatever would start the model's program, which must never run under the new name.
fn renamed(text: &str, name: &str) -> Result<String> {
    let mut adapter: toml_edit::DocumentMut = text.parse()?;
    adapter["title"] = toml_edit::value(name);
    if let Some(image) = adapter.get_mut("image").and_then(toml_edit::Item::as_table_like_mut) {
        image.remove("reference");
    }
    adapter.remove("releases");
    if let Some(program) = adapter.get_mut("program").and_then(toml_edit::Item::as_table_like_mut) {
        program.remove("built_in");
        program.remove("debian_packages");
        program.insert("names", toml_edit::value(toml_edit::Array::from_iter([name])));
    }
    Ok(adapter.to_string())
}
