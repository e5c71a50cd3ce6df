//! `gate`: two builds of one client, interleaved in one run.

use std::path::Path;

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::request::request;
use super::{Ending, run, sizing};
use crate::cli::{GateArgs, Rounds};
use crate::input::wrong_call;

const LEG_S: f64 = 5.0;

pub async fn gate(
    GateArgs { client, baseline, candidate, margin, run: mut args }: GateArgs,
    cancel: &CancellationToken,
) -> Result<Ending> {
    for (label, build) in [("baseline", baseline), ("candidate", candidate)] {
        let is_a_path = Path::new(&build).is_file() || build.starts_with(['/', '.', '~']);
        args.clients.push(format!("{client}@{label}"));
        if is_a_path { &mut args.choices.binaries } else { &mut args.choices.images }.push(format!("{label}={build}"));
    }
    if args.scenarios.is_empty() {
        args.scenarios.push("raw".to_owned());
    }
    args.rounds.get_or_insert(Rounds::Auto);
    sizing::find_size(&mut args, LEG_S, None, cancel).await?;
    let mut request = request(&args).map_err(wrong_call)?;
    (request.command, request.arguments.margin) = ("gate", Some(margin));

    run::see_through(request, args.dry_run, cancel).await
}
