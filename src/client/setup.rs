//! An entrant's config files, arguments and environment for one leg.

use std::fs;
use std::path::PathBuf;
use std::rc::Rc;

use anyhow::{Context, Result};
use indexmap::IndexMap;
use minijinja::Value;
use minijinja::value::Serde;
use nntp_mock::tls::{CA_FILE, Certificates};
use serde::Serialize;
use serde_json::Value as Json;

use super::template::Data;
use super::{Adapter, Entrant};
use crate::artifact::ClientConfig;
use crate::scenario::Capability;
use crate::template;

/// Every client gets this cache budget, or a quarter of its memory limit if it has one.
const CACHE_BYTES: u64 = 1 << 30;

/// Within the config folder.
const CA_DIR: &str = "ca";

/// Where a client finds things, as it sees them. The runtime decides.
#[derive(Clone, Debug, Serialize)]
pub struct Places {
    pub config_dir: PathBuf,
    pub download_dir: PathBuf,
    pub complete_dir: PathBuf,
    pub incomplete_dir: PathBuf,
    pub api_host: String,
    pub api_port: u16,
    pub uid: u32,
    pub gid: u32,
}

impl Places {
    pub fn under(root: impl Into<PathBuf>, api_host: &str, api_port: u16, (uid, gid): (u32, u32)) -> Self {
        let root = root.into();
        let download_dir = root.join("downloads");
        Self {
            config_dir: root.join("config"),
            complete_dir: download_dir.join("complete"),
            incomplete_dir: download_dir.join("incomplete"),
            download_dir,
            api_host: api_host.to_owned(),
            api_port,
            uid,
            gid,
        }
    }

    /// Each exists, empty and writable, before the client starts. Parents come first.
    pub fn folders(&self) -> [&PathBuf; 4] {
        [&self.config_dir, &self.download_dir, &self.complete_dir, &self.incomplete_dir]
    }

    /// For places that are on this machine.
    pub fn install(&self, config: &ClientConfig) -> Result<()> {
        for (name, text) in &config.files {
            let path = self.config_dir.join(name);
            fs::create_dir_all(path.parent().unwrap_or(&self.config_dir))?;
            fs::write(&path, text).with_context(|| format!("cannot write {}", path.display()))?;
        }
        Ok(())
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Server {
    host: String,
    port: u16,
    user: &'static str,
    password: String,
    connections: u32,
}

impl Server {
    pub fn new(host: &str, port: u16, connections: u32, password: &str) -> Self {
        Self { host: host.to_owned(), port, user: nntp_mock::USER, password: password.to_owned(), connections }
    }
}

/// What a leg offers its client.
pub struct Offer<'a> {
    pub places: &'a Places,
    pub server: Server,
    pub backup: Option<Server>,
    pub tls: Option<&'a Certificates>,
    pub api_key: &'a str,
    pub memory_limit: Option<u64>,
    pub jobs: usize,
    pub needs: &'a [Capability],
}

pub struct Setup {
    pub(super) adapter: Rc<Adapter>,
    pub(super) variables: Value,
    /// By group and key.
    pub(super) settings: IndexMap<String, IndexMap<String, Json>>,
    pub(super) jobs: usize,
    needs: Vec<Capability>,
    trust_files: Vec<(String, String)>,
}

impl Setup {
    pub fn new(entrant: &Entrant, offer: Offer) -> Result<Self> {
        let cache_bytes = offer.memory_limit.map_or(CACHE_BYTES, |limit| limit / 4);
        let ca_dir = offer.places.config_dir.join(CA_DIR);
        let tls = offer.tls.map(|certificates| {
            let [ca_dir, ca_file] = [&ca_dir, &ca_dir.join(CA_FILE)].map(|path| path.display().to_string());
            minijinja::context! { ca_dir, ca_file, fingerprint => certificates.fingerprint() }
        });
        let variables = minijinja::context! {
            tls => tls,
            backup => Value::from(Serde(&offer.backup)),
            server => Value::from(Serde(&offer.server)),
            api_key => offer.api_key,
            cache_bytes => cache_bytes,
            cache_mib => cache_bytes >> 20,
            jobs => offer.jobs,
            ..Value::from(Serde(offer.places))
        };
        let mut settings: IndexMap<String, IndexMap<String, Json>> = IndexMap::new();
        let groups = entrant.adapter.spec.settings.iter();
        for (name, group) in groups.filter(|(_, group)| group.only_for.is_none_or(|need| offer.needs.contains(&need))) {
            let switched_on = offer.needs.iter().filter_map(|need| group.when.get(need)).flatten();
            let values =
                group.values.iter().chain(switched_on).map(|(key, value)| Ok((key.clone(), value.value(&variables)?)));
            settings.insert(name.clone(), values.collect::<Result<_>>()?);
        }
        for ((group, key), value) in &entrant.overrides {
            if let Some(group) = settings.get_mut(group) {
                group.insert(key.clone(), value.clone());
            }
        }
        let variables = template::with(&variables, "settings", &settings);
        let trust_files = offer.tls.into_iter().flat_map(Certificates::trust_files);
        let trust_files = trust_files.map(|(name, text)| (format!("{CA_DIR}/{name}"), text.to_owned())).collect();
        Ok(Self {
            adapter: entrant.adapter.clone(),
            variables,
            settings,
            jobs: offer.jobs,
            needs: offer.needs.to_vec(),
            trust_files,
        })
    }

    /// `bare` is true for the bare program, and false for an image with its own entrypoint.
    pub fn config(&self, bare: bool) -> Result<ClientConfig> {
        let (spec, variables) = (&self.adapter.spec, &self.variables);
        let start: Option<(&[Data], _)> = match bare {
            true => spec.program.as_ref().map(|program| (&program.args[..], &program.env)),
            false => spec.image.as_ref().map(|image| (&image.args[..], &image.env)),
        };
        let table = if bare { "[program]" } else { "[image]" };
        let (args, env) =
            start.with_context(|| format!("the adapter has no {table} table, which says how to start this"))?;
        let env = env.iter().chain(self.needs.iter().filter_map(|need| spec.env_when.get(need)).flatten());
        let file =
            |name: &String| Ok((name.clone(), template::render(name, &self.adapter.files[name], variables)? + "\n"));
        let home = variables.get_attr("config_dir")?.to_string();
        let basics = [("HOME", home.as_str()), ("LANG", "C.UTF-8"), ("TZ", "UTC")].into_iter().filter(|_| bare);
        let basics = basics.map(|(name, value)| Ok((name.to_owned(), value.to_owned())));
        Ok(ClientConfig {
            files: spec
                .config_files
                .iter()
                .map(file)
                .chain(self.trust_files.iter().cloned().map(Ok))
                .collect::<Result<_>>()?,
            args: args.iter().map(|arg| arg.text(variables)).collect::<Result<_>>()?,
            env: basics
                .chain(env.map(|(name, value)| Ok((name.clone(), value.text(variables)?))))
                .collect::<Result<_>>()?,
            read_back: IndexMap::new(),
        })
    }
}

/// A key for one leg, in the form that the strictest client wants.
pub fn new_api_key() -> String {
    hex::encode(rand::random::<[u8; 16]>())
}
