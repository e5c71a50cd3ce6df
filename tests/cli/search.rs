//! Every driver, and the `elasticsearch` scenario, against a real OpenSearch in a container.

use std::fs;

use nntp_bench::artifact::Status;
use serde_json::{Value, json};
use testbed::servers::free_address;
use testbed::stub::{Answer, Stub, body_of};
use testbed::{eventually, tool};

use crate::bench::{Bench, CHECKOUT, SMALL};
use crate::compose::Project;
use crate::elastic::{records, write_jobs};

const IMAGE: &str = "nntp-bench-test/opensearch:3.5.0";

/// From the copy that `./test.sh --full` installs, on top of any Debian image.
fn build_image(bench: &Bench) {
    if !tool(&format!("docker images -q {IMAGE}")).is_empty() {
        return;
    }
    bench.copy_adapter("nzbget", "nzbget");
    bench.edit("nzbget/adapter.toml", "reference = ", "# ");
    bench.call(&format!("{SMALL} --clients ./nzbget")).exits(0);
    let base = bench.artifact().clients.remove(0).source.image.unwrap().reference;
    let settings =
        "-Ediscovery.type=single-node -Enetwork.host=0.0.0.0 -Ecluster.routing.allocation.disk.threshold_enabled=false";
    let dockerfile = format!(
        "FROM {base}\nCOPY --chown=1000 . /opt/os\nUSER 1000\nWORKDIR /opt/os/libexec/opensearch\nENV OPENSEARCH_JAVA_HOME=/opt/os/lib/jvm\n\
         ENTRYPOINT mkdir plugins && sed -i /Xlog:gc/d config/jvm.options && exec bin/opensearch {settings}"
    );
    let context = format!("{CHECKOUT}/target/test-tools/opensearch");
    fs::write(format!("{context}/Dockerfile"), dockerfile).unwrap();
    tool(&format!("docker build -q -t {IMAGE} {context}"));
}

struct Server {
    address: String,
    _project: Project,
}

impl Server {
    fn start() -> Self {
        let address = free_address();
        let environment = format!("ELASTICSEARCH_IMAGE={IMAGE} SEARCH_PORT={}", address.split_once(':').unwrap().1);
        let server = Self { address, _project: Project::new(&environment, &format!("{CHECKOUT}/compose/search.yaml")) };
        server._project.call("up -d");
        let is_ready = || server.ask("GET", "_cluster/health", Value::Null)["status"] == "green";
        (0..1800).take_while(|_| !is_ready()).for_each(|_| std::thread::sleep(std::time::Duration::from_millis(200)));
        eventually("OpenSearch is ready", is_ready);
        server
    }

    fn ask(&self, method: &str, path: &str, body: Value) -> Value {
        let data = if body.is_null() { String::new() } else { format!("-H content-type:application/json -d '{body}'") };
        serde_json::from_str(&tool(&format!(
            "curl -s --noproxy '*' -X {method} {data} '{}/{path}' || true",
            self.address
        )))
        .unwrap_or_default()
    }

    fn count(&self, pattern: &str) -> u64 {
        self.ask("POST", "_refresh", Value::Null);
        self.ask("GET", &format!("{pattern}/_count"), Value::Null)["count"].as_u64().unwrap()
    }
}

#[test]
#[ignore = "needs Docker Compose and OpenSearch"]
fn every_driver_works_against_opensearch() {
    let bench = Bench::docker();
    build_image(&bench);
    let server = Server::start();
    let run = |job: &str, flags: &str| {
        bench.call(&format!("elastic -f {job} -d 4s -D results -h {} {flags}", server.address))
    };
    std::os::unix::fs::symlink(format!("{CHECKOUT}/templates"), bench.path("templates")).unwrap();

    let mut reported = 0;
    for driver in ["makelogs", "elasticlogs", "jsonevents", "makelogs_kibana", "elasticlogs_kibana", "example"] {
        run(&format!("templates/drivers/{driver}/example.json"), "--fail-if errors>0").exits(0);
        reported += bench.load().documents.map_or(0, |documents| documents.accepted);
        assert!(reported > 0 && server.count("nntp-bench-*") == reported, "{driver}");
    }
    every_panel_finds_documents(&bench, &server);

    // The user's own template stays in charge, and its rejections are seen through the 200.
    let strict = json!({"index_patterns": ["mine*"], "template": {"mappings": {"dynamic": "strict"}}});
    server.ask("PUT", "_index_template/mine", strict);
    write_jobs(
        &bench,
        json!([{"job_id": "j", "driver": "jsonevents", "rate_limit": 1, "parameters": {"index_prefix": "mine-"}}]),
    );
    run("job.json", "").exits(1).says("Left the index template mine in place").says("strict_dynamic_mapping_exception");
    assert_eq!((bench.load().documents.unwrap().accepted, server.count("mine*")), (0, 0));
    run("templates/drivers/jsonevents/example.json", "").exits(0).says("Left the index template nntp-bench-jsonevents");

    // A data stream takes our documents. A template that only starts like ours is neither relied on nor outranked.
    server.ask(
        "PUT",
        "_index_template/streams",
        json!({"index_patterns": ["logs-*-*"], "priority": 100, "data_stream": {}}),
    );
    for (prefix, code, said) in
        [("logs-bench-", 0, "Left the index template streams"), ("logs-", 1, "another `index_prefix`")]
    {
        let parameters = json!({"index_prefix": prefix});
        write_jobs(
            &bench,
            json!([{"job_id": "j", "driver": "elasticlogs", "rate_limit": 1, "parameters": parameters}]),
        );
        run("job.json", "--fail-if errors>0").exits(code).says(said);
    }
    assert!(server.ask("GET", "_data_stream/logs-bench-*", Value::Null)["data_streams"][0].is_object());
    write_jobs(
        &bench,
        json!([{"job_id": "j", "driver": "makelogs_kibana", "rate_limit": 1, "parameters": {"index": "none-*"}}]),
    );
    run("job.json", "").exits(1).says("no index matches");

    bench.write("broken.txt", "a:(");
    write_jobs(
        &bench,
        json!([{"job_id": "j", "driver": "makelogs_kibana", "rate_limit": 1, "parameters": {"index": "nntp-bench-makelogs-*", "text_filter_file": "broken.txt"}}]),
    );
    run("job.json", "").exits(1).says("search_error");

    for part in include_str!("../../docs/drivers.md").split("<!-- ").skip(1) {
        let (name, block) = (part.split_once(" -->").unwrap().0, part.split("```").nth(1).unwrap());
        bench.write(name, block.split_once('\n').unwrap().1);
    }
    run("orders.json", "--driver-path drivers -r own --fail-if errors>0").exits(0);
    assert_eq!(bench.load().documents.unwrap().accepted, server.count("orders"));
    assert!(records(&bench, "results/rankin_own.detail").iter().any(|record| record["result"]["customer"].is_string()));
}

/// A wrong field name gives no error, only no buckets, so the searches are caught and sent again.
fn every_panel_finds_documents(bench: &Bench, server: &Server) {
    let spy = Stub::start(|_| Answer::Json(200, r#"{"version": {"number": "0"}}"#.into()));
    let job = |driver: &str, parameters: Value| json!({"job_id": driver, "driver": driver, "rate_limit": 3, "cycle_operations": true, "parameters": parameters});
    let makelogs = job("makelogs_kibana", json!({"index": "nntp-bench-makelogs-*"}));
    write_jobs(
        bench,
        json!([makelogs, job("elasticlogs_kibana", json!({"index_list": ["nntp-bench-elasticlogs-*"]}))]),
    );
    bench.call(&format!("elastic -f job.json -d 1s -h {}", spy.address)).exits(0);

    let requests = spy.requests("POST /_msearch");
    let lines: Vec<Value> = requests
        .iter()
        .flat_map(|request| body_of(request).lines())
        .map(|line| serde_json::from_str(line).unwrap())
        .collect();
    assert_eq!(lines.len(), 2 * (6 + 5 + 5 + 6 + 5 + 6));
    for search in lines.chunks(2) {
        let reply = server.ask("POST", &format!("{}/_search", search[0]["index"].as_str().unwrap()), search[1].clone());
        assert!(
            reply["hits"]["total"]["value"].as_u64() > Some(0) && !reply.to_string().contains(r#""buckets":[]"#),
            "{}\n{reply}",
            search[1]
        );
    }
}

#[test]
#[ignore = "needs Docker and OpenSearch"]
fn one_run_has_a_download_and_both_load_scenarios() {
    let mut bench = Bench::docker();
    build_image(&bench);
    bench
        .set("ELASTICSEARCH_IMAGE", IMAGE)
        .call(&format!("{SMALL} --clients sabnzbd,nzbget --scenarios raw,http,elasticsearch"))
        .exits(0);
    assert_eq!((bench.statuses(), bench.leftovers()), (vec![Status::Passed; 5], vec![]));
    let loads: Vec<_> = bench.artifact().legs.into_iter().filter_map(|leg| leg.load).collect();
    assert!(
        loads.iter().all(|load| load.counts.errors() == 0 && load.counts.succeeded > 0) && loads[2].documents.is_some()
    );
    let page = fs::read_to_string(bench.artifact_path().with_extension("html")).unwrap();
    let load_section = page.split("<h2").find(|section| section.starts_with(">Load</h2>")).unwrap();
    assert_eq!(load_section.matches("<figure>").count(), 6);
}
