//! When to ask a client whether it is done, and what the answers say about the time. One policy
//! serves every client.

use std::collections::{HashMap, VecDeque};
use std::time::Duration;

use anyhow::Result;
use tokio::sync::watch;
use tokio::time::{Instant, sleep_until};

use crate::client::{Ending, JobReport};

const FINEST: Duration = Duration::from_millis(1);
const WHILE_WORKING: Duration = Duration::from_millis(20);
const SLOW: (Duration, Duration) = (Duration::from_millis(250), Duration::from_secs(2));
/// A client that has work to do rests this many times as long as a poll takes it.
const REST: u32 = 80;
const TIMED_POLLS: usize = 8;

/// How near the end looks. It is only a hint: with a wrong one the answer is as true, but less precise.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Outlook {
    Downloading,
    /// The mock is idle, and the client is still writing, repairing or unpacking.
    Working,
    Finishing,
}

/// A poll costs the client CPU, and a slow poll rounds the result. So polls are rare until the end
/// looks near, and never more precise than a leg of this length needs.
fn interval(elapsed: Duration, outlook: Outlook, poll_time: Duration) -> Duration {
    let slow = (elapsed / 50).max(REST * poll_time).clamp(SLOW.0, SLOW.1);
    let fine = (elapsed / 400).max(FINEST).max(2 * poll_time);
    match outlook {
        Outlook::Downloading => slow,
        Outlook::Working => fine.max(REST * poll_time).max(WHILE_WORKING).min(slow),
        Outlook::Finishing => fine.min(slow),
    }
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

    /// Narrowed by other evidence.
    pub fn not_before(self, moment: Option<Instant>) -> Self {
        Self { after: moment.map_or(self.after, |moment| moment.clamp(self.after, self.by)), ..self }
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
    /// When each poll that got no usable answer ended.
    pub failed_polls: Vec<Instant>,
    /// Of the latest poll, if it failed.
    pub poll_error: Option<String>,
}

impl Clock {
    pub fn new(start: Instant) -> Self {
        Self { start, jobs: Vec::new(), polls: 0, failed_polls: Vec::new(), poll_error: None }
    }

    /// `submitted` is when the request set out.
    pub fn watch(&mut self, id: String, submitted: Instant) {
        self.jobs.push(WatchedJob { id, submitted, state: None, ended: None, last_unfinished: submitted });
    }

    /// Polls until every job has ended, or one has ended in a way that is `decisive`. Returns when
    /// that was. A poll says when its reply came, since reading a long one is not the client's time.
    pub async fn await_end(
        &mut self,
        poll: impl AsyncFn() -> Result<(Vec<JobReport>, Instant)>,
        mut outlook: watch::Receiver<Outlook>,
        decisive: impl Fn(&Ending) -> bool,
    ) -> Interval {
        let mut poll_times = VecDeque::new();
        loop {
            let asked = Instant::now();
            let reply = poll().await;
            let read = Instant::now();
            let answered = reply.as_ref().map_or(read, |(_, answered)| *answered);
            self.record(reply.map(|(reports, _)| reports), asked, answered);

            let endings = || self.jobs.iter().filter_map(|job| job.ended.as_ref());
            if endings().count() == self.jobs.len() || endings().any(|(ending, _)| decisive(ending)) {
                let after = endings().map(|(_, when)| when.after).max().unwrap_or(self.start);
                return Interval { after, by: answered };
            }
            // The quickest of the latest polls is the one that was not kept waiting by the client's work.
            poll_times.truncate(TIMED_POLLS - 1);
            poll_times.push_front(read - asked);
            let poll_time = poll_times.iter().copied().min().unwrap_or_default();
            loop {
                let due = answered + interval(answered - self.start, *outlook.borrow_and_update(), poll_time);
                if due <= Instant::now() {
                    break;
                }
                tokio::select! {
                    () = sleep_until(due) => break,
                    Ok(()) = outlook.changed() => {}
                }
            }
        }
    }

    fn record(&mut self, reply: Result<Vec<JobReport>>, asked: Instant, answered: Instant) {
        self.polls += 1;
        self.poll_error = reply.as_ref().err().map(|error| format!("{error:#}"));
        let Ok(mut reports) = reply else { return self.failed_polls.push(answered) };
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

    const LATENCY: Duration = Duration::from_millis(1);

    fn ms(milliseconds: u64) -> Duration {
        Duration::from_millis(milliseconds)
    }

    fn report(id: &str, ending: Option<Ending>) -> JobReport {
        JobReport { id: id.to_owned(), state: String::new(), ending }
    }

    /// Runs the clock against a client whose answer is a function of the time.
    async fn time(
        ids: &[&str],
        hint: Option<(Duration, Outlook)>,
        answer: impl Fn(Duration) -> Result<Vec<JobReport>>,
    ) -> (Clock, Interval) {
        let mut clock = Clock::new(Instant::now());
        let (start, (sender, outlook)) = (clock.start, watch::channel(Outlook::Downloading));
        ids.iter().for_each(|&id| clock.watch(id.to_owned(), start));
        tokio::spawn(async move {
            sleep(hint?.0).await;
            sender.send(hint?.1).ok()
        });
        let poll = async || {
            sleep(LATENCY).await;
            answer(start.elapsed()).map(|reports| (reports, Instant::now()))
        };
        let end = clock.await_end(poll, outlook, |ending| *ending != Ending::Succeeded).await;
        (clock, end)
    }

    #[tokio::test(start_paused = true)]
    async fn the_true_end_lies_within_the_stated_uncertainty_whatever_the_hint() {
        for done in [1, 333, 1_001, 7_777, 123_456].map(ms) {
            for outlook in [Outlook::Downloading, Outlook::Working, Outlook::Finishing] {
                for hint_at in [Duration::ZERO, done * 9 / 10, done, 2 * done] {
                    let (clock, end) = time(&["a"], Some((hint_at, outlook)), done_at(done)).await;
                    assert!((end.after..=end.by).contains(&(clock.start + done)), "{done:?} {outlook:?} {hint_at:?}");
                }
            }
        }
    }

    fn done_at(done: Duration) -> impl Fn(Duration) -> Result<Vec<JobReport>> {
        move |now| Ok(vec![report("a", (now >= done).then_some(Ending::Succeeded))])
    }

    #[tokio::test(start_paused = true)]
    async fn after_any_tail_the_error_is_at_most_5_ms_or_half_a_percent() {
        for download in [50, 999, 20_000].map(ms) {
            for tail in (0..=5000).step_by(97).map(ms) {
                let done = download + tail;
                let (clock, end) = time(&["a"], Some((download, Outlook::Finishing)), done_at(done)).await;
                let error = end.by - (clock.start + done);
                assert!(error <= ms(5).max(done / 200), "{download:?} {tail:?}: {error:?}");
            }
        }
    }

    #[tokio::test(start_paused = true)]
    async fn reading_a_long_reply_is_not_on_the_clock() {
        let mut clock = Clock::new(Instant::now());
        clock.watch("a".to_owned(), clock.start);
        let poll = async || {
            let answered = Instant::now();
            sleep(ms(250)).await;
            Ok((vec![report("a", Some(Ending::Succeeded))], answered))
        };
        assert_eq!(clock.await_end(poll, watch::channel(Outlook::Finishing).1, |_| false).await.by, clock.start);
    }

    #[test]
    fn a_client_that_has_work_spends_little_on_polls() {
        for poll_time in [50, 1000, 4000, 20_000].map(Duration::from_micros) {
            for outlook in [Outlook::Downloading, Outlook::Working] {
                assert!(poll_time.div_duration_f64(interval(ms(100), outlook, poll_time)) <= 0.0125);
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
        assert!(end.seconds() > 3.0 && !clock.failed_polls.is_empty() && clock.poll_error.is_none());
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
