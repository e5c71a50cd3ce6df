//! SHA-256 of files.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{regular_files, tally};

/// Copies of the output beyond this many are not worth the time to hash.
const SPARE_COPIES: usize = 4;
/// Files that are not hashed only explain a failure, so past this many they are just counted.
const LISTED_OTHERS: usize = 1000;

#[derive(Default)]
pub struct Hasher(Sha256);

impl Hasher {
    /// Names something in a cache after all that it depends on.
    pub fn short_key(recipe: impl AsRef<[u8]>) -> String {
        hex::encode(&Sha256::digest(recipe)[..8])
    }

    pub fn finish(self) -> String {
        hex::encode(self.0.finalize())
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Output {
    pub files: Vec<FoundFile>,
    pub unlisted_files: usize,
}

#[derive(Serialize, Deserialize)]
pub struct FoundFile {
    pub path: String,
    pub size: u64,
    pub content: Content,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub enum Content {
    Sha256(String),
    /// No expected file has its size.
    NotRead,
    /// Even to its owner.
    Forbidden,
    Unreadable(String),
}

pub fn hash_file(path: &Path) -> io::Result<String> {
    let mut hasher = Hasher::default();
    io::copy(&mut BufReader::with_capacity(64 << 10, File::open(path)?), &mut hasher)?;
    Ok(hasher.finish())
}

/// Lists the files under `folder`, and hashes those that have one of `sizes`.
pub fn hash_output(folder: &Path, sizes: &[u64]) -> Output {
    let mut budget = tally(sizes);
    budget.values_mut().for_each(|count| *count *= 1 + SPARE_COPIES);
    let (mut listed, mut others) = (Vec::new(), 0);
    for (path, metadata) in regular_files(folder) {
        let left = budget.get_mut(&metadata.len()).filter(|left| **left > 0);
        let is_wanted = left.map(|left| *left -= 1).is_some();
        others += usize::from(!is_wanted);
        if is_wanted || others <= LISTED_OTHERS {
            listed.push((path, metadata.len(), is_wanted));
        }
    }
    listed.sort();
    let files = listed.into_par_iter().map(|(path, size, is_wanted)| FoundFile {
        path: path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into_owned(),
        size,
        content: match is_wanted.then(|| hash_file(&path)) {
            None => Content::NotRead,
            Some(Ok(sha256)) => Content::Sha256(sha256),
            Some(Err(_)) if path.metadata().is_ok_and(|file| file.permissions().mode() & 0o400 == 0) => {
                Content::Forbidden
            }
            Some(Err(error)) => Content::Unreadable(error.to_string()),
        },
    });
    Output { files: files.collect(), unlisted_files: others.saturating_sub(LISTED_OTHERS) }
}
