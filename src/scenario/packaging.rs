//! How a scenario wraps its files, and which wrappings make sense together.

use anyhow::{Result, ensure};
use serde::Deserialize;

use super::{Expectation, Share, Size, Spec};

const MAX_LAYERS: usize = 16;

/// An archive. It stores and does not compress, like most real posts.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Layer {
    pub format: Format,
    pub volume_size: Option<Size>,
    pub password: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, strum::Display)]
#[strum(serialize_all = "lowercase")]
pub enum Format {
    #[serde(rename = "rar", alias = "RAR")]
    Rar,
    #[serde(rename = "zip", alias = "ZIP")]
    Zip,
    #[serde(rename = "7z")]
    #[strum(serialize = "7z")]
    SevenZip,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Par2 {
    /// Recovery blocks, as a share of the data blocks.
    pub redundancy: Share,
}

impl Spec {
    /// Whether its articles must be built, and cannot come from the mock's pool.
    pub fn is_packaged(&self) -> bool {
        !self.layers.is_empty() || self.par2.is_some()
    }

    pub fn password(&self) -> Option<&str> {
        self.layers.iter().find_map(|layer| layer.password.as_deref())
    }

    pub(super) fn check_packaging(&self) -> Result<()> {
        ensure!(self.layers.len() <= MAX_LAYERS, "it has more than the limit of {MAX_LAYERS} layers");
        for layer in &self.layers {
            let is_plain = layer.volume_size.is_none() && layer.password.is_none();
            ensure!(
                layer.format == Format::Rar || is_plain,
                "only a rar layer takes `volume_size` or `password`; leave them out"
            );
            let Some(password) = &layer.password else { continue };
            ensure!(self.password() == Some(password), "an NZB has one password, so give every layer the same");
            let is_usable = (1..=127).contains(&password.len())
                && password.trim() == password
                && !password.contains(char::is_control);
            ensure!(is_usable, "a password takes 1 to 127 bytes, on one line, with no space at either end");
        }
        ensure!(!self.obfuscate || self.par2.is_some(), "only PAR2 can restore obfuscated names; add a [par2] table");

        let (loss, redundancy) = (self.loss.0, self.par2.map_or(0.0, |par2| par2.redundancy.0));
        ensure!(
            self.par2.is_none() || redundancy > 0.0,
            "a redundancy of 0% gives no PAR2 set; raise it, or leave [par2] out"
        );
        match self.expect {
            Expectation::Success => ensure!(
                loss == 0.0 || loss < redundancy,
                "no client can make up for this `loss`; give [par2] a higher `redundancy`, or set expect = \"failure\""
            ),
            Expectation::Failure => {
                ensure!(loss > redundancy, "a job that is to fail needs a `loss` above its `redundancy`")
            }
        }
        Ok(())
    }
}
