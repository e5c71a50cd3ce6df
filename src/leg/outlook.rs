//! Tells the clock how near the end looks, from what the mock, the probe and the profiler see.

use std::cell::Cell;
use std::convert::Infallible;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::time::{Instant, sleep};

use super::clock::Outlook;
use super::rig::Rig;
use crate::fixture::Fixture;
use crate::profiler::Profiler;

/// Most clients have a burst of work just before they report. Only longer work slows the polls.
const CPU_INTERVAL: Duration = Duration::from_millis(250);
/// Of a core. The finest polling alone takes at most a third.
const BUSY_SHARE: f64 = 0.5;

pub struct Lookout<'a> {
    pub rig: &'a Rig,
    pub fixture: &'a Fixture,
    pub profiler: &'a Profiler,
    pub start: Instant,
    pub outlook: watch::Sender<Outlook>,
    /// When the files were last seen not to be there. The leg cannot have ended before that.
    pub unfinished_at: &'a Cell<Option<Instant>>,
}

impl Lookout<'_> {
    pub async fn run(&self) -> Result<Infallible> {
        loop {
            self.rig.mock.idle().await?;
            self.outlook.send_replace(Outlook::Working);
            tokio::select! {
                busy = self.rig.mock.busy() => busy?,
                failed = self.follow_output() => return failed,
            }
            self.outlook.send_replace(Outlook::Downloading);
        }
    }

    /// A file can have its full size long before it is written or repaired, so the CPU counts too.
    async fn follow_output(&self) -> Result<Infallible> {
        let Rig { probe, places, .. } = self.rig;
        let seen = probe.await_sizes(&places.complete_dir, self.fixture.expected_sizes(), self.start).await?;
        self.unfinished_at.update(|earlier| earlier.max(seen.missing_at));
        self.outlook.send_replace(Outlook::Finishing);
        let target = self.profiler.target();
        loop {
            let (since, before) = (Instant::now(), target.read_cpu());
            sleep(CPU_INTERVAL).await;
            let used = target.read_cpu().and_then(|now| Ok(Duration::from_nanos(now.saturating_sub(before?))));
            let is_busy = used.is_ok_and(|used| used.div_duration_f64(since.elapsed()) > BUSY_SHARE);
            self.outlook.send_replace(if is_busy { Outlook::Working } else { Outlook::Finishing });
        }
    }
}
