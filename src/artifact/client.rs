//! What is stored about a client.

use std::path::PathBuf;

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Client {
    pub name: String,
    pub label: Option<String>,
    pub title: String,
    /// As the running client reported it.
    pub version: Option<String>,
    #[serde(flatten)]
    pub source: Source,
    /// Why there was nothing to run.
    pub unavailable: Option<String>,
    /// From `--set`.
    pub deviations: IndexMap<String, String>,
    /// The adapter's files, by name.
    pub adapter: IndexMap<String, String>,
    /// Each distinct configuration that a leg ran with.
    pub configs: Vec<ClientConfig>,
}

/// Where a client's program came from.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Source {
    pub origin: Option<Origin>,
    pub image: Option<Image>,
    pub program: Option<Program>,
    /// Helper programs taken from the host, by the name that the client calls.
    pub helpers: IndexMap<String, Option<Program>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "snake_case")]
pub enum Origin {
    #[strum(to_string = "pinned public image")]
    PinnedImage,
    #[strum(to_string = "image that you chose")]
    ChosenImage,
    #[strum(to_string = "Debian's packages, which can be years older than upstream")]
    DebianPackages,
    #[strum(to_string = "binary that you chose")]
    Binary,
    #[strum(to_string = "program found on PATH")]
    Path,
    #[strum(to_string = "built into nntp-bench")]
    BuiltIn,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Image {
    pub reference: String,
    pub id: String,
    /// `repository@sha256:…`, for an image that came from a registry.
    pub digest: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Program {
    pub path: PathBuf,
    pub sha256: String,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct ClientConfig {
    pub files: IndexMap<String, String>,
    pub args: Vec<String>,
    pub env: IndexMap<String, String>,
    /// What the running client said its settings were.
    pub read_back: IndexMap<String, String>,
}

/// `NAME`, or `NAME@LABEL`.
pub fn client_id(name: &str, label: Option<&str>) -> String {
    label.map_or_else(|| name.to_owned(), |label| format!("{name}@{label}"))
}

impl Client {
    pub fn id(&self) -> String {
        client_id(&self.name, self.label.as_deref())
    }
}

impl Origin {
    /// Whether a run of clients from these measures none but the built-in one.
    pub fn make_a_self_test(origins: impl Iterator<Item = Self>) -> bool {
        let mut origins = origins.peekable();
        origins.peek().is_some() && origins.all(|origin| origin == Self::BuiltIn)
    }
}

impl Source {
    /// Whether it is the very same image, or else the very same program.
    pub fn is_same_as(&self, other: &Self) -> bool {
        let is_the_same_program =
            self.program.as_ref().zip(other.program.as_ref()).is_some_and(|(a, b)| a.sha256 == b.sha256);
        match (&self.image, &other.image) {
            // Each engine makes its own image of the harness.
            _ if self.origin == Some(Origin::BuiltIn) => is_the_same_program,
            (Some(ours), Some(theirs)) => {
                ours.id == theirs.id || (ours.digest.is_some() && ours.digest == theirs.digest)
            }
            (None, None) => is_the_same_program,
            _ => false,
        }
    }
}

impl Image {
    /// A name that can stand for no other image.
    pub fn exact(&self) -> &str {
        self.digest.as_ref().unwrap_or(&self.id)
    }

    /// A stored record may be anybody's, and need not be what an engine said.
    pub fn is_named_by_a_hash(&self) -> bool {
        let (repository, hash) = self.exact().rsplit_once('@').unwrap_or(("", self.exact()));
        let is_a_hash =
            hash.strip_prefix("sha256:").is_some_and(|hash| hex::decode(hash).is_ok_and(|hash| hash.len() == 32));
        is_a_hash && repository.is_empty() == self.digest.is_none()
    }

    /// Whether the digest is of the repository that the reference names.
    pub fn fits_its_reference(&self) -> bool {
        self.digest.as_ref().and_then(|digest| digest.split_once('@')).is_none_or(|(repository, _)| {
            let named = self.reference.trim_start_matches("docker.io/").trim_start_matches("library/");
            named.strip_prefix(repository).is_some_and(|rest| rest.is_empty() || rest.starts_with([':', '@']))
        })
    }
}
