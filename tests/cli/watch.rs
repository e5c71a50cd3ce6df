//! `watch`, against a real registry, and against a stub for tokens, pages and rate limits.

use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::json;
use testbed::servers::{Registry, free_address};
use testbed::stub::{Answer, Stub};
use testbed::tool;

use crate::bench::{Bench, CHECKOUT, SMALL};

fn follow(bench: &Bench, image: &str, releases: &str) {
    bench.call("clients new mine").exits(0);
    let tables = format!("[image]\nreference = '{image}:0'\n[releases]\n{releases}\n[program]\n");
    bench.edit("mine/adapter.toml", "[program]\n", &tables);
}

#[test]
#[ignore = "needs Docker and docker-registry"]
fn a_pushed_tag_triggers_exactly_one_run_pinned_by_digest() {
    let bench = Bench::docker();
    let registry = Registry::start(&bench.path(""), free_address());
    bench.call(&format!("{SMALL} --clients reference")).exits(0);
    let (base, repository) =
        (bench.artifact().clients.remove(0).source.image.unwrap().reference, format!("{}/mine", registry.address));
    tool(&format!("rm -r {}", bench.path("results").display()));
    let push = |tag: &str| {
        let name = format!("{repository}:{tag}");
        let said = tool(&format!(
            "printf 'FROM {base}\\nENV V={tag}' | docker build -q -t {name} - && docker push {name} && docker rmi {name}"
        ));
        format!("{repository}@{}", said.split("digest: ").nth(1).unwrap().split(' ').next().unwrap())
    };
    follow(&bench, &repository, r"tags = 'v\d+\.\d+'");
    let look = |flags: &str| {
        bench.call(&format!("watch --once --clients ./mine --scenarios raw --size 1MiB --rounds 1 {flags}"))
    };
    let runs = || tool(&format!("ls {}/comparison_*.json | wc -l", bench.path("results").display()));
    let digest = || bench.artifact().clients.remove(0).source.image.unwrap().digest.unwrap();

    let first = push("v1.9");
    look("").exits(0).says("v1.9, which is new");
    push("v2.0-rc1");
    look("").exits(0);
    assert_eq!((runs().as_str(), digest()), ("1", first.clone()));

    let second = push("v1.10");
    look("--memory-limit 1MiB").exits(1);
    look("").exits(0).says("v1.10, which is new");
    look("").exits(0);
    assert_eq!((runs().as_str(), digest()), ("2", second.clone()));
    assert_eq!(
        std::fs::read_to_string(bench.path("results/index.html")).unwrap().matches("<a href=\"./comparison_").count(),
        2
    );
    tool(&format!("docker rmi {first} {second}"));
}

#[test]
fn tokens_pages_rate_limits_and_pre_releases_are_minded() {
    let (mut bench, is_limited) = (Bench::native(), AtomicBool::new(true));
    let stub = Stub::start(move |request| {
        let (path, host) =
            (request.split(' ').nth(1).unwrap(), request.lines().find_map(|line| line.strip_prefix("host: ")).unwrap());
        let release = |tag: &str, prerelease: bool| json!({"tag_name": tag, "draft": false, "prerelease": prerelease});
        match path {
            _ if path.starts_with("/token?service=s&scope=repository") => {
                Answer::Json(200, r#"{"token": "pull"}"#.into())
            }
            _ if path.starts_with("/v2/") && !request.contains("Bearer pull") => Answer::Headed(
                401,
                format!(
                    "WWW-Authenticate: Bearer realm=\"http://{host}/token\",service=\"s\",scope=\"repository:a/b:pull\""
                ),
                String::new(),
            ),
            "/v2/a/b/tags/list?n=1000" => Answer::Headed(
                200,
                "Link: </v2/a/b/tags/list?last=1>; rel=\"next\"".into(),
                r#"{"tags": ["v1"]}"#.into(),
            ),
            "/v2/a/b/tags/list?last=1" => Answer::Json(200, r#"{"tags": ["v12", "latest"]}"#.into()),
            "/v2/a/b/manifests/v12" | "/v2/a/b/manifests/7" => {
                Answer::Headed(200, "Docker-Content-Digest: sha256:ab".into(), String::new())
            }
            "/repos/o/limited/releases?per_page=100" => Answer::Headed(403, "Retry-After: 3000".into(), String::new()),
            "/repos/o/n/releases?per_page=100" if is_limited.swap(false, Ordering::Relaxed) => {
                Answer::Headed(429, "Retry-After: 1".into(), String::new())
            }
            "/repos/o/n/releases?per_page=100" => Answer::Headed(
                200,
                format!("Link: <http://{host}/second>; rel=\"next\", <http://{host}/second>; rel=\"last\""),
                json!([release("v8", true), release("v6", false)]).to_string(),
            ),
            "/second" => Answer::Json(200, json!([release("v7", false)]).to_string()),
            _ => Answer::Json(404, String::new()),
        }
    });
    bench
        .set("GITHUB_API_URL", &format!("http://{}", stub.address))
        .set("GITHUB_TOKEN", "secret")
        .set("NO_PROXY", "127.0.0.1");
    follow(&bench, &format!("{}/a/b", stub.address), r"tags = 'v(\d+)'");
    let look = || bench.call("watch --once --dry-run --clients ./mine");
    look().exits(0).says("mine: v12, which is new");

    bench.edit("mine/adapter.toml", "[releases]", "[releases]\ngithub = 'o/n'");
    look().exits(1).says("waiting 1 s").says("a/b:v7 is not in the registry yet");
    bench.edit("mine/adapter.toml", "[releases]", "[releases]\nimage_tag = '$1'");
    look().exits(0).says("mine: v7, which is new");
    assert!(
        stub.requests("GET /second")[0].contains("Bearer secret")
            && stub.requests("HEAD").iter().all(|request| !request.contains("secret"))
    );
    tool(&format!("cp -r {} {}", bench.path("mine").display(), bench.path("other").display()));
    bench.edit("mine/adapter.toml", "o/n", "o/limited");
    let both = bench.call("watch --once --dry-run --clients ./mine,./other");
    both.exits(1).says("another 3000 s").says("other: v7, which is new");
    assert!(!bench.path("results").exists());
    bench.call("watch --once --clients reference").exits(2).says("[releases]");

    // Runs for publishing start from the last one's size, so that they make a trend.
    bench.call(&format!("{SMALL} --clients reference --size 3MiB")).exits(0);
    let watched = bench.tamper(|artifact| artifact["command"] = "watch".into());
    std::fs::rename(bench.path(watched), bench.artifact_path()).unwrap();
    bench.call("watch --once --dry-run --publish --clients ./other --scenarios raw").exits(0).says(" 3 MiB");
}

#[test]
#[ignore = "needs actionlint and systemd-analyze"]
fn the_workflows_and_units_are_valid() {
    tool(&format!("actionlint {CHECKOUT}/.github/workflows/*.yml {CHECKOUT}/contrib/github/*.yml"));
    let (bench, units) = (Bench::native(), format!("{CHECKOUT}/contrib/systemd"));
    let program = crate::bench::PROGRAM;
    let copy = format!("cp {units}/* . && sed -i 's|=nntp-bench |={program} |' *.service");
    assert_eq!(
        tool(&format!(
            "cd {} && {copy} && systemd-analyze verify ./*.timer ./*.service 2>&1 | {{ grep nntp-bench || true; }}",
            bench.path("").display()
        )),
        ""
    );
}
