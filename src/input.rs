//! Reading what users write, and telling them what is wrong with it.

use std::fmt;
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
pub use nntp_mock::input::*;
use serde::de::DeserializeOwned;

const MAX_DATA_SIZE: u64 = 256 << 20;
pub const LONGEST_TIME: Duration = Duration::from_hours(365 * 24);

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

/// An error of [`parse_toml`] without the line that it quotes, for files that may hold credentials.
pub fn without_quote(error: anyhow::Error) -> anyhow::Error {
    anyhow!("{}", error.to_string().rsplit_once('\n').unwrap_or_default().0)
}

/// A bare number is seconds.
pub fn time(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim();
    let time = text
        .parse()
        .map_or_else(|_| humantime::parse_duration(text).ok(), |seconds| Duration::try_from_secs_f64(seconds).ok());
    let sensible = Duration::from_millis(10)..=LONGEST_TIME;
    time.filter(|time| sensible.contains(time)).ok_or("write a time from 10ms to 365days, such as 250ms, 90s or 10m")
}
