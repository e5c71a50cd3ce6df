//! One worker's loop: wait for a request to fall due, send it, and time it. One is in flight at a time.

use std::pin::pin;
use std::rc::Rc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::{Duration, Instant};

use anyhow::Result;
use tokio::time::{sleep, sleep_until};
use tokio_util::sync::CancellationToken;

use super::queue::{Budget, Queue};
use super::tally::{Kind, Outcome, Tally, Timing};
use super::wire::{Cause, Failure};
use nntp_mock::Timer;

/// How long after the end a request that was due before it may still be sent.
const LAST_CALL_S: f64 = 1.0;
const LEAST_LEAD_S: f64 = 0.5;
/// Keeps a closed loop from spinning on a server that is down.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_millis(50);

pub trait Worker: 'static {
    /// Not timed.
    async fn set_up(&mut self) -> Result<()>;

    /// Its waits are then none of the server's doing.
    fn sends_nothing(&self) -> bool {
        false
    }

    /// Chooses and builds the next request, which is not timed either. Returns its time limit.
    fn prepare(&mut self) -> Duration;

    async fn send(&mut self) -> Result<(), Failure>;

    fn conclude(&mut self, sent: Result<(), Failure>, timing: Timing) -> Outcome;
}

/// What all the workers of a run share.
pub struct Course {
    pub start: Instant,
    /// Nothing falls due from then on. It is the bits of an `f64`.
    horizon_s: AtomicU64,
    pub budget: Budget,
    /// Wakes idle workers when the horizon has moved, or the budget is spent.
    pub closing: CancellationToken,
    pub abandoned: CancellationToken,
}

impl Course {
    pub fn new(duration: Option<Duration>, count: Option<u64>) -> Self {
        let horizon_s = duration.map_or(f64::INFINITY, |duration| duration.as_secs_f64()).to_bits().into();
        let (closing, abandoned) = Default::default();
        Self { start: Instant::now(), horizon_s, budget: Budget::new(count), closing, abandoned }
    }

    pub fn now(&self) -> f64 {
        self.start.elapsed().as_secs_f64()
    }

    pub fn horizon(&self) -> f64 {
        f64::from_bits(self.horizon_s.load(Ordering::Relaxed))
    }

    pub fn close(&self) {
        self.horizon_s.store(self.horizon().min(self.now()).to_bits(), Ordering::Relaxed);
        self.closing.cancel();
    }
}

/// One thread's figures and queues. Only the collector ever competes for it.
#[derive(Clone, Default)]
pub struct Desk(Arc<Mutex<Books>>);

#[derive(Default)]
pub struct Books {
    pub tally: Tally,
    pub queues: Vec<Queue>,
}

impl Desk {
    pub fn open(&self) -> MutexGuard<'_, Books> {
        self.0.lock().expect("no holder panics")
    }
}

impl Books {
    pub fn admit(&mut self, queue: usize, course: &Course) {
        let (enqueued, dropped) = self.queues[queue].admit(course.now(), course.horizon(), &course.budget);
        self.tally.enqueued += enqueued;
        self.tally.dropped += dropped;
    }
}

/// The place of a worker's queue on its desk, and the timer that it waits on.
pub struct Pace {
    pub queue: usize,
    pub timer: Rc<Timer>,
}

pub struct Seat<W> {
    pub worker: W,
    /// With none, the worker runs flat out.
    pub pace: Option<Pace>,
    pub desk: Desk,
}

/// When a request was due, and when it was sent.
type Departure = (f64, f64);

impl<W: Worker> Seat<W> {
    pub async fn work(mut self, course: Arc<Course>) {
        let mut in_flight = None;
        course.abandoned.run_until_cancelled(self.repeat(&course, &mut in_flight)).await;
        if let Some(departure) = in_flight {
            self.finish(Err(Cause::Unfinished.into()), departure, &course);
        }
        if let Some(Pace { queue, .. }) = self.pace {
            let books = &mut *self.desk.open();
            books.admit(queue, &course);
            let now = course.now();
            let Books { tally, queues } = books;
            let waits = if self.worker.sends_nothing() { &mut tally.never_run } else { &mut tally.never_sent };
            std::iter::from_fn(|| queues[queue].pop()).for_each(|due| waits.record(now - due));
        }
    }

    async fn repeat(&mut self, course: &Course, in_flight: &mut Option<Departure>) {
        let mut alarm = pin!(sleep(Duration::ZERO));
        let mut lead_s = LEAST_LEAD_S;
        loop {
            self.rest(course, lead_s).await;
            let began_s = course.now();
            let limit = self.worker.prepare();
            lead_s = LEAST_LEAD_S + 2.0 * (course.now() - began_s);
            let Some(departure) = self.await_turn(course).await else { return };
            *in_flight = Some(departure);
            let deadline = course.start + Duration::from_secs_f64(departure.1) + limit;
            // Moving a timer later is much cheaper than making one.
            alarm.as_mut().reset(deadline.into());
            let sent = tokio::select! {
                biased;
                sent = self.worker.send() => sent,
                () = &mut alarm => Err(Cause::Timeout.into()),
            };
            *in_flight = None;
            match self.finish(sent, departure, course) {
                Kind::Failed(_) if self.pace.is_none() => {
                    sleep_until((Instant::now() + PAUSE_AFTER_FAILURE).into()).await
                }
                // With no I/O, nothing else would give the thread's other workers their turn.
                Kind::Local | Kind::Failed(_) => tokio::task::yield_now().await,
                _ => {}
            }
        }
    }

    /// Until shortly before the next request is due, so that what goes into it is not stale.
    async fn rest(&self, course: &Course, lead_s: f64) {
        let Some(pace) = &self.pace else { return };
        let next_due = Some(&self.desk.open().queues[pace.queue])
            .filter(|queue| queue.is_empty())
            .and_then(|queue| queue.next_due(course.horizon()));
        if let Some(rest_s) =
            next_due.map(|due| due - lead_s - course.now()).filter(|&rest_s| rest_s > 0.0 && !course.budget.is_spent())
        {
            course.closing.run_until_cancelled(sleep(Duration::from_secs_f64(rest_s))).await;
        }
    }

    async fn await_turn(&self, course: &Course) -> Option<Departure> {
        let Some(Pace { queue, timer }) = &self.pace else {
            let now = course.now();
            let may_send = now < course.horizon() && course.budget.take(1) == 1;
            self.desk.open().tally.enqueued += u64::from(may_send);
            if may_send && course.budget.is_spent() {
                // That was the last one, so waiting for a straggler does not thin the rate out.
                course.close();
            }
            return may_send.then_some((now, now));
        };
        let mut has_waited = false;
        loop {
            let next_due = {
                let mut books = self.desk.open();
                books.admit(*queue, course);
                let now = course.now();
                if now > course.horizon() + LAST_CALL_S {
                    return None;
                }
                if let Some(due) = books.queues[*queue].pop() {
                    match has_waited {
                        true => books.tally.send_delay.record(now - due),
                        false => books.tally.queued_behind += u64::from(due > 0.001 && !self.worker.sends_nothing()),
                    }
                    return Some((due, now));
                }
                books.queues[*queue].next_due(course.horizon())?
            };
            if course.budget.is_spent() {
                course.closing.cancel();
                return None;
            }
            has_waited = true;
            tokio::select! {
                biased;
                () = timer.sleep_until(course.start + Duration::from_secs_f64(next_due + 1e-6)) => {}
                () = course.closing.cancelled() => tokio::task::yield_now().await,
            }
        }
    }

    fn finish(&mut self, sent: Result<(), Failure>, (due, left): Departure, course: &Course) -> Kind {
        let now = course.now();
        let timing = Timing { latency_s: now - due, service_s: now - left };
        let outcome = self.worker.conclude(sent, timing);
        let kind = outcome.kind;
        self.desk.open().tally.record(outcome, timing, now);
        kind
    }
}
