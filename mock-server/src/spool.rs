//! Real files, such as archives, as articles. They are encoded once into a spool file, and sent
//! from there as the pool's lines are.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use serde::{Deserialize, Serialize};

use crate::post::PostedFile;
use crate::yenc::encode_lines;

/// Where the articles of one file are.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Spooled {
    /// The spool's file name, by which a mock finds it among [`Spec::spools`](crate::Spec::spools).
    pub spool: String,
    pub parts: Vec<SpooledPart>,
}

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct SpooledPart {
    pub(crate) start: u64,
    pub(crate) end: u64,
    pub(crate) crc: u32,
}

/// Takes articles from any number of threads, in any order.
pub struct SpoolWriter {
    file: File,
    size: AtomicU64,
}

/// One for each thread that writes.
#[derive(Default)]
pub struct Buffers {
    decoded: Vec<u8>,
    encoded: Vec<u8>,
}

impl SpoolWriter {
    pub fn new(file: File) -> Self {
        Self { file, size: AtomicU64::new(0) }
    }

    /// Encodes one article of `posted`, whose bytes are those of `content`.
    pub fn add(
        &self,
        posted: &PostedFile,
        part: u32,
        content: &File,
        buffers: &mut Buffers,
    ) -> io::Result<SpooledPart> {
        let (Buffers { decoded, encoded }, bytes) = (buffers, posted.bytes_of(part));
        decoded.resize((bytes.end - bytes.start) as usize, 0);
        content.read_exact_at(decoded, bytes.start)?;
        encoded.clear();
        encode_lines(decoded, encoded);
        let start = self.size.fetch_add(encoded.len() as u64, Ordering::Relaxed);
        self.file.write_all_at(encoded, start)?;
        Ok(SpooledPart { start, end: start + encoded.len() as u64, crc: crc32fast::hash(decoded) })
    }

    pub fn sync(&self) -> io::Result<()> {
        self.file.sync_data()
    }
}
