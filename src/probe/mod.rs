//! Looks at a client's output. It runs beside the data, in a sidecar, and follows no link.

mod fence;
mod hash;
mod pace;
pub mod reader;
mod storage;

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use walkdir::os::unix::MetadataExt;
use walkdir::{Metadata, WalkDir};

pub use fence::fence;
pub use hash::{Content, FoundFile, Hasher, Output, hash_file, hash_output};
pub use pace::{Pace, usual_rest};
pub use storage::{describe_storage, disk_rates, remove_folder, sync};

/// Files that vanish or cannot be read during the walk are left out.
fn regular_files(folder: &Path) -> impl Iterator<Item = (PathBuf, Metadata)> {
    let entries = WalkDir::new(folder).follow_root_links(false).same_file_system(true).into_iter().flatten();
    entries.filter(|entry| entry.file_type().is_file()).filter_map(|entry| {
        let metadata = entry.metadata().ok()?;
        Some((entry.into_path(), metadata))
    })
}

/// How many files of each size.
fn tally(sizes: &[u64]) -> HashMap<u64, usize> {
    let mut counts = HashMap::new();
    sizes.iter().for_each(|&size| *counts.entry(size).or_default() += 1);
    counts
}

/// Bytes allocated on disk, so a sparse file counts for what it holds.
pub fn footprint(folder: &Path) -> u64 {
    regular_files(folder).map(|(_, metadata)| metadata.blocks() * 512).sum()
}

/// How many of `sizes` have no file of their own.
pub fn missing_sizes(folder: &Path, sizes: &[u64]) -> usize {
    let mut wanted = tally(sizes);
    for (_, metadata) in regular_files(folder) {
        wanted.entry(metadata.len()).and_modify(|count| *count = count.saturating_sub(1));
    }
    wanted.values().sum()
}

/// How long ago a file of one of `sizes` was last written to.
pub fn since_last_write(folder: &Path, sizes: &[u64]) -> Option<Duration> {
    let wanted = tally(sizes);
    let files = regular_files(folder).filter(|(_, metadata)| wanted.contains_key(&metadata.len()));
    let now = std::time::SystemTime::now();
    let written = files.filter_map(|(_, metadata)| metadata.modified().ok());
    written.filter(|&time| time <= now).max()?.elapsed().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;
    use std::os::unix::fs::symlink;

    #[test]
    fn each_size_needs_a_regular_file_of_its_own() {
        let (output, outside) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
        fs::create_dir_all(output.path().join("a/b")).unwrap();
        fs::write(output.path().join("a/b/one"), "123").unwrap();
        fs::write(outside.path().join("two"), "456").unwrap();
        symlink(outside.path().join("two"), output.path().join("file-link")).unwrap();
        symlink(outside.path(), output.path().join("folder-link")).unwrap();
        rustix::fs::mkfifoat(rustix::fs::CWD, output.path().join("pipe"), 0o600.into()).unwrap();

        assert_eq!(missing_sizes(output.path(), &[3]), 0);
        assert_eq!(missing_sizes(output.path(), &[3, 3, 4]), 2);
        assert_eq!(missing_sizes(&output.path().join("folder-link"), &[3]), 1);
        let found = hash_output(output.path(), &[3, 3, 0]).files;
        assert_eq!(found.len(), 1);
        assert_eq!(found[0].path, "a/b/one");
        let known = "a665a45920422f9d417e4867efdc4fb8a04a1f3fff1fa07e998e86f7f7a27ae3";
        assert_eq!(found[0].content, Content::Sha256(known.to_owned()));
    }

    #[test]
    fn a_flood_of_files_is_counted_and_hides_nothing() {
        let output = tempfile::tempdir().unwrap();
        (0..3000).for_each(|number| fs::write(output.path().join(number.to_string()), "").unwrap());
        fs::write(output.path().join("wanted"), "123").unwrap();
        let Output { files, unlisted_files } = hash_output(output.path(), &[3]);
        assert_eq!((files.len(), unlisted_files), (1001, 2000));
        assert!(matches!(files[1000].content, Content::Sha256(_)));
    }
}
