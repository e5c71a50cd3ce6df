//! What a process asks of the system about itself.

use std::io;
use std::time::Duration;

use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use rustix::time::{ClockId, clock_gettime};

/// The usual soft limit of 1,024 files would cap the connections.
pub fn allow_many_files() -> io::Result<()> {
    let limit = getrlimit(Resource::Nofile);
    Ok(setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit })?)
}

pub fn process_cpu() -> Duration {
    cpu(ClockId::ProcessCPUTime)
}

pub fn thread_cpu() -> Duration {
    cpu(ClockId::ThreadCPUTime)
}

pub fn disk_read_bytes() -> Option<u64> {
    let mut usage = libc::rusage::default();
    // SAFETY: it writes only to the value that it is given.
    (unsafe { libc::getrusage(libc::RUSAGE_SELF, &mut usage) } == 0).then_some(usage.ru_inblock as u64 * 512)
}

fn cpu(clock: ClockId) -> Duration {
    Duration::try_from(clock_gettime(clock)).unwrap_or_default()
}
