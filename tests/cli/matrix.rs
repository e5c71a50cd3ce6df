//! The matrix scripts, with the built-in client and small sizes.

use testbed::tool;

use crate::bench::{Bench, CHECKOUT, PROGRAM};

/// Returns its output, and then the files that it wrote.
fn run_matrix(name: &str, environment: &str, flags: &str) -> String {
    let bench = Bench::native();
    let (home, script) = (bench.path("").display().to_string(), format!("{CHECKOUT}/scripts/run-{name}-matrix.sh"));
    tool(&format!(
        "cd {home} && XDG_CACHE_HOME={home} NNTP_BENCH={PROGRAM} {environment} {script} --results-dir out \
         --runtime native --clients reference --rounds 1 {flags} 2>&1; echo exit $?; find out -type f"
    ))
}

#[test]
fn each_point_gets_an_artifact_a_report_and_a_log() {
    let output = run_matrix("quick", "API_TRANSPORT=auto", "--size 1MiB");
    let files = output.split_once("exit 0\n").expect(&output).1;
    for (point, ending) in
        ["/1GiB/", "/5GiB/"].into_iter().flat_map(|point| [".json", ".html", ".log"].map(|ending| (point, ending)))
    {
        assert_eq!(files.lines().filter(|file| file.contains(point) && file.ends_with(ending)).count(), 1, "{files}");
    }
}

#[test]
fn a_failed_point_does_not_stop_the_rest() {
    let output = run_matrix("extended", "LOW_MEMORY_LIMIT=lots", "--timeout never");
    assert!(output.contains("exit 1") && output.matches("did not pass").count() == 4, "{output}");
    assert!(output.contains("invalid value 'lots' for '--memory-limit"));
}

#[test]
fn the_connection_matrix_has_its_points_and_scenarios() {
    let output = run_matrix("connection", "", "--dry-run");
    assert!(output.contains("exit 0") && output.matches("7 legs").count() == 4, "{output}");
    assert!(
        output.lines().any(|line| line.contains("par2-high-loss") && line.contains(" 100 ") && line.ends_with("1 GiB"))
    );
}
