//! Why a leg did not pass.

use crate::artifact::Status;

#[derive(Debug)]
pub struct Fault {
    pub status: Status,
    pub reason: String,
}

impl Fault {
    pub fn failed(reason: impl Into<String>) -> Self {
        Self { status: Status::Failed, reason: reason.into() }
    }

    pub fn timeout(reason: impl Into<String>) -> Self {
        Self { status: Status::Timeout, reason: reason.into() }
    }

    pub fn error(reason: impl Into<String>) -> Self {
        Self { status: Status::Error, reason: reason.into() }
    }

    pub fn interrupted() -> Self {
        Self { status: Status::Interrupted, reason: "the run was interrupted during this leg".to_owned() }
    }
}

/// Whatever is not blamed on the client in so many words is the harness's fault.
impl From<anyhow::Error> for Fault {
    fn from(error: anyhow::Error) -> Self {
        Self::error(format!("{error:#}"))
    }
}
