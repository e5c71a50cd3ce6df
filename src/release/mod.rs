//! Finds a client's latest release, and the digest of its image.

mod github;
mod registry;
mod web;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::client::{Adapter, Releases};
use registry::Repository;
use web::Web;

#[derive(Clone, Serialize, Deserialize)]
pub struct Release {
    pub tag: String,
    /// With its digest.
    pub image: String,
}

pub struct Sources(Web);

impl Sources {
    pub fn new() -> Result<Self> {
        Web::new().map(Self)
    }

    pub async fn latest(&self, adapter: &Adapter) -> Result<Release> {
        let releases = adapter.spec.releases.as_ref().context("its adapter has no [releases]")?;
        let pinned = adapter.spec.image.as_ref().and_then(|image| image.reference.as_deref());
        let mut repository = Repository::of(&self.0, pinned.context("its adapter has no `reference` in [image]")?)?;
        let tags = match &releases.github {
            Some(project) => github::tags(&self.0, project).await?,
            None => repository.tags().await?,
        };
        let tag = highest(&tags, releases).context("no tag matches the adapter's `tags`")?;
        let image_tag = releases.tags.0.replace(tag, releases.image_tag.as_deref().unwrap_or("$0"));
        Ok(Release { tag: tag.clone(), image: repository.pin(&image_tag).await? })
    }
}

/// By the numbers in it. A fix for an old version can be the newest tag, and is not the latest release.
fn highest<'a>(tags: &'a [String], releases: &Releases) -> Option<&'a String> {
    let numbers =
        |tag: &&String| -> Vec<u64> { tag.split(|c: char| !c.is_ascii_digit()).flat_map(str::parse).collect() };
    tags.iter().filter(|tag| releases.tags.0.is_match(tag)).max_by_key(numbers)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_highest_number_wins_and_pre_releases_do_not_match() {
        let tags = ["v1.9.0", "v1.10.0", "v2.0.0-rc1", "latest", "sha-99", "v1.2.11"].map(str::to_owned);
        let releases: Releases = toml::from_str(r"tags = 'v\d+\.\d+\.\d+'").unwrap();
        assert_eq!(highest(&tags, &releases).unwrap(), "v1.10.0");
    }
}
