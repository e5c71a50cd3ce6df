//! A whole run of a real client in each bundled profile and scenario, from an empty cache.

use anyhow::Result;

use super::{cost_of_legs, grow};
use crate::bench::{Bench, output};

const USUAL_MIB: usize = 256;
/// The other parts have these.
const ELSEWHERE: [&str; 4] = ["raw", "queue", "http", "elasticsearch"];
/// In Docker, so that the memory is the harness's own.
const RUN: &str = "--runtime docker --rounds 1";
const NZBGET: &str = "nzbget";
const SABNZBD: &str = "sabnzbd";
/// NZBGet lacks ZIP and nested archives, and Debian's has repaired the large `par2-high-loss` wrongly.
const FOR_SABNZBD: [&str; 5] = ["archive-7z", "archive-rar", "archive-zip", "unpack-zip", "par2-high-loss"];

pub fn measure(bench: &Bench) -> Result<()> {
    // Their images may have yet to be made.
    bench.run(&format!("{RUN} --clients {NZBGET},{SABNZBD} --scenarios raw --size 1MiB"), &[])?;
    let run = |flags: String, client: &str| {
        grow(bench, (&format!("run {flags}, {{}} MiB"), USUAL_MIB), |mib| {
            let mut command = bench.command(&format!("run {RUN} --clients {client} --size {mib}MiB {flags}"));
            cost_of_legs(bench, command.env("XDG_CACHE_HOME", bench.empty_cache()?), 0)
        })
    };
    for profile in ["nearby", "far", "limited"] {
        run(format!("--scenarios raw --profile {profile}"), NZBGET)?;
    }
    let table = output(&mut bench.command("scenarios"))?;
    let names = table.lines().skip(1).filter_map(|row| row.split_whitespace().next());
    names.filter(|name| !ELSEWHERE.contains(name)).try_for_each(|name| {
        run(format!("--scenarios {name}"), if FOR_SABNZBD.contains(&name) { SABNZBD } else { NZBGET })
    })
}
