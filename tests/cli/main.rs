//! The program, as users call it. Tests marked `ignore` need what their note says, and run under
//! `./test.sh --full`, where they fail without it.

mod adapters;
mod audit;
mod bench;
mod compose;
mod docker;
mod elastic;
mod fixtures;
mod flags;
mod gate;
mod http;
mod install;
mod lifecycle;
mod matrix;
mod misbehaviour;
mod mock;
mod native;
mod precision;
mod providers;
mod registry;
mod remote;
mod replay;
mod report;
mod scenarios;
mod search;
mod survive;
mod swarm;
mod watch;
