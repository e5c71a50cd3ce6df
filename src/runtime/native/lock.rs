//! One native run at a time. The kernel frees the lock when its holder dies, and the file then
//! tells the next run what to clear away.

use std::fs::{self, File, TryLockError};
use std::io::Read;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use super::cgroups;
use crate::cache::cache_dir;
use crate::profiler::Cgroup;
use crate::runtime::{introduction, refusal};

/// All that a leg puts on the machine, apart from processes that die with the controller.
#[derive(Clone, Serialize, Deserialize)]
pub struct Belongings {
    pub folder: PathBuf,
    pub cgroup: Option<Cgroup>,
}

#[derive(Serialize, Deserialize)]
struct Holder {
    introduction: String,
    belongings: Belongings,
}

pub struct Lock<B = Belongings> {
    file: File,
    pub belongings: B,
}

impl Lock<()> {
    /// Also returns the belongings of the last holder.
    pub fn take() -> Result<(Self, Option<Belongings>)> {
        let path = cache_dir()?.join("native.lock");
        let open = fs::create_dir_all(cache_dir()?)
            .and_then(|()| File::options().read(true).write(true).create(true).truncate(false).open(&path));
        let mut file =
            open.with_context(|| format!("cannot write {}; set XDG_CACHE_HOME to another folder", path.display()))?;
        let locked = file.try_lock();
        let mut text = Vec::new();
        file.read_to_end(&mut text)?;
        let holder = serde_json::from_slice::<Holder>(&text).ok();
        match locked {
            Ok(()) => Ok((Self { file, belongings: () }, holder.map(|holder| holder.belongings))),
            Err(TryLockError::WouldBlock) => {
                Err(refusal(holder.as_ref().map_or("just starting", |holder| &holder.introduction)))
            }
            Err(TryLockError::Error(error)) => Err(error).with_context(|| format!("cannot lock {}", path.display())),
        }
    }

    pub fn record(self, belongings: Belongings) -> Result<Lock> {
        let holder = Holder { introduction: introduction(), belongings };
        self.file.set_len(0)?;
        self.file.write_all_at(&serde_json::to_vec(&holder)?, 0)?;
        Ok(Lock { file: self.file, belongings: holder.belongings })
    }
}

impl Belongings {
    /// Returns how many of them there were.
    pub async fn remove(&self) -> Result<usize> {
        let mut removed = 0;
        if let Some(group) = &self.cgroup {
            removed += usize::from(cgroups::remove(group).await?);
        }
        let was_there = crate::probe::remove_folder(&self.folder);
        Ok(removed + usize::from(was_there.with_context(|| format!("cannot remove {}", self.folder.display()))?))
    }
}
