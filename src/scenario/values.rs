//! The kinds of value in a scenario file.

use std::num::{NonZeroU32, NonZeroU64};

use nntp_mock::values::Share;
use serde::Deserialize;
use toml::Value;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub struct Bytes(pub NonZeroU64);

impl TryFrom<Value> for Bytes {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        nntp_mock::size::parse(&text).map(Self).map_err(|advice| format!("{value} is not a size: {advice}"))
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum Size {
    Fixed(Bytes),
    /// Of `--size`.
    Share(Share),
}

impl TryFrom<Value> for Size {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        match value.as_str() {
            Some(text) if text.contains('%') => value.try_into().map(Self::Share).map_err(message),
            _ => value.try_into().map(Self::Fixed).map_err(message),
        }
    }
}

fn message(error: toml::de::Error) -> String {
    error.message().to_owned()
}

impl Size {
    pub fn bytes(self, size_flag: u64) -> u64 {
        match self {
            Self::Fixed(Bytes(bytes)) => bytes.get(),
            Self::Share(Share(share)) => (size_flag as f64 * share).round() as u64,
        }
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "Value")]
pub enum JobCount {
    Fixed(NonZeroU32),
    /// This many times `--jobs`.
    FromFlag(NonZeroU32),
}

impl Default for JobCount {
    fn default() -> Self {
        Self::Fixed(NonZeroU32::MIN)
    }
}

impl TryFrom<Value> for JobCount {
    type Error = String;

    fn try_from(value: Value) -> Result<Self, String> {
        let count = match value.as_str().map(|text| text.trim().strip_suffix("--jobs")) {
            Some(Some("")) => Some(Self::FromFlag(NonZeroU32::MIN)),
            Some(factor) => {
                factor.and_then(|factor| factor.trim().strip_suffix('*')?.trim().parse().ok()).map(Self::FromFlag)
            }
            None => value.as_integer().and_then(|count| NonZeroU32::new(count.try_into().ok()?)).map(Self::Fixed),
        };
        count.ok_or_else(|| format!("{value} is not a job count: write 1 or more, \"--jobs\", or \"50 * --jobs\""))
    }
}
