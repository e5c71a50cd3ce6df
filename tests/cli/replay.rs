//! `replay`, `run --resume`, and the Compose file beside an artifact.

use std::fs;

use nntp_bench::artifact::{Leg, Status};
use rustix::process::Signal;
use serde_json::json;
use testbed::{eventually, tool};

use crate::bench::{Bench, SMALL};

fn plan(legs: &[Leg]) -> Vec<String> {
    legs.iter()
        .map(|leg| format!("{} {} {} {} {}", leg.client_id(), leg.scenario, leg.profile, leg.status, leg.start_delay_s))
        .collect()
}

#[test]
fn it_runs_the_same_plan_from_the_file_alone() {
    let bench = Bench::native();
    bench.write("mine.toml", "format_version = 1\nfiles = [{ name = 'a', size = '50%' }]");
    bench.write("line.toml", "format_version = 1\nround_trip = '2ms'");
    bench
        .call(&format!(
            "{SMALL} --clients reference@a,nzbget,reference@b --scenarios ./mine.toml --profile ./line.toml --seed 7"
        ))
        .exits(1);
    let (first, file) = (bench.artifact(), bench.artifact_path().display().to_string());
    tool(&format!("rm {0}/mine.toml {0}/line.toml", bench.path("").display()));

    bench.call(&format!("replay {file} --dry-run")).exits(0).says("It will start").says("reference@b");
    assert_eq!(bench.artifact_path().display().to_string(), file);
    bench.call(&format!("replay {file}")).exits(0).says(".replay.html").says("(1/1)");
    let second = bench.artifact();
    assert_eq!((plan(&second.legs), second.command.as_str()), (plan(&first.legs), "replay"));
    assert_eq!(
        second.legs[0].validation.as_ref().unwrap().files[0].sha256,
        first.legs[0].validation.as_ref().unwrap().files[0].sha256
    );

    let other = bench.tamper(|file| file["clients"][0]["program"]["sha256"] = json!("00"));
    bench.call(&format!("replay {other}")).exits(1).says("another image or program");
    bench.call(&format!("replay {other} --allow-different")).exits(0);
}

#[test]
fn nothing_in_an_artifact_can_start_a_program_on_this_machine() {
    let bench = Bench::native();
    bench.call(&format!("{SMALL} --clients reference --set reference.pipelining=3")).exits(0);
    let (file, marker) = (bench.artifact_path().display().to_string(), bench.path("marker"));
    bench.call(&format!("replay {file}")).exits(2).says("--set reference.pipelining=3");

    let rigged = bench.tamper(|file| {
        let adapter = &mut file["clients"][0]["adapter"]["adapter.toml"];
        let program = format!("names = ['/usr/bin/touch']\nargs = ['{}'] #", marker.display());
        *adapter = json!(adapter.as_str().unwrap().replace("built_in = true\nargs =", &program));
    });
    bench
        .call(&format!("replay {rigged} --allow-different --set reference.pipelining=3"))
        .exits(2)
        .says("not a bundled one");
    let odd = bench.tamper(|file| file["arguments"]["sample_interval_s"] = json!(-1.0));
    bench.call(&format!("replay {odd}")).exits(2).says("not ones that nntp-bench takes");
    assert!(!marker.exists());
    bench.call(&format!("replay {file} --set reference.pipelining=3")).exits(0);
}

#[test]
fn a_killed_run_is_finished_with_its_legs_kept_and_the_break_marked() {
    let bench = Bench::native();
    // The description makes the artifact so large that finished legs go to the journal first.
    let scenario = |rate: &str| {
        format!(
            "format_version = 1\ndescription = '{}'\n{rate}files = [{{ name = 'a', size = '100%' }}]",
            "x".repeat(700_000)
        )
    };
    bench.write("quick.toml", scenario(""));
    bench.write("slow.toml", scenario("rate = '30%'\n"));
    let mut run = bench.start(&format!("{SMALL} --clients reference --scenarios ./quick.toml,./slow.toml,raw"));
    run.await_line("[2/3]");
    run.signal(Signal::KILL);
    drop(run);
    let (file, journal) =
        (bench.artifact_path().display().to_string(), bench.artifact_path().with_extension("journal"));
    let first: serde_json::Value = serde_json::from_slice(&fs::read(&journal).unwrap()).unwrap();
    bench.call(&format!("report {file} --format csv --output -")).exits(0).says("\"passed\"");

    bench.call(&format!("run --resume {file} --rounds 2")).exits(2).says("cannot be used with");
    bench.call(&format!("run --resume {file}")).exits(0).says("[2/3]").says("resumed at leg 2");
    let artifact = bench.artifact();
    assert_eq!((bench.statuses(), artifact.breaks[0].first_leg), (vec![Status::Passed; 3], 1));
    assert!(artifact.legs[0].elapsed_s == first["leg"]["elapsed_s"].as_f64() && !journal.exists());
    bench.call(&format!("audit {file}")).exits(3).says("Consistent").says("interrupted and resumed");
    bench.call(&format!("run --resume {file}")).exits(2).says("reached its end");

    let elsewhere =
        bench.tamper(|file| (file["finished_at"], file["host"]["logical_cores"]) = (json!(null), json!(999)));
    bench.call(&format!("run --resume {elsewhere}")).exits(1).says("not like the one");
}

#[test]
#[ignore = "needs Docker and Compose 2"]
fn in_docker_it_takes_the_very_images_and_so_does_the_compose_file() {
    let bench = Bench::docker();
    bench.call(&format!("{SMALL} --clients nzbget --set nzbget.WriteBuffer=64")).exits(0);
    let (first, file) = (bench.artifact().clients.remove(0), bench.artifact_path());
    let image = first.source.image.unwrap();
    bench.call(&format!("replay {}", file.display())).exits(0).says(image.exact());
    let second = bench.artifact().clients.remove(0);
    assert_eq!(
        (second.source.image.unwrap().id, second.source.origin, second.deviations),
        (image.id.clone(), first.source.origin, first.deviations)
    );

    for (hash, words) in
        [("0".repeat(64), "cannot run from what it did"), ("latest".to_owned(), "not named by a digest")]
    {
        let image = json!({"reference": "x", "id": "sha256:00", "digest": format!("127.0.0.1:1/x@sha256:{hash}")});
        let gone = bench.tamper(|file| file["clients"][0]["image"] = image.clone());
        bench.call(&format!("replay {gone}")).exits(1).says(words);
    }

    let project =
        crate::compose::Project::with("compose-2", "", &file.with_extension("compose.yaml").display().to_string());
    project.call("up -d nzbget-api");
    assert_eq!(tool(&format!("docker inspect -f '{{{{.Image}}}}' {}", project.call("ps -q nzbget"))), image.id);
    let api = format!("bench:0123456789abcdef0123456789abcdef@{}/jsonrpc/status", project.call("port nzbget-api 8000"));
    eventually("its API answers", || {
        tool(&format!("curl -s --noproxy '*' {api} || true")).contains("\"DownloadPaused\" : false")
    });
    project.call(&format!("cp mock:/tmp/raw-1.nzb {}", bench.path("").display()));
}
