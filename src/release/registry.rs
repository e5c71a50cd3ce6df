//! A repository in an image registry, by the OCI distribution API.

use anyhow::{Context, Result, ensure};
use reqwest::header::{ACCEPT, WWW_AUTHENTICATE};
use reqwest::{Method, Response, StatusCode};
use serde::Deserialize;
use url::{Host, Url};

use super::web::{Web, header, pages};

const MANIFESTS: &str = "application/vnd.oci.image.index.v1+json, application/vnd.oci.image.manifest.v1+json, \
    application/vnd.docker.distribution.manifest.list.v2+json, application/vnd.docker.distribution.manifest.v2+json";

pub struct Repository<'a> {
    web: &'a Web,
    /// As the adapter writes it, less its tag.
    name: String,
    api: Url,
    token: Option<String>,
}

#[derive(Deserialize)]
struct Tags {
    tags: Option<Vec<String>>,
}

#[derive(Deserialize)]
struct Grant {
    token: Option<String>,
    access_token: Option<String>,
}

/// By Docker's own rules. Also returns the reference less its tag and digest.
fn locate(reference: &str) -> Result<(&str, Url)> {
    let name = reference.split('@').next().unwrap_or(reference);
    let name = name.rsplit_once(':').filter(|(_, tag)| !tag.contains('/')).map_or(name, |(name, _)| name);
    let (host, path) = name
        .split_once('/')
        .filter(|(first, _)| first.contains(['.', ':']) || *first == "localhost")
        .unwrap_or(("docker.io", name));
    let mut api = Url::parse(&match host {
        "docker.io" if !path.contains('/') => format!("https://registry-1.docker.io/v2/library/{path}/"),
        "docker.io" => format!("https://registry-1.docker.io/v2/{path}/"),
        _ => format!("https://{host}/v2/{path}/"),
    })?;
    if matches!(api.host(), Some(Host::Domain("localhost")))
        || matches!(api.host(), Some(Host::Ipv4(address)) if address.is_loopback())
    {
        api = Url::parse(&api.as_str().replacen("https", "http", 1))?;
    }
    Ok((name, api))
}

impl<'a> Repository<'a> {
    pub fn of(web: &'a Web, reference: &str) -> Result<Self> {
        let (name, api) = locate(reference).with_context(|| format!("{reference} is not an image's name"))?;
        Ok(Self { web, name: name.to_owned(), api, token: None })
    }

    pub async fn tags(&mut self) -> Result<Vec<String>> {
        let pages = pages::<Tags>(self.api.join("tags/list?n=1000")?, async |url| self.ask(Method::GET, url).await);
        Ok(pages.await?.into_iter().filter_map(|page| page.tags).flatten().collect())
    }

    /// The image's name with its digest. A HEAD request does not count against Docker Hub's limit.
    pub async fn pin(&mut self, tag: &str) -> Result<String> {
        let response = self.ask(Method::HEAD, &self.api.join(&format!("manifests/{tag}"))?).await?;
        ensure!(
            response.status() != StatusCode::NOT_FOUND,
            "{}:{tag} is not in the registry yet; look again later",
            self.name
        );
        let response = response.error_for_status()?;
        Ok(format!(
            "{}:{tag}@{}",
            self.name,
            header(&response, "docker-content-digest").context("the registry gave no digest")?
        ))
    }

    /// Even public images take a token, which anyone can have, and which soon runs out.
    async fn ask(&mut self, method: Method, url: &Url) -> Result<Response> {
        let send = async |token: &Option<String>| {
            let request =
                |client: &reqwest::Client| client.request(method.clone(), url.clone()).header(ACCEPT, MANIFESTS);
            self.web
                .send(|client| token.iter().fold(request(client), |request, token| request.bearer_auth(token)))
                .await
        };
        let response = send(&self.token).await?;
        let challenge =
            header(&response, WWW_AUTHENTICATE.as_str()).and_then(|challenge| challenge.strip_prefix("Bearer "));
        let Some(challenge) = challenge.filter(|_| response.status() == StatusCode::UNAUTHORIZED) else {
            return Ok(response);
        };

        let field = |name: &str| challenge.split_once(&format!("{name}=\""))?.1.split('"').next();
        let realm = field("realm").context("the registry does not say where to get a token")?;
        let query: Vec<_> = ["service", "scope"].into_iter().filter_map(|name| Some((name, field(name)?))).collect();
        let grant: Grant =
            self.web.send(|client| client.get(realm).query(&query)).await?.error_for_status()?.json().await?;
        let token = grant.token.or(grant.access_token);
        let response = send(&token).await;
        self.token = token;
        response
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_lead_where_they_do_for_docker() {
        for (reference, name, api) in [
            ("debian", "debian", "https://registry-1.docker.io/v2/library/debian/"),
            ("a/b:1.2", "a/b", "https://registry-1.docker.io/v2/a/b/"),
            ("ghcr.io/a/b:v1@sha256:00", "ghcr.io/a/b", "https://ghcr.io/v2/a/b/"),
            ("127.0.0.1:5000/b", "127.0.0.1:5000/b", "http://127.0.0.1:5000/v2/b/"),
        ] {
            let found = locate(reference).unwrap();
            assert_eq!((found.0, found.1.as_str()), (name, api));
        }
    }
}
