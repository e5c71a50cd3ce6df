//! A client that misbehaves gives a retained leg with a reason, and never a time.

use nntp_bench::artifact::{FlagCode, FlagKind, Leg, Status};

use crate::bench::{Bench, SMALL};

fn run(bench: &Bench, fault: &str, flags: &str, code: i32) -> Leg {
    bench.call(&format!("{SMALL} {} {flags}", bench.misbehaving(fault))).exits(code);
    assert_eq!(bench.leftovers(), [""; 0]);
    bench.only_leg()
}

#[track_caller]
fn assert_rejected(bench: &Bench, fault: &str, flags: &str, status: Status, reason: &str) -> Leg {
    let leg = run(bench, fault, flags, 1);
    assert!(leg.status == status && leg.reason.as_ref().unwrap().contains(reason), "{} {:?}", leg.status, leg.reason);
    assert_eq!((leg.elapsed_s, leg.throughput_mib_s), (None, None));
    let cell = &bench.artifact().summary[0];
    assert_eq!((cell.passed, cell.attempted, cell.median_elapsed_s), (0, 1, None));
    leg
}

#[test]
fn false_success() {
    assert_rejected(
        &Bench::native(),
        "false-success",
        "",
        Status::Failed,
        "reported success, but there is no raw-1.bin",
    );
}

#[test]
fn one_flipped_byte() {
    assert_rejected(&Bench::native(), "flipped-byte", "", Status::Failed, "wrong SHA-256");
}

#[test]
fn a_short_file() {
    assert_rejected(&Bench::native(), "short-file", "", Status::Failed, "with 8388607");
}

#[test]
fn two_articles_swapped() {
    assert_rejected(&Bench::native(), "swapped-articles", "", Status::Failed, "wrong SHA-256");
}

#[test]
fn a_hang() {
    assert_rejected(&Bench::native(), "hang", "--timeout 2s", Status::Timeout, "it had fetched 0%");
}

#[test]
fn a_crash() {
    assert_rejected(&Bench::native(), "crash", "", Status::Failed, "exited with code 7");
}

#[test]
fn a_crash_at_boot_quotes_the_client() {
    assert_rejected(&Bench::native(), "no-boot", "", Status::Failed, "cannot open the database");
}

#[test]
fn an_admitted_failure_quotes_the_client() {
    let leg = assert_rejected(&Bench::native(), "gives-up", "", Status::Failed, "out of retries");
    assert!(leg.last_exchange.unwrap().request.starts_with("GET /jobs"));
}

#[test]
fn giving_up_without_trying_does_not_pass_a_job_that_has_to_fail() {
    assert_rejected(
        &Bench::native(),
        "gives-up",
        "--scenarios unrepairable",
        Status::Failed,
        "before it had met any missing article",
    );
}

#[test]
fn bytes_written_after_success_was_reported_do_not_count() {
    assert_rejected(&Bench::native(), "late-write", "", Status::Failed, "wrong SHA-256");
}

#[test]
fn the_clock_runs_on_until_the_files_are_there() {
    let leg = run(&Bench::native(), "late-move", "", 0);
    assert!(leg.elapsed_s.unwrap() > 3.0 && leg.jobs[0].completed_s < leg.elapsed_s);
    assert!(leg.flags.iter().any(|flag| flag.code == FlagCode::ReportedDoneEarly));
}

#[test]
fn a_wrong_connection_count_is_flagged() {
    for (fault, code) in [("greedy", FlagCode::MoreConnections), ("frugal", FlagCode::FewerConnections)] {
        let bench = Bench::native();
        bench.write("slow.toml", "format_version = 1\nrate = '50%'\nfiles = [{ name = 'a', size = '100%' }]");
        let leg = run(&bench, fault, "--connections 4 --scenarios ./slow.toml", 0);
        assert_eq!(
            leg.flags.iter().filter(|flag| flag.kind == FlagKind::Note).map(|flag| flag.code).collect::<Vec<_>>(),
            [code]
        );
    }
}

#[test]
fn the_run_goes_on_after_a_failed_leg() {
    let bench = Bench::native();
    bench.call(&format!("{SMALL} {} --clients ./crash,reference --rounds 2", bench.misbehaving("crash"))).exits(1);
    let counts: Vec<_> = bench.artifact().summary.iter().map(|cell| (cell.passed, cell.attempted)).collect();
    assert_eq!(counts, [(0, 2), (2, 2)]);
}

#[test]
#[ignore = "needs Docker"]
fn in_containers_too() {
    let bench = Bench::docker();
    assert_rejected(&bench, "flipped-byte", "", Status::Failed, "wrong SHA-256");
    assert_rejected(&bench, "hang", "--timeout 2s", Status::Timeout, "not done after 2s");
    assert_rejected(&bench, "crash", "", Status::Failed, "exited with code 7");
    assert_rejected(&bench, "no-boot", "", Status::Failed, "cannot open the database");
    run(&bench, "flusher", "", 0);
    // So quick an exit often comes before the engine has told the container's address.
    bench.call(&format!("{SMALL} --clients reference --binary reference=/bin/false --rounds 4")).exits(1);
    assert_eq!(bench.statuses(), [Status::Failed; 4]);
    assert_rejected(
        &bench,
        "memory-hog",
        "--memory-limit 64MiB",
        Status::Failed,
        "killed at its memory limit of 64 MiB",
    );
}

#[test]
#[ignore = "needs root"]
fn a_native_memory_limit_is_enforced() {
    assert_rejected(
        &Bench::native(),
        "memory-hog",
        "--memory-limit 64MiB",
        Status::Failed,
        "killed at its memory limit",
    );
}
