//! Misbehaviour on purpose. docs/profiles.md has a rule for each kind that real providers show.

mod damage;
mod rule;
mod schedule;

pub(crate) use damage::damage;
pub use rule::{Action, Event, Role, Rule};
pub(crate) use schedule::{Effect, Occasion, Schedule};
