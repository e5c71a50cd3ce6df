//! One reading of everything that is known about a client's processes.

use anyhow::{Context, Result};
use procfs::ProcError;
use procfs::process::Process;

use super::Cgroup;
use crate::artifact::CounterSource;

/// A figure, or why it is not known.
pub type Reading = Result<u64, String>;
type Processes = Result<Vec<Process>, String>;

#[derive(Clone, Debug)]
pub enum Target {
    Cgroup(Cgroup),
    /// A process and its descendants, where there is no cgroup to put them in.
    Tree(i32),
    Unseen(String),
}

#[derive(Clone, Debug)]
pub struct Counters {
    pub cpu_ns: Reading,
    pub memory: Memory,
    pub read: Reading,
    pub written: Reading,
    pub oom_kills: Reading,
}

/// Unlike the counters, these rise and fall.
#[derive(Clone, Debug)]
pub struct Memory {
    /// Anonymous plus shared.
    pub own: Reading,
    pub page_cache: Reading,
    pub rss: Reading,
}

impl Counters {
    /// With the totals of a process that came before.
    pub fn after(self, earlier: &Self) -> Self {
        let sum = |now: Reading, before: &Reading| Ok(now? + before.clone()?);
        Self {
            cpu_ns: sum(self.cpu_ns, &earlier.cpu_ns),
            read: sum(self.read, &earlier.read),
            written: sum(self.written, &earlier.written),
            oom_kills: sum(self.oom_kills, &earlier.oom_kills),
            memory: self.memory,
        }
    }
}

impl Target {
    pub fn container(id: &str) -> Self {
        let unseen = "the container's cgroup is not visible to the controller, as with a remote or desktop engine";
        Cgroup::of_container(id).map_or_else(|_| Self::Unseen(unseen.to_owned()), Self::Cgroup)
    }

    pub fn source(&self) -> Option<CounterSource> {
        match self {
            Self::Cgroup(Cgroup::V1 { .. }) => Some(CounterSource::CgroupV1),
            Self::Cgroup(Cgroup::V2(_)) => Some(CounterSource::CgroupV2),
            Self::Tree(_) => Some(CounterSource::ProcessTree),
            Self::Unseen(_) => None,
        }
    }

    pub fn read(&self) -> Counters {
        let (processes, group) = (self.processes(), self.group());
        let sum = |figure: fn(&Process) -> Result<u64, ProcError>| sum_over(&processes, figure);
        let (read, written) = match group.as_ref().ok().and_then(|group| group.io()) {
            Some((read, written)) => (Ok(read), Ok(written)),
            None => (sum(|process| Ok(process.io()?.read_bytes)), sum(written_bytes)),
        };
        Counters {
            cpu_ns: self.read_cpu(),
            memory: self.memory_of(&processes),
            read,
            written,
            oom_kills: group.and_then(|group| reading(group.oom_kills())),
        }
    }

    /// As cheaply as can be, so without the processes' RSS where there is a cgroup.
    pub fn read_memory(&self) -> Memory {
        self.memory_of(&if self.group().is_ok() { Err("it was not read".to_owned()) } else { self.processes() })
    }

    pub fn read_cpu(&self) -> Reading {
        self.group().map_or_else(|_| sum_over(&self.processes(), cpu_ns), |group| reading(group.cpu_ns()))
    }

    pub fn read_throttled(&self) -> Option<u64> {
        self.group().ok()?.throttled_ns()
    }

    fn memory_of(&self, processes: &Processes) -> Memory {
        let of_group = self.group().and_then(|group| reading(group.memory()));
        Memory {
            page_cache: of_group.clone().map(|(_, cache)| cache),
            own: of_group.map(|(own, _)| own).or_else(|_| sum_over(processes, own_memory)),
            rss: sum_over(processes, |process| Ok(process.statm()?.resident * procfs::page_size())),
        }
    }

    fn group(&self) -> Result<&Cgroup, String> {
        match self {
            Self::Cgroup(group) => Ok(group),
            Self::Tree(_) => Err("the client has no cgroup of its own".to_owned()),
            Self::Unseen(reason) => Err(reason.clone()),
        }
    }

    fn processes(&self) -> Processes {
        let mut processes = Vec::new();
        match self {
            Self::Unseen(reason) => return Err(reason.clone()),
            Self::Cgroup(group) => processes.extend(reading(group.pids())?.into_iter().flat_map(Process::new)),
            Self::Tree(root) => {
                let mut pids = vec![*root];
                while let Some(pid) = pids.pop() {
                    let Ok(process) = Process::new(pid) else { continue };
                    for task in process.tasks().into_iter().flatten().flatten() {
                        pids.extend(task.children().into_iter().flatten().map(|child| child as i32));
                    }
                    processes.push(process);
                }
            }
        }
        let gone = || "the client's processes are gone, or hidden from the controller".to_owned();
        Some(processes).filter(|processes| !processes.is_empty()).ok_or_else(gone)
    }
}

fn reading<T>(result: Result<T>) -> Result<T, String> {
    result.map_err(|error| format!("{error:#}"))
}

/// A process that ends meanwhile is skipped: its totals move to the parent that waits for it.
fn sum_over(processes: &Processes, figure: fn(&Process) -> Result<u64, ProcError>) -> Reading {
    let processes = processes.as_ref()?;
    let figures = processes.iter().filter_map(|process| match figure(process) {
        Err(_) if !process.is_alive() => None,
        figure => Some(figure.context("cannot read /proc for the client's processes, which takes their user or root")),
    });
    reading(figures.sum())
}

fn cpu_ns(process: &Process) -> Result<u64, ProcError> {
    let stat = process.stat()?;
    let ticks = stat.utime + stat.stime + (stat.cutime + stat.cstime) as u64;
    Ok(ticks * (1_000_000_000 / procfs::ticks_per_second()))
}

fn own_memory(process: &Process) -> Result<u64, ProcError> {
    let status = process.status()?;
    Ok((status.rssanon.unwrap_or(0) + status.rssshmem.unwrap_or(0)) * 1024)
}

/// Less what was deleted before it reached the disk, as cgroup v2 would count it.
fn written_bytes(process: &Process) -> Result<u64, ProcError> {
    let io = process.io()?;
    Ok(io.write_bytes.saturating_sub(io.cancelled_write_bytes))
}
