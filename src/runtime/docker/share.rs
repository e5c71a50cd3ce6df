//! Gives the mock a file from the cache: by a bind mount where the engine can see the file, and else
//! by a copy, which lasts as long as the run's lock.

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::Result;
use bollard::models::{HostConfig, Mount, MountType};
use bollard::query_parameters::UploadToContainerOptions;
use tokio_util::io::{ReaderStream, SyncIoBridge};

use super::bundle::Archive;
use super::{Docker, lock, status_of};
use crate::progress::Task;

/// In bytes per second.
const SLOWEST_LINE: u64 = 100_000;
const BOUND: &str = "/bound";
/// A volume of the lock's container.
pub const COPIES: &str = "/copies";

impl Docker {
    /// The file's name must be unique, so that no other file on the engine's machine has its path.
    pub(super) async fn share_file(&mut self, file: &Path) -> Result<PathBuf> {
        let inside = |folder: &str| Path::new(folder).join(file.file_name().unwrap_or_default());
        let mount = Mount {
            typ: Some(MountType::BIND),
            source: Some(file.display().to_string()),
            target: Some(inside(BOUND).display().to_string()),
            read_only: Some(true),
            ..Default::default()
        };
        let trial = HostConfig {
            mounts: Some(vec![mount.clone()]),
            network_mode: Some("none".to_owned()),
            ..Default::default()
        };
        match self.create(&self.name("trial"), self.sidecar_body(trial).await?).await {
            Ok(trial) => {
                self.remove_container(&trial).await?;
                self.shared.mounts.get_or_insert_default().push(mount);
                Ok(inside(BOUND))
            }
            // The engine says so when it has no such file.
            Err(error) if status_of(&error) == Some(400) => {
                self.copy_to_engine(file.to_owned(), inside("/")).await?;
                self.shared.volumes_from = Some(vec![format!("{}:ro", lock::NAME)]);
                Ok(inside(COPIES))
            }
            Err(error) => Err(error.into()),
        }
    }

    async fn copy_to_engine(&self, file: PathBuf, name: PathBuf) -> Result<()> {
        let _task = Task::start("Copying a fixture to the engine".to_owned());
        let time_limit = self.api.timeout() + Duration::from_secs(file.metadata()?.len() / SLOWEST_LINE);
        let (reader, writer) = tokio::io::duplex(1 << 20);
        let mut archive = Archive::new(std::io::BufWriter::with_capacity(1 << 20, SyncIoBridge::new(writer)), (0, 0));
        let writing = tokio::task::spawn_blocking(move || {
            archive.add_file(&name, 0o644, &file).and_then(|()| archive.finish().map(drop))
        });
        let options = UploadToContainerOptions { path: COPIES.to_owned(), ..Default::default() };
        let body = bollard::body_try_stream(ReaderStream::with_capacity(reader, 1 << 20));
        self.api.clone().with_timeout(time_limit).upload_to_container(lock::NAME, Some(options), body).await?;
        writing.await?
    }
}
