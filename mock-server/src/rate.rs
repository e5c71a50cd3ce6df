//! A cap on the rate of all connections together.

use std::num::NonZeroU64;
use std::time::Duration;

/// Timers fire late; this much unused time may be made up for, so the average stays exact.
const CATCH_UP: Duration = Duration::from_millis(10);

pub struct RateCap {
    bytes_per_second: NonZeroU64,
    booked_until: Duration,
}

impl RateCap {
    pub fn new(bytes_per_second: NonZeroU64) -> Self {
        Self { bytes_per_second, booked_until: Duration::ZERO }
    }

    /// How much to send at a time, so that connections take turns and the flow is even.
    pub fn slice(&self) -> u64 {
        (self.bytes_per_second.get() / 200).max(512)
    }

    /// Books `bytes`, and returns the time at which they may be sent.
    pub fn book(&mut self, now: Duration, bytes: u64) -> Duration {
        let takes = Duration::from_secs_f64(bytes as f64 / self.bytes_per_second.get() as f64);
        self.booked_until = self.booked_until.max(now.saturating_sub(CATCH_UP)) + takes;
        self.booked_until
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn late_timers_do_not_lower_the_rate() {
        let mut cap = RateCap::new(NonZeroU64::new(1_000_000).unwrap());
        let mut now = Duration::ZERO;
        for _ in 0..1000 {
            now = cap.book(now, 5000) + Duration::from_millis(2);
        }
        assert_eq!(now, Duration::from_millis(5002));
    }

    #[test]
    fn idle_time_is_not_saved_up() {
        let mut cap = RateCap::new(NonZeroU64::new(1000).unwrap());
        assert_eq!(cap.book(Duration::from_secs(60), 1000), Duration::from_secs(61) - CATCH_UP);
    }
}
