//! `nntp-bench http`, and the `http` scenario.

use std::collections::BTreeMap;
use std::fs;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread::sleep;
use std::time::Duration;

use nntp_bench::artifact::{FlagCode, Load, Status};
use rustix::process::Signal;
use serde_json::{Value, json};
use testbed::eventually;
use testbed::servers::{Nginx, free_address};
use testbed::stub::{Answer, Stub, body_of};

use crate::bench::{Bench, SMALL};

fn always(status: u16) -> Stub {
    Stub::start(move |_| Answer::Json(status, "{}".into()))
}

#[track_caller]
fn balanced(load: Load) -> Load {
    let counts = load.counts;
    assert_eq!(counts.scheduled, counts.answered + counts.failed + counts.dropped + counts.unfinished, "{counts:?}");
    assert_eq!(load.timeline.iter().map(|point| point.succeeded).sum::<u64>(), counts.succeeded);
    load
}

#[test]
#[ignore = "needs nginx"]
fn counts_by_status_equal_the_access_log() {
    let bench = Bench::native();
    let statuses = [200, 204, 304, 404, 429, 503];
    let routes = statuses.map(|status| {
        format!("location /{status} {{ return {status} {}; }}", if status == 200 { "'a page of text'" } else { "" })
    });
    // Compression makes it chunk its replies, and it closes each connection after seven.
    let nginx = Nginx::start(
        &bench.path(""),
        "",
        &format!("keepalive_requests 7; gzip on; gzip_types *; gzip_min_length 0; {}", routes.concat()),
    );
    let requests = statuses.map(|status| format!("[[requests]]\npath = '/{status}'\nweight = {status}\n"));
    bench.write(
        "w.toml",
        format!("format_version = 1\n{}[[requests]]\nmethod = 'head'\npath = '/200'", requests.concat()),
    );
    for pace in ["-n 0", "-n 300 --threads 2"] {
        bench.write("access.log", "");
        bench
            .call(&format!("http {} --worker w.toml -r 7 -c 5000 {pace} -H Accept-Encoding:gzip", nginx.address))
            .exits(0);
        let (load, mut ours, mut theirs) = (balanced(bench.load()), BTreeMap::new(), BTreeMap::new());
        load.outcomes.iter().for_each(|outcome| *ours.entry(outcome.outcome.clone()).or_insert(0) += outcome.count);
        let log = || fs::read_to_string(bench.path("access.log")).unwrap();
        eventually("the log is written", || log().lines().count() >= 5000);
        log().lines().for_each(|status| *theirs.entry(status.to_owned()).or_insert(0) += 1);
        assert_eq!((ours, load.counts.answered), (theirs, 5000));
    }
}

#[test]
#[ignore = "needs nginx"]
fn a_stall_shows_in_the_99th_percentile() {
    let bench = Bench::native();
    let nginx = Nginx::start(&bench.path(""), "", "return 200;");
    let run = bench.start(&format!("http {} -n 200 --duration 6s --fail-if p99>200ms", nginx.address));
    eventually("the load starts", || fs::metadata(bench.path("access.log")).unwrap().len() > 100);
    nginx.signal(Signal::STOP);
    sleep(Duration::from_secs(2));
    nginx.signal(Signal::CONT);
    run.finish().exits(1).says("--fail-if p99>200ms holds").says("[STATISTICS] Partial, 2 workers");
    let load = balanced(bench.load());
    assert_eq!(load.counts.succeeded, 2400);
    assert!(load.latency.unwrap().p99_ms > 1800.0 && load.service_time.unwrap().p99_ms < 1000.0);
}

#[test]
#[ignore = "needs nginx"]
fn tls_is_verified() {
    let bench = Bench::native();
    let identity = rcgen::generate_simple_self_signed(["localhost".to_owned()]).unwrap();
    bench.write("cert.pem", identity.cert.pem());
    bench.write("key.pem", identity.signing_key.serialize_pem());
    bench.write("big", vec![b'x'; 500_000]);
    let nginx =
        Nginx::start(&bench.path(""), "ssl", "ssl_certificate cert.pem; ssl_certificate_key key.pem; return 202;");
    let by_name = nginx.address.replace("127.0.0.1", "localhost");
    bench.call(&format!("http https://{by_name} -c 20 -n 0 --ca-file cert.pem --body-file big")).exits(0);
    assert_eq!(bench.outcomes(), ["POST 202 20"]);
    for untrusted in [by_name, format!("{} --ca-file cert.pem", nginx.address)] {
        bench.call(&format!("http -c 2 https://{untrusted}")).exits(1).says("certificate");
        assert_eq!(bench.outcomes(), ["GET tls 2"]);
    }
}

#[test]
fn each_way_for_a_request_to_end_is_counted_as_what_it_is() {
    let stub = Stub::start(|request| match request.split(' ').nth(1).unwrap() {
        "/chunked" => Answer::Raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n0\r\n\r\n"),
        "/until-close" => Answer::Raw("HTTP/1.0 200 OK\r\n\r\nab"),
        "/cut" => Answer::Raw("HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nab"),
        "/cut-chunk" => Answer::Raw("HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nab\r\n"),
        "/noise" => Answer::Raw("SSH-2.0-x\r\n"),
        "/reset" => Answer::Reset,
        "/busy" => Answer::Json(503, String::new()),
        _ => Answer::Never,
    });
    let cases = [
        ("chunked", "200"),
        ("until-close", "200"),
        ("cut", "closed"),
        ("cut-chunk", "closed"),
        ("noise", "malformed"),
        ("reset", "reset"),
        ("busy", "503"),
        ("hang", "timeout"),
    ];
    for (path, outcome) in cases {
        let (bench, timeout) = (Bench::native(), if path == "hang" { "100ms" } else { "30s" });
        bench
            .call(&format!("http {}/{path} -r 1 -n 2 -c 3 --timeout {timeout}", stub.address))
            .exits(i32::from(outcome != "200"));
        assert_eq!(
            (bench.outcomes(), stub.requests(&format!("GET /{path} ")).len()),
            (vec![format!("GET {outcome} 3")], 3)
        );
        assert_eq!(balanced(bench.load()).latency.is_some(), outcome == "200" || outcome == "timeout");
    }
    let bench = Bench::native();
    bench
        .call(&format!("http {} -n 0 --duration 1s", free_address()))
        .exits(1)
        .says("most ended as refused")
        .says("no samples");
    assert!((2..=44).contains(&balanced(bench.load()).counts.failed));
}

#[test]
fn a_server_that_never_answers_fills_the_queue_and_the_rest_is_dropped() {
    let (bench, stub) = (Bench::native(), Stub::start(|_| Answer::Never));
    bench.call(&format!("http {} -r 1 -n 10 --duration 11s", stub.address)).exits(1);
    let load = balanced(bench.load());
    assert_eq!((load.counts.scheduled, load.counts.unfinished, load.counts.dropped), (110, 101, 9));
    assert!(load.latency.unwrap().max_ms > 11_000.0 && bench.only_leg().flags[0].code == FlagCode::ServerBehind);
}

#[test]
fn a_stall_that_lasts_to_the_end_counts_for_every_request_and_does_not_thin_out_the_rate() {
    let answered = std::sync::atomic::AtomicU32::new(0);
    let stub = Stub::start(move |_| match answered.fetch_add(1, std::sync::atomic::Ordering::Relaxed) {
        ..150 => Answer::Json(200, String::new()),
        _ => Answer::Never,
    });
    let bench = Bench::native();
    bench
        .call(&format!("http {} -r 1 -n 50 --duration 4s --fail-if p90>1s", stub.address))
        .exits(1)
        .says("p90>1s holds");
    let load = balanced(bench.load());
    assert_eq!((load.counts.unfinished, load.success_rate), (50, 37.5));
}

#[test]
fn one_straggler_does_not_thin_out_the_rate_of_a_count() {
    let (bench, is_first) = (Bench::native(), AtomicBool::new(true));
    let stub = Stub::start(move |_| {
        if is_first.swap(false, Ordering::Relaxed) { Answer::Never } else { Answer::Json(200, String::new()) }
    });
    bench.call(&format!("http {} -n 0 -c 50 --timeout 4s", stub.address)).exits(0);
    let load = balanced(bench.load());
    assert!(
        load.counts.succeeded == 49 && load.duration_s >= 4.0 && load.success_rate > 49.0 / 3.0,
        "{}",
        load.success_rate
    );
}

#[test]
fn slow_errors_count_towards_the_time_of_a_count() {
    let (bench, is_first) = (Bench::native(), AtomicBool::new(true));
    let stub = Stub::start(move |_| {
        let (status, seconds) = if is_first.swap(false, Ordering::Relaxed) { (200, 0) } else { (504, 1) };
        sleep(Duration::from_secs(seconds));
        Answer::Json(status, String::new())
    });
    bench.call(&format!("http {} -n 0 -r 5 -c 5 --fail-if rate<1", stub.address)).exits(1).says("rate<1 holds");
}

#[test]
fn a_worker_file_keeps_the_urls_query_and_tells_its_requests_apart() {
    let (bench, stub) = (Bench::native(), always(200));
    let requests =
        "{ path = '/a?x=1' }, { path = '/a?x=2' }, { path = '/b', label = 'rest' }, { path = '/c', label = 'rest' }";
    bench.write("w.toml", format!("format_version = 1\nrequests = [{requests}]"));
    bench.call(&format!("http http://{}/?key=K --worker w.toml -n 0 -c 200 --seed 1", stub.address)).exits(0);
    let [first, second, b, c] = ["/a?x=1&key=K ", "/a?x=2&key=K ", "/b?key=K ", "/c?key=K "]
        .map(|target| stub.requests(&format!("GET {target}")).len());
    assert_eq!(
        bench.outcomes(),
        [format!("/a 200 {first}"), format!("/a (request 2) 200 {second}"), format!("rest 200 {}", b + c)]
    );
}

#[test]
fn ctrl_c_prints_and_stores_the_totals() {
    let (bench, stub) = (Bench::native(), always(200));
    let run = bench.start(&format!("http {}", stub.address));
    eventually("the load starts", || stub.requests("GET").len() > 10);
    run.signal(Signal::INT);
    let ended = run.finish().exits(130).says("[STATISTICS] Global");
    let sent = stub.requests("GET").len();
    ended.says(&format!("Status 200: {sent} "));
    assert_eq!((bench.outcomes(), bench.statuses()), (vec![format!("GET 200 {sent}")], vec![Status::Passed]));
    assert_eq!(
        fs::read_to_string(bench.artifact_path().with_extension("html")).unwrap().matches("<polyline").count(),
        2
    );
}

#[test]
fn with_no_url_it_is_smacks_log_worker() {
    let stub = Stub::start(|request| {
        let sent: Value = serde_json::from_str(body_of(request)).unwrap();
        match request.split(' ').nth(1).unwrap() {
            "/users" => Answer::Json(200, json!({"id": sent["fullName"]}).to_string()),
            "/sites" => {
                Answer::Json(200, json!({"trackingId": format!("{}/?", sent["userId"].as_str().unwrap())}).to_string())
            }
            _ => Answer::Json(202, String::new()),
        }
    });
    let (bench, port) = (Bench::native(), stub.address.split_once(':').unwrap().1);
    bench
        .call(&format!("http -h 127.0.0.1 -p {port} -r 3 -n 50 -c 30 -d false -l INFO"))
        .exits(0)
        .says("Status 202: 30 ");
    let users = stub.requests("POST /users ");
    assert_eq!((users.len(), stub.requests("POST /sites ").len()), (3, 3));
    for user in users.iter().map(|request| serde_json::from_str::<Value>(body_of(request)).unwrap()) {
        let name = user["fullName"].as_str().unwrap();
        assert!(name.len() == 8 && user["email"] == format!("{name}@example.com") && user["password"] != name);
        let log = &stub.requests(&format!("POST /logs/{name}%2F%3F "))[0];
        assert!(
            log.contains("content-type: application/json")
                && body_of(log) == r#"{"url":"/","ipAddress":"127.0.0.1","userAgent":"LogWorker"}"#
        );
    }
    let port = always(200).address.split_once(':').unwrap().1.to_owned();
    bench
        .call(&format!("http -p {port}"))
        .exits(1)
        .says("ERROR worker 2 could not set up: /users: the reply has nothing at $.id");
}

#[test]
fn the_worker_file_in_the_manual_runs() {
    let manual = include_str!("../../docs/load.md");
    let (bench, stub) = (Bench::native(), Stub::start(|_| Answer::Json(200, r#"{"token": "t0k"}"#.into())));
    bench.write("shop.toml", manual.split("```toml\n").nth(1).unwrap().split("```").next().unwrap());
    let orders = || {
        bench.call(&format!("http {}/api --worker shop.toml -r 1 -n 0 -c 400 --seed 5", stub.address)).exits(0);
        stub.requests("POST /api/orders ")
    };
    let first = orders();
    assert!((15..70).contains(&first.len()) && first[0].contains("authorization: Bearer t0k") && first[0] != first[1]);
    assert_eq!(orders()[first.len()..], first);
}

#[test]
fn headers_and_credentials_are_sent_and_never_shown() {
    let (bench, stub) = (Bench::native(), always(200));
    let url = format!("http://me:s3%40cret@{}/s3cret?key=s3cret", stub.address);
    let ended = bench
        .call_with(
            "http -c 1 -X put -d",
            &[&url, "-H", "Host: shop.test", "-H", "X-Token: s3cret", "--body", r#"{"p": "s3cret"}"#],
        )
        .exits(0);
    let request = &stub.requests("PUT /s3cret?key=s3cret ")[0];
    for line in [
        "host: shop.test",
        "authorization: Basic bWU6czNAY3JldA==",
        "content-type: application/json",
        "x-token: s3cret",
    ] {
        assert!(request.contains(line) && request.matches("host:").count() == 1, "{request}");
    }
    let stored =
        ["json", "html"].map(|ending| fs::read_to_string(bench.artifact_path().with_extension(ending)).unwrap());
    assert!(ended.text.contains("DEBUG") && !(ended.text + &stored.concat()).contains("cret"));
}

#[test]
fn the_log_reaches_sentry() {
    let (bench, sentry) = (Bench::native(), always(200));
    let run = format!("http {} -c 2 --sentry-dns http://k3y@{}/sub/42", free_address(), sentry.address);
    assert!(!bench.call(&run).exits(1).text.contains("k3y"));
    let envelopes = sentry.requests("POST /sub/api/42/envelope/ ");
    let events: Vec<Value> = envelopes
        .iter()
        .map(|request| serde_json::from_str(body_of(request).lines().nth(2).unwrap()).unwrap())
        .collect();
    assert!(envelopes[0].contains("sentry_key=k3y") && events[0]["tags"]["version"].is_string());
    assert!(
        events.iter().any(|event| event["level"] == "info"
            && event["logentry"]["formatted"].as_str().unwrap().contains("[STATISTICS]"))
    );
    assert!(
        events.iter().any(|event| event["level"] == "error" && event["exception"]["values"][0]["value"].is_string())
    );
    assert!(!bench.call(&format!("{run} -l error")).text.contains("STATISTICS"));
    assert_eq!(sentry.requests("POST").len(), envelopes.len() + 1);
}

#[test]
fn a_wrong_call_is_refused_before_any_request() {
    let (bench, stub) = (Bench::native(), always(200));
    for (worker, cause) in [
        ("requests = [{ path = '/', weight = 0 }]", "above 0"),
        (
            "requests = [{ path = '/{{ tokn }}' }]\nvalues.token = 1",
            "request 1: there is no variable `tokn`; did you mean `token`",
        ),
        ("requests = [{ pth = '/' }]", "w.toml:2: unknown field `pth`"),
        ("requests = [{ path = 'http://elsewhere/' }]", "only the path"),
        ("requests = [{ path = '/' }]\nsetup = [{ path = '/', capture.a = 'id' }]", "w.toml:3"),
        ("requests = [{ path = '/', json = 1, body = 'a' }]", "more than one"),
    ] {
        bench.write("w.toml", format!("format_version = 1\n{worker}"));
        bench.call(&format!("http {} --worker w.toml", stub.address)).exits(2).says(cause);
    }
    for (flags, cause) in [
        ("-d 30s", "--duration"),
        ("--fail-if p99>200", "p99>200ms"),
        ("-H nocolon", "Name: value"),
        ("--sentry-dns x", "DSN"),
        ("-n fast", "flat out"),
    ] {
        bench.call(&format!("http {} {flags}", stub.address)).exits(2).says(cause);
    }
    bench.write("w.toml", "format_version = 1\nrequests = [{ path = '/', bdy = 's3cret' }]");
    assert!(!bench.call(&format!("http {} --worker w.toml", stub.address)).exits(2).text.contains("s3cret"));
    let values: String = (0..50_000).map(|number| format!("v{number} = 1\n")).collect();
    bench.write("w.toml", format!("format_version = 1\n[values]\n{values}[[requests]]\npath = '/'"));
    bench.call(&format!("http {} --worker w.toml", stub.address)).exits(2).says("limit of 200 variables");
    bench.call("http ftp://localhost").exits(2).says("http://");
    assert!(stub.requests("").is_empty() && !bench.path("results").exists());
}

#[test]
fn as_a_scenario_it_loads_the_clients_api_or_a_given_url() {
    let (bench, stub) = (Bench::native(), always(200));
    bench.write("slow.toml", "format_version = 1\nrate = '100%'\nhttp = { rate = 20, duration = '1s' }\nfiles = [{ name = 'a', size = '100%' }]");
    bench.call(&format!("{SMALL} --clients reference --scenarios ./slow.toml")).exits(0).says("p99");
    let labels: Vec<_> = balanced(bench.load())
        .outcomes
        .into_iter()
        .filter(|outcome| outcome.success && outcome.count >= 10)
        .map(|outcome| outcome.label)
        .collect();
    assert!(labels == ["status", "queue", "history"] && bench.only_leg().elapsed_s.is_some());

    let flags = format!(
        "--clients reference@a,reference@b --scenarios ./slow.toml,raw,elasticsearch --rounds 2 --http-target {}",
        stub.address
    );
    bench.call(&format!("{SMALL} {flags}")).exits(0).says("give --es-hosts, or an image in ELASTICSEARCH_IMAGE");
    let cells: Vec<_> = bench
        .artifact()
        .summary
        .iter()
        .map(|cell| format!("{} {} {}", cell.case.scenario, cell.client.is_some(), cell.passed))
        .collect();
    assert_eq!(cells, ["raw true 2", "raw true 2", "slow false 2", "elasticsearch false 0"]);
    assert_eq!(stub.requests("GET").len(), 40);
    bench.call("run --http-target localhost").exits(2).says("needs http among");
}
