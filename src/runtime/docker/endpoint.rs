//! Finds an engine as the Docker command does, and connects to it.

use std::env;
use std::io::ErrorKind;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, bail};
use bollard::context::{current_context_name, host_for_context};
use bollard::errors::Error;
use bollard::models::SystemInfo;
use sha2::{Digest, Sha256};

const USUAL_HOST: &str = "unix:///var/run/docker.sock";
const ANSWER_LIMIT: Duration = Duration::from_secs(20);
/// Importing an image, or deleting a large volume, can take this long on a slow disk.
const REQUEST_LIMIT: Duration = Duration::from_secs(900);

pub struct Endpoint {
    host: String,
    /// A context's own certificates.
    tls: Option<PathBuf>,
}

impl Endpoint {
    /// `DOCKER_HOST`, or else the current context.
    pub fn usual() -> Result<Self> {
        let host = env::var("DOCKER_HOST").ok().filter(|host| !host.is_empty());
        Self::named(&host.or_else(current_context_name).unwrap_or_default())
    }

    /// A URL, or the name of a context.
    pub fn named(name: &str) -> Result<Self> {
        if name.contains("://") {
            return Ok(Self { host: name.to_owned(), tls: None });
        }
        let config =
            env::var_os("DOCKER_CONFIG").map(PathBuf::from).or_else(|| Some(dirs::home_dir()?.join(".docker")));
        let tls =
            config.map(|config| config.join("contexts/tls").join(hex::encode(Sha256::digest(name))).join("docker"));
        Ok(Self { host: host_for_context(name, USUAL_HOST)?, tls: tls.filter(|folder| folder.is_dir()) })
    }

    pub fn is_remote(&self) -> bool {
        !self.host.starts_with("unix://")
    }

    /// The inner error says that there is no engine; the outer, that there is one we cannot use.
    pub async fn connect(&self) -> Result<Result<(bollard::Docker, SystemInfo), String>> {
        let connect = async {
            let api = match &self.tls {
                Some(folder) => {
                    let [key, certificate, ca] = ["key.pem", "cert.pem", "ca.pem"].map(|name| folder.join(name));
                    bollard::Docker::connect_with_ssl(
                        &self.host,
                        &key,
                        &certificate,
                        &ca,
                        0,
                        bollard::API_DEFAULT_VERSION,
                    )?
                }
                None => bollard::Docker::connect_with_host(&self.host)?,
            };
            let api = api.with_timeout(ANSWER_LIMIT).negotiate_version().await?;
            Ok::<_, Error>((api.info().await?, api.with_timeout(REQUEST_LIMIT)))
        };
        let error = match connect.await {
            Ok((info, api)) => return Ok(Ok((api, info))),
            Err(error @ Error::SocketNotFoundError(_)) => {
                return Ok(Err(format!("no Docker engine answers ({error})")));
            }
            Err(error) => anyhow::Error::from(error),
        };
        let kind = error.chain().find_map(|cause| cause.downcast_ref::<std::io::Error>()).map(std::io::Error::kind);
        // Whoever names another machine does not want this one to be measured in its place.
        match kind.filter(|_| !self.is_remote()) {
            Some(ErrorKind::NotFound | ErrorKind::ConnectionRefused) => {
                Ok(Err(format!("no Docker engine answers ({})", error.root_cause())))
            }
            Some(ErrorKind::PermissionDenied) => bail!(
                "the Docker engine refuses this user; join its group (sudo usermod -aG docker $USER, \
                 then log in again), or use --runtime native"
            ),
            _ => bail!(
                "cannot use the Docker engine at {} ({}); see whether `docker info` can, or use --runtime native",
                self.host,
                error.root_cause()
            ),
        }
    }
}
