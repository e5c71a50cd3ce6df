//! One leg: its phases, its clock and its verdict. Whatever happens, it leaves a record and no trace
//! on the machine.

mod attempt;
mod boot;
mod calibrate;
mod clock;
mod contract;
mod fault;
mod flags;
mod meter;
mod outlook;
mod patience;
mod race;
mod record;
mod rig;
mod service;
mod trace;
mod validate;
mod watch;

use std::cell::Cell;
use std::time::Duration;

use anyhow::Result;
use nntp_mock::Provider;
use nntp_mock::tls::Certificates;
use tokio_util::sync::CancellationToken;

use crate::artifact::{Arguments, Calibration, ClientConfig, Leg, Phase, Pinning, Redactor, Status, Transport};
use crate::client::{Entrant, new_api_key};
use crate::fixture::Fixture;
use crate::progress::printable;
use crate::runtime::{Runtime, Sandbox, Supply};
use attempt::Attempt;
use fault::Fault;
pub use patience::Patience;
use rig::{NoRoute, Rig};
pub use service::{Server, Service, Target};
use trace::Trace;

/// What all the legs of a run share.
pub struct Stage<'a> {
    runtime: &'a dyn Runtime,
    arguments: &'a Arguments,
    /// That of the downloads.
    filesystem: Option<&'a str>,
    /// Of the clients' machine.
    ram_bytes: u64,
    pub cancel: &'a CancellationToken,
    print_trace: bool,
    certificates: Certificates,
    /// The mock's.
    password: String,
    has_far_mock: bool,
    pub calibration: Option<Calibration>,
    /// The first leg finds out which way to the API works.
    route: Cell<Option<Transport>>,
}

pub struct Entry<'a> {
    pub entrant: &'a Entrant,
    pub supply: &'a Supply,
    pub fixture: &'a Fixture,
    /// The profile's, with what the scenario adds.
    pub provider: Provider,
    pub connections: u32,
    pub start_delay: Duration,
}

/// What a leg learnt that concerns more than itself.
#[derive(Default)]
pub struct Findings {
    pub version: Option<String>,
    pub config: Option<ClientConfig>,
    /// Why no further leg can run.
    pub fatal: Option<String>,
    output: Vec<String>,
}

impl<'a> Stage<'a> {
    pub fn new(
        runtime: &'a dyn Runtime,
        (arguments, filesystem, ram_bytes): (&'a Arguments, Option<&'a str>, u64),
        cancel: &'a CancellationToken,
        print_trace: bool,
        has_far_mock: bool,
    ) -> Result<Self> {
        // On a real network, others can reach the mock too.
        let (certificates, password) =
            (Certificates::new(&[])?, if has_far_mock { new_api_key() } else { nntp_mock::PASSWORD.to_owned() });
        Ok(Self {
            runtime,
            arguments,
            filesystem,
            ram_bytes,
            cancel,
            print_trace,
            certificates,
            password,
            has_far_mock,
            calibration: None,
            route: Cell::new(None),
        })
    }

    fn timeout(&self) -> Option<Duration> {
        self.arguments.timeout_s.map(Duration::from_secs_f64)
    }

    fn pinning(&self) -> Option<&Pinning> {
        self.calibration.as_ref()?.pinning.as_ref()
    }

    fn sample_interval(&self) -> Duration {
        Duration::from_secs_f64(self.arguments.sample_interval_s)
    }

    async fn tear_down(&self, sandbox: &mut dyn Sandbox, findings: &mut Findings, trace: &Trace) {
        findings.keep_output(sandbox, self).await;
        if let Err(error) = trace.during(Phase::Teardown, sandbox.remove()).await {
            findings.fatal = Some(format!("a leg could not be cleared away ({error:#}); try nntp-bench clean"));
        }
    }

    /// Fills in `leg`, which says beforehand only which leg it is.
    pub async fn run(&self, entry: &Entry<'_>, leg: &mut Leg) -> Findings {
        let (trace, api_key) = (Trace::new(self.print_trace), new_api_key());
        let (mut sandbox, mut findings) = (self.runtime.sandbox(), Findings::default());
        (leg.started_at, leg.start_delay_s) = (Some(jiff::Timestamp::now()), entry.start_delay.as_secs_f64());

        let outcome = match Rig::build(self, entry, &mut *sandbox, &api_key, &trace).await {
            Ok(rig) => {
                (leg.api_transport, findings.config) = (Some(rig.transport), Some(rig.config.clone()));
                trace.note(&format!("API on http://{}, key {api_key}", rig.loopback));
                Attempt { stage: self, entry, rig: &rig, trace: &trace, leg, findings: &mut findings }
                    .conduct(&mut *sandbox)
                    .await
            }
            Err(error) => {
                findings.fatal = error.downcast_ref::<NoRoute>().map(NoRoute::to_string);
                Err(error.into())
            }
        };
        self.tear_down(&mut *sandbox, &mut findings, &trace).await;

        (leg.status, leg.reason) = match outcome {
            Ok(()) => (Status::Passed, None),
            Err(Fault { status, reason, .. }) => (status, Some(printable(&reason))),
        };
        leg.trace = trace.into_events();
        leg.client_log = std::mem::take(&mut findings.output);
        let mut redactor = Redactor::default().hiding(&api_key, "<api key>");
        if self.has_far_mock {
            redactor = redactor.hiding(&self.password, "<password>");
        }
        (*leg, findings.config) = (redactor.scrub(leg), redactor.scrub(&findings.config));
        findings
    }
}

impl Findings {
    /// The output goes with the client, so it is fetched at the last moment before that.
    async fn keep_output(&mut self, sandbox: &dyn Sandbox, stage: &Stage<'_>) {
        let wanted = stage.arguments.client_log_lines;
        if wanted > 0
            && self.output.is_empty()
            && let Ok(output) = sandbox.output(wanted).await
        {
            self.output = String::from_utf8_lossy(&output).lines().rev().take(wanted).map(printable).collect();
            self.output.reverse();
        }
    }
}
