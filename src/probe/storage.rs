//! The filesystem that holds a folder.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use procfs::process::Process;
use rustix::fs::{major, minor, statvfs, syncfs};

use crate::artifact::Storage;

/// Returns once everything written to the filesystem is on its disk.
pub fn sync(folder: &Path) -> io::Result<()> {
    Ok(syncfs(File::open(folder)?)?)
}

pub fn describe_storage(folder: &Path) -> io::Result<Storage> {
    let (space, device) = (statvfs(folder)?, fs::metadata(folder)?.dev());
    let folder = folder.canonicalize()?;
    let mounts = Process::myself().and_then(|me| me.mountinfo()).into_iter().flatten();
    let mount = mounts
        .filter(|mount| folder.starts_with(&mount.mount_point))
        .max_by_key(|mount| mount.mount_point.components().count());
    // A partition's attributes are its parent's.
    let attribute = |name: &str| {
        let block = format!("/sys/dev/block/{}:{}", major(device), minor(device));
        let text = [".", ".."].iter().find_map(|up| fs::read_to_string(format!("{block}/{up}/{name}")).ok());
        text.map(|text| text.trim().to_owned())
    };
    Ok(Storage {
        filesystem: mount.map(|mount| mount.fs_type),
        model: attribute("device/model"),
        rotational: attribute("queue/rotational").map(|flag| flag == "1"),
        total_bytes: space.f_blocks * space.f_frsize,
        free_bytes: space.f_bavail * space.f_frsize,
    })
}
