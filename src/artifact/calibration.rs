//! What the fixture can do at best, and what else went on while a leg ran.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Measured before the first leg. Rates are bytes per second.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Calibration {
    /// To a reader that discards, across the leg's network.
    pub mock_rate: f64,
    /// Null if no profile has TLS.
    pub mock_tls_rate: Option<f64>,
    pub disk: DiskRates,
    /// Null if nothing was pinned.
    pub pinning: Option<Pinning>,
    pub took_s: f64,
}

/// Of one plain writer.
#[derive(Clone, Copy, Debug, Serialize, Deserialize, JsonSchema)]
pub struct DiskRates {
    pub buffered: f64,
    pub synced: f64,
}

/// Numbers of logical processors.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Pinning {
    pub client: Vec<usize>,
    pub mock: usize,
    /// The controller and the probe.
    pub harness: usize,
}

#[derive(
    Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema, clap::ValueEnum, strum::Display,
)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Pin {
    /// With four cores or more
    #[default]
    Auto,
    /// With two or more
    On,
    Off,
}

/// Between the clock's two ends. Null where it cannot be read, as on a remote engine.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Conditions {
    /// The rate of the transfer, over the mock's ceiling.
    pub mock_share: Option<f64>,
    /// The share of the transfer for which the mock had work to do.
    pub mock_busy_share: Option<f64>,
    /// The rate of the client's writes, over the disk's ceiling.
    pub disk_share: Option<f64>,
    /// Of the controller, the probe and the profiler.
    pub harness_cpu_s: f64,
    /// Of processes that are neither the client's, the harness's nor the kernel's.
    pub foreign_cpu_s: Option<f64>,
    /// Taken by the hypervisor, over all cores.
    pub steal_s: Option<f64>,
    /// For which a CPU quota held the client back.
    pub throttled_s: Option<f64>,
    /// How often a core was slowed for heat.
    pub thermal_events: Option<u64>,
}
