//! The machine that a run happened on.

use std::fs;
use std::path::Path;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use sysinfo::{CpuRefreshKind, MemoryRefreshKind, RefreshKind, System};

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Host {
    pub cpu: Option<String>,
    pub logical_cores: usize,
    pub ram_bytes: u64,
    pub os: Option<String>,
    pub kernel: Option<String>,
    pub architecture: String,
    /// Null where the kernel does not scale the frequency, as in most virtual machines.
    pub cpu_governor: Option<String>,
    pub on_battery: bool,
    /// These two are null for a load command, which runs no client.
    pub storage: Option<Storage>,
    pub engine: Option<Engine>,
}

/// A machine of a Swarm. Both records are null until it has reported.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Node {
    pub name: String,
    pub host: Option<Host>,
    pub calibration: Option<super::Calibration>,
}

/// The filesystem that downloads go to.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Storage {
    pub filesystem: Option<String>,
    pub model: Option<String>,
    pub rotational: Option<bool>,
    pub total_bytes: u64,
    pub free_bytes: u64,
}

/// What ran the clients.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "runtime", rename_all = "snake_case")]
pub enum Engine {
    Docker {
        version: String,
        api_version: String,
        os: String,
        kernel: String,
        cores: u64,
        ram_bytes: u64,
        storage_driver: String,
        cgroup_version: String,
    },
    Native {
        /// Each way in which this system could not isolate the clients.
        not_isolated: Vec<String>,
    },
}

impl Host {
    /// Whether figures from the two may be put together. The kernel keeps back a varying bit of the memory.
    pub fn is_like(&self, other: &Self) -> bool {
        let disk = |host: &Self| host.storage.clone().map(|disk| (disk.filesystem, disk.model, disk.rotational));
        let engine = |host: &Self| host.engine.as_ref().map(ToString::to_string);
        let facts =
            |host: &Self| (host.cpu.clone(), host.logical_cores, host.kernel.clone(), host.cpu_governor.clone());
        facts(self) == facts(other)
            && (disk(self), engine(self)) == (disk(other), engine(other))
            && self.ram_bytes.abs_diff(other.ram_bytes) <= self.ram_bytes / 50
    }

    pub fn current(storage: Option<Storage>, engine: Option<Engine>) -> anyhow::Result<Self> {
        let wanted = RefreshKind::nothing()
            .with_cpu(CpuRefreshKind::nothing())
            .with_memory(MemoryRefreshKind::nothing().with_ram());
        let system = System::new_with_specifics(wanted)?;
        Ok(Self {
            cpu: system.cpus().first().map(|cpu| cpu.brand().to_owned()),
            logical_cores: system.cpus().len(),
            ram_bytes: system.total_memory(),
            os: System::long_os_version().ok(),
            kernel: System::kernel_version().ok(),
            architecture: System::cpu_arch(),
            cpu_governor: attribute("/sys/devices/system/cpu/cpu0/cpufreq".as_ref(), "scaling_governor"),
            on_battery: is_on_battery(),
            storage,
            engine,
        })
    }
}

fn attribute(device: &Path, name: &str) -> Option<String> {
    fs::read_to_string(device.join(name)).ok().map(|text| text.trim().to_owned())
}

/// A mouse's battery has the scope `Device`, and does not count.
fn is_on_battery() -> bool {
    fs::read_dir("/sys/class/power_supply").into_iter().flatten().flatten().any(|supply| {
        let is = |name, value: &str| attribute(&supply.path(), name).as_deref() == Some(value);
        is("type", "Battery") && is("status", "Discharging") && !is("scope", "Device")
    })
}

impl std::fmt::Display for Engine {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Docker { version, api_version, storage_driver, cgroup_version, .. } => {
                write!(out, "Docker {version} (API {api_version}, {storage_driver}, cgroup v{cgroup_version})")
            }
            Self::Native { not_isolated } if not_isolated.is_empty() => {
                write!(out, "local processes, each in its own network namespace and cgroup")
            }
            Self::Native { not_isolated } => {
                write!(out, "local processes; {}", not_isolated.join("; "))
            }
        }
    }
}
