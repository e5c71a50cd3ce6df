//! The provider that a mock imitates. Profiles are data: the bundled ones are the files in `profiles/`.

use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use serde::{Deserialize, Serialize};

use crate::fault::Rule;
use crate::input::{self, FormatVersion, NamedFile};
use crate::values::{Delay, Speed};

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/profiles");

pub const DEFAULT_PROFILE: &str = "local";

#[derive(Clone, Debug)]
pub struct Profile {
    pub name: String,
    pub source: String,
    pub provider: Provider,
}

/// The default is plain text, with no delay, limit or fault.
#[derive(Clone, Debug, Default, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Provider {
    pub format_version: FormatVersion,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    pub tls: bool,
    #[serde(default)]
    pub round_trip: Delay,
    /// Each round trip is longer or shorter by up to this.
    #[serde(default)]
    pub jitter: Delay,
    pub bandwidth: Option<Speed>,
    pub connection_bandwidth: Option<Speed>,
    pub connection_limit: Option<NonZeroU32>,
    /// How long a closed connection still counts against the limit.
    #[serde(default)]
    pub connection_linger: Delay,
    #[serde(default)]
    pub faults: Vec<Rule>,
}

impl Profile {
    /// A bundled name, or the path of a profile file.
    pub fn find(name: &str) -> Result<Self> {
        Self::parse(NamedFile::find("profile", name.trim(), &BUNDLED)?)
    }

    pub fn bundled() -> Result<Vec<Self>> {
        NamedFile::all(&BUNDLED).map(Self::parse).collect()
    }

    pub fn parse(NamedFile { name, shown, text }: NamedFile) -> Result<Self> {
        let provider: Provider = input::parse_toml(&shown, &text)?;
        ensure!(provider.jitter.0 <= provider.round_trip.0, "{shown}: `jitter` cannot be more than `round_trip`");
        Rule::check_all(&provider.faults).context(shown)?;
        Ok(Self { name, source: text, provider })
    }
}

impl Provider {
    /// With a scenario's own faults, which come first, and its own cap.
    pub fn with(&self, faults: &[Rule], cap: Option<Speed>) -> Self {
        let bandwidth = self.bandwidth.into_iter().chain(cap).min();
        Self { bandwidth, faults: [faults, &self.faults].concat(), ..self.clone() }
    }

    /// The most bytes per second that this many connections to each of `servers` can get.
    pub fn line_rate(&self, connections: u32, servers: u32) -> Option<u64> {
        let connections = servers * self.connection_limit.map_or(connections, |limit| connections.min(limit.get()));
        let together = self.connection_bandwidth.map(|each| each.0.get().saturating_mul(connections.into()));
        self.bandwidth.map(|line| line.0.get()).into_iter().chain(together).min()
    }
}
