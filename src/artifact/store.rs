//! Writing and reading artifact files.

use std::fs::{self, File, Permissions};
use std::io::{self, BufReader, BufWriter, ErrorKind, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use encoding_rs_io::DecodeReaderBytesBuilder;
use serde::Deserialize;
use tempfile::NamedTempFile;

use super::{Artifact, FORMAT_VERSION, FinishedLeg};

/// Up to this size, an artifact is simply written again after each leg.
const SMALL: u64 = 2 << 20;
const MAX_SIZE: u64 = 2 << 30;
/// One more leg still fits.
const FULL: u64 = MAX_SIZE - (256 << 20);
/// At most. The journal has no indentation, and the artifact has.
const JOURNAL_GROWTH: u64 = 3;

/// The file of a run in progress.
pub struct Store {
    path: PathBuf,
}

fn journal_of(path: &Path) -> PathBuf {
    path.with_extension("journal")
}

fn size(path: &Path) -> u64 {
    fs::metadata(path).map_or(0, |file| file.len())
}

impl Store {
    /// Writes the first version, under a name that no other file has.
    pub fn create(folder: &Path, artifact: &Artifact) -> Result<Self> {
        let stem = artifact.stem();
        let create = || -> io::Result<PathBuf> {
            fs::create_dir_all(folder)?;
            let mut path = folder.join(format!("{stem}.json"));
            let mut draft = draft_beside(&path, |out| write_json(out, artifact))?;
            for attempt in 2.. {
                match draft.persist_noclobber(&path) {
                    Ok(_) => break,
                    Err(taken) if taken.error.kind() == ErrorKind::AlreadyExists => draft = taken.file,
                    Err(other) => return Err(other.error),
                }
                path = folder.join(format!("{stem}_{attempt}.json"));
            }
            Ok(path)
        };
        let path = create()
            .with_context(|| format!("cannot write to {}; choose another folder for the results", folder.display()))?;
        Ok(Self { path })
    }

    pub fn existing(path: PathBuf) -> Self {
        Self { path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Rewriting a large artifact after every leg would make a long run slow, so a leg waits in a
    /// journal until that has grown to a quarter of it. Returns whether the leg was put there.
    pub fn put_aside(&self, leg: &FinishedLeg) -> bool {
        let journal = journal_of(&self.path);
        let append = || {
            let mut file = File::options().append(true).create(true).open(&journal)?;
            file.write_all(&[serde_json::to_vec(leg)?, b"\n".into()].concat()).and_then(|()| file.sync_data())
        };
        let (stored, waiting) = (size(&self.path), size(&journal));
        stored > SMALL.max(4 * waiting) && stored + JOURNAL_GROWTH * waiting < FULL && append().is_ok()
    }

    /// A run must not make a file that cannot be read again.
    pub fn is_full(&self) -> bool {
        size(&self.path) > FULL
    }

    pub fn save(&self, artifact: &Artifact) -> Result<()> {
        write_atomically(&self.path, |out| write_json(out, artifact))?;
        Ok(fs::remove_file(journal_of(&self.path)).or_else(unless_absent)?)
    }
}

fn unless_absent<T: Default>(error: io::Error) -> io::Result<T> {
    if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) }
}

/// The legs of a killed run that its artifact lacks. A line that was cut short is not one.
pub fn read_journal(artifact: &Path) -> Result<Vec<FinishedLeg>> {
    let path = journal_of(artifact);
    let text = fs::read(&path).or_else(unless_absent).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(text.split(|&byte| byte == b'\n').map_while(|line| serde_json::from_slice(line).ok()).collect())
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

pub fn write_text(path: &Path, text: &str) -> Result<()> {
    write_atomically(path, |out| out.write_all(text.as_bytes()))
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
    let unreadable = || format!("cannot read {name}");
    ensure!(fs::metadata(path).with_context(unreadable)?.len() <= MAX_SIZE, "{name} is larger than the limit of 2 GiB");
    let text = || {
        File::open(path).map(|file| {
            BufReader::with_capacity(
                1 << 16,
                DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(file.take(MAX_SIZE)),
            )
        })
    };
    let not_ours = || format!("{name} is not an nntp-bench artifact; give the run's .json file");
    let artifact = serde_json::from_reader::<_, Artifact>(text().with_context(unreadable)?);
    let format_version = match &artifact {
        Ok(artifact) => artifact.format_version,
        Err(_) => serde_json::from_reader::<_, Header>(text()?).with_context(not_ours)?.format_version,
    };
    ensure!(
        format_version == FORMAT_VERSION,
        "{name} has format_version {format_version} and this nntp-bench reads {FORMAT_VERSION}; upgrade nntp-bench"
    );
    artifact.with_context(not_ours)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::artifact::Leg;

    #[test]
    fn a_run_stops_before_its_artifact_is_too_large_to_read() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::existing(folder.path().join("run.json"));
        let leg = FinishedLeg { index: 0, leg: Leg::unstarted("raw"), version: None, config: None };
        let grow = |path: &Path, size| File::create(path).unwrap().set_len(size).unwrap();
        grow(store.path(), MAX_SIZE * 3 / 4);
        assert!(store.put_aside(&leg) && !store.is_full());
        grow(&journal_of(store.path()), MAX_SIZE / 8);
        assert!(!store.put_aside(&leg));
        grow(store.path(), MAX_SIZE - 1);
        assert!(store.is_full());
    }
}
