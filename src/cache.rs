//! Apart from results and Docker's own objects, this is the only place that is written to.

use std::path::PathBuf;

use anyhow::{Context, Result};

pub fn cache_dir() -> Result<PathBuf> {
    let cache = dirs::cache_dir().context("there is no home folder for the cache; set XDG_CACHE_HOME")?;
    Ok(cache.join("nntp-bench"))
}
