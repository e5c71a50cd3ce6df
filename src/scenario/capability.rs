//! What a scenario needs a client to be able to do.

use serde::Deserialize;

use super::{Expectation, Format, JobCount, Spec};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Capability {
    /// Takes more jobs while one is running.
    Queue,
    /// Repairs with PAR2.
    Repair,
    /// Restores names from PAR2.
    Rename,
    Rar,
    Zip,
    #[serde(rename = "7z")]
    #[strum(serialize = "7z")]
    SevenZip,
    /// Unpacks an archive that came out of another.
    Nested,
    /// Takes an archive's password from the NZB.
    Password,
    /// Unpacks while it downloads.
    DirectUnpack,
    /// Speaks TLS, and checks the server's certificate.
    Tls,
    /// Asks a second server for what the first lacks.
    Backup,
    /// Takes its jobs up again after it was killed.
    Resume,
}

impl Spec {
    /// Those that the file lists, and those that follow from the rest of it.
    pub fn needs(&self) -> Vec<Capability> {
        let implied = [
            (Capability::Queue, !matches!(self.jobs, JobCount::Fixed(count) if count.get() == 1)),
            (Capability::Repair, self.loss.0 > 0.0 && self.expect == Expectation::Success),
            (Capability::Rename, self.obfuscate),
            (Capability::Nested, self.layers.len() > 1),
            (Capability::Password, self.password().is_some()),
            (Capability::Backup, self.backup),
            (Capability::Resume, self.restart_at.is_some()),
        ];
        let formats = self.layers.iter().map(|layer| match layer.format {
            Format::Rar => Capability::Rar,
            Format::Zip => Capability::Zip,
            Format::SevenZip => Capability::SevenZip,
        });
        let implied = implied.into_iter().filter_map(|(capability, needed)| needed.then_some(capability));
        let mut needs: Vec<_> = self.needs.iter().copied().chain(implied).chain(formats).collect();
        needs.sort();
        needs.dedup();
        needs
    }
}
