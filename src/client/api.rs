//! Speaks a client's API as its adapter describes it. It translates; it never times or judges.

use std::net::SocketAddr;
use std::rc::Rc;

use anyhow::{Context, Result};
use base64::prelude::{BASE64_STANDARD, Engine};
use minijinja::Value;
use tokio::time::Instant;

use super::Setup;
use super::format::{ApiSpec, Request};
use super::http::Http;
use super::template::Expression;
use crate::artifact::Exchange;
use crate::fixture::Job;
use crate::template::with;

pub struct Api {
    pub(super) setup: Rc<Setup>,
    http: Http,
    /// Rendered once, since it is sent many times on the clock.
    poll: Rc<reqwest::Request>,
}

/// A request that is ready to go, so that making it is not on the clock.
pub struct Submission(reqwest::Request);

#[derive(Clone, Debug, PartialEq)]
pub struct JobReport {
    pub id: String,
    /// In the client's own words.
    pub state: String,
    pub ending: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Ending {
    Succeeded,
    Failed(Option<String>),
}

#[derive(Debug, PartialEq)]
pub struct Progress {
    pub state: Option<String>,
    pub bytes_per_second: Option<f64>,
    pub remaining_bytes: Option<f64>,
    pub queued_jobs: usize,
}

#[derive(Clone, Copy)]
pub enum Key {
    Right,
    Wrong,
    Missing,
}

impl Api {
    pub fn new(setup: Setup, address: SocketAddr) -> Result<Self> {
        let (http, spec) = (Http::new(address, setup.jobs)?, &setup.adapter.spec.api);
        let poll = http.build(&spec.jobs.request, Some(&spec.credentials), &setup.variables, None)?.into();
        Ok(Self { http, setup: Rc::new(setup), poll })
    }

    /// For calls on the side, which must not hide the last exchange of the main ones.
    pub fn fork(&self) -> Self {
        Self { setup: self.setup.clone(), http: self.http.fork(), poll: self.poll.clone() }
    }

    pub fn last_exchange(&self) -> Option<Exchange> {
        self.http.last_exchange()
    }

    /// When it last did, with any HTTP reply at all.
    pub fn answered_at(&self) -> Option<Instant> {
        self.http.answered_at.get()
    }

    fn spec(&self) -> &ApiSpec {
        &self.setup.adapter.spec.api
    }

    fn build(&self, request: &Request, key: Key) -> Result<reqwest::Request> {
        let (credentials, variables) = (&self.spec().credentials, &self.setup.variables);
        match key {
            Key::Right => self.http.build(request, Some(credentials), variables, None),
            Key::Wrong => {
                self.http.build(request, Some(credentials), &with(variables, "api_key", "f".repeat(32)), None)
            }
            Key::Missing => self.http.build(request, None, variables, None),
        }
    }

    /// Returns the variables, with `reply` among them.
    async fn send(&self, request: reqwest::Request) -> Result<Value> {
        Ok(with(&self.setup.variables, "reply", self.http.send(request).await?))
    }

    pub(super) async fn call(&self, request: &Request) -> Result<Value> {
        self.send(self.build(request, Key::Right)?).await
    }

    pub async fn is_ready(&self) -> Result<bool> {
        let call = &self.spec().ready;
        call.when.is_true(&self.call(&call.request).await?)
    }

    pub async fn version(&self) -> Result<String> {
        let call = &self.spec().version;
        Ok(call.value.required(&self.call(&call.request).await?)?.to_string().chars().take(100).collect())
    }

    pub fn prepare(&self, job: &Job) -> Result<Submission> {
        let variables = with(&self.setup.variables, "job", &job.name);
        let variables = with(&variables, "nzb_base64", BASE64_STANDARD.encode(&job.nzb));
        let spec = self.spec();
        Ok(Submission(self.http.build(&spec.submit.request, Some(&spec.credentials), &variables, Some(job))?))
    }

    /// Returns the client's id for the job.
    pub async fn submit(&self, submission: Submission) -> Result<String> {
        self.spec().submit.id.text(&self.send(submission.0).await?)?.context("the reply has no job id")
    }

    pub async fn jobs(&self, key: Key) -> Result<Vec<JobReport>> {
        let call = &self.spec().jobs;
        let request = match key {
            Key::Right => self.poll.try_clone().context("a poll cannot be an upload")?,
            _ => self.build(&call.request, key)?,
        };
        let variables = self.send(request).await?;
        let report = |row: Value| {
            let variables = with(&variables, "row", row);
            let ending = if call.failed.is_true(&variables)? {
                Some(Ending::Failed(call.reason.as_ref().map_or(Ok(None), |reason| reason.text(&variables))?))
            } else {
                call.succeeded.is_true(&variables)?.then_some(Ending::Succeeded)
            };
            let [id, state] =
                [&call.id, &call.state].map(|field| field.required(&variables).map(|value| value.to_string()));
            Ok(JobReport { id: id?, state: state?, ending })
        };
        call.rows.list(&variables)?.into_iter().map(report).collect()
    }

    pub async fn progress(&self, key: Key) -> Result<Progress> {
        let call = &self.spec().progress;
        let variables = self.send(self.build(&call.request, key)?).await?;
        let number = |field: &Option<Expression>| field.as_ref().map_or(Ok(None), |field| field.number(&variables));
        Ok(Progress {
            state: call.state.text(&variables)?.map(|state| state.chars().take(100).collect()),
            bytes_per_second: number(&call.rate)?,
            remaining_bytes: number(&call.remaining_bytes)?,
            queued_jobs: call.queued_jobs.number(&variables)?.context("the adapter's `queued_jobs` gave no number")?
                as usize,
        })
    }

    /// Its status, queue and history calls, for putting load on them.
    pub fn routine_calls(&self) -> Result<Vec<(&'static str, reqwest::Request)>> {
        let spec = self.spec();
        let calls =
            [("status", &spec.ready.request), ("queue", &spec.progress.request), ("history", &spec.jobs.request)];
        calls.into_iter().map(|(name, request)| Ok((name, self.build(request, Key::Right)?))).collect()
    }

    /// The client's own warnings, newest last.
    pub async fn diagnosis(&self) -> Result<Vec<String>> {
        let Some(call) = &self.spec().diagnosis else { return Ok(Vec::new()) };
        Ok(call.lines.list(&self.call(&call.request).await?)?.iter().map(Value::to_string).collect())
    }
}
