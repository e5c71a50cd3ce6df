//! Interruption, death and a second run, under both runtimes.

use std::fs;

use nntp_bench::artifact::Status;
use rustix::process::Signal;
use testbed::eventually;

use crate::bench::{Bench, Running, SMALL};

/// Returns with the first leg passed, and the second in its download, which takes a minute.
fn start_slow_run(bench: &Bench, flags: &str) -> Running {
    bench.write("slow.toml", "format_version = 1\nrate = '1.5%'\nfiles = [{ name = 'a', size = '100%' }]");
    let mut run = bench.start(&format!("{SMALL} --clients reference --scenarios raw,./slow.toml,queue {flags}"));
    run.await_line("[2/3]");
    run.await_line("submit");
    run
}

fn interruption_keeps_what_was_done(bench: &Bench) {
    for signal in [Signal::INT, Signal::TERM] {
        let run = start_slow_run(bench, "");
        run.signal(signal);
        run.finish().exits(130).says("did not reach its end");
        assert_eq!(bench.statuses(), [Status::Passed, Status::Interrupted, Status::Interrupted]);
        assert!(bench.artifact_path().with_extension("html").exists());
        assert_eq!(bench.leftovers(), [""; 0]);
    }
}

fn a_live_run_is_spared_and_a_dead_one_cleared(bench: &Bench) {
    fs::create_dir(bench.path("work")).unwrap();
    bench.write("work/mine.txt", "");
    let in_work_dir = || fs::read_dir(bench.path("work")).unwrap().count();
    let run = start_slow_run(bench, "--work-dir work");
    let owner = format!("process {} on", run.child.id());
    bench.call(SMALL).exits(1).says("another run").says(&owner);
    bench.call("clean").exits(1).says(&owner);
    assert_eq!(in_work_dir(), 2);

    run.signal(Signal::KILL);
    drop(run);
    assert_eq!(bench.statuses(), [Status::Passed, Status::Interrupted, Status::Interrupted]);
    bench.call(&format!("{SMALL} --clients reference")).exits(0).says("leftovers of a run that was killed");
    assert_eq!((bench.leftovers(), in_work_dir()), (vec![], 1));
}

#[test]
fn native_interruption() {
    interruption_keeps_what_was_done(&Bench::native());
}

#[test]
fn native_second_run_and_death() {
    a_live_run_is_spared_and_a_dead_one_cleared(&Bench::native());
}

#[test]
fn no_process_outlives_a_killed_controller_and_clean_removes_the_rest() {
    let bench = Bench::native();
    let run = start_slow_run(&bench, "");
    let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", run.child.id())).unwrap();
    assert_eq!(children.split_whitespace().count(), 3);
    drop(run);
    let is_running = |pid: &str| fs::read(format!("/proc/{pid}/cmdline")).is_ok_and(|line| !line.is_empty());
    eventually("the children end", || !children.split_whitespace().any(is_running));

    assert_eq!(bench.leftovers().len(), 1);
    bench.call("clean").exits(0);
    assert_eq!(bench.leftovers(), [""; 0]);
    bench.call("clean --all").exits(0);
    assert!(!bench.path("cache/nntp-bench").exists());
}

#[test]
#[ignore = "needs Docker"]
fn docker_interruption() {
    interruption_keeps_what_was_done(&Bench::docker());
}

#[test]
#[ignore = "needs Docker"]
fn docker_second_run_and_death() {
    a_live_run_is_spared_and_a_dead_one_cleared(&Bench::docker());
}
