//! The hosts, and what is done on them before any load: a greeting, and the index templates.

use std::fmt;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method};
use serde_json::Value;
use wildmatch::WildMatch;

use super::verdict::judge;
use crate::input::plain_name;
use crate::load::USUAL_TIMEOUT;
use crate::load::request::JSON;
use crate::load::wire::{Cause, Connection};
use crate::load::{Endpoint, Trust};
use crate::progress::printable;

/// Of the names of the templates that we install.
const OURS: &str = "nntp-bench-";

/// How to be let in. None of it is ever shown or stored.
#[derive(Clone, Default)]
pub struct Access {
    pub user_and_password: Option<String>,
    pub api_key: Option<String>,
    pub trust: Trust,
}

#[derive(Clone)]
pub struct Cluster {
    pub(super) hosts: Vec<Arc<Endpoint>>,
}

pub struct IndexTemplate {
    pub name: String,
    pattern: String,
    body: Value,
}

impl IndexTemplate {
    pub fn new(driver: &str, body: Value) -> Result<Self> {
        let pattern =
            body["index_patterns"][0].as_str().context("the index template has no index_patterns")?.to_owned();
        let name = format!("{OURS}{driver}-{}", plain_name(&pattern.replace('*', "x"))).to_lowercase();
        Ok(Self { name, pattern, body })
    }
}

impl Cluster {
    pub fn new(hosts: &[String], scheme: &str, access: &Access) -> Result<Self> {
        let host = |text: &String| {
            let mut host = Endpoint::parse(text, scheme, &access.trust).context("a host is wrong")?;
            match (&access.user_and_password, &access.api_key) {
                (Some(_), Some(_)) => bail!("there is both a password and an API key; give one"),
                (Some(pair), _) if !pair.contains(':') => bail!("write the credentials as user:password"),
                (Some(pair), _) => host.use_basic_auth(pair)?,
                (_, Some(key)) => host.authorise(&format!("ApiKey {}", key.trim()))?,
                _ => {}
            }
            host.resolve()?;
            Ok(Arc::new(host))
        };
        let hosts: Vec<_> = hosts.iter().filter(|text| !text.trim().is_empty()).map(host).collect::<Result<_>>()?;
        ensure!(!hosts.is_empty(), "the list of hosts is empty");
        Ok(Self { hosts })
    }

    /// Returns the server's name and version.
    pub async fn greet(&self) -> Result<String> {
        let mut version = String::new();
        for host in &self.hosts {
            let reply = call(host, Method::GET, "/", None).await.with_context(|| format!("cannot use {host}"))?;
            let about = &reply["version"];
            let number =
                about["number"].as_str().with_context(|| format!("{host} answers, but not as a cluster does"))?;
            version = printable(&format!("{} {number}", about["distribution"].as_str().unwrap_or("elasticsearch")));
        }
        Ok(version)
    }

    /// A server that has just started answers before it takes documents.
    pub async fn await_health(&self) -> Result<()> {
        call(&self.hosts[0], Method::GET, "/_cluster/health?wait_for_status=yellow&timeout=10s", None).await.map(drop)
    }

    /// Returns what it did. It neither replaces a template nor outranks one of the user's.
    pub(super) async fn install(&self, template: &IndexTemplate) -> Result<String> {
        let (host, IndexTemplate { name, pattern, body }) = (&self.hosts[0], template);
        let install = async {
            let (composable, legacy) = (
                call(host, Method::GET, "/_index_template", None).await?,
                call(host, Method::GET, "/_template", None).await?,
            );
            let composable = composable["index_templates"].as_array().into_iter().flatten();
            let composable = composable.filter_map(|entry| Some((entry["name"].as_str()?, &entry["index_template"])));
            let legacy = legacy.as_object().into_iter().flatten().map(|(name, body)| (name.as_str(), body));
            let mut rival = None;
            for (other, body) in composable.chain(legacy) {
                // A template for every index is not meant for ours in particular.
                let patterns = body["index_patterns"].as_array().into_iter().flatten().filter_map(Value::as_str);
                let mut theirs = patterns.filter(|theirs| !other.starts_with(OURS) && !theirs.starts_with('*'));
                if other == name || theirs.clone().any(|theirs| covers(theirs, pattern)) {
                    return Ok(format!("Left the index template {} in place for {pattern}", printable(other)));
                }
                rival = rival.or(theirs.any(|theirs| overlaps(theirs, pattern)).then_some(other));
            }
            if let Some(other) = rival {
                bail!("it could take indices from the template {}; choose another `index_prefix`", printable(other));
            }
            call(host, Method::PUT, &format!("/_index_template/{name}?create=true"), Some(body)).await?;
            anyhow::Ok(format!("Installed the index template {name} for {pattern}"))
        };
        install.await.with_context(|| {
            format!("cannot install the index template for {pattern} (that takes the right to manage templates)")
        })
    }
}

fn start(pattern: &str) -> &str {
    pattern.split('*').next().unwrap_or_default()
}

/// Whether it matches the index that we would write today.
fn covers(theirs: &str, ours: &str) -> bool {
    let dated = format!("{}{}", start(ours), jiff::Timestamp::now().strftime("%Y.%m.%d"));
    WildMatch::new(theirs).matches(if ours.contains('*') { &dated } else { ours })
}

/// Two patterns may well share an index if the fixed start of one leads into the other.
fn overlaps(theirs: &str, ours: &str) -> bool {
    match ours.contains('*') && theirs.contains('*') {
        true => start(ours).starts_with(start(theirs)) || start(theirs).starts_with(start(ours)),
        false => WildMatch::new(ours).matches(theirs),
    }
}

async fn call(host: &Arc<Endpoint>, method: Method, path: &str, json: Option<&Value>) -> Result<Value> {
    let headers = HeaderMap::from_iter(json.map(|_| (CONTENT_TYPE, JSON)));
    let message =
        host.message(&method, &host.below(path), &headers, json.map(Value::to_string).unwrap_or_default().into());
    let (mut connection, mut body) = (Connection::new(host.clone()), Vec::new());
    let status = connection.exchange_within(USUAL_TIMEOUT, &message, Some(&mut body)).await;
    let status = status.map_err(|failure| match failure.cause {
        Cause::Tls => anyhow!("{failure}; for a private CA, give --ca-file"),
        _ => anyhow!("{failure}; check the host, the port and the protocol"),
    })?;
    ensure!(status != 401, "it wants other credentials (401)");
    judge(status, &body)
        .map_err(|problem| anyhow!("{} {}", problem.kind, printable(&problem.reason.unwrap_or_default())))
}

impl fmt::Display for Cluster {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&self.hosts.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
    }
}
