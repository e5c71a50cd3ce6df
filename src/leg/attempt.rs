//! A leg from its client's boot to its verdict.

use std::time::Duration;

use anyhow::Result;
use tokio::time::{Instant, timeout};

use super::clock::Interval;
use super::fault::Fault;
use super::race::Race;
use super::rig::Rig;
use super::trace::Trace;
use super::{Entry, Findings, Stage, boot, contract, flags, record, validate};
use crate::artifact::{Leg, Load, Phase, Status};
use crate::profiler::Counters;
use crate::runtime::{Exit, Sandbox};
use crate::scenario::Expectation;

/// A failed request is often the first sign of a crash, which the runtime reports a little later.
const EXIT_DELAY: Duration = Duration::from_millis(500);
const DIAGNOSIS_LIMIT: Duration = Duration::from_secs(2);
const FULL_DISK_BYTES: u64 = 16 << 20;

pub struct Attempt<'a> {
    pub stage: &'a Stage<'a>,
    pub entry: &'a Entry<'a>,
    pub rig: &'a Rig,
    pub trace: &'a Trace,
    pub leg: &'a mut Leg,
    pub findings: &'a mut Findings,
}

impl Attempt<'_> {
    pub async fn conduct(&mut self, sandbox: &mut dyn Sandbox) -> Result<(), Fault> {
        let (mut race, cancel) = (None, self.stage.cancel);
        let outcome = tokio::select! {
            biased;
            () = cancel.cancelled() => return Err(Fault::interrupted()),
            outcome = self.drive(&mut race, sandbox) => outcome,
        };
        let (Some(race), Ok(end)) = (&race, &outcome) else {
            let fault = outcome.err().unwrap_or_else(|| Fault::error("the clock never started"));
            return Err(self.examine(fault, race.as_ref(), sandbox).await);
        };
        let finished = cancel.run_until_cancelled(self.finish(race, *end, sandbox)).await;
        finished.unwrap_or_else(|| Err(Fault::interrupted()))
    }

    async fn drive(&mut self, race: &mut Option<Race>, sandbox: &dyn Sandbox) -> Result<Interval, Fault> {
        let Self { stage, entry, rig, trace, .. } = *self;
        let get_set = async {
            boot::boot(rig, self.findings, stage.timeout(), trace).await?;
            if entry.fixture.blueprint.scenario.spec.check_api {
                self.leg.checks = contract::check_keys(&rig.api).await;
            }
            Race::start(stage, entry, rig, trace).await
        };
        let (started, submissions) = tokio::select! {
            set = get_set => set?,
            exit = sandbox.exit() => return Err(self.crash(exit?)),
        };
        race.insert(started).run(stage, (rig, entry, sandbox), submissions, trace).await
    }

    /// The client has said that it is done. Nothing that it does from here on may help it.
    async fn finish(&mut self, race: &Race, mut end: Interval, sandbox: &mut dyn Sandbox) -> Result<(), Fault> {
        let Self { rig, entry: &Entry { fixture, .. }, trace, .. } = *self;
        let (Rig { probe, places, .. }, counters) = (rig, race.profiler.stop());
        let _phase = trace.open(Phase::ValidateOutput);
        let settle = async {
            let metered = race.meter.stop(rig, &race.profiler.target()).await?;
            anyhow::Ok((metered, probe.sync(&places.download_dir).await?))
        };
        let (frozen, settled) = tokio::join!(sandbox.freeze(), settle);
        if let Err(error) = frozen {
            // A client that has exited meanwhile is as still as a frozen one.
            timeout(EXIT_DELAY, sandbox.exit()).await.map_err(|_| error)??;
        }
        let (metered, mut durable) = settled?;
        match probe.last_write(&places.complete_dir, fixture.expected_sizes()).await? {
            Some(written) if written > end.by => {
                (end, durable) = (Interval { after: end.by, by: written }, probe.sync(&places.download_dir).await?);
            }
            written => end = end.not_before(written),
        }

        let footprint = probe.footprint(&places.download_dir).await?.0;
        race.profiler.update_gauges(|gauges| gauges.download_space_bytes = Some(footprint));
        self.record_resources(race, counters);
        self.findings.keep_output(sandbox, self.stage).await;
        // The kill ends any reply that is still on its way, so that its bytes count too.
        sandbox.kill().await?;
        record::record_race(self.leg, (rig, fixture), race, Some(end)).await?;

        if let Some(pinning) = self.stage.pinning() {
            probe.link().pin(pinning.all()).await?;
        }
        let hashing = Instant::now();
        let found = probe.hash(&places.complete_dir, fixture.expected_sizes()).await?;
        let (validation, verdict) = validate::validate(&fixture.expected, &found, hashing.elapsed().as_secs_f64());
        self.leg.validation = Some(validation);
        if let Err(fault) = verdict.and_then(|()| self.judge_failure()) {
            return Err(self.full_disk().await.unwrap_or(fault));
        }
        self.judge_checks(race)?;
        if let Some(failure) =
            self.leg.load.as_ref().filter(|load| load.counts.errors() > 0).and_then(Load::total_failure)
        {
            return Err(Fault::failed(format!("under load, {failure}")));
        }
        record::record_times(self.leg, race, end, durable);
        record::record_coping(self.leg, self.entry);
        record::record_conditions(self.leg, metered, self.stage, self.entry);
        self.leg.flags.extend(flags::doubts(self.leg, self.stage, self.entry));
        Ok(())
    }

    fn record_resources(&mut self, race: &Race, at_stop: Counters) {
        let (resources, samples) = race.profiler.results(at_stop, self.stage.filesystem);
        (self.leg.resources, self.leg.samples) = (Some(resources), samples);
    }

    /// A job that had to fail must have failed for its missing articles, and not for some other reason.
    fn judge_failure(&self) -> Result<(), Fault> {
        let had_to_fail = self.entry.fixture.blueprint.scenario.spec.expect == Expectation::Failure;
        match self.leg.server.as_ref().is_some_and(|server| server.timeline.refused_requests == 0) && had_to_fail {
            true => Err(Fault::failed("the client reported failure before it had met any missing article")),
            false => Ok(()),
        }
    }

    fn judge_checks(&mut self, race: &Race) -> Result<(), Fault> {
        if self.entry.fixture.blueprint.scenario.spec.check_api {
            for (name, passed) in [
                ("a submitted job shows in the queue", race.seen_in_queue.get()),
                ("a finished job shows in the history", race.reported.is_some()),
            ] {
                self.leg.checks.push(crate::artifact::Check { name: name.to_owned(), passed, exchange: None });
            }
        }
        let failed: Vec<_> =
            self.leg.checks.iter().filter(|check| !check.passed).map(|check| check.name.as_str()).collect();
        if failed.is_empty() {
            Ok(())
        } else {
            Err(Fault::failed(format!("the API failed these checks: {}", failed.join("; "))))
        }
    }

    /// Keeps what can still be learnt about a leg that went wrong, and looks for the deeper cause.
    async fn examine(&mut self, mut fault: Fault, race: Option<&Race>, sandbox: &dyn Sandbox) -> Fault {
        let Self { rig, entry, .. } = *self;
        // Without the mock a client fails, and without the probe it may seem not to answer.
        if let Err(error) = tokio::try_join!(rig.mock.link().cpu_s(), rig.probe.link().cpu_s()) {
            return error.into();
        }
        if fault.after_our_kill {
            return fault;
        }
        self.leg.last_exchange = rig.api.last_exchange();
        if let Some(race) = race {
            self.record_resources(race, race.profiler.stop());
            if let Err(error) = record::record_race(self.leg, (rig, entry.fixture), race, None).await {
                return error.into();
            }
            if fault.status == Status::Timeout {
                fault.reason += &standstill(self.leg, race, entry.fixture.nzb_bytes());
            }
        }
        if let Ok(Ok(exit)) = timeout(EXIT_DELAY, sandbox.exit()).await {
            fault = self.crash(exit);
            self.findings.keep_output(sandbox, self.stage).await;
            fault.reason.extend(self.findings.output.last().map(|line| format!("; its last words: {line}")));
        } else if let Ok(Ok(warnings)) = timeout(DIAGNOSIS_LIMIT, rig.api.diagnosis()).await {
            fault.reason.extend(warnings.last().map(|line| format!("; its last warning: {line}")));
        }
        self.full_disk().await.unwrap_or(fault)
    }

    fn crash(&self, exit: Exit) -> Fault {
        match self.stage.arguments.memory_limit_bytes.filter(|_| exit.out_of_memory) {
            Some(limit) => Fault::failed(format!(
                "the client was killed at its memory limit of {}",
                nntp_mock::size::display(limit)
            )),
            None => Fault::failed(format!("the client {exit}")),
        }
    }

    async fn full_disk(&self) -> Option<Fault> {
        let free = self.rig.probe.storage(&self.rig.places.download_dir).await.ok()?.free_bytes;
        (free < FULL_DISK_BYTES)
            .then(|| Fault::error("the disk filled up; free some space, or choose another with --work-dir"))
    }
}

/// How far a leg that timed out had come.
fn standstill(leg: &Leg, race: &Race, nzb_bytes: u64) -> String {
    let served = leg.server.as_ref().map_or(0, |server| server.timeline.bytes_sent);
    let state = race.profiler.gauges().queue_state.map(|state| format!(", and its state was {state}"));
    let polls = race.clock.poll_error.as_ref().map(|error| format!("; the last poll failed: {error}"));
    format!(
        "; it had fetched {}%{}{}",
        100 * served / nzb_bytes.max(1),
        state.unwrap_or_default(),
        polls.unwrap_or_default()
    )
}
