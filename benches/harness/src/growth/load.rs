//! `http`, `elastic` and the `elasticsearch` scenario, against an nginx on loopback.

use std::fs;

use anyhow::Result;
use serde_json::{Value, json};
use testbed::servers::Nginx;

use super::runs::RUN;
use super::{cost_of_legs, grow, grow_call};
use crate::bench::{Bench, cost};

/// It serves as a cluster's greeting, as the reply to a bulk request, and for the log worker's set-up.
pub const ANY_REPLY: &str = r#"access_log off; keepalive_requests 100000000; client_max_body_size 0;
    return 200 '{"errors":false,"version":{"number":"9.0.0"},"id":1,"trackingId":"t"}';"#;

pub const NO_LOSS: &str = "--fail-if errors>0 --fail-if dropped>0";

pub fn measure(bench: &Bench) -> Result<()> {
    let nginx = Nginx::start(&bench.path(""), "", ANY_REPLY);
    let (address, http) = (&nginx.address, format!("http {} -n 0 {NO_LOSS}", nginx.address));
    grow_call(bench, ("http, {} requests", 50_000), &format!("{http} -r 8 -c {{}}"))?;
    grow_call(bench, ("http, {} workers", 40), &format!("{http} -r {{}} -c 50000"))?;
    let (host, port) = address.split_once(':').unwrap_or_default();
    grow_call(
        bench,
        ("http, the log worker, {} requests", 50_000),
        &format!("http -h {host} -p {port} {NO_LOSS} -n 0 -r 8 -c {{}}"),
    )?;

    let script = |kinds: usize, requests: usize| {
        let kind = |number| {
            format!("[[requests]]\npath = '/{number}/{{{{ random.integer(1, 9) }}}}'\njson.n = '{{{{ request }}}}'\n")
        };
        bench.write("worker.toml", &(0..kinds).map(kind).collect::<String>())?;
        cost(&mut bench.command(&format!("{http} -r 8 -c {requests} --worker worker.toml")))
    };
    grow(bench, ("http, a worker file of {} kinds of request", 100), |kinds| script(kinds, 50_000))?;
    grow(bench, ("http, a worker file, {} requests", 50_000), |requests| script(10, requests))?;
    grow(bench, ("http, 400 workers and a list of {} values", 5000), |values| {
        let list = Vec::from_iter(0..values);
        bench.write(
            "worker.toml",
            &format!("values.ids = {list:?}\n[[requests]]\npath = '/{{{{ random.choice(ids) }}}}'"),
        )?;
        cost(&mut bench.command(&format!("{http} -r 400 -c 50000 --worker worker.toml")))
    })?;

    search(bench, address)
}

/// These run for a time and not a count, so the rate stays. Memory can grow, and the time to set up.
fn search(bench: &Bench, address: &str) -> Result<()> {
    let elastic = |jobs: Value, seconds: usize| {
        write_jobs(bench, jobs)?;
        cost(&mut bench.command(&format!("elastic -f job.json -h {address} -d {seconds}s -D results {NO_LOSS}")))
    };
    grow(bench, ("elastic for 2 s, batches of {}", 1000), |size| elastic(json!([ingest("j", size)]), 2))?;
    grow(bench, ("elastic for {} s", 1), |seconds| elastic(json!([ingest("j", 1000)]), seconds))?;
    grow(bench, ("elastic for 2 s, {} jobs", 10), |jobs| {
        elastic((0..jobs).map(|job| ingest(&job.to_string(), 100)).collect(), 2)
    })?;
    grow(bench, ("elastic for 2 s, dashboards with {} filters", 100_000), |lines| {
        fs::write(bench.path("filters.txt"), String::from_iter((0..lines).map(|line| format!("word{line}\n"))))?;
        let job = json!({"job_id": "j", "driver": "makelogs_kibana", "concurrency": 2, "rate_limit": 100,
            "parameters": {"text_filter_file": "filters.txt"}});
        elastic(json!([job]), 2)
    })?;
    grow(bench, ("run --scenarios elasticsearch, batches of {}", 1000), |size| {
        write_jobs(bench, json!([ingest("j", size)]))?;
        let call = format!("{RUN} --scenarios elasticsearch --es-hosts {address} --es-job job.json");
        cost_of_legs(bench, &mut bench.command(&call), 0)
    })
}

pub fn ingest(id: &str, batch_size: usize) -> Value {
    json!({"job_id": id, "driver": "makelogs", "concurrency": 2, "rate_limit": 5,
        "operations": [{"name": "index"}], "parameters": {"batch_size": batch_size}})
}

pub fn write_jobs(bench: &Bench, jobs: Value) -> Result<()> {
    Ok(fs::write(bench.path("job.json"), json!({"jobs": jobs}).to_string())?)
}
