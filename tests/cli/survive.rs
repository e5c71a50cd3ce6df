//! A controller, a sidecar or a client that is killed, a disk that fills, and a client that is hostile.

use std::fs;

use nntp_bench::artifact::{self, Status};
use rustix::process::{Pid, Signal, kill_process};
use testbed::tool;

use crate::bench::{Bench, Running, SMALL};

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

#[test]
fn output_that_nobody_may_read_fails_and_is_removed() {
    let bench = Bench::native().without_root();
    tool(&format!("cp {} {}", crate::bench::misbehaving_client(), bench.path("client").display()));
    let flags = format!(
        "{} --binary locked=./client --rounds 2",
        bench.misbehaving("locked").split(" --binary").next().unwrap()
    );
    bench.call(&format!("{SMALL} {flags}")).exits(1).says("let nobody read");
    assert_eq!((bench.statuses(), bench.leftovers()), (vec![Status::Failed; 2], vec![]));
}

#[test]
fn a_huge_reply_ends_only_its_leg() {
    let bench = Bench::native();
    bench.call(&format!("{SMALL} {} --timeout 3s", bench.misbehaving("wordy"))).exits(1).says("longer than the limit");
    assert!(bench.statuses() == [Status::Timeout] && fs::metadata(bench.artifact_path()).unwrap().len() < 1 << 20);
}

/// A small disk of its own, at this name in the bench.
struct Disk(String);

impl Disk {
    fn mount(bench: &Bench, name: &str) -> Self {
        let folder = bench.path(name).display().to_string();
        tool(&format!("mkdir {folder} && mount -t tmpfs -o size=320m none {folder}"));
        Self(folder)
    }

    /// Once the second leg is under way.
    fn fill_during(&self, run: &mut Running) {
        run.await_line("[2/3]");
        run.await_line("submit");
        run.signal(Signal::STOP);
        tool(&format!("! cat /dev/zero >{}/filler", self.0));
        run.signal(Signal::CONT);
    }
}

impl Drop for Disk {
    fn drop(&mut self) {
        tool(&format!("umount --lazy {}", self.0));
    }
}

#[test]
#[ignore = "needs root and Docker"]
fn a_full_download_disk_is_not_blamed_on_the_client() {
    for (bench, client) in [(Bench::native(), "reference"), (Bench::docker(), "nzbget")] {
        let disk = Disk::mount(&bench, "work");
        bench.write("slow.toml", SLOW.replace("50%", "3%"));
        let flags = format!("--clients {client} --scenarios raw,./slow.toml,queue --work-dir work --timeout 12s");
        let mut run = bench.start(&format!("{SMALL} {flags}"));
        disk.fill_during(&mut run);
        run.finish().exits(1).says("the disk filled up");
        assert_eq!((bench.statuses(), bench.leftovers()), (vec![Status::Passed, Status::Error, Status::Error], vec![]));
    }
}

#[test]
#[ignore = "needs root"]
fn a_full_results_disk_loses_no_leg() {
    let bench = Bench::native();
    let disk = Disk::mount(&bench, "results");
    bench.write("slow.toml", SLOW);
    let mut run = bench.start(&format!("{SMALL} --clients reference --scenarios raw,./slow.toml,queue"));
    disk.fill_during(&mut run);
    let text = run.finish().exits(1).says("No space left").text;
    assert_eq!(bench.statuses(), [Status::Passed, Status::Interrupted, Status::Interrupted]);

    let rescued = text.split("so far are in ").nth(1).unwrap().split(';').next().unwrap();
    bench.call(&format!("run --resume {rescued}")).exits(0).says("[3/3]");
    assert!(artifact::read(rescued.as_ref()).unwrap().legs.iter().all(|leg| leg.status == Status::Passed));
}
