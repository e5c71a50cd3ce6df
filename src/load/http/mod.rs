//! Load on an HTTP service: one fixed request, a worker file's, or a client's own API calls.

mod script;
mod statistics;
mod worker;

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, ensure};
use http::{HeaderMap, Method};
use tokio_util::sync::CancellationToken;

use super::engine::{self, Event, Job, Plan, Series};
pub use super::request::{Verb, header_name};
use super::wire::Message;
use super::{Endpoint, Level, Log, Part, Totals, Trust, USUAL_TIMEOUT};
pub use script::Script;
use worker::HttpWorker;

const REPORT_EVERY: Duration = Duration::from_secs(5);
const DRAIN: Duration = Duration::from_secs(2);

/// What workers send.
pub enum Traffic {
    /// Each request has a job of its own.
    Fixed(Vec<(String, Message)>),
    Script(Box<Script>),
}

pub struct HttpLoad {
    pub endpoint: Arc<Endpoint>,
    pub traffic: Arc<Traffic>,
    /// For each job.
    pub workers: usize,
    /// Per second and worker. With none, they run flat out.
    pub rate: Option<f64>,
    pub threads: usize,
    pub duration: Option<Duration>,
    pub count: Option<u64>,
    pub drain: Duration,
    pub timeout: Duration,
    pub seed: u64,
    pub part: Part,
}

impl Traffic {
    /// The endpoint's own URL.
    pub fn plain(endpoint: &Endpoint, method: &Method, body: Vec<u8>) -> Self {
        Self::Fixed(vec![(method.to_string(), endpoint.message(method, endpoint.target(), &HeaderMap::new(), body))])
    }
}

impl HttpLoad {
    /// With one thread, and no end.
    pub fn new(mut endpoint: Endpoint, traffic: Traffic, workers: usize, rate: Option<f64>) -> Result<Self> {
        endpoint.resolve()?;
        let (endpoint, traffic) = (Arc::new(endpoint), Arc::new(traffic));
        Ok(Self {
            endpoint,
            traffic,
            workers,
            rate,
            threads: 1,
            duration: None,
            count: None,
            drain: DRAIN,
            timeout: USUAL_TIMEOUT,
            seed: 0,
            part: Part::WHOLE,
        })
    }

    /// Repeats requests that were built for another HTTP client. They all go to one host.
    pub fn of_calls(calls: Vec<(&str, reqwest::Request)>, workers: usize, rate: Option<f64>) -> Result<Self> {
        ensure!(!calls.is_empty(), "there are no calls");
        let endpoint = Endpoint::parse(&calls[0].1.url().origin().ascii_serialization(), "http", &Trust::default())?;
        let messages = calls.into_iter().map(|(name, call)| {
            let body = call.body().and_then(|body| body.as_bytes()).unwrap_or_default().to_vec();
            (
                name.to_owned(),
                endpoint.message(call.method(), &call.url()[url::Position::BeforePath..], call.headers(), body),
            )
        });
        let traffic = Traffic::Fixed(messages.collect());
        Self::new(endpoint, traffic, workers, rate)
    }

    pub async fn run(&self, cancel: &CancellationToken, log: &Log) -> Result<Totals> {
        let (labels, jobs): (Vec<_>, _) = match &*self.traffic {
            Traffic::Fixed(messages) => (messages.iter().map(|(label, _)| label.clone()).collect(), messages.len()),
            Traffic::Script(script) => (script.labels.iter().cloned().collect(), 1),
        };
        let plan = Plan {
            jobs: vec![Job { workers: self.workers, rate: self.rate.map(|rate| rate * self.workers as f64) }; jobs],
            series: labels.into_iter().map(|label| Series { job: None, label }).collect(),
            threads: self.threads,
            duration: self.duration,
            count: self.count,
            drain: self.drain,
            report_every: Some(REPORT_EVERY),
            part: self.part,
        };
        let (endpoint, traffic, timeout, seed) = (self.endpoint.clone(), self.traffic.clone(), self.timeout, self.seed);
        let make = move |job, number| HttpWorker::new(endpoint.clone(), traffic.clone(), (job, number), timeout, seed);

        let mut live = 0;
        let notify = |event: Event| match event {
            Event::SetUpFailed(error) => log.say(Level::Error, error),
            Event::Started { workers } => {
                live = workers;
                log.say(Level::Debug, &format!("{workers} workers are set up"));
            }
            Event::Interval { is_last: true, .. } => {}
            Event::Interval { tally, span, .. } => statistics::log(log, "Partial", live, tally, span.end - span.start),
        };
        let totals = engine::run(plan, make, cancel, notify).await?;
        statistics::log(log, "Global", live, &totals.tally, totals.window_s());
        Ok(totals)
    }
}
