//! The program as `cargo install` gives it, from the last commit.

use nntp_bench::artifact::Status;
use testbed::tool;

use crate::bench::{Bench, CHECKOUT};

#[test]
#[ignore = "needs root, git and some minutes"]
fn an_installed_copy_runs_from_an_empty_folder_with_its_source_gone() {
    let (bench, home) = (Bench::native(), tempfile::tempdir().unwrap());
    let (cargo, root, target) = (env!("CARGO"), home.path().display(), env!("CARGO_TARGET_TMPDIR"));
    tool(&format!(
        "nice -n 19 {cargo} install --git file://{CHECKOUT} nntp-bench --locked --debug --root {root} --target-dir {target}/install"
    ));
    let hide = format!("for source in {CHECKOUT} ${{CARGO_HOME:-$HOME/.cargo}}; do mount -t tmpfs none $source; done");
    let run = format!(
        "XDG_CACHE_HOME={root} {root}/bin/nntp-bench run --size 8MiB --rounds 1 --clients reference --runtime native"
    );
    tool(&format!("cd {} && unshare --mount sh -ec '{hide}; {run}'", bench.path("").display()));

    assert_eq!(bench.statuses(), [Status::Passed; 2]);
    assert!(bench.artifact_path().with_extension("html").exists());
    let revision = tool(&format!("git -C {CHECKOUT} rev-parse HEAD"));
    assert!(tool(&format!("{root}/bin/nntp-bench --version")).ends_with(&format!("({revision:.12})")));
}
