//! What the server saw of a client.

use serde::{Deserialize, Serialize};

use crate::catalog::{Catalog, Place};

/// Times are seconds since the mock's epoch. A byte counts as sent once the kernel has taken it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Timeline {
    pub first_connect_s: Option<f64>,
    pub first_request_s: Option<f64>,
    pub last_byte_s: Option<f64>,
    pub connections_opened: u64,
    pub peak_connections: u64,
    /// The most connections open at one time that had each asked for an article.
    pub useful_connections: u64,
    /// The most article requests seen waiting on one connection: a lower bound on the client's own.
    pub pipelining_depth: u64,
    /// In article replies, as encoded.
    pub bytes_sent: u64,
    pub articles_sent: u64,
    pub repeated_requests: u64,
    pub refused_requests: u64,
    /// As the kernel reports it for the client's connections.
    pub congestion_control: Option<String>,
    /// Of the whole process.
    pub cpu_s: f64,
}

#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct FileTimeline {
    pub first_request_s: Option<f64>,
    pub last_byte_s: Option<f64>,
}

/// Some clients skip articles, so a pause this long also counts as idle.
const QUIET_S: f64 = 0.25;

#[derive(Default)]
pub struct Recorder {
    pub timeline: Timeline,
    pub files: Vec<FileTimeline>,
    /// For each file, one bit per article.
    sent: Vec<Vec<u64>>,
    unsent: u64,
    open: u64,
    useful: u64,
    sending: u64,
    last_reply_s: Option<f64>,
}

impl Recorder {
    pub fn new(catalog: &Catalog) -> Self {
        let files = catalog.files();
        Self {
            files: vec![FileTimeline::default(); files.len()],
            sent: files.iter().map(|file| vec![0; file.parts() as usize / 64 + 1]).collect(),
            unsent: files.iter().map(|file| u64::from(file.parts()) - file.missing().len() as u64).sum(),
            ..Self::default()
        }
    }

    pub fn connected(&mut self, now: f64) {
        self.open += 1;
        self.timeline.first_connect_s.get_or_insert(now);
        self.timeline.connections_opened += 1;
        self.timeline.peak_connections = self.timeline.peak_connections.max(self.open);
    }

    pub fn disconnected(&mut self, was_useful: bool) {
        self.open -= 1;
        self.useful -= u64::from(was_useful);
    }

    pub fn refused(&mut self, now: f64) {
        self.timeline.first_request_s.get_or_insert(now);
        self.timeline.refused_requests += 1;
        self.last_reply_s = Some(now);
    }

    pub fn sending(&mut self, now: f64, place: Place, waiting: u64, newly_useful: bool) {
        self.sending += 1;
        self.useful += u64::from(newly_useful);
        self.files[place.file].first_request_s.get_or_insert(now);
        let timeline = &mut self.timeline;
        timeline.first_request_s.get_or_insert(now);
        timeline.useful_connections = timeline.useful_connections.max(self.useful);
        timeline.pipelining_depth = timeline.pipelining_depth.max(waiting + 1);
    }

    /// `whole` is false when the client hung up during the reply.
    pub fn sent(&mut self, now: f64, place: Place, bytes: u64, whole: bool) {
        self.sending -= 1;
        self.last_reply_s = Some(now);
        self.timeline.bytes_sent += bytes;
        self.timeline.last_byte_s = Some(now);
        self.files[place.file].last_byte_s = Some(now);
        if whole {
            let word = &mut self.sent[place.file][place.part as usize / 64];
            let bit = 1 << (place.part % 64);
            let repeated = *word & bit != 0;
            *word |= bit;
            self.timeline.articles_sent += 1;
            self.timeline.repeated_requests += u64::from(repeated);
            self.unsent -= u64::from(!repeated);
        }
    }

    pub fn has_sent_everything(&self) -> bool {
        self.unsent == 0 && self.sending == 0
    }

    pub fn is_idle(&self, now: f64) -> bool {
        let quiet = self.last_reply_s.is_some_and(|last| now - last > QUIET_S);
        self.has_sent_everything() || (self.sending == 0 && quiet)
    }
}
