//! The commands for adapters and for the machine.

use std::fs;

use anyhow::{Result, ensure};
use testbed::tool;

use super::grow;
use crate::bench::{Bench, cost, median, output, remark};

const DEAD_RUN: &str = "nntp-bench.run=dead";

pub fn measure(bench: &Bench) -> Result<()> {
    grow(bench, ("clients check, an adapter with {} more files", 5), |files| {
        drop(fs::remove_dir_all(bench.path("mine")));
        output(&mut bench.command("clients new mine"))?;
        let names = Vec::from_iter((0..files).map(|number| format!("{number}.conf")));
        for name in &names {
            fs::write(bench.path("mine").join(name), "connections = {{ server.connections }}\n".repeat(200))?;
        }
        let adapter = fs::read_to_string(bench.path("mine/adapter.toml"))?;
        let listed = format!("config_files = [{}", String::from_iter(names.iter().map(|name| format!("'{name}', "))));
        fs::write(bench.path("mine/adapter.toml"), adapter.replacen("config_files = [", &listed, 1))?;
        cost(&mut bench.command(&format!("clients check ./mine --binary mine={}", bench.program.display())))
    })?;
    grow(bench, ("clients compose, {} MiB", 32), |mib| {
        drop(fs::remove_dir_all(bench.path("fixture")));
        cost(&mut bench.command(&format!("clients compose reference --size {mib}MiB")))
    })?;
    grow(bench, ("clean, {} volumes left behind", 10), |volumes| {
        tool(&format!("for _ in $(seq {volumes}); do docker volume create --label {DEAD_RUN}; done"));
        let cleaning = cost(&mut bench.command("clean"))?;
        ensure!(tool(&format!("docker volume ls -q --filter label={DEAD_RUN}")).is_empty(), "it left some");
        Ok(cleaning)
    })?;
    with_no_size(bench)
}

fn with_no_size(bench: &Bench) -> Result<()> {
    let calls = [
        "clients check nzbget --runtime native",
        "clients list",
        "clients new made",
        "doctor",
        "scenarios",
        "profiles",
        "schema",
        "completions bash",
        "manual made",
    ];
    for call in calls.iter().filter(|call| call.contains(&bench.only)) {
        let turn = |_| {
            drop(fs::remove_dir_all(bench.path("made")));
            Ok(cost(&mut bench.command(call))?.seconds)
        };
        remark(call, format!("{:.3} s", median((0..super::rounds(bench)).map(turn).collect::<Result<Vec<_>>>()?)));
    }
    Ok(())
}
