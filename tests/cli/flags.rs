//! A wrong call is refused before anything starts.

use std::fs;

use testbed::tool;

use crate::bench::{Bench, CHECKOUT, PROGRAM};

#[test]
fn wrong_calls_name_the_cause() {
    let bench = Bench::native();
    for (flags, cause) in [
        ("--sise 1GiB", "--size"),
        ("--size 1,5GiB", "a point for decimals"),
        ("--rounds 0", "--rounds"),
        ("--rounds 999999", "the limit is"),
        ("--rounds auto --scenarios elasticsearch", "give a number"),
        ("--clients sabnzdb", "did you mean `sabnzbd`"),
        ("--clients ,", "--clients is empty"),
        ("--scenarios raww", "did you mean `raw`"),
        ("--scenarios raw,raw", "two of --scenarios"),
        ("--scenarios ./none.toml", "cannot read ./none.toml"),
        ("--connection-limits 8,0", "from 1 to 1000"),
        ("--timeout soon", "such as"),
        ("--binary nzbget=./none", "not an executable"),
        ("--work-dir none", "make it first"),
        ("--size 100TiB", "smaller size"),
    ] {
        bench.call(&format!("run {flags}")).exits(2).says(cause);
    }
    assert_eq!(fs::read_dir(bench.path("")).unwrap().count(), 0);
}

#[test]
fn a_dry_run_prints_the_plan_and_touches_nothing() {
    let bench = Bench::native();
    bench
        .call("run --dry-run --connection-limits 8,20 --size 1.5gib")
        .exits(0)
        .says("48 legs")
        .says("6 GiB")
        .says("multiple of 4");
    assert_eq!(fs::read_dir(bench.path("")).unwrap().count(), 0);
}

#[test]
fn the_run_script_names_the_fix_for_a_missing_toolchain() {
    let bench = Bench::native();
    let bin = bench.path("bin").display().to_string();
    tool(&format!(
        "mkdir {bin} && for t in bash dirname readlink uname sed cut sort; do ln -s $(command -v $t) {bin}; done"
    ));
    let complaint = || tool(&format!("! HOME=/nonexistent PATH={bin} {CHECKOUT}/run.sh 2>&1"));
    let fake_rust = |version: &str| {
        tool(&format!(
            "printf '#!/bin/sh\\necho rustc {version}' >{bin}/rustc && chmod +x {bin}/rustc && ln -sf {PROGRAM} {bin}/cargo"
        ));
    };
    assert!(complaint().contains("cargo is missing"));
    fake_rust("1.63.0");
    assert!(complaint().contains("rustup update"));
    fake_rust("1.100.0");
    assert!(complaint().contains("build-essential"));
}
