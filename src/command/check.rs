//! `clients check`: runs a client through a few small scenarios, and reads the legs as a list of steps.

use anyhow::{Result, bail};
use nntp_mock::{DEFAULT_PROFILE, Profile};
use tokio_util::sync::CancellationToken;

use super::print;
use crate::artifact::{Arguments, Artifact, Edge, Exchange, Leg, Phase, Pin, Status};
use crate::cli::{OneClient, Venue};
use crate::client::Entrant;
use crate::fixture::{Blueprint, RarWriter};
use crate::input::{NamedFile, wrong_call};
use crate::run::{Keeping, Manner, Request};
use crate::scenario::{Capability, Scale, Scenario};

const SCALE: Scale = Scale { size_bytes: 12 << 20, jobs: 2, seed: 1 };
const CONNECTIONS: u32 = 3;
const SHOWN_LOG_LINES: usize = 15;

/// Slow enough for a client to open all its connections, and to be seen with the job in its queue.
const GOOD_JOB: &str = r#"format_version = 1
rate = "33%"
check_api = true
files = [{ name = "{job}.bin", size = "100%" }]"#;

const FAILING_JOB: &str = r#"format_version = 1
loss = "100%"
expect = "failure"
files = [{ name = "{job}.bin", size = "100%" }]"#;

const IMPOSTOR: &str = r#"format_version = 1
tls = true
faults = [{ on = "connect", do = "wrong-name" }]"#;
const USUAL_TIMEOUT_S: f64 = 45.0;
/// A client that refuses a certificate goes on trying, so that leg ends only by its time-out.
const TLS_TIMEOUT_S: f64 = 8.0;

struct Step<'a> {
    name: String,
    problem: Option<String>,
    exchange: Option<&'a Exchange>,
    log: &'a [String],
}

pub async fn check(client: OneClient, venue: Venue, cancel: &CancellationToken) -> Result<bool> {
    let entrant = Entrant::enter(&[client.name], &client.choices).map_err(wrong_call)?.remove(0);
    let declared = &entrant.adapter.spec.capabilities;
    let run = async |scenarios: Vec<Scenario>, profiles: Vec<Profile>, timeout_s: f64| {
        let request = request(&entrant, &venue, (scenarios, profiles), timeout_s).map_err(wrong_call)?;
        let outcome = crate::run::run(request, cancel).await?.filter(|_| !cancel.is_cancelled());
        anyhow::Ok(outcome.map(|outcome| outcome.artifact))
    };
    let own = [("good-job", GOOD_JOB), ("failing-job", FAILING_JOB)]
        .map(|(name, text)| Scenario::parse(NamedFile::new(name, text)));
    let scenarios = own.into_iter().chain(proving_scenarios(declared)?.into_iter().map(Ok)).collect::<Result<_>>()?;
    let Some(plain) = run(scenarios, vec![Profile::find(DEFAULT_PROFILE)?], USUAL_TIMEOUT_S).await? else {
        return Ok(false);
    };
    if let Some(reason) = &plain.clients[0].unavailable {
        bail!("there is nothing to check: {reason}");
    }
    let mut secured = None;
    if declared.contains(&Capability::Tls) && plain.legs[0].validation.is_some() {
        let profiles = vec![Profile::find("tls")?, Profile::parse(NamedFile::new("impostor", IMPOSTOR))?];
        secured = run(vec![Scenario::find("raw")?], profiles, TLS_TIMEOUT_S).await?;
    }
    let steps: Vec<_> = steps(&plain).into_iter().chain(secured.iter().flat_map(tls_steps)).collect();
    print("");
    steps.iter().for_each(|step| print(step.describe()));
    Ok(steps.iter().all(|step| step.problem.is_none()))
}

fn request(
    entrant: &Entrant,
    venue: &Venue,
    (scenarios, profiles): (Vec<Scenario>, Vec<Profile>),
    timeout_s: f64,
) -> Result<Request> {
    let entrants = vec![entrant.clone()];
    let blueprints: Vec<_> =
        scenarios.into_iter().map(|scenario| Blueprint::new(scenario, SCALE)).collect::<Result<_>>()?;
    let arguments = Arguments {
        scenarios: blueprints.iter().map(|blueprint| blueprint.scenario.name.clone()).collect(),
        clients: vec![entrants[0].id()],
        profiles: profiles.iter().map(|profile| profile.name.clone()).collect(),
        pin: Pin::Off,
        load_key: None,
        size_bytes: SCALE.size_bytes,
        jobs: SCALE.jobs,
        rounds: 1,
        auto: None,
        margin: None,
        warmup: 0,
        connections: vec![CONNECTIONS],
        memory_limit_bytes: None,
        timeout_s: Some(timeout_s),
        seed: SCALE.seed,
        sample_interval_s: 0.25,
        client_log_lines: SHOWN_LOG_LINES,
        api_transport: venue.api_transport,
        work_dir: venue.work_dir.as_deref().map(super::request::work_dir).transpose()?,
    };
    Ok(Request {
        arguments,
        entrants,
        blueprints,
        profiles,
        services: Vec::new(),
        runtime: venue.runtime,
        command: "check",
        manner: Manner { stop_at_fault: true, ..Manner::default() },
        keeping: Keeping::Nowhere,
    })
}

/// For each capability, the bundled scenario that needs it and the least besides.
fn proving_scenarios(declared: &[Capability]) -> Result<Vec<Scenario>> {
    let mut candidates = Scenario::bundled()?;
    candidates.retain(|scenario| scenario.spec.needs().iter().all(|need| declared.contains(need)));
    let can_write_rar = RarWriter::find().is_ok();
    candidates.retain(|scenario| can_write_rar || !scenario.spec.needs().contains(&Capability::Rar));
    candidates.sort_by_key(|scenario| (scenario.spec.needs().len(), scenario.name.len()));

    let mut chosen: Vec<Scenario> = Vec::new();
    for capability in declared.iter().filter(|&&capability| capability != Capability::Tls) {
        let proves = |scenario: &Scenario| scenario.spec.needs().contains(capability);
        match candidates.iter().find(|scenario| proves(scenario)) {
            _ if chosen.iter().any(proves) => {}
            Some(scenario) => chosen.push(scenario.clone()),
            None => print(format!(
                "skipped `{capability}`: it takes a RAR writer (see FIXTURE_RAR_CMD), or a capability that is not declared"
            )),
        }
    }
    Ok(chosen)
}

/// Ends with the first step that broke a leg, since those after it were not tried.
fn steps(artifact: &Artifact) -> Vec<Step<'_>> {
    let (client, good) = (&artifact.clients[0], &artifact.legs[0]);
    let reached = |phase| good.trace.iter().any(|event| event.name == phase && event.event == Edge::Start);
    let settings = good.config.map_or(0, |index| client.configs[index].read_back.len());
    let mut steps = Vec::new();
    for (name, passed) in [
        ("it boots and gets ready".to_owned(), reached(Phase::ConfigureServer)),
        (format!("it tells its version: {}", client.version.as_deref().unwrap_or("no")), client.version.is_some()),
        (format!("its settings are read back: {settings}"), !good.checks.is_empty()),
    ] {
        steps.push(Step::of_leg(name, good, passed));
        if !passed {
            return steps;
        }
    }
    steps.extend(good.checks.iter().map(|check| Step {
        name: check.name.clone(),
        problem: (!check.passed).then(String::new),
        exchange: check.exchange.as_ref(),
        log: &[],
    }));

    let proved =
        good.validation.as_ref().is_some_and(|validation| validation.matched_files == validation.expected_files);
    steps.push(Step::of_leg("a good job succeeds, with the right bytes".to_owned(), good, proved));
    if let Some(server) = good.server.as_ref().filter(|_| proved) {
        let used = server.timeline.useful_connections;
        // A client may leave some unused. Only more shows that the setting does not reach it.
        let problem = (used > CONNECTIONS.into()).then(|| "check the setting that takes server.connections".to_owned());
        steps.push(Step {
            name: format!("it keeps to its {CONNECTIONS} connections: the mock saw {used}"),
            problem,
            exchange: None,
            log: &[],
        });
    }
    for leg in artifact.legs[1..].iter().take_while(|leg| leg.status != Status::Interrupted) {
        let name = match leg.scenario.as_str() {
            "failing-job" => "a job with no articles is reported as failed".to_owned(),
            scenario => format!("scenario {scenario} passes, as its capabilities promise"),
        };
        steps.push(Step::of_leg(name, leg, leg.status == Status::Passed));
    }
    steps
}

fn tls_steps(artifact: &Artifact) -> Vec<Step<'_>> {
    let [honest, impostor] = &artifact.legs[..] else { return Vec::new() };
    let mut steps = vec![Step::of_leg("a job succeeds over TLS".to_owned(), honest, honest.status == Status::Passed)];
    if let Some(seen) = impostor.server.as_ref().map(|server| &server.timeline) {
        let was_refused = seen.connections_opened > 0 && seen.first_request_s.is_none();
        let problem =
            (!was_refused).then(|| "make it verify, with tls.ca_file, tls.ca_dir or tls.fingerprint".to_owned());
        steps.push(Step {
            name: "it refuses a certificate for another host".to_owned(),
            problem,
            exchange: None,
            log: &[],
        });
    }
    steps
}

impl<'a> Step<'a> {
    fn of_leg(name: String, leg: &'a Leg, passed: bool) -> Self {
        let problem = (!passed).then(|| leg.reason.clone().unwrap_or_default());
        Self { name, problem, exchange: leg.last_exchange.as_ref(), log: &leg.client_log }
    }

    fn describe(&self) -> String {
        let Some(problem) = &self.problem else { return format!("ok      {}", self.name) };
        let exchange =
            self.exchange.into_iter().flat_map(|call| [("request: ", &call.request), ("reply:   ", &call.reply)]);
        let details =
            [("", problem)].into_iter().chain(exchange).chain(self.log.iter().map(|line| ("log:     ", line)));
        let lines = details.flat_map(|(heading, text)| {
            text.lines().map(move |line| format!("\n        {heading}{}", crate::progress::printable(line)))
        });
        format!("FAILED  {}{}", self.name, lines.collect::<String>())
    }
}
