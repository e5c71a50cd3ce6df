//! The protocol's state for one connection: what each command is answered with. No socket here.

use crate::catalog::{Catalog, Place};
use crate::command::{Command, Section, Selector};
use crate::post::GROUP;

pub const USER: &str = "bench";
pub const PASSWORD: &str = "bench";
pub const GREETING: &str = "201 nntp-bench mock ready, no posting";

const HELP: &str = "100 Commands\r\nARTICLE, BODY, HEAD, STAT [message-id|number]\r\n\
    AUTHINFO USER name, AUTHINFO PASS password\r\nGROUP newsgroup\r\n\
    CAPABILITIES, DATE, HELP, MODE READER, QUIT\r\n.";

/// Text stands without its final CRLF.
pub enum Reply {
    Text(String),
    /// An article was asked for and not given. With its place, if it is one that was lost.
    Refusal(String, Option<Place>),
    Article {
        section: Section,
        number: u64,
        place: Place,
    },
    LoggedIn(&'static str),
    Farewell(&'static str),
}

pub struct Session<'a> {
    password: &'a str,
    login: Login,
    /// Set once the group is selected.
    current_article: Option<u64>,
}

#[derive(Default, PartialEq)]
enum Login {
    #[default]
    Anonymous,
    Named(String),
    Accepted,
}

pub fn no_such_article(id: impl std::fmt::Display) -> String {
    // Some clients ask again unless the refusal names the id.
    format!("430 <{id}> No such article")
}

impl<'a> Session<'a> {
    pub fn new(password: &'a str) -> Self {
        Self { password, login: Login::Anonymous, current_article: None }
    }

    pub fn log_out(&mut self) {
        self.login = Login::Anonymous;
    }

    pub fn respond(&mut self, catalog: &Catalog, command: Command) -> Reply {
        let logged_in = self.login == Login::Accepted;
        Reply::Text(match command {
            Command::Fetch(..) | Command::Group(_) if !logged_in => "480 Log in first".into(),
            Command::Fetch(section, selector) => {
                return match self.select(catalog, selector) {
                    Ok((number, place)) => Reply::Article { section, number, place },
                    Err((text, lost)) => {
                        Reply::Refusal(text, lost.filter(|_| matches!(section, Section::Whole | Section::Body)))
                    }
                };
            }
            Command::Quit => return Reply::Farewell("205 Goodbye"),
            Command::User(_) | Command::Pass(_) if logged_in => "502 Already logged in".into(),
            Command::User(name) => {
                self.login = Login::Named(name);
                "381 Password required".into()
            }
            Command::Pass(password) => return self.log_in(&password),
            Command::Group(name) if name == GROUP => {
                self.current_article = Some(1);
                format!("211 {0} 1 {0} {GROUP}", catalog.articles())
            }
            Command::Group(_) => "411 No such newsgroup".into(),
            Command::Capabilities => {
                let authinfo = if logged_in { "" } else { "AUTHINFO USER\r\n" };
                format!("101 Capabilities\r\nVERSION 2\r\nREADER\r\n{authinfo}.")
            }
            Command::ModeReader => GREETING.into(),
            Command::Date => jiff::Timestamp::now().strftime("111 %Y%m%d%H%M%S").to_string(),
            Command::Help => HELP.into(),
            Command::Unknown => "500 Unknown command".into(),
            Command::Malformed => "501 Syntax error".into(),
        })
    }

    fn log_in(&mut self, password: &str) -> Reply {
        match std::mem::take(&mut self.login) {
            Login::Named(name) if name == USER && password == self.password => {
                self.login = Login::Accepted;
                Reply::LoggedIn("281 Logged in")
            }
            Login::Named(_) => Reply::Text("481 Wrong user name or password".into()),
            _ => Reply::Text("482 Send AUTHINFO USER first".into()),
        }
    }

    fn select(&mut self, catalog: &Catalog, selector: Selector) -> Result<(u64, Place), (String, Option<Place>)> {
        let (number, refusal) = match (selector, self.current_article) {
            (Selector::Id(id), _) => {
                let listed = catalog.by_id(&id);
                let present = listed.and_then(|place| catalog.if_present(place));
                return present.map(|place| (0, place)).ok_or_else(|| (no_such_article(id), listed));
            }
            (_, None) => return Err(("412 No newsgroup selected".into(), None)),
            (Selector::Number(number), _) => (number, "423 No article with that number"),
            (Selector::Current, Some(number)) => (number, "420 No current article"),
        };
        let place = catalog.by_number(number).ok_or_else(|| (refusal.into(), None))?;
        self.current_article = Some(number);
        Ok((number, place))
    }
}
