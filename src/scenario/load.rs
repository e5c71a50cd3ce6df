//! The tables that make a scenario put load on something.

use std::num::NonZeroU8;
use std::time::Duration;

use serde::Deserialize;

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Http {
    pub rate: Rate,
    /// For each call.
    workers: Option<NonZeroU8>,
    /// For an outside target. Load on a client lasts as long as its download.
    pub duration: Time,
}

impl Http {
    pub fn workers(self) -> usize {
        self.workers.map_or(1, |workers| workers.get().into())
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Elasticsearch {
    pub duration: Time,
}

/// Per second and worker. Nothing for flat out.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "f64")]
pub struct Rate(pub Option<f64>);

impl TryFrom<f64> for Rate {
    type Error = &'static str;

    fn try_from(rate: f64) -> Result<Self, Self::Error> {
        let is_valid = rate == 0.0 || (0.001..=1e6).contains(&rate);
        is_valid
            .then_some(Self(Some(rate).filter(|&rate| rate > 0.0)))
            .ok_or("write a rate from 0.001 to 1000000, or 0 for flat out")
    }
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Time(pub Duration);

impl TryFrom<String> for Time {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        crate::input::time(&text).map(Self)
    }
}
