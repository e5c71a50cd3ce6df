//! The mock over real sockets.

mod abuse;
mod client;
mod faults;
mod protocol;
mod provider;
