//! From a started client to one that is known to be set up as it was told.

use std::time::Duration;

use tokio::time::{Instant, sleep, timeout};

use super::Findings;
use super::fault::Fault;
use super::rig::Rig;
use super::trace::Trace;
use crate::artifact::Phase;
use crate::progress::printable;

const BOOT_LIMIT: Duration = Duration::from_secs(120);
/// An API that answers and is still not ready after this long is not going to be.
const ANSWERING_LIMIT: Duration = Duration::from_secs(15);

pub async fn boot(
    rig: &Rig,
    findings: &mut Findings,
    leg_timeout: Option<Duration>,
    trace: &Trace,
) -> Result<(), Fault> {
    let mut phase = trace.open(Phase::WaitReady);
    phase.detail = Some(format!("API on {}", rig.loopback));
    await_ready(rig, leg_timeout.map_or(BOOT_LIMIT, |limit| limit.max(ANSWERING_LIMIT))).await?;
    drop(phase);

    let _phase = trace.open(Phase::ConfigureServer);
    let version = rig.api.version().await.map_err(|error| error.context("cannot read the client's version"))?;
    findings.version = Some(printable(&version));
    let read_back =
        rig.api.read_settings().await.map_err(|error| error.context("cannot read the client's settings"))?;
    findings.config.get_or_insert_default().read_back = read_back.values;
    match &read_back.differences[..] {
        [] => Ok(()),
        differences => Err(Fault::error(format!("settings did not stick: {}", differences.join("; ")))),
    }
}

async fn await_ready(rig: &Rig, limit: Duration) -> Result<(), Fault> {
    let (started, mut first_answer) = (Instant::now(), None);
    let mut obstacle = "it does not answer".to_owned();
    let ask = async {
        while first_answer.is_none_or(|at: Instant| at.elapsed() < ANSWERING_LIMIT) {
            match rig.api.is_ready().await {
                Ok(true) => return true,
                Ok(false) => obstacle = "it answers, but the adapter's `when` does not hold".to_owned(),
                Err(error) => obstacle = error.root_cause().to_string(),
            }
            if rig.api.answered_at().is_some() {
                first_answer.get_or_insert_with(Instant::now);
            }
            sleep((started.elapsed() / 20).clamp(Duration::from_millis(5), Duration::from_millis(100))).await;
        }
        false
    };
    match timeout(limit, ask).await {
        Ok(true) => Ok(()),
        _ => {
            Err(Fault::timeout(format!("the client was not ready after {} s: {obstacle}", started.elapsed().as_secs())))
        }
    }
}
