//! What everything but the client used between the clock's two ends.

use anyhow::Result;
use nntp_mock::Timeline;
use nntp_mock::system::process_cpu;

use super::rig::Rig;
use crate::artifact::Conditions;
use crate::profiler::{HostReading, Target};

pub struct Meter {
    /// The mock's, from before the clock.
    pub timeline: Timeline,
    harness_cpu_s: f64,
    throttled_ns: Option<u64>,
    /// Nothing if the client is on some other machine.
    host: Option<HostReading>,
}

pub struct Metered {
    conditions: Conditions,
    host_cpu_s: Option<f64>,
}

impl Meter {
    pub async fn start(rig: &Rig) -> Result<Self> {
        let (timeline, probe_cpu_s) = tokio::try_join!(rig.mock.timeline(), rig.probe.link().cpu_s())?;
        let target = &rig.started.target;
        let (throttled_ns, host) = (target.read_throttled(), target.source().and_then(|_| HostReading::take()));
        Ok(Self { timeline, throttled_ns, host, harness_cpu_s: probe_cpu_s + process_cpu().as_secs_f64() })
    }

    pub async fn stop(&self, rig: &Rig, target: &Target) -> Result<Metered> {
        let own_cpu_s = process_cpu().as_secs_f64();
        let host = self.host.as_ref().and_then(|before| Some(HostReading::take()?.since(before)));
        let throttled = target.read_throttled().zip(self.throttled_ns);
        let conditions = Conditions {
            harness_cpu_s: own_cpu_s + rig.probe.link().cpu_s().await? - self.harness_cpu_s,
            steal_s: host.as_ref().map(|host| host.steal_s),
            throttled_s: throttled.map(|(now, before)| now.saturating_sub(before) as f64 / 1e9),
            thermal_events: host.as_ref().and_then(|host| host.thermal_events),
            ..Conditions::default()
        };
        Ok(Metered { conditions, host_cpu_s: host.map(|host| host.cpu_s) })
    }
}

impl Metered {
    /// `known_cpu_s` is what the client, and a mock on the same machine, used.
    pub fn conditions(self, known_cpu_s: Option<f64>) -> Conditions {
        let foreign = |(host_s, known_s): (f64, f64)| (host_s - known_s - self.conditions.harness_cpu_s).max(0.0);
        Conditions { foreign_cpu_s: self.host_cpu_s.zip(known_cpu_s).map(foreign), ..self.conditions }
    }
}
