//! Records the git revision, which every artifact names.

use std::path::Path;
use std::process::Command;

/// What the program is made from. The data folders are compiled in.
const INPUTS: [&str; 9] =
    ["src", "mock-server", "clients", "scenarios", "templates", "compose", "build.rs", "Cargo.toml", "Cargo.lock"];

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().to_owned())
}

fn main() {
    for input in INPUTS {
        println!("cargo::rerun-if-changed={input}");
    }
    let mut version = std::env::var("CARGO_PKG_VERSION").expect("cargo sets it");
    if let Some((revision, modified)) = revision() {
        println!("cargo::rustc-env=GIT_REVISION={revision}");
        println!("cargo::rustc-env=GIT_MODIFIED={modified}");
        version += &format!(" ({revision:.12}{})", if modified { ", modified" } else { "" });
    }
    println!("cargo::rustc-env=FULL_VERSION={version}");
}

/// With whether the inputs differ from it.
fn revision() -> Option<(String, bool)> {
    // A source package unpacked inside some other repository must not take its revision.
    Path::new(".git").exists().then_some(())?;
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"]).filter(|log| Path::new(log).exists()) {
        println!("cargo::rerun-if-changed={log}");
    }
    let changes = git(&[&["status", "--porcelain", "--"][..], &INPUTS].concat())?;
    Some((git(&["rev-parse", "HEAD"])?, !changes.is_empty()))
}
