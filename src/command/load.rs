//! `http` and `elastic`: a load generator on its own, with the same artifact and report as a run's.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue};
use jiff::Timestamp;
use tokio_util::sync::CancellationToken;

use super::fleet::{Extras, Fleet};
use crate::analysis::analyse;
use crate::artifact::{
    Artifact, Host, Invocation, Leg, LoadArguments, Redactor, ScenarioRecord, Status, Store, write_text,
};
use crate::cli::{ElasticArgs, HttpArgs};
use crate::input::{self, wrong_call};
use crate::load::elastic::{Cluster, Config, Results, Schedule, Workload};
use crate::load::http::{HttpLoad, Script, Traffic, Verb, header_name};
use crate::load::{Endpoint, Part};
use crate::load::{Level, Log, Sentry};
use crate::report::{html, terminal};

const LOG_WORKER: &str = "log";
const MAX_BODY: u64 = 256 << 20;

pub async fn http(mut args: HttpArgs, cancel: &CancellationToken) -> Result<bool> {
    let level = log_level(&mut args).map_err(wrong_call)?;
    let (load, files) = http_load(&args).map_err(wrong_call)?;
    let log = Log { level, sentry: args.sentry_dns.as_deref().map(Sentry::start).transpose().map_err(wrong_call)? };
    let arguments = LoadArguments {
        files,
        duration_s: load.duration.map(|time| time.as_secs_f64()),
        count: load.count,
        seed: load.seed,
    };
    let is_spread = args.spread.swarm.swarm;
    if is_spread && args.duration.is_none() {
        return Err(wrong_call("--swarm needs a --duration, by which its agents stop even if this program is gone"));
    }
    let mut record = Record::open(("http", "http", "Load on an HTTP service."), arguments, &args.results_dir)?;

    let pace = load.rate.map_or("flat out".to_owned(), |rate| format!("at {rate} requests per second each"));
    log.say(Level::Info, &format!("Starting {} workers against {}, {pace}", load.workers, load.endpoint));
    let (target, rules) = (load.endpoint.to_string(), &args.verdict.fail_if);
    if let Some(duration) = args.duration.filter(|_| is_spread) {
        let fleet = Fleet {
            args: &args.spread,
            agents: args.agents,
            duration,
            seed: load.seed,
            has_tls: target.starts_with("https"),
            extras: Extras::default(),
            folder: None,
        };
        fleet.launch(cancel).await?.settle(record.leg(), target, rules);
        record.leg().load.iter().flat_map(terminal::load_lines).for_each(|line| log.say(Level::Info, &line));
    } else {
        load.run(cancel, &log).await?.settle(record.leg(), target, rules);
    }
    let passed = record.close(&log);
    log.close().await;
    passed
}

/// smack-client's `-d` takes a value and ours need not, so it may have taken the URL for one.
pub fn log_level(args: &mut HttpArgs) -> Result<Level> {
    Ok(match args.debug.as_ref().map(|value| value.to_lowercase()).as_deref() {
        None | Some("false" | "no" | "0") => args.loglevel,
        Some("true" | "yes" | "1") => Level::Debug,
        Some(value) if value.contains("://") && args.url.is_none() => {
            args.url = args.debug.take();
            Level::Debug
        }
        Some(_) => bail!("-d takes true or false; for a run's length, use --duration"),
    })
}

/// Also returns the name of its worker file.
pub fn http_load(args: &HttpArgs) -> Result<(HttpLoad, Vec<String>)> {
    let is_plain = args.method.is_some() || args.body.is_some() || args.body_file.is_some();
    ensure!(args.url.is_some() || !is_plain, "a method or a body needs a URL to go to");
    let host =
        if args.host.parse::<std::net::Ipv6Addr>().is_ok() { format!("[{}]", args.host) } else { args.host.clone() };
    let mut endpoint =
        Endpoint::parse(&args.url.clone().unwrap_or(format!("{host}:{}", args.port)), "http", &args.trust)?;
    let mut headers = HeaderMap::new();
    for header in &args.headers {
        let (name, value) = header.split_once(':').context("write a header as 'Name: value'")?;
        headers.append(
            header_name(name)?,
            value.trim().parse().ok().with_context(|| format!("the header {name} must be one line"))?,
        );
    }
    let body = match &args.body_file {
        Some(path) => input::read_bytes(path, MAX_BODY)?,
        None => args.body.clone().unwrap_or_default().into_bytes(),
    };
    if serde_json::from_slice::<serde::de::IgnoredAny>(&body).is_ok() && body.trim_ascii_start().starts_with(b"{") {
        headers.entry(CONTENT_TYPE).or_insert(HeaderValue::from_static("application/json"));
    }
    endpoint.add_headers(headers);

    let script = args.worker.as_deref().or(args.url.is_none().then_some(LOG_WORKER)).map(Script::find).transpose()?;
    let files = Vec::from_iter(script.as_ref().map(|script| script.name.clone()));
    let traffic = script.map_or_else(
        || Traffic::plain(&endpoint, &Verb::or_usual(args.method.as_ref(), &body), body),
        |script| Traffic::Script(script.into()),
    );
    let half_the_cores = std::thread::available_parallelism().map_or(1, |cores| cores.get().div_ceil(2));
    let load = HttpLoad {
        threads: args.threads.map_or(half_the_cores, usize::from),
        duration: args.duration,
        count: Some(args.count).filter(|&count| count > 0),
        timeout: args.timeout,
        // JSON readers keep only 53 bits of a number.
        seed: args.seed.unwrap_or_else(|| rand::random::<u32>().into()),
        ..HttpLoad::new(endpoint, traffic, args.parallelism.into(), args.requests_per_second.0)?
    };
    Ok((load, files))
}

pub async fn elastic(args: ElasticArgs, cancel: &CancellationToken) -> Result<bool> {
    let run_id =
        args.run_id.clone().unwrap_or_else(|| jiff::ZonedDateTime::now().strftime("%Y%m%d_%H%M%S_%3f").to_string());
    let (workload, cluster) = search_load(&args, &run_id).map_err(wrong_call)?;
    let workload = Arc::new(workload);
    let log = Log { level: Level::Info, sentry: None };
    workload.warnings.iter().for_each(|warning| log.say(Level::Warning, warning));
    let Some(version) = cancel.run_until_cancelled(workload.prepare(&cluster, &log)).await.transpose()? else {
        return Ok(false);
    };

    let arguments = LoadArguments {
        files: workload.files.clone(),
        duration_s: Some(args.duration.as_secs_f64()),
        count: None,
        seed: args.seed,
    };
    let mut record =
        Record::open(("elastic", "elasticsearch", "Load on a search cluster."), arguments, &args.directory)?;
    let (target, rules, mut written) = (format!("{version} at {cluster}"), &args.verdict.fail_if, Ok(Vec::new()));
    if args.spread.swarm.swarm {
        let extras = Extras { run_id, creds: args.creds.clone(), api_key: args.search.api_key.clone() };
        let (has_tls, folder) = (target.contains("https"), args.agent_dir.clone());
        let fleet = Fleet {
            args: &args.spread,
            agents: args.agents,
            duration: args.duration,
            seed: args.seed,
            has_tls,
            extras,
            folder,
        };
        let haul = fleet.launch(cancel).await?;
        written = haul.trouble.clone().map_or(written, |trouble| Err(anyhow!(trouble)));
        haul.settle(record.leg(), target, rules);
    } else {
        let results = Arc::new(Results::open(&args.directory, &run_id, &workload)?);
        let totals = workload
            .run(&cluster, schedule(&args, args.agents.into(), Part::WHOLE), Some(results.clone()), (cancel, &log))
            .await?;
        totals.settle(record.leg(), target, rules);
        written = results.close();
    }

    record.leg().load.iter().flat_map(terminal::load_lines).for_each(|line| log.say(Level::Info, &line));
    let passed = record.close(&log)?;
    written?.iter().for_each(|file| log.say(Level::Info, &format!("Wrote {}", file.display())));
    Ok(passed)
}

pub fn search_load(args: &ElasticArgs, run_id: &str) -> Result<(Workload, Cluster)> {
    ensure!(
        !run_id.is_empty() && !run_id.contains(['/', '\0']),
        "the run id names files, so it cannot be empty or have a slash"
    );
    let workload = Workload::new(Config::read(&args.files, run_id)?, &args.search.driver_path, args.seed)?;
    let access = args.search.access(args.creds.clone());
    Ok((workload, Cluster::new(&args.hosts, &args.protocol.to_lowercase(), &access)?))
}

pub fn schedule(args: &ElasticArgs, threads: usize, part: Part) -> Schedule {
    Schedule {
        duration: args.duration,
        threads,
        summary_every: Some(args.interval).filter(|time| !time.is_zero()),
        part,
    }
}

/// An artifact of one leg. It is written before the load starts, so that a wrong folder shows at once.
struct Record {
    artifact: Artifact,
    store: Store,
}

impl Record {
    fn open(
        (command, scenario, description): (&str, &str, &str),
        arguments: LoadArguments,
        folder: &Path,
    ) -> Result<Self> {
        let mut artifact = Artifact::new(command, Invocation::Load(arguments), Host::current(None, None)?);
        artifact.scenarios = vec![ScenarioRecord {
            name: scenario.into(),
            description: description.into(),
            source: String::new(),
            downloads: false,
            posted: None,
        }];
        artifact.legs =
            vec![Leg { started_at: Some(artifact.started_at), round: 1, position: 1, ..Leg::unstarted(scenario) }];
        analyse(&mut artifact);
        Ok(Self { store: Store::create(folder, &artifact)?, artifact })
    }

    fn leg(&mut self) -> &mut Leg {
        &mut self.artifact.legs[0]
    }

    /// Returns whether it passed.
    fn close(mut self, log: &Log) -> Result<bool> {
        let leg = Redactor::default().scrub(self.leg());
        leg.flags.iter().for_each(|flag| log.say(Level::Warning, &flag.message));
        leg.reason
            .iter()
            .for_each(|reason| log.say(if leg.status.is_bad() { Level::Error } else { Level::Warning }, reason));
        let status = leg.status;
        self.artifact.legs = vec![leg];
        self.artifact.finished_at = matches!(status, Status::Passed | Status::Failed).then(Timestamp::now);
        analyse(&mut self.artifact);

        let page: PathBuf = self.store.path().with_extension("html");
        self.store.save(&self.artifact)?;
        write_text(&page, &html::render(&self.artifact)?)?;
        log.say(Level::Info, &format!("Wrote {} and {}", self.store.path().display(), page.display()));
        Ok(status == Status::Passed)
    }
}
