//! Load and matrices on a Swarm of two real engines.

use std::collections::HashSet;
use std::fs;

use nntp_bench::artifact::Status;
use rustix::process::Signal;
use serde_json::{Value, json};
use testbed::engines::{Engines, HERE, NAMES};
use testbed::eventually;
use testbed::servers::{Nginx, Registry, free_address_on};
use testbed::stub::{Answer, Stub};

use crate::bench::{Bench, SMALL};

struct Swarm {
    engines: Engines,
    bench: Bench,
    flags: String,
}

#[test]
#[ignore = "needs root, dockerd, docker-registry and nginx"]
fn on_two_nodes() {
    let (mut bench, engines) = (Bench::docker(), Engines::start());
    engines.form_swarm();
    let registry = Registry::start(&bench.path(""), free_address_on(HERE));
    bench.set("DOCKER_HOST", &engines.host(0));
    let mut swarm = Swarm { engines, bench, flags: format!("--swarm --registry {}", registry.address) };

    swarm.a_matrix_keeps_each_round_on_one_node();
    swarm.a_missing_helper_is_not_blamed_on_the_client();
    swarm.merged_counts_equal_the_targets_log();
    swarm.merged_percentiles_equal_those_of_the_raw_records();
    swarm.ctrl_c_leaves_nothing();
    swarm.a_lost_node_makes_the_result_incomplete();
}

impl Swarm {
    fn assert_nothing_is_left(&self, nodes: usize) {
        assert_eq!(["service ls -q", "secret ls -q"].map(|list| self.engines.docker(0, list)), ["", ""]);
        (0..nodes).for_each(|node| eventually("the node has nothing left", || self.engines.leftovers(node).is_empty()));
    }

    fn a_matrix_keeps_each_round_on_one_node(&self) {
        let Self { bench, flags, .. } = self;
        bench
            .call(&format!("{SMALL} {flags} {} --clients reference,./cores --rounds 4", bench.misbehaving("cores")))
            .exits(0);
        let artifact = bench.artifact();
        let rounds: Vec<HashSet<_>> =
            artifact.legs.chunks(2).map(|round| round.iter().map(|leg| leg.node.clone().unwrap()).collect()).collect();
        assert!(rounds.iter().all(|nodes| nodes.len() == 1) && rounds[0] != rounds[3], "{rounds:?}");
        assert!(
            artifact.nodes.iter().map(|node| &node.name).eq(NAMES)
                && artifact.nodes.iter().all(|node| node.calibration.is_some())
        );
        assert!(artifact.legs.iter().all(|leg| leg.resources.as_ref().unwrap().cpu_s > Some(0.0)));
        assert_eq!(
            (artifact.comparisons[0].rounds, artifact.summary[0].case.nodes.as_deref()),
            (4, Some("node-a, node-b"))
        );
        bench.call(&format!("audit {}", bench.artifact_path().display())).says("Consistent");
        self.assert_nothing_is_left(2);
    }

    fn a_missing_helper_is_not_blamed_on_the_client(&self) {
        let Self { bench, flags, .. } = self;
        let client = bench.misbehaving("slow");
        bench.edit("slow/adapter.toml", "[\"queue\"]", "['7z']");
        bench.edit(
            "slow/adapter.toml",
            "[program]\n",
            "[program]\nhelpers.unpack = ['none-such']\nhelper_for.7z = 'unpack'\n",
        );
        bench.call(&format!("{SMALL} {flags} {client} --size 1MiB --scenarios raw,unpack-7z"));
        assert_eq!(bench.statuses(), [Status::Passed, Status::Error]);
    }

    fn merged_counts_equal_the_targets_log(&self) {
        let Self { bench, flags, .. } = self;
        let nginx = Nginx::start_on(
            free_address_on(HERE),
            &bench.path(""),
            "",
            "location / { return 200; } location /gone { return 404; }",
        );
        bench.write("w.toml", "format_version = 1\nrequests = [{ path = '/' }, { path = '/gone' }]");
        bench
            .call(&format!(
                "http {} --worker w.toml -r 2 -n 300 --duration 3s --agents 3 --start-in 8s {flags}",
                nginx.address
            ))
            .exits(0);

        let (load, log) = (bench.load(), fs::read_to_string(bench.path("access.log")).unwrap());
        let counted = |status: &str| {
            load.outcomes.iter().filter(|outcome| outcome.outcome == status).map(|outcome| outcome.count).sum::<u64>()
        };
        assert_eq!(["200", "404"].map(counted), ["200", "404"].map(|status| log.matches(status).count() as u64));
        assert_eq!((load.counts.scheduled, load.workers, load.requested_rate), (1800, 6, Some(600.0)));
        assert_eq!(load.timeline.iter().map(|point| point.succeeded + point.errors).sum::<u64>(), load.counts.answered);
        assert!(load.agents.iter().all(|agent| agent.scheduled == Some(600)));
        assert_eq!(load.agents.iter().map(|agent| agent.seed).collect::<HashSet<_>>().len(), 3);
        assert_eq!(load.agents.iter().map(|agent| &agent.node).collect::<HashSet<_>>().len(), 2);
        self.assert_nothing_is_left(2);
    }

    fn merged_percentiles_equal_those_of_the_raw_records(&self) {
        let Self { bench, flags, engines } = self;
        let cluster = Stub::start_on(HERE, |_| {
            Answer::Json(200, json!({"version": {"number": "9.0.0"}, "status": "green"}).to_string())
        });
        let job = json!({"job_id": "j", "driver": "example", "concurrency": 4, "rate_limit": 300, "operations": [{"name": "cluster_health"}]});
        bench.write("job.json", json!({"jobs": [job]}).to_string());
        fs::create_dir(engines.path("records")).unwrap();
        let call = format!(
            "elastic -f job.json -h {} -d 3s -a 3 -D results --start-in 8s {flags} --agent-dir {}",
            cluster.address,
            engines.path("records").display()
        );
        let mut run = Bench::spawn(bench.command(&call).env("ELASTIC_CREDS", "user:hunter2"));
        run.await_line("Agent");
        assert!(
            !engines.docker(0, &format!("service inspect {}", engines.docker(0, "service ls -q"))).contains("hunter2")
        );
        run.finish().exits(0);

        let files = fs::read_dir(engines.path("records")).unwrap().map(|file| file.unwrap().path());
        let details: Vec<_> = files
            .filter(|path| path.extension().unwrap() == "detail")
            .map(|path| fs::read_to_string(path).unwrap())
            .collect();
        let records =
            details.iter().flat_map(|text| text.lines()).map(|line| serde_json::from_str::<Value>(line).unwrap());
        let mut raw: Vec<_> = records.map(|record| record["latency"].as_f64().unwrap()).collect();
        raw.sort_by(f64::total_cmp);
        let latency = bench.load().latency.unwrap();
        assert_eq!((details.len(), raw.len(), bench.load().counts.succeeded), (3, 900, 900));
        for (merged, rank) in
            [(latency.p50_ms, 450), (latency.p90_ms, 810), (latency.p99_ms, 891), (latency.max_ms, 900)]
        {
            // The histogram keeps three digits, and a rank that is a whole number may round up.
            let is_close = |raw: &f64| (merged - raw).abs() <= 0.001 + raw / 1000.0;
            assert!(raw[rank - 1..].iter().take(2).any(is_close), "{merged} at {rank}");
        }
        assert!(cluster.requests("").iter().all(|request| request.contains("Basic dXNlcjpodW50ZXIy")));

        // An agent whose disk is full still reports its totals.
        std::os::unix::fs::symlink("/dev/full", engines.path("records/rankin_full_1.detail")).unwrap();
        bench.call(&format!("{call} -r full")).exits(1).says("agent 1").says("No space left");
        assert_eq!(bench.load().counts.scheduled, 900);
    }

    fn start_slow_matrix(&self) -> crate::bench::Running {
        self.bench.write("slow.toml", "format_version = 1\nrate = '6%'\nfiles = [{ name = 'a', size = '100%' }]");
        let mut run =
            self.bench.start(&format!("{SMALL} {} --clients reference --scenarios ./slow.toml --rounds 2", self.flags));
        run.await_line("Swarm: 2 nodes");
        (0..2).for_each(|node| eventually("a client runs", || self.engines.docker(node, "ps").contains("-client")));
        run
    }

    fn ctrl_c_leaves_nothing(&self) {
        let run = self.start_slow_matrix();
        run.signal(Signal::INT);
        run.finish().exits(130).says("did not reach its end");
        self.assert_nothing_is_left(2);
    }

    fn a_lost_node_makes_the_result_incomplete(&mut self) {
        let target = Stub::start_on(HERE, |_| Answer::Json(200, String::new()));
        let matrix = self.start_slow_matrix();
        let load = self.bench.start(&format!(
            "http {} --duration 12s --agents 2 --start-in 4s --results-dir load {}",
            target.address, self.flags
        ));
        eventually("the load has begun", || {
            self.engines.docker(1, "ps --no-trunc").contains("agent load") && !target.requests("").is_empty()
        });
        self.engines.stop(1);

        load.finish().exits(1).says("incomplete: agent").says("its node stopped answering");
        let file =
            fs::read_dir(self.bench.path("load")).unwrap().next().unwrap().unwrap().path().with_extension("json");
        let leg = nntp_bench::artifact::read(&file).unwrap().legs.remove(0);
        assert_eq!((leg.status, leg.load.unwrap().counts.scheduled), (Status::Error, 240));

        matrix.finish().exits(1).says("the result is incomplete, as node node-b was lost");
        let artifact = self.bench.artifact();
        let mut ends: Vec<_> = artifact.legs.iter().map(|leg| (leg.node.as_deref().unwrap(), leg.status)).collect();
        ends.sort_by_key(|(node, _)| *node);
        assert_eq!(
            (ends, artifact.finished_at),
            (vec![("node-a", Status::Passed), ("node-b", Status::Interrupted)], None)
        );
        self.assert_nothing_is_left(1);
    }
}
