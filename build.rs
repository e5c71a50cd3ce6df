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
    // A source package unpacked inside some other repository must not take its revision.
    if !Path::new(".git").exists() {
        return;
    }
    if let Some(log) = git(&["rev-parse", "--git-path", "logs/HEAD"]) {
        println!("cargo::rerun-if-changed={log}");
    }
    let changes = git(&[&["status", "--porcelain", "--"][..], &INPUTS].concat());
    if let (Some(revision), Some(changes)) = (git(&["rev-parse", "HEAD"]), changes) {
        println!("cargo::rustc-env=GIT_REVISION={revision}");
        println!("cargo::rustc-env=GIT_MODIFIED={}", !changes.is_empty());
    }
}
