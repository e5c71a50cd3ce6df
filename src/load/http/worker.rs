//! An HTTP worker: one connection, and its own values.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use minijinja::Value;

use super::script::changes;
use super::{Script, Traffic};
use crate::load::random::{Rng, rng};
use crate::load::request::Request;
use crate::load::tally::{Kind, Outcome, Timing};
use crate::load::wire::{Cause, Connection, Endpoint, Failure, Message};
use crate::load::worker::Worker;
use crate::template::with;

pub struct HttpWorker {
    traffic: Arc<Traffic>,
    connection: Connection,
    number: usize,
    seed: u64,
    timeout: Duration,
    rng: Rng,
    variables: Value,
    /// For each of a script's requests, with whether it must be built anew each time.
    messages: Vec<(Message, bool)>,
    /// An index into the fixed requests, or into the script's.
    chosen: usize,
    requests_made: u64,
    /// The status of the request in hand, or why it could not be built.
    state: Result<u16, Failure>,
}

impl HttpWorker {
    pub fn new(
        endpoint: Arc<Endpoint>,
        traffic: Arc<Traffic>,
        (job, number): (usize, usize),
        timeout: Duration,
        seed: u64,
    ) -> Self {
        Self {
            traffic,
            connection: Connection::new(endpoint),
            number,
            seed,
            timeout,
            rng: rng(seed, &format!("choices {number}")),
            variables: Value::UNDEFINED,
            messages: Vec::new(),
            chosen: job,
            requests_made: 0,
            state: Ok(0),
        }
    }

    fn render(&self, request: &Request, variables: &Value) -> Result<Message> {
        let mut message = Message::default();
        request.render(variables, &self.connection.endpoint, &mut message).map(|()| message)
    }

    /// Errors quote neither the request nor the reply, which may hold credentials.
    async fn take_step(&mut self, step: &Request) -> Result<()> {
        let (message, mut body) = (self.render(step, &self.variables)?, Vec::new());
        let status = self.connection.exchange_within(self.timeout, &message, Some(&mut body)).await?;
        ensure!(status < 400, "the server answered {status}");
        if !step.capture.is_empty() {
            let reply = serde_json::from_slice(&body).ok().context("the reply is not JSON")?;
            for (name, value) in step.captured(&reply) {
                ensure!(!value.is_none(), "the reply has nothing at {} to capture as `{name}`", step.capture[name]);
                self.variables = with(&self.variables, name, value);
            }
        }
        Ok(())
    }

    async fn follow_script(&mut self, script: &Script) -> Result<()> {
        self.variables = script.first_variables(self.number, self.seed)?;
        for step in &script.setup {
            self.take_step(step).await.with_context(|| step.name())?;
        }
        let variables = with(&self.variables, "request", 0);
        let built = script
            .requests
            .iter()
            .map(|request| Ok((self.render(request, &variables).with_context(|| request.name())?, changes(request))));
        self.messages = built.collect::<Result<_>>()?;
        Ok(())
    }
}

impl Worker for HttpWorker {
    async fn set_up(&mut self) -> Result<()> {
        match &*self.traffic.clone() {
            Traffic::Fixed(_) => Ok(()),
            Traffic::Script(script) => self.follow_script(script).await,
        }
    }

    fn prepare(&mut self) -> Duration {
        if let Traffic::Script(script) = &*self.traffic {
            (self.chosen, self.requests_made) = (script.weights.pick(&mut self.rng), self.requests_made + 1);
            if let (message, true) = &mut self.messages[self.chosen] {
                let variables = with(&self.variables, "request", self.requests_made);
                let built = script.requests[self.chosen].render(&variables, &self.connection.endpoint, message);
                self.state = built.map(|()| 0).map_err(|error| Failure::because(Cause::Template, error));
            }
        }
        self.timeout
    }

    async fn send(&mut self) -> Result<(), Failure> {
        std::mem::replace(&mut self.state, Ok(0))?;
        let message = match &*self.traffic {
            Traffic::Fixed(messages) => &messages[self.chosen].1,
            Traffic::Script(_) => &self.messages[self.chosen].0,
        };
        self.state = Ok(self.connection.exchange(message, None).await?);
        Ok(())
    }

    fn conclude(&mut self, sent: Result<(), Failure>, _: Timing) -> Outcome {
        let series = match &*self.traffic {
            Traffic::Fixed(_) => self.chosen,
            Traffic::Script(script) => script.series[self.chosen],
        };
        match sent.and(self.state.clone()) {
            Ok(status) => Outcome::new(series, Kind::Status(status), None),
            Err(Failure { cause, detail }) => Outcome::new(series, Kind::Failed(cause), detail),
        }
    }
}
