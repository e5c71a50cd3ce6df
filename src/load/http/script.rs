//! A worker file: values and set-up steps for each worker, and then weighted requests.

use std::collections::HashMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use indexmap::{IndexMap, IndexSet};
use minijinja::Value;
use minijinja::value::Serde;
use serde::Deserialize;

use crate::input::{self, FormatVersion};
use crate::load::random::{self, Weights};
use crate::load::request::Request;
use crate::template::{Data, Logic, check_variables, with, with_value};

const BUNDLED: [(&str, &str); 1] = [("log", include_str!("../../../templates/workers/log.toml"))];
/// A request that uses none of these is built once.
const CHANGING: [&str; 2] = ["random", "request"];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(rename = "format_version")]
    _format_version: FormatVersion,
    #[serde(default)]
    values: IndexMap<String, Data>,
    #[serde(default)]
    setup: Vec<Request>,
    requests: Vec<Request>,
}

pub struct Script {
    pub name: String,
    values: IndexMap<String, Data>,
    /// Those that use no variable, which all workers share.
    constants: HashMap<String, Value>,
    pub(super) setup: Vec<Request>,
    pub(super) requests: Vec<Request>,
    pub(super) weights: Weights,
    pub(super) labels: IndexSet<String>,
    /// For each request, the index of its label.
    pub(super) series: Vec<usize>,
}

impl Script {
    /// A bundled name, or the path of a file.
    pub fn find(name: &str) -> Result<Self> {
        let text = match BUNDLED.iter().find(|(bundled, _)| *bundled == name) {
            Some((_, text)) => (*text).to_owned(),
            None => input::read_text(Path::new(name))?,
        };
        let File { values, setup, requests, .. } = input::parse_toml(name, &text).map_err(input::without_quote)?;
        let weights = Weights::new(requests.iter().map(|request| request.weight.unwrap_or(1.0)).collect());
        let weights = weights.with_context(|| format!("{name}: [[requests]]"))?;
        let short_name = Path::new(name).file_name().unwrap_or_default().to_string_lossy().into_owned();
        let (labels, series) = label(&requests);
        let constants = values.iter().filter(|(_, value)| value.variables().is_empty());
        // One that fails is reported by the check.
        let constants = constants
            .filter_map(|(name, value)| Some((name.clone(), Value::from(Serde(value.value(&Value::UNDEFINED).ok()?)))))
            .collect();
        let script = Self { name: short_name, values, constants, setup, requests, weights, labels, series };
        script.check().with_context(|| name.to_owned())?;
        Ok(script)
    }

    fn check(&self) -> Result<()> {
        let mut known = vec!["worker", "random"];
        for (name, value) in &self.values {
            check_variables(value.variables(), &known)
                .map_err(anyhow::Error::msg)
                .with_context(|| format!("values.{name}"))?;
            known.push(name);
        }
        for (step, number) in self.setup.iter().zip(1..) {
            step.check(&known).with_context(|| format!("set-up step {number}"))?;
            known.extend(step.capture.keys().map(String::as_str));
        }
        known.push("request");
        for (request, number) in self.requests.iter().zip(1..) {
            ensure!(request.capture.is_empty(), "request {number} has a `capture`, which only a set-up step can have");
            request.check(&known).with_context(|| format!("request {number}"))?;
        }
        self.first_variables(0, 0).map(drop)
    }

    pub(super) fn first_variables(&self, worker: usize, seed: u64) -> Result<Value> {
        let random = random::template_object(random::rng(seed, &format!("templates {worker}")));
        let mut variables = minijinja::context! { worker => worker + 1, random };
        for (name, value) in &self.values {
            variables = match self.constants.get(name) {
                Some(constant) => with_value(&variables, name, constant.clone()),
                None => with(&variables, name, value.value(&variables).with_context(|| format!("values.{name}"))?),
            };
        }
        Ok(variables)
    }
}

/// Requests that were given the same label are counted together. Those that merely share a path are not.
fn label(requests: &[Request]) -> (IndexSet<String>, Vec<usize>) {
    let mut labels = IndexSet::new();
    let index = |(request, number): (&Request, usize)| match labels.insert_full(request.name()) {
        (_, false) if request.label.is_none() => labels.insert_full(format!("{} (request {number})", request.name())).0,
        (index, _) => index,
    };
    let series = requests.iter().zip(1..).map(index).collect();
    (labels, series)
}

pub(super) fn changes(request: &Request) -> bool {
    request.variables().iter().any(|name| CHANGING.contains(&name.as_str()))
}
