//! The start and finish of each phase of a leg.

use std::cell::RefCell;

use tokio::time::Instant;

use crate::artifact::{Edge, Phase, TraceEvent};
use crate::progress;

pub struct Trace {
    began: Instant,
    printed: bool,
    events: RefCell<Vec<TraceEvent>>,
}

/// The phase finishes when this is dropped, so also when the leg is cut short.
pub struct OpenPhase<'a> {
    trace: &'a Trace,
    phase: Phase,
    started: Instant,
    pub detail: Option<String>,
}

impl Trace {
    pub fn new(printed: bool) -> Self {
        Self { began: Instant::now(), printed, events: RefCell::default() }
    }

    pub fn open(&self, phase: Phase) -> OpenPhase<'_> {
        let started = Instant::now();
        self.record(phase, Edge::Start, started, None);
        OpenPhase { trace: self, phase, started, detail: None }
    }

    pub async fn during<T>(&self, phase: Phase, work: impl Future<Output = T>) -> T {
        let _open = self.open(phase);
        work.await
    }

    pub fn mark_clock(&self, at: Instant) {
        self.record(Phase::BenchmarkClock, Edge::Start, at, None);
    }

    pub fn note(&self, text: &str) {
        if self.printed {
            progress::say(format!("    {text}"));
        }
    }

    pub fn into_events(self) -> Vec<TraceEvent> {
        self.events.into_inner()
    }

    fn record(&self, name: Phase, event: Edge, at: Instant, detail: Option<String>) {
        self.events.borrow_mut().push(TraceEvent { name, event, at_s: (at - self.began).as_secs_f64(), detail });
    }
}

impl Drop for OpenPhase<'_> {
    fn drop(&mut self) {
        let (now, detail) = (Instant::now(), self.detail.take());
        let seconds = (now - self.started).as_secs_f64();
        self.trace
            .note(format!("{:<17}{seconds:>8.3} s  {}", self.phase, detail.as_deref().unwrap_or_default()).trim_end());
        self.trace.record(self.phase, Edge::Finish, now, detail);
    }
}
