//! `http` and `elastic`, against an nginx on loopback.

use std::fs;

use anyhow::Result;
use serde_json::json;
use testbed::servers::Nginx;

use super::{grow, grow_call};
use crate::bench::{Bench, cost};

/// It serves as a cluster's greeting, as the reply to a bulk request, and for the log worker's set-up.
pub const ANY_REPLY: &str = r#"access_log off; keepalive_requests 100000000; client_max_body_size 0;
    return 200 '{"errors":false,"version":{"number":"9.0.0"},"id":1,"trackingId":"t"}';"#;

pub fn measure(bench: &Bench) -> Result<()> {
    let nginx = Nginx::start(&bench.path(""), "", ANY_REPLY);
    let (address, http) = (&nginx.address, format!("http {} -n 0", nginx.address));
    grow_call(bench, ("http, {} requests", 50_000), &format!("{http} -r 8 -c {{}}"))?;
    grow_call(bench, ("http, {} workers", 40), &format!("{http} -r {{}} -c 50000"))?;
    let (host, port) = address.split_once(':').unwrap_or_default();
    grow_call(
        bench,
        ("http, the log worker, {} requests", 50_000),
        &format!("http -h {host} -p {port} -n 0 -r 8 -c {{}}"),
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
    grow(bench, ("http, a worker file with a list of {} values", 5000), |values| {
        let list = Vec::from_iter(0..values);
        bench.write(
            "worker.toml",
            &format!("values.ids = {list:?}\n[[requests]]\npath = '/{{{{ random.choice(ids) }}}}'"),
        )?;
        cost(&mut bench.command(&format!("{http} -r 8 -c 50000 --worker worker.toml")))
    })?;

    // It runs for a time and not a count, so the rate stays, and only memory can grow.
    let elastic = |batch_size: usize, seconds: usize| {
        let job = json!({"job_id": "j", "driver": "makelogs", "concurrency": 2, "rate_limit": 5,
            "operations": [{"name": "index"}], "parameters": {"batch_size": batch_size}});
        fs::write(bench.path("job.json"), json!({"jobs": [job]}).to_string())?;
        cost(&mut bench.command(&format!("elastic -f job.json -h {address} -d {seconds}s -D results")))
    };
    grow(bench, ("elastic for 2 s, batches of {}", 1000), |batch_size| elastic(batch_size, 2))?;
    grow(bench, ("elastic for {} s", 1), |seconds| elastic(1000, seconds))
}
