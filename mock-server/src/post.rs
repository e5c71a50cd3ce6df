//! What is on the server: posts, and their files.

use std::collections::BTreeSet;
use std::fmt;
use std::ops::Range;

use anyhow::{Result, ensure};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::message_id::MessageId;
use crate::spool::Spooled;

/// 750 KiB, a size that real posts commonly have.
pub const DEFAULT_ARTICLE_SIZE: u32 = 768_000;
/// Some clients refuse segments of 8 MiB or more.
pub(crate) const MAX_ARTICLE_SIZE: u32 = 4 << 20;
/// Enough for 2.8 TiB at the default size; the NZB of such a file takes 400 MB.
const MAX_PARTS: u64 = 4_000_000;

pub(crate) const GROUP: &str = "alt.binaries.nntp-bench";
pub(crate) const POSTER: &str = "nntp-bench <poster@nntp-bench.invalid>";
/// Fixed, so that NZBs and headers are the same bytes every time.
pub(crate) const POSTED_AT_UNIX: u64 = 1_767_225_600;
pub(crate) const POSTED_AT: &str = "Thu, 01 Jan 2026 00:00:00 +0000";

/// The files of one NZB.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Post {
    pub name: String,
    pub files: Vec<PostedFile>,
    /// Of the archive that the files are.
    pub password: Option<String>,
}

impl Post {
    /// A post of one random file, `NAME.bin`.
    pub fn single(seed: u64, name: &str, size: u64, article_size: u32) -> Result<Self> {
        let file = PostedFile::new(seed, &format!("{name}.bin"), size, article_size)?;
        Ok(Self { name: name.to_owned(), files: vec![file], password: None })
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct PostedFile {
    name: String,
    size: u64,
    article_size: u32,
    /// A hash of the seed and the fields above. It is part of each message id, so one id always
    /// stands for the same bytes.
    key: u64,
    /// Parts that the NZB lists and the server does not have.
    missing: BTreeSet<u32>,
    /// With none, its bytes come from the pool.
    spooled: Option<Spooled>,
    /// A client can finish without it, as with recovery data.
    pub optional: bool,
}

impl PostedFile {
    pub fn new(seed: u64, name: &str, size: u64, article_size: u32) -> Result<Self> {
        ensure!(
            !name.is_empty() && !name.contains(|c: char| c.is_control() || c == '"'),
            "{name:?} cannot be posted: choose a file name without quotes or control characters"
        );
        ensure!(size > 0, "{name} is empty: give it a size of 1 byte or more");
        ensure!(
            (1..=MAX_ARTICLE_SIZE).contains(&article_size),
            "the article size must be between 1 byte and 4 MiB, not {article_size} bytes"
        );
        ensure!(
            size.div_ceil(article_size.into()) <= MAX_PARTS,
            "{name} would take more than {MAX_PARTS} articles: choose a smaller size"
        );
        let digest = Sha256::digest(format!("{seed} {size} {article_size} {name}"));
        let key = digest[..8].iter().fold(0, |key, &byte| key << 8 | u64::from(byte));
        Ok(Self {
            name: name.to_owned(),
            size,
            article_size,
            key,
            missing: BTreeSet::new(),
            spooled: None,
            optional: false,
        })
    }

    /// Its seed must then stand for the spooled bytes, which its message ids are to name.
    pub fn serve_from(&mut self, spooled: Spooled) {
        assert_eq!(spooled.parts.len(), self.parts() as usize);
        self.spooled = Some(spooled);
    }

    pub(crate) fn spooled(&self) -> Option<&Spooled> {
        self.spooled.as_ref()
    }

    /// Makes the server answer 430 for these parts.
    pub fn lose(&mut self, parts: impl IntoIterator<Item = u32>) {
        self.missing.extend(parts);
    }

    pub fn missing(&self) -> &BTreeSet<u32> {
        &self.missing
    }

    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn size(&self) -> u64 {
        self.size
    }

    /// The number of articles. They are numbered from 1.
    pub fn parts(&self) -> u32 {
        self.size.div_ceil(self.article_size.into()) as u32
    }

    /// Without its angle brackets.
    pub fn message_id(&self, part: u32) -> impl fmt::Display + use<> {
        MessageId { key: self.key, part }
    }

    pub fn key(&self) -> u64 {
        self.key
    }

    pub(crate) fn bytes_of(&self, part: u32) -> Range<u64> {
        let start = u64::from(part - 1) * u64::from(self.article_size);
        start..self.size.min(start + u64::from(self.article_size))
    }

    pub(crate) fn subject(&self, part: u32) -> String {
        format!("\"{}\" yEnc ({part}/{}) {}", self.name, self.parts(), self.size)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn files_that_cannot_be_posted_are_refused() {
        for (name, size, article_size, cause) in [
            ("a\r\nb", 1, 1, "control characters"),
            ("a", 0, 1, "empty"),
            ("a", 1, 0, "article size"),
            ("a", 1, 5 << 20, "article size"),
            ("a", u64::MAX, 768_000, "smaller size"),
        ] {
            let error = PostedFile::new(1, name, size, article_size).unwrap_err();
            assert!(error.to_string().contains(cause), "{error}");
        }
    }
}
