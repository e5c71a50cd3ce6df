//! A controller, a sidecar or a client that is killed, and a client that is hostile.

use std::fs;

use nntp_bench::artifact::Status;
use rustix::process::{Pid, Signal, kill_process};

use crate::bench::{Bench, SMALL};

const SLOW: &str = "format_version = 1\nrate = '50%'\nfiles = [{ name = 'a', size = '100%' }]";

#[test]
fn a_controller_killed_in_any_phase_keeps_its_finished_legs() {
    let bench = Bench::native();
    bench.write("slow.toml", SLOW);
    for phase in [
        "prepare_state",
        "compose_up",
        "install_config",
        "wait_ready",
        "configure_server",
        "submit",
        "download",
        "validate_output",
        "teardown",
    ] {
        let mut run = bench.start(&format!("{SMALL} --clients reference --scenarios raw,./slow.toml,queue"));
        run.await_line("[2/3]");
        run.await_line(phase);
        run.signal(Signal::KILL);
        drop(run);
        let statuses = bench.statuses();
        assert_eq!((statuses[0], statuses[2]), (Status::Passed, Status::Interrupted), "{phase}");
        assert!(matches!(statuses[1], Status::Passed | Status::Interrupted), "{phase}");
    }
    bench.call(&format!("{SMALL} --clients reference")).exits(0);
    assert_eq!(bench.leftovers(), [""; 0]);
}

#[test]
fn only_its_own_death_is_blamed_on_a_client() {
    let bench = Bench::native();
    bench.write("slow.toml", SLOW);
    for child in 0..3 {
        let mut run = bench.start(&format!("{SMALL} --clients reference --scenarios ./slow.toml,raw"));
        run.await_line("submit");
        let children = fs::read_to_string(format!("/proc/{0}/task/{0}/children", run.child.id())).unwrap();
        let pid = children.split_whitespace().nth(child).unwrap();
        let is_a_sidecar = fs::read_to_string(format!("/proc/{pid}/cmdline")).unwrap().contains("sidecar");
        kill_process(Pid::from_raw(pid.parse().unwrap()).unwrap(), Signal::KILL).unwrap();
        run.finish().exits(1);
        let blame = if is_a_sidecar { Status::Error } else { Status::Failed };
        assert_eq!((bench.statuses(), bench.leftovers()), (vec![blame, Status::Passed], vec![]), "{child}");
    }
}

#[test]
fn links_pipes_and_holes_do_not_pass_for_the_output() {
    let bench = Bench::native();
    bench.call(&format!("{SMALL} {}", bench.misbehaving("odd-files"))).exits(1).says("wrong SHA-256");
    assert_eq!((bench.statuses(), bench.leftovers()), (vec![Status::Failed], vec![]));
}

#[test]
fn a_log_without_end_or_line_breaks_is_cut() {
    let bench = Bench::native();
    bench.call(&format!("{SMALL} {}", bench.misbehaving("babbler"))).exits(0);
    assert!(fs::metadata(bench.artifact_path()).unwrap().len() < 1 << 20);
}
