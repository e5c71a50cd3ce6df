//! Writing and reading artifact files.

use std::fs::{self, Permissions};
use std::io::{self, BufWriter, ErrorKind, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::{Artifact, FORMAT_VERSION};

/// The file of a run in progress.
pub struct Store {
    path: PathBuf,
}

impl Store {
    /// Writes the first version, under a name that no other file has.
    pub fn create(folder: &Path, artifact: &Artifact) -> Result<Self> {
        let stamp = artifact.started_at.strftime("%Y%m%d_%H%M%S").to_string();
        let create = || -> io::Result<PathBuf> {
            fs::create_dir_all(folder)?;
            let mut path = folder.join(format!("comparison_{stamp}.json"));
            let mut draft = draft_beside(&path, |out| write_json(out, artifact))?;
            for attempt in 2.. {
                match draft.persist_noclobber(&path) {
                    Ok(_) => break,
                    Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => draft = taken.file,
                    Err(other) => return Err(other.error),
                }
                path = folder.join(format!("comparison_{stamp}_{attempt}.json"));
            }
            Ok(path)
        };
        let path = create()
            .with_context(|| format!("cannot write to {}; choose another folder for the results", folder.display()))?;
        Ok(Self { path })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn save(&self, artifact: &Artifact) -> Result<()> {
        write_atomically(&self.path, |out| write_json(out, artifact))
    }
}

fn write_json(out: &mut dyn Write, artifact: &Artifact) -> io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, artifact)?;
    writeln!(out)
}

/// A reader sees the old content or the new, never a part, even after a crash.
pub fn write_atomically(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    draft_beside(path, write)
        .and_then(|draft| Ok(draft.persist(path)?))
        .with_context(|| format!("cannot write {}", path.display()))?;
    Ok(())
}

fn draft_beside(path: &Path, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> io::Result<NamedTempFile> {
    let draft = tempfile::Builder::new()
        .permissions(Permissions::from_mode(0o666))
        .tempfile_in(path.parent().unwrap_or(Path::new(".")))?;
    let mut out = BufWriter::with_capacity(1 << 16, draft.as_file());
    write(&mut out)?;
    out.into_inner()?.sync_data()?;
    Ok(draft)
}

pub fn read(path: &Path) -> Result<Artifact> {
    #[derive(Deserialize)]
    struct Header {
        format_version: u32,
    }
    let name = path.display();
    let bytes = fs::read(path).with_context(|| format!("cannot read {name}"))?;
    let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
    let not_ours = || format!("{name} is not an nntp-bench artifact; give the run's .json file");
    let Header { format_version } = serde_json::from_str(&text).with_context(not_ours)?;
    ensure!(
        format_version == FORMAT_VERSION,
        "{name} has format_version {format_version} and this nntp-bench reads {FORMAT_VERSION}; upgrade nntp-bench"
    );
    serde_json::from_str(&text).with_context(not_ours)
}
