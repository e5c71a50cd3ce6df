//! `doctor`: looks at everything that a run depends on, and gives a fix for each finding.

use anyhow::Result;
use nntp_mock::size;

use super::{clients, print, request};
use crate::artifact::{Engine, Storage};
use crate::cli::Venue;
use crate::input::wrong_call;
use crate::profiler::Cgroup;
use crate::runtime::{self, Needs, Runtime, find_helpers};
use crate::sidecar::Relay;

/// Enough for a run with the default flags.
const USUAL_DISK_NEED: u64 = 3 << 30;

#[derive(Clone, Copy, PartialEq, strum::Display)]
#[strum(serialize_all = "lowercase")]
enum Verdict {
    Ok,
    /// A run works, with less than it could have.
    Warning,
    Problem,
}

#[derive(Default)]
struct Findings {
    has_problem: bool,
}

impl Findings {
    fn add(&mut self, verdict: Verdict, subject: &str, text: impl std::fmt::Display) {
        self.has_problem |= verdict == Verdict::Problem;
        print(format!("{verdict:<8} {subject:<10} {text}"));
    }
}

/// Returns whether a run can start.
pub async fn doctor(venue: Venue) -> Result<bool> {
    let work_dir = venue.work_dir.as_deref().map(request::work_dir).transpose().map_err(wrong_call)?;
    let mut findings = Findings::default();
    let mut runtime = match runtime::choose(venue.runtime).await {
        Ok(runtime) => runtime,
        Err(error) => {
            findings.add(Verdict::Problem, "engine", format!("{error:#}"));
            return Ok(false);
        }
    };
    check_engine(&mut findings, &runtime.engine(), venue.runtime);
    match runtime.claim(Needs { work_dir, ..Needs::default() }).await {
        Ok(_) => {
            check_disk(&mut findings, &runtime.storage().await?);
            match runtime.accounting().await {
                Ok(Cgroup::V1 { .. }) => findings.add(Verdict::Ok, "cgroups", "v1 counters can be read"),
                Ok(Cgroup::V2(_)) => findings.add(Verdict::Ok, "cgroups", "v2 counters can be read"),
                Err(error) => findings.add(Verdict::Warning, "cgroups", format!("{error:#}")),
            }
        }
        Err(error) => findings.add(Verdict::Problem, "engine", format!("{error:#}")),
    }
    runtime.release().await?;
    check_clients(&mut findings, &*runtime).await?;
    Ok(!findings.has_problem)
}

fn check_engine(findings: &mut Findings, engine: &Engine, asked: runtime::Kind) {
    match engine {
        Engine::Native { .. } if asked == runtime::Kind::Auto => {
            findings.add(
                Verdict::Warning,
                "engine",
                format!("no Docker engine answers; start one, or go on with {engine}"),
            );
        }
        Engine::Native { not_isolated } if !not_isolated.is_empty() => {
            findings.add(
                Verdict::Warning,
                "engine",
                format!("{engine}; for full isolation, use Docker or run as root"),
            );
        }
        _ => findings.add(Verdict::Ok, "engine", engine),
    }
}

fn check_disk(findings: &mut Findings, storage: &Storage) {
    let (free, filesystem) =
        (size::display(storage.free_bytes), storage.filesystem.as_deref().unwrap_or("an unknown filesystem"));
    let (verdict, advice) = match filesystem {
        _ if storage.free_bytes < USUAL_DISK_NEED => {
            (Verdict::Problem, "; a default run needs 3 GiB, so lower --size or use --work-dir")
        }
        "tmpfs" => {
            (Verdict::Warning, "; downloads there count as the client's memory, so choose a disk with --work-dir")
        }
        _ => (Verdict::Ok, ""),
    };
    findings.add(verdict, "disk", format!("{free} free on {filesystem}{advice}"));
}

async fn check_clients(findings: &mut Findings, runtime: &dyn Runtime) -> Result<()> {
    let is_native = matches!(runtime.engine(), Engine::Native { .. });
    for (entrant, finding) in clients::survey(runtime).await? {
        let (name, spec) = (entrant.id(), &entrant.adapter.spec);
        match finding {
            Ok(source) => findings.add(Verdict::Ok, &name, source),
            Err(error) => findings.add(Verdict::Warning, &name, format!("{error:#}")),
        }
        let port = spec.api.host_port;
        if port != 0 && Relay::bind(port).await?.local_addr()?.port() != port {
            findings.add(
                Verdict::Warning,
                &name,
                format!("port {port} is taken; free it, or find the API's port in the trace"),
            );
        }
        let helpers = spec.program.iter().flat_map(find_helpers);
        let missing: Vec<_> = helpers.filter(|(_, path)| path.is_none()).map(|(helper, _)| helper).collect();
        if !missing.is_empty() {
            let when = if is_native { "" } else { " before you use --binary" };
            findings.add(
                Verdict::Warning,
                &name,
                format!("cannot find its helpers {}; install them{when}", missing.join(", ")),
            );
        }
    }
    Ok(())
}
