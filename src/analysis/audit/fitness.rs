//! What stands in the way of publishing a result that is consistent.

use crate::analysis::{doubts, imbalance};
use crate::artifact::{Artifact, Client, Finding, Host, Origin, Status};

pub fn obstacles(artifact: &Artifact) -> Vec<String> {
    let mut found = Vec::new();
    let mut note = |applies: bool, text: &str| found.extend(applies.then(|| text.to_owned()));
    let is_built_in = Origin::make_a_self_test(artifact.clients.iter().filter_map(|client| client.source.origin));
    note(is_built_in, "it is a self-test: no client was measured");
    note(artifact.finished_at.is_none(), "the run did not reach its end; finish it with run --resume");
    note(!artifact.breaks.is_empty(), "the run was interrupted and resumed, so its legs are from different sittings");
    note(
        artifact.harness.git_revision.is_none(),
        "the harness was not built from a git checkout, so its source is unknown",
    );
    note(
        artifact.harness.git_modified == Some(true),
        "the harness was built from a modified checkout; commit, and run again",
    );
    note(
        artifact.legs.iter().any(|leg| leg.status == Status::Error),
        "some legs ended in an error of the harness or the machine",
    );
    note(
        artifact.comparisons.iter().any(|comparison| comparison.finding == Finding::TooFewRounds)
            || artifact.summary.iter().filter_map(|cell| cell.mean_elapsed_s).any(|mean| mean.interval.is_none()),
        "some figures have too few rounds for an interval",
    );
    found.extend(imbalance(artifact));
    found.extend(artifact.clients.iter().flat_map(of_client));

    let nodes = artifact.nodes.iter().filter_map(|node| Some((format!("node {}", node.name), node.host.as_ref()?)));
    let own = artifact.nodes.is_empty().then(|| ("the host".to_owned(), &artifact.host));
    found.extend(nodes.chain(own).flat_map(|(name, host)| of_host(&name, host, !artifact.clients.is_empty())));

    found.extend(
        doubts(artifact)
            .iter()
            .map(|(code, legs)| format!("{code}, in {} of the legs; the first: {}", legs.len(), legs[0].1.message)),
    );
    found
}

fn of_client(client: &Client) -> Vec<String> {
    let (id, digest) = (client.id(), client.source.image.as_ref().and_then(|image| image.digest.as_deref()));
    let registry =
        digest.and_then(|digest| digest.split_once('/')).map(|(first, _)| first.split(':').next().unwrap_or(first));
    let is_private = registry.is_some_and(|host| host == "localhost" || host.parse::<std::net::IpAddr>().is_ok());
    let supply = match (&client.unavailable, client.source.origin) {
        (Some(_), _) => Some(format!("{id} was unavailable")),
        (_, Some(Origin::BuiltIn)) => None,
        _ if digest.is_none() => {
            Some(format!("a reader cannot pull {id} by digest; push an image of it, and give that with --image"))
        }
        _ if client
            .source
            .image
            .as_ref()
            .is_some_and(|image| !image.is_named_by_a_hash() || !image.fits_its_reference()) =>
        {
            Some(format!("{id}'s digest is not one of the image that it names"))
        }
        _ => is_private.then(|| format!("{id} came from a registry that a reader cannot reach")),
    };
    let settings =
        client.deviations.iter().map(|(key, value)| format!("the settings are unequal: {id} ran with {key}={value}"));
    let is_altered = crate::client::Adapter::bundled(&client.name).is_ok_and(|bundled| bundled.files != client.adapter);
    let adapter =
        is_altered.then(|| format!("the settings may be unequal: {id}'s adapter is not the one in this nntp-bench"));
    supply.into_iter().chain(settings).chain(adapter).collect()
}

fn of_host(name: &str, host: &Host, ran_clients: bool) -> Vec<String> {
    let filesystem = host.storage.as_ref().and_then(|storage| storage.filesystem.as_ref());
    let details = [
        ("processor", host.cpu.is_some()),
        ("system", host.os.is_some()),
        ("kernel", host.kernel.is_some()),
        ("filesystem", filesystem.is_some() || !ran_clients),
    ];
    let missing = details
        .into_iter()
        .filter(|(_, is_known)| !is_known)
        .map(|(detail, _)| format!("the {detail} of {name} is unknown"));
    missing.chain(host.on_battery.then(|| format!("{name} ran on its battery"))).collect()
}
