//! How long to rest between scans of a client's folder. A scan takes CPU from the machine that is measured,
//! and a rest makes the end of a leg less sharp.

use std::time::Duration;

const SHORTEST_REST: Duration = Duration::from_millis(1);
/// Scanning rests this many times as long as it works, however many files there are.
const REST: u32 = 100;
/// A scan that is this quick is not worth a rest of its own.
const FREE_SCAN: Duration = Duration::from_micros(100);
/// A scan of few files is slow only when the caches are cold, and the clock must not wait for that.
const REST_PER_FILE: Duration = Duration::from_micros(500);

pub fn usual_rest(scan: Duration) -> Duration {
    scan.saturating_sub(FREE_SCAN) * REST
}

/// For awaiting files. The rests grow shorter as the last one draws near.
pub struct Pace {
    longest_rest: Duration,
    missing: usize,
    /// When that number was first seen.
    since: Duration,
}

impl Pace {
    pub fn new(files: usize) -> Self {
        Self { longest_rest: REST_PER_FILE * files as u32, missing: files, since: Duration::ZERO }
    }

    /// `age` counts from when all the files may have been missing.
    pub fn rest(&mut self, age: Duration, scan: Duration, missing: usize) -> Duration {
        let waited = age - self.since;
        let hunch = match self.missing.saturating_sub(missing) {
            0 => waited / 4,
            arrived => {
                (self.missing, self.since) = (missing, age);
                // Half of what the others would take at that rate.
                waited.mul_f64(missing as f64 / arrived as f64 / 2.0)
            }
        };
        let rest = hunch.max(scan).min(usual_rest(scan)).min(self.longest_rest);
        // No leg is timed more finely than a five-hundredth of its length.
        rest.max(SHORTEST_REST).max(age / 500)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FILES: usize = 2000;
    const SCAN_PER_FILE: Duration = Duration::from_micros(5);

    /// When it saw the last file, and how long it scanned.
    fn await_files(present: impl Fn(f64) -> f64) -> (f64, f64) {
        let (mut pace, mut age, mut work) = (Pace::new(FILES), Duration::ZERO, Duration::ZERO);
        loop {
            let found = (present(age.as_secs_f64()) as usize).min(FILES);
            let scan = SCAN_PER_FILE * found as u32;
            (age, work) = (age + scan, work + scan);
            if found == FILES {
                return (age.as_secs_f64(), work.as_secs_f64());
            }
            age += pace.rest(age, scan, FILES - found);
        }
    }

    #[test]
    fn the_last_of_many_files_is_seen_promptly_and_cheaply() {
        for (from_s, end_s) in [(0.0, 10.0), (0.0, 77.7), (19.0, 20.0)] {
            let (seen_s, work_s) = await_files(|now_s| FILES as f64 * (now_s - from_s) / (end_s - from_s));
            assert!(seen_s - end_s < end_s / 200.0 && work_s < end_s / 50.0, "{end_s}: {seen_s} {work_s}");
        }
    }

    #[test]
    fn a_last_file_that_keeps_us_waiting_costs_little() {
        let (seen_s, work_s) = await_files(|now_s| (FILES - 1) as f64 + now_s / 100.0);
        assert!(seen_s < 101.1 && work_s < 1.5, "{seen_s} {work_s}");
    }
}
