//! The mock and the probe each run as a sidecar: a copy of this program that answers requests on
//! its standard input and output. That channel exists with every engine and needs no network, and
//! when the controller dies it closes, which ends the sidecar.

mod link;
mod protocol;
mod relay;
mod serve;
mod stubs;

pub use link::Pipes;
pub use relay::{Relay, relay_directly};
pub use serve::serve;
pub use stubs::{MockSidecar, ProbeSidecar};
