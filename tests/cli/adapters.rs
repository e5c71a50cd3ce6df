//! Writing an adapter, and being told what is wrong with it.

use std::fs;

use nntp_bench::artifact::Status;

use crate::bench::{Bench, CHECKOUT, PROGRAM, SMALL};

fn new_adapter() -> (Bench, String) {
    let bench = Bench::native();
    bench.call("clients new mine").exits(0).says("clients check ./mine");
    (bench, format!("clients check ./mine --binary mine={PROGRAM}"))
}

#[test]
fn a_new_adapter_outside_the_checkout_passes_its_check() {
    let (bench, check) = new_adapter();
    bench
        .call(&check)
        .exits(0)
        .says("ok      the history refuses a wrong key")
        .says("the mock saw 3")
        .says("scenario queue passes");
    bench.call("clients new mine").exits(2).says("exists already");
}

#[test]
fn a_new_adapter_never_starts_its_model() {
    let bench = Bench::native();
    bench.call("clients new fork --like sabnzbd").exits(0);
    let text = fs::read_to_string(bench.path("fork/adapter.toml")).unwrap();
    assert!(text.contains("addfile") && !text.contains("linuxserver") && !text.contains("sabnzbdplus"), "{text}");
    bench.call("clients check ./fork").exits(1).says("fork is not on PATH");
}

#[test]
fn the_check_shows_the_call_that_broke() {
    let (bench, check) = new_adapter();
    bench.edit("mine/adapter.toml", "path = \"/jobs\", query", "path = \"/add\", query");
    bench
        .call(&check)
        .exits(1)
        .says("FAILED  a good job")
        .says("request: POST /add?name=good-job-1")
        .says("reply:   HTTP 404");
}

#[test]
fn the_check_notices_a_key_that_is_not_the_legs_and_a_failure_taken_for_success() {
    let (bench, check) = new_adapter();
    bench.edit("mine/config.toml", "{{ api_key }}", "fixed");
    bench.edit("mine/adapter.toml", "X-Api-Key = \"{{ api_key }}\"", "X-Api-Key = \"fixed\"");
    bench.edit("mine/adapter.toml", "row.state == 'done'", "row.state != 'queued'");
    bench.edit("mine/adapter.toml", "row.state == 'failed'", "false");
    bench.call(&check).exits(1).says("FAILED  the queue refuses a wrong key").says("FAILED  a job with no articles");
}

#[test]
fn a_setting_that_does_not_stick_is_an_error() {
    let (bench, _) = new_adapter();
    bench.edit("mine/config.toml", "{{ value | tojson }}", "{{ 3 if key == 'connections' else value | tojson }}");
    bench.call(&format!("{SMALL} --clients ./mine --binary mine={PROGRAM}")).exits(1).says("connections is 3, not 8");
    assert_eq!(bench.statuses(), [Status::Error]);
}

#[test]
fn a_scenario_that_needs_more_than_is_declared_is_unsupported() {
    let (bench, _) = new_adapter();
    bench.edit("mine/adapter.toml", "capabilities = [\"queue\"]", "");
    bench.call(&format!("{SMALL} --clients ./mine --binary mine={PROGRAM} --scenarios raw,queue")).exits(0);
    assert_eq!(bench.statuses(), [Status::Passed, Status::Unsupported]);
}

#[test]
fn mistakes_come_with_file_line_and_nearest_key() {
    for (file, from, to, hint) in [
        ("adapter.toml", "succeeded =", "suceeded =", "did you mean `succeeded`"),
        ("adapter.toml", "[\"queue\"]", "[\"qeueu\"]", "did you mean `queue`"),
        ("adapter.toml", "{{ server.host }}", "{{ sever.host }}", "did you mean `server`"),
        ("adapter.toml", "\"reply.id\"", "\"{{ reply.id }}\"", "without {{"),
        ("config.toml", "{{ api_key }}", "{{ apikey }}", "did you mean `api_key`"),
    ] {
        let ((bench, check), file) = (new_adapter(), format!("mine/{file}"));
        bench.edit(&file, from, to);
        let line =
            fs::read_to_string(bench.path(&file)).unwrap().lines().position(|line| line.contains(to)).unwrap() + 1;
        bench.call(&check).exits(2).says(&format!("{file}:{line}:")).says(hint);
    }
}

#[test]
fn files_saved_on_windows_work_the_same() {
    let (bench, _) = new_adapter();
    for file in ["mine/adapter.toml", "mine/config.toml"] {
        bench.write(file, format!("\u{feff}{}", fs::read_to_string(bench.path(file)).unwrap().replace('\n', "\r\n")));
    }
    bench.call(&format!("{SMALL} --clients ./mine --binary mine={PROGRAM}")).exits(0);
}

#[test]
fn no_code_knows_a_clients_name() {
    for entry in walkdir::WalkDir::new(format!("{CHECKOUT}/src")).into_iter().flatten() {
        let text = fs::read_to_string(entry.path()).unwrap_or_default().to_lowercase();
        let code = text.split("#[cfg(test)]").next().unwrap();
        let is_exempt = entry.path().ends_with("sample_replies.rs") || entry.path().extension() == Some("txt".as_ref());
        let named = ["rustnzb", "nzbfast", "sabnzbd", "nzbget"].iter().find(|name| code.contains(*name));
        assert!(is_exempt || named.is_none(), "{} names {named:?}", entry.path().display());
    }
}
