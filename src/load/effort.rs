//! What a thread has used of the processor, and how long it has had to wait for one.

use std::time::Duration;

use procfs::FromRead;
use procfs::process::Schedstat;
use rustix::time::{ClockId, clock_gettime};

#[derive(Clone, Copy, Default)]
pub struct Effort {
    pub cpu_s: f64,
    /// It stays 0 on a kernel that does not keep count.
    pub starved_s: f64,
}

impl Effort {
    pub fn of_this_thread() -> Self {
        let cpu = Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
        let starved_ns = Schedstat::from_file("/proc/thread-self/schedstat").map_or(0, |stat| stat.run_delay);
        Self { cpu_s: cpu.as_secs_f64(), starved_s: starved_ns as f64 / 1e9 }
    }

    pub fn since(self, before: Self) -> Self {
        Self { cpu_s: self.cpu_s - before.cpu_s, starved_s: self.starved_s - before.starved_s }
    }
}
