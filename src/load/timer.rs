//! Sleeps to the microsecond. Tokio's own timer fires up to a millisecond late.

use std::io;
use std::os::fd::OwnedFd;
use std::time::Duration;

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

pub struct Timer(AsyncFd<OwnedFd>);

impl Timer {
    pub fn new() -> io::Result<Self> {
        let timer = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
        // SAFETY: it owns the descriptor, which therefore stays open and the same.
        Ok(Self(unsafe { AsyncFd::register_with_interest(timer, Interest::READABLE) }?))
    }

    /// It may return early, so the caller looks at the time again.
    pub async fn sleep(&self, seconds: f64) {
        // A time of zero would switch it off.
        let time = Duration::from_secs_f64(seconds.clamp(1e-6, 3600.0));
        let once = Itimerspec { it_interval: Timespec::default(), it_value: time.try_into().expect("an hour fits") };
        // Setting it also clears the last expiry, which saves a read.
        timerfd_settime(&self.0, TimerfdTimerFlags::empty(), &once).expect("the timer and the time are valid");
        self.0.readable().await.expect("the runtime outlives its workers").clear_ready();
    }
}
