//! `run`, `gate` and `replay`, with the built-in client wherever that will do.

use anyhow::Result;

use super::{cost_of_legs, grow, grow_call, grow_legs};
use crate::bench::Bench;

pub const RUN: &str = "run --clients reference --runtime native --scenarios raw --rounds 1";
const INCONCLUSIVE: i32 = 3;

pub fn measure(bench: &Bench) -> Result<()> {
    for (case, flags) in [
        (("run, {} MiB", 512), "--size {}MiB"),
        (("run in Docker, {} MiB", 512), "--size {}MiB --runtime docker"),
        (("run of NZBGet over TLS, {} MiB", 512), "--size {}MiB --profile tls --clients nzbget"),
        (("run under API load, {} MiB", 512), "--size {}MiB --scenarios http"),
        (("run, {} jobs", 4), "--size 32MiB --scenarios queue --jobs {}"),
        (("run, {} connections", 8), "--connections {}"),
        (("run, {} rounds", 3), "--size 8MiB --rounds {}"),
        (("run --publish, {} rounds", 3), "--size 8MiB --publish --rounds {}"),
        (("run --rounds auto, for {} s", 6), "--size 8MiB --rounds auto --precision 0.001% --time-budget {}s"),
    ] {
        grow_legs(bench, case, &format!("{RUN} {flags}"))?;
    }
    grow_call(bench, ("run --dry-run, {} rounds", 1000), &format!("{RUN} --dry-run --rounds {{}}"))?;

    let run = |flags: &str| cost_of_legs(bench, &mut bench.command(&format!("{RUN} {flags}")), 0);
    grow(bench, ("run, {} files", 2000), |files| {
        bench.write("files.toml", &format!("files = [{{ name = '{{n}}', size = '100%', count = {files} }}]"))?;
        run("--scenarios ./files.toml")
    })?;
    grow(bench, ("run, {} clients", 4), |clients| {
        let labelled = Vec::from_iter((0..clients).map(|label| format!("reference@c{label}")));
        run(&format!("--size 8MiB --clients {}", labelled.join(",")))
    })?;

    let replay = |flags: String| {
        run(&flags)?;
        cost_of_legs(bench, bench.command("replay").arg(bench.newest_artifact("results")?), 0)
    };
    grow(bench, ("replay, {} MiB", 512), |mib| replay(format!("--size {mib}MiB")))?;
    grow(bench, ("replay, {} rounds", 3), |rounds| replay(format!("--size 8MiB --rounds {rounds}")))?;

    let gate = |flags: String, exit_code| {
        let builds = format!("--baseline {0} --candidate {0}", bench.program.display());
        let call = format!("gate --client reference {builds} --runtime native --margin 100% {flags}");
        cost_of_legs(bench, &mut bench.command(&call), exit_code)
    };
    // On a paced line, six rounds are enough to pass.
    bench.write("paced.toml", "bandwidth = '100 MB/s'")?;
    grow(bench, ("gate, {} rounds", 6), |rounds| {
        gate(format!("--size 8MiB --profile ./paced.toml --rounds {rounds}"), 0)
    })?;
    grow(bench, ("gate, {} MiB", 256), |mib| gate(format!("--size {mib}MiB --rounds 2"), INCONCLUSIVE))
}
