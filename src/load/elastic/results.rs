//! Rankin's two result files: a line for each operation, and summaries for each interval.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufWriter, Write};
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use jiff::Timestamp;
use serde_json::{Map, Value, json};

use super::Workload;
use super::operation::Operation;
use crate::load::tally::{Group, Kind, Rejection, Tally, Timing};
use crate::load::wire::Cause;

pub struct Results {
    run: Value,
    run_text: String,
    details: Sink,
    summaries: Sink,
}

struct Sink {
    path: PathBuf,
    /// After a write has failed, its error, to be reported at the end.
    file: Mutex<io::Result<BufWriter<File>>>,
}

impl Sink {
    fn open(path: PathBuf) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(&path)?;
        Ok(Self { path, file: Mutex::new(Ok(BufWriter::with_capacity(256 << 10, file))) })
    }

    fn write(&self, write: impl FnOnce(&mut BufWriter<File>) -> io::Result<()>) {
        let mut file = self.file.lock().expect("no holder panics");
        if let Ok(Err(error)) = file.as_mut().map(write) {
            *file = Err(error);
        }
    }
}

/// Nothing for a request that did not finish.
pub fn result_code(kind: Kind, sends_documents: bool) -> Option<&'static str> {
    Some(match kind {
        Kind::Failed(Cause::Unfinished) => return None,
        _ if kind.is_success() => "OK",
        Kind::Rejected(Rejection::ItemErrors) if sends_documents => "EVENT_ERROR",
        _ if sends_documents => "REQUEST_ERROR",
        _ => "ERROR",
    })
}

fn ms(seconds: f64) -> f64 {
    (seconds * 1e6).round() / 1e3
}

impl Results {
    pub fn open(folder: &Path, run_id: &str, workload: &Workload) -> Result<Self> {
        let sink = |ending| Sink::open(folder.join(format!("rankin_{run_id}.{ending}")));
        let run = Value::Object(workload.run.clone());
        let open = || {
            fs::create_dir_all(folder)?;
            io::Result::Ok(Self {
                run_text: run.to_string(),
                run,
                details: sink("detail")?,
                summaries: sink("summary")?,
            })
        };
        open().with_context(|| format!("cannot write to {}; choose another folder with -D", folder.display()))
    }

    pub(super) fn detail(&self, operation: &Operation, result: Map<String, Value>, timing: Timing, breached_sla: bool) {
        let line = format!(
            "{{\"timestamp\":\"{:.3}\",{},\"result\":{},\"latency\":{:?},\"service_time\":{:?},\"sla_breach\":{breached_sla},\"run\":{}}}\n",
            Timestamp::now(),
            operation.record_fields,
            Value::Object(result),
            ms(timing.latency_s),
            ms(timing.service_s),
            self.run_text,
        );
        self.details.write(|file| file.write_all(line.as_bytes()));
    }

    pub(super) fn summarise(&self, workload: &Workload, tally: &Tally, span: &Range<f64>) {
        let periods_s = tally.windows_s(&workload.series, span);
        let bulks: HashSet<_> =
            workload.operations().filter(|operation| operation.sends_documents()).map(|bulk| bulk.series).collect();
        let mut groups: IndexMap<_, Group> = IndexMap::new();
        for ((series, kind), group) in &tally.groups {
            result_code(*kind, bulks.contains(series))
                .into_iter()
                .for_each(|code| groups.entry((*series, code)).or_default().add(group));
        }
        groups.sort_keys();
        for ((series, code), Group { latency, sla_breaches, .. }) in groups {
            let (series, period_s) = (&workload.series[series], periods_s[series]);
            let record = json!({
                "run": self.run,
                "timestamp": format!("{:.3}", Timestamp::now()),
                "record_type": "summary",
                "job_id": series.job,
                "label": series.label,
                "result": {"result_code": code},
                "period": (period_s * 1e3).round() / 1e3,
                "count": latency.count(),
                "tps": latency.count() as f64 / period_s,
                "sla_breaches": sla_breaches,
                "latency_min": ms(latency.min_s),
                "latency_max": ms(latency.max_s),
                "latency_avg": latency.mean_s().map(ms),
                "latency_stddev": latency.deviation_s().map(ms),
                "latency_p50": latency.percentile_s(50.0).map(ms),
                "latency_p99": latency.percentile_s(99.0).map(ms),
            });
            self.summaries.write(|file| writeln!(file, "{record}"));
        }
        [&self.details, &self.summaries].iter().for_each(|sink| sink.write(Write::flush));
    }

    /// The two files, or the error that left one incomplete.
    pub fn close(&self) -> Result<Vec<PathBuf>> {
        let close = |sink: &Sink| match &*sink.file.lock().expect("no holder panics") {
            Ok(_) => Ok(sink.path.clone()),
            Err(error) => Err(anyhow::anyhow!("{} is incomplete: {error}", sink.path.display())),
        };
        [&self.details, &self.summaries].into_iter().map(close).collect()
    }
}
