//! `nntp-bench elastic`: what it sends and records. `search` has the tests against a real server.

use std::collections::HashSet;
use std::fs;

use serde_json::{Value, json};
use testbed::servers::free_address;
use testbed::stub::{Answer, Stub, body_of};

use crate::bench::Bench;

/// Answers as an empty cluster does, but for bulk requests.
fn cluster(bulk: impl Fn() -> Answer + Send + Sync + 'static) -> Stub {
    Stub::start(move |request| match request.split(' ').nth(1).unwrap() {
        "/_bulk" => bulk(),
        _ => Answer::Json(200, r#"{"version": {"number": "9.0.0"}, "count": 7}"#.into()),
    })
}

fn accepting() -> Stub {
    cluster(|| Answer::Json(200, r#"{"took":1,"errors":false,"items":[]}"#.into()))
}

pub fn write_jobs(bench: &Bench, jobs: Value) {
    bench.write("job.json", json!({"jobs": jobs}).to_string());
}

pub fn records(bench: &Bench, file: &str) -> Vec<Value> {
    fs::read_to_string(bench.path(file)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

/// The documents of one bulk request.
fn documents(driver: &str, parameters: Value, flags: &str) -> Vec<Value> {
    let (bench, stub) = (Bench::native(), accepting());
    bench.write("words.txt", "\u{feff}say \"${hi}\"\r\n\r\nback\\slash\r\n");
    bench.write("base.json", r#"{"kept": "${x}", "n": "old", "$odd": {"$integer": 1}}"#);
    write_jobs(
        &bench,
        json!([{"job_id": "j", "driver": driver, "rate_limit": 0.1, "parameters": parameters, "operations": [{"name": "index"}]}]),
    );
    bench.call(&format!("elastic -f job.json -d 5s -h {} {flags}", stub.address)).exits(0);
    let lines: Vec<Value> =
        body_of(&stub.requests("POST /_bulk")[0]).lines().map(|line| serde_json::from_str(line).unwrap()).collect();
    let document = |pair: &[Value]| json!({"_index": pair[0]["create"]["_index"], "_source": pair[1]});
    lines.chunks(2).map(document).collect()
}

fn distinct(documents: &[Value], pointer: &str) -> usize {
    documents
        .iter()
        .filter_map(|document| document["_source"].pointer(pointer))
        .map(Value::to_string)
        .collect::<HashSet<_>>()
        .len()
}

fn share(documents: &[Value], holds: impl Fn(&Value) -> bool) -> f64 {
    documents.iter().filter(|document| holds(&document["_source"])).count() as f64 / documents.len() as f64
}

#[test]
fn makelogs_documents_have_their_fields_weights_and_cardinalities() {
    let parameters = json!({
        "batch_size": 20000, "days": "2016-02-28,2016-02-29", "index_prefix": "p-", "delete_fields": ["relatedContent"],
        "int_fields": 3, "int_limits": [2, 50], "str_fields": 1, "str_files": ["words.txt"], "text_files": ["words.txt", "words.txt"],
    });
    let made = documents("makelogs", parameters, "");
    let counts = [
        "/ip",
        "/geo/src",
        "/intfield0",
        "/intfield1",
        "/intfield2",
        "/strfield0",
        "/text",
        "/machine/ram",
        "/host",
        "/agent",
    ];
    assert_eq!(counts.map(|field| distinct(&made, field)), [1000, 248, 2, 50, 2, 2, 4, 20, 4, 3]);
    assert!((share(&made, |source| source["extension"] == "jpg") - 20.0 / 31.0).abs() < 0.02);
    assert!((share(&made, |source| source["response"] == "503") - 0.03).abs() < 0.01);
    for Document { index, source } in made.iter().map(Document::of) {
        assert_eq!(source["index"], index);
        assert_eq!(index, format!("p-{}", source["@timestamp"].as_str().unwrap()[..10].replace('-', ".")));
        assert_eq!(source["bytes"] == 0, source["response"] == "503");
        assert_eq!(
            source["memory"].as_u64(),
            source["bytes"].as_u64().map(|bytes| 40 * bytes).filter(|_| source["extension"] == "php")
        );
        assert!(
            source["@message"].as_str().unwrap().ends_with(source["text"].as_str().unwrap())
                && source.get("relatedContent").is_none()
        );
        assert!(["say \"${hi}\"", "back\\slash"].contains(&source["strfield0"].as_str().unwrap()));
    }
}

struct Document<'a> {
    index: &'a str,
    source: &'a Value,
}

impl<'a> Document<'a> {
    fn of(document: &'a Value) -> Self {
        Self { index: document["_index"].as_str().unwrap(), source: &document["_source"] }
    }
}

#[test]
fn elasticlogs_documents_are_seeded_and_suit_the_dashboards() {
    let made = |count: u32, flags| {
        documents("elasticlogs", json!({"batch_size": count, "days": "2016-01-01", "time_index": false}), flags)
    };
    let many = made(30000, "");
    assert_eq!((distinct(&many, "/useragent/os_name"), distinct(&many, "/geoip/country_name")), (42, 218));
    assert!(
        (share(&many, |source| source["referrer"].as_str().unwrap().contains("www.elastic.co")) - 0.65).abs() < 0.02
    );
    assert!(share(&many, |source| source["response"] == 404) > 0.01 && many[0]["_index"] == "rankin_elasticlogs");
    assert!(made(5, "") == many[..5] && made(5, "--seed 2") != many[..5]);
}

#[test]
fn jsonevents_lays_its_values_over_the_users_template() {
    let definitions = json!([{"name": "i", "type": "integer", "min_integer": 0, "max_integer": 1}, {"name": "t", "type": "text_file", "file": "words.txt"}]);
    let parameters = json!({"event_template_file": "base.json", "value_definitions": definitions, "field_value_map": {"n": "i", "m": "i", "w": "t", "kept": "unknown"}});
    let made = documents("jsonevents", parameters, "");
    assert_eq!(["/n", "/w", "/kept"].map(|field| distinct(&made, field)), [2, 2, 1]);
    assert!(made[0]["_source"]["kept"] == "${x}" && made[0]["_source"]["$odd"] == json!({"$integer": 1}));
    assert!(share(&made, |source| source["n"] == source["m"]) < 0.6);
}

#[test]
fn records_have_rankins_format_and_hosts_take_turns() {
    let (bench, hosts) = (Bench::native(), [accepting(), accepting()]);
    let operations = json!([{"name": "ping", "sla": 0.001}, {"name": "count", "label": "c", "weight": 99, "parameters": {"index_pattern": "a*,b c"}}]);
    let job = json!({"job_id": "j", "driver": "example", "rate_limit": 10, "cycle_operations": true, "parameters": {"x": 1}, "operations": operations});
    bench.write("a.json", json!({"run": {"k": 1, "l": 1}, "jobs": [job], "note": ""}).to_string());
    bench.write("b.json", r#"{"run": {"k": 2}}"#);
    let flags = format!(
        "-f a.json,b.json -d 0.04 -i 1 -a 2 -r id -D results -c me:s3cret -h {},{}",
        hosts[0].address, hosts[1].address
    );
    let ended = bench
        .call(&format!("elastic {flags}"))
        .exits(0)
        .says("note is not a known key")
        .says("parameters.x has no effect");

    let (details, summaries) =
        (records(&bench, "results/rankin_id.detail"), records(&bench, "results/rankin_id.summary"));
    let mut second = details[1].clone();
    for varying in ["timestamp", "latency", "service_time"] {
        second.as_object_mut().unwrap().remove(varying).unwrap();
    }
    let expected = json!({
        "job_id": "j", "driver": "example", "record_type": "detail", "operation": "count", "label": "c", "sla_breach": false,
        "parameters": {"x": 1, "index_pattern": "a*,b c"}, "result": {"result_code": "OK", "count": 7}, "run": {"run_id": "id", "k": 2, "l": 1},
    });
    assert_eq!((second, details.len(), details[0]["timestamp"].as_str().unwrap().len()), (expected, 24, 24));
    let total = |field: &str| summaries.iter().map(|summary| summary[field].as_u64().unwrap()).sum::<u64>();
    assert_eq!((total("count"), total("sla_breaches")), (24, 12));
    assert!(
        summaries.len() >= 4
            && summaries[0]["result"] == json!({"result_code": "OK"})
            && summaries[0]["latency_stddev"].is_number()
    );

    let per_host = hosts.map(|host| {
        host.requests("HEAD / ").len()
            + host
                .requests("GET /a*,b%20c/_count ")
                .iter()
                .filter(|request| request.contains("Basic bWU6czNjcmV0"))
                .count()
    });
    assert_eq!(per_host, [12, 12]);
    let stored =
        fs::read_dir(bench.path("results")).unwrap().map(|file| fs::read_to_string(file.unwrap().path()).unwrap());
    assert!(!(ended.text + &stored.collect::<String>()).contains("s3cret"));
}

#[test]
fn a_failed_bulk_request_is_recorded_once_and_its_documents_are_not_counted() {
    type Respond = fn(&str) -> Answer;
    let some = r#"{"errors":true,"items":[{"index":{"status":201}},{"index":{"status":429,"error":{"type":"full"}}}]}"#;
    let answers: [(Respond, _, _); 3] = [
        (|items| Answer::Json(200, items.into()), "EVENT_ERROR", 1),
        (|_| Answer::Json(503, String::new()), "REQUEST_ERROR", 0),
        (|_| Answer::Never, "REQUEST_ERROR", 0),
    ];
    for (answer, code, accepted) in answers {
        let (bench, stub) = (Bench::native(), cluster(move || answer(some)));
        write_jobs(
            &bench,
            json!([{"job_id": "j", "driver": "jsonevents", "rate_limit": 0.1, "parameters": {"batch_size": 2, "timeout": 2000}}]),
        );
        bench.call(&format!("elastic -f job.json -d 1s -r x -D results --api-key k3y -h {}", stub.address)).exits(1);
        let ([detail], documents) =
            (records(&bench, "results/rankin_x.detail").try_into().unwrap(), bench.load().documents.unwrap());
        let result = &detail["result"];
        assert!(
            result["result_code"] == code && result["operations_ok"] == accepted && result["operations_count"] == 2,
            "{result}"
        );
        assert_eq!((documents.accepted, documents.rejected), (accepted, 2 - accepted));
        assert!(
            stub.requests("POST /_bulk").iter().map(|request| request.contains("authorization: ApiKey k3y")).eq([true])
        );
    }
}

#[test]
fn one_jobs_late_reply_leaves_the_others_rate_alone() {
    let bench = Bench::native();
    let stub = cluster(|| {
        std::thread::sleep(std::time::Duration::from_secs(6));
        Answer::Json(200, r#"{"errors":false,"items":[]}"#.into())
    });
    let job = |id: &str, driver: &str, rate: f64, operation: &str| json!({"job_id": id, "driver": driver, "rate_limit": rate, "operations": [{"name": operation}]});
    write_jobs(&bench, json!([job("steady", "example", 5.0, "count"), job("late", "makelogs", 0.1, "index")]));
    bench.call(&format!("elastic -f job.json -d 2s -a 2 -r x -D results -h {}", stub.address)).exits(0);
    let [steady, late] = records(&bench, "results/rankin_x.summary").try_into().unwrap();
    assert!(steady["tps"].as_f64() > Some(3.0) && late["period"].as_f64() > Some(6.0), "{steady} {late}");
    assert!(bench.load().success_rate > 3.0 && bench.load().documents.unwrap().accepted_rate < 1000.0 / 6.0);
}

#[test]
fn operations_that_send_nothing_do_not_vouch_for_a_cluster() {
    let bench = Bench::native();
    let stub = Stub::start(|request| match request.contains("_count") {
        true => Answer::Reset,
        false => Answer::Json(200, r#"{"version": {"number": "9.0.0"}}"#.into()),
    });
    let operations = json!([{"name": "no_op"}, {"name": "count"}]);
    write_jobs(
        &bench,
        json!([{"job_id": "j", "driver": "example", "rate_limit": 10, "cycle_operations": true, "operations": operations}]),
    );
    bench
        .call(&format!("elastic -f job.json -d 1s -D results -h {} --fail-if errors>99%", stub.address))
        .exits(1)
        .says("no request succeeded")
        .says("errors>99% holds");
    assert!(bench.load().counts.succeeded > 0 && bench.load().latency.is_none());

    // Nor do the waits of a job that cannot make its documents fast enough.
    let behind =
        json!({"job_id": "behind", "driver": "makelogs", "rate_limit": 100_000, "operations": [{"name": "generate"}]});
    write_jobs(
        &bench,
        json!([behind, {"job_id": "j", "driver": "example", "rate_limit": 2, "operations": [{"name": "count"}]}]),
    );
    bench.call(&format!("elastic -f job.json -d 1s -a 2 -D results -h {}", stub.address)).exits(1);
    assert!(bench.load().counts.unfinished > 0 && bench.load().latency.is_none());
}

#[test]
fn generate_writes_files_and_sends_nothing() {
    let (bench, stub) = (Bench::native(), accepting());
    let parameters = json!({"batch_size": 30, "json_output_file": "out.json", "text_output_file": "out.log", "delete_fields": ["@message"]});
    write_jobs(
        &bench,
        json!([{"job_id": "j", "driver": "makelogs", "rate_limit": 1, "parameters": parameters, "operations": [{"name": "generate"}]}]),
    );
    bench.call(&format!("elastic -f job.json -d 2s -r x -h {}", stub.address)).exits(0);
    let (made, lines) = (records(&bench, "out.json"), fs::read_to_string(bench.path("out.log")).unwrap());
    assert!(
        made.len() == 60
            && made
                .iter()
                .zip(lines.lines())
                .all(|(document, line)| line.starts_with(document["ip"].as_str().unwrap()))
    );
    assert_eq!(
        (&records(&bench, "rankin_x.detail")[0]["result"], stub.requests("P").len()),
        (&json!({"result_code": "OK", "batch_size": 30}), 0)
    );
}

#[test]
fn bad_configuration_is_refused_before_any_request_with_file_and_field() {
    let (bench, stub) = (Bench::native(), accepting());
    let run = format!("elastic -f job.json -h {}", stub.address);
    for (job, cause) in [
        (json!({"driver": "makelog"}), "job.json: jobs[0].driver: unknown driver `makelog`"),
        (json!({"operations": [{"name": "indx"}]}), "job.json: jobs[0].operations[0].name: unknown operation `indx`"),
        (
            json!({"operations": [{"name": "index", "weight": 0}]}),
            "job.json: jobs[0].operations[0].weight: a weight must be above 0",
        ),
        (json!({"concurrency": 0}), "jobs[0].concurrency"),
        (json!({"rate_limit": "2"}), "jobs[0].rate_limit"),
        (json!({"parameters": {"batch_size": "9"}}), "jobs[0].parameters.batch_size must be a number"),
        (json!({"parameters": {"days": "last week"}}), "days is \"last week\""),
        (json!({"parameters": {"str_fields": 1}}), "str_fields needs str_files"),
        (json!({"parameters": {"text_files": ["none.txt"]}}), "cannot read none.txt"),
        (json!({"driver": "makelogs_kibana", "parameters": {"text_filter_file": "none.txt"}}), "cannot read none.txt"),
        (
            json!({"driver": "jsonevents", "parameters": {"value_definitions": [{"name": "a", "type": "float"}]}}),
            "value_definitions[0] needs min_float",
        ),
    ] {
        let mut whole = json!({"job_id": "j", "driver": "makelogs"});
        whole.as_object_mut().unwrap().extend(job.as_object().unwrap().clone());
        write_jobs(&bench, json!([whole]));
        bench.call(&run).exits(2).says("job.json").says(cause);
    }
    for (text, cause) in [("{\"jobs\": [,]}", "job.json is not valid JSON"), ("{}", "there is no job")] {
        bench.write("job.json", text);
        bench.call(&run).exits(2).says(cause);
    }
    assert!(stub.requests("").is_empty());
    write_jobs(&bench, json!([{"job_id": "j", "driver": "example"}]));
    bench.call(&format!("{run},{}", free_address())).exits(1).says("refused; check the host");
}
