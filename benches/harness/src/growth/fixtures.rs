//! From starting `mock` until it listens, with an empty cache.

use std::process::Command;
use std::time::Instant;

use anyhow::{Context, Result};
use procfs::process::Process;

use super::grow;
use crate::bench::{Bench, Cost, Server, cost};

const USUAL_MIB: usize = 256;

pub fn measure(bench: &Bench) -> Result<()> {
    grow(bench, ("The disk alone, writing and syncing {} MiB", USUAL_MIB), |mib| {
        let file = format!("of={}/plain", bench.empty_cache()?.display());
        cost(Command::new("dd").args(["if=/dev/zero", &file, "bs=1M", &format!("count={mib}"), "conv=fdatasync"]))
    })?;
    for scenario in ["unpack-zip", "unpack-7z", "unpack-rar", "par2-basic"] {
        grow(bench, (&format!("Fixture of {scenario}, {{}} MiB"), USUAL_MIB), |mib| {
            until_listening(bench, scenario, mib)
        })?;
    }
    grow(bench, ("mock, with the NZB of {} GiB", 100), |gib| until_listening(bench, "raw", gib << 10))?;
    bench.empty_cache().map(drop)
}

fn until_listening(bench: &Bench, scenario: &str, mib: usize) -> Result<Cost> {
    let cache = bench.empty_cache()?;
    let call = format!("mock --listen 127.0.0.1:0 --scenarios {scenario} --size {mib}MiB --nzb-dir cache/nzbs");
    let started = Instant::now();
    let server = Server::start(bench.command(&call).env("XDG_CACHE_HOME", cache))?;
    let seconds = started.elapsed().as_secs_f64();
    let kib = Process::new(server.child.id() as i32)?.status()?.vmhwm.context("it has ended")?;
    Ok(Cost { seconds, mib: kib as f64 / 1024.0, on_clock_s: None })
}
