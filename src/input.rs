//! Reading what users write, and telling them what is wrong with it.

use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use serde::de::DeserializeOwned;

const MAX_SETTINGS_SIZE: u64 = 1 << 20;
const MAX_DATA_SIZE: u64 = 256 << 20;

/// An error in the command line or in a file that it names. The exit code is 2.
#[derive(Debug)]
pub struct WrongCall(String);

impl fmt::Display for WrongCall {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.0)
    }
}

pub fn wrong_call(error: impl fmt::Display) -> anyhow::Error {
    anyhow!(WrongCall(format!("{error:#}")))
}

pub fn read_text(path: &Path) -> Result<String> {
    read_up_to(path, MAX_SETTINGS_SIZE)
}

/// Those that are not blank.
pub fn read_lines(path: &Path) -> Result<Vec<String>> {
    let lines: Vec<_> =
        read_up_to(path, MAX_DATA_SIZE)?.lines().filter(|line| !line.trim().is_empty()).map(str::to_owned).collect();
    ensure!(!lines.is_empty(), "{} has no lines; put at least one in it", path.display());
    Ok(lines)
}

pub fn read_json<T: DeserializeOwned>(path: &Path) -> Result<T> {
    serde_json::from_str(&read_up_to(path, MAX_DATA_SIZE)?).with_context(|| path.display().to_string())
}

pub fn read_bytes(path: &Path, limit: u64) -> Result<Vec<u8>> {
    let (name, mut bytes) = (path.display(), Vec::new());
    File::open(path)
        .and_then(|file| file.take(limit + 1).read_to_end(&mut bytes))
        .with_context(|| format!("cannot read {name}"))?;
    ensure!(bytes.len() as u64 <= limit, "{name} is larger than the limit of {} MiB", limit >> 20);
    Ok(bytes)
}

fn read_up_to(path: &Path, limit: u64) -> Result<String> {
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

/// An error of [`parse_toml`] without the line that it quotes, for files that may hold credentials.
pub fn without_quote(error: anyhow::Error) -> anyhow::Error {
    anyhow!("{}", error.to_string().rsplit_once('\n').unwrap_or_default().0)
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

/// A bare number is seconds.
pub fn time(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim();
    let time = text
        .parse()
        .map_or_else(|_| humantime::parse_duration(text).ok(), |seconds| Duration::try_from_secs_f64(seconds).ok());
    let sensible = Duration::from_millis(10)..=Duration::from_secs(365 * 24 * 3600);
    time.filter(|time| sensible.contains(time)).ok_or("write a time from 10ms to 365days, such as 250ms, 90s or 10m")
}

/// The version of the formats that users write, of which there is one so far.
#[derive(Clone, Copy, Debug, serde::Deserialize)]
#[serde(try_from = "u32")]
pub struct FormatVersion;

impl TryFrom<u32> for FormatVersion {
    type Error = String;

    fn try_from(version: u32) -> Result<Self, String> {
        (version == 1)
            .then_some(Self)
            .ok_or_else(|| format!("this nntp-bench reads format_version 1, not {version}; upgrade nntp-bench"))
    }
}
