//! A worker of a job: it picks an operation, sends its requests, and reads the cluster's verdict.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use http::header::CONTENT_TYPE;
use http::{HeaderMap, Method};
use minijinja::Value;
use serde_json::{Map, Value as Json, json};

use super::Workload;
use super::documents::Scratch;
use super::operation::{Batch, Operation};
use super::results::{Results, result_code};
use super::verdict::{Problem, judge, judge_bulk};
use crate::load::random::{Rng, rng, template_object};
use crate::load::request::{NDJSON, Request};
use crate::load::tally::{Kind, Outcome, Timing};
use crate::load::wire::{Cause, Connection, Endpoint, Failure, Message};
use crate::load::worker::Worker;
use crate::template::with_value;

pub struct ElasticWorker {
    workload: Arc<Workload>,
    job: usize,
    results: Option<Arc<Results>>,
    /// One for each host, used in turn.
    connections: Vec<Connection>,
    host: usize,
    choices: Rng,
    random: Value,
    scratch: Scratch,
    operations_made: usize,
    /// The operation in hand.
    operation: usize,
    variables: Value,
    message: Message,
    /// The last reply, which is judged once the clock has stopped.
    status: u16,
    reply: Vec<u8>,
    problem: Option<Problem>,
}

impl From<Failure> for Problem {
    fn from(failure: Failure) -> Self {
        Self { kind: Kind::Failed(failure.cause), reason: failure.detail }
    }
}

fn unbuildable(error: anyhow::Error) -> Problem {
    Failure::because(Cause::Template, error).into()
}

impl ElasticWorker {
    pub fn new(
        workload: Arc<Workload>,
        (job, number): (usize, usize),
        hosts: &[Arc<Endpoint>],
        results: Option<Arc<Results>>,
    ) -> Self {
        let rng = |purpose: &str| rng(workload.seed, &format!("{purpose} {number}"));
        Self {
            connections: hosts.iter().cloned().map(Connection::new).collect(),
            host: number % hosts.len(),
            choices: rng("choices"),
            random: template_object(rng("templates")),
            scratch: Scratch::new(rng("documents")),
            operations_made: 0,
            operation: 0,
            variables: Value::UNDEFINED,
            message: Message::default(),
            status: 0,
            reply: Vec::new(),
            problem: None,
            workload,
            job,
            results,
        }
    }

    fn build(&mut self, operation: &Operation) -> Result<()> {
        self.variables = operation.draw(&self.random)?;
        let endpoint = &self.connections[self.host].endpoint;
        if let Some(request) = operation.spec().requests.first() {
            request.render(&self.variables, endpoint, &mut self.message)?;
        }
        if let Some(Batch { generator, size, outputs: None }) = &operation.batch {
            self.message.body.clear();
            (0..*size).for_each(|_| generator.write_bulk_item(&mut self.scratch, &mut self.message.body));
            let headers = HeaderMap::from_iter([(CONTENT_TYPE, NDJSON)]);
            endpoint.address(&mut self.message, &Method::POST, &endpoint.below("_bulk"), &headers);
        }
        Ok(())
    }

    /// For an operation that only generates, that is the work which is timed.
    fn generate(&mut self, batch: &Batch) -> Result<()> {
        let (documents, mut lines) = (&mut self.message.body, Vec::new());
        documents.clear();
        (0..batch.size).for_each(|_| batch.generator.write_document(&mut self.scratch, documents, &mut lines));
        let outputs =
            batch.outputs.iter().flat_map(|outputs| [(&outputs.documents, &*documents), (&outputs.lines, &lines)]);
        outputs.filter_map(|(output, bytes)| Some(output.as_ref()?.append(bytes))).collect()
    }

    async fn exchange(&mut self) -> Result<(), Failure> {
        self.status = self.connections[self.host].exchange(&self.message, Some(&mut self.reply)).await?;
        Ok(())
    }

    fn read_reply(&mut self, request: &Request) -> Result<(), Problem> {
        let reply = judge(self.status, &self.reply)?;
        for (name, value) in request.captured(&reply) {
            self.variables = with_value(&self.variables, name, value);
        }
        Ok(())
    }

    /// Returns how it ended, and how many documents were rejected.
    fn verdict(&mut self, operation: &Operation, sent: Result<(), Failure>) -> (Option<Problem>, u64) {
        let documents = operation.batch.as_ref().filter(|_| operation.sends_documents()).map(|batch| batch.size);
        match (self.problem.take().or(sent.err().map(Problem::from)), documents, operation.spec().requests.last()) {
            (Some(problem), ..) => (Some(problem), documents.unwrap_or(0)),
            (_, Some(size), _) => judge_bulk(self.status, &self.reply, size)
                .map_or_else(|(problem, rejected)| (Some(problem), rejected), |()| (None, 0)),
            (_, _, Some(request)) => (self.read_reply(request).err(), 0),
            _ => (None, 0),
        }
    }

    fn result(&self, operation: &Operation, outcome: &Outcome, code: &str) -> Map<String, Json> {
        let mut result = Map::from_iter([("result_code".to_owned(), code.into())]);
        if operation.sends_documents() {
            let (accepted, rejected) = outcome.documents;
            let counts =
                [("operations_count", accepted + rejected), ("operations_ok", accepted), ("operations_fail", rejected)];
            result.extend(counts.map(|(name, count)| (name.to_owned(), count.into())));
        }
        let fields = operation.spec().result.iter();
        result.extend(
            fields.filter_map(|(name, field)| Some((name.clone(), json!(field.optional(&self.variables).ok()??)))),
        );
        if !outcome.kind.is_success() {
            result.insert(
                "error".to_owned(),
                format!("{} {}", outcome.kind, outcome.detail.as_deref().unwrap_or_default()).trim_end().into(),
            );
        }
        result
    }
}

impl Worker for ElasticWorker {
    async fn set_up(&mut self) -> Result<()> {
        Ok(())
    }

    fn sends_nothing(&self) -> bool {
        self.workload.jobs[self.job].operations.iter().all(Operation::is_local)
    }

    fn prepare(&mut self) -> Duration {
        let workload = self.workload.clone();
        let job = &workload.jobs[self.job];
        self.operation = job
            .weights
            .as_ref()
            .map_or(self.operations_made % job.operations.len(), |weights| weights.pick(&mut self.choices));
        self.operations_made += 1;
        self.host = (self.host + 1) % self.connections.len();
        let operation = &job.operations[self.operation];
        self.problem = self.build(operation).err().map(unbuildable);
        operation.timeout
    }

    async fn send(&mut self) -> Result<(), Failure> {
        let workload = self.workload.clone();
        let operation = &workload.jobs[self.job].operations[self.operation];
        let requests = &operation.spec().requests;
        match &operation.batch {
            _ if self.problem.is_some() => return Ok(()),
            Some(batch) if batch.outputs.is_some() => {
                return self.generate(batch).map_err(|error| Failure::because(Cause::Output, error));
            }
            None if requests.is_empty() => return Ok(()),
            _ => self.exchange().await?,
        }
        for (answered, next) in requests.iter().zip(requests.iter().skip(1)) {
            let built = self.read_reply(answered).and_then(|()| {
                next.render(&self.variables, &self.connections[self.host].endpoint, &mut self.message)
                    .map_err(unbuildable)
            });
            self.problem = built.err();
            if self.problem.is_some() {
                break;
            }
            self.exchange().await?;
        }
        Ok(())
    }

    fn conclude(&mut self, sent: Result<(), Failure>, timing: Timing) -> Outcome {
        let workload = self.workload.clone();
        let operation = &workload.jobs[self.job].operations[self.operation];
        let (problem, rejected) = self.verdict(operation, sent);
        let (kind, detail) = problem
            .map_or((if operation.is_local() { Kind::Local } else { Kind::Status(self.status) }, None), |problem| {
                (problem.kind, problem.reason)
            });

        let mut outcome = Outcome::new(operation.series, kind, detail);
        outcome.breached_sla = operation.sla_s.is_some_and(|sla_s| timing.latency_s > sla_s);
        let Some(code) = result_code(kind, operation.sends_documents()) else { return outcome };
        if let Some(batch) = operation.batch.as_ref().filter(|_| operation.sends_documents()) {
            outcome.documents = (batch.size - rejected, rejected);
        }
        if let Some(results) = &self.results {
            results.detail(operation, self.result(operation, &outcome, code), timing, outcome.breached_sla);
        }
        outcome
    }
}
