//! Makes, limits and removes the cgroup of a leg's client.

use std::fs;
use std::io::ErrorKind;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use rustix::process::{Pid, Signal, kill_process};

use super::Entry;
use crate::profiler::Cgroup;
use crate::runtime::has_swap;

/// A group of that name which this user may make and move a process into.
pub async fn find_place(name: &str) -> Result<Cgroup, String> {
    let own = Cgroup::own().map_err(|error| error.to_string())?;
    // Under v2 a group that has processes cannot give its children controllers, so try beside it.
    let beside =
        own.map(|folder| Some(folder.parent()?.join(name)).filter(|_| folder.with_file_name("cgroup.procs").exists()));
    let below = own.map(|folder| Some(folder.join(name)));
    let mut obstacle = String::new();
    for group in beside.filter(|_| matches!(own, Cgroup::V2(_))).into_iter().chain(below) {
        let tried = match create(&group, None) {
            Ok(()) if group.memory().is_err() => Err("it would have no memory controller".to_owned()),
            Ok(()) => Entry::new(None, Some(&group)).rehearse().await,
            Err(error) => Err(error.root_cause().to_string()),
        };
        remove(&group).await.map_err(|error| error.to_string())?;
        match tried {
            Ok(()) => return Ok(group),
            Err(why) => obstacle = why,
        }
    }
    Err(obstacle)
}

pub fn create(group: &Cgroup, memory_limit: Option<u64>) -> Result<()> {
    group.folders().into_iter().try_for_each(fs::create_dir_all).context("cannot make a cgroup")?;
    let Some(limit) = memory_limit.map(|bytes| bytes.to_string()) else { return Ok(()) };
    let (folder, file, against_swap) = match group {
        Cgroup::V1 { memory, .. } => (
            memory,
            "memory.limit_in_bytes",
            vec![("memory.memsw.limit_in_bytes", &*limit), ("memory.swappiness", "0")],
        ),
        Cgroup::V2(folder) => (folder, "memory.max", vec![("memory.swap.max", "0")]),
    };
    fs::write(folder.join(file), &limit).context("cannot set the cgroup's memory limit")?;
    // A kernel that keeps no account of swap lacks some of these.
    match against_swap.into_iter().find(|(file, _)| folder.join(file).exists()) {
        Some((file, value)) => fs::write(folder.join(file), value).context("cannot keep the cgroup from swapping"),
        None if has_swap() => bail!("this kernel cannot keep a cgroup from swapping"),
        None => Ok(()),
    }
}

pub fn signal(group: &Cgroup, signal: Signal) {
    for pid in group.pids().into_iter().flatten().filter_map(Pid::from_raw) {
        // It may have ended by itself meanwhile.
        let _ = kill_process(pid, signal);
    }
}

/// Kills what is in it. Returns whether it existed.
pub async fn remove(group: &Cgroup) -> Result<bool> {
    let existed = group.folders().iter().any(|folder| folder.exists());
    for _ in 0..3000 {
        signal(group, Signal::KILL);
        let mut left = group.folders().into_iter().filter(|folder| folder.exists());
        match left.try_for_each(fs::remove_dir) {
            Err(error) if error.kind() == ErrorKind::ResourceBusy => {
                tokio::time::sleep(Duration::from_millis(10)).await
            }
            outcome => {
                return outcome.map(|()| existed).context("cannot remove the client's cgroup");
            }
        }
    }
    bail!("the client's processes do not end")
}
