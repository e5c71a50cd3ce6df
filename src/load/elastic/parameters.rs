//! An operation's parameters: the driver's defaults, under the job's, under the operation's own.

use anyhow::{Result, ensure};
use serde_json::{Map, Value};

use crate::input::did_you_mean;

pub struct Parameters(pub Map<String, Value>);

impl Parameters {
    /// `allowed` are the keys that have an effect at this `place`.
    pub fn apply(
        &mut self,
        given: &Map<String, Value>,
        allowed: &[&str],
        place: &str,
        warnings: &mut Vec<String>,
    ) -> Result<()> {
        for (key, value) in given {
            if !allowed.contains(&key.as_str()) {
                warnings.push(format!(
                    "{place}.parameters.{key} has no effect there{}",
                    did_you_mean(key, allowed.iter().copied())
                ));
                continue;
            }
            let usual = &self.0[key];
            let is_blank = match value {
                Value::Null => true,
                Value::Bool(set) => !set && !usual.is_boolean(),
                Value::Number(number) => number.as_f64() == Some(0.0) && !usual.is_boolean(),
                Value::String(text) => text.is_empty(),
                Value::Array(items) => items.is_empty(),
                Value::Object(_) => false,
            };
            if !is_blank {
                ensure!(kind(value) == kind(usual), "{place}.parameters.{key} must be {}, not {value}", kind(usual));
                ensure!(
                    value.as_f64().is_none_or(|number| number > 0.0 || usual.as_f64() < Some(0.0)),
                    "{place}.parameters.{key} cannot be below 0"
                );
                self.0.insert(key.clone(), value.clone());
            }
        }
        Ok(())
    }
}

fn kind(value: &Value) -> &'static str {
    match value {
        Value::Null => "null",
        Value::Bool(_) => "true or false",
        Value::Number(_) => "a number",
        Value::String(_) => "a string",
        Value::Array(_) => "a list",
        Value::Object(_) => "an object",
    }
}
