//! Follows a service's tasks until each has made its last report, or is lost.

use std::cell::{Cell, RefCell};
use std::time::Duration;

use anyhow::Result;
use bollard::container::LogOutput;
use bollard::models::{Task, TaskState};
use bollard::query_parameters::LogsOptions;
use futures_util::StreamExt;
use futures_util::future::try_join_all;
use jiff::Timestamp;
use serde::de::DeserializeOwned;
use tokio::sync::watch;
use tokio::time::{Instant, sleep, timeout};

use super::logbook::Reader;
use super::{Mission, News, Swarm};
use crate::progress::printable;

const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// A Swarm that has lost its leader does not answer until it has another.
const ELECTION_TIME: Duration = Duration::from_secs(30);
/// An image may have to be pulled first.
const START_LIMIT: Duration = Duration::from_secs(600);
/// For the log of a task that has ended.
const LAST_WORDS: Duration = Duration::from_secs(10);

/// Swarm gives a task up when its node is gone, and then hears no more of its state.
pub fn has_ended(task: &Task) -> bool {
    use TaskState::{COMPLETE, FAILED, ORPHANED, REJECTED, REMOVE, SHUTDOWN};
    let states = [task.status.as_ref().and_then(|status| status.state), task.desired_state];
    states.iter().flatten().any(|state| matches!(state, COMPLETE | FAILED | SHUTDOWN | REJECTED | REMOVE | ORPHANED))
}

fn state_of(task: &Task) -> Option<TaskState> {
    task.status.as_ref()?.state
}

/// One task's reports, each passed on once however often its log is read.
struct Listener<'a, H> {
    swarm: &'a Swarm,
    slot: usize,
    hear: &'a RefCell<H>,
    heard: Cell<usize>,
    last_complaint: RefCell<String>,
}

impl Swarm {
    pub(super) async fn follow<T: DeserializeOwned>(
        &self,
        service: &str,
        mission: &Mission,
        hear: &RefCell<impl FnMut(News<T>) -> Result<bool>>,
    ) -> Result<()> {
        let (sender, tasks) = watch::channel(Vec::new());
        let listeners = (0..mission.tasks).map(async |slot| {
            let listener =
                Listener { swarm: self, slot, hear, heard: Cell::new(0), last_complaint: RefCell::default() };
            let time_left = Duration::try_from(Timestamp::now().duration_until(mission.deadline)).unwrap_or_default();
            let lost = timeout(time_left, listener.listen(tasks.clone()))
                .await
                .unwrap_or(Ok(Some("it was not done by its deadline".to_owned())))?;
            lost.map_or(Ok(()), |why| hear.borrow_mut()(News::Lost { slot, why: printable(&why) }).map(drop))
        });
        let poll = async {
            let mut answered = Instant::now();
            loop {
                match self.docker.tasks_of(service).await {
                    Ok(tasks) => (_, answered) = (sender.send_replace(tasks), Instant::now()),
                    Err(error) if answered.elapsed() > ELECTION_TIME => return Err(error),
                    Err(_) => {}
                }
                sleep(POLL_INTERVAL).await;
            }
        };
        tokio::select! {
            ended = try_join_all(listeners) => ended.map(drop),
            failed = poll => failed,
        }
    }
}

impl<H> Listener<'_, H> {
    /// Returns why the task is lost, if it is.
    async fn listen<T: DeserializeOwned>(&self, mut tasks: watch::Receiver<Vec<Task>>) -> Result<Option<String>>
    where
        H: FnMut(News<T>) -> Result<bool>,
    {
        let is_ours = |task: &&Task| task.slot == Some(self.slot as i64 + 1);
        let has_begun = |task: &Task| state_of(task) == Some(TaskState::RUNNING) || has_ended(task);
        let begun =
            timeout(START_LIMIT, tasks.wait_for(|tasks| tasks.iter().filter(is_ours).any(has_begun))).await.is_ok();
        let Some(task) = tasks.borrow().iter().filter(is_ours).min_by_key(|task| task.created_at.clone()).cloned()
        else {
            return Ok(Some("Swarm made no task for it".to_owned()));
        };
        if let Some(id) = &task.node_id {
            let node = self.swarm.nodes.get(id).unwrap_or(id).clone();
            self.hear.borrow_mut()(News::Placed { slot: self.slot, node })?;
        }
        if !begun || state_of(&task) == Some(TaskState::REJECTED) {
            return Ok(Some(format!(
                "it could not start ({}); the nodes need the image, which --registry gives them",
                self.explain(&task)
            )));
        }
        let id = task.id.clone().unwrap_or_default();
        let ended = async {
            let is_over = |task: &&Task| task.id.as_ref() == Some(&id) && has_ended(task);
            let ended = tasks.wait_for(|tasks| tasks.iter().any(|task| is_over(&task))).await;
            ended.ok().and_then(|tasks| tasks.iter().find(is_over).cloned())
        };
        let followed = async {
            while !self.read(&id, true).await? {
                sleep(POLL_INTERVAL).await;
            }
            Ok(None)
        };
        let ended = tokio::select! {
            done = followed => return done,
            ended = ended => ended.unwrap_or(task),
        };
        // A log that is being followed can lag, or break off.
        let is_done = timeout(LAST_WORDS, self.read(&id, false)).await.unwrap_or(Ok(false))?;
        Ok((!is_done).then(|| self.explain(&ended)))
    }

    /// Returns whether it came to the last report.
    async fn read<T: DeserializeOwned>(&self, task: &str, follow: bool) -> Result<bool>
    where
        H: FnMut(News<T>) -> Result<bool>,
    {
        let options = LogsOptions { follow, stdout: true, stderr: true, tail: "all".to_owned(), ..Default::default() };
        let (mut log, mut reader, mut count) =
            (std::pin::pin!(self.swarm.docker.api.task_logs(task, Some(options))), Reader::default(), 0);
        while let Some(Ok(output)) = log.next().await {
            let LogOutput::StdOut { message } = output else {
                self.last_complaint.replace(output.to_string());
                continue;
            };
            let Ok(reports) = reader.read(&message) else {
                self.last_complaint.replace("error: a report in its log is damaged".to_owned());
                break;
            };
            for report in reports {
                count += 1;
                if count > self.heard.get() {
                    self.heard.set(count);
                    if self.hear.borrow_mut()(News::Report { slot: self.slot, report })? {
                        return Ok(true);
                    }
                }
            }
        }
        Ok(false)
    }

    fn explain(&self, task: &Task) -> String {
        let (status, complaint) = (task.status.clone().unwrap_or_default(), self.last_complaint.borrow());
        match status.state {
            _ if complaint.starts_with("error: ") => complaint["error: ".len()..].to_owned(),
            Some(TaskState::RUNNING) => "its node stopped answering, or was drained".to_owned(),
            state => status
                .err
                .unwrap_or_else(|| format!("its task is {}", state.map(|state| state.to_string()).unwrap_or_default())),
        }
    }
}
