//! Finds the size at which even the fastest client's legs last long enough.

use std::num::NonZeroU64;

use anyhow::Result;
use nntp_mock::size;
use tokio_util::sync::CancellationToken;

use super::request::request;
use crate::cli::RunArgs;
use crate::input::wrong_call;
use crate::progress::say;
use crate::run::{Keeping, Manner};

const STEP: u64 = 256 << 20;
const MOST_TRIALS: usize = 4;
/// Legs vary, and part of each does not grow with the size.
const HEADROOM: f64 = 1.25;

/// Leaves a size that the user gave. It tries `first`, or else the usual size, and keeps it if that is
/// enough. Its trial legs are not stored.
pub async fn find_size(
    args: &mut RunArgs,
    least_s: f64,
    first: Option<NonZeroU64>,
    cancel: &CancellationToken,
) -> Result<()> {
    if args.workload.size.is_some() {
        return Ok(());
    }
    args.workload.size = first;
    if args.dry_run {
        say(format!("Trial legs will raise the size until legs take {least_s} s or more."));
        return Ok(());
    }
    for _ in 0..MOST_TRIALS {
        let mut trial = request(args).map_err(wrong_call)?;
        trial.blueprints.retain(|blueprint| blueprint.scenario.takes_longer_with_size());
        trial.blueprints.truncate(1);
        let Some(first) = trial.blueprints.first() else { return Ok(()) };
        let (arguments, bytes) = (&mut trial.arguments, first.scale.size_bytes);
        (arguments.scenarios, arguments.rounds, arguments.warmup, arguments.auto) =
            (vec![first.scenario.name.clone()], 1, 0, None);
        let manner = Manner { mock_host: trial.manner.mock_host, ..Manner::default() };
        (trial.services, trial.keeping, trial.manner) = (Vec::new(), Keeping::Nowhere, manner);

        say(format!("Trying {}, to find a size for legs of {least_s} s or more", size::display(bytes)));
        let Some(outcome) = crate::run::run(trial, cancel).await?.filter(|_| !cancel.is_cancelled()) else {
            return Ok(());
        };
        // With no leg that passed, the run itself will show why.
        let Some(fastest_s) = outcome.artifact.legs.iter().filter_map(|leg| leg.elapsed_s).reduce(f64::min) else {
            return Ok(());
        };
        if fastest_s >= least_s {
            args.workload.size = NonZeroU64::new(bytes);
            return Ok(());
        }
        let enough = (bytes as f64 * HEADROOM * least_s / fastest_s) as u64;
        args.workload.size = NonZeroU64::new(enough.next_multiple_of(STEP));
    }
    say(format!(
        "warning: no size that was tried gave legs of {least_s} s; if those of this run are shorter, give --size"
    ));
    Ok(())
}
