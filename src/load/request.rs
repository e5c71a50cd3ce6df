//! A request as worker files and drivers write it. What a template puts into it stays data: it is
//! percent-encoded in the path, typed in JSON, and cannot end a header.

use std::collections::HashSet;
use std::sync::LazyLock;

use anyhow::{Context, Result, ensure};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use indexmap::IndexMap;
use minijinja::value::Serde;
use minijinja::{Environment, UndefinedBehavior, Value};
use percent_encoding::{AsciiSet, CONTROLS, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value as Json;
use serde_json_path::JsonPath;

use super::wire::{Endpoint, Message};
use crate::template::{self, Data, Logic, Template};

/// `*` and `,` stay, since they make up index patterns.
const IN_A_VALUE: &AsciiSet =
    &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~').remove(b'*').remove(b',');
const IN_A_TARGET: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'#');
pub const JSON: HeaderValue = HeaderValue::from_static("application/json");
pub const NDJSON: HeaderValue = HeaderValue::from_static("application/x-ndjson");

static PATHS: LazyLock<Environment> = LazyLock::new(|| {
    let mut environment = template::environment(UndefinedBehavior::Strict);
    environment.set_formatter(|out, _, value| match value.is_safe() {
        true => Ok(write!(out, "{value}")?),
        false => Ok(write!(out, "{}", utf8_percent_encode(&value.to_string(), IN_A_VALUE))?),
    });
    environment
});

#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Request {
    pub label: Option<String>,
    pub weight: Option<f64>,
    method: Option<Verb>,
    path: PathTemplate,
    #[serde(default)]
    headers: IndexMap<String, Data>,
    json: Option<Data>,
    /// A list, whose items become lines of JSON.
    ndjson: Option<Data>,
    body: Option<Data>,
    #[serde(default)]
    pub capture: IndexMap<String, JsonPath>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Verb(pub Method);

impl Verb {
    pub fn or_usual(given: Option<&Self>, body: &[u8]) -> Method {
        given.map_or(if body.is_empty() { Method::GET } else { Method::POST }, |verb| verb.0.clone())
    }
}

impl TryFrom<String> for Verb {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.trim().to_uppercase().parse().map(Self).map_err(|_| format!("`{text}` is not an HTTP method"))
    }
}

#[derive(Debug, Deserialize)]
#[serde(try_from = "String")]
struct PathTemplate {
    /// With no query, which may hold a credential.
    name: String,
    template: Template,
}

impl TryFrom<String> for PathTemplate {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if source.starts_with("http://") || source.starts_with("https://") {
            return Err("write only the path; the host comes from the command line".to_owned());
        }
        Ok(Self {
            name: source.split('?').next().unwrap_or_default().to_owned(),
            template: Template::new(&PATHS, source)?,
        })
    }
}

impl Logic for Request {
    fn variables(&self) -> HashSet<String> {
        let data = self.headers.values().chain([&self.json, &self.ndjson, &self.body].into_iter().flatten());
        data.flat_map(Data::variables).chain(self.path.template.variables()).collect()
    }
}

impl Request {
    /// `known` are the names that have a value by the time that it is sent.
    pub fn check(&self, known: &[&str]) -> Result<()> {
        let bodies = [&self.json, &self.ndjson, &self.body].into_iter().flatten().count();
        ensure!(bodies <= 1, "it has more than one of `json`, `ndjson` and `body`");
        self.headers.keys().try_for_each(|name| header_name(name).map(drop))?;
        template::check_variables(self.variables(), known).map_err(anyhow::Error::msg)
    }

    pub fn name(&self) -> String {
        self.label.clone().unwrap_or_else(|| self.path.name.clone())
    }

    pub fn render(&self, variables: &Value, endpoint: &Endpoint, message: &mut Message) -> Result<()> {
        message.body.clear();
        let mut headers = HeaderMap::new();
        if let Some(json) = &self.json {
            headers.insert(CONTENT_TYPE, JSON);
            serde_json::to_writer(&mut message.body, &json.value(variables)?)?;
        }
        if let Some(lines) = &self.ndjson {
            headers.insert(CONTENT_TYPE, NDJSON);
            for line in lines.value(variables)?.as_array().context("`ndjson` must be a list")? {
                serde_json::to_writer(&mut message.body, line)?;
                message.body.push(b'\n');
            }
        }
        if let Some(body) = &self.body {
            message.body.extend(body.text(variables)?.bytes());
        }
        for (name, value) in &self.headers {
            let value = HeaderValue::try_from(value.text(variables)?)
                .ok()
                .with_context(|| format!("the header {name} must be one line"))?;
            headers.insert(header_name(name)?, value);
        }
        let path = self.path.template.render(variables)?;
        let method = Verb::or_usual(self.method.as_ref(), &message.body);
        let target = endpoint.below(&utf8_percent_encode(&path, IN_A_TARGET).to_string());
        endpoint.address(message, &method, &target, &headers);
        Ok(())
    }

    /// A value that the reply lacks is `none`.
    pub fn captured<'a>(&'a self, reply: &'a Json) -> impl Iterator<Item = (&'a str, Value)> {
        self.capture.iter().map(|(name, path)| (name.as_str(), Value::from(Serde(path.query(reply).first()))))
    }
}

pub fn header_name(name: &str) -> Result<HeaderName> {
    name.trim().parse().ok().with_context(|| format!("`{name}` cannot be a header's name"))
}
