//! A project's releases on GitHub.

use anyhow::Result;
use serde::Deserialize;
use url::Url;

use super::web::{Web, pages};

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
    let get = async |url: &Url| {
        web.send(|client| token.iter().fold(client.get(url.clone()), |request, token| request.bearer_auth(token))).await
    };
    let pages = pages::<Vec<Listed>>(Url::parse(&format!("{api}/repos/{project}/releases?per_page=100"))?, get).await?;
    Ok(pages
        .into_iter()
        .flatten()
        .filter(|release| !release.draft && !release.prerelease)
        .map(|release| release.tag_name)
        .collect())
}
