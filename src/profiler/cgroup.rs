//! Finds a cgroup, and reads its counters, under v1 or v2.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use procfs::process::{MountInfo, Process};
use serde::{Deserialize, Serialize};
use walkdir::{DirEntry, WalkDir};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Cgroup {
    V1 { cpu: PathBuf, memory: PathBuf },
    V2(PathBuf),
}

impl Cgroup {
    /// The one that this process is in.
    pub fn own() -> Result<Self> {
        let memberships = Process::myself()?.cgroups()?.0;
        Self::locate(|controller, mount| {
            let membership = memberships.iter().find(|group| match controller {
                Some(name) => group.controllers.iter().any(|other| other == name),
                None => group.hierarchy == 0,
            })?;
            Some(mount.mount_point.join(Path::new(&membership.pathname).strip_prefix(&mount.root).ok()?))
        })
    }

    /// Found by its name, which is the same from within any namespace.
    pub fn of_container(id: &str) -> Result<Self> {
        let names = [id.to_owned(), format!("docker-{id}.scope")];
        Self::locate(|_, mount| {
            let folders = WalkDir::new(&mount.mount_point).into_iter().filter_entry(|entry| entry.file_type().is_dir());
            folders
                .flatten()
                .find(|folder| names.iter().any(|name| folder.file_name() == name.as_str()))
                .map(DirEntry::into_path)
        })
    }

    /// `find` gets a v1 controller's name, or nothing for v2, and a mount of that hierarchy.
    fn locate(find: impl Fn(Option<&str>, &MountInfo) -> Option<PathBuf>) -> Result<Self> {
        let mounts = Process::myself()?.mountinfo()?.0;
        let folder = |controller: Option<&str>| {
            let mounts = mounts.iter().rev().filter(|mount| match controller {
                Some(name) => mount.fs_type == "cgroup" && mount.super_options.contains_key(name),
                None => mount.fs_type == "cgroup2",
            });
            mounts.into_iter().find_map(|mount| find(controller, mount))
        };
        match (folder(Some("cpuacct")), folder(Some("memory"))) {
            (Some(cpu), Some(memory)) => Ok(Self::V1 { cpu, memory }),
            _ => folder(None).map(Self::V2).context("no cgroups are mounted"),
        }
    }

    pub fn folders(&self) -> Vec<&Path> {
        match self {
            Self::V1 { cpu, memory } => vec![cpu, memory],
            Self::V2(folder) => vec![folder],
        }
    }

    /// The same group with each of its folders changed.
    pub fn map(&self, change: impl Fn(&Path) -> Option<PathBuf>) -> Option<Self> {
        Some(match self {
            Self::V1 { cpu, memory } => Self::V1 { cpu: change(cpu)?, memory: change(memory)? },
            Self::V2(folder) => Self::V2(change(folder)?),
        })
    }

    pub fn cpu_ns(&self) -> Result<u64> {
        match self {
            Self::V1 { cpu, .. } => Ok(read(cpu, "cpuacct.usage")?.trim().parse()?),
            Self::V2(folder) => Ok(field(&read(folder, "cpu.stat")?, "usage_usec")? * 1000),
        }
    }

    /// Summed over the cores. A quota on any group above it counts too.
    pub fn throttled_ns(&self) -> Option<u64> {
        let (folder, name, unit_ns): (PathBuf, _, _) = match self {
            Self::V1 { cpu, .. } => (cpu.to_string_lossy().replace("/cpuacct/", "/cpu/").into(), "throttled_time", 1),
            Self::V2(folder) => (folder.clone(), "throttled_usec", 1000),
        };
        let times = Path::ancestors(&folder).filter_map(|folder| field(&read(folder, "cpu.stat").ok()?, name).ok());
        times.reduce(u64::saturating_add).map(|time| time * unit_ns)
    }

    /// Anonymous plus shared memory, and page cache. The kernel counts shared memory as cache.
    pub fn memory(&self) -> Result<(u64, u64)> {
        let (folder, names) = match self {
            Self::V1 { memory, .. } => (memory, ["total_rss", "total_shmem", "total_cache"]),
            Self::V2(folder) => (folder, ["anon", "shmem", "file"]),
        };
        let stat = read(folder, "memory.stat")?;
        let [anonymous, shared, cache] = names.map(|name| field(&stat, name));
        let shared = shared?;
        Ok((anonymous? + shared, cache?.saturating_sub(shared)))
    }

    pub fn oom_kills(&self) -> Result<u64> {
        let text = match self {
            Self::V1 { memory, .. } => read(memory, "memory.oom_control"),
            Self::V2(folder) => read(folder, "memory.events"),
        };
        field(&text?, "oom_kill")
    }

    /// Bytes read and written. v1 does not see buffered writes, so it has no answer.
    pub fn io(&self) -> Option<(u64, u64)> {
        let Self::V2(folder) = self else { return None };
        let stat = read(folder, "io.stat").ok()?;
        // Stacked devices (LVM, RAID, dm-crypt) each list the same bytes, so a sum would multiply them.
        let busiest = |name: &str| {
            stat.split_whitespace().filter_map(|word| word.strip_prefix(name)?.parse().ok()).max().unwrap_or(0)
        };
        Some((busiest("rbytes="), busiest("wbytes=")))
    }

    /// Those in child groups too.
    pub fn pids(&self) -> Result<Vec<i32>> {
        let mut pids = Vec::new();
        let mut folders = vec![self.folders()[0].to_owned()];
        while let Some(folder) = folders.pop() {
            pids.extend(read(&folder, "cgroup.procs")?.lines().filter_map(|line| line.parse::<i32>().ok()));
            let children = fs::read_dir(&folder)?.flatten();
            folders.extend(
                children.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
            );
        }
        Ok(pids)
    }
}

fn read(folder: &Path, file: &str) -> Result<String> {
    fs::read_to_string(folder.join(file)).with_context(|| format!("cannot read the cgroup's {file}"))
}

fn field(text: &str, name: &str) -> Result<u64> {
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(' '));
    Ok(value.with_context(|| format!("the cgroup does not report {name}"))?.parse()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn v2_files_are_read_by_their_documented_fields() {
        let folder = tempfile::tempdir().unwrap();
        fs::create_dir(folder.path().join("child")).unwrap();
        for (file, text) in [
            ("cpu.stat", "usage_usec 1500000\nuser_usec 1000000\nsystem_usec 500000\n"),
            ("memory.stat", "anon_thp 7\nanon 1000\nfile 5000\nfile_mapped 9\nshmem 200\nshmem_thp 3\n"),
            ("memory.events", "oom 4\noom_kill 2\noom_group_kill 0\n"),
            (
                "io.stat",
                "253:0 rbytes=10 wbytes=900 rios=1 wios=2 dbytes=0 dios=0\n8:0 rbytes=10 wbytes=900 rios=1 wios=2\n",
            ),
            ("cgroup.procs", "11\n12\n"),
            ("child/cgroup.procs", "13\n"),
        ] {
            fs::write(folder.path().join(file), text).unwrap();
        }
        let group = Cgroup::V2(folder.path().to_owned());
        assert_eq!(group.cpu_ns().unwrap(), 1_500_000_000);
        assert_eq!(group.memory().unwrap(), (1200, 4800));
        assert_eq!((group.oom_kills().unwrap(), group.io()), (2, Some((10, 900))));
        assert_eq!(group.pids().unwrap(), [11, 12, 13]);

        fs::remove_file(folder.path().join("memory.stat")).unwrap();
        assert!(group.memory().unwrap_err().to_string().contains("memory.stat"));
    }
}
