//! What the whole machine did between two moments.

use std::collections::HashMap;
use std::fs;
use std::time::Instant;

use procfs::process::Process;
use procfs::{CurrentSI, KernelStats};

/// The parent of all kernel threads.
const KTHREADD: u32 = 2;
pub const PROC_VARIABLE: &str = "HOST_PROC";

pub struct HostReading {
    at: Instant,
    cores: usize,
    idle_ticks: u64,
    steal_ticks: u64,
    /// By process id. They write back and clean up for the client, so they are no foreign load.
    kernel_ticks: HashMap<u32, u64>,
    thermal_events: Option<u64>,
}

pub struct HostLoad {
    /// Of all processes.
    pub cpu_s: f64,
    pub steal_s: f64,
    pub thermal_events: Option<u64>,
}

impl HostReading {
    pub fn take() -> Option<Self> {
        let (stats, at) = (KernelStats::current().ok()?, Instant::now());
        // A task of a Swarm has no view of the host's processes but through a mount.
        let root = std::path::PathBuf::from(std::env::var_os(PROC_VARIABLE).unwrap_or("/proc".into()));
        let process = |pid: u32| Process::new_with_root(root.join(pid.to_string()));
        let parent = process(KTHREADD).ok().filter(|parent| parent.stat().is_ok_and(|stat| stat.ppid == 0));
        let threads = parent.and_then(|parent| parent.task_main_thread().ok()?.children().ok()).unwrap_or_default();
        let ticks = |pid: u32| process(pid).and_then(|thread| thread.stat()).ok().map(|stat| (pid, stat.stime));
        let events = |core| {
            let path = format!("/sys/devices/system/cpu/cpu{core}/thermal_throttle/core_throttle_count");
            fs::read_to_string(path).ok()?.trim().parse::<u64>().ok()
        };
        Some(Self {
            at,
            cores: stats.cpu_time.len(),
            idle_ticks: stats.total.idle + stats.total.iowait.unwrap_or(0),
            steal_ticks: stats.total.steal.unwrap_or(0),
            kernel_ticks: threads.into_iter().filter_map(ticks).collect(),
            thermal_events: (0..stats.cpu_time.len()).map(events).sum(),
        })
    }

    /// Busy time is only sampled by the kernel, while idle time is exact, so it is taken from that.
    pub fn since(&self, before: &Self) -> HostLoad {
        let seconds = |now: u64, then: u64| now.saturating_sub(then) as f64 / procfs::ticks_per_second() as f64;
        let of_thread =
            |(pid, &ticks): (&u32, &u64)| seconds(ticks, before.kernel_ticks.get(pid).copied().unwrap_or(0));
        let (kernel_s, steal_s) =
            (self.kernel_ticks.iter().map(of_thread).sum::<f64>(), seconds(self.steal_ticks, before.steal_ticks));
        let all_s = (self.at - before.at).as_secs_f64() * self.cores as f64;
        HostLoad {
            cpu_s: all_s - seconds(self.idle_ticks, before.idle_ticks) - steal_s - kernel_s,
            steal_s,
            thermal_events: self.thermal_events.zip(before.thermal_events).map(|(now, then)| now.saturating_sub(then)),
        }
    }
}
