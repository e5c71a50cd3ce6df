//! The timed part of a leg, from the first submit until the client's work is frozen.

use std::cell::Cell;
use std::collections::HashSet;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, timeout};
use tokio_util::sync::CancellationToken;

use super::clock::{Clock, Interval, Outlook};
use super::fault::Fault;
use super::meter::Meter;
use super::outlook::Lookout;
use super::patience::grace;
use super::rig::Rig;
use super::trace::Trace;
use super::watch::Watch;
use super::{Entry, Stage};
use crate::artifact::Phase;
use crate::client::{Ending, Key, Submission};
use crate::fixture::Fixture;
use crate::load::Log;
use crate::load::Totals;
use crate::load::http::HttpLoad;
use crate::profiler::Profiler;
use crate::profiler::cores::Pinned;
use crate::runtime::Sandbox;
use crate::scenario::Expectation;

pub struct Race {
    pub clock: Clock,
    pub profiler: Profiler,
    pub meter: Meter,
    /// Over a network, the client got its jobs at some point within this time from the start.
    pub link_delay: Duration,
    pub restart: Cell<Option<Interval>>,
    pub seen_in_queue: Cell<bool>,
    /// When the client said that it was done.
    pub reported: Option<Interval>,
    pub api_load: Option<Totals>,
    _pinned: Option<Pinned>,
}

impl Race {
    /// Does all that can be done beforehand, and starts the clock.
    pub async fn start(
        stage: &Stage<'_>,
        entry: &Entry<'_>,
        rig: &Rig,
        trace: &Trace,
    ) -> Result<(Self, Vec<Submission>), Fault> {
        let submissions = entry.fixture.jobs.iter().map(|job| rig.api.prepare(job)).collect::<anyhow::Result<_>>()?;
        // What earlier legs and this client's boot left unwritten must not be billed to this leg.
        rig.probe.sync(&rig.places.download_dir).await?;
        tokio::time::sleep(entry.start_delay).await;

        // A controller that sees the client's counters is on the client's machine.
        let pinning = stage.pinning().filter(|_| rig.started.target.source().is_some());
        let _pinned = pinning.map(|pinning| Pinned::to(pinning.harness)).transpose()?;
        let meter = Meter::start(rig).await?;
        let (profiler, start) = Profiler::start(rig.started.target.clone(), stage.sample_interval());
        trace.mark_clock(start);
        Ok((
            Self {
                clock: Clock::new(start),
                profiler,
                meter,
                link_delay: Duration::ZERO,
                restart: Cell::new(None),
                _pinned,
                seen_in_queue: Cell::new(false),
                reported: None,
                api_load: None,
            },
            submissions,
        ))
    }

    /// Returns when the client was done: it had said so, and the expected sizes were on disk.
    pub async fn run(
        &mut self,
        stage: &Stage<'_>,
        (rig, entry, sandbox): (&Rig, &Entry<'_>, &dyn Sandbox),
        submissions: Vec<Submission>,
        trace: &Trace,
    ) -> Result<Interval, Fault> {
        let (Self { clock, profiler, seen_in_queue, restart, reported, api_load, link_delay, .. }, fixture) =
            (self, entry.fixture);
        let ((hint, outlook), unfinished_at) = (watch::channel(Outlook::Downloading), &Cell::new(None));
        let lookout = Lookout { rig, fixture, start: clock.start, profiler, outlook: hint, unfinished_at };
        let watch = Watch {
            rig,
            entry,
            sandbox,
            start: clock.start,
            restart,
            profiler,
            seen_in_queue,
            sample_interval: stage.sample_interval(),
            timeout: stage.timeout(),
        };
        let expectation = fixture.blueprint.scenario.spec.expect;
        let is_wrong = |ending: &Ending| (*ending == Ending::Succeeded) != (expectation == Expectation::Success);

        let timed = async {
            trace.during(Phase::Submit, submit(clock, rig, fixture, submissions)).await?;
            if stage.runtime.is_remote() {
                *link_delay = clock.start.elapsed();
            }
            let _phase = trace.open(Phase::Download);
            let poll =
                async || Ok((rig.api.jobs(Key::Right).await?, rig.api.answered_at().unwrap_or_else(Instant::now)));
            let end = *reported.insert(clock.await_end(poll, outlook, is_wrong).await);
            for (job, watched) in fixture.jobs.iter().zip(&clock.jobs) {
                if let Some((ending, _)) = watched.ended.as_ref().filter(|(ending, _)| is_wrong(ending)) {
                    return Err(wrong_ending(&job.name, watched.state.as_deref().unwrap_or_default(), ending));
                }
            }
            let sighting = rig.probe.await_sizes(&rig.places.complete_dir, fixture.expected_sizes(), Instant::now());
            let Ok(seen) = timeout(grace(fixture), sighting).await else {
                // Validation will explain what is missing, or find that it came at the last moment.
                return Ok(Interval { after: end.by, by: Instant::now() });
            };
            let (seen, unfinished_at) = (seen?, unfinished_at.get());
            let missing_at = seen.missing_at.or(unfinished_at.filter(|&at| at > end.by));
            Ok(missing_at.map_or(end.not_before(unfinished_at), |after| Interval { after, by: seen.seen_at }))
        };
        let over = CancellationToken::new();
        let watched = async {
            let _load_ends_too = over.drop_guard_ref();
            tokio::select! {
                biased;
                end = timed => end,
                fault = watch.run(lookout) => Err(fault),
            }
        };
        let (end, totals) = tokio::join!(biased; watched, load_api(rig, fixture, &over));
        *api_load = totals?;
        end
    }
}

/// For the scenarios that ask for it.
async fn load_api(rig: &Rig, fixture: &Fixture, over: &CancellationToken) -> anyhow::Result<Option<Totals>> {
    let Some(spec) = fixture.blueprint.scenario.spec.http else { return Ok(None) };
    let load = HttpLoad::of_calls(rig.api.routine_calls()?, spec.workers(), spec.rate.0)?;
    // The client is frozen as soon as it is done, so there is no time to drain.
    HttpLoad { drain: Duration::ZERO, ..load }.run(over, &Log::SILENT).await.map(Some)
}

async fn submit(clock: &mut Clock, rig: &Rig, fixture: &Fixture, submissions: Vec<Submission>) -> Result<(), Fault> {
    let mut ids = HashSet::new();
    for (job, submission) in fixture.jobs.iter().zip(submissions) {
        let submitted = Instant::now();
        let id = rig.api.submit(submission).await;
        let id = id.map_err(|error| {
            Fault::failed(format!("the client did not take {}.nzb: {}", job.name, error.root_cause()))
        })?;
        if !ids.insert(id.clone()) {
            return Err(Fault::failed(format!("the client gave two jobs the id {id}")));
        }
        clock.watch(id, submitted);
    }
    Ok(())
}

fn wrong_ending(job: &str, state: &str, ending: &Ending) -> Fault {
    Fault::failed(match ending {
        Ending::Succeeded => {
            format!("the client reported {state} for {job}, which cannot be completed")
        }
        Ending::Failed(Some(why)) => format!("the client reported {state} for {job}: {why}"),
        Ending::Failed(None) => format!("the client reported {state} for {job}"),
    })
}
