//! Reads a running client's settings back, and compares them with what it was given.

use anyhow::Result;
use indexmap::IndexMap;
use serde_json::Value as Json;

use super::Api;
use crate::input::did_you_mean;
use crate::template::text_of;

#[derive(Debug, Default)]
pub struct ReadBack {
    /// By `group.key`.
    pub values: IndexMap<String, String>,
    /// One sentence for each setting that did not stick.
    pub differences: Vec<String>,
}

impl Api {
    pub async fn read_settings(&self) -> Result<ReadBack> {
        let mut read_back = ReadBack::default();
        for (name, group) in &self.setup.adapter.spec.settings {
            let Some(given) = self.setup.settings.get(name) else { continue };
            let variables = self.call(&group.request).await?;
            let reported = serde_json::to_value(group.read.required(&variables)?)?;
            let reported = reported.as_object().cloned().unwrap_or_default();

            let keys = given.keys().chain(group.record.iter().filter(|key| !given.contains_key(*key)));
            for key in keys.filter(|key| !group.unreadable.contains(key)) {
                let value = match group.read_as.get(key) {
                    Some(expression) => expression.optional(&variables)?.map(serde_json::to_value).transpose()?,
                    None => reported
                        .iter()
                        .find(|(other, _)| other.eq_ignore_ascii_case(key))
                        .map(|(_, value)| value.clone()),
                };
                match (given.get(key), &value) {
                    (Some(wanted), Some(value)) if !same(wanted, value) => {
                        read_back.differences.push(format!("{key} is {value}, not {wanted}"));
                    }
                    (Some(_), None) => {
                        let hint = did_you_mean(key, reported.keys().map(String::as_str));
                        read_back.differences.push(format!("the client reports no {key}{hint}"));
                    }
                    _ => {}
                }
                read_back.values.extend(value.map(|value| (format!("{name}.{key}"), text_of(&value))));
            }
        }
        Ok(read_back)
    }
}

/// Clients answer in other spellings than they read: `1` for `true`, `"8"` for `8`, `100.0` for `100`.
fn same(wanted: &Json, reported: &Json) -> bool {
    let [wanted, reported] = [wanted, reported].map(|value| {
        let text = text_of(value).trim().to_owned();
        match text.to_lowercase().as_str() {
            "true" | "yes" => Ok(1.0),
            "false" | "no" => Ok(0.0),
            number => number.parse::<f64>().map_err(|_| text),
        }
    });
    wanted == reported
}

#[cfg(test)]
mod tests {
    use super::same;
    use serde_json::json;

    #[test]
    fn spellings_may_differ_but_values_may_not() {
        for (wanted, reported) in
            [(json!(1), json!(true)), (json!(8), json!("8")), (json!("no"), json!(false)), (json!(100), json!(100.0))]
        {
            assert!(same(&wanted, &reported), "{wanted} {reported}");
        }
        for (wanted, reported) in
            [(json!(8), json!(true)), (json!(0), json!("")), (json!("1G"), json!("1M")), (json!(0), json!(null))]
        {
            assert!(!same(&wanted, &reported), "{wanted} {reported}");
        }
    }
}
