//! `audit`, the schema, and the rule for the number of rounds.

use serde_json::{Value, json};
use testbed::tool;

use crate::bench::{Bench, CHECKOUT, SMALL};

#[test]
fn it_catches_edits_and_lists_what_stands_in_the_way() {
    let bench = Bench::native();
    bench
        .call(&format!(
            "{SMALL} {} --clients reference,./gives-up --rounds 2 --set reference.pipelining=3",
            bench.misbehaving("gives-up")
        ))
        .exits(1);
    let audit = |change: &dyn Fn(&mut Value)| bench.call(&format!("audit {}", bench.tamper(change)));
    audit(&|_| {})
        .exits(3)
        .says("Consistent")
        .says("cannot pull gives-up by digest")
        .says("ran with pipelining=3")
        .says("not authenticity");

    let legs = bench.artifact().legs;
    let [passed, failed] =
        [true, false].map(|wanted| legs.iter().position(|leg| leg.elapsed_s.is_some() == wanted).unwrap());
    let scale = |value: &mut Value, factor: f64| *value = json!(value.as_f64().unwrap() * factor);
    audit(&|file| scale(&mut file["legs"][passed]["elapsed_s"], 0.99))
        .exits(1)
        .says("its time is not when its last job ended");
    let edit_everywhere = |file: &mut Value| {
        let leg = &mut file["legs"][passed];
        (leg["elapsed_s"], leg["jobs"][0]["completed_s"], leg["server"]["tail_s"], leg["throughput_mib_s"]) =
            (json!(9.0), json!(9.0), json!(null), json!(null));
    };
    audit(&edit_everywhere).exits(1).says("its time does not fit its trace");
    audit(&|file| drop(file["legs"].as_array_mut().unwrap().remove(failed)))
        .exits(1)
        .says("the plan has 4 legs and the file 3");
    audit(&|file| file["legs"].as_array_mut().unwrap().swap(0, 1))
        .exits(1)
        .says("not the one that the seed puts there");
    audit(&|file| file["legs"][failed]["status"] = json!("passed")).exits(1).says("its output was not proved");
    audit(&|file| scale(&mut file["summary"][0]["median_elapsed_s"], 0.9))
        .exits(1)
        .says("summary[0].median_elapsed_s is");
    audit(&|file| file["arguments"]["rounds"] = json!(4_000_000_000_u32)).exits(1).says("not those of the arguments");
    let on_battery = |file: &mut Value| {
        (file["host"]["on_battery"], file["host"]["cpu"], file["harness"]["git_modified"]) =
            (json!(true), json!(null), json!(true))
    };
    audit(&on_battery).exits(3).says("its battery").says("processor of the host is unknown").says("modified checkout");
}

#[test]
fn a_sound_artifact_is_fit_to_publish() {
    let bench = Bench::native();
    bench
        .call(&format!("{SMALL} --clients reference --publish --rounds 3 --warmup 0"))
        .exits(0)
        .says("it is a self-test");
    let hide = |file: &mut Value| file["self_test"] = json!(false);
    bench.call(&format!("audit {}", bench.tamper(hide))).exits(3).says("it is a self-test");
    let mend = |file: &mut Value| {
        let image = json!({"reference": "a/b:1", "id": "", "digest": format!("a/b@sha256:{}", "0".repeat(64))});
        (file["clients"][0]["origin"], file["clients"][0]["image"]) = (json!("chosen_image"), image);
        (file["self_test"], file["summary"][0]["doubted"]) = (json!(false), json!(0));
        (0..3).for_each(|leg| file["legs"][leg]["flags"] = json!([]));
        (file["harness"]["git_revision"], file["harness"]["git_modified"], file["host"]["on_battery"]) =
            (json!("0"), json!(false), json!(false));
        file["host"]["storage"]["filesystem"] = json!("ext4");
    };
    bench.call(&format!("audit {}", bench.tamper(mend))).exits(0).says("Nothing else stands in the way");
}

#[test]
fn publish_balances_the_rounds_and_warms_up() {
    let plan = Bench::native().call("run --publish --scenarios raw --dry-run").exits(0);
    plan.says("20 s or more").says("warm-up 1").says("36 legs");
}

#[test]
fn auto_rounds_stop_at_the_precision_or_the_budget() {
    let bench = Bench::native();
    let auto = format!("{SMALL} --clients reference --size 1MiB --rounds auto");
    bench.call(&format!("{auto} --time-budget 10ms")).exits(0).says("until the time budget ran out");
    assert_eq!(bench.statuses().len(), 2);

    bench.write("paced.toml", "format_version = 1\nbandwidth = '4 MB/s'");
    bench
        .call(&format!("{auto} --profile ./paced.toml --precision 100%"))
        .exits(0)
        .says("until the intervals reached the precision");
    assert_eq!(bench.statuses().len(), 8);
    bench.call(&format!("audit {}", bench.artifact_path().display())).says("Consistent");
    bench.call("run --precision 2%").exits(2).says("--rounds auto");
    bench.call("run --rounds auto --precision 0.05").exits(2).says("with its sign");
}

#[test]
fn the_published_schema_is_the_current_one() {
    let published = std::fs::read_to_string(format!("{CHECKOUT}/docs/artifact.schema.json")).unwrap();
    assert!(
        Bench::native().call("schema").exits(0).text == published,
        "run: ./run.sh schema > docs/artifact.schema.json"
    );
}

#[test]
#[ignore = "needs jsonschema"]
fn artifacts_follow_the_schema() {
    let bench = Bench::native();
    bench.call(&format!("{SMALL} --clients reference,nzbget --scenarios raw,http")).exits(1);
    let check = |file: &str| {
        tool(&format!("jsonschema -i {file} {CHECKOUT}/docs/artifact.schema.json >/dev/null 2>&1; echo $?"))
    };
    assert_eq!(check(&bench.artifact_path().display().to_string()), "0");
    assert_eq!(
        check(&bench.path(bench.tamper(|file| file["legs"][0]["status"] = json!("won"))).display().to_string()),
        "1"
    );
}
