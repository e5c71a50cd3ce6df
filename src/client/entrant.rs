//! A client as it was entered in a run: an adapter, a label, and the user's choices for it.

use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result, bail, ensure};
use indexmap::IndexMap;
use serde_json::Value as Json;

use super::{Adapter, ROLES};
use crate::artifact::{Client, Source, client_id};
use crate::input;
use crate::template::text_of;

#[derive(Clone, Debug)]
pub struct Entrant {
    pub adapter: Rc<Adapter>,
    pub label: Option<String>,
    pub choice: Option<Choice>,
    /// By settings group and key.
    pub overrides: IndexMap<(String, String), Json>,
    /// The user asked for this client, so its absence is a failure.
    pub named: bool,
    pub former: Option<Former>,
}

/// What a client ran from in the run that this one repeats or continues.
#[derive(Clone, Debug)]
pub struct Former {
    /// Or why it was unavailable.
    pub source: Result<Source, String>,
    pub may_differ: bool,
}

/// An explicit choice never falls back to anything else.
#[derive(Clone, Debug)]
pub enum Choice {
    Image(String),
    Binary(PathBuf),
}

/// The flags that say something about one client. Each value is `TARGET=VALUE`.
#[derive(Clone, Debug, Default, clap::Args)]
pub struct Choices {
    /// Run a client from this image; also NAME_IMAGE in the environment
    #[arg(long = "image", value_name = "NAME=REF")]
    pub images: Vec<String>,
    /// Run a client from this local executable
    #[arg(long = "binary", value_name = "NAME=PATH")]
    pub binaries: Vec<String>,
    /// Change a client's setting; the report shows it as a deviation
    #[arg(long = "set", value_name = "NAME.KEY=VALUE")]
    settings: Vec<String>,
}

impl Entrant {
    /// `names` are `NAME`, `NAME@LABEL` or folders; none means the default set.
    pub fn enter(names: &[String], choices: &Choices) -> Result<Vec<Self>> {
        let named = !names.is_empty();
        let mut entrants: Vec<Self> = Vec::new();
        for name in if named { names } else { &ROLES.default } {
            let entrant = Self::parse(name.trim(), named)?;
            let id = entrant.id();
            if entrants.iter().any(|other| other.id() == id) {
                bail!("{id} is entered twice; tell the two apart with labels, as in NAME@a,NAME@b");
            }
            entrants.push(entrant);
        }
        choices.apply(&mut entrants)?;
        Ok(entrants)
    }

    pub fn parse(text: &str, named: bool) -> Result<Self> {
        let (name, label) = match text.rsplit_once('@') {
            Some((name, label)) if !label.contains('/') => (name, Some(label)),
            _ => (text, None),
        };
        label.map(|label| input::check_name("label", label)).transpose()?;
        let adapter = Rc::new(Adapter::find(name)?);
        let choice = std::env::var(adapter.image_variable()).ok().filter(|image| !image.is_empty()).map(Choice::Image);
        let named = named || choice.is_some();
        Ok(Self { adapter, label: label.map(str::to_owned), choice, overrides: IndexMap::new(), named, former: None })
    }

    /// As a stored run had it.
    pub fn again(client: &Client, adapter: Rc<Adapter>, may_differ: bool) -> Result<Self> {
        client.label.iter().try_for_each(|label| input::check_name("label", label))?;
        let source = client.unavailable.clone().map_or_else(|| Ok(client.source.clone()), Err);
        let (label, named) = (client.label.clone(), source.is_ok());
        Ok(Self {
            adapter,
            label,
            choice: None,
            overrides: IndexMap::new(),
            named,
            former: Some(Former { source, may_differ }),
        })
    }

    pub fn id(&self) -> String {
        client_id(&self.adapter.name, self.label.as_deref())
    }

    pub fn deviations(&self) -> IndexMap<String, String> {
        let name = |place @ (group, key): &(String, String)| match self.place_of(key).as_ref() == Some(place) {
            true => key.clone(),
            false => format!("{group}.{key}"),
        };
        self.overrides.iter().map(|(place, value)| (name(place), text_of(value))).collect()
    }

    /// How closely `target` names this entrant: 1 for all of its client's entries, 2 for this one.
    fn closeness(&self, target: &str) -> u8 {
        let is = |name: &str| name.eq_ignore_ascii_case(target);
        match self.label.as_deref() {
            Some(label) if is(label) || is(&self.id()) => 2,
            _ => u8::from(is(&self.adapter.name)),
        }
    }

    /// A key that the adapter lists keeps its group. Any other goes to `GROUP.KEY`, or the first.
    fn place_of(&self, key: &str) -> Option<(String, String)> {
        let groups = &self.adapter.spec.settings;
        let (only, key) = match key.split_once('.') {
            Some((group, key)) if groups.contains_key(group) => (Some(group), key),
            _ => (None, key),
        };
        let candidates = || groups.iter().filter(|(name, _)| only.is_none_or(|only| only == *name));
        let listed = candidates().find_map(|(name, group)| {
            let known = group.values.keys().chain(&group.record).find(|known| known.eq_ignore_ascii_case(key))?;
            Some((name.clone(), known.clone()))
        });
        let unlisted = || candidates().next().map(|(name, _)| (name.clone(), key.to_owned()));
        listed.or_else(unlisted)
    }

    pub fn set(&mut self, key: &str, text: &str) {
        let scalar = serde_json::from_str(text).ok().filter(|value: &Json| value.is_number() || value.is_boolean());
        self.overrides.extend(self.place_of(key).map(|place| (place, scalar.unwrap_or_else(|| text.into()))));
    }
}

impl Choices {
    pub fn apply(&self, entrants: &mut [Entrant]) -> Result<()> {
        let ids: Vec<String> = entrants.iter().map(Entrant::id).collect();
        let unknown = |flag: &str, target: &str| {
            let ids: Vec<&str> = ids.iter().map(String::as_str).collect();
            input::unknown_name("client", target, &ids)
                .context(format!("{flag} names a client that is not in this run"))
        };

        let mut chosen = Vec::new();
        for (flag, values) in [("--image", &self.images), ("--binary", &self.binaries)] {
            for text in values {
                let (target, value) = split(flag, text)?;
                let choice = if flag == "--image" {
                    Choice::Image(value.to_owned())
                } else {
                    Choice::Binary(executable(value)?)
                };
                ensure!(!value.is_empty(), "{flag} {text} has nothing after the =");
                ensure!(entrants.iter().any(|entrant| entrant.closeness(target) > 0), unknown(flag, target));
                chosen.push((target, choice));
            }
        }
        for entrant in entrants.iter_mut() {
            let closest = chosen.iter().map(|(target, _)| entrant.closeness(target)).max().unwrap_or(0).max(1);
            let applying: Vec<_> = chosen.iter().filter(|(target, _)| entrant.closeness(target) == closest).collect();
            match applying[..] {
                [] => {}
                [(_, choice)] => (entrant.choice, entrant.named) = (Some(choice.clone()), true),
                _ => bail!(
                    "{} has more than one --image or --binary; give it one, or enter it twice with labels",
                    entrant.id()
                ),
            }
        }

        let mut settings = Vec::new();
        for text in &self.settings {
            let (path, value) = split("--set", text)?;
            ensure!(!text.contains(char::is_control), "--set {text:?} must be one line");
            // Labels and keys may both have dots, so the longest known target wins.
            let mut cuts = path.rmatch_indices('.').map(|(dot, _)| (&path[..dot], &path[dot + 1..]));
            let cut = cuts
                .find(|(target, key)| !key.is_empty() && entrants.iter().any(|entrant| entrant.closeness(target) > 0));
            ensure!(path.contains('.'), "--set {text} needs a client's name before the key, as in NAME.KEY=VALUE");
            let (target, key) = cut.ok_or_else(|| unknown("--set", path.split('.').next().unwrap_or(path)))?;
            settings.push((target, key, value));
        }
        for entrant in entrants {
            settings.sort_by_key(|(target, ..)| entrant.closeness(target));
            for (target, key, value) in &settings {
                if entrant.closeness(target) > 0 {
                    entrant.set(key, value);
                }
            }
        }
        Ok(())
    }
}

fn split<'a>(flag: &str, text: &'a str) -> Result<(&'a str, &'a str)> {
    let (target, value) =
        text.split_once('=').with_context(|| format!("{flag} {text} has no =; see --help for its form"))?;
    Ok((target.trim(), value.trim()))
}

/// Shells leave a `~` after `NAME=` alone in some cases, so it is expanded here.
fn executable(text: &str) -> Result<PathBuf> {
    let in_home = text.strip_prefix("~/").and_then(|rest| Some(dirs::home_dir()?.join(rest)));
    let path = std::path::absolute(in_home.unwrap_or_else(|| text.into()))?;
    which::which(&path).ok().with_context(|| format!("--binary: {text} is not an executable file"))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn enter(names: &str, images: &[&str], settings: &[&str]) -> Result<Vec<Entrant>> {
        let owned = |texts: &[&str]| texts.iter().map(|&text| text.to_owned()).collect::<Vec<_>>();
        let choices = Choices { images: owned(images), binaries: vec![], settings: owned(settings) };
        Entrant::enter(&owned(&names.split(',').collect::<Vec<_>>()), &choices)
    }

    #[test]
    fn a_label_outranks_its_clients_name_in_any_order() {
        let settings = ["nzbget@v1.2.articlecache=5", "nzbget.ArticleCache=7", "b.Server1.Retention=9"];
        let entrants = enter("nzbget@v1.2,NZBGet@b", &["b=two", "nzbget=one"], &settings).unwrap();
        assert!(matches!(&entrants[0].choice, Some(Choice::Image(image)) if image == "one"));
        assert!(matches!(&entrants[1].choice, Some(Choice::Image(image)) if image == "two"));
        assert_eq!(format!("{:?}", entrants[0].deviations()), r#"{"ArticleCache": "5"}"#);
        assert_eq!(format!("{:?}", entrants[1].deviations()), r#"{"ArticleCache": "7", "Server1.Retention": "9"}"#);
    }

    #[test]
    fn wrong_entries_name_the_cause() {
        for (names, images, settings, cause) in [
            ("nzbgte", &[][..], &[][..], "did you mean `nzbget`"),
            ("nzbget,nzbget", &[], &[], "entered twice"),
            ("nzbget@a b", &[], &[], "cannot be a label"),
            ("nzbget", &["sabnzbd=x"], &[], "not in this run"),
            ("nzbget", &["nzbget=x", "nzbget=y"], &[], "more than one"),
            ("nzbget", &["x"], &[], "has no ="),
            ("nzbget", &[], &["ArticleCache=1"], "NAME.KEY=VALUE"),
            ("nzbget", &[], &["nzbget.A=1\nB=2"], "one line"),
        ] {
            let error = format!("{:#}", enter(names, images, settings).unwrap_err());
            assert!(error.contains(cause), "{error}");
        }
    }
}
