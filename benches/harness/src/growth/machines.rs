//! A remote engine, a far mock and a Swarm, on two more engines in namespaces of this machine.

use anyhow::Result;
use serde_json::json;
use testbed::engines::{ADDRESSES, Engines, HERE};
use testbed::servers::{Nginx, Registry, free_address_on};

use super::grow;
use super::load::{ANY_REPLY, NO_LOSS, ingest, write_jobs};
use crate::bench::{Bench, Cost, cost};

const START_IN_S: f64 = 15.0;

pub fn measure(bench: &Bench) -> Result<()> {
    let engines = Engines::start();
    engines.form_swarm();
    let registry = Registry::start(&bench.path(""), free_address_on(HERE));
    let nginx = Nginx::start_on(free_address_on(HERE), &bench.path(""), "", ANY_REPLY);

    let (run, swarm) =
        ("run --clients reference --scenarios raw --rounds 1", format!("--swarm --registry {}", registry.address));
    let far_mock = format!("--mock-host {} --mock-address {}", engines.host(1), ADDRESSES[1]);
    // The engines have yet to be given the image.
    let call = |arguments: &str| cost(bench.command(arguments).env("DOCKER_HOST", engines.host(0)));
    call(&format!("{run} --size 1MiB --rounds 2 {swarm}"))?;

    for (case, arguments) in [
        (("run on another engine, {} MiB", 256), format!("{run} --size {{}}MiB --api-transport host")),
        (("run --mock-host, {} MiB", 256), format!("{run} --size {{}}MiB {far_mock}")),
        (("run --swarm, {} rounds", 4), format!("{run} --size 8MiB --rounds {{}} {swarm}")),
    ] {
        grow(bench, case, |size| call(&arguments.replace("{}", &size.to_string())))?;
    }

    let on_agents = |command: String| {
        let whole = call(&format!("{command} {swarm} --start-in {START_IN_S}s {NO_LOSS}"))?;
        Ok(Cost { seconds: whole.seconds - START_IN_S, ..whole })
    };
    let http =
        |agents, count| on_agents(format!("http {} --duration 60s -n 0 --agents {agents} -c {count}", nginx.address));
    grow(bench, ("http --swarm, {} agents", 2), |agents| http(agents, 50_000))?;
    grow(bench, ("http --swarm, {} requests", 50_000), |count| http(2, count))?;
    let elastic = |agents, batch_size| {
        write_jobs(bench, json!([ingest("j", batch_size)]))?;
        on_agents(format!("elastic -f job.json -h {} -d 4s -D results --agents {agents}", nginx.address))
    };
    grow(bench, ("elastic --swarm for 4 s, {} agents", 2), |agents| elastic(agents, 1000))?;
    grow(bench, ("elastic --swarm for 4 s, batches of {}", 1000), |batch_size| elastic(2, batch_size))
}
