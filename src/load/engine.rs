//! Runs workers on threads of their own, and collects their figures on the caller's.

use std::io;
use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, anyhow};
use futures_util::future::join_all;
use nntp_mock::Timer;
use serde::{Deserialize, Serialize};
use tokio::sync::{mpsc, oneshot, watch};
use tokio::task::LocalSet;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::effort::Effort;
use super::part::Part;
use super::queue::Queue;
use super::record::counts;
use super::tally::Tally;
use super::worker::{Course, Desk, Pace, Seat, Worker};
use crate::artifact::{LoadCounts, LoadPoint};

const FIRST_POINT_S: f64 = 0.25;
/// Past this, neighbouring points are merged, so a run of any length takes the same memory.
const MAX_POINTS: usize = 240;
const DRAIN_WHEN_INTERRUPTED: Duration = Duration::from_secs(2);

#[derive(Clone, Serialize, Deserialize)]
pub struct Job {
    pub workers: usize,
    /// Per second, over all its workers. With none, they run flat out.
    pub rate: Option<f64>,
}

/// Requests that are reported together.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct Series {
    pub job: Option<String>,
    pub label: String,
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Plan {
    pub jobs: Vec<Job>,
    pub series: Vec<Series>,
    pub threads: usize,
    pub duration: Option<Duration>,
    /// Of requests, over all workers.
    pub count: Option<u64>,
    /// How long requests in flight get to finish at the end.
    pub drain: Duration,
    pub report_every: Option<Duration>,
    pub part: Part,
}

pub enum Event<'a> {
    SetUpFailed(&'a str),
    Started {
        workers: usize,
    },
    /// The last one ends when the run was planned to, and has all that came in after that.
    Interval {
        tally: &'a Tally,
        span: Range<f64>,
        is_last: bool,
    },
}

#[derive(Serialize, Deserialize)]
pub struct Totals {
    pub(super) plan: Plan,
    pub(super) tally: Tally,
    pub(super) seconds: f64,
    /// Until requests stopped falling due.
    pub(super) planned_s: f64,
    pub(super) timeline: Vec<LoadPoint>,
    pub(super) set_up_errors: Vec<String>,
    /// Each thread's.
    pub(super) efforts: Vec<Effort>,
    pub(super) interrupted: bool,
    /// By how much it missed the time at which it was to start.
    pub late_s: f64,
}

/// `make` gets a worker's job, and its number among all the workers.
pub async fn run<W: Worker>(
    mut plan: Plan,
    make: impl Fn(usize, usize) -> W + Send + Sync + 'static,
    cancel: &CancellationToken,
    mut notify: impl FnMut(Event),
) -> Result<Totals> {
    nntp_mock::system::allow_many_files()?;
    plan.take_its_part();
    let places: Vec<_> =
        plan.jobs.iter().enumerate().flat_map(|(index, job)| (0..job.workers).map(move |turn| (index, turn))).collect();
    plan.threads = plan.threads.min(places.len());

    let (make, (start, started), (report, mut reports)) =
        (Arc::new(make), watch::channel(None), mpsc::unbounded_channel());
    let (mut desks, mut threads) = (Vec::new(), Vec::new());
    for thread in 0..plan.threads {
        let places = places.iter().copied().enumerate().skip(thread).step_by(plan.threads).collect();
        let crew = Crew {
            places,
            jobs: plan.jobs.clone(),
            part: plan.part,
            desk: Desk::default(),
            report: report.clone(),
            started: started.clone(),
        };
        let (make, (done, efforts)) = (make.clone(), oneshot::channel());
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        desks.push(crew.desk.clone());
        threads.push(efforts);
        std::thread::Builder::new()
            .name("load".to_owned())
            .spawn(move || done.send(LocalSet::new().block_on(&runtime, crew.work(&*make))))?;
    }
    drop(report);
    let mut set_up_errors = Vec::new();
    while let Some(Some(error)) = cancel.run_until_cancelled(reports.recv()).await {
        notify(Event::SetUpFailed(&error));
        set_up_errors.push(error);
    }

    drop(reports);
    let late_s = cancel.run_until_cancelled(plan.part.await_start()).await.unwrap_or(0.0);

    let course = Arc::new(Course::new(plan.duration, plan.count));
    let _threads_end_with_this_call = course.abandoned.clone().drop_guard();
    let workers = places.len() - set_up_errors.len();
    if cancel.is_cancelled() {
        course.close();
    }
    start.send_replace(Some(course.clone()));
    notify(Event::Started { workers });

    let mut collector = Collector { desks, course: &course, plan: &plan, notify, state: State::default() };
    let finished = async {
        let efforts = join_all(threads).await.into_iter().collect::<Result<Vec<_>, _>>();
        // The last request may have been due well before the end.
        if workers > 0 && !course.budget.is_spent() && course.horizon().is_finite() {
            cancel
                .run_until_cancelled(sleep(Duration::from_secs_f64((course.horizon() - course.now()).max(0.0))))
                .await;
        }
        efforts
    };
    let efforts = tokio::select! {
        efforts = finished => efforts.context("a load thread failed")?,
        never = collector.keep_up() => match never {},
        never = end(&course, &plan, cancel) => match never {},
    };
    let (tally, timeline, seconds, planned_s) = collector.finish();
    Ok(Totals {
        plan,
        tally,
        seconds,
        planned_s,
        timeline,
        set_up_errors,
        efforts,
        late_s,
        interrupted: cancel.is_cancelled(),
    })
}

async fn end(course: &Course, plan: &Plan, cancel: &CancellationToken) -> std::convert::Infallible {
    cancel.run_until_cancelled(sleep(plan.duration.map_or(Duration::MAX, |duration| duration + plan.drain))).await;
    if cancel.is_cancelled() {
        course.close();
        sleep(plan.drain.min(DRAIN_WHEN_INTERRUPTED)).await;
    }
    course.abandoned.cancel();
    std::future::pending().await
}

/// The workers of one thread.
struct Crew {
    /// Each one's number, its job, and its turn within the job.
    places: Vec<(usize, (usize, usize))>,
    jobs: Vec<Job>,
    part: Part,
    desk: Desk,
    /// For errors in set-up. Dropping it says that set-up is over.
    report: mpsc::UnboundedSender<String>,
    started: watch::Receiver<Option<Arc<Course>>>,
}

impl Crew {
    /// Returns what the timed part took.
    async fn work<W: Worker>(mut self, make: &impl Fn(usize, usize) -> W) -> Effort {
        let timer = Timer::new().map(Rc::new);
        if let Ok(timer) = timer.as_ref().cloned() {
            tokio::task::spawn_local(async move { timer.ring().await });
        }
        let seat = async |&(number, (job, turn)): &(usize, (usize, usize))| {
            let seated = self.seat(make(job, number), &self.jobs[job], turn, &timer).await;
            seated.map_err(|error| self.report.send(format!("worker {} could not set up: {error:#}", number + 1))).ok()
        };
        let seats = tokio::select! {
            seats = join_all(self.places.iter().map(seat)) => seats,
            () = self.report.closed() => return Effort::default(),
        };
        drop(self.report);
        let Ok(Some(course)) = self.started.wait_for(Option::is_some).await.map(|course| course.clone()) else {
            return Effort::default();
        };

        let before = Effort::of_this_thread();
        for worker in
            join_all(seats.into_iter().flatten().map(|seat| tokio::task::spawn_local(seat.work(course.clone())))).await
        {
            worker.expect("a worker does not panic");
        }
        Effort::of_this_thread().since(before)
    }

    async fn seat<W: Worker>(
        &self,
        mut worker: W,
        job: &Job,
        turn: usize,
        timer: &io::Result<Rc<Timer>>,
    ) -> Result<Seat<W>> {
        worker.set_up().await?;
        let pace = job.rate.map(|rate| {
            let timer = timer.as_ref().map_err(|error| anyhow!("cannot make a timer: {error}"))?.clone();
            let queues = &mut self.desk.open().queues;
            // The agents take turns too, as if their workers were all here.
            let Part { index, of, .. } = self.part;
            queues.push(Queue::new(rate * of as f64, job.workers * of, turn * of + index));
            anyhow::Ok(Pace { queue: queues.len() - 1, timer })
        });
        Ok(Seat { worker, pace: pace.transpose()?, desk: self.desk.clone() })
    }
}

struct Collector<'a, N> {
    desks: Vec<Desk>,
    course: &'a Course,
    plan: &'a Plan,
    notify: N,
    state: State,
}

#[derive(Default)]
struct State {
    total: Tally,
    interval: Tally,
    interval_from_s: f64,
    timeline: Vec<LoadPoint>,
    point: LoadPoint,
}

impl<N: FnMut(Event)> Collector<'_, N> {
    async fn keep_up(&mut self) -> std::convert::Infallible {
        let every_s = self.plan.report_every.map_or(f64::INFINITY, |every| every.as_secs_f64());
        let (mut point_s, mut next_report_s) = (FIRST_POINT_S, every_s);
        loop {
            let next_point_s = point_s * (self.state.timeline.len() + 1) as f64;
            let due_s = next_point_s.min(next_report_s);
            sleep(Duration::from_secs_f64((due_s - self.course.now()).max(0.0))).await;
            // What comes in while the run drains belongs to its last point and interval.
            if due_s > self.course.horizon() - 1e-6 {
                return std::future::pending().await;
            }
            let now = self.collect();
            if due_s == next_report_s {
                self.end_interval(now, false);
                next_report_s += every_s;
            }
            if due_s == next_point_s {
                self.end_point(now);
            }
            if self.state.timeline.len() == MAX_POINTS {
                self.state.timeline = self.state.timeline.chunks(2).map(|pair| pair[0].joined(&pair[1])).collect();
                point_s *= 2.0;
            }
        }
    }

    /// Returns the time.
    fn collect(&mut self) -> f64 {
        for desk in &self.desks {
            let tally = {
                let mut books = desk.open();
                // A worker that waits for a reply does not look at its queue.
                (0..books.queues.len()).for_each(|queue| books.admit(queue, self.course));
                std::mem::take(&mut books.tally)
            };
            let counts = counts(&tally);
            let LoadCounts { succeeded, dropped, .. } = counts;
            self.state.point =
                self.state.point.joined(&LoadPoint { until_s: 0.0, succeeded, errors: counts.errors(), dropped });
            self.state.interval.add(&tally);
        }
        self.course.now()
    }

    fn end_point(&mut self, now: f64) {
        self.state.timeline.push(LoadPoint { until_s: now, ..std::mem::take(&mut self.state.point) });
    }

    fn end_interval(&mut self, now: f64, is_last: bool) {
        let tally = std::mem::take(&mut self.state.interval);
        (self.notify)(Event::Interval { tally: &tally, span: self.state.interval_from_s..now, is_last });
        self.state.total.add(&tally);
        self.state.interval_from_s = now;
    }

    fn finish(mut self) -> (Tally, Vec<LoadPoint>, f64, f64) {
        let now = self.collect();
        let State { total, interval, .. } = &self.state;
        let planned_s = match self.plan.jobs.iter().map(|job| job.rate).sum::<Option<f64>>() {
            Some(rate) if self.course.budget.is_spent() => {
                (total.enqueued + total.dropped + interval.enqueued + interval.dropped) as f64 / rate
            }
            // A count that goes flat out has no planned length, and takes until its last answer.
            None if self.course.budget.is_spent() => {
                let answers = total.groups.iter().chain(&interval.groups).filter(|((_, kind), _)| kind.is_answered());
                answers.map(|(_, group)| group.last_s).fold(self.course.horizon().min(now), f64::max)
            }
            _ => self.course.horizon().min(now),
        };

        self.end_point(now);
        self.end_interval(planned_s.max(self.state.interval_from_s + 1e-3), true);
        (self.state.total, self.state.timeline, now, planned_s)
    }
}
