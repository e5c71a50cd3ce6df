//! What a workload is. Scenarios are data: the bundled ones are the files in `scenarios/`.

mod capability;
mod load;
mod packaging;
mod values;

use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};
use include_dir::{Dir, include_dir};
use nntp_mock::fault::{Role, Rule};
use nntp_mock::values::Share;
use serde::Deserialize;

use crate::input::{self, FormatVersion, NamedFile};
pub use capability::Capability;
pub use load::Rate;
pub use packaging::{Format, Layer, Par2};
use values::{Bytes, JobCount, Size};

static BUNDLED: Dir = include_dir!("$CARGO_MANIFEST_DIR/scenarios");

pub const MAX_NAME_BYTES: usize = 200;
pub const MAX_JOBS: u32 = 10_000;
const MAX_FILES: u64 = 200_000;

#[derive(Clone, Debug)]
pub struct Scenario {
    pub name: String,
    pub source: String,
    pub spec: Spec,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Spec {
    #[serde(rename = "format_version")]
    _format_version: FormatVersion,
    #[serde(default)]
    pub description: String,
    #[serde(default)]
    needs: Vec<Capability>,
    #[serde(default)]
    jobs: JobCount,
    pub article_size: Option<Bytes>,
    /// A cap on the mock's bytes per second.
    pub rate: Option<Size>,
    /// The share of data articles that the mock does not have.
    #[serde(default)]
    pub loss: Share,
    #[serde(default)]
    pub expect: Expectation,
    #[serde(default)]
    pub check_api: bool,
    pub http: Option<load::Http>,
    pub elasticsearch: Option<load::Elasticsearch>,
    #[serde(default)]
    files: Vec<FileGroup>,
    /// Archives around the files, innermost first.
    #[serde(default)]
    pub layers: Vec<Layer>,
    pub par2: Option<Par2>,
    /// Posts every file under a random name.
    #[serde(default)]
    pub obfuscate: bool,
    #[serde(default)]
    pub faults: Vec<Rule>,
    /// The client gets a second server, of lower priority.
    #[serde(default)]
    pub backup: bool,
    /// The client is killed, and started again, once this share of the articles has been sent.
    pub restart_at: Option<Share>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Expectation {
    #[default]
    Success,
    /// The job cannot be completed, and the client must say so.
    Failure,
}

/// `count` files that share `size` evenly.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields)]
struct FileGroup {
    name: String,
    size: Size,
    count: Option<NonZeroU32>,
}

/// The flags that scale a scenario.
#[derive(Clone, Copy, Debug)]
pub struct Scale {
    pub size_bytes: u64,
    pub jobs: u32,
    pub seed: u64,
}

/// A job before it is posted.
#[derive(Debug)]
pub struct JobPlan {
    pub name: String,
    pub files: Vec<(String, u64)>,
}

impl Scenario {
    /// A bundled name, or the path of a scenario file.
    pub fn find(name: &str) -> Result<Self> {
        Self::parse(NamedFile::find("scenario", name, &BUNDLED)?)
    }

    pub fn bundled() -> Result<Vec<Self>> {
        NamedFile::all(&BUNDLED).map(Self::parse).collect()
    }

    pub fn parse(NamedFile { name, shown: file, text: source }: NamedFile) -> Result<Self> {
        let spec: Spec = input::parse_toml(&file, &source)?;
        let is_a_download = !spec.files.is_empty() || spec.http.is_some();
        ensure!(!spec.files.is_empty() || spec.elasticsearch.is_some(), "{file} has no files: add a [[files]] table");
        ensure!(
            !is_a_download || spec.elasticsearch.is_none(),
            "{file}: [elasticsearch] goes in a scenario of its own"
        );
        ensure!(
            spec.backup || spec.faults.iter().all(|rule| rule.server == Role::Main),
            "{file} has a fault on the backup server; add backup = true"
        );
        ensure!(
            spec.restart_at.is_none_or(|share| share.0 > 0.0 && share.0 < 1.0),
            "{file}: `restart_at` must be more than 0% and less than 100%"
        );
        ensure!(
            spec.files.iter().all(|group| group.name.len() <= MAX_NAME_BYTES),
            "{file} has a file's name of over {MAX_NAME_BYTES} bytes; shorten it"
        );
        spec.check_packaging().and_then(|()| Rule::check_all(&spec.faults)).context(file)?;
        Ok(Self { name, source, spec })
    }

    /// The length of a capped one does not follow the size.
    pub fn takes_longer_with_size(&self) -> bool {
        let is_a_share = |size: Size| matches!(size, Size::Share(_));
        self.spec.files.iter().any(|group| is_a_share(group.size)) && self.spec.rate.is_none()
    }

    pub fn jobs(&self, scale: Scale) -> Result<Vec<JobPlan>> {
        let jobs = match self.spec.jobs {
            JobCount::Fixed(count) => count.get(),
            JobCount::FromFlag(factor) => scale.jobs.saturating_mul(factor.get()),
        };
        let per_job: u64 = self.spec.files.iter().map(FileGroup::count).sum();
        ensure!(
            jobs <= MAX_JOBS && per_job * u64::from(jobs) <= MAX_FILES,
            "scenario {} is past the limit of {MAX_JOBS} jobs or {MAX_FILES} files",
            self.name
        );
        let plan = |number| {
            let name = format!("{}-{number}", self.name);
            let files = self.spec.files.iter().flat_map(|group| group.files(&name, scale)).collect();
            JobPlan { name, files }
        };
        Ok((1..=jobs).map(plan).collect())
    }
}

impl FileGroup {
    fn count(&self) -> u64 {
        self.count.map_or(1, |count| count.get().into())
    }

    fn files(&self, job: &str, scale: Scale) -> Vec<(String, u64)> {
        let (total, count) = (self.size.bytes(scale.size_bytes), self.count());
        let file = |index: u64| {
            let name = self.name.replace("{job}", job).replace("{n}", &(index + 1).to_string());
            (name, total / count + u64::from(index < total % count))
        };
        (0..count).map(file).collect()
    }
}
