//! The mock over real sockets.

mod client;
mod faults;
mod protocol;
mod provider;
