//! A project's releases on GitHub.

use anyhow::{Result, bail};
use serde::Deserialize;
use url::Url;

use super::web::{MOST_PAGES, Web, next_page};

#[derive(Deserialize)]
struct Listed {
    tag_name: String,
    draft: bool,
    prerelease: bool,
}

/// Of those that are neither drafts nor pre-releases.
pub async fn tags(web: &Web, project: &str) -> Result<Vec<String>> {
    let [api, token] =
        ["GITHUB_API_URL", "GITHUB_TOKEN"].map(|name| std::env::var(name).ok().filter(|value| !value.is_empty()));
    let api = api.as_deref().unwrap_or("https://api.github.com").trim_end_matches('/');
    let (mut url, mut tags) = (Url::parse(&format!("{api}/repos/{project}/releases?per_page=100"))?, Vec::new());
    for _ in 0..MOST_PAGES {
        let response = web
            .send(|client| token.iter().fold(client.get(url.clone()), |request, token| request.bearer_auth(token)))
            .await?;
        let (next, page) = (next_page(&url, &response)?, response.error_for_status()?.json::<Vec<Listed>>().await?);
        tags.extend(
            page.into_iter().filter(|release| !release.draft && !release.prerelease).map(|release| release.tag_name),
        );
        match next {
            Some(next) => url = next,
            None => return Ok(tags),
        }
    }
    bail!("{project} has more than {MOST_PAGES} pages of releases")
}
