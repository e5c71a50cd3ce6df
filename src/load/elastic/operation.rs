//! One entry in a job's list of operations, made ready to run.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use minijinja::value::Serde;
use minijinja::{Error, ErrorKind, Value};
use serde_json::json;

use super::cluster::IndexTemplate;
use super::config::{JobEntry, Listing};
use super::documents::Generator;
use super::driver::{DocumentsSpec, Driver, OperationSpec};
use super::parameters::Parameters;
use crate::input;
use crate::load::USUAL_TIMEOUT;
use crate::load::random::{rng, template_object};
use crate::load::wire::Message;
use crate::load::{Endpoint, Trust};
use crate::template::{Data, with_value};

const MAX_BATCH: f64 = 1e6;

pub struct Operation {
    pub driver: Arc<Driver>,
    name: String,
    pub series: usize,
    pub sla_s: Option<f64>,
    pub timeout: Duration,
    /// Its parameters and state.
    variables: Value,
    pub batch: Option<Batch>,
    pub index_template: Option<IndexTemplate>,
    /// The fields that all its detail records have in common, as JSON without the braces.
    pub record_fields: String,
}

pub struct Batch {
    pub generator: Generator,
    pub size: u64,
    /// With these, the batch is not sent.
    pub outputs: Option<Outputs>,
}

pub struct Outputs {
    pub documents: Option<Output>,
    pub lines: Option<Output>,
}

/// A file that is not made until there is something to put in it.
pub struct Output(String);

impl Output {
    /// In one write, so that workers' batches do not mix.
    pub fn append(&self, bytes: &[u8]) -> Result<()> {
        let file = File::options().create(true).append(true).open(&self.0);
        file.and_then(|mut file| file.write_all(bytes)).with_context(|| format!("cannot write {}", self.0))
    }
}

impl Operation {
    pub fn new(
        driver: &Arc<Driver>,
        job: &JobEntry,
        listing: &Listing,
        series: usize,
        seed: u64,
        warnings: &mut Vec<String>,
    ) -> Result<Self> {
        let names: Vec<_> = driver.spec.operations.keys().map(String::as_str).collect();
        let spec = driver
            .spec
            .operations
            .get(&listing.name)
            .ok_or_else(|| input::unknown_name("operation", &listing.name, &names));
        let spec = spec.with_context(|| format!("{}.name", listing.place))?;

        let mut parameters = Parameters(driver.spec.parameters.clone());
        parameters.apply(
            &job.parameters,
            &driver.spec.parameters.keys().map(String::as_str).collect::<Vec<_>>(),
            &job.place,
            warnings,
        )?;
        parameters.apply(
            &listing.parameters,
            &spec.overrides.iter().map(String::as_str).collect::<Vec<_>>(),
            &listing.place,
            warnings,
        )?;
        let timeout_ms = parameters.0.get("timeout").and_then(serde_json::Value::as_f64);
        ensure!(timeout_ms.is_none_or(|ms| ms > 0.0), "{}: `timeout` must be more than 0", listing.place);

        let written: serde_json::Map<_, _> =
            job.parameters.clone().into_iter().chain(listing.parameters.clone()).collect();
        let label = listing.label.as_ref().unwrap_or(&listing.name);
        let fields = json!({
            "job_id": job.job_id, "driver": driver.name, "record_type": "detail", "operation": listing.name, "label": label, "parameters": written,
        });
        let fields = fields.to_string();
        let mut operation = Self {
            driver: driver.clone(),
            name: listing.name.clone(),
            series,
            sla_s: listing.sla.0.map(|ms| ms / 1e3),
            timeout: timeout_ms.map_or(USUAL_TIMEOUT, |ms| Duration::from_secs_f64(ms.min(1e9) / 1e3)),
            variables: with_value(&Serde(&parameters.0).into(), "lines", Value::from_function(lines)),
            batch: None,
            index_template: None,
            record_fields: fields[1..fields.len() - 1].to_owned(),
        };
        let mut notes = Vec::new();
        operation.load(seed, &mut notes).with_context(|| format!("{}.parameters", job.place))?;
        ensure!(
            operation.batch.as_ref().is_none_or(|batch| batch.size as f64 * job.concurrency.0 as f64 <= MAX_BATCH),
            "{}: its workers would hold more than {MAX_BATCH} documents at once; lower the batch size or `concurrency`",
            job.place
        );
        warnings.extend(notes.into_iter().map(|note| format!("{}: {note}", listing.place)));
        Ok(operation)
    }

    pub fn spec(&self) -> &OperationSpec {
        &self.driver.spec.operations[&self.name]
    }

    /// The variables for one sending of it.
    pub fn draw(&self, random: &Value) -> Result<Value> {
        self.driver.evaluate(
            self.driver.spec.draw.iter().chain(&self.spec().draw),
            with_value(&self.variables, "random", random.clone()),
        )
    }

    pub fn sends_documents(&self) -> bool {
        self.batch.as_ref().is_some_and(|batch| batch.outputs.is_none())
    }

    pub fn is_local(&self) -> bool {
        !self.sends_documents() && self.spec().requests.is_empty()
    }

    /// Reads its data files, and builds its first request once, to find mistakes now.
    fn load(&mut self, seed: u64, warnings: &mut Vec<String>) -> Result<()> {
        let (driver, random) = (self.driver.clone(), template_object(rng(seed, "state")));
        self.variables = driver.evaluate(&driver.spec.state, with_value(&self.variables, "random", random.clone()))?;
        let spec = &driver.spec.operations[&self.name];
        if let Some(request) = spec.requests.first() {
            request.render(
                &self.draw(&random)?,
                &Endpoint::parse("localhost", "http", &Trust::default())?,
                &mut Message::default(),
            )?;
        }
        if let Some(documents) = &spec.documents {
            self.batch = Some(self.load_batch(documents, seed, warnings)?);
            let template =
                documents.index_template.as_ref().map(|file| driver.render_json(file, &self.variables)).transpose()?;
            self.index_template = template.map(|body| IndexTemplate::new(&driver.name, body)).transpose()?;
        }
        Ok(())
    }

    fn load_batch(&self, spec: &DocumentsSpec, seed: u64, warnings: &mut Vec<String>) -> Result<Batch> {
        let size =
            spec.count.number(&self.variables)?.filter(|size| size.fract() == 0.0 && (1.0..=MAX_BATCH).contains(size));
        let size = size.with_context(|| format!("the batch size must be a whole number from 1 to {MAX_BATCH}"))? as u64;
        let output = |path: &Option<Data>| {
            let Some(path) =
                path.as_ref().map(|path| path.text(&self.variables)).transpose()?.filter(|path| !path.is_empty())
            else {
                return Ok(None);
            };
            ensure!(
                std::path::absolute(&path)?.parent().is_some_and(Path::is_dir),
                "there is no folder to write {path} in; make it first"
            );
            Ok(Some(Output(path)))
        };
        let outputs = spec
            .write
            .as_ref()
            .map(|write| anyhow::Ok(Outputs { documents: output(&write.documents)?, lines: output(&write.lines)? }));
        let outputs = outputs.transpose()?;
        let with_line = outputs.as_ref().is_some_and(|outputs| outputs.lines.is_some());
        let generator =
            Generator::compile(self.driver.render_json(&spec.file, &self.variables)?, with_line, seed, warnings)?;
        Ok(Batch { generator, size, outputs })
    }
}

fn lines(path: &str) -> Result<Vec<String>, Error> {
    input::read_lines(Path::new(path)).map_err(|error| Error::new(ErrorKind::InvalidOperation, format!("{error:#}")))
}
