//! Keeps secrets and the user's home path out of what is stored.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

pub struct Redactor {
    home: Option<String>,
    /// Each with what stands in its place.
    secrets: Vec<(String, &'static str)>,
}

impl Default for Redactor {
    fn default() -> Self {
        let home = dirs::home_dir().map(|home| home.to_string_lossy().trim_end_matches('/').to_owned());
        Self { home: home.filter(|home| !home.is_empty()), secrets: Vec::new() }
    }
}

impl Redactor {
    pub fn hiding(mut self, secret: &str, stand_in: &'static str) -> Self {
        self.secrets.push((secret.to_owned(), stand_in));
        self
    }

    /// Rewrites every string in `record`, so that a field added later cannot be forgotten.
    pub fn scrub<T: Serialize + DeserializeOwned>(&self, record: &T) -> T {
        let mut value = serde_json::to_value(record).expect("records are plain data");
        self.scrub_value(&mut value);
        serde_json::from_value(value).expect("only text was changed")
    }

    fn scrub_value(&self, value: &mut Value) {
        match value {
            Value::String(text) => *text = self.scrub_text(text),
            Value::Array(items) => items.iter_mut().for_each(|item| self.scrub_value(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.scrub_value(field)),
            _ => {}
        }
    }

    fn scrub_text(&self, text: &str) -> String {
        let text = self.secrets.iter().fold(text.to_owned(), |text, (secret, stand_in)| text.replace(secret, stand_in));
        let Some(home) = &self.home else { return text };
        let (mut scrubbed, mut copied) = (String::new(), 0);
        for (start, _) in text.match_indices(home) {
            let end = start + home.len();
            let inside_a_name =
                text[end..].starts_with(char::is_alphanumeric) || text[..start].ends_with(char::is_alphanumeric);
            if !inside_a_name {
                scrubbed.extend([&text[copied..start], "~"]);
                copied = end;
            }
        }
        scrubbed + &text[copied..]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_key_and_the_home_path_go_and_lookalikes_stay() {
        let redactor = Redactor { home: Some("/root".into()), secrets: Vec::new() }.hiding("s3cret", "<api key>");
        let lines = vec![vec!["?apikey=s3cret&a".to_owned(), "a=/root/x '/root' /rootfs /srv/root".into()]];
        assert_eq!(redactor.scrub(&lines), [["?apikey=<api key>&a", "a=~/x '~' /rootfs /srv/root"]]);
    }
}
