//! `gate`, on a paced line, where a leg's time hardly varies however busy the machine is.

use nntp_bench::artifact::{GateVerdict, Metric};

use crate::bench::{Bench, Ended, PROGRAM, misbehaving_client};

fn gate(bench: &Bench, flags: &str) -> Ended {
    if !bench.path("slow").exists() {
        bench.misbehaving("slow");
        bench.write("paced.toml", "format_version = 1\nbandwidth = '1 MB/s'");
    }
    let client = misbehaving_client();
    bench.call(&format!("gate --client ./slow --baseline {client} --candidate {client} --size 1MB --profile ./paced.toml --no-trace {flags}"))
}

fn verdicts(bench: &Bench) {
    gate(bench, "--margin 25%").exits(0).says("Gate: passed");
    let summary = std::fs::read_to_string(bench.artifact_path().with_extension("md")).unwrap();
    assert!(summary.starts_with("## Gate: passed") && summary.contains("| peak memory |"), "{summary}");

    gate(bench, "--set candidate.pipelining=62").exits(1).says("Gate: regressed");
    let checks = bench.artifact().gate.unwrap().checks;
    assert_eq!((checks[0].metric, checks[0].verdict), (Metric::Time, Some(GateVerdict::Regressed)));
    bench.call(&format!("audit {}", bench.artifact_path().display())).says("Consistent");
}

#[test]
fn the_same_build_passes_and_a_slower_one_regresses() {
    verdicts(&Bench::native());
}

#[test]
#[ignore = "needs Docker"]
fn in_containers_too() {
    verdicts(&Bench::docker());
}

#[test]
fn too_few_rounds_are_inconclusive_and_a_failing_candidate_is_a_regression() {
    let bench = Bench::native();
    gate(&bench, "--rounds 2").exits(3).says("too few rounds even to tell");
    let nowhere = format!(
        "replay {} --clients ./slow --binary slow={} --results-dir paced.toml",
        bench.artifact_path().display(),
        misbehaving_client()
    );
    bench.call(&nowhere).exits(3).says("cannot write");

    bench.misbehaving("flipped-byte");
    let (sound, faulty) = (PROGRAM, misbehaving_client());
    let builds = |baseline: &str, candidate: &str| {
        bench.call(&format!("gate --client ./flipped-byte --baseline {baseline} --candidate {candidate} --size 2MiB"))
    };
    builds(sound, &faulty).exits(1).says("Gate: regressed").says("wrong SHA-256");
    builds(&faulty, sound).exits(3).says("Gate: inconclusive");
    builds(sound, "some/image:1").exits(3).says("needs Docker");
    builds(sound, "./typo").exits(2).says("not an executable file");
}

#[test]
fn with_no_size_given_it_grows_until_legs_take_five_seconds() {
    let bench = Bench::native();
    bench.write("paced.toml", "format_version = 1\nbandwidth = '1 MB/s'");
    bench.write("small.toml", "format_version = 1\nfiles = [{ name = 'a', size = '0.2%' }]");
    let builds = format!("--client reference --baseline {PROGRAM} --candidate {PROGRAM}");
    bench
        .call(&format!("gate {builds} --scenarios ./small.toml --profile ./paced.toml --rounds 1"))
        .exits(3)
        .says("Trying 512 MiB");
    let legs = bench.artifact().legs;
    assert!(legs.len() == 2 && legs.iter().all(|leg| leg.payload_bytes > 2 << 20), "{legs:?}");
}
