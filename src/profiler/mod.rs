//! Samples a client from outside, on a thread of its own, so that polling cannot delay it and it
//! cannot delay polling.

mod cgroup;
pub mod cores;
mod counters;
mod host;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Duration;

use tokio::time::Instant;

use crate::artifact::{CounterSource, Gauges, Resources, Sample};
pub use cgroup::Cgroup;
pub use counters::{Counters, Target};
use counters::{Memory, Reading};
pub use host::{HostReading, PROC_VARIABLE};

/// Past this, every other sample is dropped. Peaks still see them all.
const MAX_SAMPLES: usize = 400;
/// A short job can come and go between two samples, so in a young leg memory is read more often.
const PEAK_INTERVAL: Duration = Duration::from_millis(20);

pub struct Profiler {
    subject: Arc<Mutex<Subject>>,
    record: Arc<Mutex<Record>>,
    /// Dropping it ends the thread.
    running: Mutex<Option<mpsc::Sender<()>>>,
}

/// The client, through any restart.
struct Subject {
    target: Target,
    before_restart: Option<Counters>,
}

impl Subject {
    fn read(&self) -> Counters {
        self.before_restart.iter().fold(self.target.read(), Counters::after)
    }

    /// Under cgroup v2 a write counts once it is flushed, and only if the filesystem tells whose it was.
    fn sees_writes(&self, filesystem: Option<&str>) -> Result<(), String> {
        match filesystem.unwrap_or("this filesystem") {
            _ if self.target.source() != Some(CounterSource::CgroupV2) => Ok(()),
            _ if self.before_restart.is_some() => {
                Err("what the client had not flushed when it was killed is in no counter".to_owned())
            }
            "ext2" | "ext3" | "ext4" | "btrfs" | "f2fs" | "xfs" => Ok(()),
            other => Err(format!("cgroup v2 does not see the writes to {other}")),
        }
    }
}

struct Record {
    started: Instant,
    first: Counters,
    latest: Sample,
    peak: Memory,
    peak_download_space: Option<u64>,
    gauges: Gauges,
    samples: Vec<Sample>,
    taken: usize,
    stride: usize,
}

impl Profiler {
    /// Starts the leg's clock too, as its last act, so that nothing of this is on it.
    pub fn start(target: Target, interval: Duration) -> (Self, Instant) {
        let first = target.read();
        let record = Record {
            started: Instant::now(),
            peak: first.memory.clone(),
            peak_download_space: None,
            first,
            latest: Sample::default(),
            gauges: Gauges::default(),
            samples: Vec::new(),
            taken: 0,
            stride: 1,
        };
        let (running, stopped) = mpsc::channel();
        let subject = Arc::new(Mutex::new(Subject { target, before_restart: None }));
        let profiler = Self { subject, record: Arc::new(Mutex::new(record)), running: Mutex::new(Some(running)) };

        let (subject, record) = (profiler.subject.clone(), profiler.record.clone());
        std::thread::spawn(move || {
            let (started, mut due) = (Instant::now(), Instant::now() + interval);
            let pause = |due: Instant| (started.elapsed() / 16).max(PEAK_INTERVAL).min(due - Instant::now());
            while stopped.recv_timeout(pause(due)) == Err(RecvTimeoutError::Timeout) {
                if Instant::now() < due {
                    let memory = lock(&subject).target.read_memory();
                    lock(&record).raise_peaks(&memory);
                } else {
                    let counters = lock(&subject).read();
                    lock(&record).add(&counters);
                    due = Instant::now() + interval;
                }
            }
        });
        let started = Instant::now();
        lock(&profiler.record).started = started;
        (profiler, started)
    }

    pub fn target(&self) -> Target {
        lock(&self.subject).target.clone()
    }

    /// The client is about to be killed. Its totals go on from here, once [`Self::follow`] is called.
    pub fn suspend(&self) {
        let mut subject = lock(&self.subject);
        let target = Target::Unseen("the client was being restarted".to_owned());
        *subject = Subject { before_restart: Some(subject.read()), target };
    }

    /// The target's counters must start from nothing.
    pub fn follow(&self, target: Target) {
        lock(&self.subject).target = target;
    }

    pub fn update_gauges(&self, update: impl FnOnce(&mut Gauges)) {
        let record = &mut *lock(&self.record);
        update(&mut record.gauges);
        record.peak_download_space = record.peak_download_space.max(record.gauges.download_space_bytes);
    }

    pub fn gauges(&self) -> Gauges {
        lock(&self.record).gauges.clone()
    }

    pub fn latest(&self) -> Sample {
        lock(&self.record).latest.clone()
    }

    /// Ends the sampling with one more reading, which it returns.
    pub fn stop(&self) -> Counters {
        lock(&self.running).take();
        let (counters, mut record) = (lock(&self.subject).read(), lock(&self.record));
        record.stride = 1;
        record.add(&counters);
        counters
    }

    /// I/O is read anew, since buffered writes count only once they have been flushed.
    pub fn results(&self, at_stop: Counters, filesystem: Option<&str>) -> (Resources, Vec<Sample>) {
        let sees_writes = lock(&self.subject).sees_writes(filesystem);
        let (flushed, mut record) = (lock(&self.subject).read(), lock(&self.record));
        if sees_writes.is_err() {
            record.samples.iter_mut().for_each(|sample| sample.written_bytes = None);
        }
        let mut unknown = indexmap::IndexMap::new();
        let mut known =
            |field: &str, reading: Reading| reading.map_err(|reason| unknown.insert(field.to_owned(), reason)).ok();
        let Record { first, peak, peak_download_space, .. } = &*record;
        let unscanned = || "the leg ended before the first scan".to_owned();
        let resources = Resources {
            source: self.target().source(),
            cpu_s: known("cpu_s", growth(&first.cpu_ns, &at_stop.cpu_ns)).map(seconds),
            peak_memory_bytes: known("peak_memory_bytes", peak.own.clone()),
            peak_rss_bytes: known("peak_rss_bytes", peak.rss.clone()),
            peak_page_cache_bytes: known("peak_page_cache_bytes", peak.page_cache.clone()),
            read_bytes: known("read_bytes", growth(&first.read, &flushed.read)),
            written_bytes: known("written_bytes", sees_writes.and(growth(&first.written, &flushed.written))),
            oom_kills: known("oom_kills", at_stop.oom_kills),
            peak_download_space_bytes: known("peak_download_space_bytes", peak_download_space.ok_or_else(unscanned)),
            unknown,
        };
        (resources, std::mem::take(&mut record.samples))
    }
}

impl Record {
    fn raise_peaks(&mut self, now: &Memory) {
        let Memory { own, rss, page_cache } = &mut self.peak;
        for (peak, reading) in [(own, &now.own), (rss, &now.rss), (page_cache, &now.page_cache)] {
            if let Ok(value) = *reading {
                *peak = Ok(value.max(*peak.as_ref().unwrap_or(&0)));
            }
        }
    }

    fn add(&mut self, now: &Counters) {
        self.raise_peaks(&now.memory);
        self.latest = Sample {
            at_s: self.started.elapsed().as_secs_f64(),
            cpu_s: growth(&self.first.cpu_ns, &now.cpu_ns).ok().map(seconds),
            memory_bytes: now.memory.own.clone().ok(),
            rss_bytes: now.memory.rss.clone().ok(),
            page_cache_bytes: now.memory.page_cache.clone().ok(),
            read_bytes: growth(&self.first.read, &now.read).ok(),
            written_bytes: growth(&self.first.written, &now.written).ok(),
            gauges: self.gauges.clone(),
        };
        if self.samples.len() == MAX_SAMPLES {
            self.samples = self.samples.drain(..).step_by(2).collect();
            self.stride *= 2;
        }
        if self.taken.is_multiple_of(self.stride) {
            self.samples.push(self.latest.clone());
        }
        self.taken += 1;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().expect("sampling does not panic")
}

fn growth(from: &Reading, to: &Reading) -> Reading {
    let fell = || "the counter fell, because a process ended and took its share with it".to_owned();
    to.clone()?.checked_sub(from.clone()?).ok_or_else(fell)
}

fn seconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e9
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_cannot_be_read_is_null_with_a_reason() {
        let (profiler, _) = Profiler::start(Target::container("no-such-container"), Duration::from_secs(60));
        let (resources, samples) = profiler.results(profiler.stop(), None);
        let stored = serde_json::to_value(&resources).unwrap();
        let figures =
            stored.as_object().unwrap().iter().filter(|(key, _)| !["source", "unknown"].contains(&key.as_str()));
        for (field, value) in figures {
            assert!(value.is_null() && resources.unknown.contains_key(field), "{field}");
        }
        assert!(resources.unknown["cpu_s"].contains("not visible"));
        assert_eq!(samples[0].cpu_s, None);
    }

    #[test]
    fn writes_that_cgroup_v2_cannot_have_seen_are_unknown_and_not_few() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("io.stat"), "8:0 rbytes=0 wbytes=0").unwrap();
        let target = || Target::Cgroup(Cgroup::V2(folder.path().to_owned()));
        let written = |filesystem, is_restarted| {
            let (profiler, _) = Profiler::start(target(), Duration::from_secs(60));
            if is_restarted {
                profiler.suspend();
                profiler.follow(target());
            }
            let (resources, samples) = profiler.results(profiler.stop(), Some(filesystem));
            [resources.written_bytes, samples[0].written_bytes]
        };
        assert_eq!(written("ext4", false), [Some(0); 2]);
        assert_eq!([written("zfs", false), written("ext4", true)], [[None; 2]; 2]);

        let of_v1 = Target::Cgroup(Cgroup::V1 { cpu: folder.path().into(), memory: folder.path().into() });
        assert_eq!(Subject { before_restart: Some(of_v1.read()), target: of_v1 }.sees_writes(Some("ext4")), Ok(()));
    }

    #[test]
    fn a_long_leg_keeps_few_samples_and_its_true_peak() {
        let (profiler, _) = Profiler::start(Target::Unseen(String::new()), Duration::from_secs(60));
        let mut counters = profiler.stop();
        for index in 0..10_000 {
            counters.memory.own = Ok(if index == 7776 { 999 } else { 1 });
            lock(&profiler.record).add(&counters);
        }
        let (resources, samples) = profiler.results(counters, None);
        assert!((MAX_SAMPLES / 2..=MAX_SAMPLES).contains(&samples.len()));
        assert_eq!(resources.peak_memory_bytes, Some(999));
    }
}
