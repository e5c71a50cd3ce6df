//! Refuses an engine on which legs would break, or give figures that are not what they claim.

use anyhow::{Result, ensure};
use bollard::models::{SystemInfo, SystemInfoCgroupDriverEnum, SystemInfoCgroupVersionEnum};

use super::Docker;
use crate::runtime::has_swap;

const MIN_MEMORY_LIMIT: u64 = 6 << 20;

impl Docker {
    pub(super) async fn check_fitness(&self, memory_limit: Option<u64>) -> Result<()> {
        // It drops the labels of volumes, so each leg would find the downloads of the one before.
        let components = self.api.version().await?.components.unwrap_or_default();
        ensure!(
            !components.iter().any(|component| component.name.contains("Podman")),
            "this engine is Podman, which cannot give each leg fresh volumes; use Docker, or --runtime native"
        );
        check_cgroups(&self.info, memory_limit, self.is_remote || has_swap())
    }
}

fn check_cgroups(info: &SystemInfo, memory_limit: Option<u64>, may_have_swap: bool) -> Result<()> {
    ensure!(
        info.cgroup_driver != Some(SystemInfoCgroupDriverEnum::NONE),
        "this rootless engine has no cgroups, so it can neither freeze nor measure a client; \
         give it cgroup v2 and systemd, or use --runtime native"
    );
    let Some(limit) = memory_limit else { return Ok(()) };
    ensure!(limit >= MIN_MEMORY_LIMIT, "Docker takes no --memory-limit under 6 MiB");
    ensure!(
        info.memory_limit == Some(true),
        "this engine cannot enforce --memory-limit, as it has no memory cgroup; leave the flag out"
    );
    // Under v1, a swappiness of 0 does the same.
    let limits_swap = info.swap_limit == Some(true) || info.cgroup_version != Some(SystemInfoCgroupVersionEnum::_2);
    ensure!(
        limits_swap || !may_have_swap,
        "this engine cannot keep a client from swapping, which would void --memory-limit; turn swap off, or leave the flag out"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_limit_that_would_not_hold_is_refused() {
        let check = |info, limit, swap| check_cgroups(&serde_json::from_value(info).unwrap(), limit, swap).is_ok();
        let engine = |version, swap| json!({"CgroupVersion": version, "MemoryLimit": true, "SwapLimit": swap});
        let limit = Some(1 << 30);
        assert!(check(engine("2", true), limit, true) && check(engine("1", false), limit, true));
        assert!(check(engine("2", false), None, true) && check(engine("2", false), limit, false));
        assert!(!check(engine("2", false), limit, true) && !check(json!({"CgroupDriver": "none"}), None, false));
    }
}
