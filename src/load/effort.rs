//! What a thread has used of the processor, and how long it has had to wait for one.

use procfs::FromRead;
use procfs::process::Schedstat;

#[derive(Clone, Copy, Default, serde::Serialize, serde::Deserialize)]
pub struct Effort {
    pub cpu_s: f64,
    /// It stays 0 on a kernel that does not keep count.
    pub starved_s: f64,
}

impl Effort {
    pub fn of_this_thread() -> Self {
        let cpu = nntp_mock::system::thread_cpu();
        let starved_ns = Schedstat::from_file("/proc/thread-self/schedstat").map_or(0, |stat| stat.run_delay);
        Self { cpu_s: cpu.as_secs_f64(), starved_s: starved_ns as f64 / 1e9 }
    }

    pub fn since(self, before: Self) -> Self {
        Self { cpu_s: self.cpu_s - before.cpu_s, starved_s: self.starved_s - before.starved_s }
    }
}
