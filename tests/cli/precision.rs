//! Calibration, pinning, and the doubts about a measurement. How precise it is, the benchmarks say.

use std::process::Command;

use nntp_bench::artifact::{FlagCode, Leg};
use testbed::tool;

use crate::bench::{Bench, SMALL};

fn doubt(leg: &Leg, code: FlagCode) -> Option<&str> {
    leg.doubts().find(|flag| flag.code == code).map(|flag| flag.message.as_str())
}

#[test]
fn every_run_is_calibrated_and_a_leg_of_mere_waiting_is_too_short() {
    let bench = Bench::native();
    bench
        .call(&format!("{SMALL} {} --size 1MiB", bench.misbehaving("late-move")))
        .exits(0)
        .says("Ceilings: the mock delivers")
        .says("of the ceilings");
    let (calibration, leg) = (bench.artifact().calibration.unwrap(), bench.only_leg());
    assert!([calibration.mock_rate, calibration.disk.buffered, calibration.disk.synced].iter().all(|&rate| rate > 1e5));
    assert!(doubt(&leg, FlagCode::TooShort).unwrap().contains("try --size"));
    assert!(
        leg.conditions
            .is_some_and(|seen| seen.harness_cpu_s > 0.0 && seen.foreign_cpu_s.is_some() && seen.mock_share.is_some())
    );
}

#[test]
fn a_busy_loop_on_the_host_is_flagged() {
    let bench = Bench::native();
    bench.write("slow.toml", "format_version = 1\nrate = '50%'\nfiles = [{ name = 'a', size = '100%' }]");
    let mut hog = Command::new("timeout").args(["120", "sh", "-c", "while :; do :; done"]).spawn().unwrap();
    let ended = bench.call(&format!("{SMALL} --clients reference --scenarios ./slow.toml"));
    tool(&format!("kill {}", hog.id()));
    hog.wait().unwrap();
    ended.exits(0).says("doubt: the host was disturbed");
    assert!(doubt(&bench.only_leg(), FlagCode::DisturbedHost).unwrap().contains("other programs used"));
    assert!(
        std::fs::read_to_string(bench.artifact_path().with_extension("html"))
            .unwrap()
            .contains("the host was disturbed")
    );
}

#[test]
#[ignore = "needs Docker"]
fn a_slowed_mock_is_flagged_and_a_capped_line_is_not() {
    let bench = Bench::docker();
    // The greeting waits, so that the quota is in place before any article goes.
    bench.write(
        "s.toml",
        "format_version = 1\nfiles = [{ name = 'a', size = '100%' }]\nfaults = [{ on = 'greeting', delay = '2s' }]",
    );
    let mut run = bench.start("run --clients reference --scenarios ./s.toml --size 256MiB --rounds 1");
    run.await_line("wait_ready");
    tool(
        "docker update --cpu-period 100000 --cpu-quota 1000 $(docker ps -q --filter label=nntp-bench.run --filter name=-mock)",
    );
    run.finish().exits(0).says("doubt: the mock may have been the limit");

    bench.write("line.toml", "format_version = 1\nbandwidth = '50 Mbit/s'");
    bench.call(&format!("{SMALL} --clients reference --profile ./line.toml")).exits(0);
    assert_eq!(doubt(&bench.only_leg(), FlagCode::MockBound), None);
}

#[test]
#[ignore = "needs the checkout on a disk"]
fn a_fixture_that_leaves_the_page_cache_is_flagged() {
    let (mut bench, cache) = (Bench::native(), tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap());
    let cache = cache.path().display().to_string();
    bench.set("XDG_CACHE_HOME", &cache).write(
        "s.toml",
        "format_version = 1\nfiles = [{ name = 'a', size = '100%' }]\npar2.redundancy = '1%'\nfaults = [{ on = 'greeting', delay = '4s' }]",
    );
    let mut run = bench.start(&format!("{SMALL} --clients reference --scenarios ./s.toml --size 48MiB"));
    run.await_line("submit");
    tool(&format!("dd if=$(find {cache} -name 'articles-*') iflag=nocache count=0"));
    run.finish().exits(0).says("of its articles from disk");
}

fn assert_pinned(bench: &Bench) {
    bench.call(&format!("{SMALL} {} --pin on", bench.misbehaving("cores"))).exits(0);
    let (pinning, log) = (bench.artifact().calibration.unwrap().pinning, bench.only_leg().client_log);
    let Some(pinning) = pinning else { return assert_eq!(std::thread::available_parallelism().unwrap().get(), 1) };
    let mask = log.iter().find_map(|line| line.strip_prefix("Cpus_allowed:")).unwrap().trim().replace(',', "");
    let digits = mask.chars().rev().map(|digit| digit.to_digit(16).unwrap());
    let cores = digits
        .enumerate()
        .flat_map(|(place, digit)| (0..4).filter(move |bit| digit >> bit & 1 == 1).map(move |bit| 4 * place + bit));
    let mut expected = pinning.client;
    expected.sort();
    assert!(cores.eq(expected.iter().copied()) && !expected.contains(&pinning.mock), "{mask} {expected:?}");
}

#[test]
fn a_native_client_keeps_to_its_cores() {
    assert_pinned(&Bench::native());
}

#[test]
#[ignore = "needs Docker"]
fn a_container_keeps_to_its_cores() {
    assert_pinned(&Bench::docker());
}
