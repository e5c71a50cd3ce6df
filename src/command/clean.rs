//! `clean`: removes what dead runs left. It takes each runtime's lock, so it cannot touch a live one.

use std::fs;

use anyhow::{Context, Result};

use super::print;
use crate::cache::cache_dir;
use crate::runtime::{Docker, Native, Needs, Runtime};

pub async fn clean(all: bool) -> Result<()> {
    let mut native = Native::new().await?;
    let mut leftovers = native.claim(Needs::default()).await?;
    leftovers += crate::fixture::remove_unfinished()?;
    let engine =
        Docker::connect().await.inspect_err(|_| print("Left Docker alone, as it cannot be used; `doctor` says why"));
    if let Ok(Ok(mut docker)) = engine {
        let claim = docker.claim(Needs::default()).await;
        docker.release().await?;
        leftovers += claim? + docker.sweep_services().await?;
        if all {
            print(format!("Removed {} images", docker.remove_own_images().await?));
        }
    }
    print(format!("Removed {leftovers} leftovers of killed runs"));
    if all {
        let cache = cache_dir()?;
        fs::remove_dir_all(&cache).with_context(|| format!("cannot remove {}", cache.display()))?;
        print(format!("Removed {}", cache.display()));
    }
    native.release().await
}
