//! The engines and servers that the tests and the benchmarks run against. What cannot be set up is a panic.

pub mod engines;
pub mod servers;
pub mod stub;

use std::process::Command;

/// Runs a shell command that must succeed, and returns its output.
#[track_caller]
pub fn tool(command: &str) -> String {
    let output = Command::new("sh").args(["-c", command]).output().unwrap();
    assert!(
        output.status.success(),
        "{command}: {}",
        String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
    );
    String::from_utf8_lossy(&output.stdout).trim().to_owned()
}

#[track_caller]
pub fn eventually(what: &str, mut holds: impl FnMut() -> bool) {
    for _ in 0..600 {
        if holds() {
            return;
        }
        std::thread::sleep(std::time::Duration::from_millis(100));
    }
    panic!("never: {what}");
}
