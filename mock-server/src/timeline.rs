//! What the server saw of a client.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Times are seconds since the mock's epoch. A byte counts as sent once the kernel has taken it.
#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Timeline {
    pub first_connect_s: Option<f64>,
    pub first_request_s: Option<f64>,
    /// Of the last article that was of use: sound, and not sent before.
    pub last_byte_s: Option<f64>,
    pub connections_opened: u64,
    pub peak_connections: u64,
    /// The most connections to the main server, open at one time, that had each asked for an article.
    pub useful_connections: u64,
    /// Turned away by the connection limit, or by a fault, before they had logged in.
    pub refused_connections: u64,
    /// The most article requests seen waiting on one connection: a lower bound on the client's own.
    pub pipelining_depth: u64,
    /// In article replies, as encoded. The next four are parts of it.
    pub bytes_sent: u64,
    /// Of articles that had already gone out whole and sound.
    pub repeated_bytes: u64,
    /// Of replies that were damaged or cut short, by either side.
    pub spoiled_bytes: u64,
    pub backup_bytes: u64,
    /// From the backup, of articles that the main server could have given.
    pub needless_backup_bytes: u64,
    /// Whole and sound.
    pub articles_sent: u64,
    /// Requests for an article that the same server had been asked for before.
    pub repeated_requests: u64,
    /// Answered with "no such article".
    pub refused_requests: u64,
    /// Each version and cipher that was negotiated.
    pub tls: Vec<String>,
    /// One for each rule, in their order.
    pub faults: Vec<FaultRecord>,
    /// The first article request on a connection that was opened after the client was restarted.
    pub resumed_s: Option<f64>,
    /// As the kernel reports it for the client's connections.
    pub congestion_control: Option<String>,
    /// Of the whole process.
    pub cpu_s: f64,
    /// How long it had work to do, whether or not it had a processor to do it on.
    pub busy_s: f64,
    /// Of a fixture that was not, or did not stay, in the page cache.
    pub disk_read_bytes: Option<u64>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct FaultRecord {
    pub name: String,
    pub hits: u64,
    /// The first hundred.
    pub hits_s: Vec<f64>,
    /// Its window, if it has one.
    pub from_s: Option<f64>,
    pub until_s: Option<f64>,
    /// From the window's end to the first request that was served.
    pub recovery_s: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FileTimeline {
    pub first_request_s: Option<f64>,
    pub last_byte_s: Option<f64>,
}

impl Timeline {
    pub fn wasted_bytes(&self) -> u64 {
        self.repeated_bytes + self.spoiled_bytes
    }

    /// Moves every moment in it onto another clock.
    pub fn shift(&mut self, convert: impl Fn(f64) -> f64) {
        let Self { first_connect_s, first_request_s, last_byte_s, resumed_s, faults, .. } = self;
        let own = [first_connect_s, first_request_s, last_byte_s, resumed_s].into_iter().flatten();
        let of_faults = faults
            .iter_mut()
            .flat_map(|fault| fault.hits_s.iter_mut().chain(&mut fault.from_s).chain(&mut fault.until_s));
        own.chain(of_faults).for_each(|time| *time = convert(*time));
    }
}
