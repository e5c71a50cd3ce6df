//! `replay`: a stored run once more, beside the first.

use anyhow::Result;
use tokio_util::sync::CancellationToken;

use super::results::entry;
use super::stored::{self, Terms};
use super::{Ending, NoVerdict, print, run};
use crate::artifact::{Artifact, write_text};
use crate::cli::ReplayArgs;
use crate::input::wrong_call;
use crate::leg::{Server, Target};
use crate::progress::{printable, say};
use crate::report::index;
use crate::run::{Keeping, Request};

pub async fn replay(args: ReplayArgs, cancel: &CancellationToken) -> Result<Ending> {
    let first = stored::open(&args.file).map_err(wrong_call)?;
    NoVerdict::on_failure(first.gate.is_some(), repeat(first, &args, cancel)).await
}

async fn repeat(first: Artifact, args: &ReplayArgs, cancel: &CancellationToken) -> Result<Ending> {
    let ReplayArgs { file, clients, choices, services, .. } = args;
    let terms = Terms {
        clients,
        choices,
        services,
        work_dir: args.work_dir.as_deref(),
        mock_host: args.far_mock.given(),
        may_differ: args.allow_different,
    };
    let mut request = stored::request(&first, &terms)
        .map_err(|error| wrong_call(printable(&format!("cannot replay it: {error:#}"))))?;
    // The plan is that of the rounds that it came to.
    (request.arguments.auto, request.arguments.api_transport) = (None, args.api_transport);
    (request.manner.print_trace, request.keeping) = (!args.no_trace, Keeping::NewIn(args.results_dir.clone()));
    announce(&first, &request, args.allow_different);

    let Some(outcome) = run::carry_out(request, args.dry_run, cancel).await? else {
        return Ok(Ending::of(args.dry_run));
    };
    let (ending, page) = (run::conclude(&outcome)?, outcome.files[0].with_extension("replay.html"));
    let both = [entry(first, file, &page), entry(outcome.artifact, &outcome.files[0], &page)];
    write_text(&page, &index::html(&both)?)?;
    print(format!("{}\n\n{}", page.display(), index::table(&both).text()));
    Ok(ending)
}

fn announce(artifact: &Artifact, request: &Request, may_differ: bool) {
    say("It will start:");
    for (client, entrant) in
        artifact.clients.iter().zip(&request.entrants).filter(|(client, _)| client.unavailable.is_none())
    {
        let from = match (&client.source.image, &client.source.program) {
            _ if entrant.choice.is_some() => "the image or program that you gave".to_owned(),
            (Some(image), _) => format!("the image {}, in a container with no route off this machine", image.exact()),
            (None, Some(program)) => format!("a program of yours on this machine, with SHA-256 {}", program.sha256),
            (None, None) => "whatever its adapter finds".to_owned(),
        };
        let own = entrant
            .adapter
            .spec
            .image
            .as_ref()
            .and_then(|image| image.reference.as_ref())
            .filter(|_| may_differ && entrant.choice.is_none());
        let fallback = own.map(|image| format!("; failing that, its adapter's own, {image}"));
        say(printable(&format!("  {}: {from}{}", client.id(), fallback.unwrap_or_default())));
    }
    for service in request
        .services
        .iter()
        .filter(|service| matches!(service.target, Target::Search { server: Server::Container(_), .. }))
    {
        say(format!("  {}: nntp-bench's own choice of search engine, in a container", service.scenario.name));
    }
}
