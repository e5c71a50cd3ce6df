//! The shape of `adapter.toml`. clients/README.md explains each key.

use indexmap::IndexMap;
use serde::Deserialize;

use super::template::{Data, Expression};
use crate::input::FormatVersion;
use crate::scenario::Capability;

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    #[serde(rename = "format_version")]
    _format_version: FormatVersion,
    pub title: String,
    #[serde(default)]
    pub capabilities: Vec<Capability>,
    #[serde(default)]
    pub config_files: Vec<String>,
    pub image: Option<ImageSpec>,
    pub program: Option<ProgramSpec>,
    /// For the legs that need a capability, of an image and a program alike.
    #[serde(default)]
    pub env_when: IndexMap<Capability, IndexMap<String, Data>>,
    pub releases: Option<Releases>,
    pub api: ApiSpec,
    pub settings: IndexMap<String, SettingsGroup>,
}

/// An image that starts by its own entrypoint.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ImageSpec {
    pub reference: Option<String>,
    #[serde(default)]
    pub args: Vec<Data>,
    #[serde(default)]
    pub env: IndexMap<String, Data>,
}

/// Where `watch` learns of new versions. Their images are in the repository of `[image]`.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Releases {
    /// `OWNER/NAME`. With none, the registry's tags are followed.
    pub github: Option<String>,
    pub tags: Pattern,
    /// With `$1` for the pattern's first group. With none, it is the release's own tag.
    pub image_tag: Option<String>,
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern(pub regex_lite::Regex);

impl TryFrom<String> for Pattern {
    type Error = String;

    /// It has to match a whole tag.
    fn try_from(text: String) -> Result<Self, String> {
        regex_lite::Regex::new(&format!("^(?:{text})$"))
            .map(Self)
            .map_err(|error| format!("not a regular expression: {error}"))
    }
}

/// The bare program: a local process, a wrapped binary, or a Debian package.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProgramSpec {
    #[serde(default)]
    pub names: Vec<String>,
    /// The program is nntp-bench itself.
    #[serde(default)]
    pub built_in: bool,
    #[serde(default)]
    pub args: Vec<Data>,
    #[serde(default)]
    pub env: IndexMap<String, Data>,
    /// For each name that the client runs, the host's programs that can stand behind it.
    #[serde(default)]
    pub helpers: IndexMap<String, Vec<String>>,
    /// The helper that each capability rests on.
    #[serde(default)]
    pub helper_for: IndexMap<Capability, String>,
    #[serde(default)]
    pub debian_packages: Vec<String>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ApiSpec {
    pub port: u16,
    #[serde(default)]
    pub host_port: u16,
    /// Sent with every request, and left out to test that they are needed.
    pub credentials: Credentials,
    pub ready: ReadyCall,
    pub version: VersionCall,
    pub submit: SubmitCall,
    pub jobs: JobsCall,
    pub progress: ProgressCall,
    pub diagnosis: Option<DiagnosisCall>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Credentials {
    #[serde(default)]
    pub query: IndexMap<String, Data>,
    #[serde(default)]
    pub headers: IndexMap<String, Data>,
    pub basic: Option<(Data, Data)>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub path: Data,
    #[serde(default)]
    pub query: IndexMap<String, Data>,
    #[serde(default)]
    pub headers: IndexMap<String, Data>,
    /// A request with a body is a POST, and any other a GET.
    pub json: Option<Data>,
    /// The multipart field that takes the NZB.
    pub nzb_field: Option<String>,
    /// The NZB is the whole body.
    #[serde(default)]
    pub nzb_body: bool,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ReadyCall {
    pub request: Request,
    pub when: Expression,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct VersionCall {
    pub request: Request,
    pub value: Expression,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SubmitCall {
    pub request: Request,
    pub id: Expression,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct JobsCall {
    pub request: Request,
    pub rows: Expression,
    pub id: Expression,
    pub state: Expression,
    pub succeeded: Expression,
    pub failed: Expression,
    pub reason: Option<Expression>,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ProgressCall {
    pub request: Request,
    pub state: Expression,
    pub rate: Option<Expression>,
    pub remaining_bytes: Option<Expression>,
    pub queued_jobs: Expression,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct DiagnosisCall {
    pub request: Request,
    pub lines: Expression,
}

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SettingsGroup {
    /// The group exists only in the legs that need this.
    pub only_for: Option<Capability>,
    pub request: Request,
    /// The map in the reply that has these settings.
    pub read: Expression,
    /// For settings that the client reports elsewhere, or under another name.
    #[serde(default)]
    pub read_as: IndexMap<String, Expression>,
    #[serde(default)]
    pub unreadable: Vec<String>,
    /// Left as the client ships them, but worth storing.
    #[serde(default)]
    pub record: Vec<String>,
    pub values: IndexMap<String, Data>,
    /// Values for the scenarios that need a capability.
    #[serde(default)]
    pub when: IndexMap<Capability, IndexMap<String, Data>>,
}
