//! The two kinds of logic in users' files, both minijinja: templates and expressions. Their syntax
//! is checked while the file is parsed, so that a mistake is reported with its line.

use std::collections::HashSet;
use std::sync::{Arc, LazyLock};

use anyhow::{Context, Result, anyhow};
use bytes::BufMut;
use minijinja::value::Serde;
use minijinja::{AutoEscape, Environment, ErrorKind, UndefinedBehavior, Value};
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::input::did_you_mean;

/// For one rendering, so that a loop without end is an error within a second or so.
const MOST_STEPS: u64 = 10_000_000;
const MOST_MIB: usize = 256;
/// Each one nests the scope deeper, and scopes are searched by recursion.
const MOST_VARIABLES: usize = 200;
const BUILT_IN: [&str; 3] = ["range", "dict", "namespace"];

/// A template must not print a name that has no value.
static TEMPLATES: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::SemiStrict));
/// An expression may look for parts of a reply that are not there.
static EXPRESSIONS: LazyLock<Environment> = LazyLock::new(|| environment(UndefinedBehavior::Chainable));

pub fn environment(undefined: UndefinedBehavior) -> Environment<'static> {
    let mut environment = Environment::new();
    environment.set_undefined_behavior(undefined);
    environment.set_auto_escape_callback(|_| AutoEscape::None);
    environment.set_debug(false);
    environment.set_fuel(Some(MOST_STEPS));
    environment.add_filter("pairs", pairs);
    environment
}

/// Makes a map of a list of records.
fn pairs(records: Vec<Value>, key: &str, value: &str) -> Result<Value, minijinja::Error> {
    let pairs = records.iter().map(|record| Ok((record.get_attr(key)?, record.get_attr(value)?)));
    Ok(Value::from_pairs(pairs.collect::<Result<Vec<_>, minijinja::Error>>()?))
}

/// Refuses a name that is not among `known`.
pub fn check_variables(used: HashSet<String>, known: &[&str]) -> Result<(), String> {
    if known.len() > MOST_VARIABLES {
        return Err(format!("the file is past the limit of {MOST_VARIABLES} variables; put them in a list or a map"));
    }
    match used.iter().filter(|name| !known.contains(&name.as_str()) && !BUILT_IN.contains(&name.as_str())).min() {
        Some(name) => Err(format!("there is no variable `{name}`{}", did_you_mean(name, known.iter().copied()))),
        None => Ok(()),
    }
}

/// The names that a template uses. The error has the line, counted from 1.
fn variables_of(source: &str) -> Result<HashSet<String>, (usize, String)> {
    let template =
        TEMPLATES.template_from_str(source).map_err(|error| (error.line().unwrap_or(1), describe(&error)))?;
    Ok(template.undeclared_variables(false))
}

/// The error has the line.
pub fn check_template(source: &str, known: &[&str]) -> Result<(), (usize, String)> {
    check_variables(variables_of(source)?, known).map_err(|message| {
        let name = message.split('`').nth(1).unwrap_or_default();
        let line = source.lines().position(|line| line.contains('{') && line.contains(name));
        (line.unwrap_or(0) + 1, message.clone())
    })
}

/// What uses variables.
pub trait Logic {
    fn variables(&self) -> HashSet<String>;
}

impl Logic for Data {
    fn variables(&self) -> HashSet<String> {
        match self {
            Self::Literal(_) => HashSet::new(),
            Self::Template(template) => template.variables(),
            Self::Typed(expression) => expression.variables(),
            Self::List(items) => items.iter().flat_map(Self::variables).collect(),
            Self::Map(fields) => fields.iter().flat_map(|(_, field)| field.variables()).collect(),
        }
    }
}

impl Logic for Template {
    fn variables(&self) -> HashSet<String> {
        self.compiled().undeclared_variables(false)
    }
}

impl Logic for Expression {
    fn variables(&self) -> HashSet<String> {
        self.compiled.undeclared_variables(false)
    }
}

fn describe(error: &minijinja::Error) -> String {
    format!("{}: {}", error.kind(), error.detail().unwrap_or("check the template"))
}

pub fn render(name: &str, source: &str, variables: &Value) -> Result<String> {
    fill(&TEMPLATES.template_from_named_str(name, source)?, variables)
}

pub fn fill(template: &minijinja::Template, variables: &Value) -> Result<String> {
    let mut out = Vec::new().limit(MOST_MIB << 20).writer();
    template.render_captured_to(variables.clone(), &mut out).map_err(|error| match error.kind() {
        ErrorKind::WriteFailure => anyhow!("{} gives more than the limit of {MOST_MIB} MiB", template.name()),
        _ => error.into(),
    })?;
    Ok(String::from_utf8(out.into_inner().into_inner())?)
}

/// Compiled once, since a worker renders it for every request.
#[derive(Clone, Debug)]
pub struct Template(Arc<Environment<'static>>);

impl Template {
    /// It shows in errors, so it is not the text, which may be secret.
    const NAME: &str = "a template";

    pub fn new(environment: &Environment<'static>, source: String) -> Result<Self, String> {
        let mut own = environment.clone();
        own.add_template_owned(Self::NAME, source).map_err(|error| describe(&error))?;
        Ok(Self(own.into()))
    }

    fn compiled(&self) -> minijinja::Template<'_, '_> {
        self.0.get_template(Self::NAME).expect("it was added")
    }

    pub fn render(&self, variables: &Value) -> Result<String> {
        fill(&self.compiled(), variables)
    }
}

/// `variables`, and one more.
pub fn with(variables: &Value, name: &str, value: impl Serialize) -> Value {
    with_value(variables, name, Serde(value).into())
}

pub fn with_value(variables: &Value, name: &str, value: Value) -> Value {
    minijinja::context! { ..Value::from_pairs([(name, value)]), ..variables.clone() }
}

/// A scalar as it stands in a query or a message.
pub fn text_of(value: &Json) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}

/// Any TOML value, whose strings are templates.
#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "Json")]
pub enum Data {
    Literal(Json),
    Template(Template),
    /// A string that is a single `{{ … }}` keeps the type of what is inside.
    Typed(Expression),
    List(Vec<Data>),
    Map(Vec<(String, Data)>),
}

impl TryFrom<Json> for Data {
    type Error = String;

    fn try_from(value: Json) -> Result<Self, String> {
        Ok(match value {
            Json::String(source) if !source.contains('{') => Self::Literal(source.into()),
            Json::String(source) => {
                // Rendering drops a last newline.
                let template =
                    Template::new(&TEMPLATES, source.clone() + if source.ends_with('\n') { "\n" } else { "" })?;
                let inside = source.strip_prefix("{{").and_then(|rest| rest.strip_suffix("}}"));
                match inside.filter(|inside| !inside.contains("}}")) {
                    Some(inside) => Self::Typed(inside.trim().to_owned().try_into()?),
                    None => Self::Template(template),
                }
            }
            Json::Array(items) => Self::List(items.into_iter().map(Self::try_from).collect::<Result<_, _>>()?),
            Json::Object(fields) => {
                let fields = fields.into_iter().map(|(key, value)| Ok((key, value.try_into()?)));
                Self::Map(fields.collect::<Result<_, String>>()?)
            }
            other => Self::Literal(other),
        })
    }
}

impl Data {
    pub fn value(&self, variables: &Value) -> Result<Json> {
        Ok(match self {
            Self::Literal(value) => value.clone(),
            Self::Template(template) => template.render(variables)?.into(),
            Self::Typed(expression) => serde_json::to_value(expression.required(variables)?)?,
            Self::List(items) => items.iter().map(|item| item.value(variables)).collect::<Result<_>>()?,
            Self::Map(fields) => {
                let fields = fields.iter().map(|(key, field)| Ok((key.clone(), field.value(variables)?)));
                Json::Object(fields.collect::<Result<_>>()?)
            }
        })
    }

    pub fn text(&self, variables: &Value) -> Result<String> {
        Ok(text_of(&self.value(variables)?))
    }
}

#[derive(Clone, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Expression {
    source: String,
    compiled: Arc<minijinja::Expression<'static, 'static>>,
}

impl TryFrom<String> for Expression {
    type Error = String;

    fn try_from(source: String) -> Result<Self, String> {
        if source.trim_start().starts_with("{{") {
            return Err("this is an expression, so write it without {{ and }}".to_owned());
        }
        let compiled = EXPRESSIONS.compile_expression_owned(source.clone()).map_err(|error| describe(&error))?;
        Ok(Self { source, compiled: Arc::new(compiled) })
    }
}

impl Expression {
    /// Nothing for a value that is missing or null.
    pub fn optional(&self, variables: &Value) -> Result<Option<Value>> {
        let value = self.compiled.eval(variables.clone());
        let value = value.map_err(|error| anyhow!("`{}` failed: {}", self.source, describe(&error)))?;
        Ok(Some(value).filter(|value| !value.is_undefined() && !value.is_none()))
    }

    pub fn required(&self, variables: &Value) -> Result<Value> {
        self.optional(variables)?.with_context(|| format!("`{}` gave no value", self.source))
    }

    pub fn is_true(&self, variables: &Value) -> Result<bool> {
        Ok(self.optional(variables)?.is_some_and(|value| value.is_true()))
    }

    /// Nothing for empty text too.
    pub fn text(&self, variables: &Value) -> Result<Option<String>> {
        Ok(self.optional(variables)?.map(|value| value.to_string()).filter(|text| !text.is_empty()))
    }

    /// Clients often send numbers as strings.
    pub fn number(&self, variables: &Value) -> Result<Option<f64>> {
        Ok(self.text(variables)?.and_then(|text| text.trim().parse().ok()).filter(|number: &f64| number.is_finite()))
    }

    pub fn list(&self, variables: &Value) -> Result<Vec<Value>> {
        Ok(self.required(variables)?.try_iter()?.collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loop_without_end_is_an_error() {
        let endless = "{% for a in range(99999) %}{% for b in range(99999) %}{% endfor %}{% endfor %}";
        assert!(render("endless", endless, &Value::UNDEFINED).unwrap_err().to_string().contains("fuel"));
        let long = "{% for a in range(99999) %}{{ 'x' * 1000000 }}{% endfor %}";
        assert!(render("long", long, &Value::UNDEFINED).unwrap_err().to_string().contains("256 MiB"));
    }
}
