//! The Compose file beside an artifact, which starts the run's exact images by hand.

use std::path::Path;

use anyhow::Result;
use minijinja::value::Serde;
use minijinja::{Environment, Value, context};

use crate::artifact::{Arguments, ClientConfig, Image, write_text};
use crate::client::{Entrant, Offer, Places, Server, Setup};
use crate::runtime::{MOCK_HOST, MOCK_PORT, Supply};

/// The file is published, so its key is no secret. The API is on 127.0.0.1 only.
const API_KEY: &str = "0123456789abcdef0123456789abcdef";

pub fn write<'a>(
    path: &Path,
    clients: impl Iterator<Item = (&'a Entrant, &'a Supply)>,
    helper_image: &str,
    arguments: &Arguments,
) -> Result<()> {
    let client = |(entrant, supply): (&Entrant, &Supply)| {
        // Compose makes the files root's.
        let places = Places::under("/", "0.0.0.0", entrant.adapter.spec.api.port, (0, 0));
        let config = config_by_hand(entrant, supply, &places, API_KEY, arguments.connections[0]).ok()?;
        let files = config.files.iter().map(|(name, text)| (places.config_dir.join(name), text.as_str()));
        let folders = [&places.complete_dir, &places.incomplete_dir].map(|folder| (folder.join(".keep"), "\n"));
        Some(context! {
            name => entrant.id().replace('@', "-").to_lowercase(),
            image => supply.source.image.as_ref().map(Image::exact),
            program => supply.bare.as_ref().map(|program| program.display().to_string()),
            api_port => places.api_port,
            files => Value::from(Serde(files.chain(folders).collect::<Vec<_>>())),
            config => Value::from(Serde(&config)),
        })
    };
    let variables = context! {
        helper_image,
        clients => Value::from_iter(clients.filter_map(client)),
        api_key => API_KEY,
        mock_host => MOCK_HOST,
        mock_port => MOCK_PORT,
        arguments => Value::from(Serde(arguments)),
    };
    let text = render_yaml(include_str!("../compose/pinned.yaml.j2"), variables)?;
    write_text(path, &text)
}

/// What a plain leg would give the client.
pub fn config_by_hand(
    entrant: &Entrant,
    supply: &Supply,
    places: &Places,
    api_key: &str,
    connections: u32,
) -> Result<ClientConfig> {
    let server = Server::new(MOCK_HOST, MOCK_PORT, connections, nntp_mock::PASSWORD);
    let offer = Offer { places, server, backup: None, tls: None, api_key, memory_limit: None, jobs: 10, needs: &[] };
    Setup::new(entrant, offer)?.config(supply.bare.is_some())
}

pub fn render_yaml(template: &str, variables: Value) -> Result<String> {
    let mut environment = Environment::new();
    environment.set_auto_escape_callback(|_| minijinja::AutoEscape::None);
    // JSON is YAML, and Compose would take a lone `$` for a variable.
    environment
        .add_filter("quoted", |value: Value| serde_json::to_string(&value).unwrap_or_default().replace('$', "$$"));
    Ok(environment.render_str(template, variables)? + "\n")
}
