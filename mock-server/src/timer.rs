//! Wakes tasks to within some microseconds. Tokio's own timer fires up to a millisecond late.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::future::poll_fn;
use std::io;
use std::os::fd::OwnedFd;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Mutex, MutexGuard};
use std::task::{Poll, Waker};
use std::time::{Duration, Instant};

use rustix::time::{
    Itimerspec, TimerfdClockId, TimerfdFlags, TimerfdTimerFlags, Timespec, timerfd_create, timerfd_settime,
};
use tokio::io::Interest;
use tokio::io::unix::AsyncFd;

/// At a high rate one interrupt serves several requests, or the interrupts would take the CPU.
const LEAST_GAP: Duration = Duration::from_micros(50);
/// A processor is slow to wake from a long sleep, so that ends this much early, and a short one follows.
const RUN_UP: Duration = Duration::from_micros(400);

type Sleepers = BTreeMap<(Instant, u64), Waker>;

pub struct Timer {
    alarm: AsyncFd<OwnedFd>,
    /// By when they are due, and then by their number.
    sleepers: Mutex<Sleepers>,
    count: AtomicU64,
}

impl Timer {
    /// Nobody wakes unless [`Self::ring`] is running.
    pub fn new() -> io::Result<Self> {
        let alarm = timerfd_create(TimerfdClockId::Monotonic, TimerfdFlags::NONBLOCK | TimerfdFlags::CLOEXEC)?;
        // SAFETY: it owns the descriptor, which therefore stays open and the same.
        let alarm = unsafe { AsyncFd::register_with_interest(alarm, Interest::READABLE) }?;
        Ok(Self { alarm, sleepers: Mutex::default(), count: AtomicU64::new(0) })
    }

    fn sleepers(&self) -> MutexGuard<'_, Sleepers> {
        self.sleepers.lock().expect("no holder panics")
    }

    pub async fn sleep_until(&self, due: Instant) {
        let key = (due, self.count.fetch_add(1, Ordering::Relaxed));
        poll_fn(|context| {
            let now = Instant::now();
            if now >= due {
                return Poll::Ready(());
            }
            let mut sleepers = self.sleepers();
            sleepers.insert(key, context.waker().clone());
            if sleepers.first_key_value().is_some_and(|(first, _)| *first == key) {
                self.set(due - now);
            }
            Poll::Pending
        })
        .await;
    }

    pub async fn ring(&self) -> Infallible {
        loop {
            self.alarm.readable().await.expect("the runtime outlives its tasks").clear_ready();
            let (now, mut sleepers) = (Instant::now(), self.sleepers());
            while let Some(first) = sleepers.first_entry() {
                if first.key().0 > now {
                    self.set((first.key().0 - now).max(LEAST_GAP));
                    break;
                }
                first.remove().wake();
            }
        }
    }

    /// This also clears the last expiry, which saves a read.
    fn set(&self, wait: Duration) {
        let wait = if wait > 3 * RUN_UP { wait - RUN_UP } else { wait };
        let once =
            Itimerspec { it_interval: Timespec::default(), it_value: wait.try_into().expect("a schedule's times fit") };
        timerfd_settime(&self.alarm, TimerfdTimerFlags::empty(), &once).expect("the timer and the time are valid");
    }
}
