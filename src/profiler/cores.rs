//! Keeps the mock and the harness off the client's cores.

use std::fs;

use anyhow::Result;
use procfs::process::Process;
use rustix::io::Errno;
use rustix::process::Pid;
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::artifact::{Pin, Pinning};

/// Those that this process may use, with the threads of one physical core side by side.
pub fn usable_cores() -> Result<Vec<usize>> {
    let allowed = sched_getaffinity(None)?;
    let mut cores: Vec<_> = (0..CpuSet::MAX_CPU).filter(|&core| allowed.is_set(core)).collect();
    cores.sort_by_cached_key(|core| {
        let siblings = fs::read_to_string(format!("/sys/devices/system/cpu/cpu{core}/topology/thread_siblings_list"));
        siblings.ok().and_then(|list| list.trim().split([',', '-']).next()?.parse().ok()).unwrap_or(*core)
    });
    Ok(cores)
}

/// Every thread of this process.
pub fn pin_process(cores: &[usize]) -> Result<()> {
    let mut set = CpuSet::new();
    cores.iter().for_each(|&core| set.set(core));
    for task in Process::myself()?.tasks()?.flatten() {
        match sched_setaffinity(Pid::from_raw(task.tid), &set) {
            Ok(()) | Err(Errno::SRCH) => {}
            Err(error) => return Err(error.into()),
        }
    }
    Ok(())
}

/// This process stays on one core for as long as this lives.
pub struct Pinned(Vec<usize>);

impl Pinned {
    pub fn to(core: usize) -> Result<Self> {
        let before = usable_cores()?;
        pin_process(&[core]).map(|()| Self(before))
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        drop(pin_process(&self.0));
    }
}

impl Pinning {
    pub fn of(cores: &[usize], pin: Pin) -> Option<Self> {
        match (pin, cores) {
            (Pin::Off, _) => None,
            (_, &[ref client @ .., mock, harness]) if client.len() >= 2 => {
                Some(Self { client: client.into(), mock, harness })
            }
            (Pin::On, &[ref client @ .., shared]) if !client.is_empty() => {
                Some(Self { client: client.into(), mock: shared, harness: shared })
            }
            _ => None,
        }
    }

    pub fn all(&self) -> Vec<usize> {
        [&self.client[..], &[self.mock, self.harness]].concat()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_client_never_shares_a_core() {
        assert_eq!(Pinning::of(&[0, 2, 1, 3], Pin::Auto), Some(Pinning { client: vec![0, 2], mock: 1, harness: 3 }));
        assert_eq!(Pinning::of(&[4, 5, 6], Pin::On), Some(Pinning { client: vec![4, 5], mock: 6, harness: 6 }));
        assert_eq!(
            [(&[0, 1, 2][..], Pin::Auto), (&[0], Pin::On), (&[0, 1, 2, 3], Pin::Off)].map(|(c, p)| Pinning::of(c, p)),
            [None, None, None]
        );
    }
}
