//! Random yEnc lines, encoded once, that every article borrows a window of.

use std::fs::File;
use std::io::{self, Write};
use std::ops::Range;

use rustix::fs::{MemfdFlags, SealFlags, fcntl_add_seals, memfd_create};

use crate::post::MAX_ARTICLE_SIZE;
use crate::store::Store;
use crate::{noise, yenc};

/// Payloads repeat only at about this distance, far past any common compressor's window.
const DECODED_SIZE: u64 = 60 << 20;
const KEY: u64 = u64::from_le_bytes(*b"nntppool");
const BATCH: usize = 128 << 10;

/// Where a line starts, and the CRC of all the decoded bytes before it.
#[derive(Clone, Copy)]
struct Line {
    encoded: u32,
    decoded: u32,
    crc_before: u32,
}

pub struct Pool {
    pub(crate) store: Store,
    lines: Vec<Line>,
}

/// Whole lines of the pool.
pub(crate) struct Window {
    first: Line,
    end: Line,
}

impl Pool {
    pub fn new() -> io::Result<Self> {
        let flags = MemfdFlags::CLOEXEC | MemfdFlags::ALLOW_SEALING;
        let mut encoded = File::from(memfd_create("yenc-pool", flags)?);
        let mut lines = Vec::with_capacity(DECODED_SIZE as usize / 125);
        let (mut input, mut output) = (vec![0; BATCH], Vec::new());
        let mut crc = crc32fast::Hasher::new();
        let (mut decoded_size, mut encoded_size) = (0, 0);

        while decoded_size < DECODED_SIZE as usize {
            Self::read_decoded(decoded_size as u64, &mut input);
            output.clear();
            let mut rest = &input[..];
            while rest.len() > yenc::LINE_LENGTH {
                lines.push(Line {
                    encoded: (encoded_size + output.len()) as u32,
                    decoded: decoded_size as u32,
                    crc_before: crc.clone().finalize(),
                });
                let used = yenc::encode_line(rest, &mut output);
                crc.update(&rest[..used]);
                rest = &rest[used..];
                decoded_size += used;
            }
            encoded.write_all(&output)?;
            encoded_size += output.len();
        }
        // The kernel sends these pages by reference, so they must never change.
        let seals = SealFlags::WRITE | SealFlags::GROW | SealFlags::SHRINK;
        fcntl_add_seals(&encoded, seals)?;
        Ok(Self { store: Store::in_huge_pages(encoded)?, lines })
    }

    pub(crate) fn read_decoded(offset: u64, out: &mut [u8]) {
        noise::fill(KEY, offset, out);
    }

    /// The most whole lines that fit in `size` decoded bytes, near `position` (which wraps around).
    pub(crate) fn window(&self, position: u64, size: u32) -> Window {
        let room = DECODED_SIZE - u64::from(MAX_ARTICLE_SIZE) - 4 * yenc::LINE_LENGTH as u64;
        let start = (position % room) as u32;
        let lines = &self.lines[self.lines.partition_point(|line| line.decoded < start)..];
        let first = lines[0];
        let end = lines[lines.partition_point(|line| line.decoded <= first.decoded + size) - 1];
        Window { first, end }
    }
}

impl Window {
    pub fn encoded(&self) -> Range<u64> {
        self.first.encoded.into()..self.end.encoded.into()
    }

    pub fn decoded(&self) -> Range<u64> {
        self.first.decoded.into()..self.end.decoded.into()
    }

    /// Continues `crc` over the window without reading it. CRCs are linear, so the part of the
    /// running CRC that comes from before the window cancels out.
    pub fn extend_crc(&self, crc: u32) -> crc32fast::Hasher {
        let size = u64::from(self.end.decoded - self.first.decoded);
        if size == 0 {
            return crc32fast::Hasher::new_with_initial(crc);
        }
        let mut combined = crc32fast::Hasher::new_with_initial(crc ^ self.first.crc_before);
        combined.combine(&crc32fast::Hasher::new_with_initial_len(self.end.crc_before, size));
        combined
    }
}
