//! The nntp-bench program. Its interface is the command line and the artifact; the modules are
//! public only for the project's own tests and benchmarks. docs/architecture.md is the map.

mod analysis;
pub mod artifact;
mod cache;
mod cli;
mod client;
mod command;
mod fixture;
mod input;
mod leg;
mod load;
mod pinned;
mod plan;
pub mod probe;
mod profiler;
mod progress;
pub mod reference;
mod release;
mod report;
mod run;
mod runtime;
mod scenario;
mod sidecar;
mod template;

pub use command::main;
