//! A small real downloader: NZB in, pipelined BODY, yEnc, CRC, files out. No repair or unpacking.
//! It lets the harness be tried, and tested, where no other client is at hand.

mod api;
mod download;
mod nzb;
mod yenc;

use std::fs;
use std::net::SocketAddr;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use crate::input;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Config {
    listen: SocketAddr,
    api_key: String,
    download: Settings,
}

#[derive(Clone, Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub struct Settings {
    host: String,
    port: u16,
    user: String,
    #[serde(skip_serializing)]
    password: String,
    pub connections: NonZeroUsize,
    #[serde(default = "default_pipelining")]
    pub pipelining: NonZeroUsize,
    incomplete_dir: PathBuf,
    complete_dir: PathBuf,
}

fn default_pipelining() -> NonZeroUsize {
    const { NonZeroUsize::new(2).unwrap() }
}

pub struct Job {
    pub settings: Settings,
    name: String,
    segments: Vec<nzb::Segment>,
    /// Shared by the whole queue.
    remaining_bytes: Arc<AtomicU64>,
}

impl Job {
    pub fn incomplete_folder(&self) -> PathBuf {
        self.settings.incomplete_dir.join(&self.name)
    }

    pub fn complete_folder(&self) -> PathBuf {
        self.settings.complete_dir.join(&self.name)
    }

    pub fn download(&self) -> Result<()> {
        download::download(self)
    }

    pub fn publish(&self) -> Result<()> {
        Ok(fs::rename(self.incomplete_folder(), self.complete_folder())?)
    }

    pub fn run(&mut self) -> Result<()> {
        self.download()?;
        self.publish()
    }
}

/// Serves the API until the process ends, and gives each job to `work`, one at a time.
pub async fn serve(config: &Path, work: impl Fn(&mut Job) -> Result<()> + Send + 'static) -> Result<()> {
    let config = input::parse_toml(&config.to_string_lossy(), &input::read_text(config)?)?;
    api::serve(config, work).await
}
