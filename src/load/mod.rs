//! One load engine, with an HTTP and an Elasticsearch generator on top.

mod days;
mod effort;
pub mod elastic;
mod engine;
pub mod http;
mod log;
mod part;
mod queue;
mod random;
mod record;
mod request;
mod sentry;
mod tally;
mod threshold;
mod wire;
mod worker;

pub use engine::Totals;
pub use log::{Level, Log};
pub use part::Part;
pub use sentry::Sentry;
pub use threshold::Threshold;
pub use wire::{Endpoint, Trust};

const USUAL_TIMEOUT: std::time::Duration = std::time::Duration::from_secs(30);
