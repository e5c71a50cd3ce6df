//! Adapters: loads them, renders their config and speaks their APIs. Nothing here can reach the clock.

mod adapter;
mod api;
mod entrant;
mod format;
mod http;
#[cfg(test)]
mod sample_replies;
mod settings;
mod setup;
mod template;

pub use adapter::{Adapter, MAIN_FILE, ROLES};
pub use api::{Api, Ending, JobReport, Key, Submission};
pub use entrant::{Choice, Choices, Entrant, Former};
pub use format::{ProgramSpec, Releases};
pub use setup::{Offer, Places, Server, Setup, new_api_key};
