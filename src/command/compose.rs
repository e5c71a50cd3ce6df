//! `clients compose`: the mock and one client as a Compose project, set up as in a leg but left
//! running, for trying an API by hand.

use std::fs::{self, File};
use std::io::BufWriter;
use std::num::NonZeroU64;
use std::path::Path;

use anyhow::{Context, Result};
use minijinja::value::Serde;
use minijinja::{Value, context};
use nntp_mock::{Pool, render_nzb};
use rustix::process::{getegid, geteuid};
use tokio_util::sync::CancellationToken;

use super::{print, request};
use crate::cli::OneClient;
use crate::client::{Entrant, Places, new_api_key};
use crate::input::wrong_call;
use crate::pinned::{config_by_hand, render_yaml};
use crate::runtime::{Docker, MOCK_HOST, MOCK_PORT, Needs, Runtime, Supply, client_user};
use crate::scenario::Scale;

const SCENARIO: &str = "raw";
const CONNECTIONS: u32 = 8;

pub async fn compose(client: OneClient, folder: &Path, size: NonZeroU64, cancel: &CancellationToken) -> Result<bool> {
    let entrant = Entrant::enter(&[client.name], &client.choices).map_err(wrong_call)?.remove(0);
    if folder.exists() {
        return Err(wrong_call(format!("{} exists already; remove it, or choose another --dir", folder.display())));
    }
    let mut docker = Docker::connect().await?.map_err(|absent| anyhow::anyhow!("{absent}; the fixture needs one"))?;
    let write = async {
        docker.claim(Needs::default()).await?;
        let Some(supply) = cancel.run_until_cancelled(docker.provide(&entrant)).await else {
            return Ok(());
        };
        write_project(&entrant, &supply?, docker.own_image().await?, folder, size.get())
    };
    let written = write.await;
    docker.release().await?;
    written.map(|()| true)
}

fn write_project(entrant: &Entrant, supply: &Supply, helper_image: &str, folder: &Path, size_bytes: u64) -> Result<()> {
    let (api, api_key) = (&entrant.adapter.spec.api, new_api_key());
    // The client writes into the project's folder, as the user who can then delete it.
    let places = Places::under("/", "0.0.0.0", api.port, (geteuid().as_raw(), getegid().as_raw()));
    let config = config_by_hand(entrant, supply, &places, &api_key, CONNECTIONS)?;

    let here = Places::under(folder, "", 0, (0, 0));
    here.folders()
        .into_iter()
        .try_for_each(fs::create_dir_all)
        .with_context(|| format!("cannot make {}", folder.display()))?;
    here.install(&config)?;
    let nzb = folder.join("job.nzb");
    let blueprint = request::blueprints(&[SCENARIO.to_owned()], Scale { size_bytes, jobs: 1, seed: 1 })?.remove(0);
    render_nzb(&Pool::new()?, &blueprint.payload[0], BufWriter::new(File::create(&nzb)?))?;

    let host_port = if api.host_port == 0 { api.port } else { api.host_port };
    let variables = context! {
        helper_image, host_port, size_bytes,
        scenario => SCENARIO,
        mock_host => MOCK_HOST,
        mock_port => MOCK_PORT,
        api_port => api.port,
        image => supply.source.image.as_ref().map(|image| image.reference.clone()),
        program => supply.bare.as_ref().map(|program| program.display().to_string()),
        user => client_user(supply, &places),
        config => Value::from(Serde(&config)),
    };
    let project = folder.join("compose.yaml");
    fs::write(&project, render_yaml(include_str!("../../compose/fixture.yaml.j2"), variables)?)?;
    print(format!(
        "Start it:  docker compose -f {0} up -d\nAPI:       http://127.0.0.1:{host_port}, key {api_key}\n\
         NZB:       {1}\nStop it:   docker compose -f {0} down",
        project.display(),
        nzb.display()
    ));
    Ok(())
}
