//! When to ask a client whether it is done, and what the answers say about the time. One policy
//! serves every client.

use std::collections::HashMap;
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::client::{Ending, JobReport};

const FAST: Duration = Duration::from_millis(10);
const SLOW: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));

/// A poll costs the client CPU, and a slow poll rounds the result. So polls are rare until the end
/// looks near, and neither kind is more precise than a leg of this length needs.
fn interval(elapsed: Duration, near_end: bool) -> Duration {
    let slow = (elapsed / 50).clamp(SLOW.0, SLOW.1);
    if near_end { (elapsed / 200).clamp(FAST, slow) } else { slow }
}

/// Something happened after one moment, and by another.
#[derive(Clone, Copy, Debug)]
pub struct Interval {
    pub after: Instant,
    pub by: Instant,
}

impl Interval {
    pub fn seconds(self) -> f64 {
        (self.by - self.after).as_secs_f64()
    }
}

pub struct WatchedJob {
    pub id: String,
    pub submitted: Instant,
    pub state: Option<String>,
    pub ended: Option<(Ending, Interval)>,
    last_unfinished: Instant,
}

pub struct Clock {
    pub start: Instant,
    pub jobs: Vec<WatchedJob>,
    pub polls: u64,
    pub failed_polls: u64,
    /// Of the latest poll, if it failed.
    pub poll_error: Option<String>,
}

impl Clock {
    pub fn new(start: Instant) -> Self {
        Self { start, jobs: Vec::new(), polls: 0, failed_polls: 0, poll_error: None }
    }

    /// `submitted` is when the request set out.
    pub fn watch(&mut self, id: String, submitted: Instant) {
        self.jobs.push(WatchedJob { id, submitted, state: None, ended: None, last_unfinished: submitted });
    }

    /// Polls until every job has ended, or one has ended in a way that is `decisive`. Returns when
    /// that was. `near_end` is only a hint: without it the answer is as true, but less precise.
    pub async fn await_end(
        &mut self,
        poll: impl AsyncFn() -> Result<Vec<JobReport>>,
        mut near_end: watch::Receiver<bool>,
        decisive: impl Fn(&Ending) -> bool,
    ) -> Interval {
        loop {
            let asked = Instant::now();
            let reply = poll().await;
            let answered = Instant::now();
            self.record(reply, asked, answered);

            let endings = || self.jobs.iter().filter_map(|job| job.ended.as_ref());
            if endings().count() == self.jobs.len() || endings().any(|(ending, _)| decisive(ending)) {
                let after = endings().map(|(_, when)| when.after).max().unwrap_or(self.start);
                return Interval { after, by: answered };
            }
            loop {
                let due = answered + interval(answered - self.start, *near_end.borrow_and_update());
                tokio::select! {
                    () = sleep_until(due) => break,
                    Ok(()) = near_end.changed() => {}
                }
            }
        }
    }

    fn record(&mut self, reply: Result<Vec<JobReport>>, asked: Instant, answered: Instant) {
        self.polls += 1;
        self.poll_error = reply.as_ref().err().map(|error| format!("{error:#}"));
        let Ok(mut reports) = reply else { return self.failed_polls += 1 };
        // A client may list a job twice. The later row wins, so a failure outranks a success.
        reports.sort_by_key(|report| report.ending.as_ref().map(|ending| *ending != Ending::Succeeded));
        let reports: HashMap<_, _> = reports.iter().map(|report| (&report.id, report)).collect();
        for job in &mut self.jobs {
            let report = reports.get(&job.id);
            if let Some(report) = report {
                job.state = Some(report.state.clone());
            }
            match (report.map(|report| &report.ending), &job.ended) {
                // Old jobs may drop out of a client's history.
                (None, Some(_)) => {}
                (Some(Some(ending)), Some((earlier, _))) if ending == earlier => {}
                (Some(Some(ending)), _) => {
                    job.ended = Some((ending.clone(), Interval { after: job.last_unfinished, by: answered }))
                }
                (None | Some(None), _) => (job.ended, job.last_unfinished) = (None, asked),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use tokio::time::sleep;

    const LATENCY: Duration = Duration::from_millis(2);

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    fn report(id: &str, ending: Option<Ending>) -> JobReport {
        JobReport { id: id.to_owned(), state: String::new(), ending }
    }

    /// Runs the clock against a client whose answer is a function of the time.
    async fn time(
        ids: &[&str],
        hint_at: Option<Duration>,
        answer: impl Fn(Duration) -> Result<Vec<JobReport>>,
    ) -> (Clock, Interval) {
        let mut clock = Clock::new(Instant::now());
        let (start, (hint, near_end)) = (clock.start, watch::channel(false));
        ids.iter().for_each(|&id| clock.watch(id.to_owned(), start));
        tokio::spawn(async move {
            sleep(hint_at?).await;
            hint.send(true).ok()
        });
        let poll = async || {
            sleep(LATENCY).await;
            answer(start.elapsed())
        };
        let end = clock.await_end(poll, near_end, |ending| *ending != Ending::Succeeded).await;
        (clock, end)
    }

    #[tokio::test(start_paused = true)]
    async fn the_true_end_lies_within_the_stated_uncertainty_with_or_without_a_hint() {
        for done in [1, 333, 1_001, 7_777, 123_456].map(ms) {
            for hint_at in [Some(done * 9 / 10), Some(done), None] {
                let (clock, end) =
                    time(&["a"], hint_at, |now| Ok(vec![report("a", (now >= done).then_some(Ending::Succeeded))]))
                        .await;
                assert!((end.after..=end.by).contains(&(clock.start + done)), "{done:?} {hint_at:?}");
                if hint_at.is_some() {
                    let error = end.by - (clock.start + done);
                    assert!(error <= FAST.max(done / 200) + 2 * LATENCY, "{done:?} {hint_at:?}: {error:?}");
                }
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_long_download_is_polled_rarely() {
        let (clock, _) =
            time(&["a"], None, |now| Ok(vec![report("a", (now > ms(600_000)).then_some(Ending::Succeeded))])).await;
        assert!(clock.polls < 450, "{}", clock.polls);
    }

    #[tokio::test(start_paused = true)]
    async fn each_job_has_its_own_end_and_unanswered_polls_widen_it() {
        let (clock, end) = time(&["a", "b"], None, |now| match now.as_millis() {
            ..1000 => Ok(vec![]),
            1000..2000 => Ok(vec![
                report("b", Some(Ending::Succeeded)),
                report("b", None),
                report("other", Some(Ending::Failed(None))),
            ]),
            2000..5000 => Err(anyhow::anyhow!("busy")),
            _ => Ok(vec![report("a", Some(Ending::Succeeded))]),
        })
        .await;
        assert!((1.0..1.3).contains(&(clock.jobs[1].ended.as_ref().unwrap().1.by - clock.start).as_secs_f64()));
        assert!(end.seconds() > 3.0 && clock.failed_polls > 0 && clock.poll_error.is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn a_success_that_is_taken_back_does_not_count() {
        let (clock, end) = time(&["a", "b"], None, |now| {
            let a = (now < ms(500) || now > ms(3000)).then_some(Ending::Succeeded);
            Ok(vec![report("a", a), report("b", (now > ms(1000)).then_some(Ending::Succeeded))])
        })
        .await;
        assert!(end.by - clock.start > ms(3000));
    }
}
