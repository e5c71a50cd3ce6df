//! SHA-256 of files.

use std::fs::File;
use std::io::{self, BufReader, Write};
use std::path::Path;

use rayon::prelude::*;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::{regular_files, tally};

/// Copies of the output beyond this many are not worth the time to hash.
const SPARE_COPIES: usize = 4;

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

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FoundFile {
    pub path: String,
    pub size: u64,
    /// Nothing if no expected file has this size; an error if it could not be read.
    pub sha256: Option<Result<String, String>>,
}

pub fn hash_file(path: &Path) -> io::Result<String> {
    let mut hasher = Hasher::default();
    io::copy(&mut BufReader::with_capacity(64 << 10, File::open(path)?), &mut hasher)?;
    Ok(hasher.finish())
}

/// Lists the files under `folder`, and hashes those that have one of `sizes`.
pub fn hash_output(folder: &Path, sizes: &[u64]) -> Vec<FoundFile> {
    let mut budget = tally(sizes);
    budget.values_mut().for_each(|count| *count *= 1 + SPARE_COPIES);
    let mut files: Vec<_> = regular_files(folder).map(|(path, metadata)| (path, metadata.len(), false)).collect();
    files.sort();
    for (_, size, wanted) in &mut files {
        if let Some(left @ 1..) = budget.get_mut(size) {
            *left -= 1;
            *wanted = true;
        }
    }
    let found = files.into_par_iter().map(|(path, size, wanted)| FoundFile {
        path: path.strip_prefix(folder).unwrap_or(&path).to_string_lossy().into_owned(),
        size,
        sha256: wanted.then(|| hash_file(&path).map_err(|error| error.to_string())),
    });
    found.collect()
}
