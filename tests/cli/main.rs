//! The program, as users call it. Tests marked `ignore` need what their note says, and run under
//! `./test.sh --full`, where they fail without it.

mod adapters;
mod bench;
mod compose;
mod docker;
mod elastic;
mod fixtures;
mod flags;
mod http;
mod lifecycle;
mod matrix;
mod misbehaviour;
mod mock;
mod native;
mod registry;
mod report;
mod scenarios;
mod search;
mod servers;
