//! The filesystem that holds a folder.

use std::fs;
use std::io::{self, Read, Write};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::Path;
use std::time::{Duration, Instant};

use procfs::process::Process;
use rustix::fs::{Mode, OFlags, major, minor, statvfs, syncfs};

use crate::artifact::{DiskRates, Storage};

const WRITING_TIME: Duration = Duration::from_millis(150);
const WRITE_SIZE: usize = 1 << 20;
const WRITES_PER_SYNC: u64 = 16;

/// Returns whether it was there.
pub fn remove_folder(folder: &Path) -> io::Result<bool> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(false),
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => {
            unlock_folders(folder).and_then(|()| fs::remove_dir_all(folder)).map(|()| true)
        }
        outcome => outcome.map(|()| true),
    }
}

/// A client can leave folders that even their owner may not enter.
fn unlock_folders(top: &Path) -> io::Result<()> {
    let mut locked = vec![top.to_owned()];
    while let Some(folder) = locked.pop() {
        fs::set_permissions(&folder, fs::Permissions::from_mode(0o700))?;
        let entries = fs::read_dir(folder)?.flatten();
        locked.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
    Ok(())
}

/// The files have no name, so nothing can be left behind.
pub fn disk_rates(folder: &Path) -> io::Result<DiskRates> {
    let (mut block, room) = (vec![0; WRITE_SIZE], describe_storage(folder)?.free_bytes / 2);
    nntp_mock::Noise::new(0).read_exact(&mut block)?;
    let rate = |is_synced: bool| {
        let (mut file, started, mut bytes) = (tempfile::tempfile_in(folder)?, Instant::now(), 0);
        while bytes == 0 || (started.elapsed() < WRITING_TIME && bytes < room) {
            (0..WRITES_PER_SYNC).try_for_each(|_| file.write_all(&block))?;
            bytes += WRITES_PER_SYNC * WRITE_SIZE as u64;
            if is_synced {
                file.sync_data()?;
            }
        }
        io::Result::Ok(bytes as f64 / started.elapsed().as_secs_f64())
    };
    Ok(DiskRates { buffered: rate(false)?, synced: rate(true)? })
}

/// Returns once everything written to the filesystem is on its disk.
pub fn sync(folder: &Path) -> io::Result<()> {
    // A client may have put a pipe in its place, which would never open.
    Ok(syncfs(rustix::fs::open(folder, OFlags::DIRECTORY | OFlags::CLOEXEC, Mode::empty())?)?)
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
