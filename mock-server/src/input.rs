//! Reading the files that users write, and telling them what is wrong with one.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result, anyhow, ensure};
use include_dir::Dir;
use serde::de::DeserializeOwned;

const MAX_SETTINGS_SIZE: u64 = 1 << 20;

static FILES_READ: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

/// Every file of the user's that has been read, which is what the same work would need elsewhere.
pub fn files_read() -> BTreeSet<PathBuf> {
    FILES_READ.lock().expect("no holder panics").clone()
}

pub fn read_text(path: &Path) -> Result<String> {
    read_up_to(path, MAX_SETTINGS_SIZE)
}

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= limit, "{name} is larger than the limit of {} MiB", limit >> 20);
    FILES_READ.lock().expect("no holder panics").insert(path.to_owned());
    Ok(bytes)
}

pub fn read_up_to(path: &Path, limit: u64) -> Result<String> {
    let (name, bytes) = (path.display(), read_bytes(path, limit)?);
    let (text, _, malformed) = encoding_rs::UTF_8.decode(&bytes);
    ensure!(!malformed, "{name} is not UTF-8 text; save it as UTF-8");
    Ok(text.replace("\r\n", "\n").replace('\r', "\n"))
}

/// Errors name the file and the line and, for an unknown key or choice, the nearest valid one.
pub fn parse_toml<T: DeserializeOwned>(file: &str, text: &str) -> Result<T> {
    toml::from_str(text).map_err(|error| {
        let start = error.span().map_or(0, |span| span.start);
        let line = text.bytes().take(start).filter(|&byte| byte == b'\n').count();
        let message = error.message().trim_end();
        let mut quoted = message.split('`').skip(1).step_by(2);
        let hint = match quoted.next() {
            Some(wrong) if message.starts_with("unknown") => did_you_mean(wrong, quoted),
            _ => String::new(),
        };
        let source: String = text.lines().nth(line).unwrap_or_default().chars().take(160).collect();
        anyhow!("{file}:{}: {message}{hint}\n    {source}", line + 1)
    })
}

/// A TOML file that is bundled, or a user's own.
pub struct NamedFile {
    pub name: String,
    /// What to call it in a message.
    pub shown: String,
    pub text: String,
}

impl NamedFile {
    /// `wanted` is a bundled name, or a path.
    pub fn find(kind: &str, wanted: &str, bundled: &Dir) -> Result<Self> {
        if wanted.contains('/') || wanted.ends_with(".toml") {
            let path = Path::new(wanted);
            let name = plain_name(&path.file_stem().unwrap_or_default().to_string_lossy());
            check_name(&format!("{kind}'s name"), &name).with_context(|| format!("rename {wanted}"))?;
            return Ok(Self { name, shown: wanted.to_owned(), text: read_text(path)? });
        }
        Self::all(bundled).find(|file| file.name.eq_ignore_ascii_case(wanted)).ok_or_else(|| {
            let names: Vec<_> = Self::all(bundled).map(|file| file.name).collect();
            unknown_name(kind, wanted, &names.iter().map(String::as_str).collect::<Vec<_>>())
        })
    }

    pub fn all(bundled: &Dir) -> impl Iterator<Item = Self> {
        bundled
            .files()
            .filter_map(|file| Some(Self::new(file.path().to_str()?.strip_suffix(".toml")?, file.contents_utf8()?)))
    }

    pub fn new(name: &str, text: &str) -> Self {
        Self { name: name.to_owned(), shown: name.to_owned(), text: text.to_owned() }
    }
}

/// A clause to append to a message, or nothing if no choice is close.
pub fn did_you_mean<'a>(wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let wrong = wrong.to_lowercase();
    choices
        .into_iter()
        .map(|choice| (strsim::jaro_winkler(&wrong, &choice.to_lowercase()), choice))
        .filter(|(likeness, _)| *likeness > 0.75)
        .max_by(|a, b| a.0.total_cmp(&b.0))
        .map_or_else(String::new, |(_, choice)| format!("; did you mean `{choice}`?"))
}

pub fn unknown_name(kind: &str, wrong: &str, choices: &[&str]) -> anyhow::Error {
    let hint = did_you_mean(wrong, choices.iter().copied());
    anyhow!("unknown {kind} `{wrong}`, expected one of {}{hint}", choices.join(", "))
}

/// A name made from a file's or folder's, which may have spaces or any other character.
pub fn plain_name(text: &str) -> String {
    let words = text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.".contains(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// Names end up in container names, file names and variables, so they are kept plain.
pub fn check_name(kind: &str, name: &str) -> Result<()> {
    let plain = name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c));
    ensure!(
        plain && name.len() <= 40 && name.starts_with(|c: char| c.is_ascii_alphanumeric()),
        "`{name}` cannot be a {kind}: use up to 40 letters, digits, `-`, `_` and `.`, \
         starting with a letter or digit"
    );
    Ok(())
}

/// The version of the formats that users write, of which there is one so far.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize, serde::Serialize)]
#[serde(try_from = "u32", into = "u32")]
pub struct FormatVersion;

impl TryFrom<u32> for FormatVersion {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == 1)
            .then_some(Self)
            .ok_or_else(|| format!("this nntp-bench reads format_version 1, not {version}; upgrade nntp-bench"))
    }
}

impl From<FormatVersion> for u32 {
    fn from(_: FormatVersion) -> Self {
        1
    }
}
