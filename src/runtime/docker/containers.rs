//! The steps that every container of ours goes through.

use std::collections::HashMap;
use std::io;
use std::net::IpAddr;
use std::time::Duration;

use anyhow::{Context, Result};
use bollard::container::LogOutput;
use bollard::errors::Error;
use bollard::models::{ContainerCreateBody, HostConfig, HostConfigLogConfig};
use bollard::query_parameters::{AttachContainerOptions, CreateContainerOptions, LogsOptions, RemoveContainerOptions};
use futures_util::{StreamExt, TryStreamExt};
use tokio_util::io::StreamReader;

use super::{Docker, if_found, status_of};
use crate::sidecar::Pipes;

pub fn strings<const N: usize>(texts: [&str; N]) -> Option<Vec<String>> {
    Some(texts.map(str::to_owned).into())
}

/// The engine's default log driver may be one that cannot be read back.
pub fn readable_log() -> Option<HostConfigLogConfig> {
    let rotation = [("max-size", "16m"), ("max-file", "2")].map(|(key, value)| (key.to_owned(), value.to_owned()));
    Some(HostConfigLogConfig { typ: Some("json-file".to_owned()), config: Some(HashMap::from(rotation)) })
}

impl Docker {
    /// Returns the container's id.
    pub(super) async fn create(&self, name: &str, mut body: ContainerCreateBody) -> Result<String, Error> {
        body.labels.get_or_insert_default().extend(self.labels());
        body.host_config.get_or_insert_default().security_opt = strings(["no-new-privileges"]);
        let options = CreateContainerOptions { name: Some(name.to_owned()), ..Default::default() };
        Ok(self.api.create_container(Some(options), body).await?.id)
    }

    /// A sidecar ends when its standard input closes, so none outlives the controller.
    pub(super) async fn sidecar_body(&self, host: HostConfig) -> Result<ContainerCreateBody> {
        let no_log = HostConfigLogConfig { typ: Some("none".to_owned()), config: None };
        Ok(ContainerCreateBody {
            image: Some(self.own_image().await?.to_owned()),
            cmd: strings(["sidecar"]),
            open_stdin: Some(true),
            stdin_once: Some(true),
            attach_stdin: Some(true),
            attach_stdout: Some(true),
            host_config: Some(HostConfig {
                readonly_rootfs: Some(true),
                cap_drop: strings(["ALL"]),
                log_config: Some(no_log),
                ..host
            }),
            ..Default::default()
        })
    }

    pub(super) async fn start_attached(&self, container: &str) -> Result<Pipes> {
        let options = AttachContainerOptions { stream: true, stdin: true, stdout: true, ..Default::default() };
        let attached = self.api.attach_container(container, Some(options)).await?;
        self.api.start_container(container, None).await?;
        let output = attached.output.map_ok(LogOutput::into_bytes).map_err(io::Error::other);
        Ok(Pipes { output: Box::pin(StreamReader::new(output)), input: attached.input })
    }

    /// Nothing once it has stopped.
    pub(super) async fn address_of(&self, container: &str) -> Result<Option<IpAddr>> {
        let settings = self.api.inspect_container(container, None).await?.network_settings;
        let mut endpoints = settings.and_then(|settings| settings.networks).into_iter().flat_map(HashMap::into_values);
        Ok(endpoints.find_map(|endpoint| endpoint.ip_address?.parse().ok()))
    }

    /// Returns its exit code.
    pub(super) async fn wait(&self, container: &str) -> Result<i64> {
        loop {
            match self.api.wait_container(container, None).next().await.context("the engine stopped waiting")? {
                Ok(ended) => return Ok(ended.status_code),
                Err(Error::DockerContainerWaitError { code, .. }) => return Ok(code),
                Err(Error::RequestTimeoutError) => {}
                Err(error) => return Err(error.into()),
            }
        }
    }

    pub(super) async fn log_tail(&self, container: &str, lines: usize) -> Result<Vec<u8>> {
        let options = LogsOptions { stdout: true, stderr: true, tail: lines.to_string(), ..Default::default() };
        Ok(self.api.logs(container, Some(options)).map_ok(|chunk| chunk.into_bytes().to_vec()).try_concat().await?)
    }

    /// With its anonymous volumes. Returns once it is gone, even if the engine had begun on it.
    pub(super) async fn remove_container(&self, container: &str) -> Result<()> {
        let options = RemoveContainerOptions { force: true, v: true, link: false };
        for _ in 0..600 {
            match self.api.remove_container(container, Some(options.clone())).await {
                Err(error) if status_of(&error) == Some(409) => tokio::time::sleep(Duration::from_millis(50)).await,
                outcome => return if_found(outcome).map(drop),
            }
        }
        anyhow::bail!("the engine does not let go of container {container}")
    }
}
