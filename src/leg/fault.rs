//! Why a leg did not pass.

use crate::artifact::Status;

#[derive(Debug)]
pub struct Fault {
    pub status: Status,
    pub reason: String,
    /// If the client has exited, that was our doing and explains nothing.
    pub after_our_kill: bool,
}

impl Fault {
    fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), after_our_kill: false }
    }

    pub fn failed(reason: impl Into<String>) -> Self {
        Self::new(Status::Failed, reason)
    }

    pub fn timeout(reason: impl Into<String>) -> Self {
        Self::new(Status::Timeout, reason)
    }

    pub fn error(reason: impl Into<String>) -> Self {
        Self::new(Status::Error, reason)
    }

    pub fn interrupted() -> Self {
        Self::new(Status::Interrupted, "the run was interrupted during this leg")
    }
}

/// Whatever is not blamed on the client in so many words is the harness's fault.
impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::error(format!("{error:#}"))
    }
}
