//! What goes on beside the clock: the figures for the samples, the client's life, and the limits on
//! how long a leg may take. None of it decides a passed leg's time.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use tokio::time::{Instant, sleep, sleep_until};

use super::Entry;
use super::clock::Interval;
use super::fault::Fault;
use super::outlook::Lookout;
use super::patience::Patience;
use super::rig::Rig;
use crate::artifact::Sample;
use crate::client::Key;
use crate::profiler::Profiler;
use crate::progress::{Transfer, printable};
use crate::runtime::Sandbox;

const MIB: f64 = (1 << 20) as f64;
/// Asking for the client's own figures costs it CPU, as a poll does.
const CLIENT_INTERVAL: Duration = Duration::from_secs(1);
const MOCK_INTERVAL: Duration = Duration::from_millis(250);

pub struct Watch<'a> {
    pub rig: &'a Rig,
    pub entry: &'a Entry<'a>,
    pub sandbox: &'a dyn Sandbox,
    pub profiler: &'a Profiler,
    pub start: Instant,
    pub sample_interval: Duration,
    pub timeout: Option<Duration>,
    pub seen_in_queue: &'a Cell<bool>,
    /// From the kill until it had been started again.
    pub restart: &'a Cell<Option<Interval>>,
}

impl Watch<'_> {
    /// Returns only when the leg must end early.
    pub async fn run(&self, lookout: Lookout<'_>) -> Fault {
        let Err(fault) = tokio::select! {
            ended = lookout.run() => ended.map_err(Fault::from),
            ended = self.follow_life() => ended,
            ended = self.follow_mock() => ended,
            ended = self.follow_disk() => ended,
            ended = self.follow_client() => ended,
            ended = self.limit_time() => ended,
        };
        fault
    }

    /// Waking up costs more than the work, so all that is periodic falls on the same moments.
    async fn tick(&self, period: Duration) {
        let periods = self.start.elapsed().div_duration_f64(period).floor() + 1.0;
        sleep_until(self.start + period.mul_f64(periods)).await;
    }

    async fn follow_life(&self) -> Result<Infallible, Fault> {
        let Self { rig, sandbox, profiler, .. } = self;
        let exit = async || Err(Fault::failed(format!("the client {}", sandbox.exit().await?)));
        let Some(share) = self.entry.fixture.blueprint.scenario.spec.restart_at else { return exit().await };
        tokio::select! {
            due = rig.mock.delivered(share.0) => due?,
            exited = exit() => return exited,
        }
        sandbox.freeze().await?;
        let killed = Instant::now();
        profiler.suspend();
        rig.mock.mark_restart().await?;
        let started = sandbox.restart().await.map_err(|error| Fault { after_our_kill: true, ..error.into() })?;
        self.restart.set(Some(Interval { after: killed, by: Instant::now() }));
        profiler.follow(started.target);
        if started.address != rig.started.address {
            return Err(Fault::error("the engine gave the restarted client another address"));
        }
        exit().await
    }

    async fn follow_mock(&self) -> Result<Infallible, Fault> {
        let mut transfer = Transfer::start(self.entry.fixture.nzb_bytes());
        loop {
            self.tick(self.sample_interval.min(MOCK_INTERVAL)).await;
            let served = self.rig.mock.bytes_sent().await?;
            let at_s = self.start.elapsed().as_secs_f64();
            self.profiler.update_gauges(|gauges| (gauges.served_bytes, gauges.served_at_s) = (served, at_s));
            transfer.update(served, self.profiler.gauges().queue_state);
        }
    }

    async fn follow_disk(&self) -> Result<Infallible, Fault> {
        let mut rest = Duration::ZERO;
        loop {
            sleep(rest.saturating_sub(self.sample_interval)).await;
            self.tick(self.sample_interval).await;
            let bytes;
            (bytes, rest) = self.rig.probe.footprint(&self.rig.places.download_dir).await?;
            self.profiler.update_gauges(|gauges| gauges.download_space_bytes = Some(bytes));
        }
    }

    async fn follow_client(&self) -> Result<Infallible, Fault> {
        let api = self.rig.api.fork();
        let (encoded, decoded) =
            (self.entry.fixture.nzb_bytes() as f64, self.entry.fixture.posting.record.bytes as f64);
        loop {
            let must_see_it = self.entry.fixture.blueprint.scenario.spec.check_api && !self.seen_in_queue.get();
            self.tick(if must_see_it { MOCK_INTERVAL } else { self.sample_interval.max(CLIENT_INTERVAL) }).await;
            let progress = api.progress(Key::Right).await.ok();
            let progress = progress.as_ref();
            self.seen_in_queue.update(|seen| seen || progress.is_some_and(|progress| progress.queued_jobs > 0));
            self.profiler.update_gauges(|gauges| {
                gauges.client_rate_bytes_s = progress.and_then(|progress| progress.bytes_per_second);
                gauges.queue_state = progress.and_then(|progress| progress.state.as_deref()).map(printable);
                // Clients count what is left in the NZB's encoded bytes.
                let left = progress.and_then(|progress| progress.remaining_bytes);
                gauges.decoded_bytes = left.map(|left| (decoded * (1.0 - left / encoded).clamp(0.0, 1.0)) as u64);
            });
        }
    }

    async fn limit_time(&self) -> Result<Infallible, Fault> {
        let Entry { fixture, provider, connections, .. } = self.entry;
        let Patience { leg_s, stall_s, repair_s } = Patience::new(fixture, provider, *connections);
        let stall_s = stall_s + if self.profiler.target().source().is_none() { repair_s } else { 0.0 };
        let timeout = self.timeout.unwrap_or(Duration::from_secs_f64(leg_s));

        let stall = async {
            let mut moved_at = self.profiler.latest();
            loop {
                self.tick(Duration::from_secs(1)).await;
                let now = self.profiler.latest();
                if has_moved(&moved_at, &now) {
                    moved_at = now;
                } else if now.at_s - moved_at.at_s > stall_s {
                    return;
                }
            }
        };
        Err(Fault::timeout(match tokio::time::timeout(timeout, stall).await {
            Ok(()) => format!("the client made no progress for {stall_s} s"),
            Err(_) => format!("the client was not done after {} (see --timeout)", humantime::format_duration(timeout)),
        }))
    }
}

/// Answering polls and writing a log do not count as progress.
fn has_moved(before: &Sample, now: &Sample) -> bool {
    let by_a_mib = |figure: fn(&Sample) -> Option<u64>| {
        figure(before).unwrap_or(0).abs_diff(figure(now).unwrap_or(0)) as f64 > MIB
    };
    let cpu_s = now.cpu_s.unwrap_or(0.0) - before.cpu_s.unwrap_or(0.0);
    now.gauges.served_bytes != before.gauges.served_bytes
        || by_a_mib(|sample| sample.gauges.download_space_bytes)
        || by_a_mib(|sample| sample.read_bytes)
        || by_a_mib(|sample| sample.written_bytes)
        || cpu_s > (now.at_s - before.at_s) / 2.0
}
