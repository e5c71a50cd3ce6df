//! `run` and `gate`, with the built-in client wherever that will do.

use anyhow::Result;

use super::{grow, grow_call};
use crate::bench::{Bench, cost};

const RUN: &str = "run --clients reference --runtime native --scenarios raw --rounds 1";

pub fn measure(bench: &Bench) -> Result<()> {
    for (case, flags) in [
        (("run, {} MiB", 512), "--size {}MiB"),
        (("run in Docker, {} MiB", 512), "--size {}MiB --runtime docker"),
        (("run of NZBGet over TLS, {} MiB", 512), "--size {}MiB --profile tls --clients nzbget"),
        (("run under API load, {} MiB", 512), "--size {}MiB --scenarios http"),
        (("run, {} jobs", 4), "--size 32MiB --scenarios queue --jobs {}"),
        (("run, {} connections", 8), "--connections {}"),
        (("run, {} rounds", 3), "--size 8MiB --rounds {}"),
        (("run --dry-run, {} rounds", 1000), "--dry-run --rounds {}"),
    ] {
        grow_call(bench, case, &format!("{RUN} {flags}"))?;
    }
    grow(bench, ("run, {} files", 2000), |files| {
        bench.write("files.toml", &format!("files = [{{ name = '{{n}}', size = '100%', count = {files} }}]"))?;
        cost(&mut bench.command(&format!("{RUN} --scenarios ./files.toml")))
    })?;

    let gate = format!(
        "gate --client reference --baseline {0} --candidate {0} --runtime native --margin 100%",
        bench.program.display()
    );
    grow_call(bench, ("gate, {} rounds", 4), &format!("{gate} --size 8MiB --rounds {{}}"))?;
    grow_call(bench, ("gate, {} MiB", 256), &format!("{gate} --size {{}}MiB --rounds 2"))
}
