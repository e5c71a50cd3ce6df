//! A file of encoded lines, which go out by `sendfile` in plain text, and from memory under TLS.

use std::fs::File;
use std::io;
use std::path::Path;

use memmap2::Mmap;

pub struct Store {
    pub file: File,
    pub bytes: Mmap,
}

impl Store {
    pub fn new(file: File) -> io::Result<Self> {
        // SAFETY: the pool is sealed, and a spool is never written again once it is served.
        Ok(Self { bytes: unsafe { Mmap::map(&file) }?, file })
    }

    /// Reads it through once, so that the first client does not wait for a disk that later ones need not.
    pub fn open_warm(path: &Path) -> io::Result<Self> {
        let (spool, nowhere) = (File::open(path)?, File::create("/dev/null")?);
        while rustix::fs::sendfile(&nowhere, &spool, None, 1 << 30)? > 0 {}
        Self::new(spool)
    }
}
