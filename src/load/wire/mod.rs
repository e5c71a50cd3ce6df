//! HTTP/1.1 with keep-alive, at close to the cost of the system calls. Nothing is ever retried.

mod connection;
mod endpoint;
mod reply;

pub use connection::Connection;
pub use endpoint::{Endpoint, Message, Trust};

/// Why a request got no whole reply.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, strum::Display, serde::Serialize, serde::Deserialize)]
#[strum(serialize_all = "snake_case")]
pub enum Cause {
    Refused,
    Unreachable,
    Reset,
    /// In good order, but before the reply's end.
    Closed,
    Timeout,
    Tls,
    Malformed,
    /// The generator ran out of file descriptors or ports.
    LocalLimit,
    /// The request could not be made from its template.
    Template,
    /// An operation that only generates could not write its file.
    Output,
    /// It was still in flight when the run ended.
    Unfinished,
}

#[derive(Clone, Debug)]
pub struct Failure {
    pub cause: Cause,
    pub detail: Option<String>,
}

impl From<Cause> for Failure {
    fn from(cause: Cause) -> Self {
        Self { cause, detail: None }
    }
}

impl Failure {
    pub fn because(cause: Cause, detail: impl std::fmt::Display) -> Self {
        Self { cause, detail: Some(format!("{detail:#}")) }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(out, "{}", self.cause)?;
        self.detail.iter().try_for_each(|detail| write!(out, ": {detail}"))
    }
}

impl std::error::Error for Failure {}
