//! One load engine, with an HTTP and an Elasticsearch generator on top.

mod effort;
pub mod elastic;
mod engine;
pub mod http;
mod part;
mod queue;
mod random;
mod record;
mod request;
mod tally;
mod threshold;
mod wire;
mod worker;

pub use engine::Totals;
pub use part::Part;
pub use threshold::Threshold;
pub use wire::{Endpoint, Trust};
