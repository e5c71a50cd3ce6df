//! Measures nntp-bench itself, through its command line. docs/performance.md has the method.

mod abuse;
mod bench;
mod clients;
mod growth;
mod limits;
mod mock;
mod overhead;
mod scripted;
mod shaping;
mod soak;
mod stored;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, ValueEnum};

use bench::Bench;

#[derive(Parser)]
struct Arguments {
    /// What to measure [default: all]
    #[arg(value_enum)]
    parts: Vec<Part>,
    /// A running mock to compare with, on loopback; its NZB has the ids to ask for
    #[arg(long, value_name = "NAME=PORT,PID[,NZB]", value_parser = mock::Peer::parse)]
    peer: Vec<mock::Peer>,
    /// How often the sides take turns
    #[arg(long, default_value_t = 5)]
    rounds: usize,
    /// In the large parts, only the rows with this in their name
    #[arg(long, value_name = "TEXT")]
    only: Option<String>,
    /// The nntp-bench to measure [default: the one beside this program]
    #[arg(long)]
    program: Option<PathBuf>,
    /// Flags of `run` for the real clients, such as --binary NAME=PATH
    #[arg(last = true)]
    client_flags: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Part {
    Mock,
    Bridge,
    Tls,
    Memory,
    Abuse,
    Shaping,
    Clock,
    Resources,
    Clients,
    Polling,
    Overhead,
    Scale,
    Soak,
    NativeSoak,
    LargeRuns,
    LargeScenarios,
    LargeFixtures,
    LargeResults,
    LargeLoad,
    LargeSwarm,
    LargeUpkeep,
}

/// This program is also the scripted client, and the servers that stand for the limits.
fn main() -> Result<()> {
    let words: Vec<_> = std::env::args().skip(1).collect();
    match words.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["reference", config] => return scripted::client(config.as_ref()),
        ["hold"] => return scripted::hold(),
        ["limit", kind, address] => return limits::serve(kind == "rustls", address),
        _ => {}
    }
    let Arguments { parts, peer, rounds, only, program, client_flags } = Arguments::parse();
    let bench = &Bench::new(program, rounds, only.unwrap_or_default())?;
    for part in if parts.is_empty() { Part::value_variants() } else { &parts } {
        match part {
            Part::Mock => mock::on_loopback(bench, &peer),
            Part::Bridge => mock::across_the_bridge(bench),
            Part::Tls => mock::over_tls(bench),
            Part::Memory => mock::memory(bench),
            Part::Abuse => abuse::measure(bench),
            Part::Shaping => shaping::measure(bench),
            Part::Clock => scripted::clock(bench),
            Part::Resources => scripted::resources(bench),
            Part::Clients => clients::at_five_gib(bench, &client_flags),
            Part::Polling => clients::polling(bench, &client_flags),
            Part::Overhead => overhead::of_a_leg(bench),
            Part::Scale => overhead::at_scale(bench),
            Part::Soak => soak::soak(bench, "docker"),
            Part::NativeSoak => soak::soak(bench, "native"),
            Part::LargeRuns => growth::runs::measure(bench),
            Part::LargeScenarios => growth::scenarios::measure(bench),
            Part::LargeUpkeep => growth::upkeep::measure(bench),
            Part::LargeFixtures => growth::fixtures::measure(bench),
            Part::LargeResults => growth::results::measure(bench),
            Part::LargeLoad => growth::load::measure(bench),
            Part::LargeSwarm => growth::machines::measure(bench),
        }?;
    }
    Ok(())
}
