//! Makes a root filesystem of local programs and the shared libraries that they need.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, ensure};
use elf::ElfStream;
use elf::abi::{ELFOSABI_GNU, ELFOSABI_NONE, PT_INTERP};
use elf::endian::AnyEndian;
use rayon::prelude::*;
use tar::{EntryType, Header};

use crate::probe::{Hasher, hash_file};
use crate::runtime::OWN_PROGRAM;

pub const PROGRAM_DIR: &str = "/usr/local/bin";
pub const LIBRARY_DIR: &str = "/usr/local/lib";
/// Before 2.34, glibc loads these by itself to look up a host name.
const RESOLVER_LIBRARIES: [&str; 3] = ["libnss_files.so.2", "libnss_dns.so.2", "libresolv.so.2"];

/// From each path in the image to the host's file.
#[derive(Default)]
pub struct Bundle(BTreeMap<PathBuf, PathBuf>);

impl Bundle {
    /// Refuses anything but an executable for this system. Returns its path in the image.
    pub fn add_executable(&mut self, name: &str, file: &Path) -> Result<PathBuf> {
        let inside = Path::new(PROGRAM_DIR).join(name);
        self.add_elf(&inside, file)?;
        Ok(inside)
    }

    /// A helper may also be a shell script.
    pub fn add_helper(&mut self, name: &str, file: &Path) -> Result<()> {
        let mut first_line = Vec::new();
        BufReader::new(File::open(file)?).take(256).read_until(b'\n', &mut first_line)?;
        let first_line = String::from_utf8_lossy(&first_line);
        let Some(shell) = first_line.strip_prefix("#!").and_then(|line| line.split_whitespace().next()) else {
            return self.add_executable(name, file).map(drop);
        };
        self.0.insert(Path::new(PROGRAM_DIR).join(name), file.to_owned());
        self.add_elf(Path::new(shell), Path::new(shell))
    }

    fn add_elf(&mut self, inside: &Path, file: &Path) -> Result<()> {
        self.0.insert(inside.to_owned(), file.to_owned());
        let Some(loader) = loader_of(file)? else { return Ok(()) };
        // The loader is another process, to which /proc/self would mean itself.
        let seen_from_outside =
            file.to_string_lossy().replace("/proc/self/", &format!("/proc/{}/", std::process::id()));
        let listing = Command::new(&loader).arg("--list").arg(seen_from_outside).output();
        let listing =
            listing.with_context(|| format!("it needs the loader {}, which is not here", loader.display()))?;
        ensure!(listing.status.success(), "{}", String::from_utf8_lossy(&listing.stderr).trim());

        for line in String::from_utf8_lossy(&listing.stdout).lines() {
            let Some((name, found)) = line.trim().split_once(" => ") else { continue };
            let library =
                Path::new(found.rsplit_once(" (").with_context(|| format!("its library {name} is not here"))?.0);
            self.0.insert(Path::new(LIBRARY_DIR).join(name), library.to_owned());
            if name == "libc.so.6" {
                let beside =
                    RESOLVER_LIBRARIES.map(|name| (Path::new(LIBRARY_DIR).join(name), library.with_file_name(name)));
                self.0.extend(beside.into_iter().filter(|(_, library)| library.exists()));
            }
        }
        self.0.insert(loader.clone(), loader);
        Ok(())
    }

    /// Changes whenever any file in it does.
    pub fn key(&self) -> Result<String> {
        let line = |(inside, file): (&PathBuf, &PathBuf)| Ok(format!("{} {}\n", hash_file(file)?, inside.display()));
        Ok(Hasher::short_key(self.0.par_iter().map(line).collect::<Result<String>>()?))
    }

    pub fn write(&self, out: impl Write) -> Result<()> {
        let mut archive = Archive::new(out, (0, 0));
        archive.add_folder(Path::new("/tmp"), 0o1777)?;
        for (inside, file) in &self.0 {
            archive.add_file(inside, 0o755, file)?;
        }
        archive.finish().map(drop)
    }
}

/// Nothing for a static executable.
fn loader_of(path: &Path) -> Result<Option<PathBuf>> {
    let file = File::open(path)?;
    let elf = ElfStream::<AnyEndian, _>::open_stream(&file).ok().context("it is not a Linux executable")?;
    let own = ElfStream::<AnyEndian, _>::open_stream(File::open(OWN_PROGRAM)?)?.ehdr;
    ensure!([ELFOSABI_NONE, ELFOSABI_GNU].contains(&elf.ehdr.osabi), "it was built for another operating system");
    ensure!((elf.ehdr.e_machine, elf.ehdr.class) == (own.e_machine, own.class), "it was built for another processor");

    let Some(segment) = elf.segments().iter().find(|segment| segment.p_type == PT_INTERP) else {
        return Ok(None);
    };
    let mut name = vec![0; segment.p_filesz.min(4096) as usize];
    file.read_exact_at(&mut name, segment.p_offset)?;
    Ok(Some(String::from_utf8_lossy(&name).trim_end_matches('\0').into()))
}

/// A tar archive of absolute paths with one owner.
pub struct Archive<W: Write> {
    tar: tar::Builder<W>,
    owner: (u32, u32),
    copied: HashSet<PathBuf>,
}

impl<W: Write> Archive<W> {
    pub fn new(out: W, owner: (u32, u32)) -> Self {
        Self { tar: tar::Builder::new(out), owner, copied: HashSet::new() }
    }

    pub fn add_folder(&mut self, path: &Path, mode: u32) -> Result<()> {
        self.add(EntryType::Directory, path, mode, 0, io::empty())
    }

    pub fn add_text(&mut self, path: &Path, mode: u32, text: &str) -> Result<()> {
        self.add(EntryType::Regular, path, mode, text.len() as u64, text.as_bytes())
    }

    pub fn add_file(&mut self, path: &Path, mode: u32, source: &Path) -> Result<()> {
        let file = File::open(source).with_context(|| format!("cannot read {}", source.display()))?;
        let size = file.metadata()?.len();
        self.add(EntryType::Regular, path, mode, size, file.take(size))
    }

    /// Copies every entry of another archive, as it is. The engine takes no path twice.
    pub fn add_archive(&mut self, other: &[u8]) -> Result<()> {
        for entry in tar::Archive::new(other).entries()? {
            let entry = entry?;
            let (mut header, path) = (entry.header().clone(), entry.path()?.into_owned());
            if !self.copied.insert(path.clone()) {
                continue;
            }
            match entry.link_name()? {
                Some(target) => self.tar.append_link(&mut header, path, target)?,
                None => self.tar.append_data(&mut header, path, entry)?,
            }
        }
        Ok(())
    }

    fn add(&mut self, kind: EntryType, path: &Path, mode: u32, size: u64, data: impl Read) -> Result<()> {
        let mut header = Header::new_gnu();
        header.set_entry_type(kind);
        header.set_mode(mode);
        header.set_size(size);
        header.set_uid(self.owner.0.into());
        header.set_gid(self.owner.1.into());
        Ok(self.tar.append_data(&mut header, path.strip_prefix("/")?, data)?)
    }

    pub fn finish(self) -> Result<W> {
        let mut out = self.tar.into_inner()?;
        out.flush()?;
        Ok(out)
    }
}
