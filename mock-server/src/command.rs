//! One line from a client, parsed (RFC 3977 and RFC 4643).

#[derive(Debug, PartialEq)]
pub enum Command {
    User(String),
    Pass(String),
    Capabilities,
    ModeReader,
    Date,
    Group(String),
    Fetch(Section, Selector),
    Help,
    Quit,
    Unknown,
    /// A known command with wrong arguments, or a line that is too long.
    Malformed,
}

/// What ARTICLE, HEAD, BODY and STAT ask for.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Section {
    Whole,
    Head,
    Body,
    Nothing,
}

#[derive(Debug, PartialEq)]
pub enum Selector {
    /// Without its angle brackets.
    Id(String),
    Number(u64),
    Current,
}

impl Command {
    pub fn parse(line: &str) -> Self {
        let (keyword, rest) = first_word(line);
        let bare = |command| rest.is_empty().then_some(command);
        let fetch = |section| Selector::parse(rest).map(|selector| Self::Fetch(section, selector));
        match keyword.to_ascii_uppercase().as_str() {
            "BODY" => fetch(Section::Body),
            "ARTICLE" => fetch(Section::Whole),
            "HEAD" => fetch(Section::Head),
            "STAT" => fetch(Section::Nothing),
            "AUTHINFO" => Self::parse_authinfo(rest),
            "CAPABILITIES" => first_word(rest).1.is_empty().then_some(Self::Capabilities),
            "MODE" => rest.eq_ignore_ascii_case("READER").then_some(Self::ModeReader),
            "GROUP" => match first_word(rest) {
                (name, "") if !name.is_empty() => Some(Self::Group(name.to_owned())),
                _ => None,
            },
            "DATE" => bare(Self::Date),
            "HELP" => bare(Self::Help),
            "QUIT" => bare(Self::Quit),
            _ => Some(Self::Unknown),
        }
        .unwrap_or(Self::Malformed)
    }

    fn parse_authinfo(arguments: &str) -> Option<Self> {
        let (kind, value) = first_word(arguments);
        match kind.to_ascii_uppercase().as_str() {
            _ if value.is_empty() => None,
            "USER" => Some(Self::User(value.to_owned())),
            "PASS" => Some(Self::Pass(value.to_owned())),
            _ => None,
        }
    }
}

impl Selector {
    fn parse(text: &str) -> Option<Self> {
        if text.is_empty() {
            return Some(Self::Current);
        }
        if text.len() <= 16 && text.bytes().all(|byte| byte.is_ascii_digit()) {
            return text.parse().ok().map(Self::Number);
        }
        // Replies repeat the id, so it may hold nothing that could end or bend a line.
        let id = text.strip_prefix('<')?.strip_suffix('>')?;
        let legal = id.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'>');
        (legal && (1..=248).contains(&id.len())).then(|| Self::Id(id.to_owned()))
    }
}

fn first_word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii();
    let (word, rest) = text.split_once([' ', '\t']).unwrap_or((text, ""));
    (word, rest.trim_ascii_start())
}
