//! The two Compose set-ups.

use nntp_bench::artifact::{Status, Transport};
use testbed::{eventually, tool};

use crate::bench::{Bench, CHECKOUT, SMALL};

/// Takes its containers down when it is dropped.
pub struct Project(String);

impl Project {
    pub fn new(environment: &str, file: &str) -> Self {
        let compose = tool("docker compose version >/dev/null 2>&1 && echo docker compose || echo docker-compose");
        Self::with(&compose, environment, file)
    }

    pub fn with(compose: &str, environment: &str, file: &str) -> Self {
        Self(format!("{environment} {compose} -p nntp-bench-test -f {file}"))
    }

    pub fn call(&self, arguments: &str) -> String {
        tool(&format!("{} {arguments}", self.0))
    }
}

impl Drop for Project {
    fn drop(&mut self) {
        self.call("down --volumes --timeout 1");
    }
}

#[test]
#[ignore = "needs Docker Compose"]
fn the_fixture_stays_up_and_downloads_its_nzb() {
    let bench = Bench::docker();
    let directions = bench.call("clients compose sabnzbd --size 4MiB").exits(0).text;
    let key = &directions.split_once(", key ").unwrap().1[..32];
    let project = Project::new("", &bench.path("fixture/compose.yaml").display().to_string());
    project.call("up -d");

    let api = |rest: &str| {
        tool(&format!(
            "curl -s --noproxy '*' 'http://127.0.0.1:18080/api?output=json&apikey={key}&mode='{rest} || true"
        ))
    };
    eventually("the API answers", || api("queue").contains("slots"));
    api(&format!("addfile -F name=@{}", bench.path("fixture/job.nzb").display()));
    eventually("the job completes", || api("history").contains("\"Completed\""));
    eventually("the file is there", || {
        !tool(&format!("find {} -size 4194304c", bench.path("fixture/downloads/complete").display())).is_empty()
    });
}

#[test]
#[ignore = "needs Docker Compose"]
fn the_controller_runs_in_a_container() {
    let bench = Bench::docker();
    // The built-in client's image is this very program, so it serves as the controller's.
    bench.call(&format!("{SMALL} --clients reference,nzbget")).exits(0);
    let [own, nzbget] = [0, 1].map(|client| bench.artifact().clients.remove(client).source.image.unwrap().reference);
    let environment = format!("NNTP_BENCH_IMAGE={own} RESULTS_DIR={}", bench.path("results").display());
    let project = Project::new(&environment, &format!("{CHECKOUT}/compose/controller.yaml"));
    // The engine cannot see the controller's cache, so the fixture has to be copied.
    project.call(&format!(
        "run -T --rm controller {SMALL} --scenarios raw,par2-basic --clients nzbget --image nzbget={nzbget}"
    ));

    assert_eq!(bench.statuses(), [Status::Passed; 2]);
    for leg in bench.artifact().legs {
        assert_eq!(leg.api_transport, Some(Transport::Network));
        assert_eq!(format!("{:?}", leg.resources.unwrap().unknown), "{}");
    }
    assert_eq!(bench.leftovers(), [""; 0]);
}
