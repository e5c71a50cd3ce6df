//! Requests to registries and to GitHub, which page and limit rates in the same ways.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use reqwest::header::{LINK, RETRY_AFTER};
use reqwest::{Client, RequestBuilder, Response, StatusCode};
use serde::de::DeserializeOwned;
use url::Url;

use crate::load::Trust;
use crate::progress::say;

const TRIES: usize = 3;
const LONGEST_WAIT_S: u64 = 60;
const MOST_PAGES: usize = 500;

pub struct Web(pub Client);

pub fn header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response.headers().get(name)?.to_str().ok()
}

impl Web {
    pub fn new() -> Result<Self> {
        let client = Client::builder().tls_backend_preconfigured(Trust::default().client_config()?);
        Ok(Self(client.user_agent(env!("CARGO_PKG_NAME")).timeout(Duration::from_secs(30)).build()?))
    }

    /// Waits out a short rate limit.
    pub async fn send(&self, request: impl Fn(&Client) -> RequestBuilder) -> Result<Response> {
        for tries in 1.. {
            let response = request(&self.0).send().await?;
            let Some(wait_s) = wait_asked_for(&response) else { return Ok(response) };
            let host = response.url().host_str().unwrap_or_default();
            if tries == TRIES || wait_s > LONGEST_WAIT_S {
                bail!(
                    "{host} limits the rate for another {wait_s} s; look less often or, for GitHub, set GITHUB_TOKEN"
                );
            }
            say(format!("{host} limits the rate; waiting {wait_s} s"));
            tokio::time::sleep(Duration::from_secs(wait_s)).await;
        }
        unreachable!("the tries are counted")
    }
}

fn wait_asked_for(response: &Response) -> Option<u64> {
    let number = |name: &str| header(response, name)?.parse::<u64>().ok();
    let now_s = jiff::Timestamp::now().as_second() as u64;
    let until_reset = number("x-ratelimit-reset")
        .filter(|_| number("x-ratelimit-remaining") == Some(0))
        .map(|at| at.saturating_sub(now_s));
    let asked = number(RETRY_AFTER.as_str()).or(until_reset);
    match response.status() {
        StatusCode::TOO_MANY_REQUESTS => asked.or(Some(LONGEST_WAIT_S)),
        StatusCode::FORBIDDEN => asked,
        _ => None,
    }
}

pub async fn pages<T: DeserializeOwned>(
    mut url: Url,
    mut get: impl AsyncFnMut(&Url) -> Result<Response>,
) -> Result<Vec<T>> {
    let mut pages = Vec::new();
    while pages.len() < MOST_PAGES {
        let response = get(&url).await?.error_for_status()?;
        let next = next_page(&url, &response)?;
        pages.push(response.json().await?);
        let Some(next) = next else { return Ok(pages) };
        url = next;
    }
    bail!("{} has more than {MOST_PAGES} pages", url.path())
}

/// It gets the same token, so it must be on the same server.
fn next_page(asked: &Url, response: &Response) -> Result<Option<Url>> {
    let mut links = header(response, LINK.as_str()).into_iter().flat_map(|links| links.split(','));
    let Some(link) = links.find(|link| link.contains("rel=\"next\"")) else { return Ok(None) };
    let url =
        response.url().join(link.split(['<', '>']).nth(1).context("the link to the next page has no address")?)?;
    ensure!(url.origin() == asked.origin(), "the next page is on another server");
    Ok(Some(url))
}
