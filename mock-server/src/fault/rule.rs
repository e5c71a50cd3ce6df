//! A fault as it is written: where it strikes, when, and what it does.

use std::num::NonZeroU32;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Deserializer, Serialize};
use toml::Value;

use crate::values::{Delay, Share, ShareOr, Span, Speed};

const MAX_RULES: usize = 64;
const MAX_REPLY: usize = 200;

/// It strikes where all of its conditions hold.
#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub name: Option<String>,
    #[serde(default = "on_articles", deserialize_with = "one_or_more")]
    pub on: Vec<Event>,
    #[serde(default)]
    pub server: Role,
    /// A pattern for the names of posted files.
    pub files: Option<String>,
    /// Articles, or else connections, that the seed chooses.
    pub pick: Option<ShareOr<NonZeroU32>>,
    /// Of the requests for one article.
    pub attempt: Option<Span>,
    /// Of the connections that get as far as the event.
    pub connection: Option<Span>,
    /// Of the article requests on one connection.
    pub request: Option<Span>,
    /// A time after the first article request, or a share of the articles.
    pub from: Option<ShareOr<Delay>>,
    pub lasting: Option<Delay>,
    pub every: Option<Delay>,

    pub delay: Option<Delay>,
    pub speed: Option<Speed>,
    #[serde(rename = "do")]
    pub action: Option<Action>,
    pub reply: Option<String>,
    /// A place in the reply. A negative number of bytes counts from its end.
    pub at: Option<ShareOr<i64>>,
    pub pause: Option<Delay>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Event {
    /// Before any byte, and so before the TLS handshake.
    Connect,
    Greeting,
    Login,
    /// BODY or ARTICLE.
    Article,
    /// STAT or HEAD.
    Stat,
    /// A request for an article that was never posted.
    Refusal,
    Idle,
    Quit,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Role {
    #[default]
    Main,
    Backup,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Action {
    Reply,
    Missing,
    Drop,
    Stall,
    Skip,
    Garble,
    Corrupt,
    Truncate,
    WrongArticle,
    BadTerminator,
    WrongName,
}

fn on_articles() -> Vec<Event> {
    vec![Event::Article]
}

fn one_or_more<'de, D: Deserializer<'de>>(source: D) -> Result<Vec<Event>, D::Error> {
    let value = Value::deserialize(source)?;
    let list = if value.is_array() { value } else { Value::Array(vec![value]) };
    list.try_into().map_err(|error: toml::de::Error| serde::de::Error::custom(error.message()))
}

impl Action {
    fn suits(self, event: Event) -> bool {
        match self {
            Self::Drop | Self::Stall | Self::Garble => true,
            Self::Reply => event != Event::Connect,
            Self::Skip => !matches!(event, Event::Connect | Event::Idle),
            Self::Missing => matches!(event, Event::Article | Event::Stat),
            Self::Corrupt | Self::Truncate | Self::WrongArticle | Self::BadTerminator => event == Event::Article,
            Self::WrongName => event == Event::Connect,
        }
    }
}

impl Rule {
    pub fn check_all(rules: &[Self]) -> Result<()> {
        ensure!(rules.len() <= MAX_RULES, "it has more than the limit of {MAX_RULES} faults");
        rules.iter().zip(1..).try_for_each(|(rule, number)| rule.check().with_context(|| format!("fault {number}")))
    }

    fn check(&self) -> Result<()> {
        let does = |actions: &[Action]| self.action.is_some_and(|action| actions.contains(&action));
        ensure!(!self.on.is_empty(), "`on` is empty; name an event, or leave it out");
        ensure!(
            self.action.is_some() || self.delay.is_some() || self.speed.is_some(),
            "it does nothing; give it `do`, `delay` or `speed`"
        );
        for (action, event) in self.action.iter().flat_map(|action| self.on.iter().map(move |event| (action, event))) {
            ensure!(action.suits(*event), "`{action}` cannot happen on `{event}`; change `do` or `on`");
        }
        ensure!(does(&[Action::Reply]) == self.reply.is_some(), "`reply` and do = \"reply\" go together");
        let is_a_line = |reply: &String| reply.len() <= MAX_REPLY && !reply.contains(char::is_control);
        ensure!(self.reply.iter().all(is_a_line), "`reply` must be one line, of up to {MAX_REPLY} bytes");
        ensure!(
            self.at.is_none() || does(&[Action::Drop, Action::Stall, Action::Garble, Action::Truncate]),
            "`at` goes with drop, stall, garble or truncate"
        );
        ensure!(self.pause.is_none() || does(&[Action::Stall]), "`pause` goes with do = \"stall\"");
        ensure!(self.speed.is_none() || self.on == [Event::Article], "`speed` is for articles only; leave `on` out");

        let counts_articles = matches!(self.pick, Some(ShareOr::Exactly(_)));
        let needs_an_article = counts_articles || self.files.is_some() || self.attempt.is_some();
        ensure!(
            !needs_an_article || self.is_about_articles(),
            "`files`, `attempt` and a number in `pick` need on = \"article\" or \"stat\"; for connections, use `connection`"
        );
        let (lasting, every) = (self.lasting.map(|time| time.0), self.every.map(|time| time.0));
        ensure!(every.is_none() || (lasting.is_some() && lasting < every), "`every` needs a shorter `lasting`");
        ensure!(
            !self.on.contains(&Event::Idle)
                || (self.on.len() == 1 && self.action.is_some() && self.delay.is_some_and(|idle| !idle.0.is_zero())),
            "`idle` stands alone in `on`, and needs `do` and, as `delay`, the time without a command"
        );
        Ok(())
    }

    pub(super) fn is_about_articles(&self) -> bool {
        self.on.iter().all(|event| matches!(event, Event::Article | Event::Stat))
    }

    pub(super) fn has_window(&self) -> bool {
        self.from.is_some() || self.lasting.is_some()
    }

    /// The offset in a reply of this size at which the action takes place.
    pub(crate) fn offset(&self, size: u64) -> u64 {
        let usual = Share(if self.action == Some(Action::Truncate) { 0.5 } else { 0.0 });
        match self.at.unwrap_or(ShareOr::Share(usual)) {
            ShareOr::Share(Share(share)) => (size as f64 * share) as u64,
            ShareOr::Exactly(bytes @ 0..) => size.min(bytes as u64),
            ShareOr::Exactly(bytes) => size.saturating_add_signed(bytes),
        }
    }

    pub fn title(&self) -> String {
        let events: Vec<_> = self.on.iter().map(Event::to_string).collect();
        let action = self.action.map_or("slow".to_owned(), |action| action.to_string());
        self.name.clone().unwrap_or_else(|| format!("{action} on {}", events.join(" and ")))
    }
}
