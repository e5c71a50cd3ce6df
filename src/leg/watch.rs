//! What goes on beside the clock: hints that the end is near, the figures for the samples, and the
//! limits on how long a leg may take. None of it decides a passed leg's time.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::sleep;

use super::fault::Fault;
use super::rig::Rig;
use crate::artifact::Sample;
use crate::client::Key;
use crate::fixture::Fixture;
use crate::profiler::Profiler;
use crate::progress::{Transfer, printable};

const MIB: f64 = (1 << 20) as f64;
/// Asking for the client's own figures costs it CPU, as a poll does.
const CLIENT_INTERVAL: Duration = Duration::from_millis(500);
const MOCK_INTERVAL: Duration = Duration::from_millis(250);

pub struct Watch<'a> {
    pub rig: &'a Rig,
    pub fixture: &'a Fixture,
    pub profiler: &'a Profiler,
    pub sample_interval: Duration,
    pub timeout: Option<Duration>,
    pub seen_in_queue: &'a Cell<bool>,
}

impl Watch<'_> {
    /// Returns only when the leg must end early.
    pub async fn run(&self, near_end: watch::Sender<bool>) -> Fault {
        let Err(fault) = tokio::select! {
            ended = self.hint(near_end) => ended,
            ended = self.follow_mock() => ended,
            ended = self.follow_disk() => ended,
            ended = self.follow_client() => ended,
            ended = self.limit_time() => ended,
        };
        fault
    }

    async fn hint(&self, near_end: watch::Sender<bool>) -> Result<Infallible, Fault> {
        let Rig { mock, probe, places, .. } = self.rig;
        loop {
            mock.idle().await?;
            probe.await_sizes(&places.complete_dir, self.fixture.expected_sizes()).await?;
            mock.idle().await?;
            near_end.send_replace(true);
            mock.busy().await?;
            near_end.send_replace(false);
        }
    }

    async fn follow_mock(&self) -> Result<Infallible, Fault> {
        let mut transfer = Transfer::start(self.fixture.nzb_bytes());
        loop {
            sleep(self.sample_interval.min(MOCK_INTERVAL)).await;
            let served = self.rig.mock.timeline().await?.bytes_sent;
            self.profiler.update_gauges(|gauges| gauges.served_bytes = served);
            transfer.update(served, self.profiler.gauges().queue_state);
        }
    }

    async fn follow_disk(&self) -> Result<Infallible, Fault> {
        let mut rest = Duration::ZERO;
        loop {
            sleep(self.sample_interval.max(rest)).await;
            let bytes;
            (bytes, rest) = self.rig.probe.footprint(&self.rig.places.download_dir).await?;
            self.profiler.update_gauges(|gauges| gauges.download_space_bytes = Some(bytes));
        }
    }

    async fn follow_client(&self) -> Result<Infallible, Fault> {
        let api = self.rig.api.fork();
        let (encoded, decoded) = (self.fixture.nzb_bytes() as f64, self.fixture.posting.record.bytes as f64);
        loop {
            let must_see_it = self.fixture.blueprint.scenario.spec.check_api && !self.seen_in_queue.get();
            sleep(if must_see_it { MOCK_INTERVAL } else { self.sample_interval.max(CLIENT_INTERVAL) }).await;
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
        let mib = self.fixture.posting.record.bytes as f64 / MIB;
        let usual = 120.0 + self.fixture.slowest_sensible_s();
        let timeout = self.timeout.unwrap_or(Duration::from_secs_f64(usual.round()));
        // Long enough for a slow disk to flush the whole payload.
        let stall_s = (60.0 + mib / 40.0).round();

        let stall = async {
            let mut moved_at = self.profiler.latest();
            loop {
                sleep(Duration::from_secs(1)).await;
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
