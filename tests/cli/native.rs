//! Runs without Docker.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixListener;

use nntp_bench::artifact::{Edge, Origin, Status};

use crate::bench::{Bench, SMALL};

#[test]
fn with_no_docker_no_client_and_no_root_the_first_command_is_a_self_test() {
    let bench = Bench::native().without_root();
    bench
        .call("run --size 8MiB --rounds 1")
        .exits(0)
        .says("self-test: no client was measured")
        .says("apt install nzbget");
    let artifact = bench.artifact();
    assert!(artifact.self_test && artifact.finished_at.is_some());
    let count = |status| artifact.legs.iter().filter(|leg| leg.status == status).count();
    assert_eq!((count(Status::Passed), count(Status::Unavailable)), (2, 8));
    assert!(fs::read_to_string(bench.artifact_path().with_extension("html")).unwrap().contains("<h1>self-test"));
    assert_eq!(bench.leftovers(), [""; 0]);
}

#[test]
fn a_passed_leg_is_consistent_with_itself() {
    let bench = Bench::native();
    bench.call("run --size 8MiB --rounds 1 --scenarios queue --jobs 3 --clients reference").exits(0);
    let leg = bench.only_leg();
    let (elapsed, server) = (leg.elapsed_s.unwrap(), leg.server.unwrap());
    assert_eq!((leg.payload_bytes, leg.validation.unwrap().matched_files), (24 << 20, 3));
    assert!((leg.throughput_mib_s.unwrap() * elapsed - 24.0).abs() < 1e-6 && leg.elapsed_durable_s.unwrap() >= elapsed);
    let parts = server.timeline.first_request_s.unwrap() + server.transfer_s.unwrap() + server.tail_s.unwrap();
    assert!((parts - elapsed).abs() < 1e-6);
    assert_eq!((server.timeline.articles_sent, server.timeline.repeated_requests), (33, 0));
    assert!(leg.jobs.iter().all(|job| job.submitted_s < job.completed_s && job.completed_s.unwrap() <= elapsed));
    let resources = leg.resources.unwrap();
    assert!(resources.cpu_s.unwrap() > 0.0 && resources.peak_download_space_bytes.unwrap() >= 24 << 20);

    let started: Vec<_> =
        leg.trace.iter().filter(|event| event.event == Edge::Start).map(|event| event.name.to_string()).collect();
    let phases = "prepare_state compose_up install_config wait_ready configure_server benchmark_clock submit download validate_output teardown";
    assert_eq!((started.join(" "), leg.trace.len()), (phases.to_owned(), 19));
}

#[test]
fn labels_rotate_and_carry_their_own_settings() {
    let bench = Bench::native();
    let flags = "--clients reference@a,reference@b --set b.pipelining=5 --rounds 2 --warmup 1";
    bench.call(&format!("{SMALL} {flags}")).exits(0).says("Deviation: reference@b ran with pipelining=5");
    let artifact = bench.artifact();
    let order: String = artifact.legs.iter().map(|leg| leg.label.clone().unwrap()).collect();
    assert!(order == "abbaab" || order == "baabba", "{order}");
    let pipelining = |client: usize| artifact.clients[client].configs[0].read_back["download.pipelining"].as_str();
    assert_eq!((pipelining(0), pipelining(1)), ("2", "5"));
    assert!(artifact.summary.iter().all(|cell| cell.attempted == 2));
}

#[test]
fn neither_the_key_nor_the_home_path_is_stored() {
    let mut bench = Bench::native();
    let home = bench.path("").display().to_string();
    bench.set("HOME", &home);
    let mut run = bench.start(&format!("{SMALL} {}", bench.misbehaving("gives-up")));
    let key = run.await_line(", key ").trim().rsplit(' ').next().unwrap().to_owned();
    run.finish().exits(1);
    for ending in ["json", "html"] {
        let text = fs::read_to_string(bench.artifact_path().with_extension(ending)).unwrap().replace("&#x2f;", "/");
        assert!(key.len() == 32 && !text.contains(&key) && !text.contains(&home) && text.contains("~/cache"));
    }
}

#[test]
fn a_client_that_was_asked_for_and_is_absent_fails_the_run() {
    let bench = Bench::native();
    bench.call(&format!("{SMALL} --clients reference,nzbget")).exits(1).says("--binary nzbget=PATH");
    assert_eq!(bench.statuses(), [Status::Passed, Status::Unavailable]);
}

#[test]
fn what_cannot_work_is_an_error_that_names_what_can() {
    let bench = Bench::native().without_root();
    bench.call(&format!("{SMALL} --runtime docker")).exits(1).says("no Docker engine answers").says("--runtime native");
    bench.call("run --size 900GiB --jobs 7 --scenarios queue").exits(1).says("of disk").says("--work-dir");
    assert!(!bench.path("results").exists());
}

#[test]
fn an_engine_that_refuses_the_user_is_not_taken_for_no_engine() {
    let mut bench = Bench::native().without_root();
    let socket = bench.path("docker.sock");
    let _engine = UnixListener::bind(&socket).unwrap();
    fs::set_permissions(&socket, fs::Permissions::from_mode(0o000)).unwrap();
    bench.set("DOCKER_HOST", &format!("unix://{}", socket.display()));
    bench.call(SMALL).exits(1).says("usermod -aG docker");
}

#[test]
#[ignore = "needs root"]
fn a_limit_or_a_route_that_cannot_be_had_is_an_error() {
    let limit = format!("{SMALL} --memory-limit 1GiB");
    Bench::native().without_root().call(&limit).exits(1).says("--memory-limit cannot be enforced");
    Bench::native().call(&format!("{SMALL} --api-transport network")).exits(1).says("use --api-transport host");
}

#[test]
#[ignore = "needs nzbget"]
fn a_client_on_path_is_measured_without_docker_or_root() {
    let mut bench = Bench::native().without_root();
    bench.set("PATH", "/usr/bin").call("run --size 8MiB --rounds 1").exits(0);
    let artifact = bench.artifact();
    let nzbget = artifact.clients.iter().find(|client| client.name == "nzbget").unwrap();
    assert!(!artifact.self_test && nzbget.version.is_some() && nzbget.source.origin == Some(Origin::Path));
}

#[test]
fn doctor_and_list_say_what_is_missing_and_how_to_get_it() {
    let bench = Bench::native();
    bench
        .call("doctor")
        .exits(0)
        .says("no Docker engine answers")
        .says("cannot find its helpers unrar")
        .says("free on");
    bench.call("clients list").exits(0).says("built into nntp-bench").says("unavailable: sabnzbdplus is not on PATH");
}
