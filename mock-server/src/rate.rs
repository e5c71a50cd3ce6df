//! Caps on the rate of the line, and of one connection. Time is an input.

use std::time::{Duration, Instant};

use crate::values::Speed;

/// Timers fire late; this much lost time may be made up for, so that the average stays exact.
const CATCH_UP: Duration = Duration::from_millis(50);
const SLICES: (u64, u64) = (64, 256 << 10);

fn takes(bytes: u64, Speed(per_second): Speed) -> Duration {
    Duration::from_secs_f64(bytes as f64 / per_second.get() as f64)
}

/// Shared by all connections, which take turns on it.
pub struct Line {
    speed: Speed,
    booked_until: Instant,
}

impl Line {
    pub fn new(speed: Speed, now: Instant) -> Self {
        Self { speed, booked_until: now }
    }

    /// Returns when the bytes are through, if they are ready at `ready`.
    pub fn book(&mut self, ready: Instant, bytes: u64) -> Instant {
        self.booked_until = self.booked_until.max(ready) + takes(bytes, self.speed);
        self.booked_until
    }
}

/// One connection's progress as it would be with perfect timers.
pub struct Pace {
    ready: Instant,
    /// Time lost waiting for the line may be made up for, but never by using the line while it had nothing to send.
    free: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self { ready: now, free: now }
    }

    /// How much to send at a time, so that connections take turns and the flow is even.
    pub fn slice(line: Option<Speed>, own: Option<Speed>) -> Option<u64> {
        let shares = [line.map(|line| line.0.get() / 1000), own.map(|own| own.0.get() / 100)];
        shares.into_iter().flatten().min().map(|bytes| bytes.clamp(SLICES.0, SLICES.1))
    }

    /// Time that it spent with nothing to send is never made up for.
    pub fn rested(&mut self, time: Duration) {
        self.ready += time;
        self.free += time;
    }

    /// Its latest bytes leave the line at `through`.
    pub fn booked(&mut self, through: Instant) {
        self.free = through;
    }

    /// Returns when the bytes can go onto the line, so as to leave it no sooner than `own` allows.
    pub fn start(&mut self, now: Instant, bytes: u64, line: Option<Speed>, own: Option<Speed>) -> Instant {
        let [on_line, alone] = [line, own].map(|speed| speed.map_or(Duration::ZERO, |speed| takes(bytes, speed)));
        let ready = self.ready.max(now.checked_sub(CATCH_UP).unwrap_or(now));
        self.ready = ready + alone.max(on_line);
        (ready + alone.saturating_sub(on_line)).max(self.free)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MS: Duration = Duration::from_millis(1);

    fn speed(bytes: u64) -> Speed {
        Speed(bytes.try_into().unwrap())
    }

    /// How long 1,000 slices of 1,000 bytes take, with a timer that is 2 ms late.
    fn send(line_speed: Speed, own: Option<Speed>, rest: Duration) -> Duration {
        let start = Instant::now();
        let (mut line, mut pace, mut now) = (Line::new(line_speed, start), Pace::new(start), start);
        for _ in 0..1000 {
            now += rest;
            pace.rested(rest);
            now = now.max(line.book(pace.start(now, 1000, Some(line_speed), own), 1000) + 2 * MS);
        }
        now - start
    }

    #[test]
    fn late_timers_do_not_lower_the_rate_and_the_lower_cap_holds() {
        assert_eq!(send(speed(200_000), None, Duration::ZERO), 5002 * MS);
        assert_eq!(send(speed(200_000), Some(speed(100_000)), Duration::ZERO), 10_002 * MS);
        assert_eq!(send(speed(200_000), Some(speed(900_000)), Duration::ZERO), 5002 * MS);
    }

    #[test]
    fn a_pause_of_all_connections_is_lost_to_the_line() {
        let (start, rate) = (Instant::now(), speed(1_000_000));
        let (mut line, mut paces, mut now) = (Line::new(rate, start), [(); 8].map(|()| Pace::new(start)), start);
        for _batch in 0..10 {
            let mut through = [now; 8];
            for turn in 0..5 * 8 {
                let (pace, through) = (&mut paces[turn % 8], &mut through[turn % 8]);
                *through = line.book(pace.start(*through, 1000, Some(rate), None), 1000);
                pace.booked(*through);
            }
            now = through[7] + 20 * MS;
            paces.iter_mut().zip(through).for_each(|(pace, through)| pace.rested(now - through));
        }
        assert_eq!(now - start, 600 * MS);
    }

    #[test]
    fn idle_time_is_not_saved_up() {
        assert_eq!(send(speed(200_000), None, 120 * MS), 125_002 * MS);
    }
}
