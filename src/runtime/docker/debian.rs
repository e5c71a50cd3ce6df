//! Makes a client's image from Debian's packages. The essential ones are unpacked into a first
//! image, in which dpkg then installs them all, with no network.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use bollard::models::{ContainerCreateBody, HostConfig};
use futures_util::TryStreamExt;
use tokio::sync::Mutex;

use super::Docker;
use super::apt::{Apt, ESSENTIAL, SUITE};
use super::bundle::Archive;
use super::containers::{readable_log, strings};
use super::images::{Found, ImageKind, spool};
use crate::client::{Adapter, ProgramSpec};
use crate::probe::Hasher;
use crate::progress::Task;

const INSTALL: &str = include_str!("install-packages.sh");

/// Images are made side by side, but there is one apt folder, which is updated once.
static APT: Mutex<Option<Apt>> = Mutex::const_new(None);

pub fn key(adapter: &Adapter, program: &ProgramSpec) -> String {
    let recipe = format!("{SUITE} {:?} {:?} {INSTALL}", program.names.first(), program.debian_packages);
    format!("{}-{}", adapter.name, Hasher::short_key(recipe))
}

impl Docker {
    pub(super) async fn debian_image(&self, adapter: &Adapter, program: &ProgramSpec) -> Result<Found> {
        let key = key(adapter, program);
        if let Some(found) = self.find_image(&ImageKind::Debian.reference(&key)).await? {
            return Ok(found);
        }
        let name = program.names.first().context("the adapter's [program] has no names")?;
        let task = Task::start(format!("Making {}'s image from Debian's packages, once", adapter.spec.title));
        task.step("downloading");
        let (essential, all) = download(&program.debian_packages).await?;

        task.step(format!("installing {} packages", all.len()));
        let files = spool(move |out| write_stage(&essential, &all, out)).await?;
        let stage = self.import((ImageKind::Stage, &key), Path::new("sh"), files).await?.image.reference;
        let host =
            HostConfig { network_mode: Some("none".to_owned()), log_config: readable_log(), ..Default::default() };
        let body = ContainerCreateBody {
            image: Some(stage.clone()),
            cmd: strings(["-ec", INSTALL]),
            host_config: Some(host),
            ..Default::default()
        };
        let installer =
            self.create(&self.name(&format!("install-{}", hex::encode(rand::random::<[u8; 4]>()))), body).await?;
        let install = async {
            self.api.start_container(&installer, None).await?;
            if self.wait(&installer).await? != 0 {
                anyhow::bail!("dpkg failed: {}", String::from_utf8_lossy(&self.log_tail(&installer, 8).await?).trim());
            }
            task.step("storing");
            let files = self.api.export_container(&installer).map_err(io::Error::other);
            self.import((ImageKind::Debian, &key), Path::new(name), files).await
        };
        let found = install.await;
        self.remove_container(&installer).await?;
        self.remove_image(&stage).await;
        found
    }
}

/// The essential packages' files, and those of everything.
async fn download(packages: &[String]) -> Result<(Vec<PathBuf>, Vec<PathBuf>)> {
    let mut apt = APT.lock().await;
    let apt = match &mut *apt {
        Some(apt) => apt,
        none => none.insert(Apt::update().await?),
    };
    let wanted: Vec<&str> = packages.iter().map(String::as_str).chain([ESSENTIAL]).collect();
    Ok((apt.download(&[ESSENTIAL]).await?, apt.download(&wanted).await?))
}

fn write_stage(essential: &[PathBuf], all: &[PathBuf], out: &mut dyn Write) -> Result<()> {
    let mut archive = Archive::new(out, (0, 0));
    for package in essential {
        let unpacked = Command::new("dpkg-deb").arg("--fsys-tarfile").arg(package).output()?;
        ensure!(unpacked.status.success(), "dpkg-deb cannot read {}", package.display());
        archive.add_archive(&unpacked.stdout)?;
    }
    for package in all {
        let folder = Path::new(if essential.contains(package) { "/packages/essential" } else { "/packages/other" });
        archive.add_file(&folder.join(package.file_name().unwrap_or_default()), 0o644, package)?;
    }
    archive.finish().map(drop)
}
